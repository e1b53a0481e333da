//! The events that CDK really sends, unchanged.

use eks_cfn_tests::{Kube, MODES, eventually, sample, samples};
use serde_json::{Value, json};

use super::support::*;

/// The names of the sample events of one type, from `aws-eks` and from `aws-eks-v2`.
pub fn named(prefix: &str) -> Vec<String> {
    [samples(prefix), samples(&format!("v2-{prefix}"))].concat()
}

/// Makes ready for a sample event, and returns the objects that it declares, patches or reads.
/// The caller holds [`fixed_names`].
pub fn prepare(kube: &Kube, event: &Value) -> Vec<Value> {
    let properties = &event["ResourceProperties"];
    let declared = properties["Manifest"].as_str().map(objects_of);
    let objects = declared.clone().unwrap_or_else(|| vec![target_of(properties)]);
    for object in &objects {
        kube.delete(&path_of(object));
        eventually("an earlier test's object is gone", || !kube.has(object));
        if let Some(name) = object["metadata"]["namespace"].as_str()
            && kube.get(&format!("/api/v1/namespaces/{name}")).is_none()
        {
            kube.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        }
        if declared.is_none() {
            kube.plant(object);
        }
    }
    if properties["ObjectType"] == "service" {
        let status =
            json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
        kube.patch(&format!("{}/status", path_of(&objects[0])), &status);
    }
    objects
}

fn objects_of(manifest: &str) -> Vec<Value> {
    let objects: Vec<Value> = serde_json::from_str(manifest).expect("a manifest is a JSON list");
    let unwrap = |it: &Value| it["items"].as_array().cloned().unwrap_or_else(|| vec![it.clone()]);
    objects.iter().flat_map(unwrap).collect()
}

fn target_of(properties: &Value) -> Value {
    let name = properties["ResourceName"].as_str().unwrap_or(text(&properties["ObjectType"]));
    let (target, namespace) = match name {
        "deployment/web" => (deployment("web"), "default"),
        "deployment/coredns" => (deployment("coredns"), "kube-system"),
        "configmap" => {
            (config_map("web", json!({"run.sh": "#!/bin/sh\n\techo 日本語\n"})), "default")
        }
        "service" => {
            let fields = json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
            (object("v1", "Service", "web", fields), "default")
        }
        "storageclass/gp2" => {
            let fields = json!({"provisioner": "example.com/disk"});
            return object("storage.k8s.io/v1", "StorageClass", "gp2", fields);
        }
        other => panic!("no target is known for {other}"),
    };
    set(target, "/metadata/namespace", namespace.into())
}

/// Whether `live` has all that is `declared`, but for the two fields that the server respells.
fn shows(live: &Value, declared: &Value) -> bool {
    match declared {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, value)| key == "stringData" || key == "cpu" || shows(&live[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| shows(&live[at], item)),
        scalar => live == scalar,
    }
}

#[test]
fn every_sample_is_created_updated_and_deleted_in_both_modes() {
    let (_names, kube) = (fixed_names(), Kube::new());
    for name in named("manifest") {
        for mode in MODES {
            let event = sample(&name);
            let objects = prepare(&kube, &event);
            let mut resource = kube.replaying(&event, mode);
            resource.create().succeeds_quietly().hides(&["not-a-real-secret"]);
            resource.repeat().succeeds_quietly();
            let id = resource.id.clone();
            resource.edit(|_| {}).succeeds_quietly().has_id(&id);
            for object in &objects {
                let live = kube.live(object);
                assert!(shows(&live, object), "{name}: {live} is not {object}");
            }
            resource.delete().succeeds_quietly().has_id(&id);
            resource.repeat().succeeds_quietly();
            assert!(!objects.iter().any(|object| kube.has(object)), "{name} left something");
        }
    }
}

#[test]
fn the_named_role_signs_in_and_without_one_the_function_does() {
    let kube = Kube::new();
    kube.manifest("Named", &[plain("a")]).create().succeeds();
    assert!(kube.writes()[0].role.as_deref().is_some_and(|role| role.ends_with("/kubectl")));

    let reply = kube.manifest("Own", &[plain("b")]).without("RoleArn").create().succeeds();
    assert!(reply.calls.iter().all(|call| call.operation() != "AssumeRole"), "{reply}");
    assert_eq!(kube.writes()[0].role, kube.lambda().role_arn("kubectl-handler").ok());
}
