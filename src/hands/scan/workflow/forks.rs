//! A fork's code in a job that has the repository's secrets.

use super::{Workflow, action, expression, lower, steps};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;
use crate::hands::scan::flow::Analysis;

impl<'a> Workflow<'a> {
    pub(super) fn fork_code(&mut self, name: &str, job: &'a Node) {
        let steps = steps(job);
        if !self.has_trigger(&LISTS.privileged) {
            return;
        }
        let Some(at) = steps.iter().position(|step| self.checks_out_fork(job, step)) else {
            return;
        };
        let checkout = steps[at];
        // In a folder of its own, the fork's code runs only if a step goes there.
        let folder = checkout["with"]["path"].text().trim_start_matches("./").to_ascii_lowercase();
        let runs_it = |step: &Node| {
            let script = expression::blanked(step["run"].text());
            let commands: Vec<String> = Analysis::of_command(&script, &[])
                .commands
                .iter()
                .map(|words| words.join(" ").to_ascii_lowercase())
                .collect();
            let is_in = |path: &str| path.to_ascii_lowercase().trim_start_matches("./").starts_with(&folder);
            let is_there = folder == "."
                || [&step["working-directory"], &job["defaults"]["run"]["working-directory"]]
                    .iter()
                    .any(|place| is_in(place.text()))
                || commands.iter().any(|command| command.strip_prefix("cd ").is_some_and(is_in));
            let starts_it =
                |command: &String| is_there || command.split(' ').take(2).any(|word| word.contains('/') && is_in(word));
            (action(step).starts_with("./") && (folder == "." || is_in(&action(step))))
                || commands.iter().any(|command| starts_it(command) && LISTS.runs_code.is_match(command))
        };
        let is_certain = steps[at..].iter().copied().any(runs_it)
            && !self.is_guarded(job)
            && !self.with_inputs(&lower(&checkout["with"]["ref"])).contains(".outputs.");
        let line = [&checkout["with"]["ref"], &checkout["run"]]
            .into_iter()
            .find(|node| !node.is_null())
            .map_or(checkout.at, |node| node.at);
        self.report(if is_certain { RuleId::WorkflowRunsForkCode } else { RuleId::WorkflowForkCheckout }, line, name);
    }

    pub(super) fn checks_out_fork(&self, job: &'a Node, step: &'a Node) -> bool {
        let spelled_out = |value: &Node| self.with_inputs(&self.with_variables(job, step, &lower(value)));
        match &*action(step) {
            "actions/checkout" => LISTS.fork_reference.is_match(&spelled_out(&step["with"]["ref"])),
            _ => LISTS.fork_checkout.is_match(&spelled_out(&step["run"])),
        }
    }
}
