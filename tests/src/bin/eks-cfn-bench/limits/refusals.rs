//! Whether input past each limit is refused, quickly and in little memory.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use eks_cfn_sandbox::{Function, KUBECTL_HANDLER, Mode};
use serde_json::Value;

use crate::report::{ABSENT, Report, Table, megabytes, milliseconds, verdict};
use crate::rig::{BUCKET, Rig};
use crate::site::{CHART, FIRST, MANIFEST, Site};
use crate::{chart, procfs};

const TABLE: Table = Table {
    title: "Oversize input",
    note: "Each goes to a new process under `ulimit -d` of 128 MB, and must be refused with a \
           reason that names the limit.",
    columns: &["Input", "Time", "Peak memory", "Target"],
};

/// For `sh -c`, followed by a program and its arguments.
const CAPPED: &str = r#"ulimit -d 131072 && exec "$0" "$@""#;
const LONGEST: Duration = Duration::from_secs(2);
/// A reason may quote the key, so it holds none of the words that are looked for.
const KEY: &str = "input";

pub async fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let handler = rig.programs.ours.join(KUBECTL_HANDLER).display().to_string();
    let capped = Function::new(KUBECTL_HANDLER, "/bin/sh").arg("-c").arg(CAPPED).arg(handler);
    rig.sandbox.lambda().register(capped);
    let site = Site::new(&rig.admin).await?;

    let event = rig.create(MANIFEST, site.manifest(1, &"x".repeat(7 << 20)));
    refused(rig, "event of 7 MiB", &event, "limit", report).await?;

    for (title, content, cause) in [
        ("manifest of 200 MiB", " ".repeat(200 << 20), "larger than"),
        (
            "manifest of 25,000 objects",
            Value::Array(site.objects(25_000, FIRST)).to_string(),
            "limit",
        ),
        ("manifest nested 100,000 deep", nested(), "nest"),
        ("manifest whose aliases double 60 times", doubling(), "aliases"),
    ] {
        rig.sandbox.aws().put_object(BUCKET, KEY, content);
        refused(rig, title, &rig.create(MANIFEST, site.manifest_at(KEY)), cause, report).await?;
    }

    for (title, content) in [
        ("template of 200 MiB", " ".repeat(200 << 20)),
        ("template nested 100,000 deep", nested()),
        ("template whose aliases double 60 times", doubling()),
    ] {
        refused_by_check(rig, title, &content, report)?;
    }

    rig.sandbox.aws().put_object(BUCKET, KEY, chart::zipped(512 << 20)?);
    let event = rig.create(CHART, site.chart_at(KEY));
    refused(rig, "chart zip that unpacks to 512 MiB", &event, "limit", report).await?;
    site.verify(0, FIRST).await
}

async fn refused(
    rig: &Rig,
    title: &str,
    event: &Value,
    cause: &str,
    report: &mut Report,
) -> Result<()> {
    rig.sandbox.lambda().force_cold_start(KUBECTL_HANDLER);
    let outcome = rig.sandbox.send(event, Mode::Framework).await?;
    ensure!(
        outcome.failed() && outcome.reason().contains(cause),
        "{title}: expected a refusal that says {cause:?}, got {:?}",
        outcome.reason()
    );
    let time = outcome.invocations.first().context("the handler was never invoked")?.duration;
    let peak = procfs::peak(rig.pid(KUBECTL_HANDLER)?)?;
    report.add(&TABLE, row(title, time, megabytes(peak)));
    Ok(())
}

fn refused_by_check(rig: &Rig, title: &str, content: &str, report: &mut Report) -> Result<()> {
    let cli = std::env::current_exe()?.with_file_name("eks-cfn");
    let file = rig.programs.scratch.path().join(KEY);
    fs::write(&file, content)?;

    let mut check = Command::new("/bin/sh");
    check.args(["-c", CAPPED]).arg(cli).arg("check").arg(&file).arg(&file);
    let started = Instant::now();
    let ran = check.output()?;
    let time = started.elapsed();

    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(
        ran.status.code() == Some(2) && said.contains("limit"),
        "{title}: expected exit 2 and a limit, got {} and {said:?}",
        ran.status
    );
    report.add(&TABLE, row(&format!("{title}, to `eks-cfn check`"), time, ABSENT.to_owned()));
    Ok(())
}

fn row(title: &str, time: Duration, peak: String) -> Vec<String> {
    let target = verdict(format!("refused within {} s", LONGEST.as_secs()), time <= LONGEST);
    vec![title.to_owned(), milliseconds(time), peak, target]
}

fn nested() -> String {
    format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000))
}

/// YAML in which each line is twice the one before.
fn doubling() -> String {
    let mut lines = vec!["a0: &a0 [x, x]".to_owned()];
    lines.extend((1..=60).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]", level - 1)));
    lines.join("\n")
}
