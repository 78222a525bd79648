//! Gradle: which version of it runs, and how.

use std::path::Path;

use anyhow::Result;

use super::build_tool::{Build, BuildTool, download_distribution};
use super::helpers::{FOLDER, Helpers};
use super::{QUICK_START, wrapper};
use crate::common::domain::{Ecosystem, GapReason, Notice, ReportedGap, Step, VersionNumber};
use crate::common::ecosystem::maven::JavaToolchain;
use crate::common::ecosystem::{Document, QUERY_PACKAGE, download_line, download_prefix, split};
use crate::hands::drive::DriverContext;
use crate::hands::files;
use crate::hands::tracer::Job;

const USUAL_MEMORY: &str = "-Xmx1g";

pub fn registry_query(context: &DriverContext, home: &str) -> Result<Job> {
    let script = format!(
        "buildscript {{ repositories {{ mavenCentral() }}\ndependencies {{ classpath 'invalid:{QUERY_PACKAGE}:1' }} }}"
    );
    files::write("/tmp/settings.gradle".as_ref(), script, 0o644)?;
    Ok(context.job([&format!("{home}/bin/gradle"), "--no-daemon", "-Dorg.gradle.internal.repository.max.tentatives=1"]))
}

pub fn prepare(
    context: &mut DriverContext,
    java: &JavaToolchain,
    helpers: &Helpers,
    mirror: &str,
    script: Document,
) -> Result<Result<Build, ReportedGap>> {
    let Some(home) = choose(context, java) else {
        return Ok(Err(ReportedGap::new(Step::Fetch, GapReason::MissingToolchain, "gradle")));
    };
    let (recorder, record) = (format!("{FOLDER}/recorder.gradle"), format!("{FOLDER}/gradle.record"));
    files::write(recorder.as_ref(), include_str!("helpers/recorder.gradle"), 0o644)?;
    let others = context.toolchains.others(Ecosystem::Maven).iter().map(|jdk| split(split(&jdk.program).0).0);
    let jdks = Vec::from_iter([&*java.home].into_iter().chain(others)).join(",");
    let mut command = context.job([
        &format!("{home}/bin/gradle"),
        "--no-daemon",
        "--continue",
        "--console=plain",
        "--no-watch-fs",
        "--no-scan",
        "--no-build-cache",
        "--no-configuration-cache",
        "--init-script",
        &recorder,
        "-Dorg.gradle.java.installations.auto-download=false",
        "-Porg.gradle.java.installations.auto-download=false",
        &format!("-Dorg.gradle.java.installations.paths={jdks}"),
        &format!("-Porg.gradle.java.installations.paths={jdks}"),
        // Kotlin's own daemon would outlive the build.
        "-Pkotlin.compiler.execution.strategy=in-process",
    ]);
    command.set("RECORDER_MIRROR", mirror).set("RECORDER_FILE", &*record).set("GRADLE_OPTS", QUICK_START);
    let properties = context.workspace.document("gradle.properties").map(|file| file.ini_tree()).unwrap_or_default();
    let own = Some(properties["org.gradle.jvmargs"].text().replace(['\\', '\n'], " ")).filter(|own| !own.is_empty());
    let options = format!("-Dorg.gradle.jvmargs={} {QUICK_START}", own.as_deref().unwrap_or(USUAL_MEMORY));
    let building = [format!("{options} {}", helpers.agent_option), "build".into()];
    let mut build =
        Build::new(BuildTool::Gradle, &script, &command, &building, Some(&[options, "test".into()]), record.into());
    build.online.set("RECORDER_SKIPS_TESTS", "1");
    // Only a task that runs again can act on other conditions.
    build.offline.set("RECORDER_SKIPS_TESTS", "1").arguments.push("--rerun-tasks".into());
    Ok(Ok(build))
}

/// The wrapper's distribution if the policy lists its address, and else the installed one.
fn choose(context: &mut DriverContext, java: &JavaToolchain) -> Option<String> {
    let Some(address) = wrapper::distribution(context, BuildTool::Gradle) else { return java.gradle.clone() };
    let is_listed = context.dependencies.downloads.iter().any(|prefix| address.starts_with(prefix));
    if is_listed && let Some(home) = download_distribution(context, &address) {
        return Some(home);
    }
    let version = VersionNumber::first_in(split(&address).1);
    let is_installed = version
        .zip(java.gradle.as_ref())
        .is_some_and(|(version, home)| Path::new(home).join(format!("lib/gradle-launcher-{version}.jar")).exists());
    if !is_installed {
        context.log.notice(Notice::ManagerOverridden);
    }
    // Whatever version it names, the file at that address is what the wrapper's users run.
    let line = download_prefix(&address).map(|prefix| format!("\nto allow it: {}", download_line(&prefix)));
    context.log.gap(ReportedGap::new(Step::Build, GapReason::UnknownSource, address + &line.unwrap_or_default()));
    java.gradle.clone()
}
