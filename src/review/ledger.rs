//! Keeps the account of coverage, so that what was not looked at never passes for clean.

use std::collections::BTreeSet;

use crate::domain::{Coverage, Gap, GapReason, Outcome, Shortfall, Step, StepRun, Unit, UnitCoverage, UnitId};
use crate::judge::Witnessed;

const UNIT_STEPS: [Step; 5] = [Step::Fetch, Step::Hooks, Step::Build, Step::Tests, Step::Probes];

pub struct Ledger<'a> {
    required: &'a [Step],
    probes: bool,
    coverage: Coverage,
}

impl<'a> Ledger<'a> {
    pub fn new(required: &'a [Step], probes: bool, units: &[Unit]) -> Self {
        let blank = |unit: &Unit| UnitCoverage {
            ecosystem: unit.ecosystem,
            manifest: unit.site.path.clone(),
            packages: Vec::new(),
            steps: Vec::new(),
            notices: Vec::new(),
            probes: Vec::new(),
        };
        Self {
            required,
            probes,
            coverage: Coverage { units: units.iter().map(blank).collect(), ..Coverage::default() },
        }
    }

    pub fn unit(&mut self, unit: UnitId) -> &mut UnitCoverage {
        &mut self.coverage.units[usize::from(unit.0)]
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.coverage.gaps
    }

    pub fn witness(&mut self, Witnessed { conduct, contacts }: Witnessed) {
        self.coverage.conduct.extend(conduct);
        self.coverage.contacts.extend(contacts);
    }

    pub fn count_triggers(&mut self, started: u32) {
        self.coverage.auto_run_hooks = Some(started);
    }

    pub fn gap(&mut self, unit: Option<UnitId>, Shortfall { step, reason, package, detail }: Shortfall) {
        // A workload that could end its cell in an optional step would otherwise hide behind that.
        let required = self.required.contains(&step) || matches!(reason, GapReason::CellLost | GapReason::Interrupted);
        let message = reason.explain(step, package.as_ref());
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

    /// Names the steps that a static review leaves out: all at once, and each that is required by itself.
    pub fn close_static(mut self) -> Coverage {
        self.coverage
            .gaps
            .retain(|gap| !matches!(gap.reason, GapReason::Unsupported | GapReason::Fixture | GapReason::TooManyUnits));
        let required = UNIT_STEPS.into_iter().filter(|step| self.required.contains(step));
        for step in required.chain([Step::Packages]) {
            self.gap(None, Shortfall::new(step, GapReason::StaticOnly, ""));
        }
        self.coverage.gaps.sort_by_key(|gap| !gap.required);
        self.coverage
    }

    /// Names every step that no one has accounted for.
    pub fn close(mut self) -> Coverage {
        self.coverage.conduct = BTreeSet::from_iter(self.coverage.conduct).into_iter().collect();
        self.coverage.contacts = BTreeSet::from_iter(self.coverage.contacts).into_iter().collect();
        if !self.probes && self.required.contains(&Step::Probes) {
            self.gap(None, Shortfall::new(Step::Probes, GapReason::SwitchedOff, ""));
        }
        for unit in (0..=u16::MAX).map(UnitId).take(self.coverage.units.len()) {
            for step in UNIT_STEPS {
                if !self.unit(unit).steps.iter().any(|run| run.step == step) {
                    self.unit(unit).steps.push(StepRun::new(step, Outcome::NotRun));
                }
                let reason = match self.unit(unit).steps.iter().find(|run| run.step == step).map(|run| run.outcome) {
                    // An operator who has switched them off is told so under what was covered.
                    _ if step == Step::Probes && !self.probes => continue,
                    Some(Outcome::CutOff(limit)) => GapReason::CutOff(limit),
                    Some(Outcome::NotRun | Outcome::Abandoned) => GapReason::Blocked,
                    _ => continue,
                };
                let explains = |gap: &Gap| match gap.unit {
                    Some(of) => of == unit.0 && (gap.step == step || gap.required),
                    None => gap.reason == GapReason::Interrupted,
                };
                if !self.coverage.gaps.iter().any(explains) {
                    self.gap(Some(unit), Shortfall::new(step, reason, ""));
                }
            }
        }
        self.coverage.gaps.sort_by_key(|gap| !gap.required);
        self.coverage
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Ecosystem, FailOn, TreePath, Verdict};
    use crate::ecosystem::Document;

    fn ledger(required: &'static [Step], passed: &[Step]) -> Ledger<'static> {
        let site = Document::sample("package.json", "").site_at(0);
        let mut ledger = Ledger::new(
            required,
            false,
            &[Unit { ecosystem: Ecosystem::Npm, folder: TreePath::default(), site, covers: vec![] }],
        );
        ledger.unit(UnitId(0)).steps.extend(passed.iter().map(|&step| StepRun::new(step, Outcome::Passed)));
        ledger
    }

    fn verdict(ledger: Ledger) -> Verdict {
        Verdict::of(&[], &ledger.close(), FailOn::Never)
    }

    #[test]
    fn a_step_that_a_planner_skips_is_a_gap() {
        assert_eq!(verdict(ledger(&[Step::Hooks], &[Step::Fetch])), Verdict::Incomplete);
        let optional = ledger(&[Step::Hooks], &UNIT_STEPS[..3]).close();
        assert!(matches!(&optional.gaps[..], [Gap { step: Step::Tests, required: false, .. }]));
    }

    #[test]
    fn a_cell_lost_in_an_optional_step_is_not_clean() {
        let mut ledger = ledger(&[], &UNIT_STEPS[..3]);
        ledger.gap(Some(UnitId(0)), Shortfall::new(Step::Tests, GapReason::CellLost, ""));
        assert_eq!(verdict(ledger), Verdict::Incomplete);
    }
}
