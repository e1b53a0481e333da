//! Makes a Fargate profile. EKS works on one per cluster at a time, so this may have to wait its turn.

use aws_sdk_eks::types::{FargateProfile, FargateProfileSelector, FargateProfileStatus};
use eks_cfn_provider::aws::{AwsError, Fault};
use eks_cfn_provider::physical_id::CREATE_UNFINISHED;
use eks_cfn_provider::{Error, Progress, Request, Result};

use super::spec::Spec;
use super::{answer, describe, issues};
use crate::eks::{self, Eks};
use crate::owner::{self, Owner};
use crate::state::{Creating, State, age, refuse_if_cancelled};
use crate::tags::Tags;

/// `is_poll` says that an earlier step has seen the name free.
pub async fn advance(
    eks: &Eks,
    request: &Request,
    spec: &Spec,
    mut state: Creating,
    is_poll: bool,
) -> Result<Progress> {
    let (cx, name) = (&eks.cx, state.name.clone());
    let wait = |state: Creating, activity: String| {
        cx.doing(activity);
        Ok(State::Creating(state).pending(&name))
    };
    match describe(eks, &spec.cluster, &name).await {
        Ok(Some(profile)) => return follow(eks, request, spec, state, &profile, is_poll),
        Ok(None) if state.accepted && age(state.since) >= cx.polls(3) => {
            return Err(Error::new(format!(
                "The Fargate profile {name} was deleted while it was being created."
            )));
        }
        Ok(None) if state.accepted => {
            return wait(state, format!("waiting for Fargate profile {name} to appear"));
        }
        Ok(None) => {}
        Err(error) if error.fault == Fault::Transient && !is_poll => {
            return Ok(
                State::Creating(state).pending(request.physical_id().unwrap_or(CREATE_UNFINISHED))
            );
        }
        Err(error) => return Err(error.into()),
    }
    if is_poll {
        refuse_if_cancelled(cx, request, &name).await?;
    }

    cx.hold(Some(request.physical_id().unwrap_or(CREATE_UNFINISHED)));
    let mut tags = spec.tags.clone();
    tags.insert(owner::TAG.to_owned(), Owner::of(request).value());
    let mut result = call(eks, request, spec, &name, tags).await;
    if spec.tags.is_empty()
        && result.as_ref().is_err_and(|error| {
            error.fault == Fault::Denied && error.message.contains("TagResource")
        })
    {
        // A role that sufficed for stock must suffice here, so the owner tag is given up.
        result = call(eks, request, spec, &name, Tags::new()).await;
    }
    match result {
        Ok(()) => {
            state = Creating { accepted: true, ..Creating::new(name.clone()) };
            wait(state, format!("waiting for Fargate profile {name} to become ACTIVE"))
        }
        Err(error) if eks::is_in_use(&error) => match describe(eks, &spec.cluster, &name).await {
            Ok(Some(profile)) => follow(eks, request, spec, state, &profile, true),
            _ => wait(
                state,
                format!("waiting for cluster {} to be free: {}", spec.cluster, error.message),
            ),
        },
        Err(error)
            if eks::is_uncertain(&error)
                || eks::is_propagation(&error) && age(state.since) < eks.propagation_time() =>
        {
            wait(state, format!("retrying: {}", Error::from(error)))
        }
        Err(error) if error.fault == Fault::NotFound => {
            cx.hold(None);
            let error = Error::no_access(format!(
                "The cluster {} does not exist. Check Config.clusterName.",
                spec.cluster
            ));
            match request.physical_id() {
                Some(id) if cx.rolling_back().await == Some(true) => {
                    cx.warn(
                        error
                            .and("The profile is left out, so that the rollback can finish.")
                            .to_string(),
                    );
                    Ok(answer(id, &FargateProfile::builder().build()))
                }
                _ => Err(error),
            }
        }
        Err(error) => {
            cx.hold(None);
            Err(error.into())
        }
    }
}

async fn call(
    eks: &Eks,
    request: &Request,
    spec: &Spec,
    name: &str,
    tags: Tags,
) -> Result<(), AwsError> {
    let unless_empty = |map: &Tags| (!map.is_empty()).then(|| map.clone().into_iter().collect());
    let selectors = spec.selectors.iter().map(|(namespace, labels)| {
        FargateProfileSelector::builder()
            .namespace(namespace)
            .set_labels(unless_empty(labels))
            .build()
    });
    let call = eks
        .client
        .create_fargate_profile()
        .cluster_name(&spec.cluster)
        .fargate_profile_name(name)
        .pod_execution_role_arn(&spec.role)
        .set_selectors(Some(selectors.collect()))
        .set_subnets((!spec.subnets.is_empty()).then(|| spec.subnets.iter().cloned().collect()))
        .set_tags(unless_empty(&tags))
        .client_request_token(eks::request_token(
            request,
            &format!("create with {} tags", tags.len()),
        ));
    eks.call("eks:CreateFargateProfile", || call.clone().send()).await.map(drop)
}

/// Reports on a profile that has the name.
fn follow(
    eks: &Eks,
    request: &Request,
    spec: &Spec,
    state: Creating,
    profile: &FargateProfile,
    was_free: bool,
) -> Result<Progress> {
    let (name, live) = (state.name.clone(), Spec::of(profile));
    let is_new = eks::millis(profile.created_at())
        .is_some_and(|created| created.unsigned_abs() / 1000 + 5 >= state.since);
    let is_ours = match Owner::read(&live.tags) {
        Some(owner) => owner.is_request(request),
        None => {
            state.accepted
                || spec.name.is_none()
                || was_free && is_new && spec.difference(&live).is_none()
        }
    };
    if !is_ours {
        eks.cx.hold(None);
        return Err(Error::new(format!(
            "A Fargate profile named {name} already exists on cluster {}. It was left alone. \
             Choose another Config.fargateProfileName, or deploy again once it is gone.",
            spec.cluster
        )));
    }
    eks.cx.hold(Some(&name));
    match profile.status() {
        Some(FargateProfileStatus::Active) => Ok(answer(&name, profile)),
        Some(
            status @ (FargateProfileStatus::CreateFailed
            | FargateProfileStatus::Deleting
            | FargateProfileStatus::DeleteFailed),
        ) => Err(Error::new(format!(
            "The Fargate profile {name} ended in status {status}. {}.",
            issues(profile)
        ))),
        _ => {
            eks.cx.doing(format!("waiting for Fargate profile {name} to become ACTIVE"));
            Ok(State::Creating(Creating { accepted: true, ..state }).pending(&name))
        }
    }
}
