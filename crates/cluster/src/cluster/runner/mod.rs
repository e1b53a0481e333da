//! Runs a plan one EKS update at a time, keeping its place in the journal tag.

mod updates;

use aws_sdk_eks::types::Cluster;
use eks_cfn_provider::immutability::{Group, Setting};
use eks_cfn_provider::text::{digest, now};
use eks_cfn_provider::{Error, Progress, Request, Result};

use super::config::Config;
use super::journal::{self, Journal};
use super::plan::{Direction, Live, Plan, left_as_it_is, plan};
use super::settings::Meaning;
use super::{refuse_all, way_back};
use crate::attributes;
use crate::eks::Eks;
use crate::owner::Owner;
use crate::state::Updating;
use crate::tags::TagChanges;

/// What should happen after one look at the cluster.
pub enum Next {
    Answer(Progress),
    Replace,
    Wait,
    /// What was seen is out of date.
    LookAgain,
}

pub struct Runner<'a> {
    eks: &'a Eks,
    request: &'a Request,
    old: &'a Config,
    new: &'a Config,
    /// What the cluster's tags suggest, until the stack has been asked.
    direction: Direction,
    /// This request's journal, once it has one. Tags can lag, so it is not read twice.
    journal: Option<Journal>,
    /// The update that this invocation has seen end.
    ended: Option<String>,
}

impl<'a> Runner<'a> {
    pub fn new(
        eks: &'a Eks,
        request: &'a Request,
        old: &'a Config,
        new: &'a Config,
        is_rollback: bool,
    ) -> Self {
        let direction = if is_rollback { Direction::Rollback } else { Direction::Forward };
        Self { eks, request, old, new, direction, journal: None, ended: None }
    }

    pub async fn advance(
        &mut self,
        cluster: &Cluster,
        live: &Live,
        state: &mut Updating,
    ) -> Result<Next> {
        let stored = Journal::read(&live.tags);
        let declared = stored
            .as_ref()
            .map(|it| it.declared.clone())
            .or_else(|| Owner::read(&live.tags)?.declared);
        self.journal = self
            .journal
            .take()
            .or(stored.clone().filter(|stored| stored.request == self.request_digest()));
        let reversed = stored.as_ref().filter(|stored| stored.is_reversed_by(self.old, self.new));
        // Returning to what is known to be in force undoes an Update that was refused.
        let retries = stored.as_ref().is_some_and(|stored| stored.from == self.old.digest);
        let returns = self.journal.is_none()
            && !retries
            && declared == Some(self.new.declared())
            && declared != Some(self.old.declared());
        if reversed.is_some() || returns {
            self.direction = self.direction.max(Direction::LikelyRollback);
        }

        let plan = self.plan(live).await;
        if let Some(latest) = self.journal.as_ref().or(reversed).cloned()
            && let Some(next) = self.follow(cluster, live, &latest, state, &plan).await?
        {
            return Ok(next);
        }
        let arn = cluster.arn().unwrap_or_default();
        if let Err(refusal) = refuse_all(plan.refusals.iter().map(|refusal| &refusal.reason)) {
            let shows_return =
                declared == Some(self.old.declared()) && declared != Some(self.new.declared());
            if !shows_return && self.reverse_needs_a_record(live) {
                self.record(arn, |journal, this| journal.declared = this.old.declared()).await?;
            }
            return Err(refusal.and("Nothing was changed."));
        }
        plan.warnings.iter().for_each(|warning| self.eks.cx.warn(warning));
        if let Some(why) = &plan.replacement {
            tracing::info!(why, "replacing the cluster");
            // If this fails, its reverse must not pass for a change whose own reverse is to be kept.
            if self.plan_for(live, Direction::LikelyRollback).replacement.is_none() {
                self.record(arn, |_, _| {}).await?;
            }
            return Ok(Next::Replace);
        }
        if state.steps.is_empty() {
            state.steps = plan.steps.iter().map(|step| step.text.clone()).collect();
        }

        if let Err(error) = self.eks.retag(arn, &plan.tags).await {
            self.fail_unless_rollback(error.into()).await?;
        }
        if let Some(step) = plan.steps.first() {
            return self.start(arn, &live.name, step, &account(state, &plan)).await;
        }
        if self.journal.is_none()
            && let Some(Journal { step: Some(key), update: None, .. }) = reversed
            && self.may_be_under_way(arn, live, key.clone(), state).await?
        {
            return Ok(Next::Wait);
        }
        let is_outdated = reversed.is_some() && declared != Some(self.new.declared());
        // The journal shows that the new cluster has outlived the Update that named it.
        let unnames = stored.is_none()
            && self.old.name.is_some()
            && self.new.name.is_none()
            && way_back::predecessor(cluster).is_some();
        if is_outdated || unnames || self.journal.is_none() && self.reverse_needs_a_record(live) {
            self.record(arn, |_, _| {}).await?;
        }
        Ok(Next::Answer(attributes::answer(&live.name, cluster)))
    }

