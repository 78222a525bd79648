//! The sentences about what is new against a base.

use crate::common::domain::{
    Baseline, Comparison, Finding, PackageChange, Report, Untrusted, counted, listed, printable,
};

const MAX_PACKAGES: usize = 20;

/// The findings that people are shown. The base's are only in the files.
pub fn shown(report: &Report) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| finding.baseline != Some(Baseline::Unchanged)).collect()
}

/// The base by its commit, or else by its name.
pub fn base(comparison: &Comparison) -> Untrusted {
    let commit = if comparison.base.working_files { None } else { comparison.base.commit.as_ref() };
    commit.map_or(comparison.base.name.clone(), |commit| Untrusted::new(format!("commit {}", &commit.as_str()[..12])))
}

/// Our own sentences, with validated names.
pub fn sentences(report: &Report, comparison: &Comparison) -> Vec<String> {
    let mut lines = overall(comparison);
    if let count @ 1.. = report.findings.len() - shown(report).len() {
        lines.push(format!("Not shown: {} that the base has too.", counted(count, "finding")));
    }
    lines.extend(comparison.packages.iter().take(MAX_PACKAGES).map(|it| format!("{} {}.", it.package, change(it))));
    if let more @ 1.. = comparison.packages.len().saturating_sub(MAX_PACKAGES) {
        lines.push(format!("report.json has {}.", counted(more, "more changed package")));
    }
    lines
}

pub fn overall(comparison: &Comparison) -> Vec<String> {
    let mut lines = vec![format!("{} changed.", counted(comparison.changed_files as usize, "file"))];
    if let count @ 1.. = comparison.unaffected.len() {
        lines.push(format!("Not run: {} that the change cannot affect.", counted(count, "unit")));
    }
    if let count @ 1.. = comparison.carried_over.len() {
        lines.push(format!("Carried over: the base's packages in {}, from an earlier review.", counted(count, "unit")));
    }
    lines
}

/// Follows the package's name.
pub fn change(PackageChange { previous, capabilities, dependencies, hosts, rules, .. }: &PackageChange) -> String {
    let named = |what: &str, names: Vec<String>| (!names.is_empty()).then(|| format!("{what} {}", listed(&names, 6)));
    let parts = [
        named(
            if previous.is_some() { "gains" } else { "has" },
            capabilities.iter().flatten().map(ToString::to_string).collect(),
        ),
        named(
            if previous.is_some() { "now needs" } else { "needs" },
            dependencies.iter().map(ToString::to_string).collect(),
        ),
        named("asks for", hosts.iter().map(ToString::to_string).collect()),
        named("brings", rules.iter().map(|rule| printable(rule)).collect()),
        capabilities.is_none().then(|| "its code was not compared".into()),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    let how = previous.as_ref().map_or("is added".into(), |version| format!("replaces {version}"));
    format!("{how}: {}", if parts.is_empty() { "nothing new".into() } else { parts.join("; ") })
}
