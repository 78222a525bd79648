//! Static matches as findings: one for each cause, and none for what the trace has already shown.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::scan_evidence::ScanEvidence;
use super::{MAX_DETAILS, flaws, hashed};
use crate::common::domain::{
    Attribution, Concern, Confidence, Ecosystem, Evidence, Excerpt, Finding, Flaw, Level, Package, PackageId, Phase,
    Site, Source, StaticMatch, UnitId, Untrusted, joint_digest,
};
use crate::common::ecosystem::places::below;
use crate::common::ecosystem::{Document, pattern, split};
use crate::common::rules::{
    Family, Rule, RuleId, {self},
};

/// A finding that comes from reading. `subject` keeps two of one rule and one package or file apart.
pub fn finding(rule: &Rule, package: Option<&PackageId>, site: &Site, subject: &str, deed: &str) -> Finding {
    let who = package.map_or_else(|| site.path.expose().to_owned(), PackageId::versionless_purl);
    let cwe = rule.weakness.map(|weakness| format!(" (CWE-{})", weakness.cwe())).unwrap_or_default();
    Finding {
        id: hashed(&rule.id, &who, Phase::Scan, subject),
        rule: rule.id.clone(),
        level: rule.level,
        rule_level: None,
        message: format!("{} {deed}{cwe}.", package.map_or("This file".into(), PackageId::to_string)),
        unit: None,
        phase: Phase::Scan,
        attribution: Attribution::Exact,
        package: package.cloned(),
        candidates: Vec::new(),
        dependency_path: Vec::new(),
        site: site.clone(),
        evidence: Evidence::default(),
        digest: None,
        waiver: None,
        download_prefixes: Vec::new(),
        opinion: None,
        advisory: None,
        conditions: None,
        baseline: None,
        substance: Vec::new(),
        hosts: Vec::new(),
    }
}

/// A confirmed finding of the reader's. It is placed and weighed as a static match is.
pub fn of_concern(excerpt: &Excerpt, Concern { flaw, line, opinion }: Concern) -> StaticMatch {
    let (mut text, mut last) = (String::new(), line);
    for (number, piece) in excerpt.lines.iter().filter(|(number, _)| *number >= line) {
        text.extend([if std::mem::replace(&mut last, *number) == *number { "" } else { "\n" }, piece.expose()]);
    }
    let site = Site { line, ..Document { path: excerpt.path.expose().into(), text: text + "\n" }.site_at(0) };
    let rule = match flaw {
        _ if opinion.confidence == Confidence::Low => RuleId::ModelPossibleFlaw,
        Flaw::HiddenMalice => RuleId::ModelHiddenMalice,
        Flaw::Injection => RuleId::ModelInjection,
        Flaw::BrokenAuthorisation => RuleId::ModelBrokenAuthorisation,
        Flaw::PathTraversal => RuleId::ModelPathTraversal,
        Flaw::UnsafeDeserialisation => RuleId::ModelUnsafeDeserialisation,
        Flaw::CryptographyMisuse => RuleId::ModelCryptographyMisuse,
    };
    let subject = site.snippet.expose().trim().to_owned();
    let (package, digest) = (excerpt.package.clone(), excerpt.digest.clone());
    StaticMatch { package, digest, opinion: Some(opinion), ..StaticMatch::new(rule, site).about(&subject) }
}

pub fn judge(evidence: &ScanEvidence, observed: &mut [Finding]) -> Vec<Finding> {
    // Two versions of one package stay two findings, with one identity.
    let mut findings: BTreeMap<(String, Option<PackageId>), Finding> = BTreeMap::new();
    // The identity of the first finding about each address.
    let mut addresses = HashMap::new();
    for (unit, static_match) in &evidence.static_matches {
        let Some(rule) = rules::find(static_match.rule.expose()).filter(|rule| !rule.deed.is_empty()) else { continue };
        if rule.id == RuleId::DepsIndirectUrlDependency.as_str() && is_vouched_for(evidence, static_match) {
            continue;
        }
        let Some(mut new) = weighed(evidence, rule, *unit, static_match) else { continue };
        let confirms = |seen: &&mut Finding| {
            let is_about_it = if new.package.is_some() {
                seen.package == new.package
            } else {
                seen.package.is_none() && ran(seen, &static_match.site)
            };
            is_about_it && seen.level >= new.level && rule.confirmed_by.iter().any(|start| seen.rule.starts_with(start))
        };
        let kept = match observed.iter_mut().find(confirms) {
            Some(seen) => {
                new.evidence.details =
                    vec![Untrusted::new(format!("{} at {}", rule.id, static_match.as_detail().expose()))];
                seen
            }
            None => {
                // A manifest does not know the version that a lockfile gives the same address, nor the name under an alias.
                let is_address = rule.id == RuleId::DepsUrlDependency.as_str();
                let address = if is_address { new.evidence.details.last() } else { None };
                let address = address.map(|address| (new.rule.clone(), address.clone()));
                if let Some(first) = address.as_ref().and_then(|address| addresses.get(address)) {
                    new.id.clone_from(first);
                }
                let key = (new.id.clone(), if is_address { None } else { new.package.clone() });
                let Some(first) = findings.get_mut(&key) else {
                    addresses.extend(address.map(|address| (address, new.id.clone())));
                    findings.insert(key, new);
                    continue;
                };
                new.evidence.details =
                    Vec::from_iter((first.site != static_match.site).then(|| static_match.as_detail()));
                first
            }
        };
        kept.substance.append(&mut new.substance);
        let details = &mut kept.evidence.details;
        details.extend(
            new.evidence.details.pop().filter(|detail| !details.contains(detail) && details.len() <= MAX_DETAILS),
        );
    }
    let mut findings = findings.into_values().collect();
    flaws::replace_those_proved(&mut findings);
    findings
}

