//! Whether a warm handler accumulates anything.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use eks_cfn_sandbox::{KUBECTL_HANDLER, Mode, event};
use serde_json::Value;

use crate::procfs;
use crate::report::{Report, Table, megabytes, verdict};
use crate::rig::{Rig, Side};
use crate::site::{CHART, FIRST, MANIFEST, OBJECT_VALUE, PATCH, SECOND, Site};

const TABLE: Table = Table {
    title: "500 events through one warm handler",
    note: "Manifests, patches, object values and charts in direct mode, after 50 events to warm up.",
    columns: &["Measure", "Before", "After", "Target"],
};

/// Each round is 50 events.
const ROUNDS: usize = 10;
/// Kept-alive connections come and go. A leak of one file for each chart would still show.
const SPARE_FILES: usize = 4;

struct Holdings {
    pid: u32,
    resident: u64,
    open_files: usize,
    temporary_files: usize,
}

pub async fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    rig.install(Side::Ours);
    round(rig).await?;
    let before = holdings(rig)?;
    for _ in 0..ROUNDS {
        round(rig).await?;
    }
    let after = holdings(rig)?;
    ensure!(before.pid == after.pid, "the handler's process did not last");

    let memory = verdict("at most 10% more", after.resident <= before.resident * 11 / 10);
    let title = "resident memory".to_owned();
    report.add(&TABLE, vec![title, megabytes(before.resident), megabytes(after.resident), memory]);
    for (title, before, after, spare) in [
        ("open files", before.open_files, after.open_files, SPARE_FILES),
        ("entries in the temporary folder", before.temporary_files, after.temporary_files, 0),
    ] {
        let most = before + spare;
        let target = verdict(format!("at most {most}"), after <= most);
        report.add(&TABLE, vec![title.to_owned(), before.to_string(), after.to_string(), target]);
    }
    Ok(())
}

/// Eight lives of an object at six events each, and a chart's two.
async fn round(rig: &Rig) -> Result<()> {
    for _ in 0..8 {
        let site = Site::new(&rig.admin).await?;
        let (manifest, manifest_id) = create(rig, MANIFEST, site.manifest(1, FIRST)).await?;
        let update = event::update(&manifest, &manifest_id, site.manifest(2, FIRST));
        rig.send(&update, Mode::Direct).await?;
        let (patch, patch_id) = create(rig, PATCH, site.patch()).await?;
        let read = rig.send(&rig.create(OBJECT_VALUE, site.object_value()), Mode::Direct).await?;
        ensure!(read.attribute("Value") == Some(SECOND), "the patched value was not read back");
        rig.send(&event::delete(&patch, &patch_id), Mode::Direct).await?;
        site.verify(2, FIRST).await?;
        rig.send(&event::delete(&update, &manifest_id), Mode::Direct).await?;
        site.verify(0, FIRST).await?;
    }
    let site = Site::new(&rig.admin).await?;
    let (chart, chart_id) = create(rig, CHART, site.chart()).await?;
    site.verify(1, FIRST).await?;
    rig.send(&event::delete(&chart, &chart_id), Mode::Direct).await?;
    site.verify(0, FIRST).await
}

/// The Create that was sent, and the physical id that came back.
async fn create(rig: &Rig, kind: &str, properties: Value) -> Result<(Value, String)> {
    let event = rig.create(kind, properties);
    let id = rig.send(&event, Mode::Direct).await?.physical_id().to_owned();
    Ok((event, id))
}

fn holdings(rig: &Rig) -> Result<Holdings> {
    let pid = rig.pid(KUBECTL_HANDLER)?;
    let instance = rig.sandbox.lambda().instances(KUBECTL_HANDLER).pop().context("no process")?;
    Ok(Holdings {
        pid,
        resident: procfs::resident(pid)?,
        open_files: procfs::open_files(pid)?,
        temporary_files: entries(&instance.tmpdir)?,
    })
}

/// How many files and folders there are, at any depth.
fn entries(folder: &Path) -> Result<usize> {
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        count += 1;
        if entry.file_type()?.is_dir() {
            count += entries(&entry.path())?;
        }
    }
    Ok(count)
}
