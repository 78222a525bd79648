//! Findings about packages themselves: their advisories, their names, and what their registry says of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::SignedDuration;

use super::scan_evidence::{PackageIntel, ScanEvidence};
use super::static_matches::finding;
use super::usage;
use crate::common::domain::{
    Advisory, Checksum, Finding, Host, Listing, Package, PackageId, Pin, Release, Severity, Site, Source, UnitId,
    Untrusted, Ways, counted, listed,
};
use crate::common::ecosystem::places::is_fixture;
use crate::common::rules::RuleId;
use crate::common::rules::names::WellKnown;

/// Most malicious releases are taken down within this time.
pub const DAYS_OLD: SignedDuration = SignedDuration::from_hours(7 * 24);
const ESTABLISHED: SignedDuration = SignedDuration::from_hours(365 * 24);

/// One package in one listing.
#[derive(Clone, Copy)]
struct Listed<'a> {
    id: &'a PackageId,
    pin: &'a Pin,
    listing: &'a Listing,
    ways: &'a Ways,
    development: bool,
    is_stand_in: bool,
}

/// `known` are the findings so far, which are not told again.
pub fn judge(evidence: &ScanEvidence, intel: &PackageIntel, known: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut places: BTreeMap<&PackageId, Vec<Listed>> = BTreeMap::new();
    let told: BTreeSet<&PackageId> = known
        .iter()
        .filter(|old| old.rule == RuleId::DepsLockfileMismatch.as_str())
        .filter_map(|old| old.package.as_ref())
        .collect();
    for ((unit, listing), ways) in evidence.listings.iter().zip(&evidence.ways) {
        let (shipped, tooling) = (listing.inventory.reached(false), listing.inventory.reached(true));
        let all = (0..)
            .zip(listing.inventory.packages.iter().zip(&listing.pins))
            .filter(|(_, (p, _))| p.source == Source::Registry);
        let all: Vec<Listed> = all
            .map(|(at, (package, pin))| {
                let development = !shipped.contains(&at) && (pin.development || tooling.contains(&at));
                let is_stand_in = evidence.is_stand_in(*unit, &package.id);
                Listed { id: &package.id, pin, listing, ways, development, is_stand_in }
            })
            .collect();
        let is_told = |id: &PackageId| told.contains(id);
        findings.extend(denials(evidence, intel, *unit, listing, ways));
        findings.extend(mismatches(&all, intel).into_iter().filter(|new| !new.package.as_ref().is_some_and(is_told)));
        all.into_iter().for_each(|one| places.entry(one.id).or_default().push(one));
    }
    let mut names = HashMap::new();
    let mut judged_names = BTreeSet::new();
    // Backwards, so that a version stands for its name before a mere range does.
    for (id, mut places) in places.into_iter().rev() {
        places.sort_by_key(|place| (place.is_stand_in, place.development));
        let first = places[0];
        let advisories = intel.advisories.get(id).map_or(&[][..], Vec::as_slice);
        if first.is_stand_in {
            // Its flaws are not the project's. But malware that the project's ranges lead to must not go untold.
            let malware = advisories.iter().filter(|advisory| advisory.severity == Severity::Malware);
            findings.extend(malware.filter_map(|advisory| first.advised(advisory)));
            continue;
        }
        places.retain(|place| !place.is_stand_in);
        let files = places
            .iter()
            .map(|place| &place.listing.file)
            .filter(|file| **file != first.listing.file)
            .collect::<BTreeSet<_>>();
        findings.extend(advisories.iter().filter_map(|advisory| {
            let mut found = first.advised(advisory)?;
            found.advisory = usage::facts(evidence, intel, id, advisory, first.development);
            found
                .evidence
                .details
                .extend(files.iter().take(4).map(|file| Untrusted::new(format!("also through {}", file.expose()))));
            Some(found)
        }));
        // Malware is also yanked, new and named like something else.
        if advisories.iter().any(|advisory| advisory.severity == Severity::Malware) {
            continue;
        }
        // A fixture may well name a version that never was.
        let is_used = places.iter().any(|place| is_installed(evidence, place.listing));
        if let Some(release) = intel.releases.get(id).filter(|_| is_used) {
            let too_young = first.too_young(release, intel);
            let tells_more = |found: &Finding| too_young.is_none() || found.rule != RuleId::DepsNewVersion.as_str();
            findings.extend(first.released(release, intel).filter(tells_more));
            findings.extend(too_young);
        }
        let more = intel.well_known.iter().filter(|(of, _)| *of == id.ecosystem).map(|(_, name)| name.as_str());
        let well_known = names.entry(id.ecosystem).or_insert_with(|| WellKnown::new(id.ecosystem, more));
        let is_new_name = !first.pin.private && judged_names.insert((id.ecosystem, &id.name));
        if let Some((original, is_striking)) = is_new_name.then(|| well_known.imitated_by(id.name.as_str())).flatten() {
            // Most names deep in a tree that look like another are honest, and such a package is soon taken down.
            let is_chosen = places.iter().any(Listed::is_direct) || evidence.target.as_ref() == Some(id);
            let born = intel.releases.get(id).and_then(|release| release.first_published);
            let is_established = born.is_some_and(|born| intel.now.duration_since(born) > ESTABLISHED);
            let rule = if is_chosen && is_striking {
                RuleId::DepsLookAlikeName
            } else if (is_chosen || is_striking) && !is_established {
                RuleId::DepsSimilarName
            } else {
                continue;
            };
            findings.push(first.report(rule, "", &[("{other}", original)]));
        }
    }
    for found in &mut findings {
        found.unit = evidence.unit_of(&found.site.path, found.package.as_ref());
    }
    let mut seen = BTreeSet::new();
    findings.retain(|found| seen.insert((found.id.clone(), found.package.clone())));
    findings
}

