//! The time from a cluster becoming ready to the response.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use eks_cfn_sandbox::Mode;
use eks_cfn_sandbox::aws::Aws;

use crate::report::{Report, Table, median, milliseconds, verdict};
use crate::rig::{Rig, succeeded};
use crate::work::{active_cluster, new_cluster};

const TABLE: Table = Table {
    title: "Delay from EKS being ready to the response",
    note: "The worst case with the default poll: the cluster becomes ready just after a poll. \
           Behind CDK's framework the delay is set by its waiter, which the sandbox does not run: \
           up to 60 s for stock, and up to 10 s with the construct.",
    columns: &["Case", "Runs", "Ours", "Target"],
};

const LONGEST: Duration = Duration::from_secs(5);
/// Long enough for the hand-over, so that the next look at the cluster is a regular poll.
const HAND_OVER: Duration = Duration::from_secs(1);

pub async fn measure(rig: &Rig, runs: usize, report: &mut Report) -> Result<()> {
    rig.sandbox.aws().hold_transitions();
    let mut delays = Vec::new();
    for _ in 0..runs {
        delays.push(trial(rig).await?);
    }
    let delay = median(&delays).context("there were no runs")?;
    let target = verdict(format!("at most {} s", LONGEST.as_secs()), delay <= LONGEST);
    let title = "cluster Create, direct mode".to_owned();
    report.add(&TABLE, vec![title, runs.to_string(), milliseconds(delay), target]);
    Ok(())
}

async fn trial(rig: &Rig) -> Result<Duration> {
    let aws = rig.sandbox.aws();
    let properties = new_cluster();
    let create = rig.create("Cluster", properties.clone());
    aws.take_calls();

    let mut response = pin!(rig.sandbox.send(&create, Mode::Direct));
    tokio::select! {
        early = response.as_mut() => bail!("answered while creating: {}", early?.reason()),
        () = polled(aws) => aws.finish_transitions(),
    }
    let ready = Instant::now();
    let outcome = response.await?;
    let delay = ready.elapsed();

    succeeded(outcome)?;
    active_cluster(rig, &properties)?;
    Ok(delay)
}

async fn polled(aws: &Aws) {
    aws.called("eks:CreateCluster", 1).await;
    tokio::time::sleep(HAND_OVER).await;
    aws.take_calls();
    aws.called("eks:DescribeCluster", 1).await;
}
