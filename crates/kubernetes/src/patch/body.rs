//! A patch, and what can be told from it without the server. Pure.

use eks_cfn_provider::preview::is_unresolved;
use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::text::digest;
use serde_json::{Map, Value, json};

use crate::api::MERGE_PATCH;
use crate::discovery::{each, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Strategic,
    Merge,
    Json,
}

#[derive(Clone, PartialEq)]
pub struct Patch {
    pub kind: Kind,
    pub body: Value,
}

impl Patch {
    pub fn parse(property: &Property<'_>, kind: Kind) -> Parsed<Self> {
        let misshapen = |body: Value, complaint| {
            let unresolved =
                [&body, &body["metadata"]].into_iter().any(|it| is_unresolved(text(it)));
            property.problem_within(complaint, unresolved)
        };
        match (property.json()?, kind) {
            (None, _) => Err(property.problem(
                "is required. For a patch that does nothing, use {} (or [] for PatchType json).",
            )),
            (Some(body @ Value::Array(_)), Kind::Json) => Ok(Self { kind, body }),
            // CDK's types accept an object here, and an empty one is how people say "nothing".
            (Some(body), Kind::Json) if body == json!({}) => Ok(Self { kind, body: json!([]) }),
            (Some(body), Kind::Json) => {
                Err(misshapen(body, "must hold a list of operations, since PatchType is json."))
            }
            (Some(body), _)
                if body.is_object()
                    && (body["metadata"].is_null() || body["metadata"].is_object()) =>
            {
                Ok(Self { kind, body })
            }
            (Some(body), _) => Err(misshapen(
                body,
                "must hold an object. For a list of operations, set PatchType to json.",
            )),
        }
    }

    /// A patch that changes nothing.
    pub fn empty() -> Self {
        Self { kind: Kind::Merge, body: json!({}) }
    }

    pub fn content_type(&self) -> &'static str {
        match self.kind {
            Kind::Strategic => "application/strategic-merge-patch+json",
            Kind::Merge => MERGE_PATCH,
            Kind::Json => "application/json-patch+json",
        }
    }

    pub fn digest(&self) -> String {
        digest(&self.body.to_string(), 16)
    }

    /// The parts that carry data, as opposed to paths and operation names.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        each(&self.body)
            .map(|operation| &operation["value"])
            .chain(Some(&self.body).filter(|body| body.is_object()))
    }

    /// Whether applying it twice could do more than applying it once.
    pub fn is_cumulative(&self) -> bool {
        let shifts = |operation: &Value| {
            let last = text(&operation["path"]).rsplit('/').next().unwrap_or_default();
            operation["op"] != "replace"
                && operation["op"] != "test"
                && (last == "-" || last.parse::<i64>().is_ok())
        };
        self.kind == Kind::Json && each(&self.body).any(shifts)
    }

    /// Whether `live` looks as if this patch had been applied.
    pub fn shows_in(&self, live: &Value) -> bool {
        let done = |operation: &Value| {
            let (path, value) = (text(&operation["path"]), &operation["value"]);
            let (at, from) = (live.pointer(path), live.pointer(text(&operation["from"])));
            match (text(&operation["op"]), path.strip_suffix("/-")) {
                ("add", Some(list)) => {
                    live.pointer(list).is_some_and(|list| each(list).any(|item| item == value))
                }
                ("add" | "replace" | "test", _) => at == Some(value),
                ("remove", _) => at.is_none(),
                ("copy", _) => at.is_some() && at == from,
                ("move", _) => at.is_some() && from.is_none(),
                _ => false,
            }
        };
        match self.kind {
            Kind::Json => each(&self.body).all(done),
            kind => holds(live, &self.body, kind),
        }
    }

    /// One patch that does what `self` and then `next` would do to `live`, where that can be worked out here.
    pub fn then(&self, next: &Self, live: &Value) -> Option<Self> {
        if (self.kind, next.kind) == (Kind::Json, Kind::Json) {
            return Some(Self {
                kind: Kind::Json,
                body: each(&self.body).chain(each(&next.body)).cloned().collect(),
            });
        }
        let is_merge = |patch: &Self| {
            patch.kind == Kind::Merge || patch.kind == Kind::Strategic && is_plain(&patch.body)
        };
        (is_merge(self) && is_merge(next)).then(|| {
            let mut result = live.clone();
            json_patch::merge(&mut result, &self.body);
            json_patch::merge(&mut result, &next.body);
            Self { kind: Kind::Merge, body: difference(live, &result) }
        })
    }

    /// The body that also sets or removes one annotation, and fails if `live` has changed meanwhile.
    pub fn with_annotation(&self, key: &str, value: Option<String>, live: &Value) -> Value {
        let version = &live["metadata"]["resourceVersion"];
        if self.kind != Kind::Json {
            let mut body = self.body.clone();
            body["metadata"]["resourceVersion"] = version.clone();
            // A patch that removes all annotations has already removed this one.
            if body["metadata"].get("annotations").is_none_or(Value::is_object) {
                body["metadata"]["annotations"][key] = value.into();
            }
            return body;
        }
        let path = format!("/metadata/annotations/{}", key.replace('/', "~1"));
        let mut operations =
            vec![json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})];
        if live["metadata"]["annotations"].is_null() {
            operations.push(json!({"op": "add", "path": "/metadata/annotations", "value": {}}));
        }
        operations.extend(each(&self.body).cloned());
        if !each(&self.body).any(|it| it["op"] == "remove" && it["path"] == "/metadata/annotations")
        {
            operations.push(
                json!({"op": "add", "path": path, "value": value.as_deref().unwrap_or_default()}),
            );
            operations.extend(value.is_none().then(|| json!({"op": "remove", "path": path})));
        }
        operations.into()
    }
}

