//! What was reviewed, within which boundary, and what was and was not covered.

use maud::{Markup, html};

use super::{capability_lines, foreign, quoted, sentence};
use crate::common::domain::{Gap, Isolation, Report, Reviewed, Untrusted, counted, listed, printable};
use crate::host::report::gaps::{GapEntry, Gaps, gaps};
use crate::host::report::{changes, covered, summary};

const LISTED: usize = 8;

pub fn render(report: &Report) -> Markup {
    html! {
        div.pair {
            section {
                h3 { "What was not covered" }
                (not_covered(report))
                h3 { "What was reviewed" }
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
            section { h3 { "What was covered" } (what_was_covered(report)) }
        }
    }
}

fn not_covered(report: &Report) -> Markup {
    let (Gaps { major, minor }, caveats) = (gaps(report), report.coverage.caveats());
    let (first, more) = major.split_at(major.len().min(LISTED));
    let list = |entries: &[GapEntry]| html! { ul.gaps { @for one in entries { (gap(report, one)) } } };
    html! {
        @if !caveats.is_empty() { p { "In short, " (listed(&caveats, caveats.len())) "." } }
        @else if major.is_empty() { p { "No step failed, was skipped or was cut off." } }
        (list(first))
        @if !more.is_empty() { details.printed { summary { (counted(more.len(), "more gap")) } (list(more)) } }
        @if !minor.is_empty() {
            details.printed { summary { (counted(minor.len(), "minor gap")) ", of kinds that most projects have" } (list(&minor)) }
        }
    }
}

pub fn reviewed(label: &str, Reviewed { name, commit, working_files, digest, selection, .. }: &Reviewed) -> Markup {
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

fn what_was_covered(report: &Report) -> Markup {
    let (units, source) = (&report.coverage.units, report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref()));
    html! {
        dl {
            @for (name, words) in covered::rows(report).into_iter().chain(summary::agent(report)) { dt { (name) } dd { (words) } }
            @if let Some(source) = covered::advisory_source(report) { dt { "Advisories" } dd { "from " (foreign(&source)) } }
            @if let Some(source) = source { dt { "Source" } dd { "compared with " (foreign(source)) } }
            @if !summary::is_static(report) {
                @for unit in units.iter().take(LISTED) { dt { "Project" } dd { (foreign(&unit.manifest)) ": " (summary::steps(unit)) } }
                @if units.len() > LISTED { dt { "More" } dd { a href="#steps" { (counted(units.len() - LISTED, "further project")) } } }
            }
            @for words in report.comparison.iter().flat_map(changes::left_out) { dt { "Base" } dd { (words) } }
            @for (name, lines) in covered::capabilities(report) { @if !lines.is_empty() { dt { (name) } dd { (capability_lines(&lines)) } } }
        }
    }
}

fn gap(report: &Report, entry: &GapEntry) -> Markup {
    let lead = entry.lead;
    html! {
        li {
            span.badge.warning[lead.required] { (lead.step) @if lead.required { ", required" } } " " (sentence(&entry.message()))
            @if let Some(manifests) = entry.manifests(report) { " In " (foreign(&manifests)) "." }
            @if !entry.others.is_empty() || !lead.detail.is_empty() {
                details.printed[lead.required] {
                    summary { "Details" }
                    @for one in entry.all() {
                        @if !entry.others.is_empty() { p { (whose(report, one)) } }
                        @if !one.detail.is_empty() { (quoted("From the reviewed code or its tools", &one.detail)) }
                    }
                }
            }
        }
    }
}

/// What tells a gap from the others of its entry.
fn whose(report: &Report, gap: &Gap) -> Markup {
    let unit = gap.unit.and_then(|unit| report.coverage.units.get(usize::from(unit)));
    html! {
        @match &gap.package { Some(package) => (package), None => "The target" }
        @if let Some(unit) = unit { " in " (foreign(&unit.manifest)) }
    }
}
