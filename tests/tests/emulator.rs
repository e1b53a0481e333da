//! The documented way to debug a handler: cargo-lambda's emulator in front of `eks-cfn sandbox`.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use eks_cfn_sandbox::process::{Process, free_ports};
use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, KUBECTL_HANDLER, event};
use eks_cfn_tests::{binary, eventually, processes, repository, sample};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A program that runs until the test ends, with its output in a file.
struct Background {
    process: Process,
    log: PathBuf,
    _folder: TempDir,
}

impl Background {
    fn start(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let process = Process::spawn_logged(command, &log)
            .unwrap_or_else(|error| panic!("{:?} is needed: {error:#}", command.get_program()));
        Self { process, log, _folder: folder }
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Waits for something that cannot come about once the program has ended.
    fn until(&self, what: &str, holds: impl Fn() -> bool) {
        eventually(what, || holds() || !processes::is_running(self.process.id()));
        assert!(holds(), "the program ended before {what}:\n{}", self.output());
    }
}

/// Starts `eks-cfn sandbox` with a cluster `demo`, and reads the variables that it prints.
fn sandbox() -> (Background, BTreeMap<String, String>) {
    let sandbox =
        Background::start(Command::new(binary("eks-cfn")).args(["sandbox", "--cluster", "demo"]));
    sandbox.until("the sandbox was ready", || sandbox.output().contains("# ready"));
    let output = sandbox.output();
    let exports = output.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
    let variables: BTreeMap<String, String> = exports
        .map(|(name, value)| (name.to_owned(), value.trim_matches('\'').to_owned()))
        .collect();
    assert!(variables["AWS_ENDPOINT_URL"].starts_with("http://127.0.0.1:"), "{output}");
    (sandbox, variables)
}

/// `cargo lambda watch`, which starts each handler with `cargo run` when it is first invoked.
struct Emulator {
    port: u16,
    watch: Background,
}

fn cargo_lambda(subcommand: &str, port: u16) -> Command {
    let mut command = Command::new("cargo-lambda");
    command.current_dir(repository()).env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
    command.args(["lambda", subcommand, "--invoke-address", "127.0.0.1"]);
    command.arg("--invoke-port").arg(port.to_string());
    command
}

impl Emulator {
    fn start(variables: BTreeMap<String, String>) -> Self {
        let [port] = free_ports::<1>().unwrap();
        let mut command = cargo_lambda("watch", port);
        // What `cargo test` says about this package would make some build scripts run again.
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_")) {
            command.env_remove(name);
        }
        command.env_remove("CARGO_MANIFEST_DIR").env_remove("CARGO_MANIFEST_PATH");
        let watch = Background::start(command.arg("--ignore-changes").envs(variables));
        watch.until("the emulator listened", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, watch }
    }

    /// The result of one `cargo lambda invoke`.
    fn invoke(&self, name: &str, event: &Value) -> Value {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), event.to_string()).unwrap();
        let invoke = Background::start(
            cargo_lambda("invoke", self.port).arg(name).arg("--data-file").arg(file.path()),
        );
        self.watch.until("the invoke returned", || !processes::is_running(invoke.process.id()));

        let output = invoke.output();
        let result = output.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
        result.unwrap_or_else(|| panic!("{output}\n{}", self.watch.output()))
    }
}

#[test]
fn cargo_lambda_replays_an_event_through_each_binary() {
    let (_sandbox, variables) = sandbox();
    let emulator = Emulator::start(variables);

    let mut cluster = sample("cluster-minimal-generated-name");
    let begun = emulator.invoke(CLUSTER_ON_EVENT, &cluster);
    json_patch::merge(&mut cluster, &begun);
    let mut polled = Value::Null;
    eventually("the cluster became active", || {
        polled = emulator.invoke(CLUSTER_IS_COMPLETE, &cluster);
        polled["IsComplete"] != false
    });
    assert!(begun["PhysicalResourceId"].is_string(), "{begun}");
    assert_eq!(polled["Data"]["Name"], begun["PhysicalResourceId"], "{polled}");

    let stack_id = cluster["StackId"].as_str().unwrap();
    let objects = json!([{
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "greeting", "namespace": "default"},
        "data": {"text": "hello"},
    }]);
    let manifest = json!({"ClusterName": "demo", "Manifest": objects.to_string()});
    let apply =
        event::create(stack_id, "Greeting", "Custom::AWSCDK-EKS-KubernetesResource", manifest);
    assert_eq!(emulator.invoke(KUBECTL_HANDLER, &apply)["PhysicalResourceId"], apply["RequestId"]);

    let query = json!({
        "ClusterName": "demo",
        "ObjectType": "configmap",
        "ObjectName": "greeting",
        "ObjectNamespace": "default",
        "JsonPath": ".data.text",
        "TimeoutSeconds": 10,
    });
    let read = event::create(stack_id, "Text", "Custom::AWSCDK-EKS-KubernetesObjectValue", query);
    assert_eq!(emulator.invoke(KUBECTL_HANDLER, &read)["Data"]["Value"], "hello");
}

#[test]
fn neither_ctrl_c_nor_a_kill_leaves_any_of_the_sandboxs_processes_behind() {
    for signal in [Signal::INT, Signal::KILL] {
        let (sandbox, _) = sandbox();
        let pid = sandbox.process.id();
        let children = processes::children(pid);
        assert!(children.len() >= 2, "etcd and the API server should run: {children:?}");

        kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
        eventually("the sandbox and its children ended", || {
            !children.iter().copied().chain([pid]).any(processes::is_running)
        });
    }
}
