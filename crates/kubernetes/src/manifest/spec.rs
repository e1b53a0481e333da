//! The properties of a `KubernetesResource`, and the objects in them.

use std::collections::BTreeMap;
use std::time::Duration;

use eks_cfn_provider::property::{Parsed, Property};
use eks_cfn_provider::text::{digest, shorten};
use serde_json::Value;

use super::object::{Flaw, Object};
use crate::connection::Target;
use crate::discovery::text;
use crate::s3::Location;

/// The most objects in one manifest.
const MOST_OBJECTS: usize = 20_000;

const PROPERTIES: [&str; 9] = [
    "ClusterName",
    "RoleArn",
    "Manifest",
    "ManifestUrl",
    "PruneLabel",
    "Overwrite",
    "SkipValidation",
    "Wait",
    "Timeout",
];

pub struct Spec {
    pub target: Target,
    pub source: Source,
    pub prune_label: Option<String>,
    pub overwrite: bool,
    pub skip_validation: bool,
    pub wait: bool,
    pub timeout: Option<Duration>,
}

pub enum Source {
    Inline(Manifest),
    File(Location),
}

/// Objects in their declared order, each once.
#[derive(Clone, Default)]
pub struct Manifest {
    pub objects: Vec<Object>,
    pub warnings: Vec<String>,
}

/// What can be made of properties that may be invalid: a Delete's, or an Update's old ones.
pub struct Remains {
    pub target: Parsed<Target>,
    pub objects: Vec<Object>,
    pub file: Option<Location>,
    pub prune_label: Option<String>,
    pub wait: bool,
}

impl Spec {
    /// `owner` tells apart the generated names of different resources.
    pub fn parse(properties: &Value, owner: &str) -> Parsed<Self> {
        let root = Property::root(properties);
        root.only(&PROPERTIES)?;
        let flag = |name| Ok(root.get(name).flag()?.unwrap_or(false));
        let prune_label = root.get("PruneLabel").text()?;
        let inline = root.get("Manifest");
        let source = match (inline.json()?, Location::parse(&root.get("ManifestUrl"))?) {
            (Some(value), None) => {
                let (manifest, problems) =
                    Reader::new(owner, prune_label.as_deref(), false).read(vec![value]);
                match problems.into_iter().min_by_key(|flaw| flaw.unresolved) {
                    Some(flaw) => return Err(inline.problem_within(flaw.why, flaw.unresolved)),
                    None => Source::Inline(manifest),
                }
            }
            (None, Some(location)) => Source::File(location),
            (None, None) => return Err(inline.problem("is required, unless ManifestUrl is set.")),
            (Some(_), Some(_)) => {
                return Err(inline
                    .problem_within("and ManifestUrl are both set. Remove one of them.", false));
            }
        };
        Ok(Self {
            target: Target::parse(&root)?,
            source,
            prune_label,
            overwrite: flag("Overwrite")?,
            skip_validation: flag("SkipValidation")?,
            wait: flag("Wait")?,
            timeout: root.get("Timeout").duration()?,
        })
    }
}

impl Remains {
    pub fn of(properties: &Value, owner: &str) -> Self {
        let root = Property::root(properties);
        let prune_label = root.get("PruneLabel").text().ok().flatten();
        let inline = root.get("Manifest").json().ok().flatten();
        Self {
            target: Target::parse(&root),
            objects: Reader::new(owner, prune_label.as_deref(), false)
                .read(inline.into_iter().collect())
                .0
                .objects,
            file: Location::parse(&root.get("ManifestUrl")).ok().flatten(),
            prune_label,
            wait: root.get("Wait").flag() == Ok(Some(true)),
        }
    }
}

/// Turns documents into objects, unwrapping arrays and `List`s.
pub struct Reader<'a> {
    owner: &'a str,
    prune_label: Option<&'a str>,
    /// CDK labels the objects of an inline manifest. Those in a file are labelled here.
    adds_label: bool,
    generated: BTreeMap<String, usize>,
    objects: Vec<Object>,
    problems: Vec<Flaw>,
}

