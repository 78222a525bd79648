//! Probes: they make code act that waits for an import, a call or a condition.

mod arguments;
mod auto_run_hooks;
mod constants;
mod earlier;
mod examples;
mod excuse;
mod harness;
mod idle;
mod load;
mod narrow;
pub mod proof;
mod selection;
mod start;
pub mod syntax;
pub mod tokens;
mod turn;
pub mod wallets;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
pub use auto_run_hooks::start_auto_run_hooks;

pub use self::earlier::EarlierTurns;
pub use self::excuse::is_sent_unasked;
pub use self::idle::{IDLE_TIME, IdleClock, wait_until_idle};
use self::load::Round;
pub use self::start::run_beside;
pub use self::turn::WORD;
use self::turn::{Depth, Turn};
use super::plug_in::{extension, mcp};
use super::{Driver, DriverContext};
use crate::common::domain::{Behaviour, Conditions, Origin, Outcome, Owner, PackageId, Probe};
use crate::common::wire::Aim;
use crate::hands::drive::loader::{Program, Subject};

const FEW_PACKAGES: usize = 4;

pub fn run(
    context: &mut DriverContext,
    driver: &mut dyn Driver,
    probe: Probe,
    conditions: Conditions,
    aim: &Aim,
) -> Result<Outcome> {
    context.probes.conditions = conditions;
    match probe {
        Probe::Hooks => return driver.repeat(context, aim),
        Probe::Start => return start::run(context, driver, aim),
        Probe::Actions => return driver.run_actions(context),
        Probe::McpServers => return mcp::run(context, driver.server_candidates(context)),
        Probe::Extensions => return extension::run(context, driver.extensions(context)),
        // These are repeated only to answer them.
        Probe::Build | Probe::Tests => return Ok(Outcome::Empty),
        // It is a task of its own, since it takes other packages than the rest do.
        Probe::Proofs => return Ok(Outcome::Empty),
        Probe::Import => {}
        Probe::Commands => context.runner.watch.recorder.keep_only(|deed| *deed != Behaviour::Outlived),
        Probe::Calls => context.runner.watch.recorder.keep_only(excuse::is_sent_unasked),
    }
    let Some(loader) = driver.loader(context) else { return Ok(Outcome::Empty) };
    let is_compiled = matches!(loader.program, Program::Harness(_));
    let importer = if let Program::Importer(importer) = &loader.program { Some(importer) } else { None };
    if (is_compiled && probe != Probe::Calls) || (importer.is_some() && probe != Probe::Import) {
        return Ok(Outcome::Empty);
    }
    let direct: HashSet<&PackageId> = context.dependencies.inventory.direct_packages().collect();
    // A harness for a few packages is cheap, so each can be taken as far as a changed one.
    let are_few = is_compiled && direct.len() <= FEW_PACKAGES && !has_changes(aim);
    let depth = |subject: &Subject| match (aim, subject.owner.package()) {
        (Aim::One(only), _) if *only == subject.owner => Depth::Thorough,
        (Aim::All { suspicious, .. }, Some(package)) if suspicious.contains(package) => Depth::Thorough,
        (Aim::All { changed, .. }, Some(package)) if changed.contains(package) => Depth::Changed,
        (_, Some(package)) if !direct.contains(package) => Depth::Transitive,
        _ if are_few => Depth::Changed,
        _ => Depth::Direct,
    };
    let has_work =
        |subject: &&Subject| !if probe == Probe::Commands { &subject.commands } else { &subject.entries }.is_empty();
    let mut all: Vec<Turn> =
        loader.subjects.iter().filter(has_work).map(|subject| Turn { subject, depth: depth(subject) }).collect();
    all.sort_by_key(|turn| Reverse(turn.depth));
    let mut round = Round::new(context, &loader, probe);
    let mut chosen = all.clone();
    chosen.retain(|turn| aim.takes(turn.subject.owner.package()));
    if importer.is_some_and(|importer| importer.is_slow) && has_changes(aim) {
        chosen.retain(|turn| turn.depth >= Depth::Changed);
    }
    if is_compiled {
        chosen.retain(|turn| is_worth_a_build(turn, aim) && round.has_work(turn));
    }
    let is_empty = chosen.is_empty();
    // A harness decides only as it is built what is called, and a package that was asked for by name is always run.
    if !is_empty && !is_compiled && !matches!(aim, Aim::One(_)) {
        chosen = round.without_quiet_turns(chosen);
    }
    let (own, packages): (Vec<Turn>, Vec<Turn>) =
        chosen.into_iter().partition(|turn| turn.subject.owner == Owner::Project);

    let kept = if packages.is_empty() { Duration::ZERO } else { round.context.runner.time_left() / 2 };
    let (_, own_left) = round.take(&own, Origin::Unit(None), kept)?;
    let packages_left = narrow::explore(&mut round, &packages, &all)?;
    round.close(&[own_left, packages_left].concat());
    Ok(if is_empty { Outcome::Empty } else { Outcome::Passed })
}

/// Compiling calls is dear, so it is spent on what is new, changed or suspicious. Where no package is known to have
/// changed, the direct ones count as new.
fn is_worth_a_build(turn: &Turn, aim: &Aim) -> bool {
    match turn.depth {
        Depth::Transitive => false,
        Depth::Direct if turn.subject.owner == Owner::Project => true,
        Depth::Direct => !has_changes(aim),
        Depth::Changed | Depth::Thorough => true,
    }
}

fn has_changes(aim: &Aim) -> bool {
    matches!(aim, Aim::All { changed, .. } if !changed.is_empty())
}
