//! Makes a cluster, once.

use std::time::Duration;

use aws_sdk_eks::types::{Cluster, ClusterStatus};
use eks_cfn_provider::aws::Fault;
use eks_cfn_provider::physical_id::CREATE_UNFINISHED;
use eks_cfn_provider::{Error, Progress, Request, Result};

use super::calls;
use super::config::Config;
use super::way_back;
use crate::eks::{self, Eks};
use crate::owner::{self, Owner};
use crate::state::{Creating, State, age, refuse_if_cancelled};
use crate::{attributes, tags};

/// A poll cannot know that an earlier poll's call was accepted. But no cluster is made and deleted
/// again this soon, so within this time an absent cluster is one that was never made.
const LATEST_CALL: Duration = Duration::from_secs(300);

/// A new cluster can take a moment to show.
const APPEARANCE: Duration = Duration::from_secs(10);

/// Keeps trying within this invocation for as long as it can, so that polls rarely have to create.
pub async fn start(
    eks: &Eks,
    request: &Request,
    config: &Config,
    mut state: Creating,
) -> Result<Progress> {
    let mut backoff =
        eks.cx.within(eks.cx.polls(15).min(eks.cx.remaining().mul_f32(0.8))).backoff();
    let mut seen_free = config.name.is_none();
    loop {
        match attempt(eks, request, config, &mut state, &mut seen_free).await? {
            Some(progress) => return Ok(progress),
            None if backoff.pause().await => {}
            None => return Ok(waiting(request, state, seen_free)),
        }
    }
}

pub async fn poll(
    eks: &Eks,
    request: &Request,
    config: &Config,
    mut state: Creating,
) -> Result<Progress> {
    if !state.accepted && eks.cluster(&state.name).await?.is_none() {
        refuse_if_cancelled(&eks.cx, request, &state.name).await?;
    }
    let mut seen_free = config.name.is_none();
    let progress = attempt(eks, request, config, &mut state, &mut seen_free).await?;
    Ok(progress.unwrap_or_else(|| waiting(request, state, seen_free)))
}

/// While nothing is made, a replacement keeps the old id, and a name is reported only if it was seen to be free.
fn waiting(request: &Request, state: Creating, seen_free: bool) -> Progress {
    let unmade =
        request.physical_id().unwrap_or(if seen_free { &state.name } else { CREATE_UNFINISHED });
    let id = if state.accepted { &state.name } else { unmade }.to_owned();
    State::Creating(state).pending(&id)
}

/// `None` means that it must be tried again.
async fn attempt(
    eks: &Eks,
    request: &Request,
    config: &Config,
    state: &mut Creating,
    seen_free: &mut bool,
) -> Result<Option<Progress>> {
    let (cx, name) = (&eks.cx, state.name.clone());
    match eks.cluster(&name).await {
        Ok(Some(cluster)) => return follow(eks, request, state, &cluster).await.map(Some),
        Ok(None) => *seen_free = true,
        Err(error) if error.fault == Fault::Transient => return Ok(retrying(eks, error.into())),
        Err(error) => return Err(error.into()),
    }
    if state.accepted {
        let gone =
            Error::new(format!("The cluster {name} was deleted while it was being created."));
        return if age(state.since) < APPEARANCE.min(cx.polls(3)) { Ok(None) } else { Err(gone) };
    }
    if age(state.since) > LATEST_CALL.max(eks.propagation_time()) {
        return Err(Error::new(format!(
            "The cluster {name} does not exist: EKS kept turning the call away, or it was deleted \
             again."
        )));
    }

    let mut owner = Owner::of(request);
    owner.declared = Some(config.declared());
    let mut tags = config.tags.clone().unwrap_or_default();
    tags.insert(owner::TAG.to_owned(), owner.value());
    cx.doing(format!("creating cluster {name}"));
    // If this call is cut off, the Delete that follows looks for the owner tag.
    cx.hold(Some(request.physical_id().unwrap_or(CREATE_UNFINISHED)));
    match calls::create(eks, &name, &config.settings, tags, &eks::request_token(request, "create"))
        .await
    {
        Ok(()) => {
            cx.doing(format!("waiting for cluster {name} to become ACTIVE"));
            let accepted = Creating { accepted: true, ..Creating::new(name.clone()) };
            Ok(Some(State::Creating(accepted).pending(&name)))
        }
        // The next look says whether the call took effect, or whose cluster is in the way.
        Err(error) if eks::is_uncertain(&error) || eks::is_in_use(&error) => {
            Ok(retrying(eks, error.into()))
        }
        Err(error) if eks::is_propagation(&error) && age(state.since) < eks.propagation_time() => {
            Ok(retrying(eks, error.into()))
        }
        Err(error) => {
            cx.hold(None);
            Err(error.into())
        }
    }
}

fn retrying(eks: &Eks, error: Error) -> Option<Progress> {
    eks.cx.doing(format!("retrying: {error}"));
    None
}

/// Reports on a cluster that has the name.
async fn follow(
    eks: &Eks,
    request: &Request,
    state: &Creating,
    cluster: &Cluster,
) -> Result<Progress> {
    let (cx, name) = (&eks.cx, state.name.as_str());
    let owner = Owner::read(&tags::from_sdk(cluster.tags()));
    if !owner.as_ref().map_or(state.accepted, |owner| owner.is_request(request)) {
        cx.hold(None);
        if way_back::is_named(eks, request, cluster).await? {
            return Ok(attributes::answer(name, cluster));
        }
        let whose = match owner {
            _ if cluster.status() == Some(&ClusterStatus::Deleting) => "is still being deleted",
            Some(owner) if owner.is_resource_of(request) => {
                "was made by this resource in an earlier deployment"
            }
            _ => "is not this resource's",
        };
        return Err(Error::new(format!(
            "A cluster named {name} already exists and {whose}. It was left alone. Choose another \
             Config.name, or deploy again once it is gone."
        )));
    }
    cx.hold(Some(name));
    match cluster.status() {
        Some(ClusterStatus::Active | ClusterStatus::Updating) => {
            Ok(attributes::answer(name, cluster))
        }
        Some(ClusterStatus::Deleting) => Err(Error::new(format!(
            "The cluster {name} is being deleted, so it cannot be created."
        ))),
        Some(ClusterStatus::Failed) => {
            let issues = cluster.health().map(|health| health.issues()).unwrap_or_default();
            let issues = eks::issues(
                issues
                    .iter()
                    .map(|issue| (issue.code().map(|code| code.as_str()), issue.message())),
            );
            Err(Error::new(format!(
                "The cluster {name} ended in status FAILED. {issues}. Delete it if the rollback \
                 leaves it behind."
            )))
        }
        _ => {
            cx.doing(format!("waiting for cluster {name} to become ACTIVE"));
            Ok(State::Creating(Creating { accepted: true, ..state.clone() }).pending(name))
        }
    }
}
