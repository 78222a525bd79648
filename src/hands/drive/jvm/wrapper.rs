//! `mvnw` and `gradlew`. Most users start a build through them, and they and their jars are the project's own code.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use regex::Regex;

use super::build_tool::BuildTool;
use crate::common::domain::Origin;
use crate::common::ecosystem::{Document, pattern};
use crate::hands::drive::DriverContext;
use crate::hands::tracer::{Job, Label};

const MAX_TIME: Duration = Duration::from_secs(60);
const DISTRIBUTION: &str = "distributionUrl";

impl BuildTool {
    /// The script, and the file with its settings.
    fn wrapper_files(self) -> (&'static str, &'static str) {
        match self {
            Self::Maven => ("mvnw", ".mvn/wrapper/maven-wrapper.properties"),
            Self::Gradle => ("gradlew", "gradle/wrapper/gradle-wrapper.properties"),
        }
    }
}

/// The address from which the wrapper gets its build tool.
pub fn distribution(context: &DriverContext, tool: BuildTool) -> Option<String> {
    let settings = context.workspace.document(tool.wrapper_files().1)?.ini_tree();
    Some(settings[DISTRIBUTION].text().replace("\\:", ":")).filter(|address| !address.is_empty())
}

/// Asks the wrapper for its version, as a hook. It gets what the mirror has from there, and stops where it would have to
/// download anything else.
pub fn run(context: &mut DriverContext, tool: BuildTool, mirror: &str) -> Result<()> {
    let (script, settings) = tool.wrapper_files();
    let Some(file) = context.workspace.document(script) else { return Ok(()) };
    let shell = if context.runner.which("bash").is_some() { "bash" } else { "sh" };
    let label = Label::Hook(Origin::Project(file.site_at(0)));
    let mut job = Job { label, ..context.job([shell, &format!("./{script}"), "--version"]) };
    let redirected = context.workspace.document(settings).map(|file| redirected(&file, mirror));
    if redirected.as_ref().is_some_and(|text| text.contains(&format!("{DISTRIBUTION}={mirror}"))) {
        job.set("MVNW_REPOURL", mirror.trim_end_matches('/'));
    }
    context.with_replaced(redirected.map(|text| (settings, Some(text))).as_slice(), |context| {
        context.run_for(&job, MAX_TIME)
    })?;
    Ok(())
}

fn redirected(settings: &Document, mirror: &str) -> String {
    static ARTIFACT: LazyLock<Regex> = LazyLock::new(|| pattern(r"/((?:org/apache/maven|io/takari)/\S+)"));
    let line =
        |(_, line): (usize, &str)| match (line.split_once('=').map(|(key, _)| key.trim()), ARTIFACT.captures(line)) {
            (Some(key), Some(found)) => format!("{key}={mirror}{}\n", &found[1]),
            (Some(DISTRIBUTION), None) => format!("{DISTRIBUTION}=file:///nonexistent/tool-bin.zip\n"),
            _ => format!("{line}\n"),
        };
    settings.lines().map(line).collect()
}
