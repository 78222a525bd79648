//! Runs a Python project's tests: with pytest if it is installed, and with unittest otherwise.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::{ENVIRONMENT, Pip};
use crate::domain::{GapReason, Origin, Outcome, Shortfall, Step};
use crate::ecosystem::{self, Document};
use crate::hands::drive::Bench;
use crate::hands::files;
use crate::hands::tracer::{Job, Label};

/// Runs the named modules' test cases and plain test functions. A module that fails to load hides no other.
const WITHOUT_PYTEST: &str = "import importlib, inspect, sys, unittest
suite = unittest.TestSuite()
for name in sys.argv[1:]:
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        def fail(error=error): raise ImportError(error)
        suite.addTest(unittest.FunctionTestCase(fail, description=name))
        continue
    suite.addTest(unittest.defaultTestLoader.loadTestsFromModule(module))
    for key, test in inspect.getmembers(module, inspect.isfunction):
        if key.startswith('test') and not inspect.signature(test).parameters:
            suite.addTest(unittest.FunctionTestCase(test))
sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())";

/// The unit's files that hold tests, or that pytest loads before them.
fn test_files<'a>(pip: &'a Pip, bench: &Bench) -> impl Iterator<Item = Document> + use<'a> {
    let folder = if bench.folder.is_empty() { String::new() } else { format!("{}/", bench.folder) };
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

pub fn needs_pytest(pip: &Pip, bench: &Bench) -> bool {
    test_files(pip, bench).any(|file| file.text.contains("pytest") || !file.text.contains("unittest"))
}

pub fn run(pip: &Pip, bench: &mut Bench) -> Result<Outcome> {
    let pytest = |start: &[&str]| vec![pip.python(bench, &[start, &["--continue-on-collection-errors"]].concat())];
    let jobs = match (pip.has_pytest, pip.project_built) {
        _ if test_files(pip, bench).next().is_none() => Vec::new(),
        // Without `-m` the source folder does not shadow the built package, which has the compiled parts.
        (true, Outcome::Passed) => pytest(&[&format!("{ENVIRONMENT}/bin/pytest")]),
        (true, _) => pytest(&["-m", "pytest"]),
        (false, _) => unittest(pip, bench),
    };
    if !pip.has_pytest && needs_pytest(pip, bench) {
        bench.gap(Shortfall::new(
            Step::Tests,
            GapReason::Blocked,
            "pytest could not be installed, so tests that need it did not run",
        ));
    }
    bench.conclude(&Vec::from_iter(jobs.into_iter().map(|job| Job { label: Label::Code(Origin::Unit(None)), ..job })))
}

/// unittest's own search looks only in packages, so it is given the modules: one run for each folder that they import from.
fn unittest(pip: &Pip, bench: &Bench) -> Vec<Job> {
    let mut modules = BTreeMap::<PathBuf, Vec<String>>::new();
    for path in test_files(pip, bench).map(|file| files::in_project(&file.path).with_extension("")) {
        if let Some(top) = path.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists()) {
            let module = path.strip_prefix(top).unwrap_or(&path).to_string_lossy().replace('/', ".");
            modules.entry(top.to_owned()).or_default().push(module);
        }
    }
    let job = |(top, modules): (PathBuf, Vec<String>)| {
        let mut job = pip.python(bench, &["-c", WITHOUT_PYTEST]);
        job.set("PYTHONPATH", top.display().to_string()).arguments.extend(modules);
        job
    };
    modules.into_iter().map(job).collect()
}
