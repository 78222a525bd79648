//! Walks through the jobs in the order in which they run, and carries an outsider's text from step to step.

use std::collections::{BTreeSet, HashMap};

use super::guards::{self, OpenTriggers};
use super::outsiders::{ForeignFiles, OutsideText, Scope};
use super::scripts::scripts_of;
use super::writes::{self, Channel, Write};
use super::{Workflow, action, lower, steps};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;

/// A step, or a job that calls a workflow, with what is known when it starts.
pub struct Step<'a> {
    pub job_name: &'a str,
    pub job: &'a Node,
    pub node: &'a Node,
    pub scope: Scope,
    pub open: OpenTriggers,
}

/// What a job, a called workflow or an action leaves for those that come after it.
#[derive(Default)]
pub struct Outcome {
    pub outputs: Vec<(String, OutsideText)>,
    /// The variables that are set when it ends. Only an action shares them with its caller.
    pub variables: Vec<(String, OutsideText)>,
    pub open: OpenTriggers,
}

impl<'a> Workflow<'a> {
    /// Runs the audits that depend on what an outsider can start and write.
    pub(super) fn follow_outsiders(&mut self) -> Outcome {
        let (mut shared, open) = (self.first_scope(), self.open_triggers());
        shared.set_variables(self.top);
        let mut finished: HashMap<String, Outcome> = HashMap::new();
        for (name, job) in self.jobs_in_order() {
            let mut start =
                Step { job_name: name, job, node: job, scope: self.others.hand_on(&shared), open: open.clone() };
            let ignores_needs = guards::ignores_needs(job);
            for needed in job["needs"].texts() {
                let Some(outcome) = finished.get(&needed.to_ascii_lowercase()) else { continue };
                set_outputs(&mut start.scope, &format!("needs.{needed}"), &outcome.outputs);
                if !ignores_needs {
                    start.open.keep_shared_with(&outcome.open);
                }
            }
            start.open = start.open.past(job);
            set_matrix(&mut start.scope, "matrix", &job["strategy"]["matrix"]);
            start.scope.set_variables(job);
            let outcome = if job.has("uses") { self.call(&start) } else { self.run_steps(start) };
            finished.insert(name.to_ascii_lowercase(), outcome);
            self.fork_code(name, job);
        }
        if !self.top["runs"].is_null() {
            return finished.remove("").unwrap_or_default();
        }
        for (name, outcome) in &finished {
            set_outputs(&mut shared, &format!("jobs.{name}"), &outcome.outputs);
        }
        let mut open = open;
        for outcome in finished.values() {
            open.keep_shared_with(&outcome.open);
        }
        Outcome { outputs: outputs(&shared, &self.top["on"]["workflow_call"]), variables: Vec::new(), open }
    }

    /// Each job after those that it needs. A circle, which GitHub refuses, is cut somewhere.
    pub(super) fn jobs_in_order(&self) -> Vec<(&'a str, &'a Node)> {
        let jobs = self.jobs();
        let places: HashMap<String, usize> =
            jobs.iter().enumerate().map(|(place, (name, _))| (name.to_ascii_lowercase(), place)).collect();
        let (mut ordered, mut entered, mut placed) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut waiting: Vec<usize> = (0..jobs.len()).rev().collect();
        while let Some(place) = waiting.pop() {
            if entered.insert(place) {
                waiting.push(place);
                let needed = jobs[place].1["needs"].texts().into_iter();
                let needed = needed.filter_map(|name| places.get(&name.to_ascii_lowercase()));
                waiting.extend(needed.filter(|other| !entered.contains(*other)));
            } else if placed.insert(place) {
                ordered.push(jobs[place]);
            }
        }
        ordered
    }

    fn first_scope(&self) -> Scope {
        match self.caller {
            Some(caller) => caller.scope.clone(),
            None if self.is_callable() => Scope::default(),
            None => Scope::new(self.triggers.iter().map(|&trigger| trigger.to_owned()).collect()),
        }
    }

    fn run_steps(&mut self, start: Step<'a>) -> Outcome {
        let Step { job_name, job, mut scope, mut open, .. } = start;
        for node in steps(job) {
            let mut step = Step { job_name, job, node, scope: self.others.hand_on(&scope), open: open.past(node) };
            step.scope.set_variables(node);
            let is_injected = self.pasted_expressions(&step);
            self.agents(&step);
            self.note_foreign_files(&step, &mut scope);
            if !self.run_local_action(&step, &mut scope, &mut open) {
                note_unknown_outputs(&step, &mut scope);
            }
            for script in scripts_of(node) {
                for write in writes::in_script(script.text(), &step.scope) {
                    // A script with an injection can write whatever it likes.
                    if !is_injected {
                        self.judge_write(&step, script, &write);
                    }
                    note_write(node, write, &mut scope);
                }
            }
            open.note_step(node);
            if step.scope.is_overfull || scope.is_overfull {
                self.others.leave_out("it passes too many values on");
            }
        }
        let declares_outputs = if job_name.is_empty() { self.top } else { job };
        Outcome { outputs: outputs(&scope, declares_outputs), variables: scope.below("env"), open }
    }

    /// Returns whether the step is a call of an action in the tree.
    fn run_local_action(&mut self, step: &Step<'a>, scope: &mut Scope, open: &mut OpenTriggers) -> bool {
        if self.others.path_of(step.node["uses"].text()).is_none() {
            return false;
        }
        let outcome = self.call(step);
        set_outputs(scope, &format!("steps.{}", step.node["id"].text()), &outcome.outputs);
        for (name, text) in outcome.variables {
            let name = format!("env.{name}");
            if step.scope.value(&name).is_none() {
                scope.add(&name, text);
            }
        }
        if !step.node.has("if") {
            open.keep_shared_with(&outcome.open);
        }
        true
    }

