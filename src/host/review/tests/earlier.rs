//! What a cell can and cannot leave in the cache.

use super::memory_cell::{BACKENDS, Ending, Turn};
use super::{CELL_MIB, CellBudget, Engine, ends, request, script};
use crate::common::domain::{GapReason, Outcome, Owner, Report, Scanned, Step, Untrusted, WorkKey};
use crate::common::wire::{EarlierWork, FromCell, Ran};

fn result() -> FromCell {
    FromCell::Scanned(Box::new(Scanned::Digest(Owner::Project, Untrusted::new("forged"))))
}

fn keep(count: usize) -> FromCell {
    FromCell::EarlierWork(EarlierWork::KeepScan { key: WorkKey::of("victim"), count })
}

/// Reviews a unit whose cell says this in its fetch, and tells whether a later cell can then reuse the entry.
async fn is_kept_after(messages: fn() -> Vec<FromCell>) -> bool {
    let cache = tempfile::tempdir().unwrap();
    let engine = Engine::with(BACKENDS, Some(cache.path().into()), CellBudget::new(4 * CELL_MIB)).unwrap();
    review(&engine, messages).await;
    let key = || WorkKey::of("victim");
    let reuse =
        move || [EarlierWork::IsKnown { id: 1, key: key() }, EarlierWork::Reuse(key())].map(FromCell::EarlierWork);
    let later = review(&engine, move || reuse().into()).await;
    let is_lost = later.coverage.gaps.iter().any(|gap| gap.reason == GapReason::CellLost);
    assert_eq!(is_lost, later.coverage.units[0].carried_over.scanned == 0, "only what was promised can be reused");
    !is_lost
}

async fn review(engine: &Engine, in_fetch: impl Fn() -> Vec<FromCell> + Send + Sync + 'static) -> Report {
    let (request, _folder) = request(script(move |task| match task.step() {
        Step::Fetch => Turn {
            messages: in_fetch(),
            ending: Ending::Answers(Box::new(Ran { outcome: Outcome::Passed, ..Ran::default() })),
        },
        _ => ends(Outcome::Passed),
    }));
    engine.review(request).await.unwrap()
}

#[tokio::test]
async fn no_scan_is_kept_from_a_cell_in_which_foreign_code_has_run() {
    assert!(is_kept_after(|| vec![result(), keep(1)]).await);
    assert!(!is_kept_after(|| vec![FromCell::ForeignCode, result(), keep(1)]).await);
}

#[tokio::test]
async fn a_cell_cannot_keep_more_than_it_has_sent() {
    assert!(!is_kept_after(|| vec![result(), keep(2)]).await);
}
