//! The base of a review. It decides what of the head is run, and is itself run only as far as the head has something
//! to compare.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::intake::Taken;
use super::ledger::Census;
use super::side::{Outside, Side};
use super::supply::Supply;
use super::units::Errand;
use crate::advisories::Answer;
use crate::domain::{
    Comparison, Finding, GapReason, MAX_UNITS, PackageId, Phase, Shortfall, Step, TreePath, Unit, UnitId, Untrusted,
};
use crate::judge::{Intelligence, Reach, baseline};

pub struct Base<'a> {
    side: Side<'a>,
    reach: Reach,
    /// The releases that its files name, before anything is resolved.
    pub packages: BTreeSet<PackageId>,
    unaffected: Vec<Untrusted>,
}

impl<'a> Base<'a> {
    /// Takes out of the head the units that the change cannot affect.
    pub fn new(context: &'a Context, mut base: Taken, head: &mut Taken) -> Self {
        let reach = Reach::new(head.fingerprints(), &base.fingerprints());
        let folders = head.units.iter().map(|unit| unit.folder.clone()).collect();
        let unaffected =
            head.units.extract_if(.., |unit| !reach.affects(unit, &folders)).map(|unit| unit.site.path).collect();
        if reach.is_only_documents() && head.units.is_empty() {
            // A manifest that was broken before stands in the way of nothing that would have run.
            head.shortfalls.retain(|gap| gap.step != Step::Fetch || !base.shortfalls.contains(gap));
        }
        // The base has the same limit on units, so it keeps those that the head will be compared with.
        let is_compared =
            |unit: &Unit| head.units.iter().any(|it| (it.ecosystem, &it.folder) == (unit.ecosystem, &unit.folder));
        if base.units.len() > MAX_UNITS {
            base.units.retain(is_compared);
        }
        let side = Side::new(context, base, Census::default());
        Self { packages: side.dossier.released_packages(), side, reach, unaffected }
    }

    /// Leaves the head only the auto-run hooks and the slices of code that the change concerns.
    pub fn narrow(&self, head: &mut Side) {
        head.triggers.retain(|_| !self.reach.is_only_documents());
        let changed: BTreeSet<Untrusted> = self.reach.changed.iter().map(TreePath::shown).collect();
        head.excerpts.retain(|excerpt| changed.contains(&excerpt.path));
    }

    /// Without a change to them, what is known of the packages holds for the base too.
    pub fn packages_may_differ(&self, head: &Side) -> bool {
        !self.reach.is_only_documents() || head.dossier.released_packages() != self.packages
    }

    pub async fn run(&mut self, head: &mut Side<'a>, outside: &Outside, supply: &mut Supply<'a>) {
        let mut steps = BTreeMap::new();
        for (id, unit) in (0..).map(UnitId).zip(&head.taken.units) {
            let is_same = |other: &Unit| (other.ecosystem, &other.folder) == (unit.ecosystem, &unit.folder);
            let twin = (0..).map(UnitId).zip(&self.side.taken.units).find(|(_, other)| is_same(other));
            let has_new_packages = head.ledger.unit(id).packages.iter().any(|it| !self.packages.contains(&it.id));
            let to_read = (has_new_packages || head.dossier.depends_on_fetch(id)).then_some(Step::Fetch);
            let last = head.observed.iter().filter(|it| it.unit == Some(id.0)).map(step_of).chain(to_read).max();
            steps.extend(twin.map(|(twin, _)| twin).zip(last));
        }
        self.side.triggers.retain(|_| head.observed.iter().any(|finding| finding.phase == Phase::Open));
        self.side.run(outside, supply, Errand::Compare(&steps)).await;
        let stopped = self.side.ledger.gaps().iter().filter(|gap| match gap.reason {
            GapReason::CutOff(_) | GapReason::CellLost => true,
            _ => gap.step == Step::Fetch && gap.unit.is_some(),
        });
        let causes: BTreeSet<&str> = stopped.map(|gap| &*gap.message).collect();
        if !causes.is_empty() {
            head.ledger.gap(None, Shortfall::new(Step::Base, GapReason::Blocked, Vec::from_iter(causes).join("\n")));
        }
    }

    /// Marks the head's findings. `known` is what was looked up for the head.
    pub async fn compare(
        mut self,
        (head, findings): (&Side<'a>, &mut [Finding]),
        outside: &Outside,
        mut known: Intelligence,
    ) -> Comparison {
        // An advisory may have held for the version before, too.
        let is_replaced = |old: &PackageId| {
            let has_advisory = |new: &PackageId| known.advisories.get(new).is_some_and(|all| !all.is_empty());
            !known.advisories.contains_key(old)
                && known.advisories.keys().any(|new| new.name == old.name && has_advisory(new))
        };
        let (earlier, _) = self.side.look_up(outside, [&is_replaced, &|_| false], Answer::default()).await;
        known.advisories.extend(earlier.advisories);
        let earlier = self.side.judge(&known);
        baseline::mark(findings, (&head.dossier, &self.side.dossier), &earlier);
        Comparison {
            packages: baseline::changes(&head.dossier, &self.side.dossier, findings),
            base: self.side.taken.reviewed,
            changed_files: u32::try_from(self.reach.changed.len()).unwrap_or(u32::MAX),
            unaffected: self.unaffected,
        }
    }
}

/// The step that brought a finding about.
fn step_of(finding: &Finding) -> Step {
    match finding.phase {
        _ if finding.conditions.is_some() => Step::Probes,
        Phase::Scan | Phase::Fetch => Step::Fetch,
        Phase::Install => Step::Hooks,
        // The test command builds more than the build does.
        Phase::Build | Phase::Test => Step::Tests,
        Phase::Import | Phase::Command | Phase::Call | Phase::Open => Step::Probes,
    }
}
