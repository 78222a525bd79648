//! What someone who signs the review must know: the verdict, of what, within which walls, and what was left out.

use maud::{Markup, html};

use super::{foreign, quoted, sentence};
use crate::common::domain::{Gap, Isolation, Level, Report, Reviewed, Untrusted, Verdict, counted, listed, printable};
use crate::host::report::entries::entries;
use crate::host::report::{changes, summary};

const LEADING_FINDINGS: usize = 3;
const LISTED: usize = 8;

pub fn render(report: &Report) -> Markup {
    let (tone, title, advice) = plain_words(report);
    let entries = entries(&report.findings);
    let failing = entries.iter().enumerate().filter(|(_, it)| it.lead.counts() && report.fail_on.takes(it.lead.level));
    let (gaps, caveats) = (&report.coverage.gaps, report.coverage.caveats());
    let (first, more) = gaps.split_at(gaps.len().min(LISTED));
    html! {
        section class={ "verdict " (tone) } {
            h1 { (title) }
            @if report.verdict == Verdict::Pass && !caveats.is_empty() {
                p { strong { "It was not checked in full: " (listed(&caveats, caveats.len())) "." } }
            }
            p { (advice) }
            ul { @for (at, entry) in failing.take(LEADING_FINDINGS) { li { a href={ "#finding-" (at + 1) } { (sentence(&entry.message())) } } } }
            p.tally { (report.headline()) }
        }
        div.pair {
            section {
                h2 { "What was reviewed" }
                dl {
                    (reviewed("Target", &report.target))
                    @if let Some(comparison) = &report.comparison { (reviewed("Against", &comparison.base)) }
                    dt { "Boundary" }
                    dd {
                        (boundary(report))
                        p.quiet { (summary::boundary(report)) }
                        @for (label, text) in summary::boundary_details(report) { p.quiet { (label) ": " (foreign(&text)) } }
                    }
                    dt { "When" }
                    dd { (summary::when(&report.started)) ", in " (summary::seconds(report.milliseconds)) ", by fumehood " (printable(&report.tool_version)) }
                    dt { "Fails on" }
                    dd { (report.fail_on) }
                    dt { "Audit log" }
                    dd { "The review's last entry has the hash " code { (printable(&report.audit_head)) } }
                }
            }
            section {
                h2 { "What was covered" }
                (covered(report))
                h2 { "What was not covered" }
                @if !caveats.is_empty() { p { "In short, " (listed(&caveats, caveats.len())) "." } }
                @else if gaps.is_empty() { p { "No step failed, was skipped or was cut off." } }
                ul.gaps { @for one in first { (gap(report, one)) } }
                @if !more.is_empty() {
                    details { summary { (counted(more.len(), "more gap")) } ul.gaps { @for one in more { (gap(report, one)) } } }
                }
            }
        }
    }
}

/// The tone, the verdict, and what follows from it.
fn plain_words(report: &Report) -> (&'static str, &'static str, &'static str) {
    let has_run = !report.coverage.units.is_empty() && !summary::is_static(report);
    match report.verdict {
        Verdict::Fail => (
            "error",
            "This code failed the review",
            "Do not merge, install or run it until someone has explained what was found.",
        ),
        Verdict::Incomplete => (
            "warning",
            "The review did not finish",
            "This is not a pass. A required step did not happen, so the code may do things that nobody has seen.",
        ),
        Verdict::Pass if report.count(Level::Error) > 0 => (
            "warning",
            "This code has errors, which were set not to fail the review",
            "Do not merge, install or run it until someone has explained what was found.",
        ),
        Verdict::Pass if summary::is_clean(report) => (
            "pass",
            "This code passed the review",
            "Nothing was found that fails it. That is evidence, not proof: code can wait for a condition that the review did not meet.",
        ),
        Verdict::Pass if has_run || (summary::is_unaffected(report) && !summary::is_static(report)) => (
            "warning",
            "This code passed, with gaps",
            "Nothing that fails it was found in the part that was checked. The rest may do things that nobody has seen.",
        ),
        Verdict::Pass => (
            "warning",
            "This code passed a reading, but was not built",
            "Nothing that fails it was found in its text. What it does when it is built and used was not seen.",
        ),
    }
}

fn reviewed(label: &str, Reviewed { name, commit, working_files, digest, selection, .. }: &Reviewed) -> Markup {
    let globs = |globs: &[String]| html! { @for glob in globs { " " (foreign(&Untrusted::new(glob))) } };
    html! {
        dt { (label) }
        dd {
            (foreign(name))
            @if let Some(commit) = commit { p { @if *working_files { "Files as they stood, on top of commit " } @else { "Commit " } code { (commit) } } }
            @else if *working_files { p { "Files as they stood, in no commit" } }
            @if let Some(digest) = digest { p { "Digest " code { (printable(digest)) } } }
            @if !selection.paths.is_empty() { p { "Only" (globs(&selection.paths)) } }
            @if !selection.excluded.is_empty() { p { "Without" (globs(&selection.excluded)) } }
        }
    }
}

fn boundary(report: &Report) -> &'static str {
    match report.boundary.backend.isolation() {
        Isolation::VirtualMachine => "Disposable virtual machines, with fake credentials and no network",
        Isolation::Container => "Disposable containers, with fake credentials and no network",
        Isolation::Namespaces => "Disposable sandboxes on the host's kernel, with fake credentials and no network",
    }
}

fn covered(report: &Report) -> Markup {
    let (units, source) = (&report.coverage.units, report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref()));
    html! {
        dl {
            @for (name, words) in summary::scan(report).into_iter().chain(summary::agent(report)) { dt { (name) } dd { (words) } }
            @if let Some(source) = summary::advisory_source(report) { dt { "Advisories" } dd { "from " (foreign(&source)) } }
            @if let Some(source) = source { dt { "Source" } dd { "compared with " (foreign(source)) } }
            @if !summary::is_static(report) {
                @for unit in units.iter().take(LISTED) { dt { "Project" } dd { (foreign(&unit.manifest)) ": " (summary::steps(unit)) } }
                @if units.len() > LISTED { dt { "More" } dd { a href="#steps" { (counted(units.len() - LISTED, "further project")) } } }
            }
            @if let Some(comparison) = &report.comparison {
                dt { "Changes" }
                dd { (changes::overall(comparison).join(" ")) }
            }
        }
    }
}

fn gap(report: &Report, gap: &Gap) -> Markup {
    let unit = gap.unit.and_then(|unit| report.coverage.units.get(usize::from(unit)));
    html! {
        li {
            span.badge.warning[gap.required] { (gap.step) @if gap.required { ", required" } } " " (sentence(&gap.message))
            @if let Some(unit) = unit { " In " (foreign(&unit.manifest)) "." }
            @if !gap.detail.is_empty() { details open[gap.required] { summary { "Details" } (quoted("Foreign text", &gap.detail)) } }
        }
    }
}
