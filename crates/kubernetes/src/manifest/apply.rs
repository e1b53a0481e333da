//! Creates or updates one object, claiming it in the same write.

use std::borrow::Cow;
use std::collections::BTreeSet;

use eks_cfn_provider::text::now;
use eks_cfn_provider::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::object::Object;
use super::shared_map;
use super::write::{self, Write};
use crate::api::{Api, ApiError, ApiResult, FIELD_MANAGER, MERGE_PATCH};
use crate::claims::{Arrival, Claim, Claims};
use crate::discovery::{Resource, text};
use crate::managers;
use crate::merge::{satisfies, without_nulls};

const APPLY_PATCH: &str = "application/apply-patch+yaml";

/// What to do on finding an object that is not this resource's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Join only a sibling or a twin: a Create without `Overwrite`.
    Careful,
    /// Also join one that is already as declared: the way back to an earlier cluster.
    Returning,
    /// Join it.
    Free,
}

/// The terms on which one request applies its objects.
pub struct Applier<'a> {
    pub api: &'a Api,
    pub me: &'a Claim,
    pub entry: Entry,
    /// Whether the objects are probably there, as in an Update, which may also be a rollback.
    pub is_update: bool,
    pub skip_validation: bool,
}

/// One object's part in a request.
pub struct Task<'a> {
    pub object: &'a Object,
    pub resource: Resource,
    /// What the old properties declare for it. Objects from a file have their claims to go by instead.
    pub before: Option<&'a Object>,
}

/// What happened to one object, whether or not it succeeded.
#[derive(Default)]
pub struct Trace {
    pub uid: String,
    /// A write took effect, or may have.
    pub touched: bool,
    /// This request changed the content.
    pub changed: bool,
    /// The content goes back to what it was a short while ago.
    pub reverting: bool,
}

/// All that is needed of a created object. Parsing the rest costs more than building the request.
#[derive(Deserialize)]
struct Receipt {
    metadata: ReceiptMetadata,
}

#[derive(Deserialize)]
struct ReceiptMetadata {
    #[serde(default)]
    uid: String,
}

