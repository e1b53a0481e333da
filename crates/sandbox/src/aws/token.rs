//! The check that a cluster's authenticator, and STS behind it, make of a bearer token.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use url::Url;

use super::arn::Scope;
use super::iam::Iam;

const PREFIX: &str = "k8s-aws-v1.";
const MAX_BYTES: usize = 4096;
/// The authenticator allows this long from `X-Amz-Date`, whatever `X-Amz-Expires` says.
const VALID_SECONDS: i64 = 15 * 60;
const CLOCK_SKEW_SECONDS: i64 = 5 * 60;
const SIGNED_HEADERS: &str = "host;x-k8s-aws-id";
const FIXED_KEYS: [(&str, &str); 4] = [
    ("Action", "GetCallerIdentity"),
    ("Version", "2011-06-15"),
    ("X-Amz-Algorithm", "AWS4-HMAC-SHA256"),
    ("X-Amz-SignedHeaders", SIGNED_HEADERS),
];
const OTHER_KEYS: [&str; 5] =
    ["X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-Signature"];
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A presigned GetCallerIdentity request.
struct Presigned {
    https: bool,
    host: String,
    query: BTreeMap<String, String>,
}

/// The role that signed `token` for `cluster`. `own_host` may stand in for STS.
pub(super) fn verify(
    iam: &Iam,
    token: &str,
    cluster: &str,
    own_host: &str,
    now: Timestamp,
) -> Result<String, String> {
    let request = Presigned::from_token(token)?;
    request.check_query()?;
    request.check_age(now)?;

    let credential: Vec<&str> = request.get("X-Amz-Credential").split('/').collect();
    let [key, _, region, "sts", "aws4_request"] = credential[..] else {
        return Err("the credential is not scoped to STS".to_owned());
    };
    let session = iam.session(key).ok_or("the access key is unknown")?;
    if request.get("X-Amz-Security-Token") != session.credentials.session_token {
        return Err("the session token does not belong to the access key".to_owned());
    }
    let sts = Scope::of(&session.role_arn, region).host("sts");
    let names_sts = request.https && request.host == sts;
    if !names_sts && request.host != own_host {
        return Err(format!("the token names {}, not https://{sts}", request.host));
    }
    if request.signature(&session.credentials.secret_access_key, cluster)
        != request.get("X-Amz-Signature")
    {
        return Err(format!("the signature does not hold for cluster {cluster}"));
    }
    Ok(session.role_arn.clone())
}

impl Presigned {
    fn from_token(token: &str) -> Result<Self, String> {
        if token.len() > MAX_BYTES {
            return Err(format!("the token is longer than {MAX_BYTES} bytes"));
        }
        let encoded = token.strip_prefix(PREFIX).ok_or("the token lacks the EKS prefix")?;
        let decoded = BASE64_URL_SAFE_NO_PAD
            .decode(encoded)
            .map_err(|_| "the token is not unpadded base64url")?;
        Self::from_url(&String::from_utf8_lossy(&decoded))
    }

