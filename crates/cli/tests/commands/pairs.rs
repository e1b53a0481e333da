//! Templates exactly as CDK synthesized them.

use crate::support::{assert_in_order, eks_cfn, root, run};

fn rehearse(pair: &str, exit_code: i32) -> String {
    let folder = root().join("tests/template-pairs").join(pair);
    run(eks_cfn("rehearse --mode framework before.json after.json").current_dir(folder), exit_code)
        .stdout
}

#[test]
fn a_harmless_edit_deploys() {
    let printed = rehearse("harmless-tag-and-configmap-edit", 0);
    assert_in_order(
        &printed,
        &["    ConfigMap ", "before.json: CREATE_COMPLETE", "after.json: UPDATE_COMPLETE"],
    );
}

#[test]
fn importing_a_provider_changes_the_token() {
    let printed = rehearse("service-token-changes-on-import", 1);
    assert_in_order(
        &printed,
        &[
            "Modifying service token",
            "Namespace temp-namespace\n",
            "after.json: UPDATE_ROLLBACK_COMPLETE",
        ],
    );
}

#[test]
fn a_key_with_a_new_logical_id_rolls_back() {
    let printed = rehearse("kms-key-logical-id-changes", 1);
    assert_in_order(&printed, &["UPDATE_FAILED", ":key/", "after.json: UPDATE_ROLLBACK_COMPLETE"]);
}

#[test]
fn a_broken_manifest_rolls_a_renamed_cluster_back() {
    let printed = rehearse("cluster-renamed-plus-broken-manifest", 1);
    assert_in_order(
        &printed,
        &["CREATE_FAILED", "Stale attributes", "after.json: UPDATE_ROLLBACK_COMPLETE"],
    );
    assert!(!printed.contains("cluster newcluster:"), "{printed}");
}
