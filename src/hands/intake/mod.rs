//! Turns a folder, a repository or an archive into a snapshot. No hook, filter or other program of it runs.

mod archive;
mod checkout;
mod clone;
mod folder_client;
mod history;
mod tally;
mod worktree;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use git2::Oid;

pub use self::archive::unpack_aside;
use self::checkout::Submodule;
pub use self::clone::Cloner;
use self::folder_client::{FolderClient, GIT_DATA};
use self::tally::Tally;
use super::link::{Inbox, Link};
use super::{files, snapshot};
use crate::common::domain::{
    CommitId, GapReason, Limits, PackageId, ReportedGap, Scanned, StaticMatch, Step, Untrusted,
};
use crate::common::ecosystem::github;
use crate::common::wire::{FromCell, IntakeResult, IntakeSource, PROJECT, Rejection, Reply, Revisions, SOURCE_URL};
use crate::hands::formats::{self, Packing};
use crate::hands::parsers::{Index, Repository};

/// Where the project goes that depends on a package target. Run cells get it in the target's place.
const CONSUMER: &str = "/workspace/consumer";
/// Why the gateway has refused a repository. A cell is not told which of the two it was.
pub const HOST_NOT_ALLOWED: &str =
    "its host is not allowed, because --registries-only is set or the policy's git.hosts leaves it out";

pub fn take(
    link: &Arc<Link>,
    inbox: &mut Inbox,
    from: IntakeSource,
    revisions: &Revisions,
    will_run: bool,
    limits: &Limits,
) -> Result<Reply> {
    let to_run = if matches!(from, IntakeSource::Archive { package: Some(_), .. }) { CONSUMER } else { PROJECT };
    match fill_project(link, inbox, from, revisions, will_run, limits) {
        Ok(taken) if !will_run => Ok(Reply::IntakeResult(taken)),
        Ok(taken) => snapshot::send(link, Path::new(to_run)).map(|()| Reply::IntakeResult(taken)),
        Err(error) => match error.downcast_ref::<Rejection>() {
            Some(&rejection) => Ok(Reply::Rejected(rejection, Untrusted::new(cause(&error)))),
            None if error
                .root_cause()
                .downcast_ref()
                .is_some_and(|io: &std::io::Error| io.kind() == std::io::ErrorKind::StorageFull) =>
            {
                Err(error.context("the cell's disk is full; raise limits.disk-mib in the policy"))
            }
            None => Err(error),
        },
    }
}

/// The files of the commit that a folder's working files stand on, for as long as its git data is there.
pub fn committed_files() -> Option<Index> {
    let repository = Repository::open_bare(GIT_DATA).ok()?;
    history::index_of(&repository, resolve(&repository, None).ok()?).ok()
}

/// Writes a dependency's commit into a new folder.
pub fn check_out_aside(repository: &Repository, commit: Oid, folder: &Path, limits: &Limits) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    checkout::write_tree(repository, commit, Path::new(""), None, &mut Tally::new(folder, limits)).map(drop)
}

/// What lies beneath a rejection, in the words of whoever found it.
pub fn cause(error: &anyhow::Error) -> String {
    match error.root_cause() {
        cause if error.downcast_ref::<Rejection>().is_some_and(|own| own.to_string() == cause.to_string()) => {
            String::new()
        }
        cause => cause.downcast_ref::<git2::Error>().map_or_else(|| cause.to_string(), |git| git.message().to_owned()),
    }
}

