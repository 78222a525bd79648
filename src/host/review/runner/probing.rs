//! The account of one unit's probes, which the report shows as one step.

use crate::common::domain::{
    Conditions, GapReason, Limit, Outcome, PackageId, Probe, ProbeRun, ReportedGap, Step, StepRun,
};

#[derive(Default)]
pub struct Probing {
    runs: Vec<ProbeRun>,
    step: Option<StepRun>,
    /// Each kind of gap, with a line for each probe that has it.
    gaps: Vec<(GapReason, Vec<String>)>,
    failed_imports: Vec<ReportedGap>,
    models_gaps: Vec<ReportedGap>,
}

impl Probing {
    /// `target` is the package that is under review, or `None` for a project.
    pub fn enter(&mut self, run: ProbeRun, outcome: Outcome, mut gaps: Vec<ReportedGap>, target: Option<&PackageId>) {
        if run.probe == Probe::Import {
            // Many honest dependencies load only in a browser or beside a peer, and the probe's own record names them.
            let is_first = !run.by_model && run.conditions == Conditions::LAPTOP;
            for gap in gaps.extract_if(.., |gap| gap.reason == GapReason::NeverStarted) {
                if is_first && gap.package.as_ref() == target {
                    self.failed_imports.push(gap);
                }
            }
        }
        if run.by_model {
            // Whatever a model chooses, it cannot make a review incomplete.
            let optional = |gap: ReportedGap| {
                let reason = if gap.reason == GapReason::Oversized { gap.reason } else { GapReason::Stalled };
                ReportedGap { step: Step::Model, reason, ..gap }
            };
            for gap in gaps.into_iter().map(optional) {
                if !self.models_gaps.contains(&gap) {
                    self.models_gaps.push(gap);
                }
            }
            return self.keep(run);
        }
        let step = self.step.get_or_insert(StepRun::new(Step::Probes, outcome));
        step.milliseconds += run.milliseconds;
        if matches!(step.outcome, Outcome::Empty | Outcome::Passed) && outcome != Outcome::Empty {
            step.outcome = outcome;
        }
        gaps.into_iter().for_each(|gap| self.gap(run.probe, run.conditions, gap.reason, &gap.detail.printable()));
        self.keep(run);
    }

    fn keep(&mut self, run: ProbeRun) {
        if run.probed > 0 || run.left_out > 0 {
            self.runs.push(run);
        }
    }

    pub fn gap(&mut self, probe: Probe, conditions: Conditions, reason: GapReason, what: &str) {
        let at = self.gaps.iter().position(|(known, _)| *known == reason).unwrap_or_else(|| {
            self.gaps.push((reason, Vec::new()));
            self.gaps.len() - 1
        });
        let platform = conditions.platform.map(|platform| format!(", {platform}")).unwrap_or_default();
        let answered = if conditions.answered { ", answered" } else { "" };
        let what = if what.is_empty() { "all" } else { what };
        let (lines, line) = (&mut self.gaps[at].1, format!("{probe}{platform}{answered}: {what}"));
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    pub fn close(mut self) -> (Option<StepRun>, Vec<ProbeRun>, Vec<ReportedGap>) {
        if let Some(step) = self.step.as_mut()
            && self.gaps.iter().any(|gap| gap.0 == GapReason::CutOff(Limit::Time))
        {
            step.outcome = Outcome::CutOff(Limit::Time);
        }
        let gaps =
            self.gaps.into_iter().map(|(reason, lines)| ReportedGap::new(Step::Probes, reason, lines.join("\n")));
        (self.step, self.runs, gaps.chain(self.failed_imports).chain(self.models_gaps).collect())
    }
}
