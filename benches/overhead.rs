//! What a namespace cell costs: its start, and a traced Cargo build against a bare one in the same run.
//!
//! ```sh
//! cargo bench --bench overhead [-- ROUNDS]
//! ```
#![allow(clippy::print_stdout, clippy::disallowed_methods, reason = "it runs the baseline, and prints figures")]

mod figures;

use std::error::Error;
use std::fs;
use std::process::Command;
use std::time::Instant;

use figures::{rounds, spread};
use fumehood::{Backend, Outcome, Request, Step, review};

/// Build scripts, a C library and proc macros. The bare build runs these crates outside a cell.
const MANIFEST: &str = r#"[package]
name = "sample"
version = "0.1.0"
edition = "2021"

[dependencies]
libz-sys = { version = "1", default-features = false, features = ["static", "libc"] }
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
thiserror = "2"
"#;
const SOURCE: &str = "#[derive(Debug, serde::Serialize, thiserror::Error)]\n#[error(\"a\")]\npub struct A(u8);\n";
/// As in a cell.
const SETTINGS: [&str; 3] = ["CARGO_INCREMENTAL", "CARGO_PROFILE_DEV_DEBUG", "CARGO_PROFILE_TEST_DEBUG"];

fn main() -> Result<(), Box<dyn Error>> {
    // A cell's disk is memory, so the bare build's is too.
    let scratch = tempfile::tempdir_in("/dev/shm")?;
    let (project, target, out) =
        (scratch.path().join("sample"), scratch.path().join("target"), scratch.path().join("out"));
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), MANIFEST)?;
    fs::write(project.join("src/lib.rs"), SOURCE)?;
    let cargo = |arguments: &[&str]| -> Result<f64, Box<dyn Error>> {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(arguments)
            .arg("--quiet")
            .current_dir(&project)
            .env("CARGO_TARGET_DIR", &target)
            .envs(SETTINGS.map(|name| (name, "0")));
        let began = Instant::now();
        command.status()?.success().then(|| began.elapsed().as_secs_f64()).ok_or("cargo failed".into())
    };
    cargo(&["fetch"])?;

    let (mut ratios, mut starts) = (Vec::new(), Vec::new());
    for round in 1..=rounds() {
        let bare = || {
            cargo(&["build", "--all-targets", "--offline"])
                .and_then(|seconds| Ok(fs::remove_dir_all(&target).map(|()| seconds)?))
        };
        let request = Request::new(project.to_string_lossy())
            .hands(env!("CARGO_BIN_EXE_fumehood"))
            .out(&out)
            .backend(Backend::Namespace)
            .registries_only(true);
        // The order alternates, so that a machine that drifts favours neither.
        let bare_first = (round % 2 == 1).then(bare).transpose()?;
        let report = review(request)?;
        let bare = bare_first.map_or_else(bare, Ok)?;
        let mut steps = report.coverage.units.iter().flat_map(|unit| &unit.steps);
        let build = steps
            .find(|run| run.step == Step::Hooks && run.outcome == Outcome::Passed)
            .ok_or("the traced build failed")?;
        let traced = build.milliseconds as f64 / 1000.0;
        println!("round {round}: bare {bare:.2} s, traced {traced:.2} s, ratio {:.3}", traced / bare);
        ratios.push(traced / bare);
        for line in fs::read_to_string(out.join("audit.jsonl"))?.lines() {
            starts.extend(
                serde_json::from_str::<serde_json::Value>(line)?["start_microseconds"].as_f64().map(|us| us / 1000.0),
            );
        }
    }
    println!("traced build / bare build: {}", spread(ratios));
    println!("cell start in ms: {}", spread(starts));
    Ok(())
}
