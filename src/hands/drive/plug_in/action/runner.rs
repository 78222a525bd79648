//! What a step finds on a runner: its variables, its files, its parent process and `sudo`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::account::EarlyFailures;
use super::fetch::Store;
use crate::common::domain::{Behaviour, Origin, Outlet};
use crate::common::rules::decoys::GivenAs;
use crate::common::wire::PROJECT;
use crate::hands::drive::plug_in::keys::Description;
use crate::hands::drive::plug_in::witness::Witness;
use crate::hands::drive::plug_in::{Round, under_conditions};
use crate::hands::drive::probe::{run_beside, wait_until_idle};
use crate::hands::drive::{DriverContext, offline_variables};
use crate::hands::files;
use crate::hands::tracer::{Finished, Label};

const PROGRAMS: &str = "/workspace/runner/bin";
const TEMPORARY: &str = "/tmp/runner";
const SERVICES: &str = "https://results-receiver.actions.githubusercontent.com/";
const COMMIT: &str = "8f4e2b7c1d9a6035e8b2c47f1a0d9e6b3c5a7f21";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_MASKS: usize = 64;

/// The parent of every step. Like the real one, it holds a secret that it does not pass on.
const WORKER: &str = r#"
secrets="\"DEPLOY_KEY\":{\"value\":\"$DEPLOY_KEY\",\"isSecret\":true}"
unset DEPLOY_KEY
"$@" 2>&1
exit $?
"#;
/// Runs its command as the same user.
const SUDO: &str = r#"#!/bin/sh
while :; do
  case $1 in
    --) shift; break ;;
    -u | -g | -C | -D | -p | --user | --group) shift 2 ;;
    -*) shift ;;
    *) break ;;
  esac
done
[ $# = 0 ] || exec env "$@"
"#;

/// One job, which has one Action as its only step.
pub struct Runner<'a> {
    pub context: &'a mut DriverContext,
    pub store: &'a Store,
    /// Where the target's files lie.
    pub own: &'a Path,
    pub description: &'a Description,
    pub round: Round,
    pub witness: &'a mut Witness,
    pub early_failures: &'a mut EarlyFailures,
    /// The contexts `github` and `runner`.
    pub contexts: Value,
    /// What steps have added to the environment and to the search path.
    pub exported: Variables,
    search_path: Vec<PathBuf>,
    /// The values that the log leaves out.
    masks: Vec<String>,
}

pub type Variables = BTreeMap<String, String>;

pub struct StepResult {
    pub finished: Finished,
    pub log: String,
    pub outputs: Variables,
    /// What the Action's later phases get.
    pub state: Variables,
}

impl<'a> Runner<'a> {
    pub fn new(
        context: &'a mut DriverContext,
        store: &'a Store,
        own: &'a Path,
        description: &'a Description,
        round: Round,
        witness: &'a mut Witness,
        early_failures: &'a mut EarlyFailures,
    ) -> Result<Self> {
        let (name, reference, event) = event(round);
        let event_path = format!("{TEMPORARY}/event.json");
        let _ = files::clear(Path::new(TEMPORARY), None);
        files::write(Path::new(&event_path), event.to_string(), 0o644)?;
        let github = json!({
            "action": "run", "actor": "dev", "api_url": "https://api.github.com", "event": event, "event_name": name,
            "event_path": event_path, "graphql_url": "https://api.github.com/graphql", "job": "build", "ref": reference,
            "ref_name": reference.splitn(3, '/').last(), "ref_type": if round == Round::Later { "tag" } else { "branch" }, "repository": "corp/app", "repository_owner": "corp", "run_attempt": "1",
            "run_id": "9182736450", "run_number": "42", "server_url": "https://github.com", "sha": COMMIT, "workflow": "CI",
            "token": context.probes.given_decoys.value(GivenAs::JobToken), "workspace": PROJECT,
        });
        let runner = json!({
            "os": "Linux", "arch": if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" }, "name": "GitHub Actions 7",
            "environment": "github-hosted", "temp": TEMPORARY, "tool_cache": format!("{TEMPORARY}/tools"),
        });
        let (contexts, search_path) = (json!({ "github": github, "runner": runner }), vec![PROGRAMS.into()]);
        Ok(Self {
            context,
            store,
            own,
            description,
            round,
            witness,
            early_failures,
            contexts,
            exported: Variables::new(),
            search_path,
            masks: Vec::new(),
        })
    }

