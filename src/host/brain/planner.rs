//! The model planner. It spends what the playbook has left on deeper probes of single packages.

use std::time::Instant;

use serde_json::{Value, json};

use super::brief::PROFILES;
use super::model::{Model, closed_object, word};
use super::provider::Question;
use super::{Planner, Purpose, brief};
use crate::common::domain::{Action, Ecosystem, Fact, GapReason, PackageRef, Probe, Trial, UnitId, listed};

/// For one unit. An invalid or repeated choice counts.
const MAX_CHOICES: usize = 8;
const TEMPLATE: &str = "You plan the last steps of a security review of a project and its dependencies. \
They run in a sandbox that holds fake credentials. A fixed playbook has built, tested and briefly probed all of them. \
You are given facts, one on each line; a later line about a package replaces an earlier one. \
Choose the one next action that is most likely to reveal hidden malicious behaviour, or finish.

Answer with one JSON object: {\"action\": ..., \"package\": ..., \"profile\": ...}
action is one of:
- import: load every entry point of the package, alone
- calls: call its exports, constructors and methods with many kinds of arguments
- commands: run its commands with --help
- hooks: run its install or build hooks again
- read: have another model read its code
- finish: nothing more is worth trying
import, calls and commands work only in the {loadable} ecosystems.
package is the number of a listed package.
profile is laptop, ci, laptop-later or ci-later. ci sets the variables of CI services, and later moves the clock ahead.
An action that is already done or refused will be refused.";

static INSTRUCTIONS: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
    let loadable = Vec::from_iter(Ecosystem::all().filter(|it| it.facts().is_loadable).map(Ecosystem::as_str));
    TEMPLATE.replace("{loadable}", &listed(&loadable, loadable.len()))
});

pub struct ModelPlanner<'a> {
    model: &'a Model,
    unit: UnitId,
    deadline: Instant,
    choices: usize,
}

impl<'a> ModelPlanner<'a> {
    pub fn new(model: &'a Model, unit: UnitId, deadline: Instant) -> Self {
        Self { model, unit, deadline, choices: 0 }
    }
}

impl Planner for ModelPlanner<'_> {
    async fn next(&mut self, facts: &[Fact]) -> Option<Action> {
        self.choices += 1;
        if self.choices > MAX_CHOICES {
            return Some(Action::Finish);
        }
        let can_load =
            facts.iter().any(|fact| matches!(fact, Fact::Unit { ecosystem, .. } if ecosystem.facts().is_loadable));
        let actions = &["import", "calls", "commands", "hooks", "read", "finish"][if can_load { 0 } else { 3 }..];
        let schema = closed_object(json!({
            "action": { "type": "string", "enum": actions },
            "package": { "type": "integer" },
            "profile": { "type": "string", "enum": PROFILES.map(|(name, _)| name) },
        }));

        let question = Question {
            purpose: Purpose::Plan,
            schema: ("plan", schema),
            instructions: &INSTRUCTIONS,
            text: brief(facts),
        };
        match self.model.ask(&question, self.deadline, |answer| action(self.unit, answer)).await {
            Ok(action) => Some(action),
            Err(GapReason::Malformed) => None,
            Err(_) => Some(Action::Finish),
        }
    }
}

fn action(unit: UnitId, answer: &Value) -> Option<Action> {
    let package = || Some(PackageRef(answer["package"].as_u64()?.try_into().ok()?));
    Some(match &*word(&answer["action"])? {
        "finish" => Action::Finish,
        "read" => Action::Read(unit, Some(package()?)),
        probe => {
            let profile = word(&answer["profile"])?;
            let conditions = PROFILES.iter().find(|(name, _)| *name == profile)?.1;
            let is_offered = |probe: &Probe| *probe != Probe::Proofs && probe.plug_in_phase().is_none();
            let probe = probe.parse().ok().filter(is_offered)?;
            Action::Probe(unit, Trial { probe, conditions, package: Some(package()?) })
        }
    })
}
