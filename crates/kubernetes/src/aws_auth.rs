//! Merges the `aws-auth` ConfigMap entry by entry.
//!
//! EKS adds the roles of node groups and Fargate profiles to the same lists that a template
//! declares. Writing a list whole would lock those nodes out of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use eks_cfn_provider::text::digest;
use serde_json::{Map, Value, json};

use crate::document::yaml::{self, Scalars};

/// The keys that hold a list, each with the field that identifies an entry. An account is a bare id.
const LISTS: [(&str, Option<&str>); 3] =
    [("mapRoles", Some("rolearn")), ("mapUsers", Some("userarn")), ("mapAccounts", None)];

/// The `data` that the live ConfigMap should have. Each argument is a whole ConfigMap: as this
/// resource declared it before, as it declares it now, and as it is.
pub fn merge(
    old: Option<&Value>,
    new: Option<&Value>,
    live: &Value,
) -> Result<Map<String, Value>, String> {
    let (old, new, live) = (data(old), data(new), data(Some(live)));
    let new = new.ok_or("the declared aws-auth's data is not an object")?;
    let live = live.ok_or("the live aws-auth's data is not an object")?;
    let old = old.unwrap_or_default();

    let mut merged = live.clone();
    merged.retain(|key, _| !old.contains_key(key));
    merged.extend(new.clone());
    merged.retain(|_, value| !value.is_null());

    for (key, id_field) in LISTS {
        let read = |whose: &str, data: &Map<String, Value>| {
            entries(data.get(key))
                .map_err(|why| format!("cannot read {key} of the {whose} aws-auth: {why}"))
        };
        // What was declared before must never fail an update, or a rollback could not finish.
        let dropped = entries(old.get(key)).unwrap_or_default();
        let declared = read("declared", &new)?;
        let present = read("live", &live)?;

        let result = merge_entries(&dropped, &declared, &present, id_field);
        let same_as = |entries: &[Value]| by_id(entries, id_field) == by_id(&result, id_field);
        // When the result is the declared list, even an absent one, `merged` already says so.
        if same_as(&declared) {
            continue;
        }
        let text = match live.get(key) {
            Some(text) if same_as(&present) => text.clone(),
            _ => Value::String(Value::Array(result).to_string()),
        };
        merged.insert(key.to_owned(), text);
    }
    Ok(merged)
}

/// Whether no entry and no other key is left.
pub fn is_empty(data: &Map<String, Value>) -> bool {
    data.iter().all(|(key, text)| {
        LISTS.iter().any(|(list, _)| *list == key.as_str())
            && entries(Some(text)).is_ok_and(|entries| entries.is_empty())
    })
}

/// A short name for each entry of a ConfigMap, and for each key that is not a list. Claims store these.
pub fn entry_names(config_map: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    select(config_map, |name| names.insert(name.to_owned()));
    names
}

/// A ConfigMap with only those entries whose names are `wanted`.
pub fn select(config_map: &Value, mut wanted: impl FnMut(&str) -> bool) -> Value {
    let mut selected = Map::new();
    for (key, text) in data(Some(config_map)).unwrap_or_default() {
        match LISTS.into_iter().find(|(list, _)| *list == key) {
            Some((_, id_field)) => {
                let mut kept = entries(Some(&text)).unwrap_or_default();
                kept.retain(|entry| wanted(&digest(&format!("{key} {}", id(entry, id_field)), 10)));
                selected.insert(key, Value::Array(kept).to_string().into());
            }
            None if wanted(&digest(&key, 10)) => drop(selected.insert(key, text)),
            None => {}
        }
    }
    json!({"data": selected})
}

fn data(config_map: Option<&Value>) -> Option<Map<String, Value>> {
    match config_map.and_then(|config_map| config_map.get("data")) {
        None | Some(Value::Null) => Some(Map::new()),
        Some(data) => data.as_object().cloned(),
    }
}

