//! Probes many packages together, and runs candidates alone only when something is seen.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::load::{DedupKeys, Round};
use super::turn::Turn;
use crate::common::domain::{Behaviour, Origin, PackageId, Probe};

const TOGETHER: Origin = Origin::Among(None);

struct Search<'r, 'a> {
    round: &'r mut Round<'a>,
    /// What was seen, and no package has yet done alone.
    unexplained: HashSet<Behaviour>,
    tried: HashSet<PackageId>,
}

/// `all` also has the packages that the `chosen` ones may load. Gives back those that there was no time for.
pub fn explore<'t>(round: &mut Round, mut chosen: &'t [Turn<'t>], all: &[Turn]) -> Result<&'t [Turn<'t>]> {
    if let [Turn { subject, .. }] = chosen
        && let Some(only) = subject.owner.package().filter(|only| with_needs(round, [*only], all).len() == 1)
    {
        return Ok(round.take(chosen, Origin::Package(only.clone()), Duration::ZERO)?.1);
    }
    // Time is kept for finding a culprit. What that does not need goes to the packages that are left.
    for kept in [round.context.runner.time_left() / 4, Duration::ZERO] {
        let (seen, left) = round.take(chosen, TOGETHER, kept)?;
        narrow(round, seen, &chosen[..chosen.len() - left.len()], all)?;
        chosen = left;
    }
    Ok(chosen)
}

fn narrow(round: &mut Round, mut seen: DedupKeys, chosen: &[Turn], all: &[Turn]) -> Result<()> {
    seen.retain(|dedup_key| !round.context.probes.narrowed.contains(dedup_key));
    if seen.is_empty() {
        return Ok(());
    }
    // The package whose turn it was may only have loaded the culprit. When each comes after those that it needs,
    // everything acts in its own turn. A command always does.
    let mut suspects = likeliest(&seen);
    let wider = with_needs(round, &suspects, all);
    if wider.len() > suspects.len() && round.probe != Probe::Commands {
        suspects.extend(likeliest(&round.again(&wider, &TOGETHER)?));
    }
    let unexplained = seen.iter().map(|(_, deed)| deed.clone()).collect();
    let mut search = Search { round, unexplained, tried: HashSet::new() };
    for turn in wider.iter().filter(|turn| turn.subject.owner.package().is_some_and(|it| suspects.contains(it))) {
        search.alone(turn, all)?;
    }
    let everything = with_needs(search.round, chosen.iter().flat_map(|turn| turn.subject.owner.package()), all);
    search.halve(&everything, all)?;
    if !round.context.runner.time_left().is_zero() {
        round.context.probes.narrowed.extend(seen);
    }
    Ok(())
}

fn likeliest(seen: &DedupKeys) -> BTreeSet<PackageId> {
    seen.iter().filter_map(|(origin, _)| origin.package().cloned()).collect()
}

fn with_needs<'t, 'p>(
    round: &Round,
    packages: impl IntoIterator<Item = &'p PackageId>,
    all: &[Turn<'t>],
) -> Vec<Turn<'t>> {
    let mut order = round.context.dependencies.inventory.closure(packages);
    let mut seen = HashSet::new();
    order.retain(|package| seen.insert(*package));
    order.into_iter().flat_map(|package| turns_of(package, all)).collect()
}

/// A package may be installed in several places, and carry others inside it.
fn turns_of<'t>(package: &PackageId, all: &[Turn<'t>]) -> Vec<Turn<'t>> {
    all.iter().copied().filter(|turn| turn.subject.owner.package() == Some(package)).collect()
}

impl Search<'_, '_> {
    fn alone(&mut self, turn: &Turn, all: &[Turn]) -> Result<()> {
        if let Some(package) = turn.subject.owner.package().filter(|&it| self.tried.insert(it.clone())) {
            for (_, deed) in self.round.again(&turns_of(package, all), &Origin::Package(package.clone()))? {
                self.unexplained.remove(&deed);
            }
        }
        Ok(())
    }

    /// For what happened out of turn, such as in a thread.
    fn halve(&mut self, turns: &[Turn], all: &[Turn]) -> Result<()> {
        let (first, second) = turns.split_at(turns.len() / 2);
        for half in [first, second] {
            match half {
                _ if self.unexplained.is_empty() || self.round.context.runner.time_left().is_zero() => break,
                [] => {}
                [only] => self.alone(only, all)?,
                _ if self.round.again(half, &TOGETHER)?.iter().any(|(_, deed)| self.unexplained.contains(deed)) => {
                    self.halve(half, all)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
