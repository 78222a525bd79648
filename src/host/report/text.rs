//! The report for a terminal: the verdict, each finding, then what was and was not covered.
//! Foreign text never starts a line.

use super::covered::{self, CapabilityLine};
use super::entries::{Advised, Entry, entries};
use super::gaps::{GapEntry, Gaps, gaps};
use super::{changes, summary, waivers};
use crate::common::domain::{Comparison, Finding, Level, Outcome, Report, Untrusted, Verdict, counted, printable};

const MAX_ENTRIES: usize = 50;
/// A package's further advisories get two lines each, unless they have a call or a waiver to show.
const FULL_ADVISORIES: usize = 5;
/// How many findings of a folded entry are listed, if they are notes.
const REPEATED_NOTES: usize = 5;
const WIDTH: usize = 100;
const LABEL: usize = 13;
const QUOTED_LINES: usize = 8;

const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const BOLD: &str = "1";

struct Page {
    lines: Vec<String>,
    colour: bool,
}

pub fn render(report: &Report, colour: bool) -> String {
    let mut page = Page { lines: Vec::new(), colour };
    let (word, sentence) = summary::verdict(report);
    let style = match report.verdict {
        Verdict::Fail => RED,
        _ if summary::is_clean(report) && waivers::count(report, Level::Error) == 0 => GREEN,
        _ => YELLOW,
    };
    page.lines.push(format!("{}: {sentence}", page.paint(style, word)));
    page.lines.push(format!("Reviewed {} ({})", report.target.name.printable(), summary::circumstances(report)));
    let entries = entries(changes::shown(report));
    entries.iter().take(MAX_ENTRIES).for_each(|entry| page.entry(report, entry));
    if let more @ 1.. = entries.iter().skip(MAX_ENTRIES).map(Entry::finding_count).sum() {
        page.lines.push(format!("\nreport.html has {}.", counted(more, "more finding")));
    }
    for (at, idle) in waivers::idle(report).iter().enumerate() {
        if at == 0 {
            page.heading("Waivers that did not apply");
        }
        page.wrapped("  ", &idle.message());
        page.quote("", &idle.id_and_terms());
    }
    if let Some(comparison) = &report.comparison {
        page.changes(report, comparison);
    }
    page.covered(report);
    let Gaps { major, minor } = gaps(report);
    for (title, entries) in [("Not covered", major), ("Minor gaps", minor)] {
        if !entries.is_empty() {
            page.heading(title);
            entries.iter().for_each(|entry| page.gap(report, entry));
        }
    }
    page.lines.join("\n") + "\n"
}

pub fn finding(report: &Report, finding: &Finding) -> String {
    let mut page = Page { lines: Vec::new(), colour: false };
    page.entry(report, &Entry::of(finding));
    page.lines.join("\n")
}

impl Page {
    fn paint(&self, style: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }

    fn heading(&mut self, title: &str) {
        self.lines.push(format!("\n{}", self.paint(BOLD, title)));
    }

