//! Removes known secret values from text that another program wrote.

use std::cmp::Reverse;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

/// Shorter values occur in any sentence, and masking them would give them away.
const SHORTEST: usize = 4;

/// Foreign text is cut to this many bytes before it is scrubbed, which bounds the work.
const LONGEST_TEXT: usize = 16 * 1024;

/// Values that must not be repeated. The API server and helm both quote their input in errors.
#[derive(Clone, Default)]
pub struct Secrets {
    spellings: HashSet<String>,
}

impl Secrets {
    /// Adds a value, in each spelling that an error may use: plain, escaped, base64, line by line.
    pub fn add(&mut self, value: &str) {
        if value.len() < SHORTEST {
            return;
        }
        let once = escape(value);
        let as_go = once.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let spellings =
            [escape(&once), escape(&as_go), once, as_go, STANDARD.encode(value), value.to_owned()];
        let lines = value.lines().map(|line| line.trim().to_owned());
        self.spellings.extend(
            spellings.into_iter().chain(lines).filter(|spelling| spelling.len() >= SHORTEST),
        );
    }

    /// Adds every string and number inside `value`. Keys are not secret.
    pub fn add_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_all(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Stops masking a value that is public anyway, such as a name that is also a Helm value.
    pub fn allow(&mut self, value: &str) {
        self.spellings.remove(value);
    }

    /// `text` with each secret replaced by `[redacted]`.
    pub fn scrub(&self, text: &str) -> String {
        let mut present: Vec<&str> =
            self.spellings.iter().map(String::as_str).filter(|it| text.contains(it)).collect();
        present.sort_by_key(|spelling| Reverse(spelling.len()));
        let (mut clean, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next().filter(|_| clean.len() < LONGEST_TEXT) {
            if let Some(secret) = present.iter().find(|secret| rest.starts_with(**secret)) {
                clean.push_str("[redacted]");
                rest = &rest[secret.len()..];
            } else {
                clean.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
        clean
    }
}

/// `text` as it stands inside a JSON string.
fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        let mut secrets = Secrets::default();
        secrets.add("pa\"ss<word\nsecond line");
        for quoted in [
            r#"pa\"ss<word\nsecond line"#,
            r#"pa\\\"ss\\u003cword\\nsecond line"#,
            "cGEic3M8d29yZApzZWNvbmQgbGluZQ==",
            "second line",
        ] {
            assert_eq!(secrets.scrub(&format!("bad: {quoted}!")), "bad: [redacted]!");
        }
    }

    #[test]
    fn the_longer_of_two_overlapping_secrets_wins() {
        let mut secrets = Secrets::default();
        secrets.add_all(&serde_json::json!(["hunter", {"key": "hunter-two"}]));
        assert_eq!(secrets.scrub("key hunter-two"), "key [redacted]");
    }
}
