//! Helm releases, with the real helm program, real chart servers and the real API server.

mod charts;
mod claims;
mod differential;
mod failures;
mod life;
mod secrets;
mod servers;
mod sources;
mod support;
mod time;
