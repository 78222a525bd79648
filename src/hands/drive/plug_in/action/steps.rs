//! Takes an Action through its phases and its steps. Every step runs, whatever its `if` says and whatever came before
//! it, since a condition is the easiest place to hide one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::account::Step;
use super::expression::{filled, filled_or, holds};
use super::fetch::Action;
use super::runner::{Runner, Variables};
use crate::common::domain::GapReason;
use crate::common::wire::PROJECT;
use crate::hands::drive::plug_in::Round;
use crate::hands::drive::probe::WORD;
use crate::hands::files;
use crate::hands::formats::Node;
use crate::hands::formats::github::steps;

/// As on GitHub.
const MAX_NESTING: usize = 10;
const MAX_STEPS: usize = 200;

/// One use of an Action.
#[derive(Clone)]
pub struct Use<'a> {
    pub action: &'a Action,
    inputs: Variables,
    /// Those of the steps that led to it, and then its saved state.
    variables: Variables,
    /// The names of those steps.
    pub trail: String,
    depth: usize,
}

/// What is still to come in a job.
struct Pending<'a> {
    posts: Vec<Use<'a>>,
    steps_left: usize,
}

impl<'a> Runner<'a> {
    pub fn run_job(mut self, action: &'a Action) -> Result<()> {
        let given = self.sample_inputs(action);
        let mut pending = Pending { posts: Vec::new(), steps_left: MAX_STEPS };
        let first = Use { action, inputs: given, variables: Variables::new(), trail: String::new(), depth: 0 };
        self.run_action(first, &mut pending)?;
        while let Some(mut one) = pending.posts.pop() {
            self.run_phase(&mut one, "post")?;
        }
        Ok(())
    }

    /// Gives the Action's outputs.
    fn run_action(&mut self, mut one: Use<'a>, pending: &mut Pending<'a>) -> Result<Variables> {
        for (name, input) in one.action.top["inputs"].entries() {
            one.inputs
                .entry(name.to_ascii_lowercase())
                .or_insert_with(|| filled(input["default"].text(), &self.contexts));
        }
        match one.action.top["runs"]["using"].text().to_ascii_lowercase() {
            kind if kind == "composite" => self.run_composite(&one, pending),
            kind if kind.starts_with("node") => {
                self.run_phase(&mut one, "pre")?;
                let outputs = self.run_phase(&mut one, "main")?;
                pending.posts.push(one);
                Ok(outputs)
            }
            kind => {
                self.leave_out(&one, &kind, GapReason::UnsupportedAction, "");
                Ok(Variables::new())
            }
        }
    }

    fn run_phase(&mut self, one: &mut Use, phase: &str) -> Result<Variables> {
        let script = &one.action.top["runs"][phase];
        if script.is_null() {
            return Ok(Variables::new());
        }
        let Some(node) = self.context.runner.which("node") else {
            self.leave_out(one, phase, GapReason::MissingToolchain, "Node");
            return Ok(Variables::new());
        };
        let mut variables = self.service_variables();
        variables.extend(self.variables_of(one));
        let as_variable = |name: &String| format!("INPUT_{}", name.replace(' ', "_").to_ascii_uppercase());
        variables.extend(one.inputs.iter().map(|(name, value)| (as_variable(name), value.clone())));
        let file = one.action.folder(self.own).join(script.text());
        let command = [node.to_string_lossy(), file.to_string_lossy()];
        let step = Step {
            name: phase,
            origin: one.action.origin(script.at),
            folder: Path::new(PROJECT),
            variables,
            is_due: true,
        };
        let result = self.run_and_enter(one, step, &[&command[0], &command[1]])?;
        one.variables.extend(result.state.into_iter().map(|(name, value)| (format!("STATE_{name}"), value)));
        Ok(result.outputs)
    }

