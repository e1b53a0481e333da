//! Runs the built CLI as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the repository, where every command runs.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The CLI, about to be run with the words of `arguments`.
pub fn eks_cfn(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eks-cfn"));
    command.args(arguments.split_whitespace()).current_dir(root());
    command
}

/// What a finished command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command, which must end with the exit code `expected`.
#[track_caller]
pub fn run(command: &mut Command, expected: i32) -> Printed {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(expected), "{stdout}\n{stderr}");
    Printed { stdout, stderr }
}

/// Asserts that `text` holds these parts, in this order.
#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{part:?} is missing, or out of order, in:\n{text}");
        };
        rest = after;
    }
}
