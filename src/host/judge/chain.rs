//! Takes the signs of each package, and of the project's own code, together.

use std::collections::{BTreeMap, BTreeSet};

use super::scan_evidence::ScanEvidence;
use super::static_matches::{self, finding};
use super::{MAX_DETAILS, artifacts};
use crate::common::domain::{
    Attribution, Baseline, Finding, Level, PackageId, SignInCode, StaticMatch, UnitId, Untrusted,
};
use crate::common::rules::chain::{When, signs};
use crate::common::rules::{self, Family, Rule};

/// What was read of a target or of its base, and found in it.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub evidence: &'a ScanEvidence,
    pub findings: &'a [Finding],
}

/// Whose signs are taken together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Package(PackageId),
    /// A large project has every sign somewhere, so only those of one file belong together.
    File(Untrusted),
    /// And so do those that one change gives it.
    Project,
}

/// One thing that shows a sign.
#[derive(Clone)]
struct Shown {
    sign: &'static str,
    /// What tells it from others of its sign, whichever line it is in.
    subject: String,
    line: Untrusted,
    /// Where a finding about it would stand. A capability has no place.
    place: Option<Finding>,
}

/// `base` is `None` if the review has none. The findings of `head` have been held against it.
pub fn judge(head: Side, base: Option<Side>) -> Vec<Finding> {
    let earlier = base.map(|base| Earlier { shown: shown_by_holder(base), evidence: base.evidence });
    let mut found: Vec<Finding> = Vec::new();
    for (holder, shown) in shown_by_holder(head) {
        let is_told_by_file = holder == Holder::Project && found.iter().any(|it| it.package.is_none());
        if is_told_by_file || has_error(head.findings, &holder) {
            continue;
        }
        let counts = |one: &Shown, when: When| match (when, &earlier) {
            (When::Always | When::New, _) if holder == Holder::Project => false,
            (When::Always, _) => true,
            (When::New, Some(earlier)) => earlier.lacks(&holder, one),
            (When::New, None) => holder.package().is_some() && holder.package() == head.evidence.target.as_ref(),
            (When::Gained, _) if matches!(holder, Holder::File(_)) => false,
            (When::Gained, earlier) => earlier.as_ref().is_some_and(|earlier| earlier.lacks_kind(&holder, one.sign)),
        };
        let combinations = rules::all().iter().flat_map(|rule| rule.combination.iter().map(move |it| (rule, it)));
        let applying = combinations.filter(|(_, it)| !it.in_packages_only || holder.package().is_some());
        let mut met = applying.filter_map(|(rule, combination)| {
            let counted: Vec<&Shown> = shown.iter().filter(|one| counts(one, combination.when)).collect();
            let names = combination.met_by(|sign| counted.iter().any(|one| one.sign == sign))?;
            let counted: Vec<&Shown> = counted.into_iter().filter(|one| names.contains(&one.sign)).collect();
            report(head.evidence, rule, &names, &counted, &combination.reason)
        });
        found.extend(met.next());
    }
    found
}

impl Holder {
    fn package(&self) -> Option<&PackageId> {
        if let Self::Package(package) = self { Some(package) } else { None }
    }
}

/// Whether the tracer has already shown what the signs only suggest.
fn has_error(findings: &[Finding], holder: &Holder) -> bool {
    let is_seen = |it: &&Finding| it.level == Level::Error && Family::Run.holds(&it.rule);
    let mut errors = findings.iter().filter(is_seen).filter(|it| it.baseline != Some(Baseline::Unchanged));
    errors.any(|it| it.package.as_ref() == holder.package())
}

fn shown_by_holder(Side { evidence, findings }: Side) -> BTreeMap<Holder, Vec<Shown>> {
    let mut all: BTreeMap<Holder, Vec<Shown>> = BTreeMap::new();
    let of_findings = findings.iter().filter(|it| it.attribution != Attribution::Unit).filter_map(of_finding);
    let of_code = evidence.signs.iter().flat_map(|(unit, sign)| of_code(evidence, *unit, sign));
    for shown in of_findings.chain(of_code) {
        let Some(place) = &shown.place else { continue };
        let holders = match &place.package {
            Some(package) => vec![Holder::Package(package.clone())],
            None => vec![Holder::File(place.site.path.clone()), Holder::Project],
        };
        holders.into_iter().for_each(|holder| all.entry(holder).or_default().push(shown.clone()));
    }
    for profile in &evidence.profiles {
        let holder = profile.package.clone().map_or(Holder::Project, Holder::Package);
        for (name, sign) in signs() {
            if sign.capability.is_some_and(|capability| profile.capabilities.contains(&capability)) {
                let shown = Shown { sign: name, subject: String::new(), line: Untrusted::default(), place: None };
                all.entry(holder.clone()).or_default().push(shown);
            }
        }
    }
    all
}

