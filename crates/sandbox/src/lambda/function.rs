//! What a function is, and what is known of one invocation of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

/// A program that speaks the Lambda Runtime API, with its configuration.
#[derive(Clone, Debug)]
pub struct Function {
    /// The function's name.
    pub name: String,
    /// The program to run.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that override both the sandbox's own and those in its options.
    pub env: BTreeMap<String, String>,
    /// How long one invocation may take before the process is killed.
    pub timeout: Duration,
    /// The execution role: an ARN, or the name of a role in the sandbox's account.
    pub role: String,
}

impl Function {
    /// A function with a timeout of one minute and a role called `<name>-role`.
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        let name = name.into();
        Self {
            role: format!("{name}-role"),
            name,
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            timeout: Duration::from_secs(60),
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the timeout.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the execution role.
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.role = role.into();
        self
    }
}

/// Why an invocation gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    /// The function's `errorType`, or Lambda's `Sandbox.Timedout` or `Runtime.ExitError`.
    pub kind: String,
    /// The `errorMessage`.
    pub message: String,
}

impl FunctionError {
    pub(super) fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }
}

/// One finished invocation.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The function's name.
    pub function: String,
    /// What it was given.
    pub payload: Value,
    /// What it returned.
    pub result: Result<Value, FunctionError>,
    /// The process that served it.
    pub pid: u32,
    /// Whether that process was started for it.
    pub cold: bool,
    /// How long it took, the program's start included if it was cold.
    pub duration: Duration,
    /// What the process wrote to standard output and standard error since its last invocation.
    pub log: String,
}

/// A live process of a function.
#[derive(Clone, Debug)]
pub struct InstanceInfo {
    /// Its process id.
    pub pid: u32,
    /// Its private `TMPDIR`.
    pub tmpdir: PathBuf,
    /// Whether it is serving an invocation.
    pub busy: bool,
}
