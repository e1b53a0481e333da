//! `KubernetesResource`: a set of objects, from the template or from a file in S3.

mod apply;
mod delete;
mod file;
mod inventory;
mod object;
mod order;
mod preview;
mod release;
mod run;
mod shared_map;
mod spec;
mod stages;
mod wait;
mod write;

use eks_cfn_provider::{Action, Context, Request, Result};

use crate::claims::Claim;
use crate::connection::Connections;
use crate::discovery::Discovery;
use apply::Entry;
use delete::delete;
pub use preview::{Declarations, DeclaredObject, declared_objects, preview};
use run::Run;
use spec::{Remains, Spec};
pub use write::catch_up;

pub async fn handle(connections: &Connections, request: &Request, cx: &Context) -> Result<()> {
    let me = Claim::of(request);
    let old = match &request.action {
        Action::Delete { .. } => return delete(connections, request, cx, me).await,
        Action::Update { old, .. } => Some(Remains::of(old, &me.key())),
        Action::Create => None,
    };
    let spec = match request.read(cx, |properties| Spec::parse(properties, &me.key())) {
        // Only stock can have deployed these properties, and going back to them must not get stuck.
        Err(problem) if old.is_some() && cx.rolling_back().await == Some(true) => {
            cx.warn(format!(
                "{problem} The objects are left as they are, so that the rollback can finish."
            ));
            return Ok(());
        }
        spec => spec?,
    };
    let api = connections.open(cx, &spec.target).await?;
    let run = Run { api, discovery: Discovery::default(), me, spec: &spec };
    let careful = |entry| if spec.overwrite { Entry::Free } else { entry };
    match old {
        None => run.create(careful(Entry::Careful), true).await,
        Some(Remains { target: Ok(left), .. }) if left.cluster != spec.target.cluster => {
            cx.warn(format!(
                "ClusterName changed, so this resource's objects stay behind on cluster {}.",
                left.cluster
            ));
            run.create(careful(Entry::Returning), false).await
        }
        Some(old) => run.update(&old).await,
    }
}
