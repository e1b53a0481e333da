//! Create, and its rollback.

use eks_cfn_sandbox::aws::{Fault, Times, Transition};
use eks_cfn_sandbox::event::{self, stringify};
use eks_cfn_sandbox::{CLUSTER_ON_EVENT, CREATE_FAILED};
use eks_cfn_tests::{ACCOUNT, MODES, REGION, World, each, role, sample, samples};
use serde_json::{Value, json};

use super::setup::{Change, covers, everywhere, logs};

/// Judges by the live cluster, and by the request where EKS reports a field otherwise or never.
#[track_caller]
fn assert_made_as_declared(config: &Value, request: &Value, live: Value) {
    let (request, live) = (stringify(request.clone()), stringify(live));
    let mut reported = config.clone();
    for pointer in [
        "/bootstrapSelfManagedAddons",
        "/accessConfig/bootstrapClusterCreatorAdminPermissions",
        "/encryptionConfig",
    ] {
        // Both flags default to true.
        let stated =
            |document: &Value| document.pointer(pointer).filter(|value| **value != "true").cloned();
        assert_eq!(stated(&request), stated(config), "{pointer}");
        if let Some(field) = reported.pointer_mut(pointer) {
            *field = json!({});
        }
    }
    if config["logging"]["clusterLogging"][0]["types"] == json!([]) {
        reported["logging"] = stringify(logs(&[]))["logging"].clone();
    }
    assert!(covers(&live, &reported), "expected {reported:#}\nin {live:#}");
}

#[test]
fn cdks_events_create_upgrade_and_delete_a_cluster() {
    for name in samples("cluster-") {
        everywhere(|setup| {
            let mut cluster = setup.replaying(&sample(&name), setup.mode);
            cluster.event["ResourceProperties"]["AssumeRoleArn"] = role("creation").into();
            let config = cluster.properties()["Config"].clone();
            setup.narrow_role_to(config["name"].as_str());
            let generated = format!("Cluster9EE0221C-{}", cluster.request_id().replace('-', ""));
            let id = config["name"].as_str().unwrap_or(&generated);

            let created = cluster.create().succeeds().has_id(id);
            setup.assert_attributes(&created, id);
            assert_made_as_declared(
                &config,
                &created.changes()[0].body,
                setup.aws().cluster(id).unwrap(),
            );

            let upgraded = cluster.change(json!({"version": "1.35", "deletionProtection": null}));
            setup.assert_attributes(&upgraded.succeeds().has_id(id), id);
            assert_eq!(setup.aws().cluster(id).unwrap()["version"], "1.35");

            cluster.delete().succeeds();
            assert!(setup.aws().clusters().is_empty());
        });
    }
}

#[test]
fn real_booleans_and_numbers_are_taken_as_well_as_strings() {
    everywhere(|setup| {
        let scalars = json!({
            "deletionProtection": true,
            "kubeApiServerConfig": {"serviceNodePortRange": {"minPort": 20000, "maxPort": 21000}},
        });
        let mut cluster = setup.cluster(json!({}));
        json_patch::merge(&mut cluster.event["ResourceProperties"]["Config"], &scalars);
        cluster.create().succeeds();
        setup.assert_live(&scalars);
    });
}

#[test]
fn an_outpost_configuration_reaches_eks_whole() {
    everywhere(|setup| {
        let outpost = json!({"outpostConfig": {
            "outpostArns": ["arn:aws:outposts:us-east-1:111122223333:outpost/op-0a"],
            "controlPlaneInstanceType": "m5.large",
            "controlPlanePlacement": {"groupName": "planes", "spreadLevel": "host"},
            "etcdInstanceType": "m5.xlarge",
            "etcdPlacement": {"spreadLevel": "rack"},
        }});
        setup.created(outpost.clone());
        setup.assert_live(&outpost);
    });
}

