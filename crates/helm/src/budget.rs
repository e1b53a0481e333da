//! Fits helm into the time that Lambda has left.

use std::time::Duration;

/// The time kept back from helm: for stopping it, explaining the failure and undoing a Create.
pub fn reserve(left: Duration) -> Duration {
    (left / 4).min(Duration::from_secs(30))
}

/// The `--timeout` for a helm that will be stopped after `run`.
///
/// Helm starts that clock only once the chart is loaded, and starts it afresh for an atomic rollback.
pub fn wait_limit(asked: Duration, run: Duration, atomic: bool) -> Duration {
    let usable = run - (run / 5).min(Duration::from_secs(15));
    // To helm, zero would mean no limit.
    asked.min(if atomic { usable / 2 } else { usable }).max(Duration::from_millis(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_capped_and_leaves_room_for_an_atomic_rollback() {
        let limit = |asked, atomic| {
            wait_limit(Duration::from_secs(asked), Duration::from_secs(825), atomic).as_secs()
        };
        assert_eq!([limit(60, true), limit(900, false), limit(900, true)], [60, 810, 405]);
    }
}
