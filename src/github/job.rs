//! What the Action's first step settles for the others, in a folder of its own.

use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use super::api::escaped_path;
use super::event::{self, Occasion};
use super::place::{Repository, tip};
use super::{Aim, Api, Problem};
use crate::domain::{CommitId, Error, printable};

const FILE: &str = "job.json";
const USUAL_POLICY: &str = ".github/fumehood.toml";
const APPROVALS: &str = ".github/fumehood-approvals.toml";

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Nothing if the workflow names a target of its own.
    pub own: Option<Own>,
    pub repository_is_private: bool,
    pub policy: Option<PathBuf>,
    pub approvals: PathBuf,
    pub out: PathBuf,
}

/// A commit of the workflow's own repository.
#[derive(Serialize, Deserialize)]
pub struct Own {
    pub aim: Aim,
    pub commit: CommitId,
    pub base: Option<CommitId>,
    pub is_from_fork: bool,
}

impl Job {
    /// Fills `folder`. The inner error says why there is nothing to do.
    pub async fn plan(
        api: &Api,
        folder: &Path,
        policy: Option<&str>,
        has_target: bool,
    ) -> Result<Result<Self, &'static str>, Error> {
        let repository = Repository::find(api).await?;
        let occasion = match if has_target { None } else { Some(event::occasion(api, &repository).await?) }.transpose()
        {
            Ok(occasion) => occasion,
            Err(why) => return Ok(Err(why)),
        };
        // The branch as it stands now, so that a waiver that was just merged holds in a re-run.
        let into = occasion.as_ref().and_then(|it| it.into.as_ref());
        let trusted = tip(api, &format!("refs/heads/{}", into.unwrap_or(&repository.default_branch))).await?;

        let (policy_file, approvals) = (folder.join("policy.toml"), folder.join("approvals.toml"));
        let has_policy = copy(api, (policy.unwrap_or(USUAL_POLICY), &trusted), &policy_file).await?;
        if let Some(path) = policy.filter(|_| !has_policy) {
            return Err(Error::Usage(format!(
                "the policy {} is not in commit {trusted}, which it is read from",
                printable(path)
            )));
        }
        copy(api, (APPROVALS, &trusted), &approvals).await?;
        let own = |Occasion { aim, commit, into, is_from_fork }| Own {
            aim,
            commit,
            base: into.map(|_| trusted),
            is_from_fork,
        };
        Ok(Ok(Self {
            own: occasion.map(own),
            repository_is_private: repository.private,
            policy: has_policy.then_some(policy_file),
            approvals,
            out: folder.join("report"),
        }))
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

/// Whether the commit has the file.
async fn copy(api: &Api, (path, commit): (&str, &CommitId), to: &Path) -> Result<bool, Error> {
    let path = path.trim_start_matches("./");
    let doing = format!("read {} from commit {commit}", printable(path));
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Error::Usage(format!("cannot {doing}: give a path from the top of the repository")));
    }
    let file: serde_json::Value = match api.get(&format!("/contents/{}?ref={commit}", escaped_path(path))).await {
        Err(Problem::Refused(404, _)) => return Ok(false),
        other => other.map_err(|problem| problem.into_error(&doing))?,
    };
    let content = file["content"].as_str().filter(|_| file["encoding"] == "base64");
    let bytes = content.and_then(|text| BASE64.decode(text.replace('\n', "").as_bytes()).ok());
    let bytes = bytes.ok_or_else(|| Error::Usage(format!("cannot {doing}: it is no file of at most 1 MB")))?;
    std::fs::write(to, bytes).map(|()| true).map_err(|error| unusable(to, &error))
}

fn unusable(path: &Path, error: &std::io::Error) -> Error {
    Error::Setup(printable(&format!("cannot use {}: {error}", path.display())))
}
