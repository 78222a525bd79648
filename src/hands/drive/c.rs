//! Make, CMake and autotools. Their build files are the hooks, so the build runs in that step. A project that has
//! several is built with each, since each is some user's way.

use anyhow::Result;

use super::bench::worse;
use super::suite::{self, Hint};
use super::{Bench, Driver};
use crate::domain::{Failure, GapReason, Origin, Outcome, Shortfall, Step};
use crate::ecosystem::{Document, c};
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

impl System {
    fn all_in(bench: &Bench) -> Vec<Self> {
        let system = |file, setup: &[&[&'static str]], is_cmake| Self {
            file,
            setup: setup.iter().map(|command| command.to_vec()).collect(),
            is_cmake,
            built: None,
        };
        let first = |names: &[&str]| names.iter().find_map(|name| bench.document(name));
        let cmake = bench.document(c::CMAKE).filter(c::is_cmake_project);
        let cmake = cmake.map(|file| system(file, &[&["cmake", "-S", ".", "-B", BUILD]], true));
        let configure: &[&str] = if bench.is_executable("configure") { &["./configure"] } else { &["sh", "configure"] };
        let autotools = first(&c::AUTOTOOLS).map(|file| {
            let script =
                ["./autogen.sh", "./bootstrap", "./bootstrap.sh"].into_iter().find(|name| bench.is_executable(name));
            match script {
                _ if file.path.ends_with("configure") => system(file, &[configure], false),
                Some(script) => system(file, &[&[script], &["./configure"]], false),
                None => system(file, &[&["autoreconf", "--force", "--install"], &["./configure"]], false),
            }
        });
        let make = autotools.or_else(|| first(&c::MAKEFILES).map(|file| system(file, &[], false)));
        cmake.into_iter().chain(make).collect()
    }

    fn job(&self, bench: &Bench, command: &[&str], label: fn(Origin) -> Label) -> Job {
        let mut job = Job { label: label(Origin::Project(self.file.site_at(0))), ..bench.job(command) };
        job.set("NOCONFIGURE", "1");
        job
    }

    fn make(&self, bench: &Bench, target: Option<&str>) -> Job {
        let jobs = format!("-j{}", std::thread::available_parallelism().map_or(1, usize::from));
        let mut job = self.job(bench, &["make", "-k", target.unwrap_or(&jobs)], Label::Code);
        if self.is_cmake {
            job.folder = BUILD.into();
        }
        job
    }

    /// Gives the command that kept the build from starting, if one did.
    fn build(&mut self, bench: &mut Bench, later: usize) -> Result<Option<Finished>> {
        for command in &self.setup {
            let finished = bench.run_before(&self.job(bench, command, Label::Hook), later)?;
            if finished.outcome != Outcome::Passed {
                return Ok(Some(finished));
            }
        }
        let mut make = self.make(bench, None);
        self.built = Some(bench.run_before(&make, later)?);
        // Only the machine's own autotools would run again.
        bench.repeatable.retain(|job| job.arguments[0] != "autoreconf");
        // A generated makefile that is told to make everything generates itself again.
        make.arguments.extend(self.setup.is_empty().then(|| "--always-make".into()));
        bench.repeatable.push(make);
        Ok(None)
    }

    fn test(&self, bench: &Bench) -> Option<Job> {
        self.built.as_ref()?;
        let mut job = match self.is_cmake {
            true if !std::path::Path::new(BUILD).join("CTestTestfile.cmake").exists() => return None,
            true => Job { folder: BUILD.into(), ..bench.job(["ctest", "--output-on-failure"]) },
            false => {
                self.make(bench, Some(c::test_target(&c::MAKEFILES.iter().find_map(|name| bench.document(name))?)?))
            }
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
    fn fetch(&mut self, bench: &mut Bench) -> Result<Outcome> {
        self.systems = System::all_in(bench);
        Ok(Outcome::Empty)
    }

    fn hooks(&mut self, bench: &mut Bench) -> Result<Outcome> {
        let (count, mut blocked, mut worst) = (self.systems.len(), Vec::new(), Outcome::Passed);
        for (at, system) in self.systems.iter_mut().enumerate() {
            blocked.extend(system.build(bench, count - at - 1)?);
            if let Some(cut @ Outcome::CutOff(limit)) = system.built.as_ref().map(|built| built.outcome) {
                bench.gap(Shortfall::new(Step::Hooks, GapReason::CutOff(limit), &*system.file.path));
                worst = cut;
            }
        }
        // One way of building it is required, unless it may be meant to be called by another build.
        let step = if blocked.len() == count && bench.nearest(&CALLERS).is_none() { Step::Hooks } else { Step::Build };
        for failed in &blocked {
            bench.gap_from(step, GapReason::Blocked, None, failed);
            worst = worse(worst, Outcome::Failed(Failure::Exit));
        }
        Ok(worst)
    }

    fn build(&mut self, bench: &mut Bench) -> Result<Outcome> {
        let builds = self.systems.iter().filter_map(|system| system.built.as_ref());
        Ok(builds
            .inspect(|built| bench.keep_output(built))
            .map(|built| built.outcome)
            .reduce(worse)
            .unwrap_or(Outcome::NotRun))
    }

    fn test(&mut self, bench: &mut Bench) -> Result<Outcome> {
        let mut worst = Outcome::Empty;
        for (at, system) in self.systems.iter().enumerate() {
            let Some(job) = system.test(bench) else { continue };
            let finished = bench.run_before(&job, self.systems.len() - at - 1)?;
            worst = worse(worst, suite::account_for(bench, &job, &finished, system.hint(&finished)));
        }
        Ok(worst)
    }
}
