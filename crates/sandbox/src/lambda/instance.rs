//! One process of a function, with its own Runtime API, folders and log.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::environment::Environment;
use super::runtime_api::{Report, RuntimeApi, Work};
use super::{Function, FunctionError};
use crate::lock;
use crate::process::{Process, SYSTEM_PATH};
use crate::server::Server;

/// How often a busy process is checked for having died.
const EXIT_POLL: Duration = Duration::from_millis(20);

pub(super) struct Instance {
    pub(super) function: Arc<Function>,
    pub(super) pid: u32,
    started: Instant,
    process: Mutex<Process>,
    folder: PathBuf,
    /// How much of the log belongs to finished invocations.
    log_offset: Mutex<u64>,
    work: UnboundedSender<Work>,
    reports: tokio::sync::Mutex<UnboundedReceiver<Report>>,
    _server: Server,
}

impl Instance {
    pub(super) fn start(
        function: Arc<Function>,
        environment: &Environment,
        folder: PathBuf,
    ) -> Result<Self> {
        let name = function.name.as_str();
        let (work, queue) = mpsc::unbounded_channel();
        let (reporter, reports) = mpsc::unbounded_channel();
        let api = RuntimeApi::new(environment.function_arn(name), queue, reporter);
        let server = Server::start(Arc::new(api), None)?;
        fs::create_dir_all(folder.join("tmp"))?;
        fs::create_dir_all(folder.join("home"))?;

        let mut command = Command::new(&function.program);
        command
            .args(&function.args)
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("TMPDIR", folder.join("tmp"))
            .env("HOME", folder.join("home"))
            .env("AWS_LAMBDA_RUNTIME_API", server.address().to_string())
            .env("AWS_LAMBDA_FUNCTION_NAME", name)
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024")
            .env("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand")
            .env("AWS_LAMBDA_LOG_GROUP_NAME", format!("/aws/lambda/{name}"))
            .env("AWS_LAMBDA_LOG_STREAM_NAME", "sandbox")
            .envs(environment.variables(&function));
        // Output goes to a file: unlike a pipe's, its content is all there once the process answers.
        let process = Process::spawn_logged(&mut command, &folder.join("log"))?;
        Ok(Self {
            function,
            pid: process.id(),
            started: Instant::now(),
            process: Mutex::new(process),
            folder,
            log_offset: Mutex::new(0),
            work,
            reports: tokio::sync::Mutex::new(reports),
            _server: server,
        })
    }

    /// Serves one invocation, and says how long it took.
    pub(super) async fn run(
        &self,
        payload: Bytes,
        cold: bool,
    ) -> (Result<Value, FunctionError>, Duration) {
        let started = if cold { self.started } else { Instant::now() };
        let timeout = self.function.timeout;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let _ = self.work.send(Work { payload, deadline: (now + timeout).as_millis() });

        let mut reports = self.reports.lock().await;
        let fatal = tokio::select! {
            biased;
            Some(report) = reports.recv() => match report {
                Report::Finished(result) => return (result, started.elapsed()),
                Report::FailedToStart(error) => error,
            },
            status = self.exit() => {
                FunctionError::new("Runtime.ExitError", format!("Runtime exited with {status}"))
            }
            () = tokio::time::sleep(timeout) => {
                let message = format!("Task timed out after {:.2} seconds", timeout.as_secs_f64());
                FunctionError::new("Sandbox.Timedout", message)
            }
        };
        self.kill();
        (Err(fatal), started.elapsed())
    }

    async fn exit(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.process).exit_status()
    }

    pub(super) fn is_alive(&self) -> bool {
        self.exit_status().is_none()
    }

    pub(super) fn kill(&self) {
        lock(&self.process).kill();
    }

    pub(super) fn tmpdir(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    /// The output that no finished invocation accounts for.
    pub(super) fn unread_log(&self) -> String {
        let offset = *lock(&self.log_offset);
        String::from_utf8_lossy(&self.read_log(offset).unwrap_or_default()).into_owned()
    }

    /// The same, which from now on counts as read.
    pub(super) fn take_log(&self) -> String {
        let mut offset = lock(&self.log_offset);
        let bytes = self.read_log(*offset).unwrap_or_default();
        *offset += bytes.len() as u64;
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn read_log(&self, offset: u64) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.folder.join("log"))?;
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.kill();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
