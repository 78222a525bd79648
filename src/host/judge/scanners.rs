//! Another tool's results as findings. The policy gives the level, and the tool's words stay evidence.

use std::collections::HashMap;

use super::static_matches::finding;
use crate::common::domain::{Finding, Level, ScannerName, Site, StaticMatch, joint_digest};
use crate::common::rules::RuleId;

/// In each result, `subject` is the tool's own rule id. One whose place cannot be in the target is left out.
pub fn findings(scanner: &ScannerName, level: Level, mut results: Vec<StaticMatch>) -> Vec<Finding> {
    let rule = RuleId::of_scanner(level).rule();
    let deed = rule.deed.replace("{scanner}", scanner.as_str());
    results.retain(|result| is_inside(&result.site));
    // Tools that work on several threads give their results in any order.
    results.sort_by_key(|it| (it.site.path.clone(), it.site.line, it.subject.clone(), it.details.clone()));
    let (mut findings, mut repeats) = (Vec::new(), HashMap::new());
    for StaticMatch { site, subject, details, digest, .. } in results {
        // The identity has the line's text and not its number. A second line with the same text is a new finding.
        let line = site.snippet.trimmed();
        let count = repeats.entry((site.path.clone(), subject.clone(), line.clone())).or_insert(0_u32);
        *count += 1;
        let subject = format!("{scanner}\0{}\0{}\0{count}", subject.expose(), line.expose());
        let mut new = finding(rule, None, &site, &subject, &deed);
        new.evidence.details = details.into_iter().take(super::MAX_DETAILS).collect();
        // A tool's message may hold line numbers, so it is not compared with the base's.
        new.substance = vec![line];
        new.digest = digest.and_then(|digest| joint_digest([digest.expose()]));
        findings.push(new);
    }
    findings
}

/// The hands have looked at the file itself. This is what the host can check without them.
fn is_inside(site: &Site) -> bool {
    site.line > 0 && site.path.expose().split('/').all(|part| !matches!(part, "" | "." | ".."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::ecosystem::Document;

    #[test]
    fn a_cell_chooses_neither_the_rule_nor_a_place_outside() {
        let claim = |path| StaticMatch::new(RuleId::RunCredentialSent, Document::sample(path, "x").site_at(0));
        let results = ["/etc/passwd", "../a", "a/../../b", "", "src/a.py"].map(claim).to_vec();
        let found = findings(&ScannerName::parse("tool").unwrap(), Level::Note, results);
        let found: Vec<_> = found.iter().map(|it| (&*it.rule, it.level, it.site.path.expose())).collect();
        assert_eq!(found, [("scanner/note", Level::Note, "src/a.py")]);
    }
}
