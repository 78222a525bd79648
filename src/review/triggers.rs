//! Starts the target's auto-run hooks. They get a cell of their own, as they would run in a fresh clone: they belong to
//! no unit, and may well delete what a unit has installed.

use std::time::Instant;

use super::intake::Taken;
use super::ledger::Ledger;
use super::session::{Exchange, GRACE, Stopped, answered, ran, stopped};
use super::supply::Supply;
use super::{Context, milliseconds};
use crate::audit::Entry;
use crate::domain::{
    Action, Asker, Conditions, Contact, Ecosystem, Fact, Finding, GapReason, Host, Inventory, Limit, Outcome, Phase,
    Scanned, Shortfall, Site, Step, TreePath, Unit, listed,
};
use crate::judge::{Case, Observed, Witnessed, judge, witness};
use crate::policy::{Gate, Permit};
use crate::wire::{Order, Ran};

/// The first hook of each file that has any.
pub fn sites(scanned: &[Scanned]) -> Vec<Site> {
    let site = |one: &Scanned| match one {
        Scanned::Trigger(file, site) => Some(Site { file: file.clone(), ..site.clone() }),
        _ => None,
    };
    scanned.iter().filter_map(site).collect()
}

pub async fn run(
    context: &Context,
    (taken, sites): (&Taken, &[Site]),
    (supply, issuers): (&mut Supply<'_>, &[(Ecosystem, Host)]),
    ledger: &mut Ledger<'_>,
) -> Vec<Finding> {
    let Some(first) = sites.first() else { return Vec::new() };
    ledger.count_triggers(0);
    if !context.policy.probes || context.request.cancel.0.is_cancelled() {
        return Vec::new();
    }
    context.progress("Starting the auto-run hooks");
    let mut exchange = Exchange { send: Some(&taken.snapshot), ..Exchange::default() };
    let result = match context.decide(&mut Gate::new(None, &context.policy, context.deadline()), Action::RunTriggers, 0)
    {
        Ok(permit) => open(context, &permit, sites, (supply, issuers), &mut exchange).await,
        Err(_) => Err((GapReason::CutOff(Limit::Time), String::new())),
    };
    let outcome = result.as_ref().map_or(Outcome::Abandoned, |ran| ran.outcome);
    let deeds = exchange.events.iter().map(|(_, event)| &event.behaviour).collect();
    context.audit.record(Entry::Result { fact: Fact::Done { action: Action::RunTriggers, outcome, deeds } });
    match result {
        Ok(ran) => {
            ledger.count_triggers(ran.probed);
            // Each of these files has at least one hook.
            if (ran.probed as usize) < sites.len() && ran.shortfalls.is_empty() {
                let files: Vec<String> = sites.iter().map(|site| site.path.printable()).collect();
                ledger.gap(None, Shortfall::new(Step::Probes, GapReason::Unaccounted, listed(&files, 20)));
            }
            ran.shortfalls.into_iter().for_each(|gap| ledger.gap(None, gap));
            let refused = |host| Contact { host, served: false, asker: Asker::Project, phase: Phase::Open };
            ledger.witness(Witnessed {
                contacts: ran.excused_hosts.into_iter().map(refused).collect(),
                ..Witnessed::default()
            });
        }
        Err((GapReason::Interrupted, _)) => {}
        Err((reason, detail)) => ledger.gap(None, Shortfall::new(Step::Probes, reason, detail)),
    }
    let observed =
        |(milliseconds, event)| Observed { phase: Phase::Open, conditions: Conditions::LAPTOP, milliseconds, event };
    let events: Vec<Observed> = exchange.events.into_iter().map(observed).collect();
    // They have no package manager, as a C project has none.
    let unit = Unit { ecosystem: Ecosystem::C, folder: TreePath::default(), site: first.clone(), covers: Vec::new() };
    let case = Case { id: None, unit: &unit, inventory: &Inventory::default(), issuers, events: &events };
    ledger.witness(witness(&case, &exchange.hooks, &exchange.served));
    judge(&case)
}

async fn open(
    context: &Context,
    permit: &Permit,
    sites: &[Site],
    (supply, issuers): (&mut Supply<'_>, &[(Ecosystem, Host)]),
    exchange: &mut Exchange<'_>,
) -> Result<Ran, Stopped> {
    let (mut session, _) = supply.furnished(&context.policy.cells.shape, issuers).await.map_err(stopped)?;
    let files = sites.iter().map(|site| site.file.clone()).collect();
    let order = Order::Open { files, milliseconds: milliseconds(permit.time()) };
    let answer = session.call(order, (Instant::now() + permit.time()).min(context.deadline()) + GRACE, exchange).await;
    session.end().await;
    answered(answer).and_then(ran)
}