    fn from_url(url: &str) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|_| "the token does not hold a URL")?;
        if url.path() != "/" {
            return Err("the URL has a path".to_owned());
        }
        let mut query = BTreeMap::new();
        for (key, value) in url.query_pairs() {
            if query.insert(key.to_string(), value.into_owned()).is_some() {
                return Err(format!("the query repeats {key}"));
            }
        }
        Ok(Self { https: url.scheme() == "https", host: url.authority().to_owned(), query })
    }

    fn get(&self, key: &str) -> &str {
        self.query.get(key).map_or("", String::as_str)
    }

    fn check_query(&self) -> Result<(), String> {
        for (key, value) in FIXED_KEYS {
            if self.get(key) != value {
                return Err(format!("{key} must be {value}"));
            }
        }
        let allowed = |key: &str| {
            OTHER_KEYS.contains(&key) || FIXED_KEYS.iter().any(|(fixed, _)| *fixed == key)
        };
        if let Some(key) = self.query.keys().find(|key| !allowed(key.as_str())) {
            return Err(format!("the query key {key} is not allowed"));
        }
        match self.get("X-Amz-Expires").parse::<i64>() {
            Ok(0..=VALID_SECONDS) => Ok(()),
            _ => Err(format!("X-Amz-Expires must be at most {VALID_SECONDS}")),
        }
    }

    fn check_age(&self, now: Timestamp) -> Result<(), String> {
        let signed = DateTime::strptime("%Y%m%dT%H%M%SZ", self.get("X-Amz-Date"))
            .and_then(|date| Offset::UTC.to_timestamp(date))
            .map_err(|_| "X-Amz-Date is not a date")?;
        let age = now.as_second() - signed.as_second();
        if (-CLOCK_SKEW_SECONDS..=VALID_SECONDS).contains(&age) {
            Ok(())
        } else {
            Err(format!("the token, signed at {signed}, has expired or is not yet valid"))
        }
    }

    /// Signature Version 4, with the cluster's name as the header that the authenticator adds.
    fn signature(&self, secret: &str, cluster: &str) -> String {
        let query: Vec<String> = self
            .query
            .iter()
            .filter(|(key, _)| key.as_str() != "X-Amz-Signature")
            .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, RESERVED)))
            .collect();
        let canonical = format!(
            "GET\n/\n{}\nhost:{}\nx-k8s-aws-id:{cluster}\n\n{SIGNED_HEADERS}\n{}",
            query.join("&"),
            self.host,
            sha256(""),
        );
        let (_, scope) = self.get("X-Amz-Credential").split_once('/').unwrap_or_default();
        let signed = format!(
            "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
            self.get("X-Amz-Date"),
            sha256(&canonical)
        );
        let key = scope
            .split('/')
            .fold(format!("AWS4{secret}").into_bytes(), |key, part| mac(&key, part));
        hex::encode(mac(&key, &signed))
    }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text.as_bytes()))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(text.as_bytes());
    mac.finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "arn:aws-cn:iam::111122223333:role/admin";
    const SIGNED_AT: i64 = 1_767_225_600;

    fn unsigned(host: &str, key: &str, session_token: &str) -> String {
        format!(
            "https://{host}/?Action=GetCallerIdentity&Version=2011-06-15\
             &X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=20260101T000000Z&X-Amz-Expires=60\
             &X-Amz-Credential={key}%2F20260101%2Fcn-north-1%2Fsts%2Faws4_request\
             &X-Amz-SignedHeaders=host%3Bx-k8s-aws-id&X-Amz-Security-Token={}",
            utf8_percent_encode(session_token, RESERVED)
        )
    }

    /// Signs a token for the cluster `demo`, and shows it to `cluster` when it is `age` seconds old.
    fn present(host: &str, cluster: &str, age: i64) -> Result<String, String> {
        let mut iam = Iam::default();
        let keys = iam.issue(ROLE, "test", "cn-north-1");
        let url = unsigned(host, &keys.access_key_id, &keys.session_token);
        let signature = Presigned::from_url(&url)?.signature(&keys.secret_access_key, "demo");
        let encoded = BASE64_URL_SAFE_NO_PAD.encode(format!("{url}&X-Amz-Signature={signature}"));
        let now = Timestamp::from_second(SIGNED_AT + age).unwrap();
        verify(&iam, &format!("{PREFIX}{encoded}"), cluster, "127.0.0.1:1", now)
    }

    #[test]
    fn the_signature_agrees_with_botocore() {
        let url = unsigned("sts.cn-north-1.amazonaws.com.cn", "KEY", "a/b+c=");
        let signature = Presigned::from_url(&url).unwrap().signature("secret", "demo");
        assert_eq!(signature, "192bada982c3337c2b7bc234c7baabea0b1ec500ce85f7af978a4f4d95f20142");
    }

    #[test]
    fn a_token_serves_one_cluster_for_fifteen_minutes_through_regional_sts() {
        let regional = "sts.cn-north-1.amazonaws.com.cn";
        assert_eq!(present(regional, "demo", 899).unwrap(), ROLE);
        assert!(present(regional, "demo", 901).unwrap_err().contains("expired"));
        assert!(present(regional, "other", 0).unwrap_err().contains("signature"));
        assert!(present("sts.amazonaws.com", "demo", 0).unwrap_err().contains(regional));
    }
}
