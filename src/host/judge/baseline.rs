//! Holds a target's findings and packages against its base's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::scan_evidence::{ScanEvidence, is_namesake};
use crate::common::domain::{
    Baseline, Behaviour, Capability, Finding, Host, Level, Listing, PackageChange, PackageId, PackageName, Phase,
    UnitId, Untrusted, VendoredProfile,
};
use crate::common::ecosystem::{pattern, split};
use crate::common::rules::RuleId;

/// Says of each finding whether the base has it too, and moves a new one to the changed line that is to blame.
pub fn mark(findings: &mut [Finding], head: &ScanEvidence, base: &ScanEvidence, earlier: &[Finding]) {
    let mut known: HashMap<&str, BTreeSet<String>> = HashMap::new();
    earlier.iter().for_each(|old| known.entry(&old.id).or_default().extend(substance(old)));
    let old_lines = base.listings.iter().flat_map(|(_, listing)| &listing.inventory.direct);
    let old_lines: BTreeSet<_> = old_lines.map(|direct| (&direct.site.path, &direct.site.snippet)).collect();
    let old_packages = base.packages();
    for finding in findings {
        let ours = substance(finding);
        // What was too much to record cannot be shown to be in the base.
        let is_old =
            !ours.contains(Behaviour::UNRECORDED) && known.get(&*finding.id).is_some_and(|old| ours.is_subset(old));
        finding.baseline = Some(if is_old { Baseline::Unchanged } else { Baseline::New });
        let came_by_lockfile = |package: &&PackageId| {
            !old_packages.contains(package) && old_lines.contains(&(&finding.site.path, &finding.site.snippet))
        };
        let Some(package) = finding.package.as_ref().filter(came_by_lockfile) else { continue };
        let files = head.listings.iter().filter(|(unit, _)| unit.is_none());
        let mut pins = files.flat_map(|(_, listing)| listing.inventory.packages.iter().zip(&listing.pins));
        if let Some((_, pin)) = pins.find(|(locked, _)| locked.id == *package) {
            finding.site.clone_from(&pin.site);
        }
    }
}

/// What must not have grown for a finding to be the same. An identity alone would let a second theft, another address on
/// a known host, or a replaced program pass as old.
fn substance(finding: &Finding) -> BTreeSet<String> {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let version = r"\d+([._]\d+)+(-(alpha|beta|rc|next|dev)\.?\d*)?|\b[0-9a-f]{12,}\b";
        pattern(&format!(r"(?P<host>://[^/\s]*|\b\d+\.\d+\.\d+\.\d+\b)|{version}"))
    });
    let plain = |text: &Untrusted| {
        let text = text.expose();
        let without_query = if finding.phase == Phase::Scan { text } else { text.split('?').next().unwrap_or(text) };
        VARYING.replace_all(without_query, "$host").into_owned()
    };
    let parts = if finding.substance.is_empty() { &finding.evidence.details } else { &finding.substance };
    // A program has no line to compare.
    let is_program =
        [RuleId::CodeShippedExecutable, RuleId::CodeDisguisedFile].iter().any(|id| finding.rule == id.as_str());
    let digest = if is_program { finding.digest.clone() } else { None };
    parts.iter().map(plain).chain(digest).collect()
}

/// `findings` have been marked.
pub fn changes(head: &ScanEvidence, base: &ScanEvidence, findings: &[Finding]) -> Vec<PackageChange> {
    let (ours, theirs) = (head.packages(), base.packages());
    let (needs, needed) = (needs_of(head), needs_of(base));
    let (able, was_able) = (capabilities_of(head), capabilities_of(base));
    let change = |package: &PackageId| {
        let namesakes = theirs.iter().filter(|old| is_namesake(old, package));
        // A version that the head still has was not replaced.
        let previous = theirs.get(package).or(namesakes.rev().find(|old| !ours.contains(old)));
        let had = previous.map_or(Some(&[][..]), |old| was_able.get(old).map(Vec::as_slice));
        let gained =
            |(now, had): (&[Capability], &[Capability])| now.iter().filter(|it| !had.contains(it)).copied().collect();
        let is_new =
            |name: &&&PackageName| !previous.and_then(|old| needed.get(old)).is_some_and(|old| old.contains(*name));
        let new =
            findings.iter().filter(|it| it.package.as_ref() == Some(package) && it.baseline == Some(Baseline::New));
        let requests = new.clone().filter(|it| it.phase != Phase::Scan).flat_map(|it| &it.evidence.details);
        PackageChange {
            package: package.clone(),
            previous: previous.and_then(|old| old.version.clone()),
            capabilities: able.get(package).map(Vec::as_slice).zip(had).map(gained),
            dependencies: needs.get(package).into_iter().flatten().filter(is_new).map(|&name| name.clone()).collect(),
            hosts: requests.filter_map(host_in).collect::<BTreeSet<_>>().into_iter().collect(),
            rules: new.map(|it| it.rule.clone()).collect::<BTreeSet<_>>().into_iter().collect(),
        }
    };
    // A package from git or from an address can change and keep its version.
    let (contents, earlier) = (contents_of(head), contents_of(base));
    // So can a vendored one, whose files have no digest of their own.
    let has_gained = |package: &PackageId| {
        able.get(package).zip(was_able.get(package)).is_some_and(|(now, had)| now.iter().any(|it| !had.contains(it)))
    };
    let differs = |package: &&PackageId| {
        !theirs.contains(package)
            || has_gained(package)
            || contents.get(package).zip(earlier.get(package)).is_some_and(|(now, then)| now != then)
    };
    let mut all: Vec<PackageChange> = ours.iter().filter(differs).map(change).collect();
    // The most telling come first: by their worst new finding, and then an update that gains before a new package.
    all.sort_by_cached_key(|change| {
        let own = findings.iter().filter(|it| it.package.as_ref() == Some(&change.package) && it.counts());
        let worst = own.map(|finding| finding.level).max();
        let gained = change.capabilities.as_ref().map(Vec::len);
        let is_gaining_update = change.previous.is_some() && gained > Some(0);
        std::cmp::Reverse((worst.filter(|level| *level > Level::Note), is_gaining_update, worst, gained))
    });
    all
}

