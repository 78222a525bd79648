//! The policy's waivers, and which findings they hold for.

use std::path::Path;

use jiff::civil::Date;
use serde::Deserialize;

use super::levels::{Levels, known_rule};
use super::packages::package_pattern;
use super::targets::TargetPattern;
use crate::common::domain::{
    Checksum, Component, Finding, Host, Level, PackageId, PackagePattern, Reviewed, Source, Untrusted, Waiver,
    WaiverState,
};
use crate::common::rules::Family;
use crate::host::policy::SettingError;

/// A `[[waivers]]` table. It has either `finding` and `digest`, or `rule` with `package`, `host` or both.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    finding: Option<String>,
    digest: Option<String>,
    /// A rule whose level is not `error`.
    rule: Option<String>,
    /// A package URL. Without a version, it stands for every version.
    package: Option<String>,
    /// A host, or `*.DOMAIN` for a domain and every name under it.
    host: Option<String>,
    reason: String,
    /// Who gave it.
    by: Option<String>,
    /// Package URLs, and globs of addresses and paths. No other target's review shows the waiver.
    targets: Option<Vec<String>>,
    /// The last day on which it holds, in UTC.
    #[cfg_attr(test, schemars(with = "String"))]
    expires: toml::Value,
}

#[derive(Clone, Debug, Default)]
pub struct Waivers(Vec<Checked>);

#[derive(Clone, Debug)]
struct Checked {
    subject: Subject,
    reason: Untrusted,
    by: Option<Untrusted>,
    /// `None` means every target.
    targets: Option<Vec<TargetPattern>>,
    expires: Date,
}

#[derive(Clone, Debug)]
enum Subject {
    OneFinding { id: String, digest: String },
    Rule(RuleScope),
}

/// The findings of one rule, in any artifact.
#[derive(Clone, Debug)]
struct RuleScope {
    rule: &'static str,
    package: Option<PackagePattern>,
    host: Option<HostPattern>,
}

#[derive(Clone, Debug)]
struct HostPattern {
    host: Host,
    takes_names_under_it: bool,
}

impl Waivers {
    /// Paths are taken from `folder`.
    pub(super) fn new(entries: Vec<Entry>, levels: &Levels, folder: &Path) -> Result<Self, SettingError> {
        let check =
            |(number, entry)| checked(entry, levels, folder).map_err(|why| why.within(format!("waiver {number}")));
        (1..).zip(entries).map(check).collect::<Result<_, _>>().map(Self)
    }

    /// Without those that are narrowed to other targets.
    pub fn for_target(&self, target: &Reviewed) -> Self {
        let name = target.name.printable();
        let is_for_target =
            |it: &&Checked| it.targets.as_ref().is_none_or(|patterns| patterns.iter().any(|one| one.matches(&name)));
        Self(self.0.iter().filter(is_for_target).cloned().collect())
    }

    /// In a fleet, a waiver for one artifact that names no target is most likely another vendor's, unless this target
    /// has that very artifact.
    pub fn keep_others_private(&mut self, findings: &[Finding]) {
        self.0.retain(|waiver| match &waiver.subject {
            Subject::OneFinding { id, digest } if waiver.targets.is_none() => {
                findings.iter().any(|finding| finding.id == *id && finding.digest.as_ref() == Some(digest))
            }
            _ => true,
        });
    }

    /// Marks the findings that are waived on this day, and says what came of each waiver.
    pub fn apply(&self, components: &[Component], findings: &mut [Finding], today: Date) -> Vec<Waiver> {
        let mut told = Vec::new();
        for waiver in &self.0 {
            let has_expired = waiver.expires < today;
            match &waiver.subject {
                Subject::OneFinding { id, digest } => {
                    let mut state = if has_expired { WaiverState::Expired } else { WaiverState::Unused };
                    for finding in findings.iter_mut().filter(|finding| !has_expired && finding.id == *id) {
                        if finding.digest.as_ref() == Some(digest) {
                            (finding.waiver, state) = (u32::try_from(told.len()).ok(), WaiverState::Applied);
                        } else if state == WaiverState::Unused {
                            state = WaiverState::ArtifactChanged;
                        }
                    }
                    told.push(waiver.told(id, digest, state));
                }
                // It is told once for each finding that it fits, and so never in a report that it has no part in.
                Subject::Rule(scope) => {
                    for finding in findings.iter_mut().filter(|it| it.waiver.is_none() && scope.takes(it, components)) {
                        let state = if has_expired { WaiverState::Expired } else { WaiverState::Applied };
                        if !has_expired {
                            finding.waiver = u32::try_from(told.len()).ok();
                        }
                        told.push(Waiver { scope: Some(scope.words()), ..waiver.told(&finding.id, "", state) });
                    }
                }
            }
        }
        told
    }
}

impl Checked {
    fn told(&self, finding: &str, digest: &str, state: WaiverState) -> Waiver {
        Waiver {
            finding: finding.into(),
            digest: digest.into(),
            scope: None,
            reason: self.reason.clone(),
            expires: self.expires.to_string(),
            by: self.by.clone(),
            from_policy: true,
            state,
        }
    }
}

