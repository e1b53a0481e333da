//! The same chart events through stock's handler, whose helm is version 4, and through ours.

use eks_cfn_sandbox::{Options, Tool};
use eks_cfn_tests::stock::Handler::{Ours, Stock};
use eks_cfn_tests::stock::{self, compare_with};
use eks_cfn_tests::{Mode, Resource, each, role};
use serde_json::json;

use super::sources::localised;
use super::support::*;

const CONFIGS: &str =
    "/api/v1/namespaces/{ns}/configmaps?labelSelector=app.kubernetes.io/managed-by";

fn options(helm: Tool) -> Options {
    Options { helm: Some(helm), ..stock::options() }
}

#[test]
fn a_release_lives_the_same_life_through_a_change_of_handler_in_either_direction() {
    each(HELMS, |helm| {
        compare_with(&options(helm), &[&[Stock], &[Ours], &[Stock, Ours], &[Ours, Stock]], |run| {
            run.watch(CONFIGS);
            run.watch("/apis/apps/v1/namespaces/{ns}/deployments");
            let first =
                json!({"RoleArn": role("deployer"), "Version": "0.1.0", "Values": {"stuck": true}});
            let mut chart = run.resource("Web", CHART, properties(run, first), Mode::Framework);
            let id = run.step(&mut chart, Resource::create).physical_id().to_owned();
            let change = json!({"Version": "0.2.0", "Values": {"greeting": "hi"}});
            run.step(&mut chart, |chart| chart.edit(to(change))).has_id(&id);
            run.step(&mut chart, Resource::delete).has_id(&id);
            assert!(
                run.list("/api/v1/namespaces/{ns}/secrets?labelSelector=owner%3Dhelm").is_empty()
            );
        });
    });
}

#[test]
fn the_samples_render_the_same() {
    let names = ["helm-repo-every-flag-tricky-values", "helm-s3-asset", "v2-helm-repo-skip-crds"];
    each(names, |name| {
        compare_with(&options(Tool::Helm4), &[&[Stock], &[Ours]], |run| {
            run.watch(CONFIGS);
            let mut chart = run.replaying(&localised(run, name), Mode::Framework);
            run.step(&mut chart, Resource::create);
        });
    });
}
