//! From what an agent asks for to its outcome: choose the releases, recall what is known, and review the rest.

use std::path::PathBuf;

use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::memory::{Remembered, is_repeatable, stamp, verdicts};
use super::outcome::{Outcome, Status};
use super::packages::{self, Plan};
use super::problem::Problem;
use super::registries::{Registries, Settling};
use super::subject::{Specimen, Subject, Wanted};
use crate::common::domain::{Ecosystem, Error, GapReason, Selection, Step, today};
use crate::common::wire::Revisions;
use crate::host::audit::rules_sha256;
use crate::host::gateway::IndexLog;
use crate::host::memory::Memory;
use crate::host::policy::Advisories;
use crate::host::review::{Cancel, Engine, PAGE, Request};

/// Where a review that did not take place leaves its reason, for a person.
const ERROR_FILE: &str = "error.txt";

/// What the operator has decided. An agent can change none of it.
pub struct Terms {
    /// Makes a request for a target, with the operator's options.
    pub request: Box<dyn Fn(String) -> Result<Request, Error> + Send + Sync>,
    /// Those options in words.
    pub flags: Vec<String>,
    pub approvals: Option<PathBuf>,
    /// The part of a folder or a repository to review.
    pub selection: Selection,
    /// The folder that gets a numbered one for each review.
    pub out: Option<PathBuf>,
    pub at_once: usize,
}

pub struct Reviewer {
    pub(super) engine: Engine,
    pub(super) settling: Settling,
    pub(super) terms: Terms,
    slots: Semaphore,
}

impl Reviewer {
    /// Fails if the options or the policy are wrong. No target has been touched yet, so the error has no foreign text.
    pub fn new(terms: Terms) -> Result<Self, Error> {
        (terms.request)(String::new())?.settled_policy()?;
        terms.selection.scope().map_err(Error::usage)?;
        let settling = Ecosystem::all().map(|ecosystem| (ecosystem, Default::default())).collect();
        Ok(Self { engine: Engine::new()?, settling, slots: Semaphore::new(terms.at_once), terms })
    }

    /// After `cancel`, it returns once its cells have ended.
    pub(super) async fn review(&self, subject: &Subject, cancel: &Cancel) -> Outcome {
        let registries = &Registries::new(self, cancel);
        let Plan { specimens, otherwise, if_incomplete } = match self.plan(subject, registries).await {
            Ok(plan) => plan,
            Err(problem) => return problem.into(),
        };
        // It was reviewed only because the first choice could not be run, and trying that again would take as long.
        if let Some(specimen) = &otherwise
            && let Some(outcome) = self.recall(specimen, registries).await
        {
            return outcome;
        }
        let mut outcome = Outcome::from(Problem::NoSuchVersion);
        for specimen in &specimens {
            outcome = self.examine(specimen, registries).await;
            if !outcome.status.is_pass() {
                break;
            }
        }
        match otherwise {
            Some(specimen) if can_make_up_for(&specimen, &outcome) => self.examine(&specimen, registries).await,
            _ if outcome.status == Status::Incomplete => Outcome { problem: if_incomplete, ..outcome },
            _ => outcome,
        }
    }

    async fn plan(&self, subject: &Subject, registries: &Registries<'_>) -> Result<Plan, Problem> {
        let plan_for = async |wanted: &Wanted| {
            let lookup = registries.of(Some(wanted.ecosystem)).await?;
            registries.wait_for(packages::plan(wanted, &lookup.gateway)).await?
        };
        match subject {
            Subject::Package(wanted) => plan_for(wanted).await,
            Subject::Update { old, new } => {
                let (old, new) = (plan_for(old).await?, plan_for(new).await?);
                match (old.specimens.first(), new.specimens.first()) {
                    (Some(Specimen::Release(old)), Some(Specimen::Release(new))) => {
                        Ok(Plan::of(Specimen::Change { old: old.clone(), new: new.clone() }))
                    }
                    // Without a release to compare with, all of the new one counts.
                    _ => Ok(new),
                }
            }
            Subject::Specimen(specimen) => Ok(Plan::of(specimen.clone())),
        }
    }

    async fn examine(&self, specimen: &Specimen, registries: &Registries<'_>) -> Outcome {
        if let Some(outcome) = self.recall(specimen, registries).await {
            return outcome;
        }
        let Some(_slot) = registries.cancel.wait_for(self.slots.acquire()).await else {
            return Problem::Cancelled.into();
        };
        self.run(specimen, registries).await.unwrap_or_else(Outcome::from)
    }

