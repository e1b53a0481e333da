//! The properties of a `KubernetesPatch`.

use eks_cfn_provider::property::{Parsed, Property};
use serde_json::Value;

use super::body::{Kind, Patch};
use crate::connection::Target;
use crate::reference::Reference;

pub struct Spec {
    pub target: Target,
    pub object: Reference,
    pub apply: Patch,
    pub restore: Patch,
}

impl Spec {
    pub fn parse(properties: &Value) -> Parsed<Self> {
        let known = [
            "ClusterName",
            "RoleArn",
            "ResourceName",
            "ResourceNamespace",
            "ApplyPatchJson",
            "RestorePatchJson",
            "PatchType",
        ];
        Property::root(properties).only(&known)?;
        Self::parse_known(properties)
    }

    /// Ignores unknown properties, which must not stand in the way of undoing a patch.
    pub fn parse_known(properties: &Value) -> Parsed<Self> {
        let root = Property::root(properties);
        let kind = match root.get("PatchType").choice(&["strategic", "merge", "json"])? {
            Some("merge") => Kind::Merge,
            Some("json") => Kind::Json,
            _ => Kind::Strategic,
        };
        let named = root.get("ResourceName");
        let resource = named.required()?;
        let (type_name, name) = resource.split_once('/').ok_or_else(|| {
            named.problem("must have the form type/name, such as deployment/coredns.")
        })?;
        Ok(Self {
            target: Target::parse(&root)?,
            object: Reference::new(
                type_name.to_owned(),
                name,
                &named,
                &root.get("ResourceNamespace"),
            )?,
            apply: Patch::parse(&root.get("ApplyPatchJson"), kind)?,
            restore: Patch::parse(&root.get("RestorePatchJson"), kind)?,
        })
    }
}
