//! Keeps fumehood's cache between runs, in GitHub's.
//!
//! GitHub files an entry under the reference of the run that saved it, and lets every pull request read those of its base
//! and of the default branch. A review trusts the results in an entry. So a run saves only if it has reviewed the code
//! of its own reference, and only what the author of a pull request may see.
//!
//! Each review has a cache folder of its own, so that nothing gets into an entry from another review in the same job or
//! on the same runner. Files pass to and from `actions/cache` through a second folder, whose path must be the same in
//! every run, since GitHub makes it part of an entry's identity.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::event::{
    Occasion, {self},
};
use super::job::Job;
use super::{Aim, runner, variable};
use crate::common::domain::{Ecosystem, MIB, sha256_hex};
use crate::host::gateway::Cache;
use crate::host::policy::{Policy, Source};

/// The parts of the cache that are of use on another machine.
const RESULTS: &str = "results";
const DOWNLOADS: &str = "artifacts";

/// Every run adds an entry, and all of a repository's workflows share one quota.
const MAX_ENTRY_BYTES: u64 = 256 * MIB;
const MAX_UNUSED: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The events on which a branch's own commit is reviewed, and which need write permission to bring about.
const BRANCH_EVENTS: [&str; 3] = ["push", "schedule", "workflow_dispatch"];

/// Reviews that differ in one of these have little to share, and would displace each other's latest entry.
const KEY_VARIABLES: [&str; 8] = [
    "RUNNER_ARCH",
    "ImageOS",
    "FUMEHOOD_NAME",
    "FUMEHOOD_POLICY_PATH",
    "FUMEHOOD_PATH",
    "FUMEHOOD_EXCLUDE",
    "FUMEHOOD_BACKEND",
    "FUMEHOOD_STATIC_ONLY",
];

/// The Action's input `cache`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Mode {
    /// Restore, and save unless the entry could hold private packages
    #[value(name = "true")]
    On,
    /// Restore, and save private packages too
    WithPrivate,
    /// Only restore
    ReadOnly,
    /// Do not use GitHub's cache
    #[value(name = "false")]
    Off,
}

/// What a run may do with GitHub's cache.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Nothing,
    Restore,
    RestoreAndSave,
}

/// How one review uses GitHub's cache.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    mode: Mode,
    /// The review's own cache folder.
    own: PathBuf,
    /// The folder that `actions/cache` restores and saves.
    pub transfer: PathBuf,
    /// The start of the keys to restore, and of those to fall back on.
    pub key: String,
    pub fallback_key: String,
    may_save: bool,
}

