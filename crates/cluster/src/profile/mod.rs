//! `Custom::AWSCDK-EKS-FargateProfile`.

mod create;
mod delete;
mod spec;

use aws_sdk_eks::types::{FargateProfile, FargateProfileStatus};
use eks_cfn_provider::aws::{AwsError, Fault, payload};
use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::{Action, Answer, Context, Error, Progress, Request, Result};
use serde_json::Value;

use crate::eks::{self, Eks};
use crate::owner;
use crate::state::{Creating, State, Updating};
use spec::{Change, Spec};

pub async fn step(request: &Request, state: Option<State>, cx: &Context) -> Result<Progress> {
    if let Action::Delete { id } = &request.action {
        return delete::step(request, id, state, cx).await;
    }
    let new = request.read(cx, Spec::parse)?;
    let eks = &Eks::open(cx, &request.properties).await?;
    match (&request.action, state) {
        (_, Some(State::Creating(state))) => create::advance(eks, request, &new, state, true).await,
        (Action::Update { id, old }, _) => {
            match update(eks, request, id, Spec::parse_known(old).ok(), &new).await {
                Err(error) if error.is_transient() => {
                    Ok(State::Updating(Updating::default()).pending(id))
                }
                result => result,
            }
        }
        _ => begin_creating(eks, request, &new).await,
    }
}

async fn begin_creating(eks: &Eks, request: &Request, new: &Spec) -> Result<Progress> {
    let name = new
        .name
        .clone()
        .unwrap_or_else(|| spec::generated_name(&request.logical_id, &request.request_id));
    create::advance(eks, request, new, Creating::new(name), false).await
}

async fn update(
    eks: &Eks,
    request: &Request,
    id: &str,
    old: Option<Spec>,
    new: &Spec,
) -> Result<Progress> {
    let left = old.as_ref().map(|old| &old.cluster).filter(|cluster| **cluster != new.cluster);
    if let Some(left) = left.filter(|_| new.name.as_deref() == Some(id)) {
        eks.cx.warn(format!(
            "The name {id} is the same on both clusters, so CloudFormation will not delete the \
             profile on {left}. If it exists, run `aws eks delete-fargate-profile --cluster-name \
             {left} --fargate-profile-name {id}`."
        ));
    }
    let profile = describe(eks, &new.cluster, id)
        .await?
        .filter(|it| it.status() != Some(&FargateProfileStatus::Deleting));
    let successor = match left {
        Some(left) => describe(eks, left, id).await.unwrap_or_default(),
        None => profile.clone(),
    };
    if let Some(successor) = successor
        && let Some(answer) = way_back(eks, request, &successor, new).await?
    {
        return Ok(answer);
    }
    // The profile is not on this cluster: the resource has moved, or someone deleted it.
    let Some(profile) = profile else { return begin_creating(eks, request, new).await };
    let live = Spec::of(&profile);
    let is_foreign = owner::stranger(&live.tags, request).is_some()
        || left.is_some() && new.difference(&live).is_some();
    if is_foreign {
        return begin_creating(eks, request, new).await;
    }
    if profile.status() == Some(&FargateProfileStatus::Creating) {
        eks.cx.doing(format!("waiting for Fargate profile {id} to become ACTIVE"));
        return Ok(State::Updating(Updating::default()).pending(id));
    }
    // Against unreadable old properties, everything counts as changed.
    let old = old.unwrap_or_default();
    match new.change(&old, &live) {
        Change::Replace(_) => return begin_creating(eks, request, new).await,
        Change::Refuse(refusal) if eks.cx.rolling_back().await == Some(true) => {
            eks.cx.warn(refusal.reason)
        }
        Change::Refuse(refusal) => return Err(Error::new(refusal.reason)),
        Change::Retag(changes) => {
            match eks.retag(profile.fargate_profile_arn().unwrap_or_default(), &changes).await {
                // Stock's role for a named cluster may make profiles but not tag them.
                Err(error) if error.fault == Fault::Denied && new.name.is_none() => {
                    return begin_creating(eks, request, new).await;
                }
                result => result?,
            }
        }
    }
    if new.subnets.is_empty() && old.subnets == live.subnets && !old.subnets.is_empty() {
        eks.cx.warn(format!(
            "Config.subnets was removed. The profile {id} keeps its subnets until it is replaced."
        ));
    }
    Ok(answer(id, &profile))
}