    async fn recall(&self, specimen: &Specimen, registries: &Registries<'_>) -> Option<Outcome> {
        let Remembered { mut outcome, indexes, only_on } =
            self.memory().ok()?.recall(&self.key(specimen, registries).await?)?;
        outcome.report = outcome.report.filter(|page| page.exists());
        // A person needs the report of a failure, to accept a finding.
        let is_of_use = outcome.status.is_pass() || outcome.report.is_some();
        (is_of_use && only_on.is_none_or(|day| day == today()) && registries.confirm(&indexes).await).then_some(outcome)
    }

    async fn run(&self, specimen: &Specimen, registries: &Registries<'_>) -> Result<Outcome, Problem> {
        // Both are taken first, so that a change during the review makes a miss.
        let (memory, key) = (self.memory()?, self.key(specimen, registries).await);
        let scratch = tempfile::tempdir().map_err(|_| Problem::Machine)?;
        let request = self.request_for(specimen, scratch.path(), registries).await?;
        let (out, log) = (self.new_out(specimen).map_err(|_| Problem::Machine)?, IndexLog::default());
        let request = request.out(&out).log_indexes(log.clone()).cancelled_by(registries.cancel.clone());
        let report = match self.engine.review(request).await {
            Ok(report) => report,
            Err(error) => {
                let file = out.join(ERROR_FILE);
                let written = std::fs::create_dir_all(&out).and_then(|()| std::fs::write(&file, format!("{error}\n")));
                return Ok(Outcome { report: written.ok().map(|()| file), ..Problem::from(&error).into() });
            }
        };
        let is_consumer = match specimen {
            Specimen::Release(package) | Specimen::Change { new: package, .. } => {
                packages::of(package.ecosystem).is_some()
            }
            Specimen::Consumer(_) => true,
            _ => false,
        };
        let (outcome, indexes) = (Outcome::of(&report, is_consumer, out.join(PAGE)), log.states());
        // Only its index vouches for a release's checksum.
        let is_checkable = !indexes.is_empty() || !matches!(specimen, Specimen::Release(_));
        if let Some(key) = key.filter(|_| is_checkable && is_repeatable(&report, &outcome)) {
            let only_on = (!report.waivers.is_empty()).then(today);
            memory.keep(&key, Remembered { outcome: outcome.clone(), indexes, only_on });
        }
        Ok(outcome)
    }

    /// What the specimen is remembered by. `None` if it is not remembered.
    async fn key(&self, specimen: &Specimen, registries: &Registries<'_>) -> Option<String> {
        match specimen {
            Specimen::Release(package) => Some(package.purl()),
            Specimen::Consumer(files) => Some(format!("a project of {files:?}")),
            Specimen::Program(package) => {
                let lookup = registries.of(Some(package.ecosystem)).await.ok()?;
                let release = lookup.gateway.release(package, jiff::Timestamp::MAX).await?.ok()?;
                Some(format!("the program {} {}", package.purl(), release.checksums.first()?.labelled()))
            }
            Specimen::Local(path, Revisions { head: None, base: None }) => {
                Some(format!("the files {}", block_in_place(|| stamp(path, self.terms.out.as_deref()))?))
            }
            Specimen::Local(..) | Specimen::Change { .. } | Specimen::Repository(..) => None,
        }
    }

    /// The memory of reviews under today's terms. The policy and the approvals may change while a server runs.
    pub(super) fn memory(&self) -> Result<Memory, Problem> {
        let request = self.request(String::new())?;
        let policy = request.settled_policy().map_err(|error| Problem::from(&error))?;
        let advisories = if let Advisories::Folder(folder) = policy.advisories() { Some(folder) } else { None };
        let files = [std::env::current_exe().ok(), self.terms.approvals.clone(), advisories];
        let stamps = files.map(|path| stamp(&path?, None));
        Ok(verdicts(format!("{:?}", (&self.terms.flags, policy.sha256, rules_sha256(), stamps)), request.is_fresh()))
    }
}

/// Whether a second choice can succeed where the first did not. Any other gap must stand.
fn can_make_up_for(specimen: &Specimen, first: &Outcome) -> bool {
    match specimen {
        Specimen::Program(_) => first.status == Status::NotRun && !first.has_gap(Step::Packages, GapReason::StaticOnly),
        _ => first.status == Status::Incomplete && first.gaps.iter().any(|gap| gap.step == Step::Fetch),
    }
}
