//! Text that stands for a value known only at deployment, written `${expression}`.
//!
//! A symbol holds no quote, backslash or control character, so JSON stays JSON when one is joined
//! into it. Equal expressions give equal symbols, so two templates can be compared as text.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::value::stringify_scalars;

/// How many of its inputs a derived symbol names, and with how many characters each.
const NAMED_INPUTS: usize = 3;
const NAME_LENGTH: usize = 160;

/// The symbol for an expression such as `Role.Arn`.
pub fn of(expression: &str) -> String {
    let plain = expression.replace(|c: char| c.is_control() || "${}\"\\".contains(c), "");
    format!("${{{plain}}}")
}

/// The expressions of the symbols in a text, in order. A literal `${...}`, as in a shell script,
/// is among them, since it looks the same.
pub fn expressions(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Whether a text holds a symbol.
pub fn occurs_in(text: &str) -> bool {
    expressions(text).next().is_some()
}

/// Whether a text is one symbol and nothing else.
pub fn is_whole(text: &str) -> bool {
    text.starts_with("${") && text.find('}') == Some(text.len() - 1)
}

/// The expressions of the symbols in all the strings of a value.
pub fn within(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => expressions(text).collect(),
        Value::Array(items) => items.iter().flat_map(within).collect(),
        Value::Object(map) => map.values().flat_map(within).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

/// The symbol for a call that cannot be computed. It names the unknown inputs. The known ones may
/// be secret, so they count only towards a digest.
pub(crate) fn of_call(function: &str, arguments: &Value) -> Value {
    let inputs: Vec<String> = within(arguments)
        .into_iter()
        .take(NAMED_INPUTS)
        .map(|name| name.chars().take(NAME_LENGTH).collect())
        .collect();
    // These take a number with or without quotes, and tools that convert templates switch them.
    let mut arguments = arguments.clone();
    if matches!(function, "Fn::Select" | "Fn::Cidr") {
        stringify_scalars(&mut arguments);
    }
    let mut hasher = DefaultHasher::new();
    arguments.to_string().hash(&mut hasher);
    Value::String(of(&format!("{function}({})#{:016x}", inputs.join(" "), hasher.finish())))
}

/// Turns each `{{resolve:...}}`, which CloudFormation fills in last, into a symbol.
pub(crate) fn mask_dynamic_references(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("{{resolve:") => *text = masked(text),
        Value::Array(items) => items.iter_mut().for_each(mask_dynamic_references),
        Value::Object(map) => map.values_mut().for_each(mask_dynamic_references),
        _ => {}
    }
}

fn masked(text: &str) -> String {
    let mut pieces = text.split("{{resolve:");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // A symbol at the end of the reference brings a third closing brace.
        let end = piece.find("}}").map(|end| {
            let closes_symbol =
                piece[..end].matches("${").count() > piece[..end].matches('}').count();
            end + usize::from(closes_symbol && piece[end..].starts_with("}}}"))
        });
        match end {
            Some(end) => {
                result.push_str(&of(&format!("resolve:{}", &piece[..end])));
                result.push_str(&piece[end + 2..]);
            }
            None => {
                result.push_str("{{resolve:");
                result.push_str(piece);
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_is_safe_inside_json_and_never_nests() {
        assert_eq!(of("ImportValue:${AWS::StackName}-\"a\"\n"), "${ImportValue:AWS::StackName-a}");
    }

    #[test]
    fn quoting_an_index_does_not_change_a_selection() {
        let select = |index: Value| of_call("Fn::Select", &serde_json::json!([index, "${Zones}"]));
        assert_eq!(select(Value::from(0)), select(Value::from("0")));
        assert_ne!(select(Value::from(0)), select(Value::from(1)));
    }

    #[test]
    fn dynamic_references_become_symbols() {
        assert_eq!(masked("a{{resolve:ssm:/k}}b"), "a${resolve:ssm:/k}b");
        assert_eq!(masked("{{resolve:ssm:${Key}}}b"), "${resolve:ssm:Key}b");
        assert_eq!(masked("{{resolve:open"), "{{resolve:open");
    }
}
