//! Decides what to send for one object. Pure.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::object::{LAST_APPLIED, last_applied};
use crate::claims::{self, Claims};
use crate::merge::{nulls_a_live_field, removes_something, satisfies, three_way, without_nulls};

/// The API server's limit for all annotations of an object together.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// How to bring a live object in line.
#[derive(Debug, PartialEq)]
pub enum Write {
    /// It already is.
    Nothing,
    /// A server-side apply.
    Apply {
        body: Value,
        /// Whether earlier field managers must be folded into ours, so that dropped fields go.
        take_over: bool,
    },
    /// A merge patch, for what server-side apply cannot express.
    Merge(Value),
}

/// The declared object with its bookkeeping: the claims, the other holders' prune labels, and
/// kubectl's last-applied annotation where that fits.
pub fn wanted(declared: Value, claims: &Claims, live: &Value) -> Value {
    let mut body = declared;
    if !body["metadata"]["annotations"].is_object() {
        body["metadata"]["annotations"] = json!({});
    }
    let last = serde_json::to_string(&body).unwrap_or_default() + "\n";
    for label in claims.labels() {
        if body["metadata"]["labels"].get(label).is_none() {
            body["metadata"]["labels"][label] = live["metadata"]["labels"][label].clone();
        }
    }
    let annotations = &mut body["metadata"]["annotations"];
    annotations[claims::ANNOTATION] = claims.annotation().into();

    let kept = live["metadata"]["annotations"].as_object().into_iter().flatten();
    let kept = kept.filter(|(key, _)| *key != LAST_APPLIED && annotations.get(key).is_none());
    let all = annotations.as_object().into_iter().flatten().chain(kept);
    let others: usize =
        all.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    let size = others + LAST_APPLIED.len() + last.len();
    // A stale copy would make kubectl remove the wrong fields, so one that cannot be renewed goes.
    annotations[LAST_APPLIED] = if size <= ANNOTATION_BYTES { last.into() } else { Value::Null };
    with_encoded_data(body)
}

/// The body for a create.
pub fn create(mut wanted: Value) -> Value {
    if let Some(annotations) = wanted["metadata"]["annotations"].as_object_mut() {
        annotations.retain(|key, value| key != LAST_APPLIED || !value.is_null());
    }
    wanted
}

/// The write that makes `live` what is `wanted`. `before` is what the old properties declared.
pub fn update(wanted: &Value, before: Option<&Value>, live: &Value) -> Write {
    if satisfies(live, wanted) {
        return Write::Nothing;
    }
    if nulls_a_live_field(wanted, live) {
        return Write::Merge(merge_patch(wanted, last(before, live).as_ref(), live));
    }
    let mut body = without_nulls(wanted);
    pin(&mut body, live);
    Write::Apply {
        take_over: last(before, live).is_none_or(|last| removes_something(&last, wanted)),
        body,
    }
}

/// What kubectl's client-side apply would send, as a merge patch.
pub fn merge_patch(wanted: &Value, last: Option<&Value>, live: &Value) -> Value {
    let mut patch = three_way(last, wanted, live);
    pin(&mut patch, live);
    patch
}

/// The merge patch that removes dropped fields which an apply has left, because someone else had edited them.
///
/// A replica count stays: it is dropped from a manifest in order to leave it to an autoscaler.
pub fn leftovers(wanted: &Value, last: Option<&Value>, applied: &Value) -> Option<Value> {
    let mut patch = three_way(last, wanted, applied);
    if let Some(spec) = patch.get_mut("spec").and_then(Value::as_object_mut) {
        spec.remove("replicas");
    }
    fn changes(patch: &Value) -> bool {
        patch.as_object().is_none_or(|fields| fields.values().any(changes))
    }
    changes(&patch).then(|| {
        pin(&mut patch, applied);
        patch
    })
}

/// The merge patch that makes `live` follow the change from `last` to `wanted`, if it has not.
/// What the two declare alike is left as it is, whoever has edited it.
pub fn catch_up(last: &Value, wanted: &Value, live: &Value) -> Option<Value> {
    let [mut last, mut changed] =
        [last, wanted].map(|it| without_nulls(&with_encoded_data(it.clone())));
    remove_shared(&mut last, &mut changed);
    // These say how lists merge.
    for key in ["apiVersion", "kind"] {
        changed[key] = wanted[key].clone();
    }
    leftovers(&changed, Some(&last), live)
}

