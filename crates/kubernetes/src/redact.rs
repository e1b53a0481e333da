//! Keeps object contents out of the API server's messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_cfn_provider::Secrets;
use serde_json::Value;

/// The phrases after which the server quotes a value.
const LEADS: [&str; 4] =
    ["Invalid value: ", "Unsupported value: ", "Duplicate value: ", "Not found: "];

/// A longer quotation is no longer one field but a dump of the object.
const LONGEST_QUOTATION: usize = 70;

/// Adds the values of a Secret, encoded and decoded.
pub fn learn_secret(secrets: &mut Secrets, secret: &Value) {
    // A Helm release is one large archive, and nothing quotes it.
    if secret["type"] == "helm.sh/release.v1" {
        return;
    }
    learn_values(secrets, &secret["stringData"]);
    learn_values(secrets, &secret["data"]);
}

/// Adds every value inside `value`, and what it decodes to if it is base64.
pub fn learn_values(secrets: &mut Secrets, value: &Value) {
    match value {
        Value::Object(fields) => fields.values().for_each(|field| learn_values(secrets, field)),
        other => {
            secrets.add_all(other);
            if let Some(decoded) = other.as_str().and_then(|text| STANDARD.decode(text).ok()) {
                secrets.add(&String::from_utf8_lossy(&decoded));
            }
        }
    }
}

/// `message` without its long quotations, or without any if the object is `sensitive`.
pub fn quoted_values(message: &str, sensitive: bool) -> String {
    // Further lines are a diff of the object, as for an immutable Pod, unless a policy wrote them.
    let message = if message.contains("denied") {
        message
    } else {
        message.lines().next().unwrap_or_default()
    };
    let (mut masked, mut rest) = (String::new(), message);
    while let Some(start) =
        LEADS.iter().filter_map(|lead| Some(rest.find(lead)? + lead.len())).min()
    {
        let (value, tail) = rest[start..].split_at(quotation_length(&rest[start..]));
        masked.push_str(&rest[..start]);
        masked.push_str(if sensitive || value.len() > LONGEST_QUOTATION {
            "[redacted]"
        } else {
            value
        });
        rest = tail;
    }
    masked + rest
}

/// A quotation ends at the first colon or comma outside quotes and brackets.
fn quotation_length(text: &str) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' | b'(' => depth += 1,
            b':' | b',' | b']' if depth == 0 => return at,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_value_stays_unless_the_object_is_sensitive() {
        let message = r#"[a: Invalid value: "x: \"y\"": bad, b: Duplicate value: 7]"#;
        assert_eq!(quoted_values(message, false), message);
        assert_eq!(
            quoted_values(message, true),
            "[a: Invalid value: [redacted]: bad, b: Duplicate value: [redacted]]"
        );
    }

    #[test]
    fn a_diff_of_the_object_never_stays() {
        assert_eq!(
            quoted_values("spec: Forbidden: no\n-\"Value\": \"old\"", false),
            "spec: Forbidden: no"
        );
    }

    #[test]
    fn a_dump_of_the_object_never_stays() {
        let message = format!(
            "spec: Invalid value: core.Spec{{Env:[\"{}\"]}}: field is immutable",
            "x".repeat(80)
        );
        assert_eq!(
            quoted_values(&message, false),
            "spec: Invalid value: [redacted]: field is immutable"
        );
    }
}
