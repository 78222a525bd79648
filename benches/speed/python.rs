//! A project with about 60 pinned Python packages: its reviews, against `pip install` without a cache.
//! It needs git, and Python with venv and pip 22.2 or later.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::figures::{Target, print_row};
use super::profile::{Reviewer, baseline};
use super::project::{OLD_COMMIT, UPDATE, Update, commit_update};
use super::{Result, pair_in_turn, timed, write};

/// A web service with its database, its task queue and its test runner.
const TOP_LEVEL: &str = "alembic beautifulsoup4 celery fastapi flask gunicorn httpx jsonschema pyjwt pytest pyyaml \
    requests rich sqlalchemy uvicorn";
/// It needs no other package, and none of the others needs it.
const LEAF: &str = "humanize";
/// Building a source distribution would run its code outside a cell.
const WHEELS_ONLY: &str = "--only-binary=:all:";

/// The seconds of one round's reviews.
struct Reviews {
    first: f64,
    repeat: f64,
    update: f64,
}

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let project = scratch.join("project");
    let (requirements, pins) = (project.join("requirements.txt"), resolve()?);
    write(&requirements, &pins)?;
    commit_update(&project, Update { old: "4.10.0", new: "4.11.0" }, |version| {
        write(&requirements, format!("{pins}{LEAF}=={version}\n"))
    })?;

    let (mut updates, mut repeats, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..rounds {
        println!("round {round}");
        let (install, reviews) = pair_in_turn(round, || install(scratch, &requirements), || review(scratch))?;
        updates.push(reviews.update / install);
        repeats.push(reviews.repeat / install);
        firsts.push(reviews.first / install);
    }
    print_row("update of one package / pip install", Target::AtMost(1.0), updates);
    print_row("repeat / pip install", Target::None, repeats);
    print_row("first review / pip install", Target::None, firsts);
    Ok(())
}

/// A line `name==version` for each package that the top-level ones need. Nothing is installed.
fn resolve() -> Result<String> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--dry-run", "--ignore-installed", "--quiet", "--report=-", WHEELS_ONLY]);
    let (_, report) = timed(pip.args(TOP_LEVEL.split(' ')))?;
    let report: Value = serde_json::from_str(&report)?;
    let mut pins = String::new();
    for package in report["install"].as_array().ok_or("pip's report lists no packages")? {
        let name = package["metadata"]["name"].as_str().ok_or("pip's report has a package without a name")?;
        let version = package["metadata"]["version"].as_str().ok_or("pip's report has a package without a version")?;
        pins.push_str(&format!("{name}=={version}\n"));
    }
    Ok(pins)
}

/// Making the virtual environment is not counted.
fn install(scratch: &Path, requirements: &Path) -> Result<f64> {
    let environment = tempfile::tempdir_in(scratch)?;
    timed(Command::new("python3").args(["-m", "venv"]).arg(environment.path()))?;
    let mut pip = Command::new(environment.path().join("bin/pip"));
    pip.args(["install", "--quiet", "--no-cache-dir", "--disable-pip-version-check", WHEELS_ONLY]);
    baseline("pip install", pip.arg("--requirement").arg(requirements))
}

/// No review before that of the update has seen the new version.
fn review(scratch: &Path) -> Result<Reviews> {
    let reviewer = Reviewer::with_empty_cache(scratch)?;
    let first = reviewer.review("first review", OLD_COMMIT)?.seconds;
    let repeat = reviewer.review("repeat", OLD_COMMIT)?.seconds;
    let update = reviewer.review("update", UPDATE)?.seconds;
    Ok(Reviews { first, repeat, update })
}
