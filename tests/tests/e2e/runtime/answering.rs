//! Whatever goes wrong, CloudFormation hears of it: once, in time, and cause first.

use eks_cfn_sandbox::{CLUSTER_ON_EVENT, CREATE_FAILED, Function, KUBECTL_HANDLER, Provider};
use eks_cfn_tests::{MODES, Mode, Reply, Resource, World, each, options};
use serde_json::{Value, json};

use super::{MANIFEST, cluster};

const FAULTY: &str = "faulty-handler";

fn faulty_world() -> World {
    World::with(options().function(Function::new(FAULTY, env!("CARGO_BIN_EXE_faulty-handler"))))
}

fn faulty(world: &World, properties: Value, mode: Mode) -> Resource<'_> {
    world.resource("Flock", "Custom::Flock", properties, mode).served_by(Provider::new(FAULTY))
}

/// The function itself answered at the first attempt: Lambda neither killed it nor tried again.
#[track_caller]
fn answered_once(world: &World, reply: &Reply) {
    assert_eq!(world.responses().deliveries().len(), 1, "{reply}");
    assert_eq!(reply.invocations.len(), 1, "{reply}");
    let error = reply.invocations[0].result.as_ref().err();
    assert!(error.is_none_or(|error| error.kind == "Error"), "{error:?}");
}

#[test]
fn a_panic_is_answered_and_the_process_serves_on() {
    each(MODES, |mode| {
        let world = faulty_world();
        let mut flock = faulty(&world, json!({"Fault": "panic"}), mode);
        let failed = flock.create().fails(&["panicked", "the sheep got out"]).has_id(CREATE_FAILED);
        answered_once(&world, &failed);
        let next = faulty(&world, json!({}), mode).create().succeeds();
        assert_eq!(next.invocations[0].pid, failed.invocations[0].pid);
    });
}

#[test]
fn a_panic_does_not_repeat_the_data_that_caused_it() {
    each(MODES, |mode| {
        let world = faulty_world();
        let properties = json!({"Fault": "indiscreet panic", "Password": "hunter2"});
        faulty(&world, properties, mode).create().fails(&["panicked"]).hides(&["hunter2"]);
    });
}

#[test]
fn a_handler_that_overruns_or_blocks_its_thread_is_answered_for_before_the_deadline() {
    each(MODES, |mode| {
        each(["overrun", "block"], |fault| {
            let world = faulty_world();
            world.set_timeout(FAULTY, 5);
            let failed = faulty(&world, json!({"Fault": fault}), mode).create();
            answered_once(&world, &failed.fails(&["time ran out", "counting sheep"]));
            faulty(&world, json!({}), mode).create().succeeds();
        });
    });
}

#[test]
fn a_create_that_dies_after_making_something_reports_its_id() {
    let world = faulty_world();
    let properties = json!({"Fault": "panic", "Holds": "lamb"});
    faulty(&world, properties, Mode::Direct).create().fails(&["panicked"]).has_id("lamb");
}

#[test]
fn a_long_reason_is_cut_to_fit_and_keeps_its_cause() {
    each(MODES, |mode| {
        let world = faulty_world();
        let failed = faulty(&world, json!({"Fault": "ramble"}), mode).create().fails(&[]);
        let reason = failed.reason().trim_start_matches("Error: ");
        assert!(reason.starts_with("The gate is open."), "{reason}");
        answered_once(&world, &failed);
        assert!(world.responses().deliveries()[0].body.len() <= 4096);
    });
}

#[test]
fn an_attribute_too_large_to_deliver_is_named() {
    each(MODES, |mode| {
        faulty(&faulty_world(), json!({"Fault": "bloat"}), mode).create().fails(&["Wool", "4096"]);
    });
}

#[test]
fn a_start_up_failure_is_answered_and_its_rollback_finishes() {
    each(MODES, |mode| {
        let world = World::with(options().env("EKS_CFN_POLL_MS", "often"));
        for mut resource in [cluster(&world, mode), world.resource("M", MANIFEST, json!({}), mode)]
        {
            resource.create().fails(&["EKS_CFN_POLL_MS"]).has_id(CREATE_FAILED);
            resource.delete().succeeds();
        }
        assert_eq!(world.aws().calls(), []);
    });
}

#[test]
fn an_unknown_resource_type_is_named() {
    each(MODES, |mode| {
        let world = World::new();
        for handler in [CLUSTER_ON_EVENT, KUBECTL_HANDLER] {
            let teapot = world.resource("Pot", "Custom::Teapot", json!({}), mode);
            teapot.served_by(Provider::new(handler)).create().fails(&["Custom::Teapot"]);
        }
    });
}

#[test]
fn a_malformed_event_is_answered_with_the_path_of_the_defect() {
    each(MODES, |mode| {
        let world = World::new();
        for (pointer, value, path) in [
            ("/RequestType", json!("Upsert"), "RequestType"),
            ("/RequestType", json!("Update"), "PhysicalResourceId"),
            ("/ResourceProperties", json!(null), "Config"),
            ("/ResourceProperties/Config", json!("large"), "Config"),
            (
                "/ResourceProperties/Config/resourcesVpcConfig/endpointPublicAccess",
                json!("maybe"),
                "Config.resourcesVpcConfig.endpointPublicAccess",
            ),
        ] {
            let mut event = cluster(&world, mode).event;
            *event.pointer_mut(pointer).unwrap() = value;
            world.request(&event, mode).fails(&[path]).changed_nothing();
        }
    });
}