impl<'a> Reader<'a> {
    pub fn new(owner: &'a str, prune_label: Option<&'a str>, adds_label: bool) -> Self {
        Self {
            owner,
            prune_label,
            adds_label,
            generated: BTreeMap::new(),
            objects: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// The valid objects, and a complaint about each of the others.
    pub fn read(mut self, documents: Vec<Value>) -> (Manifest, Vec<Flaw>) {
        documents.into_iter().for_each(|document| self.visit(document));
        if self.objects.len() > MOST_OBJECTS {
            let why = format!(
                "has more than the limit of {MOST_OBJECTS} objects. Split it over several \
                 resources."
            );
            return (Manifest::default(), vec![Flaw { why, unresolved: false }]);
        }
        let last: BTreeMap<_, _> =
            self.objects.iter().enumerate().map(|(at, it)| (it.name.identity(), at)).collect();
        let wins: Vec<bool> = self
            .objects
            .iter()
            .enumerate()
            .map(|(at, it)| last[&it.name.identity()] == at)
            .collect();
        let mut manifest = Manifest::default();
        for (object, wins) in self.objects.into_iter().zip(wins) {
            match wins {
                true => manifest.objects.push(object),
                false => manifest.warnings.push(format!(
                    "{} {} is declared more than once. The last declaration is used.",
                    object.name.kind, object.name.name
                )),
            }
        }
        (manifest, self.problems)
    }

    fn visit(&mut self, mut value: Value) {
        let kind = text(&value["kind"]);
        if kind == "List" || kind.ends_with("List") && value["items"].is_array() {
            value = value["items"].take();
        }
        match value {
            _ if self.objects.len() > MOST_OBJECTS => {}
            Value::Null => {}
            Value::Array(items) => items.into_iter().for_each(|item| self.visit(item)),
            body => {
                let position = self.objects.len() + self.problems.len() + 1;
                let kind = shorten(body["kind"].as_str().unwrap_or("no kind"), 60);
                let body = self.complete(body);
                match Object::new(body, self.prune_label) {
                    Ok(object) => self.objects.push(object),
                    Err(flaw) => {
                        let why = format!("is invalid: object {position} ({kind}) {}", flaw.why);
                        self.problems.push(Flaw { why, ..flaw });
                    }
                }
            }
        }
    }

    fn complete(&mut self, mut body: Value) -> Value {
        let Some(metadata) = body.get_mut("metadata").filter(|metadata| metadata.is_object())
        else {
            return body;
        };
        // A name that the server made up could never be updated, deleted or recognised on a retry.
        if let ("", Some(prefix)) = (text(&metadata["name"]), metadata["generateName"].as_str()) {
            let count = self.generated.entry(prefix.to_owned()).or_default();
            *count += 1;
            let start: String = prefix.chars().take(55).collect();
            metadata["name"] =
                format!("{start}{}", digest(&format!("{} {prefix} {count}", self.owner), 8)).into();
        }
        let takes_label =
            metadata.get("labels").is_none_or(|labels| labels.is_null() || labels.is_object());
        if let Some(label) = self.prune_label.filter(|_| self.adds_label && takes_label) {
            metadata["labels"][label] = "".into();
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(manifest: Value) -> Result<Vec<String>, String> {
        let properties = json!({"ClusterName": "demo", "Manifest": manifest.to_string()});
        match Spec::parse(&properties, "owner").map_err(|problem| problem.to_string())?.source {
            Source::Inline(manifest) => {
                Ok(manifest.objects.into_iter().map(|object| object.name.name).collect())
            }
            Source::File(_) => unreachable!(),
        }
    }

    fn object(metadata: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    }

    #[test]
    fn lists_are_unwrapped_and_repeats_dropped() {
        let list = json!({"kind": "List", "items": [object(json!({"name": "b"})), object(json!({"name": "a"}))]});
        assert_eq!(names(json!([object(json!({"name": "a"})), list])).unwrap(), ["b", "a"]);
    }

    #[test]
    fn generated_names_are_distinct_and_repeatable() {
        let manifest = json!([
            object(json!({"generateName": "job-"})),
            object(json!({"generateName": "job-"}))
        ]);
        let first = names(manifest.clone()).unwrap();
        assert_ne!(first[0], first[1]);
        assert_eq!(names(manifest).unwrap(), first);
    }

    #[test]
    fn a_bad_object_is_located() {
        let error = names(json!([object(json!({"name": "a"})), object(json!({}))])).unwrap_err();
        assert_eq!(
            error,
            "Manifest is invalid: object 2 (ConfigMap) has no metadata.name. Set it to a string."
        );
        assert!(names(json!([7, "text"])).is_err());
    }

    #[test]
    fn too_many_objects_are_refused() {
        let manifest: Vec<_> =
            (0..=MOST_OBJECTS).map(|n| object(json!({"name": format!("n{n}")}))).collect();
        assert!(names(json!(manifest)).unwrap_err().contains("limit of 20000 objects"));
    }
}
