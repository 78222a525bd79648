//! Reviews a list's targets, several at once on one engine. Whatever becomes of one target, the others go on.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use futures_util::{FutureExt, StreamExt, stream};

use super::changes::Previous;
use super::folder::{FleetFolder, review_folder};
use super::list::{Entry, List};
use super::record::Fleet;
use super::row::Row;
use super::shard::Shard;
use crate::common::domain::{Error, Target, sha256_hex};
use crate::host::audit::rules_sha256;
use crate::host::review::stored::StoredReview;
use crate::host::review::{Cancel, Engine, InFleet, Request, remove_review};

pub struct Plan<'a> {
    pub list: List,
    pub shard: Option<Shard>,
    pub out: PathBuf,
    pub previous: Option<Previous>,
    /// The review of one target, under the operator's options.
    pub request: &'a dyn Fn(String) -> Result<Request, Error>,
    /// Those options, as far as they can change a verdict.
    pub flags: Vec<String>,
    /// Those of them that all shards must share, whichever machine each runs on.
    pub standard: Vec<String>,
    /// The most reviews at once.
    pub at_once: usize,
    pub cancel: Cancel,
}

pub enum Event<'a> {
    /// `done` of the targets were reviewed by an earlier attempt, which started then.
    Began {
        targets: usize,
        done: usize,
        started: &'a str,
    },
    Reviewed(&'a Row),
}

/// An error means that the fleet could not start, in which case the folder is as it was, or could not write its overview.
pub fn run(plan: &Plan, tell: &dyn Fn(Event)) -> Result<Fleet, Error> {
    let engine = Engine::new()?;
    engine.block_on(conduct(&engine, plan, tell))
}

async fn conduct(engine: &Engine, plan: &Plan<'_>, tell: &dyn Fn(Event)) -> Result<Fleet, Error> {
    let is_ours = |(position, _): &(usize, &Entry)| plan.shard.is_none_or(|shard| shard.takes(*position));
    let entries = Vec::from_iter(plan.list.entries.iter().enumerate().filter(is_ours));
    let policy_sha256 = (plan.request)(String::new())?.settled_policy()?.sha256;
    prepare(engine, plan, &entries).await?;

    let version = env!("CARGO_PKG_VERSION");
    let settings = serde_json::json!([version, rules_sha256(), policy_sha256, plan.shard, plan.flags]);
    let folder = FleetFolder::open(&plan.out, &sha256_hex(settings.to_string().as_bytes()))?;
    let (mut rows, mut waiting) = (Vec::new(), Vec::new());
    for &(position, entry) in &entries {
        match earlier_row(&folder, position, entry) {
            Some(row) => rows.push(row),
            None => waiting.push((position, entry)),
        }
    }
    tell(Event::Began { targets: entries.len(), done: rows.len(), started: &folder.started });

    let mut is_finished = true;
    let reviews = waiting.into_iter().map(|(position, entry)| review(engine, plan, position, entry));
    let mut reviews = stream::iter(reviews).buffer_unordered(plan.at_once);
    while let Some(outcome) = reviews.next().await {
        match &outcome {
            Attempt::Ended(row) => tell(Event::Reviewed(row)),
            Attempt::Stopped(_) => is_finished = false,
        }
        let (Attempt::Ended(row) | Attempt::Stopped(row)) = outcome;
        rows.push(row);
    }
    rows.sort_by_key(|row| row.position);

    let mut fleet = Fleet {
        tool_version: version.into(),
        started: folder.started.clone(),
        is_finished,
        shard: plan.shard,
        list_sha256: plan.list.sha256(),
        list_length: plan.list.entries.len(),
        policy_sha256,
        standard_sha256: sha256_hex(serde_json::json!([version, rules_sha256(), plan.standard]).to_string().as_bytes()),
        previous: None,
        targets: rows,
    };
    plan.previous.iter().for_each(|previous| previous.mark(&mut fleet, &plan.list.entries));
    folder.close(&fleet).map(|()| fleet)
}

/// Makes sure that a cell can be made, so that a wrong set-up is one error and not one for each target. The default
/// registries of package targets are asked for now, since such a review would need a second cell for that, and reviews
/// that have filled a cluster's quota would wait for each other.
async fn prepare(engine: &Engine, plan: &Plan<'_>, entries: &[(usize, &Entry)]) -> Result<(), Error> {
    let request = || Ok::<_, Error>((plan.request)(String::new())?.cancelled_by(plan.cancel.clone()));
    engine.try_a_cell(request()?).await?;
    let ecosystem = |(_, entry): &(usize, &Entry)| match Target::parse(entry.target.as_ref().ok()?) {
        Ok(Target::Package(package)) if !package.is_action() => Some(package.ecosystem),
        _ => None,
    };
    for ecosystem in entries.iter().filter_map(ecosystem).collect::<BTreeSet<_>>() {
        engine.look_up(request()?, Some(ecosystem), None).await?;
    }
    Ok(())
}

/// The review that an earlier attempt has finished. What could not be reviewed then is tried again.
fn earlier_row(folder: &FleetFolder, position: usize, entry: &Entry) -> Option<Row> {
    let name = folder.is_resumed.then(|| review_folder(entry))?;
    let stored = StoredReview::load(&folder.path.join(&name)).ok().filter(|it| it.listed_as == Some(entry.key()))?;
    Some(Row::of(position, entry, name, &stored.report, stored.verdict_head())).filter(|row| !row.was_interrupted())
}

enum Attempt {
    Ended(Row),
    /// The fleet was stopped, and the next attempt reviews this target.
    Stopped(Row),
}

async fn review(engine: &Engine, plan: &Plan<'_>, position: usize, entry: &Entry) -> Attempt {
    let failed = |why: &str| Attempt::Ended(Row::of_failure(position, entry, why));
    let unreached = || Attempt::Stopped(Row::of_unreached(position, entry));
    let request = match &entry.target {
        Err(why) => return failed(why),
        Ok(_) if plan.cancel.0.is_cancelled() => return unreached(),
        Ok(target) => (plan.request)(target.clone()),
    };
    let folder = review_folder(entry);
    let review = async {
        let request = entry.revision.iter().fold(request?, Request::revision);
        // A report that an interrupted review left is replaced without a word.
        let out = plan.out.join(&folder);
        remove_review(&out)?;
        let place = InFleet { listed_as: entry.key(), folder: plan.out.clone() };
        engine.review(request.out(out).in_fleet(place).cancelled_by(plan.cancel.clone())).await
    };
    match AssertUnwindSafe(review).catch_unwind().await {
        Ok(Ok(report)) => {
            let row = Row::of(position, entry, folder, &report, &report.audit_head);
            if row.was_interrupted() { Attempt::Stopped(row) } else { Attempt::Ended(row) }
        }
        Ok(Err(_)) if plan.cancel.0.is_cancelled() => unreached(),
        Ok(Err(error)) => failed(&error.to_string()),
        Err(_) => failed("fumehood itself failed on this target; please report that"),
    }
}
