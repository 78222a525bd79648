//! A default review of a project with about 300 npm dependencies, against its bare `npm ci` in the same run.
//!
//! ```sh
//! cargo bench --bench probes [-- ROUNDS]
//! ```
#![allow(clippy::print_stdout, clippy::disallowed_methods, reason = "it runs the baseline, and prints figures")]

mod figures;

use std::error::Error;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::{rounds, spread};
use fumehood::{Backend, Request, Step, review};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let (project, bare) = (scratch.path().join("sample"), scratch.path().join("bare"));
    // A web service with its linter and its test runner. None has an install hook, which would run outside a cell.
    let manifest = json!({
        "name": "sample",
        "private": true,
        "dependencies": {
            "axios": "1", "cheerio": "1.0.0", "commander": "12", "dayjs": "1", "dotenv": "16", "express": "4", "jsonwebtoken": "9",
            "lodash": "4", "pg": "8", "uuid": "10", "winston": "3", "ws": "8", "zod": "3",
        },
        "devDependencies": { "eslint": "8", "mocha": "10", "prettier": "3" },
    });
    let npm = |arguments: &[&str]| -> Result<f64, Box<dyn Error>> {
        let (mut command, began) = (Command::new("npm"), Instant::now());
        command
            .args(arguments)
            .args(["--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(&bare)
            .stdout(Stdio::null());
        command.status()?.success().then(|| began.elapsed().as_secs_f64()).ok_or("npm failed".into())
    };
    [&project, &bare].into_iter().try_for_each(fs::create_dir)?;
    fs::write(bare.join("package.json"), manifest.to_string())?;
    // Without the addresses, which some machines leave out, `npm ci` asks the registry about every package.
    npm(&["install", "--loglevel=error", "--omit-lockfile-registry-resolved=false"])?;
    for name in ["package.json", "package-lock.json"] {
        fs::copy(bare.join(name), project.join(name))?;
    }
    let reviewed = || {
        let request = Request::new(project.to_string_lossy()).hands(env!("CARGO_BIN_EXE_fumehood"));
        review(request.out(scratch.path().join("out")).backend(Backend::Namespace).registries_only(true))
    };
    // Both download caches are then warm.
    println!("{} packages", reviewed()?.coverage.units.iter().map(|unit| unit.packages.len()).sum::<usize>());

    let mut shares = Vec::new();
    for round in 1..=rounds() {
        fs::remove_dir_all(bare.join("node_modules"))?;
        let (bare, report) = (npm(&["ci", "--loglevel=error"])?, reviewed()?);
        let unit = report.coverage.units.first().filter(|_| report.is_complete()).ok_or("the review failed")?;
        let left_out: u32 = unit.probes.iter().map(|run| run.left_out).sum();
        let probes: u64 = unit.steps.iter().filter(|run| run.step == Step::Probes).map(|run| run.milliseconds).sum();
        let (whole, allowed) = (report.milliseconds as f64 / 1000.0, 3.0 * bare + 10.0);
        println!(
            "round {round}: npm ci {bare:.1} s, review {whole:.1} s, of which probes {probes} ms; {left_out} left out"
        );
        shares.push(whole / allowed);
    }
    println!("review / (3 x npm ci + 10 s): {}", spread(shares));
    Ok(())
}
