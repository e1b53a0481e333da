//! Which objects a change of properties would create, change and prune.

use std::collections::BTreeMap;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::Parsed;
use serde_json::Value;

use super::object::Object;
use super::order;
use super::spec::{Remains, Source, Spec};
use crate::discovery::{group_of, text};

/// An object that an inline manifest declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredObject {
    /// Its API group, empty for the core group.
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if the manifest names one.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// A digest of its content, prune labels aside.
    pub digest: String,
}

/// The valid objects in the `Manifest` of `properties`, but for those with generated names.
pub fn declared_objects(properties: &Value) -> Vec<DeclaredObject> {
    let declare = |object: Object| {
        let metadata = object.body()["metadata"].take();
        metadata["generateName"].is_null().then(|| DeclaredObject {
            group: group_of(&object.name.api_version).to_owned(),
            kind: object.name.kind,
            namespace: metadata["namespace"]
                .as_str()
                .filter(|name| !name.is_empty())
                .map(str::to_owned),
            name: object.name.name,
            digest: object.digest,
        })
    };
    Remains::of(properties, "").objects.into_iter().filter_map(declare).collect()
}

/// Which resource declares each object once a deployment is over. Its claim keeps the object alive.
#[derive(Debug, Default)]
pub struct Declarations(BTreeMap<[String; 5], String>);

impl Declarations {
    /// Adds the objects in the `properties` of the manifest called `resource`.
    pub fn add(&mut self, resource: &str, properties: &Value) {
        for object in Remains::of(properties, resource).objects {
            self.0.insert(Self::key(properties, &object), resource.to_owned());
        }
    }

    /// The step by which the resource with these old `properties` lets go of `object`.
    fn release(&self, verb: &str, properties: &Value, object: &Object) -> String {
        match self.0.get(&Self::key(properties, object)) {
            Some(holder) => format!("leave {} to {holder}", describe(object)),
            None => format!("{verb} {}", describe(object)),
        }
    }

    fn key(properties: &Value, object: &Object) -> [String; 5] {
        let (group, kind, namespace, name) = object.name.identity();
        [text(&properties["ClusterName"]), group, kind, namespace, name].map(str::to_owned)
    }
}

pub fn preview(
    old: Option<&Value>,
    new: Option<&Value>,
    declared: &Declarations,
) -> Parsed<Preview> {
    let release =
        |verb: &str, object: &Object| declared.release(verb, old.unwrap_or(&Value::Null), object);
    let mut preview = Preview::default();
    let mut old = old.map(|old| Remains::of(old, ""));
    let Some(spec) = new.map(|new| Spec::parse(new, "")).transpose()? else {
        if let Some(old) = old {
            for object in removals(&old.objects) {
                preview.step(release("delete", object));
            }
            old.file.iter().for_each(|url| preview.step(format!("delete the objects of {url}")));
        }
        return Ok(preview);
    };
    if let Some(left) =
        old.take_if(|old| old.target.as_ref().is_ok_and(|it| it.cluster != spec.target.cluster))
    {
        let cluster = left.target.map(|target| target.cluster).unwrap_or_default();
        preview
            .warnings
            .push(format!("ClusterName changes, so the objects stay behind on cluster {cluster}."));
    }
    let manifest = match &spec.source {
        Source::Inline(manifest) => manifest,
        Source::File(url) => {
            preview.step(format!("apply the objects of {url}"));
            return Ok(preview);
        }
    };
    preview.warnings.extend(manifest.warnings.clone());
    let mut before: BTreeMap<_, _> =
        old.iter().flat_map(|old| &old.objects).map(|it| (it.name.identity(), it)).collect();
    for object in order::for_apply(&manifest.objects, |object| &object.name).concat() {
        match before.remove(&object.name.identity()) {
            None => preview.step(format!("create {}", describe(object))),
            Some(before) if before.digest != object.digest => {
                preview.step(format!("change {}", describe(object)))
            }
            Some(_) => {}
        }
    }
    for object in removals(&Vec::from_iter(before.into_values().cloned())) {
        match spec.prune_label {
            Some(_) => preview.step(release("prune", object)),
            None => preview.warnings.push(format!(
                "{} leaves the manifest but stays, since there is no PruneLabel.",
                describe(object)
            )),
        }
    }
    if spec.wait {
        preview.step("wait until the objects are ready");
    }
    Ok(preview)
}

fn removals(objects: &[Object]) -> Vec<&Object> {
    order::for_removal(objects, |object| &object.name).concat()
}

/// Offline it is not known which kinds have namespaces, so one is shown only where it was written.
fn describe(object: &Object) -> String {
    match object.body()["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{} {namespace}/{}", object.name.kind, object.name.name),
        None => format!("{} {}", object.name.kind, object.name.name),
    }
}
