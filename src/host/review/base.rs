//! The base of a review. It decides what of the head is run, and is itself run only as far as the head has something
//! to compare.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cell_pool::CellPool;
use super::context::Context;
use super::coverage::Census;
use super::intake::IntakeResult;
use super::moved_actions;
use super::package_intel::Wanted;
use super::proposals::Proposed;
use super::registries::RegistryAccess;
use super::runner::{BaseOutline, Repetition, RunPurpose};
use super::target_review::TargetReview;
use crate::common::domain::{
    Comparison, Finding, GapReason, MAX_UNITS, PackageId, Phase, ReportedGap, Step, TreePath, Unit, UnitId, Untrusted,
};
use crate::common::rules::RuleId;
use crate::host::advisories::Answer;
use crate::host::judge::chain::{self, Side};
use crate::host::judge::{ChangeImpact, PackageIntel, baseline, destinations};

pub struct Base<'a> {
    review: TargetReview<'a>,
    reach: ChangeImpact,
    /// The releases that its files name, before anything is resolved.
    packages: BTreeSet<PackageId>,
    unaffected: Vec<Untrusted>,
}

impl<'a> Base<'a> {
    /// Takes out of the head the units that the change cannot affect.
    pub fn new(context: &'a Arc<Context>, mut base: IntakeResult, head: &mut IntakeResult) -> Self {
        let reach = ChangeImpact::new(head.fingerprints(), &base.fingerprints());
        let folders = head.units.iter().map(|unit| unit.folder.clone()).collect();
        let unaffected =
            head.units.extract_if(.., |unit| !reach.affects(unit, &folders)).map(|unit| unit.site.path).collect();
        moved_actions::find(head, &mut base);
        if reach.is_only_documents() && head.units.is_empty() {
            // A manifest that was broken before stands in the way of nothing that would have run.
            head.reported_gaps.retain(|gap| gap.step != Step::Fetch || !base.reported_gaps.contains(gap));
        }
        // The base has the same limit on units, so it keeps those that the head will be compared with.
        let is_compared =
            |unit: &Unit| head.units.iter().any(|it| (it.ecosystem, &it.folder) == (unit.ecosystem, &unit.folder));
        if base.units.len() > MAX_UNITS {
            base.units.retain(is_compared);
        }
        let review = TargetReview::new(context, base, Census::default());
        Self { packages: review.evidence.released_packages(), review, reach, unaffected }
    }

    pub fn outline(&self) -> BaseOutline {
        BaseOutline { packages: self.packages.clone(), snapshot: self.review.intake.snapshot_checksum.clone() }
    }

    /// Leaves the head only the auto-run hooks and the slices of code that the change concerns.
    pub fn narrow(&self, head: &mut TargetReview) {
        if self.reach.is_only_documents() {
            head.auto_run_hooks.clear();
        }
        let changed: BTreeSet<Untrusted> = self.reach.changed.iter().map(TreePath::shown).collect();
        head.excerpts.retain(|excerpt| changed.contains(&excerpt.path));
    }

    /// False if only documents changed and both sides name the same packages. The look-ups are then skipped.
    pub fn packages_may_differ(&self, head: &TargetReview) -> bool {
        !self.reach.is_only_documents() || head.evidence.released_packages() != self.packages
    }

    pub async fn run(&mut self, head: &mut TargetReview<'a>, access: &RegistryAccess, pool: &Arc<CellPool>) {
        let mut steps = BTreeMap::new();
        for (id, unit) in (0..).map(UnitId).zip(&head.intake.units) {
            let has_new_packages = head.tracker.unit(id).packages.iter().any(|it| !self.packages.contains(&it.id));
            let to_read = (has_new_packages || head.evidence.depends_on_fetch(id)).then_some(Step::Fetch);
            let observed = head.observed.iter().filter(|it| it.unit == Some(id.0));
            let mut proved = head.evidence.proved_packages(id);
            // It may have been a proof's call or request that made the code act.
            for called in observed.clone().filter(|it| it.phase == Phase::Call) {
                proved.get_or_insert_default().extend(called.package.iter().chain(&called.candidates).cloned());
            }
            let is_only_read = proved.is_none() && observed.clone().next().is_none();
            let last = observed
                .map(Finding::run_step)
                .chain(to_read)
                .chain(proved.is_some().then_some(Step::Build))
                .reduce(later);
            steps.extend(self.twin_of(unit).zip(last.map(|last| Repetition { last, proved, is_only_read })));
        }
        if !head.observed.iter().any(|finding| finding.phase == Phase::Open) {
            self.review.auto_run_hooks.clear();
        }
        self.review.run(access, pool, RunPurpose::Compare(steps)).await;
        let stopped = self.review.tracker.gaps().iter().filter(|gap| match gap.reason {
            GapReason::CutOff(_) | GapReason::CellLost => true,
            _ => gap.step == Step::Fetch && gap.unit.is_some(),
        });
        let causes: BTreeSet<&str> = stopped.map(|gap| &*gap.message).collect();
        if !causes.is_empty() {
            head.tracker.gap(None, ReportedGap::new(Step::Base, GapReason::Blocked, Vec::from_iter(causes).join("\n")));
        }
    }

