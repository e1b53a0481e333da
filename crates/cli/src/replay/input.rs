//! Finds the events in a file, however they were copied.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use eks_cfn_sandbox::Provider;
use eks_cfn_template::{decode, limits, parse_document};
use serde_json::{Deserializer, Value};

use super::text;

/// The key that tells an event from the JSON around it.
const MARK: &str = "RequestType";

/// The events in a file, in order. There is at least one, and a handler serves each.
pub fn read(path: &Path) -> Result<Vec<Value>> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| name.clone())?;
    ensure!(
        bytes.len() <= limits::DOCUMENT_BYTES,
        "{name}: larger than {} bytes",
        limits::DOCUMENT_BYTES
    );
    parse(&name, &bytes)
}

fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    let mut events = Vec::new();
    let mut log = decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes)).into_owned();
    // The CloudWatch console exports CSV, which doubles every quote.
    if log.contains(&format!("\"\"{MARK}\"\"")) {
        log = log.replace("\"\"", "\"");
    }
    scan(&log, &mut events).with_context(|| name.to_owned())?;

    let none = || format!("{name}: no custom resource event (a JSON object with a {MARK})");
    if events.is_empty() {
        // This reads YAML too, and gives the position of a syntax error.
        let document = parse_document(name, bytes).with_context(none)?;
        collect(document, &mut events).with_context(|| name.to_owned())?;
    }
    ensure!(!events.is_empty(), "{}", none());
    for event in &events {
        validate(event).with_context(|| name.to_owned())?;
    }
    Ok(events)
}

/// Looks for JSON objects among other text, such as the prefixes of log lines.
fn scan(log: &str, events: &mut Vec<Value>) -> Result<()> {
    let mut rest = log;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                collect(value, events)?;
                values.byte_offset()
            }
            // An event that a log cut short must not be passed over in silence.
            Some(Err(error)) if rest[1..].trim_start().starts_with(&format!("\"{MARK}\"")) => {
                let line = log[..log.len() - rest.len()].matches('\n').count() + error.line();
                bail!("line {line}: this event is cut short, or is not valid JSON");
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    Ok(())
}

/// Looks inside lists and envelopes, such as a structured log record.
fn collect(value: Value, events: &mut Vec<Value>) -> Result<()> {
    match value {
        Value::Object(fields) if fields.contains_key(MARK) => events.push(Value::Object(fields)),
        Value::Object(fields) => {
            fields.into_values().try_for_each(|field| collect(field, events))?
        }
        Value::Array(items) => items.into_iter().try_for_each(|item| collect(item, events))?,
        Value::String(message) => scan(&message, events)?,
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(())
}

/// Checks only what it takes to deliver the event. The rest is for the handler to judge.
fn validate(event: &Value) -> Result<()> {
    for field in ["RequestId", "StackId", "LogicalResourceId", "ResourceType"] {
        ensure!(!text(event, field).is_empty(), "the event has no {field}");
    }
    let resource_type = text(event, "ResourceType");
    ensure!(
        Provider::of(resource_type).is_some(),
        "no handler serves the ResourceType {resource_type}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(request_id: &str) -> Value {
        json!({
            "RequestType": "Create",
            "RequestId": request_id,
            "StackId": "stack",
            "LogicalResourceId": "Cluster",
            "ResourceType": "Custom::AWSCDK-EKS-Cluster",
        })
    }

    #[test]
    fn events_are_found_in_log_lines_records_and_lists() {
        let record = json!({"message": format!("Event: {}", event("2"))});
        let log = format!("[INFO] {{pid 7}} {}\nSTART\n{record}\n[{}]", event("1"), event("3"));
        assert_eq!(parse("log", log.as_bytes()).unwrap(), [event("1"), event("2"), event("3")]);
    }

    #[test]
    fn a_log_saved_as_utf_16_or_exported_as_csv_is_read() {
        let line = format!("INFO {}", event("1"));
        let wide: Vec<u8> =
            format!("\u{feff}{line}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let csv = format!("timestamp,message\r\n1,\"{}\"\r\n", line.replace('"', "\"\""));
        for bytes in [wide.as_slice(), csv.as_bytes()] {
            assert_eq!(parse("log", bytes).unwrap(), [event("1")]);
        }
    }

    #[test]
    fn a_log_without_json_is_refused_for_that_reason() {
        let error = parse("log", b"[INFO] {'RequestType': 'Create'}").unwrap_err();
        assert!(error.to_string().contains("a JSON object with a RequestType"), "{error:#}");
    }

    #[test]
    fn an_event_that_was_cut_short_is_refused_with_its_line() {
        let log = format!("{}\nINFO {{\"RequestType\": \"Upd", event("1"));
        let error = parse("log", log.as_bytes()).unwrap_err();
        assert!(format!("{error:#}").starts_with("log: line 2: "), "{error:#}");
    }

    #[test]
    fn an_event_that_cannot_be_delivered_is_refused_with_its_file() {
        let error = parse("a.json", event("").to_string().as_bytes()).unwrap_err();
        assert_eq!(format!("{error:#}"), "a.json: the event has no RequestId");
    }
}