fn is_installed(evidence: &ScanEvidence, listing: &Listing) -> bool {
    !is_fixture(listing.file.expose()) || evidence.units.iter().any(|unit| unit.site.path == listing.file)
}

/// A denied package stays denied when it comes from git or from a folder.
fn denials(
    evidence: &ScanEvidence,
    intel: &PackageIntel,
    unit: Option<UnitId>,
    listing: &Listing,
    ways: &Ways,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (Package { id, .. }, pin) in listing.inventory.packages.iter().zip(&listing.pins) {
        let Some(reason) = intel.demands.denial(id) else { continue };
        let has_version = |other: &PackageId| (other.ecosystem, &other.name) == (id.ecosystem, &id.name);
        let is_told_by_version = id.version.is_none() && evidence.packages().iter().any(has_version);
        let place = Listed { id, pin, listing, ways, development: false, is_stand_in: evidence.is_stand_in(unit, id) };
        if is_installed(evidence, listing) && !place.is_stand_in && !is_told_by_version {
            let mut found = place.report(RuleId::DepsDenied, "", &[]);
            if !reason.is_empty() {
                found.evidence.details.push(reason.clone());
            }
            findings.push(found);
        }
    }
    findings
}

impl Listed<'_> {
    fn path(&self) -> Option<(&Site, Vec<PackageId>)> {
        self.listing.inventory.follow(self.ways, self.id)
    }

    fn is_direct(&self) -> bool {
        self.path().is_some_and(|(_, way)| way.len() == 1)
    }

    /// `fillings` are validated names for the holes in the rule's deed.
    fn report(&self, rule: RuleId, subject: &str, fillings: &[(&str, &str)]) -> Finding {
        let rule = rule.rule();
        let deed = fillings.iter().fold(rule.deed.clone(), |deed, (hole, filling)| deed.replace(hole, filling));
        let (site, dependency_path) = self.path().unwrap_or((&self.pin.site, Vec::new()));
        Finding { dependency_path, ..finding(rule, Some(self.id), site, subject, &deed) }
    }

    fn advised(&self, Advisory { ids, severity, fixed, summary, .. }: &Advisory) -> Option<Finding> {
        let rule = match severity {
            Severity::Malware => RuleId::DepsKnownMalware,
            Severity::Critical if !self.development => RuleId::DepsCriticalAdvisory,
            Severity::Critical | Severity::Vulnerability => RuleId::DepsAdvisory,
            Severity::Notice => RuleId::DepsAdvisoryNotice,
        };
        let ids: Vec<&str> = ids.iter().map(|id| id.as_str()).collect();
        let named = if ids.len() > 1 {
            format!("{} (also {})", ids[0], listed(&ids[1..], 4))
        } else {
            (*ids.first()?).to_owned()
        };
        let fix =
            fixed.as_ref().map_or("No fixed version is known".into(), |version| format!("It is fixed in {version}"));
        let mut found = self.report(rule, ids[0], &[("{advisory}", &named), ("{fix}", &fix)]);
        if !summary.is_empty() {
            found.evidence.details.push(summary.clone());
        }
        Some(found)
    }

    fn released(&self, release: &Release, intel: &PackageIntel) -> Option<Finding> {
        let is_young =
            |time: Option<jiff::Timestamp>| time.is_some_and(|time| intel.now.duration_since(time) < DAYS_OLD);
        let day = release.published.map(|time| time.strftime("%Y-%m-%d").to_string()).unwrap_or_default();
        let rule = match release {
            Release { withdrawn: true, .. } if !self.pin.private => RuleId::DepsYanked,
            _ if is_young(release.first_published) => RuleId::DepsNewPackage,
            // Tools that were fetched only to run the tests are not the project's choice.
            _ if self.development && self.path().is_none() => return None,
            _ if is_young(release.published) => RuleId::DepsNewVersion,
            _ => return None,
        };
        Some(self.report(rule, "", &[("{day}", &day)]))
    }

    fn too_young(&self, release: &Release, intel: &PackageIntel) -> Option<Finding> {
        let (published, days) = release.published.zip(intel.demands.min_age_days)?;
        // Tools that were fetched only to run the tests are not the project's choice.
        let is_only_a_tool = self.development && self.path().is_none();
        if is_only_a_tool || intel.now.duration_since(published) >= intel.demands.min_age()? {
            return None;
        }
        let (day, age) = (published.strftime("%Y-%m-%d").to_string(), counted(days.get().into(), "day"));
        Some(self.report(RuleId::DepsTooYoung, "", &[("{day}", &day), ("{age}", &age)]))
    }

    /// Whether the registry has all of its checksums, or none. `None` if that cannot be told.
    fn is_genuine(&self, intel: &PackageIntel) -> Option<bool> {
        if self.pin.private {
            return None;
        }
        let theirs = &intel.releases.get(self.id)?.checksums;
        let ours = self.pin.checksums.iter().filter_map(|text| Checksum::from_labelled(text.expose()));
        let verdicts: BTreeSet<bool> = ours
            .filter(|own| theirs.iter().any(|other| other.algorithm == own.algorithm))
            .map(|own| theirs.contains(&own))
            .collect();
        if verdicts.len() == 1 { verdicts.first().copied() } else { None }
    }
}