    /// Runs the scanners that have found something in the head.
    pub async fn run_scanners(&mut self, head: &mut TargetReview<'a>, pool: &CellPool) {
        if head.reporting_scanners.is_empty() || self.review.intake.reviewed.files == 0 {
            return;
        }
        self.review.run_scanners(pool, Some(&head.reporting_scanners)).await;
        let gaps = self.review.tracker.gaps().iter();
        let failures = gaps.filter(|gap| gap.step == Step::Scanners && gap.reason != GapReason::Unparsed);
        let causes: Vec<&str> = failures.map(|gap| &*gap.message).collect();
        if !causes.is_empty() {
            head.tracker.gap(None, ReportedGap::new(Step::Base, GapReason::Blocked, causes.join("\n")));
        }
    }

    /// Tries those of a model's proposals that have found something in the head.
    pub async fn try_proposals(&mut self, head: &TargetReview<'a>, access: &RegistryAccess, pool: &Arc<CellPool>) {
        let for_twin = |(id, proposed): (&UnitId, &Proposed)| {
            Some((self.twin_of(&head.intake.units[usize::from(id.0)])?, proposed.clone()))
        };
        self.review.proposed = head.proposed.iter().filter_map(for_twin).collect();
        self.review.try_proposals(access, pool).await;
    }

    /// The base's unit in the place of one of the head's.
    fn twin_of(&self, unit: &Unit) -> Option<UnitId> {
        let is_same = |other: &Unit| (other.ecosystem, &other.folder) == (unit.ecosystem, &unit.folder);
        (0..).map(UnitId).zip(&self.review.intake.units).find(|(_, other)| is_same(other)).map(|(id, _)| id)
    }

    /// Marks the head's findings. `known` is what was looked up for the head.
    pub async fn compare(
        mut self,
        head: &TargetReview<'a>,
        findings: &mut Vec<Finding>,
        access: &RegistryAccess,
        mut known: PackageIntel,
    ) -> Comparison {
        // An advisory may have held for the version before, too.
        let is_replaced = |old: &PackageId| {
            let has_advisory = |new: &PackageId| known.advisories.get(new).is_some_and(|all| !all.is_empty());
            !known.advisories.contains_key(old)
                && known.advisories.keys().any(|new| new.name == old.name && has_advisory(new))
        };
        let (earlier, _) = self
            .review
            .look_up(access, Wanted { looks_up: &is_replaced, compares: &|_| false }, Answer::default())
            .await;
        known.advisories.extend(earlier.advisories);
        let earlier = self.review.judge(&known);
        let (ours, theirs) = (&head.evidence, &self.review.evidence);
        let changed: BTreeSet<Untrusted> = self.reach.changed.iter().map(TreePath::shown).collect();
        findings.retain(|it| it.rule != RuleId::CodeUnreproducedOutput.as_str() || changed.contains(&it.site.path));
        findings.extend(destinations::gained(ours, theirs, &changed));
        baseline::mark(findings, ours, theirs, &earlier);

        let base = Side { evidence: theirs, findings: &earlier };
        let mut together = chain::judge(Side { evidence: ours, findings }, Some(base));
        baseline::mark(&mut together, ours, theirs, &chain::judge(base, None));
        destinations::drop_those_told(findings);
        findings.extend(together);
        let packages = baseline::changes(ours, theirs, findings);
        Comparison {
            removed: baseline::removed(ours, theirs, &packages),
            packages,
            base: self.review.intake.reviewed,
            changed_files: u32::try_from(self.reach.changed.len()).unwrap_or(u32::MAX),
            unaffected: self.unaffected,
            carried_over: self.review.recalled_units,
        }
    }
}

fn later(one: Step, other: Step) -> Step {
    if one.precedes(other) { other } else { one }
}
