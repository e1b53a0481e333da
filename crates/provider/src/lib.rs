//! The custom resource runtime that the three handlers share.
//!
//! A handler implements [`Provider`] and calls [`serve`]. The runtime parses the event, keeps the
//! deadline, and answers in whichever calling mode the event arrived, whatever the handler does.

#[cfg(panic = "abort")]
compile_error!(
    "a handler must catch its own panics to answer CloudFormation: build with panic = \"unwind\""
);

pub mod aws;
mod context;
mod error;
pub mod immutability;
pub mod net;
pub mod physical_id;
pub mod preview;
pub mod property;
mod provider;
mod request;
mod runtime;
mod secrets;
pub mod text;

pub use context::{Backoff, Context};
pub use error::{Error, Result};
pub use provider::{Answer, Pending, Progress, Provider};
pub use request::{Action, Request};
pub use runtime::{Role, serve};
pub use secrets::Secrets;
