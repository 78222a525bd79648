//! Reads another tool's SARIF 2.1.0.
//!
//! The types have only the fields that are used, so a tool's liberties elsewhere in the format cost no result. A
//! result's `level` and `suppressions` are ignored: the policy gives the one, and the target could give the other.

use std::collections::HashMap;

use serde::Deserialize;

const VERSION: &str = "2.1.0";
/// The kinds of result that say that nothing is wrong.
const HARMLESS_KINDS: [&str; 2] = ["pass", "notApplicable"];
/// One base of URIs may rest on another, or on itself.
const MAX_BASES: usize = 8;
/// Results may share a long text by reference, so each copy is cut.
const MAX_TEXT_BYTES: usize = 4096;
/// It bounds the memory of those copies. Far fewer results are passed on, by `limits.events`.
const MAX_RESULTS: usize = 200_000;

#[derive(Debug, Default)]
pub struct Log {
    pub results: Vec<ToolResult>,
    /// The errors that the tool met, such as files that it could not parse.
    pub complaints: Vec<String>,
    /// The tool says that it failed, or a run has no list of results.
    pub is_unfinished: bool,
}

/// A result as the tool states it. Its place has not been checked.
#[derive(Debug, PartialEq)]
pub struct ToolResult {
    pub rule: String,
    pub message: String,
    /// Empty if the result names no file.
    pub uri: String,
    pub line: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum SarifError {
    #[error("it wrote no SARIF")]
    Empty,
    #[error("what it wrote is not SARIF: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("its SARIF is not of version {VERSION}")]
    Version,
    #[error("its SARIF has no run")]
    NoRun,
    #[error("its SARIF has more than {MAX_RESULTS} results")]
    TooLarge,
}

#[derive(Deserialize)]
struct File {
    version: String,
    runs: Option<Vec<Run>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    tool: Option<Tool>,
    results: Option<Vec<Item>>,
    invocations: Option<Vec<Invocation>>,
    artifacts: Option<Vec<Artifact>>,
    original_uri_base_ids: Option<HashMap<String, ArtifactLocation>>,
}

#[derive(Deserialize)]
struct Tool {
    driver: Driver,
}

#[derive(Deserialize)]
struct Driver {
    rules: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: Option<String>,
    short_description: Option<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    execution_successful: Option<bool>,
    tool_execution_notifications: Option<Vec<Item>>,
    tool_configuration_notifications: Option<Vec<Item>>,
}

/// A result or a notification.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    rule_id: Option<String>,
    rule_index: Option<i64>,
    rule: Option<Rule>,
    kind: Option<String>,
    /// It is looked at only in a notification.
    level: Option<String>,
    message: Option<Message>,
    locations: Option<Vec<Location>>,
}

#[derive(Deserialize)]
struct Message {
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<PhysicalLocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: Option<ArtifactLocation>,
    region: Option<Region>,
}

#[derive(Deserialize)]
struct Artifact {
    location: Option<ArtifactLocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactLocation {
    uri: Option<String>,
    uri_base_id: Option<String>,
    index: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<i64>,
}

pub fn parse(text: &str) -> Result<Log, SarifError> {
    if text.trim().is_empty() {
        return Err(SarifError::Empty);
    }
    let file: File = serde_json::from_str(text)?;
    if file.version != VERSION {
        return Err(SarifError::Version);
    }
    let runs = file.runs.filter(|runs| !runs.is_empty()).ok_or(SarifError::NoRun)?;
    if runs.iter().map(|run| run.results.iter().flatten().count() + run.errors().count()).sum::<usize>() > MAX_RESULTS {
        return Err(SarifError::TooLarge);
    }
    let mut log = Log::default();
    for run in &runs {
        let has_failed = run.invocations.iter().flatten().any(|it| it.execution_successful == Some(false));
        log.is_unfinished |= has_failed || run.results.is_none();
        let is_harmless = |item: &Item| item.kind.as_deref().is_some_and(|kind| HARMLESS_KINDS.contains(&kind));
        log.results.extend(run.results.iter().flatten().filter(|item| !is_harmless(item)).map(|item| run.read(item)));
        for ToolResult { uri, message, .. } in run.errors().map(|item| run.read(item)) {
            log.complaints.push(if uri.is_empty() { message } else { format!("{uri} ({message})") });
        }
    }
    Ok(log)
}

impl ToolResult {
    pub fn claimed_place(&self) -> String {
        if self.uri.is_empty() { format!("{} (no file)", self.rule) } else { format!("{}:{}", self.uri, self.line) }
    }
}

impl Run {
    fn errors(&self) -> impl Iterator<Item = &Item> {
        let invocations = self.invocations.iter().flatten();
        let lists = invocations.flat_map(|it| [&it.tool_execution_notifications, &it.tool_configuration_notifications]);
        lists.flatten().flatten().filter(|item| item.level.as_deref() == Some("error"))
    }