/// The profile that `successor` was to replace, if this Update takes that replacement back.
async fn way_back(
    eks: &Eks,
    request: &Request,
    successor: &FargateProfile,
    new: &Spec,
) -> Result<Option<Progress>> {
    let fits = |profile: &FargateProfile| {
        let live = Spec::of(profile);
        profile.status() == Some(&FargateProfileStatus::Active)
            && live.cluster == new.cluster
            && (new.name.is_none() || new.name == live.name)
            && new.difference(&live).is_none()
            && owner::stranger(&live.tags, request).is_none()
    };
    let name = owner::predecessor(&Spec::of(successor).tags, eks::millis(successor.created_at()));
    let Some(name) = name.filter(|_| !fits(successor)) else { return Ok(None) };
    let Some(earlier) = describe(eks, &new.cluster, &name).await?.filter(fits) else {
        return Ok(None);
    };
    // It may be a deliberate revert, whose tags would not be applied.
    let tags = Spec::of(&earlier).tags;
    let has_tags = new.tags.iter().all(|(key, value)| tags.get(key) == Some(value));
    Ok(eks.cx.rolling_back().await.unwrap_or(has_tags).then(|| answer(&name, &earlier)))
}

async fn describe(
    eks: &Eks,
    cluster: &str,
    name: &str,
) -> Result<Option<FargateProfile>, AwsError> {
    let call =
        eks.client.describe_fargate_profile().cluster_name(cluster).fargate_profile_name(name);
    let describe = || async { payload(call.clone().send().await?.fargate_profile) };
    eks::if_found(eks.call("eks:DescribeFargateProfile", describe).await)
}

fn answer(name: &str, profile: &FargateProfile) -> Progress {
    let data = [(
        "fargateProfileArn".to_owned(),
        profile.fargate_profile_arn().unwrap_or_default().to_owned(),
    )]
    .into();
    Progress::Done(Answer { physical_id: Some(name.to_owned()), data, no_echo: false })
}

fn issues(profile: &FargateProfile) -> String {
    let issues = profile.health().map(|health| health.issues()).unwrap_or_default();
    eks::issues(
        issues.iter().map(|issue| (issue.code().map(|code| code.as_str()), issue.message())),
    )
}

pub fn preview(old: Option<&Value>, new: Option<&Value>) -> Preview {
    let named = |spec: &Spec| {
        format!("Fargate profile {}", spec.name.as_deref().unwrap_or("with a generated name"))
    };
    let replace = |why, new: &Spec| Preview {
        replacement: Some(why),
        ..Preview::of(format!("create {}", named(new)))
    };
    match (old.and_then(|old| Spec::parse(old).ok()), new.map(Spec::parse)) {
        (_, Some(Err(problem))) => Preview::invalid([problem]),
        (None, None) => Preview::default(),
        (Some(old), None) => Preview::of(format!("delete {}", named(&old))),
        (None, Some(Ok(new))) => Preview::of(format!("create {}", named(&new))),
        (Some(old), Some(Ok(new))) if old.cluster != new.cluster => {
            replace("Config.clusterName changes".to_owned(), &new)
        }
        (Some(old), Some(Ok(new))) => match new.change(&old, &old) {
            Change::Replace(why) => replace(why, &new),
            Change::Refuse(refusal) => Preview { refusals: vec![refusal], ..Preview::default() },
            Change::Retag(changes) if changes.is_empty() => Preview::default(),
            Change::Retag(changes) => Preview::of(changes.to_string()),
        },
    }
}
