//! `fumehood hook` and `fumehood mcp`, as a coding agent's client uses them.

mod hook;
mod mcp;
mod memory;
mod session;
mod wording;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Lab, Review};

/// One of the two commands, with the lab's registries and its policy. Its reports go to numbered folders in `out`.
fn agent_command(lab: &Lab, name: &str) -> Command {
    let mut command = lab.bare_command(BINARY);
    command
        .args([name, "--out", "out"])
        .env("FUMEHOOD_NO_PROBES", "true")
        .envs(lab.registry.variables())
        .stdin(Stdio::piped());
    if lab.path("policy.toml").exists() {
        command.args(["--policy", "policy.toml"]);
    }
    command
}

/// What Claude Code and Codex send before a shell command in the lab's project.
fn bash_call(lab: &Lab, line: &str) -> Value {
    json!({ "hook_event_name": "PreToolUse", "cwd": lab.project(), "tool_name": "Bash", "tool_input": { "command": line } })
}

fn start_with_input(command: &mut Command, input: &str) -> Child {
    let mut child = command.spawn().unwrap();
    // After a bad option, nobody reads it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child
}

fn hook_with(lab: &Lab, options: &[&str], input: &str) -> Review {
    let child = start_with_input(agent_command(lab, "hook").args(options), input);
    lab.collect(&child.wait_with_output().unwrap())
}

fn hook(lab: &Lab, line: &str) -> Review {
    hook_with(lab, &[], &bash_call(lab, line).to_string())
}

/// How many reviews have been started.
fn reviews(lab: &Lab) -> usize {
    lab.path("out").read_dir().map_or(0, Iterator::count)
}

/// Returns when a review's cell has read the decoy key.
fn await_theft(lab: &Lab, review: u32) {
    let log = lab.path(&format!("out/{review}/audit.jsonl"));
    crate::support::processes::eventually(|| std::fs::read_to_string(&log).is_ok_and(|log| log.contains("decoy-read")));
}

impl Review {
    #[track_caller]
    fn expect_silent_pass(&self) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (0, "", ""));
    }

    #[track_caller]
    fn expect_block(&self, words: &str) -> &Self {
        assert!(
            self.code == 2 && self.stdout.is_empty() && self.stderr.contains(words),
            "exit {}: {}",
            self.code,
            self.stderr
        );
        self
    }
}
