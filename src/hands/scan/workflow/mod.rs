//! GitHub workflows and composite actions. `docs/workflows.md` says what each audit reports.

mod agents;
mod caches;
mod calls;
mod condition;
mod expression;
mod forks;
mod grants;
mod guards;
mod outsiders;
mod scripts;
mod secrets;
mod sources;
mod statements;
mod walk;
mod writes;

use std::collections::{BTreeSet, HashMap};

use self::calls::{Caller, OtherFiles};
pub use self::expression::EXPRESSION;
use super::reading::{Reading, static_match};
use super::tree::Tree;
use crate::common::domain::StaticMatch;
use crate::common::ecosystem::Document;
use crate::common::ecosystem::github::{is_action_file, is_workflow_file};
use crate::common::rules::RuleId;
use crate::hands::formats::github::steps;
use crate::hands::formats::{FormatError, Node};

/// How often one rule is reported in one file.
const MAX_PER_RULE: usize = 500;

struct Workflow<'a> {
    file: &'a Document,
    top: &'a Node,
    /// Empty for an action, whose caller decides. A file that is read for a caller has that one's.
    triggers: Vec<&'a str>,
    /// `None` means that the file is read by itself.
    caller: Option<&'a Caller>,
    others: &'a OtherFiles<'a>,
    /// The rule and subject of each pasted expression that has been reported.
    pasted: BTreeSet<(RuleId, String)>,
    counts: HashMap<RuleId, usize>,
    found: Vec<StaticMatch>,
}

pub fn is_one(path: &str) -> bool {
    is_action_file(path) || is_workflow_file(path)
}

/// Reads a file, and follows its calls to the tree's other workflows and actions.
pub fn read(tree: &Tree, file: &Document, reading: &mut Reading) -> Result<(), FormatError> {
    let top = &file.yaml_tree()?;
    let others = &OtherFiles::new(tree, &file.path);
    let mut workflow = Workflow::new(file, top, others);
    workflow.follow_outsiders();
    for (name, job) in workflow.jobs() {
        workflow.sent_secrets(name, job);
        workflow.conditions(name, job);
        workflow.runner(name, job);
        workflow.containers(name, job);
        workflow.app_tokens(name, job);
    }
    workflow.caches();
    workflow.permissions();
    workflow.shared_secrets();
    workflow.log_commands();
    workflow.pins();
    workflow.look_alikes();
    reading.static_matches.append(&mut workflow.found);
    match others.left_out() {
        Some(reason) => Err(FormatError::invalid(reason)),
        None => Ok(()),
    }
}

fn triggers_of(top: &Node) -> Vec<&str> {
    let on = &top["on"];
    if on.entries().next().is_some() { on.entries().map(|(name, _)| name).collect() } else { on.texts() }
}

/// An action's name without its version, in lower case.
fn action(step: &Node) -> String {
    step["uses"].text().split('@').next().unwrap_or_default().to_ascii_lowercase()
}

fn lower(node: &Node) -> String {
    node.texts().join("\n").to_ascii_lowercase()
}

impl<'a> Workflow<'a> {
    fn new(file: &'a Document, top: &'a Node, others: &'a OtherFiles<'a>) -> Self {
        Self {
            file,
            top,
            triggers: triggers_of(top),
            caller: None,
            others,
            pasted: BTreeSet::new(),
            counts: HashMap::new(),
            found: Vec::new(),
        }
    }

    /// Each with its name. An action is one job without a name.
    fn jobs(&self) -> Vec<(&'a str, &'a Node)> {
        self.top["jobs"].entries().chain([("", &self.top["runs"])]).collect()
    }

    fn report(&mut self, rule: RuleId, at: usize, subject: &str) {
        if self.has_room_for(rule) {
            *self.counts.entry(rule).or_default() += 1;
            self.found.push(static_match(rule, self.file, at).about(subject));
        }
    }

    fn report_showing(&mut self, rule: RuleId, at: usize, subject: &str, detail: String) {
        if self.has_room_for(rule) {
            *self.counts.entry(rule).or_default() += 1;
            self.found.push(static_match(rule, self.file, at).about(subject).showing(detail));
        }
    }

    fn has_room_for(&self, rule: RuleId) -> bool {
        let has_room = self.counts.get(&rule).is_none_or(|&count| count < MAX_PER_RULE);
        if !has_room {
            self.others.leave_out("it breaks one rule too often");
        }
        has_room
    }

    /// The offset of some words of a script, or of the script if YAML spells them in another way.
    fn locate(&self, script: &Node, words: &str) -> usize {
        self.file.text[script.at..].find(words).map_or(script.at, |at| script.at + at)
    }

    fn has_trigger(&self, among: &[String]) -> bool {
        among.iter().any(|name| self.triggers.contains(&&**name))
    }

    /// Whether workflows that are not known here may start it.
    fn is_callable(&self) -> bool {
        self.triggers.is_empty() || self.triggers.contains(&"workflow_call")
    }
}
