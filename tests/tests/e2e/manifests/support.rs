//! Objects, and resources that declare them as CDK does. In an object, `{ns}` stands for the test's
//! namespace, which also makes a cluster-wide name unique.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use eks_cfn_sandbox::kubernetes::ApiCall;
use eks_cfn_sandbox::{Function, KUBECTL_HANDLER};
use eks_cfn_tests::{Kube, Mode, Reply, Resource, binary, block_on, eventually, options, role};
use serde_json::{Value, json};

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/{ns}/configmaps";
pub const DEPLOYING: &str = "UPDATE_IN_PROGRESS";
pub const CLEANING_UP: &str = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS";
pub const ROLLING_BACK: &str = "UPDATE_ROLLBACK_IN_PROGRESS";
pub const CLEANING_UP_ROLLBACK: &str = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS";

const MANIFEST: &str = "Custom::AWSCDK-EKS-KubernetesResource";

/// Serialises the tests that use objects whose names are given: `aws-auth`, and the sample events'.
pub fn fixed_names() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A cluster whose handler has only a few seconds, for what ends at the deadline.
pub fn short_of_time() -> Kube {
    let handler = Function::new(KUBECTL_HANDLER, binary(KUBECTL_HANDLER));
    Kube::with(options().function(handler.timeout(Duration::from_secs(8))))
}

/// Makes a request while `meanwhile` acts on the cluster.
pub fn during(request: impl FnOnce() -> Reply + Send, meanwhile: impl FnOnce()) -> Reply {
    thread::scope(|scope| {
        let reply = scope.spawn(request);
        meanwhile();
        reply.join().expect("the request should not panic")
    })
}

/// An object in the test's namespace. `fields` are all but its type and its name.
pub fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    if !is_cluster_wide(kind) {
        fields["metadata"]["namespace"] = "{ns}".into();
    }
    fields
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

/// A ConfigMap whose content does not matter.
pub fn plain(name: &str) -> Value {
    config_map(name, json!({"key": "value"}))
}

pub fn secret(name: &str, values: Value) -> Value {
    object("v1", "Secret", name, json!({"stringData": values}))
}

pub fn deployment(name: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": pod});
    object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

/// An object that the server refuses, and that is applied after all configuration.
pub fn refused() -> Value {
    set(deployment("refused"), "/spec/replicas", json!(-1))
}

/// The definition of [`gadget`]s.
pub fn crd() -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({
        "group": "{ns}.example.com",
        "scope": "Namespaced",
        "names": {"plural": "gadgets", "singular": "gadget", "kind": "Gadget"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    let name = "gadgets.{ns}.example.com";
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, json!({"spec": spec}))
}

pub fn gadget(name: &str, spec: Value) -> Value {
    object("{ns}.example.com/v1", "Gadget", name, json!({"spec": spec}))
}

/// `object` with one field set, and the maps on the way to it made.
pub fn set(mut object: Value, pointer: &str, value: Value) -> Value {
    let mut place = &mut object;
    for step in pointer.split('/').skip(1) {
        place = match step.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[step],
        };
    }
    *place = value;
    object
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_cluster_wide(kind: &str) -> bool {
    ["Namespace", "CustomResourceDefinition", "StorageClass", "ClusterRole"].contains(&kind)
        || kind.starts_with("Validating")
}

pub fn collection_of(object: &Value) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if version == "v1" { "api" } else { "apis" };
    let plural = match kind.to_lowercase() {
        kind if kind.ends_with('s') => format!("{kind}es"),
        kind if kind.ends_with("cy") => format!("{}ies", kind.trim_end_matches('y')),
        kind => format!("{kind}s"),
    };
    if is_cluster_wide(kind) {
        return format!("/{root}/{version}/{plural}");
    }
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    format!("/{root}/{version}/namespaces/{namespace}/{plural}")
}

pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), text(&object["metadata"]["name"]))
}

