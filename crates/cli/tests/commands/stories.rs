//! The five failures, run as `examples/README.md` tells them.

use crate::support::{assert_in_order, eks_cfn, root, run};

/// Rehearses in the story's folder. Every story has a rollback.
fn tell(story: &str, arguments: &str) -> String {
    let folder = root().join("examples/failures").join(story);
    run(eks_cfn(&format!("rehearse {arguments}")).current_dir(folder), 1).stdout
}

#[test]
fn a_changed_token_is_refused_and_a_rename_keeps_the_objects() {
    let told = tell("1-service-token", "1-before.yaml 2-new-token.yaml 3-renamed.yaml");
    assert_in_order(
        &told,
        &[
            "Modifying service token is not allowed",
            "DELETE_COMPLETE",
            r#"ConfigMap shop/settings {"greeting":"hello"}"#,
            "Namespace shop\n",
            "2-new-token.yaml: UPDATE_ROLLBACK_COMPLETE",
            "3-renamed.yaml: UPDATE_COMPLETE",
        ],
    );
}

#[test]
fn the_cluster_of_a_cancelled_create_is_deleted() {
    for mode in ["direct", "framework"] {
        let told = tell("2-cancelled-create", &format!("stack.yaml --fail-at Queue --mode {mode}"));
        assert_in_order(
            &told,
            &["Resource creation cancelled", "  no cluster\n", "stack.yaml: ROLLBACK_COMPLETE"],
        );
    }
}

#[test]
fn an_unreachable_service_is_named_with_its_vpc_endpoint() {
    let told = tell("3-isolated-subnets", "stack.yaml --unreachable sts");
    assert_in_order(
        &told,
        &["CREATE_FAILED", "com.amazonaws.us-east-1.sts", "stack.yaml: ROLLBACK_COMPLETE"],
    );
}

#[test]
fn another_encryption_key_is_refused_and_the_rollback_finishes() {
    let told = tell("4-encryption-key", "1-before.yaml 2-key-renamed.yaml");
    assert_in_order(
        &told,
        &[
            "UPDATE_FAILED",
            ":key/",
            ":key/",
            "cluster vault: ACTIVE",
            "2-key-renamed.yaml: UPDATE_ROLLBACK_COMPLETE",
        ],
    );
}

#[test]
fn a_rolled_back_replacement_leaves_stale_attributes_that_the_lookup_cures() {
    let told =
        tell("5-rolled-back-replacement", "1-before.yaml 2-replaced.yaml --fail-at IngressRule");
    assert_in_order(
        &told,
        &[
            "cluster blue: ACTIVE",
            "ArnFromCluster = arn:aws:eks:us-east-1:111122223333:cluster/green",
            "ArnFromLookup = arn:aws:eks:us-east-1:111122223333:cluster/blue",
            "ClusterName = blue",
            "Stale attributes\n  Cluster:",
        ],
    );
    assert!(!told.contains("cluster green:"), "{told}");
}
