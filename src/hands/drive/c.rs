//! Make, CMake and autotools. Their build files are the hooks, so the build runs in that step. A project that has
//! several is built with each, since each is some user's way.

use anyhow::Result;

use super::context::UnitWorkspace;
use super::context::worse;
use super::suite::{
    Hint, {self},
};
use super::toolchain::Wanted;
use super::{Driver, DriverContext};
use crate::common::domain::{Failure, GapReason, Origin, Outcome, ReportedGap, Step, Toolchains, Unit};
use crate::common::ecosystem::Document;
use crate::common::wire::{Mirrors, Spec};
use crate::hands::drive::manager::PackageManager;
use crate::hands::formats::c;
use crate::hands::machine;
use crate::hands::machine::Installation;
use crate::hands::tracer::{Finished, Job, Label};

/// Where CMake builds.
const BUILD: &str = "/workspace/build";
/// Manifests of the projects that have C builds as parts.
const CALLERS: [&str; 7] =
    ["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "build.gradle", "pubspec.yaml"];

#[derive(Default)]
pub struct C {
    systems: Vec<System>,
}

struct System {
    /// The file that its commands obey.
    file: Document,
    /// What must succeed before the build.
    setup: Vec<Vec<&'static str>>,
    is_cmake: bool,
    built: Option<Finished>,
}

pub struct CManager;

impl PackageManager for CManager {
    fn install(&self, _: &Toolchains, spec: &Spec) -> Result<Option<Installation>> {
        Ok(machine::has_program(spec, "make").then(Installation::default))
    }

    fn wanted_toolchain(&self, _: &UnitWorkspace) -> Wanted {
        Wanted::default()
    }

    fn registry_query(&self, _: &mut DriverContext) -> Result<Option<Job>> {
        Ok(None)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn driver(&self, _: &mut DriverContext, _: Unit, _: Mirrors, _: Vec<String>) -> Result<Box<dyn Driver>> {
        Ok(Box::new(C::default()))
    }
}

impl System {
    fn all_in(context: &DriverContext) -> Vec<Self> {
        let system = |file, setup: &[&[&'static str]], is_cmake| Self {
            file,
            setup: setup.iter().map(|command| command.to_vec()).collect(),
            is_cmake,
            built: None,
        };
        let first = |names: &[&str]| names.iter().find_map(|name| context.workspace.document(name));
        let cmake = context.workspace.document(c::CMAKE).filter(c::is_cmake_project);
        let cmake = cmake.map(|file| system(file, &[&["cmake", "-S", ".", "-B", BUILD]], true));
        let configure: &[&str] =
            if context.workspace.is_executable("configure") { &["./configure"] } else { &["sh", "configure"] };
        let autotools = first(&c::AUTOTOOLS).map(|file| {
            let script = ["./autogen.sh", "./bootstrap", "./bootstrap.sh"]
                .into_iter()
                .find(|name| context.workspace.is_executable(name));
            match script {
                _ if file.path.ends_with("configure") => system(file, &[configure], false),
                Some(script) => system(file, &[&[script], &["./configure"]], false),
                None => system(file, &[&["autoreconf", "--force", "--install"], &["./configure"]], false),
            }
        });
        let make = autotools.or_else(|| first(&c::MAKEFILES).map(|file| system(file, &[], false)));
        cmake.into_iter().chain(make).collect()
    }

    fn job(&self, context: &DriverContext, command: &[&str], label: fn(Origin) -> Label) -> Job {
        let mut job = Job { label: label(Origin::Project(self.file.site_at(0))), ..context.job(command) };
        job.set("NOCONFIGURE", "1");
        job
    }

    fn make(&self, context: &DriverContext, target: Option<&str>) -> Job {
        let jobs = format!("-j{}", std::thread::available_parallelism().map_or(1, usize::from));
        let mut job = self.job(context, &["make", "-k", target.unwrap_or(&jobs)], Label::Code);
        if self.is_cmake {
            job.folder = BUILD.into();
        }
        job
    }

    /// Gives the command that kept the build from starting, if one did.
    fn build(&mut self, context: &mut DriverContext, later: usize) -> Result<Option<Finished>> {
        for command in &self.setup {
            let finished = context.run_before(&self.job(context, command, Label::Hook), later)?;
            if finished.outcome != Outcome::Passed {
                return Ok(Some(finished));
            }
        }
        let mut make = self.make(context, None);
        self.built = Some(context.run_before(&make, later)?);
        // Only the machine's own autotools would run again.
        context.probes.repeatable.retain(|job| job.arguments[0] != "autoreconf");
        // A generated makefile that is told to make everything generates itself again.
        if self.setup.is_empty() {
            make.arguments.push("--always-make".into());
        }
        context.probes.repeatable.push(make);
        Ok(None)
    }

    fn test(&self, context: &DriverContext) -> Option<Job> {
        self.built.as_ref()?;
        let mut job = if self.is_cmake {
            if !std::path::Path::new(BUILD).join("CTestTestfile.cmake").exists() {
                return None;
            }
            Job { folder: BUILD.into(), ..context.job(["ctest", "--output-on-failure"]) }
        } else {
            let makefile = c::MAKEFILES.iter().find_map(|name| context.workspace.document(name))?;
            self.make(context, Some(c::test_target(&makefile)?))
        };
        job.label = Label::Code(Origin::Unit(Some(self.file.site_at(0))));
        Some(job)
    }

    /// A makefile's tests print whatever they like, so this goes by what the tracer saw run.
    fn hint(&self, tests: &Finished) -> Hint {
        let ran_nothing = !tests.starts.ran_code && !tests.starts.ran_shell_script;
        let is_built = self.built.as_ref().is_some_and(|built| built.outcome == Outcome::Passed);
        match tests.outcome {
            Outcome::Passed if ran_nothing => Hint::NoTests,
            // make gives up on a target without running its recipe when a prerequisite fails.
            Outcome::Failed(_)
                if ran_nothing || (!is_built && tests.output.contains("not remade because of errors")) =>
            {
                Hint::NeverStarted
            }
            _ => Hint::None,
        }
    }
}

impl Driver for C {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        self.systems = System::all_in(context);
        Ok(Outcome::Empty)
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let (count, mut blocked, mut worst) = (self.systems.len(), Vec::new(), Outcome::Passed);
        for (at, system) in self.systems.iter_mut().enumerate() {
            blocked.extend(system.build(context, count - at - 1)?);
            if let Some(cut @ Outcome::CutOff(limit)) = system.built.as_ref().map(|built| built.outcome) {
                context.log.gap(ReportedGap::new(Step::Hooks, GapReason::CutOff(limit), &*system.file.path));
                worst = cut;
            }
        }
        // One way of building it is required, unless it may be meant to be called by another build.
        let step = if blocked.len() == count && context.workspace.nearest(&CALLERS).is_none() {
            Step::Hooks
        } else {
            Step::Build
        };
        for failed in &blocked {
            context.log.gap_from(step, GapReason::Blocked, None, failed);
            worst = worse(worst, Outcome::Failed(Failure::Exit));
        }
        Ok(worst)
    }

    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let builds = self.systems.iter().filter_map(|system| system.built.as_ref());
        Ok(builds
            .inspect(|built| context.log.keep_output(built))
            .map(|built| built.outcome)
            .reduce(worse)
            .unwrap_or(Outcome::NotRun))
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let mut worst = Outcome::Empty;
        for (at, system) in self.systems.iter().enumerate() {
            let Some(job) = system.test(context) else { continue };
            let finished = context.run_before(&job, self.systems.len() - at - 1)?;
            worst = worse(worst, suite::account_for(context, &job, &finished, system.hint(&finished)));
        }
        Ok(worst)
    }
}
