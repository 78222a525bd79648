//! The report as Markdown. Foreign text stands only in code spans, where it cannot link, mention or embed.

use super::span::{
    prose, {self},
};
use super::{changes, summary};
use crate::common::domain::{ACCEPT, Finding, Gap, Report, UnitCoverage, Untrusted, counted};
use crate::common::rules;

const MAX_BLOCKS: usize = 50;
const MAX_SPANS: usize = 12;
const QUOTED_LINES: usize = 6;
// In bytes. Together with the first and last lines, the lists fit into the 65,535 of a comment.
const FOR_FINDINGS: usize = 32_000;
const FOR_LIST: usize = 6_000;
const FOR_SHORT_LIST: usize = 2_000;

/// `declined` is there for a pull request.
pub fn render(report: &Report, declined: Option<&[String]>) -> String {
    let (word, sentence) = summary::verdict(report);
    let findings = changes::shown(report).into_iter().map(|one| finding(report, one, declined.is_some()));
    let waivers = summary::idle_waivers(report).map(|(complaint, waiver)| format!("- {complaint} {}\n", code(&waiver)));
    let against = report.comparison.iter().map(|comparison| {
        let sentences = changes::sentences(report, comparison);
        section(&format!("Against {}", code(&changes::base(comparison))), fitted(bullets(&sentences), FOR_LIST, "line"))
    });
    [
        format!("## fumehood: {word}\n\n"),
        format!("Reviewed {} ({}): {sentence}.\n", code(&report.target.name), summary::circumstances(report)),
        fitted(findings, FOR_FINDINGS, "finding"),
        section("Waivers that did not apply", fitted(waivers, FOR_SHORT_LIST, "waiver")),
        section(
            "Comments that accepted nothing",
            fitted(bullets(declined.unwrap_or_default()), FOR_SHORT_LIST, "comment"),
        ),
        against.collect(),
        section("Covered", covered(report)),
        section("Not covered", fitted(report.coverage.gaps.iter().map(gap), FOR_LIST, "gap")),
    ]
    .concat()
}

fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("\n### {title}\n\n{body}") }
}

fn bullets(sentences: &[String]) -> impl Iterator<Item = String> {
    sentences.iter().map(|sentence| format!("- {}\n", prose(sentence)))
}

/// The first blocks that fit, and how many more there are.
fn fitted(mut blocks: impl Iterator<Item = String>, bytes: usize, noun: &str) -> String {
    let mut text = String::new();
    for (at, block) in blocks.by_ref().enumerate() {
        if at == MAX_BLOCKS || text.len() + block.len() > bytes {
            let more = counted(1 + blocks.count(), &format!("more {noun}"));
            return format!("{text}\nThere is no room here for {more}.\n\n");
        }
        text += &block;
    }
    text
}

fn covered(report: &Report) -> String {
    let row = |(name, sentence): (&str, String)| format!("- {name}: {sentence}\n");
    let source = report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref());
    let advisories = summary::advisory_source(report).map(|it| ("advisories", format!("from {}", code(&it))));
    let read = summary::scan(report)
        .into_iter()
        .chain(advisories)
        .chain(source.map(|it| ("source", format!("compared with {}", code(it)))));
    let details =
        summary::boundary_details(report).into_iter().map(|(label, text)| format!("  - {label}: {}\n", code(&text)));
    let rest = summary::agent(report).into_iter().chain([("Boundary", summary::boundary(report))]);
    [
        fitted(read.map(row), FOR_SHORT_LIST, "line"),
        fitted(report.coverage.units.iter().map(unit), FOR_LIST, "unit"),
        fitted(rest.map(row).chain(details), FOR_SHORT_LIST, "line"),
    ]
    .concat()
}

fn unit(unit: &UnitCoverage) -> String {
    let notices = unit.notices.iter().map(|notice| notice.message().to_owned());
    let below = summary::probes(unit).map(|sentence| prose(&sentence)).into_iter().chain(notices);
    let below: String = below.map(|line| format!("  - {line}\n")).collect();
    format!("- {} {}: {}\n{below}", unit.ecosystem, code(&unit.manifest), summary::steps(unit))
}

fn gap(gap: &Gap) -> String {
    let lines = summary::last_lines(&gap.detail, QUOTED_LINES);
    let quoted: String = lines.iter().map(|line| format!("  - {}\n", code(line))).collect();
    format!("- **{}{}:** {}\n{quoted}", gap.step, if gap.required { ", required" } else { "" }, prose(&gap.message))
}

fn finding(report: &Report, finding: &Finding, can_be_accepted: bool) -> String {
    let spans = |texts: &mut dyn Iterator<Item = Untrusted>, between| {
        texts.take(MAX_SPANS).map(|text| code(&text)).collect::<Vec<_>>().join(between)
    };
    let snippet = finding.site.snippet.trimmed();
    let opinion = summary::opinion(finding);
    let fails = finding.counts() && report.fail_on.takes(finding.level);
    let acceptance = if can_be_accepted && fails { finding.acceptance(report.target.commit.as_ref()) } else { None };
    let rows = [
        ("Where", Some(format!("{} line {} {}", code(&finding.site.path), finding.site.line, code(&snippet)))),
        ("Through", summary::dependency_path(finding).map(|path| code(&Untrusted::verbatim(path)))),
        ("Candidates", summary::candidates(finding).map(|names| code(&Untrusted::verbatim(names)))),
        ("Processes", Some(spans(&mut finding.evidence.chain.iter().map(summary::command_line), " then "))),
        ("Seen", Some(spans(&mut finding.evidence.details.iter().cloned(), ", "))),
        (opinion.as_ref().map_or("", |(mark, _)| mark), opinion.as_ref().map(|(_, words)| code(words))),
        ("What to do", rules::find(&finding.rule).map(|rule| rule.fix.clone())),
        ("To allow", Some(spans(&mut summary::allowances(finding), ", "))),
        ("Waived", summary::waiver(report, finding).as_ref().map(code)),
        (
            if can_be_accepted { "Id and digest for a waiver" } else { "Id and digest" },
            finding
                .digest
                .as_ref()
                .map(|digest| spans(&mut [&finding.id, digest].map(Untrusted::new).into_iter(), " ")),
        ),
        (
            "To accept, a maintainer comments",
            acceptance.map(|digest| span::code(&format!("{ACCEPT} {} {digest} REASON", finding.id))),
        ),
    ];
    let rows = rows
        .into_iter()
        .filter_map(|(name, text)| Some(format!("- {name}: {}\n", text.filter(|text| !text.is_empty())?)));
    let waived = if finding.waiver.is_some() { "waived " } else { "" };
    let title = format!("{waived}{}: {}", finding.level, span::code(&finding.rule));
    section(&title, format!("{}\n\n{}", prose(&finding.message), String::from_iter(rows)))
}

fn code(text: &Untrusted) -> String {
    span::code(text.expose())
}
