//! Maven and Gradle. Both fetch as they build, and cannot say what they need without running plug-ins and the project's
//! scripts. So the whole build runs as a hook during the fetch, with only the mirror open, and the packages are those
//! that the mirror has served. A project that has both builds is built with each, since each is some user's way.

mod build_tool;
mod gradle;
mod helpers;
mod maven;
mod record;
mod stock;
mod wanted;
mod wrapper;

use std::path::Path;

use anyhow::{Context, Result};

use self::build_tool::{Build, BuildTool};
use self::helpers::Helpers;
use self::record::Record;
use self::stock::Stock;
use super::context::{UnitWorkspace, worse};
use super::loader::{Importer, Loader, Program};
use super::manager::PackageManager;
use super::suite::{self, Hint};
use super::toolchain::Wanted;
use super::{Driver, DriverContext};
use crate::common::domain::{
    Failure, GapReason, Limit, Origin, Outcome, Owner, ReportedGap, Step, Toolchains, Unit, listed,
};
use crate::common::ecosystem::maven::JavaToolchain;
use crate::common::wire::{Aim, Mirrors, Spec};
use crate::hands::formats::maven::is_for_android;
use crate::hands::machine::{Installation, JAVA_KEY_STORE};
use crate::hands::tracer::{Finished, Job, Label};

/// The compilers and the build tools end before the optimising compiler would pay.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1";

pub struct JvmManager;

impl PackageManager for JvmManager {
    fn install(&self, toolchains: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        let java = toolchains.get::<JavaToolchain>().filter(|java| java.maven.is_some() || java.gradle.is_some());
        let Some(JavaToolchain { home, maven, gradle, .. }) = java else { return Ok(None) };
        let mut variables = vec![("JAVA_HOME", home.clone())];
        // Each JVM says on standard error that it has found this variable, so it is set only where it is needed.
        if !Path::new(&home).join("lib/security/cacerts").canonicalize().is_ok_and(|it| it == Path::new(JAVA_KEY_STORE))
        {
            variables.push(("JAVA_TOOL_OPTIONS", format!("-Djavax.net.ssl.trustStore={JAVA_KEY_STORE}")));
        }
        let search_path = [Some(home), maven, gradle].into_iter().flatten().map(|home| home + "/bin").collect();
        Ok(Some(Installation { search_path, variables, ..Installation::default() }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        wanted::jdk(workspace)
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        match context.toolchains.get::<JavaToolchain>().context("no JDK")? {
            JavaToolchain { maven: Some(home), .. } => maven::registry_query(context, &home).map(Some),
            JavaToolchain { gradle, .. } => gradle.map(|home| gradle::registry_query(context, &home)).transpose(),
        }
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("MAVEN_ARGS", "--offline")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        let java = context.toolchains.get::<JavaToolchain>().context("no JDK")?;
        Ok(Box::new(Jvm { unit, java, mirror: mirrors.main, builds: Vec::new(), stock: Stock::default() }))
    }
}

struct Jvm {
    unit: Unit,
    java: JavaToolchain,
    mirror: String,
    /// Those that got as far as knowing their modules.
    builds: Vec<EndedBuild>,
    stock: Stock,
}

struct EndedBuild {
    build: Build,
    finished: Finished,
    record: Record,
}

impl Jvm {
    /// Runs each of the project's builds. One that cannot even be started is given as its gap.
    fn run_builds(&self, context: &mut DriverContext) -> Result<(Vec<EndedBuild>, Vec<ReportedGap>)> {
        let (mut builds, mut unstarted) = (Vec::new(), Vec::new());
        // No code of the project runs before all the helpers are compiled.
        let helpers = Helpers::compile(context, &self.java)?;
        for (tool, file) in BuildTool::all_in(context) {
            let prepared = match tool {
                BuildTool::Maven => maven::prepare(context, &self.java, &helpers, &self.mirror, file)?,
                BuildTool::Gradle if is_for_android(&|name| context.workspace.document(name)) => {
                    Err(ReportedGap::new(Step::Build, GapReason::MissingToolchain, "Android's SDK"))
                }
                BuildTool::Gradle => gradle::prepare(context, &self.java, &helpers, &self.mirror, file)?,
            };
            match prepared {
                Ok(build) => builds.push(build),
                Err(gap) => unstarted.push(gap),
            }
        }
        let (count, mut ran) = (builds.len(), Vec::new());
        for (at, mut build) in builds.into_iter().enumerate() {
            wrapper::run(context, build.tool, &self.mirror)?;
            let jar_owners = stock::jar_owners(context, &self.mirror);
            build.online.manner.jar_owners = Some(jar_owners.clone());
            build.offline.manner.jar_owners = Some(jar_owners);
            let mut finished = context.run_before(&build.online, count - at - 1)?;
            build.tool.cut_advice(&mut finished.output);
            let record = Record::take(&build.record);
            ran.push(EndedBuild { build, finished, record });
        }
        // These need the mirror. The probes get the offline form.
        context.probes.repeatable.clear();
        Ok((ran, unstarted))
    }

    /// The users' JDK may run an annotation processor that is merely on the class path, so each one runs alone.
    fn processor_hooks(&self, context: &DriverContext) -> Result<Vec<Job>> {
        let sample = helpers::write_sample()?;
        let mut hooks = Vec::new();
        for (package, processors) in &self.stock.processors {
            let javac = format!("{}/bin/javac", self.java.home);
            let class_path = self.stock.class_path(context, Some(package));
            let mut job = context.job([&javac, "-proc:only", "-cp", &class_path, "-processor", &processors.join(",")]);
            job.arguments.extend([format!("-J{QUICK_START}"), "-d".into(), "/tmp".into(), sample.clone()]);
            hooks.push(Job { label: Label::Hook(Origin::Package(package.clone())), ..job });
        }
        Ok(hooks)
    }
}

/// Names what a build lacks. `step` makes that required or not.
fn name_faults(context: &mut DriverContext, step: Step, EndedBuild { finished, record, .. }: &EndedBuild) {
    for why in &record.missing {
        context.log.gap(ReportedGap::new(step, GapReason::Unavailable, why).of(record::artifact_named_in(why)));
    }
    if record.missing.is_empty() && !record.is_whole() {
        let reason = if record.modules.is_empty() { GapReason::Unresolved } else { GapReason::Blocked };
        context.log.gap_from(step, reason, None, finished);
    }
}

impl Driver for Jvm {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let (ran, unstarted) = self.run_builds(context)?;
        // One of the builds must have had all that it needs.
        let is_whole = ran.iter().any(|ended| ended.record.is_whole());
        let step = if is_whole { Step::Build } else { Step::Fetch };
        unstarted.into_iter().for_each(|gap| context.log.gap(ReportedGap { step, ..gap }));
        ran.iter().for_each(|ended| name_faults(context, step, ended));
        let records = Vec::from_iter(ran.iter().map(|ended| &ended.record));
        let mut unlisted = Vec::from_iter(records.iter().flat_map(|record| &record.repositories));
        unlisted.retain(|address| address.starts_with("http") && !context.dependencies.is_registry(address));
        if !unlisted.is_empty() {
            context.log.gap(ReportedGap::new(Step::Build, GapReason::UnknownSource, listed(&unlisted, 5)));
        }
        self.stock = Stock::take(context, &self.unit, &self.mirror, &records)?;
        self.builds = ran.into_iter().filter(|ended| !ended.record.modules.is_empty()).collect();
        Ok(match (is_whole, &self.builds[..]) {
            (true, _) => Outcome::Passed,
            (false, []) => Outcome::Failed(Failure::Unresolved),
            (false, _) => Outcome::Failed(Failure::MissingDependency),
        })
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        context.run_hooks(&self.processor_hooks(context)?)
    }

    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let mut worst = Outcome::Empty;
        for EndedBuild { build, finished, .. } in &self.builds {
            if context.probes.conditions.answered {
                context.run_before(&build.offline, 0)?;
            } else {
                context.log.keep_output(finished);
            }
            worst = worse(worst, finished.outcome);
        }
        Ok(worst)
    }

