//! What there should be and what there is, in the same terms.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_cfn_sandbox::aws::Aws;
use eks_cfn_sandbox::kubernetes::Admin;
use eks_cfn_tests::block_on;
use serde_json::{Value, json};

use crate::blueprint::{
    Blueprint, FOREIGN, FOREIGN_VALUES, Kind, Part, SECRET, foreign_value, namespace, value_key,
};

/// Begins the name of the Secret that holds a release's claims. It counts as part of the release.
const RELEASE_RECORD: &str = "eks-cfn.release.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Cluster,
    Profile,
    ConfigMap,
    Secret,
    /// A key added to the foreign ConfigMap.
    Patch,
    Release,
}

/// A thing, by what a blueprint knows of it: its cluster's generation, its sort and a label. The
/// foreign cluster's generation is 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub u32, pub Sort, pub String);

/// Things, each with the content that it should have.
pub type Wanted = BTreeMap<Id, Value>;

/// A thing that exists.
#[derive(Debug)]
pub struct Found {
    pub id: Id,
    /// What a message would call it.
    pub name: String,
    /// Differs if it was deleted and made again. Null where that cannot be told.
    pub uid: Value,
    pub content: Value,
}

/// What the stack does not own: a cluster, and a ConfigMap in the cluster of this generation.
pub fn foreign(generation: u32) -> Wanted {
    Wanted::from([
        (cluster_id(0), settings(false, false, &Value::Null, "ACTIVE")),
        (Id(generation, Sort::ConfigMap, FOREIGN.to_owned()), foreign_data(generation)),
    ])
}

pub fn foreign_data(generation: u32) -> Value {
    let mut data = json!({});
    for key in (0..FOREIGN_VALUES).map(value_key) {
        data[key.as_str()] = json!(foreign_value(generation, &key));
    }
    data
}

/// All that a blueprint asks for, apart from the cluster's one-way settings.
pub fn declared(blueprint: &Blueprint) -> Wanted {
    let cluster = &blueprint.cluster;
    let content =
        settings(cluster.audited, cluster.private, &json!(cluster.tag.to_string()), "ACTIVE");
    let mut wanted = Wanted::from([(cluster_id(cluster.generation), content)]);
    wanted.extend(blueprint.parts.iter().flat_map(|part| declared_by(part, cluster.generation)));
    wanted
}

pub fn declared_by(part: &Part, generation: u32) -> Wanted {
    let lasting = |sort: Sort| Id(generation, sort, part.lasting_name());
    let passing = |sort: Sort| Id(generation, sort, part.passing_name());
    let revision = part.revision.to_string();
    match part.kind {
        Kind::Manifest | Kind::File => Wanted::from([
            (lasting(Sort::ConfigMap), json!({"revision": revision})),
            (passing(Sort::Secret), json!({"password": STANDARD.encode(SECRET)})),
        ]),
        Kind::Chart => Wanted::from([
            (lasting(Sort::ConfigMap), json!({"revision": revision})),
            (lasting(Sort::Release), Value::Null),
        ]),
        Kind::Patch => Wanted::from([(lasting(Sort::Patch), json!(revision))]),
        Kind::NamedProfile | Kind::UnnamedProfile => {
            Wanted::from([(passing(Sort::Profile), json!("ACTIVE"))])
        }
        Kind::Value | Kind::Attributes => Wanted::new(),
    }
}

pub fn cluster_id(generation: u32) -> Id {
    Id(generation, Sort::Cluster, String::new())
}

/// Every cluster, and what is on and in the one of generation `home`. What another cluster holds
/// shares that cluster's fate.
pub fn take(aws: &Aws, admin: &Admin, seed: u64, home: u32) -> Vec<Found> {
    let mut found = Vec::new();
    for live in aws.clusters().iter().filter_map(|name| aws.cluster(name)) {
        let cluster = cluster(&live);
        if cluster.id == cluster_id(home) {
            found.extend(profiles(aws, &cluster.name, home));
        }
        found.push(cluster);
    }
    let list = |plural: &str| {
        let path = format!("/api/v1/namespaces/{}/{plural}", namespace(seed, home));
        block_on(admin.list(&path)).expect("the list should succeed")
    };
    for live in list("configmaps") {
        found.extend(config_map(&live, home));
    }
    let mut releases = BTreeSet::new();
    for live in list("secrets") {
        if live["type"] == "helm.sh/release.v1" {
            releases.insert(text(&live["metadata"]["labels"]["name"]).to_owned());
        } else if let Some(name) = text(&live["metadata"]["name"]).strip_prefix(RELEASE_RECORD) {
            releases.insert(name.to_owned());
        } else {
            found.push(object(&live, home, Sort::Secret));
        }
    }
    for name in releases {
        let id = Id(home, Sort::Release, name.clone());
        found.push(Found { id, name, uid: Value::Null, content: Value::Null });
    }
    found
}

fn cluster(live: &Value) -> Found {
    let suffix = text(&live["roleArn"]).rsplit('-').next().unwrap_or_default();
    let audited = each(&live["logging"]["clusterLogging"])
        .any(|entry| entry["enabled"] == true && each(&entry["types"]).any(|it| *it == "audit"));
    let private = live["resourcesVpcConfig"]["endpointPrivateAccess"] == true;
    Found {
        id: cluster_id(suffix.parse().unwrap_or(0)),
        name: text(&live["name"]).to_owned(),
        uid: live["resourcesVpcConfig"]["clusterSecurityGroupId"].clone(),
        content: settings(audited, private, &live["tags"]["revision"], text(&live["status"])),
    }
}

fn settings(audited: bool, private: bool, tag: &Value, status: &str) -> Value {
    json!({"audited": audited, "private": private, "tag": tag, "status": status})
}

fn profiles(aws: &Aws, cluster: &str, generation: u32) -> Vec<Found> {
    let describe = |name: String| {
        let live = aws.profile(cluster, &name)?;
        let label = text(&live["selectors"][0]["namespace"]).to_owned();
        Some(Found {
            id: Id(generation, Sort::Profile, label),
            name,
            uid: live["fargateProfileArn"].clone(),
            content: live["status"].clone(),
        })
    };
    aws.profiles(cluster).into_iter().filter_map(describe).collect()
}

/// The ConfigMap, and each patch in it as a thing of its own.
fn config_map(live: &Value, generation: u32) -> Vec<Found> {
    let mut map = object(live, generation, Sort::ConfigMap);
    let mut found = Vec::new();
    for (key, value) in live["data"].as_object().into_iter().flatten() {
        if key.starts_with("patch")
            && let Some(data) = map.content.as_object_mut()
        {
            data.remove(key);
            let id = Id(generation, Sort::Patch, key.clone());
            let name = map.name.clone();
            found.push(Found { id, name, uid: Value::Null, content: value.clone() });
        }
    }
    found.push(map);
    found
}

fn object(live: &Value, generation: u32, sort: Sort) -> Found {
    let name = text(&live["metadata"]["name"]).to_owned();
    Found {
        id: Id(generation, sort, name.clone()),
        name,
        uid: live["metadata"]["uid"].clone(),
        content: live["data"].clone(),
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
