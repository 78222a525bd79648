//! The account of the step in hand: its output, its gaps and its inventory.

use crate::common::domain::{
    Failure, FinishedTurn, GapReason, Notice, Outcome, Owner, PackageId, PlugIn, PlugInFacts, ReportedGap, Step,
    ToolchainMismatch, Untrusted, listed,
};
use crate::common::rules;
use crate::common::wire::Ran;
use crate::hands::tracer::{Finished, Job};

const COMMAND_BYTES: usize = 200;

pub struct StepLog {
    pub(super) step: Step,
    pub(super) account: Ran,
    /// What the cell lacks, if a failed command of this step has said so.
    lack: Option<Failure>,
}

impl StepLog {
    pub(super) fn new(step: Step) -> Self {
        Self { step, account: Ran::default(), lack: None }
    }

    pub fn end(&mut self, outcome: Outcome) -> Ran {
        let outcome = match (outcome, self.lack.take()) {
            (Outcome::Failed(Failure::Exit), Some(lack)) => Outcome::Failed(lack),
            _ => outcome,
        };
        Ran { outcome, ..std::mem::take(&mut self.account) }
    }

    pub fn keep_output(&mut self, finished: &Finished) {
        if finished.outcome != Outcome::Passed {
            self.account.output = std::mem::take(&mut self.account.output).with_line(&finished.output);
            let step = if self.step == Step::Tests { Step::Tests } else { Step::Build };
            if let Some((reason, line)) = self.diagnose(finished) {
                let failed = finished.hooks.iter().find(|(_, outcome)| *outcome != Outcome::Passed);
                self.gap(
                    ReportedGap::new(step, reason, line).of(failed.and_then(|(origin, _)| origin.package().cloned())),
                );
            }
        }
    }

    pub(super) fn keep_log(&mut self, job: &Job, finished: &Finished) {
        let command = Untrusted::new(job.arguments.join(" ")).cut(COMMAND_BYTES).printable();
        let earlier = self.account.log.text();
        self.account.log = Untrusted::tail(format!("{earlier}\n$ {command}\n{}", finished.output).trim());
    }

    /// What a failed command says that the cell lacks, and the line that says so.
    pub fn diagnose<'f>(&mut self, finished: &'f Finished) -> Option<(GapReason, &'f str)> {
        let (failure, line) = rules::failures::diagnose(&finished.output)?;
        let reason = match failure {
            Failure::MissingSystemLibrary => GapReason::MissingSystemLibrary,
            Failure::MissingService if self.step == Step::Tests => GapReason::MissingService,
            Failure::MissingToolchain => GapReason::MissingToolchain,
            _ => return None,
        };
        self.lack = Some(failure);
        Some((reason, line))
    }

    pub fn gap(&mut self, reported_gap: ReportedGap) {
        // What a probe repeats has had its gaps named the first time.
        if self.step == Step::Probes && reported_gap.step != Step::Probes {
            return;
        }
        let is_lack = matches!(
            reported_gap.reason,
            GapReason::MissingToolchain | GapReason::MissingSystemLibrary | GapReason::MissingService
        );
        let says_it = |known: &ReportedGap| {
            (known.step, known.reason, &known.package)
                == (reported_gap.step, reported_gap.reason, &reported_gap.package)
                && (is_lack || known.package.is_some() || known.detail == reported_gap.detail)
        };
        if !self.account.reported_gaps.iter().any(says_it) {
            self.account.reported_gaps.push(reported_gap);
        }
    }

    /// Names a failed command as a gap, with the limit that stopped it if one did.
    pub fn gap_from(&mut self, step: Step, reason: GapReason, package: Option<PackageId>, finished: &Finished) {
        let reason = finished.limit_or(self.diagnose(finished).map_or(reason, |(lack, _)| lack));
        self.gap(ReportedGap {
            package,
            detail: Untrusted::tail(&finished.output),
            ..ReportedGap::new(step, reason, "")
        });
    }

    /// Ends a fetch that has installed nothing.
    pub fn unresolved(&mut self, finished: &Finished) -> Outcome {
        self.gap_from(Step::Fetch, GapReason::Unresolved, None, finished);
        Outcome::Failed(Failure::Unresolved)
    }

    pub fn notice(&mut self, notice: Notice) {
        if !self.account.notices.contains(&notice) {
            self.account.notices.push(notice);
        }
    }

    /// Notes packages whose hooks the build has no use for.
    pub fn note_unused<'a>(&mut self, packages: impl Iterator<Item = &'a PackageId>) {
        self.account.unused.extend(packages.cloned());
    }

    /// Notes the project's own packages, and the tools that built them.
    pub fn note_own_and_tools(&mut self, packages: Vec<PackageId>) {
        self.account.own_and_tools.extend(packages);
    }

    pub fn note_plug_in(&mut self, started: PlugIn) {
        self.count_probed(1);
        self.account.plug_ins.push(started);
    }

    pub fn plug_in_facts(&mut self) -> &mut PlugInFacts {
        &mut self.account.plug_in_facts
    }

    /// Explains a failed step by a toolchain that is outside the project's range, unless a gap has done so.
    pub fn name_mismatch(&mut self, mismatch: ToolchainMismatch) {
        let gaps = &mut self.account.reported_gaps;
        if gaps.iter().any(|gap| gap.toolchain.is_some()) {
            return;
        }
        match gaps.iter_mut().find(|gap| gap.reason == GapReason::MissingToolchain) {
            Some(gap) => (gap.toolchain, gap.package) = (Some(mismatch), None),
            None => gaps.push(ReportedGap::needing_toolchain(Step::Build, mismatch)),
        }
    }

    pub fn count_probed(&mut self, count: usize) {
        self.account.probed = self.account.probed.saturating_add(u32::try_from(count).unwrap_or(u32::MAX));
    }

    pub fn note_turn(&mut self, turn: FinishedTurn) {
        self.account.turns.push(turn);
    }

    pub fn note_carried_turn(&mut self, turn: FinishedTurn) {
        self.account.carried_turns.push(turn);
    }

    pub fn note_askers<'a>(&mut self, packages: impl Iterator<Item = &'a PackageId>) {
        self.account.askers.extend(packages.cloned());
    }

    /// For a probe that has taken each package several times.
    pub fn set_probed(&mut self, count: u32) {
        self.account.probed = count;
    }

    /// Names the packages that a probe did not get through.
    pub fn leave_out(&mut self, reason: GapReason, owners: Vec<Owner>) {
        self.leave_out_named(reason, owners.iter().map(Owner::to_string).collect());
    }

    pub fn leave_out_named(&mut self, reason: GapReason, mut names: Vec<String>) {
        self.account.left_out = self.account.left_out.saturating_add(u32::try_from(names.len()).unwrap_or(u32::MAX));
        names.dedup();
        if !names.is_empty() {
            self.gap(ReportedGap::new(Step::Probes, reason, listed(&names, 40)));
        }
    }

    /// Names a build or a test run that never started, unless a gap already says what the cell lacks for it.
    pub fn name_unstarted(&mut self, job: &Job, finished: &Finished) {
        if finished.outcome == Outcome::Passed || self.diagnose(finished).is_none() {
            self.gap(finished.as_gap(self.step, job));
        }
    }
}

impl Finished {
    /// The limit that stopped the command if one did, and else this reason.
    pub fn limit_or(&self, reason: GapReason) -> GapReason {
        if let Outcome::CutOff(limit) = self.outcome { GapReason::CutOff(limit) } else { reason }
    }
}
