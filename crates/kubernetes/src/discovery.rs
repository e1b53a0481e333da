//! Finds the URL of a kind. Nothing is kept between requests, since CRDs come and go.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use eks_cfn_provider::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::api::Api;

const JSON: &str = "application/json";

/// Asks for every resource in one document, or for the plain list from a server that has none.
const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind of object, as one API version serves it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    /// Such as `apps/v1`, or `v1` for the core group.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Such as `deploy`.
    pub short_names: Vec<String>,
    /// Such as `deployment`.
    pub singular: String,
}

impl Resource {
    /// The path of the collection in `namespace`, or across all namespaces if that is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let base = version_path(&self.api_version);
        match self.namespaced && !namespace.is_empty() {
            true => format!("{base}/namespaces/{}/{}", encode(namespace), encode(&self.plural)),
            false => format!("{base}/{}", encode(&self.plural)),
        }
    }

    /// The path of one object.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), encode(name))
    }

    /// The object in words, such as `Deployment default/web`.
    pub fn describe(&self, namespace: &str, name: &str) -> String {
        if self.namespaced {
            format!("{} {namespace}/{name}", self.kind)
        } else {
            format!("{} {name}", self.kind)
        }
    }
}

/// Percent-encodes one segment of a path or one value of a query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, SEGMENT).to_string()
}

/// Whether `name` can be one segment of a path. The API server has the same rule for every name.
pub fn is_segment(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '%'])
}

/// The group of an API version. The core group's name is empty.
pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

fn version_path(api_version: &str) -> String {
    match api_version.rsplit_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode(group), encode(version)),
        None => format!("/api/{}", encode(api_version)),
    }
}

type Listing = Arc<OnceCell<Result<Vec<Resource>>>>;

/// What one request has learned about the server's kinds. Concurrent lookups share one call.
#[derive(Default)]
pub struct Discovery(Mutex<HashMap<String, Listing>>);

impl Discovery {
    /// The resource for `kind` at exactly `api_version`.
    pub async fn find(&self, api: &Api, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let listing = Arc::clone(
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(api_version.into())
                .or_default(),
        );
        let resources = listing
            .get_or_init(|| list_version(api, api_version))
            .await
            .as_ref()
            .map_err(Clone::clone)?;
        Ok(resources.iter().find(|resource| resource.kind == kind).cloned())
    }

