//! The server's tools, and what a call of each asks for. No argument can change how a review is done.

use std::time::Duration;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::jobs::MAX_OPEN;
use super::roots::Roots;
use crate::common::domain::{Ecosystem, printable};
use crate::common::wire::Revisions;
use crate::host::agent::answer::Answer;
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{Specimen, Subject, Wanted};

/// Some clients give up on a call after a minute.
const USUAL_WAIT_SECONDS: u32 = 50;
const MAX_TEXT_BYTES: usize = 4096;

pub enum Work {
    /// With the caller's own words for the subject.
    Start(String, Subject),
    Refuse(String, Problem),
    Get(u32),
    Cancel(u32),
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("there is no such tool")]
    NoSuchTool,
    /// It quotes only the caller's own arguments.
    #[error("The arguments do not fit the tool's schema: {}", printable(.0))]
    Arguments(String),
    #[error("There is no review with that number.")]
    NoSuchReview,
    #[error("{MAX_OPEN} reviews are open already. Wait for one with get_review, or end one with cancel_review.")]
    Busy,
}

fn usual_wait() -> u32 {
    USUAL_WAIT_SECONDS
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PackageCall {
    /// npm, pypi, cargo, go, maven, gem, or github for an Action.
    ecosystem: String,
    /// The package's name in its registry. For Go its import path, for Maven GROUP:ARTIFACT, and for an Action
    /// OWNER/REPO.
    name: String,
    /// A version, a range or a tag. Leave it out for the latest.
    #[serde(default)]
    version: String,
    /// How long to wait for the verdict. After that the answer is `running`, and get_review waits on.
    #[serde(default = "usual_wait")]
    wait_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UpdateCall {
    /// npm, pypi, cargo, go, maven, gem, or github for an Action.
    ecosystem: String,
    /// The package's name in its registry.
    name: String,
    /// The version in use now.
    from: String,
    /// The version to move to. Leave it out for the latest.
    #[serde(default)]
    to: String,
    /// How long to wait for the verdict. After that the answer is `running`, and get_review waits on.
    #[serde(default = "usual_wait")]
    wait_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RepositoryCall {
    /// The https address of a git repository, or of a pull request.
    url: String,
    /// A branch, tag or commit. Leave it out for the default branch.
    #[serde(default)]
    revision: String,
    /// Count only what is new since this branch, tag or commit.
    #[serde(default)]
    base: String,
    /// How long to wait for the verdict. After that the answer is `running`, and get_review waits on.
    #[serde(default = "usual_wait")]
    wait_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FolderCall {
    /// A folder or an archive within the server's roots. A relative path starts at the first root.
    path: String,
    /// Count only what is new since this branch, tag or commit.
    #[serde(default)]
    base: String,
    /// How long to wait for the verdict. After that the answer is `running`, and get_review waits on.
    #[serde(default = "usual_wait")]
    wait_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetCall {
    /// The number in an earlier answer.
    review: u32,
    /// How long to wait for the verdict.
    #[serde(default = "usual_wait")]
    wait_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelCall {
    /// The number in an earlier answer.
    review: u32,
}

pub fn all() -> Vec<Tool> {
    fn tool<T: JsonSchema>(name: &'static str, description: &'static str, hints: &ToolAnnotations) -> Tool {
        let output = schema::<Answer>(SchemaSettings::draft2020_12().for_serialize());
        let tool = Tool::new(name, description, schema::<T>(SchemaSettings::draft2020_12()));
        tool.with_raw_output_schema(output.into()).with_annotations(hints.clone())
    }
    // A review asks registries, and adds a report and cache entries to the disk.
    let starts = ToolAnnotations::new().read_only(false).destructive(false).idempotent(false).open_world(true);
    let reads = ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false);
    let cancels = ToolAnnotations::new().read_only(false).destructive(true).idempotent(true).open_world(false);
    vec![
        tool::<PackageCall>(
            "review_package",
            "Install a package with its dependencies in a sandbox, run it, and say whether it did anything harmful. \
             Call this before you add or run a package.",
            &starts,
        ),
        tool::<UpdateCall>(
            "review_update",
            "Run two versions of a package in sandboxes, and judge only what the newer one adds. Call this before you \
             update a dependency.",
            &starts,
        ),
        tool::<RepositoryCall>(
            "review_repository",
            "Clone, build and test a git repository or a pull request in a sandbox. Call this before you clone, open \
             or build it.",
            &starts,
        ),
        tool::<FolderCall>(
            "review_folder",
            "Copy a folder or an archive of this machine into a sandbox, and build and test it there. The original \
             is not changed.",
            &starts,
        ),
        tool::<GetCall>("get_review", "Wait for a review that is running, or give its answer again.", &reads),
        tool::<CancelCall>("cancel_review", "Stop a review that is running.", &cancels),
    ]
}

/// Clients warn of formats such as `uint32`, which JSON Schema does not define.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let mut schema = settings.with_transform(RestrictFormats::default()).into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    std::mem::take(schema.ensure_object())
}

/// What a call asks for, and how long it may wait.
pub fn read(tool: &str, arguments: JsonObject, roots: &Roots) -> Result<(Work, Duration), CallError> {
    let (work, seconds) = match tool {
        "review_package" => {
            let PackageCall { ecosystem, name, version, wait_seconds } = parse(arguments)?;
            let subject = wanted(&ecosystem, &name, &version)?.map(Subject::Package);
            (start(&[&ecosystem, &name, &version], subject), wait_seconds)
        }
        "review_update" => {
            let UpdateCall { ecosystem, name, from, to, wait_seconds } = parse(arguments)?;
            let (old, new) = (wanted(&ecosystem, &name, &from)?, wanted(&ecosystem, &name, &to)?);
            let subject = match (old, new) {
                (Ok(old), Ok(new)) if !old.version.is_empty() => Ok(Subject::Update { old, new }),
                _ => Err(Problem::Malformed),
            };
            (
                start(&[&ecosystem, &name, &from, "to", if to.is_empty() { "latest" } else { &to }], subject),
                wait_seconds,
            )
        }
        "review_repository" => {
            let RepositoryCall { url, revision, base, wait_seconds } = parse(arguments)?;
            let subject = Specimen::repository(&url, revisions(&revision, &base)).map(Subject::Specimen);
            // An address that is refused may hold a password.
            (start(&[if subject.is_ok() { &url } else { "the repository" }, &revision], subject), wait_seconds)
        }
        "review_folder" => {
            let FolderCall { path, base, wait_seconds } = parse(arguments)?;
            let local = roots.resolve(&path).map(|real| Specimen::Local(real, revisions("", &base)));
            (start(&[&path], local.map(Subject::Specimen)), wait_seconds)
        }
        "get_review" => parse(arguments).map(|GetCall { review, wait_seconds }| (Work::Get(review), wait_seconds))?,
        "cancel_review" => (Work::Cancel(parse::<CancelCall>(arguments)?.review), USUAL_WAIT_SECONDS),
        _ => return Err(CallError::NoSuchTool),
    };
    Ok((work, Duration::from_secs(seconds.into())))
}

fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T, CallError> {
    // Models often write `null` for what they leave out.
    arguments.retain(|_, value| !value.is_null());
    if let Some((name, _)) =
        arguments.iter().find(|(_, value)| value.as_str().is_some_and(|it| it.len() > MAX_TEXT_BYTES))
    {
        return Err(CallError::Arguments(format!("`{name}` is too long")));
    }
    serde_json::from_value(arguments.into()).map_err(|error| CallError::Arguments(error.to_string()))
}

fn wanted(ecosystem: &str, name: &str, version: &str) -> Result<Result<Wanted, Problem>, CallError> {
    let ecosystem: Ecosystem =
        ecosystem.to_ascii_lowercase().parse().map_err(|why| CallError::Arguments(format!("{why}")))?;
    // To cargo, a plain version would stand for all that are compatible with it.
    let is_plain = ecosystem == Ecosystem::Cargo && semver::Version::parse(version).is_ok();
    Ok(Wanted::new(ecosystem, name, &format!("{}{version}", if is_plain { "=" } else { "" })))
}

fn revisions(head: &str, base: &str) -> Revisions {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    Revisions { head: given(head), base: given(base) }
}

fn start(words: &[&str], subject: Result<Subject, Problem>) -> Work {
    let asked = words.join(" ").trim().to_owned();
    match subject {
        Ok(subject) => Work::Start(asked, subject),
        Err(problem) => Work::Refuse(asked, problem),
    }
}