impl Applier<'_> {
    pub async fn apply(&self, task: &Task<'_>, trace: &mut Trace) -> Result<()> {
        let (path, what) =
            (task.object.name.path(&task.resource), task.object.name.describe(&task.resource));
        let me = Claim {
            labels: task.object.labels.clone(),
            content: task.object.digest.clone(),
            ..self.me.clone()
        };
        let mut backoff = self.api.cx().backoff();
        let mut lagging = self.api.cx().within(self.api.cx().polls(3)).backoff();
        // A Create simply creates: asking first would cost a round trip and settle nothing.
        let mut live = if self.is_update { self.read(&path, &what).await? } else { None };
        loop {
            let (verb, result) = match &live {
                None => ("create", self.create(task, &me, trace).await?),
                Some(live) if live["metadata"]["deletionTimestamp"].is_null() => {
                    let updated = self.update(task, &me, live, trace).await?;
                    ("update", updated.map(|object| text(&object["metadata"]["uid"]).to_owned()))
                }
                Some(dying) => {
                    self.api
                        .cx()
                        .doing(format!("waiting for the earlier {what} to finish being deleted"));
                    if !backoff.pause().await {
                        return Err(Error::new(format!(
                            "{what} is still being deleted: {}",
                            super::release::blockers(dying)
                        )));
                    }
                    live = self.read(&path, &what).await?;
                    continue;
                }
            };
            let error = match result {
                Ok(uid) => {
                    trace.uid = uid;
                    trace.touched = true;
                    return Ok(());
                }
                Err(error) => error,
            };
            trace.touched |= error.is_uncertain();
            let failed = |error: ApiError| Err(error.during(format_args!("{verb} {what}")));
            live = match live {
                _ if matches!(error.status, 0 | 401) || error.is_uncertain() => {
                    return failed(error);
                }
                // Quotas, admission and port allocation all object before the server notices a duplicate.
                None => match self.api.get(&path).await {
                    Ok(Some(live)) => Some(live),
                    Ok(None) if error.status == 409 && backoff.pause().await => None,
                    // One of several API servers may not serve a new CRD yet.
                    Ok(None)
                        if error.status == 404
                            && !error.message.starts_with("namespaces ")
                            && lagging.pause().await =>
                    {
                        None
                    }
                    Err(unread) if error.status == 409 => return failed(unread),
                    _ => return failed(error),
                },
                Some(_) if error.is_stale() && backoff.pause().await => {
                    self.read(&path, &what).await?
                }
                Some(_) => return failed(error),
            };
        }
    }

    async fn read(&self, path: &str, what: &str) -> Result<Option<Value>> {
        self.api.get(path).await.map_err(|error| error.during(format_args!("read {what}")))
    }

    async fn create(
        &self,
        task: &Task<'_>,
        me: &Claim,
        trace: &mut Trace,
    ) -> Result<ApiResult<String>> {
        let (declared, mut me) = (task.object.placed(&task.resource), me.clone());
        let mut claims = Claims::read(&Value::Null, &me)?;
        if task.object.name.is_aws_auth() {
            shared_map::record(&mut me, &claims, &BTreeSet::new(), &declared, &Value::Null);
        }
        claims.add(me, Arrival::Owner, None, now());
        trace.changed = true;
        let mut body = write::create(write::wanted(declared, &claims, &Value::Null));
        // Here stock runs `kubectl apply`, which drops nulls, and not `kubectl create`, which keeps them.
        if self.entry == Entry::Free {
            body = without_nulls(&body);
        }
        let path = self.with_options(&task.resource.collection(&task.object.name.namespace));
        let receipt = self.api.create_as::<Receipt>(&path, &body).await;
        Ok(receipt.map(|receipt| receipt.metadata.uid))
    }

    async fn update(
        &self,
        task: &Task<'_>,
        me: &Claim,
        live: &Value,
        trace: &mut Trace,
    ) -> Result<ApiResult<Value>> {
        let (declared, mut me) = (task.object.placed(&task.resource), me.clone());
        let before = task.before.map(|before| before.placed(&task.resource));
        let mut claims = Claims::read(live, &me)?;
        let arrival = if task.before.is_some() { Arrival::Owner } else { Arrival::Joiner };
        if arrival == Arrival::Joiner {
            self.admit(task, &me, &claims, live).await?;
        }
        trace.reverting = claims.own(&me).is_some_and(|own| own.is_reverted_by(&me, now()));

        let mut data = None;
        if task.object.name.is_aws_auth() {
            let mut held = shared_map::held(&me, &claims, before.as_ref(), live);
            shared_map::record(&mut me, &claims, &held, &declared, live);
            // A rollback takes back the declaration of an entry that EKS had added, not the entry.
            let disowned =
                claims.own(&me).map(|own| &own.inherited - &me.entries).unwrap_or_default();
            if !disowned.is_empty() && self.api.cx().rolling_back().await.unwrap_or(trace.reverting)
            {
                held = &held - &disowned;
            }
            data = Some(shared_map::data(&me, &claims, &held, Some(&declared), live)?);
        }
        let unchanged = task.object.was_declared_alike(live);
        // What stock made and this request does not change needs only its claim, which a rollback can do without.
        trace.reverting |= unchanged && arrival == Arrival::Owner && claims.own(&me).is_none();
        let previous =
            if unchanged { None } else { Some(task.before.map_or("", |before| &before.digest)) };
        if arrival == Arrival::Owner && claims.own(&me).is_none() {
            // A prune label that the old properties used was this resource's claim until now.
            claims.drop_labels(
                &task.before.map(|before| &before.labels - &me.labels).unwrap_or_default(),
            );
        }
        claims.add(me.clone(), arrival, previous, now());
        trace.changed = claims
            .own(&me)
            .and_then(|own| own.change.as_ref())
            .is_some_and(|it| it.request == me.request);

        let mut wanted = write::wanted(declared, &claims, live);
        let write = match data {
            Some(data) => {
                let same = live["data"].as_object().cloned().unwrap_or_default() == data;
                wanted["data"] = live["data"].clone();
                let mut patch =
                    write::merge_patch(&wanted, write::last(before.as_ref(), live).as_ref(), live);
                patch["data"] = shared_map::patch(data, live);
                if same && satisfies(live, &wanted) { Write::Nothing } else { Write::Merge(patch) }
            }
            None => write::update(&wanted, before.as_ref(), live),
        };
        let path = self.with_options(&task.object.name.path(&task.resource));
        Ok(match write {
            Write::Nothing => Ok(live.clone()),
            Write::Merge(patch) => self.api.patch(&path, MERGE_PATCH, &patch).await,
            Write::Apply { body, take_over } => {
                let api_version = take_over.then_some(task.resource.api_version.as_str());
                self.server_side(
                    &path,
                    body,
                    api_version,
                    &wanted,
                    write::last(before.as_ref(), live),
                    live,
                )
                .await
            }
        })
    }

    /// Applies `body`. With a `take_over` version, what `last` declared and `wanted` does not is removed.
    async fn server_side(
        &self,
        path: &str,
        mut body: Value,
        take_over: Option<&str>,
        wanted: &Value,
        last: Option<Value>,
        live: &Value,
    ) -> ApiResult<Value> {
        let mut live = Cow::Borrowed(live);
        if let Some(managers) =
            take_over.and_then(|version| managers::take_over(&live, FIELD_MANAGER, version))
        {
            let mut patch = json!({"metadata": {"managedFields": managers}});
            write::pin(&mut patch, &live);
            live = Cow::Owned(self.api.patch(path, MERGE_PATCH, &patch).await?);
        }
        write::pin(&mut body, &live);
        let mut applied =
            match self.api.patch(&format!("{path}&force=true"), APPLY_PATCH, &body).await {
                // Server-side apply refuses some things that kubectl accepts, such as a repeated port.
                Err(error) if error.is_rejection() && !error.is_denial() => {
                    return self
                        .api
                        .patch(path, MERGE_PATCH, &write::merge_patch(wanted, last.as_ref(), &live))
                        .await;
                }
                result => result?,
            };
        let mut backoff = self.api.cx().backoff();
        while let Some(patch) =
            write::leftovers(wanted, last.as_ref(), &applied).filter(|_| take_over.is_some())
        {
            match self.api.patch(path, MERGE_PATCH, &patch).await {
                Err(error) if error.status == 409 && backoff.pause().await => {
                    applied = self.api.get(path).await?.ok_or(error)?
                }
                result => return result,
            }
        }
        Ok(applied)
    }

    async fn admit(
        &self,
        task: &Task<'_>,
        me: &Claim,
        claims: &Claims,
        live: &Value,
    ) -> Result<()> {
        let (cx, what) = (self.api.cx(), task.object.name.describe(&task.resource));
        let alike = task.object.was_declared_alike(live);
        match claims.admit(me, alike) {
            _ if self.entry == Entry::Free => {}
            Ok(None) => {}
            Ok(Some(holders)) => cx.warn(format!(
                "{what} is also held by {holders}. It stays until its last holder is deleted."
            )),
            Err(_)
                if self.entry == Entry::Returning
                    && (alike || cx.rolling_back().await == Some(true)) => {}
            Err(holders) => {
                return Err(Error::new(format!(
                    "{what} already exists and is held by {holders}. Set Overwrite to true to \
                     share it, or rename it."
                )));
            }
        }
        Ok(())
    }

    fn with_options(&self, path: &str) -> String {
        let validation = if self.skip_validation { "Ignore" } else { "Strict" };
        format!("{path}?fieldManager={FIELD_MANAGER}&fieldValidation={validation}")
    }
}
