//! The fixed destinations that a change adds to the project or to a package.

use std::collections::{BTreeMap, BTreeSet};

use super::scan_evidence::ScanEvidence;
use super::{MAX_DETAILS, artifacts, static_matches};
use crate::common::domain::{Behaviour, DestinationKind, Finding, Level, PackageId, StaticMatch, Untrusted, counted};
use crate::common::rules::RuleId;

/// One finding for each package, and for each file of the project. All that an added package names is new, which says
/// nothing.
pub fn gained(head: &ScanEvidence, base: &ScanEvidence, changed: &BTreeSet<Untrusted>) -> Vec<Finding> {
    let holder = |package: &Option<PackageId>| package.as_ref().map(PackageId::versionless_purl);
    let mut known: BTreeSet<(Option<String>, DestinationKind, &Untrusted)> = BTreeSet::new();
    for (_, page) in &base.destinations {
        let listed = page.all.iter().filter(|it| it.name.expose() != Behaviour::UNRECORDED);
        known.extend(listed.map(|it| (holder(&page.package), it.kind, &it.name)));
    }
    let mut findings: BTreeMap<(String, Option<PackageId>), Finding> = BTreeMap::new();
    for (unit, page) in &head.destinations {
        if page.package.as_ref().is_some_and(|it| !base.has_read_version_of(it) || head.is_same_in(base, it)) {
            continue;
        }
        for destination in &page.all {
            let Some(site) = destination.site.clone() else { continue };
            let is_changed = unit.is_some() || changed.contains(&site.path);
            if !is_changed || !known.insert((holder(&page.package), destination.kind, &destination.name)) {
                continue;
            }
            let rule = RuleId::CodeNewDestination.rule();
            let found = StaticMatch { package: page.package.clone(), ..StaticMatch::new(rule, site) };
            let Some(mut new) = static_matches::weighed(head, rule, *unit, &found) else { continue };
            // Code that the target carries for an added package is that package's.
            if new.package.as_ref().is_some_and(|it| page.package.is_none() && !base.names_version_of(it)) {
                continue;
            }
            (new.evidence.details, new.substance) = (Vec::new(), Vec::new());
            let kept = findings.entry((new.id.clone(), new.package.clone())).or_insert(new);
            let line = format!("{} at {}", destination.name.expose(), found.as_detail().expose());
            kept.substance.push(destination.name.clone());
            kept.evidence.details.push(Untrusted::new(line));
        }
    }
    for finding in findings.values_mut() {
        let further = finding.evidence.details.drain(MAX_DETAILS.min(finding.substance.len())..).count();
        if further > 0 {
            finding.evidence.details.push(Untrusted::new(format!("and {}", counted(further, "further destination"))));
        }
        finding.digest = artifacts::digest(head, finding);
    }
    findings.into_values().collect()
}

/// One cause is one finding, so a finding goes if others about the same code already show each of its destinations.
pub fn drop_those_told(findings: &mut Vec<Finding>) {
    let is_ours = |finding: &Finding| finding.rule == RuleId::CodeNewDestination.as_str();
    let others = findings.iter().filter(|it| !is_ours(it) && it.level > Level::Note && it.counts());
    let mut told: BTreeMap<_, String> = BTreeMap::new();
    for other in others {
        let shown = other.evidence.details.iter().chain([&other.site.snippet]).map(Untrusted::expose);
        let text = told.entry(about(other)).or_default();
        shown.chain([other.message.as_str()]).for_each(|part| text.extend([&part.to_ascii_lowercase(), "\n"]));
    }
    findings.retain(|finding| {
        let is_told = |name: &Untrusted| told.get(&about(finding)).is_some_and(|text| text.contains(name.expose()));
        !is_ours(finding) || !finding.substance.iter().all(is_told)
    });
}

/// The package, or else the file.
fn about(finding: &Finding) -> String {
    finding.package.as_ref().map_or_else(|| finding.site.path.expose().to_owned(), PackageId::purl)
}
