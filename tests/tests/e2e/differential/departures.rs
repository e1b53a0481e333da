//! Deliberate differences, each shown from both sides.

use eks_cfn_tests::Kube;
use eks_cfn_tests::stock::Handler::{Ours, Stock};
use eks_cfn_tests::stock::options;
use serde_json::json;

use crate::manifests::support::*;

#[test]
fn we_deploy_a_large_object_a_generated_name_and_a_crd_with_its_instance() {
    let generated = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"generateName": "run-", "namespace": "{ns}"}});
    let large = config_map("large", json!({"bulk": "x".repeat(300_000)}));
    let objects = [large, generated, crd(), gadget("first", json!({}))];
    for handler in [Stock, Ours] {
        let kube = Kube::with(options());
        let mut app = kube.manifest("App", &objects).with("Overwrite", "true");
        handler.serve(&mut app);
        let reply = app.create();
        assert_eq!(reply.succeeded(), handler == Ours, "{reply}");
        assert_eq!(kube.config_maps().len(), if handler == Ours { 2 } else { 0 });
        assert_eq!(kube.has(&objects[3]), handler == Ours);
        kube.delete(&path_of(&crd()));
    }
}

#[test]
fn we_prune_any_kind_and_remove_a_key_dropped_from_string_data() {
    let role = object("rbac.authorization.k8s.io/v1", "Role", "dropped", json!({}));
    let login = [secret("login", json!({"kept": "a"}))];
    for handler in [Stock, Ours] {
        let kube = Kube::with(options());
        let mut app = kube.manifest(
            "App",
            &[role.clone(), secret("login", json!({"kept": "a", "dropped": "b"}))],
        );
        Stock.serve(&mut app);
        app.create().succeeds();
        handler.serve(&mut app);
        kube.declare(&mut app, &login).succeeds();
        assert_eq!(kube.has(&role), handler == Stock);
        assert_eq!(kube.live(&login[0])["data"].get("dropped").is_some(), handler == Stock);
    }
}
