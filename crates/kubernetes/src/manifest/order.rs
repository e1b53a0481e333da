//! The order in which objects are made. Objects of one stage do not depend on each other.

use std::collections::BTreeMap;

use super::object::Name;
use crate::discovery::group_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Namespaces and CRDs.
    Scopes,
    /// What refers to nothing else.
    Foundations,
    /// What refers to foundations: bindings, claims on volumes, token Secrets.
    Configuration,
    Workloads,
    /// Custom resources and everything else.
    Rest,
    /// What would intercept requests before the workloads behind it are there.
    Interceptors,
}

fn stage(name: &Name) -> Stage {
    match (group_of(&name.api_version), name.kind.as_str()) {
        _ if name.is_namespace() || name.is_crd() => Stage::Scopes,
        (
            "",
            "ServiceAccount" | "ConfigMap" | "ResourceQuota" | "LimitRange" | "PersistentVolume",
        )
        | ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
        | ("networking.k8s.io", "IngressClass" | "NetworkPolicy")
        | ("storage.k8s.io" | "scheduling.k8s.io" | "node.k8s.io", _) => Stage::Foundations,
        ("", "Secret" | "PersistentVolumeClaim" | "Service") | ("rbac.authorization.k8s.io", _) => {
            Stage::Configuration
        }
        ("", "Pod" | "ReplicationController") | ("apps" | "batch", _) => Stage::Workloads,
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Interceptors,
        _ => Stage::Rest,
    }
}

/// The stages for making `items`.
///
/// A custom resource may configure a workload or need one, and only its author knows which. So one
/// that is declared before every workload is made before them.
pub fn for_apply<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> &'a Name) -> Vec<Vec<&'a T>> {
    let first_workload =
        items.iter().position(|item| stage(name(item)) == Stage::Workloads).unwrap_or(0);
    group(items, |index, item| match stage(name(item)) {
        Stage::Rest if index < first_workload => Stage::Configuration,
        stage => stage,
    })
}

/// The stages for removing `items`. Custom resources go while the operators that finalize them still run.
pub fn for_removal<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> &'a Name) -> Vec<Vec<&'a T>> {
    group(items, |_, item| stage(name(item))).into_iter().rev().collect()
}

fn group<'a, T>(items: &'a [T], stage: impl Fn(usize, &'a T) -> Stage) -> Vec<Vec<&'a T>> {
    let mut stages = BTreeMap::<Stage, Vec<&T>>::new();
    items
        .iter()
        .enumerate()
        .for_each(|(index, item)| stages.entry(stage(index, item)).or_default().push(item));
    stages.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(stages: Vec<Vec<&Name>>) -> Vec<Vec<&str>> {
        stages
            .into_iter()
            .map(|stage| stage.into_iter().map(|name| name.kind.as_str()).collect())
            .collect()
    }

    #[test]
    fn dependencies_come_first_and_go_last() {
        let names = [
            ("admissionregistration.k8s.io/v1", "Hook"),
            ("example.com/v1", "Early"),
            ("apps/v1", "Deployment"),
            ("example.com/v1", "Late"),
            ("v1", "ConfigMap"),
            ("v1", "Namespace"),
        ]
        .map(|(version, kind)| Name {
            api_version: version.into(),
            kind: kind.into(),
            namespace: "n".into(),
            name: "x".into(),
        });
        let made = kinds(for_apply(&names, |name| name));
        assert_eq!(
            made,
            [["Namespace"], ["ConfigMap"], ["Early"], ["Deployment"], ["Late"], ["Hook"]]
        );
        let removed = kinds(for_removal(&names, |name| name)).concat();
        assert_eq!(removed, ["Hook", "Early", "Late", "Deployment", "ConfigMap", "Namespace"]);
    }
}