/// Whether a strategic patch has no lists and no directives, which makes it a merge patch.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Array(_) => false,
        Value::Object(fields) => {
            fields.iter().all(|(key, value)| !key.starts_with('$') && is_plain(value))
        }
        _ => true,
    }
}

/// A strategic patch merges the items of lists of objects. Any other list is replaced whole.
fn holds(live: &Value, part: &Value, kind: Kind) -> bool {
    match part {
        Value::Object(fields) => {
            let may_remove = !fields.is_empty() && live.is_null();
            (live.is_object() || may_remove)
                && fields
                    .iter()
                    .all(|(key, part)| key.starts_with('$') || holds(&live[key], part, kind))
        }
        Value::Array(items)
            if kind == Kind::Strategic && items.first().is_some_and(Value::is_object) =>
        {
            items.iter().all(|item| {
                each(live).any(|live| holds(live, item, kind)) != (item["$patch"] == "delete")
            })
        }
        whole => live == whole,
    }
}

/// The merge patch from `from` to `to`.
fn difference(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let removed =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), difference(&from[key], value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undoing_and_applying_become_one_write() {
        let patch = |body| Patch { kind: Kind::Strategic, body };
        let both = patch(json!({"data": {"a": null}}))
            .then(&patch(json!({"data": {"b": "2"}})), &json!({"data": {"a": "1", "c": "3"}}));
        assert_eq!(both.unwrap().body, json!({"data": {"a": null, "b": "2"}}));
        assert!(patch(json!({"list": []})).then(&patch(json!({})), &json!({})).is_none());
    }

    #[test]
    fn a_patch_that_shrinks_a_list_does_not_show_before_it_is_applied() {
        let live = json!({"verbs": ["get", "delete"]});
        let json = Patch {
            kind: Kind::Json,
            body: json!([{"op": "replace", "path": "/verbs", "value": ["get"]}]),
        };
        let merge = Patch { kind: Kind::Merge, body: json!({"verbs": ["get"]}) };
        for patch in [json, merge] {
            assert!(!patch.shows_in(&live) && patch.shows_in(&json!({"verbs": ["get"]})));
        }
    }

    #[test]
    fn only_operations_that_shift_a_list_are_cumulative() {
        let patch = |op, path| Patch { kind: Kind::Json, body: json!([{"op": op, "path": path}]) };
        assert!(
            patch("add", "/args/-").is_cumulative() && patch("remove", "/args/0").is_cumulative()
        );
        assert!(
            !patch("replace", "/args/0").is_cumulative()
                && !patch("add", "/data/a").is_cumulative()
        );
    }
}