/// Entries whose checksum is not the registry's, and hosts that nothing vouches for. The source names no registry,
/// so the host that most of a lockfile uses is taken for the registry's.
fn mismatches(all: &[Listed], intel: &PackageIntel) -> Vec<Finding> {
    let mut by_host: BTreeMap<&Host, Vec<&Listed>> = BTreeMap::new();
    for one in all.iter().filter(|one| !one.pin.private) {
        one.pin.hosts.iter().for_each(|host| by_host.entry(host).or_default().push(one));
    }
    let is_usual = |host: &Host| {
        let is_named = |host: &Host| intel.hosts.contains(host);
        let outnumbers = |(other, users): (&&Host, &Vec<&Listed>)| {
            *other == host || (users.len() < by_host[host].len() && !is_named(other))
        };
        is_named(host) || by_host.iter().all(outnumbers)
    };
    let report = |one: &Listed, subject: &str, details: String| {
        let mut found = one.report(RuleId::DepsLockfileMismatch, subject, &[]);
        (found.site, found.evidence.details) = (one.pin.site.clone(), vec![Untrusted::new(details)]);
        found
    };
    let forged = all.iter().filter(|one| one.is_genuine(intel) == Some(false));
    let forged = forged.map(|one| report(one, "", "the registry has another checksum for this version".into()));
    let stray = by_host.iter().filter(|(host, _)| !is_usual(host)).filter_map(|(host, users)| {
        let unproven: Vec<_> = users.iter().filter(|one| one.is_genuine(intel).is_none()).collect();
        let names: Vec<_> = unproven.iter().map(|one| one.id.to_string()).collect();
        Some(report(
            unproven.first()?,
            host.as_str(),
            format!("{} from {host}, unlike the other packages", listed(&names, 6)),
        ))
    });
    forged.chain(stray).collect()
}
