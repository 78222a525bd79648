//! Runs the `build` and `test` scripts of the project and its workspaces, and finds those that start it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Npm;
use super::tree::Node;
use crate::common::domain::{Origin, Outcome};
use crate::hands::drive::DriverContext;
use crate::hands::drive::context::worse;
use crate::hands::drive::loader::StartScript;
use crate::hands::drive::suite::{
    Hint, {self},
};
use crate::hands::formats::managers::Manager;
use crate::hands::formats::npm;
use crate::hands::tracer::{Finished, Job, Label};

const BUNDLE_SCRIPTS: [&str; 3] = ["package", "bundle", "pack"];
const EXTENSION_SCRIPTS: [&str; 2] = ["vscode:prepublish", "compile"];
/// Words by which a root's script is known to run its workspaces' scripts.
const MEMBER_RUNNERS: [&str; 9] = ["-ws", "--ws", "-w", "-r", "--recursive", "--filter", "lerna", "turbo", "nx"];
/// Words by which a script is known to start a test runner whose summary `rules/watch/signs.toml` knows.
const TEST_RUNNERS: [&str; 7] = ["mocha", "_mocha", "jest", "vitest", "ava", "jasmine", "--test"];
/// The scripts by which people start an application.
const START_SCRIPTS: [&str; 3] = ["start", "dev", "serve"];

struct Script<'a> {
    node: &'a Node,
    event: String,
    job: Job,
}

impl Npm {
    pub(super) fn run_build(&self, context: &mut DriverContext) -> Result<Outcome> {
        let mut scripts = self.scripts(context, "build");
        // An Action's committed bundle is often made by a script of its own, and has to be made to be compared.
        if context.workspace.is_action() && !context.workspace.committed_output.is_empty() {
            scripts.extend(
                BUNDLE_SCRIPTS
                    .iter()
                    .map(|name| self.scripts(context, name))
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            );
        }
        // An extension's main file is made by one of these.
        if scripts.is_empty() && self.tree.nodes.iter().any(Node::is_extension) {
            scripts = EXTENSION_SCRIPTS
                .iter()
                .map(|name| self.scripts(context, name))
                .find(|it| !it.is_empty())
                .unwrap_or_default();
        }
        let jobs: Vec<Job> = scripts.into_iter().map(|script| script.job).collect();
        context.conclude(&jobs)
    }

    pub(super) fn run_tests(&self, context: &mut DriverContext) -> Result<Outcome> {
        let scripts = self.scripts(context, "test");
        let mut worst = Outcome::Empty;
        for (at, Script { node, event, job }) in scripts.iter().enumerate() {
            let finished = context.run_before(job, scripts.len() - at - 1)?;
            if event == "test" {
                worst = worse(worst, suite::account_for(context, job, &finished, hint(node, &finished)));
            } else if finished.outcome != Outcome::Passed {
                // A `pretest` or `posttest` script can fail the step, but its success is no test that passed.
                context.log.keep_output(&finished);
                worst = worse(worst, finished.outcome);
            }
        }
        Ok(worst)
    }

    /// Each script that starts the project or a workspace, after its `pre` script. An alias of another is left out.
    pub(super) fn application_scripts(&self, context: &DriverContext) -> Vec<StartScript> {
        let mut scripts: Vec<Script> = START_SCRIPTS.iter().flat_map(|name| self.scripts(context, name)).collect();
        scripts.splice(..0, self.implied_start(context));
        let (mut found, mut commands) = (Vec::new(), BTreeSet::new());
        for Script { node, event, mut job } in scripts {
            let command = npm::script(&node.manifest, &event).unwrap_or_default();
            if event.starts_with("post") || is_alias(node, command) || !commands.insert((&node.location, command)) {
                continue;
            }
            // `npx` is not to wait for a registry, nor a development server to open a browser.
            job.set("npm_command", "run-script").set("npm_config_offline", "true").set("BROWSER", "none");
            let name = if node.location.is_empty() { event.clone() } else { format!("{event} in {}", node.location) };
            found.push(StartScript { name, job, is_preparation: event.starts_with("pre") });
        }
        found
    }

    /// Without a `start` script, npm starts `server.js`.
    fn implied_start(&self, context: &DriverContext) -> Option<Script<'_>> {
        let node = self.tree.nodes.first()?;
        if npm::script(&node.manifest, "start").is_some() || !node.folder.join("server.js").is_file() {
            return None;
        }
        let mut job = self.script(context, node, "start", "node server.js");
        job.label = Label::Code(Origin::Unit(None));
        Some(Script { node, event: "start".into(), job })
    }

    /// The scripts of one name, each with its `pre` and `post` scripts.
    fn scripts(&self, context: &DriverContext, name: &str) -> Vec<Script<'_>> {
        let has_it = |node: &&Node| {
            npm::script(&node.manifest, name).is_some_and(|command| !command.contains("no test specified"))
        };
        let mut owners: Vec<&Node> = self.tree.nodes.iter().filter(|node| node.is_own()).filter(has_it).collect();
        let runs_members = |node: &&Node| {
            let command = if node.location.is_empty() { npm::script(&node.manifest, name) } else { None };
            command.is_some_and(|command| {
                command.split_whitespace().any(|word| word.contains("workspace") || MEMBER_RUNNERS.contains(&word))
            })
        };
        if owners.iter().any(runs_members) {
            owners.retain(|node| node.location.is_empty());
        }
        let is_berry = self.other.as_ref().is_some_and(|other| other.manager == Manager::Berry);
        let mut scripts = Vec::new();
        for node in owners {
            for event in ["pre", "", "post"].map(|prefix| format!("{prefix}{name}")) {
                let Some(command) = npm::script(&node.manifest, &event) else { continue };
                let mut job = self.script(context, node, &event, command);
                job.label = Label::Code(Origin::Unit(node.script_site(&event)));
                // Berry has a shell of its own, which its projects' scripts rely on.
                if is_berry {
                    job.arguments = vec!["yarn".into(), "run".into(), event.clone()];
                }
                scripts.push(Script { node, event, job });
            }
        }
        scripts
    }
}

/// Whether a command only runs another start script, which has a command of its own.
fn is_alias(node: &Node, command: &str) -> bool {
    let target = |command: &str| match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", "run", name] | ["npm" | "pnpm" | "yarn", name] => {
            START_SCRIPTS.into_iter().find(|known| *known == name)
        }
        _ => None,
    };
    let other = target(command).and_then(|name| npm::script(&node.manifest, name));
    other.is_some_and(|other| target(other).is_none())
}

fn hint(node: &Node, finished: &Finished) -> Hint {
    let starts = &finished.starts;
    match finished.outcome {
        // Such as `echo no tests`.
        Outcome::Passed if !starts.ran_program && !starts.ran_shell_script => Hint::NoTests,
        // The runner printed no summary, so it failed to load, or an earlier command of the script failed.
        Outcome::Failed(_) if names_test_runner(node) => Hint::NeverStarted,
        _ => Hint::None,
    }
}

/// Whether the `test` script names a known runner, itself or through the other scripts that it names.
fn names_test_runner(node: &Node) -> bool {
    let (mut words, mut open) = (BTreeSet::new(), vec!["test"]);
    while let Some(name) = open.pop() {
        let command = npm::script(&node.manifest, name).unwrap_or_default();
        open.extend(command.split([' ', ';', '&', '|']).filter(|word| words.insert(*word)));
    }
    TEST_RUNNERS.iter().any(|runner| words.contains(runner))
}
