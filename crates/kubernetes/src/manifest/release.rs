//! Drops this resource's claim on one object, and deletes the object with the last claim.

use std::collections::BTreeSet;

use eks_cfn_provider::text::{list, shorten};
use eks_cfn_provider::{Error, Result};
use serde_json::{Value, json};

use super::object::{Name, Object};
use super::{shared_map, write};
use crate::api::{Api, ApiResult, FIELD_MANAGER, MERGE_PATCH};
use crate::aws_auth;
use crate::claims::{Claim, Claims, Fate, Proof, spares_predecessor};
use crate::discovery::{Discovery, Resource, each, text};

/// The API server refuses to delete these.
const PERMANENT_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

/// An object to let go of.
#[derive(Clone)]
pub struct Leaving<'a> {
    pub name: &'a Name,
    /// What was declared for it, where that is at hand.
    pub object: Option<&'a Object>,
}

/// Why objects are let go of.
pub enum Purpose<'a> {
    /// The resource is being deleted, or its Create undone.
    Delete,
    /// They have left the manifest. The rest, whose ids and namespaces are given, must not be harmed.
    Prune { uids: &'a BTreeSet<String>, namespaces: &'a BTreeSet<&'a str> },
    /// They have left a manifest that has no `PruneLabel`, so they stay.
    Abandon { uids: &'a BTreeSet<String> },
}

/// The terms on which one request lets go of objects.
pub struct Releaser<'a> {
    pub api: &'a Api,
    pub discovery: &'a Discovery,
    pub me: &'a Claim,
    pub proof: Proof,
    pub purpose: Purpose<'a>,
}

/// A deleted object that finalizers keep around.
pub struct Lingering {
    pub path: String,
    pub what: String,
    pub uid: Value,
}

