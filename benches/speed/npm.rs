//! A project with about 300 npm dependencies: its review, against `npm ci`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Result, in_turn, profile, request, reviewed, spread, timed, write};

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let bare = scratch.join("bare");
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
    let npm = |arguments: &[&str]| {
        let quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
        let (seconds, _) = timed(Command::new("npm").args(arguments).args(quiet).current_dir(&bare))?;
        Ok(fs::remove_dir_all(bare.join("node_modules")).map(|()| seconds)?)
    };
    write(&bare.join("package.json"), manifest.to_string())?;
    // Without the addresses, which some machines leave out, `npm ci` asks the registry about every package.
    npm(&["install", "--omit-lockfile-registry-resolved=false"])?;
    for name in ["package.json", "package-lock.json"] {
        write(&scratch.join("project").join(name), fs::read(bare.join(name))?)?;
    }
    let review = |probes| {
        let (seconds, report) = reviewed(request(scratch).probes(probes))?;
        let left_out: u32 = report.coverage.units.iter().flat_map(|unit| &unit.probes).map(|run| run.left_out).sum();
        println!("  {} packages, {left_out} left out: {}", report.components.len(), profile(&report));
        Ok(seconds)
    };
    // Both download caches are then warm.
    review(false)?;

    let mut all = Vec::new();
    for round in 0..rounds {
        let seconds = in_turn(round, [&|| review(false), &|| npm(&["ci"]), &|| review(true)])?;
        println!("round {round}: review without probes, npm ci and review in s: {seconds:.2?}");
        all.push(seconds);
    }
    println!("review / (2 x npm ci + 5 s): {}", spread(all.iter().map(|it| it[2] / (2.0 * it[1] + 5.0))));
    println!("review / (3 x npm ci + 10 s): {}", spread(all.iter().map(|it| it[2] / (3.0 * it[1] + 10.0))));
    println!("without probes / (2 x npm ci + 5 s): {}", spread(all.iter().map(|it| it[0] / (2.0 * it[1] + 5.0))));
    Ok(())
}
