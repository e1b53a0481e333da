//! Removes what only a failed revision declared.
//!
//! An upgrade compares the chart with the last revision that worked, and an uninstall reads only the
//! latest one. Whatever lies between them, helm forgets.

use eks_cfn_kubernetes::api::{Api, FIELD_MANAGER, MERGE_PATCH};
use eks_cfn_kubernetes::discovery::{Discovery, Resource, each, text};
use eks_cfn_kubernetes::{catch_up, claims, document};
use eks_cfn_provider::{Error, Result};
use serde_json::Value;

use crate::history::{History, Revision};
use crate::lease::Lease;
use crate::spec::Release;

/// Sweeps up after the revisions before the latest. The release itself is sound either way, so only
/// the loss of the lock is an error.
pub async fn sweep(api: &Api, lease: &mut Lease) -> Result<()> {
    let (history, release, since) =
        (lease.history.clone(), lease.record.release.clone(), lease.unswept());
    let api = &api.within(api.cx().remaining() / 2);
    let sweeper = Sweeper { api, release: &release, discovery: Discovery::default() };
    if let Err(error) = lease.during(async { Ok(sweeper.run(&history, since).await) }).await? {
        sweeper.give_up(&error);
    }
    lease.record.state.unswept = None;
    Ok(())
}

struct Sweeper<'a> {
    api: &'a Api,
    release: &'a Release,
    discovery: Discovery,
}

impl Sweeper<'_> {
    async fn run(&self, history: &History, since: u32) -> Result<()> {
        let earlier: Vec<&Revision> = history.passed_over(since).collect();
        let Some(latest) = history.latest().filter(|_| !earlier.is_empty()) else { return Ok(()) };
        let Some((_, current)) = latest.load(self.api).await? else { return Ok(()) };
        let mut wanted = objects(&current["manifest"])?;
        for hook in each(&current["hooks"]) {
            wanted.extend(objects(&hook["manifest"])?);
        }
        for revision in earlier {
            let Some((_, content)) = revision.load(self.api).await? else { continue };
            // Helm lists objects in the order of installation.
            for object in objects(&content["manifest"])?.iter().rev() {
                if !wanted.contains(object)
                    && let Err(error) =
                        self.tidy(object, &wanted, history.deployed().is_some()).await
                {
                    self.give_up(&error);
                }
            }
        }
        Ok(())
    }

    /// Deletes the object if it is not `wanted`. Otherwise, if `trims`, the fields in which the two differ are put right.
    async fn tidy(&self, declared: &Value, wanted: &[Value], trims: bool) -> Result<()> {
        let (api, version) = (self.api, text(&declared["apiVersion"]));
        let Some(resource) = self.discovery.find(api, version, text(&declared["kind"])).await?
        else {
            return Ok(());
        };
        let place = |object| place(object, &resource, self.release);
        let successor = wanted.iter().find(|object| place(object) == place(declared));
        let (_, namespace, name) = place(declared);
        let (path, what) = (resource.path(namespace, name), resource.describe(namespace, name));
        let mut backoff = api.cx().backoff();
        loop {
            let live =
                api.get(&path).await.map_err(|error| error.during(format_args!("read {what}")))?;
            let Some(live) = live.filter(|live| belongs(live, self.release)) else { return Ok(()) };
            let outcome = match successor {
                None if is_kept(&live) => Ok(()),
                None => api.delete(&path, &live).await.map(drop),
                Some(successor) if trims && successor["apiVersion"] == version => {
                    let Some(patch) = catch_up(declared, successor, &live) else {
                        return Ok(());
                    };
                    let path = format!("{path}?fieldManager={FIELD_MANAGER}");
                    api.patch(&path, MERGE_PATCH, &patch).await.map(drop)
                }
                Some(_) => Ok(()),
            };
            match outcome {
                Err(error) if error.is_stale() && backoff.pause().await => {}
                outcome => {
                    return outcome.map_err(|error| error.during(format_args!("tidy {what}")));
                }
            }
        }
    }

    fn give_up(&self, error: &Error) {
        self.api.cx().warn(format!(
            "What only an earlier revision of {} declared may be left behind. {error}",
            self.release
        ));
    }
}

/// The objects of a manifest. One that cannot be read is an error, lest they be taken for strays.
fn objects(manifest: &Value) -> Result<Vec<Value>> {
    let documents = document::parse(text(manifest).as_bytes())
        .map_err(|_| Error::new("A revision's manifest cannot be read."))?;
    Ok(documents.into_iter().flat_map(unwrapped).collect())
}

fn unwrapped(document: Value) -> Vec<Value> {
    match document["items"].as_array() {
        Some(items) if text(&document["kind"]).ends_with("List") => {
            items.iter().cloned().flat_map(unwrapped).collect()
        }
        _ => Vec::from_iter(Some(document).filter(Value::is_object)),
    }
}

/// Kind, namespace and name. The API group is left out, since an object can belong to two.
fn place<'a>(
    object: &'a Value,
    resource: &Resource,
    release: &'a Release,
) -> (&'a str, &'a str, &'a str) {
    let namespace = match text(&object["metadata"]["namespace"]) {
        _ if !resource.namespaced => "",
        "" => &release.namespace,
        namespace => namespace,
    };
    (text(&object["kind"]), namespace, text(&object["metadata"]["name"]))
}

/// Whether helm has marked `live` as this release's, and no manifest has claimed it since.
fn belongs(live: &Value, release: &Release) -> bool {
    let annotations = &live["metadata"]["annotations"];
    annotations["meta.helm.sh/release-name"] == release.name
        && annotations["meta.helm.sh/release-namespace"] == release.namespace
        && annotations[claims::ANNOTATION].is_null()
}

fn is_kept(live: &Value) -> bool {
    let policy = text(&live["metadata"]["annotations"]["helm.sh/resource-policy"]);
    policy.trim().eq_ignore_ascii_case("keep")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_unwrapped_and_empty_templates_left_out() {
        let manifest = "---\n# Source: empty.yaml\n---\nkind: List\nitems: [{kind: \
                        A}]\n---\nkind: B\nitems: []\n";
        let expected = [json!({"kind": "A"}), json!({"kind": "B", "items": []})];
        assert_eq!(objects(&manifest.into()).unwrap(), expected);
    }

    #[test]
    fn an_unreadable_manifest_is_not_taken_for_an_empty_one() {
        assert!(objects(&"kind: [".into()).is_err());
    }
}
