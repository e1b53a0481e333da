//! Stock leaves our claims and marks as they are, so after its turn they may be out of date.

use eks_cfn_tests::stock::Handler::{Ours, Stock};
use eks_cfn_tests::stock::{options, record};
use eks_cfn_tests::{Resource, role};
use serde_json::{Value, json};

use crate::manifests::aws_auth::{mapped, mapping};
use crate::manifests::support::*;
use crate::patches::{add_key, keys, patch};

fn as_deployer(resource: Resource<'_>) -> Resource<'_> {
    resource.with("RoleArn", &role("deployer"))
}

#[test]
fn an_aws_auth_entry_that_stock_added_in_between_can_be_revoked() {
    let _names = fixed_names();
    record(options(), &[Ours, Stock, Ours], |run| {
        let (one, two) = (mapping(&[("admin", "a")]), mapping(&[("admin", "a"), ("intern", "a")]));
        run.delete(&path_of(&one[0]));
        let mut auth = as_deployer(run.manifest("Auth", &one).with("Overwrite", "true"));
        run.step(&mut auth, Resource::create);
        run.step(&mut auth, |auth| run.declare(auth, &two));
        assert_eq!(mapped(run), ["admin", "intern"]);
        run.step(&mut auth, |auth| run.declare(auth, &one));
        assert_eq!(mapped(run), ["admin"]);
        run.step(&mut auth, Resource::delete);
    });
}

#[test]
fn a_patch_that_stock_applied_in_between_is_undone_by_the_next_edit() {
    record(options(), &[Ours, Stock, Ours], |run| {
        run.plant(&config_map("app", json!({"own": "1"})));
        let adding = |key| as_deployer(add_key(run, "configmap/app", "merge", key));
        let mut resource = adding("first");
        run.step(&mut resource, Resource::create);
        run.step(&mut resource, |it| it.update(adding("second").properties()));
        run.step(&mut resource, |it| it.update(adding("third").properties()));
        // Stock does not undo the patch that it replaces.
        assert_eq!(keys(run, "app"), ["first", "own", "third"]);
    });
}

#[test]
fn a_patch_that_stock_deleted_can_be_created_again() {
    record(options(), &[Ours, Stock, Ours], |run| {
        run.plant(&config_map("app", json!({"own": "1"})));
        let adding = || as_deployer(add_key(run, "configmap/app", "json", "key"));
        let mut resource = adding();
        run.step(&mut resource, Resource::create);
        run.step(&mut resource, Resource::delete);
        run.step(&mut adding(), Resource::create);
        assert_eq!(keys(run, "app"), ["key", "own"]);
    });
}

#[test]
fn stocks_patch_is_undone_although_the_server_respelled_it() {
    record(options(), &[Stock, Ours], |run| {
        let login = secret("login", json!({"own": "1"}));
        run.plant(&login);
        let adding = |key: &str| {
            let (apply, restore) =
                (json!({"stringData": {key: "on"}}), json!({"data": {key: null}}));
            as_deployer(patch(run, "secret/login", "merge", apply, restore))
        };
        let mut resource = adding("first");
        run.step(&mut resource, Resource::create);
        run.step(&mut resource, |it| it.update(adding("second").properties()));
        let data = &run.live(&login)["data"];
        assert_eq!([&data["first"], &data["second"]], [&Value::Null, &json!("b24=")]);
    });
}
