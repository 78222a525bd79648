//! What a unit's fetch has resolved and read. It stands in for that fetch when the same snapshot is a later review's base.

use serde::{Deserialize, Serialize};

use crate::common::domain::{
    GapReason, Inventory, Notice, Outcome, PackageId, ReportedGap, Scanned, Source, Step, StepRun,
};
use crate::host::memory::Memory;
use crate::host::review::runner::RunRecord;

pub struct KeptFetch<'a> {
    pub memory: &'a Memory,
    /// The checksum of the snapshot.
    pub snapshot: &'a str,
    pub moved_actions: &'a [PackageId],
}

/// It borrows when it is written, and owns when it is read.
#[derive(Serialize, Deserialize)]
struct Fetched<I, S, G> {
    inventory: I,
    scanned: S,
    gaps: G,
}

impl KeptFetch<'_> {
    /// `seen` is the record of a run that has just ended its fetch.
    pub fn keep(&self, seen: &RunRecord) {
        if let Some(inventory) = seen.inventory.as_ref().filter(|inventory| is_repeatable(seen, inventory)) {
            self.memory.keep(&self.key(), Fetched { inventory, scanned: &seen.scanned, gaps: &seen.gaps });
        }
    }

    pub fn recall(&self) -> Option<RunRecord> {
        let Fetched { inventory, scanned, gaps } = self.memory.recall(&self.key())?;
        let steps = vec![StepRun::new(Step::Fetch, Outcome::Passed)];
        Some(RunRecord { inventory: Some(inventory), scanned, gaps, steps, is_recalled: true, ..RunRecord::default() })
    }

    fn key(&self) -> String {
        let actions = Vec::from_iter(self.moved_actions.iter().map(PackageId::purl));
        format!("{} fetch {}", self.snapshot, actions.join(" "))
    }
}

/// Whether another fetch would bring the same packages, and read as much of them.
fn is_repeatable(seen: &RunRecord, inventory: &Inventory) -> bool {
    let of_scan =
        seen.scanned.iter().filter_map(|one| if let Scanned::ReportedGap(gap) = one { Some(gap) } else { None });
    let may_pass = |gap: &ReportedGap| {
        matches!(gap.step, Step::Fetch | Step::Scan)
            || matches!(gap.reason, GapReason::Unavailable | GapReason::CutOff(_))
    };
    seen.steps.iter().all(|run| run.outcome == Outcome::Passed)
        && !seen.notices.contains(&Notice::ResolvedToday)
        && !seen.gaps.iter().chain(of_scan).any(may_pass)
        && !inventory.packages.iter().any(|package| matches!(package.source, Source::Git | Source::Url))
}
