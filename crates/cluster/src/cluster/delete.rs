//! Deletes a cluster, and no other.

use std::time::Duration;

use aws_sdk_eks::types::{Cluster, ClusterStatus};
use eks_cfn_provider::aws::{AwsError, Fault};
use eks_cfn_provider::text::now;
use eks_cfn_provider::{Context, Error, Progress, Request, Result, physical_id};

use super::config::{Config, LONGEST_NAME, is_valid_name};
use crate::eks::{self, Eks};
use crate::owner::{self, Owner};
use crate::state::{Deleting, State, age};
use crate::{done, tags};

pub async fn step(
    request: &Request,
    id: &str,
    config: &Config,
    state: Option<State>,
    cx: &Context,
) -> Result<Progress> {
    let is_real = config.name.as_deref() == Some(id)
        || !request.was_never_created() && is_valid_name(id, LONGEST_NAME);
    if !is_real && !config.problems.is_empty() {
        return Ok(done());
    }
    let mut state = match state {
        Some(State::Deleting(state)) => state,
        _ => Deleting {
            name: if is_real { id.to_owned() } else { String::new() },
            since: now(),
            created: None,
        },
    };
    match advance(request, config, &mut state, cx).await {
        Ok(true) => Ok(done()),
        Ok(false) => Ok(State::Deleting(state).pending(id)),
        Err(error) if error.is_transient() => {
            cx.doing(format!("retrying: {error}"));
            Ok(State::Deleting(state).pending(id))
        }
        Err(error) if error.is_no_access() && is_real => Err(error.and(format_args!(
            "The cluster {id} may be left behind. The role needs eks:DescribeCluster and \
             eks:DeleteCluster on it, also after a rename; or run `aws eks delete-cluster --name \
             {id}`."
        ))),
        Err(error) => Err(error),
    }
}

/// Returns whether nothing is left to do.
async fn advance(
    request: &Request,
    config: &Config,
    state: &mut Deleting,
    cx: &Context,
) -> Result<bool> {
    let eks = &Eks::open(cx, &request.properties).await?;
    if state.name.is_empty() {
        let Some(name) = find_cancelled(eks, request, config).await? else { return Ok(true) };
        state.name = name;
    }
    let name = state.name.as_str();
    let Some(cluster) = eks.cluster(name).await? else { return Ok(true) };
    let created = eks::millis(cluster.created_at());
    if state.created.is_some() && state.created != created {
        return Ok(true);
    }
    state.created = created;
    if let Some(stranger) = owner::stranger(&tags::from_sdk(cluster.tags()), request) {
        cx.warn(format!("The cluster {name} was not deleted: it belongs to {stranger}."));
        return Ok(true);
    }
    cx.doing(format!("waiting for cluster {name} to be deleted"));
    if cluster.status() == Some(&ClusterStatus::Deleting) {
        return Ok(false);
    }
    if cluster.deletion_protection() == Some(true) {
        return Err(Error::new(format!(
            "The cluster {name} has deletion protection. Deploy with Config.deletionProtection \
             false, or run `aws eks update-cluster-config --name {name} \
             --no-deletion-protection`, then delete again."
        )));
    }
    let is_busy = cluster.status() != Some(&ClusterStatus::Active)
        && cluster.status() != Some(&ClusterStatus::Failed);
    match eks::if_found(
        eks.call("eks:DeleteCluster", || eks.client.delete_cluster().name(name).send()).await,
    ) {
        Ok(accepted) => Ok(accepted.is_none()),
        Err(error)
            if has_dependents(&error)
                && age(state.since) >= cx.polls(200).max(Duration::from_secs(5)) =>
        {
            Err(Error::from(error).and(format_args!(
                "The cluster {name} was not deleted. Delete its node groups, Fargate profiles and \
                 capabilities first."
            )))
        }
        Err(error) if eks::is_in_use(&error) || is_busy && error.fault == Fault::Refused => {
            cx.doing(format!("waiting until cluster {name} can be deleted: {}", error.message));
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

/// These get ten minutes, in case they are being deleted. An update gets as long as it takes.
fn has_dependents(error: &AwsError) -> bool {
    let message = error.message.to_lowercase();
    ["nodegroup", "node group", "fargate", "capabilit"]
        .iter()
        .any(|dependent| message.contains(dependent))
}

/// The cluster that a cancelled Create made. An invented id is never sent to EKS.
async fn find_cancelled(eks: &Eks, request: &Request, config: &Config) -> Result<Option<String>> {
    let prefix = physical_id::generated_prefix(&request.logical_id, LONGEST_NAME);
    // The Create may be running at this very moment.
    let mut backoff = eks.cx.within(eks.cx.polls(4).min(eks.cx.remaining() / 2)).backoff();
    loop {
        let names = match &config.name {
            Some(name) => vec![name.clone()],
            None => match names_beginning(eks, &prefix).await {
                Err(error) if error.fault == Fault::Denied => {
                    eks.cx.warn(format!(
                        "A cluster whose name begins with {prefix} may be left behind by the \
                         cancelled Create. Finding it needs the permission eks:ListClusters."
                    ));
                    return Ok(None);
                }
                names => names?,
            },
        };
        let mut ours = Vec::new();
        for name in names {
            ours.extend(
                eks.cluster(&name)
                    .await?
                    .filter(|it| is_made_by(it, request))
                    .map(|it| (eks::millis(it.created_at()), name)),
            );
        }
        // A cluster that was retained in an earlier life of this resource has the same tag.
        match ours.into_iter().max() {
            Some((created, name)) if owner::is_young(created) => return Ok(Some(name)),
            _ if backoff.pause().await => {}
            earlier => {
                earlier.iter().for_each(|(_, name)| {
                    eks.cx.warn(format!(
                        "The cluster {name} was kept: it is older than the cancelled Create."
                    ))
                });
                return Ok(None);
            }
        }
    }
}

fn is_made_by(cluster: &Cluster, request: &Request) -> bool {
    Owner::read(&tags::from_sdk(cluster.tags()))
        .is_some_and(|owner| owner.is_resource_of(request) && owner.replaces.is_none())
}

async fn names_beginning(eks: &Eks, prefix: &str) -> Result<Vec<String>, AwsError> {
    let (mut names, mut token) = (Vec::new(), None);
    loop {
        let page = eks
            .call("eks:ListClusters", || {
                eks.client.list_clusters().set_next_token(token.clone()).send()
            })
            .await?;
        names.extend(page.clusters().iter().filter(|name| name.starts_with(prefix)).cloned());
        token = page.next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(names);
        }
    }
}