    fn entry(&mut self, report: &Report, entry: &Entry) {
        let finding = entry.lead;
        let waiver = waivers::terms_of(report, finding);
        let level = format!("{}{}", if waiver.is_some() { "waived " } else { "" }, finding.level);
        let style = match finding.level {
            _ if waiver.is_some() => BOLD,
            Level::Error => RED,
            Level::Warning => YELLOW,
            Level::Note => BOLD,
        };
        self.lines.push(format!("\n{} {}", self.paint(style, &level), self.paint(BOLD, &finding.rule)));
        self.wrapped("  ", &entry.message());
        summary::changed_level(finding).iter().for_each(|sentence| self.row("level", sentence));
        if !entry.repeats.is_empty() {
            return self.repeats(entry);
        }
        self.row("where", &summary::place(finding).printable());
        self.quote("", &finding.site.snippet.trimmed());
        if let Some(path) = summary::dependency_path(finding) {
            self.row("through", &path);
        }
        if let Some(candidates) = summary::candidates(finding) {
            self.wrapped(&label("candidates"), &candidates);
        }
        let chain = &finding.evidence.chain;
        let shown = if finding.level == Level::Note { &chain[chain.len().saturating_sub(1)..] } else { chain };
        for (at, process) in shown.iter().enumerate() {
            self.row(
                if at == 0 { "processes" } else { "" },
                &format!("> {}", summary::command_line(process).printable()),
            );
        }
        for (at, detail) in entry.details().enumerate() {
            self.quote(if at == 0 { "seen" } else { "" }, detail);
        }
        if let Some((mark, words)) = summary::opinion(finding) {
            self.wrapped(&label("model"), &format!("{mark}:"));
            self.quote_whole(words);
        }
        entry.upgrade().iter().for_each(|sentences| self.wrapped(&label("upgrade"), sentences));
        if let Some((sentences, import)) = entry.usage() {
            ["use", "", ""].iter().zip(sentences).for_each(|(name, sentence)| self.row(name, &sentence));
            import.iter().for_each(|line| self.quote("  import", line));
        }
        for (at, advised) in entry.advisories.iter().enumerate() {
            if at < FULL_ADVISORIES || advised.call().is_some() || waiver.is_some() {
                self.advisory(report, entry, advised);
            } else {
                self.brief_advisory(advised);
            }
        }
        if let Some(waiver) = waiver {
            if entry.advisories.is_empty() {
                self.quote("waived", &waiver);
            }
            return;
        }
        summary::advice(finding).iter().for_each(|advice| self.wrapped(&label("what to do"), advice));
        summary::allowances(finding).for_each(|line| self.quote("to allow", &line));
        if let Some(digest) = finding.digest.as_ref()
            && finding.level > Level::Note
        {
            if entry.advisories.is_empty() {
                self.row("id", &printable(&finding.id));
            }
            self.row("digest", &printable(digest));
        }
    }

    fn repeats(&mut self, entry: &Entry) {
        let is_note = entry.lead.level == Level::Note;
        let most = if is_note { REPEATED_NOTES } else { MAX_ENTRIES };
        for finding in entry.repeats.iter().take(most) {
            self.row("where", &summary::place(finding).printable());
            entry.own_message(finding).iter().for_each(|message| self.wrapped(&label(""), message));
            self.quote("", finding.evidence.details.first().unwrap_or(&finding.site.snippet.trimmed()));
            if let Some(digest) = finding.digest.as_ref().filter(|_| !is_note) {
                self.row("", &format!("id {}  digest {}", printable(&finding.id), printable(digest)));
            }
        }
        if let more @ 1.. = entry.repeats.len().saturating_sub(most) {
            self.row("", &format!("report.html has the other {more}."));
        }
        summary::advice(entry.lead).iter().for_each(|advice| self.wrapped(&label("what to do"), advice));
    }

    fn changes(&mut self, report: &Report, comparison: &Comparison) {
        self.lines.push(format!("\n{} {}", self.paint(BOLD, "Against"), changes::base(comparison).printable()));
        changes::overall(comparison).iter().for_each(|sentence| self.wrapped("  ", sentence));
        for change in changes::compared(comparison).take(changes::MAX_PACKAGES) {
            self.wrapped("  ", &changes::sentence(change));
            self.capabilities("", &changes::gained_places(report, change));
        }
        changes::not_shown(report, comparison).iter().for_each(|sentence| self.wrapped("  ", sentence));
    }

    fn capabilities(&mut self, name: &str, lines: &[CapabilityLine]) {
        for (at, CapabilityLine { words, place }) in lines.iter().enumerate() {
            let place = place.as_ref().map(|place| format!(" ({})", place.printable())).unwrap_or_default();
            self.row(if at == 0 { name } else { "" }, &format!("{words}{place}"));
        }
    }

    fn advisory(&mut self, report: &Report, entry: &Entry, advised: &Advised) {
        let Advised { finding, facts } = advised;
        self.wrapped(&label("advisory"), &format!("{}. {}", facts.id, advised.description(entry)));
        self.quote_whole(&facts.summary);
        advised.call().iter().for_each(|line| self.quote("  call", line));
        self.row("", &format!("{}  id {}", facts.link(), printable(&finding.id)));
        waivers::terms_of(report, finding).iter().for_each(|waiver| self.quote("  waived", waiver));
    }

