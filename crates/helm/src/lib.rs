//! Helm releases as custom resources, and the provider that serves all kubectl resource types.

mod archive;
mod budget;
mod chart;
mod credentials;
mod deploy;
mod failure;
mod handler;
mod history;
mod identity;
mod lease;
mod outlook;
mod program;
mod reach;
mod record;
mod remove;
mod source;
mod spec;
mod strays;
mod task;
mod unready;

use eks_cfn_kubernetes::Declarations;
use eks_cfn_kubernetes::connection::Connections;
use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::{Action, Answer, Context, Progress, Provider, Request, Result};
use serde_json::Value;

const CHART: &str = "Custom::AWSCDK-EKS-HelmChart";

/// The provider of charts, manifests, patches and object values.
#[derive(Default)]
pub struct Kubectl {
    connections: Connections,
}

impl Provider for Kubectl {
    async fn start(&self, request: &Request, cx: &Context) -> Result<Progress> {
        if request.resource_type == CHART {
            return Box::pin(handler::handle(&self.connections, request, cx))
                .await
                .map(Progress::Done);
        }
        let is_delete = matches!(request.action, Action::Delete { .. });
        match eks_cfn_kubernetes::handle(&self.connections, request, cx).await {
            Some(answer) => answer.map(Progress::Done),
            // Its Create was refused here, and the rollback must be able to finish.
            None if is_delete && request.was_never_created() => {
                Ok(Progress::Done(Answer::default()))
            }
            None => Err(request.unknown_type(
                &eks_cfn_kubernetes::TYPES.into_iter().chain([CHART]).collect::<Vec<_>>(),
            )),
        }
    }
}

/// What the change from `old` to `new` properties would do. `None` if [`Kubectl`] does not serve the type.
pub fn preview(
    resource_type: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    declared: &Declarations,
) -> Option<Preview> {
    match resource_type {
        CHART => Some(outlook::preview(old, new)),
        _ => eks_cfn_kubernetes::preview(resource_type, old, new, declared),
    }
}