fn remove_shared(one: &mut Value, other: &mut Value) {
    let (Some(one), Some(other)) = (one.as_object_mut(), other.as_object_mut()) else { return };
    one.retain(|key, value| match other.get_mut(key) {
        Some(same) if same == value => other.remove(key).is_none(),
        Some(changed) => {
            remove_shared(value, changed);
            true
        }
        None => true,
    });
}

/// The merge patch that records `claims` after one was dropped. `present` are the prune labels on `live`.
pub fn release(claims: &Claims, present: &BTreeSet<String>, live: &Value) -> Option<Value> {
    let annotation = Value::from(claims.annotation());
    let dropped: Map<String, Value> =
        present.difference(claims.labels()).map(|label| (label.clone(), Value::Null)).collect();
    let changes =
        !dropped.is_empty() || annotation != live["metadata"]["annotations"][claims::ANNOTATION];
    changes.then(|| json!({"metadata": {"labels": dropped, "annotations": {claims::ANNOTATION: annotation}}}))
}

/// Makes a write fail if the object has changed since `live` was read.
pub fn pin(body: &mut Value, live: &Value) {
    for field in ["uid", "resourceVersion"] {
        body["metadata"][field] = live["metadata"][field].clone();
    }
}

/// What was declared last time: by the annotation, or failing that by the old properties.
pub fn last(before: Option<&Value>, live: &Value) -> Option<Value> {
    last_applied(live).or_else(|| before.cloned()).map(with_encoded_data)
}

/// Moves a Secret's `stringData` into `data`. The server never shows `stringData`, so a key that
/// was written through it could not be compared or removed.
fn with_encoded_data(mut object: Value) -> Value {
    let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
    let plain =
        object["stringData"].as_object().is_some_and(|plain| plain.values().all(Value::is_string));
    if is_secret && plain && (object["data"].is_null() || object["data"].is_object()) {
        let plain = object
            .as_object_mut()
            .and_then(|fields| fields.remove("stringData"))
            .unwrap_or_default();
        for (key, value) in plain.as_object().into_iter().flatten() {
            object["data"][key] = STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claims::Claim;

    fn want(declared: Value) -> Value {
        wanted(declared, &Claims::read(&Value::Null, &Claim::default()).unwrap(), &Value::Null)
    }

    #[test]
    fn a_secret_is_sent_encoded_and_remembered_as_declared() {
        let body = want(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {}, "stringData": {"a": "b"}}),
        );
        assert_eq!((&body["data"], body.get("stringData")), (&json!({"a": "Yg=="}), None));
        assert_eq!(last_applied(&body).unwrap()["stringData"], json!({"a": "b"}));
    }

    #[test]
    fn a_large_object_goes_without_the_last_applied_annotation() {
        let body = create(want(json!({"metadata": {}, "data": {"a": "x".repeat(300_000)}})));
        assert_eq!(body["metadata"]["annotations"].get(LAST_APPLIED), None);
    }

    #[test]
    fn catching_up_touches_only_what_the_two_declarations_disagree_on() {
        let object = |spec| json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"annotations": null}, "spec": spec});
        let last = object(json!({"same": "placeholder", "changed": 1, "dropped": 1}));
        let wanted = object(json!({"same": "placeholder", "changed": 2}));
        let mut live = object(json!({"same": "filled in", "changed": 1, "dropped": 1}));
        live["metadata"] =
            json!({"annotations": {"theirs": "1"}, "uid": "u", "resourceVersion": "7"});
        let expected = json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"changed": 2, "dropped": null}});
        assert_eq!(catch_up(&last, &wanted, &live), Some(expected));
        assert_eq!(catch_up(&wanted, &wanted, &live), None);
    }

    #[test]
    fn managers_are_taken_over_only_to_remove_something() {
        let live = without_nulls(&want(json!({"metadata": {}, "data": {"a": "1"}})));
        let write = |data| update(&want(json!({"metadata": {}, "data": data})), None, &live);
        assert_eq!(write(json!({"a": "1"})), Write::Nothing);
        assert!(matches!(write(json!({"a": "2"})), Write::Apply { take_over: false, .. }));
        assert!(matches!(write(json!({"b": "1"})), Write::Apply { take_over: true, .. }));
    }
}
