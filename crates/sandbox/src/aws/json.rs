//! Reading and merging JSON in which a missing member means an empty one.

use serde_json::Value;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub(super) fn is_true(value: &Value) -> bool {
    value.as_bool() == Some(true)
}

/// Lays `patch` over `target`: objects merge, null changes nothing, and the rest replaces.
pub(super) fn merge(target: &mut Value, patch: &Value) {
    match patch {
        Value::Null => {}
        Value::Object(members) => {
            if !target.is_object() {
                *target = Value::Object(serde_json::Map::new());
            }
            for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
                merge(&mut target[key.as_str()], value);
            }
        }
        other => *target = other.clone(),
    }
}

/// Whether merging `patch` would change `target`, with lists taken as sets.
pub(super) fn changes(target: &Value, patch: &Value) -> bool {
    match patch {
        Value::Null => false,
        Value::Object(members) => {
            members.iter().any(|(key, value)| changes(&target[key.as_str()], value))
        }
        Value::Array(new) => {
            let old = items(target);
            new.iter().any(|item| !old.contains(item)) || old.iter().any(|item| !new.contains(item))
        }
        other => other != target,
    }
}

/// The named members of an object, as far as it has them.
pub(super) fn pick(object: &Value, keys: &[&str]) -> Value {
    let present =
        keys.iter().filter_map(|key| Some(((*key).to_owned(), object.get(*key)?.clone())));
    Value::Object(present.collect())
}

/// The time, as AWS's JSON protocols write it.
pub(super) fn epoch_seconds() -> f64 {
    jiff::Timestamp::now().as_millisecond() as f64 / 1000.0
}
