//! A stand-in for GitHub Enterprise Server on loopback, with one repository and one pull request. It serves git, and
//! the REST API with its documented permissions, limits and errors.

mod api;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use git2::Repository;
use serde_json::{Value, json};

use super::server::{Reply, Request, Server};
use super::{BINARY, Lab, git};

pub const SLUG: &str = "corp/app";
/// A workflow's token with every permission, one that can only read, and two people's.
pub const WRITER: &str = "token-of-a-workflow";
pub const READER: &str = "token-of-a-fork";
pub const MAINTAINER: &str = "token-of-maintainer";
pub const STRANGER: &str = "token-of-stranger";
pub const BOT: &str = "github-actions[bot]";

pub struct Github {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    folder: PathBuf,
    pub is_private: bool,
    /// Git wants a token though the repository is public.
    pub is_in_private_mode: bool,
    pub is_fork: bool,
    pub scanning_is_off: bool,
    pub base: String,
    pub writers: Vec<&'static str>,
    pub comments: Vec<Value>,
    pub checks: Vec<Value>,
    /// Each with its SARIF decoded.
    pub uploads: Vec<Value>,
    /// One for each run of an upload.
    pub analyses: Vec<Value>,
    /// The checks that code scanning adds to a pull request, each under the name of an upload's tool.
    pub scanning_checks: Vec<Value>,
    pub faults: Vec<Fault>,
    /// Processing fails with this.
    pub sarif_error: Option<&'static str>,
}

/// It answers once, for the first request that has its method and this in its path.
pub struct Fault {
    pub request: (&'static str, &'static str),
    pub reply: Reply,
    /// The request is carried out before the answer is lost.
    pub takes_effect: bool,
}

impl Github {
    /// The lab's project as it stands becomes `main`.
    pub fn host(lab: &Lab) -> Self {
        let (top, folder) = (lab.path("forge"), lab.project());
        std::fs::create_dir_all(top.join("corp")).unwrap();
        std::os::unix::fs::symlink(&folder, top.join(SLUG)).unwrap();
        let (repository, commit) = git::commit(&folder);
        repository.reference("refs/heads/main", commit, true, "").unwrap();
        repository.set_head_detached(commit).unwrap();
        repository.config().unwrap().set_bool("uploadpack.allowReachableSHA1InWant", true).unwrap();
        let state = State { folder, base: "main".into(), writers: vec!["maintainer", "author"], ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let server = Server::start(move |request| {
            let mut state = shared.lock().unwrap();
            match request.target.starts_with("/api/") {
                true => state.answer(request),
                false if (state.is_private || state.is_in_private_mode) && !has_git_token(request) => {
                    Reply::status(401)
                }
                false => git::upload_pack(&top, request),
            }
        });
        Self { server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The lab's project as it stands becomes the head of pull request 7.
    pub fn push(&self) -> String {
        let (repository, commit) = git::commit(&self.state().folder);
        repository.reference("refs/pull/7/head", commit, true, "").unwrap();
        commit.to_string()
    }

    /// Makes a branch at a reference's commit, and returns that.
    pub fn branch(&self, name: &str, at: &str) -> String {
        let state = self.state();
        let commit = state.commit(at).unwrap();
        Repository::open(&state.folder)
            .unwrap()
            .reference(&format!("refs/heads/{name}"), commit.parse().unwrap(), true, "")
            .unwrap();
        commit
    }

    /// Returns the comment.
    pub fn say(&self, login: &str, body: &str) -> Value {
        self.state().comment(login, body)
    }

    pub fn api(&self) -> String {
        format!("{}/api/v3", self.server.url)
    }

    /// `fumehood publish` of the lab's output folder.
    pub fn publish(&self, lab: &Lab, token: &str) -> Command {
        let mut command = lab.bare_command(BINARY);
        command.args(["publish", "out", "--pull-request", "7", "--api-url", &self.api()]);
        command.env("GITHUB_REPOSITORY", SLUG).env("FUMEHOOD_GITHUB_TOKEN", token);
        command
    }

    /// The requests that could change something.
    pub fn writes(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(|it| it.method != "GET" && it.target.contains("/repos/")).collect()
    }

    /// The bodies of the workflow's comments.
    pub fn said(&self) -> Vec<String> {
        let state = self.state();
        state
            .comments
            .iter()
            .filter(|it| it["user"]["login"] == BOT)
            .map(|it| it["body"].as_str().unwrap().into())
            .collect()
    }

    /// Each check run as its conclusion and its number of annotations.
    pub fn checks(&self) -> Vec<String> {
        let line =
            |it: &Value| format!("{} {}", it["conclusion"].as_str().unwrap_or("-"), it["output"]["annotations_count"]);
        self.state().checks.iter().map(line).collect()
    }

    /// The command that the workflow's comment offers, with this in the reason's place.
    pub fn accept_line(&self, reason: &str) -> String {
        let said = self.said().concat();
        said.split('`').find(|span| span.starts_with("/fumehood accept 1-")).unwrap().replace("REASON", reason)
    }
}

impl State {
    pub fn commit(&self, reference: &str) -> Option<String> {
        Some(Repository::open(&self.folder).unwrap().revparse_single(reference).ok()?.id().to_string())
    }

    pub fn pull(&self) -> Value {
        let branch = |name: &str, reference: &str, id| json!({ "ref": name, "sha": self.commit(reference), "repo": { "id": id } });
        json!({
            "number": 7, "state": "open", "user": user("author"),
            "head": branch("topic", "refs/pull/7/head", if self.is_fork { 2 } else { 1 }),
            "base": branch(&self.base, &format!("refs/heads/{}", self.base), 1),
        })
    }

    fn comment(&mut self, login: &str, body: &str) -> Value {
        let (id, now) = (self.comments.len() + 1, jiff::Timestamp::now().strftime("%FT%TZ").to_string());
        let comment = json!({ "id": id, "body": body, "user": user(login), "created_at": now, "updated_at": now });
        self.comments.push(comment.clone());
        comment
    }
}

pub fn user(login: &str) -> Value {
    let id = login.bytes().fold(0u32, |id, byte| id.wrapping_mul(31).wrapping_add(byte.into()));
    json!({ "id": id, "login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
}

fn has_git_token(request: &Request) -> bool {
    let basic = |token| format!("Basic {}", data_encoding::BASE64.encode(format!("x-access-token:{token}").as_bytes()));
    [WRITER, READER].map(basic).iter().any(|valid| request.header("authorization") == Some(valid))
}