/// Why a run that may save has not.
#[derive(Debug, thiserror::Error)]
pub enum NotSaved {
    #[error("{0}, and whoever can open a pull request can read the cache; `cache: with-private` saves it anyway")]
    Private(&'static str),
    #[error(transparent)]
    Failed(#[from] io::Error),
}

/// The review's `XDG_CACHE_HOME`, in the folder of its job.
pub fn home(folder: &Path) -> PathBuf {
    folder.join("cache")
}

fn own_folder(folder: &Path) -> PathBuf {
    home(folder).join("fumehood")
}

/// A self-hosted runner keeps downloads by itself. Any job may have written them, but each is checked when it is read.
pub fn share_downloads(folder: &Path) -> io::Result<()> {
    let own = own_folder(folder);
    fs::create_dir_all(&own)?;
    #[cfg(unix)]
    if let Some(usual) = Cache::usual().filter(|usual| Cache::open(usual).is_some()) {
        std::os::unix::fs::symlink(usual.join(DOWNLOADS), own.join(DOWNLOADS))?;
    }
    Ok(())
}

impl Plan {
    /// `None` if the run is to leave GitHub's cache alone.
    pub fn new(mode: Mode, job: &Job, folder: &Path) -> io::Result<Option<Self>> {
        let required = |name| event::required(name).map_err(io::Error::other);
        let access = access(&required("GITHUB_EVENT_NAME")?, &required("GITHUB_REF")?, job.own.as_ref());
        if mode == Mode::Off || access == Access::Nothing {
            return Ok(None);
        }
        let transfer = Path::new(&required("RUNNER_TEMP")?).join("fumehood-cache");
        empty(&transfer)?;

        let settings = sha256_hex(&serde_json::to_vec(&KEY_VARIABLES.map(variable))?);
        let fallback_key = format!("fumehood-{settings}-branch-");
        // GitHub prefers any entry of a pull request to its base's. With the base's commit in the key, it is passed over
        // once the base has moved on, and has a newer entry.
        let key = match (job.own.as_ref().map(|own| &own.aim), &job.trusted) {
            (Some(Aim::Pull(_)), Some(base)) => format!("fumehood-{settings}-pull-{base}-"),
            _ => fallback_key.clone(),
        };
        let may_save = access == Access::RestoreAndSave && mode != Mode::ReadOnly;
        Ok(Some(Self { mode, own: own_folder(folder), transfer, key, fallback_key, may_save }))
    }

    /// Gives the review what was restored, if anything was.
    pub fn unpack(&self) -> io::Result<()> {
        fs::create_dir_all(&self.own)?;
        for part in parts() {
            if self.transfer.join(part).is_dir() {
                fs::rename(self.transfer.join(part), self.own.join(part))?;
            }
        }
        Ok(())
    }

    /// Makes the entry ready, and returns its key. `None` if the run may not save, or has nothing to save.
    /// `is_secret` is the review's option `--private`.
    pub fn pack(&self, job: &Job, is_secret: bool) -> Result<Option<String>, NotSaved> {
        if !self.may_save {
            return Ok(None);
        }
        if self.mode != Mode::WithPrivate
            && let Some(reason) = why_private(job, is_secret)
        {
            return Err(NotSaved::Private(reason));
        }
        empty(&self.transfer)?;
        if move_recent(&self.own, &self.transfer, parts(), MAX_ENTRY_BYTES)? == 0 {
            return Ok(None);
        }
        // An entry cannot be replaced, so re-runs and the jobs of a matrix each need a new key.
        Ok(Some(format!("{}{:016x}", self.key, rand::random::<u64>())))
    }
}

/// `reference` is the run's, under which GitHub would file an entry. `own` is `None` if the workflow names a target.
fn access(event: &str, reference: &str, own: Option<&Occasion>) -> Access {
    let Some(own) = own else { return Access::Nothing };
    let is_own_reference = match &own.aim {
        // Once a pull request is merged, its `closed` event runs under the base branch.
        Aim::Pull(number) => event == "pull_request" && reference == format!("refs/pull/{number}/merge"),
        Aim::Reference(name) => BRANCH_EVENTS.contains(&event) && name == reference && name.starts_with("refs/heads/"),
    };
    if is_own_reference && !own.is_from_fork {
        Access::RestoreAndSave
    } else if own.into.is_some() {
        Access::Restore
    } else {
        // This may be a release, whose job should not unpack what other runs have left.
        Access::Nothing
    }
}

/// Why the cache may hold something that the author of a pull request cannot get otherwise.
fn why_private(job: &Job, is_secret: bool) -> Option<&'static str> {
    // A fork gets no credential in a private repository either.
    if policy_has_credential(job) {
        Some("the policy has a source with a credential")
    } else if environment_has_credential() {
        Some("a variable gives a credential for a registry or for git")
    } else if job.repository_is_private {
        None
    } else if is_secret {
        Some("the review is marked as private")
    } else if !runner::is_hosted() {
        Some("a self-hosted runner may reach registries that the public cannot")
    } else {
        None
    }
}

fn policy_has_credential(job: &Job) -> bool {
    let Some(path) = &job.policy else { return false };
    // The review has read it, so all that can be missing is a token.
    let Ok(Policy { sources, .. }) = Policy::load(path) else { return true };
    let prefixed = sources.git_remotes.iter().chain(&sources.downloads).map(|prefix| &prefix.source);
    sources.registries.iter().map(|registry| &registry.source).chain(prefixed).any(|it| it.credential.is_some())
}

fn environment_has_credential() -> bool {
    let has_credential = |address: &str| Source::parse(address).is_ok_and(|source| source.credential.is_some());
    let in_standard_variable = Ecosystem::all().filter_map(|it| it.facts().registry.as_ref()).any(|registry| {
        let mut values = registry.variables.iter().filter_map(|name| variable(name));
        values.any(|value| (registry.address_in)(&value).is_some_and(has_credential))
    });
    let named = variable("FUMEHOOD_REGISTRY").unwrap_or_default();
    let in_option = named.split(',').filter_map(|entry| entry.split_once('=')).any(|(_, url)| has_credential(url));
    in_standard_variable || in_option || variable("FUMEHOOD_GIT_TOKEN").is_some()
}

/// What an entry holds, the most valuable first. A self-hosted runner's downloads include those of other jobs.
fn parts() -> &'static [&'static str] {
    if runner::is_hosted() { &[RESULTS, DOWNLOADS] } else { &[RESULTS] }
}

