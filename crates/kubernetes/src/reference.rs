//! An object named as on kubectl's command line: a type in any spelling, a name and a namespace.

use std::fmt;

use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::{Error, Result};
use serde_json::Value;

use crate::api::Api;
use crate::discovery::{self, is_segment};

/// A reference that has not been looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    kind: String,
    name: String,
    namespace: String,
}

/// A reference whose type the server knows.
#[derive(Clone, Debug)]
pub struct Located {
    pub path: String,
    /// The same for every spelling and API version.
    pub identity: (String, String),
    secret: bool,
}

impl Reference {
    /// `origin` is the property that `name` came from.
    pub fn new(
        kind: String,
        name: &str,
        origin: &Property<'_>,
        namespace: &Property<'_>,
    ) -> Parsed<Self> {
        let space = namespace.text()?.unwrap_or_else(|| "default".to_owned());
        for (text, property) in [(name, origin), (&space, namespace)] {
            if !is_segment(text) {
                return Err(property.problem(
                    "does not hold a valid name: it may not be empty, \".\" or \"..\", or contain \
                     / or %.",
                ));
            }
        }
        Ok(Self { kind, name: name.to_owned(), namespace: space })
    }

    /// Looks the type up. `None` if the server has no such type.
    pub async fn find(&self, api: &Api) -> Result<Option<Located>> {
        Ok(discovery::resolve(api, &self.kind).await?.map(|resource| Located {
            path: resource.path(&self.namespace, &self.name),
            identity: (
                discovery::group_of(&resource.api_version).to_owned(),
                resource.describe(&self.namespace, &self.name),
            ),
            secret: resource.api_version == "v1" && resource.kind == "Secret",
        }))
    }

    /// Looks the type up, allowing a moment for a CRD that was only just made.
    pub async fn locate(&self, api: &Api) -> Result<Located> {
        let mut backoff = api.cx().within(api.cx().polls(2)).backoff();
        loop {
            match self.find(api).await? {
                Some(located) => return Ok(located),
                None if backoff.pause().await => {}
                None => {
                    return Err(Error::new(format!(
                        "The cluster has no resource type {:?}. Check the spelling with `kubectl \
                         api-resources`, or depend on the resource that installs its CRD.",
                        self.kind
                    )));
                }
            }
        }
    }
}

impl Located {
    pub async fn get(&self, api: &Api) -> Result<Option<Value>> {
        api.get(&self.path).await.map_err(|error| error.during(format_args!("read {self}")))
    }

    pub fn is_secret(&self) -> bool {
        self.secret
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} in {}", self.kind, self.name, self.namespace)
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity.1)
    }
}
