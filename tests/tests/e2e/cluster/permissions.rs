//! The cluster role of `template.yaml`, against the calls that the handlers make.

use eks_cfn_tests::{Mode, grants};
use serde_json::json;

use super::setup::{Grant, Setup, encrypted, key_arn};

#[test]
fn the_template_grants_the_cluster_handlers_exactly_what_they_call() {
    let setup = Setup::new(Mode::Direct, Grant::Extra);
    setup.aws().set_key_alias(&key_arn("alias/same"), &key_arn("key/first"));
    let mut cluster = setup.created(json!({"tags": {"team": "a"}, "version": "1.31"}));
    let mut change =
        |patch| cluster.edit(|properties| json_patch::merge(&mut properties["Config"], &patch));
    change(json!({"tags": null, "version": "1.32", "upgradePolicy": {"supportType": "STANDARD"}}))
        .succeeds();
    change(encrypted("key/first")).succeeds();
    change(encrypted("alias/same")).succeeds();
    change(encrypted("key/second")).fails(&["key/second"]);

    let role = "arn:aws:iam::111122223333:role/pods";
    let config = json!({"clusterName": cluster.id, "podExecutionRoleArn": role, "selectors": [{"namespace": "a"}]});
    let mut profile = setup.resource(
        "Profile",
        "Custom::AWSCDK-EKS-FargateProfile",
        json!({"Config": config, "AssumeRoleArn": cluster.properties()["AssumeRoleArn"]}),
        Mode::Direct,
    );
    profile.create().succeeds();
    setup.delete_as_cancelled(&profile).succeeds();

    let mut unnamed = setup.cluster(json!({"name": null}));
    unnamed.create().succeeds();
    setup.delete_as_cancelled(&unnamed).succeeds();
    assert_eq!(grants::called(setup.aws().calls()), grants::granted("ClusterRole"));
}
