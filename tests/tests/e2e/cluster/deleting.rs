//! Delete takes this resource's cluster, and no other.

use std::time::Duration;

use eks_cfn_sandbox::aws::Policy;
use eks_cfn_sandbox::event;
use eks_cfn_tests::{ACCOUNT, REGION, role};
use serde_json::json;

use super::setup::{Change, Grant, everywhere, granted};

#[test]
fn the_cluster_of_a_cancelled_create_is_deleted_while_that_create_still_runs() {
    everywhere(|setup| {
        setup.aws().hold_transitions();
        let mut cluster = setup.cluster(json!({}));
        let cancelled = cluster.clone();
        let cancel = || {
            let release = || setup.aws().release_transitions();
            setup.while_waiting(|| setup.delete_as_cancelled(&cancelled), release).succeeds();
        };
        // Nobody reads the Create's response any longer. It must only not make the cluster again.
        let create = setup.while_waiting(|| cluster.create(), cancel);
        assert!(setup.aws().clusters().is_empty(), "{create}");
    });
}

#[test]
fn a_cancelled_creates_generated_name_is_found_among_other_clusters() {
    granted(Grant::Extra, |setup| {
        let others = ["A", "B", "Cluster-00000000000000000000000000000000", "Z"];
        for name in others {
            setup.seed_cluster(name);
        }
        let cluster = setup.created(json!({"name": null}));
        setup.delete_as_cancelled(&cluster).succeeds();
        assert_eq!(setup.aws().clusters(), others);
    });
}

#[test]
fn without_permission_to_look_for_it_the_rollback_finishes_and_says_what_may_be_left() {
    granted(Grant::Stock, |setup| {
        let cluster = setup.created(json!({"name": null}));
        setup
            .delete_as_cancelled(&cluster)
            .warns(&["eks:ListClusters", "Cluster-"])
            .changed_nothing();
    });
}

#[test]
fn an_invented_id_deletes_nothing_that_the_cancelled_create_did_not_make() {
    everywhere(|setup| {
        let cluster = setup.cluster(json!({}));
        setup.delete_as_cancelled(&cluster).succeeds().changed_nothing();

        setup.seed_cluster("demo");
        setup.delete_as_cancelled(&cluster).succeeds().changed_nothing();
        setup.aws().remove_cluster("demo").unwrap();

        let other_stack = event::stack_id(REGION, ACCOUNT, "Other");
        cluster.clone().in_stack(&other_stack).create().succeeds();
        setup.delete_as_cancelled(&cluster).succeeds().changed_nothing();
    });
}

#[test]
fn a_cluster_retained_from_an_earlier_life_is_too_old_to_be_the_cancelled_creates() {
    everywhere(|setup| {
        let cluster = setup.created(json!({}));
        setup.aws().age_cluster("demo", Duration::from_secs(2 * 24 * 3600)).unwrap();
        setup.delete_as_cancelled(&cluster).succeeds().changed_nothing();
    });
}

#[test]
fn a_cluster_that_stock_made_is_deleted_and_a_second_delete_finds_it_gone() {
    everywhere(|setup| {
        let mut cluster = setup.inherited(json!({}), json!({}));
        cluster.delete().succeeds();
        assert!(setup.aws().clusters().is_empty());
        cluster.repeat().succeeds();
    });
}

#[test]
fn a_name_that_another_stack_has_since_taken_is_not_deleted() {
    everywhere(|setup| {
        let mut ours = setup.created(json!({}));
        setup.aws().remove_cluster("demo").unwrap();
        let other_stack = event::stack_id(REGION, ACCOUNT, "Other");
        setup.cluster(json!({})).in_stack(&other_stack).create().succeeds();
        ours.delete().succeeds().changed_nothing();
    });
}

#[test]
fn deletion_protection_is_respected_and_the_reason_says_how_to_lift_it() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({"deletionProtection": true}));
        cluster.clone().delete().fails(&["demo", "deletionProtection"]);
        setup.assert_live(&json!({"status": "ACTIVE", "deletionProtection": true}));
        cluster.change(json!({"deletionProtection": null})).succeeds();
        cluster.delete().succeeds();
    });
}

#[test]
fn access_denied_is_not_taken_for_gone() {
    everywhere(|setup| {
        let mut cluster = setup.created(json!({}));
        setup.aws().set_policy(&role("creation"), Policy::default());
        cluster.delete().fails(&["denied"]);
    });
}
