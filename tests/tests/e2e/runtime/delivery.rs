//! Getting the response to CloudFormation. The endpoint refuses whatever a presigned URL would.

use eks_cfn_sandbox::responses::Fault;
use eks_cfn_sandbox::{CLUSTER_ON_EVENT, Provider};
use eks_cfn_tests::{Mode, World, block_on};

use super::lookup;

fn world() -> World {
    let world = World::new();
    world.seed_cluster("demo");
    world
}

#[test]
fn a_response_is_sent_again_until_it_is_taken_without_redoing_the_work() {
    let world = world();
    for fault in [Fault::Status(503), Fault::Drop, Fault::Status(429)] {
        world.responses().inject(fault, 1);
    }
    let reply = lookup(&world, Mode::Direct).create().succeeds();
    let deliveries = world.responses().deliveries();
    assert_eq!(deliveries.len(), 4);
    assert!(deliveries.iter().all(|delivery| delivery.body == deliveries[0].body));
    assert_eq!(world.aws().calls_of("eks:DescribeCluster").len(), 1, "{reply}");
}

#[test]
fn a_refused_response_fails_the_invocation_so_that_lambda_tries_again() {
    let world = world();
    world.responses().inject(Fault::Status(403), 1);
    let reply = lookup(&world, Mode::Direct).create().succeeds();
    let error = &reply.invocations[0].result.as_ref().unwrap_err().message;
    assert!(error.contains("403") && !error.contains(world.responses().signature()), "{error}");
}

#[test]
fn behind_the_framework_the_handlers_leave_the_response_url_alone() {
    let world = world();
    lookup(&world, Mode::Framework).create().succeeds();
    assert_eq!(world.responses().deliveries().len(), 1, "only the framework may answer");
}

#[test]
fn a_service_token_with_an_alias_is_still_a_direct_call() {
    let world = world();
    let resource = lookup(&world, Mode::Direct);
    let provider = Provider::new(CLUSTER_ON_EVENT);
    let mut event = world.address(&provider, &resource.event, Mode::Direct).unwrap();
    let alias = format!("{}:live", world.lambda().arn(CLUSTER_ON_EVENT));
    event["ResourceProperties"]["ServiceToken"] = alias.clone().into();
    event["ServiceToken"] = alias.into();
    block_on(world.lambda().invoke(CLUSTER_ON_EVENT, event)).unwrap();
    block_on(world.lambda().settled(resource.request_id()));
    assert_eq!(world.responses().accepted(resource.request_id()).len(), 1);
}
