//! Recognises the Update that takes a failed replacement back, whose answer is the old cluster.

use aws_sdk_eks::types::{Cluster, ClusterStatus};
use eks_cfn_provider::aws::Fault;
use eks_cfn_provider::{Action, Progress, Request, Result};

use super::config::Config;
use super::journal::Journal;
use super::plan::{Direction, Live, plan};
use super::update::observe;
use crate::eks::{self, Eks};
use crate::owner::{self, Owner};
use crate::{attributes, tags};

/// Whether an Update that names the existing `cluster` returns to it.
pub async fn is_named(eks: &Eks, request: &Request, cluster: &Cluster) -> Result<bool> {
    let Action::Update { id, old } = &request.action else { return Ok(false) };
    let (old, new) = (Config::read(old), Config::read(&request.properties));
    if eks.cx.rolling_back().await.is_none() {
        let is_related = match eks.cluster(id).await {
            Ok(Some(successor)) => predecessor(&successor).as_deref() == cluster.name(),
            // It was never made, or the rollback has already narrowed stock's role to the old name.
            _ => Owner::read(&tags::from_sdk(cluster.tags())).is_some(),
        };
        if !is_related {
            return Ok(false);
        }
    }
    may_return(eks, request, cluster, &old, &new).await
}

/// The cluster that `successor` was to replace, if an Update without a name returns to it.
pub async fn to_unnamed(
    eks: &Eks,
    request: &Request,
    successor: &Cluster,
    live: &Live,
    old: &Config,
    new: &Config,
) -> Result<Option<Progress>> {
    let Some(name) = predecessor(successor).filter(|_| new.name.is_none()) else { return Ok(None) };
    // No deployment has succeeded with a cluster that never worked.
    let never_worked = matches!(
        successor.status(),
        Some(ClusterStatus::Creating | ClusterStatus::Pending | ClusterStatus::Failed)
    );
    // Removing a name keeps the cluster, unless that name is what the failed Update made it for.
    let undoes_naming = old.name.is_some()
        && Journal::read(&live.tags).is_none()
        && eks.cx.rolling_back().await == Some(true);
    if !never_worked
        && !undoes_naming
        && plan(old, new, live, Direction::Forward).replacement.is_none()
    {
        return Ok(None);
    }
    let earlier = match eks.cluster(&name).await {
        Ok(Some(earlier)) => earlier,
        Err(error) if never_worked || error.fault != Fault::Denied => return Err(error.into()),
        _ => return Ok(None),
    };
    let returns = never_worked || may_return(eks, request, &earlier, old, new).await?;
    Ok(returns.then(|| attributes::answer(&name, &earlier)))
}

/// Where a rollback is not certain, the Update may be a deliberate revert. `earlier` must then be
/// all that it asks for, since nothing will be changed.
async fn may_return(
    eks: &Eks,
    request: &Request,
    earlier: &Cluster,
    old: &Config,
    new: &Config,
) -> Result<bool> {
    let name = earlier.name().unwrap_or_default();
    if earlier.status() == Some(&ClusterStatus::Deleting)
        || owner::stranger(&tags::from_sdk(earlier.tags()), request).is_some()
    {
        return Ok(false);
    }
    if let Some(rolling_back) = eks.cx.rolling_back().await {
        return Ok(rolling_back);
    }
    let left = plan(old, new, &observe(eks, name, earlier, old, new).await?, Direction::Forward);
    let fits = left.replacement.is_none()
        && left.refusals.is_empty()
        && left.steps.is_empty()
        && left.tags.is_empty();
    if fits {
        eks.cx.warn(format!(
            "This resource returns to its earlier cluster {name}, which still exists."
        ));
    }
    Ok(fits)
}

/// The cluster that `cluster` was made to replace, if that was a moment ago.
pub fn predecessor(cluster: &Cluster) -> Option<String> {
    owner::predecessor(&tags::from_sdk(cluster.tags()), eks::millis(cluster.created_at()))
}
