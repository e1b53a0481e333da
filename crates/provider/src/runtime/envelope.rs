//! Reads as much of a payload as can be read, so that even a malformed event gets an answer.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::Error;

/// Lambda's own limit for a synchronous payload.
const LARGEST_EVENT: usize = 6 * 1024 * 1024;

/// A payload's readable top-level fields.
pub(super) struct Envelope {
    pub event: Value,
    /// Why the request cannot be served, if a field was unreadable.
    pub defect: Option<Error>,
}

impl Envelope {
    pub fn open(payload: &RawValue) -> Self {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(payload.get()).unwrap_or_default();
        let (mut event, mut defect) = (Map::new(), None);
        for (name, raw) in fields {
            let read = match raw.get().len() {
                size @ LARGEST_EVENT.. => {
                    Err(format!("it has {size} bytes, and the limit is {LARGEST_EVENT}"))
                }
                _ => serde_json::from_str(raw.get()).map_err(|error| error.to_string()),
            };
            match read {
                Ok(value) => drop(event.insert(name, value)),
                // Old properties must never fail an Update, or a rollback could not finish.
                Err(_) if name == "OldResourceProperties" => {}
                Err(cause) => {
                    defect =
                        Some(Error::new(format!("The event's {name} cannot be read: {cause}.")))
                }
            }
        }
        Self { event: Value::Object(event), defect }
    }
}

/// Whether the event's service token names the invoked function, whatever their qualifiers.
pub(super) fn is_direct(event: &Value, invoked_arn: &str) -> bool {
    fn unqualified(arn: &str) -> Vec<&str> {
        arn.split(':').take(7).collect()
    }
    let token =
        event["ServiceToken"].as_str().or(event["ResourceProperties"]["ServiceToken"].as_str());
    token.is_some_and(|token| unqualified(token) == unqualified(invoked_arn))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ARN: &str = "arn:aws:lambda:us-east-1:111122223333:function:handler";

    #[test]
    fn a_qualifier_does_not_change_the_calling_mode() {
        assert!(is_direct(&json!({"ServiceToken": format!("{ARN}:live")}), ARN));
        assert!(is_direct(&json!({"ServiceToken": ARN}), &format!("{ARN}:7")));
        assert!(!is_direct(&json!({"ServiceToken": format!("{ARN}-framework")}), ARN));
        assert!(!is_direct(&json!({}), ARN));
    }

    #[test]
    fn properties_nested_too_deeply_leave_the_rest_readable() {
        let text = format!(
            r#"{{"RequestId": "r", "ResourceProperties": {}{}}}"#,
            "[".repeat(500),
            "]".repeat(500)
        );
        let envelope = Envelope::open(&RawValue::from_string(text).unwrap());
        assert_eq!(envelope.event, json!({"RequestId": "r"}));
        assert!(envelope.defect.unwrap().to_string().contains("ResourceProperties"));
    }
}
