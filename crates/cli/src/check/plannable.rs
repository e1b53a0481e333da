//! Properties in the form that lets the handlers' planners see the most.

use eks_cfn_template::{Assets, read_documents, symbol};
use serde_json::{Map, Value};

/// Properties that hold users' documents, as JSON in a string.
pub const DOCUMENTS: [&str; 4] = ["Manifest", "Values", "ApplyPatchJson", "RestorePatchJson"];

/// Properties that change how a thing is done, but not what is made or removed.
const SWITCHES: [&str; 8] = [
    "Atomic",
    "CreateNamespace",
    "Overwrite",
    "SkipCrds",
    "SkipValidation",
    "Timeout",
    "TimeoutSeconds",
    "Wait",
];

/// Puts a manifest file in the place of its address, and gets unknown values out of the way, since
/// a planner stops at the first that it cannot read.
pub fn of(properties: &Value, assets: &Assets) -> Option<Value> {
    let mut properties = properties.as_object()?.clone();
    properties.retain(|name, value| !is_unknown_switch(name, value));
    for name in DOCUMENTS {
        if let Some(Value::String(text)) = properties.get_mut(name)
            && symbol::occurs_in(text)
            && let Some(quoted) = quote_symbols(text)
        {
            *text = quoted;
        }
    }
    if let Some(objects) = file(&properties, assets) {
        properties.remove("ManifestUrl");
        properties.insert("Manifest".to_owned(), Value::Array(objects).to_string().into());
    }
    Some(Value::Object(properties))
}

/// Whether [`of`] leaves this property out.
pub fn is_unknown_switch(name: &str, value: &Value) -> bool {
    SWITCHES.contains(&name) && value.as_str().is_some_and(symbol::occurs_in)
}

/// Makes a string of each symbol that stands for a whole value, as in `"replicas": ${Count}`.
/// `None` if that does not give JSON.
fn quote_symbols(text: &str) -> Option<String> {
    let (mut quoted, mut rest) = (String::new(), text);
    let (mut in_string, mut escaped) = (false, false);
    while let Some(character) = rest.chars().next() {
        let mut end = character.len_utf8();
        if !in_string && rest.starts_with("${") {
            end = rest.find('}')? + 1;
            quoted.extend(["\"", &rest[..end], "\""]);
        } else {
            in_string ^= character == '"' && !escaped;
            escaped = character == '\\' && !escaped;
            quoted.push(character);
        }
        rest = &rest[end..];
    }
    serde_json::from_str::<Value>(&quoted).is_ok().then_some(quoted)
}

/// The objects behind `ManifestUrl`, if the file is an asset that can be read.
fn file(properties: &Map<String, Value>, assets: &Assets) -> Option<Vec<Value>> {
    let url = properties.get("ManifestUrl").filter(|_| !properties.contains_key("Manifest"))?;
    let mut objects = Vec::new();
    for document in read_documents(&assets.find(url.as_str()?)?.path).ok()? {
        match document {
            Value::Array(list) => objects.extend(list),
            Value::Null => {}
            object => objects.push(object),
        }
    }
    Some(objects)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_symbols_outside_strings_are_quoted() {
        let quoted = quote_symbols(r#"{"a": ${A}, "b": "\"${B}\\", "c": [${C}]}"#).unwrap();
        assert_eq!(quoted, r#"{"a": "${A}", "b": "\"${B}\\", "c": ["${C}"]}"#);
        assert_eq!(quote_symbols(r#"{"a": 1${Zeros}}"#), None);
    }
}
