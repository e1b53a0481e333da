//! Helm's own record of a release: one Secret for each revision. Reading them saves starting helm.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_cfn_kubernetes::api::{Api, MERGE_PATCH};
use eks_cfn_kubernetes::discovery::{each, encode, text};
use eks_cfn_provider::{Error, Result};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::spec::Release;

/// Each revision holds a whole chart, and its labels say all that is usually needed.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const MAX_REVISION_BYTES: u64 = 128 << 20;

/// One revision of a release.
#[derive(Clone)]
pub struct Revision {
    pub number: u32,
    pub status: String,
    path: String,
}

/// The revisions of a release, oldest first.
#[derive(Clone)]
pub struct History(Vec<Revision>);

impl History {
    pub async fn read(api: &Api, release: &Release) -> Result<Self> {
        let secrets = release.secrets_path();
        let path = format!(
            "{secrets}?labelSelector={}",
            encode(&format!("owner=helm,name={}", release.name))
        );
        let list = api.read::<Value>(&path, METADATA_ONLY).await;
        let list = list
            .map_err(|error| error.during(format_args!("read the history of {release}")))?
            .unwrap_or_default();
        let revision = |secret: &Value| {
            let metadata = &secret["metadata"];
            Some(Revision {
                number: text(&metadata["labels"]["version"]).parse().ok()?,
                status: text(&metadata["labels"]["status"]).to_owned(),
                path: format!("{secrets}/{}", encode(text(&metadata["name"]))),
            })
        };
        let mut revisions: Vec<Revision> = each(&list["items"]).filter_map(revision).collect();
        revisions.sort_by_key(|revision| revision.number);
        Ok(Self(revisions))
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// Whether there is a release, in whatever health.
    pub fn exists(&self) -> bool {
        self.latest().is_some_and(|latest| latest.status != "uninstalled")
    }

    /// The number of the latest revision, if that succeeded.
    pub fn deployed(&self) -> Option<u32> {
        self.latest().filter(|latest| latest.status == "deployed").map(|latest| latest.number)
    }

    /// The revision that still counts as deployed although a later one has failed.
    pub fn deployed_before_failure(&self) -> Option<u32> {
        self.latest().filter(|latest| latest.status == "failed")?;
        self.0
            .iter()
            .rfind(|revision| revision.status == "deployed")
            .map(|revision| revision.number)
    }

    /// The number of the first revision, present or future, after the last one that did not fail.
    pub fn start_of_failures(&self) -> u32 {
        let sound = self.0.iter().rfind(|revision| revision.status != "failed");
        sound.map_or(1, |revision| revision.number + 1)
    }

    /// The earlier revisions that helm has not cleared up after: those from `since` on, and one that
    /// still counts as deployed.
    pub fn passed_over(&self, since: u32) -> impl Iterator<Item = &Revision> {
        let earlier = self.0.iter().rev().skip(1);
        earlier.filter(move |revision| revision.number >= since || revision.status == "deployed")
    }

    /// Whether every revision failed.
    pub fn never_worked(&self) -> bool {
        self.0.iter().all(|revision| revision.status == "failed")
    }

    /// When the latest revision was begun, in milliseconds since the epoch, if it is still pending.
    pub async fn pending_since(&self, api: &Api) -> Result<Option<i64>> {
        let Some(latest) = self.latest().filter(|latest| latest.is_pending()) else {
            return Ok(None);
        };
        let Some((secret, content)) = latest.load(api).await? else { return Ok(None) };
        let times = [&content["info"]["last_deployed"], &secret["metadata"]["creationTimestamp"]];
        let since = times.into_iter().find_map(|time| text(time).parse::<Timestamp>().ok());
        Ok(Some(since.map_or(0, |since| since.as_millisecond())))
    }

    /// Marks an unfinished latest revision as failed, from where helm can go on. No workload is touched.
    ///
    /// The caller must know that nobody is still working on it. Returns whether there was one.
    pub async fn fail_unfinished(&mut self, api: &Api) -> Result<bool> {
        let unfinished = self
            .0
            .last_mut()
            .filter(|latest| latest.is_pending() || latest.status == "uninstalling");
        let Some(latest) = unfinished else { return Ok(false) };
        let mut backoff = api.cx().backoff();
        while let Some((secret, mut content)) = latest.load(api).await? {
            let status = text(&secret["metadata"]["labels"]["status"]);
            if status != latest.status {
                latest.status = status.to_owned();
                return Ok(false);
            }
            content["info"]["status"] = json!("failed");
            content["info"]["description"] =
                json!(format!("Interrupted while {status}; marked as failed by eks-cfn"));
            let packed = pack(&content).ok_or_else(|| latest.unreadable())?;
            let patch = json!({
                "metadata": {"resourceVersion": secret["metadata"]["resourceVersion"], "labels": {"status": "failed"}},
                "data": {"release": packed},
            });
            let Err(error) = api.patch(&latest.path, MERGE_PATCH, &patch).await else {
                latest.status = "failed".to_owned();
                return Ok(true);
            };
            if !error.is_stale() || !backoff.pause().await {
                return Err(error.during(format_args!("mark revision {} as failed", latest.number)));
            }
        }
        Ok(false)
    }
}

impl Revision {
    /// Whether helm would refuse to start another operation.
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending")
    }

    /// The revision's Secret, and the release that is packed in it. `None` if it has gone.
    pub async fn load(&self, api: &Api) -> Result<Option<(Value, Value)>> {
        let secret = api.read::<Value>(&self.path, "application/json").await;
        let secret = secret.map_err(|error| {
            error.during(format_args!("read revision {} of the release", self.number))
        })?;
        let Some(secret) = secret else { return Ok(None) };
        let content = unpack(text(&secret["data"]["release"])).ok_or_else(|| self.unreadable())?;
        Ok(Some((secret, content)))
    }

    fn unreadable(&self) -> Error {
        Error::new(format!(
            "The Secret {} holds no readable Helm release. Delete it and deploy again.",
            self.path
        ))
    }
}

/// Helm stores JSON, gzipped and in base64. The Secret adds base64 of its own.
fn unpack(data: &str) -> Option<Value> {
    let stored = STANDARD.decode(STANDARD.decode(data).ok()?).ok()?;
    let mut inflated = Vec::new();
    let is_gzip = GzDecoder::new(stored.as_slice())
        .take(MAX_REVISION_BYTES)
        .read_to_end(&mut inflated)
        .is_ok();
    let content: Value = serde_json::from_slice(if is_gzip { &inflated } else { &stored }).ok()?;
    content["info"].is_object().then_some(content)
}

fn pack(content: &Value) -> Option<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(content.to_string().as_bytes()).ok()?;
    Some(STANDARD.encode(STANDARD.encode(encoder.finish().ok()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_read_with_or_without_compression() {
        let content = json!({"name": "web", "info": {"status": "pending-install"}});
        assert_eq!(unpack(&pack(&content).unwrap()), Some(content.clone()));
        assert_eq!(unpack(&STANDARD.encode(STANDARD.encode(content.to_string()))), Some(content));
        assert_eq!(unpack("rubbish"), None);
    }
}
