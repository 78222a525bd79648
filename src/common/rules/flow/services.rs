//! Whose credential a variable or a file is, and which hosts may be given it.

use std::net::IpAddr;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::common::domain::Host;
use crate::common::rules::{Pattern, embedded};

/// The places below this one are for the services in `rules/scan/services.toml`.
const UNLISTED: u32 = 32;
/// How many secrets of no known service can be told apart.
pub const MAX_UNLISTED: usize = 30;

/// A set of services, whose credentials some data holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Services(pub u64);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    local: Vec<String>,
    reserved: Vec<String>,
    service: Vec<Service>,
}

/// `rules/scan/services.toml` describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Service {
    #[serde(rename = "reason")]
    _reason: String,
    variables: Pattern,
    files: Option<Pattern>,
    commands: Option<Pattern>,
    #[serde(default)]
    domains: Vec<String>,
    #[serde(default)]
    brands: Vec<String>,
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    portable: bool,
}

static FILE: LazyLock<File> = LazyLock::new(|| embedded(include_str!("../../../../rules/scan/services.toml")));

impl Services {
    /// A credential that any of the listed services may own, such as one from `.netrc`.
    pub const UNCERTAIN: Self = Self(1 << 62);
    /// A key that is never sent anywhere.
    pub const PRIVATE_KEY: Self = Self(1 << 63);

    pub fn of_variable(name: &str) -> Self {
        // Every listed name has one of these, and most variables do not.
        let name = name.to_ascii_uppercase();
        if !name.contains('_') && name != "MNEMONIC" {
            return Self::default();
        }
        Self::matching(|service| service.variables.is_match(&name))
    }

    pub fn of_file(path: &str) -> Self {
        Self::matching(|service| service.files.as_ref().is_some_and(|files| files.is_match(path)))
    }

    pub fn of_command(line: &str) -> Self {
        Self::matching(|service| service.commands.as_ref().is_some_and(|commands| commands.is_match(line)))
    }

    /// Those that a condition asks about, by a domain, a quoted name or a function such as `isGitHub`.
    pub fn asked_about_in(condition: &str) -> Self {
        let condition = condition.to_ascii_lowercase().replace(['_', '\\'], "").replace('"', "'");
        let is_asked = |name: &String| {
            let word = name.split('.').next().unwrap_or(name);
            [format!("{word}."), format!("'{word}'"), format!("is{word}")].iter().any(|it| condition.contains(it))
        };
        Self::matching(|service| service.domains.first().or(service.brands.first()).is_some_and(is_asked))
    }

    /// A workflow's secret that belongs to no listed service, by a number below [`MAX_UNLISTED`].
    pub fn unlisted(number: usize) -> Self {
        Self((1 << UNLISTED) << number.min(MAX_UNLISTED - 1))
    }

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn without_portable(self) -> Self {
        self.without(Self::matching(|service| service.portable))
    }

    /// Whether these are evidently not for this host. Code that serves several providers seems to send each one's key
    /// to all of them, so one service that owns the host is enough to say no.
    pub fn are_foreign_to(self, host: &Host) -> bool {
        let listed = Self::matching(|_| true);
        if self.overlaps(Self::PRIVATE_KEY) {
            true
        } else if self.overlaps(listed) {
            !self.has_owner_of(host)
        } else {
            self.overlaps(Self::UNCERTAIN) && !listed.has_owner_of(host)
        }
    }

    /// Whether a host is named as a company's own server of one of these is.
    pub fn may_be_hosted_at(self, host: &Host) -> bool {
        let subdomain = host.as_str().strip_suffix(host.domain()).unwrap_or_default();
        let has_label = |label: &String| subdomain.split('.').any(|part| part == label);
        self.overlaps(Self::matching(|service| service.labels.iter().any(has_label)))
    }

    pub fn has_owner_of(self, host: &Host) -> bool {
        self.overlaps(Self::matching(|service| service.owns(host)))
    }

    fn matching(is_wanted: impl Fn(&Service) -> bool) -> Self {
        let places = (0..UNLISTED).zip(&FILE.service).filter(|(_, service)| is_wanted(service));
        Self(places.map(|(place, _)| 1 << place).sum())
    }
}

impl Service {
    fn owns(&self, host: &Host) -> bool {
        let has_brand =
            |brand: &String| ["com", "org", "io"].iter().any(|end| host.is_under(&format!("{brand}.{end}")));
        self.domains.iter().any(|domain| host.is_under(domain)) || self.brands.iter().any(has_brand)
    }
}

/// Whether a host is the machine itself, its cloud's metadata service or part of its own network.
pub fn is_local(host: &Host) -> bool {
    match host.address() {
        Some(IpAddr::V4(ip)) => {
            let is_shared = ip.octets()[0] == 100 && (64..128).contains(&ip.octets()[1]);
            ip.is_loopback() || ip.is_private() || ip.is_link_local() || ip.is_unspecified() || is_shared
        }
        Some(IpAddr::V6(ip)) => {
            ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local() || ip.is_unspecified()
        }
        None => !host.as_str().contains('.') || FILE.local.iter().any(|ending| host.is_under(ending)),
    }
}

/// Whether a word ends as the name of a host does.
pub fn has_known_ending(host: &Host) -> bool {
    host.address().is_some()
        || FILE.reserved.iter().any(|ending| host.is_under(ending))
        || psl::suffix(host.as_str().as_bytes()).is_some_and(|suffix| suffix.is_known())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_foreign_to_every_host_but_its_services() {
        let is_foreign = |variable, host| Services::of_variable(variable).are_foreign_to(&Host::lossy(host));
        assert!(FILE.service.len() <= UNLISTED as usize);
        assert!(is_foreign("GITHUB_TOKEN", "collect.example.test") && is_foreign("GH_TOKEN", "github.com.a.test"));
        assert!(is_foreign("AWS_SECRET_ACCESS_KEY", "api.github.com") && is_foreign("PROD_SSH_KEY", "github.com"));
        assert!(!is_foreign("GITHUB_TOKEN", "api.github.com") && !is_foreign("AWS_SESSION_TOKEN", "s3.amazonaws.com"));
        assert!(!is_foreign("NPM_TOKEN", "a.jfrog.io") && !is_foreign("MAIL_CLIENT_KEY", "collect.example.test"));
        assert!(!Services::of_file("~/.ssh/id_rsa.pub").any() && Services::of_command("gh auth token").any());
    }

    #[test]
    fn the_machines_own_network_is_local() {
        for host in ["localhost", "127.0.0.1", "169.254.169.254", "metadata.google.internal", "10.0.0.1", "::1", "db"] {
            assert!(is_local(&Host::lossy(host)), "{host}");
        }
        assert!(!is_local(&Host::lossy("a.test")) && !is_local(&Host::lossy("203.0.113.7")));
    }
}
