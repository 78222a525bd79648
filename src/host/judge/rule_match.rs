//! An event under its rule, and how two of them compare.

use std::collections::BTreeSet;

use crate::common::domain::{Host, Untrusted, listed};
use crate::common::rules::RuleId;
use crate::common::rules::decoys::Decoy;
use crate::common::wire::MIRROR_HOST;

const NAMES_IN_MESSAGE: usize = 3;

/// Rules that add nothing beside a stronger one about the same decoys or the same host.
const LESSER: [RuleId; 10] = [
    RuleId::RunDownloadStarted,
    RuleId::RunCredentialRead,
    RuleId::RunCredentialReadInProbe,
    RuleId::RunSettingsReadInProbe,
    RuleId::RunNetworkInProbe,
    RuleId::RunCredentialReadInTests,
    RuleId::RunPackageSettingsRead,
    RuleId::RunNetworkAttempt,
    RuleId::RunNetworkInTests,
    RuleId::RunCredentialSentToIssuer,
];

/// Rules that say no more than that a host was asked for.
const ONLY_NETWORK: [RuleId; 5] = [
    RuleId::RunDownloadStarted,
    RuleId::RunNetworkAttempt,
    RuleId::RunNetworkInTests,
    RuleId::RunNetworkInProbe,
    RuleId::RunAllowedDownload,
];

/// A rule, and what its finding will say. Only `details` may hold foreign text.
pub struct RuleMatch {
    pub rule: RuleId,
    /// What keeps two findings of one rule and one package apart.
    pub subject: String,
    /// The predicate of the message, with `{decoys}` and `{names}` to fill in.
    pub deed: &'static str,
    pub decoys: BTreeSet<String>,
    /// Validated host or package names.
    pub names: BTreeSet<String>,
    pub hosts: BTreeSet<Host>,
    pub details: BTreeSet<Untrusted>,
}

impl RuleMatch {
    pub fn new(rule: RuleId, deed: &'static str) -> Self {
        Self {
            rule,
            deed,
            subject: String::new(),
            decoys: BTreeSet::new(),
            names: BTreeSet::new(),
            hosts: BTreeSet::new(),
            details: BTreeSet::new(),
        }
    }

    pub fn at(mut self, host: &Host) -> Self {
        let is_mirror = host.as_str() == MIRROR_HOST;
        self.subject = host.last_two_labels().to_owned();
        self.names.insert(if is_mirror { "the package registry".into() } else { host.to_string() });
        self.hosts.insert(host.clone());
        self
    }

    pub fn about(mut self, decoys: &[&Decoy]) -> Self {
        self.decoys.extend(decoys.iter().map(|decoy| decoy.name.clone()));
        self
    }

    pub fn showing(mut self, detail: Option<&Untrusted>) -> Self {
        self.details.extend(detail.cloned());
        self
    }

    pub fn predicate(&self) -> String {
        let names = |set: &BTreeSet<String>| listed(&Vec::from_iter(set), NAMES_IN_MESSAGE);
        self.deed.replace("{decoys}", &names(&self.decoys)).replace("{names}", &names(&self.names))
    }

    pub fn absorb(&mut self, other: Self) {
        self.decoys.extend(other.decoys);
        self.names.extend(other.names);
        self.hosts.extend(other.hosts);
        self.details.extend(other.details);
    }

    /// A send implies its reads and its connection.
    pub fn implies(&self, other: &Self) -> bool {
        self.rule != other.rule
            && !self.subject.is_empty()
            && !ONLY_NETWORK.contains(&self.rule)
            && self.includes(other)
    }

    /// Whether the other is a lesser rule about the same decoys or hosts, and no more serious.
    pub fn includes(&self, other: &Self) -> bool {
        let same_matter = match (other.subject.is_empty(), other.decoys.is_empty()) {
            (true, true) => other.names.is_subset(&self.names),
            (true, false) => other.decoys.is_subset(&self.decoys),
            (false, _) => self.subject == other.subject && other.decoys.is_subset(&self.decoys),
        };
        LESSER.contains(&other.rule) && same_matter && self.rule.rule().level >= other.rule.rule().level
    }

    pub fn repeats(&self, other: &Self) -> bool {
        (self.rule, &self.subject) == (other.rule, &other.subject)
            && other.decoys.is_subset(&self.decoys)
            && other.details.is_subset(&self.details)
    }
}
