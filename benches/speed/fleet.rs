//! A fleet of 200 real packages against a loop over `review`, and ten times the list. It needs npm, and takes about 35
//! minutes for each round.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::figures::spread;
use super::{BINARY, Cost, Result, in_turn, measured, timed, write};

const TARGETS: usize = 200;
/// Between them, they need more than 2,000 releases.
const TOOLS: [&str; 8] = [
    "react-scripts@5",
    "@vue/cli-service@5",
    "gulp@4",
    "@angular/cli@17",
    "serverless@3",
    "nodemon@3",
    "@nestjs/cli@10",
    "firebase-tools@13",
];

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let long = packages(scratch)?;
    let short = Vec::from_iter(long.iter().step_by(10).cloned());
    write(&scratch.join("long.txt"), long.join("\n"))?;
    write(&scratch.join("short.txt"), short.join("\n"))?;
    let fumehood = |arguments: &[&str]| {
        let mut command = Command::new(BINARY);
        command.args(arguments).args(["--quiet", "--backend=namespace", "--registries-only"]);
        measured(command.env("XDG_CACHE_HOME", scratch.join("cache")).current_dir(scratch))
    };
    // Each side starts with an empty download cache.
    let cold = |work: &dyn Fn() -> Result<f64>| {
        let _ = std::fs::remove_dir_all(scratch.join("cache"));
        work()
    };
    let fleet = |name: &str, arguments: &[&str]| {
        let Cost { seconds, processor_seconds, mib, .. } = fumehood(&[&["fleet", "--out=fleet"], arguments].concat())?;
        println!(
            "  {name}: {seconds:.1} s; the brain took {processor_seconds:.1} s of a core and {mib:.0} MiB; {}",
            tally(scratch)?
        );
        Ok(seconds)
    };
    let one_by_one = || short.iter().map(|target| Ok(fumehood(&["review", target, "--out=one"])?.seconds)).sum();

    let (mut speeds, mut growths) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let [together, apart] = in_turn(round, [&|| cold(&|| fleet("fleet", &["short.txt"])), &|| cold(&one_by_one)])?;
        println!("  loop: {apart:.1} s");
        speeds.push(apart / together);
        let read = |list: &str| cold(&|| fleet(&format!("static, {list}"), &[list, "--static-only"]));
        let [few, many] = in_turn(round, [&|| read("short.txt"), &|| read("long.txt")])?;
        growths.push(many / few);
    }
    println!("loop / fleet, of {TARGETS} packages: {}", spread(speeds));
    println!("{} / {TARGETS} packages, static only: {}", long.len(), spread(growths));
    Ok(())
}

/// npm only resolves them, and downloads none. Those for one platform are left out, since they cannot be installed.
fn packages(scratch: &Path) -> Result<Vec<String>> {
    write(&scratch.join("package.json"), "{}")?;
    let options =
        ["install", "--package-lock-only", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"];
    timed(Command::new("npm").args(options).args(TOOLS).current_dir(scratch))?;
    let lock: Value = serde_json::from_slice(&std::fs::read(scratch.join("package-lock.json"))?)?;
    let mut all = BTreeSet::new();
    for (path, entry) in lock["packages"].as_object().into_iter().flatten().filter(|(_, it)| it["os"].is_null()) {
        if let Some(((_, folder), version)) = path.rsplit_once("node_modules/").zip(entry["version"].as_str()) {
            all.insert(format!("pkg:npm/{}@{version}", entry["name"].as_str().unwrap_or(folder)));
        }
    }
    let wanted = 10 * TARGETS;
    let spaced = Vec::from_iter((0..wanted).filter_map(|at| all.iter().nth(at * all.len() / wanted).cloned()));
    if all.len() >= wanted { Ok(spaced) } else { Err(format!("the tools need only {} releases", all.len()).into()) }
}

/// A fleet that could not review its targets would be fast.
fn tally(scratch: &Path) -> Result<String> {
    let record: Value = serde_json::from_slice(&std::fs::read(scratch.join("fleet/fleet.json"))?)?;
    let rows = record["targets"].as_array().ok_or("fleet.json has no targets")?;
    let count = |verdict: &str| format!("{} {verdict}", rows.iter().filter(|row| row["verdict"] == verdict).count());
    Ok(["pass", "fail", "incomplete", "error"].map(count).join(", "))
}
