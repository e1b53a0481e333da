//! The Delete of a manifest, whose properties may be invalid and whose file may be gone.

use std::time::Duration;

use eks_cfn_provider::{Context, Request, Result};

use super::file::fetch;
use super::inventory::Inventory;
use super::release::{Purpose, Releaser};
use super::spec::Remains;
use super::stages::{self, known};
use crate::claims::{Claim, Proof};
use crate::connection::Connections;
use crate::discovery::Discovery;

pub async fn delete(
    connections: &Connections,
    request: &Request,
    cx: &Context,
    mut me: Claim,
) -> Result<()> {
    let mut remains = Remains::of(&request.properties, &me.key());
    if remains.objects.is_empty() && remains.file.is_none()
        || remains.target.is_err() && request.was_never_created()
    {
        return Ok(());
    }
    let Some(api) = &connections.open_if_exists(cx, &remains.target?).await? else { return Ok(()) };
    let mut inventory = None;
    if let Some(url) = &remains.file {
        inventory = Inventory::load(api, &me).await?;
        // No inventory means that nothing was made or all is gone, unless someone deleted it.
        if inventory.is_none() {
            let brief = cx.within(cx.polls(4).max(Duration::from_secs(5)));
            match fetch(&brief, url, &me, None).await {
                Ok(manifest) => remains.objects = manifest.objects,
                Err(error) => cx.warn(format!(
                    "No objects are recorded for this resource, and its file cannot be checked: \
                     {error}"
                )),
            }
        }
    }
    // Objects from a file were never stock's, so they carry a claim if they are ours.
    let proof = if request.was_never_created() || remains.file.is_some() {
        Proof::Claim
    } else {
        Proof::Declaration
    };
    me.labels.extend(remains.prune_label);
    let remembered =
        inventory.as_ref().map(|inventory| inventory.objects.clone()).unwrap_or_default();
    let leaving = Vec::from_iter(known(&remembered, &remains.objects).into_values());
    let releaser = Releaser {
        api,
        discovery: &Discovery::default(),
        me: &me,
        proof,
        purpose: Purpose::Delete,
    };
    stages::release(&releaser, &leaving, true).await?;
    if inventory.is_some() { Inventory::remove(api, &me).await } else { Ok(()) }
}
