//! `replay`, on CDK's own events.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Deserializer, Value, json};

use crate::support::{assert_in_order, eks_cfn, root, run};

const CLUSTER: &str = "cluster-minimal-generated-name.json";

fn event(name: &str) -> Value {
    serde_json::from_slice(&fs::read(root().join("tests/events").join(name)).unwrap()).unwrap()
}

fn responses(stdout: &str) -> Vec<Value> {
    Deserializer::from_str(stdout).into_iter::<Value>().map(Result::unwrap).collect()
}

#[test]
fn a_cluster_is_created_in_both_modes() {
    for mode in ["direct", "framework"] {
        let printed = run(&mut eks_cfn(&format!("replay --mode {mode} tests/events/{CLUSTER}")), 0);
        let response = &responses(&printed.stdout)[0];
        assert_eq!(response["Status"], "SUCCESS");
        assert_eq!(response["Data"]["Name"], response["PhysicalResourceId"]);
    }
}

#[test]
fn a_cluster_that_no_event_made_is_provided() {
    let arguments = "replay fargate-profile-default-generated-name.json \
                     manifest-imported-cluster-role-with-path.json patch-strategic-coredns-fargate.json";
    let printed = run(eks_cfn(arguments).current_dir(root().join("tests/events")), 0);
    assert_eq!(responses(&printed.stdout).len(), 3);
    assert_in_order(&printed.stderr, &["the cluster demo", "deployment/coredns"]);
}

#[test]
fn an_update_copied_from_a_log_runs_and_no_address_in_it_is_contacted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());

    let mut update = event(CLUSTER);
    update["RequestType"] = json!("Update");
    update["PhysicalResourceId"] = json!("production");
    update["ResponseURL"] = json!(address);
    update["OldResourceProperties"] = update["ResourceProperties"].clone();
    update["OldResourceProperties"]["Config"]["version"] = json!("1.33");
    let mut chart = event("helm-repo-minimal-generated-release.json");
    chart["ResponseURL"] = json!("...");
    chart["ResourceProperties"]["Repository"] = json!(address);
    let scratch = tempfile::tempdir().unwrap();
    let log = format!("2026-01-01T00:00:00Z\tINFO\t{update:#}\n[INFO] {chart}\n");
    fs::write(scratch.path().join("log"), log).unwrap();

    let printed = run(eks_cfn("replay log").current_dir(scratch.path()), 0);
    let responses = responses(&printed.stdout);
    assert_eq!(responses.len(), 1);
    assert_eq!(responses[0]["PhysicalResourceId"], "production");
    assert_in_order(&printed.stderr, &["Not replayed: this chart"]);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_failed_event_and_an_unreadable_one_have_their_own_exit_codes() {
    let scratch = tempfile::tempdir().unwrap();
    let mut create = event(CLUSTER);
    create["ResourceProperties"]["Config"]["colour"] = json!("blue");
    fs::write(scratch.path().join("unknown.json"), create.to_string()).unwrap();
    fs::write(scratch.path().join("cut.json"), &create.to_string()[..100]).unwrap();

    let failed = run(eks_cfn("replay unknown.json").current_dir(scratch.path()), 1);
    assert_in_order(&failed.stdout, &["FAILED", "colour"]);
    let unreadable = run(eks_cfn("replay unknown.json cut.json").current_dir(scratch.path()), 2);
    assert_in_order(&unreadable.stderr, &["error: cut.json"]);
    assert_eq!(unreadable.stdout, "");
}

#[test]
fn without_handlers_beside_it_the_program_runs_its_own() {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let alone = scratch.path().join("eks-cfn");
    fs::hard_link(env!("CARGO_BIN_EXE_eks-cfn"), &alone).unwrap();
    let event = root().join("tests/events").join(CLUSTER);
    let printed = run(Command::new(alone).arg("replay").arg(event), 0);
    assert_eq!(responses(&printed.stdout)[0]["Status"], "SUCCESS");
}
