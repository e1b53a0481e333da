//! Partitions, regions and accounts.

/// Where a call acts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// Such as `aws` or `aws-cn`.
    pub partition: String,
    /// Such as `us-east-1`.
    pub region: String,
    /// Twelve digits.
    pub account: String,
}

impl Scope {
    /// A region of the partition and account that an ARN names.
    pub fn of(arn: &str, region: &str) -> Self {
        let field = |index: usize| arn.split(':').nth(index).unwrap_or_default().to_owned();
        Self { partition: field(1), region: region.to_owned(), account: field(4) }
    }

    /// The ARN of a resource here.
    pub fn arn(&self, service: &str, resource: &str) -> String {
        let Self { partition, region, account } = self;
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    }

    /// The regional host name of a service.
    pub fn host(&self, service: &str) -> String {
        format!("{service}.{}.{}", self.region, url_suffix(&self.partition))
    }
}

/// What the host names of a partition end in.
pub(crate) fn url_suffix(partition: &str) -> &'static str {
    match partition {
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => "amazonaws.com",
    }
}

pub(super) fn is_role(arn: &str) -> bool {
    super::policy::glob("arn:*:iam::*:role/?*", arn)
}
