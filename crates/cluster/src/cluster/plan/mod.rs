//! The three-way planner. Pure.
//!
//! Old against new properties says what the user changed. The live cluster says what is still to
//! do. A setting that the user did not change is left alone, even where it has drifted.

mod in_place;
mod one_way;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use eks_cfn_provider::immutability::{Group, Rule, Setting, Shape};
use eks_cfn_provider::preview::Refusal;

use super::config::Config;
use super::settings::{Meaning, Settings, default};
use crate::owner;
use crate::tags::{TagChanges, Tags};

/// Whether an Update undoes an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Forward,
    /// The cluster's tags suggest it, but a prompt, deliberate revert looks the same.
    LikelyRollback,
    Rollback,
}

/// A cluster as it is.
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub name: String,
    pub settings: Settings,
    pub tags: Tags,
    /// Whether its public endpoint also has IPv6 addresses.
    pub dual_stack: bool,
    /// The keys behind those aliases that could be looked up.
    pub aliases: BTreeMap<String, String>,
}

/// One EKS update.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub group: Group,
    /// What to send.
    pub values: Settings,
    pub text: String,
    pub one_way: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Why only a new cluster will do. There are then no steps.
    pub replacement: Option<String>,
    pub tags: TagChanges,
    pub steps: Vec<Step>,
    /// If there is one, nothing may be done.
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
}

struct Planner<'a> {
    old: &'a Config,
    new: &'a Config,
    live: &'a Live,
    direction: Direction,
    plan: Plan,
}

pub fn plan(old: &Config, new: &Config, live: &Live, direction: Direction) -> Plan {
    let mut planner = Planner { old, new, live, direction, plan: Plan::default() };
    planner.creation();
    planner.problems();
    if planner.plan.replacement.is_none() {
        planner.bootstrap_flags();
        planner.tags();
        planner.in_place();
        planner.one_way();
        planner.order();
    }
    planner.plan
}

/// Why `new` needs another cluster than `current` on account of its name. No name means any name.
pub fn rename(new: &Config, current: &str) -> Option<String> {
    new.name
        .as_ref()
        .filter(|name| *name != current)
        .map(|name| format!("Config.name changes to {name}"))
}

