//! Runs hooks again under a probe's conditions, and keeps a probe's account.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{DriverContext, Start, worse};
use crate::common::domain::{Behaviour, Conditions, GapReason, Limit, Origin, Outcome, Owner, ReportedGap, Step};
use crate::common::wire::Aim;
use crate::hands::drive::TOOLS;
use crate::hands::drive::conditions::{self, Askers, Originals, PlatformReaders};
use crate::hands::drive::plug_in::GivenDecoys;
use crate::hands::drive::probe::EarlierTurns;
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

/// What the probes remember of the steps and of each other.
#[derive(Default)]
pub struct ProbeState {
    /// The hooks that have run, for probes to run again.
    pub repeatable: Vec<Job>,
    /// Those whose hooks have been named as never started.
    pub(super) unstarted: HashSet<Origin>,
    /// What probes have seen among many packages, and need not trace to one again.
    pub narrowed: HashSet<(Origin, Behaviour)>,
    /// Those of the probe in hand.
    pub conditions: Conditions,
    pub askers: Askers,
    pub earlier: EarlierTurns,
    pub originals: Originals,
    /// Those that could be imported.
    pub loaded: HashSet<Owner>,
    pub platform_readers: PlatformReaders,
    /// The secrets for the stand-in of a page, each under the name of its place there.
    pub page_decoys: BTreeMap<String, String>,
    pub given_decoys: GivenDecoys,
}

impl ProbeState {
    pub fn under_conditions(&self, mut job: Job) -> Job {
        if self.conditions.ci {
            for (name, value) in CI_VARIABLES {
                job.set(name, value);
            }
        }
        if let Some(platform) = self.conditions.platform {
            conditions::pretend(&mut job, platform);
        }
        job.manner.later = self.conditions.later;
        job
    }

    /// Those of whom a hook has run.
    pub fn owners_with_hooks(&self) -> HashSet<Owner> {
        self.repeatable.iter().map(|hook| Owner::of(hook.label.origin().package())).collect()
    }

    /// The hooks that have run, and that a probe is aimed at.
    pub fn hooks_of(&self, aim: &Aim) -> Vec<Job> {
        self.repeatable.iter().filter(|job| aim.takes(job.label.origin().package())).cloned().collect()
    }
}

impl DriverContext {
    /// How long a probe waits for one package or one hook.
    pub fn patience(&self) -> Duration {
        (Duration::from_secs(self.runner.watch.limits.probe_seconds.into()) / SHARE).max(Duration::from_secs(1))
    }

    pub fn repeat(&mut self, hooks: &[Job]) -> Result<Outcome> {
        let idle = Path::new(TOOLS).join("idle");
        if !hooks.is_empty() {
            for name in COMPILERS {
                // Code that has run may have put something in the way, which only slows its own probe.
                let _ = files::write(&idle.join(name), "#!/bin/sh\n", 0o755);
            }
        }
        let (mut worst, mut stalled, mut unreached) = (Outcome::Empty, Vec::new(), Vec::new());
        let mut unstarted = Vec::new();
        for hook in hooks {
            let mut job = self.probes.under_conditions(hook.clone());
            // This gives up at once without a compiler that works.
            let needs_compiler = job.arguments.iter().take(2).any(|word| word.trim_start_matches("./") == "configure");
            job.search_first((!needs_compiler).then(|| idle.clone()).into_iter());
            let finished = self.run_for(&job, self.patience())?;
            match finished.outcome {
                Outcome::CutOff(_) if self.runner.time_left().is_zero() => {
                    unreached.push(Owner::of(hook.label.origin().package()))
                }
                Outcome::CutOff(_) | Outcome::NotRun => stalled.push(Owner::of(hook.label.origin().package())),
                _ if finished.start() == Start::Ran => self.log.count_probed(1),
                // A stand-in does nothing of the real program's work, and another system's programs are not here.
                _ if self.probes.conditions.are_on_demand() => self.log.count_probed(1),
                _ if self.probes.unstarted.contains(hook.label.origin()) => {}
                // The probe's conditions have led it to a program that it did not need before.
                _ => unstarted.push(Owner::of(hook.label.origin().package())),
            }
            worst = worse(worst, Outcome::Passed);
        }
        self.log.leave_out(GapReason::Stalled, stalled);
        self.log.leave_out(GapReason::NeverStarted, unstarted);
        self.log.leave_out(GapReason::CutOff(Limit::Time), unreached);
        Ok(worst)
    }

    /// The host keeps the gap only if it is about the review's target, which is the project or one of its direct
    /// dependencies.
    pub fn name_failed_import(&mut self, owner: &Owner, error: &str) {
        let package = owner.package().cloned();
        self.log.account.failed.extend(package.clone());
        if package
            .as_ref()
            .is_none_or(|package| self.dependencies.inventory.direct_packages().any(|direct| direct == package))
        {
            let error = if error.is_empty() { "it did not finish loading" } else { error };
            self.log
                .gap(ReportedGap::new(Step::Probes, GapReason::NeverStarted, format!("import: {error}")).of(package));
        }
    }
}
