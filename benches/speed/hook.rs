//! How long the hook holds a command up: one that installs nothing, and one whose release it has reviewed before.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use super::figures::spread;
use super::{BINARY, Result, in_turn, timed, write};

/// It has some 60 dependencies, each of whose indexes the hook asks for again.
const PACKAGE: &str = "express@5.1.0";

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let hook = |line: &str| -> Result<f64> {
        let call = serde_json::json!({ "tool_name": "Bash", "tool_input": { "command": line } });
        write(&scratch.join("call"), call.to_string())?;
        let mut command = Command::new(BINARY);
        command.args(["hook", "--backend=namespace", "--registries-only", "--out=out"]).current_dir(scratch);
        Ok(timed(command.env("XDG_CACHE_HOME", scratch).stdin(File::open(scratch.join("call"))?))?.0)
    };
    let compare = |title: &str, line: &str, baseline: &[&str], rounds: u32| -> Result {
        let bare = || Ok(timed(Command::new(baseline[0]).args(&baseline[1..]).current_dir(scratch))?.0);
        let pairs = (0..rounds).map(|round| in_turn(round, [&|| hook(line), &bare])).collect::<Result<Vec<_>>>()?;
        println!("{title} / {}: {}", baseline.join(" "), spread(pairs.iter().map(|[hook, bare]| hook / bare)));
        println!("  hook in ms: {}", spread(pairs.iter().map(|[hook, _]| 1000.0 * hook)));
        Ok(())
    };
    compare("no install", "git status && npm test | tail -20", &["bash", "-c", "true"], 20 * rounds)?;

    let install = format!("npm install {PACKAGE}");
    println!("first review in s: {:.3}", hook(&install)?);
    write(&scratch.join("package.json"), "{}")?;
    compare("remembered", &install, &["npm", "install", "--dry-run", "--no-audit", "--prefer-online", PACKAGE], rounds)
}
