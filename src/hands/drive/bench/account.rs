//! The account of the step in hand: its output, its gaps and its inventory.

use super::Bench;
use crate::domain::{Failure, GapReason, Inventory, Notice, Outcome, PackageId, Shortfall, Step, Unit, Untrusted};
use crate::hands::tracer::{Finished, Job};
use crate::rules;
use crate::wire::Ran;

const COMMAND_BYTES: usize = 200;

impl Bench {
    pub fn end(&mut self, outcome: Outcome) -> Ran {
        let lack = self.lack.take().filter(|_| outcome == Outcome::Failed(Failure::Exit));
        Ran { outcome: lack.map_or(outcome, Outcome::Failed), ..std::mem::take(&mut self.account) }
    }

    pub fn keep_output(&mut self, finished: &Finished) {
        if finished.outcome != Outcome::Passed {
            self.account.output = std::mem::take(&mut self.account.output).with_line(&finished.output);
            let step = if self.step == Step::Tests { Step::Tests } else { Step::Build };
            if let Some((reason, line)) = self.diagnose(finished) {
                let failed = finished.hooks.iter().find(|(_, outcome)| *outcome != Outcome::Passed);
                self.gap(
                    Shortfall::new(step, reason, line).of(failed.and_then(|(origin, _)| origin.package().cloned())),
                );
            }
        }
    }

    pub(super) fn keep_log(&mut self, job: &Job, finished: &Finished) {
        let command = Untrusted::new(job.arguments.join(" ")).cut(COMMAND_BYTES).printable();
        let earlier = self.account.log.expose();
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

    pub fn gap(&mut self, shortfall: Shortfall) {
        // What a probe repeats has had its gaps named the first time.
        if self.step == Step::Probes && shortfall.step != Step::Probes {
            return;
        }
        let is_lack = matches!(
            shortfall.reason,
            GapReason::MissingToolchain | GapReason::MissingSystemLibrary | GapReason::MissingService
        );
        let says_it = |known: &Shortfall| {
            (known.step, known.reason, &known.package) == (shortfall.step, shortfall.reason, &shortfall.package)
                && (is_lack || known.package.is_some() || known.detail == shortfall.detail)
        };
        if !self.account.shortfalls.iter().any(says_it) {
            self.account.shortfalls.push(shortfall);
        }
    }

    /// Names a failed command as a gap, with the limit that stopped it if one did.
    pub fn gap_from(&mut self, step: Step, reason: GapReason, package: Option<PackageId>, finished: &Finished) {
        let reason = finished.limit_or(self.diagnose(finished).map_or(reason, |(lack, _)| lack));
        self.gap(Shortfall { package, detail: Untrusted::tail(&finished.output), ..Shortfall::new(step, reason, "") });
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

    /// `built` are the folders, relative to the project, that the package manager turned out to know.
    pub fn take_stock(&mut self, unit: &Unit, inventory: Inventory, built: &dyn Fn(&str) -> bool) {
        self.account.members = unit.covers.iter().filter(|folder| built(folder.expose())).cloned().collect();
        self.watch.layout.close_inventory(&inventory);
        self.inventory.clone_from(&inventory);
        self.account.inventory = Some(inventory);
    }
}

impl Finished {
    /// The limit that stopped the command if one did, and else this reason.
    pub fn limit_or(&self, reason: GapReason) -> GapReason {
        if let Outcome::CutOff(limit) = self.outcome { GapReason::CutOff(limit) } else { reason }
    }
}
