//! Waits for objects to become ready.

use std::time::Duration;

use eks_cfn_provider::{Error, Result};
use serde_json::Value;

use super::stages::{Applied, concurrently, first_error};
use crate::api::Api;
use crate::diagnosis::{Unready, explain};
use crate::readiness::{Readiness, assess};

/// The server lists a kind a moment after its CRD is established.
pub const DISCOVERY_LAG: Duration = Duration::from_secs(3);

/// With several API servers, a CRD is established after five seconds.
const ESTABLISHING: Duration = Duration::from_secs(60);

/// Time kept for reading events once the wait is over.
const DIAGNOSIS: Duration = Duration::from_secs(5);

/// A wait that failed.
pub struct NotReady<'a, 'b> {
    pub error: Error,
    /// The objects that it failed on.
    pub objects: Vec<&'a Applied<'b>>,
}

/// Waits until a CRD is established.
pub async fn established(api: &Api, crd: &Applied<'_>) -> Result<()> {
    ready(api, std::slice::from_ref(crd), Some(ESTABLISHING)).await.map_err(|failure| failure.error)
}

/// Waits until all `objects` are ready, one has failed, or `timeout` or the invocation is over.
pub async fn ready<'a, 'b>(
    api: &Api,
    objects: &'a [Applied<'b>],
    timeout: Option<Duration>,
) -> Result<(), NotReady<'a, 'b>> {
    let available = api.cx().remaining() - DIAGNOSIS.min(api.cx().remaining() / 5);
    let limit = timeout.map_or(available, |timeout| timeout.min(available));
    let mut backoff = api.cx().within(limit).backoff();
    let mut waiting: Vec<&Applied<'_>> =
        objects.iter().filter(|object| !object.trace.uid.is_empty()).collect();
    loop {
        let looks = concurrently(waiting.clone(), |object| Box::pin(look(api, object))).await;
        let looks =
            first_error(looks).map_err(|error| NotReady { error, objects: waiting.clone() })?;
        let mut unready: Vec<_> =
            waiting.into_iter().zip(looks).filter_map(|(it, look)| Some((it, look?))).collect();
        let has_failed = unready.iter().any(|(_, (failed, _))| *failed);
        unready.retain(|(_, (failed, _))| *failed || !has_failed);
        let (objects, details): (Vec<_>, Vec<_>) =
            unready.into_iter().map(|(it, (_, detail))| (it, detail)).unzip();
        let Some(first) = objects.first() else { return Ok(()) };
        api.cx().doing(format!("waiting for {} to be ready", first.name.describe(&first.resource)));
        if has_failed || !backoff.pause().await {
            let verdict = if has_failed {
                "Failed".to_owned()
            } else {
                format!("Not ready after {:.0} seconds", limit.as_secs_f32())
            };
            return Err(NotReady {
                error: Error::new(format!("{verdict}: {}", explain(api, &details).await)),
                objects,
            });
        }
        waiting = objects;
    }
}

/// `None` if the object is ready, and otherwise whether it has failed for good.
async fn look(api: &Api, object: &Applied<'_>) -> Result<Option<(bool, Unready)>> {
    let what = object.name.describe(&object.resource);
    let live = api.get(&object.name.path(&object.resource)).await;
    let live: Value = match live.map_err(|error| error.during(format_args!("read {what}")))? {
        Some(live) => live,
        None => {
            return Err(Error::new(format!("{what} was deleted before it was seen to be ready.")));
        }
    };
    Ok(match assess(&live) {
        Readiness::Ready => None,
        Readiness::Pending(why) => Some((false, Unready { object: live, why })),
        Readiness::Failed(why) => Some((true, Unready { object: live, why })),
    })
}
