//! `ManifestUrl`.

use eks_cfn_tests::{Kube, Reply, Resource};
use serde_json::{Value, json};

use super::support::*;

fn upload(kube: &Kube, key: &str, objects: &[Value]) {
    kube.aws().put_object("assets", key, kube.spell(&json!(objects)));
}

fn from_file<'k>(kube: &'k Kube, key: &str) -> Resource<'k> {
    kube.manifest("App", &[]).without("Manifest").with("ManifestUrl", &format!("s3://assets/{key}"))
}

fn switch(app: &mut Resource<'_>, key: &str) -> Reply {
    app.edit(|properties| properties["ManifestUrl"] = format!("s3://assets/{key}").into())
}

fn has_inventory(kube: &Kube) -> bool {
    let all = kube.list("/api/v1/namespaces/kube-system/configmaps");
    all.iter().any(|map| text(&map["data"]["stack"]) == kube.stack_id)
}

#[test]
fn prune_and_delete_do_not_need_the_old_file() {
    let kube = Kube::new();
    let document = |name: &str| {
        let metadata = format!("metadata:\n  name: {name}\n  namespace: {}", kube.namespace);
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\n{metadata}\ndata:\n  script: |\n    one\n    \
             two\n"
        )
    };
    let yaml = format!("# Generated.\n{}---\n{}", document("dropped"), document("kept"));
    kube.aws().put_object("assets", "first.yaml", yaml);
    let mut app = from_file(&kube, "first.yaml");
    app.create().succeeds_quietly();
    assert_eq!(kube.config_maps(), ["dropped", "kept"]);
    assert_eq!(kube.live(&plain("kept"))["data"], json!({"script": "one\ntwo\n"}));
    assert!(has_inventory(&kube));

    upload(&kube, "first.yaml", &[]);
    upload(&kube, "second.json", &[plain("added"), plain("kept")]);
    switch(&mut app, "second.json").succeeds_quietly();
    assert_eq!(kube.config_maps(), ["added", "kept"]);
    assert_eq!(kube.live(&plain("kept"))["data"], json!({"key": "value"}));

    upload(&kube, "second.json", &[]);
    app.delete().succeeds_quietly();
    assert!(kube.config_maps().is_empty() && !has_inventory(&kube));
}

#[test]
fn a_manifest_can_move_to_a_file_and_back() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("both"), plain("inline")]);
    app.create().succeeds();
    upload(&kube, "app.json", &[plain("both"), plain("file")]);
    app.update(from_file(&kube, "app.json").properties()).succeeds_quietly();
    assert_eq!(kube.config_maps(), ["both", "file"]);
    app.reverse().succeeds_quietly();
    assert_eq!(kube.config_maps(), ["both", "inline"]);
    assert!(!has_inventory(&kube));
}

#[test]
fn a_bad_file_is_named_and_its_rollback_removes_what_it_added() {
    let kube = Kube::new();
    upload(&kube, "good.json", &[plain("kept")]);
    upload(&kube, "refused.json", &[plain("added"), refused()]);
    kube.aws().put_object("assets", "garbled.yaml", "a: [");
    from_file(&kube, "refused.json").create().fails(&["replicas"]);
    assert!(kube.config_maps().is_empty() && !has_inventory(&kube));

    let mut app = from_file(&kube, "good.json");
    app.create().succeeds();
    for (key, problem) in [
        ("missing.json", "s3://assets/missing.json"),
        ("garbled.yaml", "s3://assets/garbled.yaml"),
        ("refused.json", "replicas"),
    ] {
        switch(&mut app, key).fails(&[problem]);
        app.reverse().succeeds_quietly();
        assert_eq!(kube.config_maps(), ["kept"]);
    }
}

#[test]
fn a_rollback_to_a_file_that_is_lost_still_finishes() {
    let kube = Kube::new();
    upload(&kube, "first.json", &[plain("first")]);
    upload(&kube, "second.json", &[plain("second")]);
    let mut app = from_file(&kube, "first.json");
    app.create().succeeds();
    switch(&mut app, "second.json").succeeds();
    kube.aws().put_object("assets", "first.json", "a: [");
    app.reverse().warns(&["first.json", "rollback"]);
    app.delete().succeeds();
    assert!(kube.config_maps().is_empty());
}
