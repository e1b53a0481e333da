//! Times stock, ours and the floor in turn, and holds the medians against the targets.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::floor::Floor;
use crate::report::{ABSENT, Report, Table, median, milliseconds, times, verdict};
use crate::rig::{Rig, Side, Start};
use crate::work::{Actor, Work};

const TABLE: Table = Table {
    title: "Time",
    note: "Medians of runs in which stock, ours and the floor take turns, each result verified. \
           Cold is from the start of the process to its result, and warm is the same process's next \
           event. Both sides are called as CDK's provider framework calls them. The floor is a \
           connected, authenticated client that sends only the unavoidable requests, 16 at a time, \
           through the same endpoint; for the chart it is helm alone. Targets about the floor use \
           our cold time. In the slowest cases stock runs once, cold, unless `--runs` is given.",
    columns: &[
        "Case",
        "Runs (stock, ours)",
        "Stock, cold",
        "Ours, cold",
        "Stock ÷ ours",
        "Stock, warm",
        "Ours, warm",
        "Stock ÷ ours",
        "Floor",
        "Target",
    ],
};

pub struct Speed {
    pub work: Work,
    /// What is added to each round trip to Kubernetes.
    pub latency: Duration,
    pub cost: Cost,
    pub targets: &'static [Target],
}

/// How long stock takes over a case, which decides how often a default run can afford it.
#[derive(Clone, Copy)]
pub enum Cost {
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// Stock takes at least so many times as long, cold.
    Cold(f64),
    /// The same, warm.
    Warm(f64),
    /// Ours, cold, takes at most so many times the floor.
    FloorTimes(f64),
    /// Ours, cold, takes at most this much more than the floor.
    FloorPlus(Duration),
}

/// One side's times.
#[derive(Default)]
struct Samples {
    cold: Vec<Duration>,
    warm: Vec<Duration>,
}

#[derive(Default)]
struct Results {
    stock: Samples,
    ours: Samples,
    floor: Vec<Duration>,
}

pub async fn measure(
    rig: &Rig,
    speed: &Speed,
    runs: Option<usize>,
    report: &mut Report,
) -> Result<()> {
    let (runs, stock_once) = match (runs, speed.cost) {
        (Some(runs), _) => (runs, false),
        (None, Cost::Low) => (5, false),
        (None, Cost::Medium) => (3, false),
        (None, Cost::High) => (3, true),
    };
    let floor = Floor::new(rig)?;
    rig.endpoint.set_latency(speed.latency);

    let (work, mut results) = (speed.work, Results::default());
    for run in 0..runs {
        if run == 0 || !stock_once {
            rig.install(Side::Stock);
            results.stock.take(rig, work, !stock_once).await.context("stock")?;
        }
        rig.install(Side::Ours);
        results.ours.take(rig, work, true).await.context("ours")?;
        if work.has_floor() {
            results.floor.push(work.trial(rig, Actor::Bare(&floor)).await.context("the floor")?);
        }
    }
    report.add(&TABLE, results.row(speed));
    Ok(())
}

impl Samples {
    async fn take(&mut self, rig: &Rig, work: Work, warm_too: bool) -> Result<()> {
        self.cold.push(work.trial(rig, Actor::Handler(Start::Cold)).await?);
        if warm_too {
            self.warm.push(work.trial(rig, Actor::Handler(Start::Warm)).await?);
        }
        Ok(())
    }
}

impl Results {
    fn row(&self, speed: &Speed) -> Vec<String> {
        let mut title = speed.work.title();
        if !speed.latency.is_zero() {
            title = format!("{title}, {} ms added to each round trip", speed.latency.as_millis());
        }
        if let Some(caveat) = speed.work.caveat() {
            title = format!("{title} ({caveat})");
        }
        let time = |samples: &[Duration]| median(samples).map_or(ABSENT.to_owned(), milliseconds);
        let mut row = vec![title, format!("{}, {}", self.stock.cold.len(), self.ours.cold.len())];
        for (stock, ours) in
            [(&self.stock.cold, &self.ours.cold), (&self.stock.warm, &self.ours.warm)]
        {
            row.push(time(stock.as_slice()));
            row.push(time(ours.as_slice()));
            row.push(ratio(stock, ours).map_or(ABSENT.to_owned(), times));
        }
        row.push(time(self.floor.as_slice()));
        let verdicts: Vec<String> =
            speed.targets.iter().map(|target| verdict(target, self.meet(*target))).collect();
        row.push(if verdicts.is_empty() { ABSENT.to_owned() } else { verdicts.join("; ") });
        row
    }

    fn meet(&self, target: Target) -> bool {
        let (stock, ours) = (&self.stock, &self.ours);
        match target {
            Target::Cold(least) => ratio(&stock.cold, &ours.cold).is_some_and(|it| it >= least),
            Target::Warm(least) => ratio(&stock.warm, &ours.warm).is_some_and(|it| it >= least),
            Target::FloorTimes(most) => ratio(&ours.cold, &self.floor).is_some_and(|it| it <= most),
            Target::FloorPlus(most) => median(&ours.cold)
                .zip(median(&self.floor))
                .is_some_and(|(ours, floor)| ours <= floor + most),
        }
    }
}

fn ratio(slower: &[Duration], faster: &[Duration]) -> Option<f64> {
    Some(median(slower)?.div_duration_f64(median(faster)?))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cold(least) => write!(f, "{least}× cold"),
            Self::Warm(least) => write!(f, "{least}× warm"),
            Self::FloorTimes(most) => write!(f, "within {most}× of the floor"),
            Self::FloorPlus(most) => write!(f, "within {} ms of the floor", most.as_millis()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_holds_up_to_its_bound_and_never_without_samples() {
        let seconds = |count| vec![Duration::from_secs(count)];
        let results = Results {
            stock: Samples { cold: seconds(24), warm: Vec::new() },
            ours: Samples { cold: seconds(3), warm: seconds(1) },
            floor: seconds(2),
        };
        assert!(results.meet(Target::Cold(8.0)) && !results.meet(Target::Cold(8.1)));
        assert!(results.meet(Target::FloorTimes(1.5)) && !results.meet(Target::FloorTimes(1.4)));
        assert!(results.meet(Target::FloorPlus(Duration::from_secs(1))));
        assert!(!results.meet(Target::FloorPlus(Duration::from_millis(999))));
        assert!(!results.meet(Target::Warm(1.0)));
    }
}
