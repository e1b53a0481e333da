//! Changes that EKS cannot take back.

use eks_cfn_sandbox::aws::{Fault, Times};
use serde_json::{Value, json};

use super::setup::{Change, Grant, all, authenticating, everywhere, granted, logging, logs};

fn version(version: &str) -> Value {
    json!({"version": version})
}

fn routed() -> Value {
    json!({"resourcesVpcConfig": {"controlPlaneEgressMode": "CUSTOMER_ROUTED"}})
}

#[test]
fn many_changes_are_made_a_step_at_a_time_with_the_one_way_steps_last() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({}));
        let wanted = all([
            version("1.34"),
            authenticating("API"),
            routed(),
            logs(&["api"]),
            json!({"deletionProtection": true, "tags": {"team": "platform"}}),
        ]);
        cluster.change(wanted.clone()).succeeds();
        setup.assert_live(&wanted);

        let updates = setup.aws().updates("demo");
        let mut types: Vec<&str> =
            updates.iter().filter_map(|update| update["type"].as_str()).collect();
        types[..2].sort_unstable();
        types[2..].sort_unstable();
        let (access, upgrade) = ("AccessConfigUpdate", "VersionUpdate");
        assert_eq!(types[..2], ["DeletionProtectionUpdate", "LoggingUpdate"]);
        assert_eq!(types[2..], [access, access, "ControlPlaneEgressUpdate", upgrade, upgrade]);

        cluster.repeat().succeeds().changed_only_tags();
    });
}

#[test]
fn a_rollback_keeps_one_way_changes_reverses_the_rest_and_blocks_no_later_update() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({}));
        let one_way = all([version("1.33"), authenticating("API_AND_CONFIG_MAP"), routed()]);
        cluster.change(all([one_way.clone(), logging(&["api"])])).succeeds();

        let reply =
            setup.roll_back(&mut cluster).warns(&["1.33", "API_AND_CONFIG_MAP", "CUSTOMER_ROUTED"]);
        setup.assert_attributes(&reply, "demo");
        setup.assert_live(&all([one_way.clone(), logs(&[])]));

        cluster.change(logging(&["audit"])).succeeds();
        setup.assert_live(&all([one_way.clone(), logs(&["audit"])]));
        cluster.change(one_way).succeeds().changed_only_tags();
    });
}

#[test]
fn an_upgrade_that_fails_half_way_is_rolled_back() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({}));
        setup.aws().intercept(|call| {
            let unready = Fault::error(400, "InvalidStateException", "A readiness check failed");
            (call.body["version"] == "1.34").then_some(unready)
        });
        cluster
            .change(all([version("1.34"), logging(&["api"])]))
            .fails(&["A readiness check failed"]);
        setup.roll_back(&mut cluster).warns(&["1.33"]);
        setup.assert_live(&all([version("1.33"), logs(&[])]));
    });
}

#[test]
fn a_template_that_catches_up_with_a_one_way_change_can_be_rolled_back() {
    everywhere(|setup| {
        let ahead = all([version("1.33"), authenticating("API")]);
        let mut cluster = setup.inherited(json!({}), ahead.clone());
        cluster.change(ahead.clone()).succeeds().changed_only_tags();
        setup.roll_back(&mut cluster).succeeds().changed_only_tags();
        setup.assert_live(&ahead);
    });
}

#[test]
fn the_rollback_of_a_nested_stack_is_known_from_its_root() {
    granted(Grant::Extra, |setup| {
        let mut cluster = setup.inherited(authenticating("API"), authenticating("API"));
        let root = setup.stack_id.replace("/Stack/", "/Root/");
        setup.aws().set_stack_root(&setup.stack_id, &root);
        setup.aws().set_stack_status(&root, "UPDATE_ROLLBACK_IN_PROGRESS");
        cluster.change(json!({"accessConfig": null})).warns(&["API"]).changed_only_tags();
    });
}

#[test]
fn a_deliberate_step_back_of_one_minor_version_goes_to_eks() {
    granted(Grant::Extra, |setup| {
        let mut cluster = setup.created(json!({}));
        cluster.change(version("1.33")).succeeds();
        cluster.change(version("1.32")).succeeds();
        setup.assert_live(&version("1.32"));
    });
}

#[test]
fn an_impossible_step_back_is_refused_before_anything_changes() {
    for (setting, back) in [
        ("version", version("1.30")),
        ("authenticationMode", authenticating("CONFIG_MAP")),
        (
            "controlPlaneEgressMode",
            json!({"resourcesVpcConfig": {"controlPlaneEgressMode": "AWS_MANAGED"}}),
        ),
    ] {
        everywhere(|setup| {
            let mut cluster = setup.created(all([authenticating("API"), routed()]));
            cluster
                .change(all([back.clone(), logging(&["api"])]))
                .fails(&[setting])
                .changed_only_tags();
            setup.roll_back(&mut cluster).succeeds().changed_only_tags();
        });
    }
}

#[test]
fn a_cluster_that_is_ahead_of_the_template_stays_with_a_warning() {
    everywhere(|setup| {
        let mut cluster = setup.inherited(json!({}), version("1.34"));
        cluster.change(version("1.33")).warns(&["1.34"]).changed_only_tags();
    });
}

#[test]
fn the_stacks_status_is_asked_only_when_it_matters() {
    granted(Grant::Extra, |setup| {
        let mut cluster = setup.created(json!({}));
        cluster.change(all([version("1.33"), logging(&["api"])])).succeeds();
        cluster.delete().succeeds();
        assert_eq!(setup.aws().calls_of("cloudformation:*"), []);
    });
}

#[test]
fn retrying_a_failed_upgrade_without_a_rollback_is_not_taken_for_one() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({"version": "1.31"}));
        let refusal = Fault::error(400, "InvalidParameterException", "Node groups are behind");
        setup.aws().inject("eks:UpdateClusterVersion", Times::Always, refusal);
        cluster.change(json!({"version": "1.32"})).fails(&["Node groups"]);
        let mut retry = cluster.event.clone();
        retry["RequestId"] = uuid::Uuid::new_v4().to_string().into();
        cluster.send(retry).fails(&["Node groups"]);
    });
}
