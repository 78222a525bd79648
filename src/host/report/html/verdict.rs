//! The top of the page, for a reader who is no engineer: the verdict, its reasons, and what has changed.

use std::collections::{BTreeSet, HashSet};

use maud::{Markup, html};

use super::{capability_lines, foreign, sentence};
use crate::common::domain::{
    Comparison, DecoyKind, Finding, Level, Outcome, Phase, Report, Step, Verdict, counted, listed,
};
use crate::common::rules::decoys;
use crate::host::report::entries::Entry;
use crate::host::report::gaps::gaps;
use crate::host::report::{changes, summary, waivers};

/// How many findings, and how many failed steps, the banner names.
const LEADING: usize = 3;
const NAMED_PACKAGES: usize = 6;
const NOTABLE_CHANGES: usize = 5;
const DO_NOT_USE: &str = "Do not merge, install or run it until someone has explained what was found.";

struct Banner {
    tone: &'static str,
    title: String,
    advice: &'static str,
}

/// `entries` are those of all the findings.
pub fn render(report: &Report, entries: &[Entry]) -> Markup {
    let Banner { tone, title, advice } = banner(report);
    let is_reason = |entry: &Entry| entry.lead.level == Level::Error || report.fail_on.takes(entry.lead.level);
    let shown = entries.iter().enumerate().filter(|(_, entry)| changes::is_shown(entry.lead));
    let mut reasons = Vec::from_iter(shown.filter(|(_, entry)| is_reason(entry)));
    // Waived findings are the story only where nothing else is.
    if reasons.iter().any(|(_, entry)| entry.lead.counts()) {
        reasons.retain(|(_, entry)| entry.lead.counts());
    }
    let (leading, rest) = reasons.split_at(reasons.len().min(LEADING));
    let caveats = report.coverage.caveats();
    html! {
        section class={ "verdict " (tone) } {
            h1 { (title) }
            p.subject {
                (foreign(&report.target.name))
                @if let Some(commit) = &report.target.commit {
                    @if report.target.working_files { ", as it stood on top of commit " } @else { " at commit " }
                    code { (&commit.as_str()[..12]) }
                }
            }
            p { strong { (advice) } }
            @if !leading.is_empty() {
                ul {
                    @for (at, entry) in leading {
                        li { @if entry.lead.waiver.is_some() { "Waived: " } a href={ "#finding-" (at + 1) } { (sentence(&entry.message())) } }
                    }
                    @if !rest.is_empty() { li { a href="#findings" { (further(leading, rest)) } } }
                }
            }
            @if let Some(words) = reassurance(report, reasons.iter().map(|(_, entry)| entry.lead)) { p { (words) } }
            (failed_steps(report))
            @if report.verdict == Verdict::Pass && !caveats.is_empty() {
                p { a href="#coverage" { "It was not checked in full" } ": " (listed(&caveats, caveats.len())) "." }
            }
            p.tally { (report.headline()) }
        }
        @if let Some(comparison) = &report.comparison { (what_changed(report, comparison)) }
    }
}

fn banner(report: &Report) -> Banner {
    let has_run = (!report.coverage.units.is_empty() || summary::is_unaffected(report)) && !summary::is_static(report);
    let waived_errors = waivers::count(report, Level::Error);
    let (tone, title, advice) = match report.verdict {
        Verdict::Fail => ("error", "This code failed the review".into(), DO_NOT_USE),
        Verdict::Incomplete => (
            "warning",
            "The review did not finish".into(),
            "This is not a pass. A required step did not happen, so the code may do things that nobody has seen.",
        ),
        Verdict::Pass if report.count(Level::Error) > 0 => {
            ("warning", "This code has errors, which were set not to fail the review".into(), DO_NOT_USE)
        }
        Verdict::Pass if waived_errors > 0 => (
            "warning",
            format!("This code passed, with {}", counted(waived_errors, "waived error")),
            "An error means stop, unless someone has accepted it. Each finding says who did, why, and until when.",
        ),
        Verdict::Pass if summary::is_clean(report) => (
            "pass",
            "This code passed the review".into(),
            "Nothing was found that fails it. That is evidence, not proof: code can wait for a condition that the review did not meet.",
        ),
        Verdict::Pass if has_run => (
            "warning",
            "This code passed, with gaps".into(),
            "Nothing that fails it was found in the part that was checked. The rest may do things that nobody has seen.",
        ),
        Verdict::Pass => (
            "warning",
            "This code passed a reading, but was not built".into(),
            "Nothing that fails it was found in its text. What it does when it is built and used was not seen.",
        ),
    };
    Banner { tone, title, advice }
}

