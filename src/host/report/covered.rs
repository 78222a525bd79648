//! The sentences about what was read and looked up, and what that code is able to do.

use std::collections::{BTreeMap, HashSet};

use crate::common::domain::{
    AdvisorySource, Capability, CapabilitySite, PackageId, Profile, Report, ScanCoverage, Untrusted, counted, listed,
};

/// One capability of the target or of its dependencies.
pub struct CapabilityLine {
    /// Our own words.
    pub words: String,
    /// The file and line that show it. A report of an earlier release has none.
    pub place: Option<Untrusted>,
}

impl CapabilityLine {
    /// `sites` are those of the package that has the capability.
    pub fn of(capability: Capability, sites: &[CapabilitySite]) -> Self {
        Self { words: format!("can {}", ability(capability)), place: place_of(sites, capability) }
    }
}

/// Each a label, and a sentence of ours.
pub fn rows(report: &Report) -> Vec<(&'static str, String)> {
    let Some(scan) = &report.coverage.scan else { return Vec::new() };
    let (own, others) = scan.profiles.split_at(scan.profiles.len().min(1));
    let files = |profiles: &[Profile]| counted(profiles.iter().map(|profile| profile.files as usize).sum(), "file");
    let mut read = format!("{} of the target", files(own));
    if !others.is_empty() {
        read += &format!(", and {} of its dependencies", files(others));
    }
    let mut rows = vec![("read", read)];
    if scan.listed > 0 {
        rows.push(("packages", packages(report, scan)));
    }
    rows
}

/// The total is that of the bill of materials. Only the look-ups can count packages beyond it.
fn packages(report: &Report, scan: &ScanCoverage) -> String {
    let all: HashSet<&PackageId> = report.components.iter().map(|component| &component.id).collect();
    if all.is_empty() {
        return format!("{} in all", scan.listed);
    }
    let profiled = scan.profiles.iter().filter_map(|profile| profile.package.as_ref());
    let read: HashSet<&PackageId> = profiled.chain(scan.vendored.iter().map(|profile| &profile.package)).collect();
    let mut parts = vec![
        format!("{} installed", report.components.iter().filter(|component| component.resolved).count()),
        format!("{} read", all.intersection(&read).count()),
    ];
    let look_ups = [(scan.advisories, "looked up in the advisories"), (scan.releases, "compared with their registry")];
    for (count, words) in look_ups {
        parts.extend(count.map(|count| format!("{count} {words}")));
    }
    let counts_others = look_ups.iter().any(|(count, _)| count.is_some_and(|count| count as usize > all.len()))
        || report.components.iter().any(|component| !component.stand_ins.is_empty());
    let counting =
        if counts_others { "; the look-ups also count stand-ins and packages for other platforms" } else { "" };
    format!("{} in all, with {}{counting}", all.len(), listed(&parts, parts.len()))
}

/// The advisory database and its date.
pub fn advisory_source(report: &Report) -> Option<Untrusted> {
    let AdvisorySource { name, date } = report.coverage.scan.as_ref()?.advisory_source.as_ref()?;
    let date = date.as_ref().map_or("of unknown date".into(), |date| format!("as of {}", date.expose()));
    Some(Untrusted::new(format!("{}, {date}", name.expose())))
}

/// The capabilities of the target and those of its fetched dependencies, each list under its label.
pub fn capabilities(report: &Report) -> [(&'static str, Vec<CapabilityLine>); 2] {
    let profiles = report.coverage.scan.as_ref().map_or(&[][..], |scan| &scan.profiles);
    let (own, others) = profiles.split_at(profiles.len().min(1));
    let mut of_target = Vec::new();
    for profile in own {
        of_target.extend(profile.capabilities.iter().map(|&capability| CapabilityLine::of(capability, &profile.sites)));
    }
    [("the target", of_target), ("dependencies", of_dependencies(report, others))]
}

/// Each line has one package as its example, and prefers one that the target names itself.
fn of_dependencies(report: &Report, profiles: &[Profile]) -> Vec<CapabilityLine> {
    let direct: HashSet<&PackageId> = report.components.iter().filter(|it| it.direct).map(|it| &it.id).collect();
    let mut holders: BTreeMap<Capability, Vec<(&PackageId, &Profile)>> = BTreeMap::new();
    for profile in profiles {
        let Some(package) = &profile.package else { continue };
        for &capability in &profile.capabilities {
            holders.entry(capability).or_default().push((package, profile));
        }
    }
    let line = |(capability, holders): (Capability, Vec<(&PackageId, &Profile)>)| {
        let (example, profile) = holders.iter().min_by_key(|(package, _)| (!direct.contains(package), *package))?;
        let words = match holders.len() {
            1 => format!("{example} can {}", ability(capability)),
            count => format!("{count} can {}, such as {example}", ability(capability)),
        };
        Some(CapabilityLine { words, place: place_of(&profile.sites, capability) })
    };
    holders.into_iter().filter_map(line).collect()
}

/// Follows the word "can".
pub fn ability(capability: Capability) -> &'static str {
    match capability {
        Capability::Network => "use the network",
        Capability::Processes => "start programs",
        Capability::Credentials => "read credential files",
        Capability::Environment => "read environment variables",
        Capability::Eval => "run text as code",
        Capability::NativeCode => "load machine code",
        Capability::Hooks => "run code when installed or built",
    }
}

/// The places that show one package's capabilities, whether it was fetched or lies in the target.
pub fn sites_of<'a>(report: &'a Report, package: &PackageId) -> &'a [CapabilitySite] {
    let Some(scan) = &report.coverage.scan else { return &[] };
    let fetched = scan.profiles.iter().find(|it| it.package.as_ref() == Some(package)).map(|it| &it.sites);
    let vendored = || scan.vendored.iter().find(|it| it.package == *package).map(|it| &it.sites);
    fetched.or_else(vendored).map_or(&[], Vec::as_slice)
}

fn place_of(sites: &[CapabilitySite], capability: Capability) -> Option<Untrusted> {
    let CapabilitySite { path, line, .. } = sites.iter().find(|site| site.capability == capability)?;
    Some(line.map_or_else(|| path.clone(), |line| Untrusted::new(format!("{}:{line}", path.expose()))))
}
