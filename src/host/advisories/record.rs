//! One OSV record, and which versions it affects.

use serde::Deserialize;
use serde_json::Value;

use super::functions;
use crate::common::domain::{Advisory, AdvisoryId, Ecosystem, PackageId, Rating, Severity, Untrusted, Version};
use crate::common::ecosystem::Rank;

/// The lowest CVSS score of each rating.
const RATINGS: [(f64, Rating); 4] =
    [(9.0, Rating::Critical), (7.0, Rating::High), (4.0, Rating::Medium), (0.0, Rating::Low)];
/// How much of the description stands in for a missing summary.
const SUMMARY_BYTES: usize = 300;

/// What a record says of a later version than the package's.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Affected,
    /// The fault has ended on the way there.
    Mended,
    /// The record gives no end, though it does not list the version.
    Unstated,
}

/// Every list may be absent or null.
#[derive(Deserialize)]
pub struct Record {
    pub id: String,
    modified: Option<String>,
    withdrawn: Option<String>,
    aliases: Option<Vec<String>>,
    summary: Option<String>,
    details: Option<String>,
    severity: Option<Vec<Score>>,
    affected: Option<Vec<Affected>>,
    #[serde(default)]
    database_specific: Value,
}

#[derive(Deserialize)]
struct Score {
    score: String,
}

#[derive(Deserialize)]
struct Affected {
    package: Option<Package>,
    ranges: Option<Vec<Range>>,
    versions: Option<Vec<String>>,
    severity: Option<Vec<Score>>,
    #[serde(default)]
    ecosystem_specific: Value,
    #[serde(default)]
    database_specific: Value,
}

#[derive(Deserialize)]
struct Package {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    introduced: Option<String>,
    fixed: Option<String>,
    last_affected: Option<String>,
    limit: Option<String>,
}

impl Record {
    /// The day of its last change.
    pub fn day(&self) -> Option<jiff::civil::Date> {
        self.modified.as_ref()?.get(..10)?.parse().ok()
    }

    /// The names of the packages that it is about.
    pub fn names(&self, ecosystem: Ecosystem) -> impl Iterator<Item = String> {
        self.affected.iter().flatten().filter_map(move |affected| affected.name(ecosystem))
    }

    fn about<'a>(&'a self, package: &'a PackageId) -> impl Iterator<Item = &'a Affected> {
        let name = Some(package.ecosystem.spec().normal_name(package.name.as_str()));
        self.affected.iter().flatten().filter(move |affected| affected.name(package.ecosystem) == name)
    }

    pub fn affects(&self, package: &PackageId) -> bool {
        self.about(package).any(|affected| match &package.version {
            Some(version) => affected.holds(package.ecosystem, version.as_str()),
            None => self.is_malware(affected) && affected.ranges().any(Range::is_endless),
        })
    }

    fn is_malware(&self, affected: &Affected) -> bool {
        let listed = |list: &Value, word: &str| list.as_array().is_some_and(|list| list.contains(&word.into()));
        self.id.starts_with("MAL-")
            || listed(&affected.database_specific["categories"], "malicious")
            || listed(&self.database_specific["cwe_ids"], "CWE-506")
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.is_some()
    }

    /// What it means for a package that it affects. Its upgrade is left for when the package's other records are known.
    pub fn advisory(&self, package: &PackageId) -> Option<Advisory> {
        let id = AdvisoryId::parse(&self.id)?;
        let aliases = self.aliases.iter().flatten().filter_map(|alias| AdvisoryId::parse(alias));
        let rating = self.rating(package);
        let severity = match () {
            () if self.about(package).any(|affected| self.is_malware(affected)) => Severity::Malware,
            () if self.about(package).any(|affected| affected.database_specific["informational"].is_string()) => {
                Severity::Notice
            }
            () if rating == Some(Rating::Critical) => Severity::Critical,
            () => Severity::Vulnerability,
        };
        let is_clear = |fix: &&str| self.standing_of(package, fix) != Standing::Affected;
        let fixed = self.later_fixes(package).filter(is_clear).min_by_key(|fix| package.ecosystem.spec().rank(fix));
        let text = [&self.summary, &self.details].map(|part| part.as_deref().unwrap_or_default()).join("\n");
        Some(Advisory {
            ids: [id].into_iter().chain(aliases).collect(),
            severity,
            fixed: fixed.and_then(Version::parse),
            summary: self.summary(),
            rating,
            functions: functions::named(self.about(package).map(|affected| &affected.ecosystem_specific), &text),
            upgrade: None,
            mended_by_upgrade: false,
        })
    }

