//! Runs the units, several at once and each as a task with a cell of its own. What came of them is returned in their
//! order, so the report does not depend on which ended first.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinSet;

use super::engine::joined;
use super::runner::{
    RunRecord, Subject, UnitScheduler, {self},
};
use crate::common::domain::{Site, Unit, UnitId};

pub async fn run_projects(scheduler: &Arc<UnitScheduler>, units: &[Unit]) -> BTreeMap<UnitId, RunRecord> {
    let (mut running, mut all) = (JoinSet::new(), BTreeMap::new());
    for (id, unit) in (0..).map(UnitId).zip(units) {
        if !scheduler.purpose.takes(id) {
            continue;
        }
        if running.len() >= scheduler.jobs {
            all.extend(running.join_next().await.map(joined));
        }
        let room = scheduler.context.share.room_for_cell().await;
        scheduler.count_start();
        let (scheduler, subject) = (scheduler.clone(), Subject::Project { id, unit: unit.clone() });
        running.spawn(async move {
            let seen = runner::review(&scheduler, &subject).await;
            drop(room);
            (id, seen)
        });
    }
    while let Some(ended) = running.join_next().await {
        let (id, seen) = joined(ended);
        all.insert(id, seen);
    }
    all
}

/// `sites` are the first hook of each file, and there is at least one.
pub async fn start_auto_run_hooks(scheduler: &UnitScheduler, sites: Vec<Site>) -> RunRecord {
    let _room = scheduler.context.share.room_for_cell().await;
    runner::review(scheduler, &Subject::AutoRun { sites }).await
}
