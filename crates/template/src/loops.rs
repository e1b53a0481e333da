//! `Fn::ForEach`, from the `AWS::LanguageExtensions` transform.

use serde_json::{Map, Value};

use crate::evaluate::Evaluator;
use crate::functions::{items, scalar};
use crate::value::{sole_entry, weight};

pub(crate) fn is_loop(key: &str) -> bool {
    key.starts_with("Fn::ForEach::")
}

/// Replaces every loop in a value by the entries that it makes.
pub(crate) fn expand(value: &Value, evaluator: &Evaluator<'_>) -> Result<Value, String> {
    match value {
        Value::Array(list) => list.iter().map(|item| expand(item, evaluator)).collect(),
        Value::Object(map) => {
            let mut expanded = Map::new();
            add_entries(map, evaluator, &mut expanded)?;
            Ok(Value::Object(expanded))
        }
        literal => Ok(literal.clone()),
    }
}

fn add_entries(
    map: &Map<String, Value>,
    evaluator: &Evaluator<'_>,
    expanded: &mut Map<String, Value>,
) -> Result<(), String> {
    for (key, value) in map {
        if is_loop(key) {
            add_loop(value, evaluator, expanded).map_err(|why| format!("{key}: {why}"))?;
        } else if expanded.insert(key.clone(), expand(value, evaluator)?).is_some() {
            return Err(format!("{key} is defined twice"));
        }
    }
    Ok(())
}

fn add_loop(
    argument: &Value,
    evaluator: &Evaluator<'_>,
    expanded: &mut Map<String, Value>,
) -> Result<(), String> {
    let [Value::String(name), collection, Value::Object(body)] = items(argument) else {
        return Err("expected [identifier, list, map]".into());
    };
    let collection = evaluator.value(collection)?;
    if evaluator.is_unknown_text(&collection) {
        return Err("the list is not known; give its parameter a value".into());
    }
    for item in collection.as_array().ok_or("the second argument must be a list")? {
        evaluator.charge(weight(&argument[2]))?;
        let turn = Turn { name, item: scalar(item)?, evaluator };
        add_entries(&turn.entries(body)?, evaluator, expanded)?;
    }
    Ok(())
}

/// One pass through a loop's body.
struct Turn<'a> {
    name: &'a str,
    item: String,
    evaluator: &'a Evaluator<'a>,
}

impl Turn<'_> {
    fn entries(&self, map: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut filled = Map::new();
        for (key, value) in map {
            let value = match (key.as_str(), value, items(value)) {
                ("Fn::Sub", Value::String(pattern), _) => Value::String(self.text(pattern)?),
                ("Fn::Sub", _, [Value::String(pattern), variables]) => {
                    Value::Array(vec![Value::String(self.text(pattern)?), self.value(variables)?])
                }
                _ => self.value(value)?,
            };
            filled.insert(self.text(key)?, value);
        }
        Ok(filled)
    }

    fn value(&self, value: &Value) -> Result<Value, String> {
        if sole_entry(value).is_some_and(|(key, name)| key == "Ref" && name == self.name) {
            self.evaluator.charge(self.item.len())?;
            return Ok(Value::String(self.item.clone()));
        }
        match value {
            Value::Array(list) => list.iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => self.entries(map).map(Value::Object),
            literal => Ok(literal.clone()),
        }
    }

    /// Fills in `${name}`, and `&{name}`, which keeps only what a logical id may hold.
    fn text(&self, text: &str) -> Result<String, String> {
        if !text.contains('{') {
            return Ok(text.to_owned());
        }
        let (whole, stripped) = (format!("${{{}}}", self.name), format!("&{{{}}}", self.name));
        let uses = text.matches(&whole).count() + text.matches(&stripped).count();
        self.evaluator.charge(self.item.len().saturating_mul(uses + 1))?;
        let alphanumeric: String = self.item.chars().filter(char::is_ascii_alphanumeric).collect();
        Ok(text.replace(&stripped, &alphanumeric).replace(&whole, &self.item))
    }
}
