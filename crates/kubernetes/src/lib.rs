//! Kubernetes manifests, patches and object values as custom resources.

pub mod api;
mod aws_auth;
pub mod claims;
pub mod connection;
pub mod diagnosis;
pub mod discovery;
pub mod document;
pub mod jsonpath;
mod managers;
mod manifest;
mod merge;
mod patch;
pub mod readiness;
mod redact;
mod reference;
pub mod s3;
mod value;

use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::{Answer, Context, Request, Result};
use serde_json::Value;

use connection::Connections;
pub use manifest::{Declarations, DeclaredObject, catch_up, declared_objects};

const MANIFEST: &str = "Custom::AWSCDK-EKS-KubernetesResource";
const PATCH: &str = "Custom::AWSCDK-EKS-KubernetesPatch";
const VALUE: &str = "Custom::AWSCDK-EKS-KubernetesObjectValue";

/// The resource types of this crate.
pub const TYPES: [&str; 3] = [MANIFEST, PATCH, VALUE];

/// Serves `request` to its end. `None` if its type is not among [`TYPES`].
///
/// The physical id never changes: a new one would make CloudFormation delete the live objects.
pub async fn handle(
    connections: &Connections,
    request: &Request,
    cx: &Context,
) -> Option<Result<Answer>> {
    Some(match request.resource_type.as_str() {
        MANIFEST => {
            Box::pin(manifest::handle(connections, request, cx)).await.map(|()| Answer::default())
        }
        PATCH => {
            Box::pin(patch::handle(connections, request, cx)).await.map(|()| Answer::default())
        }
        VALUE => Box::pin(value::handle(connections, request, cx)).await,
        _ => return None,
    })
}

/// What the change from `old` to `new` properties would do. `None` if the type is not among [`TYPES`].
pub fn preview(
    resource_type: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    declared: &Declarations,
) -> Option<Preview> {
    let preview = match resource_type {
        MANIFEST => manifest::preview(old, new, declared),
        PATCH => patch::preview(old, new),
        VALUE => value::preview(new),
        _ => return None,
    };
    Some(preview.unwrap_or_else(|problem| Preview::invalid([problem])))
}