fn of_finding(finding: &Finding) -> Option<Shown> {
    let (name, _) = signs().iter().find(|(_, sign)| sign.rules.contains(&finding.rule))?;
    let detail = finding.evidence.details.first().map_or(finding.site.snippet.expose(), Untrusted::expose);
    let line = Untrusted::new(format!("{}, {}", finding.rule, detail.trim()).trim_end_matches([',', ' ']));
    Some(Shown { sign: name, subject: finding.id.clone(), line, place: Some(finding.clone()) })
}

fn of_code(evidence: &ScanEvidence, unit: Option<UnitId>, seen: &SignInCode) -> Vec<Shown> {
    // Every rule of the family places it alike.
    let Some(rule) = rules::all().iter().find(|rule| !rule.combination.is_empty()) else { return Vec::new() };
    let as_match = StaticMatch { package: seen.package.clone(), ..StaticMatch::new(rule, seen.site.clone()) };
    let place = static_matches::weighed(evidence, rule, unit, &as_match);
    let about = if seen.subject.is_empty() { String::new() } else { format!("{} at ", seen.subject.expose()) };
    let line = Untrusted::new(format!("{about}{}", as_match.as_detail().expose()));
    let subject = seen.subject.expose();
    let names = signs().iter().filter(|(_, sign)| sign.code.contains(&seen.sign)).map(|(name, _)| name);
    names.map(|sign| Shown { sign, subject: subject.to_owned(), line: line.clone(), place: place.clone() }).collect()
}

/// The signs of the base.
struct Earlier<'a> {
    shown: BTreeMap<Holder, Vec<Shown>>,
    evidence: &'a ScanEvidence,
}

impl Earlier<'_> {
    /// Those of any version of the package, or of all the project's files, since code may have moved.
    fn of(&self, holder: &Holder) -> impl Iterator<Item = &Shown> {
        let name = holder.package().map(PackageId::versionless_purl);
        let same = self.shown.iter().filter(move |(old, _)| old.package().map(PackageId::versionless_purl) == name);
        same.flat_map(|(_, shown)| shown)
    }

    fn lacks(&self, holder: &Holder, one: &Shown) -> bool {
        let is_unread_and_same = |package: &PackageId| {
            !self.evidence.has_read_version_of(package) && self.evidence.packages().contains(package)
        };
        let is_old = self.of(holder).any(|old| (old.sign, &old.subject) == (one.sign, &one.subject));
        let is_changed = one.place.as_ref().is_some_and(|place| place.baseline == Some(Baseline::New));
        (is_changed || !is_old) && !holder.package().is_some_and(is_unread_and_same)
    }

    fn lacks_kind(&self, holder: &Holder, sign: &str) -> bool {
        holder.package().is_none_or(|package| self.evidence.has_read_version_of(package))
            && !self.of(holder).any(|old| old.sign == sign)
    }
}

fn report(evidence: &ScanEvidence, rule: &Rule, names: &[&str], shown: &[&Shown], reason: &str) -> Option<Finding> {
    let place = shown.iter().find_map(|one| one.place.as_ref())?;
    let words = |name: &str| signs()[name].words.as_str();
    let listed = match Vec::from_iter(names.iter().map(|name| words(name)))[..] {
        [ref first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        ref only => only.concat(),
    };
    let mut new = finding(rule, place.package.as_ref(), &place.site, "", &rule.deed.replace("{signs}", &listed));
    (new.unit, new.dependency_path) = (place.unit, place.dependency_path.clone());
    // Each sign has its first line before any has a second.
    let mut seen = BTreeSet::new();
    let (first, further): (Vec<&Shown>, Vec<&Shown>) = shown.iter().partition(|one| seen.insert(one.sign));
    let lines = first.into_iter().chain(further).filter(|one| !one.line.is_empty()).take(MAX_DETAILS);
    new.evidence.details = lines.map(|one| Untrusted::new(format!("{}: {}", one.sign, one.line.expose()))).collect();
    new.evidence.details.push(Untrusted::new(reason));
    new.substance = shown.iter().map(|one| Untrusted::new(format!("{} {}", one.sign, one.subject))).collect();
    new.digest = artifacts::digest(evidence, &new);
    Some(new)
}
