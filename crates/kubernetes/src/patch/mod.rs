//! `KubernetesPatch`: a change to an object that something else owns, with a patch that undoes it.

mod body;
mod marks;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::text::{digest, now};
use eks_cfn_provider::{Action, Context, Error, Request, Result};
use serde_json::Value;

use crate::api::{Api, ApiResult};
use crate::claims::{Claim, spares_predecessor};
use crate::connection::{Connections, Target};
use crate::reference::{Located, Reference};
use body::{Kind, Patch};
use marks::{Mark, Marks};

/// Not the manifests' field manager, whose next apply would remove the patched fields.
const OPTIONS: &str = "fieldManager=eks-cfn-patch";

struct Spec {
    target: Target,
    object: Reference,
    apply: Patch,
    restore: Patch,
}

impl Spec {
    fn parse(properties: &Value) -> Parsed<Self> {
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
    fn parse_known(properties: &Value) -> Parsed<Self> {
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

/// What shows that a patch is in force when the object has no mark of it, as after stock.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unmarked {
    /// Nothing does.
    Never,
    /// The object's content.
    IfItShows,
    /// The properties alone.
    Always,
}

pub async fn handle(connections: &Connections, request: &Request, cx: &Context) -> Result<()> {
    let me = &digest(&Claim::of(request).key(), 16);
    let old = match &request.action {
        Action::Create => None,
        Action::Update { old, .. } => Spec::parse_known(old).ok(),
        Action::Delete { .. } => {
            let never_created = request.was_never_created();
            return match Spec::parse_known(&request.properties) {
                Err(_) if never_created => Ok(()),
                spec => {
                    undo(
                        connections,
                        cx,
                        me,
                        &spec?,
                        if never_created { Unmarked::Never } else { Unmarked::Always },
                    )
                    .await
                }
            };
        }
    };
    match put(connections, cx, me, request, old.as_ref()).await {
        Err(error)
            if old.is_some() && !error.is_no_access() && cx.rolling_back().await == Some(true) =>
        {
            cx.warn(
                error
                    .and("The object is left as it is, so that the rollback can finish.")
                    .to_string(),
            );
            Ok(())
        }
        result => result,
    }
}

/// Puts the patch in force, and undoes the `old` one.
async fn put(
    connections: &Connections,
    cx: &Context,
    me: &str,
    request: &Request,
    old: Option<&Spec>,
) -> Result<()> {
    let spec = request.read(cx, Spec::parse)?;
    let api = &connections.open(cx, &spec.target).await?;
    let object = spec.object.locate(api).await?;
    let same_object = match old.filter(|old| old.target.cluster == spec.target.cluster) {
        Some(old) if old.object != spec.object => {
            old.object.find(api).await?.is_some_and(|it| it.identity == object.identity)
        }
        old => old.is_some(),
    };
    let patcher = Patcher::new(api, me, object, [Some(&spec), old]);
    patcher.apply(&spec, old.filter(|_| same_object), old.is_some()).await?;
    match old.filter(|_| !same_object) {
        Some(old) if old.target.cluster != spec.target.cluster => {
            // A replaced cluster is soon deleted, and often already out of this role's reach.
            if let Err(error) = undo(connections, cx, me, old, Unmarked::IfItShows).await {
                cx.warn(format!(
                    "The patch stays behind on cluster {}: {error}",
                    old.target.cluster
                ));
            }
            Ok(())
        }
        Some(old) => undo_in(api, me, old, Unmarked::IfItShows).await,
        None => Ok(()),
    }
}

async fn undo(
    connections: &Connections,
    cx: &Context,
    me: &str,
    spec: &Spec,
    unmarked: Unmarked,
) -> Result<()> {
    match connections.open_if_exists(cx, &spec.target).await? {
        Some(api) => undo_in(&api, me, spec, unmarked).await,
        None => Ok(()),
    }
}

async fn undo_in(api: &Api, me: &str, spec: &Spec, unmarked: Unmarked) -> Result<()> {
    match spec.object.find(api).await? {
        Some(object) => {
            Patcher::new(api, me, object, [Some(spec), None]).undo(spec, unmarked).await
        }
        None => Ok(()),
    }
}

/// One resource's dealings with one object.
struct Patcher<'a> {
    api: &'a Api,
    me: &'a str,
    object: Located,
}

impl<'a> Patcher<'a> {
    fn new(api: &'a Api, me: &'a str, object: Located, specs: [Option<&Spec>; 2]) -> Self {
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

    async fn apply(&self, spec: &Spec, old: Option<&Spec>, is_update: bool) -> Result<()> {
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
                    "{} does not exist, so it cannot be patched. Check ResourceName and ResourceNamespace, or depend \
                     on the resource that makes it.",
                    self.object
                )));
            };
            match self.try_apply(spec, old, is_update, &live).await? {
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
        is_update: bool,
        live: &Value,
    ) -> Result<ApiResult<bool>> {
        let (mut marks, digest) = (Marks::read(live)?, spec.apply.digest());
        let own = marks.resources.get(self.me).cloned();
        let in_force = |spec: &Spec| match &own {
            Some(own) => own.patch == Some(spec.apply.digest()),
            None => is_update && spec.apply.shows_in(live),
        };
        let outdated = old.filter(|old| old.apply != spec.apply && in_force(old));
        let outdated =
            outdated.filter(|old| marks.sharing(self.me, &old.apply.digest()).next().is_none());
        let shared = marks.sharing(self.me, &digest).next().is_some();
        let joins = own.is_none() && !is_update && !shared && spec.apply.shows_in(live);
        // Other patches are sent again, which repairs drift. A JSON patch may not apply a second time.
        let has_effect = spec.apply.kind != Kind::Json
            || outdated.is_some()
            || !(shared || joins || in_force(spec));
        let forward = if has_effect { spec.apply.clone() } else { Patch::empty() };

        let mut mark = Mark {
            patch: Some(digest),
            joined: own.and_then(|own| own.joined).or(joins.then(now)),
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

    async fn undo(&self, spec: &Spec, unmarked: Unmarked) -> Result<()> {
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
                        || unmarked == Unmarked::IfItShows && spec.apply.shows_in(&live)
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

pub fn preview(old: Option<&Value>, new: Option<&Value>) -> Parsed<Preview> {
    let (old, new) =
        (old.and_then(|old| Spec::parse_known(old).ok()), new.map(Spec::parse).transpose()?);
    let mut preview = Preview::default();
    let replaced = |old: &Spec| {
        new.as_ref().is_none_or(|new| new.object != old.object || new.apply != old.apply)
    };
    if let Some(old) = old.filter(replaced) {
        preview.step(format!("undo the patch on {}", old.object));
    }
    if let Some(new) = new {
        preview.step(format!("patch {}", new.object));
    }
    Ok(preview)
}
