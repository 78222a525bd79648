//! What people see as one entry: a finding, all the advisories of one package, or the many findings of one rule. The
//! files keep each finding apart.

use std::collections::HashMap;

use crate::common::domain::{AdvisoryFacts, Baseline, Finding, Level, Phase, Site, Untrusted, Usage, listed};
use crate::common::rules::{self, RuleId};

const MAX_ALIASES: usize = 4;
const MAX_UNMENDED: usize = 6;
/// Fewer findings of one rule stay apart.
const FOLDED_FROM: usize = 3;

pub struct Entry<'a> {
    /// Its most serious finding, which gives it its level and its place.
    pub lead: &'a Finding,
    /// Empty unless it is about advisories. The first is the lead's.
    pub advisories: Vec<Advised<'a>>,
    /// Empty unless it folds many findings of one rule. The first is the lead.
    pub repeats: Vec<&'a Finding>,
}

#[derive(Clone, Copy)]
pub struct Advised<'a> {
    pub finding: &'a Finding,
    pub facts: &'a AdvisoryFacts,
}

/// Keeps the findings' order. Those that are waived or are the base's make entries of their own, and so does malware,
/// which no upgrade mends.
pub fn entries<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Entry<'a>> {
    let (mut entries, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for finding in findings {
        let entry = Entry::of(finding);
        let mut at = entries.len();
        if entry.is_about_flaws() {
            at = *places.entry((&finding.package, finding.waiver.is_some(), finding.counts())).or_insert(at);
        }
        match entries.get_mut(at) {
            Some(earlier) => earlier.advisories.extend(entry.advisories),
            None => entries.push(entry),
        }
    }
    fold_repeats(entries)
}

#[derive(PartialEq, Eq, Hash)]
struct Kind<'a> {
    rule: &'a str,
    level: Level,
    is_in_base: bool,
}

/// `None` for a finding that needs an entry of its own: an error, or one with a story, a waiver or a model's words.
fn foldable_kind(finding: &Finding) -> Option<Kind<'_>> {
    let is_plain = finding.phase == Phase::Scan
        && finding.level < Level::Error
        && finding.advisory.is_none()
        && finding.opinion.is_none()
        && finding.waiver.is_none()
        && finding.evidence.path.is_empty()
        && rules::find(&finding.rule).is_some();
    let is_in_base = finding.baseline == Some(Baseline::Unchanged);
    is_plain.then_some(Kind { rule: &finding.rule, level: finding.level, is_in_base })
}

/// A folded entry takes the place of its first finding.
fn fold_repeats(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let mut by_kind: HashMap<Kind, Vec<&Finding>> = HashMap::new();
    for entry in &entries {
        if let Some(kind) = foldable_kind(entry.lead) {
            by_kind.entry(kind).or_default().push(entry.lead);
        }
    }
    let mut folded = Vec::new();
    for entry in entries {
        match foldable_kind(entry.lead).map(|kind| by_kind.get(&kind)) {
            Some(Some(all)) if all.len() >= FOLDED_FROM => {
                if std::ptr::eq(all[0], entry.lead) {
                    folded.push(Entry { repeats: all.clone(), ..entry });
                }
            }
            _ => folded.push(entry),
        }
    }
    folded
}

