//! Drops a resource's claim on a release, and uninstalls the release with the last one.

use std::time::Duration;

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::claims::{Claim, Fate, Proof, spares_predecessor};
use eks_cfn_provider::Result;

use crate::history::History;
use crate::identity;
use crate::lease::{Intent, Lease};
use crate::program::Helm;
use crate::record::{self, Record};
use crate::spec::Release;
use crate::strays;
use crate::task::Task;

/// On what grounds a release is let go of, and how it is uninstalled.
#[derive(Clone, Copy)]
pub struct Removal {
    pub proof: Proof,
    pub wait: bool,
    pub timeout: Duration,
}

/// Lets go of `release`. The content of `me` is the spelled id that is being deleted, if it is one.
pub async fn remove(api: &Api, release: &Release, me: &Claim, removal: Removal) -> Result<()> {
    let record = Record::read(api, release, me).await?;
    let claim = record.claims.own(me);
    if removal.proof == Proof::Declaration {
        // The id that the resource began with does not stand for a release that it has moved to. It
        // has moved away and back, or this Delete carries the properties of its successor.
        if let Some(moved) = claim.filter(|it| me.content.is_empty() && !it.content.is_empty()) {
            return match moved.change.as_ref().and_then(|it| identity::spelled(&it.from)) {
                Some(left) => Box::pin(remove(api, &left, me, removal)).await,
                None => Ok(()),
            };
        }
        if !record.is_stored() && History::read(api, release).await?.latest().is_none() {
            return Ok(());
        }
    } else if claim.is_none() && record.state.lock.is_none() {
        return Ok(());
    }
    let lease = Lease::acquire(api, release, me, Intent::Remove).await?;
    let_go(api, lease, me, removal).await
}

/// Like [`remove`], for a caller that has the lock. The claim stays until the release has gone.
pub async fn let_go(api: &Api, mut lease: Lease, me: &Claim, removal: Removal) -> Result<()> {
    let (cx, release) = (api.cx(), lease.record.release.clone());
    let mut claims = lease.record.claims.clone();
    let uninstalls = match claims.release(me, removal.proof) {
        Fate::NotOurs => false,
        Fate::Held(holders) => {
            let secret = record::name(&release);
            cx.warn(format!(
                "The {release} stays installed, because Secret {secret} shows it is held by \
                 {holders}."
            ));
            false
        }
        Fate::Inherited { since } if lease.history.exists() => {
            let grounds = match removal.proof {
                Proof::Declaration => {
                    lease.during(async { Ok(spares_predecessor(cx, since).await) }).await?
                }
                _ => Some("it was there before this resource"),
            };
            if let Some(grounds) = grounds {
                cx.warn(format!("The {release} stays installed: {grounds}."));
            }
            grounds.is_none()
        }
        Fate::Inherited { .. } | Fate::Free => true,
    };
    if uninstalls {
        claims.disinherit();
        if lease.history.latest().is_some() {
            strays::sweep(api, &mut lease).await?;
            let mut task = Task::on(&release, &["uninstall"], removal.timeout);
            task.switch("--wait", removal.wait);
            // Delete hooks expect a release that once worked, and would fail for the reason that it did.
            task.switch(
                "--no-hooks",
                removal.proof != Proof::Declaration && lease.history.never_worked(),
            );
            if let Err(error) = lease.during(uninstall(api, task)).await {
                let is_settled = lease.settle().await.is_ok();
                // A retried uninstall complains of a missing release when the first one got through.
                let is_gone = is_settled && !lease.history.exists();
                if is_gone {
                    lease.record.claims = claims;
                }
                let is_unlocked = is_settled && lease.finish().await.is_ok();
                let is_done =
                    is_gone && is_unlocked && error.to_string().contains("release: not found");
                return if is_done { Ok(()) } else { Err(error) };
            }
        }
    }
    lease.record.claims = claims;
    lease.finish().await
}

async fn uninstall(api: &Api, task: Task) -> Result<()> {
    let helm = Helm::new(api)?;
    helm.execute(task).await
}
