//! Assuming roles.

use eks_cfn_sandbox::aws::{Fault, Times};
use eks_cfn_sandbox::{CLUSTER_ON_EVENT, KUBECTL_HANDLER};
use eks_cfn_tests::{Kube, MODES, Mode, World, each, options, role};

use super::{config_map, lookup};

#[test]
fn a_role_that_no_longer_trusts_the_handler_is_named_with_the_statement_to_add() {
    each(MODES, |mode| {
        let kube = Kube::new();
        for (handler, assumed, mut resource) in [
            (KUBECTL_HANDLER, role("deployer"), config_map(&kube, mode)),
            (CLUSTER_ON_EVENT, role("reader"), lookup(&kube, mode)),
        ] {
            kube.aws().set_trust(&assumed, &[role("an-earlier-handler").as_str()]);
            let caller = kube.lambda().role_arn(handler).unwrap();
            let principal = format!(r#""Principal":{{"AWS":"{caller}"}}"#);
            resource.create().fails(&[&assumed, "trust policy", &principal, "sts:AssumeRole"]);
        }
    });
}

#[test]
fn an_update_that_has_lost_access_names_the_way_to_continue_the_rollback() {
    each(MODES, |mode| {
        let world = World::new();
        world.aws().set_trust(&role("reader"), &[role("an-earlier-handler").as_str()]);
        let mut lookup = lookup(&world, mode).existing("lookup");
        lookup.edit(|_| ()).fails(&["continue-update-rollback"]).has_id("lookup");
    });
}

#[test]
fn a_role_is_assumed_once_while_the_function_is_warm() {
    let world = World::new();
    world.seed_cluster("demo");
    let mut lookup = lookup(&world, Mode::Framework);
    lookup.create().succeeds();
    lookup.edit(|_| ()).succeeds();
    assert_eq!(world.aws().calls_of("sts:AssumeRole").len(), 1);

    lookup.edit(|properties| properties["AssumeRoleArn"] = role("other").into()).succeeds();
    assert_eq!(world.aws().calls_of("eks:*").pop().unwrap().caller, role("other"));
}

#[test]
fn a_trust_statement_that_has_yet_to_spread_is_waited_for() {
    let world = World::with(options().env("EKS_CFN_POLL_MS", "3000"));
    world.seed_cluster("demo");
    world.aws().inject("sts:AssumeRole", Times::Next(2), Fault::error(403, "AccessDenied", "No"));
    lookup(&world, Mode::Direct).create().succeeds();
}
