//! One helm command, as a value.

use std::time::Duration;

use crate::history::History;
use crate::spec::Release;

/// The verb that makes a release match a chart and its values, whatever it was before.
pub const UPGRADE: &[&str] = &["upgrade", "--install", "--reset-values"];

pub const PLAIN_HTTP: &str = "--plain-http";
pub const ATOMIC: &str = "--atomic";
pub const FORCE_CONFLICTS: &str = "--force-conflicts";

/// One helm command.
pub struct Task {
    /// What it is for. Completes "Cannot ...".
    pub purpose: String,
    pub verb: &'static [&'static str],
    /// Each is one argument, `--flag` or `--flag=value`.
    pub flags: Vec<String>,
    /// These follow `--`, so that none is read as a flag.
    pub operands: Vec<String>,
    /// The wait that was asked for. `None` for a verb without `--timeout`.
    pub timeout: Option<Duration>,
    /// The release that it works on, whose lock the caller holds.
    pub release: Option<Release>,
}

impl Task {
    /// A command whose first operand is `release`.
    pub fn on(release: &Release, verb: &'static [&'static str], timeout: Duration) -> Self {
        Self {
            purpose: format!("{} {release}", verb.join(" ")),
            verb,
            flags: vec![format!("--namespace={}", release.namespace)],
            operands: vec![release.name.clone()],
            timeout: Some(timeout),
            release: Some(release.clone()),
        }
    }

    /// Adds `flag` if it is `wanted`.
    pub fn switch(&mut self, flag: &str, wanted: bool) {
        self.flags.extend(wanted.then(|| flag.to_owned()));
    }

    /// Makes a deployment an install again while `history` shows nothing but failures. As an
    /// upgrade it would skip the chart's install hooks and its `crds` folder.
    pub fn follow(&mut self, history: &History) {
        if self.verb == UPGRADE && history.exists() && history.never_worked() {
            self.verb = &["install", "--replace"];
            // An atomic install that fails uninstalls what the earlier attempt made, which may be live.
            let was_atomic = self.has(ATOMIC);
            self.flags.retain(|flag| flag != ATOMIC);
            self.switch("--wait", was_atomic);
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|present| present == flag)
    }

    pub fn arguments(&self, wait: Option<Duration>) -> Vec<String> {
        let mut arguments: Vec<String> = self.verb.iter().copied().map(str::to_owned).collect();
        arguments.extend(self.flags.iter().cloned());
        arguments.extend(wait.map(|wait| format!("--timeout={}ms", wait.as_millis())));
        arguments.push("--".to_owned());
        arguments.extend(self.operands.iter().cloned());
        arguments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_that_looks_like_a_flag_follows_the_separator() {
        let release = Release { namespace: "shop".into(), name: "web".into() };
        let mut task = Task::on(&release, &["upgrade"], Duration::from_secs(9));
        task.operands.push("--debug".into());
        let arguments = task.arguments(Some(Duration::from_secs(2)));
        assert_eq!(
            arguments,
            ["upgrade", "--namespace=shop", "--timeout=2000ms", "--", "web", "--debug"]
        );
    }
}
