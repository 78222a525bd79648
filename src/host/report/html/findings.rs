//! Each finding as a story: how the code came in, which processes acted, and what they did in which order.

use maud::{Markup, html};

use super::{filters, foreign, sentence, tags};
use crate::common::domain::{Baseline, Evidence, Level, Phase, Process, Report, Untrusted, printable};
use crate::common::rules;
use crate::host::report::entries::{Advised, Entry, entries};
use crate::host::report::summary;

/// The rest start closed, which keeps a long page quick.
const OPEN: usize = 5;
/// Above the longest chain that the hands send. A stored report may have any.
const MAX_DEPTH: usize = 64;
const CHOICES: [(&str, &str); 7] = [
    ("error", "errors"),
    ("warning", "warnings"),
    ("note", "notes"),
    ("seen", "seen to happen"),
    ("read", "found by reading"),
    ("waived", "waived"),
    ("old", "in the base too"),
];

pub fn render(report: &Report) -> Markup {
    html! {
        @if report.findings.is_empty() { p { "There are none." } } @else { (filters("findings", &CHOICES)) }
        @for (at, one) in entries(&report.findings).iter().enumerate() { (entry(report, one, at)) "\n" }
        @if summary::idle_waivers(report).next().is_some() {
            h3 { "Waivers that did not apply" }
            ul { @for (complaint, waiver) in summary::idle_waivers(report) { li { (complaint) " " (foreign(&waiver)) } } }
        }
    }
}

fn entry(report: &Report, entry: &Entry, at: usize) -> Markup {
    let (finding, is_single) = (entry.lead, entry.advisories.is_empty());
    let (waiver, is_old) = (summary::waiver(report, finding), finding.baseline == Some(Baseline::Unchanged));
    let (is_read, level, rule) = (finding.phase == Phase::Scan, finding.level.as_str(), rules::find(&finding.rule));
    let tags = tags([
        (level, finding.counts()),
        ("seen", !is_read),
        ("read", is_read),
        ("waived", waiver.is_some()),
        ("old", is_old),
    ]);
    let (evidence, snippet) = (&finding.evidence, finding.site.snippet.trimmed());
    let untold =
        entry.details().filter(|it| !evidence.timeline.iter().any(|moment| moment.detail.as_ref() == Some(it)));
    let untold: Vec<&Untrusted> = untold.collect();
    html! {
        details.finding id={ "finding-" (at + 1) } data-tags=(tags) open[at < OPEN && finding.counts() && finding.level > Level::Note] {
            summary {
                span class={ "badge " (if finding.counts() { level } else { "" }) } {
                    @if waiver.is_some() { "waived " } (level) @if is_old { ", in the base too" }
                }
                " " (sentence(&entry.message()))
            }
            dl {
                @if let Some(waiver) = waiver.as_ref().filter(|_| is_single) { dt { "Waived" } dd { (foreign(waiver)) } }
                @if let Some(words) = summary::changed_level(finding) { dt { "Level" } dd { (words) } }
                @if let Some(rule) = rule {
                    dt { "Why it matters" } dd { (sentence(&rule.reason)) }
                    dt { "What to do" } dd { (sentence(&rule.fix)) }
                }
                dt { "Where" }
                dd { (foreign(&finding.site.path)) " line " (finding.site.line) @if !snippet.is_empty() { p { (foreign(&snippet)) } } }
                @if !finding.dependency_path.is_empty() {
                    dt { "Came in through" }
                    dd { ol.path { li { "the target" } @for package in &finding.dependency_path { li { (package) } } } }
                }
                @if let Some(candidates) = summary::candidates(finding) { dt { "Candidates" } dd { (candidates) } }
                @if !evidence.chain.is_empty() { dt { "Processes" } dd { (tree(&chains(evidence))) } }
                @if !evidence.timeline.is_empty() { dt { "Timeline" } dd { (timeline(evidence)) } }
                @if !untold.is_empty() { dt { "Evidence" } dd { @for detail in untold { p { (foreign(detail)) } } } }
                @if let Some((mark, words)) = summary::opinion(finding) { dt { "Model" } dd { (mark) ": " (foreign(words)) } }
                @for line in summary::allowances(finding) { dt { "To allow" } dd { (foreign(&line)) } }
                @if let Some(sentences) = entry.upgrade() { dt { "Upgrade" } dd { (sentence(&sentences)) } }
                @if let Some((sentences, import)) = entry.usage() {
                    dt { "Use" } dd { (sentences.join(" ")) @if let Some(line) = import { p { (foreign(&line)) } } }
                }
                @for advised in &entry.advisories { dt { "Advisory" } dd { (advisory(report, entry, advised)) } }
                dt { @if is_single { "Rule and id" } @else { "Rule" } }
                dd.quiet {
                    code { (printable(&finding.rule)) } @if is_single { ", " code { (printable(&finding.id)) } }
                    @if let Some(digest) = &finding.digest { p { "in the artifact " code { (printable(digest)) } } }
                }
            }
        }
    }
}

fn advisory(report: &Report, entry: &Entry, advised: &Advised) -> Markup {
    let Advised { finding, facts } = advised;
    html! {
        a href=(facts.link()) rel="noreferrer" { (facts.id) } ". " (advised.description(entry))
        @if !facts.summary.is_empty() { p { (foreign(&facts.summary)) } }
        @if let Some(call) = advised.call() { p { "The call: " (foreign(&call)) } }
        @if let Some(waiver) = summary::waiver(report, finding) { p { "Waived " (foreign(&waiver)) } }
        p.quiet { "Id " code { (printable(&finding.id)) } }
    }
}

/// Each chain of processes, with the number of the step that its last one took.
fn chains(evidence: &Evidence) -> Vec<(&[Process], Option<usize>)> {
    let steps = evidence.timeline.iter().zip(1..).map(|(moment, number)| {
        (if moment.chain.is_empty() { &evidence.chain[..] } else { &moment.chain }, Some(number))
    });
    steps
        .chain([(&evidence.chain[..], None)])
        .map(|(chain, step)| (&chain[..chain.len().min(MAX_DEPTH)], step))
        .collect()
}

/// Chains that start alike share a branch.
fn tree(chains: &[(&[Process], Option<usize>)]) -> Markup {
    let mut roots: Vec<&Process> = Vec::new();
    for root in chains.iter().filter_map(|(chain, _)| chain.first()) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    let below = |root| {
        chains
            .iter()
            .filter(|(chain, _)| chain.first() == Some(root))
            .map(|(chain, step)| (&chain[1..], *step))
            .collect::<Vec<_>>()
    };
    html! {
        @if !roots.is_empty() {
            ul.tree { @for root in roots {
                @let below = below(root);
                li {
                    (foreign(&summary::command_line(root)))
                    @for step in below.iter().filter_map(|(rest, step)| if rest.is_empty() { *step } else { None }) { " " span.step title="Its step in the timeline" { (step) } }
                    (tree(&below))
                }
            } }
        }
    }
}

fn timeline(evidence: &Evidence) -> Markup {
    html! {
        ol.timeline { @for (moment, number) in evidence.timeline.iter().zip(1..) {
            li {
                span.step { (number) }
                span.time { (format!("{}.{:03} s", moment.milliseconds / 1000, moment.milliseconds % 1000)) }
                span { (sentence(&moment.deed)) @if let Some(detail) = &moment.detail { " " (foreign(detail)) } }
            }
        } }
    }
}