    fn note_foreign_files(&self, step: &Step<'a>, scope: &mut Scope) {
        let node = step.node;
        let folder = node["with"]["path"].text().rsplit("}}").next().unwrap_or_default();
        let folder = folder.trim_matches(['.', '/']).to_ascii_lowercase();
        if self.triggers.contains(&"workflow_run") && LISTS.artifact_download.is_match(&spelled_out(node)) {
            let fetched = OutsideText::fetched("an artifact of the run that started this one");
            let text = OutsideText { triggers: vec!["workflow_run"], is_certain: true, ..fetched };
            scope.foreign_files = Some(ForeignFiles { text, folder });
        } else if self.has_trigger(&LISTS.privileged) && self.checks_out_fork(step.job, node) {
            scope.foreign_files = Some(ForeignFiles { text: OutsideText::fetched("a file of the fork"), folder });
        } else if action(node) == "actions/checkout" {
            scope.has_checkout = true;
        }
    }

    /// Whoever adds a line to `GITHUB_ENV` or `GITHUB_PATH` decides what the later steps run.
    fn judge_write(&mut self, step: &Step<'a>, script: &Node, write: &Write) {
        let Some(text) = &write.text else { return };
        let file = match write.channel {
            Channel::Variable if !write.is_fenced => "GITHUB_ENV",
            Channel::Path => "GITHUB_PATH",
            _ => return,
        };
        if !self.has_trigger(&LISTS.privileged) {
            return;
        }
        let mut open = step.open.clone();
        open.keep_privileged();
        let chooses_the_line = text.has_lines || write.name.is_none();
        let rule = if text.is_certain && chooses_the_line && text.is_written_under(&open) {
            RuleId::WorkflowEnvironmentInjection
        } else {
            RuleId::WorkflowPossibleEnvironmentInjection
        };
        if !self.has_room_for(rule) {
            return;
        }
        let (at, subject) = (self.locate(script, &write.line), format!("{} {file}", step.job_name));
        self.report_showing(rule, at, &subject, format!("from {}", text.origin));
    }
}

/// A step in lower case: its action, its script, and a line `name: value` for each input and variable.
pub fn spelled_out(step: &Node) -> String {
    let mut lines = vec![action(step), lower(&step["run"])];
    for (name, value) in step["with"].entries().chain(step["env"].entries()) {
        lines.push(format!("{}: {}", name.to_ascii_lowercase(), lower(value)));
    }
    lines.join("\n") + "\n"
}

/// A step that is handed an outsider's text, or is known to fetch some, may pass it on in any output.
fn note_unknown_outputs(step: &Step, scope: &mut Scope) {
    let Step { node, .. } = step;
    if !node.has("id") {
        return;
    }
    let outputs = format!("steps.{}.outputs", node["id"].text());
    let handed = [&node["env"], &node["with"]].into_iter().filter_map(|values| step.scope.text_in(values));
    if let Some(text) = OutsideText::worst(handed) {
        scope.set(&outputs, Some(text.uncertain()));
        for name in &LISTS.harmless_outputs {
            scope.set(&format!("{outputs}.{name}"), None);
        }
    }
    let action = action(node);
    for source in LISTS.source.iter().filter(|source| source.action == action) {
        for name in &source.outputs {
            scope.set(&format!("{outputs}.{name}"), Some(OutsideText::fetched(&source.gives)));
        }
    }
}

fn note_write(step: &Node, write: Write, scope: &mut Scope) {
    let whole = match &write.channel {
        Channel::Variable => "env".to_owned(),
        Channel::Output => format!("steps.{}.outputs", step["id"].text()),
        Channel::File(name) => {
            if let Some(text) = write.text {
                scope.add_file(name, text);
            }
            return;
        }
        Channel::Path => return,
    };
    match (write.name, write.text) {
        (Some(name), Some(text)) => scope.add(&format!("{whole}.{name}"), text),
        (None, Some(text)) if write.channel == Channel::Output => scope.add(&whole, text),
        (Some(name), None) if write.is_constant => scope.clear_unless_set(&format!("{whole}.{name}")),
        _ => {}
    }
}

fn set_outputs(scope: &mut Scope, owner: &str, outputs: &[(String, OutsideText)]) {
    for (name, text) in outputs {
        scope.set(&format!("{owner}.outputs.{name}"), Some(text.clone()));
    }
}

/// The `outputs` of a job, an action or a `workflow_call` that hold an outsider's text.
fn outputs(scope: &Scope, holder: &Node) -> Vec<(String, OutsideText)> {
    let text_of = |(name, output): (&str, &Node)| {
        let value = if output.has("value") { &output["value"] } else { output };
        Some((name.to_owned(), scope.text_in(value)?))
    };
    holder["outputs"].entries().filter_map(text_of).collect()
}

/// A list's items are the values that one name takes in turn.
fn set_matrix(scope: &mut Scope, name: &str, node: &Node) {
    for item in node.items() {
        set_matrix(scope, name, item);
    }
    for (key, value) in node.entries() {
        match (name, key) {
            ("matrix", "exclude") => {}
            ("matrix", "include") => set_matrix(scope, name, value),
            _ => set_matrix(scope, &format!("{name}.{key}"), value),
        }
    }
    if !node.text().is_empty()
        && let Some(text) = scope.text_in(node)
    {
        scope.add(name, text);
    }
}
