//! The lists of built-in kinds whose items have an identity, and how they merge.

use std::collections::HashMap;

use serde_json::Value;

use super::without_nulls;

/// The built-in groups with a dot in their name. Custom groups can end in `.k8s.io` too.
const DOTTED_GROUPS: [&str; 12] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub(super) fn is_built_in(object: &Value) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    !group.contains('.') || DOTTED_GROUPS.contains(&group)
}

/// Merges the list named `field`, calling `merge_item(last, desired, live)` for each item that is
/// both declared and live. `None` unless every item has an identity of its own.
pub(super) fn merge(
    field: &str,
    last: &Value,
    desired: &Value,
    live: &Value,
    merge_item: &dyn Fn(&Value, &Value, &Value) -> Value,
) -> Option<Value> {
    let last = last.as_array().map(Vec::as_slice).unwrap_or_default();
    let (desired, live) = (desired.as_array()?, live.as_array()?);
    let in_last = positions(field, last)?;
    let in_desired = positions(field, desired)?;
    let in_live = positions(field, live)?;

    let mut declared = Vec::new();
    for item in desired {
        let id = identity(field, item)?;
        let before = in_last.get(id).map_or(&Value::Null, |&position| &last[position]);
        declared.push(match in_live.get(id) {
            Some(&position) => merge_item(before, item, &live[position]),
            None => without_nulls(item),
        });
    }

    // Declared items come in their declared order, and others' items keep their place among them.
    let mut declared = declared.into_iter();
    let mut placed = 0;
    let mut merged = Vec::new();
    for item in live {
        let id = identity(field, item)?;
        match in_desired.get(id) {
            Some(&position) if position >= placed => {
                merged.extend(declared.by_ref().take(position + 1 - placed));
                placed = position + 1;
            }
            None if !in_last.contains_key(id) => merged.push(item.clone()),
            _ => {}
        }
    }
    merged.extend(declared);
    Some(Value::Array(merged))
}

/// Where each identity stands, if all are present and distinct.
fn positions<'a>(field: &str, items: &'a [Value]) -> Option<HashMap<&'a Value, usize>> {
    let mut positions = HashMap::new();
    for (position, item) in items.iter().enumerate() {
        positions.insert(identity(field, item)?, position);
    }
    (positions.len() == items.len()).then_some(positions)
}

fn identity<'a>(field: &str, item: &'a Value) -> Option<&'a Value> {
    match field {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "secrets"
        | "imagePullSecrets"
        | "resourceClaims"
        | "schedulingGates"
        | "webhooks"
        | "matchConditions"
        | "variables" => item.get("name"),
        "ports" => item.get("containerPort").or_else(|| item.get("port")),
        "volumeMounts" => item.get("mountPath"),
        "volumeDevices" => item.get("devicePath"),
        "hostAliases" => item.get("ip"),
        "ownerReferences" => item.get("uid"),
        "topologySpreadConstraints" => item.get("topologyKey"),
        "finalizers" => Some(item),
        _ => None,
    }
}