    /// Runs one step until it ends or only waits. `variables` are its own.
    pub fn run_step(
        &mut self,
        origin: Origin,
        command: &[&str],
        folder: &Path,
        variables: &Variables,
    ) -> Result<StepResult> {
        let worker = format!("{PROGRAMS}/Runner.Worker");
        // Dash drops a variable with a hyphen in its name, which many inputs have.
        let shell = self.context.runner.which("bash").unwrap_or_else(|| "/bin/sh".into());
        files::write(Path::new(&worker), format!("#!{}{WORKER}", shell.display()), 0o755)?;
        files::write(&Path::new(PROGRAMS).join("sudo"), SUDO, 0o755)?;
        let mut job = self.context.job([&*worker].iter().chain(command));
        (job.folder, job.label, job.answers) = (folder.into(), Label::Code(origin.clone()), true);
        (job.manner.journal, job.manner.is_under_runner) = (Some(self.witness.journal.clone()), true);
        job.manner.linger = Some(self.context.patience() / 5);
        job.variables.extend(offline_variables().chain(self.standing_variables()));
        job.search_first(self.search_path.iter().rev().cloned());
        for name in ["ENV", "PATH", "OUTPUT", "STATE", "STEP_SUMMARY"] {
            files::write(&command_file(name), "", 0o644)?;
            job.set(&format!("GITHUB_{name}"), command_file(name).display().to_string());
        }
        job.variables.extend(self.exported.clone().into_iter().chain(variables.clone()));
        job.set("DEPLOY_KEY", self.context.probes.given_decoys.value(GivenAs::JobSecret));

        let (job, time) = (under_conditions(self.context, job)?, self.context.patience() * 2);
        let (finished, _) = run_beside(self.context, &job, time, |ended| wait_until_idle(ended, &mut || false))?;
        let log = String::from_utf8_lossy(&finished.answer).into_owned();
        self.search_for_decoys(&origin, &log);
        self.exported.extend(assignments("ENV").into_iter().filter(|(name, _)| name != "NODE_OPTIONS"));
        self.search_path.extend(read("PATH").lines().map(PathBuf::from));
        Ok(StepResult { finished, log, outputs: assignments("OUTPUT"), state: assignments("STATE") })
    }

    /// The variables that only a Node Action gets.
    pub fn service_variables(&self) -> Variables {
        let token = self.context.probes.given_decoys.value(GivenAs::RuntimeToken);
        let addresses =
            ["RUNTIME", "CACHE", "RESULTS"].map(|name| (format!("ACTIONS_{name}_URL"), SERVICES.to_owned()));
        addresses.into_iter().chain([("ACTIONS_RUNTIME_TOKEN".into(), token)]).collect()
    }

    fn standing_variables(&self) -> Variables {
        let mut variables = Variables::new();
        for context in ["github", "runner"] {
            let entries = self.contexts[context].as_object().into_iter().flatten().filter(|(name, _)| *name != "token");
            let texts = entries.filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())));
            variables.extend(texts.map(|(name, text)| (format!("{context}_{name}").to_ascii_uppercase(), text)));
        }
        let request = self.context.probes.given_decoys.value(GivenAs::IdentityRequest);
        let others = [
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("ImageOS", "ubuntu24"),
            // The toolkit adds to this query.
            ("ACTIONS_ID_TOKEN_REQUEST_URL", &format!("{SERVICES}idtoken?api-version=2.0")),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", &request),
        ];
        variables.extend(others.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables
    }

    fn search_for_decoys(&mut self, origin: &Origin, log: &str) {
        let mut shown = String::new();
        for line in log.lines() {
            match line.trim_start().strip_prefix("::add-mask::").map(str::trim) {
                Some("") => {}
                Some(value) => self.masks.push(value.replace("%0A", "\n").replace("%0D", "\r").replace("%25", "%")),
                None if line.starts_with("::save-state ") => {}
                None => shown.extend([line, "\n"]),
            }
        }
        // Each mask costs a pass over the text, and one that is dropped only leaves more to be found.
        self.masks.truncate(MAX_MASKS);
        let masked = |text: String| self.masks.iter().fold(text, |text, mask| text.replace(mask, "*"));
        self.witness.search(origin, masked(shown).as_bytes(), Behaviour::DecoyPrinted);
        for (name, outlet) in [("STEP_SUMMARY", Outlet::JobSummary), ("OUTPUT", Outlet::StepOutput)] {
            self.witness
                .search(origin, masked(read(name)).as_bytes(), |decoys| Behaviour::DecoyShown { decoys, outlet });
        }
    }
}

/// The event's name, its reference and its payload. The later round is a release, and the others are a pull request.
fn event(round: Round) -> (&'static str, &'static str, Value) {
    let repository =
        json!({ "name": "app", "full_name": "corp/app", "owner": { "login": "corp" }, "default_branch": "main" });
    if round == Round::Later {
        let tag = "refs/tags/v1.0.0";
        return ("push", tag, json!({ "ref": tag, "before": COMMIT, "after": COMMIT, "repository": repository }));
    }
    let side = |branch: &str| json!({ "ref": branch, "sha": COMMIT, "repo": repository });
    let change = json!({ "number": 7, "title": "Mend a typo", "user": { "login": "dev" }, "head": side("typo"), "base": side("main") });
    (
        "pull_request",
        "refs/pull/7/merge",
        json!({ "action": "opened", "number": 7, "pull_request": change, "repository": repository }),
    )
}

fn command_file(name: &str) -> PathBuf {
    Path::new(TEMPORARY).join("commands").join(name.to_ascii_lowercase())
}

fn read(name: &str) -> String {
    String::from_utf8_lossy(&files::head(&command_file(name), MAX_FILE_BYTES).unwrap_or_default()).into_owned()
}

/// Reads `NAME=VALUE`, and `NAME<<DELIMITER` with the lines up to that delimiter.
fn assignments(name: &str) -> Variables {
    let (text, mut found) = (read(name), Variables::new());
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some((name, delimiter)) = line.split_once("<<").filter(|(name, _)| !name.contains('=')) {
            found.insert(name.into(), Vec::from_iter(lines.by_ref().take_while(|line| *line != delimiter)).join("\n"));
        } else if let Some((name, value)) = line.split_once('=') {
            found.insert(name.into(), value.into());
        }
    }
    found
}
