//! A pull request's comment. What it shows fits a screen: the verdict, the worst findings, what changed and what to do.
//! The whole report is folded below that.

use super::entries::{Entry, entries};
use super::gaps::gaps;
use super::markdown::{self, bullets, code, fitted, section};
use super::span::prose;
use super::{changes, summary, waivers};
use crate::common::domain::{ACCEPT, Comparison, Level, Report, Verdict, counted};

const MAX_FINDINGS: usize = 4;
const MAX_PACKAGES: usize = 3;
const MAX_STEPS: usize = 2;
/// For each of the four lists.
const LIST_BYTES: usize = 1500;

/// `declined` says why some comments did not accept the findings that they named.
pub fn render(report: &Report, declined: &[String]) -> String {
    let entries = entries(report.findings.iter().filter(|finding| finding.counts()));
    let is_leading = |entry: &&Entry| entry.lead.level > Level::Note || report.fail_on.takes(entry.lead.level);
    let leading = Vec::from_iter(entries.iter().filter(is_leading));
    [
        markdown::heading(report),
        findings(&leading),
        section("What changed", report.comparison.iter().map(changed).collect()),
        section("What to do", fitted(what_to_do(report, &leading).into_iter(), LIST_BYTES, "step")),
        section("Comments that accepted nothing", fitted(bullets(declined), LIST_BYTES, "comment")),
        "\n<details><summary>Every finding in full, and what was and was not covered</summary>\n".into(),
        markdown::body(report, true),
        "\n</details>\n".into(),
    ]
    .concat()
}

fn findings(leading: &[&Entry]) -> String {
    let line = |entry: &&Entry| {
        let place = code(&summary::place(entry.lead));
        let first = if entry.repeats.is_empty() { "" } else { "first at " };
        format!("- **{}:** {} ({first}{place})\n", entry.lead.level, prose(&entry.message()))
    };
    let mut lines = Vec::from_iter(leading.iter().take(MAX_FINDINGS).map(line));
    if let more @ 1.. = leading.iter().skip(MAX_FINDINGS).map(|entry| entry.finding_count()).sum() {
        lines.push(format!("- {} below\n", counted(more, "more finding")));
    }
    if lines.is_empty() { String::new() } else { format!("\n{}", fitted(lines.into_iter(), LIST_BYTES, "line")) }
}

fn changed(comparison: &Comparison) -> String {
    let mut sentences = vec![changes::overall(comparison).join(" ")];
    let notable = comparison.packages.iter().filter(|change| changes::is_notable(change));
    sentences.extend(notable.take(MAX_PACKAGES).map(changes::sentence));
    fitted(bullets(&sentences), LIST_BYTES, "line")
}

fn what_to_do(report: &Report, leading: &[&Entry]) -> Vec<String> {
    let failing = leading.iter().filter(|entry| report.fail_on.takes(entry.lead.level));
    let mut steps: Vec<String> = Vec::new();
    for advice in failing.filter_map(|entry| summary::advice(entry.lead)) {
        if steps.len() < MAX_STEPS && !steps.iter().any(|step| step == advice) {
            steps.push(advice.to_owned());
        }
    }
    let required = gaps(report).major.into_iter().filter(|entry| entry.lead.required).take(MAX_STEPS);
    steps.extend(required.map(|entry| format!("Finish the {} step. {}", entry.lead.step, prose(&entry.message()))));
    match report.verdict {
        Verdict::Fail if report.target.commit.is_some() => steps.push(format!(
            "If a finding is harmless, a maintainer can accept it with its `{ACCEPT}` line from the details below."
        )),
        Verdict::Fail | Verdict::Incomplete => {}
        Verdict::Pass if waivers::count(report, Level::Error) > 0 => {
            steps.push("Nothing blocks the merge, but only because errors were waived. The details say why.".into());
        }
        Verdict::Pass if !leading.is_empty() => {
            steps.push("Nothing blocks the merge, but read the findings above first.".into());
        }
        Verdict::Pass if summary::is_clean(report) => steps.push("Nothing needs your attention.".into()),
        Verdict::Pass => steps.push("Nothing blocks the merge, but the details say what was not checked.".into()),
    }
    steps.iter().map(|step| format!("- {step}\n")).collect()
}
