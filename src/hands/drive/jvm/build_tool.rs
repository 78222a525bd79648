//! What the Maven and the Gradle build of a project have in common.

use std::path::PathBuf;

use crate::common::domain::Origin;
use crate::common::ecosystem::Document;
use crate::common::ecosystem::maven::{GRADLE_SCRIPTS, GRADLE_SETTINGS};
use crate::hands::drive::DriverContext;
use crate::hands::formats::maven::POM;
use crate::hands::intake::unpack_aside;
use crate::hands::tracer::{Job, Label};

#[derive(Clone, Copy, PartialEq)]
pub enum BuildTool {
    Maven,
    Gradle,
}

/// The commands of one build.
pub struct Build {
    pub tool: BuildTool,
    /// Everything but the tests. It fetches what those will need.
    pub online: Job,
    pub offline: Job,
    /// `None` if there is nothing to test.
    pub tests: Option<Job>,
    /// Where they write their record.
    pub record: PathBuf,
}

impl BuildTool {
    /// Each with its main file.
    pub fn all_in(context: &DriverContext) -> Vec<(Self, Document)> {
        let beside = |name: &str| context.workspace.document(name);
        let script = GRADLE_SCRIPTS.into_iter().chain(GRADLE_SETTINGS).find_map(beside);
        let gradle = script.map(|script| (Self::Gradle, script));
        beside(POM).map(|pom| (Self::Maven, pom)).into_iter().chain(gradle).collect()
    }

    /// Both end a failure with general advice, which would push its cause out of the end that a report shows.
    pub fn cut_advice(self, output: &mut String) {
        let start = match self {
            Self::Maven => "\n[ERROR] To see the full stack trace",
            Self::Gradle => "\n* Try:",
        };
        output.truncate(output.rfind(start).unwrap_or(output.len()));
    }
}

impl Build {
    /// `command` has the options of all runs. `building` and `testing` follow it, and `--offline` may.
    pub fn new(
        tool: BuildTool,
        file: &Document,
        command: &Job,
        building: &[String],
        testing: Option<&[String]>,
        record: PathBuf,
    ) -> Self {
        let origin = Origin::Unit(Some(file.site_at(0)));
        let job = |label: Label, options: &[&str], arguments: &[String]| {
            let mut job = Job { label, ..command.clone() };
            job.arguments.extend(options.iter().map(ToString::to_string).chain(arguments.iter().cloned()));
            job
        };
        Self {
            tool,
            online: job(Label::Hook(origin.clone()), &[], building),
            offline: job(Label::Code(origin.clone()), &["--offline"], building),
            tests: testing.map(|testing| job(Label::Code(origin), &["--offline"], testing)),
            record,
        }
    }
}

/// The folder of a build tool's distribution, if the gateway serves it.
pub fn download_distribution(context: &DriverContext, address: &str) -> Option<String> {
    let mut archive = tempfile::tempfile_in("/workspace").ok()?;
    context.runner.download(address, &mut archive).ok()?;
    let (folder, _) = unpack_aside(archive, &context.runner.watch.limits).ok()?;
    folder.keep().to_str().map(String::from)
}