    /// The highest of its scores and of its database's own word.
    fn rating(&self, package: &PackageId) -> Option<Rating> {
        let scores = self.about(package).flat_map(|affected| &affected.severity).chain(&self.severity).flatten();
        let scores = scores.filter_map(|one| Some(one.score.parse::<cvss::Cvss>().ok()?.score()));
        let scored = scores.filter_map(|score| RATINGS.iter().find(|(lowest, _)| score >= *lowest)).map(|(_, it)| *it);
        let stated = match self.database_specific["severity"].as_str() {
            Some("CRITICAL") => Some(Rating::Critical),
            Some("HIGH") => Some(Rating::High),
            Some("MODERATE" | "MEDIUM") => Some(Rating::Medium),
            Some("LOW") => Some(Rating::Low),
            _ => None,
        };
        scored.chain(stated).max()
    }

    /// Python's database has descriptions and almost no summaries.
    fn summary(&self) -> Untrusted {
        if let Some(summary) = self.summary.as_deref().filter(|summary| !summary.trim().is_empty()) {
            return Untrusted::new(summary);
        }
        let mut start = String::new();
        for word in self.details.iter().flat_map(|details| details.split_whitespace()) {
            if start.len() + word.len() > SUMMARY_BYTES {
                start.push_str("...");
                break;
            }
            start.extend([word, " "]);
        }
        Untrusted::new(start.trim_end())
    }

    fn events<'a>(&'a self, package: &'a PackageId) -> impl Iterator<Item = &'a Event> {
        self.about(package).flat_map(Affected::ranges).flat_map(|range| &range.events)
    }

    /// The versions after the package's own in which some branch was fixed.
    pub fn later_fixes<'a>(&'a self, package: &'a PackageId) -> impl Iterator<Item = &'a str> {
        let own = rank_of(package);
        let fixes = self.events(package).filter_map(|event| event.fixed.as_deref());
        fixes.filter(move |fix| package.ecosystem.spec().rank(fix) > own)
    }

    pub fn standing_of(&self, package: &PackageId, version: &str) -> Standing {
        if self.about(package).any(|affected| affected.holds(package.ecosystem, version)) {
            return Standing::Affected;
        }
        let rank = |version: &str| package.ecosystem.spec().rank(version);
        let (own, later) = (rank_of(package), rank(version));
        let mut last_affected = self.events(package).filter_map(|event| rank(event.last_affected.as_ref()?)).map(Some);
        if self.later_fixes(package).any(|fix| rank(fix) <= later)
            || last_affected.any(|last| own <= last && last < later)
        {
            Standing::Mended
        } else {
            Standing::Unstated
        }
    }
}

fn rank_of(package: &PackageId) -> Option<Rank> {
    let spec = package.ecosystem.spec();
    spec.rank(spec.release_of(package.version.as_ref()?.as_str()))
}

impl Affected {
    fn name(&self, ecosystem: Ecosystem) -> Option<String> {
        // A colon and the address of a further repository may follow the ecosystem's name.
        let is_its = |name: &str| name.split(':').next() == Some(ecosystem.facts().osv_name);
        let package = self.package.as_ref().filter(|package| is_its(&package.ecosystem))?;
        Some(ecosystem.spec().normal_name(&package.name))
    }

    /// A range of commits says nothing of a version.
    fn ranges(&self) -> impl Iterator<Item = &Range> {
        self.ranges.iter().flatten().filter(|range| range.kind != "GIT")
    }

