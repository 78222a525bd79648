//! What the Action's first step settles for the others, in a folder of its own.

use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use url::Url;

use super::api::escaped_path;
use super::event::{
    Occasion, {self},
};
use super::place::{Repository, tip};
use super::{Api, Problem, cache};
use crate::common::domain::{CommitId, Error, printable};
use crate::host::net::{
    Call, {self},
};

const FILE: &str = "job.json";
/// In an unbound output folder, whose log does not say it: the branch that the review was held against.
const BRANCH: &str = "base-branch";
const USUAL_POLICY: &str = ".github/fumehood.toml";
const APPROVALS: &str = ".github/fumehood-approvals.toml";

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// `None` if the workflow names a target of its own.
    pub own: Option<Occasion>,
    pub repository_is_private: bool,
    /// The branch that the policy is read from, and once that is done, its commit.
    pub branch: String,
    pub trusted: Option<CommitId>,
    pub policy: Option<PathBuf>,
    pub approvals: Option<PathBuf>,
    pub out: PathBuf,
    /// `None` if the run leaves GitHub's cache alone.
    pub cache: Option<cache::Plan>,
}

impl Job {
    /// The inner error says why there is nothing to do.
    pub async fn plan(api: &Api, out: PathBuf, has_target: bool) -> Result<Result<Self, &'static str>, Error> {
        let repository = Repository::find(api).await?;
        let own = if has_target { None } else { Some(event::occasion(api, &repository).await?) };
        Ok(own.transpose().map(|own| {
            let branch = own.as_ref().and_then(|it| it.into.clone()).unwrap_or(repository.default_branch);
            Self {
                own,
                repository_is_private: repository.private,
                branch,
                trusted: None,
                policy: None,
                approvals: None,
                out,
                cache: None,
            }
        }))
    }

    /// Copies the policy and the approvals from the branch as it stands now, so that what was just merged holds in a re-run.
    pub async fn read_base(&mut self, api: &Api, folder: &Path, policy: Option<&str>) -> Result<(), Error> {
        let trusted = self.trusted.insert(tip(api, &format!("refs/heads/{}", self.branch)).await?);
        self.policy = copy(api, policy.unwrap_or(USUAL_POLICY), trusted, folder).await?;
        if let Some(path) = policy
            && self.policy.is_none()
        {
            return Err(Error::usage(format!(
                "the policy {} is not in commit {trusted}, which it is read from",
                printable(path)
            )));
        }
        self.approvals = copy(api, APPROVALS, trusted, folder).await?;
        Ok(())
    }

    /// The author can have a pull request reviewed for a lax branch, and then propose it for another. `logged` is the
    /// branch that the review's log names.
    pub fn check_branch(&self, logged: Option<String>, now: Option<&str>) -> Result<(), Error> {
        match (logged.or_else(|| std::fs::read_to_string(self.out.join(BRANCH)).ok()), now) {
            (Some(reviewed), Some(now)) if reviewed != now => Err(Error::usage(format!(
                "the pull request is for {} now, and was reviewed for another branch",
                printable(now)
            ))),
            _ => Ok(()),
        }
    }

    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        let text = serde_json::to_vec(self).map_err(std::io::Error::other);
        text.and_then(|text| std::fs::write(folder.join(FILE), text)).map_err(|error| unusable(folder, &error))
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        let read = std::fs::read(folder.join(FILE)).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        read.map_err(|error| unusable(folder, &error))
    }

    /// Follows the command that gives an approval.
    pub fn approval_advice() -> String {
        format!("In a checkout, add `--approvals {APPROVALS}` to that, and merge the file.")
    }
}

/// The copy, if the commit has the file. It keeps its path, since errors will name it.
async fn copy(api: &Api, path: &str, commit: &CommitId, folder: &Path) -> Result<Option<PathBuf>, Error> {
    let path = path.trim_start_matches("./");
    let doing = format!("read {} from commit {commit}", printable(path));
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Error::usage(format!("cannot {doing}: give a path from the top of the repository")));
    }
    let file: serde_json::Value = match api.get(&format!("/contents/{}?ref={commit}", escaped_path(path))).await {
        Err(Problem::Refused(404, _)) => return Ok(None),
        other => other.map_err(|problem| problem.into_error(&doing))?,
    };
    let content = if file["encoding"] == "base64" { file["content"].as_str() } else { None };
    let bytes = content.and_then(|text| BASE64.decode(text.replace('\n', "").as_bytes()).ok());
    let bytes = bytes.ok_or_else(|| Error::usage(format!("cannot {doing}: it is no file of at most 1 MB")))?;
    let to = folder.join("base-branch").join(path);
    let written = to.parent().map(std::fs::create_dir_all).transpose().and_then(|_| std::fs::write(&to, bytes));
    written.map_err(|error| unusable(&to, &error)).map(|()| Some(to))
}

/// The repository's address for git.
pub fn clone_address() -> Result<Url, Error> {
    let (server, repository) = (event::required("GITHUB_SERVER_URL")?, event::required("GITHUB_REPOSITORY")?);
    Url::parse(&format!("{}/{repository}", server.trim_end_matches('/')))
        .map_err(|error| Error::usage(format!("GITHUB_SERVER_URL: {error}")))
}

/// An Enterprise Server in private mode wants a token for a public repository too.
pub async fn needs_token(job: &Job) -> Result<bool, Error> {
    if job.own.is_none() || job.repository_is_private {
        return Ok(job.own.is_some());
    }
    let url = Url::parse(&format!("{}/info/refs?service=git-upload-pack", clone_address()?))
        .map_err(|error| Error::usage(error.to_string()))?;
    let answer = net::Client::new(std::slice::from_ref(&url), None)
        .send(Call { url: &url, accept: "*/*", authorization: None, post: None })
        .await;
    Ok(matches!(answer, Err(net::Error::Status(reqwest::StatusCode::UNAUTHORIZED, _))))
}

fn unusable(path: &Path, error: &std::io::Error) -> Error {
    Error::setup(printable(&format!("cannot use {}: {error}", path.display())))
}