    /// Both builds of a project have the same tests, so those of the first that passed stand for both.
    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let passed = self.builds.iter().find(|ended| ended.finished.outcome == Outcome::Passed);
        let Some(Build { tool, tests: Some(job), .. }) = passed.or(self.builds.first()).map(|ended| &ended.build)
        else {
            return Ok(Outcome::Empty);
        };
        let mut finished = context.run_before(job, 0)?;
        tool.cut_advice(&mut finished.output);
        // Both tools print a count when any test has run, and that outranks the hint.
        let hint = match finished.outcome {
            _ if finished.is_output_cut => Hint::None,
            Outcome::Passed => Hint::NoTests,
            _ => Hint::NeverStarted,
        };
        Ok(suite::account_for(context, job, &finished, hint))
    }

    /// A build takes longer than any one hook may, so it gets a share of the probes' time.
    fn repeat(&mut self, context: &mut DriverContext, aim: &Aim) -> Result<Outcome> {
        const SHARE: u32 = 3;
        let mut worst = context.repeat(&context.probes.hooks_of(aim))?;
        if !aim.takes(None) && !self.stock.tools.iter().any(|tool| aim.takes(Some(tool))) {
            return Ok(worst);
        }
        for EndedBuild { build, .. } in &self.builds {
            let job = context.probes.under_conditions(build.offline.clone());
            match context.run_for(&job, context.runner.time_left() / SHARE)?.outcome {
                Outcome::CutOff(_) => context.log.leave_out(GapReason::CutOff(Limit::Time), vec![Owner::Project]),
                _ => context.log.count_probed(1),
            }
            worst = worse(worst, Outcome::Passed);
        }
        Ok(worst)
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        let class_path = format!("{}:{}", helpers::INITIALISER, self.stock.class_path(context, None));
        let java = format!("{}/bin/java", self.java.home);
        let job = context.job([&java, QUICK_START, "-Djava.awt.headless=true", "-cp", &class_path, "Initialiser"]);
        let program = Program::Importer(Box::new(Importer { job, is_slow: true }));
        Some(Loader { program, subjects: self.stock.subjects() })
    }
}
