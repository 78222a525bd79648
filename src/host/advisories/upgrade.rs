//! The one version that mends a package's advisories.
//!
//! The highest of their nearest fixes would not do: a fault that one branch has mended may be back in the next.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::record::{Record, Standing};
use crate::common::domain::{Advisory, PackageId, Version};

/// Gives every advisory the lowest version that mends the most of them, and says whether it is among those.
pub fn choose(package: &PackageId, advisories: &mut [Advisory], records: &[&Record]) {
    let records_of = |advisory: &Advisory| -> Vec<&Record> {
        records.iter().copied().filter(|record| advisory.ids.iter().any(|id| id.as_str() == record.id)).collect()
    };
    let groups: Vec<Vec<&Record>> = advisories.iter().map(records_of).collect();
    let candidates: BTreeSet<&str> = groups.iter().flatten().flat_map(|record| record.later_fixes(package)).collect();
    let weigh = |candidate: &str| {
        let (version, rank) = (Version::parse(candidate)?, package.ecosystem.spec().rank(candidate)?);
        let mended: Vec<bool> = groups.iter().map(|group| mends(package, candidate, group)).collect();
        let count = mended.iter().filter(|is_mended| **is_mended).count();
        (count > 0).then_some(((count, !rank.is_prerelease, Reverse(rank)), version, mended))
    };
    let best = candidates.into_iter().filter_map(weigh).max_by(|one, other| one.0.cmp(&other.0));
    let Some((_, version, mended)) = best else { return };
    for (advisory, is_mended) in advisories.iter_mut().zip(mended) {
        advisory.upgrade = Some(version.clone());
        advisory.mended_by_upgrade = is_mended;
    }
}

/// One record of the fault must say that it has ended by this version, and none that the version has it.
fn mends(package: &PackageId, version: &str, records: &[&Record]) -> bool {
    let standings: Vec<Standing> = records.iter().map(|record| record.standing_of(package, version)).collect();
    standings.contains(&Standing::Mended) && !standings.contains(&Standing::Affected)
}
