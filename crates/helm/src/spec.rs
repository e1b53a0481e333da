//! The properties of a chart resource.

use std::fmt;
use std::time::Duration;

use eks_cfn_kubernetes::connection::Target;
use eks_cfn_kubernetes::discovery::encode;
use eks_cfn_provider::preview::is_unresolved;
use eks_cfn_provider::property::{Parsed, Property};
use serde_json::{Value, json};

use crate::source::Source;

const PROPERTIES: [&str; 15] = [
    "ClusterName",
    "RoleArn",
    "Release",
    "Namespace",
    "Chart",
    "Repository",
    "Version",
    "ChartAssetURL",
    "RepositoryCredentialsArn",
    "Values",
    "Wait",
    "Atomic",
    "Timeout",
    "CreateNamespace",
    "SkipCrds",
];

/// Helm's own default for `Timeout`.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The name of a release, within one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl Release {
    /// Reads `Release` and `Namespace`, refusing names that no release can have.
    pub fn parse(root: &Property<'_>) -> Parsed<Self> {
        let (name, namespace) = (root.get("Release"), root.get("Namespace"));
        let release = Self {
            name: name.required()?,
            namespace: namespace.text()?.unwrap_or_else(|| "default".into()),
        };
        if release.name.len() > 53 || !release.name.split('.').all(is_label) {
            return Err(name.problem(
                "must be at most 53 lower-case letters, digits, hyphens and dots, with a letter \
                 or digit at each end.",
            ));
        }
        if !is_label(&release.namespace) {
            return Err(namespace.problem(
                "must be at most 63 lower-case letters, digits and hyphens, with a letter or \
                 digit at each end.",
            ));
        }
        Ok(release)
    }

    /// The path of the Secrets in the release's namespace.
    pub fn secrets_path(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", encode(&self.namespace))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release {}/{}", self.namespace, self.name)
    }
}

fn is_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len())
        && text.bytes().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// What a Create or Update asks for. It has no `Debug`, because values may be secret.
pub struct Spec {
    pub target: Target,
    pub release: Release,
    pub source: Source,
    /// The secret that holds the login for `source`.
    pub credentials: Option<String>,
    pub values: Value,
    pub wait: bool,
    pub atomic: bool,
    pub timeout: Duration,
    pub create_namespace: bool,
    pub skip_crds: bool,
}

impl Spec {
    pub fn parse(properties: &Value) -> Parsed<Self> {
        let root = Property::root(properties);
        root.only(&PROPERTIES)?;
        let flag = |name: &str| root.get(name).flag().map(Option::unwrap_or_default);
        let values = root.get("Values").json()?.unwrap_or_else(|| json!({}));
        if !values.is_object() {
            let unresolved = values.as_str().is_some_and(is_unresolved);
            return Err(root.get("Values").problem_within("must hold a JSON object.", unresolved));
        }
        let (source, credentials) = (Source::parse(&root)?, root.get("RepositoryCredentialsArn"));
        if credentials.text()?.is_some()
            && matches!(source, Source::Asset(_) | Source::Direct { .. })
        {
            return Err(credentials
                .problem("needs a Repository, or a Chart that begins with oci://, to log in to."));
        }
        Ok(Self {
            target: Target::parse(&root)?,
            release: Release::parse(&root)?,
            source,
            credentials: credentials.text()?,
            values,
            wait: flag("Wait")?,
            atomic: flag("Atomic")?,
            timeout: timeout(&root)?,
            create_namespace: flag("CreateNamespace")?,
            skip_crds: flag("SkipCrds")?,
        })
    }
}

/// Reads `Timeout`. Zero counts as not set.
pub fn timeout(root: &Property<'_>) -> Parsed<Duration> {
    Ok(root
        .get("Timeout")
        .duration()?
        .filter(|timeout| !timeout.is_zero())
        .unwrap_or(DEFAULT_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Parsed<Spec> {
        let mut properties =
            json!({"ClusterName": "demo", "Release": "web", "Chart": "oci://example.com/web"});
        properties[name] = json!(value);
        Spec::parse(&properties)
    }

    #[test]
    fn the_string_false_means_false() {
        assert!(!with("Wait", "false").unwrap().wait);
        assert!(with("Wait", "true").unwrap().wait);
    }

    #[test]
    fn a_refusal_names_the_property() {
        for (name, value) in
            [("Release", "--debug"), ("Namespace", "a/b"), ("Values", "[]"), ("Timout", "5m")]
        {
            assert_eq!(with(name, value).err().unwrap().path, name);
        }
    }
}