    /// What is left to do. The stack is asked for its status only if that changes the plan.
    async fn plan(&mut self, live: &Live) -> Plan {
        if self.plan_for(live, Direction::Forward) != self.plan_for(live, Direction::Rollback) {
            self.ask_the_stack().await;
        }
        self.plan_for(live, self.direction)
    }

    fn plan_for(&self, live: &Live, direction: Direction) -> Plan {
        let settled =
            |group| self.journal.as_ref().is_some_and(|journal| journal.has_settled(group));
        let mut new = self.new.clone();
        if settled(Group::Encryption) {
            // EKS reports the key, which may not be comparable with the alias that it has just accepted.
            new.settings.state(Setting::EncryptionKey, Some(Meaning::Unknown));
        }
        let mut plan = plan(self.old, &new, live, direction);
        plan.steps.retain(|step| !settled(step.group));
        plan
    }

    async fn ask_the_stack(&mut self) {
        if self.direction < Direction::Rollback
            && let Some(rolling_back) = self.eks.cx.rolling_back().await
        {
            self.direction = if rolling_back { Direction::Rollback } else { Direction::Forward };
        }
    }

    /// Whether the reverse of this Update could not be recognised from the cluster alone.
    fn reverse_needs_a_record(&self, live: &Live) -> bool {
        let reverse = |direction| {
            let plan = plan(self.new, self.old, live, direction);
            (plan.steps, plan.refusals, plan.replacement)
        };
        self.direction == Direction::Forward
            && reverse(Direction::Forward) != reverse(Direction::LikelyRollback)
    }

    /// A rollback goes on past anything but lost access and time.
    async fn fail_unless_rollback(&mut self, error: Error) -> Result<()> {
        if !error.is_no_access() && !error.is_transient() {
            self.ask_the_stack().await;
            if self.direction > Direction::Forward {
                self.eks.cx.warn(error.and(left_as_it_is(self.direction)).to_string());
                return Ok(());
            }
        }
        Err(error)
    }

    /// Edits this request's journal, beginning it if need be, and stores it.
    async fn record(&mut self, arn: &str, edit: impl FnOnce(&mut Journal, &Self)) -> Result<()> {
        let mut journal = self.journal.take().unwrap_or_else(|| {
            let (from, to) = if self.direction == Direction::Forward {
                (self.old, self.new)
            } else {
                (self.new, self.old)
            };
            let (from, to, declared) =
                (from.digest.clone(), to.digest.clone(), self.new.declared());
            Journal {
                request: self.request_digest(),
                from,
                to,
                at: now(),
                declared,
                ..Journal::default()
            }
        });
        edit(&mut journal, self);
        let changes = TagChanges {
            set: [(journal::TAG.to_owned(), journal.value())].into(),
            remove: Vec::new(),
        };
        self.journal = Some(journal);
        self.eks.retag(arn, &changes).await.map_err(|error| {
            Error::from(error).and(format_args!(
                "An Update keeps its place in the tag {}, so the cluster needs room for it.",
                journal::TAG
            ))
        })
    }

    fn request_digest(&self) -> String {
        digest(&self.request.request_id, 12)
    }
}

/// Which steps are done and which are not.
fn account(state: &Updating, plan: &Plan) -> String {
    let left: Vec<&str> = plan.steps.iter().map(|step| step.text.as_str()).collect();
    let done: Vec<&str> =
        state.steps.iter().map(String::as_str).filter(|step| !left.contains(step)).collect();
    let words =
        |steps: Vec<&str>| if steps.is_empty() { "none".to_owned() } else { steps.join(", ") };
    format!("done: {}; not done: {}", words(done), words(left))
}
