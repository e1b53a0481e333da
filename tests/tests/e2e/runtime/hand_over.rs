//! Work that outlasts one invocation.

use eks_cfn_sandbox::aws::Policy;
use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, Provider};
use eks_cfn_tests::{Mode, World, block_on, eventually, options};

use super::cluster;

#[test]
fn the_polling_function_takes_over_and_invokes_itself_before_its_deadline() {
    let world = World::new();
    world.set_timeout(CLUSTER_IS_COMPLETE, 4);
    world.aws().hold_transitions();
    let mut cluster = cluster(&world, Mode::Direct);
    let invokes = || world.aws().calls_of("lambda:*");
    let release = || {
        eventually("the function invoked itself", || invokes().len() >= 2);
        world.aws().release_transitions();
    };
    let reply = world.while_waiting(|| cluster.create(), release).succeeds();

    let callers = [CLUSTER_ON_EVENT, CLUSTER_IS_COMPLETE];
    for (invoke, caller) in invokes().into_iter().zip(callers) {
        assert_eq!(invoke.caller, world.lambda().role_arn(caller).unwrap());
        assert_eq!(invoke.resource, world.lambda().arn(CLUSTER_IS_COMPLETE));
    }
    assert!(reply.invocations.iter().all(|invocation| invocation.result.is_ok()), "{reply}");
    assert_eq!(world.responses().deliveries().len(), 1);
}

#[test]
fn a_killed_poller_is_resumed_by_lambdas_retry() {
    let world = World::new();
    world.aws().hold_transitions();
    let mut cluster = cluster(&world, Mode::Direct);
    let kill = || {
        eventually("the poller was killed", || world.lambda().kill(CLUSTER_IS_COMPLETE) > 0);
        world.aws().release_transitions();
    };
    let reply = world.while_waiting(|| cluster.create(), kill).succeeds();
    assert_eq!(reply.operations(), ["CreateCluster"]);
}

#[test]
fn a_request_fails_with_its_real_id_just_before_the_service_timeout() {
    let world = World::new();
    world.set_timeout(CLUSTER_ON_EVENT, 60);
    world.aws().hold_transitions();
    let mut cluster = cluster(&world, Mode::Direct);
    cluster.event["ResourceProperties"]["ServiceTimeout"] = "6".into();
    cluster.create().fails(&["ServiceTimeout", "waiting"]);
    assert_eq!(world.aws().clusters(), [cluster.id.clone()]);

    world.aws().release_transitions();
    cluster.delete().succeeds();
    assert!(world.aws().clusters().is_empty());
}

#[test]
fn behind_the_framework_the_last_poll_says_what_was_unfinished() {
    let world = World::new();
    world.aws().hold_transitions();
    let (create, provider) =
        (cluster(&world, Mode::Framework).event, Provider::new(CLUSTER_ON_EVENT));
    let mut event = world.address(&provider, &create, Mode::Framework).unwrap();
    let begun = block_on(world.lambda().invoke(CLUSTER_ON_EVENT, event.clone())).unwrap();
    json_patch::merge(&mut event, &begun.result.unwrap());

    // 59 minutes pass.
    let received = &mut event["EksCfn"]["ReceivedAt"];
    *received = (received.as_u64().unwrap() - 59 * 60_000).into();
    let polled = block_on(world.lambda().invoke(CLUSTER_IS_COMPLETE, event)).unwrap();
    let reason = polled.result.unwrap_err().message;
    assert!(reason.contains("ServiceTimeout") && reason.contains("waiting"), "{reason}");
}

#[test]
fn without_a_function_to_hand_over_to_nothing_is_started() {
    let world = World::with(options().env("EKS_CFN_IS_COMPLETE_ARN", ""));
    cluster(&world, Mode::Direct).create().fails(&["EKS_CFN_IS_COMPLETE_ARN"]).changed_nothing();
    cluster(&world, Mode::Framework).create().succeeds();
}

#[test]
fn a_denied_hand_over_reports_the_cluster_that_was_begun() {
    let world = World::new();
    let role = world.lambda().role_arn(CLUSTER_ON_EVENT).unwrap();
    world.aws().set_policy(&role, Policy::allow_all().deny(&["lambda:*"], &["*"]));
    world.aws().hold_transitions();
    let mut cluster = cluster(&world, Mode::Direct);
    cluster.create().fails(&["lambda:InvokeFunction", CLUSTER_IS_COMPLETE]);
    assert_eq!(world.aws().clusters(), [cluster.id]);
}
