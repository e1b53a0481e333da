//! From a result to an HTTP response, in the protocol of the service that was called.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use super::error::ApiError;

pub(super) type Reply = Response<Bytes>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    RestJson,
    AwsJson,
    Query,
    RestXml,
}

impl Protocol {
    pub fn of(service: &str) -> Self {
        match service {
            "eks" | "lambda" => Self::RestJson,
            "sts" | "cloudformation" => Self::Query,
            "s3" => Self::RestXml,
            _ => Self::AwsJson,
        }
    }

    pub fn success(self, operation: &str, result: &Value) -> Reply {
        if self != Self::Query {
            return self.document(200, result.to_string());
        }
        let result = element(&format!("{operation}Result"), result);
        self.document(200, format!("<{operation}Response>{result}</{operation}Response>"))
    }

    pub fn failure(self, error: &ApiError) -> Reply {
        let (status, code, message) = (error.status, &error.code, &error.message);
        let detail = json!({"Code": code, "Message": message});
        match self {
            Self::RestJson => {
                let reply = self.document(status, json!({"message": message}).to_string());
                with_header(reply, "x-amzn-errortype", code)
            }
            Self::AwsJson => {
                self.document(status, json!({"__type": code, "message": message}).to_string())
            }
            Self::Query => {
                self.document(status, element("ErrorResponse", &json!({"Error": detail})))
            }
            Self::RestXml => self.document(status, element("Error", &detail)),
        }
    }

    /// Each protocol has its own status and code for "access denied".
    pub fn denial(self, message: String) -> ApiError {
        match self {
            Self::RestJson => ApiError::new(403, "AccessDeniedException", message),
            Self::AwsJson => ApiError::new(400, "AccessDeniedException", message),
            Self::Query | Self::RestXml => ApiError::new(403, "AccessDenied", message),
        }
    }

    fn document(self, status: u16, body: String) -> Reply {
        let content_type = match self {
            Self::RestJson => "application/json",
            Self::AwsJson => "application/x-amz-json-1.1",
            Self::Query | Self::RestXml => "text/xml",
        };
        with_header(raw(status, Bytes::from(body)), "content-type", content_type)
    }
}

/// States the length itself, so that the answer to a HEAD has it too.
pub(super) fn raw(status: u16, body: Bytes) -> Reply {
    let length = body.len().to_string();
    let mut reply = Response::new(body);
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    with_header(reply, "content-length", &length)
}

pub(super) fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    if let Ok(value) = HeaderValue::from_str(value) {
        reply.headers_mut().insert(name, value);
    }
    reply
}

fn element(name: &str, value: &Value) -> String {
    let content: String = match value {
        Value::Null => return String::new(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| element(key, member)).collect()
        }
        Value::Array(items) => items.iter().map(|item| element("member", item)).collect(),
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xml_escapes_text_wraps_list_members_and_omits_nulls() {
        let xml = element("Stacks", &json!([{"Name": "a<b", "RootId": null}]));
        assert_eq!(xml, "<Stacks><member><Name>a&lt;b</Name></member></Stacks>");
    }
}
