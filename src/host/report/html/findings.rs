//! Each finding as a story: how the code came in, which processes acted, and what they did in which order.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{Choices, filters, foreign, sentence, tags};
use crate::common::domain::{
    Baseline, Evidence, Finding, Level, Phase, Process, Report, Untrusted, Waiver, WaiverState, printable,
};
use crate::common::rules;
use crate::host::report::entries::{Advised, Entry};
use crate::host::report::summary;
use crate::host::report::waivers::{self, IdleWaiver};

/// The rest start closed, which keeps a long page quick.
const OPEN: usize = 5;
/// Above the longest chain that the hands send. A stored report may have any.
const MAX_DEPTH: usize = 64;
const CHOICES: [Choices; 3] = [
    Choices {
        title: "Level",
        tags: &[("error", "errors"), ("warning", "warnings"), ("note", "notes"), ("waived", "waived")],
    },
    Choices { title: "Against the base", tags: &[("new", "new"), ("old", "in the base too")] },
    Choices { title: "Evidence", tags: &[("seen", "seen to happen"), ("read", "found by reading")] },
];

pub fn render(report: &Report, entries: &[Entry]) -> Markup {
    let idle = waivers::idle(report);
    html! {
        @if entries.is_empty() { p { "There are none." } } @else { (filters("findings", &CHOICES)) }
        @for (at, one) in entries.iter().enumerate() { (entry(report, one, at, &idle)) "\n" }
        @if !idle.is_empty() {
            h3 { "Waivers that did not apply" }
            ul.idle { @for one in &idle { (idle_waiver(one, entries)) } }
        }
    }
}

fn entry(report: &Report, entry: &Entry, at: usize, idle: &[IdleWaiver]) -> Markup {
    let finding = entry.lead;
    let (is_waived, is_old) = (finding.waiver.is_some(), finding.baseline == Some(Baseline::Unchanged));
    let is_new = finding.baseline == Some(Baseline::New);
    let (is_read, level) = (finding.phase == Phase::Scan, finding.level.as_str());
    let tags = tags([
        (level, !is_waived),
        ("waived", is_waived),
        ("new", is_new),
        ("old", is_old),
        ("seen", !is_read),
        ("read", is_read),
    ]);
    let findings = entry.findings();
    let blamed = findings.iter().flat_map(|finding| finding.package.iter().chain(&finding.candidates));
    let names = Vec::from_iter(BTreeSet::from_iter(blamed.map(|package| package.name.as_str()))).join(" ");
    let lapsed =
        idle.iter().filter(|it| findings.iter().any(|finding| finding.id == it.waiver.finding && finding.counts()));
    let is_open = at < OPEN && finding.counts() && finding.level > Level::Note && entry.repeats.is_empty();
    html! {
        details.finding.printed id={ "finding-" (at + 1) } data-tags=(tags) data-names=(names) open[is_open] {
            summary {
                span class={ "badge " (if finding.counts() { level } else { "" }) } {
                    @if is_waived { "waived " } (level) @if is_old { ", in the base too" }
                }
                @if is_new { " " span.new { "new" } }
                " " (sentence(&entry.message()))
                @if entry.repeats.is_empty() { " " span.place { (foreign(&summary::place(finding))) } }
            }
            dl {
                @if let Some(waiver) = report.waiver_of(finding).filter(|_| entry.advisories.is_empty()) { dt { "Waived" } dd { (terms(waiver)) } }
                @for one in lapsed { dt { "Earlier waiver" } dd { p { (one.complaint) } (terms(one.waiver)) } }
                @if let Some(words) = summary::changed_level(finding) { dt { "Level" } dd.advice { (words) } }
                @if let Some(rule) = rules::find(&finding.rule) { dt { "Why it matters" } dd.advice { (sentence(&rule.reason)) } }
                @if let Some(advice) = summary::advice(finding) { dt { "What to do" } dd.advice { (sentence(advice)) } }
                @if entry.repeats.is_empty() { (story(report, entry)) } @else { (repeats(entry)) }
            }
        }
    }
}

