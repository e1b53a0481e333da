//! `KubernetesPatch`: a change to an object that something else owns, with a patch that undoes it.

mod body;
mod marks;
mod patcher;
mod spec;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::Parsed;
use eks_cfn_provider::text::digest;
use eks_cfn_provider::{Action, Context, Request, Result};
use serde_json::Value;

use crate::api::Api;
use crate::claims::Claim;
use crate::connection::Connections;
use patcher::{Patcher, Unmarked};
use spec::Spec;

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
    patcher.apply(&spec, old.filter(|_| same_object), request).await?;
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