impl RuleScope {
    /// Every package that may be to blame, and every host that the finding names, must be the waiver's.
    fn takes(&self, finding: &Finding, components: &[Component]) -> bool {
        // A target can give any name to a folder of its own, or to a repository that it depends on.
        // The `deps/` rules are about just such sources.
        let is_genuine = |package: &PackageId| {
            package.is_action()
                || Family::Deps.holds(self.rule)
                || components.iter().any(|it| it.id == *package && it.source == Source::Registry)
        };
        let has_package = self.package.as_ref().is_none_or(|pattern| {
            let mut blamed = finding.package.iter().chain(&finding.candidates);
            finding.package.is_some() && blamed.all(|package| pattern.matches(package) && is_genuine(package))
        });
        let has_host = self
            .host
            .as_ref()
            .is_none_or(|pattern| !finding.hosts.is_empty() && finding.hosts.iter().all(|host| pattern.matches(host)));
        finding.rule == self.rule && has_package && has_host
    }

    fn words(&self) -> Untrusted {
        let package = self.package.iter().map(|package| format!(" of {}", package.purl()));
        let host =
            self.host.iter().map(|it| format!(" to {}{}", if it.takes_names_under_it { "*." } else { "" }, it.host));
        Untrusted::new(format!("{}{}", self.rule, String::from_iter(package.chain(host))))
    }
}

impl HostPattern {
    fn parse(text: &str) -> Result<Self, SettingError> {
        let text = text.trim().to_ascii_lowercase();
        let refused = "`host` takes a name such as \"api.example.test\" or \"*.example.test\", without scheme or path";
        let host =
            Host::parse(text.strip_prefix("*.").unwrap_or(&text)).ok_or_else(|| SettingError::invalid(refused))?;
        Ok(Self { host, takes_names_under_it: text.starts_with("*.") })
    }

    fn matches(&self, host: &Host) -> bool {
        *host == self.host || (self.takes_names_under_it && host.is_under(self.host.as_str()))
    }
}

fn checked(entry: Entry, levels: &Levels, folder: &Path) -> Result<Checked, SettingError> {
    let subject = subject(&entry, levels)?;
    let Entry { reason, by, targets, expires, .. } = entry;
    if reason.trim().is_empty() {
        return Err(SettingError::invalid("give a `reason`"));
    } else if by.as_ref().is_some_and(|by| by.trim().is_empty()) {
        return Err(SettingError::invalid("`by` takes the name of who gave it"));
    } else if targets.as_ref().is_some_and(Vec::is_empty) {
        return Err(SettingError::invalid("`targets` is empty; leave it out for a waiver that holds for every target"));
    }
    let patterns = |texts: Vec<String>| texts.iter().map(|text| TargetPattern::parse(text, folder)).collect();
    Ok(Checked {
        subject,
        reason: Untrusted::new(reason.trim()),
        by: by.map(|by| Untrusted::new(by.trim())),
        targets: targets.map(patterns).transpose()?,
        expires: day(&expires).ok_or_else(|| SettingError::invalid("`expires` takes a day, such as 2030-01-31"))?,
    })
}

fn subject(entry: &Entry, levels: &Levels) -> Result<Subject, SettingError> {
    let is_narrowed = entry.package.is_some() || entry.host.is_some();
    match (&entry.finding, &entry.digest, &entry.rule) {
        (Some(finding), Some(digest), None) if !is_narrowed => {
            let id = finding.trim().to_ascii_lowercase();
            if !Finding::is_id(&id) {
                return Err(SettingError::invalid("`finding` takes a finding's id from the report, not a rule's"));
            }
            let digest = Checksum::from_labelled(digest.trim())
                .ok_or_else(|| SettingError::invalid("`digest` takes the finding's digest from the report"))?;
            Ok(Subject::OneFinding { id, digest: digest.labelled() })
        }
        (None, None, Some(rule)) if is_narrowed => {
            let rule = known_rule(rule.trim())?;
            if rule.level.max(levels.of(rule)) == Level::Error {
                return Err(SettingError::Invalid(format!(
                    "{} is an error, and an error is waived only by its `finding` and `digest`",
                    rule.id
                )));
            }
            if entry.host.is_some() && !Family::Run.holds(&rule.id) {
                return Err(SettingError::invalid(
                    "only the findings of `run/` rules have hosts; give a `package` alone",
                ));
            }
            Ok(Subject::Rule(RuleScope {
                rule: &rule.id,
                package: entry.package.as_deref().map(package_pattern).transpose()?,
                host: entry.host.as_deref().map(HostPattern::parse).transpose()?,
            }))
        }
        _ => Err(SettingError::invalid(
            "give either `finding` and `digest`, or `rule` with a `package`, a `host` or both",
        )),
    }
}

/// Reads a date, with or without quotes.
pub(super) fn day(value: &toml::Value) -> Option<Date> {
    value.as_str().map(String::from).or_else(|| Some(value.as_datetime()?.date?.to_string()))?.parse().ok()
}