fn empty(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir(folder),
    }
}

/// Moves as many files as fit, those of each part in the order of their last use, and returns their number.
fn move_recent(from: &Path, to: &Path, parts: &[&str], mut room: u64) -> io::Result<usize> {
    let (oldest, mut moved) = (SystemTime::now() - MAX_UNUSED, 0);
    for part in parts.iter().filter(|part| from.join(part).is_dir()) {
        let mut files = Vec::new();
        for entry in from.join(part).read_dir()? {
            let entry = entry?;
            let about = entry.metadata()?;
            if about.is_file() && about.modified()? >= oldest {
                files.push((Reverse(about.modified()?), about.len(), entry.file_name()));
            }
        }
        files.sort();
        fs::create_dir(to.join(part))?;
        for (_, bytes, name) in files {
            if bytes <= room {
                fs::rename(from.join(part).join(&name), to.join(part).join(&name))?;
                room -= bytes;
                moved += 1;
            }
        }
    }
    Ok(moved)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::CommitId;

    const MAIN: &str = "refs/heads/main";
    const MERGE: &str = "refs/pull/7/merge";

    fn occasion(aim: Aim, into: Option<&str>, is_from_fork: bool) -> Occasion {
        Occasion { aim, commit: CommitId::parse(&"a".repeat(40)).unwrap(), into: into.map(String::from), is_from_fork }
    }

    #[test]
    fn only_a_review_of_the_runs_own_reference_may_save() {
        let at = |name: &str| occasion(Aim::Reference(name.into()), None, false);
        let pull = |is_from_fork| occasion(Aim::Pull(7), Some("main"), is_from_fork);
        let queue = "refs/heads/gh-readonly-queue/main/pr-7-0";
        let group = || occasion(Aim::Reference(queue.into()), Some("main"), false);
        let cases = [
            ("push", MAIN, at(MAIN), Access::RestoreAndSave),
            ("schedule", MAIN, at(MAIN), Access::RestoreAndSave),
            ("workflow_dispatch", MAIN, at(MAIN), Access::RestoreAndSave),
            ("pull_request", MERGE, pull(false), Access::RestoreAndSave),
            ("pull_request", MERGE, pull(true), Access::Restore),
            ("pull_request", MAIN, pull(false), Access::Restore),
            ("pull_request", "refs/pull/8/merge", pull(false), Access::Restore),
            ("pull_request_review", MERGE, pull(false), Access::Restore),
            ("pull_request_target", MAIN, pull(false), Access::Restore),
            ("issue_comment", MAIN, pull(false), Access::Restore),
            ("workflow_run", MAIN, pull(false), Access::Restore),
            ("workflow_run", MAIN, group(), Access::Restore),
            ("merge_group", queue, group(), Access::Restore),
            ("push", MAIN, pull(false), Access::Restore),
            ("push", MAIN, at("refs/heads/other"), Access::Nothing),
            ("push", "refs/tags/v1", at("refs/tags/v1"), Access::Nothing),
            ("issues", MAIN, at(MAIN), Access::Nothing),
            ("an_event_to_come", MAIN, at(MAIN), Access::Nothing),
        ];
        for (event, reference, own, expected) in cases {
            assert_eq!(access(event, reference, Some(&own)), expected, "{event} under {reference}");
            assert_eq!(access(event, reference, None), Access::Nothing, "{event} with a target");
        }
    }

    #[test]
    fn an_entry_is_bounded_and_takes_results_first_and_then_the_latest_downloads() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        // Each with its bytes, the days since its last use, and whether it is taken.
        let files = [
            ("results/old", 4, 6, true),
            ("results/unused", 1, 8, false),
            ("artifacts/huge", 11, 0, false),
            ("artifacts/new", 4, 1, true),
            ("artifacts/older", 4, 2, false),
            ("verdicts/any", 1, 0, false),
        ];
        for (name, bytes, days, _) in files {
            let path = from.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let file = fs::File::create(path).unwrap();
            file.set_len(bytes).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60)).unwrap();
        }
        assert_eq!(move_recent(from.path(), to.path(), &[RESULTS, DOWNLOADS], 10).unwrap(), 2);
        for (name, _, _, is_taken) in files {
            assert_eq!(to.path().join(name).exists(), is_taken, "{name}");
        }
    }
}
