//! Keeps the account of coverage, so that what was not looked at never passes for clean.
#![expect(clippy::disallowed_methods, reason = "foreign text is matched here")]

mod census;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::census::Census;
use super::runner::RunRecord;
use crate::common::domain::{
    CarriedOver, Coverage, Gap, GapReason, Outcome, ReportedGap, Scanned, ScannerRun, Step, StepRun, Unit,
    UnitCoverage, UnitId,
};
use crate::host::judge::Witnessed;

const UNIT_STEPS: [Step; 5] = [Step::Fetch, Step::Hooks, Step::Build, Step::Tests, Step::Probes];

pub struct CoverageTracker<'a> {
    required: &'a [Step],
    probes: bool,
    census: Census,
    coverage: Coverage,
}

impl<'a> CoverageTracker<'a> {
    pub fn new(required: &'a [Step], probes: bool, units: &[Unit], census: Census) -> Self {
        let blank = |unit: &Unit| UnitCoverage {
            ecosystem: unit.ecosystem,
            manifest: unit.site.path.clone(),
            packages: Vec::new(),
            steps: Vec::new(),
            notices: Vec::new(),
            probes: Vec::new(),
            carried_over: CarriedOver::default(),
        };
        Self {
            required,
            probes,
            census,
            coverage: Coverage { units: units.iter().map(blank).collect(), ..Coverage::default() },
        }
    }

    pub fn unit(&self, unit: UnitId) -> &UnitCoverage {
        &self.coverage.units[usize::from(unit.0)]
    }

    /// Enters what came of a unit, and a gap for whatever the survey found in it and its driver did not account for.
    pub fn enter(&mut self, id: UnitId, unit: &Unit, seen: &RunRecord) {
        let of_scan =
            seen.scanned.iter().filter_map(|one| if let Scanned::ReportedGap(gap) = one { Some(gap) } else { None });
        let named: Vec<ReportedGap> = seen.gaps.iter().chain(of_scan).cloned().collect();
        let unnamed = self.census.gaps_of_unit(unit, seen, &named);
        named.into_iter().for_each(|gap| self.gap(Some(id), gap));
        unnamed.into_iter().for_each(|gap| self.extend_gap(Some(id), gap));

        self.census.note_fetched_actions(seen);
        self.coverage.plug_ins.extend(seen.plug_ins.iter().cloned());

        let coverage = &mut self.coverage.units[usize::from(id.0)];
        coverage.packages = seen.inventory.as_ref().map(|inventory| inventory.packages.clone()).unwrap_or_default();
        coverage.steps.clone_from(&seen.steps);
        coverage.notices.clone_from(&seen.notices);
        coverage.probes.clone_from(&seen.probes);
        coverage.carried_over.clone_from(&seen.carried_over);
    }

    /// Enters the run of a model's proposals. Whatever a model chooses, it cannot make a review incomplete.
    pub fn enter_proposals(&mut self, id: UnitId, seen: &RunRecord) {
        self.coverage.units[usize::from(id.0)].probes.extend(seen.probes.iter().cloned());
        if seen.probes.is_empty() || seen.gaps.iter().any(|gap| gap.step == Step::Model) {
            self.extend_gap(
                Some(id),
                ReportedGap::new(Step::Model, GapReason::Stalled, "the calls and requests that it proposed"),
            );
        }
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.coverage.gaps
    }

    pub fn witness(&mut self, Witnessed { conduct, contacts }: Witnessed) {
        self.coverage.conduct.extend(conduct);
        self.coverage.contacts.extend(contacts);
    }

    pub fn enter_auto_run(&mut self, seen: &RunRecord) {
        self.coverage.auto_run_hooks = Some(seen.started_auto_run_hooks);
        for gap in &seen.gaps {
            self.gap(None, gap.clone());
        }
    }

    pub fn enter_scanner(&mut self, run: ScannerRun, gaps: Vec<ReportedGap>) {
        let first = self.coverage.gaps.len();
        gaps.into_iter().for_each(|gap| self.gap(None, gap));
        for gap in &mut self.coverage.gaps[first..] {
            gap.message = format!("Scanner {}: {}", run.name, gap.message);
        }
        self.coverage.scanners.push(run);
    }

    pub fn gap(&mut self, unit: Option<UnitId>, reported_gap: ReportedGap) {
        let ReportedGap { step, reason, .. } = reported_gap;
        // A workload that could end its cell in an optional step would otherwise hide behind that.
        // A language that is built meets the demand for languages.
        let is_demanded = self.required.contains(&step) && reason != GapReason::NotSearched;
        let required = is_demanded || matches!(reason, GapReason::CellLost | GapReason::Interrupted);
        self.add_gap(unit, reported_gap, required);
    }

