//! A three-way merge that approximates kubectl's client-side apply, for objects that server-side
//! apply refuses, and the comparisons that go with it.

mod compare;
mod lists;

use serde_json::{Map, Value};

pub use compare::{nulls_a_live_field, removes_something, satisfies, without_nulls};

/// Generators write this as null without meaning to delete it.
const CREATION_TIMESTAMP: &str = "creationTimestamp";

/// The JSON merge patch that takes `live` to `desired`, an empty object when nothing is to do.
///
/// What `last` declared and `desired` does not is removed, as is whatever `desired` sets to null.
/// Fields that others wrote stay.
pub fn three_way(last: Option<&Value>, desired: &Value, live: &Value) -> Value {
    let merger = Merger { built_in: lists::is_built_in(desired) };
    let mut patch = merger.object(last.unwrap_or(&Value::Null), desired, live);
    if patch.get("status").is_some_and(Value::is_null) {
        patch.remove("status");
    }
    Value::Object(patch)
}

/// Throughout, null stands for an absent `last` or `live`.
#[derive(Clone, Copy)]
struct Merger {
    /// kubectl knows how the lists of built-in kinds merge, and replaces those of any other.
    built_in: bool,
}

impl Merger {
    fn object(self, last: &Value, desired: &Value, live: &Value) -> Map<String, Value> {
        let mut patch = Map::new();
        for (key, before) in members(last) {
            if desired.get(key).is_none()
                && let Some(change) = self.removal(key, before, &live[key])
            {
                patch.insert(key.clone(), change);
            }
        }
        for (key, value) in members(desired) {
            if let Some(change) = self.field(key, &last[key], value, &live[key]) {
                patch.insert(key.clone(), change);
            }
        }
        patch
    }

    /// A dropped field goes whole, or its defaults would linger. Labels and annotations have many
    /// writers and no defaults, so there only the declared ones go.
    fn removal(self, key: &str, last: &Value, live: &Value) -> Option<Value> {
        if last.is_null() || live.is_null() {
            None
        } else if matches!(key, "labels" | "annotations") && live.is_object() {
            self.field(key, last, &Value::Object(Map::new()), live)
        } else {
            Some(Value::Null)
        }
    }

    /// What the patch says about one declared field, if anything.
    fn field(self, key: &str, last: &Value, desired: &Value, live: &Value) -> Option<Value> {
        match (desired, live) {
            (Value::Null, _) if key == CREATION_TIMESTAMP => None,
            (Value::Object(_), Value::Object(_)) => {
                let mut patch = self.object(last, desired, live);
                // The old type's defaulted settings are invalid beside the new type.
                if matches!(key, "strategy" | "updateStrategy") && patch.contains_key("type") {
                    for (sibling, _) in members(live) {
                        if desired.get(sibling).is_none() {
                            patch.insert(sibling.clone(), Value::Null);
                        }
                    }
                }
                (!patch.is_empty()).then_some(Value::Object(patch))
            }
            (Value::Array(_), _) if last == desired && satisfies(live, desired) => None,
            _ => {
                let whole = self.whole(key, last, desired, live);
                (whole != *live).then_some(whole)
            }
        }
    }

    /// The new value of a field that a merge patch can only replace.
    fn whole(self, key: &str, last: &Value, desired: &Value, live: &Value) -> Value {
        if !self.built_in {
            return desired.clone();
        }
        let merge_item = |last: &Value, desired: &Value, live: &Value| {
            let mut item = live.clone();
            if desired.is_object() {
                json_patch::merge(&mut item, &Value::Object(self.object(last, desired, live)));
            }
            item
        };
        lists::merge(key, last, desired, live, &merge_item)
            .unwrap_or_else(|| without_nulls(desired))
    }
}

/// The members of an object, and none of anything else.
fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// The patch to `spec` for the given three specs.
    fn patch(api_version: &str, last: Value, desired: Value, live: Value) -> Value {
        let object = |spec: Value| json!({"apiVersion": api_version, "spec": spec});
        three_way(Some(&object(last)), &object(desired), &object(live))["spec"].clone()
    }

    #[test]
    fn dropped_and_nulled_fields_go_and_others_stay() {
        let last = json!({"dropped": 1, "labels": {"ours": "a"}});
        let desired = json!({"nulled": null, "absent": null, "added": 2});
        let live =
            json!({"dropped": 1, "nulled": 1, "theirs": 1, "labels": {"ours": "a", "theirs": "b"}});
        let expected =
            json!({"dropped": null, "nulled": null, "added": 2, "labels": {"ours": null}});
        assert_eq!(patch("v1", last, desired, live), expected);
    }

    #[test]
    fn an_unchanged_list_keeps_its_defaults() {
        let declared = json!({"rules": [{"host": "a"}]});
        let live = json!({"rules": [{"host": "a", "weight": 1}]});
        assert_eq!(three_way(Some(&declared), &declared, &live), json!({}));
    }

    #[test]
    fn keyed_lists_merge_item_by_item_in_built_in_kinds_only() {
        let last = json!({"containers": [{"name": "app", "tty": true}, {"name": "old"}]});
        let desired = json!({"containers": [{"name": "app", "image": "2"}]});
        let live = json!({"containers": [
            {"name": "theirs"}, {"name": "app", "tty": true, "stdin": true}, {"name": "old"},
        ]});
        assert_eq!(patch("example.com/v1", last.clone(), desired.clone(), live.clone()), desired);
        let merged = json!([{"name": "theirs"}, {"name": "app", "image": "2", "stdin": true}]);
        assert_eq!(patch("v1", last, desired, live)["containers"], merged);
    }

    #[test]
    fn a_list_with_repeated_keys_is_sent_whole() {
        let desired = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]});
        let live = json!({"env": [{"name": "A", "value": "0"}]});
        assert_eq!(patch("v1", live.clone(), desired.clone(), live), desired);
    }

    #[test]
    fn finalizers_merge_as_a_set() {
        let list = |names: &[&str]| json!({"finalizers": names});
        let merged = patch("v1", list(&["old"]), list(&["new"]), list(&["old", "theirs"]));
        assert_eq!(merged, list(&["theirs", "new"]));
    }

    #[test]
    fn a_new_strategy_type_clears_the_old_types_settings() {
        let desired = json!({"strategy": {"type": "Recreate"}});
        let live = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}});
        let expected = json!({"strategy": {"type": "Recreate", "rollingUpdate": null}});
        assert_eq!(patch("apps/v1", json!({}), desired, live), expected);
    }
}
