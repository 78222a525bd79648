//! Follows a job's secrets through its steps, to the hosts that they are sent to.

use std::collections::HashMap;
use std::sync::Arc;

use crate::common::domain::Host;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::{MAX_UNLISTED, Services};
use crate::common::rules::language::Language;
use crate::common::rules::workflow::LISTS;
use crate::common::rules::{RuleId, Source};
use crate::hands::formats::Node;
use crate::hands::scan::flow::{Analysis, Disclosure, Taints, Value};
use crate::hands::scan::reading::static_match;
use crate::hands::scan::workflow::{Workflow, action, expression, steps};

/// One service may want a token and a second secret for its gateway, but no service wants this many others'.
const UNRELATED_SECRETS: usize = 3;

/// The secrets that a job has named so far.
#[derive(Default)]
struct Secrets {
    /// The first word of each name that belongs to no listed service. Its place is its number among [`Services`].
    owners: Vec<String>,
}

impl<'a> Workflow<'a> {
    /// `name` is the job's.
    pub(super) fn secrets_sent_away(&mut self, name: &str, job: &'a Node) {
        let (mut analysis, mut secrets) = (Analysis::following(Arc::default()), Secrets::default());
        // What a step writes to `GITHUB_ENV` is there for the later ones.
        let mut of_job = HashMap::new();
        secrets.define(&self.top["env"], &mut of_job);
        secrets.define(&job["env"], &mut of_job);
        for step in steps(job) {
            let Some((language, script)) = self.script_of(job, step) else { continue };
            let mut variables = of_job.clone();
            secrets.define(&step["env"], &mut variables);
            let code = secrets.pasted(script.text(), &variables);
            analysis.trail.variables = variables;
            analysis.follow_script(0, language, &code);
            of_job.extend(std::mem::take(&mut analysis.trail.exported));

            let disclosures = std::mem::take(&mut analysis.trail.disclosures);
            if let Some(Disclosure { host, .. }) = disclosures.iter().find(|sent| secrets.is_foreign(sent)) {
                let found = static_match(RuleId::WorkflowSecretSentAway, self.file, script.at);
                self.found.push(found.about(&format!("{name} {host}")).showing(format!("to {host}")));
            }
        }
        if !analysis.trail.cut_short.is_empty() {
            self.others.leave_out("not all of its scripts were followed");
        }
    }

    fn script_of(&self, job: &'a Node, step: &'a Node) -> Option<(Language, &'a Node)> {
        if let Some((action, input)) = LISTS.scripts.iter().find(|(known, _)| *known == action(step)) {
            let language = if action.ends_with("github-script") { Language::JavaScript } else { Language::Shell };
            return Some((language, &step["with"][input]));
        } else if step["run"].is_null() {
            return None;
        }
        let shells = [&step["shell"], &job["defaults"]["run"]["shell"], &self.top["defaults"]["run"]["shell"]];
        let program = shells.into_iter().find_map(|shell| shell.text().split_whitespace().next());
        Some((program.and_then(Language::of_interpreter).unwrap_or(Language::Shell), &step["run"]))
    }
}

impl Secrets {
    fn define(&mut self, table: &Node, variables: &mut HashMap<String, Value>) {
        for (name, written) in table.entries() {
            let mut value = Value::with_unknown_parts(&self.pasted(written.text(), variables));
            // A secret with a name of its own may be handed over under a well-known one.
            if value.taints.services.any() && Services::of_variable(name).any() {
                value = Value::unknown(Services::of_variable(name), 1);
            }
            variables.insert(name.to_owned(), value);
        }
    }

    /// A text with the value of each expression in its place, as far as that is known.
    fn pasted(&mut self, text: &str, variables: &HashMap<String, Value>) -> String {
        let (mut pasted, mut rest) = (String::new(), text);
        for written in expression::all_in(text) {
            let Some((before, after)) = rest.split_once(written) else { break };
            let parts = expression::outcomes(written);
            let values: Vec<Value> = parts.iter().map(|part| self.value_of(part, variables)).collect();
            let value = match &values[..] {
                [only] if only.word().len() < 512 => only.clone(),
                _ => Value::unknown(Taints::from_iter(&values), 1),
            };
            pasted.extend([before, &value.word()]);
            rest = after;
        }
        pasted + rest
    }

    /// `part` is in lower case.
    fn value_of(&mut self, part: &str, variables: &HashMap<String, Value>) -> Value {
        let services = match part.split_once('.') {
            Some(("env", wanted)) => {
                let known = variables.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                return known.map(|(_, value)| value.clone()).unwrap_or_default();
            }
            Some(("github", "token")) => Services::of_variable("GITHUB_TOKEN"),
            Some(("secrets", name)) if name != "*" => self.services_of(name),
            // All secrets together are no one service's.
            _ if matches!(part, "secrets" | "secrets.*") => Services::PRIVATE_KEY,
            _ => Services::default(),
        };
        Value::unknown(services, 1)
    }

    fn services_of(&mut self, name: &str) -> Services {
        let listed = Services::of_variable(name);
        if listed.any() || !FOLLOWING.members.credential.is_match(name) {
            return listed;
        }
        let owner = name.split('_').next().unwrap_or(name);
        let known = self.owners.iter().position(|other| other == owner);
        if known.is_none() && self.owners.len() < MAX_UNLISTED {
            self.owners.push(owner.to_owned());
        }
        Services::unlisted(known.unwrap_or(self.owners.len() - 1))
    }

    fn is_foreign(&self, Disclosure { sent: taints, host }: &Disclosure) -> bool {
        let (services, numbered) = (taints.services, self.owners.iter().enumerate());
        let sent: Vec<&String> =
            numbered.filter(|&(number, _)| services.overlaps(Services::unlisted(number))).map(|(_, it)| it).collect();
        // A deployment hands an application's secrets to its platform, with that platform's own token.
        let is_platform = sent.iter().any(|owner| is_named_after(host, owner));
        let is_many = sent.len() >= UNRELATED_SECRETS && !services.has_owner_of(host) && !taints.has(Source::Presented);
        !is_platform && (taints.is_foreign_to(host) || is_many)
    }
}

fn is_named_after(host: &Host, owner: &str) -> bool {
    let registered = host.domain().split('.').next().unwrap_or_default();
    owner.len() >= 3 && !FOLLOWING.members.no_owner.is_match(owner) && registered.contains(owner)
}
