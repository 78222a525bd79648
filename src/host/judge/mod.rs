//! Turns events and static matches into findings. Pure: the same evidence always gives the same findings.
#![expect(clippy::disallowed_methods, reason = "foreign text is matched here")]

mod artifacts;
pub mod baseline;
pub mod chain;
mod change_impact;
mod classify;
mod components;
mod conduct;
mod dedup;
pub mod destinations;
mod downloads;
mod findings;
mod flaws;
mod helpers;
mod own_keys;
mod packages;
mod plug_ins;
mod probes;
mod rule_match;
mod scan_evidence;
pub mod scanners;
mod static_matches;
#[cfg(test)]
mod tests;
mod timeline;
mod traits;
pub mod usage;

use std::collections::{BTreeMap, BTreeSet};

pub use self::change_impact::ChangeImpact;
use self::classify::Context;
pub use self::components::components;
pub use self::conduct::{Witnessed, witness};
pub use self::findings::sort;
pub use self::flaws::is_proof;
pub use self::packages::DAYS_OLD;
use self::rule_match::RuleMatch;
pub use self::scan_evidence::{PackageIntel, ScanEvidence};
pub use self::static_matches::of_concern;
pub use self::traits::{Knowledge, describer, package_handles, suspicious};
use crate::common::domain::{
    Attribution, Conditions, Ecosystem, Event, Evidence, Finding, Host, Inventory, Moment, Origin, PackageId, Phase,
    PlugInFacts, Site, UnitId, Untrusted, sha256_hex,
};
use crate::common::ecosystem::download_prefix;
use crate::common::rules::RuleId;
use crate::common::rules::decoys::Decoy;

/// The version of the way in which a finding's identity is computed.
const IDENTITY: &str = "1";
const MAX_DETAILS: usize = 8;

/// What is known of one project or of the auto-run hooks, and all that was seen in their cell.
pub struct Case<'a> {
    /// `None` for the target's auto-run hooks.
    pub id: Option<UnitId>,
    /// `None` where there is no package manager, as for auto-run hooks.
    pub ecosystem: Option<Ecosystem>,
    /// Where a finding stands that has no line of its own.
    pub site: &'a Site,
    pub inventory: &'a Inventory,
    /// The hosts that the registry decoys claim to belong to.
    pub issuers: &'a [(Ecosystem, Host)],
    pub plug_ins: &'a PlugInFacts,
    pub events: &'a [Observed],
}

/// An event, with what the host knows of the order that it came under.
#[derive(Clone)]
pub struct Observed {
    pub phase: Phase,
    pub conditions: Conditions,
    /// Since the review began.
    pub milliseconds: u64,
    pub event: Event,
}

/// Events with one cause.
struct Group<'a> {
    first: &'a Event,
    phase: Phase,
    conditions: Conditions,
    matched: RuleMatch,
    moments: Vec<Moment>,
    /// How many groups began before it.
    position: usize,
}

impl Case<'_> {
    /// Whether a decoy is a token for the registry of this case's package manager.
    fn is_for_own_registry(&self, decoy: &Decoy) -> bool {
        decoy.registry.is_some() && decoy.registry == self.ecosystem
    }

    /// Whether one package is another, or needs it however indirectly.
    fn needs(&self, package: &PackageId, other: &PackageId) -> bool {
        package == other || self.inventory.closure([package]).contains(&other)
    }
}

pub fn judge(case: &Case) -> Vec<Finding> {
    let case = &Case { events: &helpers::with_downloads_credited(case), ..*case };
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    let mut events = dedup::without_duplicates(case);
    // A group is blamed as its first event is.
    events.sort_by_key(|seen| matches!(seen.event.actor.origin, Origin::Among(_)));
    let context = Context::new(case, &events);
    for seen @ &Observed { phase, conditions, ref event, .. } in events {
        let Some(matched) = context.classify(seen) else { continue };
        let (id, moment) = (identity(case, &matched, phase, &event.actor.origin), timeline::moment(seen, &matched));
        match groups.get_mut(&id) {
            Some(group) => {
                group.matched.absorb(matched);
                timeline::add(&mut group.moments, moment);
            }
            None => {
                let position = groups.len();
                groups.insert(id, Group { first: event, phase, conditions, matched, moments: vec![moment], position });
            }
        }
    }
    let told_better = |group: &Group| groups.values().any(|other| other.covers(group));
    let report = |(key, group): (&String, &Group)| {
        let mut lesser: Vec<&Group> = groups.values().filter(|other| group.covers(other)).collect();
        // Steps of the same millisecond keep this order in the timeline.
        lesser.sort_by_key(|part| part.position);
        let details: BTreeSet<_> = lesser.iter().chain([&group]).flat_map(|part| &part.matched.details).collect();
        let mut finding = finding(case, key, group, details.into_iter().cloned().collect());
        finding.hosts.extend(lesser.iter().flat_map(|part| &part.matched.hosts).cloned());
        finding.evidence.timeline = timeline::of(&group.moments, lesser.iter().flat_map(|part| &part.moments));
        finding
    };
    groups.iter().filter(|(_, group)| !told_better(group)).map(report).collect()
}

