//! The crate's one error type.

/// The result of reading or evaluating a template.
pub type Result<T> = std::result::Result<T, Error>;

/// Input that cannot be used, and where. It never quotes a line, which might hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Error {
    /// The file, then its line and column and a path such as `Resources.Cluster`, where known.
    pub place: String,
    /// What is wrong there.
    pub message: String,
}

impl Error {
    pub(crate) fn new(place: impl ToString, message: impl ToString) -> Self {
        Self { place: place.to_string(), message: message.to_string() }
    }
}