impl Planner<'_> {
    /// The new value of a setting that the user changed.
    fn changed(&self, setting: Setting) -> Option<Meaning> {
        let (old, new) = (self.old.settings.get(setting), self.new.settings.get(setting));
        let means_any = new == Meaning::Absent && setting.row().shape == Shape::Picked;
        // Against an unreadable old value, silence is no request for the default.
        let unstated = old == Meaning::Unknown
            && !self.new.settings.states_any(&[setting])
            && new == default(setting);
        (old != new && new != Meaning::Unknown && !means_any && !unstated).then_some(new)
    }

    /// The new value of a setting that the user changed and that is not live yet.
    fn outstanding(&self, setting: Setting) -> Option<Meaning> {
        self.changed(setting).filter(|new| *new != self.live.settings.get(setting))
    }

    /// Refuses what cannot be done, unless that would stop a rollback that is at least `certain`.
    fn refuse(&mut self, setting: Setting, certain: Direction, cause: String, cure: &str) {
        let property = format!("Config.{}", setting.row().path);
        let after_invalid = self.old.settings.get(setting) == Meaning::Unknown;
        match self.direction {
            _ if self.direction < certain && !after_invalid => {
                self.plan
                    .refusals
                    .push(Refusal { reason: format!("{property} {cause} {cure}"), property });
            }
            direction => {
                self.plan.warnings.push(format!("{property} {cause} {}", left_as_it_is(direction)))
            }
        }
    }

    fn problems(&mut self) {
        for problem in &self.new.problems {
            // Stock let these through. They must not block other changes, or the way back from one.
            let unchanged = self.old.problems.contains(problem) && self.plan.replacement.is_none();
            if unchanged || self.direction > Direction::Forward {
                self.plan.warnings.push(format!("{problem} It has no effect."));
            } else {
                self.plan.refusals.push(problem.clone().into());
            }
        }
    }

    fn creation(&mut self) {
        self.plan.replacement = rename(self.new, &self.live.name);
        for &setting in
            Setting::ALL.iter().filter(|setting| setting.row().rule == Rule::Replacement)
        {
            let Some(new) = self.outstanding(setting).filter(|_| self.plan.replacement.is_none())
            else {
                continue;
            };
            let change = format!("from {} to {new}", self.live.settings.get(setting));
            let unreadable = self.old.settings.get(setting) == Meaning::Unknown;
            // Stock ignores edits to these two, so a template may long have differed from its cluster. Putting that
            // right changes nothing, and the rollback of doing so must not replace the cluster.
            let may_differ = matches!(setting, Setting::ServiceCidr | Setting::IpFamily)
                && self.new.name.is_none()
                && !self.live.tags.contains_key(owner::TAG);
            let certain = if may_differ { Direction::LikelyRollback } else { Direction::Rollback };
            if self.new.name.is_none() && self.direction < certain && !unreadable {
                self.plan.replacement =
                    Some(format!("Config.{} changes {change}", setting.row().path));
            } else {
                let cause = format!(
                    "cannot change {change} on the cluster {}: only a new cluster can have it.",
                    self.live.name
                );
                self.refuse(
                    setting,
                    certain,
                    cause,
                    "Restore the value, or change Config.name as well to replace the cluster.",
                );
            }
        }
    }

    fn bootstrap_flags(&mut self) {
        for &setting in Setting::ALL.iter().filter(|setting| setting.row().rule == Rule::Refused) {
            if self.changed(setting).is_some() {
                let cure = format!("Restore it to {}.", self.old.settings.get(setting));
                self.refuse(
                    setting,
                    Direction::LikelyRollback,
                    "counts only when a cluster is created.".to_owned(),
                    &cure,
                );
            }
        }
    }

    fn tags(&mut self) {
        if let Some(new) = &self.new.tags {
            self.plan.tags = TagChanges::between(
                self.old.tags.as_ref().unwrap_or(&Tags::new()),
                new,
                &self.live.tags,
            );
        }
    }

    /// Reversible steps go first, so that a failure among them can be rolled back whole. The
    /// exceptions are steps that EKS accepts only after a one-way one.
    fn order(&mut self) {
        let live = &self.live.settings;
        let has_entries =
            live.get(Setting::AuthenticationMode) != default(Setting::AuthenticationMode);
        let has_components =
            live.text(Setting::Version).as_deref().and_then(super::settings::minor) >= Some(31);
        let planned = |group| self.plan.steps.iter().any(|step| step.group == group);
        let (opens, climbs) = (
            !has_entries && planned(Group::Authentication),
            !has_components && planned(Group::Version),
        );
        self.plan.steps.sort_by_key(|step| match step.group {
            Group::AutoMode if opens && step.values.is_on(Setting::Compute) => {
                (Group::Authentication, 1)
            }
            Group::RemoteNetwork
                if opens
                    && step.values.get(Setting::RemoteNodes) != default(Setting::RemoteNodes) =>
            {
                (Group::Authentication, 1)
            }
            Group::Components if climbs => (Group::Version, 1),
            // Some component settings need a provisioned tier, so the tier is given up after them.
            Group::Scaling if step.values.get(Setting::Tier) == default(Setting::Tier) => {
                (Group::Components, 1)
            }
            group => (group, 0),
        });
    }
}

/// How a warning ends when something is not undone.
pub fn left_as_it_is(direction: Direction) -> &'static str {
    match direction {
        Direction::Forward => "The cluster stays as it is.",
        Direction::Rollback => "The cluster stays as it is, so that the rollback can finish.",
        Direction::LikelyRollback => {
            "The cluster stays as it is, because this looks like a rollback. Without \
             cloudformation:DescribeStacks a prompt, deliberate revert looks the same."
        }
    }
}
