//! What becomes of objects that leave a manifest.

use eks_cfn_tests::Kube;
use serde_json::json;

use super::support::*;

#[test]
fn dropped_objects_of_any_kind_go_in_any_namespace() {
    let kube = Kube::new();
    let dropped = [
        gadget("custom", json!({})),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "{ns}", json!({})),
        set(plain("{ns}"), "/metadata/namespace", json!("kube-public")),
    ];
    let kept = [crd(), plain("kept")];
    let mut app = kube.manifest("App", &[&kept[..], &dropped[..]].concat());
    app.create().succeeds();
    let bystander = json!({"metadata": {"name": "bystander", "labels": kube.live(&kept[1])["metadata"]["labels"]}});
    kube.create(CONFIG_MAPS, &bystander);

    kube.declare(&mut app, &kept).succeeds_quietly();
    assert!(!dropped.iter().any(|object| kube.has(object)));
    assert_eq!(kube.config_maps(), ["bystander", "kept"]);
    app.reverse().succeeds_quietly();
    assert!(dropped.iter().all(|object| kube.has(object)));
    app.delete().succeeds();
}

#[test]
fn without_a_prune_label_a_dropped_object_stays_unclaimed() {
    let kube = Kube::new();
    let mut app = kube.unpruned("App", &[plain("dropped"), plain("kept")]);
    app.create().succeeds();
    kube.declare(&mut app, &[plain("kept")]).succeeds();
    assert!(kube.holders(&plain("dropped")).is_empty());
    app.delete().succeeds();
    assert_eq!(kube.config_maps(), ["dropped"]);
}

#[test]
fn an_object_that_is_only_spelled_anew_is_not_pruned() {
    let kube = Kube::new();
    let scaler = json!({"spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}});
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "{ns}", json!({}));
    let before = [
        object("autoscaling/v1", "HorizontalPodAutoscaler", "web", scaler.clone()),
        set(role.clone(), "/metadata/namespace", json!("{ns}")),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{ns}"}}),
    ];
    let after = [
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", scaler),
        role,
        set(before[2].clone(), "/metadata/namespace", json!("default")),
    ];
    let uids = || after.each_ref().map(|object| kube.live(object)["metadata"]["uid"].clone());
    let mut app = kube.manifest("App", &before);
    app.create().succeeds();
    let made = uids();
    kube.declare(&mut app, &after).succeeds_quietly();
    assert_eq!(uids(), made);
    app.delete().succeeds_quietly();
    assert!(!after.iter().any(|object| kube.has(object)));
}

#[test]
fn prune_spares_what_another_resource_holds_and_what_was_replaced_by_hand() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("moved"), plain("replaced")]);
    app.create().succeeds();
    kube.manifest("Heir", &[plain("moved")]).create().succeeds();
    kube.delete(&path_of(&plain("replaced")));
    kube.plant(&plain("replaced"));
    kube.declare(&mut app, &[]).warns(&["moved", "Heir"]);
    assert_eq!(kube.config_maps(), ["moved", "replaced"]);
    assert_eq!(kube.holders(&plain("moved")), ["Heir"]);
}

#[test]
fn prune_spares_a_crd_with_instances_and_a_namespace_with_declared_objects() {
    let kube = Kube::new();
    let namespace = object("v1", "Namespace", "{ns}-own", json!({}));
    let inside = [set(plain("inside"), "/metadata/namespace", json!("{ns}-own"))];
    let mut app = kube.manifest("App", &[crd(), namespace.clone(), inside[0].clone()]);
    app.create().succeeds();
    kube.manifest("User", &[gadget("theirs", json!({}))]).create().succeeds();

    kube.declare(&mut app, &inside).warns(&["still has instances", "still declares objects"]);
    for object in [crd(), namespace] {
        let live = kube.live(&object);
        assert!(live.is_object() && live["metadata"]["deletionTimestamp"].is_null(), "{object}");
    }
    kube.delete(&path_of(&crd()));
}

#[test]
fn a_failed_update_prunes_nothing() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("old")]);
    app.create().succeeds();
    kube.declare(&mut app, &[plain("new"), refused()]).fails(&["replicas"]);
    assert!(kube.has(&plain("old")));
    app.reverse().succeeds_quietly();
    assert_eq!(kube.config_maps(), ["old"]);
}
