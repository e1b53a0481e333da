//! When transitions end, and how.

use std::time::{Duration, Instant};

/// Work that EKS accepts at once and can fail later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// Fails by leaving the cluster FAILED.
    CreateCluster,
    /// Fails by leaving the update Failed, and the cluster ACTIVE and unchanged.
    Update,
    /// Fails by leaving the profile CREATE_FAILED.
    CreateProfile,
    /// Fails by leaving the profile DELETE_FAILED.
    DeleteProfile,
}

pub(in crate::aws) struct Pace {
    pub time: Duration,
    pub held: bool,
    pub doomed: Vec<Transition>,
}

/// A transition under way. Its outcome is settled when it starts.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    due: Instant,
    fails: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self { time: Duration::from_millis(60), held: false, doomed: Vec::new() }
    }
}

impl Pace {
    pub(super) fn start(&mut self, transition: Transition) -> Pending {
        let doom = self.doomed.iter().position(|doomed| *doomed == transition);
        if let Some(index) = doom {
            self.doomed.remove(index);
        }
        Pending { fails: doom.is_some(), ..self.start_infallible() }
    }

    pub(super) fn start_infallible(&self) -> Pending {
        Pending { due: Instant::now() + self.time, fails: false }
    }
}

/// Ends a transition if it is due, or whatever its time when no time is given. Returns whether it
/// failed.
pub(super) fn end(pending: &mut Option<Pending>, due_by: Option<Instant>) -> Option<bool> {
    let ended = pending.take_if(|pending| due_by.is_none_or(|now| pending.due <= now));
    ended.map(|ended| ended.fails)
}
