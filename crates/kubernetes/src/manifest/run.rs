//! The Create or Update of a manifest, and the undoing of a Create that fails.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use eks_cfn_provider::physical_id::CREATE_UNFINISHED;
use eks_cfn_provider::{Error, Result};

use super::apply::{Applier, Entry};
use super::file::fetch;
use super::inventory::Inventory;
use super::object::{Name, Object};
use super::release::{Leaving, Purpose, Releaser};
use super::spec::{Manifest, Remains, Source, Spec};
use super::stages::{self, Applied, Known, excuse, known};
use super::wait;
use crate::api::Api;
use crate::claims::{Claim, Proof};
use crate::discovery::Discovery;
use crate::s3::Location;

/// The most time that a Create keeps back for undoing itself.
const UNDO_RESERVE: Duration = Duration::from_secs(60);

/// One Create or Update.
pub struct Run<'a> {
    pub api: Api,
    pub discovery: Discovery,
    pub me: Claim,
    pub spec: &'a Spec,
}

impl Run<'_> {
    /// Makes the objects, or leaves none of them. An Update that moves to another cluster comes here too.
    pub async fn create(&self, entry: Entry, is_create: bool) -> Result<()> {
        let cx = self.api.cx();
        let manifest = self.manifest().await?;
        let inventory =
            self.widen_inventory(self.load_inventory(false).await?, &manifest.objects).await?;
        cx.hold(Some(CREATE_UNFINISHED).filter(|_| is_create));

        let api = &self.api.within(cx.remaining() - UNDO_RESERVE.min(cx.remaining() / 5));
        let mut applied = Vec::new();
        let mut result = stages::apply(
            &self.applier(api, entry, !is_create),
            &self.discovery,
            &manifest.objects,
            &Known::new(),
            &mut applied,
        )
        .await;
        if result.is_ok() && self.spec.wait {
            result = wait::ready(api, &applied, self.spec.timeout)
                .await
                .map_err(|failure| failure.error);
        }
        let error = match result {
            Err(error) if is_create || !excuse(&self.api, &error, false).await => error,
            _ => return self.narrow_inventory(inventory, &manifest.objects).await,
        };
        match self
            .undo(
                &manifest.objects,
                &applied,
                inventory.is_some_and(|inventory| inventory.url.is_none()),
            )
            .await
        {
            Ok(()) => {
                cx.hold(None);
                Err(error)
            }
            Err(leak) => Err(error.and(format_args!(
                "Undoing this failed too, so objects may be left behind: {leak}"
            ))),
        }
    }

    /// Drops the claims that this request added, on this delivery or on an earlier one that was killed.
    async fn undo(
        &self,
        objects: &[Object],
        applied: &[Applied<'_>],
        made_inventory: bool,
    ) -> Result<()> {
        let touched: BTreeSet<&Name> =
            applied.iter().filter(|it| it.trace.touched).map(|it| it.name).collect();
        let all = objects.iter().map(|object| Leaving { name: &object.name, object: Some(object) });
        let (certain, possible): (Vec<_>, Vec<_>) =
            all.partition(|leaving| touched.contains(leaving.name));
        let brief = self.api.within(self.api.cx().polls(1).max(Duration::from_secs(2)));
        // What this delivery did not write is usually not there, and may be unreadable for the same
        // reason that the Create failed.
        if let Err(error) = stages::release(
            &self.releaser(&brief, Proof::ThisRequest, Purpose::Delete),
            &possible,
            false,
        )
        .await
        {
            tracing::info!(%error, "could not look for objects of an earlier delivery");
        }
        stages::release(
            &self.releaser(&self.api, Proof::ThisRequest, Purpose::Delete),
            &certain,
            false,
        )
        .await?;
        if made_inventory { Inventory::remove(&self.api, &self.me).await } else { Ok(()) }
    }

    /// Applies the new objects, then lets go of the dropped ones.
    pub async fn update(&self, old: &Remains) -> Result<()> {
        let stored = self.load_inventory(old.file.is_some()).await?;
        let manifest = match self.manifest().await {
            Ok(manifest) => manifest,
            Err(error) => {
                // The file that a rollback returns to may have expired. That is not lost access to the cluster.
                let url = self
                    .file()
                    .filter(|url| Some(*url) != old.file.as_ref())
                    .map(Location::to_string);
                let returns = url.is_some()
                    && stored.is_some_and(|stored| stored.url == url || stored.previous == url);
                return if excuse(&self.api, &Error::new(error.to_string()), returns).await {
                    Ok(())
                } else {
                    Err(error)
                };
            }
        };
        let remembered = stored.as_ref().map(|stored| stored.objects.clone()).unwrap_or_default();
        let mut known = known(&remembered, &old.objects);
        let inventory = self.widen_inventory(stored, &manifest.objects).await?;

        let mut applied = Vec::new();
        stages::apply(
            &self.applier(&self.api, Entry::Free, true),
            &self.discovery,
            &manifest.objects,
            &known,
            &mut applied,
        )
        .await?;
        if self.spec.wait
            && let Err(failure) = wait::ready(&self.api, &applied, self.spec.timeout).await
        {
            // An Update that went back, or that left the unready objects alone, may be a rollback.
            let blameless = failure
                .objects
                .iter()
                .all(|it| it.trace.reverting || old.wait && !it.trace.changed);
            if !excuse(&self.api, &failure.error, blameless).await {
                return Err(failure.error);
            }
        }
        // Last, because a rollback cannot bring back what a pruned object held.
        for object in &manifest.objects {
            known.remove(&object.name.identity());
        }
        self.prune(old, &Vec::from_iter(known.into_values()), &applied).await?;
        self.narrow_inventory(inventory, &manifest.objects).await
    }

    async fn prune(
        &self,
        old: &Remains,
        dropped: &[Leaving<'_>],
        applied: &[Applied<'_>],
    ) -> Result<()> {
        let uids = &applied.iter().map(|object| object.trace.uid.clone()).collect();
        let namespaces = &applied
            .iter()
            .filter(|it| it.resource.namespaced)
            .map(|it| it.name.namespace.as_str())
            .collect();
        let (proof, purpose) = match self.spec.prune_label {
            Some(_) => (Proof::Mark, Purpose::Prune { uids, namespaces }),
            None => (Proof::Claim, Purpose::Abandon { uids }),
        };
        let me = &Claim {
            labels: old.prune_label.iter().chain(&self.spec.prune_label).cloned().collect(),
            ..self.me.clone()
        };
        match stages::release(
            &Releaser { me, ..self.releaser(&self.api, proof, purpose) },
            dropped,
            false,
        )
        .await
        {
            Err(error) if !excuse(&self.api, &error, false).await => Err(error),
            _ => Ok(()),
        }
    }

    async fn manifest(&self) -> Result<Cow<'_, Manifest>> {
        let manifest = match &self.spec.source {
            Source::Inline(manifest) => Cow::Borrowed(manifest),
            Source::File(url) => Cow::Owned(
                fetch(self.api.cx(), url, &self.me, self.spec.prune_label.as_deref()).await?,
            ),
        };
        manifest.warnings.iter().for_each(|warning| self.api.cx().warn(warning));
        Ok(manifest)
    }

    fn file(&self) -> Option<&Location> {
        match &self.spec.source {
            Source::File(url) => Some(url),
            Source::Inline(_) => None,
        }
    }

    async fn load_inventory(&self, had_file: bool) -> Result<Option<Inventory>> {
        if had_file || self.file().is_some() {
            Inventory::load(&self.api, &self.me).await
        } else {
            Ok(None)
        }
    }

    async fn widen_inventory(
        &self,
        stored: Option<Inventory>,
        objects: &[Object],
    ) -> Result<Option<Inventory>> {
        if self.file().is_none() {
            return Ok(stored);
        }
        let mut inventory = stored.clone().unwrap_or_default();
        inventory.objects.extend(objects.iter().map(|object| object.name.clone()));
        if stored.as_ref() != Some(&inventory) {
            inventory.save(&self.api, &self.me).await?;
        }
        Ok(Some(inventory))
    }

    async fn narrow_inventory(&self, stored: Option<Inventory>, objects: &[Object]) -> Result<()> {
        let Some(stored) = stored else { return Ok(()) };
        let Some(url) = self.file().map(Location::to_string) else {
            return Inventory::remove(&self.api, &self.me).await;
        };
        let mut inventory = stored.clone();
        inventory.objects = objects.iter().map(|object| object.name.clone()).collect();
        if inventory.url.as_ref() != Some(&url) {
            inventory.previous = inventory.url.replace(url);
        }
        if inventory == stored { Ok(()) } else { inventory.save(&self.api, &self.me).await }
    }

    fn applier<'a>(&'a self, api: &'a Api, entry: Entry, is_update: bool) -> Applier<'a> {
        Applier { api, me: &self.me, entry, is_update, skip_validation: self.spec.skip_validation }
    }

    fn releaser<'a>(&'a self, api: &'a Api, proof: Proof, purpose: Purpose<'a>) -> Releaser<'a> {
        Releaser { api, discovery: &self.discovery, me: &self.me, proof, purpose }
    }
}
