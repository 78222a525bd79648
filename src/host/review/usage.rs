//! Has a cell search the target's code for the packages that have advisories, and for the functions that those name.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, Instant};

use super::cell_pool::CellPool;
use super::context::{Context, milliseconds};
use super::session::{Exchange, GRACE, Retry};
use crate::common::domain::{PackageId, UseQuestion};
use crate::common::wire::{Order, Reply};
use crate::host::judge::usage::FoundUse;

/// The answers only order findings, so they may not take much of the review's time.
const MAX_TIME: Duration = Duration::from_secs(60);

/// `files` is the target as a tar archive. A package without an answer is reported with its use not known.
pub async fn find(
    context: &Context,
    pool: &CellPool,
    files: &File,
    questions: Vec<(PackageId, UseQuestion)>,
) -> BTreeMap<PackageId, FoundUse> {
    if questions.is_empty() {
        return BTreeMap::new();
    }
    context.progress("Looking for the use of packages that have advisories");
    pool.end_spare().await;
    let _room = context.share.room_for_cell().await;
    let mut retry = Retry::default();
    let answer = loop {
        let Ok(mut cell) = pool.for_intake().await else {
            tracing::warn!("no cell could be made to look for the use of packages");
            return BTreeMap::new();
        };
        let time = MAX_TIME.min(context.deadline().saturating_duration_since(Instant::now()) / 4);
        let order = Order::FindUses {
            questions: questions.iter().map(|(_, question)| question.clone()).collect(),
            selection: context.settings.selection.clone(),
            milliseconds: milliseconds(time),
        };
        let deadline = context.deadline().min(Instant::now() + 2 * time + GRACE);
        let answer = cell.call(order, deadline, &mut Exchange { send: Some(files), ..Exchange::default() }).await;
        let goes_on = retry.is_due(&cell);
        cell.end().await;
        if !goes_on {
            break answer;
        }
    };
    let Ok(Reply::Uses(answers)) = answer else {
        tracing::warn!("the search for the use of packages did not finish");
        return BTreeMap::new();
    };
    let found = |((package, question), answer)| (package, FoundUse::new(question, answer));
    questions.into_iter().zip(answers).map(found).collect()
}
