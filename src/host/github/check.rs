//! The check run and its annotations.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::escaped;
use super::{Api, Problem, Write};
use crate::common::domain::{CommitId, Level, sha256_hex};

const IN_ONE_REQUEST: usize = 50;
/// Each request counts against the 80 writes of a minute.
const MAX_ANNOTATIONS: usize = 500;
const MARK: &str = "fumehood-";

/// Plain text, in lines that are safe to print.
#[derive(Serialize)]
pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub level: Level,
    pub title: String,
    pub message: String,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub commit: CommitId,
    pub conclusion: Conclusion,
    pub title: String,
    /// Markdown.
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Copy, Serialize)]
pub enum Conclusion {
    Success,
    /// It is shown in grey, and meets a branch's requirement as a success does.
    Neutral,
    Failure,
}

#[derive(Deserialize)]
struct Page {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    external_id: Option<String>,
    conclusion: Option<String>,
    app: Option<App>,
    output: Output,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Output {
    summary: Option<String>,
    annotations_count: usize,
}

/// Annotations can only be added. So a run with the same ones goes on where it stopped, and any other is superseded.
pub async fn writes(api: &Api, login: &str, check: &Check) -> Result<Vec<Write>, Problem> {
    let Check { name, commit, title, summary, .. } = check;
    let annotations: Vec<_> = check.annotations.iter().take(MAX_ANNOTATIONS).map(annotation).collect();
    let external_id = format!("{MARK}{}", &sha256_hex(json!(annotations).to_string().as_bytes())[..32]);
    let conclusion = match check.conclusion {
        Conclusion::Success => "success",
        Conclusion::Neutral => "neutral",
        Conclusion::Failure => "failure",
    };

    let pages =
        api.pages::<Page>(&format!("/commits/{commit}/check-runs?filter=all&check_name={}", escaped(name))).await?;
    let is_own = |run: &Run| run.app.as_ref().and_then(|app| app.slug.as_deref()) == login.strip_suffix("[bot]");
    let latest = pages.into_iter().flat_map(|page| page.check_runs).filter(is_own).max_by_key(|run| run.id);
    let same = latest.filter(|run| run.external_id.as_ref() == Some(&external_id));
    let missing = annotations.get(same.as_ref().map_or(0, |run| run.output.annotations_count)..).unwrap_or_default();
    let is_done =
        |run: &Run| run.conclusion.as_deref() == Some(conclusion) && run.output.summary.as_ref() == Some(summary);
    if missing.is_empty() && same.as_ref().is_some_and(is_done) {
        return Ok(Vec::new());
    }

    let batches: Vec<_> = if missing.is_empty() { vec![missing] } else { missing.chunks(IN_ONE_REQUEST).collect() };
    let path = format!("/check-runs/{}", same.as_ref().map_or("{id}".into(), |run| run.id.to_string()));
    let write = |(at, batch)| {
        let mut body = json!({ "output": { "title": title, "summary": summary, "annotations": batch } });
        if at + 1 == batches.len() {
            (body["status"], body["conclusion"]) = ("completed".into(), conclusion.into());
        } else {
            body["status"] = "in_progress".into();
        }
        if at > 0 || same.is_some() {
            return api.patch(&path, body);
        }
        (body["name"], body["head_sha"], body["external_id"]) = (json!(name), json!(commit), json!(external_id));
        api.post("/check-runs", body)
    };
    Ok(batches.iter().enumerate().map(write).collect())
}

fn annotation(Annotation { path, line, level, title, message }: &Annotation) -> serde_json::Value {
    let level = match level {
        Level::Error => "failure",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    json!({
        "path": path, "start_line": line, "end_line": line, "annotation_level": level, "title": title, "message": message,
    })
}
