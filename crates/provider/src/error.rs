//! Why a request failed, in words meant for the stack's events.

use std::fmt::Display;

/// The result of any step of a handler.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A reason for CloudFormation: the cause first, then the cure. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    reason: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Permanent,
    Transient,
    NoAccess,
}

impl Error {
    /// A failure that trying again would repeat.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), kind: Kind::Permanent }
    }

    /// A failure that may pass, such as throttling. A poll that ends in one is simply repeated.
    pub fn transient(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), kind: Kind::Transient }
    }

    /// A denial or an unreachable service: the one thing that can stop a rollback.
    pub fn no_access(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), kind: Kind::NoAccess }
    }

    /// Whether this was made by [`Error::transient`].
    pub fn is_transient(&self) -> bool {
        self.kind == Kind::Transient
    }

    /// Whether this was made by [`Error::no_access`].
    pub fn is_no_access(&self) -> bool {
        self.kind == Kind::NoAccess
    }

    /// Appends a sentence, leaving the cause in front.
    #[must_use]
    pub fn and(mut self, sentence: impl Display) -> Self {
        let stop = if self.reason.ends_with(['.', '?', '!']) { "" } else { "." };
        self.reason = format!("{}{stop} {sentence}", self.reason);
        self
    }
}
