//! Finds the programs under measurement and makes them ready.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use eks_cfn_sandbox::process::Scratch;
use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, KUBECTL_HANDLER};
use eks_cfn_tests::repository;
use zip::ZipArchive;

pub const HANDLERS: [&str; 3] = [CLUSTER_ON_EVENT, CLUSTER_IS_COMPLETE, KUBECTL_HANDLER];

pub struct Programs {
    /// The folder of our three handlers.
    pub ours: PathBuf,
    /// Where `make stock` installed CDK's.
    pub stock: PathBuf,
    /// A folder that lasts as long as the run.
    pub scratch: Scratch,
}

impl Programs {
    /// Takes our handlers from `folder`, or else from the zips.
    pub fn prepare(folder: Option<&Path>) -> Result<Self> {
        let stock = repository().join("target/stock");
        ensure!(stock.join("bin").is_dir(), "CDK's handlers are missing: run `make stock` first");
        // Stock's best case. On Lambda the layer is read-only, and its bytecode is for another Python.
        let mut compile = Command::new(stock.join("venv/bin/python"));
        output(compile.args(["-m", "compileall", "-q"]).arg(stock.join("opt/awscli")))?;

        let scratch = Scratch::new()?;
        let ours = match folder {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                for name in HANDLERS {
                    unpack(&zip_of(name), &scratch.path().join(name))?;
                }
                scratch.path().to_owned()
            }
        };
        Ok(Self { ours, stock, scratch })
    }

    /// The helm in stock's layer, which ours and the floor run too.
    pub fn helm(&self) -> PathBuf {
        self.stock.join("opt/helm/helm")
    }

    /// The AWS CLI in stock's layer.
    pub fn aws(&self) -> PathBuf {
        self.stock.join("opt/awscli/aws")
    }
}

/// Where `make package` leaves a handler.
pub fn zip_of(handler: &str) -> PathBuf {
    repository().join(format!("dist/lambda/{handler}.zip"))
}

fn unpack(zip: &Path, program: &Path) -> Result<()> {
    let file = File::open(zip)
        .with_context(|| format!("cannot read {}: run `make package` first", zip.display()))?;
    let mut archive = ZipArchive::new(file)?;
    let mut entry = archive.by_name("bootstrap")?;
    io::copy(&mut entry, &mut File::create(program)?)?;
    fs::set_permissions(program, Permissions::from_mode(0o755))?;
    Ok(())
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ran = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned())
}
