//! Processes and folders that cannot outlive their owner.
//!
//! Destructors do not run after SIGKILL or Ctrl-C, nor for a static. So each process and folder is
//! watched by a small shell that reads from a pipe which only the owner holds open. However the
//! owner ends, the kernel closes the pipe, and the shell cleans up.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

/// The `PATH` of the programs that the sandbox starts.
pub(crate) const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// A shell, in a process group of its own, that runs a script once its owner is gone.
struct Watcher(Child);

impl Watcher {
    fn spawn(script: &str, argument: &Path) -> Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", format!("read _; {script}").as_str(), "eks-cfn-watcher"])
            .arg(argument)
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
            .context("cannot start /bin/sh")
    }

    /// The shell is reaped only on drop, so until then its id cannot name anyone else's group.
    fn kill_group(&self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.kill_group();
        let _ = self.0.wait();
    }
}

/// A process that is killed, with its children, when this value or its owner goes.
pub struct Process {
    child: Child,
    guardian: Watcher,
}

impl Process {
    /// Starts `command` in a new, guarded process group, with nothing on its standard input.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let program = PathBuf::from(command.get_program());
        let guardian = Watcher::spawn("kill -KILL 0", &program)?;
        let child = command
            .stdin(Stdio::null())
            .process_group(i32::try_from(guardian.0.id())?)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { child, guardian })
    }

    /// Like [`spawn`](Self::spawn), appending both output streams to the file `log`.
    pub fn spawn_logged(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        Self::spawn(command.stdout(file.try_clone()?).stderr(file))
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Sends SIGKILL to the whole group, and waits for the process to end.
    pub fn kill(&mut self) {
        self.guardian.kill_group();
        // A process that has left the group must not make the wait endless.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A private temporary folder that is removed when this value or its owner goes.
pub struct Scratch {
    folder: tempfile::TempDir,
    _janitor: Watcher,
}

impl Scratch {
    /// Makes one in the system's temporary folder.
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    /// Makes one in `parent`, which is created if need be.
    pub fn within(parent: &Path) -> Result<Self> {
        let folder = fs::create_dir_all(parent)
            .and_then(|()| tempfile::Builder::new().prefix("eks-cfn-").tempdir_in(parent))
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        // Dying processes may still be writing there during the first attempt.
        let janitor = Watcher::spawn(r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#, folder.path())?;
        Ok(Self { folder, _janitor: janitor })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Distinct loopback ports that were free a moment ago, for programs that cannot pick their own.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let mut ports = [0; N];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("no port is free")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read};

    use super::*;

    /// Runs a shell with a child, ends it with `end`, and reads their shared output to its end,
    /// which comes only when both are dead or the child has had its last word.
    fn last_words(end: fn(&mut Process)) -> String {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "(sleep 20; echo survived) & echo ready; wait"]).stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command).unwrap();
        let mut output = BufReader::new(process.child.stdout.take().unwrap());
        let mut words = String::new();
        output.read_line(&mut words).unwrap();
        end(&mut process);
        output.read_to_string(&mut words).unwrap();
        words
    }

    #[test]
    fn a_kill_takes_the_children_too() {
        assert_eq!(last_words(Process::kill), "ready\n");
    }

    #[test]
    fn the_group_dies_when_the_owners_pipe_closes() {
        assert_eq!(last_words(|process| drop(process.guardian.0.stdin.take())), "ready\n");
    }
}
