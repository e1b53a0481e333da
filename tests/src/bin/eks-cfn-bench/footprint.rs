//! Peak memory, and the size of what is deployed.

use std::fs;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use eks_cfn_sandbox::{CLUSTER_IS_COMPLETE, CLUSTER_ON_EVENT, KUBECTL_HANDLER};

use crate::procfs;
use crate::programs::{HANDLERS, Programs, zip_of};
use crate::report::{ABSENT, Report, Table, median, megabytes, times, verdict};
use crate::rig::{Rig, Side, Start};
use crate::work::{Actor, Work};

const MEMORY: Table = Table {
    title: "Peak memory",
    note: "One cold event. The figure is the handler's `VmHWM` or, if larger, the largest sum of \
           resident memory over it and its children, sampled every 5 ms.",
    columns: &["Case", "Runs", "Stock", "Ours", "Stock ÷ ours", "Target"],
};

const SIZE: Table = Table {
    title: "Zipped size",
    note: "Stock's figure is its two layers, which hold kubectl, helm and the AWS CLI.",
    columns: &["Zip", "Stock", "Ours", "Target"],
};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
const LARGEST_KUBECTL_ZIP: u64 = 10_000_000;

pub async fn memory(rig: &Rig, runs: usize, report: &mut Report) -> Result<()> {
    for (work, function, least) in [
        (Work::Cluster(CLUSTER_ON_EVENT), CLUSTER_ON_EVENT, 4.0),
        (Work::Cluster(CLUSTER_IS_COMPLETE), CLUSTER_IS_COMPLETE, 4.0),
        (Work::Manifest(1), KUBECTL_HANDLER, 6.0),
        (Work::Manifest(100), KUBECTL_HANDLER, 6.0),
    ] {
        let (mut stock, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            stock.push(peak(rig, Side::Stock, work, function).await.context("stock")?);
            ours.push(peak(rig, Side::Ours, work, function).await.context("ours")?);
        }
        let (stock, ours) = median(&stock).zip(median(&ours)).context("there were no runs")?;
        let ratio = stock as f64 / ours as f64;
        let target = verdict(format!("{least}×"), ratio >= least);
        let row = vec![
            work.title(),
            runs.to_string(),
            megabytes(stock),
            megabytes(ours),
            times(ratio),
            target,
        ];
        report.add(&MEMORY, row);
    }
    Ok(())
}

/// Sampling takes processor time, so these trials are not among the timed ones.
async fn peak(rig: &Rig, side: Side, work: Work, function: &str) -> Result<u64> {
    rig.install(side);
    let mut trial = pin!(work.trial(rig, Actor::Handler(Start::Cold)));
    let mut largest = 0_u64;
    loop {
        if let Ok(verified) = tokio::time::timeout(SAMPLE_INTERVAL, trial.as_mut()).await {
            verified?;
            return Ok(largest.max(procfs::peak(rig.pid(function)?)?));
        }
        largest = largest.max(rig.pid(function).map_or(0, procfs::resident_in_tree));
    }
}

pub fn size(programs: &Programs, report: &mut Report) -> Result<()> {
    let layers = programs.stock.join("layers");
    let stock = length(&layers.join("kubectl.zip"))? + length(&layers.join("awscli.zip"))?;
    for name in HANDLERS.into_iter().chain(["helm-layer"]) {
        let ours = length(&zip_of(name))?;
        let (stock, target) = if name == KUBECTL_HANDLER {
            let target = format!("at most {}, helm aside", megabytes(LARGEST_KUBECTL_ZIP));
            (megabytes(stock), verdict(target, ours <= LARGEST_KUBECTL_ZIP))
        } else {
            (ABSENT.to_owned(), ABSENT.to_owned())
        };
        report.add(&SIZE, vec![name.to_owned(), stock, megabytes(ours), target]);
    }
    Ok(())
}

fn length(file: &Path) -> Result<u64> {
    Ok(fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?.len())
}
