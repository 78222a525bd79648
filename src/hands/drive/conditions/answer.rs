//! Runs whatever has asked for the network again, alone, while the sink answers with stand-ins.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::{hints, originals, sources};
use crate::common::domain::{Conditions, GapReason, Host, Limit, Origin, Outcome, Owner, Probe, Step};
use crate::common::wire::{Aim, Task};
use crate::hands::drive::{Driver, DriverContext, probe};
use crate::hands::sink::{Form, Hints};

/// How many of an asker's files are read for hints.
const MAX_FILES: usize = 400;

type HostsByOwner = BTreeMap<Owner, BTreeSet<Host>>;

/// Who has asked for which host, and by which probe they can be made to ask again.
#[derive(Default)]
pub struct Askers {
    waiting: HashMap<(Probe, Conditions), HostsByOwner>,
    /// These have had every form of reply, so under further conditions they get only the first.
    served: HashSet<(Probe, Owner, Host)>,
}

impl Askers {
    pub fn note(&mut self, task: &Task, asked: &HashSet<(Origin, Host)>) {
        // Of many packages in one process, the one that was then seen to ask alone is the asker.
        let is_exact = |origin: &Origin| matches!(origin, Origin::Package(_));
        let explained: HashSet<&Host> = asked.iter().filter(|(it, _)| is_exact(it)).map(|(_, host)| host).collect();
        for (origin, host) in asked {
            let owners = match origin {
                Origin::Among(Some(package)) if !explained.contains(host) => vec![Owner::Package(package.clone())],
                Origin::Among(_) | Origin::Manager => continue,
                Origin::Shared(candidates) => candidates.iter().cloned().map(Owner::Package).collect(),
                Origin::Package(package) => vec![Owner::Package(package.clone())],
                Origin::Project(_) | Origin::Unit(_) => vec![Owner::Project],
            };
            for owner in owners {
                let again = match (task, &owner) {
                    (Task::Probe(probe, conditions, _), _) => (*probe, *conditions),
                    (Task::Step(Step::Build), Owner::Project) => (Probe::Build, Conditions::LAPTOP),
                    (Task::Step(Step::Tests), Owner::Project) => (Probe::Tests, Conditions::LAPTOP),
                    _ => (Probe::Hooks, Conditions::LAPTOP),
                };
                self.waiting.entry(again).or_default().entry(owner).or_default().insert(host.clone());
            }
        }
    }
}

pub(super) fn run(
    context: &mut DriverContext,
    driver: &mut dyn Driver,
    probe: Probe,
    conditions: Conditions,
    aim: &Aim,
) -> Result<Outcome> {
    let asked_under = Conditions { answered: false, ..conditions };
    let mut askers = context.probes.askers.waiting.remove(&(probe, asked_under)).unwrap_or_default();
    if probe == Probe::Calls {
        // Every client library asks for its server when it is called.
        askers.retain(|owner, _| aim.singles_out(owner));
    }
    if probe == Probe::Hooks {
        originals::keep(context, askers.keys());
    }
    let mut askers = Vec::from_iter(askers);
    askers.sort_by_key(|(owner, _)| !aim.singles_out(owner));
    let (mut answered, mut unfinished) = (0, Vec::new());
    for (at, (owner, hosts)) in askers.iter().enumerate() {
        let mut is_new = false;
        for host in hosts {
            is_new |= context.probes.askers.served.insert((probe, owner.clone(), host.clone()));
        }
        let forms = match probe {
            _ if !is_new => &Form::ALL[..1],
            // These take long, and what they do with a reply is mostly their job.
            Probe::Build | Probe::Tests | Probe::Start | Probe::Calls | Probe::Commands | Probe::Proofs => {
                &Form::ALL[..2]
            }
            Probe::Hooks | Probe::Import | Probe::Actions | Probe::McpServers | Probe::Extensions => &Form::ALL[..],
        };
        let hints = hints_of(context, owner, hosts);
        // Those that come after it keep half of the time.
        let time = context.runner.time_left() / if at + 1 < askers.len() { 2 } else { 1 };
        let again = |context: &mut DriverContext| match probe {
            Probe::Build => driver.build(context),
            Probe::Tests => driver.test(context),
            _ => probe::run(context, driver, probe, conditions, &Aim::One(owner.clone())),
        };
        if context.within(time, |context| in_each_form(context, forms, &hints, again))? {
            answered += 1;
        } else {
            unfinished.push(owner.clone());
        }
    }
    context.log.set_probed(answered);
    context.log.leave_out(GapReason::CutOff(Limit::Time), unfinished);
    Ok(if askers.is_empty() { Outcome::Empty } else { Outcome::Passed })
}

/// Runs code once for each form of reply, until a reply is run or the form makes no difference. Says whether the time
/// was enough.
pub fn in_each_form(
    context: &mut DriverContext,
    forms: &[Form],
    hints: &Hints,
    mut again: impl FnMut(&mut DriverContext) -> Result<Outcome>,
) -> Result<bool> {
    for &form in forms {
        let downloads_before = context.runner.watch.recorder.downloads_run();
        context.runner.watch.sink.start_answering(form, hints.clone());
        let outcome = again(context);
        let had_choice = context.runner.watch.sink.stop_answering();
        if matches!(outcome?, Outcome::CutOff(Limit::Time)) || context.runner.time_left().is_zero() {
            return Ok(false);
        }
        if !had_choice || context.runner.watch.recorder.downloads_run() > downloads_before {
            break;
        }
    }
    Ok(true)
}

/// What an owner's code seems to want from these hosts.
pub fn hints_of(context: &DriverContext, owner: &Owner, hosts: &BTreeSet<Host>) -> Hints {
    let roots = sources::roots(context).remove(owner).unwrap_or_default();
    hints::of(&sources::code_files(&roots, MAX_FILES), hosts)
}
