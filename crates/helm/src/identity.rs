//! Physical ids.
//!
//! A resource starts with an opaque id, as under stock. An Update that moves it to another release
//! returns an id that spells out that release, so that CloudFormation deletes the old one. A claim
//! made under a spelled id keeps that id as its content.

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::claims::Claim;
use eks_cfn_provider::Result;
use eks_cfn_provider::property::Property;
use serde_json::json;

use crate::history::History;
use crate::record::Record;
use crate::spec::Release;

const PREFIX: &str = "helm:";

/// The id that names `release`.
pub fn spell(release: &Release) -> String {
    format!("{PREFIX}{}/{}", release.namespace, release.name)
}

/// The release that `id` names, unless it is opaque.
pub fn spelled(id: &str) -> Option<Release> {
    let (namespace, name) = id.strip_prefix(PREFIX)?.split_once('/')?;
    Release::parse(&Property::root(&json!({"Release": name, "Namespace": namespace}))).ok()
}

/// How a resource stands to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// There is no such release.
    Absent,
    /// It exists, without a claim of this resource's.
    Unclaimed,
    /// The resource claims it under its opaque id.
    Original,
    /// The resource claims it under a spelled id.
    MovedTo,
}

impl Standing {
    pub async fn observe(api: &Api, release: &Release, me: &Claim) -> Result<Self> {
        let record = Record::read(api, release, me).await?;
        if let Some(claim) = record.claims.own(me) {
            return Ok(if claim.content.is_empty() { Self::Original } else { Self::MovedTo });
        }
        let history = History::read(api, release).await?;
        Ok(if history.exists() { Self::Unclaimed } else { Self::Absent })
    }
}

/// Whether an opaque id still stands for the `new` release of an Update, because the move away from
/// it failed and is being rolled back. `None` if the cluster does not show it.
pub fn is_return(old: Standing, new: Standing) -> Option<bool> {
    match (old, new) {
        (_, Standing::Original) => Some(true),
        (_, Standing::Absent | Standing::MovedTo) | (Standing::Original, _) => Some(false),
        (Standing::Absent | Standing::MovedTo, _) => Some(true),
        (Standing::Unclaimed, Standing::Unclaimed) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::{Absent, MovedTo, Original, Unclaimed};
    use super::*;

    #[test]
    fn only_a_spelled_id_names_a_release() {
        let release = Release { namespace: "shop".into(), name: "web.v2".into() };
        assert_eq!(spelled(&spell(&release)), Some(release));
        assert_eq!(spelled("3781767d-e07d-4312-ad0d-658e6187a1f2"), None);
        assert_eq!(spelled("helm:shop/../web"), None);
    }

    #[test]
    fn a_move_gets_a_new_id_also_when_it_is_delivered_again() {
        for (old, new) in
            [(Original, Absent), (Unclaimed, Absent), (Original, MovedTo), (Original, Unclaimed)]
        {
            assert_eq!(is_return(old, new), Some(false), "{old:?} to {new:?}");
        }
    }

    #[test]
    fn the_rollback_of_a_failed_move_keeps_the_id() {
        for (old, new) in
            [(Absent, Original), (MovedTo, Original), (Absent, Unclaimed), (MovedTo, Unclaimed)]
        {
            assert_eq!(is_return(old, new), Some(true), "{old:?} to {new:?}");
        }
    }
}