/// The short forms that these tests are written in.
pub trait Cluster {
    /// `value` as JSON text, with the namespace filled in.
    fn spell(&self, value: &Value) -> String;
    /// A resource of any kubectl type on this cluster.
    fn kubectl(&self, id: &str, resource_type: &str, properties: Value) -> Resource<'_>;
    /// A manifest with a prune label of its own, CDK's default.
    fn manifest(&self, id: &str, objects: &[Value]) -> Resource<'_>;
    /// A manifest without a prune label.
    fn unpruned(&self, id: &str, objects: &[Value]) -> Resource<'_>;
    /// Updates a manifest to these objects.
    fn declare(&self, resource: &mut Resource<'_>, objects: &[Value]) -> Reply;
    /// Makes an object behind the handler's back.
    fn plant(&self, object: &Value) -> Value;
    /// The live counterpart of an object, or null.
    fn live(&self, object: &Value) -> Value;
    /// Whether an object has a live counterpart.
    fn has(&self, object: &Value) -> bool;
    /// The names of the namespace's ConfigMaps, in order.
    fn config_maps(&self) -> Vec<String>;
    /// The logical ids that claim an object, in order.
    fn holders(&self, object: &Value) -> Vec<String>;
    /// The handler's writes since the last call.
    fn writes(&self) -> Vec<ApiCall>;
    /// Takes all rights in the cluster from the handler's role.
    fn revoke_rights(&self);
    /// Waits until an admission rule that was just made refuses `object`.
    fn until_refused(&self, object: &Value);
}

impl Cluster for Kube {
    fn spell(&self, value: &Value) -> String {
        value.to_string().replace("{ns}", &self.namespace)
    }

    fn kubectl(&self, id: &str, resource_type: &str, mut properties: Value) -> Resource<'_> {
        properties["ClusterName"] = Kube::CLUSTER.into();
        properties["RoleArn"] = role("kubectl").into();
        self.resource(id, resource_type, placed(self, &properties), Mode::Direct)
    }

    fn manifest(&self, id: &str, objects: &[Value]) -> Resource<'_> {
        let label = format!("aws.cdk.eks/prune-{}-{id}", self.namespace);
        let manifest = self.spell(&labelled(objects, Some(&label)));
        self.kubectl(id, MANIFEST, json!({"Manifest": manifest, "PruneLabel": label}))
    }

    fn unpruned(&self, id: &str, objects: &[Value]) -> Resource<'_> {
        self.kubectl(id, MANIFEST, json!({"Manifest": self.spell(&json!(objects))}))
    }

    fn declare(&self, resource: &mut Resource<'_>, objects: &[Value]) -> Reply {
        let manifest = self.spell(&labelled(objects, resource.properties()["PruneLabel"].as_str()));
        resource.edit(|properties| properties["Manifest"] = manifest.into())
    }

    fn plant(&self, object: &Value) -> Value {
        self.create(&collection_of(object), &placed(self, object))
    }

    fn live(&self, object: &Value) -> Value {
        self.get(&path_of(object)).unwrap_or_default()
    }

    fn has(&self, object: &Value) -> bool {
        self.get(&path_of(object)).is_some()
    }

    fn config_maps(&self) -> Vec<String> {
        self.list(CONFIG_MAPS).iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect()
    }

    fn holders(&self, object: &Value) -> Vec<String> {
        let live = self.live(object);
        let claims = text(&live["metadata"]["annotations"]["eks-cfn/claims"]);
        let claims: Value = serde_json::from_str(claims).unwrap_or_default();
        let holders = claims["holders"].as_array().into_iter().flatten();
        let mut ids: Vec<String> = holders.map(|it| text(&it["logicalId"]).to_owned()).collect();
        ids.sort();
        ids
    }

    fn writes(&self) -> Vec<ApiCall> {
        self.endpoint().take_calls().into_iter().filter(ApiCall::is_write).collect()
    }

    fn revoke_rights(&self) {
        self.endpoint().map_role(&role("kubectl"), &["visitors"]);
    }

    fn until_refused(&self, object: &Value) {
        let object = placed(self, object);
        let trial = format!("{}?dryRun=All", collection_of(&object));
        eventually("the rule is in force", || {
            block_on(self.admin.create(&trial, &object)).is_err()
        });
    }
}

/// Changes to the properties of a resource that has yet to be created.
pub trait Properties {
    fn with(self, name: &str, value: &str) -> Self;
    fn without(self, name: &str) -> Self;
}

impl Properties for Resource<'_> {
    fn with(mut self, name: &str, value: &str) -> Self {
        self.event["ResourceProperties"][name] = value.into();
        self
    }

    fn without(mut self, name: &str) -> Self {
        if let Some(properties) = self.event["ResourceProperties"].as_object_mut() {
            properties.remove(name);
        }
        self
    }
}

fn placed(kube: &Kube, value: &Value) -> Value {
    serde_json::from_str(&kube.spell(value)).expect("the namespace occurs only inside strings")
}

fn labelled(objects: &[Value], label: Option<&str>) -> Value {
    let mut objects = objects.to_vec();
    if let Some(label) = label {
        for object in &mut objects {
            object["metadata"]["labels"][label] = "".into();
        }
    }
    objects.into()
}
