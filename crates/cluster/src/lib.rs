//! EKS clusters, Fargate profiles and cluster attributes as custom resources.
//!
//! Every step looks at what is live and does the next thing, so a poll needs no memory and any
//! event may be repeated.

mod attributes;
mod cluster;
mod eks;
mod owner;
mod profile;
mod state;
mod tags;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::{Action, Answer, Context, Pending, Progress, Provider, Request, Result};
use serde_json::Value;

use state::State;

const CLUSTER: &str = "Custom::AWSCDK-EKS-Cluster";
const PROFILE: &str = "Custom::AWSCDK-EKS-FargateProfile";
const ATTRIBUTES: &str = "Custom::EKS-ClusterAttributes";

/// The provider of both cluster functions.
pub struct Clusters;

impl Provider for Clusters {
    async fn start(&self, request: &Request, cx: &Context) -> Result<Progress> {
        step(request, None, cx).await
    }

    async fn poll(&self, request: &Request, pending: &Pending, cx: &Context) -> Result<Progress> {
        step(request, State::read(request, pending), cx).await
    }
}

async fn step(request: &Request, state: Option<State>, cx: &Context) -> Result<Progress> {
    match request.resource_type.as_str() {
        CLUSTER => Box::pin(cluster::step(request, state, cx)).await,
        PROFILE => Box::pin(profile::step(request, state, cx)).await,
        ATTRIBUTES => Box::pin(attributes::step(request, cx)).await,
        _ if matches!(request.action, Action::Delete { .. }) && request.was_never_created() => {
            Ok(done())
        }
        _ => Err(request.unknown_type(&[CLUSTER, PROFILE, ATTRIBUTES])),
    }
}

/// A success with nothing to report.
fn done() -> Progress {
    Progress::Done(Answer::default())
}

/// What the change from `old` to `new` properties would do. `None` if the type is not this crate's.
pub fn preview(resource_type: &str, old: Option<&Value>, new: Option<&Value>) -> Option<Preview> {
    match resource_type {
        CLUSTER => Some(cluster::preview(old, new)),
        PROFILE => Some(profile::preview(old, new)),
        ATTRIBUTES => Some(attributes::preview(new)),
        _ => None,
    }
}
