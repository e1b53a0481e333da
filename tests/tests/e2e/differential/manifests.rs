//! Manifests over their life, and where client-side and server-side apply disagree.

use eks_cfn_tests::Resource;
use eks_cfn_tests::stock::Handler::{Ours, Stock};
use eks_cfn_tests::stock::{Run, compare};
use serde_json::{Value, json};

use crate::manifests::support::*;

const POD: &str = "/spec/template/spec";

fn watch(run: &Run, objects: &[Value]) {
    objects.iter().for_each(|object| run.watch(&path_of(object)));
}

/// An application's manifest. Each version changes and adds fields, and drops a field, a list item
/// and an object of the one before.
fn version(number: u32) -> Vec<Value> {
    let (this, next) = (format!("v{number}"), format!("v{}", number + 1));
    let pair = json!({this.as_str(): "a", next.as_str(): "b", "version": this});
    let env = json!([{"name": this, "value": "a"}, {"name": next, "value": "b"}]);
    let container = json!([{"name": "main", "image": format!("app:{number}"), "env": env}]);
    let web = set(deployment("web"), &format!("{POD}/containers"), container);
    let ports = json!([{"name": this, "port": 80 + number}, {"name": next, "port": 81 + number}]);
    vec![
        set(config_map("settings", pair.clone()), "/metadata/labels", pair.clone()),
        set(web, "/metadata/annotations", pair),
        object(
            "v1",
            "Service",
            "web",
            json!({"spec": {"selector": {"app": "web"}, "ports": ports}}),
        ),
        object("v1", "Secret", "login", json!({"data": {this.as_str(): "YQ=="}})),
        plain(&this),
        plain(&next),
    ]
}

#[test]
fn the_handler_can_change_in_mid_life_in_either_direction() {
    let history = compare(
        &[
            &[Stock],
            &[Ours],
            &[Stock, Ours],
            &[Ours, Stock],
            &[Stock, Ours, Stock],
            &[Ours, Stock, Ours],
        ],
        |run| {
            (1..=3).for_each(|number| watch(run, &version(number)));
            let mut app = run.manifest("App", &version(1));
            run.step(&mut app, Resource::create);
            let foreign =
                json!({"metadata": {"annotations": {"foreign": "stays"}}, "spec": {"replicas": 9}});
            run.patch(&path_of(&deployment("web")), &foreign);
            run.step(&mut app, |app| run.declare(app, &version(2)));
            run.step(&mut app, |app| run.declare(app, &version(3)));
            run.step(&mut app, Resource::delete);
        },
    );
    let last = &history[2];
    assert_eq!(
        last[&path_of(&plain("settings"))]["data"],
        json!({"v3": "a", "v4": "b", "version": "v3"})
    );
    assert!(!last.contains_key(&path_of(&plain("v2"))));
}

/// Objects that server-side apply would refuse or treat differently, before and after an edit.
fn awkward(edited: bool) -> Vec<Value> {
    let container = json!([{"name": "main", "image": "app:1",
        "env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}],
        "ports": [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "name": "b"}]}]);
    let pod = json!({"containers": container, "imagePullSecrets": [{"name": "a"}, {"name": "a"}]});
    let mut objects = vec![
        set(deployment("duplicates"), POD, pod),
        set(plain("finalizers"), "/metadata/finalizers", json!(["example.com/a", "example.com/a"])),
        set(plain("unknown-field"), "/colour", json!("red")),
    ];
    for object in &mut objects {
        object["metadata"]["annotations"] = json!({if edited { "added" } else { "dropped" }: "1"});
    }
    if !edited {
        objects.extend([deployment("strategy"), config_map("null", json!({"a": "1", "b": "2"}))]);
        return objects;
    }
    let managers = json!([{"manager": "pasted", "operation": "Update", "apiVersion": "v1",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {}}}]);
    objects.extend([
        set(deployment("strategy"), "/spec/strategy", json!({"type": "Recreate"})),
        config_map("null", json!({"a": "1", "b": null})),
        set(plain("pasted-uid"), "/metadata/uid", json!("00000000-0000-4000-8000-000000000000")),
        set(plain("pasted-managers"), "/metadata/managedFields", managers),
    ]);
    objects
}

#[test]
fn what_server_side_apply_would_refuse_ends_as_with_kubectl() {
    compare(&[&[Stock], &[Ours], &[Stock, Ours], &[Ours, Stock]], |run| {
        watch(run, &awkward(true));
        let mut app = run.manifest("App", &awkward(false)).with("SkipValidation", "true");
        run.step(&mut app, Resource::create);
        run.step(&mut app, |app| run.declare(app, &awkward(true)));
    });
}

#[test]
fn overwrite_takes_over_an_object_and_treats_null_as_kubectl_does() {
    compare(&[&[Stock], &[Ours]], |run| {
        run.watch(CONFIG_MAPS);
        run.plant(&config_map("older", json!({"key": "theirs", "foreign": "stays"})));
        let objects = [plain("older"), config_map("new", json!({"a": "1", "b": null}))];
        run.step(&mut run.manifest("App", &objects).with("Overwrite", "true"), Resource::create);
    });
}

#[test]
fn a_dropped_field_goes_even_after_someone_has_edited_it() {
    compare(&[&[Stock], &[Ours]], |run| {
        run.watch(CONFIG_MAPS);
        let mut app =
            run.manifest("App", &[config_map("app", json!({"key": "value", "dropped": "1"}))]);
        run.step(&mut app, Resource::create);
        run.patch(&path_of(&plain("app")), &json!({"data": {"dropped": "edited"}}));
        run.step(&mut app, |app| run.declare(app, &[plain("app")]));
    });
}