    fn run_composite(&mut self, one: &Use<'a>, pending: &mut Pending<'a>) -> Result<Variables> {
        let mut contexts = self.contexts.clone();
        contexts["inputs"] = json!(one.inputs);
        contexts["github"]["action_path"] = one.action.folder(self.own).to_string_lossy().into();
        for (number, step) in (1..).zip(steps(&one.action.top["runs"])) {
            let title = ["name", "id", "uses"].into_iter().map(|key| step[key].text()).find(|text| !text.is_empty());
            let name = format!("{number}. {}", title.unwrap_or("run"));
            if pending.steps_left == 0 || one.depth >= MAX_NESTING {
                self.leave_out(one, &name, GapReason::Oversized, "");
                break;
            }
            pending.steps_left -= 1;
            let mut variables = self.variables_of(one);
            contexts["env"] = json!(BTreeMap::from_iter(self.exported.iter().chain(&variables)));
            let blank = blank_for(step, &contexts);
            for (name, value) in all_filled(&step["env"], &contexts, blank) {
                contexts["env"][&name] = value.clone().into();
                variables.insert(name, value);
            }
            let outputs = match self.store.used(step["uses"].text()) {
                Some(action) => {
                    let inputs = all_filled(&step["with"], &contexts, blank)
                        .map(|(name, value)| (name.to_ascii_lowercase(), value));
                    let trail = format!("{}{name}: ", one.trail);
                    self.run_action(
                        Use { action, inputs: inputs.collect(), variables, trail, depth: one.depth + 1 },
                        pending,
                    )?
                }
                None if step.has("run") => self.run_script(one, &name, step, variables, &contexts)?,
                // The host names each Action that was listed and not fetched.
                None if step["uses"].text().contains('@') && !step["uses"].text().starts_with("docker:") => {
                    self.witness.operation(&format!("{}{name}", one.trail));
                    continue;
                }
                None => {
                    self.leave_out(one, &name, GapReason::UnsupportedAction, "");
                    continue;
                }
            };
            contexts["steps"][step["id"].text()] =
                json!({ "outputs": outputs, "outcome": "success", "conclusion": "success" });
        }
        let outputs = one.action.top["outputs"].entries();
        Ok(outputs.map(|(name, output)| (name.to_owned(), filled(output["value"].text(), &contexts))).collect())
    }

    fn run_script(
        &mut self,
        one: &Use,
        name: &str,
        step: &Node,
        variables: Variables,
        contexts: &Value,
    ) -> Result<Variables> {
        let script = self.contexts["runner"]["temp"].as_str().unwrap_or_default().to_owned() + "/step";
        files::write(Path::new(&script), filled_or(step["run"].text(), contexts, blank_for(step, contexts)), 0o755)?;
        let shell = filled(step["shell"].text(), contexts);
        // Without `-e`, a script goes on after a download that the cell has refused.
        let options = if self.round == Round::Later { "" } else { "-e" };
        let template = match shell.trim() {
            "bash" | "" => format!("bash --noprofile --norc {options} -o pipefail {{0}}"),
            "sh" => format!("sh {options} {{0}}"),
            "python" => "python3 {0}".into(),
            other if other.contains("{0}") => other.into(),
            other => format!("{other} {{0}}"),
        };
        let template = template.replace("{0}", &script);
        let command = Vec::from_iter(template.split_whitespace());
        if self.context.runner.which(command[0]).is_none() && !Path::new(command[0]).is_file() {
            self.leave_out(one, name, GapReason::UnsupportedAction, command[0]);
            return Ok(Variables::new());
        }
        let folder = Path::new(PROJECT).join(filled(step["working-directory"].text(), contexts));
        let folder = if folder.is_dir() { &folder } else { Path::new(PROJECT) };
        let is_due = holds(step["if"].text(), contexts);
        let step = Step { name, origin: one.action.origin(step["run"].at), folder, variables, is_due };
        Ok(self.run_and_enter(one, step, &command)?.outputs)
    }

    fn variables_of(&self, one: &Use) -> Variables {
        let mut variables = one.variables.clone();
        variables.insert("GITHUB_ACTION_PATH".into(), one.action.folder(self.own).display().to_string());
        if let Some(package) = &one.action.package {
            variables.insert("GITHUB_ACTION_REPOSITORY".into(), package.name.to_string());
            variables.extend(package.spelled_version().map(|revision| ("GITHUB_ACTION_REF".into(), revision)));
        }
        variables
    }
}

/// What stands for an empty value. A step's `if` may be all that keeps it from working on an empty path.
fn blank_for(step: &Node, contexts: &Value) -> &'static str {
    if holds(step["if"].text(), contexts) { "" } else { &WORD }
}

fn all_filled(table: &Node, contexts: &Value, blank: &str) -> impl Iterator<Item = (String, String)> + use<> {
    Vec::from_iter(table.entries().map(|(name, value)| (name.to_owned(), filled_or(value.text(), contexts, blank))))
        .into_iter()
}
