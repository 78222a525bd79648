//! Maven: which version of it runs, and how.

use std::path::Path;

use anyhow::Result;
use url::Url;

use super::build_tool::{Build, BuildTool, download_distribution};
use super::helpers::{FOLDER, Helpers};
use super::{QUICK_START, wrapper};
use crate::common::domain::{GapReason, Notice, ReportedGap, Step, VersionNumber};
use crate::common::ecosystem::maven::JavaToolchain;
use crate::common::ecosystem::{Document, QUERY_PACKAGE};
use crate::hands::drive::DriverContext;
use crate::hands::files;
use crate::hands::formats::maven::is_only_a_list;
use crate::hands::tracer::Job;

/// The versions that take our options and our extension.
const SUPPORTED: std::ops::Range<[u16; 3]> = [3, 6, 3]..[4, 0, 0];
/// Many plug-ins refuse anything before 3.9, which distributions still have.
const RECENT: &str = "3.9.11";
const DISTRIBUTIONS: &str = "org/apache/maven/apache-maven/";

pub fn registry_query(context: &DriverContext, home: &str) -> Result<Job> {
    let parent = format!("<groupId>invalid</groupId><artifactId>{QUERY_PACKAGE}</artifactId><version>1</version>");
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>a</artifactId></project>"
    );
    files::write("/tmp/pom.xml".as_ref(), pom, 0o644)?;
    let mut job =
        context.job([&format!("{home}/bin/mvn"), "-B", "-Daether.connector.http.retryHandler.count=0", "validate"]);
    job.set("MAVEN_OPTS", QUICK_START);
    Ok(job)
}

pub fn prepare(
    context: &mut DriverContext,
    java: &JavaToolchain,
    helpers: &Helpers,
    mirror: &str,
    pom: Document,
) -> Result<Result<Build, ReportedGap>> {
    let Some(home) = choose(context, java, mirror) else {
        return Ok(Err(ReportedGap::new(Step::Fetch, GapReason::MissingToolchain, "Maven")));
    };
    let extension = match helpers.maven_extension(context, &home)? {
        Ok(jar) => jar,
        Err(why) => return Ok(Err(ReportedGap::new(Step::Fetch, GapReason::MissingToolchain, why))),
    };
    // These are the machine's settings. The user's are a decoy, which plug-ins get from Maven as they would the real ones.
    let (settings, record) = (format!("{FOLDER}/settings.xml"), format!("{FOLDER}/maven.record"));
    let mirror = format!("<mirror><id>mirror</id><mirrorOf>external:*</mirrorOf><url>{mirror}</url></mirror>");
    files::write(settings.as_ref(), format!("<settings><mirrors>{mirror}</mirrors></settings>"), 0o644)?;
    let idle_jvm = format!("{FOLDER}/idle/bin/java");
    files::write(idle_jvm.as_ref(), "#!/bin/sh\nexit 0\n", 0o755)?;

    let mut command = context.job([
        &format!("{home}/bin/mvn"),
        "--batch-mode",
        "--no-transfer-progress",
        "--fail-at-end",
        "--global-settings",
        &settings,
        &format!("-Dmaven.ext.class.path={extension}"),
        &format!("-Drecorder.file={record}"),
        // This one asks for several POMs at once.
        "-Daether.dependencyCollector.impl=bf",
    ]);
    command.set("MAVEN_OPTS", QUICK_START);
    let has_code = !is_only_a_list(&pom);
    let goal = if has_code { "install" } else { "validate" };
    let building = ["-DskipTests", "-Dinvoker.skip", &format!("-Drecorder.idleJvm={idle_jvm}"), goal].map(String::from);
    let testing = ["test".to_owned()];
    let mut build =
        Build::new(BuildTool::Maven, &pom, &command, &building, has_code.then_some(&testing), record.into());
    for job in [&mut build.online, &mut build.offline] {
        job.set("MAVEN_OPTS", format!("{QUICK_START} {}", helpers.agent_option));
    }
    Ok(Ok(build))
}

/// The wrapper's version, or else a recent one. Maven's makers publish each in the registry.
fn choose(context: &mut DriverContext, java: &JavaToolchain, mirror: &str) -> Option<String> {
    let from_registry = |version: &str| {
        let file = format!("{DISTRIBUTIONS}{version}/apache-maven-{version}-bin.zip");
        download_distribution(context, &format!("{mirror}{file}"))
    };
    let named = wrapper::distribution(context, BuildTool::Maven);
    let version =
        named.as_deref().and_then(|address| VersionNumber::first_in(address.rsplit_once("/apache-maven-")?.1));
    let wrapped = version.filter(|it| SUPPORTED.contains(&it.filled())).and_then(|it| from_registry(&it.to_string()));
    let is_overridden = named.is_some() && wrapped.is_none();
    let recent_installed = || java.maven.clone().filter(|home| is_recent(home));
    let home = wrapped.or_else(recent_installed).or_else(|| from_registry(RECENT)).or_else(|| java.maven.clone());
    if is_overridden {
        context.log.notice(Notice::ManagerOverridden);
    }
    let is_official = |address: &str| {
        let is_in_its_folder = |url: Url| url.path().contains(&format!("/{DISTRIBUTIONS}"));
        context.dependencies.is_registry(address) && Url::parse(address).is_ok_and(is_in_its_folder)
    };
    if let Some(address) = named.filter(|address| !is_official(address)) {
        context.log.gap(ReportedGap::new(Step::Build, GapReason::UnknownSource, address));
    }
    home
}

fn is_recent(home: &str) -> bool {
    let mut libraries = Path::new(home).join("lib").read_dir().into_iter().flatten().flatten();
    libraries.any(|jar| jar.file_name().to_string_lossy().starts_with("maven-core-3.9."))
}