/// The base's packages that the head lacks, apart from those that one of the `changes` replaces.
pub fn removed(head: &ScanEvidence, base: &ScanEvidence, changes: &[PackageChange]) -> Vec<PackageId> {
    let ours = head.packages();
    let previous = |change: &PackageChange| PackageId { version: change.previous.clone(), ..change.package.clone() };
    let replaced: BTreeSet<PackageId> = changes.iter().map(previous).collect();
    // A range that nothing has resolved may well stand for the base's version.
    let is_a_range = |old: &PackageId| {
        head.pins_of(&PackageId { version: None, ..old.clone() }).next().is_some()
            && !ours.iter().any(|new| is_namesake(new, old))
    };
    let gone = base.packages().into_iter().filter(|old| !ours.contains(old) && !replaced.contains(old));
    let unlisted = no_longer_listed(head, base);
    gone.filter(|old| !is_a_range(old) && !unlisted.contains(old)).collect()
}

/// The base's packages of which the head says too little, as when its lockfile is gone or broken and nothing was fetched.
fn no_longer_listed<'a>(head: &ScanEvidence, base: &'a ScanEvidence) -> HashSet<&'a PackageId> {
    let project = |listing: &Listing| {
        let ecosystem = listing.inventory.packages.first().map(|package| package.id.ecosystem);
        (split(listing.file.expose()).0.to_owned(), ecosystem)
    };
    let mut unlisted = HashSet::new();
    for (old_unit, old) in &base.listings {
        let successors = Vec::from_iter(head.listings.iter().filter(|(_, new)| project(new) == project(old)));
        let is_as_complete =
            |(unit, new): &&(Option<UnitId>, Listing)| unit.is_some() || (old_unit.is_none() && new.file == old.file);
        if !successors.is_empty() && !successors.iter().any(is_as_complete) {
            unlisted.extend(old.inventory.packages.iter().map(|package| &package.id));
        }
    }
    unlisted
}

/// Of each package whose code was read, whether it was fetched or lies in the target.
fn capabilities_of(evidence: &ScanEvidence) -> HashMap<PackageId, Vec<Capability>> {
    let mut all = HashMap::new();
    for VendoredProfile { package, sites } in evidence.vendored_profiles() {
        all.insert(package, sites.iter().map(|site| site.capability).collect());
    }
    for profile in &evidence.profiles {
        all.extend(profile.package.clone().map(|package| (package, profile.capabilities.clone())));
    }
    all
}

fn contents_of(evidence: &ScanEvidence) -> HashMap<&PackageId, &Untrusted> {
    evidence.digests.iter().filter_map(|it| Some((it.owner.package()?, &it.digest))).collect()
}

fn needs_of(evidence: &ScanEvidence) -> BTreeMap<&PackageId, BTreeSet<&PackageName>> {
    let mut needs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for packages in evidence.listings.iter().map(|(_, listing)| &listing.inventory.packages) {
        for package in packages {
            let names = package.needs.iter().filter_map(|&at| Some(&packages.get(at as usize)?.id.name));
            needs.entry(&package.id).or_default().extend(names);
        }
    }
    needs
}

/// A request is shown as its method and its address.
fn host_in(request: &Untrusted) -> Option<Host> {
    let address = url::Url::parse(request.expose().split_once(' ')?.1).ok()?;
    address.host_str().map(Host::lossy)
}
