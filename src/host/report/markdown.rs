//! The report as Markdown. Foreign text stands only in code spans, where it cannot link, mention or embed.

use super::covered::{self, CapabilityLine};
use super::entries::{Advised, Entry, entries};
use super::gaps::{GapEntry, Gaps, gaps};
use super::span::{self, prose};
use super::{changes, summary, waivers};
use crate::common::domain::{ACCEPT, Comparison, Finding, Report, UnitCoverage, Untrusted, counted, listed};

const MAX_BLOCKS: usize = 50;
const MAX_SPANS: usize = 12;
const QUOTED_LINES: usize = 6;
// In bytes. Together with a comment's own lines, the lists fit into the 65,535 that it may have.
const FOR_FINDINGS: usize = 24_000;
const FOR_LIST: usize = 6_000;
const FOR_SHORT_LIST: usize = 2_000;
/// The part of `FOR_FINDINGS` that the packages share for their advisories in full.
const FOR_ADVISORIES: usize = 16_000;
/// The part of `FOR_FINDINGS` that one folded entry may take.
const FOR_REPEATS: usize = 4_000;
const FOR_FAILING_REPEATS: usize = 20_000;
/// How many further advisories of a package are given by their id alone.
const MAX_BARE_IDS: usize = 100;

pub fn render(report: &Report) -> String {
    heading(report) + &body(report, false)
}

/// The verdict, and what was reviewed.
pub fn heading(report: &Report) -> String {
    let (word, sentence) = summary::verdict(report);
    let (target, circumstances) = (code(&report.target.name), summary::circumstances(report));
    format!("## fumehood: {word}\n\nReviewed {target} ({circumstances}): {sentence}.\n")
}

/// All but the heading. In a pull request, a comment can accept a finding.
pub fn body(report: &Report, can_be_accepted: bool) -> String {
    let entries = entries(changes::shown(report));
    let share = FOR_ADVISORIES / entries.iter().filter(|it| !it.advisories.is_empty()).count().max(1);
    let findings = entries.iter().map(|one| (entry(report, one, can_be_accepted, share), one.finding_count()));
    let idle = waivers::idle(report);
    let idle = idle.iter().map(|it| format!("- {} {}\n", prose(&it.message()), code(&it.id_and_terms())));
    let Gaps { major, minor } = gaps(report);
    [
        fitted_groups(findings, FOR_FINDINGS, "finding"),
        section("Waivers that did not apply", fitted(idle, FOR_SHORT_LIST, "waiver")),
        report.comparison.iter().map(|comparison| against(report, comparison)).collect(),
        section("Covered", coverage(report)),
        section("Not covered", fitted(major.iter().map(gap), FOR_LIST, "gap")),
        section("Minor gaps", fitted(minor.iter().map(gap), FOR_SHORT_LIST, "gap")),
    ]
    .concat()
}

fn against(report: &Report, comparison: &Comparison) -> String {
    let mut blocks = Vec::from_iter(bullets(&changes::overall(comparison)));
    blocks.extend(bullets(&changes::not_shown(report, comparison)));
    for change in changes::compared(comparison).take(changes::MAX_PACKAGES) {
        let places = capabilities(&changes::gained_places(report, change));
        blocks.push(format!("- {}\n{places}", prose(&changes::sentence(change))));
    }
    section(&format!("Against {}", code(&changes::base(comparison))), fitted(blocks.into_iter(), FOR_LIST, "line"))
}

/// A list inside another.
fn capabilities(lines: &[CapabilityLine]) -> String {
    let line = |CapabilityLine { words, place }: &CapabilityLine| {
        let place = place.as_ref().map(|place| format!(" ({})", code(place))).unwrap_or_default();
        format!("  - {}{place}\n", prose(words))
    };
    lines.iter().map(line).collect()
}

pub fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("\n### {title}\n\n{body}") }
}

pub fn bullets(sentences: &[String]) -> impl Iterator<Item = String> {
    sentences.iter().map(|sentence| format!("- {}\n", prose(sentence)))
}

