//! Follows whether the programs of a command really started.
//!
//! A shell that cannot find or execute a program makes no call that the tracer stops. It ends with status 126 or 127,
//! and so does every process that only passes its child's status on. So the tracer notes who gave that status first.

use std::path::Path;

use super::exec::{Exec, is_read_only};
use crate::common::domain::Tool;
use crate::common::rules::commands::is_interpreter;

/// How shells, `env` and the dynamic loader say that a program could not be executed, or was not found.
const NOT_STARTED: [i32; 2] = [126, 127];
/// Options of interpreters that take no value. After any other, the next word need not be a script.
const PLAIN_OPTIONS: [&str; 8] = ["-u", "-x", "-eu", "-ex", "-B", "-I", "--no-warnings", "--no-deprecation"];
/// What Node adds to the name of a script that it does not find.
const NODE_ENDINGS: [&str; 3] = ["js", "json", "node"];

/// What a process is there for.
#[derive(Clone, Copy, Default)]
pub enum Role {
    /// A shell, or `env`.
    Shell,
    /// npm, pnpm or Yarn, which start scripts.
    Manager,
    /// `npx`, with the number of programs that had started by then.
    PackageRunner(usize),
    /// An interpreter whose script does not exist.
    WithoutScript,
    #[default]
    Program,
}

/// What the tracer saw of the programs of one command.
#[derive(Clone, Default)]
pub struct Starts {
    /// A program ran that is neither a shell nor a package manager.
    pub ran_program: bool,
    /// Such a program was an interpreter, or did not come with the machine.
    pub ran_code: bool,
    /// A shell ran a script file.
    pub ran_shell_script: bool,
    /// At some point, a program or its script could not be started.
    pub had_failed_start: bool,
    /// The latest failure goes back to that, and no program has run since.
    pub ends_in_failed_start: bool,
    /// `npx` failed without having started anything, as it does when it would have to download the program.
    pub lacked_package: bool,
    count: usize,
    last_status: Option<i32>,
}

impl Starts {
    pub(super) fn executed(&mut self, exec: &Exec) -> Role {
        self.count += 1;
        self.last_status = None;
        if lacks_script(exec) {
            return Role::WithoutScript;
        }
        if exec.name() == "env" {
            return Role::Shell;
        }
        if exec.is_shell() {
            self.ran_shell_script |= exec.script.as_deref().is_some_and(Path::is_file);
            return Role::Shell;
        }
        if exec.tool == Some(Tool::Npm) {
            let is_npx = exec.script.as_ref().is_some_and(|script| script.ends_with("npx-cli.js"));
            return if is_npx { Role::PackageRunner(self.count) } else { Role::Manager };
        }
        self.ran_program = true;
        self.ran_code = self.ran_code || is_interpreter(exec.name()) || !is_read_only(&exec.program);
        self.ends_in_failed_start = false;
        Role::Program
    }

    /// A process that a signal ended has no status.
    pub(super) fn ended(&mut self, role: Role, status: Option<i32>) {
        let is_passed_on = std::mem::replace(&mut self.last_status, status) == status;
        match role {
            _ if status == Some(0) => {}
            Role::WithoutScript => self.ends_in_failed_start = true,
            Role::PackageRunner(count) if count == self.count => self.lacked_package = true,
            _ if is_passed_on => {}
            Role::Shell if self.ended_as_not_started() => self.ends_in_failed_start = true,
            Role::Program => self.ends_in_failed_start = false,
            Role::Shell | Role::Manager | Role::PackageRunner(_) => {}
        }
        self.had_failed_start |= self.ends_in_failed_start;
    }

    /// Whether the last process to end gave the status that stands for a program which did not start.
    pub fn ended_as_not_started(&self) -> bool {
        self.last_status.is_some_and(|status| NOT_STARTED.contains(&status))
    }
}

fn lacks_script(exec: &Exec) -> bool {
    let Some(script) = &exec.script else { return false };
    let is_plain = |option: &String| {
        PLAIN_OPTIONS.contains(&option.as_str()) || option.contains('=') || (option == "-e" && exec.is_shell())
    };
    let mut options = exec.arguments.iter().take_while(|word| word.starts_with('-'));
    let node_finds_it = || NODE_ENDINGS.iter().any(|ending| script.with_added_extension(ending).exists());
    options.all(is_plain) && !script.exists() && !(exec.name().starts_with("node") && node_finds_it())
}
