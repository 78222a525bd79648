//! The digest of the artifact that a finding is about, so that a waiver ends when that changes.

use super::scan_evidence::ScanEvidence;
use crate::common::domain::{Attribution, Finding, PackageId, Untrusted, joint_digest};
use crate::common::rules::Family;

pub fn digest(evidence: &ScanEvidence, finding: &Finding) -> Option<String> {
    let blamed: Vec<&PackageId> = finding.package.iter().chain(&finding.candidates).collect();
    let each: Option<Vec<String>> = blamed.iter().map(|package| of_package(evidence, finding, package)).collect();
    joint_digest(each.iter().flatten().map(String::as_str)).or_else(|| {
        // Where no dependency is known to be innocent, all of them are part of the artifact.
        let any = finding.attribution != Attribution::Exact || (finding.unit.is_some() && !blamed.is_empty());
        let parts =
            evidence.digests.iter().filter(|it| it.unit.is_none() || (any && it.unit.map(|id| id.0) == finding.unit));
        joint_digest(parts.map(|it| it.digest.expose())).or_else(|| evidence.archive_digest.clone())
    })
}

fn of_package(evidence: &ScanEvidence, finding: &Finding, package: &PackageId) -> Option<String> {
    if evidence.target.as_ref() == Some(package) {
        // pip may pick another of a release's files than the one that was taken in.
        let installed = Family::Run.holds(&finding.rule).then(|| content(evidence, finding.unit, package));
        return installed.flatten().or_else(|| evidence.archive_digest.clone());
    }
    if !Family::Deps.holds(&finding.rule) {
        return content(evidence, finding.unit, package);
    }
    // These are about a release, which a static review does not fetch. Its waiver holds for both kinds of review.
    let checksums = evidence.pins_of(package).flat_map(|(_, pin)| &pin.checksums);
    joint_digest(checksums.map(Untrusted::expose)).or_else(|| joint_digest([&*package.purl()]))
}

/// Of a dependency's files in one unit's cell.
fn content(evidence: &ScanEvidence, unit: Option<u16>, package: &PackageId) -> Option<String> {
    let same =
        evidence.digests.iter().filter(|it| it.unit.map(|id| id.0) == unit && it.owner.package() == Some(package));
    joint_digest(same.map(|it| it.digest.expose()))
}
