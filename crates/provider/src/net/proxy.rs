//! Which connections go through a proxy.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::{Error, Result};

/// The meaning of `https_proxy`, `http_proxy` and `no_proxy`, in either letter case.
///
/// `http_proxy` also serves HTTPS when it stands alone, because that is how CDK documents its own
/// handlers' proxy setting.
#[derive(Clone, Default)]
pub struct ProxyPolicy {
    https: Option<Url>,
    http: Option<Url>,
    exempt: Vec<String>,
}

impl ProxyPolicy {
    /// Reads the policy from environment variables. Lower case wins, as with curl.
    pub fn from_env(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let either_case = |name: &str| {
            [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| {
                variable(&name).filter(|value| !value.trim().is_empty()).map(|value| (name, value))
            })
        };
        let address = |name: &str| {
            either_case(name).map(|(name, value)| parse_proxy(&name, value.trim())).transpose()
        };
        let http = address("http_proxy")?;
        let exempt =
            either_case("no_proxy").map(|(_, list)| list.to_lowercase()).unwrap_or_default();
        Ok(Self {
            https: address("https_proxy")?.or_else(|| http.clone()),
            http,
            exempt: exempt
                .split([',', ' '])
                .filter(|entry| !entry.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    }

    /// The proxy for `url`, if it has one.
    pub fn proxy_for(&self, url: &Url) -> Option<&Url> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        proxy.as_ref().filter(|_| !self.exempt.iter().any(|entry| exempts(entry, url)))
    }

    /// The variables that give a Go program, such as helm, this policy.
    pub fn child_env(&self) -> Vec<(&'static str, String)> {
        let proxies = [("HTTPS_PROXY", &self.https), ("HTTP_PROXY", &self.http)];
        let proxies =
            proxies.into_iter().filter_map(|(name, url)| Some((name, url.as_ref()?.to_string())));
        proxies.chain([("NO_PROXY", self.exempt.join(","))]).collect()
    }

    /// The proxies' passwords, which a child's errors must not repeat.
    pub fn passwords(&self) -> impl Iterator<Item = &str> {
        self.https.iter().chain(&self.http).filter_map(Url::password)
    }
}

fn parse_proxy(name: &str, value: &str) -> Result<Url> {
    let url = if value.contains("://") {
        Url::parse(value)
    } else {
        Url::parse(&format!("http://{value}"))
    };
    // The value is not quoted: it may hold a password.
    url.ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
        Error::new(format!(
            "The environment variable {name} is not a proxy address. Write it as http://[user:password@]host:port, \
             with special characters in the password percent-encoded."
        ))
    })
}

/// Whether one `no_proxy` entry covers `url`: `*`, an address, a CIDR range, or a domain with its subdomains.
fn exempts(entry: &str, url: &Url) -> bool {
    let port = url.port_or_known_default().map(|port| format!(":{port}")).unwrap_or_default();
    let name =
        entry.strip_suffix(&port).filter(|_| entry.parse::<IpAddr>().is_err()).unwrap_or(entry);
    let covers = |address: IpAddr| {
        name.trim_matches(['[', ']']).parse() == Ok(address)
            || name.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
    };
    entry == "*"
        || match url.host() {
            Some(Host::Ipv4(address)) => covers(address.into()),
            Some(Host::Ipv6(address)) => covers(address.into()),
            Some(Host::Domain(host)) => {
                let domain = name.trim_start_matches(['*', '.']);
                host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
            None => false,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(variables: &[(&str, &str)]) -> Result<ProxyPolicy> {
        ProxyPolicy::from_env(|name| {
            variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned())
        })
    }

    fn proxied(variables: &[(&str, &str)], url: &str) -> bool {
        policy(variables).unwrap().proxy_for(&url.parse().unwrap()).is_some()
    }

    #[test]
    fn any_spelling_of_a_proxy_serves_https() {
        for name in ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"] {
            assert!(proxied(&[(name, "user:pw@proxy:3128")], "https://sts.example"), "{name}");
        }
    }

    #[test]
    fn no_proxy_takes_domains_addresses_ranges_and_ports() {
        for (list, url, expected) in [
            ("*", "https://10.0.0.1", false),
            ("a, .example.com,", "https://eks.example.com", false),
            ("example.com", "https://notexample.com", true),
            ("10.0.0.0/8", "https://10.1.2.3", false),
            ("10.0.0.0/8", "https://11.1.2.3", true),
            ("::1", "https://[::1]:8443", false),
            ("example.com:8443", "https://example.com:8443", false),
            ("example.com:8443", "https://example.com", true),
        ] {
            assert_eq!(
                proxied(&[("https_proxy", "http://proxy"), ("NO_PROXY", list)], url),
                expected,
                "{list} {url}"
            );
        }
    }

    #[test]
    fn a_bad_proxy_is_named_without_its_password() {
        let error =
            policy(&[("HTTPS_PROXY", "http://user:hunter2@proxy:port")]).err().unwrap().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
    }
}
