//! Sends the SDK's requests through reqwest.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use url::Url;

use crate::text::root_cause;

tokio::task_local! {
    /// Where the current call went. The SDK's errors do not say, and a call that is cut off has none.
    pub(super) static DESTINATION: std::cell::RefCell<Option<Url>>;
}

#[derive(Clone, Debug)]
pub(super) struct Connector(reqwest::Client);

/// A request that got no HTTP response.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct NoResponse {
    pub cause: String,
    /// Whether a peer took the request and then hung up, which shows that the network is open.
    pub dropped: bool,
}

impl Connector {
    pub fn new(client: reqwest::Client) -> Self {
        Self(client)
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request =
            request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
        // No call streams its input, so the body is always in memory.
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let request = reqwest::Request::try_from(request)
            .map_err(|error| ConnectorError::user(error.into()))?;
        let _outside_a_call =
            DESTINATION.try_with(|destination| destination.replace(Some(request.url().clone())));
        let response = self.0.execute(request).await.map_err(|error| {
            let dropped = !error.is_connect() && !error.is_timeout();
            ConnectorError::io(
                NoResponse { cause: root_cause(&error.without_url()), dropped }.into(),
            )
        })?;
        let response = http::Response::<reqwest::Body>::from(response).map(SdkBody::from_body_1_x);
        HttpResponse::try_from(response).map_err(|error| ConnectorError::other(error.into(), None))
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

impl HttpClient for Connector {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
