//! Runs one sequence of events through CDK's own handler, ours, or both in turn, and compares what
//! each leaves in the API server.
//!
//! ```no_run
//! use eks_cfn_tests::stock::{Handler::{Ours, Stock}, compare};
//! use eks_cfn_tests::{Mode, Resource, sample};
//!
//! compare(&[&[Stock], &[Ours], &[Stock, Ours]], |run| {
//!     run.watch("/api/v1/namespaces/default/resourcequotas/team");
//!     let create = sample("manifest-imported-cluster-role-with-path");
//!     let mut quota = run.replaying(&create, Mode::Framework);
//!     run.step(&mut quota, Resource::create);
//!     run.step(&mut quota, Resource::delete);
//! });
//! ```

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::time::Duration;

use eks_cfn_sandbox::{Function, Options, Provider};
use serde_json::{Value, json};

use crate::{Kube, Mode, Reply, Resource, repository};

/// The function that runs the kubectl handler of CDK's `aws-eks` module.
pub const KUBECTL: &str = "stock-kubectl-handler";
/// The one for `aws-eks-v2`, whose events have no `RoleArn`.
pub const KUBECTL_V2: &str = "stock-kubectl-handler-v2";

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const SERVER_FIELDS: [&str; 5] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/// The default [`options`](crate::options), with stock's kubectl handlers beside ours.
pub fn options() -> Options {
    let mut options = crate::options();
    for (name, file) in [(KUBECTL, "kubectl-handler"), (KUBECTL_V2, "kubectl-handler-v2")] {
        let program = repository().join("target/stock/bin").join(file);
        assert!(program.is_file(), "{} is missing: run `make stock` first", program.display());
        options = options.function(Function::new(name, program).timeout(Duration::from_secs(900)));
    }
    options
}

/// Whose code serves a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    /// CDK's.
    Stock,
    /// This project's.
    Ours,
}

impl Handler {
    /// Sends the resource's next requests to this handler, in the one mode that both have. The
    /// sandbox must have been started with this module's [`options`].
    pub fn serve(self, resource: &mut Resource<'_>) {
        let has_role = resource.event["ResourceProperties"].get("RoleArn").is_some();
        let stock = Provider::new(if has_role { KUBECTL } else { KUBECTL_V2 });
        resource.provider = (self == Self::Stock).then_some(stock);
        resource.mode = Mode::Framework;
    }
}

/// What one step left: each watched object by its path, and the response's attributes under `Data`.
/// The run's namespace reads `{ns}` throughout.
pub type Snapshot = BTreeMap<String, Value>;

/// One pass through a script, in a [`Kube`] of its own, which it dereferences to.
pub struct Run {
    kube: Kube,
    mix: Vec<Handler>,
    watched: RefCell<Vec<String>>,
    ignored: RefCell<Vec<String>>,
    history: RefCell<Vec<Snapshot>>,
}

impl Run {
    /// Adds an object, or every object of a collection, to the snapshots. The path may have a query.
    pub fn watch(&self, path: &str) {
        self.watched.borrow_mut().push(path.to_owned());
    }

    /// Leaves the field at this JSON pointer out of every object, for a deliberate difference.
    pub fn ignore(&self, pointer: &str) {
        self.ignored.borrow_mut().push(pointer.to_owned());
    }

    /// The handler that serves the next step.
    pub fn handler(&self) -> Handler {
        self.mix[self.history.borrow().len().min(self.mix.len() - 1)]
    }

    /// Makes a request, which must succeed, through the handler whose turn it is, and takes a snapshot.
    #[track_caller]
    pub fn step<'w>(
        &self,
        resource: &mut Resource<'w>,
        request: impl FnOnce(&mut Resource<'w>) -> Reply,
    ) -> Reply {
        self.handler().serve(resource);
        let reply = request(resource);
        assert!(reply.succeeded(), "{:?} failed in {:?}\n{reply}", self.handler(), self.mix);
        let mut snapshot = self.objects();
        let data = reply.response.as_ref().map(|response| &response.data);
        snapshot.insert("Data".to_owned(), self.placeless(&json!(data)));
        self.history.borrow_mut().push(snapshot);
        reply
    }

    fn objects(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for path in self.watched.borrow().iter() {
            let Some(found) = self.kube.get(path) else { continue };
            let path = path.replace(&self.kube.namespace, "{ns}");
            let Some(items) = found["items"].as_array() else {
                snapshot.insert(path, self.comparable(&found));
                continue;
            };
            for item in items.iter().map(|item| self.comparable(item)) {
                let name = item["metadata"]["name"].as_str().unwrap_or_default();
                snapshot.insert(format!("{path}/{name}"), item);
            }
        }
        snapshot
    }

