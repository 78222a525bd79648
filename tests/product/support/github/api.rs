//! The stand-in's REST API.

use std::collections::HashMap;
use std::io::Read;

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::{BOT, MAINTAINER, READER, SLUG, STRANGER, State, WRITER};
use crate::support::server::{Reply, Request};

type Query = HashMap<String, String>;
type Answer = Result<Reply, Reply>;

impl State {
    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        let fits = |(method, part): (&str, &str)| method == request.method && request.target.contains(part);
        let fault = self.faults.iter().position(|it| fits(it.request)).map(|at| self.faults.remove(at));
        let answer =
            fault.as_ref().is_none_or(|it| it.takes_effect).then(|| self.route(request).unwrap_or_else(|it| it));
        fault.map(|it| it.reply).or(answer).unwrap()
    }

    fn route(&mut self, request: &Request) -> Answer {
        require(request.header("user-agent").is_some(), 403, "Please make sure your request has a User-Agent header")?;
        let token = request.header("authorization").and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default();
        require([WRITER, READER, MAINTAINER, STRANGER].contains(&token), 401, "Bad credentials")?;
        let (is_app, url) =
            ([WRITER, READER].contains(&token), url::Url::parse(&format!("http://h.test{}", request.target)).unwrap());
        let login = if is_app { BOT } else { token.rsplit('-').next().unwrap() };
        let allow = |tokens: &[&str]| require(tokens.contains(&token), 403, "Resource not accessible by integration");
        let (query, body): (Query, Value) =
            (url.query_pairs().into_owned().collect(), serde_json::from_slice(&request.body).unwrap_or_default());
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let Some(path) = path.strip_prefix(&format!("/api/v3/repos/{SLUG}")) else {
            return match &*path {
                "/api/v3/user" => allow(&[MAINTAINER, STRANGER]).map(|()| reply(200, json!({ "login": login }))),
                "/api/graphql" => Ok(reply(200, json!({ "data": { "viewer": { "login": login } } }))),
                _ => Err(missing()),
            };
        };
        if path.starts_with("/code-scanning/") {
            require(
                !self.scanning_is_off,
                403,
                "Code Security must be enabled for this repository to use code scanning.",
            )?;
        }
        match (&*request.method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", []) => {
                let permissions = json!({ "push": token == MAINTAINER });
                Ok(reply(
                    200,
                    json!({ "private": self.is_private, "default_branch": "main", "permissions": permissions }),
                ))
            }
            ("GET", ["pulls", "7"]) => Ok(reply(200, self.pull())),
            ("GET", ["pulls"]) => {
                let head = if self.is_fork { "author:topic" } else { "corp:topic" };
                Ok(page(Vec::from_iter((query["head"] == head).then(|| self.pull())), &query, None))
            }
            ("GET", ["collaborators", name, "permission"]) => {
                Ok(reply(200, json!({ "permission": if self.writers.contains(name) { "write" } else { "read" } })))
            }
            ("GET", ["contents", path @ ..]) => self.content(&format!("{}:{}", query["ref"], path.join("/"))),
            ("GET", ["compare", range]) => {
                let (repository, (base, head)) =
                    (git2::Repository::open(&self.folder).unwrap(), range.split_once("...").unwrap());
                let [base, head] =
                    [base, head].map(|name| self.commit(name).and_then(|id| id.parse::<git2::Oid>().ok()));
                let (ahead, behind) =
                    repository.graph_ahead_behind(head.ok_or_else(missing)?, base.ok_or_else(missing)?).unwrap();
                let status = [["identical", "behind"], ["ahead", "diverged"]][ahead.min(1)][behind.min(1)];
                Ok(reply(200, json!({ "status": status })))
            }
            ("GET", ["commits", sha, "check-runs"]) => {
                let fits = |it: &&Value| it["head_sha"] == *sha && it["name"] == query["check_name"];
                let all = self.checks.iter().chain(&self.scanning_checks);
                Ok(page(all.filter(fits).rev().cloned().collect(), &query, Some("check_runs")))
            }
            ("GET", ["commits", name @ ..]) => {
                let sha =
                    self.commit(&format!("refs/{}", name.join("/"))).ok_or_else(|| failure(422, "No commit found"))?;
                Ok(reply(200, json!({ "sha": sha })))
            }
            ("GET", ["issues", "7", "comments"]) => Ok(page(self.comments.clone(), &query, None)),
            ("POST", ["issues", "7", "comments"]) => {
                allow(&[WRITER, MAINTAINER, STRANGER])?;
                Ok(reply(201, self.comment(login, text(&body["body"], 65_536)?)))
            }
            ("PATCH", ["issues", "comments", id]) => {
                // Whoever can write can edit anyone's comment.
                allow(&[WRITER, MAINTAINER])?;
                let comment = numbered(&mut self.comments, id)?;
                comment["body"] = text(&body["body"], 65_536)?.into();
                Ok(reply(200, comment.clone()))
            }
            ("POST", ["check-runs"]) => {
                allow(&[WRITER])?;
                require(self.commit(text(&body["head_sha"], 40)?).is_some(), 422, "No commit found for SHA")?;
                let mut run =
                    json!({ "id": self.checks.len() + 1, "app": { "slug": "github-actions" }, "annotations": [] });
                ["name", "head_sha", "external_id"].iter().for_each(|key| run[key] = body[key].clone());
                update(&mut run, &body)?;
                self.checks.push(run.clone());
                if run["conclusion"].is_string() {
                    self.resolve_queue();
                }
                Ok(reply(201, run))
            }
            ("PATCH", ["check-runs", id]) => {
                allow(&[WRITER])?;
                let run = numbered(&mut self.checks, id)?;
                update(run, &body).map(|()| reply(200, run.clone()))
            }
            ("GET", ["code-scanning", "analyses"]) => {
                require(!self.analyses.is_empty(), 404, "no analysis found")?;
                let fits = |it: &&Value| it["ref"] == query["ref"] && it["tool"]["name"] == query["tool_name"];
                Ok(page(self.analyses.iter().filter(fits).rev().cloned().collect(), &query, None))
            }
            ("POST", ["code-scanning", "sarifs"]) => allow(&[WRITER, MAINTAINER]).and_then(|()| self.upload(body)),
            ("GET", ["code-scanning", "sarifs", id]) => {
                let (error, upload) = (self.sarif_error, numbered(&mut self.uploads, id.trim_start_matches("sarif-"))?);
                upload["polls"] = (upload["polls"].as_u64().unwrap_or(0) + 1).into();
                let status = if error.is_some() { "failed" } else { "complete" };
                Ok(reply(200, json!({ "processing_status": status, "errors": error.map(|it| [it]) })))
            }
            _ => Err(missing()),
        }
    }

    /// A merge queue's branches are deleted as soon as their required check is in.
    pub fn resolve_queue(&self) {
        let repository = git2::Repository::open(&self.folder).unwrap();
        for branch in repository.references_glob("refs/heads/gh-readonly-queue/*").unwrap() {
            branch.unwrap().delete().unwrap();
        }
    }

    fn content(&self, name: &str) -> Answer {
        let repository = git2::Repository::open(&self.folder).unwrap();
        let blob = repository.revparse_single(name).and_then(|it| it.peel_to_blob()).map_err(|_| missing())?;
        let lines: String = blob.content().chunks(45).map(|chunk| BASE64.encode(chunk) + "\n").collect();
        Ok(reply(200, json!({ "type": "file", "encoding": "base64", "content": lines })))
    }

    fn upload(&mut self, mut body: Value) -> Answer {
        let (invalid, mut sarif) = (|| failure(400, "Invalid SARIF"), String::new());
        let packed = BASE64.decode(text(&body["sarif"], usize::MAX)?.as_bytes()).map_err(|_| invalid())?;
        require(packed.len() <= 10_000_000, 413, "Payload too large")?;
        flate2::read::GzDecoder::new(&*packed).read_to_string(&mut sarif).map_err(|_| invalid())?;
        require(self.commit(text(&body["ref"], 255)?).as_deref() == body["commit_sha"].as_str(), 404, "ref not found")?;
        body["sarif"] = serde_json::from_str(&sarif).map_err(|_| invalid())?;
        let first = self.analyses.len();
        for run in body["sarif"]["runs"].as_array().ok_or_else(invalid)? {
            let results = run["results"].as_array().filter(|all| all.len() <= 25_000).ok_or_else(invalid)?;
            let category = text(&run["automationDetails"]["id"], 255)?.rsplit_once('/').unwrap().0;
            let tool = text(&run["tool"]["driver"]["name"], 255)?;
            let is_repeated = self.analyses[first..].iter().any(|it| it["category"] == category);
            require(!is_repeated, 400, "An upload cannot have several runs of one category")?;
            self.analyses.push(json!({
                "id": self.analyses.len() + 1, "ref": body["ref"], "commit_sha": body["commit_sha"],
                "category": category, "tool": { "name": tool }, "results_count": results.len(),
            }));
            if text(&body["ref"], 255)?.starts_with("refs/pull/") {
                self.scanning_checks.push(json!({
                    "id": 1000 + self.scanning_checks.len(), "name": tool, "head_sha": body["commit_sha"],
                    "app": { "slug": "github-advanced-security" }, "output": { "annotations_count": 0 },
                }));
            }
        }
        body["category"] = self.analyses.get(first).ok_or_else(invalid)?["category"].clone();
        body["id"] = (self.uploads.len() + 1).into();
        self.uploads.push(body);
        Ok(reply(202, json!({ "id": format!("sarif-{}", self.uploads.len()) })))
    }
}

