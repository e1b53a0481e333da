//! Starts and follows single EKS updates.

use aws_sdk_eks::types::{Cluster, ClusterStatus, Update, UpdateStatus};
use eks_cfn_provider::aws::{Fault, payload};
use eks_cfn_provider::text::{digest, now};
use eks_cfn_provider::{Error, Result};

use super::{Next, Runner, account};
use crate::cluster::journal::{self, Journal};
use crate::cluster::plan::{Direction, Live, Plan, Step};
use crate::cluster::{calls, live};
use crate::eks;
use crate::state::{Updating, age};

impl Runner<'_> {
    /// Follows the update that `latest` names: this request's, or that of the Update being rolled back.
    /// `None` means that it is out of the way.
    pub(super) async fn follow(
        &mut self,
        cluster: &Cluster,
        live: &Live,
        latest: &Journal,
        state: &Updating,
        plan: &Plan,
    ) -> Result<Option<Next>> {
        let Some(step) = &latest.step else { return Ok(None) };
        let update = match &latest.update {
            Some(id) if self.ended.as_ref() == Some(id) => return Ok(None),
            Some(id) => self.describe(&live.name, id).await?,
            None => None,
        };
        let running = match &update {
            Some(update) => !matches!(
                update.status(),
                Some(UpdateStatus::Successful | UpdateStatus::Failed | UpdateStatus::Cancelled)
            ),
            // A kill came between the call and its record.
            None => cluster.status() == Some(&ClusterStatus::Updating),
        };
        if running {
            self.eks.cx.doing(format!(
                "waiting for an update of cluster {} ({})",
                live.name,
                account(state, plan)
            ));
            return Ok(Some(Next::Wait));
        }
        let Some(update) = update else { return Ok(None) };
        self.ended.clone_from(&latest.update);
        let (letter, succeeded) = (
            step.chars().next().unwrap_or_default(),
            update.status() == Some(&UpdateStatus::Successful),
        );
        if !succeeded && self.journal.is_some() {
            let errors = eks::issues(
                update
                    .errors()
                    .iter()
                    .map(|it| (it.error_code().map(|code| code.as_str()), it.error_message())),
            );
            let ending = update.status().map(UpdateStatus::as_str).unwrap_or_default();
            let error = Error::new(format!(
                "EKS update {} of cluster {} ended as {ending}. {errors}.",
                update.id().unwrap_or_default(),
                live.name
            ));
            self.fail_unless_rollback(error.and(format!("Steps {}.", account(state, plan))))
                .await?;
        }
        if let Some(journal) =
            self.journal.as_mut().filter(|_| !succeeded || !journal::climbs(letter))
        {
            journal.settle(letter);
        }
        Ok(Some(Next::LookAgain))
    }

    /// Whether the step `key` may yet take effect: a kill kept its id from the journal, and a
    /// cluster need not show that it is updating. Asking for the values that it has now tells, harmlessly.
    pub(super) async fn may_be_under_way(
        &mut self,
        arn: &str,
        live: &Live,
        key: String,
        state: &mut Updating,
    ) -> Result<bool> {
        let afterwards = Live { settings: self.old.settings.clone(), ..live.clone() };
        let steps = self.plan_for(&afterwards, Direction::Rollback).steps;
        let reverse =
            steps.iter().find(|step| !step.one_way && key.starts_with(journal::letter(step.group)));
        let (Some(reverse), cx, name) = (reverse, &self.eks.cx, &live.name) else {
            return Ok(false);
        };
        let probe = Step { values: reverse.values.as_in(&live.settings), ..reverse.clone() };
        match calls::update(self.eks, name, &probe, &eks::request_token(self.request, &key)).await {
            Ok(id) => {
                self.record(arn, |journal, _| (journal.step, journal.update) = (Some(key), id))
                    .await?;
                Ok(true)
            }
            Err(error) if eks::is_in_use(&error) => {
                let is_early = age(*state.since.get_or_insert_with(now)) < cx.polls(200);
                match is_early {
                    true => cx.doing(format!("waiting for an update of cluster {name} to end")),
                    false => cx.warn(format!(
                        "The cluster {name} is still busy, perhaps with the change that is being \
                         rolled back. Once it is free, check this step: {}.",
                        reverse.text
                    )),
                }
                Ok(is_early)
            }
            Err(error) if eks::is_uncertain(&error) => Err(error.into()),
            Err(_) => Ok(false),
        }
    }

    async fn describe(&self, name: &str, id: &str) -> Result<Option<Update>> {
        let call = self.eks.client.describe_update().name(name).update_id(id);
        let describe = || async { payload(call.clone().send().await?.update) };
        Ok(eks::if_found(self.eks.call("eks:DescribeUpdate", describe).await)?)
    }

    pub(super) async fn start(
        &mut self,
        arn: &str,
        name: &str,
        step: &Step,
        account: &str,
    ) -> Result<Next> {
        let (cx, letter) = (&self.eks.cx, journal::letter(step.group));
        let key = Some(format!("{letter}{}", digest(&step.text, 6)));
        cx.doing(format!("waiting for an update of cluster {name} ({account})"));
        match &self.journal {
            // It succeeded, and the cluster does not show it yet.
            Some(journal)
                if journal.step == key && self.ended.is_some() && journal.update == self.ended =>
            {
                return Ok(Next::Wait);
            }
            Some(journal) if journal.step == key => {}
            _ => {
                self.record(arn, |journal, _| (journal.step, journal.update) = (key, None)).await?
            }
        }
        match calls::update(self.eks, name, step, &eks::request_token(self.request, &step.text))
            .await
        {
            Ok(id) => {
                self.record(arn, |journal, _| journal.update = id).await?;
                return Ok(Next::Wait);
            }
            // Another update, or EKS's own maintenance.
            Err(error) if eks::is_in_use(&error) => {
                cx.doing(format!(
                    "waiting for cluster {name} to be free: {} ({account})",
                    error.message
                ));
                return Ok(Next::Wait);
            }
            Err(error) if eks::is_no_change(&error) => {}
            Err(error) if eks::is_propagation(&error) && self.began_lately() => {
                return Ok(Next::Wait);
            }
            Err(error)
                if error.fault == Fault::Refused && self.has_happened(name, step).await? =>
            {
                return Ok(Next::Wait);
            }
            Err(error) => {
                // EKS has said no, so a rollback need not wonder whether the step is under way.
                if !eks::is_uncertain(&error)
                    && let Err(error) = self.record(arn, |journal, _| journal.step = None).await
                {
                    tracing::info!(%error, "could not record the refusal");
                }
                self.fail_unless_rollback(Error::from(error).and(format!("Steps {account}.")))
                    .await?
            }
        }
        self.record(arn, |journal, _| {
            journal.settle(letter);
            journal.step = None;
        })
        .await?;
        Ok(Next::LookAgain)
    }

    fn began_lately(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| age(journal.at) < self.eks.propagation_time())
    }

    /// Whether a refused step is live after all, because a lost reply or a duplicate delivery came first.
    async fn has_happened(&self, name: &str, step: &Step) -> Result<bool> {
        let Some(cluster) = self.eks.cluster(name).await? else { return Ok(false) };
        Ok(step.values.is_part_of(&live::settings(&cluster)))
    }
}
