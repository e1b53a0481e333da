//! What a handler implements.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Context, Request, Result};

/// The resource types of one Lambda function.
pub trait Provider: Send + Sync + 'static {
    /// Begins the work, and finishes it if that is quick.
    fn start(
        &self,
        request: &Request,
        cx: &Context,
    ) -> impl Future<Output = Result<Progress>> + Send;

    /// Looks again at work that was left pending.
    ///
    /// CDK's framework gives every poll the `state` that [`Provider::start`] returned, so a later
    /// state is a hint that may be lost. It is null where another handler began the work.
    fn poll(
        &self,
        request: &Request,
        _pending: &Pending,
        cx: &Context,
    ) -> impl Future<Output = Result<Progress>> + Send {
        self.start(request, cx)
    }
}

/// How far a request has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// It succeeded.
    Done(Answer),
    /// It must be polled.
    Pending(Pending),
}

/// A successful result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// The physical id. `None` keeps the current one, or takes the request id on Create.
    pub physical_id: Option<String>,
    /// The attributes for `Fn::GetAtt`.
    pub data: BTreeMap<String, String>,
    /// Whether CloudFormation should mask the attributes.
    pub no_echo: bool,
}

/// Work that is under way.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    /// The physical id, also if the work then fails.
    pub physical_id: String,
    /// Whatever the next poll needs. The framework logs it.
    pub state: Value,
}
