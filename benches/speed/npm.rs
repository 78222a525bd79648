//! A project with about 300 npm dependencies: its reviews, against `npm ci` with an empty cache. It needs git.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::figures::{Target, print_row};
use super::profile::{Reviewer, baseline};
use super::project::{OLD_COMMIT, OLD_COMMIT_FRESH, UPDATE, Update, commit_update};
use super::{Result, pair_in_turn, timed, write};

/// The seconds of one round's reviews.
struct Reviews {
    first: f64,
    repeat: f64,
    update: f64,
    fresh: f64,
}

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let project = scratch.join("project");
    make_project(&project)?;
    let (mut updates, mut repeats, mut firsts, mut fresh_repeats) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..rounds {
        println!("round {round}");
        let (install, reviews) = pair_in_turn(round, || install(scratch, &project), || review(scratch))?;
        updates.push(reviews.update / install);
        repeats.push(reviews.repeat / install);
        firsts.push(reviews.first / install);
        fresh_repeats.push(reviews.fresh / install);
    }
    print_row("update of one package / npm ci", Target::AtMost(1.0), updates);
    print_row("repeat / npm ci", Target::AtMost(1.5), repeats);
    print_row("first review / npm ci", Target::AtMost(2.0), firsts);
    print_row("repeat with --fresh / npm ci", Target::None, fresh_repeats);
    Ok(())
}

/// A web service with its linter and its test runner. None of their packages has an install hook.
fn make_project(project: &Path) -> Result {
    let manifest = json!({
        "name": "sample",
        "private": true,
        "dependencies": {
            "axios": "1", "cheerio": "1.0.0", "commander": "12", "dotenv": "16", "express": "4", "jsonwebtoken": "9",
            "lodash": "4", "pg": "8", "uuid": "10", "winston": "3", "ws": "8", "zod": "3",
        },
        "devDependencies": { "eslint": "8", "mocha": "10", "prettier": "3" },
    });
    write(&project.join("package.json"), manifest.to_string())?;
    commit_update(project, Update { old: "1.11.12", new: "1.11.13" }, |version| {
        // Without the addresses, which some machines leave out, `npm ci` asks the registry about every package.
        let options = ["--package-lock-only", "--save-exact", "--omit-lockfile-registry-resolved=false"];
        timed(npm(project).arg("install").arg(format!("dayjs@{version}")).args(options))?;
        Ok(())
    })
}

fn install(scratch: &Path, project: &Path) -> Result<f64> {
    let cache = tempfile::tempdir_in(scratch)?;
    let seconds = baseline("npm ci", npm(project).args(["ci", "--cache"]).arg(cache.path()))?;
    fs::remove_dir_all(project.join("node_modules"))?;
    Ok(seconds)
}

/// No review before that of the update has seen the new version.
fn review(scratch: &Path) -> Result<Reviews> {
    let reviewer = Reviewer::with_empty_cache(scratch)?;
    let first = reviewer.review("first review", OLD_COMMIT)?.seconds;
    let repeat = reviewer.review("repeat", OLD_COMMIT)?.seconds;
    let update = reviewer.review("update", UPDATE)?.seconds;
    let fresh = reviewer.review("repeat with --fresh", OLD_COMMIT_FRESH)?.seconds;
    Ok(Reviews { first, repeat, update, fresh })
}

/// It runs outside a cell, so it must start no install hook.
fn npm(project: &Path) -> Command {
    let mut command = Command::new("npm");
    command.args(["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]).current_dir(project);
    command
}
