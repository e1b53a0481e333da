//! What a manifest may hold, and what becomes of it.

use eks_cfn_tests::{Kube, MODES};
use serde_json::json;

use super::support::*;

#[test]
fn an_update_changes_objects_in_place_and_repeating_it_writes_nothing() {
    for mode in MODES {
        let kube = Kube::new();
        let first = config_map("app", json!({"changed": "1", "dropped": "1"}));
        let mut app = kube.manifest("App", &[first.clone(), deployment("web")]);
        app.mode = mode;
        app.create().succeeds_quietly();
        let (id, before) = (app.id.clone(), kube.live(&first));
        kube.patch(&path_of(&first), &json!({"data": {"foreign": "1"}}));

        let second = config_map("app", json!({"changed": "2", "added": "2"}));
        kube.declare(&mut app, &[second, deployment("web")]).succeeds_quietly().has_id(&id);
        let after = kube.live(&first);
        assert_eq!(after["data"], json!({"changed": "2", "added": "2", "foreign": "1"}));
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);

        kube.writes();
        app.repeat().succeeds_quietly();
        assert_eq!(kube.writes().len(), 0);
        app.reverse().succeeds_quietly().has_id(&id);
        assert_eq!(
            kube.live(&first)["data"],
            json!({"changed": "1", "dropped": "1", "foreign": "1"})
        );
    }
}

#[test]
fn a_list_is_unwrapped_and_a_missing_namespace_means_default() {
    let kube = Kube::new();
    let homeless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{ns}"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [plain("listed"), homeless]});
    let mut app = kube.manifest("App", &[list]);
    app.create().succeeds_quietly();
    assert_eq!(kube.live(&homeless)["metadata"]["namespace"], "default");
    assert_eq!(kube.config_maps(), ["listed"]);
    app.delete().succeeds_quietly();
    assert!(!kube.has(&homeless) && !kube.has(&plain("listed")));
}

#[test]
fn an_empty_manifest_can_be_created_filled_emptied_and_deleted() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[]);
    app.create().succeeds_quietly();
    kube.declare(&mut app, &[plain("a")]).succeeds_quietly();
    assert!(kube.has(&plain("a")));
    app.reverse().succeeds_quietly();
    assert!(!kube.has(&plain("a")));
    app.delete().succeeds_quietly();
}

#[test]
fn an_unknown_field_is_refused_unless_validation_is_skipped() {
    let kube = Kube::new();
    let odd =
        |value: &str| [set(config_map("app", json!({"key": value})), "/colour", json!("red"))];
    kube.manifest("Strict", &odd("1")).create().fails(&["ConfigMap", "unknown field", "colour"]);

    let mut app = kube.manifest("App", &odd("1")).with("SkipValidation", "true");
    app.create().succeeds();
    kube.declare(&mut app, &odd("2")).succeeds();
    assert_eq!(kube.live(&plain("app"))["data"]["key"], "2");
    app.edit(|properties| properties["SkipValidation"] = "false".into()).fails(&["colour"]);
    app.reverse().succeeds();
}

#[test]
fn an_object_too_large_for_the_last_applied_annotation_can_still_lose_a_field() {
    let kube = Kube::new();
    let bulk = "x".repeat(300_000);
    let mut app =
        kube.manifest("App", &[config_map("large", json!({"bulk": bulk, "dropped": "1"}))]);
    app.create().succeeds_quietly();
    kube.declare(&mut app, &[config_map("large", json!({"bulk": bulk}))]).succeeds_quietly();
    assert!(kube.live(&plain("large"))["data"] == json!({"bulk": bulk}));
    kube.declare(&mut app, &[plain("large")]).succeeds_quietly();
    assert!(kube.live(&plain("large"))["data"] == json!({"key": "value"}));
}

#[test]
fn values_arrive_exactly_as_declared() {
    let kube = Kube::new();
    let exact = |text: &str| {
        let spec = json!({"text": text, "large": 9_007_199_254_740_993_i64, "least": i64::MIN,
            "lookalikes": ["on", "1e3", "010", "", "null", "2001-01-01"],
            "ratio": 0.1, "empty": {"map": {}, "list": []}});
        [crd(), gadget("exact", spec)]
    };
    let first = exact("plain");
    let mut app = kube.manifest("App", &first);
    app.create().succeeds_quietly();
    assert_eq!(kube.live(&first[1])["spec"], first[1]["spec"]);
    // The server reads an apply as YAML, in which some of these break a line or are forbidden.
    for text in ["日本語 🚀 <&>", "a\u{85}b", "a \u{2028} b", "a\u{7f}b"] {
        let objects = exact(text);
        kube.declare(&mut app, &objects).succeeds_quietly();
        assert_eq!(kube.live(&objects[1])["spec"], objects[1]["spec"]);
    }
    app.delete().succeeds();
}

#[test]
fn a_key_removed_from_string_data_leaves_the_secret() {
    let kube = Kube::new();
    let renamed = [secret("login", json!({"new": "b"}))];
    let mut app = kube.manifest("App", &[secret("login", json!({"old": "a"}))]);
    app.create().succeeds();
    kube.declare(&mut app, &renamed).succeeds();
    assert_eq!(kube.live(&renamed[0])["data"], json!({"new": "Yg=="}));
}

#[test]
fn a_malformed_manifest_is_refused_before_any_write_and_can_be_rolled_back() {
    let kube = Kube::new();
    let mut app = kube.manifest("App", &[plain("kept")]);
    app.create().succeeds();
    kube.writes();
    let nameless = kube.spell(&json!([plain("new"), {"apiVersion": "v1", "kind": "Secret"}]));
    for (property, value, problem) in [
        ("Manifest", "[{", "JSON"),
        ("Manifest", nameless.as_str(), "metadata.name"),
        ("ManifestUrl", "s3://bucket/key", "both"),
        ("Overwrite", "perhaps", "true"),
        ("Colour", "red", "Colour"),
    ] {
        app.edit(|properties| properties[property] = value.into()).fails(&[property, problem]);
        app.reverse().succeeds_quietly();
    }
    assert_eq!(kube.writes().len(), 0);
}

#[test]
fn a_rollback_finishes_even_where_the_change_cannot_be_taken_back() {
    for stack_can_be_asked in [true, false] {
        let kube = Kube::new();
        let mut app = kube.manifest("App", &[plain("frozen")]);
        app.create().succeeds();
        let frozen = set(config_map("frozen", json!({"key": "new"})), "/immutable", json!(true));
        kube.declare(&mut app, &[frozen, refused()]).fails(&["Deployment", "replicas"]);
        if stack_can_be_asked {
            kube.stack_is(ROLLING_BACK);
        }
        app.reverse().warns(&["frozen", "immutable", "rollback"]);
    }
}

#[test]
fn a_new_cluster_name_keeps_the_id_and_says_what_stays_behind() {
    let kube = Kube::new();
    kube.seed_cluster("next");
    let mut app = kube.manifest("App", &[plain("app")]);
    app.create().succeeds();
    let id = app.id.clone();
    // One API server stands behind both clusters, so this is what makes the second look empty.
    kube.delete(&path_of(&plain("app")));
    kube.writes();

    let moved = app.edit(|properties| properties["ClusterName"] = "next".into());
    moved.warns(&["stay behind", Kube::CLUSTER]).has_id(&id);
    assert!(kube.has(&plain("app")) && kube.writes().is_empty());
    app.reverse().warns(&["stay behind", "next"]).has_id(&id);
    assert_eq!(kube.holders(&plain("app")), ["App"]);
}
