//! The report for a terminal: the verdict, each finding, then what was and was not covered.
//! Foreign text never starts a line.

use super::entries::{Advised, Entry, entries};
use super::{changes, summary};
use crate::common::domain::{Finding, Gap, Level, Outcome, Report, Untrusted, Verdict, counted, printable};
use crate::common::rules;

const MAX_ENTRIES: usize = 50;
/// A package's further advisories get two lines each, unless they have a call or a waiver to show.
const FULL_ADVISORIES: usize = 5;
const WIDTH: usize = 100;
const LABEL: usize = 12;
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
        _ if summary::is_clean(report) => GREEN,
        _ => YELLOW,
    };
    page.lines.push(format!("{}: {sentence}", page.paint(style, word)));
    page.lines.push(format!("Reviewed {} ({})", report.target.name.printable(), summary::circumstances(report)));
    let entries = entries(changes::shown(report));
    entries.iter().take(MAX_ENTRIES).for_each(|entry| page.entry(report, entry));
    if let more @ 1.. = entries.iter().skip(MAX_ENTRIES).map(Entry::finding_count).sum() {
        page.lines.push(format!("\nreport.json has {}.", counted(more, "more finding")));
    }
    if summary::idle_waivers(report).next().is_some() {
        page.lines.push(format!("\n{}", page.paint(BOLD, "Waivers that did not apply")));
    }
    for (complaint, waiver) in summary::idle_waivers(report) {
        page.wrapped("  ", complaint);
        page.quote("", &waiver);
    }
    if let Some(comparison) = &report.comparison {
        page.lines.push(format!("\n{} {}", page.paint(BOLD, "Against"), changes::base(comparison).printable()));
        changes::sentences(report, comparison).iter().for_each(|sentence| page.wrapped("  ", sentence));
    }
    page.covered(report);
    if !report.coverage.gaps.is_empty() {
        page.lines.push(format!("\n{}", page.paint(BOLD, "Not covered")));
        report.coverage.gaps.iter().for_each(|gap| page.gap(report, gap));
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

    fn entry(&mut self, report: &Report, entry: &Entry) {
        let finding = entry.lead;
        let waiver = summary::waiver(report, finding);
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
        self.row("where", &format!("{}:{}", finding.site.path.printable(), finding.site.line));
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
        if let Some(rule) = rules::find(&finding.rule) {
            self.wrapped(&label("what to do"), &rule.fix);
        }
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

    fn advisory(&mut self, report: &Report, entry: &Entry, advised: &Advised) {
        let Advised { finding, facts } = advised;
        self.wrapped(&label("advisory"), &format!("{}. {}", facts.id, advised.description(entry)));
        self.quote_whole(&facts.summary);
        advised.call().iter().for_each(|line| self.quote("  call", line));
        self.row("", &format!("{}  id {}", facts.link(), printable(&finding.id)));
        summary::waiver(report, finding).iter().for_each(|waiver| self.quote("  waived", waiver));
    }

    fn brief_advisory(&mut self, advised: &Advised) {
        let Advised { finding, facts } = advised;
        self.row("advisory", &format!("{}  {}  id {}", facts.link(), advised.severity(), printable(&finding.id)));
        self.quote("", &facts.summary);
    }

    fn covered(&mut self, report: &Report) {
        self.lines.push(format!("\n{}", self.paint(BOLD, "Covered")));
        summary::scan(report).iter().for_each(|(name, sentence)| self.wrapped(&label(name), sentence));
        if let Some(source) = summary::advisory_source(report) {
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

    fn gap(&mut self, report: &Report, gap: &Gap) {
        let required = if gap.required { "Required. " } else { "" };
        self.wrapped(&label(gap.step.as_str()), &format!("{required}{}", gap.message));
        if let Some(unit) = gap.unit.and_then(|unit| report.coverage.units.get(usize::from(unit))) {
            self.row("", &format!("in {}", unit.manifest.printable()));
        }
        summary::last_lines(&gap.detail, QUOTED_LINES).iter().for_each(|line| self.quote("", line));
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
