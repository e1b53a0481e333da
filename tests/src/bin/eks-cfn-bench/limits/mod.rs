//! How our handlers behave up to their limits, and past them.

mod endurance;
mod growth;
mod refusals;

use anyhow::Result;

use crate::report::Report;
use crate::rig::Rig;

/// Runs all three parts, so that one failure does not hide the others' figures.
pub async fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let growth = growth::measure(rig, report).await;
    let endurance = endurance::measure(rig, report).await;
    let refusals = refusals::measure(rig, report).await;
    growth.and(endurance).and(refusals)
}
