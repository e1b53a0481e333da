//! `Custom::AWSCDK-EKS-Cluster`.

mod calls;
mod config;
mod create;
mod delete;
mod journal;
mod live;
mod plan;
mod preview;
mod runner;
mod settings;
mod update;
mod way_back;

use eks_cfn_provider::{Action, Context, Error, Progress, Request, Result, physical_id};

use crate::eks::Eks;
use crate::state::{Creating, State};
pub use config::is_valid_name;
use config::{Config, LONGEST_NAME};
pub use live::encryption_key;
pub use preview::preview;

pub async fn step(request: &Request, state: Option<State>, cx: &Context) -> Result<Progress> {
    let new = Config::read(&request.properties);
    match (&request.action, state) {
        (Action::Delete { id }, state) => delete::step(request, id, &new, state, cx).await,
        (_, Some(State::Creating(state))) => {
            create::poll(&Eks::open(cx, &request.properties).await?, request, &new, state).await
        }
        (Action::Update { id, old }, state) => {
            let state =
                if let Some(State::Updating(state)) = state { state } else { Default::default() };
            update::step(request, id, &Config::read(old), &new, state, cx).await
        }
        (Action::Create, _) => begin_creating(request, &new, cx).await,
    }
}

/// Makes a cluster for a Create or a replacement.
async fn begin_creating(request: &Request, new: &Config, cx: &Context) -> Result<Progress> {
    refuse_all(new.problems.iter())?;
    let generated =
        || physical_id::generate(&request.logical_id, &request.request_id, LONGEST_NAME);
    let state = Creating::new(new.name.clone().unwrap_or_else(generated));
    create::start(&Eks::open(cx, &request.properties).await?, request, new, state).await
}

/// One error that gives all `reasons`, if there are any.
fn refuse_all<T: ToString>(reasons: impl Iterator<Item = T>) -> Result<()> {
    let reasons: Vec<_> = reasons.take(10).map(|reason| reason.to_string()).collect();
    if reasons.is_empty() { Ok(()) } else { Err(Error::new(reasons.join(" "))) }
}
