//! Works out which release an event is about, and what the event means for it.

use eks_cfn_kubernetes::api::Api;
use eks_cfn_kubernetes::claims::{Claim, Proof};
use eks_cfn_kubernetes::connection::{Connections, Target};
use eks_cfn_provider::property::Property;
use eks_cfn_provider::{Action, Answer, Context, Request, Result};
use serde_json::Value;

use crate::deploy::Deployment;
use crate::identity::{self, Standing};
use crate::program;
use crate::remove::{Removal, remove};
use crate::spec::{self, DEFAULT_TIMEOUT, Release, Spec};

/// Serves a chart request to its end.
pub async fn handle(connections: &Connections, request: &Request, cx: &Context) -> Result<Answer> {
    let physical_id = match &request.action {
        Action::Create => create(connections, request, cx).await.map(|()| None)?,
        Action::Update { id, old } => update(connections, request, cx, id, old).await?,
        Action::Delete { id } => delete(connections, request, cx, id).await.map(|()| None)?,
    };
    Ok(Answer { physical_id, ..Answer::default() })
}

async fn create(connections: &Connections, request: &Request, cx: &Context) -> Result<()> {
    let spec = Spec::parse(&request.properties)?;
    program::locate()?;
    let api = connections.open(cx, &spec.target).await?;
    let me = Claim::of(request);
    Deployment { api: &api, request, spec: &spec, me: &me, arriving: true, left: None }.run().await
}

/// Returns the new physical id, if there is one.
async fn update(
    connections: &Connections,
    request: &Request,
    cx: &Context,
    id: &str,
    old: &Value,
) -> Result<Option<String>> {
    let spec = match request.read(cx, Spec::parse) {
        Ok(spec) => spec,
        Err(problem) => {
            // Stock accepts properties that are refused here, and a rollback may return to them.
            if cx.rolling_back().await != Some(true) {
                return Err(problem.into());
            }
            cx.warn(format!(
                "The release is left as it is so that the rollback can finish. {problem}"
            ));
            return Ok(None);
        }
    };
    let api = connections.open(cx, &spec.target).await?;
    let before = Property::root(old);
    let old_release = Release::parse(&before).ok();
    let old_cluster = before
        .get("ClusterName")
        .text()
        .ok()
        .flatten()
        .filter(|cluster| *cluster != spec.target.cluster);

    let mut me = Claim::of(request);
    let moves = match (identity::spelled(id), &old_release) {
        (Some(held), _) => held != spec.release,
        (None, Some(left)) if *left != spec.release => {
            let left = old_cluster.is_none().then_some(left);
            !is_return(&api, &me, left, &spec.release, old).await?
        }
        (None, _) => false,
    };
    if moves || identity::spelled(id).is_some() {
        me.content = identity::spell(&spec.release);
    }
    let arriving = moves || old_cluster.is_some();
    let leaves_id = moves && old_cluster.is_none() && identity::spelled(id).is_none();
    let left = old_release.as_ref().filter(|_| leaves_id).map(identity::spell);
    hide_outgoing_values(&api, &before);
    Deployment { api: &api, request, spec: &spec, me: &me, arriving, left: left.as_deref() }
        .run()
        .await?;

    // Without a new id no Delete follows, so what the old properties named is seen to here.
    match (old_release.filter(|_| !moves), old_cluster) {
        (Some(left), Some(cluster)) => {
            cx.warn(format!(
                "ClusterName changed. If {left} is installed in cluster {cluster}, it stays \
                 behind there."
            ));
        }
        (Some(left), None) if left != spec.release => {
            let removal = Removal { proof: Proof::Claim, wait: false, timeout: spec.timeout };
            if let Err(error) = remove(&api, &left, &me, removal).await {
                cx.warn(format!("The {left} may be left behind. {error}"));
            }
        }
        _ => {}
    }
    Ok(moves.then_some(me.content))
}

/// Whether an opaque id still stands for `release`. `left` is the old release, if it is in this cluster.
async fn is_return(
    api: &Api,
    me: &Claim,
    left: Option<&Release>,
    release: &Release,
    old: &Value,
) -> Result<bool> {
    let to = Standing::observe(api, release, me).await?;
    let from = match left {
        // The Update that is being rolled back may have failed because that namespace is closed to us.
        Some(left) => Standing::observe(api, left, me).await.unwrap_or(Standing::Unclaimed),
        None => Standing::Unclaimed,
    };
    match identity::is_return(from, to) {
        Some(known) => Ok(known),
        None => Ok(api.cx().rolling_back().await.unwrap_or_else(|| Spec::parse(old).is_err())),
    }
}

async fn delete(
    connections: &Connections,
    request: &Request,
    cx: &Context,
    id: &str,
) -> Result<()> {
    let root = Property::root(&request.properties);
    let never_created = request.was_never_created();
    let mut me = Claim::of(request);
    let release = match identity::spelled(id) {
        Some(release) => {
            me.content = id.to_owned();
            release
        }
        None => match Release::parse(&root) {
            Ok(release) => release,
            // No release can have such a name.
            Err(_) => return Ok(()),
        },
    };
    let target = match Target::parse(&root) {
        Err(_) if never_created => return Ok(()),
        target => target?,
    };
    let Some(api) = connections.open_if_exists(cx, &target).await? else { return Ok(()) };
    hide_outgoing_values(&api, &root);
    api.secrets().allow(&release.name);
    let removal = Removal {
        proof: if never_created { Proof::Claim } else { Proof::Declaration },
        wait: root.get("Wait").flag() == Ok(Some(true)),
        timeout: spec::timeout(&root).unwrap_or(DEFAULT_TIMEOUT),
    };
    remove(&api, &release, &me, removal).await
}

/// A failing upgrade or delete hook can quote the values of properties that are on their way out.
fn hide_outgoing_values(api: &Api, properties: &Property<'_>) {
    api.secrets().add_all(&properties.get("Values").json().ok().flatten().unwrap_or_default());
}
