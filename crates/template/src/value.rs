//! CloudFormation's view of JSON values, in which every scalar is text.

use std::collections::BTreeMap;

use serde_json::Value;

/// Turns every number and boolean into a string, as CloudFormation does to the properties of a
/// custom resource.
pub fn stringify_scalars(value: &mut Value) {
    match value {
        Value::Bool(_) | Value::Number(_) => *value = Value::String(value.to_string()),
        Value::Array(items) => items.iter_mut().for_each(stringify_scalars),
        Value::Object(map) => map.values_mut().for_each(stringify_scalars),
        Value::Null | Value::String(_) => {}
    }
}

/// The values that an `AWS::CloudFormation::Stack` with these evaluated properties passes to its
/// template, ready for [`Template::bind`](crate::Template::bind).
pub fn parameter_values(properties: &Value) -> BTreeMap<String, String> {
    let given = properties["Parameters"].as_object().into_iter().flatten();
    given.filter_map(|(name, value)| Some((name.clone(), parameter_text(value)?))).collect()
}

/// A scalar as text.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A scalar as text, or a list joined with commas.
pub(crate) fn parameter_text(value: &Value) -> Option<String> {
    match value {
        Value::Array(items) => Some(items.iter().filter_map(text).collect::<Vec<_>>().join(",")),
        scalar => text(scalar),
    }
}

/// The only entry of a map, which is the form of every function call.
pub(crate) fn sole_entry(value: &Value) -> Option<(&str, &Value)> {
    let map = value.as_object().filter(|map| map.len() == 1)?;
    map.iter().next().map(|(key, value)| (key.as_str(), value))
}

/// Roughly the bytes that a value occupies in memory.
pub(crate) fn weight(value: &Value) -> usize {
    let contents: usize = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => {
            // Even the smallest map allocates room for about a dozen entries.
            let entries: usize = map.iter().map(|(key, value)| key.len() + weight(value)).sum();
            entries + 16 * size_of::<Value>()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + contents
}
