//! Where a review is published: a pull request or a reference, as it stands now.

use serde::{Deserialize, Serialize};

use super::api::{escaped, escaped_path};
use super::{Api, Problem};
use crate::domain::{CommitId, Error, printable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aim {
    Pull(u64),
    /// Such as `refs/heads/main`. A merge queue's branch is on its way `into` another.
    Reference {
        name: String,
        into: Option<String>,
    },
}

pub struct Place {
    pub repository: Repository,
    pub reference: String,
    /// Where the reference points now.
    pub commit: CommitId,
    pub pull: Option<Pull>,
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
    /// Nothing if the fork was deleted.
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
    pub async fn find(api: &Api, aim: &Aim) -> Result<Self, Error> {
        let repository = Repository::find(api).await?;
        Ok(match aim {
            Aim::Pull(number) => {
                let pull = Pull::find(api, *number).await?;
                let (commit, into) = (pull.head.sha.clone(), Some(pull.base.name.clone()));
                Self { repository, reference: format!("refs/pull/{number}/head"), commit, pull: Some(pull), into }
            }
            Aim::Reference { name, into } => Self {
                repository,
                reference: name.clone(),
                commit: tip(api, name).await?,
                pull: None,
                into: into.clone(),
            },
        })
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

/// The commit of a full reference.
pub async fn tip(api: &Api, reference: &str) -> Result<CommitId, Error> {
    #[derive(Deserialize)]
    struct Commit {
        sha: CommitId,
    }
    let path = format!("/commits/{}?per_page=1", escaped_path(reference.strip_prefix("refs/").unwrap_or(reference)));
    let failed = |problem: Problem| problem.into_error(&format!("read {}", printable(reference)));
    Ok(api.get::<Commit>(&path).await.map_err(failed)?.sha)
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
