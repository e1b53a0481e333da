//! The EKS bearer token: a presigned `GetCallerIdentity` URL, which the cluster fetches itself.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::{Error, Result};

/// The region's public STS endpoint. Overrides do not apply, since it is EKS that calls this one.
pub(super) async fn sts_endpoint(region: &str) -> Result<String> {
    let params = Params::builder().region(region).build().map_err(failed)?;
    Ok(DefaultResolver::new().resolve_endpoint(&params).await.map_err(failed)?.url().to_owned())
}

pub(super) fn presign(
    credentials: &Credentials,
    sts: &str,
    region: &str,
    cluster: &str,
    now: SystemTime,
) -> Result<String> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.clone().into();
    let params =
        v4::SigningParams::builder().identity(&identity).region(region).name("sts").time(now);
    let params = params.settings(settings).build().map_err(failed)?.into();

    let url = format!("{sts}/?Action=GetCallerIdentity&Version=2011-06-15");
    let signable = SignableRequest::new(
        "GET",
        &url,
        [("x-k8s-aws-id", cluster)].into_iter(),
        SignableBody::Bytes(&[]),
    );
    let (signature, _) = sign(signable.map_err(failed)?, &params).map_err(failed)?.into_parts();
    let mut request = http::Request::get(&url).body(()).map_err(failed)?;
    signature.apply_to_request_http1x(&mut request);
    Ok(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(format!("Cannot make a token for the cluster: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn sts_is_regional_in_every_partition() {
        for (region, suffix) in [
            ("us-east-1", "amazonaws.com"),
            ("us-gov-west-1", "amazonaws.com"),
            ("cn-north-1", "amazonaws.com.cn"),
            ("eusc-de-east-1", "amazonaws.eu"),
            ("us-iso-east-1", "c2s.ic.gov"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
            ("eu-isoe-west-1", "cloud.adc-e.uk"),
            ("us-isof-south-1", "csp.hci.ic.gov"),
        ] {
            assert_eq!(
                sts_endpoint(region).await.unwrap(),
                format!("https://sts.{region}.{suffix}")
            );
        }
    }

    #[test]
    fn the_token_signs_the_cluster_name() {
        let credentials = Credentials::new("key", "secret", None, None, "test");
        let token = |cluster| {
            presign(&credentials, "https://sts.test", "r", cluster, SystemTime::UNIX_EPOCH).unwrap()
        };
        let url =
            URL_SAFE_NO_PAD.decode(token("demo").strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
        assert!(
            String::from_utf8(url).unwrap().contains("X-Amz-SignedHeaders=host%3Bx-k8s-aws-id")
        );
        assert_ne!(token("demo"), token("other"));
    }
}
