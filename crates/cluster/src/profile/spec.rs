//! A Fargate profile's properties, and what a change to them needs. Pure.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::FargateProfile;
use eks_cfn_provider::physical_id;
use eks_cfn_provider::preview::{Refusal, is_unresolved};
use eks_cfn_provider::property::{Parsed, Property};
use serde_json::Value;

use crate::cluster::is_valid_name;
use crate::tags::{self, TagChanges, Tags};

const LONGEST_GENERATED_NAME: usize = 63;

/// A namespace pattern and labels.
pub type Selector = (String, BTreeMap<String, String>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    pub cluster: String,
    pub name: Option<String>,
    pub role: String,
    pub selectors: BTreeSet<Selector>,
    /// Empty lets EKS choose.
    pub subnets: BTreeSet<String>,
    pub tags: Tags,
}

/// What an Update needs.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    Retag(TagChanges),
    /// A new profile, and why.
    Replace(String),
    Refuse(Refusal),
}

impl Spec {
    pub fn parse(properties: &Value) -> Parsed<Self> {
        let root = Property::root(properties);
        root.only(&["Config", "AssumeRoleArn"])?;
        let config = root.get("Config");
        config.only(&[
            "clusterName",
            "fargateProfileName",
            "podExecutionRoleArn",
            "selectors",
            "subnets",
            "tags",
        ])?;
        for selector in config.get("selectors").items()? {
            selector.only(&["namespace", "labels"])?;
        }
        Self::parse_known(properties)
    }

    /// Ignores unknown properties, which old ones may have.
    pub fn parse_known(properties: &Value) -> Parsed<Self> {
        let config = Property::root(properties).get("Config");
        let name = config.get("fargateProfileName").text()?;
        if name.as_deref().is_some_and(|name| {
            !is_unresolved(name) && (!is_valid_name(name, 100) || name.starts_with("eks-"))
        }) {
            return Err(config.get("fargateProfileName").problem(
                "must be 1 to 100 letters, digits, hyphens and underscores, and may not begin \
                 with eks-.",
            ));
        }
        let selectors = config.get("selectors").items()?;
        if !(1..=5).contains(&selectors.len()) {
            return Err(config
                .get("selectors")
                .problem("must have one to five entries. Use another profile for more."));
        }
        let selector =
            |it: &Property<'_>| Ok((it.get("namespace").required()?, it.get("labels").text_map()?));
        Ok(Self {
            cluster: config.get("clusterName").required()?,
            name,
            role: config.get("podExecutionRoleArn").required()?,
            selectors: selectors.iter().map(selector).collect::<Parsed<_>>()?,
            subnets: config.get("subnets").texts()?,
            tags: tags::parse(&config.get("tags"))?,
        })
    }

    pub fn of(profile: &FargateProfile) -> Self {
        let selectors = profile.selectors().iter();
        Self {
            cluster: profile.cluster_name().unwrap_or_default().to_owned(),
            name: profile.fargate_profile_name().map(str::to_owned),
            role: profile.pod_execution_role_arn().unwrap_or_default().to_owned(),
            selectors: selectors
                .map(|it| {
                    (it.namespace().unwrap_or_default().to_owned(), tags::from_sdk(it.labels()))
                })
                .collect(),
            subnets: profile.subnets().iter().cloned().collect(),
            tags: tags::from_sdk(profile.tags()),
        }
    }

    /// The first field that EKS cannot change and that differs in `live`.
    pub fn difference(&self, live: &Self) -> Option<&'static str> {
        let differs = [
            ("podExecutionRoleArn", self.role != live.role),
            ("selectors", self.selectors != live.selectors),
            ("subnets", !self.subnets.is_empty() && self.subnets != live.subnets),
        ];
        differs.into_iter().find(|(_, differs)| *differs).map(|(field, _)| field)
    }

    /// What it takes to go from `old` to these properties, where the profile is `live` on the same cluster.
    pub fn change(&self, old: &Self, live: &Self) -> Change {
        // Where the user changed nothing, the live profile is as good as the declared one.
        let mut target = self.clone();
        if self.role == old.role {
            target.role.clone_from(&live.role);
        }
        if self.selectors == old.selectors {
            target.selectors.clone_from(&live.selectors);
        }
        if self.subnets == old.subnets {
            target.subnets.clear();
        }
        match (target.difference(live), &self.name) {
            (_, Some(name)) if self.name != live.name => {
                Change::Replace(format!("Config.fargateProfileName changes to {name}"))
            }
            (None, _) => Change::Retag(TagChanges::between(&old.tags, &self.tags, &live.tags)),
            (Some(field), None) => Change::Replace(format!("Config.{field} changes")),
            (Some(field), Some(name)) => Change::Refuse(Refusal {
                property: format!("Config.{field}"),
                reason: format!(
                    "Config.{field} of the Fargate profile {name} cannot change, and deleting the \
                     profile would stop its pods. Change Config.fargateProfileName as well, or \
                     remove it, so that the new profile is made first."
                ),
            }),
        }
    }
}

/// Stock's generated name, unless EKS reserves that.
pub fn generated_name(logical_id: &str, request_id: &str) -> String {
    physical_id::generate(stem(logical_id), request_id, LONGEST_GENERATED_NAME)
}

pub fn generated_prefix(logical_id: &str) -> String {
    physical_id::generated_prefix(stem(logical_id), LONGEST_GENERATED_NAME)
}

fn stem(logical_id: &str) -> &str {
    if logical_id == "eks" || logical_id.starts_with("eks-") { "profile" } else { logical_id }
}
