//! Says how the target uses a package that has advisories: what to ask a cell, and what its answers amount to.

use std::collections::{BTreeMap, BTreeSet};

use super::scan_evidence::{PackageIntel, ScanEvidence};
use crate::common::domain::{
    Advisory, AdvisoryFacts, Listing, PackageId, Sighting, Site, Untrusted, Usage, UseAnswer, UseQuestion,
};
use crate::common::ecosystem::{ImportName, split};
use crate::common::rules::modules;

/// What a cell has found of one package in the target's shipped code.
pub struct FoundUse {
    import: Sighting,
    calls: BTreeMap<Untrusted, Sighting>,
}

impl FoundUse {
    pub fn new(question: UseQuestion, answer: UseAnswer) -> Self {
        Self { import: answer.import, calls: question.functions.into_iter().zip(answer.calls).collect() }
    }
}

/// One for each package with an advisory, unless the code could not tell it from another version, or is its own.
pub fn questions(evidence: &ScanEvidence, intel: &PackageIntel) -> Vec<(PackageId, UseQuestion)> {
    let mut questions = Vec::new();
    for (package, advisories) in &intel.advisories {
        if advisories.is_empty() || evidence.target.as_ref() == Some(package) || is_shadowed(evidence, package) {
            continue;
        }
        let installed = evidence.modules.get(package).cloned();
        let modules = installed.unwrap_or_else(|| modules::usual_names(package).iter().map(Untrusted::new).collect());
        let folder_of = |listing: &Listing| {
            let file = listing.file.expose();
            // A package target is installed through a project that is not among its files.
            let folder = package.ecosystem.spec().project_folder(file).unwrap_or(split(file).0);
            Untrusted::new(if evidence.target.is_some() { "" } else { folder })
        };
        let folders: BTreeSet<Untrusted> = listings_with(evidence, package).map(folder_of).collect();
        let functions: BTreeSet<Untrusted> = advisories.iter().flat_map(|it| it.functions.names.clone()).collect();
        let (folders, functions) = (Vec::from_iter(folders), Vec::from_iter(functions));
        questions.push((package.clone(), UseQuestion { ecosystem: package.ecosystem, modules, folders, functions }));
    }
    questions
}

/// `None` if the advisory has no id.
pub fn facts(
    evidence: &ScanEvidence,
    intel: &PackageIntel,
    package: &PackageId,
    advisory: &Advisory,
    development_only: bool,
) -> Option<AdvisoryFacts> {
    let (id, aliases) = advisory.ids.split_first()?;
    let found = intel.uses.get(package);
    let import = found.map_or(Sighting::NOT_KNOWN, |found| import(evidence, package, &found.import));
    let (function, call) = found.and_then(|found| call(found, advisory)).unzip();
    let call = call.unwrap_or(Sighting::NOT_KNOWN);
    Some(AdvisoryFacts {
        id: id.clone(),
        aliases: aliases.to_vec(),
        summary: advisory.summary.clone(),
        severity: advisory.rating,
        fixed: advisory.fixed.clone(),
        upgrade: advisory.upgrade.clone(),
        mended_by_upgrade: advisory.mended_by_upgrade,
        development_only,
        imported: import.usage,
        import_site: import.site,
        loaded_in_tests: loaded_in_tests(evidence, package),
        called: call.usage,
        function: function.filter(|_| call.site.is_some()),
        call_site: call.site,
    })
}

/// That no import was found means something only if the name to look for was certain.
fn import(evidence: &ScanEvidence, package: &PackageId, found: &Sighting) -> Sighting {
    let is_certain = match package.ecosystem.facts().import_name {
        ImportName::PackageName => !declarations(evidence, package).any(|site| is_alias(site, package)),
        ImportName::InstalledFiles => evidence.modules.contains_key(package),
        // Whatever has its name in the code is something else, such as a module of the project's.
        ImportName::DeclaredLibrary if is_only_indirect(evidence, package) => return Sighting::ABSENT,
        ImportName::DeclaredLibrary | ImportName::Unknown => false,
    };
    if found.usage == Usage::No && !is_certain { Sighting::NOT_KNOWN } else { found.clone() }
}

/// The most pressing answer among the advisory's functions. Only a complete list of them can give a no.
fn call(found: &FoundUse, advisory: &Advisory) -> Option<(Untrusted, Sighting)> {
    let answer = |name: &Untrusted| (name.clone(), found.calls.get(name).cloned().unwrap_or(Sighting::NOT_KNOWN));
    let most_pressing = advisory.functions.names.iter().map(answer).min_by_key(|(_, call)| call.usage);
    most_pressing.filter(|(_, call)| call.usage != Usage::No || advisory.functions.is_complete)
}

fn loaded_in_tests(evidence: &ScanEvidence, package: &PackageId) -> Usage {
    let in_unit = |unit| match evidence.test_loads.get(&unit) {
        Some(loads) if loads.loaded.contains(package) => Usage::Yes,
        Some(loads) if loads.not_loaded.contains(package) => Usage::No,
        _ => Usage::NotKnown,
    };
    evidence.pins_of(package).filter_map(|(unit, _)| unit).map(in_unit).min().unwrap_or(Usage::NotKnown)
}

fn listings_with<'a>(evidence: &'a ScanEvidence, package: &PackageId) -> impl Iterator<Item = &'a Listing> {
    let listings = evidence.listings.iter().map(|(_, listing)| listing);
    listings.filter(move |listing| listing.inventory.packages.iter().any(|it| it.id == *package))
}

/// The lines at which a project asks for the package itself.
fn declarations<'a>(evidence: &'a ScanEvidence, package: &PackageId) -> impl Iterator<Item = &'a Site> {
    listings_with(evidence, package)
        .flat_map(move |Listing { inventory, .. }| {
            let direct = inventory.direct.iter();
            direct.filter(move |it| inventory.packages.get(it.package as usize).is_some_and(|it| it.id == *package))
        })
        .map(|direct| &direct.site)
}

/// Whether a line installs the package under another name, as `"kit": "npm:name@1"` does.
fn is_alias(declaration: &Site, package: &PackageId) -> bool {
    declaration.snippet.expose().contains(&format!(":{}", package.name))
}

fn is_only_indirect(evidence: &ScanEvidence, package: &PackageId) -> bool {
    declarations(evidence, package).next().is_none() && evidence.way_to(package, None).is_some()
}

/// Whether the project's own imports of this name lead to another version.
fn is_shadowed(evidence: &ScanEvidence, package: &PackageId) -> bool {
    let is_other_version = |other: &PackageId| other.name == package.name && other.version != package.version;
    is_only_indirect(evidence, package)
        && listings_with(evidence, package).any(|listing| listing.inventory.direct_packages().any(is_other_version))
}
