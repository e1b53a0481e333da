//! Reads helm's complaints. Its exit code is 1 for all of them, so only the words tell them apart.

/// How `helm repo update` begins a failure, after which Helm 3 still exits with success.
pub const NO_INDEX: &str = "Unable to get an update";

/// What helm says on meeting a pending revision.
pub const BUSY: &str = "another operation (install/upgrade/rollback) is in progress";

/// Verdicts on the chart or its values, whatever else the text quotes.
const VERDICTS: [&str; 5] =
    ["denied the request", "parse error", "execution error", "failed to parse", "x509:"];

const PASSING: [&str; 20] = [
    "internal error occurred",
    "failed calling webhook",
    "connection reset",
    "broken pipe",
    ": eof",
    "unexpected eof",
    "http2: ",
    "server closed idle connection",
    "too many requests",
    "toomanyrequests",
    "internal server error",
    "bad gateway",
    "service unavailable",
    "gateway timeout",
    "etcdserver: leader changed",
    "etcdserver: request timed out",
    "unable to handle the request",
    "an error on the server",
    "the object has been modified",
    BUSY,
];

const UNREACHABLE: [&str; 5] = [
    "connection refused",
    "i/o timeout",
    "tls handshake timeout",
    "no such host",
    "asked for the client to provide credentials",
];

/// Helm keeps the cause of these to itself.
const UNEXPLAINED: [&str; 1] = ["failed to delete release"];

/// What to do about a failed run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Nothing: it would fail again.
    GiveUp,
    /// Try again while time lasts.
    Retry,
    /// Try again a few times, since the fault is more likely to last than to pass.
    RetryBriefly,
    /// This Helm 3 predates `--plain-http`, and speaks plain HTTP to loopback unasked.
    DropPlainHttp,
    /// Helm 4 met a field that someone else changed. Helm 3 overwrites those, and lacks the flag.
    ForceConflicts,
}

/// The part of helm's output that explains its failure, without the warnings before it.
pub fn complaint(output: &str) -> &str {
    let start = output
        .find(NO_INDEX)
        .or_else(|| output.find("\nError: "))
        .filter(|_| !output.starts_with("Error: "));
    output[start.unwrap_or(0)..].trim().trim_start_matches("Error: ")
}

pub fn remedy(complaint: &str) -> Remedy {
    let text = complaint.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&["unknown flag: --plain-http"]) {
        Remedy::DropPlainHttp
    } else if says(&["apply failed with"]) && says(&["conflict"]) {
        Remedy::ForceConflicts
    } else if says(&VERDICTS) && !says(&["failed calling webhook"]) {
        Remedy::GiveUp
    } else if says(&PASSING) {
        Remedy::Retry
    } else if says(&UNREACHABLE) || says(&UNEXPLAINED) {
        Remedy::RetryBriefly
    } else {
        Remedy::GiveUp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_before_the_error_are_left_out() {
        assert_eq!(
            complaint("Flag --atomic has been deprecated\nError: no such chart\n"),
            "no such chart"
        );
        assert_eq!(complaint("Error: no such chart\n"), "no such chart");
    }

    #[test]
    fn only_what_may_pass_is_retried() {
        for (text, expected) in [
            ("failed calling webhook \"a.b\": dial tcp: connection refused", Remedy::Retry),
            ("admission webhook \"a.b\" denied the request: too many requests", Remedy::GiveUp),
            (
                "failed to fetch https://example.com/index.yaml : 503 Service Unavailable",
                Remedy::Retry,
            ),
            ("failed to fetch https://example.com/index.yaml : 404 Not Found", Remedy::GiveUp),
            ("parse error at (web/templates/a.yaml:3): unexpected EOF", Remedy::GiveUp),
            ("dial tcp: lookup example.invalid: no such host", Remedy::RetryBriefly),
            ("context deadline exceeded", Remedy::GiveUp),
        ] {
            assert_eq!(remedy(text), expected, "{text}");
        }
    }
}
