//! The digest of the artifact that a finding is about, so that a waiver ends when that changes.

use super::dossier::Dossier;
use crate::domain::{Attribution, Finding, PackageId, Untrusted, joint_digest};

pub fn digest(dossier: &Dossier, finding: &Finding) -> Option<String> {
    let blamed: Vec<&PackageId> = finding.package.iter().chain(&finding.candidates).collect();
    let each: Option<Vec<String>> = blamed.iter().map(|package| of_package(dossier, finding, package)).collect();
    joint_digest(each.iter().flatten().map(String::as_str)).or_else(|| {
        // Where no dependency is known to be innocent, all of them are part of the artifact.
        let any = finding.attribution != Attribution::Exact || (finding.unit.is_some() && !blamed.is_empty());
        let parts =
            dossier.digests.iter().filter(|(of, ..)| of.is_none() || (any && of.map(|id| id.0) == finding.unit));
        joint_digest(parts.map(|(.., digest)| digest.expose())).or_else(|| dossier.archive_digest.clone())
    })
}

fn of_package(dossier: &Dossier, finding: &Finding, package: &PackageId) -> Option<String> {
    if dossier.target.as_ref() == Some(package) {
        // pip may pick another of a release's files than the one that was taken in.
        let installed = finding.rule.starts_with("run/").then(|| content(dossier, finding.unit, package));
        return installed.flatten().or_else(|| dossier.archive_digest.clone());
    }
    if !finding.rule.starts_with("deps/") {
        return content(dossier, finding.unit, package);
    }
    // These are about a release, which a static review does not fetch. Its waiver holds for both kinds of review.
    let checksums = dossier.pins_of(package).flat_map(|(_, pin)| &pin.checksums);
    joint_digest(checksums.map(Untrusted::expose)).or_else(|| joint_digest([&*package.purl()]))
}

/// Of a dependency's files in one unit's cell.
fn content(dossier: &Dossier, unit: Option<u16>, package: &PackageId) -> Option<String> {
    let same =
        dossier.digests.iter().filter(|(of, owner, _)| of.map(|id| id.0) == unit && owner.as_ref() == Some(package));
    joint_digest(same.map(|(.., digest)| digest.expose()))
}
