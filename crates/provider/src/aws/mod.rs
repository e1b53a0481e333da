//! AWS as the handlers see it: regional endpoints, assumed roles, retries and readable errors.

mod call;
mod connector;
mod roles;
pub(crate) mod stack;
mod token;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, stalled_stream_protection::StalledStreamProtectionConfig};
pub use aws_config::{Region, SdkConfig};

pub use call::{AwsError, Fault, call, payload, vpc_endpoint};
pub use roles::Session;

use crate::Result;
use crate::net::Network;

/// No AWS call that the handlers make takes this long to begin its reply.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// The function's own identity and the roles it has assumed. It lives as long as the process.
pub struct Aws {
    config: SdkConfig,
    region: String,
    network: Network,
    roles: roles::Cache,
}

impl Aws {
    pub(crate) async fn new(network: Network, region: String) -> Result<Self> {
        // Given a region, the SDK uses that region's STS. It has no legacy mode to switch off.
        let config = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(region.clone()))
            .http_client(connector::Connector::new(network.client(REPLY_TIMEOUT)?))
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .load()
            .await;
        Ok(Self { config, region, network, roles: roles::Cache::default() })
    }

    /// The configuration for SDK clients that act as the function's own role. Send through [`call`].
    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    /// The function's region.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// The HTTP stack.
    pub fn network(&self) -> &Network {
        &self.network
    }
}
