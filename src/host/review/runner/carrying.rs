//! Takes over what earlier reviews have done with a unit, and leaves this run's work for later ones.

use tokio::task::block_in_place;

use super::{RunPurpose, RunRecord, Runner, Subject, UnitScheduler};
use crate::common::domain::CarriedOver;
use crate::host::audit::Entry;
use crate::host::memory::Memory;
use crate::host::review::earlier::{self, KeptFetch, KeptTurns, SharedWork};

/// Without a cache, it is empty and stays so.
#[derive(Default)]
pub struct Carrying {
    records: Option<Memory>,
    pub shared: SharedWork,
    pub turns: KeptTurns,
}

/// What an earlier review has recorded of a base's unit, if that is all that is wanted of it.
pub async fn recall_base(scheduler: &UnitScheduler, subject: &Subject) -> Option<RunRecord> {
    let (RunPurpose::Compare(units), Subject::Project { id, unit }) = (&scheduler.purpose, subject) else {
        return None;
    };
    if !units[id].is_only_read {
        return None;
    }
    let records = earlier::records(&scheduler.context, &scheduler.pool, unit, &scheduler.sources).await?;
    let recalled = block_in_place(|| kept_fetch(scheduler, &records).recall())?;
    scheduler.context.audit.record(Entry::BaseCarriedOver { manifest: &unit.site.path });
    Some(recalled)
}

fn kept_fetch<'a>(scheduler: &'a UnitScheduler, memory: &'a Memory) -> KeptFetch<'a> {
    KeptFetch { memory, snapshot: &scheduler.snapshot_checksum, moved_actions: &scheduler.moved_actions }
}

impl Runner<'_> {
    /// The unit's cell must have been started.
    pub(super) async fn recall_earlier_work(&mut self) {
        let Subject::Project { unit, .. } = self.subject else { return };
        let UnitScheduler { context, pool, sources, snapshot_checksum, .. } = self.scheduler;
        let shape = context.policy.cells.shape_for(unit);
        self.carrying.shared = earlier::shared_work(context, pool, &shape).await.unwrap_or_default();
        self.carrying.records = earlier::records(context, pool, unit, sources).await;
        if let Some(records) = &self.carrying.records {
            let base = self.scheduler.base().map(|base| &*base.snapshot);
            self.carrying.turns = block_in_place(|| KeptTurns::recall(records, snapshot_checksum, base));
        }
    }

    /// To be called when the fetch has ended.
    pub(super) fn keep_fetch(&self) {
        if let Some(records) = &self.carrying.records {
            block_in_place(|| kept_fetch(self.scheduler, records).keep(&self.seen));
        }
    }

    /// Keeps the quiet turns, and says what was carried over.
    pub(super) fn close_carrying(&self) -> CarriedOver {
        let UnitScheduler { context, snapshot_checksum, .. } = self.scheduler;
        let Carrying { records, shared, turns } = &self.carrying;
        let account = CarriedOver { scanned: shared.scans.as_ref().map_or(0, |scans| scans.taken), ..turns.account() };
        // A commit's record may rest on its ancestor's. Any other target must have no say in it.
        let rests_on_stranger = context.request.against.is_some() && !account.probed.is_empty();
        if let Some(records) = records.as_ref().filter(|_| !rests_on_stranger && !context.is_cancelled()) {
            let events = Vec::from_iter(self.events.iter().map(|seen| &seen.event));
            block_in_place(|| turns.keep(records, snapshot_checksum, &events, &self.seen.findings));
        }
        if !account.is_empty() {
            context.audit.record(Entry::CarriedOver { manifest: &self.subject.site().path, work: &account });
        }
        account
    }
}
