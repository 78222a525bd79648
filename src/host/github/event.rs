//! What the event of a workflow run is about.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::escaped;
use super::comment::Comment;
use super::place::{Pull, Repository, User, can_write, queue_entry};
use super::{Aim, Api, accept, variable};
use crate::common::domain::{CommitId, Error, decode_text, printable};

/// A commit, and where its review belongs.
#[derive(Serialize, Deserialize)]
pub struct Occasion {
    pub aim: Aim,
    pub commit: CommitId,
    /// The branch that the commit is proposed for.
    pub into: Option<String>,
    pub is_from_fork: bool,
}

#[derive(Deserialize)]
struct Payload {
    pull_request: Option<Pull>,
    issue: Option<Issue>,
    comment: Option<Value>,
    #[serde(default)]
    changes: Value,
    workflow_run: Option<Run>,
    merge_group: Option<Group>,
    #[serde(default)]
    deleted: bool,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<Value>,
}

#[derive(Deserialize)]
struct Run {
    event: String,
    head_sha: CommitId,
    head_branch: Option<String>,
    head_repository: Option<Fork>,
}

#[derive(Deserialize)]
struct Fork {
    owner: User,
}

#[derive(Deserialize)]
struct Group {
    head_sha: CommitId,
    head_ref: String,
}

/// The inner error says why there is nothing to review.
pub async fn occasion(api: &Api, repository: &Repository) -> Result<Result<Occasion, &'static str>, Error> {
    let (name, payload) = (required("GITHUB_EVENT_NAME")?, payload()?);
    let pull = match (&*name, payload) {
        ("issue_comment", Payload { issue: Some(issue), comment: Some(comment), changes, .. }) => {
            commented(api, issue, serde_json::from_value(comment).map_err(unreadable)?, &changes).await?
        }
        ("workflow_run", Payload { workflow_run: Some(run), .. }) if run.event == "merge_group" => {
            return queued(format!("refs/heads/{}", run.head_branch.unwrap_or_default()), run.head_sha).map(Ok);
        }
        ("workflow_run", Payload { workflow_run: Some(run), .. }) => followed(api, run, repository).await?,
        ("merge_group", Payload { merge_group: Some(group), .. }) => {
            return queued(group.head_ref, group.head_sha).map(Ok);
        }
        (_, Payload { pull_request: Some(pull), .. }) => Ok(pull),
        // Falling back to the run's own commit would review the base, and pass.
        (name, _)
            if name.starts_with("pull_request") || ["issue_comment", "workflow_run", "merge_group"].contains(&name) =>
        {
            return Err(unreadable("it lacks what such an event is about"));
        }
        ("push", Payload { deleted: true, .. }) => Err("the push deleted its reference"),
        _ => {
            let commit =
                CommitId::parse(&required("GITHUB_SHA")?).ok_or_else(|| unreadable("GITHUB_SHA is no commit"))?;
            let aim = Aim::Reference(required("GITHUB_REF")?);
            return Ok(Ok(Occasion { aim, commit, into: None, is_from_fork: false }));
        }
    };
    Ok(pull.map(|pull| Occasion {
        aim: Aim::Pull(pull.number),
        is_from_fork: pull.is_from_fork(),
        commit: pull.head.sha,
        into: Some(pull.base.name),
    }))
}

pub fn required(name: &str) -> Result<String, Error> {
    variable(name).ok_or_else(|| Error::usage(format!("{name} is not set, so this is no step of a GitHub workflow")))
}

/// Someone with write permission has put it into the queue, so it is no stranger's any more.
fn queued(reference: String, commit: CommitId) -> Result<Occasion, Error> {
    let into = queue_entry(&reference).ok_or_else(|| unreadable("its branch is not a merge queue's"))?.0.to_owned();
    Ok(Occasion { aim: Aim::Reference(reference), commit, into: Some(into), is_from_fork: false })
}

fn payload() -> Result<Payload, Error> {
    let bytes = std::fs::read(required("GITHUB_EVENT_PATH")?).map_err(unreadable)?;
    serde_json::from_str(&decode_text(&bytes)).map_err(unreadable)
}

/// A command that is edited or deleted takes its acceptance back, so that needs a run too.
async fn commented(
    api: &Api,
    issue: Issue,
    comment: Comment,
    changes: &Value,
) -> Result<Result<Pull, &'static str>, Error> {
    let is_command = [&*comment.body].into_iter().chain(changes["body"]["from"].as_str()).any(accept::is_command);
    let user = if is_command && issue.pull_request.is_some() { comment.user } else { None };
    let Some(user) = user else {
        return Ok(Err("the comment is no command on a pull request"));
    };
    if !can_write(api, &user).await.map_err(|problem| problem.into_error("read the commenter's permission"))? {
        return Ok(Err("the commenter has no write permission"));
    }
    let pull = Pull::find(api, issue.number).await?;
    Ok(if pull.state == "open" { Ok(pull) } else { Err("the pull request is closed") })
}

/// The event lists no pull request from a fork, and nothing that the earlier run made can be trusted.
async fn followed(api: &Api, run: Run, repository: &Repository) -> Result<Result<Pull, &'static str>, Error> {
    let head = if run.event == "pull_request" { run.head_repository.zip(run.head_branch) } else { None };
    let Some((fork, branch)) = head else {
        return Ok(Err("the earlier run was not for a pull request"));
    };
    let path = format!("/pulls?state=open&head={}", escaped(&format!("{}:{branch}", fork.owner.login)));
    let open: Vec<Pull> = api.list(&path).await.map_err(|problem| problem.into_error("list the pull requests"))?;
    let same = open.into_iter().filter(|pull| pull.head.sha == run.head_sha);
    let pull = same.min_by_key(|pull| (pull.base.name != repository.default_branch, pull.number));
    Ok(pull.ok_or("no open pull request has that run's commit any more"))
}

fn unreadable(why: impl ToString) -> Error {
    Error::usage(format!("cannot read the workflow's event: {}", printable(&why.to_string())))
}
