//! What is new or gone since an earlier run.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder;
use super::list::Entry;
use super::record::{EarlierRun, Fleet};
use super::row::{FindingRow, Outcome, Row};
use crate::common::domain::{Error, GapReason, Step, Target};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    /// `None` if the earlier run did not have the target.
    pub previous_verdict: Option<Outcome>,
    /// The ids of the findings that it did not have, that were waived there, or whose level has risen.
    pub new: Vec<String>,
    pub gone: Vec<FindingRow>,
    /// Earlier findings that this review did not look for, which may well be there still.
    pub not_rechecked: Vec<FindingRow>,
    pub new_caveats: Vec<String>,
    pub added_packages: Vec<String>,
    pub removed_packages: Vec<String>,
}

pub struct Previous(Fleet);

impl Previous {
    pub fn load(folder: &Path) -> Result<Self, Error> {
        folder::load_previous(folder).map(Self)
    }

    /// `listed` is the whole list, of which the fleet may be a shard.
    pub fn mark(&self, fleet: &mut Fleet, listed: &[Entry]) {
        let Self(earlier) = self;
        let keys: HashSet<String> = listed.iter().map(Entry::key).collect();
        let mut same = HashMap::new();
        let mut replaced = HashMap::<String, Vec<&Row>>::new();
        for row in &earlier.targets {
            if keys.contains(&row.key()) {
                same.insert(row.key(), row);
            } else {
                replaced.entry(subject(&row.target)).or_default().push(row);
            }
        }
        for row in &mut fleet.targets {
            let before = same.get(&row.key()).or_else(|| replaced.get(&subject(&row.target))?.last());
            row.change = Some(Change::between(before.copied(), row));
        }
        let successors: HashSet<String> =
            listed.iter().filter(|entry| !same.contains_key(&entry.key())).map(|entry| subject(&entry.name)).collect();
        let is_removed = |row: &&Row| !keys.contains(&row.key()) && !successors.contains(&subject(&row.target));
        let removed_targets = earlier.targets.iter().filter(is_removed).map(Row::title).collect();
        fleet.previous = Some(EarlierRun { started: earlier.started.clone(), removed_targets });
    }
}

/// What stays the same when a line moves to another version or revision.
fn subject(name: &str) -> String {
    match Target::parse(name) {
        Ok(Target::Package(package)) => package.versionless_purl(),
        _ => name.into(),
    }
}

impl Change {
    fn between(before: Option<&Row>, now: &Row) -> Self {
        let mut change = Self { previous_verdict: before.map(|row| row.verdict), ..Self::default() };
        // What an unfinished review did not look for is still known from the run before it.
        let carried = before.iter().filter_map(|row| row.change.as_ref()).flat_map(|it| &it.not_rechecked);
        let earlier = Vec::from_iter(before.iter().flat_map(|row| row.findings()).chain(carried));
        let known: HashMap<&str, &FindingRow> = earlier.iter().map(|old| (&*old.id, *old)).collect();
        let mut told = HashSet::new();
        for finding in now.findings() {
            let is_as_before = |old: &&FindingRow| old.level >= finding.level && (finding.waived || !old.waived);
            if told.insert(&finding.id) && !known.get(&*finding.id).is_some_and(is_as_before) {
                change.new.push(finding.id.clone());
            }
        }
        for old in earlier.into_iter().filter(|old| told.insert(&old.id)) {
            let list = if has_looked_for(now, before, old) { &mut change.gone } else { &mut change.not_rechecked };
            list.push(old.clone());
        }
        if let Some(((before, old), new)) =
            before.and_then(|row| Some((row, row.review.as_ref()?))).zip(now.review.as_ref())
        {
            change.new_caveats = lacking(&old.caveats, &new.caveats);
            change.added_packages = lacking(&before.packages, &now.packages);
            if new.gaps.iter().all(|gap| !gap.required) {
                change.removed_packages = lacking(&now.packages, &before.packages);
            }
        }
        change
    }

    /// Whether a person who has read the earlier run should look at this target again.
    pub fn is_notable(&self, verdict: Outcome) -> bool {
        self.previous_verdict != Some(verdict)
            || !self.new.is_empty()
            || !self.gone.is_empty()
            || !self.new_caveats.is_empty()
    }
}

/// A finding is gone only if the step that found it has been taken again, with no gap that it did not have then.
fn has_looked_for(now: &Row, before: Option<&Row>, finding: &FindingRow) -> bool {
    let Some(review) = &now.review else { return false };
    let earlier_gaps = before.and_then(|row| row.review.as_ref()).filter(|it| it.findings.contains(finding));
    let is_new = |step, reason| {
        !earlier_gaps.is_some_and(|it| it.gaps.iter().any(|old| (old.step, old.reason) == (step, reason)))
    };
    !review.gaps.iter().any(|gap| {
        // Without a run, neither the target's behaviour nor its dependencies' code is seen.
        let is_in_the_way = gap.step == finding.step
            || gap.reason == GapReason::StaticOnly
            || (gap.step == Step::Build && matches!(finding.step, Step::Tests | Step::Probes));
        gap.required || (is_in_the_way && is_new(gap.step, gap.reason))
    })
}

/// Those of `all` that `some` lacks.
fn lacking(some: &[String], all: &[String]) -> Vec<String> {
    let some: HashSet<&String> = some.iter().collect();
    all.iter().filter(|one| !some.contains(one)).cloned().collect()
}
