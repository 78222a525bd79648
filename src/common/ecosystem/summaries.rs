//! Short accounts of many units or files, for the text of a gap.

use std::collections::BTreeMap;

use super::split;
use crate::common::domain::{GapReason, ReportedGap, Step, Unit, listed};

/// Keeps the first units, and names the rest.
pub fn cap_units(units: &mut Vec<Unit>, most: usize) -> Option<ReportedGap> {
    if units.len() <= most {
        return None;
    }
    let left: Vec<_> = units.drain(most..).map(|unit| unit.site.path.expose().to_owned()).collect();
    Some(ReportedGap::new(Step::Fetch, GapReason::TooManyUnits, listed(&left, 20)))
}

/// Such as `*.go (12) and *.md (1)`.
pub fn commonest_kinds(files: &[&str]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for name in files.iter().map(|path| split(path).1) {
        *counts
            .entry(name.rsplit_once('.').map_or(name.to_owned(), |(_, ending)| format!("*.{ending}")))
            .or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let kinds: Vec<_> = counts.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    listed(&kinds, 6)
}
