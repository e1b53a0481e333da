//! Works through a manifest stage by stage, the objects of a stage concurrently.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

use eks_cfn_provider::{Error, Result};
use futures::future::BoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};

use super::apply::{Applier, Task, Trace};
use super::object::{Identity, Name, Object};
use super::order;
use super::release::{Leaving, Releaser};
use super::wait;
use crate::api::Api;
use crate::discovery::{Discovery, Resource};

/// Enough to hide the round trips, and few enough for the server's priority and fairness limits.
const CONCURRENCY: usize = 16;

/// What the old properties named, with the declaration where it is at hand.
pub type Known<'a> = BTreeMap<Identity<'a>, Leaving<'a>>;

/// The objects that an inventory remembers or that properties declare.
pub fn known<'a>(remembered: &'a BTreeSet<Name>, declared: &'a [Object]) -> Known<'a> {
    let remembered = remembered.iter().map(|name| Leaving { name, object: None });
    let declared =
        declared.iter().map(|object| Leaving { name: &object.name, object: Some(object) });
    remembered.chain(declared).map(|leaving| (leaving.name.identity(), leaving)).collect()
}

/// An object that a request has tried to apply.
pub struct Applied<'a> {
    pub name: &'a Name,
    pub resource: Resource,
    pub trace: Trace,
}

/// Runs `work` on each item, a few at a time, keeping the order of the results.
pub async fn concurrently<'a, I, T>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> BoxFuture<'a, T>,
) -> Vec<T> {
    let (mut running, mut results) = (FuturesUnordered::new(), Vec::new());
    for (index, item) in items.into_iter().enumerate() {
        if running.len() == CONCURRENCY {
            results.extend(running.next().await);
        }
        running.push(futures::future::join(std::future::ready(index), work(item)));
    }
    while let Some(result) = running.next().await {
        results.push(result);
    }
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Applies `objects`, adding each one that it tried to `applied`.
///
/// An Update that is a rollback carries on past what cannot be changed back.
pub async fn apply<'a>(
    applier: &Applier<'_>,
    discovery: &Discovery,
    objects: &'a [Object],
    known: &Known<'_>,

    applied: &mut Vec<Applied<'a>>,
) -> Result<()> {
    let (api, failed) = (applier.api, &AtomicBool::new(false));
    // Every lookup that cannot depend on an earlier stage is made in one round trip.
    let versions: BTreeSet<&str> =
        objects.iter().map(|object| object.name.api_version.as_str()).collect();
    concurrently(Vec::from_iter(versions), |version| Box::pin(discovery.find(api, version, "")))
        .await;

    for stage in order::for_apply(objects, |object| &object.name) {
        api.cx().doing(format!(
            "applying {} {} and the rest of its stage",
            stage[0].name.kind, stage[0].name.name
        ));
        let results = concurrently(stage, |object: &'a Object| {
            Box::pin(async move {
                if failed.load(Ordering::Relaxed) {
                    return None;
                }
                let mut done = Applied {
                    name: &object.name,
                    resource: Resource::default(),
                    trace: Trace::default(),
                };
                let mut result = apply_one(applier, discovery, object, known, &mut done).await;
                if let Err(error) = &result
                    && applier.is_update
                    && excuse(api, error, done.trace.reverting).await
                {
                    result = Ok(());
                }
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                Some((done, result))
            })
        });
        let (done, results): (Vec<_>, Vec<_>) = results.await.into_iter().flatten().unzip();
        applied.extend(done);
        first_error(results)?;
    }
    Ok(())
}

async fn apply_one(
    applier: &Applier<'_>,
    discovery: &Discovery,
    object: &Object,
    known: &Known<'_>,
    done: &mut Applied<'_>,
) -> Result<()> {
    done.resource = locate(applier.api, discovery, &object.name).await?;
    let old = known.get(&object.name.identity());
    let task =
        Task { object, resource: done.resource.clone(), before: old.and_then(|old| old.object) };
    applier.apply(&task, &mut done.trace).await?;
    if object.name.is_crd() {
        wait::established(applier.api, done).await?;
    }
    Ok(())
}

/// Finds a kind, waiting a while for a CRD that this manifest or a neighbour has only just made.
async fn locate(api: &Api, discovery: &Discovery, name: &Name) -> Result<Resource> {
    let mut backoff = api.cx().within(api.cx().polls(10).max(wait::DISCOVERY_LAG)).backoff();
    loop {
        if let Some(resource) = discovery.find(api, &name.api_version, &name.kind).await? {
            return Ok(resource);
        }
        if !backoff.pause().await {
            return Err(Error::new(format!(
                "The cluster has no kind {} in {}, which {} needs. Check apiVersion and kind, or \
                 depend on the resource that installs its CRD.",
                name.kind, name.api_version, name.name
            )));
        }
        discovery.forget(&name.api_version);
    }
}

/// Turns `error` into a warning if it would stop a rollback. Where the stack cannot be asked,
/// `looks_like_rollback` decides. Lost access is never excused.
pub async fn excuse(api: &Api, error: &Error, looks_like_rollback: bool) -> bool {
    let excused =
        !error.is_no_access() && api.cx().rolling_back().await.unwrap_or(looks_like_rollback);
    if excused {
        api.cx().warn(
            error
                .clone()
                .and("This is left as it is, so that the rollback can finish.")
                .to_string(),
        );
    }
    excused
}

/// Lets go of objects in reverse order, each stage before the next, since an operator must outlive
/// the objects that it finalizes. Unless it `insists`, what lingers is named and left after a while.
pub async fn release(
    releaser: &Releaser<'_>,
    leaving: &[Leaving<'_>],
    insists: bool,
) -> Result<()> {
    let (api, cx) = (releaser.api, releaser.api.cx());
    let mut stages = order::for_removal(leaving, |leaving| leaving.name).into_iter().peekable();
    while let Some(stage) = stages.next() {
        cx.doing(format!(
            "removing {} {} and the rest of its stage",
            stage[0].name.kind, stage[0].name.name
        ));
        let lingering =
            first_error(concurrently(stage, |leaving| Box::pin(releaser.release(leaving))).await)?;
        if !insists && stages.peek().is_none() {
            break;
        }
        let api =
            &if insists { api.clone() } else { api.within(cx.polls(20).min(cx.remaining() / 3)) };
        let lingering: Vec<_> = lingering.iter().flatten().collect();
        match first_error(concurrently(lingering, |object| Box::pin(object.wait(api))).await) {
            Err(error) if !insists => cx.warn(error.to_string()),
            waited => drop(waited?),
        }
    }
    Ok(())
}

/// All values, or the first error with a count of the others.
pub fn first_error<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let others = results.iter().filter(|result| result.is_err()).count().saturating_sub(1);
    results.into_iter().collect::<Result<_>>().map_err(|error| match others {
        0 => error,
        _ => error.and(format_args!("Other objects that failed too: {others}.")),
    })
}
