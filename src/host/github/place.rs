//! Where a review is published: a pull request or a reference, as it stands now.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::{escaped, escaped_path};
use super::{Api, Problem};
use crate::common::domain::{CommitId, Error, printable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aim {
    Pull(u64),
    /// Such as `refs/heads/main`.
    Reference(String),
}

pub struct Place {
    pub repository: Repository,
    pub reference: String,
    /// Where the reference points now.
    pub commit: CommitId,
    pub pull: Option<Pull>,
    /// For a merge queue's branch, the last pull request in it.
    pub queued: Option<Pull>,
    /// The branch that the commit is proposed for.
    pub into: Option<String>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub private: bool,
    pub default_branch: String,
    /// An App's token has none that mean anything.
    pub permissions: Option<Permissions>,
}

#[derive(Deserialize)]
pub struct Permissions {
    pub push: bool,
}

#[derive(Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub state: String,
    pub user: Option<User>,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Clone, Deserialize)]
pub struct Branch {
    pub sha: CommitId,
    #[serde(rename = "ref")]
    pub name: String,
    /// `None` if the fork was deleted.
    repo: Option<Identified>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Identified {
    id: u64,
}

#[derive(Clone, Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
    #[serde(rename = "type")]
    pub kind: String,
}

impl Place {
    /// `reviewed` stands in for the commit of a merge queue's branch that GitHub has deleted already.
    pub async fn find(api: &Api, aim: &Aim, reviewed: &CommitId) -> Result<Self, Error> {
        let repository = Repository::find(api).await?;
        Ok(match aim {
            Aim::Pull(number) => {
                let pull = Pull::find(api, *number).await?;
                let (commit, into) = (pull.head.sha.clone(), Some(pull.base.name.clone()));
                Self {
                    repository,
                    reference: format!("refs/pull/{number}/head"),
                    commit,
                    pull: Some(pull),
                    queued: None,
                    into,
                }
            }
            Aim::Reference(name) if let Some((into, number)) = queue_entry(name) => {
                let commit = match commit_of(api, name).await {
                    Err(Problem::Refused(404 | 422, _)) => reviewed.clone(),
                    found => found.map_err(|problem| unreadable(name, problem))?,
                };
                let queued = Some(Pull::find(api, number).await?);
                Self { repository, reference: name.clone(), commit, pull: None, queued, into: Some(into.to_owned()) }
            }
            Aim::Reference(name) => {
                let commit = tip(api, name).await?;
                Self { repository, reference: name.clone(), commit, pull: None, queued: None, into: None }
            }
        })
    }

    /// Refuses a base that the pull request's branch does not have, since what that base holds would not count.
    pub async fn check_base(&self, api: &Api, base: Option<&CommitId>) -> Result<(), Error> {
        let Some(branch) = self.pull.as_ref().map(|pull| &pull.base.name) else { return Ok(()) };
        let status = match base {
            Some(base) => api.get(&format!("/compare/{base}...{}?per_page=1", escaped_path(branch))).await,
            None => Ok(Value::Null),
        };
        match status {
            Ok(Value::Object(found)) if found.get("status").is_some_and(|it| it == "ahead" || it == "identical") => {
                Ok(())
            }
            Ok(_) | Err(Problem::Refused(404, _)) => Err(Error::usage(format!(
                "the report's base is no commit of {}, which the pull request is for; review it again",
                printable(branch)
            ))),
            Err(problem) => Err(problem.into_error("compare the report's base with the pull request's")),
        }
    }

    /// A check belongs to a commit, which anyone can also propose for a branch where it would pass.
    pub fn check_name(&self, name: &str) -> String {
        match self.into.as_ref().filter(|branch| **branch != self.repository.default_branch) {
            Some(branch) => format!("{name} (into {})", printable(branch)),
            None => name.to_owned(),
        }
    }
}

impl Repository {
    pub async fn find(api: &Api) -> Result<Self, Error> {
        api.get("").await.map_err(|problem| problem.into_error(&format!("read the repository {}", api.repository)))
    }
}

impl Pull {
    pub async fn find(api: &Api, number: u64) -> Result<Self, Error> {
        api.get(&format!("/pulls/{number}"))
            .await
            .map_err(|problem| problem.into_error(&format!("read pull request {number}")))
    }

    pub fn is_from_fork(&self) -> bool {
        self.head.repo != self.base.repo
    }
}

/// The branch and the pull request that a merge queue's reference is for.
pub fn queue_entry(reference: &str) -> Option<(&str, u64)> {
    let (branch, entry) = reference.strip_prefix("refs/heads/gh-readonly-queue/")?.rsplit_once('/')?;
    Some((branch, entry.strip_prefix("pr-")?.split('-').next()?.parse().ok()?))
}

/// The commit of a full reference.
pub async fn tip(api: &Api, reference: &str) -> Result<CommitId, Error> {
    commit_of(api, reference).await.map_err(|problem| unreadable(reference, problem))
}

async fn commit_of(api: &Api, reference: &str) -> Result<CommitId, Problem> {
    #[derive(Deserialize)]
    struct Commit {
        sha: CommitId,
    }
    let path = format!("/commits/{}?per_page=1", escaped_path(reference.strip_prefix("refs/").unwrap_or(reference)));
    Ok(api.get::<Commit>(&path).await?.sha)
}

fn unreadable(reference: &str, problem: Problem) -> Error {
    problem.into_error(&format!("read {}", printable(reference)))
}

/// Whether someone may push to the repository now.
pub async fn can_write(api: &Api, user: &User) -> Result<bool, Problem> {
    #[derive(Deserialize)]
    struct Level {
        permission: String,
    }
    match api.get::<Level>(&format!("/collaborators/{}/permission", escaped(&user.login))).await {
        Ok(Level { permission }) => Ok(matches!(&*permission, "admin" | "write")),
        Err(Problem::Refused(404, _)) => Ok(false),
        Err(problem) => Err(problem),
    }
}