#[test]
fn an_unknown_field_is_refused_by_its_path() {
    everywhere(|setup| {
        let mut cluster =
            setup.cluster(json!({"resourcesVpcConfig": {"subnetIDs": ["subnet-0c"]}}));
        let refused = cluster.create().fails(&["Config.resourcesVpcConfig.subnetIDs"]);
        refused.changed_nothing().has_id(CREATE_FAILED);
        cluster.delete().succeeds().changed_nothing();
    });
}

#[test]
fn a_name_that_someone_else_has_taken_fails_and_the_rollback_spares_their_cluster() {
    everywhere(|setup| {
        let theirs = setup.seed_cluster("demo");
        let mut cluster = setup.cluster(json!({}));
        cluster.create().fails(&["demo", "already exists"]);
        cluster.delete().succeeds().changed_nothing();
        assert_eq!(setup.aws().cluster("demo"), Some(theirs));
    });
}

#[test]
fn a_cluster_of_another_stack_is_not_taken_for_a_repeated_create() {
    everywhere(|setup| {
        setup.created(json!({}));
        let other_stack = event::stack_id(REGION, ACCOUNT, "Other");
        let mut rival = setup.cluster(json!({})).in_stack(&other_stack);
        rival.create().fails(&["demo", "already exists"]);
        rival.delete().succeeds().changed_nothing();
    });
}

#[test]
fn a_repeated_create_or_a_lost_reply_makes_one_cluster() {
    for patch in [json!({}), json!({"name": null})] {
        everywhere(|setup| {
            setup.aws().inject("eks:CreateCluster", Times::Next(1), Fault::LoseReply);
            let mut cluster = setup.created(patch.clone());
            let id = cluster.id.clone();
            setup.lambda().force_cold_start(CLUSTER_ON_EVENT);
            setup.assert_attributes(&cluster.repeat().succeeds().has_id(&id), &id);
            assert_eq!(setup.aws().clusters(), [id]);
        });
    }
}

#[test]
fn a_cluster_that_fails_to_start_is_explained_and_rolled_back() {
    everywhere(|setup| {
        setup.aws().fail_next(Transition::CreateCluster);
        let mut cluster = setup.cluster(json!({}));
        cluster.create().fails(&["The control plane could not be started"]).has_id("demo");
        cluster.delete().succeeds();
        assert!(setup.aws().clusters().is_empty());
    });
}

#[test]
fn a_cluster_that_vanishes_while_it_is_created_is_not_made_again() {
    everywhere(|setup| {
        setup.aws().hold_transitions();
        let mut cluster = setup.cluster(json!({}));
        let remove = || setup.aws().remove_cluster("demo").unwrap();
        let reply = setup.while_waiting(|| cluster.create(), remove).fails(&["demo"]);
        assert_eq!(reply.operations(), ["CreateCluster"]);
    });
}

#[test]
fn without_a_role_to_assume_the_functions_act_as_themselves() {
    each(MODES, |mode| {
        let world = World::new();
        world.seed_cluster("demo");
        for name in ["cluster-minimal-generated-name", "fargate-profile-default-generated-name"] {
            let mut resource = world.replaying(&sample(name), mode);
            json_patch::merge(
                &mut resource.event["ResourceProperties"],
                &json!({"AssumeRoleArn": null}),
            );
            resource.create().succeeds();
            resource.delete().succeeds();
        }
        let lookup = json!({"ClusterName": "demo"});
        world.resource("Lookup", "Custom::EKS-ClusterAttributes", lookup, mode).create().succeeds();
        assert_eq!(world.aws().calls_of("sts:AssumeRole"), []);
    });
}

#[test]
fn a_cluster_that_fails_before_on_event_returns_is_still_deleted() {
    everywhere(|setup| {
        setup.aws().set_transition_time(std::time::Duration::ZERO);
        setup.aws().fail_next(Transition::CreateCluster);
        setup.aws().inject("eks:CreateCluster", Times::Next(1), Fault::LoseReply);
        let mut cluster = setup.cluster(json!({}));
        cluster.create().fails(&["FAILED"]).has_id("demo");
        cluster.delete().succeeds();
        assert_eq!(setup.aws().clusters(), [""; 0]);
    });
}
