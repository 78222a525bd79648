//! Turns a folder or a repository into a snapshot. No hook, filter or other program of it runs.

mod borrow;
mod checkout;
mod clone;
mod history;
mod tally;
mod worktree;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{Oid, Repository};

use self::borrow::Borrower;
use self::checkout::Submodule;
use self::clone::Cloner;
use self::tally::Tally;
use super::link::{Inbox, Link};
use super::snapshot;
use crate::domain::{CommitId, Limits, Untrusted};
use crate::wire::{IntakeSource, PROJECT, Rejection, Reply, SOURCE_URL, Taken};

/// Where the target's own git data goes. Only a filtered copy of it leaves this cell.
const GIT_DATA: &str = "/workspace/git";

pub fn take(
    link: &Arc<Link>,
    inbox: &mut Inbox,
    from: IntakeSource,
    revision: Option<&str>,
    limits: &Limits,
) -> Result<Reply> {
    match fill_project(link, inbox, from, revision, limits) {
        Ok(taken) => snapshot::send(link).map(|()| Reply::Taken(taken)),
        Err(error) => match error.downcast_ref::<Rejection>() {
            Some(&rejection) => Ok(Reply::Rejected(rejection, Untrusted::new(cause(&error)))),
            None => Err(error),
        },
    }
}

/// What lies beneath a rejection, in the words of whoever found it.
fn cause(error: &anyhow::Error) -> String {
    match error.root_cause() {
        cause if cause.is::<Rejection>() => String::new(),
        cause => cause.downcast_ref::<git2::Error>().map_or_else(|| cause.to_string(), |git| git.message().to_owned()),
    }
}

fn fill_project(
    link: &Arc<Link>,
    inbox: &mut Inbox,
    from: IntakeSource,
    revision: Option<&str>,
    limits: &Limits,
) -> Result<Taken> {
    std::fs::create_dir_all(PROJECT)?;
    let mut tally = Tally::new(limits);
    let mut cloner = Cloner::new(link.clone(), limits);
    let mut submodules: Vec<Submodule> = Vec::new();
    let mut check_out = |repository: &Repository, commit, url: Option<&str>, tally: &mut Tally| {
        checkout::write_tree(repository, commit, Path::new(""), url, tally).map(|found| submodules.extend(found))
    };
    let head = match from {
        IntakeSource::Remote { public_url } => {
            let (repository, commit) = cloner.clone(SOURCE_URL, revision)?;
            check_out(&repository, commit, public_url.as_deref(), &mut tally)?;
            Some((repository, commit))
        }
        IntakeSource::Folder { git, committed_only } => {
            let mut borrower = Borrower { link, inbox };
            let repository = git.as_ref().map(|git| borrower.repository(&git.layers, limits)).transpose()?;
            match repository {
                Some(repository) if committed_only => {
                    let repository = repository.context(Rejection::Damaged)?;
                    let commit = resolve(&repository, revision)?;
                    check_out(&repository, commit, None, &mut tally)?;
                    Some((repository, commit))
                }
                repository => {
                    submodules = worktree::copy(&mut borrower, git.as_ref(), &mut tally)?;
                    let head = |repository| resolve(&repository, None).ok().map(|commit| (repository, commit));
                    repository.and_then(Result::ok).and_then(head)
                }
            }
        }
    };
    anyhow::ensure!(tally.files() > 0, Rejection::Empty);
    let missing = checkout::fetch_submodules(&mut cloner, submodules, &mut tally)?;
    if let Some((repository, commit)) = &head {
        history::write(repository, *commit, &Path::new(PROJECT).join(".git"))?;
    }
    let commit = head.and_then(|(_, commit)| CommitId::parse(&commit.to_string()));
    Ok(Taken { commit, files: tally.files(), shortfalls: [missing, tally.shortfalls()].concat() })
}

fn resolve(repository: &Repository, revision: Option<&str>) -> Result<Oid> {
    let commit = |name: &str| Some(repository.revparse_single(name).ok()?.peel_to_commit().ok()?.id());
    match revision {
        Some(name) => commit(name).or_else(|| commit(&format!("origin/{name}"))).context(Rejection::UnknownRevision),
        None => commit("HEAD").context(Rejection::Empty),
    }
}
