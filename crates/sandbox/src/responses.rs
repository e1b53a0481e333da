//! The endpoint behind `ResponseURL`: as strict as a presigned S3 URL and CloudFormation together.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::Value;
use tokio::sync::watch;
use uuid::Uuid;

use crate::event::text;
use crate::outcome::RESPONSE_LIMIT;
use crate::server::{self, Handler, Reply, Server};
use crate::{Response, Status, lock};

const PHYSICAL_ID_LIMIT: usize = 1024;

/// A failure of the endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answer with this HTTP status and store nothing.
    Status(u16),
    /// Close the connection and store nothing.
    Drop,
    /// Store the response, then close the connection without saying so.
    LoseReply,
}

/// One attempt to deliver a response.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The request that the URL belongs to; empty if the sandbox never gave that URL out.
    pub request_id: String,
    /// The body as it was sent.
    pub body: Bytes,
    /// The response, or why it was not accepted.
    pub result: Result<Response, String>,
}

/// The response endpoint and all that it has received.
pub struct Responses {
    state: Arc<State>,
    server: Server,
}

struct State {
    signature: String,
    /// By the path and query of their URLs.
    requests: Mutex<HashMap<String, Expected>>,
    faults: Mutex<VecDeque<Fault>>,
    deliveries: watch::Sender<Vec<Delivery>>,
}

/// The fields that a response must echo.
#[derive(Clone)]
struct Expected {
    stack_id: String,
    logical_id: String,
    request_id: String,
}

impl Responses {
    pub(crate) fn start() -> Result<Self> {
        let state = Arc::new(State {
            signature: Uuid::new_v4().simple().to_string(),
            requests: Mutex::default(),
            faults: Mutex::default(),
            deliveries: watch::Sender::new(Vec::new()),
        });
        let server = Server::start(Arc::clone(&state), None)?;
        Ok(Self { state, server })
    }

    /// The `ResponseURL` for an event. The same request always gets the same URL.
    pub fn presign(&self, event: &Value) -> String {
        let expected = Expected {
            stack_id: text(event, "StackId").into(),
            logical_id: text(event, "LogicalResourceId").into(),
            request_id: text(event, "RequestId").into(),
        };
        let key = format!("{}|{}|{}", expected.stack_id, expected.logical_id, expected.request_id);
        let path: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
        let target = format!(
            "/{}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-SignedHeaders=host&X-Amz-Expires=7200&\
             X-Amz-Credential=sandbox%2Fs3%2Faws4_request&X-Amz-Signature={}",
            path.replace("%2F", "/"),
            self.state.signature,
        );
        let url = format!("http://{}{target}", self.server.address());
        lock(&self.state.requests).insert(target, expected);
        url
    }

    /// The secret in the query of every URL, which no log or reason may show.
    pub fn signature(&self) -> &str {
        &self.state.signature
    }

    /// Makes the next `times` deliveries fail, after any faults that are already queued.
    pub fn inject(&self, fault: Fault, times: usize) {
        lock(&self.state.faults).extend(std::iter::repeat_n(fault, times));
    }

    /// Forgets the faults that have not happened yet.
    pub fn clear_faults(&self) {
        lock(&self.state.faults).clear();
    }

