//! A cluster's attributes, and `Custom::EKS-ClusterAttributes`, which only reads them.
//!
//! After a rolled-back replacement CloudFormation can keep the deleted cluster's attributes. Its
//! `Ref` does go back, so a resource that takes the `Ref` is updated and reads the right ones.

use std::collections::BTreeMap;

use aws_sdk_eks::types::{Cluster, ClusterStatus};
use eks_cfn_provider::preview::Preview;
use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::{Action, Answer, Context, Error, Pending, Progress, Request, Result};
use serde_json::Value;

use crate::cluster::encryption_key;
use crate::eks::Eks;

/// Stock's attributes. Each is always there, since `Fn::GetAtt` fails on a missing one.
pub fn of(cluster: &Cluster) -> BTreeMap<String, String> {
    let issuer = cluster.identity().and_then(|identity| identity.oidc()?.issuer());
    let attributes = [
        ("Name", cluster.name()),
        ("Arn", cluster.arn()),
        ("Endpoint", cluster.endpoint()),
        ("CertificateAuthorityData", cluster.certificate_authority().and_then(|it| it.data())),
        (
            "ClusterSecurityGroupId",
            cluster.resources_vpc_config().and_then(|it| it.cluster_security_group_id()),
        ),
        ("OpenIdConnectIssuerUrl", issuer),
        ("OpenIdConnectIssuer", issuer.map(|url| url.strip_prefix("https://").unwrap_or(url))),
        ("EncryptionConfigKeyArn", encryption_key(cluster)),
    ];
    attributes
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.unwrap_or_default().to_owned()))
        .collect()
}

/// Success, with `name` as the physical id.
pub fn answer(name: &str, cluster: &Cluster) -> Progress {
    Progress::Done(Answer { physical_id: Some(name.to_owned()), data: of(cluster), no_echo: false })
}

fn cluster_name(properties: &Value) -> Parsed<String> {
    let root = Property::root(properties);
    root.only(&["ClusterName", "AssumeRoleArn", "Revision"])?;
    root.get("ClusterName").required()
}

pub async fn step(request: &Request, cx: &Context) -> Result<Progress> {
    if matches!(request.action, Action::Delete { .. }) {
        return Ok(crate::done());
    }
    // The id never changes, so that a rollback sends an Update and not a Delete.
    let id = request.physical_id().unwrap_or(&request.request_id);
    let name = cluster_name(&request.properties)?;
    let found = Eks::open(cx, &request.properties).await?.cluster(&name).await.map_err(Error::from);
    match found {
        Ok(None) => {
            return Err(Error::no_access(format!(
                "The cluster {name} does not exist. Check ClusterName."
            )));
        }
        Ok(Some(cluster))
            if !matches!(
                cluster.status(),
                Some(ClusterStatus::Creating | ClusterStatus::Pending)
            ) =>
        {
            return Ok(answer(id, &cluster));
        }
        Ok(Some(_)) => cx.doing(format!("waiting for cluster {name} to become ACTIVE")),
        Err(error) if error.is_transient() => cx.doing(format!("retrying: {error}")),
        Err(error) => return Err(error),
    }
    Ok(Progress::Pending(Pending { physical_id: id.to_owned(), state: Value::Null }))
}

pub fn preview(new: Option<&Value>) -> Preview {
    match new.map(cluster_name) {
        None => Preview::default(),
        Some(Ok(name)) => Preview::of(format!("read the attributes of cluster {name}")),
        Some(Err(problem)) => Preview::invalid([problem]),
    }
}
