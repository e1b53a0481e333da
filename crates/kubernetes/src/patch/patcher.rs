//! Applies and undoes a patch on one object, together with its mark.

use eks_cfn_provider::text::{digest, now};
use eks_cfn_provider::{Action, Error, Request, Result};
use serde_json::Value;

use super::body::{Kind, Patch};
use super::marks::{self, Mark, Marks};
use super::spec::Spec;
use crate::api::{Api, ApiResult};
use crate::claims::spares_predecessor;
use crate::discovery::each;
use crate::reference::Located;

/// Not the manifests' field manager, whose next apply would remove the patched fields.
const OPTIONS: &str = "fieldManager=eks-cfn-patch";

const STOCK_MANAGER: &str = "kubectl-patch";

/// What shows that a patch is in force when the object has no mark of it, as after stock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmarked {
    /// Nothing does.
    Never,
    /// The object's content.
    IfItShows,
    /// The properties alone.
    Always,
}

/// One resource's dealings with one object.
pub struct Patcher<'a> {
    api: &'a Api,
    me: &'a str,
    object: Located,
}

impl<'a> Patcher<'a> {
    pub fn new(api: &'a Api, me: &'a str, object: Located, specs: [Option<&Spec>; 2]) -> Self {
        for patch in specs
            .into_iter()
            .flatten()
            .flat_map(|spec| [&spec.apply, &spec.restore])
            .filter(|_| object.is_secret())
        {
            patch.values().for_each(|value| crate::redact::learn_values(&mut api.secrets(), value));
        }
        Self { api, me, object }
    }