/// How many more findings there are than the leading ones, and which further packages they blame.
fn further(leading: &[(usize, &Entry)], rest: &[(usize, &Entry)]) -> String {
    let blamed = |entries: &[(usize, &Entry)]| -> BTreeSet<String> {
        let findings = entries.iter().flat_map(|(_, entry)| entry.findings());
        findings.filter_map(|finding| Some(finding.package.as_ref()?.to_string())).collect()
    };
    let packages = Vec::from_iter(&blamed(rest) - &blamed(leading));
    let findings = counted(rest.iter().map(|(_, entry)| entry.finding_count()).sum(), "more finding");
    if packages.is_empty() {
        return format!("{findings}.");
    }
    format!(
        "{findings}, with {} to blame: {}.",
        counted(packages.len(), "more package"),
        listed(&packages, NAMED_PACKAGES)
    )
}

/// Tells a reader that what the code was seen to do has done no harm. `None` if all was found by reading.
fn reassurance<'a>(report: &Report, findings: impl Iterator<Item = &'a Finding>) -> Option<String> {
    let seen = Vec::from_iter(findings.filter(|finding| finding.phase != Phase::Scan));
    if seen.is_empty() {
        return None;
    }
    // A message names each decoy as the catalogue does.
    let is_named = |name: &str| seen.iter().any(|finding| finding.message.contains(&format!(" {name}")));
    let named = decoys::all().map(|(_, decoy)| decoy).filter(|decoy| is_named(&decoy.name));
    let fakes = Vec::from_iter(named.map(|decoy| format!("{} was a fake {}", decoy.name, plain_name(decoy.kind))));
    let mut words = "This happened in a sandbox, with fake credentials in place of yours".to_owned();
    if !fakes.is_empty() {
        words += &format!(": {}", listed(&fakes[..fakes.len().min(LEADING)], LEADING));
    }
    let has_downloaded = report.coverage.contacts.iter().any(|contact| contact.served);
    let exception =
        if has_downloaded { ", apart from its requests for the packages and downloads that you allow" } else { "" };
    Some(format!("{words}. Nothing left the sandbox{exception}."))
}

fn plain_name(kind: DecoyKind) -> &'static str {
    match kind {
        DecoyKind::Ssh => "login key",
        DecoyKind::Github => "GitHub login",
        DecoyKind::Registry => "key for publishing packages",
        DecoyKind::Cloud => "key to a cloud account",
        DecoyKind::Cluster => "key to a company's servers",
        DecoyKind::Wallet => "key to a cryptocurrency wallet",
        DecoyKind::Ai => "key to an AI service",
        DecoyKind::Personal => "personal secret",
    }
}

/// The required steps that did not happen, each with its first cause, and then the other steps that failed.
fn failed_steps(report: &Report) -> Markup {
    let mut lines = Vec::new();
    let mut required = Vec::from_iter(gaps(report).major.into_iter().filter(|entry| entry.lead.required));
    let mut told = HashSet::new();
    required.retain(|entry| told.insert((entry.lead.step, entry.lead.unit)));
    for entry in &required {
        lines.push(html! {
            a href="#coverage" { (activity(entry.lead.step)) " did not finish" }
            @if let Some(manifests) = entry.manifests(report) { " in " (foreign(&manifests)) }
            ". " (sentence(&entry.message()))
        });
    }
    for (unit, at) in report.coverage.units.iter().zip(0..=u16::MAX) {
        let is_told = |step| told.contains(&(step, Some(at)));
        for run in unit.steps.iter().filter(|run| matches!(run.outcome, Outcome::Failed(_)) && !is_told(run.step)) {
            lines.push(
                html! { a href="#steps" { (activity(run.step)) " failed" } " in " (foreign(&unit.manifest)) "." },
            );
        }
    }
    html! {
        @if !lines.is_empty() {
            ul.failed {
                @for line in lines.iter().take(LEADING) { li { (line) } }
                @if lines.len() > LEADING { li { a href="#coverage" { (counted(lines.len() - LEADING, "more step")) " did not go through." } } }
            }
        }
    }
}

/// A step as the subject of a sentence.
fn activity(step: Step) -> String {
    match step {
        Step::Fetch => "Fetching the dependencies".into(),
        Step::Hooks => "Running the install scripts".into(),
        Step::Build => "Building the code".into(),
        Step::Tests => "Running the tests".into(),
        Step::Probes => "Loading and calling the code".into(),
        Step::Scan | Step::Files => "Reading the code".into(),
        Step::Advisories => "Looking up known vulnerabilities".into(),
        other => format!("The {other} step"),
    }
}

fn what_changed(report: &Report, comparison: &Comparison) -> Markup {
    let notable = Vec::from_iter(comparison.packages.iter().filter(|change| changes::is_notable(change)));
    html! {
        section #changes {
            h2 { "What changed against " (foreign(&changes::base(comparison))) }
            @for words in changes::overall(comparison) { p { (sentence(&words)) } }
            @if !notable.is_empty() {
                ul {
                    @for change in notable.iter().take(NOTABLE_CHANGES) {
                        li { (sentence(&changes::sentence(change))) div.quiet { (capability_lines(&changes::gained_places(report, change))) } }
                    }
                    @if notable.len() > NOTABLE_CHANGES { li { a href="#packages" { (counted(notable.len() - NOTABLE_CHANGES, "more package")) " with something new." } } }
                }
            }
        }
    }
}