    /// The resource for `kind` at any version of its group, since an old manifest's may be retired.
    pub async fn find_any_version(
        &self,
        api: &Api,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>> {
        let (found, group) = (self.find(api, api_version, kind).await?, group_of(api_version));
        if found.is_some() || group.is_empty() {
            return Ok(found);
        }
        let versions = api.read::<APIGroup>(&format!("/apis/{}", encode(group)), JSON).await;
        let versions =
            versions.map_err(|error| error.during(format_args!("list the versions of {group}")))?;
        for version in versions.map(|group| group.versions).unwrap_or_default() {
            if let Some(found) = self.find(api, &version.group_version, kind).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Makes the next lookup in `api_version` ask the server again.
    pub fn forget(&self, api_version: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(api_version);
    }
}

async fn list_version(api: &Api, api_version: &str) -> Result<Vec<Resource>> {
    let list = api.read::<APIResourceList>(&version_path(api_version), JSON).await;
    let list =
        list.map_err(|error| error.during(format_args!("list the kinds of {api_version}")))?;
    let resources = list.map(|list| list.resources).unwrap_or_default().into_iter();
    Ok(resources
        .filter(|resource| !resource.name.contains('/'))
        .map(|resource| Resource {
            api_version: api_version.to_owned(),
            kind: resource.kind,
            plural: resource.name,
            namespaced: resource.namespaced,
            short_names: resource.short_names.unwrap_or_default(),
            singular: resource.singular_name,
        })
        .collect())
}

/// The resource that kubectl would take `spelling` for: `deploy`, `Deployment`, `deployments.v1.apps`.
pub async fn resolve(api: &Api, spelling: &str) -> Result<Option<Resource>> {
    let (core, groups) =
        tokio::join!(api.read::<Value>("/api", AGGREGATED), api.read::<Value>("/apis", AGGREGATED));
    let mut resources = Vec::new();
    for document in [core, groups] {
        let document =
            document.map_err(|error| error.during("list the cluster's kinds"))?.unwrap_or_default();
        resources.extend(aggregated(&document));
        for api_version in plain_versions(&document) {
            // One broken extension server must not hide every other kind.
            resources.extend(
                list_version(&api.within(api.cx().polls(1)), api_version).await.unwrap_or_default(),
            );
        }
    }
    Ok(pick(&resources, spelling).cloned())
}

/// The items of a JSON array, none if it is something else.
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text of a JSON string, empty if it is something else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn aggregated(document: &Value) -> Vec<Resource> {
    let mut resources = Vec::new();
    for group in each(&document["items"]) {
        for version in each(&group["versions"]) {
            let api_version =
                format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
            resources.extend(each(&version["resources"]).map(|resource| Resource {
                api_version: api_version.trim_start_matches('/').to_owned(),
                kind: text(&resource["responseKind"]["kind"]).to_owned(),
                plural: text(&resource["resource"]).to_owned(),
                namespaced: resource["scope"] == "Namespaced",
                short_names:
                    each(&resource["shortNames"]).map(|name| text(name).to_owned()).collect(),
                singular: text(&resource["singularResource"]).to_owned(),
            }));
        }
    }
    resources
}

fn plain_versions(document: &Value) -> Vec<&str> {
    let grouped = each(&document["groups"])
        .flat_map(|group| each(&group["versions"]))
        .map(|it| &it["groupVersion"]);
    each(&document["versions"]).chain(grouped).map(text).collect()
}

/// `resources` come in the server's order of preference. Full names beat short ones, and whole
/// group names beat their beginnings.
fn pick<'a>(resources: &'a [Resource], spelling: &str) -> Option<&'a Resource> {
    let spelling = spelling.to_lowercase();
    let (name, qualifier) = spelling.split_once('.').unwrap_or((&spelling, ""));
    let rank = |resource: &Resource| {
        let full = resource.plural == name
            || resource.singular == name
            || resource.kind.eq_ignore_ascii_case(name);
        let group = group_of(&resource.api_version);
        let version = resource.api_version.rsplit('/').next().unwrap_or_default();
        let exact = qualifier.is_empty()
            || qualifier == group
            || qualifier.split_once('.') == Some((version, group));
        let named = full || resource.short_names.iter().any(|short| short == name);
        (named && (exact || group.starts_with(qualifier))).then_some((!full, !exact))
    };
    resources
        .iter()
        .filter_map(|resource| Some((rank(resource)?, resource)))
        .min_by_key(|it| it.0)
        .map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resource(api_version: &str, kind: &str, short: &str) -> Resource {
        let singular = kind.to_lowercase();
        let (api_version, kind, plural) =
            (api_version.to_owned(), kind.to_owned(), format!("{singular}s"));
        Resource {
            api_version,
            kind,
            plural,
            namespaced: true,
            short_names: vec![short.to_owned()],
            singular,
        }
    }

    #[test]
    fn kubectls_spellings_find_the_same_resource() {
        let all = [resource("v1", "Event", "ev"), resource("events.k8s.io/v1", "Event", "ev")];
        for spelling in ["ev", "Event", "events", "events.v1."] {
            assert_eq!(pick(&all, spelling), Some(&all[0]), "{spelling}");
        }
        for spelling in ["event.events.k8s.io", "Event.v1.events.k8s.io", "ev.events"] {
            assert_eq!(pick(&all, spelling), Some(&all[1]), "{spelling}");
        }
        assert_eq!(pick(&all, "events.apps"), None);
    }

    #[test]
    fn a_name_stays_one_path_segment() {
        let path = resource("apps/v1", "Deployment", "deploy").path("a b", "x?y#z");
        assert_eq!(path, "/apis/apps/v1/namespaces/a%20b/deployments/x%3Fy%23z");
    }
}
