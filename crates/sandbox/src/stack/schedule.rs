//! Whose turn it is.

use std::collections::{BTreeMap, BTreeSet};

type Graph = BTreeMap<String, BTreeSet<String>>;

/// The resources that have not started, each with what it still waits for.
pub(super) struct Schedule {
    waiting: Graph,
}

impl Schedule {
    /// Each resource after those that it depends on.
    pub fn forward(dependencies: &Graph) -> Self {
        Self { waiting: dependencies.clone() }
    }

    /// Each resource after those that depend on it.
    pub fn backward(dependencies: &Graph) -> Self {
        let mut waiting: Graph =
            dependencies.keys().map(|id| (id.clone(), BTreeSet::new())).collect();
        for (dependent, needs) in dependencies {
            for need in needs {
                waiting.entry(need.clone()).or_default().insert(dependent.clone());
            }
        }
        Self { waiting }
    }

    /// The resources that may start now. Each is given once.
    pub fn take_ready(&mut self) -> Vec<String> {
        let ready = self.waiting.iter().filter(|(_, needs)| needs.is_empty());
        let ready: Vec<String> = ready.map(|(id, _)| id.clone()).collect();
        self.waiting.retain(|_, needs| !needs.is_empty());
        ready
    }

    /// Records a success. What waits for a failed resource never starts.
    pub fn done(&mut self, id: &str) {
        for needs in self.waiting.values_mut() {
            needs.remove(id);
        }
    }

    pub fn all_started(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_resources_start_together_and_deletion_runs_the_other_way() {
        let needs = |ids: &[&str]| ids.iter().map(|id| id.to_string()).collect::<BTreeSet<_>>();
        let graph = Graph::from([
            ("A".into(), needs(&[])),
            ("B".into(), needs(&[])),
            ("C".into(), needs(&["A", "B"])),
        ]);
        let mut schedule = Schedule::forward(&graph);
        assert_eq!(schedule.take_ready(), ["A", "B"]);
        schedule.done("A");
        assert!(schedule.take_ready().is_empty());
        schedule.done("B");
        assert_eq!(schedule.take_ready(), ["C"]);
        assert!(schedule.all_started());

        assert_eq!(Schedule::backward(&graph).take_ready(), ["C"]);
    }
}