    pub async fn apply(&self, spec: &Spec, old: Option<&Spec>, request: &Request) -> Result<()> {
        let cx = self.api.cx();
        cx.doing(format!("patching {}", self.object));
        // EKS makes its default objects shortly after a cluster turns ACTIVE.
        let (mut appearing, mut backoff) = (cx.within(cx.polls(5)).backoff(), cx.backoff());
        loop {
            let Some(live) = self.object.get(self.api).await? else {
                if appearing.pause().await {
                    continue;
                }
                return Err(Error::new(format!(
                    "{} does not exist, so it cannot be patched. Check ResourceName and \
                     ResourceNamespace, or depend on the resource that makes it.",
                    self.object
                )));
            };
            match self.try_apply(spec, old, request, &live).await? {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) if error.is_stale() && backoff.pause().await => {}
                Err(error) if error.status == 415 => {
                    return Err(error
                        .during(format_args!("patch {}", self.object))
                        .and("A custom resource needs PatchType merge or json."));
                }
                Err(error) => return Err(error.during(format_args!("patch {}", self.object))),
            }
        }
    }

    /// Returns whether the new patch is now in force. If not, the old one has just been undone.
    async fn try_apply(
        &self,
        spec: &Spec,
        old: Option<&Spec>,
        request: &Request,
        live: &Value,
    ) -> Result<ApiResult<bool>> {
        let creation =
            matches!(request.action, Action::Create).then(|| digest(&request.request_id, 8));
        let (mut marks, digest) = (Marks::read(live)?, spec.apply.digest());
        let old_digest = old.map(|old| old.apply.digest());
        let own = marks.resources.get(self.me).cloned();
        let own =
            own.filter(|own| own.is_current(creation.as_deref(), &digest, old_digest.as_deref()));

        let mut outdated = old.filter(|old| old.apply != spec.apply);
        if let Some(old) = outdated {
            let in_force = self.is_in_force(&old.apply, own.as_ref(), live).await;
            let shared = marks.sharing(self.me, &old.apply.digest()).next().is_some();
            outdated = outdated.filter(|_| in_force && !shared);
        }
        let shared = marks.sharing(self.me, &digest).next().is_some();
        let in_force = self.is_in_force(&spec.apply, own.as_ref(), live).await;
        let joins = own.is_none() && creation.is_some() && !shared && in_force;
        // Other patches are sent again, which repairs drift. A JSON patch may not apply a second time.
        let has_effect =
            spec.apply.kind != Kind::Json || outdated.is_some() || !(shared || in_force);
        let forward = if has_effect { spec.apply.clone() } else { Patch::empty() };

        let mut mark = Mark {
            patch: Some(digest),
            joined: own.as_ref().and_then(|own| own.joined).or(joins.then(now)),
            creation: creation.or(own.and_then(|own| own.creation)),
        };
        let patch = match outdated.map(|old| (old, old.restore.then(&forward, live))) {
            None => forward,
            Some((_, Some(both))) => both,
            Some((old, None)) => {
                mark.patch = None;
                old.restore.clone()
            }
        };
        let finishes = mark.patch.is_some();
        marks.resources.insert(self.me.to_owned(), mark);
        Ok(self.write(&patch, &marks, live).await.map(|()| finishes))
    }

    pub async fn undo(&self, spec: &Spec, unmarked: Unmarked) -> Result<()> {
        let cx = self.api.cx();
        cx.doing(format!("restoring {}", self.object));
        let mut backoff = cx.backoff();
        while let Some(live) = self.object.get(self.api).await? {
            let (mut marks, digest) = (Marks::read(&live)?, spec.apply.digest());
            let own = marks.resources.remove(self.me);
            let in_force = match &own {
                Some(own) => own.patch.is_some(),
                None => {
                    unmarked == Unmarked::Always
                        || unmarked == Unmarked::IfItShows && self.shows(&spec.apply, &live).await
                }
            };
            if !in_force {
                break;
            }
            let mut spared = None;
            for successor in marks.sharing(self.me, &digest) {
                // An unmarked resource is the one that its successor found there. Now it is gone.
                successor.joined = own.as_ref().and_then(|own| own.joined.or(successor.joined));
                spared = Some("another resource applies the same patch");
            }
            if let (None, Some(since)) = (spared, own.and_then(|own| own.joined)) {
                spared = spares_predecessor(cx, since).await;
            }
            if spec.restore.is_cumulative()
                || spared.is_some() && marks.sharing(self.me, &digest).next().is_none()
            {
                // Without this, a repeated Delete would look like that of an unmarked resource.
                marks.resources.insert(self.me.to_owned(), Mark::default());
            }
            let mut result = self
                .write(
                    &if spared.is_some() { Patch::empty() } else { spec.restore.clone() },
                    &marks,
                    &live,
                )
                .await;
            if result.as_ref().is_err_and(|error| error.is_rejection())
                && (spec.restore.shows_in(&live) || !spec.apply.shows_in(&live))
            {
                // Nothing is left to undo.
                result = self.write(&Patch::empty(), &marks, &live).await;
            }
            match result {
                Err(error) if error.is_stale() && backoff.pause().await => continue,
                result => {
                    result.map_err(|error| error.during(format_args!("restore {}", self.object)))?
                }
            }
            spared.iter().for_each(|why| {
                cx.warn(format!("The patch on {} was not undone: {why}.", self.object))
            });
            break;
        }
        Ok(())
    }

    /// By this resource's mark if it has one, and otherwise by the object's content.
    async fn is_in_force(&self, patch: &Patch, own: Option<&Mark>, live: &Value) -> bool {
        match own {
            Some(own) => own.patch == Some(patch.digest()),
            None => self.shows(patch, live).await,
        }
    }

    /// Whether `live` looks as if `patch` had been applied. The server respells some values, such
    /// as a quantity, so where stock has patched the object a dry run decides.
    async fn shows(&self, patch: &Patch, live: &Value) -> bool {
        if patch.shows_in(live) {
            return true;
        }
        if !each(&live["metadata"]["managedFields"]).any(|it| it["manager"] == STOCK_MANAGER) {
            return false;
        }
        let path = format!("{}?{OPTIONS}&dryRun=All", self.object.path);
        let patched = self.api.patch(&path, patch.content_type(), &patch.body).await;
        patched.is_ok_and(|patched| content(patched) == content(live.clone()))
    }

    async fn write(&self, patch: &Patch, marks: &Marks, live: &Value) -> ApiResult<()> {
        let body = patch.with_annotation(marks::ANNOTATION, marks.annotation(), live);
        let result = self
            .api
            .patch(&format!("{}?{OPTIONS}", self.object.path), patch.content_type(), &body)
            .await;
        match result {
            // A JSON patch is evaluated before its resource version is, so a lost reply can look like a refusal.
            Err(mut error) if error.is_rejection() && patch.kind == Kind::Json => {
                let now = self.api.get(&self.object.path).await?.unwrap_or_default();
                if now["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"] {
                    error.status = 409;
                }
                Err(error)
            }
            result => result.map(drop),
        }
    }
}

/// An object without what controllers and the server change by themselves.
fn content(mut object: Value) -> Value {
    object["status"] = Value::Null;
    for field in ["generation", "managedFields", "resourceVersion"] {
        object["metadata"][field] = Value::Null;
    }
    object
}
