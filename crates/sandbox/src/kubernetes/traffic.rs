//! The requests that reach a cluster's endpoint, and what can be made to go wrong with them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// One request to a cluster's endpoint.
#[derive(Clone, Debug)]
pub struct ApiCall {
    /// Such as `GET`.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// The query, still encoded.
    pub query: String,
    /// The body.
    pub body: Bytes,
    /// The role that signed the token; `None` if the token was refused.
    pub role: Option<String>,
    /// The status of the reply; `None` if the client has had none.
    pub status: Option<u16>,
}

impl ApiCall {
    /// Whether it asks for a change.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.query.contains("dryRun=")
    }
}

/// What happens to a request instead of the usual.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is refused with this status.
    Status(u16),
    /// It is refused with this status and message.
    Message(u16, String),
    /// The connection closes before it takes effect.
    Drop,
    /// It takes effect, and then the connection closes.
    LoseReply,
    /// It has no effect, and a success comes back with this body.
    Body(String),
    /// It waits this long, and then goes ahead if the client is still there.
    Delay(Duration),
}

pub(super) type Interceptor = Arc<dyn Fn(&ApiCall) -> Option<Fault> + Send + Sync>;

pub(super) struct Rule {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) remaining: usize,
    pub(super) fault: Fault,
}

#[derive(Default)]
pub(super) struct Traffic {
    pub(super) latency: Duration,
    pub(super) rules: Vec<Rule>,
    pub(super) interceptor: Option<Interceptor>,
    /// By order of arrival.
    pub(super) log: BTreeMap<u64, ApiCall>,
    arrivals: u64,
}

impl Traffic {
    /// Logs a call as it arrives, since its client may not live to see the reply.
    pub(super) fn arrive(&mut self, call: ApiCall) -> u64 {
        self.arrivals += 1;
        self.log.insert(self.arrivals, call);
        self.arrivals
    }

    /// Uses up one turn of the oldest rule that matches.
    pub(super) fn take_fault(&mut self, call: &ApiCall) -> Option<Fault> {
        let rule = self.rules.iter_mut().find(|rule| {
            rule.remaining > 0
                && (rule.method == "*" || rule.method == call.method)
                && call.path.contains(rule.path.as_str())
        })?;
        rule.remaining -= 1;
        Some(rule.fault.clone())
    }
}