    /// Every attempt so far, in order, refused ones included.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.state.deliveries.borrow().clone()
    }

    /// The responses accepted for a request, in order.
    pub fn accepted(&self, request_id: &str) -> Vec<Response> {
        let deliveries = self.state.deliveries.borrow();
        deliveries
            .iter()
            .filter(|delivery| delivery.request_id == request_id)
            .filter_map(|delivery| delivery.result.clone().ok())
            .collect()
    }

    /// Waits, without limit, for a request's response number `index`, counted from zero.
    pub async fn wait(&self, request_id: &str, index: usize) -> Response {
        let mut changes = self.state.deliveries.subscribe();
        loop {
            if let Some(response) = self.accepted(request_id).into_iter().nth(index) {
                return response;
            }
            // The sender is ours, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }

    /// Records a response that the framework, which is part of the sandbox, has given.
    pub(crate) fn record(&self, response: Response) {
        let delivery = Delivery {
            request_id: response.request_id.clone(),
            body: serde_json::to_vec(&response).unwrap_or_default().into(),
            result: Ok(response),
        };
        self.state.deliveries.send_modify(|deliveries| deliveries.push(delivery));
    }
}

impl Handler for State {
    async fn handle(&self, request: Request<Bytes>) -> Option<Reply> {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        let expected = lock(&self.requests).get(target).cloned();
        let fault = lock(&self.faults).pop_front();
        let verdict = match (fault, &expected) {
            (Some(Fault::Status(status)), _) => Err((status, format!("injected status {status}"))),
            (Some(Fault::Drop), _) => Err((500, "injected dropped connection".into())),
            (_, None) => Err((403, "the path or query differs from the signed URL".into())),
            (_, Some(expected)) => judge(&request, expected),
        };
        let reply = match &verdict {
            Ok(_) => server::reply(200, ""),
            Err((status, why)) => server::reply(*status, why.clone()),
        };
        let delivery = Delivery {
            request_id: expected.map(|expected| expected.request_id).unwrap_or_default(),
            body: request.into_body(),
            result: verdict.map_err(|(_, why)| why),
        };
        self.deliveries.send_modify(|deliveries| deliveries.push(delivery));
        (!matches!(fault, Some(Fault::Drop | Fault::LoseReply))).then_some(reply)
    }
}

/// Accepts a delivery to a known URL, or gives the status and reason of its refusal.
fn judge(request: &Request<Bytes>, expected: &Expected) -> Result<Response, (u16, String)> {
    let require = |holds: bool, status: u16, why: &str| {
        if holds { Ok(()) } else { Err((status, why.to_owned())) }
    };
    let (headers, body) = (request.headers(), request.body());
    let length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    let untyped = headers.get(CONTENT_TYPE).is_none_or(|value| value.is_empty());
    require(request.method() == Method::PUT, 403, "the URL is signed for PUT")?;
    require(untyped, 403, "the URL is signed for an empty Content-Type")?;
    require(length == Some(body.len().to_string().as_str()), 411, "Content-Length must be exact")?;
    require(body.len() <= RESPONSE_LIMIT, 400, "the response is over 4,096 bytes")?;

    let response: Response = serde_json::from_slice(body)
        .map_err(|error| (400_u16, format!("the response is malformed: {error}")))?;
    let echoed = response.stack_id == expected.stack_id
        && response.logical_id == expected.logical_id
        && response.request_id == expected.request_id;
    let identified = (1..=PHYSICAL_ID_LIMIT).contains(&response.physical_id.len());
    let explained = response.status == Status::Success
        || response.reason.as_ref().is_some_and(|reason| !reason.is_empty());
    require(echoed, 400, "StackId, LogicalResourceId and RequestId must be the request's")?;
    require(identified, 400, "PhysicalResourceId must have 1 to 1,024 bytes")?;
    require(explained, 400, "a failure needs a Reason")?;
    Ok(response)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status_of(content_type: &str, field: &str, value: &str) -> u16 {
        let mut body = json!({"Status": "SUCCESS", "PhysicalResourceId": "id", "StackId": "s",
            "LogicalResourceId": "l", "RequestId": "r"});
        body[field] = value.into();
        let body = Bytes::from(body.to_string());
        let request = Request::put("/")
            .header(CONTENT_TYPE, content_type)
            .header(CONTENT_LENGTH, body.len())
            .body(body)
            .unwrap();
        let expected =
            Expected { stack_id: "s".into(), logical_id: "l".into(), request_id: "r".into() };
        judge(&request, &expected).map_or_else(|(status, _)| status, |_| 200)
    }

    #[test]
    fn a_content_type_breaks_the_signature() {
        assert_eq!(status_of("", "Reason", "fine"), 200);
        assert_eq!(status_of("application/json", "Reason", "fine"), 403);
    }

    #[test]
    fn what_cloudformation_would_not_read_is_refused() {
        assert_eq!(status_of("", "Reason", &"é".repeat(2048)), 400);
        assert_eq!(status_of("", "PhysicalResourceId", ""), 400);
        assert_eq!(status_of("", "RequestId", "another"), 400);
        assert_eq!(status_of("", "Status", "FAILED"), 400);
    }
}
