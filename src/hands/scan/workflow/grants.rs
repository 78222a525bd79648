//! What a workflow gives its jobs: machines, tokens, secrets and switches.

use super::sources::is_pinned;
use super::{Workflow, action, expression, lower, steps};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;

/// With one of these, a token can change what the repository builds or releases.
const POWERS: [&str; 4] = ["contents", "actions", "packages", "id-token"];

impl<'a> Workflow<'a> {
    pub(super) fn runner(&mut self, name: &str, job: &'a Node) {
        let runs_on = lower(&job["runs-on"]);
        let labels = if runs_on.contains("matrix.") { lower(&job["strategy"]["matrix"]) } else { runs_on };
        let is_public = self.has_trigger(&LISTS.privileged) || self.has_trigger(&LISTS.public);
        if labels.contains("self-hosted") && is_public && !self.is_guarded(job) {
            self.report(RuleId::WorkflowSelfHostedRunner, job["runs-on"].at, name);
        }
    }

    pub(super) fn permissions(&mut self) {
        let (shared, jobs) = (&self.top["permissions"], &self.top["jobs"]);
        let is_privileged = self.has_trigger(&LISTS.privileged);
        let everything = [self.top]
            .into_iter()
            .chain(jobs.children())
            .map(|holder| &holder["permissions"])
            .find(|given| given.text() == "write-all");
        let power = POWERS.iter().map(|power| &shared[power]).find(|level| level.text() == "write");
        let inheriting = jobs.children().filter(|job| !job.has("permissions")).count();
        let excess = if is_privileged && inheriting > 1 { everything.or(power) } else { everything };
        match excess {
            Some(given) => self.report(RuleId::WorkflowExcessivePermissions, given.at, ""),
            None if is_privileged && inheriting > 0 && !self.top.has("permissions") => {
                self.report(RuleId::WorkflowDefaultPermissions, self.top["on"].at, "");
            }
            None => {}
        }
    }

    pub(super) fn shared_secrets(&mut self) {
        let dumps = |node: &&Node| {
            expression::all_in(node.text()).flat_map(expression::outcomes).any(|part| part == "tojson(secrets)")
        };
        let is_elsewhere = |job: &&Node| {
            job["secrets"].text() == "inherit"
                && !job["uses"].text().starts_with("./")
                && !is_pinned(job["uses"].text())
        };
        let inherited = self.top["jobs"].children().find(is_elsewhere).map(|job| &job["secrets"]);
        if let Some(node) = self.top.all().into_iter().find(dumps).or(inherited) {
            self.report(RuleId::WorkflowAllSecretsExposed, node.at, "");
        }
    }

    pub(super) fn app_tokens(&mut self, name: &str, job: &Node) {
        for step in steps(job).into_iter().filter(|step| action(step) == "actions/create-github-app-token") {
            let inputs = &step["with"];
            if inputs.has("owner") && !inputs.has("repositories") {
                self.report(RuleId::WorkflowBroadAppToken, inputs["owner"].at, name);
            }
            if !matches!(inputs["skip-token-revoke"].text(), "" | "false") {
                self.report(RuleId::WorkflowBroadAppToken, inputs["skip-token-revoke"].at, name);
            }
        }
    }

    /// With this switch, the runner obeys `::set-env` and `::add-path` in anything that a step prints.
    pub(super) fn log_commands(&mut self) {
        let mut holders = vec![self.top];
        for (_, job) in self.jobs() {
            holders.push(job);
            holders.extend(steps(job));
        }
        for holder in holders {
            let switch = &holder["env"]["ACTIONS_ALLOW_UNSECURE_COMMANDS"];
            if switch.text().trim().eq_ignore_ascii_case("true") {
                self.report(RuleId::WorkflowLogCommands, switch.at, "");
            }
        }
    }
}
