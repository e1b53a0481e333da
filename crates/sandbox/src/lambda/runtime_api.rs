//! The Runtime API, as one process sees it.

use std::sync::Mutex;

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use uuid::Uuid;

use super::FunctionError;
use crate::event::text;
use crate::lock;
use crate::server::{self, Handler, Reply};

/// An invocation on its way to the process.
pub(super) struct Work {
    pub(super) payload: Bytes,
    /// Milliseconds since the Unix epoch.
    pub(super) deadline: u128,
}

/// What the process says back.
pub(super) enum Report {
    Finished(Result<Value, FunctionError>),
    FailedToStart(FunctionError),
}

pub(super) struct RuntimeApi {
    function_arn: String,
    work: tokio::sync::Mutex<UnboundedReceiver<Work>>,
    reports: UnboundedSender<Report>,
    /// The id of the invocation that the process has taken and not yet finished.
    current: Mutex<Option<String>>,
}

impl RuntimeApi {
    pub(super) fn new(
        function_arn: String,
        work: UnboundedReceiver<Work>,
        reports: UnboundedSender<Report>,
    ) -> Self {
        Self {
            function_arn,
            work: tokio::sync::Mutex::new(work),
            reports,
            current: Mutex::new(None),
        }
    }

    async fn next(&self) -> Option<Reply> {
        let work = self.work.lock().await.recv().await?;
        let id = Uuid::new_v4().to_string();
        *lock(&self.current) = Some(id.clone());
        Response::builder()
            .header("content-type", "application/json")
            .header("lambda-runtime-aws-request-id", id)
            .header("lambda-runtime-deadline-ms", work.deadline.to_string())
            .header("lambda-runtime-invoked-function-arn", self.function_arn.as_str())
            .body(Body::from(work.payload))
            .ok()
    }

    fn finish(&self, id: &str, result: Result<Value, FunctionError>) -> Reply {
        let taken = lock(&self.current).take_if(|current| current.as_str() == id);
        match taken {
            Some(_) => self.report(Report::Finished(result)),
            None => server::reply(400, r#"{"errorType":"InvalidRequestID"}"#),
        }
    }

    fn report(&self, report: Report) -> Reply {
        let _ = self.reports.send(report);
        server::reply(202, r#"{"status":"OK"}"#)
    }
}

impl Handler for RuntimeApi {
    async fn handle(&self, request: Request<Bytes>) -> Option<Reply> {
        let path = request.uri().path().strip_prefix("/2018-06-01/runtime/").unwrap_or_default();
        let segments: Vec<&str> = path.split('/').collect();
        let body = request.body();
        match (request.method().as_str(), segments.as_slice()) {
            ("GET", ["invocation", "next"]) => self.next().await,
            ("POST", ["invocation", id, "response"]) => Some(self.finish(id, Ok(document(body)))),
            ("POST", ["invocation", id, "error"]) => Some(self.finish(id, Err(failure(body)))),
            ("POST", ["init", "error"]) => Some(self.report(Report::FailedToStart(failure(body)))),
            _ => Some(server::reply(404, "")),
        }
    }
}

/// Lambda passes on any bytes. Those that are not JSON are kept as a string.
fn document(body: &[u8]) -> Value {
    if body.is_empty() {
        return Value::Null;
    }
    serde_json::from_slice(body)
        .unwrap_or_else(|_| Value::String(String::from_utf8_lossy(body).into_owned()))
}

fn failure(body: &[u8]) -> FunctionError {
    let error = document(body);
    FunctionError::new(text(&error, "errorType"), text(&error, "errorMessage"))
}
