//! Questions about declarations that need no schema. In all of them, null means absent.

use serde_json::Value;

use super::{CREATION_TIMESTAMP, members};

/// Whether `live` holds everything that `desired` declares. False when unsure: lists must match
/// item for item, and a value that the server respelled counts as different.
pub fn satisfies(live: &Value, desired: &Value) -> bool {
    match (live, desired) {
        (Value::Object(_), Value::Object(desired)) => {
            desired.iter().all(|(key, value)| satisfies(&live[key], value))
        }
        (Value::Array(live), Value::Array(desired)) => {
            live.len() == desired.len()
                && live.iter().zip(desired).all(|(live, desired)| satisfies(live, desired))
        }
        _ => live == desired,
    }
}

/// Whether a key or list item of `last` may be absent from `desired`. True when unsure: any field
/// of a list item could be its identity, so an edited item counts as a removed one.
pub fn removes_something(last: &Value, desired: &Value) -> bool {
    match (last, desired) {
        (Value::Null, _) => false,
        (Value::Object(last), Value::Object(_)) => {
            last.iter().any(|(key, value)| removes_something(value, &desired[key]))
        }
        (Value::Array(last), Value::Array(desired)) => {
            last.len() > desired.len()
                || last.iter().zip(desired).any(|(last, desired)| !satisfies(desired, last))
        }
        (Value::Object(_) | Value::Array(_), _) => true,
        _ => desired.is_null(),
    }
}

/// Whether `desired` sets to null a field that `live` has, `status` and `creationTimestamp` aside.
pub fn nulls_a_live_field(desired: &Value, live: &Value) -> bool {
    members(desired).any(|(key, value)| key != "status" && nulls(value, &live[key]))
}

fn nulls(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Null, _) => !live.is_null(),
        (Value::Array(desired), Value::Array(live)) => {
            desired.iter().enumerate().any(|(position, item)| {
                let counterpart = match item.get("name") {
                    Some(name) if live.get(position).is_none_or(|other| other["name"] != *name) => {
                        live.iter().find(|other| other["name"] == *name)
                    }
                    _ => live.get(position),
                };
                counterpart.is_some_and(|live| nulls(item, live))
            })
        }
        _ => members(desired)
            .any(|(key, value)| key != CREATION_TIMESTAMP && nulls(value, &live[key])),
    }
}

/// The value without null members, at any depth. Null items of a list stay.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => Value::Object(
            members
                .iter()
                .filter(|(_, member)| !member.is_null())
                .map(|(key, member)| (key.clone(), without_nulls(member)))
                .collect(),
        ),
        Value::Array(items) => Value::Array(items.iter().map(without_nulls).collect()),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn extra_fields_satisfy_but_extra_items_do_not() {
        let live = json!({"a": 1, "list": [{"b": 2, "c": 3}]});
        assert!(satisfies(&live, &json!({"list": [{"b": 2}], "absent": null})));
        assert!(!satisfies(&live, &json!({"list": []})));
        assert!(!satisfies(&live, &json!({"a": null})));
    }

    #[test]
    fn additions_and_new_values_remove_nothing() {
        let last = json!({"a": 1, "list": [{"name": "x"}]});
        assert!(!removes_something(&last, &json!({"a": 2, "list": [{"name": "x", "b": 1}, {}]})));
        assert!(removes_something(&last, &json!({"a": 1, "list": [{"name": "y"}]})));
        assert!(removes_something(&last, &json!({"list": [{"name": "x"}]})));
    }

    #[test]
    fn only_a_meant_null_on_a_present_field_counts() {
        let live =
            json!({"metadata": {"creationTimestamp": "t"}, "status": {}, "data": {"status": "x"}});
        let generated =
            json!({"metadata": {"creationTimestamp": null}, "status": null, "absent": null});
        assert!(!nulls_a_live_field(&generated, &live));
        assert!(nulls_a_live_field(&json!({"data": {"status": null}}), &live));
    }

    #[test]
    fn null_members_go_at_any_depth() {
        let value = json!({"a": null, "list": [null, {"b": null}]});
        assert_eq!(without_nulls(&value), json!({"list": [null, {}]}));
    }
}
