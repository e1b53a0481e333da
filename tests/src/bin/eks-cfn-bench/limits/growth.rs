//! Whether time and memory grow no faster than a manifest.

use std::time::Duration;

use anyhow::Result;
use eks_cfn_sandbox::KUBECTL_HANDLER;
use serde_json::Value;

use crate::report::{Report, Table, megabytes, milliseconds, times, verdict};
use crate::rig::{BUCKET, Rig, Start};
use crate::site::{FIRST, MANIFEST, Site};
use crate::{procfs, work};

const TABLE: Table = Table {
    title: "Growth",
    note: "One cold Create from `ManifestUrl`. Linear growth is 10×; the target leaves room for noise.",
    columns: &["Measure", "1,000 objects", "10,000 objects", "Growth", "Target"],
};

const MOST_GROWTH: f64 = 13.0;

pub async fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let (small_time, small_peak) = create(rig, 1_000).await?;
    let (large_time, large_peak) = create(rig, 10_000).await?;
    let time = large_time.div_duration_f64(small_time);
    let peak = large_peak as f64 / small_peak as f64;
    for (title, small, large, growth) in [
        ("time", milliseconds(small_time), milliseconds(large_time), time),
        ("peak memory", megabytes(small_peak), megabytes(large_peak), peak),
    ] {
        let target = verdict(format!("at most {MOST_GROWTH}×"), growth <= MOST_GROWTH);
        report.add(&TABLE, vec![title.to_owned(), small, large, times(growth), target]);
    }
    Ok(())
}

async fn create(rig: &Rig, count: usize) -> Result<(Duration, u64)> {
    let site = Site::new(&rig.admin).await?;
    let manifest = Value::Array(site.objects(count, FIRST)).to_string();
    rig.sandbox.aws().put_object(BUCKET, &site.namespace, manifest);
    let time = work::create(rig, MANIFEST, site.manifest_at(&site.namespace), Start::Cold).await?;
    let peak = procfs::peak(rig.pid(KUBECTL_HANDLER)?)?;
    site.verify(count, FIRST).await?;
    Ok((time, peak))
}
