//! GitHub workflows and composite actions.

mod expression;
mod scripts;
mod secrets;

use std::collections::BTreeSet;

use super::flow::Analysis;
use crate::common::domain::{CommitId, StaticMatch, listed};
use crate::common::ecosystem::{Document, split};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::{FormatError, Node};
use crate::hands::scan::reading::static_match;

/// With one of these, a token can change what the repository builds or releases.
const POWERS: [&str; 4] = ["contents", "actions", "packages", "id-token"];

struct Workflow<'a> {
    file: &'a Document,
    top: &'a Node,
    /// Empty for an action, whose caller decides.
    triggers: Vec<&'a str>,
    found: Vec<StaticMatch>,
}

pub fn is_one(path: &str) -> bool {
    let (folder, name) = split(path);
    let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
    matches!(name, "action.yml" | "action.yaml") || (is_yaml && format!("/{folder}").ends_with("/.github/workflows"))
}

pub fn read(file: &Document) -> Result<Vec<StaticMatch>, FormatError> {
    let top = &file.yaml_tree()?;
    let on = &top["on"];
    let triggers =
        if on.entries().next().is_some() { on.entries().map(|(name, _)| name).collect() } else { on.texts() };
    let mut workflow = Workflow { file, top, triggers, found: Vec::new() };
    for (name, job) in top["jobs"].entries().chain([("", &top["runs"])]) {
        workflow.scripts(name, job);
        workflow.fork_code(name, job);
        workflow.runner(name, job);
        workflow.caches(name, job);
    }
    workflow.permissions();
    workflow.shared_secrets();
    workflow.pins();
    Ok(workflow.found)
}

/// An action's name without its version, in lower case.
fn action(step: &Node) -> String {
    step["uses"].text().split('@').next().unwrap_or_default().to_ascii_lowercase()
}

fn is_guard(condition: &str) -> bool {
    (*LISTS.guard).is_match(&LISTS.no_guard.replace_all(condition.as_bytes(), &b""[..]))
}

fn lower(node: &Node) -> String {
    node.texts().join("\n").to_ascii_lowercase()
}

impl<'a> Workflow<'a> {
    fn report(&mut self, rule: RuleId, at: usize, subject: &str) {
        self.found.push(static_match(rule, self.file, at).about(subject));
    }

    fn has_trigger(&self, among: &[String]) -> bool {
        among.iter().any(|name| self.triggers.contains(&&**name))
    }

    /// Whether a condition, an approval or an earlier job's check may keep outsiders from a job.
    fn is_guarded(&self, job: &'a Node) -> bool {
        let needed = job["needs"].texts().into_iter().map(|name| &self.top["jobs"][name]);
        let checks = |job: &Node| {
            let steps =
                job["steps"].items().iter().flat_map(|step| [&step["if"], &step["uses"], &step["with"]["script"]]);
            job.has("environment") || steps.chain([&job["if"]]).any(|condition| is_guard(&lower(condition)))
        };
        let on = &self.top["on"];
        let is_by_label =
            on["pull_request_target"]["types"].texts() == ["labeled"] || on["workflow_run"].has("branches");
        is_by_label || needed.chain([job]).any(checks)
    }

    fn fork_code(&mut self, name: &str, job: &'a Node) {
        let steps = job["steps"].items();
        let names_fork = |step: &'a Node, value: &Node| {
            LISTS.fork_reference.is_match(&self.with_variables(job, step, &lower(value)))
        };
        let checks_out = |step: &&'a Node| match &*action(step) {
            "actions/checkout" => names_fork(step, &step["with"]["ref"]),
            _ => LISTS.fork_checkout.is_match(&self.with_variables(job, step, &lower(&step["run"]))),
        };
        if !self.has_trigger(&LISTS.privileged) {
            return;
        }
        let Some(at) = steps.iter().position(|step| checks_out(&step)) else {
            return;
        };
        let checkout = &steps[at];
        // In a folder of its own, the fork's code runs only if a step goes there.
        let folder = checkout["with"]["path"].text().trim_start_matches("./").to_ascii_lowercase();
        let runs_it = |step: &Node| {
            let script = expression::all_in(step["run"].text())
                .take(256)
                .fold(step["run"].text().to_owned(), |script, written| script.replacen(written, "x", 1));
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
        let is_certain = steps[at..].iter().any(runs_it)
            && !self.is_guarded(job)
            && !lower(&checkout["with"]["ref"]).contains(".outputs.");
        let line = [&checkout["with"]["ref"], &checkout["run"]]
            .into_iter()
            .find(|node| !node.is_null())
            .map_or(checkout.at, |node| node.at);
        self.report(if is_certain { RuleId::WorkflowRunsForkCode } else { RuleId::WorkflowForkCheckout }, line, name);
    }

    fn runner(&mut self, name: &str, job: &'a Node) {
        let runs_on = lower(&job["runs-on"]);
        let labels = if runs_on.contains("matrix.") { lower(&job["strategy"]["matrix"]) } else { runs_on };
        let is_public = self.has_trigger(&LISTS.privileged) || self.has_trigger(&LISTS.public);
        if labels.contains("self-hosted") && is_public && !self.is_guarded(job) {
            self.report(RuleId::WorkflowSelfHostedRunner, job["runs-on"].at, name);
        }
    }

    /// Any run on the default branch can write a cache that a release then trusts.
    fn caches(&mut self, name: &str, job: &Node) {
        let restores = |step: &&Node| match &*action(step) {
            "actions/cache" | "actions/cache/restore" | "swatinem/rust-cache" => {
                step["with"]["lookup-only"].text() != "true"
            }
            setup if setup.contains("/setup-") => ["cache", "enable-cache", "bundler-cache"].iter().any(|key| {
                let value = step["with"][key].text();
                !matches!(value, "" | "false") && !value.contains("${{")
            }),
            _ => false,
        };
        let steps = job["steps"].items();
        let publishes = |step: &Node| {
            let text = [action(step), lower(&step["run"])].join("\n");
            LISTS.publishes.is_match(&text) && !text.contains("--dry-run")
        };
        if let Some(step) = steps.iter().find(restores)
            && steps.iter().any(publishes)
        {
            self.report(RuleId::WorkflowCachePoisoning, step.at, name);
        }
    }

    fn permissions(&mut self) {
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

    fn shared_secrets(&mut self) {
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

    fn pins(&mut self) {
        let jobs = self.top["jobs"].children().chain([&self.top["runs"]]);
        let used = jobs.flat_map(|job| job["steps"].items().iter().chain([job])).map(|step| &step["uses"]);
        let loose: Vec<&Node> = used
            .filter(|uses| !uses.is_null() && !uses.text().starts_with(['.', '$']) && !is_pinned(uses.text()))
            .collect();
        if let Some(first) = loose.first() {
            let names = Vec::from_iter(loose.iter().map(|uses| uses.text()).collect::<BTreeSet<_>>());
            self.found
                .push(static_match(RuleId::WorkflowUnpinnedAction, self.file, first.at).showing(listed(&names, 12)));
        }
    }
}

fn is_pinned(uses: &str) -> bool {
    uses.rsplit_once('@').is_some_and(|(_, version)| CommitId::parse(version.trim_start_matches("sha256:")).is_some())
}
