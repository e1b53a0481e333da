//! Divides the time that is left between the handler and its answer.

use std::time::Duration;

use tokio::time::Instant;

/// Smaller deadlines are durations, not dates: cargo-lambda's emulator sends `600000`.
const EARLIEST_DATE_MS: u64 = 100_000_000_000;

/// Three moments, in order.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The handler should stop, and say what is unfinished.
    pub soft: Instant,
    /// The handler is cut off.
    pub hard: Instant,
    /// The process is killed, or CloudFormation stops listening.
    pub end: Instant,
}

impl Budget {
    pub fn new(left: Duration) -> Self {
        let (end, margin) = (Instant::now() + left, margin(left));
        Self { soft: end - margin - margin / 2, hard: end - margin, end }
    }

    /// Whichever of the two ends first at each moment.
    pub fn min(self, other: Self) -> Self {
        Self {
            soft: self.soft.min(other.soft),
            hard: self.hard.min(other.hard),
            end: self.end.min(other.end),
        }
    }
}

/// The time kept for delivering the answer, retries included.
pub(super) fn margin(left: Duration) -> Duration {
    (left / 10).clamp(Duration::from_secs(2), Duration::from_secs(30)).min(left / 3)
}

/// The time until the deadline that the Runtime API announced.
pub(super) fn time_left(deadline_ms: u64, now_ms: u64) -> Duration {
    Duration::from_millis(if deadline_ms < EARLIEST_DATE_MS {
        deadline_ms
    } else {
        deadline_ms.saturating_sub(now_ms)
    })
}

/// Milliseconds since the Unix epoch.
pub(super) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_scales_with_the_timeout() {
        let margins =
            [3, 10, 60, 900, 1800].map(|seconds| margin(Duration::from_secs(seconds)).as_secs());
        assert_eq!(margins, [1, 2, 6, 30, 30]);
    }

    #[test]
    fn an_emulators_relative_deadline_is_not_taken_as_expired() {
        assert_eq!(time_left(600_000, 1_800_000_000_000), Duration::from_secs(600));
        assert_eq!(time_left(1_800_000_060_000, 1_800_000_000_000), Duration::from_secs(60));
    }
}
