//! Joins what was seen with what was read and looked up.

use super::scan_evidence::{PackageIntel, ScanEvidence};
use super::{artifacts, packages, static_matches};
use crate::common::domain::{AdvisoryFacts, Finding, PackageId, Phase, UnitId};
use crate::common::rules::Family;

impl ScanEvidence {
    /// Every finding of the review, the most serious first.
    pub fn judge(&self, intel: &PackageIntel, mut observed: Vec<Finding>) -> Vec<Finding> {
        let mut read = static_matches::judge(self, &mut observed);
        let about_packages = packages::judge(self, intel, &read);
        read.extend(about_packages);
        observed.extend(read);
        observed.retain_mut(|finding| self.label_stand_in(finding));
        for finding in observed.iter_mut().filter(|finding| finding.digest.is_none()) {
            finding.digest = artifacts::digest(self, finding);
        }
        sort(&mut observed);
        observed
    }

    /// Returns whether the finding is still worth telling.
    fn label_stand_in(&self, finding: &mut Finding) -> bool {
        let Some(stand_ins) = finding.unit.and_then(|unit| self.stand_ins.get(&UnitId(unit))) else { return true };
        // A finding about a release is told once, also where one unit's stand-in is another's own version.
        let is_anyones = |id: &PackageId| self.pins_of(id).any(|(unit, _)| !self.is_stand_in(unit, id));
        let is_about_release = finding.package.as_ref().is_some_and(|id| stand_ins.contains(id) && is_anyones(id));
        (is_about_release && Family::Deps.holds(&finding.rule)) || stand_ins.label(finding)
    }
}

/// The most serious first. Within a level, advisories come last, in the order of their urgency.
pub fn sort(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| {
        let place = (finding.site.path.clone(), finding.site.line);
        let is_read = finding.phase == Phase::Scan;
        let urgency = finding.advisory.as_ref().map(AdvisoryFacts::urgency);
        (
            std::cmp::Reverse(finding.level),
            is_read,
            urgency,
            finding.unit,
            finding.package.clone(),
            finding.rule.clone(),
            place,
        )
    });
}
