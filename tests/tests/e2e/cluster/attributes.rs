//! The read-only lookup of a cluster's attributes.

use eks_cfn_tests::{Resource, role};
use serde_json::json;

use super::setup::{Setup, everywhere};

fn lookup(setup: &Setup) -> Resource<'_> {
    let properties = json!({"ClusterName": "demo", "AssumeRoleArn": role("creation")});
    setup.resource("Lookup", "Custom::EKS-ClusterAttributes", properties, setup.mode)
}

#[test]
fn a_lookup_reads_the_live_attributes_under_one_id_and_never_writes() {
    everywhere(|setup| {
        setup.seed_cluster("demo");
        let mut lookup = lookup(setup);
        let first = lookup.create().succeeds().changed_nothing();
        setup.assert_attributes(&first, "demo");

        setup.aws().remove_cluster("demo").unwrap();
        setup.seed_cluster("demo");
        let second = lookup.edit(|properties| properties["Revision"] = "2".into()).succeeds();
        setup.assert_attributes(&second.changed_nothing().has_id(first.physical_id()), "demo");

        lookup.delete().succeeds().changed_nothing();
    });
}

#[test]
fn a_lookup_of_a_missing_cluster_fails_and_is_rolled_back() {
    everywhere(|setup| {
        let mut lookup = lookup(setup);
        lookup.create().fails(&["demo"]);
        lookup.delete().succeeds();
    });
}