    fn holds(&self, ecosystem: Ecosystem, version: &str) -> bool {
        let own = ecosystem.spec().rank(ecosystem.spec().release_of(version));
        let is_listed = |other: &String| other == version || (own.is_some() && ecosystem.spec().rank(other) == own);
        own.as_ref().is_some_and(|own| self.ranges().any(|range| range.holds(ecosystem, own)))
            || self.ranges().any(Range::is_endless)
            || self.versions.iter().flatten().any(is_listed)
    }
}

impl Range {
    fn is_endless(&self) -> bool {
        matches!(&self.events[..], [Event { introduced: Some(first), .. }] if matches!(&**first, "0" | "0.0.0-0"))
    }

    fn holds(&self, ecosystem: Ecosystem, own: &Rank) -> bool {
        let rank = |version: &Option<String>| ecosystem.spec().rank(version.as_ref()?);
        // The last event that the version has passed decides. At one version, a fix comes before a new start,
        // and that before a last affected one. `0` lies below every version.
        let passed = self.events.iter().filter_map(|event| match event {
            Event { introduced: Some(first), .. } if first == "0" => Some((None, 1)),
            Event { introduced: Some(_), .. } => {
                rank(&event.introduced).filter(|first| first <= own).map(|at| (Some(at), 1))
            }
            Event { fixed: Some(_), .. } => rank(&event.fixed).filter(|fix| fix <= own).map(|at| (Some(at), 0)),
            _ => rank(&event.last_affected).filter(|last| last < own).map(|at| (Some(at), 2)),
        });
        let mut limits = self.events.iter().filter(|event| event.limit.is_some()).peekable();
        let is_below =
            limits.peek().is_none() || limits.any(|event| rank(&event.limit).is_none_or(|limit| *own < limit));
        is_below && passed.max().is_some_and(|(_, kind)| kind == 1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(ecosystem: &str, events: Value) -> Record {
        let ranges =
            json!([{ "type": "GIT", "events": [{ "introduced": "0" }] }, { "type": "ECOSYSTEM", "events": events }]);
        let affected = json!([{ "package": { "ecosystem": ecosystem, "name": "Some_Name" }, "ranges": ranges, "versions": ["7.0"] }]);
        serde_json::from_value(json!({ "id": "T-1", "aliases": null, "affected": affected })).unwrap()
    }

    #[test]
    fn events_are_sorted_and_each_bound_has_its_side() {
        let events = json!([{ "fixed": "2.0.1" }, { "introduced": "2.0.0-rc.1" }, { "introduced": "0" }, { "last_affected": "1.2.0" }]);
        let record = record("crates.io", events);
        let package = |version| PackageId::lossy(Ecosystem::Cargo, "Some_Name", version);
        let cases = [
            ("0.0.0-a", true),
            ("1.2.0+b", true),
            ("1.2.1", false),
            ("2.0.0-rc.1", true),
            ("2.0.1", false),
            ("", false),
        ];
        assert_eq!(cases.map(|(version, _)| (version, record.affects(&package(version)))), cases);
        assert_eq!(record.advisory(&package("1.0.0")).unwrap().fixed, Version::parse("2.0.1"));
    }

    #[test]
    fn a_local_build_is_the_release_that_it_was_built_from() {
        let record = record("PyPI", json!([{ "introduced": "2.0" }, { "last_affected": "2.6.0" }]));
        let cases = [("2.6.0+cpu", true), ("7.0+cu124", true), ("2.6.1+cpu", false), ("1.9+cpu", false)];
        let affects = |version| record.affects(&PackageId::lossy(Ecosystem::Pypi, "some-name", version));
        assert_eq!(cases.map(|(version, _)| (version, affects(version))), cases);
    }

    #[test]
    fn python_has_its_own_order_and_spelling() {
        let record = record("PyPI", json!([{ "introduced": "1.9" }, { "fixed": "1.10" }, { "limit": "5" }]));
        let cases = [("1.9.0", true), ("1.10rc1", true), ("1.10.post1", false), ("1.9.dev1", false), ("7", true)];
        let affects = |version| record.affects(&PackageId::lossy(Ecosystem::Pypi, "some-name", version));
        assert_eq!(cases.map(|(version, _)| (version, affects(version))), cases);
    }
}
