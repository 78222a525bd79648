//! The built-in planner: for each unit in turn, fetch, run the hooks, build and test.

use super::Planner;
use crate::domain::{Action, Fact, Failure, Outcome, UnitId};

pub struct Playbook;

impl Planner for Playbook {
    fn next(&mut self, facts: &[Fact]) -> Action {
        let last = facts.iter().rev().find_map(|fact| match *fact {
            Fact::Done { action, outcome, .. } => Some((action, outcome)),
            Fact::Denied { action } => Some((action, Outcome::NotRun)),
            Fact::Unit { .. } => None,
        });
        let after = |done: Option<UnitId>| {
            let unit = |fact: &Fact| if let Fact::Unit { unit, .. } = *fact { Some(unit) } else { None };
            facts.iter().filter_map(unit).find(|&unit| Some(unit) > done).map_or(Action::Finish, Action::Fetch)
        };
        match last {
            None => after(None),
            Some((action, Outcome::NotRun | Outcome::Abandoned | Outcome::Failed(Failure::Unresolved))) => {
                match action.work() {
                    Some((unit, _)) => after(Some(unit)),
                    None => Action::Finish,
                }
            }
            // A failed or cut-off step hides nothing: whatever can still run, runs.
            Some((Action::Fetch(unit), _)) => Action::RunHooks(unit),
            Some((Action::RunHooks(unit), _)) => Action::Build(unit),
            Some((Action::Build(unit), _)) => Action::Test(unit),
            Some((Action::Test(unit), _)) => after(Some(unit)),
            Some((Action::Finish, _)) => Action::Finish,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Ecosystem;

    #[test]
    fn a_failure_goes_on_and_an_unresolved_unit_is_left() {
        let [first, second] = [0, 1].map(UnitId);
        let mut facts = [first, second].map(|unit| Fact::Unit { unit, ecosystem: Ecosystem::Npm }).to_vec();
        let mut plan = Vec::new();
        while let action @ (Action::Fetch(_) | Action::RunHooks(_) | Action::Build(_) | Action::Test(_)) =
            Playbook.next(&facts)
        {
            let failure = if action == Action::Fetch(first) { Failure::Unresolved } else { Failure::Exit };
            facts.push(Fact::Done { action, outcome: Outcome::Failed(failure), hooks: 0, findings: 0 });
            plan.push(action);
        }
        use Action::{Build, Fetch, RunHooks, Test};
        assert_eq!(plan, [Fetch(first), Fetch(second), RunHooks(second), Build(second), Test(second)]);
    }
}
