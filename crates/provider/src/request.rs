//! A CloudFormation request.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use crate::property::{Parsed, Property};
use crate::text::{list, shorten};
use crate::{Context, Error, physical_id};

/// CloudFormation's default and longest `ServiceTimeout`.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// How many unknown properties an Update may carry along.
const MOST_INHERITED: usize = 20;

/// One request. It has no `Debug`, because properties may hold secrets.
#[derive(Clone)]
pub struct Request {
    /// What is asked for.
    pub action: Action,
    /// The stack's ARN.
    pub stack_id: String,
    /// Unique within the stack, and the same on a repeated delivery.
    pub request_id: String,
    /// The resource's name in the template.
    pub logical_id: String,
    /// Such as `Custom::AWSCDK-EKS-Cluster`.
    pub resource_type: String,
    /// `ResourceProperties`.
    pub properties: Value,
}

/// The request type, with the fields that come with it.
#[derive(Clone)]
pub enum Action {
    /// Make the resource.
    Create,
    /// Change it, or undo a change: the event does not say which.
    Update {
        /// The current physical id.
        id: String,
        /// `OldResourceProperties`, which may be invalid.
        old: Value,
    },
    /// Remove it.
    Delete {
        /// The physical id, which CloudFormation may have invented.
        id: String,
    },
}

impl Request {
    /// Reads an event. Fields that a framework has added are ignored.
    pub fn parse(event: &Value) -> Parsed<Self> {
        let root = Property::root(event);
        let field = |name: &str| {
            let field = root.get(name);
            field.text()?.ok_or_else(|| {
                field.problem("is missing, so this is not a CloudFormation request.")
            })
        };
        let action = match root.get("RequestType").choice(&["Create", "Update", "Delete"])? {
            Some("Create") => Action::Create,
            Some("Update") => Action::Update {
                id: field("PhysicalResourceId")?,
                old: event["OldResourceProperties"].clone(),
            },
            Some(_) => Action::Delete { id: field("PhysicalResourceId")? },
            None => {
                return Err(root
                    .get("RequestType")
                    .problem("is missing, so this is not a CloudFormation request."));
            }
        };
        Ok(Self {
            action,
            stack_id: field("StackId")?,
            request_id: field("RequestId")?,
            logical_id: field("LogicalResourceId")?,
            resource_type: field("ResourceType")?,
            properties: event["ResourceProperties"].clone(),
        })
    }

    /// Reads the properties with `parse`.
    ///
    /// Stock ignores unknown properties. One that an Update leaves unchanged is only warned of, or the
    /// Update would be refused and so would its rollback.
    pub fn read<T>(&self, cx: &Context, parse: impl Fn(&Value) -> Parsed<T>) -> Parsed<T> {
        let mut properties = Cow::Borrowed(&self.properties);
        for _ in 0..MOST_INHERITED {
            match (parse(&properties), &self.action) {
                (Err(problem), Action::Update { old, .. })
                    if problem.drop_if_inherited(old, properties.to_mut()) =>
                {
                    cx.warn(format!("{problem} It has no effect."));
                }
                (parsed, _) => return parsed,
            }
        }
        parse(&properties)
    }

    /// The physical id that the event carries. A Create has none.
    pub fn physical_id(&self) -> Option<&str> {
        match &self.action {
            Action::Create => None,
            Action::Update { id, .. } | Action::Delete { id } => Some(id),
        }
    }

    /// The stack's name, from its ARN.
    pub fn stack_name(&self) -> &str {
        self.stack_id.split('/').nth(1).unwrap_or(&self.stack_id)
    }

    /// Whether the physical id is a stand-in, because the Create was cancelled or did not finish.
    pub fn was_never_created(&self) -> bool {
        self.physical_id()
            .is_some_and(|id| physical_id::is_stand_in(id, self.stack_name(), &self.logical_id))
    }

    /// How long CloudFormation waits for the response.
    pub fn service_timeout(&self) -> Duration {
        let stated = Property::root(&self.properties).get("ServiceTimeout").duration();
        stated.ok().flatten().map_or(LONGEST_WAIT, |stated| stated.min(LONGEST_WAIT))
    }

    /// The error for a resource type that is not among the function's `known` ones.
    pub fn unknown_type(&self, known: &[&str]) -> Error {
        Error::new(format!(
            "This function does not handle the resource type {}. Check the resource's Type and \
             ServiceToken; the types handled here are {}.",
            shorten(&self.resource_type, 100),
            list(known, 10)
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_update_without_an_id_names_the_missing_field() {
        let problem = Request::parse(&json!({"RequestType": "Update"})).err().unwrap();
        assert_eq!(problem.path, "PhysicalResourceId");
    }

    #[test]
    fn the_service_timeout_is_read_and_capped() {
        for (stated, seconds) in
            [(json!("90"), 90), (json!(7200), 3600), (json!("soon"), 3600), (json!(null), 3600)]
        {
            let event = json!({
                "RequestType": "Create", "StackId": "s", "RequestId": "r", "LogicalResourceId": "l",
                "ResourceType": "t", "ResourceProperties": {"ServiceTimeout": stated},
            });
            assert_eq!(Request::parse(&event).unwrap().service_timeout().as_secs(), seconds);
        }
    }
}
