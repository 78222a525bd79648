//! Runs a Python project's tests: with pytest if it is installed, and with unittest otherwise.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{ENVIRONMENT, Pip};
use crate::common::domain::{Failure, GapReason, Origin, Outcome, ReportedGap, Step, Untrusted, listed};
use crate::common::ecosystem::{
    Document, {self},
};
use crate::hands::drive::DriverContext;
use crate::hands::drive::context::worse;
use crate::hands::files;
use crate::hands::tracer::{Job, Label};

/// Counts tests as a plug-in of pytest, or runs them itself where there is no pytest.
const TALLY: &str = include_str!("tally.py");
const TALLY_MODULE: &str = "_run_tally";

/// What a test run has written down. An exit status tells neither a suite that passed from one without tests, nor one
/// that failed from one that never started.
#[derive(Default)]
struct Tally {
    has_run_a_test: bool,
    has_finished: bool,
    /// The modules that could not be loaded, and the tests that could not be set up.
    unstarted: BTreeSet<String>,
}

/// The unit's files that hold tests, or that pytest loads before them.
fn test_files<'a>(pip: &'a Pip, context: &DriverContext) -> impl Iterator<Item = Document> + use<'a> {
    let folder =
        if context.workspace.folder.is_empty() { String::new() } else { format!("{}/", context.workspace.folder) };
    let is_named = |name: &str| {
        name.strip_suffix(".py")
            .is_some_and(|stem| stem.starts_with("test") || stem.ends_with("_test") || stem == "conftest")
    };
    let named = pip.files.iter().filter(move |path| path.starts_with(&folder) && is_named(ecosystem::split(path).1));
    named.flat_map(|path| files::document(path)).filter(|file| {
        file.path.ends_with("conftest.py")
            || ["def test", "unittest", "pytest"].iter().any(|sign| file.text.contains(sign))
    })
}

pub fn needs_pytest(pip: &Pip, context: &DriverContext) -> bool {
    test_files(pip, context).any(|file| file.text.contains("pytest") || !file.text.contains("unittest"))
}

pub fn run(pip: &Pip, context: &mut DriverContext) -> Result<Outcome> {
    if test_files(pip, context).next().is_none() {
        return Ok(Outcome::Empty);
    }
    let folder = tempfile::tempdir_in("/tmp")?;
    let script = folder.path().join(TALLY_MODULE).with_extension("py");
    files::write(&script, TALLY, 0o644)?;
    let pytest = |start: &[&str]| {
        let mut job = pip.python(context, &[start, &["--continue-on-collection-errors", "-p", TALLY_MODULE]].concat());
        job.set("PYTHONPATH", folder.path().display().to_string());
        vec![job]
    };
    let jobs = match (pip.has_pytest, pip.project_built) {
        // Without `-m` the source folder does not shadow the built package, which has the compiled parts.
        (true, Outcome::Passed) => pytest(&[&format!("{ENVIRONMENT}/bin/pytest")]),
        (true, _) => pytest(&["-m", "pytest"]),
        (false, _) => unittest(pip, context, &script),
    };
    let lacks_pytest = !pip.has_pytest && needs_pytest(pip, context);
    if lacks_pytest {
        context.log.gap(ReportedGap::new(
            Step::Tests,
            GapReason::Blocked,
            "pytest could not be installed, so tests that need it did not run",
        ));
    }
    let (mut worst, count) = (Outcome::Empty, jobs.len());
    for (at, job) in jobs.into_iter().enumerate() {
        let finished = context.run_before(&Job { label: Label::Code(Origin::Unit(None)), ..job }, count - at - 1)?;
        let tally = Tally::take(&script.with_extension("txt"));
        let outcome = tally.outcome(finished.outcome);
        if outcome != Outcome::Empty {
            context.log.keep_output(&finished);
        }
        if !lacks_pytest && !matches!(outcome, Outcome::CutOff(_)) && tally.has_unstarted() {
            let mut detail = Untrusted::tail(&finished.output);
            if !tally.unstarted.is_empty() {
                detail = detail.with_line(&format!("not started: {}", listed(&Vec::from_iter(tally.unstarted), 10)));
            }
            context.log.gap(ReportedGap { detail, ..ReportedGap::new(Step::Tests, GapReason::NeverStarted, "") });
        }
        worst = worse(worst, outcome);
    }
    Ok(worst)
}

impl Tally {
    /// Reads the file, and removes it for the next run.
    fn take(path: &Path) -> Self {
        let mut tally = Self::default();
        for line in files::text(path).unwrap_or_default().lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("ran", _) => tally.has_run_a_test = true,
                ("finished", _) => tally.has_finished = true,
                ("unstarted", name) => drop(tally.unstarted.insert(name.to_owned())),
                _ => {}
            }
        }
        let _ = std::fs::remove_file(path);
        tally
    }

    fn has_unstarted(&self) -> bool {
        !self.unstarted.is_empty() || !(self.has_run_a_test || self.has_finished)
    }

    /// `exited` is what the command's own status says.
    fn outcome(&self, exited: Outcome) -> Outcome {
        match exited {
            Outcome::Passed if self.has_unstarted() => Outcome::Failed(Failure::Exit),
            Outcome::Passed | Outcome::Failed(_) if !self.has_unstarted() && !self.has_run_a_test => Outcome::Empty,
            _ => exited,
        }
    }
}

/// unittest's own search looks only in packages, so it is given the modules: one run for each folder that they import from.
fn unittest(pip: &Pip, context: &DriverContext, script: &Path) -> Vec<Job> {
    let mut modules = BTreeMap::<PathBuf, Vec<String>>::new();
    for path in test_files(pip, context).map(|file| files::in_project(&file.path).with_extension("")) {
        if let Some(top) = path.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists()) {
            let module = path.strip_prefix(top).unwrap_or(&path).to_string_lossy().replace('/', ".");
            modules.entry(top.to_owned()).or_default().push(module);
        }
    }
    let job = |(top, modules): (PathBuf, Vec<String>)| {
        let mut job = pip.python(context, &[&script.display().to_string()]);
        job.set("PYTHONPATH", top.display().to_string()).arguments.extend(modules);
        job
    };
    modules.into_iter().map(job).collect()
}