    /// For a gap whose remedy only the caller knows.
    pub fn worded_gap(&mut self, reported_gap: ReportedGap, remedy: &str) {
        self.gap(None, reported_gap);
        if let Some(gap) = self.coverage.gaps.last_mut() {
            gap.message = format!("{} {remedy}", gap.message);
        }
    }

    /// For a gap that keeps one of the policy's demands from being checked, whether or not its step is required.
    pub fn required_gap(&mut self, reported_gap: ReportedGap) {
        self.add_gap(None, reported_gap, true);
    }

    fn add_gap(&mut self, unit: Option<UnitId>, reported_gap: ReportedGap, required: bool) {
        let message = reported_gap.message();
        let ReportedGap { step, reason, package, detail, .. } = reported_gap;
        self.coverage.gaps.push(Gap {
            step,
            required,
            reason,
            message,
            unit: unit.map(|unit| unit.0),
            package,
            detail,
        });
    }

    /// Adds a line to the gap of the same kind, if there is one.
    fn extend_gap(&mut self, unit: Option<UnitId>, new: ReportedGap) {
        let is_same = |gap: &&mut Gap| {
            (gap.unit, gap.step, gap.reason, &gap.package)
                == (unit.map(|unit| unit.0), new.step, new.reason, &new.package)
        };
        match self.coverage.gaps.iter_mut().find(is_same) {
            Some(gap) => gap.detail = std::mem::take(&mut gap.detail).with_line(new.detail.expose()),
            None => self.gap(unit, new),
        }
    }

    fn sum_up_target(&mut self, static_only: bool) {
        for gap in self.census.gaps_of_target(static_only, &self.coverage.gaps) {
            self.extend_gap(None, gap);
        }
    }

    /// Names the steps that a static review leaves out: all at once, and each that is required by itself.
    pub fn close_static(mut self) -> Coverage {
        self.coverage
            .gaps
            .retain(|gap| !matches!(gap.reason, GapReason::Unsupported | GapReason::Fixture | GapReason::TooManyUnits));
        self.sum_up_target(true);
        let required = UNIT_STEPS.into_iter().filter(|step| self.required.contains(step));
        for step in required.chain([Step::Packages]) {
            self.gap(None, ReportedGap::new(step, GapReason::StaticOnly, ""));
        }
        self.coverage.gaps.sort_by_key(|gap| !gap.required);
        self.coverage
    }

    /// Names every step that no one has accounted for.
    pub fn close(mut self) -> Coverage {
        self.coverage.conduct = BTreeSet::from_iter(self.coverage.conduct).into_iter().collect();
        self.coverage.contacts = BTreeSet::from_iter(self.coverage.contacts).into_iter().collect();
        self.sum_up_target(false);
        let had_work = !self.coverage.units.is_empty() || self.coverage.auto_run_hooks.is_some();
        if !self.probes && (had_work || self.required.contains(&Step::Probes)) {
            self.gap(None, ReportedGap::new(Step::Probes, GapReason::SwitchedOff, ""));
        }
        for unit in (0..=u16::MAX).map(UnitId).take(self.coverage.units.len()) {
            UNIT_STEPS.into_iter().for_each(|step| self.close_step(unit, step));
        }
        self.coverage.gaps.sort_by_key(|gap| !gap.required);
        self.coverage
    }

    fn close_step(&mut self, unit: UnitId, step: Step) {
        let steps = &mut self.coverage.units[usize::from(unit.0)].steps;
        let outcome = steps.iter().find(|run| run.step == step).map(|run| run.outcome);
        if outcome.is_none() {
            steps.push(StepRun::new(step, Outcome::NotRun));
        }
        let reason = match (step, outcome.unwrap_or(Outcome::NotRun)) {
            // One gap says so for all units.
            (Step::Probes, _) if !self.probes => return,
            (_, Outcome::CutOff(limit)) => GapReason::CutOff(limit),
            (_, Outcome::NotRun | Outcome::Abandoned) => GapReason::Blocked,
            (Step::Fetch, Outcome::Failed(_)) => GapReason::Unaccounted,
            (Step::Build, Outcome::Failed(_)) => GapReason::Failed,
            // A hook or a test that fails has run.
            (_, Outcome::Passed | Outcome::Empty | Outcome::Failed(_)) => return,
        };
        // It ran during the fetch, and is no more a gap in that step than any other hook that fails.
        let is_failed_source_build = |gap: &Gap| step == Step::Fetch && gap.reason == GapReason::UnknownNeeds;
        let explains = |gap: &Gap| match gap.unit {
            Some(of) => of == unit.0 && (gap.step == step || gap.required || is_failed_source_build(gap)),
            None => gap.reason == GapReason::Interrupted,
        };
        if !self.coverage.gaps.iter().any(explains) {
            self.gap(Some(unit), ReportedGap::new(step, reason, ""));
        }
    }
}
