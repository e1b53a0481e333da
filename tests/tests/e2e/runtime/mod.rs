//! What all three handlers share: answering, delivering, handing over, roles and logs.

mod answering;
mod delivery;
mod hand_over;
mod logs;
mod roles;

use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, KUBECTL_HANDLER, Provider};
use eks_cfn_tests::{Kube, MODES, Mode, Resource, World, each, processes, role, sample};
use serde_json::{Value, json};

const MANIFEST: &str = "Custom::AWSCDK-EKS-KubernetesResource";
const SETTINGS: &str = "/api/v1/namespaces/{ns}/configmaps/settings";

/// A cluster with a generated name.
fn cluster(world: &World, mode: Mode) -> Resource<'_> {
    world.replaying(&sample("cluster-minimal-generated-name"), mode)
}

/// The quickest request there is: the attributes of the cluster `demo`, read as the role `reader`.
pub fn lookup(world: &World, mode: Mode) -> Resource<'_> {
    let properties = json!({"ClusterName": "demo", "AssumeRoleArn": role("reader")});
    world.resource("Lookup", "Custom::EKS-ClusterAttributes", properties, mode)
}

/// A manifest of one ConfigMap, applied as the role `deployer`.
pub fn config_map(kube: &Kube, mode: Mode) -> Resource<'_> {
    kube.resource("Settings", MANIFEST, manifest(kube, "ConfigMap", json!({"size": "1"})), mode)
}

fn manifest(kube: &Kube, kind: &str, data: Value) -> Value {
    let metadata = json!({"name": "settings", "namespace": kube.namespace});
    let objects = json!([{"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}]);
    json!({"ClusterName": Kube::CLUSTER, "RoleArn": role("deployer"), "Manifest": objects.to_string()})
}

#[test]
fn a_manifest_is_created_updated_and_deleted_under_one_id() {
    each(MODES, |mode| {
        let kube = Kube::new();
        let mut settings = config_map(&kube, mode);
        let id = settings.request_id().to_owned();
        settings.create().succeeds().has_id(&id);
        assert_eq!(kube.get(SETTINGS).unwrap()["data"], json!({"size": "1"}));

        settings.update(manifest(&kube, "ConfigMap", json!({"size": "2"}))).succeeds().has_id(&id);
        assert_eq!(kube.get(SETTINGS).unwrap()["data"], json!({"size": "2"}));

        settings.delete().succeeds();
        assert_eq!(kube.get(SETTINGS), None);
        let calls = kube.endpoint().calls();
        assert!(calls.iter().all(|call| call.role == Some(role("deployer"))), "{calls:?}");
    });
}

#[test]
fn a_stack_that_names_any_handler_as_its_service_token_does_not_hang() {
    let kube = Kube::new();
    for (handler, resource) in [
        (KUBECTL_HANDLER, config_map(&kube, Mode::Direct)),
        (CLUSTER_ON_EVENT, cluster(&kube, Mode::Direct)),
        (CLUSTER_IS_COMPLETE, cluster(&kube, Mode::Direct)),
    ] {
        let mut resource = resource.served_by(Provider::new(handler));
        resource.event["RequestId"] = uuid::Uuid::new_v4().to_string().into();
        resource.create().succeeds();
        resource.delete().succeeds();
        assert_eq!(kube.responses().accepted(resource.request_id()).len(), 1, "{handler}");
    }
}

#[test]
fn a_sandbox_leaves_no_process_behind() {
    let world = World::new();
    let created = cluster(&world, Mode::Direct).create().succeeds();
    let pids: Vec<u32> = created.invocations.iter().map(|invocation| invocation.pid).collect();
    assert!(pids.len() >= 2 && pids.iter().copied().all(processes::is_running), "{pids:?}");
    drop(world);
    assert!(!pids.into_iter().any(processes::is_running));
}
