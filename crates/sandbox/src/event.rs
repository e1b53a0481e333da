//! Builds the events that CloudFormation sends to a custom resource.
//!
//! Events are plain JSON, so that a test can also send one that CloudFormation never would.
//! `ServiceToken` and `ResponseURL` are left to [`Sandbox::send`](crate::Sandbox::send).

use serde_json::{Value, json};
use uuid::Uuid;

/// The id of a new stack called `name`.
pub fn stack_id(region: &str, account: &str, name: &str) -> String {
    let partition = partition(region);
    format!("arn:{partition}:cloudformation:{region}:{account}:stack/{name}/{}", Uuid::new_v4())
}

/// A Create with a new request id.
pub fn create(stack_id: &str, logical_id: &str, resource_type: &str, properties: Value) -> Value {
    json!({
        "RequestType": "Create",
        "RequestId": Uuid::new_v4().to_string(),
        "StackId": stack_id,
        "LogicalResourceId": logical_id,
        "ResourceType": resource_type,
        "ResourceProperties": stringify(properties),
    })
}

/// The Update that takes the resource from the properties of `previous` to `properties`.
pub fn update(previous: &Value, physical_id: &str, properties: Value) -> Value {
    let mut event = follow(previous, "Update", physical_id, properties);
    event["OldResourceProperties"] = previous["ResourceProperties"].clone();
    event
}

/// The Update that reverses the Update `previous`, as a rollback sends it.
pub fn reverse(previous: &Value, physical_id: &str) -> Value {
    update(previous, physical_id, previous["OldResourceProperties"].clone())
}

/// The Delete of the resource, with the properties of `previous`.
pub fn delete(previous: &Value, physical_id: &str) -> Value {
    follow(previous, "Delete", physical_id, previous["ResourceProperties"].clone())
}

fn follow(previous: &Value, request_type: &str, physical_id: &str, properties: Value) -> Value {
    let field = |name| text(previous, name);
    let mut event =
        create(field("StackId"), field("LogicalResourceId"), field("ResourceType"), properties);
    event["RequestType"] = request_type.into();
    event["PhysicalResourceId"] = physical_id.into();
    event
}

/// Turns every number and boolean into a string, at any depth, as CloudFormation does.
pub fn stringify(value: Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => Value::String(value.to_string()),
        Value::Array(items) => Value::Array(items.into_iter().map(stringify).collect()),
        Value::Object(fields) => {
            Value::Object(fields.into_iter().map(|(key, value)| (key, stringify(value))).collect())
        }
        Value::Null | Value::String(_) => value,
    }
}

/// A string field, or the empty string.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

/// The partition that holds `region`.
pub(crate) fn partition(region: &str) -> &'static str {
    const PREFIXES: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
    ];
    PREFIXES.iter().find(|(prefix, _)| region.starts_with(prefix)).map_or("aws", |entry| entry.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_become_strings_but_json_inside_a_string_is_untouched() {
        let sent = stringify(json!({"a": [1, {"b": true}], "Manifest": "[{\"n\":1}]"}));
        assert_eq!(sent, json!({"a": ["1", {"b": "true"}], "Manifest": "[{\"n\":1}]"}));
    }

    #[test]
    fn a_reversed_update_swaps_the_properties_under_a_new_request_id() {
        let first = create("stack", "Thing", "Custom::Thing", json!({"Size": 1}));
        let forward = update(&first, "id", json!({"Size": 2}));
        let back = reverse(&forward, "id");
        assert_eq!(back["ResourceProperties"], json!({"Size": "1"}));
        assert_eq!(back["OldResourceProperties"], json!({"Size": "2"}));
        assert_ne!(back["RequestId"], forward["RequestId"]);
    }
}
