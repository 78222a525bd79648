//! Foreign names that passed a strict grammar, and so may appear in messages and look-ups.

use std::fmt;
use std::net::IpAddr;

use purl::GenericPurl;
use serde::{Deserialize, Serialize};

use super::{Ecosystem, Untrusted};
use crate::common::ecosystem::github;

/// Stands for a name that fits no grammar. No registry allows a package to have it.
const UNNAMED: &str = "_unnamed";

macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $valid:expr $(, or stored $stored:expr)?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub struct $name(String);

        impl $name {
            /// The name, if it fits the grammar.
            pub(crate) fn parse(text: &str) -> Option<Self> {
                $valid(text).then(|| Self(text.to_owned()))
            }

            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = String::deserialize(from)?;
                let name = Self::parse(&text)$(.or_else(|| $stored(&text)))?;
                name.ok_or_else(|| serde::de::Error::custom(concat!("not a valid ", $what)))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}
pub(super) use checked_name;

checked_name!(
    /// A package name: letters, digits, `-`, `_` and `.`, with an optional npm scope. A Go module has its path, a
    /// Maven artifact its group and a Composer package its vendor.
    PackageName, "package name", |text| is_plain_name(text) || is_scoped_name(text),
    or stored |text| Ecosystem::all().find_map(|ecosystem| PackageName::of(ecosystem, text))
);
checked_name!(
    /// A version in any ecosystem's spelling.
    Version, "version", |text| is_word(text, 128, "-_.+!")
);
checked_name!(
    /// A lower-case host name or an IP address.
    Host, "host", valid_host
);
checked_name!(
    /// A full git object id.
    CommitId, "commit id", |text: &str| matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit())
);

pub fn is_word(text: &str, longest: usize, punctuation: &str) -> bool {
    (1..=longest).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Letters, digits, `-`, `_` and `.`.
pub fn is_plain_name(text: &str) -> bool {
    is_word(text, 214, "-_.")
}

/// `@scope/name`.
pub fn is_scoped_name(text: &str) -> bool {
    let Some((scope, name)) = text.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) else { return false };
    // After the `@`, a leading dash is no option.
    [scope, name].iter().all(|part| is_word(&part.replace(['-', '~'], "_"), 214, "_."))
}

fn valid_host(text: &str) -> bool {
    let lower_case = !text.bytes().any(|b| b.is_ascii_uppercase());
    let named = || text.len() <= 253 && text.split('.').all(|label| is_word(label, 63, "-_"));
    lower_case && (text.parse::<IpAddr>().is_ok() || named())
}

impl PackageName {
    /// A name in one ecosystem's own grammar. [`Self::parse`] takes only plain and scoped names.
    pub(crate) fn of(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        ecosystem.spec().is_valid_name(text).then(|| Self(text.to_owned()))
    }
}

impl Host {
    /// The longest valid tail of any name, so that an odd label cannot hide where data went.
    pub(crate) fn lossy(text: &str) -> Self {
        let text = text.trim_matches(['[', ']', '.']).to_ascii_lowercase();
        let tails = text.match_indices('.').map(|(at, _)| &text[at + 1..]);
        let valid = std::iter::once(text.as_str()).chain(tails).find_map(Self::parse);
        valid.unwrap_or_else(|| Self("unreadable.invalid".into()))
    }

    pub(crate) fn of_address(url: &Untrusted) -> Option<Self> {
        url::Url::parse(url.expose()).ok()?.host_str().map(Self::lossy)
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.0.parse().ok()
    }

    /// The part of the name that somebody has registered, by the public suffix list. Data that is smuggled in a name
    /// sits further left, and differs in every run.
    pub(crate) fn domain(&self) -> &str {
        if self.address().is_some() { &self.0 } else { psl::domain_str(&self.0).unwrap_or(&self.0) }
    }

    /// Coarser than [`Self::domain`], and independent of any list. Finding identities are made from it.
    pub(crate) fn last_two_labels(&self) -> &str {
        match self.0.rmatch_indices('.').nth(1) {
            Some((at, _)) if self.address().is_none() => &self.0[at + 1..],
            _ => &self.0,
        }
    }

    /// Whether this is `domain` or a name under it.
    pub(crate) fn is_under(&self, domain: &str) -> bool {
        self.0.strip_suffix(domain).is_some_and(|head| head.is_empty() || head.ends_with('.'))
    }
}

/// One version of one package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PackageId {
    /// Where it belongs.
    pub ecosystem: Ecosystem,
    /// Its name; `_unnamed` if the real one fits no grammar.
    pub name: PackageName,
    /// Its version, if it has a valid one.
    pub version: Option<Version>,
}

