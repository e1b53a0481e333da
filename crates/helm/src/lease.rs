//! Lets one invocation at a time work on a release, and notices when one has died.

use std::time::Duration;

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::claims::Claim;
use eks_cfn_provider::{Context, Error, Result};
use jiff::Timestamp;
use serde_json::json;

use crate::budget;
use crate::history::History;
use crate::record::{Lock, Obstacle, Record};
use crate::spec::Release;

/// However short the poll interval, a busy holder needs this long to be sure of renewing.
const SHORTEST_TERM: Duration = Duration::from_secs(3);

/// Why the lock is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Deploy { create_namespace: bool },
    Remove,
}

/// The lock on a release. If it is dropped without [`Lease::finish`], it lapses.
pub struct Lease {
    /// Changes to it are stored by the next [`Lease::save`], renewal or [`Lease::finish`].
    pub record: Record,
    /// As of the taking of the lock, or the last [`Lease::settle`].
    pub history: History,
    api: Api,
    me: Claim,
    holder: String,
}

impl Lease {
    /// Takes the lock, waiting for whoever is at work, and recovers what a dead run left unfinished.
    pub async fn acquire(api: &Api, release: &Release, me: &Claim, intent: Intent) -> Result<Self> {
        let cx = api.cx();
        let holder = format!("{}/{}", me.request, Timestamp::now().as_nanosecond());
        let left = cx.remaining();
        let mut backoff = cx.within(left - budget::reserve(left)).backoff();
        loop {
            // In this order: writing the record then proves that no holder has changed the history.
            let mut record = Record::read(api, release, me).await?;
            let mut history = History::read(api, release).await?;
            let pending_since = history.pending_since(api).await?;
            let setback =
                if let Some(obstacle) = record.state.obstacle(&holder, pending_since, now()) {
                    cx.doing(format!("waiting for another operation on {release}"));
                    busy(release, &obstacle)
                } else {
                    record.state.lock = Some(lock(cx, &holder));
                    match take(api, &mut record, intent).await? {
                        Some(setback) => setback,
                        None => {
                            if history.fail_unfinished(api).await? {
                                cx.warn(format!(
                                    "An interrupted run had left {release} unfinished. That \
                                     revision was marked as failed."
                                ));
                            }
                            return Ok(Self {
                                record,
                                history,
                                api: api.clone(),
                                me: me.clone(),
                                holder,
                            });
                        }
                    }
                };
            if !backoff.pause().await {
                return Err(setback);
            }
        }
    }

    /// Runs `work` while renewing the lock, and abandons it if someone else takes the lock over.
    pub async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = Box::pin(work) => result,
            lost = self.keep() => Err(lost),
        }
    }

    /// Reads the history again after helm has run, and sees to it that nothing is left pending.
    pub async fn settle(&mut self) -> Result<()> {
        let mut history = History::read(&self.api, &self.record.release).await?;
        if history.deployed().is_none() {
            // Fails if the lock was lost, in which case the pending revision may be someone else's.
            self.save().await?;
            history.fail_unfinished(&self.api).await?;
        }
        self.history = history;
        Ok(())
    }

    /// The first revision whose strays may still be there.
    pub fn unswept(&self) -> u32 {
        self.history.start_of_failures().min(self.record.state.unswept.unwrap_or(u32::MAX))
    }

    /// Stores the record and renews the lock.
    pub async fn save(&mut self) -> Result<()> {
        self.record.state.lock = Some(lock(self.api.cx(), &self.holder));
        self.store().await
    }

    /// Stores the record and gives up the lock.
    pub async fn finish(mut self) -> Result<()> {
        self.record.state.lock = None;
        self.store().await
    }

    async fn keep(&mut self) -> Error {
        loop {
            tokio::time::sleep(term(self.api.cx()) / 4).await;
            if let Err(error) = self.save().await {
                return error;
            }
        }
    }

    async fn store(&mut self) -> Result<()> {
        let release = self.record.release.clone();
        let mut backoff = self.api.cx().backoff();
        // A record that has gone went with its namespace, and there is nothing left to guard.
        while self.record.is_stored() {
            let Err(error) = self.record.write(&self.api).await else { break };
            if !error.is_stale() {
                return Err(error.during(format_args!("update the record of {release}")));
            }
            // A write whose reply was lost or not awaited also leaves the known version behind.
            let newer = Record::read(&self.api, &release, &self.me).await?;
            let is_ours = newer.state.lock.as_ref().is_some_and(|lock| lock.holder == self.holder);
            if newer.is_stored() && !is_ours {
                let was_finishing = self.record.state.lock.is_none();
                let lost = Error::transient(format!(
                    "Another invocation took over {release} while this one was stalled."
                ));
                return if was_finishing { Ok(()) } else { Err(lost) };
            }
            self.record.rebase(newer);
            if !backoff.pause().await {
                return Err(error.during(format_args!("update the record of {release}")));
            }
        }
        Ok(())
    }
}

/// Writes the locked record. `Some` holds the reason for a failure that another attempt may cure.
async fn take(api: &Api, record: &mut Record, intent: Intent) -> Result<Option<Error>> {
    let Err(error) = record.write(api).await else { return Ok(None) };
    let release = &record.release;
    let lacks_namespace = error.status == 404 && !record.is_stored();
    match intent {
        // A namespace on its way out takes no new Secret, and the release's other objects must still go.
        Intent::Remove if lacks_namespace || error.message.contains("being terminated") => {
            return Ok(None);
        }
        Intent::Deploy { create_namespace: true } if lacks_namespace => {
            create_namespace(api, &release.namespace).await?
        }
        Intent::Deploy { create_namespace: false } if lacks_namespace => {
            return Err(Error::new(format!(
                "The namespace {} does not exist (not found). Create it first, or set \
                 CreateNamespace to true.",
                release.namespace
            )));
        }
        _ if error.is_stale() => {}
        _ => return Err(error.during(format_args!("lock {release}"))),
    }
    Ok(Some(error.during(format_args!("lock {release}"))))
}

/// Creates the namespace as helm would. The lock needs it before helm starts.
async fn create_namespace(api: &Api, name: &str) -> Result<()> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
    match api.create("/api/v1/namespaces", &namespace).await {
        Err(error) if error.status != 409 => {
            Err(error.during(format_args!("create namespace {name}")))
        }
        _ => Ok(()),
    }
}

fn busy(release: &Release, obstacle: &Obstacle) -> Error {
    Error::transient(match obstacle {
        Obstacle::Holder => format!(
            "Another invocation is still working on {release}. Deploy again once it has ended."
        ),
        Obstacle::Stranger(seconds) => format!(
            "Another Helm operation on {release} is pending and may still be in progress. Deploy \
             again once it has ended, or in {seconds} seconds, when it will count as dead and be \
             recovered."
        ),
    })
}

fn term(cx: &Context) -> Duration {
    cx.polls(5).max(SHORTEST_TERM)
}

fn lock(cx: &Context, holder: &str) -> Lock {
    let lasts = term(cx).min(cx.remaining());
    Lock { holder: holder.to_owned(), until: now() + lasts.as_millis() as i64 }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
