//! Finds out what a release was waiting for. Helm itself often says only that time ran out.

use std::time::Duration;

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::diagnosis::{self, Unready};
use eks_cfn_kubernetes::discovery::{Discovery, each, text};
use eks_cfn_kubernetes::document;
use eks_cfn_kubernetes::readiness::{Readiness, assess};
use serde_json::Value;

use crate::history::History;
use crate::spec::Release;

/// Kinds that have no status. They make up most of a chart.
const ALWAYS_READY: [&str; 7] = [
    "ConfigMap",
    "Secret",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
];

const MOST_OBJECTS: usize = 100;

/// Describes the unready objects of the latest revision, if it is newer than `after` and is neither
/// a success nor a rollback. `None` if there are none, or they cannot be read.
pub async fn describe(api: &Api, release: &Release, after: u32) -> Option<String> {
    let history = History::read(api, release).await.ok()?;
    let latest = history.latest().filter(|latest| latest.number > after)?;
    if !["pending-install", "pending-upgrade", "failed"].contains(&latest.status.as_str()) {
        return None;
    }
    let (_, content) = latest.load(api).await.ok()??;
    let (objects, discovery) = (declared(&content), Discovery::default());
    let mut looks = Vec::new();
    for object in &objects {
        looks.push(look(api, &discovery, release, object));
    }
    let unready: Vec<Unready> =
        futures::future::join_all(looks).await.into_iter().flatten().collect();
    let explanation = diagnosis::explain(api, &unready).await;
    (!explanation.is_empty()).then(|| format!("Not ready: {explanation}"))
}

/// Keeps the newest description in `seen`, and never returns. An atomic rollback removes the
/// evidence before helm reports its failure.
pub async fn watch(
    api: &Api,
    release: &Release,
    after: u32,
    wait: Duration,
    seen: &mut Option<String>,
) {
    let interval = (wait / 4).clamp(Duration::from_millis(250), Duration::from_secs(15));
    loop {
        tokio::time::sleep(interval).await;
        if let Some(description) = describe(api, release, after).await {
            *seen = Some(description);
        }
    }
}

/// The objects of a revision that may be waited for, hooks included.
fn declared(content: &Value) -> Vec<Value> {
    let hooks = each(&content["hooks"]).map(|hook| &hook["manifest"]);
    let documents =
        hooks.chain([&content["manifest"]]).flat_map(|manifest| text(manifest).split("\n---\n"));
    let objects =
        documents.flat_map(|document| document::parse(document.as_bytes()).unwrap_or_default());
    objects
        .filter(|object| !ALWAYS_READY.contains(&text(&object["kind"])))
        .take(MOST_OBJECTS)
        .collect()
}

async fn look(
    api: &Api,
    discovery: &Discovery,
    release: &Release,
    declared: &Value,
) -> Option<Unready> {
    let resource = discovery
        .find(api, text(&declared["apiVersion"]), text(&declared["kind"]))
        .await
        .ok()??;
    let namespace =
        declared["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    let path = resource
        .path(namespace.unwrap_or(&release.namespace), declared["metadata"]["name"].as_str()?);
    let object = api.get(&path).await.ok()??;
    match assess(&object) {
        Readiness::Ready => None,
        Readiness::Pending(why) | Readiness::Failed(why) => Some(Unready { object, why }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hooks_count_and_kinds_without_a_status_do_not() {
        let content = json!({
            "hooks": [{"manifest": "kind: Job\n"}],
            "manifest": "---\n# Source: a.yaml\nkind: Secret\n---\n# Source: b.yaml\nkind: Deployment\n",
        });
        assert_eq!(declared(&content), [json!({"kind": "Job"}), json!({"kind": "Deployment"})]);
    }
}
