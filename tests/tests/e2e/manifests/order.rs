//! The order of writes.

use std::sync::atomic::{AtomicBool, Ordering};

use eks_cfn_sandbox::kubernetes::{ApiCall, Fault};
use eks_cfn_tests::{Kube, eventually};
use serde_json::json;

use super::support::*;

/// Pairs of collections, of which the first must be made before the second and deleted after it.
const NEEDS: [(&str, &str); 8] = [
    ("namespaces", "configmaps"),
    ("customresourcedefinitions", "gadgets"),
    ("configmaps", "deployments"),
    ("secrets", "deployments"),
    ("serviceaccounts", "deployments"),
    ("roles", "rolebindings"),
    ("rolebindings", "deployments"),
    ("deployments", "validatingwebhookconfigurations"),
];

/// Asserts [`NEEDS`] of writes whose collection is `depth` segments from the end of their path.
#[track_caller]
fn assert_in_order(writes: &[ApiCall], depth: usize) {
    let order: Vec<&str> = writes.iter().filter_map(|it| it.path.rsplit('/').nth(depth)).collect();
    let place = |name: &str| order.iter().position(|it| *it == name).expect("it should be written");
    for (first, second) in NEEDS {
        assert!(place(first) < place(second), "{first} and {second} are out of order: {order:?}");
    }
}

#[test]
fn objects_come_after_what_they_need_and_go_before_it() {
    let kube = Kube::new();
    let rbac = "rbac.authorization.k8s.io/v1";
    let binding = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "web"}});
    let inside = [
        deployment("web"),
        gadget("web", json!({})),
        object(rbac, "RoleBinding", "web", binding),
        object(rbac, "Role", "web", json!({})),
        secret("web", json!({})),
        object("v1", "ServiceAccount", "web", json!({})),
        plain("web"),
    ];
    let webhooks = "ValidatingWebhookConfiguration";
    let mut objects = vec![object("admissionregistration.k8s.io/v1", webhooks, "{ns}", json!({}))];
    objects.extend(inside.map(|object| set(object, "/metadata/namespace", json!("{ns}-new"))));
    objects.extend([crd(), object("v1", "Namespace", "{ns}-new", json!({}))]);

    let mut app = kube.manifest("App", &objects);
    app.create().succeeds_quietly();
    assert_in_order(&kube.writes(), 0);
    assert!(objects.iter().all(|object| kube.has(object)));

    app.delete().succeeds_quietly();
    let backwards: Vec<ApiCall> = kube.writes().into_iter().rev().collect();
    assert_in_order(&backwards, 1);
    assert!(!objects.iter().any(|object| kube.has(object)));
}

#[test]
fn an_object_does_not_wait_for_an_independent_one() {
    let kube = Kube::new();
    let second_came = AtomicBool::new(false);
    kube.endpoint().intercept(move |call| {
        let body = String::from_utf8_lossy(&call.body);
        second_came.fetch_or(body.contains("\"second\""), Ordering::SeqCst);
        let held = body.contains("\"first\"") && !second_came.load(Ordering::SeqCst);
        held.then_some(Fault::Status(429))
    });
    kube.manifest("App", &[plain("first"), plain("second")]).create().succeeds_quietly();
    assert_eq!(kube.config_maps(), ["first", "second"]);
}

#[test]
fn a_kind_that_a_neighbour_is_about_to_define_is_waited_for() {
    let (kube, objects) = (Kube::new(), [gadget("early", json!({}))]);
    let mut app = kube.manifest("App", &objects);
    let define = || {
        let missed = || kube.endpoint().calls().iter().any(|call| call.status == Some(404));
        eventually("the handler misses the kind", missed);
        kube.plant(&crd());
    };
    during(|| app.create(), define).succeeds_quietly();
    assert!(kube.has(&objects[0]));
    kube.delete(&path_of(&crd()));
}
