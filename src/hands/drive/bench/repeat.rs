//! Runs hooks again under a probe's conditions, and keeps a probe's account.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{Bench, Start, worse};
use crate::domain::{GapReason, Limit, Outcome, PackageId, Shortfall, Step, listed};
use crate::hands::drive::TOOLS;
use crate::hands::files;
use crate::hands::tracer::Job;

/// What CI services set, and what code looks at to know that it is in one.
pub const CI_VARIABLES: [(&str, &str); 14] = [
    ("CI", "true"),
    ("CONTINUOUS_INTEGRATION", "true"),
    ("GITHUB_ACTIONS", "true"),
    ("GITHUB_WORKFLOW", "CI"),
    ("GITHUB_RUN_ID", "9182736450"),
    ("GITHUB_REPOSITORY", "corp/app"),
    ("RUNNER_OS", "Linux"),
    ("GITLAB_CI", "true"),
    ("CI_JOB_ID", "5501927"),
    ("CIRCLECI", "true"),
    ("TRAVIS", "true"),
    ("BUILDKITE", "true"),
    ("TF_BUILD", "True"),
    ("JENKINS_URL", "https://jenkins.build.internal/"),
];
/// A repeated hook finds these to do nothing. Their output is already there, and some would delete it first.
const COMPILERS: [&str; 9] = ["cc", "c++", "gcc", "g++", "clang", "clang++", "ar", "node-gyp", "cmake-js"];
/// One package or hook may take this part of the time for all probes.
const SHARE: u32 = 12;

impl Bench {
    /// How long a probe waits for one package or one hook.
    pub fn patience(&self) -> Duration {
        (Duration::from_secs(self.watch.limits.probe_seconds.into()) / SHARE).max(Duration::from_secs(1))
    }

    pub fn under_conditions(&self, mut job: Job) -> Job {
        for (name, value) in CI_VARIABLES.into_iter().filter(|_| self.conditions.ci) {
            job.set(name, value);
        }
        job.manner.later = self.conditions.later;
        job
    }

    pub fn repeat(&mut self, hooks: &[Job]) -> Result<Outcome> {
        let idle = Path::new(TOOLS).join("idle");
        for name in COMPILERS.iter().filter(|_| !hooks.is_empty()) {
            // Code that has run may have put something in the way, which only slows its own probe.
            let _ = files::write(&idle.join(name), "#!/bin/sh\n", 0o755);
        }
        let (mut worst, mut stalled, mut unreached) = (Outcome::Empty, Vec::new(), Vec::new());
        let mut unstarted = Vec::new();
        for hook in hooks {
            let mut job = self.under_conditions(hook.clone());
            // This gives up at once without a compiler that works.
            let needs_compiler = job.arguments.iter().take(2).any(|word| word.trim_start_matches("./") == "configure");
            job.search_first((!needs_compiler).then(|| idle.clone()).into_iter());
            let finished = self.run_for(&job, self.patience())?;
            match finished.outcome {
                Outcome::CutOff(_) if self.time_left().is_zero() => unreached.push(hook.label.origin().package()),
                Outcome::CutOff(_) | Outcome::NotRun => stalled.push(hook.label.origin().package()),
                _ if finished.start() == Start::Ran => self.count_probed(1),
                _ if self.unstarted.contains(hook.label.origin()) => {}
                // The probe's conditions have led it to a program that it did not need before.
                _ => unstarted.push(hook.label.origin().package()),
            }
            worst = worse(worst, Outcome::Passed);
        }
        self.leave_out(GapReason::Stalled, stalled);
        self.leave_out(GapReason::NeverStarted, unstarted);
        self.leave_out(GapReason::CutOff(Limit::Time), unreached);
        Ok(worst)
    }

    pub fn count_probed(&mut self, count: usize) {
        self.account.probed = self.account.probed.saturating_add(u32::try_from(count).unwrap_or(u32::MAX));
    }

    /// `None` means the project's own code. The host keeps the gap only if it is about the review's target, which is the
    /// project or one of its direct dependencies.
    pub fn name_failed_import(&mut self, package: Option<PackageId>, error: &str) {
        self.account.failed.extend(package.clone());
        if package.as_ref().is_none_or(|package| self.inventory.direct_packages().any(|direct| direct == package)) {
            let error = if error.is_empty() { "it did not finish loading" } else { error };
            self.gap(Shortfall::new(Step::Probes, GapReason::NeverStarted, format!("import: {error}")).of(package));
        }
    }

    /// Names the packages that a probe did not get through. Nothing stands for the project.
    pub fn leave_out(&mut self, reason: GapReason, packages: Vec<Option<&PackageId>>) {
        self.leave_out_named(reason, packages.iter().copied().map(PackageId::or_project).collect());
    }

    pub fn leave_out_named(&mut self, reason: GapReason, mut names: Vec<String>) {
        self.account.left_out = self.account.left_out.saturating_add(u32::try_from(names.len()).unwrap_or(u32::MAX));
        names.dedup();
        if !names.is_empty() {
            self.gap(Shortfall::new(Step::Probes, reason, listed(&names, 40)));
        }
    }
}
