//! Turns a chart and its values into a helm command. Whatever is secret travels in files.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::document::yaml_safe;
use eks_cfn_kubernetes::s3::Location;
use eks_cfn_provider::{Context, Error, Result};
use serde_json::{Value, json};
use url::{Position, Url};

use crate::archive::{self, MAX_PACKED, MAX_UNPACKED};
use crate::credentials::Login;
use crate::program::{Helm, REGISTRY_CONFIG, REPOSITORY_CONFIG};
use crate::reach;
use crate::source::{Source, is_loopback};
use crate::spec::Spec;
use crate::task::{ATOMIC, PLAIN_HTTP, Task, UPGRADE};

/// The name under which a private HTTP repository is known to helm.
const ALIAS: &str = "repository";

const VALUES: &str = "values.json";

/// Prepares the command that makes the release match `spec`, whatever it was before.
pub async fn upgrade_task(api: &Api, helm: &Helm, spec: &Spec) -> Result<Task> {
    helm.write(VALUES, &as_yaml(&spec.values))?;
    let mut task = Task::on(&spec.release, UPGRADE, spec.timeout);
    task.purpose = format!("deploy {}", spec.release);
    task.flags.push(format!("--values={}", helm.path(VALUES).display()));
    task.flags.extend(spec.source.version().map(|version| format!("--version={version}")));
    task.switch("--wait", spec.wait);
    task.switch(ATOMIC, spec.atomic);
    task.switch("--skip-crds", spec.skip_crds);

    let (login, reached) =
        tokio::join!(login(api.cx(), spec), reach::source(api.cx(), &spec.source));
    let login = login?;
    reached?;
    if let Some(login) = &login {
        login.hide(&mut api.secrets());
    }
    let chart = match &spec.source {
        Source::Asset(location) => download(api.cx(), helm, location).await?.display().to_string(),
        Source::Registry { reference, host, .. } => {
            if let Some(login) = &login {
                helm.write(
                    REGISTRY_CONFIG,
                    &json!({"auths": {host.as_str(): {"auth": login.basic()}}}).to_string(),
                )?;
            }
            task.switch(PLAIN_HTTP, is_loopback(host));
            reference.clone()
        }
        Source::Repository { url, chart, .. } if login.is_none() && url.query().is_none() => {
            task.flags.push(format!("--repo={url}"));
            chart.clone()
        }
        Source::Repository { url, chart, .. } => {
            add_repository(helm, url, login.as_ref()).await?;
            format!("{ALIAS}/{chart}")
        }
        Source::Direct { chart, .. } => chart.clone(),
    };
    task.operands.push(chart);
    Ok(task)
}

/// Keeps the values, and any token in the query of the chart's address, out of reasons and logs.
pub fn hide_values(api: &Api, spec: &Spec) {
    let query = match &spec.source {
        Source::Repository { url, .. } => url.query(),
        Source::Direct { chart, .. } => chart.split_once('?').map(|(_, query)| query),
        Source::Asset(_) | Source::Registry { .. } => None,
    };
    let mut secrets = api.secrets();
    secrets.add_all(&spec.values);
    secrets.add(query.unwrap_or_default());
    for name in [&spec.release.name, &spec.release.namespace, &spec.target.cluster] {
        secrets.allow(name);
    }
}

async fn login(cx: &Context, spec: &Spec) -> Result<Option<Login>> {
    match (&spec.credentials, &spec.source) {
        (Some(arn), _) => Login::in_secret(cx, arn).await.map(Some),
        (None, Source::Registry { host, .. }) => Login::for_ecr(cx, host).await,
        (None, Source::Repository { url, .. }) => Ok(Login::in_url(url)),
        (None, _) => Ok(None),
    }
}

/// With `--repo`, helm takes a login only from its command line. A listed repository has it in a file.
async fn add_repository(helm: &Helm, url: &Url, login: Option<&Login>) -> Result<()> {
    let address = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..]);
    let mut entry = json!({"name": ALIAS, "url": address});
    if let Some(login) = login {
        entry["username"] = json!(login.username);
        entry["password"] = json!(login.password);
    }
    helm.write(REPOSITORY_CONFIG, &as_yaml(&json!({"repositories": [entry]})))?;
    let purpose = format!("read the chart repository at {}", eks_cfn_provider::net::host(url));
    helm.execute(Task {
        purpose,
        verb: &["repo", "update"],
        flags: Vec::new(),
        operands: Vec::new(),
        timeout: None,
        release: None,
    })
    .await
}

async fn download(cx: &Context, helm: &Helm, location: &Location) -> Result<PathBuf> {
    let (zip, folder) = (helm.path("chart.zip"), helm.path("chart"));
    location.download(cx, MAX_PACKED, || File::create(&zip)).await?;
    // On its own thread, so that the lease is renewed meanwhile.
    let unpacking = tokio::task::spawn_blocking(move || -> io::Result<PathBuf> {
        archive::unpack(BufReader::new(File::open(zip)?), &folder, MAX_UNPACKED)?;
        Ok(folder)
    });
    let unpacked = unpacking.await.unwrap_or_else(|error| Err(io::Error::other(error)));
    unpacked.map_err(|error| {
        Error::new(format!("ChartAssetURL {location} cannot be unpacked: {error}."))
    })
}

/// JSON that helm's YAML parser reads faithfully.
fn as_yaml(value: &Value) -> String {
    yaml_safe(&format!("{value:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_yaml_would_fold_are_escaped() {
        assert_eq!(as_yaml(&json!("a\u{85}b\u{2028}é")), "\"a\\u0085b\\u2028é\"");
    }
}
