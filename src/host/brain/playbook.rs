//! The built-in planner: fetch, run the hooks, build, test, probe, and have suspicious code read.

use super::Planner;
use crate::common::domain::{Action, Conditions, Fact, Failure, Outcome, Platform, Probe, Step, Trial, UnitId};

/// A hook may rewrite its package, so an import follows each. Blind calls may break anything, and come last.
const PROBES: [(Probe, Conditions); 15] = [
    (Probe::Import, Conditions::LAPTOP),
    (Probe::Hooks, Conditions::CI),
    (Probe::Import, Conditions::CI),
    (Probe::Hooks, Conditions::LATER),
    (Probe::Import, Conditions::LATER),
    (Probe::Commands, Conditions::LAPTOP),
    (Probe::Start, Conditions::LAPTOP),
    (Probe::Import, Conditions::on(Platform::Page)),
    (Probe::Import, Conditions::on(Platform::Macos)),
    (Probe::Import, Conditions::on(Platform::Windows)),
    (Probe::Hooks, Conditions::on(Platform::Macos)),
    (Probe::Hooks, Conditions::on(Platform::Windows)),
    (Probe::Calls, Conditions::LATER),
    (Probe::Calls, Conditions::on(Platform::Page)),
    // A call's use of the network is no event, so only the cell knows who has asked.
    (Probe::Calls, Conditions::LATER.with_answers()),
];

pub struct Playbook {
    /// What is left to do.
    plan: Vec<Action>,
}

impl Playbook {
    pub fn new(unit: UnitId, probes: bool, has_reader: bool) -> Self {
        let mut plan = vec![Action::Fetch(unit), Action::RunHooks(unit), Action::Build(unit), Action::Test(unit)];
        let probe = |(probe, conditions)| Action::Probe(unit, Trial { probe, conditions, package: None });
        if probes {
            plan.extend(PROBES.map(probe));
        }
        if has_reader {
            plan.push(Action::Read(unit, None));
        }
        Self { plan }
    }

    /// Adds the probes that start plug-ins, before the others. They have time of their own.
    pub fn with_plug_ins(mut self, unit: UnitId, probes: &[Probe]) -> Self {
        let start = |&probe| Action::Probe(unit, Trial { probe, conditions: Conditions::LAPTOP, package: None });
        if let Some(first) = self.plan.iter().position(|action| action.step() == Some(Step::Probes)) {
            self.plan.splice(first..first, probes.iter().map(start));
        }
        self
    }

    /// Leaves out every later step.
    pub fn until(mut self, last: Step) -> Self {
        self.plan.retain(|action| !action.step().is_some_and(|step| last.precedes(step)));
        self
    }

    /// Adds the proofs, after all else that runs.
    pub fn with_proofs(mut self, unit: UnitId) -> Self {
        let proofs = Action::Probe(unit, Trial { probe: Probe::Proofs, conditions: Conditions::LAPTOP, package: None });
        let reading = self.plan.iter().position(|action| action.step() == Some(Step::Model));
        self.plan.insert(reading.unwrap_or(self.plan.len()), proofs);
        self
    }

    /// Plans to run again, with answers, what has asked for the network in this action. A stand-in may take the place of
    /// a file that other probes need, so that comes after them, and before the calls.
    fn plan_answers(&mut self, action: Action) {
        let Some(unit) = action.unit() else { return };
        let again = match action {
            Action::Probe(_, trial) if trial.conditions.answered || trial.probe == Probe::Calls => return,
            Action::Probe(_, trial) if trial.probe.plug_in_phase().is_some() => return,
            Action::Probe(_, trial) => vec![(trial.probe, trial.conditions)],
            // A build or a test run may start hooks too.
            Action::Build(_) => vec![(Probe::Hooks, Conditions::LAPTOP), (Probe::Build, Conditions::LAPTOP)],
            Action::Test(_) => vec![(Probe::Hooks, Conditions::LAPTOP), (Probe::Tests, Conditions::LAPTOP)],
            _ => vec![(Probe::Hooks, Conditions::LAPTOP)],
        };
        for (probe, conditions) in again {
            let answered = Action::Probe(unit, Trial { probe, conditions: conditions.with_answers(), package: None });
            let is_call = |it: &Action| matches!(it, Action::Probe(_, Trial { probe: Probe::Calls, .. }));
            if let Some(calls) = self.plan.iter().position(is_call).filter(|_| !self.plan.contains(&answered)) {
                self.plan.insert(calls, answered);
            }
        }
    }
}

impl Planner for Playbook {
    async fn next(&mut self, facts: &[Fact]) -> Option<Action> {
        if let Some(&Fact::Done { action, flags, .. }) = facts.last()
            && flags.used_network
        {
            self.plan_answers(action);
        }
        let last = facts.last().and_then(|fact| match *fact {
            Fact::Done { action, outcome, .. } => Some((action, outcome)),
            Fact::Denied { action: action @ Action::Fetch(_) } => Some((action, Outcome::NotRun)),
            _ => None,
        });
        // A failed or cut-off step hides nothing: whatever can still run, runs.
        let resume_at = match last {
            Some((Action::Fetch(_), Outcome::NotRun | Outcome::Failed(Failure::Unresolved))) => None,
            Some((_, Outcome::Abandoned) | (Action::Probe(..), Outcome::NotRun)) => Some(Step::Model),
            Some((_, Outcome::NotRun)) => Some(Step::Probes),
            None if matches!(facts.last(), Some(Fact::Denied { .. })) => Some(Step::Probes),
            _ => Some(Step::Fetch),
        };
        let is_still_possible = |step: Step| resume_at.is_some_and(|first| !step.precedes(first));
        self.plan.retain(|action| action.step().is_some_and(is_still_possible));
        Some(if self.plan.is_empty() { Action::Finish } else { self.plan.remove(0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::BehaviourFlags;

    async fn steps(outcome_of: fn(Step) -> Outcome) -> Vec<Step> {
        let (mut playbook, mut facts, mut steps) = (Playbook::new(UnitId(0), true, true), Vec::new(), Vec::new());
        while let Some((action, step)) = playbook.next(&facts).await.and_then(|it| Some((it, it.step()?))) {
            facts.push(Fact::Done { action, outcome: outcome_of(step), flags: BehaviourFlags::default() });
            steps.push(step);
        }
        steps.dedup();
        steps
    }

    #[tokio::test]
    async fn a_failure_goes_on_and_an_unresolved_unit_is_left() {
        use Step::{Build, Fetch, Hooks, Model, Probes, Tests};
        assert_eq!(steps(|_| Outcome::Failed(Failure::Exit)).await, [Fetch, Hooks, Build, Tests, Probes, Model]);
        assert_eq!(steps(|_| Outcome::Failed(Failure::Unresolved)).await, [Fetch]);
        let unbuilt = |step| if step == Build { Outcome::NotRun } else { Outcome::Passed };
        assert_eq!(steps(unbuilt).await, [Fetch, Hooks, Build, Probes, Model]);
        let lost = |step| if step == Hooks { Outcome::Abandoned } else { Outcome::Passed };
        assert_eq!(steps(lost).await, [Fetch, Hooks, Model]);
    }
}
