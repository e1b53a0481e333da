//! One declared object.

use std::collections::BTreeSet;

use eks_cfn_provider::preview::is_unresolved;
use eks_cfn_provider::text::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::claims::{self, PRUNE_PREFIX};
use crate::discovery::{Resource, group_of, is_segment, text};

/// Where kubectl keeps what was last declared. Stock needs it to take a stack back.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Fields that the server sets. They come along when someone pastes the output of `kubectl get`.
const SERVER_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "managedFields", "creationTimestamp", "generation", "selfLink"];

/// What identifies an object. The inventory stores these.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Name {
    pub api_version: String,
    pub kind: String,
    /// `default` where the manifest names none, even for a cluster-wide kind.
    pub namespace: String,
    pub name: String,
}

/// Group, kind, namespace and name: the same object under any API version.
pub type Identity<'a> = (&'a str, &'a str, &'a str, &'a str);

impl Name {
    pub fn identity(&self) -> Identity<'_> {
        (group_of(&self.api_version), &self.kind, &self.namespace, &self.name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && group_of(&self.api_version) == group
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_aws_auth(&self) -> bool {
        self.identity() == ("", "ConfigMap", "kube-system", "aws-auth")
    }

    pub fn path(&self, resource: &Resource) -> String {
        resource.path(&self.namespace, &self.name)
    }

    pub fn describe(&self, resource: &Resource) -> String {
        resource.describe(&self.namespace, &self.name)
    }
}

/// What is wrong with an object or a manifest.
#[derive(Debug)]
pub struct Flaw {
    /// Continues a sentence about it, and quotes no value.
    pub why: String,
    /// Whether the part at fault is a placeholder from an offline check.
    pub unresolved: bool,
}

/// An object as a manifest declares it.
#[derive(Clone)]
pub struct Object {
    pub name: Name,
    /// Its JSON text, which takes a tenth of the memory of a parsed value.
    text: Box<str>,
    /// A digest of its content, prune labels aside.
    pub digest: String,
    /// The prune labels that it carries.
    pub labels: BTreeSet<String>,
}

impl Object {
    /// Checks and tidies one object.
    pub fn new(mut body: Value, prune_label: Option<&str>) -> Result<Self, Flaw> {
        let metadata = &body["metadata"];
        let flaw = |value: &Value, why: String| {
            let unresolved = [&body, metadata, value].into_iter().any(|it| is_unresolved(text(it)));
            Flaw { why, unresolved }
        };
        let field = |value: &Value, path: &str| match text(value) {
            "" => Err(flaw(value, format!("has no {path}. Set it to a string."))),
            text => Ok(text.to_owned()),
        };
        let name = Name {
            api_version: field(&body["apiVersion"], "apiVersion")?,
            kind: field(&body["kind"], "kind")?,
            name: field(&metadata["name"], "metadata.name")?,
            namespace: match &metadata["namespace"] {
                none if none.is_null() || none == "" => "default".to_owned(),
                namespace => field(namespace, "usable metadata.namespace")?,
            },
        };
        for (key, value) in [("name", &name.name), ("namespace", &name.namespace)] {
            if !is_segment(value) {
                let why =
                    format!("has a {key} that is \".\" or \"..\", or contains / or %. Rename it.");
                return Err(flaw(&metadata[key], why));
            }
        }
        if name.api_version.matches('/').count() > 1 || !name.api_version.split('/').all(is_segment)
        {
            let why = "has an apiVersion that is not of the form v1 or group/v1.";
            return Err(flaw(&body["apiVersion"], why.to_owned()));
        }
        for map in ["labels", "annotations"] {
            if !metadata[map].is_null() && !metadata[map].is_object() {
                let why = format!("has a metadata.{map} that is not a map of keys and values.");
                return Err(flaw(&metadata[map], why));
            }
        }

        remove_keys(&mut body["metadata"], |key| SERVER_FIELDS.contains(&key));
        if let Some(annotations) = body["metadata"].get_mut("annotations") {
            remove_keys(annotations, |key| key == LAST_APPLIED || key == claims::ANNOTATION);
        }
        let is_prune = |label: &&String| {
            label.starts_with(PRUNE_PREFIX) || Some(label.as_str()) == prune_label
        };
        let labels =
            body["metadata"]["labels"].as_object().into_iter().flatten().map(|(label, _)| label);
        let labels: BTreeSet<String> = labels.filter(is_prune).cloned().collect();
        let text = body.to_string().into();
        Ok(Self { name, text, digest: digest(&content(body, &labels).to_string(), 16), labels })
    }

    /// The object as it was written.
    pub fn body(&self) -> Value {
        // The text was made from a value, whose depth the same parser had already allowed.
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The object as it is sent: in its namespace if its kind has namespaces, and otherwise in none.
    pub fn placed(&self, resource: &Resource) -> Value {
        let mut body = self.body();
        match resource.namespaced {
            true => body["metadata"]["namespace"] = self.name.namespace.as_str().into(),
            false => remove_keys(&mut body["metadata"], |key| key == "namespace"),
        }
        body
    }

    /// Whether `live` was last declared with the same content, prune labels aside.
    pub fn was_declared_alike(&self, live: &Value) -> bool {
        let last = last_applied(live).and_then(|last| Self::new(last, None).ok());
        last.is_some_and(|last| last.digest == self.digest)
    }
}

/// What was last declared for `live`, by us or by kubectl.
pub fn last_applied(live: &Value) -> Option<Value> {
    serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str()?)
        .ok()
        .filter(Value::is_object)
}

/// `body` without what differs between two declarations of the same thing.
fn content(mut body: Value, prune_labels: &BTreeSet<String>) -> Value {
    let metadata = &mut body["metadata"];
    remove_keys(&mut metadata["labels"], |label| prune_labels.contains(label));
    if let Some(fields) = metadata.as_object_mut() {
        let is_empty =
            |value: &Value| value.is_null() || value.as_object().is_some_and(|map| map.is_empty());
        fields.retain(|key, value| key != "namespace" && !is_empty(value));
    }
    body
}

fn remove_keys(object: &mut Value, unwanted: impl Fn(&str) -> bool) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| !unwanted(key));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config_map(metadata: Value) -> Result<Object, Flaw> {
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}), None)
    }

    #[test]
    fn the_digest_ignores_what_kubectl_and_cdk_add() {
        let added = json!({"name": "a", "namespace": "default", "annotations": {}, "labels": {"aws.cdk.eks/prune-1": ""}});
        assert_eq!(
            config_map(added).unwrap().digest,
            config_map(json!({"name": "a"})).unwrap().digest
        );
    }

    #[test]
    fn a_name_cannot_leave_its_collection() {
        for name in ["..", "a/b", "%2e%2e"] {
            assert!(config_map(json!({"name": name})).is_err(), "{name}");
        }
    }
}