/// Annotations are added to those that are there.
fn update(run: &mut Value, body: &Value) -> Result<(), Reply> {
    let (output, none) = (&body["output"], Vec::new());
    let more = output["annotations"].as_array().unwrap_or(&none);
    require(more.len() <= 50, 422, "No more than 50 annotations are allowed")?;
    require((body["status"] == "completed") == body["conclusion"].is_string(), 422, "Invalid request: conclusion")?;
    for one in more {
        [("path", 4096), ("title", 255), ("message", 65_536)]
            .iter()
            .try_for_each(|(key, most)| text(&one[key], *most).map(drop))?;
        let has_level = ["notice", "warning", "failure"].iter().any(|level| one["annotation_level"] == *level);
        require(
            has_level && one["start_line"].as_u64() >= Some(1) && one["end_line"].is_u64(),
            422,
            "Invalid request",
        )?;
    }
    let (title, summary) = (text(&output["title"], 255)?, text(&output["summary"], 65_535)?);
    let all = run["annotations"].as_array_mut().unwrap();
    all.extend(more.iter().cloned());
    run["output"] = json!({ "title": title, "summary": summary, "annotations_count": all.len() });
    run["conclusion"] = body["conclusion"].clone();
    Ok(())
}

fn page(all: Vec<Value>, query: &Query, key: Option<&str>) -> Reply {
    let number = |name: &str, usual: usize| query.get(name).map_or(usual, |it| it.parse().unwrap());
    let (size, at) = (number("per_page", 30).min(100), number("page", 1));
    let items = json!(all.chunks(size).nth(at - 1).unwrap_or_default());
    let next = format!("Link: <http://h.test/?page={}>; rel=\"next\"\r\n", at + 1);
    let headers = if all.len() > at * size { next } else { String::new() };
    Reply { headers, ..reply(200, key.map_or(items.clone(), |key| json!({ "total_count": all.len(), key: items }))) }
}

fn numbered<'a>(all: &'a mut [Value], id: &str) -> Result<&'a mut Value, Reply> {
    all.iter_mut().find(|it| it["id"].as_u64() == id.parse().ok()).ok_or_else(missing)
}

fn text(value: &Value, most: usize) -> Result<&str, Reply> {
    value.as_str().filter(|it| (1..=most).contains(&it.len())).ok_or_else(|| failure(422, "Validation Failed"))
}

fn require(holds: bool, status: u16, message: &str) -> Result<(), Reply> {
    if holds { Ok(()) } else { Err(failure(status, message)) }
}

fn missing() -> Reply {
    failure(404, "Not Found")
}

fn failure(status: u16, message: &str) -> Reply {
    reply(status, json!({ "message": message }))
}

fn reply(status: u16, body: Value) -> Reply {
    Reply { status, ..Reply::ok(body.to_string()) }
}
