//! Replies that the services' models allow, or may come to allow, but that nobody expects.

use eks_cfn_sandbox::aws::{Fault, Times};
use eks_cfn_sandbox::kubernetes;
use eks_cfn_tests::{Kube, MODES, Mode, Reply, each};
use serde_json::json;

use crate::cluster::setup::{Change, Grant, Setup, logging, logs};
use crate::fargate;
use crate::manifests::support::*;
use crate::runtime::lookup;

/// Every member of an EKS reply is optional.
fn empty() -> Fault {
    Fault::Body("{}".into())
}

fn in_both_modes(test: impl Fn(&Setup) + Sync) {
    each(MODES, |mode| test(&Setup::new(mode, Grant::Extra)));
}

#[track_caller]
fn assert_orderly_failure(reply: &Reply) {
    assert!(!reply.succeeded() && !reply.log().contains("panic"), "{reply}");
}

#[test]
fn an_empty_reply_to_any_eks_call_leaves_a_clusters_life_unchanged() {
    let actions =
        ["CreateCluster", "UpdateClusterConfig", "UpdateClusterVersion", "DescribeUpdate"];
    for action in actions.into_iter().chain(["DescribeCluster", "TagResource", "DeleteCluster"]) {
        in_both_modes(|setup| {
            let disturb = || {
                setup.aws().clear_faults();
                setup.aws().inject(&format!("eks:{action}"), Times::Next(1), empty());
            };
            disturb();
            let mut cluster = setup.cluster(json!({}));
            setup.assert_attributes(&cluster.create().succeeds(), "demo");
            for change in [logging(&["api"]), json!({"version": "1.33"})] {
                disturb();
                setup.assert_attributes(&cluster.change(change).succeeds(), "demo");
            }
            setup.assert_live(&logs(&["api"]));
            setup.assert_live(&json!({"version": "1.33", "status": "ACTIVE"}));
            disturb();
            cluster.delete().succeeds();
            assert!(setup.aws().clusters().is_empty(), "{action}");
        });
    }
}

#[test]
fn an_empty_reply_to_any_eks_call_leaves_a_profiles_life_unchanged() {
    for verb in ["Create", "Describe", "Delete"] {
        in_both_modes(|setup| {
            let disturb = || {
                setup.aws().clear_faults();
                setup.aws().inject(&format!("eks:{verb}FargateProfile"), Times::Next(1), empty());
            };
            let mut profile = fargate::first(setup, json!({}));
            disturb();
            let reply = profile.create().succeeds();
            let live = setup.aws().profile("demo", "batch").unwrap();
            assert_eq!(reply.attribute("fargateProfileArn"), live["fargateProfileArn"].as_str());
            disturb();
            profile.delete().succeeds();
            assert!(setup.aws().profiles("demo").is_empty(), "{verb}");
        });
    }
}

#[test]
fn an_empty_description_is_neither_a_missing_cluster_nor_one_without_attributes() {
    let kube = Kube::new();
    let mut settings = kube.manifest("Settings", &[plain("app")]);
    settings.create().succeeds();
    kube.aws().inject("eks:DescribeCluster", Times::Next(1), empty());
    settings.delete().succeeds();
    assert!(!kube.has(&plain("app")));

    kube.aws().inject("eks:DescribeCluster", Times::Next(1), empty());
    let reply = lookup(&kube, Mode::Direct).create().succeeds();
    assert_eq!(reply.attribute("Endpoint"), Some(kube.endpoint().url()));
}

#[test]
fn a_status_that_eks_has_yet_to_invent_is_waited_out() {
    in_both_modes(|setup| {
        let status = |status: &'static str| {
            setup.aws().edit_cluster("demo", |live| live["status"] = status.into()).unwrap();
        };
        let mut cluster = setup.created(json!({}));
        status("HIBERNATING");
        setup.while_waiting(|| cluster.change(logging(&["api"])), || status("ACTIVE")).succeeds();
        setup.assert_live(&logs(&["api"]));

        let pondering = json!({"update": {"id": "1", "status": "Pondering", "type": "Novel"}});
        setup.aws().inject(
            "eks:DescribeUpdate",
            Times::Next(2),
            Fault::Body(pondering.to_string()),
        );
        cluster.change(json!({"version": "1.33"})).succeeds();
        setup.assert_live(&json!({"version": "1.33"}));
    });
}

#[test]
fn settings_that_eks_has_yet_to_invent_are_left_alone() {
    in_both_modes(|setup| {
        let mut cluster = setup.created(json!({}));
        let novel =
            json!({"upgradePolicy": {"supportType": "ETERNAL"}, "teleport": {"enabled": true}});
        setup.aws().edit_cluster("demo", |live| json_patch::merge(live, &novel)).unwrap();
        cluster.change(logging(&["api"])).succeeds();
        setup.assert_live(&novel);
    });
}

#[test]
fn an_unmodelled_error_is_reported_with_its_code_and_is_not_taken_for_absence() {
    in_both_modes(|setup| {
        let mut cluster = setup.created(json!({}));
        setup.aws().inject(
            "eks:*Cluster",
            Times::Always,
            Fault::error(418, "NovelException", "No"),
        );
        cluster.delete().fails(&["NovelException"]);
    });
}

#[test]
fn a_success_that_is_not_from_the_api_server_is_no_success() {
    for body in ["", "<html>Sign in to the proxy</html>"] {
        let kube = Kube::new();
        kube.endpoint().inject("POST", "/configmaps", 1, kubernetes::Fault::Body(body.into()));
        let mut settings = kube.manifest("Settings", &[plain("app")]);
        assert_orderly_failure(&settings.create());

        settings.create().succeeds();
        kube.endpoint().inject("*", "/configmaps", 1, kubernetes::Fault::Body(body.into()));
        assert_orderly_failure(&settings.delete());
    }
}

#[test]
fn a_warm_handler_follows_a_cluster_that_was_made_again_under_the_same_name() {
    let kube = Kube::new();
    let first = kube.manifest("First", &[plain("first")]).create().succeeds();
    let old_url = kube.endpoint().url().to_owned();
    kube.aws().remove_cluster(Kube::CLUSTER).unwrap();
    kube.seed_cluster(Kube::CLUSTER);
    assert_ne!(kube.endpoint().url(), old_url);

    let second = kube.manifest("Second", &[plain("second")]).create().succeeds();
    assert_eq!(first.invocations[0].pid, second.invocations[0].pid);
    assert!(kube.endpoint().calls().iter().any(|call| call.is_write()));
}