impl Releaser<'_> {
    pub async fn release(&self, leaving: &Leaving<'_>) -> Result<Option<Lingering>> {
        let name = leaving.name;
        // A kind that the server no longer has cannot have objects.
        let Some(resource) =
            self.discovery.find_any_version(self.api, &name.api_version, &name.kind).await?
        else {
            return Ok(None);
        };
        let (path, what) = (name.path(&resource), name.describe(&resource));
        let mut backoff = self.api.cx().backoff();
        loop {
            let live = self
                .api
                .get(&path)
                .await
                .map_err(|error| error.during(format_args!("read {what}")))?;
            let Some(live) = live.filter(|live| !self.is_still_declared(live)) else {
                return Ok(None);
            };
            match self.attempt(leaving, &path, &what, &live).await? {
                Ok(lingers) => {
                    return Ok(lingers.then(|| Lingering {
                        path,
                        what,
                        uid: live["metadata"]["uid"].clone(),
                    }));
                }
                Err(error) if error.is_stale() && backoff.pause().await => {}
                Err(error) => return Err(error.during(format_args!("remove {what}"))),
            }
        }
    }

    /// One object can have two names, as when a cluster-wide one is written with a namespace.
    fn is_still_declared(&self, live: &Value) -> bool {
        match self.purpose {
            Purpose::Delete => false,
            Purpose::Prune { uids, .. } | Purpose::Abandon { uids } => {
                uids.contains(text(&live["metadata"]["uid"]))
            }
        }
    }

    /// Returns whether the object was deleted but lingers.
    async fn attempt(
        &self,
        leaving: &Leaving<'_>,
        path: &str,
        what: &str,
        live: &Value,
    ) -> Result<ApiResult<bool>> {
        let mut me = self.me.clone();
        me.labels.extend(leaving.object.iter().flat_map(|object| object.labels.clone()));
        let found = Claims::read(live, &me)?;
        let mut claims = found.clone();
        let abandons = matches!(self.purpose, Purpose::Abandon { .. });
        let kept_because = match claims.release(&me, self.proof) {
            Fate::NotOurs => return Ok(Ok(false)),
            _ if abandons || self.proof == Proof::ThisRequest && claims.has_silent_holder() => {
                Some(None)
            }
            Fate::Held(holders) => Some(Some(format!("it is still held by {holders}"))),
            Fate::Inherited { since } => {
                spares_predecessor(self.api.cx(), since).await.map(|why| Some(why.to_owned()))
            }
            Fate::Free => None,
        };
        let kept_because = match kept_because {
            None => {
                claims.disinherit();
                self.must_stay(leaving.name, live).await?.map(Some)
            }
            kept => kept,
        };

        let mut patch = write::release(&claims, found.labels(), live);
        let mut stays = kept_because.is_some();
        if leaving.name.is_aws_auth() && !abandons {
            let mut held =
                shared_map::held(&me, &found, leaving.object.map(Object::body).as_ref(), live);
            if claims.has_silent_holder() {
                held = found.own(&me).map(|own| &held - &own.inherited).unwrap_or_default();
            }
            let data = shared_map::data(&me, &claims, &held, None, live)?;
            stays |= !aws_auth::is_empty(&data);
            if live["data"].as_object().is_some_and(|present| *present != data) {
                patch.get_or_insert(json!({}))["data"] = shared_map::patch(data, live);
            }
        }
        if !stays {
            return Ok(self.api.delete(path, live).await);
        }
        if let Some(mut patch) = patch {
            write::pin(&mut patch, live);
            if let Err(error) = self
                .api
                .patch(&format!("{path}?fieldManager={FIELD_MANAGER}"), MERGE_PATCH, &patch)
                .await
            {
                return Ok(Err(error));
            }
        }
        if let Some(Some(why)) = kept_because {
            self.api.cx().warn(format!("{what} was not deleted: {why}."));
        }
        Ok(Ok(false))
    }

    /// Why an object that nobody holds must stay all the same.
    async fn must_stay(&self, name: &Name, live: &Value) -> Result<Option<String>> {
        let why = match &self.purpose {
            _ if name.is_namespace() && PERMANENT_NAMESPACES.contains(&name.name.as_str()) => {
                "Kubernetes needs it"
            }
            Purpose::Prune { namespaces, .. }
                if name.is_namespace() && namespaces.contains(name.name.as_str()) =>
            {
                "the manifest still declares objects in it"
            }
            Purpose::Prune { .. } if name.is_crd() && self.has_instances(live).await? => {
                "it still has instances, which would go with it"
            }
            _ => return Ok(None),
        };
        Ok(Some(why.to_owned()))
    }

    async fn has_instances(&self, crd: &Value) -> Result<bool> {
        let spec = &crd["spec"];
        // With no version served there is no way to look, so there may be some.
        let Some(version) = each(&spec["versions"]).find(|version| version["served"] == true)
        else {
            return Ok(true);
        };
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        let resource = Resource {
            api_version,
            plural: text(&spec["names"]["plural"]).to_owned(),
            ..Resource::default()
        };
        let found = self.api.get(&format!("{}?limit=1", resource.collection(""))).await;
        let found = found.map_err(|error| {
            error.during(format_args!("list the {} before pruning their CRD", resource.plural))
        })?;
        Ok(found.is_some_and(|list| each(&list["items"]).next().is_some()))
    }
}

impl Lingering {
    /// Waits until the object is gone. Finalizers are never removed: load balancers and volumes depend on them.
    pub async fn wait(&self, api: &Api) -> Result<()> {
        api.cx().doing(format!("waiting for {} to be deleted", self.what));
        let mut backoff = api.cx().within(api.cx().remaining().mul_f32(0.95)).backoff();
        loop {
            let live = api
                .get(&self.path)
                .await
                .map_err(|error| error.during(format_args!("read {}", self.what)))?;
            let Some(live) = live.filter(|live| live["metadata"]["uid"] == self.uid) else {
                return Ok(());
            };
            if !backoff.pause().await {
                return Err(Error::new(format!(
                    "{} was not gone in time: {}",
                    self.what,
                    blockers(&live)
                )));
            }
        }
    }
}

/// What keeps a deleted object around, with the cure.
pub fn blockers(live: &Value) -> String {
    let finalizers =
        each(&live["metadata"]["finalizers"]).chain(each(&live["spec"]["finalizers"])).map(text);
    let mut blockers = match list(finalizers, 5).as_str() {
        "" => "its grace period has not ended.".to_owned(),
        finalizers => format!(
            "it waits for the finalizers {finalizers}. Check that their controllers are running."
        ),
    };
    // A namespace says what is left inside it.
    for condition in each(&live["status"]["conditions"])
        .filter(|it| live["kind"] == "Namespace" && it["status"] == "True")
    {
        blockers = format!("{blockers} {}.", shorten(text(&condition["message"]), 300));
    }
    blockers
}
