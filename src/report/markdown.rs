//! The report as Markdown. Foreign text stands only in code spans, where it cannot link, mention or embed.

use super::{changes, summary};
use crate::domain::{Finding, Report, Untrusted, counted};
use crate::rules;

const MAX_FINDINGS: usize = 50;
const QUOTED_LINES: usize = 6;

pub fn render(report: &Report) -> String {
    let (word, sentence) = summary::verdict(report);
    let mut lines = vec![
        format!("## fumehood: {word}\n"),
        format!("Reviewed {} ({}): {sentence}.", code(&report.target.name), summary::circumstances(report)),
    ];
    let findings = changes::shown(report);
    lines.extend(findings.iter().take(MAX_FINDINGS).flat_map(|one| finding(report, one)));
    if let more @ 1.. = findings.len().saturating_sub(MAX_FINDINGS) {
        lines.push(format!("\n`report.json` has {}.", counted(more, "more finding")));
    }
    if summary::idle_waivers(report).next().is_some() {
        lines.push("\n### Waivers that did not apply\n".into());
    }
    lines.extend(summary::idle_waivers(report).map(|(complaint, waiver)| format!("- {complaint} {}", code(&waiver))));
    if let Some(comparison) = &report.comparison {
        lines.push(format!("\n### Against {}\n", code(&changes::base(comparison))));
        lines.extend(changes::sentences(report, comparison).iter().map(|sentence| format!("- {}", prose(sentence))));
    }
    lines.push("\n### Covered\n".into());
    lines.extend(summary::scan(report).iter().map(|(name, sentence)| format!("- {name}: {sentence}")));
    let source = report.coverage.scan.as_ref().and_then(|scan| scan.source.as_ref());
    lines.extend(source.map(|source| format!("- source: compared with {}", code(source))));
    for unit in &report.coverage.units {
        lines.push(format!("- {} {}: {}", unit.ecosystem, code(&unit.manifest), summary::steps(unit)));
        lines.extend(summary::probes(unit).map(|sentence| format!("  - {}", prose(&sentence))));
        lines.extend(unit.notices.iter().map(|notice| format!("  - {}", notice.message())));
    }
    lines.extend(summary::agent(report).iter().map(|(name, sentence)| format!("- {name}: {sentence}")));
    lines.push(format!("- Boundary: {}", summary::boundary(report)));
    lines.extend(summary::boundary_details(report).iter().map(|(label, text)| format!("  - {label}: {}", code(text))));
    if !report.coverage.gaps.is_empty() {
        lines.push("\n### Not covered\n".into());
    }
    for gap in &report.coverage.gaps {
        lines.push(format!(
            "- **{}{}:** {}",
            gap.step,
            if gap.required { ", required" } else { "" },
            prose(&gap.message)
        ));
        lines.extend(summary::last_lines(&gap.detail, QUOTED_LINES).iter().map(|line| format!("  - {}", code(line))));
    }
    lines.join("\n") + "\n"
}

fn finding(report: &Report, finding: &Finding) -> Vec<String> {
    let spans = |texts: &mut dyn Iterator<Item = Untrusted>, between| {
        texts.map(|text| code(&text)).collect::<Vec<_>>().join(between)
    };
    let snippet = Untrusted::new(finding.site.snippet.expose().trim());
    let opinion = summary::opinion(finding);
    let rows = [
        ("Where", Some(format!("{} line {} {}", code(&finding.site.path), finding.site.line, code(&snippet)))),
        ("Through", summary::dependency_path(finding).map(|path| code(&path.into()))),
        ("Candidates", summary::candidates(finding).map(|names| code(&names.into()))),
        ("Processes", Some(spans(&mut finding.evidence.chain.iter().map(summary::command_line), " then "))),
        ("Seen", Some(spans(&mut finding.evidence.details.iter().cloned(), ", "))),
        (opinion.as_ref().map_or("", |(mark, _)| mark), opinion.as_ref().map(|(_, words)| code(words))),
        ("What to do", rules::find(&finding.rule).map(|rule| rule.fix.clone())),
        ("To allow", Some(spans(&mut summary::allowances(finding), ", "))),
        ("Waived", summary::waiver(report, finding).as_ref().map(code)),
        (
            "Id and digest",
            finding
                .digest
                .as_ref()
                .map(|digest| spans(&mut [&finding.id, digest].map(Untrusted::new).into_iter(), " ")),
        ),
    ];
    let rows = rows
        .into_iter()
        .filter_map(|(name, text)| Some(format!("- {name}: {}", text.filter(|text| !text.is_empty())?)));
    let waived = if finding.waiver.is_some() { "waived " } else { "" };
    [format!("\n### {waived}{}: `{}`\n\n{}\n", finding.level, finding.rule, prose(&finding.message))]
        .into_iter()
        .chain(rows)
        .collect()
}

/// Our own sentence, whose package and host names would otherwise turn into mentions and links.
fn prose(sentence: &str) -> String {
    let word = |word: &str| {
        let name = word.trim_end_matches(['.', ',', ';', ':']);
        if name.contains(['.', '@', '_', ':', '~', '[']) {
            format!("`{name}`{}", &word[name.len()..])
        } else {
            word.to_owned()
        }
    };
    sentence.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// A code span whose fence is longer than any run of backticks inside.
fn code(text: &Untrusted) -> String {
    let line = text.printable();
    let fence = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    match fence.len() {
        _ if line.is_empty() => line,
        1 => format!("`{line}`"),
        _ => format!("{fence} {line} {fence}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_leave_its_span() {
        assert_eq!(code(&Untrusted::new("a`` @all\n![x](y)")), "``` a`` @all\\n![x](y) ```");
    }

    #[test]
    fn names_in_sentences_do_not_link_or_mention() {
        assert_eq!(prose("@a/b 1.0 reached www.x.test."), "`@a/b` `1.0` reached `www.x.test`.");
    }
}
