//! A Cargo project: its review, the tracer alone, and a pull request that bumps one leaf. It needs git and strace.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;

use fumehood::Step;

use super::{Result, in_turn, profile, request, reviewed, spread, timed, write};

/// Build scripts, a C library and proc macros. The baselines run these crates outside a cell.
const MANIFEST: &str = r#"[package]
name = "sample"
version = "0.1.0"
edition = "2021"

[dependencies]
clap = { version = "4", features = ["derive"] }
libz-sys = { version = "1", default-features = false, features = ["static", "libc"] }
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
thiserror = "2"
"#;
const SOURCE: &str = "#[derive(Debug, serde::Serialize, thiserror::Error)]\n#[error(\"a\")]\npub struct A(u8);\n\
    #[test]\nfn shows() { assert_eq!(A(1).to_string(), \"a\"); }\n";
/// These are 0 in a cell.
const SETTINGS: [&str; 3] = ["CARGO_INCREMENTAL", "CARGO_PROFILE_DEV_DEBUG", "CARGO_PROFILE_TEST_DEBUG"];

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let (project, target) = (scratch.join("project"), scratch.join("target"));
    write(&project.join("Cargo.toml"), MANIFEST)?;
    write(&project.join("src/lib.rs"), SOURCE)?;
    let shell = |script: &str, settings: &[&str]| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&project).env("CARGO_TARGET_DIR", &target);
        let (seconds, _) = timed(command.envs(settings.iter().map(|name| (name, "0"))))?;
        let _ = std::fs::remove_dir_all(&target);
        Ok(seconds)
    };
    let commit = "git add -A; git -c user.name=sample -c user.email=sample@example.test commit -qm change";
    let [old, new] = ["1.0.14", "1.0.15"].map(|version| format!("cargo update itoa --precise {version}; {commit}"));
    shell(&format!("git init -q; cargo fetch; {old}; {new}; cargo fetch"), &[])?;

    let (mut all, traced) = (Vec::new(), Cell::new(0.0));
    let whole = || {
        let (seconds, report) = reviewed(request(scratch))?;
        let mut steps = report.coverage.units.iter().flat_map(|unit| &unit.steps);
        traced.set(steps.find(|run| run.step == Step::Hooks).ok_or("nothing was built")?.milliseconds as f64 / 1000.0);
        println!("  {} packages: {}", report.components.len(), profile(&report));
        Ok(seconds)
    };
    let bump = || Ok(reviewed(request(scratch).revision("HEAD").base("HEAD~1"))?.0);
    // This warms the download cache.
    reviewed(request(scratch).revision("HEAD").base("HEAD~1").probes(false))?;
    for round in 0..rounds {
        let build = "cargo build --offline --lib --bins --tests --examples";
        let seconds = in_turn(
            round,
            [
                &|| shell(&format!("strace -f -o /dev/null {build}"), &SETTINGS),
                &|| shell(build, &SETTINGS),
                &whole,
                &|| shell("cargo test --offline", &[]),
                &bump,
            ],
        )?;
        println!("round {round}: strace, build, review, cargo test and bump in s: {seconds:.2?}");
        all.push((traced.get(), seconds));
    }
    println!("review / cargo test: {}", spread(all.iter().map(|(_, it)| it[2] / it[3])));
    println!("traced build / build: {}", spread(all.iter().map(|(traced, it)| traced / it[1])));
    println!("strace -f / build: {}", spread(all.iter().map(|(_, it)| it[0] / it[1])));
    println!("review of a bump / cargo test: {}", spread(all.iter().map(|(_, it)| it[4] / it[3])));
    Ok(())
}