/// The first blocks that fit, and how many more there are.
pub fn fitted(blocks: impl Iterator<Item = String>, bytes: usize, noun: &str) -> String {
    fitted_groups(blocks.map(|block| (block, 1)), bytes, noun)
}

/// As [`fitted`], for blocks that each stand for some number of things.
fn fitted_groups(mut blocks: impl Iterator<Item = (String, usize)>, bytes: usize, noun: &str) -> String {
    let mut text = String::new();
    for (at, (block, count)) in blocks.by_ref().enumerate() {
        if at == MAX_BLOCKS || text.len() + block.len() > bytes {
            let more = counted(count + blocks.map(|(_, count)| count).sum::<usize>(), &format!("more {noun}"));
            return format!("{text}\nThere is no room here for {more}.\n\n");
        }
        text += &block;
    }
    text
}

fn coverage(report: &Report) -> String {
    let row = |(name, sentence): (&str, String)| format!("- {name}: {sentence}\n");
    let source = report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref());
    let advisories = covered::advisory_source(report).map(|it| ("advisories", format!("from {}", code(&it))));
    let read = covered::rows(report)
        .into_iter()
        .chain(advisories)
        .chain(source.map(|it| ("source", format!("compared with {}", code(it)))));
    let details =
        summary::boundary_details(report).into_iter().map(|(label, text)| format!("  - {label}: {}\n", code(&text)));
    let rest = summary::agent(report).into_iter().chain([("Boundary", summary::boundary(report))]);
    let abilities = covered::capabilities(report).into_iter().filter(|(_, lines)| !lines.is_empty());
    let abilities = abilities.map(|(name, lines)| format!("- {name}:\n{}", capabilities(&lines)));
    [
        fitted(read.map(row).chain(abilities), FOR_LIST / 2, "line"),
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

fn gap(entry: &GapEntry) -> String {
    let lines = entry.excerpt(QUOTED_LINES);
    let quoted: String = lines.iter().map(|line| format!("  - {}\n", code(line))).collect();
    let required = if entry.lead.required { ", required" } else { "" };
    format!("- **{}{required}:** {}\n{quoted}", entry.lead.step, prose(&entry.message()))
}

/// The rows of a list, each with its name. One without a text is left out.
type Rows<'a> = Vec<(&'a str, Option<String>)>;

/// `room` is in bytes, for its advisories.
fn entry(report: &Report, entry: &Entry, can_be_accepted: bool, room: usize) -> String {
    if !entry.repeats.is_empty() {
        return repeats(report, entry, can_be_accepted);
    }
    let finding = entry.lead;
    let snippet = finding.site.snippet.trimmed();
    let opinion = summary::opinion(finding);
    let usage = entry
        .usage()
        .map(|(sentences, import)| Vec::from_iter(sentences.into_iter().chain(import.as_ref().map(code))).join(" "));
    let mut rows: Rows = vec![
        ("Level", summary::changed_level(finding)),
        ("Where", Some(format!("{} line {} {}", code(&finding.site.path), finding.site.line, code(&snippet)))),
        ("Through", summary::dependency_path(finding).map(|path| code(&Untrusted::verbatim(path)))),
        ("Candidates", summary::candidates(finding).map(|names| code(&Untrusted::verbatim(names)))),
        ("Processes", Some(spans(finding.evidence.chain.iter().map(summary::command_line), " then "))),
        ("Seen", Some(spans(entry.details().cloned(), ", "))),
        (opinion.as_ref().map_or("", |(mark, _)| mark), opinion.as_ref().map(|(_, words)| code(words))),
        ("Upgrade", entry.upgrade().map(|sentences| prose(&sentences))),
        ("Use", usage),
        ("What to do", summary::advice(finding).map(String::from)),
        ("To allow", Some(spans(summary::allowances(finding), ", "))),
    ];
    if entry.advisories.is_empty() {
        rows.extend(decision(report, finding, can_be_accepted));
    }
    let waived = if finding.waiver.is_some() { "waived " } else { "" };
    let title = format!("{waived}{}: {}", finding.level, span::code(&finding.rule));
    let advisories = advisories(report, entry, can_be_accepted, room);
    section(&title, format!("{}\n\n{}{advisories}", prose(&entry.message()), list(rows, "")))
}