impl PackageId {
    pub(crate) fn lossy(ecosystem: Ecosystem, name: &str, version: &str) -> Self {
        let name = PackageName::of(ecosystem, name).unwrap_or_else(|| PackageName(UNNAMED.into()));
        Self { ecosystem, name, version: Version::parse(version) }
    }

    pub(crate) fn is_unnamed(&self) -> bool {
        self.name.0 == UNNAMED
    }

    /// The package URL, such as `pkg:npm/%40scope/name@1.0.0`.
    pub fn purl(&self) -> String {
        let encoded = |version: String| version.replace('+', "%2B").replace('!', "%21").replace('/', "%2F");
        self.versionless_purl() + &self.spelled_version().map_or(String::new(), |it| format!("@{}", encoded(it)))
    }

    pub(crate) fn is_action(&self) -> bool {
        self.ecosystem == Ecosystem::Github
    }

    /// The version as its ecosystem writes it.
    pub(crate) fn spelled_version(&self) -> Option<String> {
        let version = self.version.as_ref()?;
        Some(if self.is_action() { github::revision(version) } else { version.0.clone() })
    }

    /// Whether one of an address's path segments is this package's name, scope aside.
    pub(crate) fn is_named_in(&self, url: &Untrusted) -> bool {
        let name = self.name.0.rsplit('/').next().unwrap_or_default();
        url.expose().replace("%2f", "/").split('/').any(|segment| segment.eq_ignore_ascii_case(name))
    }

    /// Finding identities are made from this, so its spelling must never change. The generic form of a package URL
    /// keeps a name's capitals.
    pub(crate) fn versionless_purl(&self) -> String {
        let (namespace, name) = self.name.0.rsplit_once(['/', ':']).unwrap_or(("", &self.name.0));
        let purl =
            GenericPurl::builder(self.ecosystem.facts().purl_type.to_owned(), name).with_namespace(namespace).build();
        purl.expect("no grammar admits an empty name").to_string()
    }
}

impl fmt::Display for PackageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spelled_version() {
            Some(version) => write!(f, "{} {version}", self.name),
            None => write!(f, "{}", self.name),
        }
    }
}

/// Whose code something is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Owner {
    /// The target's own code.
    Project,
    Package(PackageId),
}

impl Owner {
    /// The owner of code that lies in this package if it lies in any.
    pub fn of(package: Option<&PackageId>) -> Self {
        package.cloned().map_or(Self::Project, Self::Package)
    }

    pub fn package(&self) -> Option<&PackageId> {
        match self {
            Self::Project => None,
            Self::Package(package) => Some(package),
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project => f.pad("the project"),
            Self::Package(package) => package.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_names_cannot_be_prose_paths_or_flags() {
        for good in ["serde_json", "@scarf/scarf", "zope.interface", "JSONStream"] {
            assert!(PackageName::parse(good).is_some(), "{good}");
        }
        for bad in ["", "two words", "../up", "a/b/c", "@a/../b", "@a/b/c", "--flag", ".", "a\n", "é"] {
            assert!(PackageName::parse(bad).is_none(), "{bad}");
            assert!(serde_json::from_value::<PackageName>(bad.into()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_name_is_held_to_its_own_ecosystem() {
        let name = |ecosystem| PackageId::lossy(ecosystem, "a/b", "1").name.to_string();
        assert_eq!([Ecosystem::Composer, Ecosystem::Npm].map(name), ["a/b", "_unnamed"]);
    }

    #[test]
    fn purls_escape_scopes_and_build_metadata() {
        assert_eq!(PackageId::lossy(Ecosystem::Npm, "@a/b", "1.0.0+x").purl(), "pkg:npm/%40a/b@1.0.0%2Bx");
        assert_eq!(PackageId::lossy(Ecosystem::Cargo, "a b", "1 2").purl(), "pkg:cargo/_unnamed");
        assert!(["@-a/b", "@a/-b", "@a~b/c"].iter().all(|name| PackageName::parse(name).is_some()));
    }

    #[test]
    fn odd_labels_do_not_hide_the_domain() {
        assert_eq!(Host::lossy("a+b=.Drop.Example.test.").as_str(), "drop.example.test");
        assert_eq!(Host::lossy("x.y.example.test").domain(), "example.test");
        assert_eq!(Host::lossy("192.0.2.7").domain(), "192.0.2.7");
        let under_suffix = Host::lossy("data.example.co.uk");
        assert_eq!((under_suffix.domain(), under_suffix.last_two_labels()), ("example.co.uk", "co.uk"));
    }

    #[test]
    fn a_look_alike_is_not_under_a_domain() {
        assert!(Host::lossy("api.good.test").is_under("good.test"));
        assert!(!Host::lossy("notgood.test").is_under("good.test"));
        assert!(!Host::lossy("good.test.evil.invalid").is_under("good.test"));
    }
}
