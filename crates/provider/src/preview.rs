//! What a handler would do with an event, worked out offline from the properties alone.

use crate::property::Problem;

/// The outcome that a handler's own rules predict, assuming that nothing has drifted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preview {
    /// What would be done, in order.
    pub steps: Vec<Step>,
    /// Why the resource would be replaced, if it would.
    pub replacement: Option<String>,
    /// What the handler would refuse.
    pub refusals: Vec<Refusal>,
    /// What the handler would warn of.
    pub warnings: Vec<String>,
    /// The properties that could not be judged, because only a deployment can resolve them.
    pub unchecked: Vec<String>,
}

/// One step of a [`Preview`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The step in words, without secret values.
    pub text: String,
    /// Whether a rollback would leave it in place.
    pub one_way: bool,
}

/// A property that a handler will not accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The property's path, such as `Config.encryptionConfig`.
    pub property: String,
    /// The cause and the cure.
    pub reason: String,
}

impl Preview {
    /// A preview of one reversible step.
    pub fn of(text: impl Into<String>) -> Self {
        let mut preview = Self::default();
        preview.step(text);
        preview
    }

    /// A preview of invalid properties. A value that is not known yet is not held against them.
    pub fn invalid(problems: impl IntoIterator<Item = Problem>) -> Self {
        let (unknown, invalid): (Vec<_>, Vec<_>) =
            problems.into_iter().partition(|problem| problem.unresolved);
        Self {
            refusals: invalid.into_iter().map(Refusal::from).collect(),
            unchecked: unknown.into_iter().map(|problem| problem.path).collect(),
            ..Self::default()
        }
    }

    /// Adds a reversible step.
    pub fn step(&mut self, text: impl Into<String>) {
        self.steps.push(Step { text: text.into(), one_way: false });
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self { reason: problem.to_string(), property: problem.path }
    }
}

/// Whether `text` holds a `${...}` placeholder for a value that only a deployment can resolve.
pub fn is_unresolved(text: &str) -> bool {
    text.contains("${")
}