    fn brief_advisory(&mut self, advised: &Advised) {
        let Advised { finding, facts } = advised;
        self.row("advisory", &format!("{}  {}  id {}", facts.link(), advised.severity(), printable(&finding.id)));
        self.quote("", &facts.summary);
    }

    fn covered(&mut self, report: &Report) {
        self.heading("Covered");
        covered::rows(report).iter().for_each(|(name, sentence)| self.wrapped(&label(name), sentence));
        covered::capabilities(report).iter().for_each(|(name, lines)| self.capabilities(name, lines));
        if let Some(source) = covered::advisory_source(report) {
            self.row("advisories", &format!("from {}", source.printable()));
        }
        if let Some(source) = report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref()) {
            self.row("source", &format!("compared with {}", source.printable()));
        }
        for unit in &report.coverage.units {
            self.row(unit.ecosystem.as_str(), &format!("{}: {}", unit.manifest.printable(), summary::steps(unit)));
            summary::probes(unit).iter().for_each(|sentence| self.wrapped(&label(""), sentence));
            unit.notices.iter().for_each(|notice| self.row("", notice.message()));
            for run in
                unit.steps.iter().filter(|run| matches!(run.outcome, Outcome::Failed(_)) && !run.output.is_empty())
            {
                self.row("", &format!("The end of the {} step's output:", run.step));
                summary::last_lines(&run.output, QUOTED_LINES).iter().for_each(|line| self.quote("", line));
            }
        }
        summary::agent(report).iter().for_each(|(name, sentence)| self.wrapped(&label(name), sentence));
        self.row("boundary", &summary::boundary(report));
        for (label, text) in summary::boundary_details(report) {
            self.row("", &format!("{label}: {}", text.printable()));
        }
    }

    fn gap(&mut self, report: &Report, entry: &GapEntry) {
        let required = if entry.lead.required { "Required. " } else { "" };
        self.wrapped(&label(entry.lead.step.as_str()), &format!("{required}{}", entry.message()));
        if let Some(manifests) = entry.manifests(report) {
            self.row("", &format!("in {}", manifests.printable()));
        }
        entry.excerpt(QUOTED_LINES).iter().for_each(|line| self.quote("", line));
    }

    fn row(&mut self, name: &str, text: &str) {
        self.lines.push(format!("{}{text}", label(name)));
    }

    fn quote(&mut self, name: &str, text: &Untrusted) {
        let line = text.printable();
        let end = line.char_indices().nth(2 * WIDTH).map_or(line.len(), |(at, _)| at);
        if !line.is_empty() {
            self.row(name, &format!("| {}", &line[..end]));
        }
    }

    /// Foreign prose, on as many lines as it needs. A line ends at a space if it has one.
    fn quote_whole(&mut self, text: &Untrusted) {
        let mut rest = text.expose();
        while let Some((limit, _)) = rest.char_indices().nth(WIDTH - LABEL) {
            let (line, later) = rest.split_at(rest[..limit].rfind(' ').filter(|at| *at > 0).unwrap_or(limit));
            self.quote("", &Untrusted::new(line));
            rest = later.trim_start_matches(' ');
        }
        self.quote("", &Untrusted::new(rest));
    }

    /// Only for our own sentences.
    fn wrapped(&mut self, lead: &str, sentence: &str) {
        let mut line = lead.to_owned();
        for word in sentence.split(' ') {
            // An IPv6 address can start with the `::` of a workflow command.
            if line.len() > lead.len() && line.len() + word.len() > WIDTH && !word.starts_with(':') {
                self.lines.push(std::mem::replace(&mut line, " ".repeat(lead.len())).trim_end().to_owned());
            }
            line.extend([word, " "]);
        }
        self.lines.push(line.trim_end().to_owned());
    }
}

fn label(name: &str) -> String {
    format!("  {name:LABEL$}")
}
