//! The floor: a client that is already connected and authenticated, and sends only the requests
//! that the work cannot do without. It goes through the same endpoints as the handlers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eks_cfn_sandbox::KUBECTL_HANDLER;
use eks_cfn_tests::{REGION, role};
use futures::stream::{self, StreamExt};
use reqwest::{Certificate, Client, Method, Request};
use serde_json::{Value, json};

use crate::chart;
use crate::programs::output;
use crate::rig::{CLUSTER, Rig};
use crate::site::{FIRST, Site, name};

const CONCURRENCY: usize = 16;

pub struct Floor<'a> {
    rig: &'a Rig,
    client: Client,
    token: String,
}

impl<'a> Floor<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let authority = Certificate::from_pem(rig.endpoint.ca_pem().as_bytes())?;
        let client = Client::builder().tls_certs_only([authority]).no_proxy().build()?;
        let mut get_token = isolated(rig, rig.programs.aws());
        get_token.envs(rig.sandbox.lambda().environment(KUBECTL_HANDLER)?);
        let printed = output(get_token.args(["eks", "get-token", "--cluster-name", CLUSTER]))?;
        let credential: Value = serde_json::from_str(&printed)?;
        let token = credential["status"]["token"].as_str().context("the AWS CLI gave no token")?;
        Ok(Self { rig, client, token: token.to_owned() })
    }

    /// Times requests to Kubernetes, each a path and a body. A PATCH is a merge patch.
    pub async fn kubernetes(
        &self,
        method: Method,
        calls: Vec<(String, Option<Value>)>,
    ) -> Result<(Vec<Value>, Duration)> {
        let (mut openers, mut requests) = (Vec::new(), Vec::new());
        for _ in 0..CONCURRENCY {
            openers.push(self.to_kubernetes(Method::GET, "/version", None)?);
        }
        for (path, body) in calls {
            requests.push(self.to_kubernetes(method.clone(), &path, body)?);
        }
        self.run(openers).await?;
        self.run(requests).await
    }

    /// Times one request to EKS.
    pub async fn eks(&self, method: Method, path: &str, body: String) -> Result<Duration> {
        self.run(vec![self.to_eks(Method::GET, "/clusters", String::new())?]).await?;
        Ok(self.run(vec![self.to_eks(method, path, body)?]).await?.1)
    }

    /// Times helm alone, with the chart on disk and a token in its kubeconfig.
    pub fn helm(&self, site: &Site) -> Result<Duration> {
        let scratch = self.rig.programs.scratch.path();
        let (folder, kubeconfig) = (scratch.join("chart"), scratch.join("kubeconfig"));
        chart::write(&folder)?;
        fs::write(&kubeconfig, self.kubeconfig().to_string())?;

        let mut helm = isolated(self.rig, self.rig.programs.helm());
        helm.args(["upgrade", "--install"]).arg(name(0)).arg(folder);
        helm.arg("--namespace").arg(&site.namespace).arg("--kubeconfig").arg(kubeconfig);
        helm.arg("--set").arg(format!("word={FIRST}"));
        let started = Instant::now();
        output(&mut helm)?;
        Ok(started.elapsed())
    }

    async fn run(&self, requests: Vec<Request>) -> Result<(Vec<Value>, Duration)> {
        let started = Instant::now();
        let exchanges = stream::iter(requests).map(|request| self.exchange(request));
        let bodies: Vec<Result<String>> = exchanges.buffer_unordered(CONCURRENCY).collect().await;
        let elapsed = started.elapsed();

        let mut replies = Vec::new();
        for body in bodies {
            replies.push(serde_json::from_str::<Value>(&body?)?);
        }
        Ok((replies, elapsed))
    }

    async fn exchange(&self, request: Request) -> Result<String> {
        Ok(self.client.execute(request).await?.error_for_status()?.text().await?)
    }

    fn to_kubernetes(&self, method: Method, path: &str, body: Option<Value>) -> Result<Request> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let url = format!("{}{path}", self.rig.endpoint.url());
        let mut request = self.client.request(method, url).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.header("content-type", content_type).body(body.to_string());
        }
        Ok(request.build()?)
    }

    fn to_eks(&self, method: Method, path: &str, body: String) -> Result<Request> {
        let aws = self.rig.sandbox.aws();
        let keys = aws.credentials(&role("admin"), REGION);
        let session = Some(keys.session_token);
        let identity =
            Credentials::new(keys.access_key_id, keys.secret_access_key, session, None, "sandbox")
                .into();
        let params = v4::SigningParams::builder().identity(&identity).region(REGION).name("eks");
        let params = params.time(SystemTime::now()).settings(SigningSettings::default());
        let params = params.build()?.into();

        let url = format!("{}{path}", aws.endpoint());
        let payload = SignableBody::Bytes(body.as_bytes());
        let signable = SignableRequest::new(method.as_str(), &url, std::iter::empty(), payload)?;
        let (signature, _) = sign(signable, &params)?.into_parts();
        let mut request = self.client.request(method, url);
        for (header, value) in signature.headers() {
            request = request.header(header, value);
        }
        Ok(request.header("content-type", "application/json").body(body).build()?)
    }

    fn kubeconfig(&self) -> Value {
        let server = json!({
            "server": self.rig.endpoint.url(),
            "certificate-authority-data": BASE64_STANDARD.encode(self.rig.endpoint.ca_pem()),
        });
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CLUSTER, "cluster": server}],
            "users": [{"name": CLUSTER, "user": {"token": self.token}}],
            "contexts": [{"name": CLUSTER, "context": {"cluster": CLUSTER, "user": CLUSTER}}],
            "current-context": CLUSTER,
        })
    }
}

/// A command that sees none of the user's credentials, clusters or proxies.
fn isolated(rig: &Rig, program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", rig.programs.scratch.path());
    command
}
