//! Finding the line and column of a mistake in a template that parsed.
//!
//! Values carry no positions. The text is kept instead, and read again only to make an error.

use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Marker, Parser};

use crate::{Error, decode};

/// The file that a template came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    file: String,
    bytes: Arc<[u8]>,
}

impl Origin {
    /// `bytes` must have parsed within the limits. They are empty if there never was a text.
    pub fn new(file: &str, bytes: &[u8]) -> Self {
        Self { file: file.to_owned(), bytes: Arc::from(bytes) }
    }

    /// An error in a section as a whole.
    pub fn section(&self, section: &str, why: String) -> Error {
        self.error(section, self.find(&[section], ""), why)
    }

    /// An error in one entry of a section, such as a resource.
    pub fn entry(&self, section: &str, name: &str, why: String) -> Error {
        self.error(&format!("{section}.{name}"), self.find(&[section, name], ""), why)
    }

    /// An error from evaluating properties, which opens with the keys that lead to it: `A: B: ...`.
    pub fn property(&self, id: &str, why: String) -> Error {
        let at = self.find(&["Resources", id, "Properties"], &why);
        self.error(&format!("Resources.{id}"), at, why)
    }

    fn error(&self, path: &str, at: Option<Marker>, why: String) -> Error {
        let position = at.map(|at| format!(":{}:{}", at.line(), at.col() + 1)).unwrap_or_default();
        Error::new(format!("{}{position}: {path}", self.file), why)
    }

    /// The deepest key that is written in the file, along `path` and then the start of `message`.
    fn find(&self, path: &[&str], message: &str) -> Option<Marker> {
        let outline = outline(&decode(&self.bytes)?)?;
        // A body that is a string has no keys, and so gives no position.
        let envelope = outline.iter().rfind(|key| key.name == "TemplateBody");
        let mut keys = envelope.map_or(&outline, |key| &key.inner);
        let trail = format!("{}: {message}", path.join(": "));
        let (mut rest, mut deepest) = (trail.as_str(), None);
        while let Some((key, after)) = next_key(keys, rest) {
            (keys, rest, deepest) = (&key.inner, after, Some(key.at));
        }
        deepest
    }
}

/// A key of a map, with the keys of its value if that is a map too.
struct Key {
    name: String,
    at: Marker,
    inner: Vec<Key>,
}

/// The key that a trail opens with, and the rest of the trail. `None` if several keys fit.
fn next_key<'k, 't>(keys: &'k [Key], trail: &'t str) -> Option<(&'k Key, &'t str)> {
    let mut fitting = keys.iter().filter_map(|key| {
        let rest = trail.strip_prefix(key.name.as_str())?.strip_prefix(": ")?;
        Some((key, rest))
    });
    let first = fitting.next()?;
    fitting.next().is_none().then_some(first)
}

/// What the parser's events amount to, when only keys matter.
enum Node {
    Scalar(String, Marker),
    Map(Vec<Key>),
    /// A list, whose items messages do not number, or an alias.
    Opaque,
}

/// The keys of a document. JSON is read as the YAML that it also is.
fn outline(text: &str) -> Option<Vec<Key>> {
    let mut open: Vec<Vec<Node>> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let node = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                open.push(Vec::new());
                continue;
            }
            Event::MappingEnd { .. } => Node::Map(pair_up(open.pop()?)),
            Event::SequenceEnd { .. } => {
                open.pop();
                Node::Opaque
            }
            Event::Scalar { value, .. } => Node::Scalar(value.into_owned(), span.start),
            Event::Alias { .. } => Node::Opaque,
            _ => continue,
        };
        match (open.last_mut(), node) {
            (Some(parent), node) => parent.push(node),
            (None, Node::Map(keys)) => return Some(keys),
            (None, _) => return None,
        }
    }
    None
}

/// A map's keys, from its keys and values in turn.
fn pair_up(nodes: Vec<Node>) -> Vec<Key> {
    let (mut nodes, mut keys) = (nodes.into_iter(), Vec::new());
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        if let Node::Scalar(name, at) = key {
            let inner = if let Node::Map(inner) = value { inner } else { Vec::new() };
            keys.push(Key { name, at, inner });
        }
    }
    keys
}