fn fill_project(
    link: &Arc<Link>,
    inbox: &mut Inbox,
    from: IntakeSource,
    revisions: &Revisions,
    will_run: bool,
    limits: &Limits,
) -> Result<IntakeResult> {
    std::fs::create_dir_all(PROJECT)?;
    let mut tally = Tally::new(Path::new(PROJECT), limits);
    let mut cloner = Cloner::new(link.clone(), limits);
    let mut submodules: Vec<Submodule> = Vec::new();
    let mut gaps = Vec::new();
    let mut check_out = |repository: &Repository, commit, url: Option<&str>, tally: &mut Tally| {
        checkout::write_tree(repository, commit, Path::new(""), url, tally).map(|found| submodules.extend(found))
    };
    let head = match from {
        IntakeSource::Archive { package, wheel } => {
            take_archive(link, inbox, package.as_ref(), wheel.as_deref(), &mut tally, limits)?;
            None
        }
        IntakeSource::Remote { public_url } => {
            let (repository, commit) = match &revisions.base {
                Some(base) => cloner.clone_fork(SOURCE_URL, revisions.head.as_deref(), base)?,
                None => cloner.clone(SOURCE_URL, revisions.head.as_deref())?,
            };
            check_out(&repository, commit, public_url.as_deref(), &mut tally)?;
            Some((repository, commit))
        }
        IntakeSource::Action(action) => {
            let cloned = cloner.clone_commit(&github::repository(&action), revisions.head.as_deref());
            ensure!(!cloner.was_refused(), Rejection::ForgeNotAllowed);
            let (repository, commit) = cloned?;
            // A runner gets an archive of the commit, which has neither submodules nor history.
            checkout::write_tree(&repository, commit, Path::new(""), None, &mut tally)?;
            ensure!(tally.files() > 0, Rejection::Empty);
            let commit = CommitId::parse(&commit.to_string());
            return Ok(IntakeResult { commit, files: tally.files(), reported_gaps: tally.reported_gaps() });
        }
        IntakeSource::Folder { git, committed_only } => {
            let mut folder_client = FolderClient { link, inbox };
            let repository = git.as_ref().map(|git| folder_client.repository(&git.layers, limits)).transpose()?;
            match repository {
                Some(repository) if committed_only => {
                    let repository = repository?;
                    let head = resolve(&repository, revisions.head.as_deref())?;
                    let commit = revisions.base.as_deref().map_or(Ok(head), |base| fork(&repository, head, base))?;
                    check_out(&repository, commit, None, &mut tally)?;
                    Some((repository, commit))
                }
                repository => {
                    let head =
                        repository.map(|repository| repository.and_then(|found| Ok((resolve(&found, None)?, found))));
                    let at_top = git.as_ref().is_some_and(|git| git.prefix.is_empty());
                    let fault = head
                        .as_ref()
                        .and_then(|head| head.as_ref().err())
                        .filter(|error| at_top && error.downcast_ref() != Some(&Rejection::Empty));
                    gaps.extend(
                        fault.map(|error| ReportedGap::new(Step::Files, GapReason::NoHistory, error.to_string())),
                    );
                    let head = head.and_then(Result::ok).map(|(commit, repository)| (repository, commit));
                    let committed =
                        head.as_ref().and_then(|(repository, commit)| history::index_of(repository, *commit).ok());
                    submodules = worktree::copy(&mut folder_client, git.as_ref(), committed.as_ref(), &mut tally)?;
                    head
                }
            }
        }
    };
    ensure!(tally.files() > 0, Rejection::Empty);
    gaps.extend(checkout::fetch_submodules(&mut cloner, submodules, &mut tally)?);
    let files = tally.files();
    gaps.extend(tally.reported_gaps());
    let dot_git = Path::new(PROJECT).join(".git");
    if will_run
        && let Some((repository, commit)) = &head
        && let Err(error) = history::write(repository, *commit, &dot_git)
    {
        // A partial clone lacks objects. Its files are still reviewed.
        let _ = std::fs::remove_dir_all(&dot_git);
        gaps.push(ReportedGap::new(Step::Files, GapReason::NoHistory, cause(&error)));
    }
    let commit = head.and_then(|(_, commit)| CommitId::parse(&commit.to_string()));
    Ok(IntakeResult { commit, files, reported_gaps: gaps })
}

/// A package is also put into a project that depends on it: by its name, or by its file if that is a `wheel`.
fn take_archive(
    link: &Link,
    inbox: &mut Inbox,
    package: Option<&PackageId>,
    wheel: Option<&str>,
    tally: &mut Tally,
    limits: &Limits,
) -> Result<()> {
    std::fs::create_dir_all(CONSUMER)?;
    let stored = wheel.map_or("/workspace/archive".into(), |name| Path::new(CONSUMER).join(name));
    inbox.file(|bytes| std::io::copy(bytes, &mut files::create(&stored, 0o644)?))?;
    let packing = package.map_or(Packing::Plain, |package| formats::of(package.ecosystem).names().packing);
    let (mut file, used_as) = match packing {
        Packing::Plain => (files::open(&stored)?, archive::Use::Target),
        Packing::BelowAnyFolder => (files::open(&stored)?, archive::Use::TargetWithoutTop),
        Packing::Inner(name) => {
            let (outer, _) = unpack_aside(files::open(&stored)?, limits)?;
            (files::open(&outer.path().join(name)).context(Rejection::BrokenArchive)?, archive::Use::TargetWithTop)
        }
    };
    if let Some(found) = archive::unpack(&mut file, used_as, tally, limits)? {
        link.send(&FromCell::Scanned(Box::new(Scanned::StaticMatch(StaticMatch {
            package: package.cloned(),
            ..found
        }))));
    }
    for (path, text) in package.iter().flat_map(|package| formats::of(package.ecosystem).consumer_files(package, wheel))
    {
        files::write(&Path::new(CONSUMER).join(path), text, 0o644)?;
    }
    Ok(())
}

/// The commit at which the head left the base.
fn fork(repository: &Repository, head: Oid, base: &str) -> Result<Oid> {
    let base = resolve(repository, Some(base)).map_err(|_| Rejection::UnknownBase)?;
    Ok(repository.merge_base(head, base).map_err(|_| Rejection::NoMergeBase)?)
}

fn resolve(repository: &Repository, revision: Option<&str>) -> Result<Oid> {
    let commit = |name: &str| Some(repository.revparse_single(name).ok()?.peel_to_commit().ok()?.id());
    let name = revision.unwrap_or("HEAD");
    // A full id means that commit, even if a branch has taken it for a name.
    let by_id = |id: CommitId| {
        repository.find_object(id.as_str().parse().ok()?, None).ok()?.peel_to_commit().ok().map(|found| found.id())
    };
    let found = CommitId::parse(name).map_or_else(|| commit(name).or_else(|| commit(&format!("origin/{name}"))), by_id);
    found.context(match repository.head() {
        Err(error) if error.code() == git2::ErrorCode::UnbornBranch => {
            revision.map_or(Rejection::Empty, |_| Rejection::UnknownRevision)
        }
        _ if commit("HEAD").is_none() => Rejection::Damaged,
        _ => Rejection::UnknownRevision,
    })
}
