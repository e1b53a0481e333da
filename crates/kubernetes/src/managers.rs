//! Takes over fields that earlier writers own, so that a server-side apply can drop them.
//!
//! An apply removes an omitted field only if its own Apply entry is the sole owner. Whatever a
//! create, a merge patch or kubectl wrote would otherwise stay for ever.

use serde_json::{Map, Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The managers of what `kubectl create --save-config` and `kubectl apply` wrote. `kubectl-patch`
/// is not among them: a patch belongs to somebody else.
const KUBECTL_MANAGERS: [&str; 3] =
    ["kubectl-create", "kubectl-client-side-apply", "before-first-apply"];

/// The `metadata.managedFields` in which `manager`'s updates, and kubectl's if it applied the
/// object, have become part of `manager`'s one Apply entry. `None` when there is nothing to fold.
pub fn take_over(live: &Value, manager: &str, api_version: &str) -> Option<Value> {
    let metadata = &live["metadata"];
    let kubectl_applied = metadata["annotations"].get(LAST_APPLIED).is_some();

    let mut applied = None;
    let mut updates: Vec<&Value> = Vec::new();
    let mut entries: Vec<Value> = Vec::new();
    for entry in metadata["managedFields"].as_array()? {
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        let ours = text("manager") == manager;
        let kubectls = kubectl_applied && KUBECTL_MANAGERS.contains(&text("manager"));
        match (text("operation"), text("subresource")) {
            ("Apply", "") if ours => applied = entry.as_object().cloned(),
            ("Update", "") if ours || kubectls => updates.push(entry),
            _ => entries.push(entry.clone()),
        }
    }
    if updates.is_empty() {
        return None;
    }

    let mut applied = applied.map_or_else(
        || json!({"manager": manager, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1"}),
        Value::Object,
    );
    let mut fields = applied["fieldsV1"].as_object().cloned().unwrap_or_default();
    for update in updates.iter().filter_map(|update| update["fieldsV1"].as_object()) {
        unite(&mut fields, update);
    }
    applied["fieldsV1"] = Value::Object(fields);
    entries.push(applied);
    Some(Value::Array(entries))
}

/// The union of two field sets. A field is owned when its set is empty or holds `.`, so an empty
/// set that gains children needs the dot to stay owned.
fn unite(fields: &mut Map<String, Value>, more: &Map<String, Value>) {
    for (name, theirs) in more {
        if let Some(Value::Object(ours)) = fields.get_mut(name)
            && let Value::Object(theirs) = theirs
        {
            if ours.is_empty() != theirs.is_empty() {
                ours.insert(".".to_owned(), json!({}));
            }
            unite(ours, theirs);
        } else {
            fields.insert(name.clone(), theirs.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
    }

    #[test]
    fn our_updates_join_our_apply_and_no_field_is_lost() {
        let live = json!({"metadata": {"managedFields": [
            entry("us", "Apply", json!({"f:data": {}})),
            entry("us", "Update", json!({"f:data": {"f:a": {}}, "f:type": {}})),
        ]}});
        let fields = json!({"f:data": {".": {}, "f:a": {}}, "f:type": {}});
        assert_eq!(take_over(&live, "us", "v1"), Some(json!([entry("us", "Apply", fields)])));
    }

    #[test]
    fn kubectls_fields_are_taken_only_where_it_applied_the_object() {
        let patch = entry("kubectl-patch", "Update", json!({"f:b": {}}));
        let create = entry("kubectl-create", "Update", json!({"f:a": {}}));
        let mut live = json!({"metadata": {"managedFields": [create, patch]}});
        assert_eq!(take_over(&live, "us", "v1"), None);

        live["metadata"]["annotations"][LAST_APPLIED] = json!("{}");
        let ours = entry("us", "Apply", json!({"f:a": {}}));
        assert_eq!(take_over(&live, "us", "v1"), Some(json!([patch, ours])));
    }

    #[test]
    fn subresources_are_left_alone() {
        let mut status = entry("us", "Update", json!({"f:status": {}}));
        status["subresource"] = json!("status");
        assert_eq!(take_over(&json!({"metadata": {"managedFields": [status]}}), "us", "v1"), None);
    }
}