    fn read(&self, item: &Item) -> ToolResult {
        let rules = self.tool.as_ref().and_then(|tool| tool.driver.rules.as_deref());
        let described = at_index(rules, item.rule_index);
        let mut ids = [item.rule.as_ref(), described].into_iter().flatten().map(|rule| &rule.id);
        let rule = item.rule_id.as_deref().or_else(|| ids.find_map(Option::as_deref));
        let messages = [item.message.as_ref(), described.and_then(|rule| rule.short_description.as_ref())];
        let message = messages.into_iter().flatten().find_map(|message| message.text.as_deref());
        let place = item.locations.iter().flatten().find_map(|location| location.physical_location.as_ref());
        ToolResult {
            rule: cut(rule.unwrap_or("unnamed rule")),
            message: cut(message.unwrap_or_default().trim()),
            uri: place.and_then(|place| self.uri(place.artifact_location.as_ref()?)).unwrap_or_default(),
            // A result without a line is about the whole file.
            line: place.and_then(|place| place.region.as_ref()?.start_line).unwrap_or(1),
        }
    }

    /// A base that the log does not define, such as `%SRCROOT%`, is the folder in which the tool started.
    fn uri(&self, location: &ArtifactLocation) -> Option<String> {
        let mut location = match location.uri {
            Some(_) => location,
            None => at_index(self.artifacts.as_deref(), location.index)?.location.as_ref()?,
        };
        let mut uri = cut(location.uri.as_deref()?);
        for _ in 0..MAX_BASES {
            let base = location.uri_base_id.as_ref().and_then(|id| self.original_uri_base_ids.as_ref()?.get(id));
            let Some(base) = base.filter(|_| !uri.starts_with('/') && !uri.starts_with("file:")) else { break };
            if let Some(folder) = base.uri.as_deref().filter(|folder| !folder.is_empty()) {
                uri = cut(&format!("{}/{uri}", cut(folder.strip_suffix('/').unwrap_or(folder))));
            }
            location = base;
        }
        Some(uri)
    }
}

/// SARIF writes -1 for no index.
fn at_index<T>(list: Option<&[T]>, index: Option<i64>) -> Option<&T> {
    list?.get(usize::try_from(index?).ok()?)
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn log(run: Value) -> String {
        json!({ "version": "2.1.0", "runs": [run] }).to_string()
    }

    fn by_reference() -> String {
        log(json!({
            "tool": { "driver": { "rules": [{ "id": "R1", "shortDescription": { "text": "Described" } }] } },
            "originalUriBaseIds": { "TOP": { "uri": "file:///top/" }, "SRC": { "uri": "src/", "uriBaseId": "TOP" } },
            "artifacts": [{ "location": { "uri": "a.py", "uriBaseId": "SRC" } }],
            "results": [
                { "ruleIndex": 0, "locations": [{ "physicalLocation": { "artifactLocation": { "index": 0 } } }] },
                { "ruleId": "R2", "kind": "pass" },
                { "ruleId": "R3", "ruleIndex": -1, "suppressions": [{ "kind": "inSource" }] },
            ],
        }))
    }

    #[test]
    fn references_are_followed_and_a_suppression_removes_nothing() {
        let result = |rule: &str, message: &str, uri: &str| ToolResult {
            rule: rule.into(),
            message: message.into(),
            uri: uri.into(),
            line: 1,
        };
        let expected = [result("R1", "Described", "file:///top/src/a.py"), result("R3", "", "")];
        assert_eq!(parse(&by_reference()).unwrap().results, expected);
    }

    #[test]
    fn only_a_list_of_results_from_a_successful_run_is_finished() {
        let is_unfinished = |run| parse(&log(run)).unwrap().is_unfinished;
        assert!(!is_unfinished(json!({ "results": [] })));
        assert!(is_unfinished(json!({ "results": null })));
        assert!(is_unfinished(json!({ "results": [], "invocations": [{ "executionSuccessful": false }] })));
        assert!(matches!(parse(r#"{"version": "2.1.0", "runs": []}"#), Err(SarifError::NoRun)));
        assert!(matches!(parse(r#"{"version": "1.0.0", "runs": [{}]}"#), Err(SarifError::Version)));
    }

    #[test]
    fn fuzz_sarif() {
        crate::fuzz::run("sarif", [by_reference()], |input| parse(&crate::common::domain::decode_text(input)).is_ok());
    }
}
