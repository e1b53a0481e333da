//! The latest batons of a warm process. The framework cannot carry them from poll to poll.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::hand_over::Baton;
use crate::Request;

/// How many unfinished requests are remembered.
const MOST: usize = 64;

#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<(String, Baton)>>);

impl Recent {
    pub fn recall(&self, request: &Request) -> Option<Baton> {
        let recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.iter().find(|(key, _)| *key == key_of(request)).map(|(_, baton)| baton.clone())
    }

    pub fn remember(&self, request: &Request, baton: &Baton) {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|(key, _)| *key != key_of(request));
        recent.truncate(MOST - 1);
        recent.push_front((key_of(request), baton.clone()));
    }
}

fn key_of(request: &Request) -> String {
    format!("{} {}", request.stack_id, request.request_id)
}
