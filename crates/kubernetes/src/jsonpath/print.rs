//! Values as Go prints them: scalars bare, lists and objects as its JSON encoder writes them.

use std::ops::Range;

use serde_json::{Number, Value};

/// The powers of ten that Go writes without an exponent, in a bare number and in JSON.
const PLAIN_WHEN_BARE: Range<i32> = -4..6;
const PLAIN_IN_JSON: Range<i32> = -6..21;

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number_text(number, PLAIN_WHEN_BARE, 2),
        _ => {
            let mut output = String::new();
            write_json(&mut output, value);
            output
        }
    }
}

fn write_json(output: &mut String, value: &Value) {
    match value {
        Value::Null | Value::Bool(_) => output.push_str(&value.to_string()),
        Value::Number(number) => output.push_str(&number_text(number, PLAIN_IN_JSON, 1)),
        Value::String(text) => write_string(output, text),
        Value::Array(items) => {
            output.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    output.push(',');
                }
                write_json(output, item);
            }
            output.push(']');
        }
        Value::Object(members) => {
            output.push('{');
            for (index, (key, member)) in members.iter().enumerate() {
                if index > 0 {
                    output.push(',');
                }
                write_string(output, key);
                output.push(':');
                write_json(output, member);
            }
            output.push('}');
        }
    }
}

/// Go escapes what JSON requires, and also what is unsafe inside HTML.
fn write_string(output: &mut String, text: &str) {
    for character in Value::from(text).to_string().chars() {
        if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
            output.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            output.push(character);
        }
    }
}

/// kubectl holds every number that does not fit a signed 64-bit integer as a float.
fn number_text(number: &Number, plain: Range<i32>, exponent_digits: usize) -> String {
    let (None, Some(float)) = (number.as_i64(), number.as_f64()) else {
        return number.to_string();
    };
    let scientific = format!("{float:e}");
    if let Some((mantissa, exponent)) = scientific.split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
        && !plain.contains(&exponent)
    {
        let sign = if exponent < 0 { '-' } else { '+' };
        return format!("{mantissa}e{sign}{:0exponent_digits$}", exponent.abs());
    }
    float.to_string()
}