impl Group<'_> {
    /// Whether this group tells the same story as another, and more of it. One cause is one finding.
    fn covers(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.matched, &other.matched);
        if self.first.actor.origin.package() == other.first.actor.origin.package() {
            self.phase == other.phase && ours.implies(theirs)
        } else {
            // A start-up file acts again in every later Python, a macro in rustdoc, and a Go module in every program
            // that links it. Only the unit can be blamed there.
            let is_duplicate = matches!(other.first.actor.origin, Origin::Unit(_))
                && (self.phase.precedes(other.phase) || self.first.actor.origin.package().is_some())
                && !other.phase.precedes(self.phase);
            is_duplicate && (ours.includes(theirs) || ours.repeats(theirs))
        }
    }
}

/// No line number, process id, version or decoy value goes in.
fn identity(case: &Case, matched: &RuleMatch, phase: Phase, origin: &Origin) -> String {
    let who = match origin {
        Origin::Project(site) => site.path.expose().to_owned(),
        _ => origin.package().map_or_else(|| case.site.path.expose().to_owned(), PackageId::versionless_purl),
    };
    // Two versions of one package stay two findings, with one identity.
    let version = origin.package().and_then(|package| package.version.as_ref()).map_or("", |version| version.as_str());
    format!("{} {version}", hashed(matched.rule.as_str(), &who, phase, &matched.subject))
}

fn hashed(rule: &str, who: &str, phase: Phase, subject: &str) -> String {
    format!("{IDENTITY}-{}", &sha256_hex([rule, who, phase.as_str(), subject].join("\0").as_bytes())[..32])
}

fn finding(case: &Case, key: &str, group: &Group, all_details: Vec<Untrusted>) -> Finding {
    let details: Vec<Untrusted> = all_details.iter().take(MAX_DETAILS).cloned().collect();
    let named = group.matched.decoys.iter().chain(&group.matched.names);
    let rule = group.matched.rule.rule();
    let origin = &group.first.actor.origin;
    let (who, attribution, candidates) = match origin {
        Origin::Package(package) => (package.to_string(), Attribution::Exact, Vec::new()),
        Origin::Shared(all) => {
            let likeliest = all.first().map_or("A package".to_owned(), PackageId::to_string);
            (format!("{likeliest}, or other code in the same process,"), Attribution::Candidates, all.clone())
        }
        Origin::Among(Some(likeliest)) => (
            format!("{likeliest}, or another dependency in the same process,"),
            Attribution::Candidates,
            vec![likeliest.clone()],
        ),
        Origin::Among(None) => ("A dependency".into(), Attribution::Unit, Vec::new()),
        Origin::Project(_) => ("The project's own code".into(), Attribution::Exact, Vec::new()),
        Origin::Unit(_) => ("The project or a dependency that it loads".into(), Attribution::Unit, Vec::new()),
        Origin::Manager => ("The package manager, as the project sets it up,".into(), Attribution::Unit, Vec::new()),
    };
    let package = origin.package();
    let (site, dependency_path) = match (origin, package.and_then(|package| case.inventory.path_to(package))) {
        (_, Some(found)) => found,
        (Origin::Project(site) | Origin::Unit(Some(site)), _) => (site, Vec::new()),
        _ => (case.site, package.into_iter().cloned().collect()),
    };
    let when = match group.phase {
        Phase::Scan | Phase::Fetch => "while dependencies were fetched",
        Phase::Install => "during the install",
        Phase::Build => "during the build",
        Phase::Test => "during the tests",
        Phase::Import => "on import",
        Phase::Command => "when its command was asked for help",
        Phase::Call => "when a probe called its code",
        Phase::Start => "when the application was started",
        Phase::Open => "in an auto-run hook",
        Phase::Action => "when it ran as an Action",
        Phase::Tool => "when it ran as an MCP server",
        Phase::Extension => "when it ran as an editor extension",
    };
    // Probes go from the ordinary conditions to the others, but calls are made in CI and later at once.
    let conditions = match group.phase {
        Phase::Call => Conditions { ci: false, later: false, ..group.conditions },
        _ => group.conditions,
    };
    let only: String = conditions.phrases().iter().flat_map(|phrase| [", ", phrase]).collect();
    let what = group.matched.predicate();
    let downloads = if group.matched.rule == RuleId::RunNetworkAttempt { &details[..] } else { &[] };
    let prefixes = downloads.iter().filter_map(|request| download_prefix(request.expose().strip_prefix("GET ")?));
    let download_prefixes = prefixes.map(Untrusted::new).collect::<BTreeSet<_>>().into_iter().collect();
    Finding {
        id: key.split_once(' ').map_or(key, |(id, _)| id).to_owned(),
        rule: rule.id.clone(),
        level: rule.level,
        rule_level: None,
        message: format!("{who} {what} {when}{only}."),
        unit: case.id.map(|id| id.0),
        phase: group.phase,
        attribution,
        package: package.cloned(),
        candidates,
        dependency_path,
        site: site.clone(),
        evidence: Evidence { chain: group.first.actor.chain.clone(), details, ..Evidence::default() },
        digest: None,
        waiver: None,
        download_prefixes,
        opinion: None,
        advisory: None,
        conditions: Some(group.conditions).filter(|it| *it != Conditions::LAPTOP),
        baseline: None,
        substance: named.map(Untrusted::new).chain(all_details).collect(),
        hosts: group.matched.hosts.iter().cloned().collect(),
    }
}
