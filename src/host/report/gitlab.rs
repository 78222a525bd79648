//! GitLab's Code Quality report. A description holds only our own sentences.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::common::domain::{Level, Report, sha256_hex};

/// The format has no place for what was not looked at, so each gap that makes the review incomplete is an entry.
const INCOMPLETE: &str = "fumehood/incomplete";

/// It has only the findings that count, since GitLab would show the others as open.
pub fn render(report: &Report) -> Vec<Value> {
    let mut seen = HashMap::<String, usize>::new();
    let mut entry = |check: &str, identity: &str, severity: &str, description: &str, (path, line): (&str, u32)| {
        // GitLab drops an entry whose fingerprint it has seen, and two versions of a package share an identity.
        let count = seen.entry(identity.into()).and_modify(|count| *count += 1).or_default();
        json!({
            "check_name": check,
            "description": description,
            "severity": severity,
            "fingerprint": sha256_hex(format!("{identity} {count}").as_bytes()),
            "location": { "path": if path.is_empty() { "." } else { path }, "lines": { "begin": line.max(1) } },
        })
    };
    let mut entries = Vec::new();
    for finding in report.findings.iter().filter(|finding| finding.counts()) {
        let severity = match finding.level {
            Level::Error => "critical",
            Level::Warning => "major",
            Level::Note => "info",
        };
        let place = (finding.site.path.expose().trim_start_matches('/'), finding.site.line);
        entries.push(entry(&finding.rule, &finding.id, severity, &finding.message, place));
    }
    for gap in report.coverage.gaps.iter().filter(|gap| gap.required) {
        let unit = gap.unit.and_then(|at| report.coverage.units.get(usize::from(at)));
        let path = unit.map_or("", |unit| unit.manifest.expose());
        let description = format!("The review is incomplete. {}", gap.message);
        entries.push(entry(INCOMPLETE, &format!("{path} {}", gap.message), "critical", &description, (path, 1)));
    }
    entries
}
