//! What is retried, what is not, and what a failed Create leaves.

use eks_cfn_sandbox::kubernetes::Fault;
use eks_cfn_tests::{Kube, MODES, eventually};
use serde_json::json;

use super::support::*;

#[test]
fn throttling_server_errors_and_broken_connections_are_retried() {
    for fault in [Fault::Status(429), Fault::Status(503), Fault::Drop, Fault::LoseReply] {
        let kube = Kube::new();
        for method in ["GET", "POST", "PATCH", "DELETE"] {
            kube.endpoint().inject(method, "", 2, fault.clone());
        }
        let mut app = kube.manifest("App", &[plain("app")]);
        app.create().succeeds_quietly();
        kube.declare(&mut app, &[config_map("app", json!({"other": "1"}))]).succeeds_quietly();
        assert_eq!(kube.live(&plain("app"))["data"], json!({"other": "1"}), "{fault:?}");
        app.delete().succeeds_quietly();
        assert!(!kube.has(&plain("app")), "{fault:?}");
    }
}

#[test]
fn a_webhook_that_is_not_ready_is_waited_for() {
    let kube = Kube::new();
    // The sandbox's own port speaks no TLS, so every call of the webhook fails.
    let url = kube.aws().endpoint().replace("http:", "https:");
    let webhook = json!({
        "name": "unready.example.com",
        "clientConfig": {"url": url},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "{ns}"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 1,
    });
    let kind = "ValidatingWebhookConfiguration";
    let webhooks =
        object("admissionregistration.k8s.io/v1", kind, "{ns}", json!({"webhooks": [webhook]}));
    kube.plant(&webhooks);
    kube.until_refused(&plain("app"));

    let mut app = kube.manifest("App", &[plain("app")]);
    let recover = || {
        let failures =
            || kube.endpoint().calls().iter().filter(|it| it.status == Some(500)).count();
        eventually("the handler tries again", || failures() >= 2);
        kube.delete(&path_of(&webhooks));
    };
    during(|| app.create(), recover).succeeds_quietly();
    assert!(kube.has(&plain("app")));
}

#[test]
fn a_denial_is_not_retried_whatever_its_status() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("app")]);
    app.create().succeeds();
    kube.writes();
    let denial = "admission webhook \"policy.example.com\" denied the request: no owner label";
    for status in [400, 403, 500] {
        kube.endpoint().inject("POST", "", 1, Fault::Message(status, denial.to_owned()));
        kube.manifest("New", &[plain("new")]).create().fails(&["ConfigMap", "new", denial]);
        kube.endpoint().inject("PATCH", "", 1, Fault::Message(status, denial.to_owned()));
        kube.declare(&mut app, &[config_map("app", json!({"key": "2"}))]).fails(&[denial]);
        assert_eq!(kube.writes().len(), 2);
    }
}

#[test]
fn a_fault_that_outlasts_the_deadline_is_named_and_the_create_undone() {
    let kube = short_of_time();
    kube.endpoint().inject(
        "POST",
        "deployments",
        usize::MAX,
        Fault::Message(503, "overloaded".into()),
    );
    let mut app = kube.manifest("App", &[plain("app"), deployment("web")]);
    app.create().fails(&["Deployment", "overloaded", "time ran out"]);
    app.delete().succeeds();
    assert!(kube.config_maps().is_empty());
}

#[test]
fn a_failed_create_removes_what_it_made_and_only_that() {
    for mode in MODES {
        let kube = Kube::new();
        kube.stack_is("CREATE_IN_PROGRESS");
        kube.plant(&plain("foreign"));
        kube.manifest("Sibling", &[plain("shared")]).create().succeeds();
        let objects = [plain("foreign"), plain("made"), plain("shared"), refused()];
        let mut app = kube.manifest("App", &objects).with("Overwrite", "true");
        app.mode = mode;
        app.create().fails(&["Deployment", "refused", "spec.replicas"]);
        assert_eq!(kube.config_maps(), ["foreign", "shared"]);
        assert_eq!(kube.holders(&plain("shared")), ["Sibling"]);

        app.delete().succeeds();
        assert_eq!(kube.config_maps(), ["foreign", "shared"]);
        kube.manifest("Retry", &[plain("made")]).create().succeeds_quietly();
    }
}

#[test]
fn what_a_failed_create_could_not_remove_goes_with_its_delete() {
    let kube = Kube::new();
    kube.endpoint().inject("DELETE", "", 1, Fault::Status(403));
    let mut app = kube.manifest("App", &[plain("made"), refused()]);
    app.create().fails(&["spec.replicas", "left behind", "made"]);
    assert_eq!(kube.config_maps(), ["made"]);
    app.delete().succeeds();
    assert!(kube.config_maps().is_empty());
}

#[test]
fn an_unknown_kind_is_named_with_the_cure() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("made"), gadget("orphan", json!({}))]);
    app.create().fails(&["no kind Gadget", "CRD"]);
    assert!(kube.config_maps().is_empty());
}
