//! From an HTTP request to an operation and its parameters.

use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::error::ApiError;
use super::json::merge;

/// The credential scope of a request. The signature itself is not checked.
pub(super) struct Signer {
    pub access_key_id: String,
    pub region: String,
    pub service: String,
}

impl Signer {
    pub fn of(head: &Parts) -> Option<Self> {
        let (_, credential) = header(head, "authorization")?.split_once("Credential=")?;
        let fields: Vec<&str> = credential.split('/').collect();
        let [key, _, region, service, ..] = fields[..] else {
            return None;
        };
        Some(Self {
            access_key_id: key.to_owned(),
            region: region.to_owned(),
            service: service.to_owned(),
        })
    }
}

/// The name of the operation, and all its parameters as one object.
pub(super) fn decode(
    service: &str,
    head: &Parts,
    payload: &[u8],
) -> Result<(String, Value), ApiError> {
    let decoded = match service {
        "eks" => eks(head, parse(payload)?),
        "lambda" => lambda(head, parse(payload)?),
        "s3" => s3(head),
        "sts" | "cloudformation" => query(payload),
        _ => targeted(head, parse(payload)?),
    };
    decoded.ok_or_else(|| {
        ApiError::not_simulated(&format!("{} {} of {service}", head.method, head.uri.path()))
    })
}

fn eks(head: &Parts, mut body: Value) -> Option<(String, Value)> {
    let segments = segments(head);
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let (operation, labels) = match (head.method.as_str(), path.as_slice()) {
        ("POST", ["clusters"]) => ("CreateCluster", json!({})),
        ("GET", ["clusters"]) => ("ListClusters", json!({})),
        ("GET", ["clusters", name]) => ("DescribeCluster", json!({"name": name})),
        ("DELETE", ["clusters", name]) => ("DeleteCluster", json!({"name": name})),
        ("POST", ["clusters", name, "update-config"]) => {
            ("UpdateClusterConfig", json!({"name": name}))
        }
        ("POST", ["clusters", name, "updates"]) => ("UpdateClusterVersion", json!({"name": name})),
        ("GET", ["clusters", name, "updates"]) => ("ListUpdates", json!({"name": name})),
        ("GET", ["clusters", name, "updates", id]) => {
            ("DescribeUpdate", json!({"name": name, "updateId": id}))
        }
        ("POST", ["clusters", name, "encryption-config", "associate"]) => {
            ("AssociateEncryptionConfig", json!({"clusterName": name}))
        }
        ("POST", ["clusters", name, "fargate-profiles"]) => {
            ("CreateFargateProfile", json!({"clusterName": name}))
        }
        ("GET", ["clusters", name, "fargate-profiles"]) => {
            ("ListFargateProfiles", json!({"clusterName": name}))
        }
        ("GET", ["clusters", name, "fargate-profiles", profile]) => {
            ("DescribeFargateProfile", json!({"clusterName": name, "fargateProfileName": profile}))
        }
        ("DELETE", ["clusters", name, "fargate-profiles", profile]) => {
            ("DeleteFargateProfile", json!({"clusterName": name, "fargateProfileName": profile}))
        }
        ("POST", ["tags", arn]) => ("TagResource", json!({"resourceArn": arn})),
        ("GET", ["tags", arn]) => ("ListTagsForResource", json!({"resourceArn": arn})),
        ("DELETE", ["tags", arn]) => {
            ("UntagResource", json!({"resourceArn": arn, "tagKeys": query_values(head, "tagKeys")}))
        }
        _ => return None,
    };
    let next_token = query_values(head, "nextToken").pop();
    let max_results = query_values(head, "maxResults").pop().and_then(|n| n.parse::<i64>().ok());
    merge(&mut body, &labels);
    merge(&mut body, &json!({"nextToken": next_token, "maxResults": max_results}));
    Some((operation.to_owned(), body))
}

fn lambda(head: &Parts, payload: Value) -> Option<(String, Value)> {
    let segments = segments(head);
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let ["2015-03-31", "functions", function, "invocations"] = path[..] else {
        return None;
    };
    let function = match query_values(head, "Qualifier").pop() {
        Some(qualifier) => format!("{function}:{qualifier}"),
        None => function.to_owned(),
    };
    let kind = header(head, "x-amz-invocation-type").unwrap_or("RequestResponse");
    let body = json!({"FunctionName": function, "InvocationType": kind, "Payload": payload});
    Some(("InvokeFunction".to_owned(), body))
}

/// HeadObject is GetObject without the body, to IAM as well.
fn s3(head: &Parts) -> Option<(String, Value)> {
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let (bucket, key) = path.strip_prefix('/')?.split_once('/')?;
    let body = json!({"Bucket": bucket, "Key": key, "Range": header(head, "range")});
    matches!(head.method.as_str(), "GET" | "HEAD").then(|| ("GetObject".to_owned(), body))
}

fn query(payload: &[u8]) -> Option<(String, Value)> {
    let pairs = form_urlencoded::parse(payload).into_owned();
    let body = Value::Object(pairs.map(|(key, value)| (key, Value::String(value))).collect());
    let operation = body["Action"].as_str()?.to_owned();
    Some((operation, body))
}

fn targeted(head: &Parts, body: Value) -> Option<(String, Value)> {
    let (_, operation) = header(head, "x-amz-target")?.rsplit_once('.')?;
    Some((operation.to_owned(), body))
}

fn parse(payload: &[u8]) -> Result<Value, ApiError> {
    if payload.is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_slice(payload)
        .map_err(|error| ApiError::new(400, "SerializationException", error.to_string()))
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

fn segments(head: &Parts) -> Vec<String> {
    let encoded = head.uri.path().split('/').skip(1);
    encoded.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

fn query_values(head: &Parts, name: &str) -> Vec<String> {
    form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .filter_map(|(key, value)| (key == name).then_some(value))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_and_query_become_parameters() {
        let request =
            http::Request::delete("/tags/arn%3Aaws%3Acluster%2Fa?tagKeys=x%20y&tagKeys=z");
        let (head, ()) = request.body(()).unwrap().into_parts();
        let (operation, body) = decode("eks", &head, b"").unwrap();
        assert_eq!(operation, "UntagResource");
        assert_eq!(body, json!({"resourceArn": "arn:aws:cluster/a", "tagKeys": ["x y", "z"]}));
    }
}
