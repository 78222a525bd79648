//! What sets the findings of ordinary vulnerabilities apart from other matches: a proof replaces what was only read.

use super::ScanEvidence;
use crate::common::domain::{Finding, PackageId, Phase, StaticMatch, Unit, UnitId, Untrusted};
use crate::common::ecosystem::places::below;
use crate::common::rules::{self, Family};

/// A call that spans several lines may be placed at any of them.
const NEAR_LINES: u32 = 3;

pub fn is_proof(static_match: &StaticMatch) -> bool {
    Family::Proved.holds(static_match.rule.expose())
}

impl ScanEvidence {
    /// The packages that a unit has proofs in. `None` means that it has no proof, in the project either.
    pub fn proved_packages(&self, unit: UnitId) -> Option<Vec<PackageId>> {
        let all = self.static_matches.iter().filter(|(of, it)| *of == Some(unit) && is_proof(it));
        let packages: Vec<_> = all.map(|(_, proof)| proof.package.clone()).collect();
        (!packages.is_empty()).then(|| packages.into_iter().flatten().collect())
    }

    /// The innermost unit that holds a file and runs files of its kind, or else the innermost.
    pub fn unit_running(&self, path: &Untrusted) -> Option<UnitId> {
        let path = path.expose();
        let holds = |(_, unit): &(UnitId, &Unit)| below(path, unit.folder.shown().expose()).is_some();
        let fit = |(_, unit): &(UnitId, &Unit)| {
            let ending = path.rsplit('.').next().unwrap_or_default();
            (unit.ecosystem.facts().code_endings.contains(&ending), unit.folder.expose().len())
        };
        (0..).map(UnitId).zip(&self.units).filter(holds).max_by_key(fit).map(|(id, _)| id)
    }
}

/// Completes the finding of a vulnerability.
pub fn describe(finding: &mut Finding, static_match: &StaticMatch) {
    if Family::Proved.holds(&finding.rule) {
        // Another call may show the same flaw in the base.
        finding.substance.retain(|part| !static_match.details.contains(part));
        finding.phase = Phase::Call;
    }
    if let [source, _, ..] = &static_match.path[..] {
        let line = format!("input at {}:{}: {}", source.path.expose(), source.line, source.snippet.expose().trim());
        finding.evidence.details.push(Untrusted::new(line));
    }
}

/// Drops each path that a proof has shown, and gives the proof that path.
pub fn replace_those_proved(findings: &mut Vec<Finding>) {
    let weakness = |finding: &Finding| rules::find(&finding.rule).and_then(|rule| rule.weakness);
    let read: Vec<Finding> = findings.extract_if(.., |finding| Family::Vuln.holds(&finding.rule)).collect();
    let mut is_replaced = vec![false; read.len()];
    for proof in findings.iter_mut().filter(|finding| Family::Proved.holds(&finding.rule)) {
        let distance = |(_, other): &(usize, &Finding)| other.site.line.abs_diff(proof.site.line);
        let is_same = |candidate @ (_, other): &(usize, &Finding)| {
            let reach = if weakness(other) == weakness(proof) { NEAR_LINES } else { 0 };
            (&other.package, &other.site.path) == (&proof.package, &proof.site.path) && distance(candidate) <= reach
        };
        if let Some((at, other)) = read.iter().enumerate().filter(is_same).min_by_key(distance) {
            is_replaced[at] = true;
            proof.evidence.path.clone_from(&other.evidence.path);
        }
    }
    findings.extend(read.into_iter().zip(is_replaced).filter(|(_, is_replaced)| !is_replaced).map(|(it, _)| it));
}