    fn comparable(&self, object: &Value) -> Value {
        let mut object = essence(self.placeless(object));
        for pointer in self.ignored.borrow().iter() {
            let (parent, key) = pointer.rsplit_once('/').expect("a pointer starts with a slash");
            remove(&mut object, parent, &[&key.replace("~1", "/").replace("~0", "~")]);
        }
        if object["metadata"]["annotations"] == json!({}) {
            remove(&mut object, "/metadata", &["annotations"]);
        }
        object
    }

    fn placeless(&self, value: &Value) -> Value {
        let text = value.to_string().replace(&self.kube.namespace, "{ns}");
        serde_json::from_str(&text).expect("the namespace occurs only inside strings")
    }
}

impl Deref for Run {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

/// Runs `script` once, and returns the snapshot of each step.
///
/// `mix` names the handler of each step in turn. Its last serves all further steps.
pub fn record(options: Options, mix: &[Handler], script: impl FnOnce(&Run)) -> Vec<Snapshot> {
    let run = Run {
        kube: Kube::with(options),
        mix: mix.to_vec(),
        watched: RefCell::default(),
        ignored: RefCell::default(),
        history: RefCell::default(),
    };
    script(&run);
    run.history.take()
}

/// Runs `script` once for each mix (see [`record`]), one after another, and asserts that after
/// every step each leaves what the first did. Returns that history.
#[track_caller]
pub fn compare(mixes: &[&[Handler]], script: impl Fn(&Run)) -> Vec<Snapshot> {
    compare_with(&options(), mixes, script)
}

/// Like [`compare`], with additions to this module's [`options`].
#[track_caller]
pub fn compare_with(
    options: &Options,
    mixes: &[&[Handler]],
    script: impl Fn(&Run),
) -> Vec<Snapshot> {
    let expected = record(options.clone(), mixes[0], &script);
    let saw_something = |snapshot: &Snapshot| snapshot.values().any(|value| *value != json!({}));
    assert!(expected.iter().any(saw_something), "the script left nothing to compare");
    let mut found = Vec::new();
    for mix in &mixes[1..] {
        let actual = record(options.clone(), mix, &script);
        assert_eq!(actual.len(), expected.len(), "{mix:?} took another number of steps");
        for (step, (expected, actual)) in expected.iter().zip(&actual).enumerate() {
            let at = format!("{mix:?}, step {}: ", step + 1);
            differences(&at, Some(&json!(expected)), Some(&json!(actual)), &mut found);
        }
    }
    assert!(found.is_empty(), "the end state differs from {:?}:\n{}", mixes[0], found.join("\n"));
    expected
}

/// An object without what the server chose and without our bookkeeping, its last-applied copy parsed.
fn essence(mut object: Value) -> Value {
    remove(&mut object, "", &["status"]);
    remove(&mut object, "/metadata", &SERVER_FIELDS);
    remove(&mut object, "/spec", &["clusterIP", "clusterIPs", "healthCheckNodePort"]);
    if let Some(Value::Array(ports)) = object.pointer_mut("/spec/ports") {
        ports.iter_mut().for_each(|port| remove(port, "", &["nodePort"]));
    }
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !key.starts_with("eks-cfn/"));
        if let Some(last) = annotations.get_mut(LAST_APPLIED) {
            let text = last.as_str().unwrap_or_default();
            *last = serde_json::from_str(text).expect("the last-applied copy should be JSON");
            remove(last, "/metadata", &SERVER_FIELDS);
        }
    }
    object
}

fn remove(value: &mut Value, parent: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = value.pointer_mut(parent) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Adds one line for each innermost field that differs.
fn differences(
    at: &str,
    expected: Option<&Value>,
    actual: Option<&Value>,
    found: &mut Vec<String>,
) {
    if let (Some(Value::Object(expected)), Some(Value::Object(actual))) = (expected, actual) {
        for key in expected.keys().chain(actual.keys()).collect::<BTreeSet<_>>() {
            differences(&format!("{at}[{key}]"), expected.get(key), actual.get(key), found);
        }
    } else if expected != actual {
        let show = |value: Option<&Value>| value.map_or("absent".to_owned(), Value::to_string);
        found.push(format!("{at} is {}, not {}", show(actual), show(expected)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookkeeping_is_no_difference_but_a_null_is() {
        let stock = json!({"metadata": {"uid": "1", "annotations": {LAST_APPLIED: "{\"a\":1}\n"}}});
        let ours = json!({"data": null, "metadata": {"uid": "2",
            "annotations": {LAST_APPLIED: "{ \"a\": 1 }", "eks-cfn/claims": "{}"}}});
        let mut found = Vec::new();
        differences("", Some(&essence(stock)), Some(&essence(ours)), &mut found);
        assert_eq!(found, ["[data] is null, not absent"]);
    }
}
