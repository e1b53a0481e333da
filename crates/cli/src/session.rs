//! Starting a sandbox from the flags that several commands share.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use eks_cfn_sandbox::stack::Settings;
use eks_cfn_sandbox::{Mode, Options, Sandbox};
use tokio::net::TcpSocket;

use crate::style::{harmless_lines, note};

/// Where the handlers are and what they can reach.
#[derive(clap::Args)]
pub struct HostFlags {
    /// The folder with the three handler binaries [default: those beside this program, or its own]
    #[arg(long, value_name = "DIR")]
    handlers: Option<PathBuf>,
    /// Cut the handlers off from an AWS service, as in a subnet without its VPC endpoint
    #[arg(long, value_name = "SERVICE", value_parser = ["sts", "eks", "s3", "lambda", "kms", "cloudformation"])]
    unreachable: Vec<String>,
    /// Print the handlers' logs on standard error at the end
    #[arg(long)]
    logs: bool,
}

/// How requests are delivered.
#[derive(clap::Args)]
pub struct DeliveryFlags {
    /// How the handlers are called
    #[arg(long, value_enum, default_value_t = CallingMode::Direct)]
    mode: CallingMode,
    /// Let helm fetch charts from the repositories that the input names
    #[arg(long)]
    remote_charts: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CallingMode {
    /// The handler is the service token, and answers CloudFormation itself
    Direct,
    /// CDK's provider framework is the service token
    Framework,
}

impl DeliveryFlags {
    /// The flags, as the sandbox takes them.
    pub fn settings(&self) -> Settings {
        let mode = match self.mode {
            CallingMode::Direct => Mode::Direct,
            CallingMode::Framework => Mode::Framework,
        };
        Settings { mode, remote_charts: self.remote_charts, verbatim: false }
    }
}

/// A running sandbox. Dropping it ends its processes and removes its files.
pub struct Session {
    /// The sandbox.
    pub sandbox: Sandbox,
    logs: bool,
    /// Bound but not listening, so it refuses connections and nobody else can take its port.
    _dead_end: TcpSocket,
}

impl HostFlags {
    /// The sandbox's options, with the handlers found.
    pub fn options(&self) -> Result<Options> {
        match &self.handlers {
            Some(folder) => {
                let options = Options::new(std::path::absolute(folder)?);
                if let Some(program) = missing_handler(&options) {
                    bail!("--handlers: {} does not exist", program.display());
                }
                Ok(options)
            }
            None => Ok(installed(&std::env::current_exe().context("cannot find this program")?)),
        }
    }

    /// Starts a sandbox.
    pub async fn start(&self, mut options: Options) -> Result<Session> {
        let dead_end = TcpSocket::new_v4()?;
        dead_end.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
        for service in &self.unreachable {
            let variable = format!("AWS_ENDPOINT_URL_{}", service.to_uppercase());
            options = options.env(variable, format!("http://{}", dead_end.local_addr()?));
        }
        let sandbox = Sandbox::start(options).await?;
        Ok(Session { sandbox, logs: self.logs, _dead_end: dead_end })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.logs {
            note(&harmless_lines(&self.sandbox.lambda().logs()));
        }
    }
}

/// The handlers beside `this_program` or, since `cargo install` brings none, its built-in ones.
fn installed(this_program: &Path) -> Options {
    let mut options = Options::new(this_program.parent().unwrap_or(Path::new(".")));
    if missing_handler(&options).is_some() {
        for function in &mut options.functions {
            function.program = this_program.to_owned();
            function.args = vec!["handler".into(), function.name.clone()];
        }
    }
    options
}

fn missing_handler(options: &Options) -> Option<&Path> {
    options.functions.iter().map(|function| function.program.as_path()).find(|path| !path.is_file())
}