fn repeats(report: &Report, entry: &Entry, can_be_accepted: bool) -> String {
    let lead = entry.lead;
    let rows = vec![("Level", summary::changed_level(lead)), ("What to do", summary::advice(lead).map(String::from))];
    let one = |finding: &&Finding| {
        let message = entry.own_message(finding).map(|message| format!(" {}", prose(message))).unwrap_or_default();
        let seen = code(finding.evidence.details.first().unwrap_or(&finding.site.snippet.trimmed()));
        let decision = list(decision(report, finding, can_be_accepted), "  ");
        format!("- {}{message} {seen}\n{decision}", code(&summary::place(finding)))
    };
    // Each one that fails the review needs its line to be accepted with.
    let bytes = if report.fail_on.takes(lead.level) { FOR_FAILING_REPEATS } else { FOR_REPEATS };
    let places = fitted(entry.repeats.iter().map(one), bytes, "place");
    let title = format!("{}: {}", lead.level, span::code(&lead.rule));
    section(&title, format!("{}\n\n{}{places}", prose(&entry.message()), list(rows, "")))
}

/// The most pressing advisories in full, and those for which there is no room by their ids.
fn advisories(report: &Report, entry: &Entry, can_be_accepted: bool, room: usize) -> String {
    let mut text = String::new();
    for (at, advised @ Advised { finding, facts }) in entry.advisories.iter().enumerate() {
        let mut rows: Rows = vec![("Summary", Some(code(&facts.summary))), ("Call", advised.call().as_ref().map(code))];
        rows.extend(decision(report, finding, can_be_accepted));
        let (id, description) = (span::code(facts.id.as_str()), prose(&advised.description(entry)));
        let block = format!("- [{id}]({}). {description}\n{}", facts.link(), list(rows, "  "));
        if at > 0 && text.len() + block.len() > room {
            let ids: Vec<String> = entry.advisories[at..].iter().map(|it| span::code(it.facts.id.as_str())).collect();
            return format!("{text}- In full only in `report.html`: {}\n", listed(&ids, MAX_BARE_IDS));
        }
        text += &block;
    }
    text
}

/// The finding's waiver, and what it takes to get one.
fn decision(report: &Report, finding: &Finding, can_be_accepted: bool) -> Rows<'static> {
    let fails = finding.counts() && report.fail_on.takes(finding.level);
    let acceptance = if can_be_accepted && fails { finding.acceptance(report.target.commit.as_ref()) } else { None };
    vec![
        ("Waived", waivers::terms_of(report, finding).as_ref().map(code)),
        (
            if can_be_accepted { "Id and digest for a waiver" } else { "Id and digest" },
            finding.digest.as_ref().map(|digest| spans([&finding.id, digest].map(Untrusted::new), " ")),
        ),
        (
            "To accept, a maintainer comments",
            acceptance.map(|digest| span::code(&format!("{ACCEPT} {} {digest} REASON", finding.id))),
        ),
    ]
}

fn list(rows: Rows, indent: &str) -> String {
    let row = |(name, text): (&str, Option<String>)| {
        Some(format!("{indent}- {name}: {}\n", text.filter(|text| !text.is_empty())?))
    };
    rows.into_iter().filter_map(row).collect()
}

fn spans(texts: impl IntoIterator<Item = Untrusted>, between: &str) -> String {
    texts.into_iter().take(MAX_SPANS).map(|text| code(&text)).collect::<Vec<_>>().join(between)
}

pub fn code(text: &Untrusted) -> String {
    span::code(text.expose())
}