impl<'a> Entry<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        let advisories = finding.advisory.iter().map(|facts| Advised { finding, facts }).collect();
        Self { lead: finding, advisories, repeats: Vec::new() }
    }

    fn is_about_flaws(&self) -> bool {
        !self.advisories.is_empty() && self.lead.rule != RuleId::DepsKnownMalware.as_str()
    }

    pub fn finding_count(&self) -> usize {
        self.findings().len()
    }

    pub fn findings(&self) -> Vec<&'a Finding> {
        if !self.advisories.is_empty() {
            self.advisories.iter().map(|advised| advised.finding).collect()
        } else if !self.repeats.is_empty() {
            self.repeats.clone()
        } else {
            vec![self.lead]
        }
    }

    /// Our own sentence.
    pub fn message(&self) -> String {
        if let Some(rule) = rules::find(&self.lead.rule).filter(|_| !self.repeats.is_empty()) {
            return format!("{}. This was found {} times.", rule.title, self.repeats.len());
        }
        match (&self.lead.package, self.advisories.len()) {
            (Some(package), count @ 2..) => format!("{package} has {count} advisories."),
            _ => self.lead.message.clone(),
        }
    }

    /// The message of one of its repeats, unless they all say the same.
    pub fn own_message<'f>(&self, finding: &'f Finding) -> Option<&'f str> {
        self.repeats.iter().any(|other| other.message != finding.message).then_some(&finding.message)
    }

    /// The lead's evidence, without the summary that its advisory shows.
    pub fn details(&self) -> impl Iterator<Item = &'a Untrusted> + use<'a> {
        let summary = self.lead.advisory.as_ref().map(|facts| &facts.summary);
        self.lead.evidence.details.iter().filter(move |detail| Some(*detail) != summary)
    }

    /// Our own sentences about the version to move to.
    pub fn upgrade(&self) -> Option<String> {
        let facts = self.lead.advisory.as_ref().filter(|_| self.is_about_flaws())?;
        let all = || self.advisories.iter().map(|it| it.facts);
        let left: Vec<&str> = all().filter(|it| !it.mended_by_upgrade).map(|it| it.id.as_str()).collect();
        let count = self.advisories.len();
        Some(match &facts.upgrade {
            Some(version) if left.is_empty() && count == 1 => format!("Version {version} fixes it."),
            Some(version) if left.is_empty() => format!("Version {version} fixes all {count}."),
            Some(version) if left.len() < count => format!(
                "No single version is known to fix them all. Version {version} fixes {} of {count}, and leaves {}.",
                count - left.len(),
                listed(&left, MAX_UNMENDED)
            ),
            _ if all().any(|it| it.fixed.is_some()) => {
                "No single version is known to fix all the advisories of this package.".into()
            }
            _ => format!("No version is known to fix {}.", if count == 1 { "it" } else { "any of them" }),
        })
    }

    /// Our own sentences about the package's use, and the line that imports it.
    pub fn usage(&self) -> Option<([String; 3], Option<Untrusted>)> {
        let facts = self.lead.advisory.as_ref()?;
        let sentences = [
            format!("Imported by shipped code: {}.", answer(facts.imported)),
            format!("Loaded in the tests: {}.", answer(facts.loaded_in_tests)),
            format!("For development only: {}.", if facts.development_only { "yes" } else { "no" }),
        ];
        Some((sentences, facts.import_site.as_ref().map(quoted)))
    }
}

impl Advised<'_> {
    /// Our own sentences, which follow the advisory's id.
    pub fn description(&self, entry: &Entry) -> String {
        let facts = self.facts;
        let mut sentences = Vec::new();
        if !facts.aliases.is_empty() {
            let aliases: Vec<&str> = facts.aliases.iter().map(|alias| alias.as_str()).collect();
            sentences.push(format!("Also {}.", listed(&aliases, MAX_ALIASES)));
        }
        sentences.push(format!("Severity: {}.", if entry.is_about_flaws() { self.severity() } else { "malware" }));
        if self.finding.level != entry.lead.level {
            sentences.push(format!("Level: {}.", self.finding.level));
        }
        if self.finding.rule != entry.lead.rule {
            sentences.extend(super::summary::changed_level(self.finding));
        }
        if entry.advisories.len() > 1 {
            sentences.push(facts.fixed.as_ref().map_or("No fix is known.".into(), |it| format!("Fixed in {it}.")));
        }
        if entry.is_about_flaws() {
            let called = if facts.called == Usage::No { "not by the project's own code" } else { answer(facts.called) };
            sentences.push(format!("Named function called: {called}."));
        }
        sentences.join(" ")
    }

    pub fn severity(&self) -> &'static str {
        self.facts.severity.map_or("not rated", |rating| rating.as_str())
    }

    /// The function that is or may be called, and the line that calls it.
    pub fn call(&self) -> Option<Untrusted> {
        let (function, site) = self.facts.function.as_ref().zip(self.facts.call_site.as_ref())?;
        Some(Untrusted::new(format!("{} at {}", function.expose(), quoted(site).expose())))
    }
}

fn answer(usage: Usage) -> &'static str {
    match usage {
        Usage::Yes => "yes",
        Usage::Possibly => "possibly",
        Usage::NotKnown => "not known",
        Usage::No => "no",
    }
}

fn quoted(Site { path, line, snippet, .. }: &Site) -> Untrusted {
    Untrusted::new(format!("{}:{line}: {}", path.expose(), snippet.expose().trim()))
}
