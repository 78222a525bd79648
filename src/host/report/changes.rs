//! The sentences about what is new against a base.

use super::covered::{self, CapabilityLine};
use crate::common::domain::{
    Baseline, Comparison, Finding, PackageChange, Report, Untrusted, counted, listed, printable,
};

const MAX_NAMES: usize = 6;
pub const MAX_PACKAGES: usize = 20;

/// The findings that people are shown. The base's are only in the files.
pub fn shown(report: &Report) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| is_shown(finding)).collect()
}

pub fn is_shown(finding: &Finding) -> bool {
    finding.baseline != Some(Baseline::Unchanged)
}

/// The base by its commit, or else by its name.
pub fn base(comparison: &Comparison) -> Untrusted {
    let commit = if comparison.base.working_files { None } else { comparison.base.commit.as_ref() };
    commit.map_or(comparison.base.name.clone(), |commit| Untrusted::new(format!("commit {}", &commit.as_str()[..12])))
}

/// What a reader needs first, in our own sentences with validated names: the files, and the packages by what became of them.
pub fn overall(comparison: &Comparison) -> Vec<String> {
    let mut lines = vec![format!("{} changed.", counted(comparison.changed_files as usize, "file"))];
    let (changed, added): (Vec<_>, Vec<_>) = comparison.packages.iter().partition(|it| it.previous.is_some());
    let groups = [
        ("added", Vec::from_iter(added.iter().map(|it| it.package.to_string()))),
        ("changed", changed.iter().map(|it| it.package.to_string()).collect()),
        ("removed", comparison.removed.iter().map(ToString::to_string).collect()),
    ];
    for (what, names) in groups.iter().filter(|(_, names)| !names.is_empty()) {
        lines.push(format!("{} {what}: {}.", counted(names.len(), "package"), listed(names, MAX_NAMES)));
    }
    if let count @ 1.. = comparison.packages.iter().filter(|it| it.capabilities.is_none()).count() {
        lines.push(format!(
            "The code of {} was not read, and so not compared.",
            counted(count, "added or changed package")
        ));
    }
    lines
}

/// The packages of which there is more to say than [`overall`] does, the most telling first.
pub fn compared(comparison: &Comparison) -> impl Iterator<Item = &PackageChange> {
    comparison.packages.iter().filter(|change| change.capabilities.is_some() || is_notable(change))
}

/// Our own sentences about the work that the base has made needless.
pub fn left_out(comparison: &Comparison) -> Vec<String> {
    let mut lines = Vec::new();
    if let count @ 1.. = comparison.unaffected.len() {
        lines.push(format!("Not run: {} that the change cannot affect.", counted(count, "unit")));
    }
    if let count @ 1.. = comparison.carried_over.len() {
        lines.push(format!("Carried over: the base's packages in {}, from an earlier review.", counted(count, "unit")));
    }
    lines
}

/// For the formats that leave the base's findings out, our own sentences about all that they do not show.
pub fn not_shown(report: &Report, comparison: &Comparison) -> Vec<String> {
    let mut lines = left_out(comparison);
    if let more @ 1.. = compared(comparison).count().saturating_sub(MAX_PACKAGES) {
        lines.push(format!("report.html has {}.", counted(more, "more changed package")));
    }
    if let count @ 1.. = report.findings.len() - shown(report).len() {
        lines.push(format!("Not shown: {} that the base has too.", counted(count, "finding")));
    }
    lines
}

/// Whether a package has gained anything.
pub fn is_notable(change: &PackageChange) -> bool {
    !gains(change).is_empty()
}

/// Our own sentence about one package.
pub fn sentence(change: &PackageChange) -> String {
    format!("{} {}.", change.package, predicate(change))
}

/// Follows the package's name.
pub fn predicate(change: &PackageChange) -> String {
    let how = match &change.previous {
        None => "is added".into(),
        same if *same == change.package.version => "has changed without a new version".into(),
        Some(version) => format!("replaces {version}"),
    };
    let mut gains = gains(change);
    if change.capabilities.is_none() {
        gains.push("its code was not compared".into());
    }
    format!("{how}: {}", if gains.is_empty() { "nothing new".into() } else { gains.join("; ") })
}

fn gains(PackageChange { previous, capabilities, dependencies, hosts, rules, .. }: &PackageChange) -> Vec<String> {
    let (can, needs) = if previous.is_some() { ("can now", "now needs") } else { ("can", "needs") };
    let lists: [(&str, Vec<String>); 4] = [
        (can, capabilities.iter().flatten().map(|it| covered::ability(*it).into()).collect()),
        (needs, dependencies.iter().map(ToString::to_string).collect()),
        ("asks for", hosts.iter().map(ToString::to_string).collect()),
        ("brings", rules.iter().map(|rule| printable(rule)).collect()),
    ];
    let mut parts = Vec::new();
    for (verb, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
        parts.push(format!("it {verb} {}", listed(names, MAX_NAMES)));
    }
    parts
}

/// Where an updated package shows each capability that it has gained.
pub fn gained_places(report: &Report, change: &PackageChange) -> Vec<CapabilityLine> {
    let sites = covered::sites_of(report, &change.package);
    let gained = change.capabilities.iter().flatten().filter(|_| change.previous.is_some());
    gained.map(|&capability| CapabilityLine::of(capability, sites)).filter(|line| line.place.is_some()).collect()
}