fn story(report: &Report, entry: &Entry) -> Markup {
    let (finding, is_single) = (entry.lead, entry.advisories.is_empty());
    let (evidence, snippet) = (&finding.evidence, finding.site.snippet.trimmed());
    let untold =
        entry.details().filter(|it| !evidence.timeline.iter().any(|moment| moment.detail.as_ref() == Some(it)));
    let untold: Vec<&Untrusted> = untold.collect();
    html! {
        dt { "Where" }
        dd { (foreign(&finding.site.path)) " line " (finding.site.line) @if !snippet.is_empty() { p { (foreign(&snippet)) } } }
        @if !finding.dependency_path.is_empty() {
            dt { "Came in through" }
            dd { (dependency_path(finding)) }
        }
        @if let Some(candidates) = summary::candidates(finding) { dt { "Candidates" } dd { (candidates) } }
        @if !evidence.chain.is_empty() { dt { "Processes" } dd { (tree(&chains(evidence))) } }
        @if !evidence.timeline.is_empty() { dt { "Timeline" } dd { (timeline(evidence)) } }
        @if !untold.is_empty() { dt { "Evidence" } dd { @for detail in untold { p { (foreign(detail)) } } } }
        @if let Some((mark, words)) = summary::opinion(finding) { dt { "Model" } dd { (mark) ": " (foreign(words)) } }
        @for line in summary::allowances(finding) { dt { "To allow" } dd { (foreign(&line)) } }
        @if let Some(sentences) = entry.upgrade() { dt { "Upgrade" } dd.advice { (sentence(&sentences)) } }
        @if let Some((sentences, import)) = entry.usage() {
            dt { "Use" } dd { span.advice { (sentences.join(" ")) } @if let Some(line) = import { p { (foreign(&line)) } } }
        }
        @for advised in &entry.advisories { dt { "Advisory" } dd { (advisory(report, entry, advised)) } }
        dt { "Rule" } dd.quiet { code { (printable(&finding.rule)) } }
        @if is_single { dt { "For a waiver" } dd { (id_and_digest(finding)) } }
    }
}

fn repeats(entry: &Entry) -> Markup {
    html! {
        dt { "Where" }
        dd {
            ul.repeats { @for finding in &entry.repeats {
                @let snippet = finding.site.snippet.trimmed();
                li {
                    (sentence(&finding.message)) " " (foreign(&summary::place(finding)))
                    @if finding.evidence.details.is_empty() && !snippet.is_empty() { p { (foreign(&snippet)) } }
                    @for detail in &finding.evidence.details { p { (foreign(detail)) } }
                    @if finding.dependency_path.len() > 1 { (dependency_path(finding)) }
                    (id_and_digest(finding))
                }
            } }
        }
        dt { "Rule" } dd.quiet { code { (printable(&entry.lead.rule)) } }
    }
}

fn dependency_path(finding: &Finding) -> Markup {
    html! { ol.path { li.advice { "the target" } @for package in &finding.dependency_path { li { (package) } } } }
}

fn id_and_digest(finding: &Finding) -> Markup {
    html! {
        p.quiet {
            "Id " code { (printable(&finding.id)) }
            @if let Some(digest) = &finding.digest { ", digest " code { (printable(digest)) } }
        }
    }
}

fn advisory(report: &Report, entry: &Entry, advised: &Advised) -> Markup {
    let Advised { finding, facts } = advised;
    html! {
        a href=(facts.link()) rel="noreferrer" { (facts.id) } ". " (advised.description(entry))
        @if !facts.summary.is_empty() { p { (foreign(&facts.summary)) } }
        @if let Some(call) = advised.call() { p { "The call: " (foreign(&call)) } }
        @if let Some(waiver) = report.waiver_of(finding) { (terms(waiver)) }
        (id_and_digest(finding))
    }
}

/// Who, until when and why. The name and the reason are the operator's words, so they are escaped but not marked as foreign.
fn terms(waiver: &Waiver) -> Markup {
    let Waiver { by, expires, reason, scope, state, .. } = waiver;
    let until = if *state == WaiverState::Expired { ", and expired after " } else { ", until " };
    html! {
        p.terms {
            @match by {
                Some(by) => { @if waiver.is_approval() { "Approved by " } @else { "Waived by " } strong { bdi { (by.printable()) } } },
                None => "Waived in the policy, which names nobody for it",
            }
            (until) strong { (printable(expires)) }
            @if let Some(scope) = scope { ", for every " code { (scope.printable()) } }
            ". The reason: " q { bdi { (reason.printable()) } }
        }
    }
}

fn idle_waiver(IdleWaiver { waiver, complaint, finding }: &IdleWaiver, entries: &[Entry]) -> Markup {
    let place = entries.iter().position(|entry| entry.findings().iter().any(|it| it.id == waiver.finding));
    html! {
        li {
            (complaint)
            @match finding.zip(place) {
                Some((finding, at)) => p { "Its finding: " a href={ "#finding-" (at + 1) } { (sentence(&finding.message)) } },
                None => p { "This review has no finding with its id, " code { (printable(&waiver.finding)) } "." },
            }
            (terms(waiver))
        }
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
