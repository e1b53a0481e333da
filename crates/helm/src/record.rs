//! The Secret beside a release that holds its claims and its lock.
//!
//! Helm rewrites and prunes its own Secrets, and has none before an install, so they cannot serve.

use eks_cfn_kubernetes::api::{Api, ApiResult, MERGE_PATCH};
use eks_cfn_kubernetes::claims::{self, Claim, Claims};
use eks_cfn_provider::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::spec::Release;

const ANNOTATION: &str = "eks-cfn/release";
const VERSION: u32 = 1;

/// No Lambda function runs longer, so no helm that stock started does.
const LONGEST_RUN_MS: i64 = 900_000;

/// Who is working on the release. Times are in milliseconds since the epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    /// Names one delivery of one request.
    pub holder: String,
    /// When it lapses unless it is renewed. Never after the holder's deadline.
    pub until: i64,
}

/// A deployment that succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applied {
    pub request: String,
    /// A digest of the resource's identity and properties.
    pub properties: String,
    pub revision: u32,
}

/// All that the record holds besides the claims.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<Lock>,
    /// The last two deployments, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<Applied>,
    /// The digest of the properties that helm was last started with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<String>,
    /// The first revision whose [strays](crate::strays) may still be there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unswept: Option<u32>,
}

/// What keeps a request from taking the lock.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Another invocation holds it, and is alive.
    Holder,
    /// A helm that takes no lock, such as stock's, may be running for this many more seconds.
    Stranger(i64),
}

impl State {
    /// What `holder` must wait for, given when a pending revision was begun.
    pub fn obstacle(&self, holder: &str, pending_since: Option<i64>, now: i64) -> Option<Obstacle> {
        if self.lock.as_ref().is_some_and(|lock| lock.holder != holder && now < lock.until) {
            return Some(Obstacle::Holder);
        }
        let since = pending_since?;
        let is_orphan = self.lock.as_ref().is_some_and(|lock| since <= lock.until);
        let left = since + LONGEST_RUN_MS - now;
        (!is_orphan && left > 0).then_some(Obstacle::Stranger(left / 1000))
    }

    /// Adds a deployment, keeping the one that a rollback would return to.
    pub fn remember(&mut self, applied: Applied) {
        let previous = self.applied.pop();
        self.applied = previous.into_iter().chain([applied]).collect();
    }
}

/// A release's record, as it was read and as it is to be written.
pub struct Record {
    pub release: Release,
    pub claims: Claims,
    pub state: State,
    /// The Secret, or null.
    live: Value,
}

impl Record {
    pub async fn read(api: &Api, release: &Release, me: &Claim) -> Result<Self> {
        let live = api.get(&path(release)).await;
        let live = live
            .map_err(|error| error.during(format_args!("read the record of {release}")))?
            .unwrap_or_default();
        let state = match live["metadata"]["annotations"][ANNOTATION]
            .as_str()
            .map(serde_json::from_str::<State>)
        {
            None => State { version: VERSION, ..State::default() },
            Some(Ok(state)) if state.version == VERSION => state,
            Some(_) => {
                return Err(Error::new(format!(
                    "The annotation {ANNOTATION} on Secret {}/{} is damaged or comes from a newer \
                     eks-cfn. Upgrade the handler, or remove the annotation.",
                    release.namespace,
                    name(release)
                )));
            }
        };
        Ok(Self { release: release.clone(), claims: Claims::read(&live, me)?, state, live })
    }

    /// Whether the Secret exists.
    pub fn is_stored(&self) -> bool {
        !self.live.is_null()
    }

    /// Makes the next write replace `newer`.
    pub fn rebase(&mut self, newer: Self) {
        self.live = newer.live;
    }

    /// Stores the record, provided that nobody else has since it was read. One with neither a claim
    /// nor a lock is removed.
    pub async fn write(&mut self, api: &Api) -> ApiResult<()> {
        let (held, path) = (self.claims.annotation(), path(&self.release));
        if held.is_none() && self.state.lock.is_none() {
            if self.is_stored() {
                api.delete(&path, &self.live).await?;
            }
            self.live = Value::Null;
            return Ok(());
        }
        let mut annotations = json!({ANNOTATION: json!(self.state).to_string()});
        if held.is_some() || self.is_stored() {
            annotations[claims::ANNOTATION] = json!(held);
        }
        self.live = if self.is_stored() {
            let metadata = json!({"resourceVersion": self.live["metadata"]["resourceVersion"], "annotations": annotations});
            api.patch(&path, MERGE_PATCH, &json!({"metadata": metadata})).await?
        } else {
            let labels = json!({"app.kubernetes.io/managed-by": "eks-cfn"});
            let metadata =
                json!({"name": name(&self.release), "labels": labels, "annotations": annotations});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "eks-cfn/release", "metadata": metadata});
            api.create(&self.release.secrets_path(), &secret).await?
        };
        Ok(())
    }
}

/// The name of the Secret that holds the record of `release`.
pub fn name(release: &Release) -> String {
    format!("eks-cfn.release.{}", release.name)
}

fn path(release: &Release) -> String {
    format!("{}/{}", release.secrets_path(), name(release))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locked_until(until: i64) -> State {
        State { lock: Some(Lock { holder: "other".into(), until }), ..State::default() }
    }

    #[test]
    fn a_live_holder_is_waited_for_and_a_dead_ones_revision_is_not() {
        assert_eq!(locked_until(5000).obstacle("me", Some(1000), 4000), Some(Obstacle::Holder));
        assert_eq!(locked_until(5000).obstacle("me", Some(1000), 6000), None);
        assert_eq!(locked_until(5000).obstacle("other", None, 4000), None);
    }

    #[test]
    fn a_strangers_revision_is_waited_for_as_long_as_a_lambda_can_run() {
        assert_eq!(State::default().obstacle("me", Some(0), 60_000), Some(Obstacle::Stranger(840)));
        assert_eq!(State::default().obstacle("me", Some(0), 900_000), None);
        assert_eq!(
            locked_until(5000).obstacle("me", Some(9000), 9000),
            Some(Obstacle::Stranger(900))
        );
    }
}
