//! The SARIF upload to code scanning.

use std::collections::BTreeSet;
use std::io::Write as _;

use data_encoding::BASE64;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::json;

use super::api::escaped;
use super::{Api, Place, Problem, Write, pause};
use crate::common::domain::printable;

/// Code scanning adds a check of its own under the tool's name, which passes unless an alert is on a changed line. It
/// must not meet a branch's requirement of our check, so this is a name that `--name` cannot give.
pub const TOOL: &str = "fumehood (alerts)";
/// About a minute in all.
const POLLS: u32 = 7;

#[derive(Deserialize)]
struct Analysis {
    id: u64,
    commit_sha: String,
    category: Option<String>,
}

#[derive(Deserialize)]
struct Upload {
    processing_status: String,
    errors: Option<Vec<String>>,
}

pub fn write(api: &Api, place: &Place, sarif: &str) -> Result<Write, Problem> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    let packed = packer.write_all(sarif.as_bytes()).and_then(|()| packer.finish());
    let sarif = BASE64.encode(&packed.map_err(|error| Problem::Other(error.to_string()))?);
    let body = json!({ "commit_sha": place.commit, "ref": place.reference, "sarif": sarif, "tool_name": TOOL });
    Ok(api.post("/code-scanning/sarifs", body))
}

/// The newest analyses of the commit in a category. An upload whose answer was lost shows as one more.
pub async fn analyses(api: &Api, place: &Place, category: &str) -> Result<BTreeSet<u64>, Problem> {
    let (tool, reference) = (escaped(TOOL), escaped(&place.reference));
    let path = format!("/code-scanning/analyses?tool_name={tool}&per_page=100&ref={reference}");
    let all = match api.get::<Vec<Analysis>>(&path).await {
        Err(Problem::Refused(403, words)) if words.contains("enabled") => return Err(Problem::Refused(403, words)),
        // There are none yet, or the token may only upload.
        Err(problem) if problem.is_denial() => Vec::new(),
        other => other?,
    };
    let is_same = |it: &&Analysis| {
        it.commit_sha == place.commit.as_str()
            && it.category.as_ref().is_some_and(|other| other.trim_end_matches('/') == category.trim_end_matches('/'))
    };
    Ok(all.iter().filter(is_same).map(|it| it.id).collect())
}

/// Whether an analysis comes that is not among the `earlier` ones.
pub async fn await_analysis(
    api: &Api,
    place: &Place,
    category: &str,
    earlier: &BTreeSet<u64>,
) -> Result<bool, Problem> {
    for poll in 0..POLLS - 1 {
        if !analyses(api, place, category).await?.is_subset(earlier) {
            return Ok(true);
        }
        pause(poll).await;
    }
    Ok(!analyses(api, place, category).await?.is_subset(earlier))
}

/// Whether GitHub has processed the upload by the time that it is given up on.
pub async fn await_processing(api: &Api, id: &str) -> Result<bool, Problem> {
    for poll in 0..POLLS {
        match api.get::<Upload>(&format!("/code-scanning/sarifs/{}", escaped(id))).await {
            Ok(upload) if upload.processing_status == "complete" => return Ok(true),
            Ok(upload) if upload.processing_status == "failed" => {
                let errors: String = upload.errors.unwrap_or_default().join("; ").chars().take(300).collect();
                return Err(Problem::Other(format!("GitHub could not process the SARIF: {}", printable(&errors))));
            }
            Err(Problem::Refused(403, _)) => break,
            // A new upload may not be known yet.
            Ok(_) | Err(Problem::Refused(404, _)) if poll + 1 < POLLS => pause(poll).await,
            Ok(_) | Err(Problem::Refused(404, _)) => {}
            Err(problem) => return Err(problem),
        }
    }
    Ok(false)
}
