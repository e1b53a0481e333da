//! Turns Ctrl-C into an ordinary return, so that the sandbox is taken down before the program ends.

use std::fmt;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The error of work that was interrupted.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Ctrl-C and SIGTERM. From [`Interrupt::listen`] on, neither ends the program by itself.
pub struct Interrupt {
    ctrl_c: Signal,
    terminate: Signal,
}

impl Interrupt {
    /// Starts listening.
    pub fn listen() -> Result<Self> {
        let ctrl_c = signal(SignalKind::interrupt())?;
        Ok(Self { ctrl_c, terminate: signal(SignalKind::terminate())? })
    }

    /// Waits for either signal.
    pub async fn wait(&mut self) {
        tokio::select! {
            _ = self.ctrl_c.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }

    /// Runs `work`, unless a signal comes first.
    pub async fn guard<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.wait() => Err(Interrupted.into()),
            result = work => result,
        }
    }
}