/// Scalars are read as text, or an unquoted account id would lose its leading zeros.
fn entries(text: Option<&Value>) -> Result<Vec<Value>, String> {
    let text = match text {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(text) => text.as_str().ok_or("it is not a string")?,
    };
    let mut documents = yaml::parse(text, Scalars::Verbatim)?;
    documents.retain(|document| !document.is_null());
    match documents.pop() {
        None => Ok(Vec::new()),
        Some(Value::Array(entries)) if documents.is_empty() => Ok(entries),
        Some(_) => Err("it does not hold one YAML or JSON list".to_owned()),
    }
}

/// Others' entries, then the declared ones.
fn merge_entries(
    old: &[Value],
    new: &[Value],
    live: &[Value],
    id_field: Option<&str>,
) -> Vec<Value> {
    let mut ours = by_id(old, id_field);
    ours.extend(by_id(new, id_field));
    let others = live.iter().filter(|entry| !ours.contains_key(&id(entry, id_field)));
    others.chain(new).cloned().collect()
}

/// Groups entries, since the order of a list matters only among entries with one id.
fn by_id<'a>(entries: &'a [Value], id_field: Option<&str>) -> BTreeMap<String, Vec<&'a Value>> {
    let mut groups: BTreeMap<String, Vec<&'a Value>> = BTreeMap::new();
    for entry in entries {
        groups.entry(id(entry, id_field)).or_default().push(entry);
    }
    groups
}

/// The authenticator ignores the case of field names. An entry without the field is its own id.
fn id(entry: &Value, id_field: Option<&str>) -> String {
    let field = entry.as_object().zip(id_field).and_then(|(fields, wanted)| {
        fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))
    });
    field.map_or(entry, |(_, value)| value).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn roles(text: &str) -> Value {
        json!({"data": {"mapRoles": text}})
    }

    #[test]
    fn others_entries_stay_dropped_ones_go_and_new_ones_win() {
        let old = roles("[{rolearn: a}, {rolearn: b}]");
        let new = roles("[{rolearn: b, username: new}]");
        let live = roles("- rolearn: a\n- rolearn: node\n- rolearn: b\n  username: old\n");
        let merged = merge(Some(&old), Some(&new), &live).unwrap();
        assert_eq!(merged["mapRoles"], r#"[{"rolearn":"node"},{"rolearn":"b","username":"new"}]"#);
    }

    #[test]
    fn text_is_kept_when_it_already_says_the_result() {
        let new = roles("- rolearn: a # ours\n");
        let merged = merge(None, Some(&new), &roles("[{rolearn: a}]")).unwrap();
        assert_eq!(Value::Object(merged), new["data"]);

        let live = roles("- rolearn: a\n- rolearn: node # theirs\n");
        assert_eq!(Value::Object(merge(None, Some(&new), &live).unwrap()), live["data"]);
    }

    #[test]
    fn account_ids_keep_their_leading_zeros() {
        let new = json!({"data": {"mapAccounts": r#"["000000000017", "111111111111"]"#}});
        let live = json!({"data": {"mapAccounts": "- 012345670123\n- 000000000017\n"}});
        let merged = merge(None, Some(&new), &live).unwrap();
        assert_eq!(merged["mapAccounts"], r#"["012345670123","000000000017","111111111111"]"#);
    }

    #[test]
    fn a_delete_takes_only_what_was_declared() {
        let old = json!({"data": {"mapRoles": "[{rolearn: a}]", "mapUsers": "[]", "note": "x"}});
        assert!(is_empty(&merge(Some(&old), None, &old).unwrap()));
        for live in [roles("[{rolearn: a}, {rolearn: node}]"), json!({"data": {"theirs": ""}})] {
            assert!(!is_empty(&merge(Some(&old), None, &live).unwrap()));
        }
    }

    #[test]
    fn only_the_old_declaration_may_be_unreadable() {
        let (broken, sound) = (roles("[hunter2"), roles("[{rolearn: a}]"));
        assert_eq!(Value::Object(merge(Some(&broken), None, &sound).unwrap()), sound["data"]);
        for (new, live) in [(&broken, &sound), (&sound, &broken)] {
            let error = merge(None, Some(new), live).unwrap_err();
            assert!(error.contains("mapRoles") && !error.contains("hunter2"), "{error}");
        }
    }
}
