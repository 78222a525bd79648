//! A Cargo project: its review, the tracer alone, and a pull request that updates one leaf.
//! It needs git and strace.

use std::path::Path;
use std::process::Command;

use fumehood::Step;

use super::figures::{Target, print_row};
use super::profile::{Reviewer, baseline};
use super::project::{OLD_COMMIT, OLD_COMMIT_FRESH, UPDATE, Update, commit_update};
use super::{Result, pair_in_turn, timed, write};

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
/// A cell builds with these settings.
const CELL_SETTINGS: [(&str, &str); 3] =
    [("CARGO_INCREMENTAL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "0"), ("CARGO_PROFILE_TEST_DEBUG", "0")];
/// What a cell builds.
const BUILD: [&str; 6] = ["build", "--offline", "--lib", "--bins", "--tests", "--examples"];

/// The seconds of one round's baselines.
struct Baselines {
    test: f64,
    build: f64,
    build_under_strace: f64,
}

/// The seconds of one round's reviews.
struct Reviews {
    fresh: f64,
    /// The part of `fresh` that the build took.
    traced_build: f64,
    update: f64,
}

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let project = scratch.join("project");
    write(&project.join("Cargo.toml"), MANIFEST)?;
    write(&project.join("src/lib.rs"), SOURCE)?;
    commit_update(&project, Update { old: "1.0.14", new: "1.0.15" }, |version| {
        timed(Command::new("cargo").arg("fetch").current_dir(&project))?;
        timed(Command::new("cargo").args(["update", "itoa", "--precise", version]).current_dir(&project))?;
        Ok(())
    })?;
    // The baselines are offline, and need the new version too.
    timed(Command::new("cargo").arg("fetch").current_dir(&project))?;

    let (mut wholes, mut updates, mut traced, mut straced) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..rounds {
        println!("round {round}");
        let (baselines, reviews) = pair_in_turn(round, || run_baselines(scratch, &project), || review(scratch))?;
        wholes.push(reviews.fresh / baselines.test);
        updates.push(reviews.update / baselines.test);
        traced.push(reviews.traced_build / baselines.build);
        straced.push(baselines.build_under_strace / baselines.build);
    }
    print_row("review / cargo test", Target::AtMost(1.1), wholes);
    print_row("update of one leaf / cargo test", Target::AtMost(1.0), updates);
    print_row("traced build / build", Target::AtMost(1.05), traced);
    print_row("strace -f / build", Target::None, straced);
    Ok(())
}

fn run_baselines(scratch: &Path, project: &Path) -> Result<Baselines> {
    let from_clean = |title: &str, command: &mut Command| {
        let target = tempfile::tempdir_in(scratch)?;
        baseline(title, command.env("CARGO_TARGET_DIR", target.path()).current_dir(project))
    };
    let mut with_defaults = Command::new("cargo");
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PROFILE_")) {
        with_defaults.env_remove(name);
    }
    let test = from_clean("cargo test", with_defaults.env_remove("CARGO_INCREMENTAL").args(["test", "--offline"]))?;
    let build = from_clean("build", Command::new("cargo").args(BUILD).envs(CELL_SETTINGS))?;
    let mut strace = Command::new("strace");
    strace.args(["-f", "-o", "/dev/null", "cargo"]).args(BUILD).envs(CELL_SETTINGS);
    let build_under_strace = from_clean("build under strace", &mut strace)?;
    Ok(Baselines { test, build, build_under_strace })
}

/// No review before that of the update has seen the new version.
fn review(scratch: &Path) -> Result<Reviews> {
    let reviewer = Reviewer::with_empty_cache(scratch)?;
    // The baselines download nothing, so the review that is compared with them has its downloads from this one.
    reviewer.review("first review, to warm the downloads", OLD_COMMIT)?;
    let fresh = reviewer.review("review with --fresh", OLD_COMMIT_FRESH)?;
    let update = reviewer.review("update", UPDATE)?;
    Ok(Reviews { fresh: fresh.seconds, traced_build: fresh.seconds_of(Step::Hooks)?, update: update.seconds })
}