/// Whether what a package wants from an address was reviewed, or is a numbered release that the project's own lockfile has.
fn is_vouched_for(evidence: &ScanEvidence, wanted: &StaticMatch) -> bool {
    static RELEASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^https://[^/]+/.*\d\.\d"));
    let address = wanted.details.last();
    let mut own = evidence.static_matches.iter().filter(|(unit, _)| unit.is_none());
    let is_locked =
        own.any(|(_, it)| it.details.last() == address && Ecosystem::of_lockfile(it.site.path.expose()).is_some());
    // A registry's package of the same name vouches for nothing.
    let is_it = |it: &&Package| {
        it.id.name.as_str() == wanted.subject.expose() && matches!(it.source, Source::Git | Source::Url)
    };
    let resolved =
        evidence.listings.iter().filter(|(unit, _)| unit.is_some()).flat_map(|(_, it)| &it.inventory.packages);
    resolved.filter(is_it).any(|it| evidence.profiles.iter().any(|read| read.package.as_ref() == Some(&it.id)))
        || (is_locked && address.is_some_and(|address| RELEASE.is_match(address.expose())))
}

/// Whether an observed finding is about the code in a file of the project.
fn ran(seen: &Finding, site: &Site) -> bool {
    let name = split(site.path.expose()).1;
    let words = seen.evidence.chain.iter().flat_map(|process| process.arguments.iter().chain([&process.program]));
    seen.site.path == site.path || words.into_iter().any(|word| split(word.expose()).1 == name)
}

pub(super) fn weighed(
    evidence: &ScanEvidence,
    rule: &Rule,
    unit: Option<UnitId>,
    static_match: &StaticMatch,
) -> Option<Finding> {
    let StaticMatch { package, site, subject, details, incidental, .. } = static_match;
    let (reported, subject, deed) = if !incidental {
        (rule, subject.expose(), rule.deed.clone())
    } else if rule.level == Level::Note {
        return None;
    } else {
        (RuleId::CodeOutsideShippedCode.rule(), &*rule.id, format!("{}, in tests, examples or tooling", rule.deed))
    };
    let mut new = finding(reported, package.as_ref(), site, subject, &deed);
    new.evidence.details = details.iter().filter(|detail| !detail.is_empty()).take(MAX_DETAILS).cloned().collect();
    let line = Untrusted::new(format!("{}: {}", site.path.expose(), site.snippet.expose().trim()));
    new.substance = details.iter().cloned().chain([line]).collect();
    new.evidence.path.clone_from(&static_match.path);
    flaws::describe(&mut new, static_match);
    new.opinion.clone_from(&static_match.opinion);
    new.digest = static_match.digest.as_ref().and_then(|digest| joint_digest([digest.expose()]));
    let holds = |(folder, _): &&(Untrusted, PackageId)| {
        !folder.is_empty() && below(site.path.expose(), folder.expose()).is_some()
    };
    if let (None, Some((_, owner))) =
        (package, evidence.vendored.iter().filter(holds).max_by_key(|(folder, _)| folder.expose().len()))
    {
        new.message = format!("{owner} {deed}.");
        new.package = Some(owner.clone());
    }
    let holder =
        static_match.asker.as_ref().or(new.package.as_ref()).filter(|&holder| Some(holder) != evidence.target.as_ref());
    let mut way = holder.and_then(|holder| evidence.way_to(holder, unit));
    if static_match.asker.is_some()
        && let Some((_, path)) = &mut way
    {
        path.extend(package.clone());
    }
    // A dependency's file is not in the target, so the finding stands at the line that brought it in.
    let is_proved_in_target = Family::Proved.holds(&rule.id) && *package == evidence.target;
    let is_in_dependency = (package.is_some() || static_match.asker.is_some()) && !is_proved_in_target;
    if let Some(UnitId(at)) = unit.filter(|_| is_in_dependency) {
        // Tools that only a build asked for are not the project's choice.
        if way.is_none() && new.level == Level::Note {
            return None;
        }
        // A package that was read and not installed is only in the lockfile.
        way = way.or_else(|| evidence.way_to(holder?, None));
        new.evidence.details.insert(0, static_match.as_detail());
        new.site = way.as_ref().map_or(&evidence.units.get(usize::from(at))?.site, |(site, _)| site).clone();
    }
    new.unit = unit.map(|unit| unit.0).or_else(|| evidence.unit_of(&site.path, package.as_ref()));
    new.dependency_path = way.map(|(_, path)| path).unwrap_or_default();
    Some(new)
}
