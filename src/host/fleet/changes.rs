//! What is new or gone since an earlier run.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder;
use super::list::Entry;
use super::record::{EarlierRun, Fleet};
use super::row::{FindingRow, GapRow, Outcome, Row};
use crate::common::domain::{Error, GapReason, Step, Target};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    /// `None` if the earlier run did not have the target.
    pub previous_verdict: Option<Outcome>,
    /// The ids of the findings that it did not have, that were waived there, or whose level has risen.
    pub new: Vec<String>,
    pub gone: Vec<FindingRow>,
    /// Earlier findings that this review did not look for, which may well be there still.
    pub not_rechecked: Vec<EarlierFinding>,
    pub new_caveats: Vec<String>,
    pub added_packages: Vec<String>,
    pub removed_packages: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierFinding {
    #[serde(flatten)]
    pub finding: FindingRow,
    /// The gaps of the review that found it, which therefore do not hide it.
    found_despite: Vec<(Step, GapReason)>,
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
        let earlier = Vec::from_iter(before.into_iter().flat_map(EarlierFinding::all_of).chain(carried.cloned()));
        let known: HashMap<&str, &FindingRow> = earlier.iter().map(|old| (&*old.finding.id, &old.finding)).collect();
        let mut told = HashSet::new();
        for finding in now.findings() {
            let is_as_before = |old: &&FindingRow| old.level >= finding.level && (finding.waived || !old.waived);
            if told.insert(&finding.id) && !known.get(&*finding.id).is_some_and(is_as_before) {
                change.new.push(finding.id.clone());
            }
        }
        for old in earlier.iter().filter(|old| told.insert(&old.finding.id)) {
            if old.was_looked_for(now) {
                change.gone.push(old.finding.clone());
            } else {
                change.not_rechecked.push(old.clone());
            }
        }
        if let Some(((before, old), new)) =
            before.and_then(|row| Some((row, row.review.as_ref()?))).zip(now.review.as_ref())
        {
            change.new_caveats = lacking(&old.caveats, &new.caveats);
            change.added_packages = lacking(&before.packages, &now.packages);
            let is_new = |gap: &GapRow| !old.gaps.iter().any(|it| (it.step, it.reason) == (gap.step, gap.reason));
            if !new.gaps.iter().any(|gap| gap.required || (leaves_code_out(gap) && is_new(gap))) {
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

impl EarlierFinding {
    fn all_of(row: &Row) -> impl Iterator<Item = Self> {
        let gaps = Vec::from_iter(row.review.iter().flat_map(|review| &review.gaps).map(|gap| (gap.step, gap.reason)));
        row.findings().iter().map(move |finding| Self { finding: finding.clone(), found_despite: gaps.clone() })
    }

    /// Whether the step that found it has been taken again, with no gap that it did not have then.
    fn was_looked_for(&self, now: &Row) -> bool {
        let step = self.finding.step;
        let may_hide_it = |gap: &GapRow| {
            let is_in_the_way = gap.step == step
                || leaves_code_out(gap)
                || (gap.step == Step::Build && matches!(step, Step::Tests | Step::Probes));
            gap.required || (is_in_the_way && !self.found_despite.contains(&(gap.step, gap.reason)))
        };
        now.review.as_ref().is_some_and(|review| !review.gaps.iter().any(may_hide_it))
    }
}

/// Whatever is in that code or those packages is then found by no step.
fn leaves_code_out(gap: &GapRow) -> bool {
    matches!(gap.step, Step::Scan | Step::Files | Step::Submodules | Step::Packages | Step::Fetch | Step::Hooks)
}

/// Those of `all` that `some` lacks.
fn lacking(some: &[String], all: &[String]) -> Vec<String> {
    let some: HashSet<&String> = some.iter().collect();
    all.iter().filter(|one| !some.contains(one)).cloned().collect()
}
