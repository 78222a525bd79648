//! The turns in which a probe has seen nothing of a package.
//!
//! No finding is kept. A package that has done anything at all is probed in every review, so its findings come from
//! that review's own events. Where a probe has led to a warning or an error, no turn of the unit is kept.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::common::domain::{
    Behaviour, CarriedOver, Conditions, Event, Finding, FinishedTurn, GapReason, Level, Limit, Origin, Outcome,
    PackageId, Probe, Step, Trial, WorkKey, Zone, today,
};
use crate::common::wire::Ran;
use crate::host::memory::Memory;

/// A change answers only for what it changes, so older turns will do for it. Any other review takes only those of its
/// own day, on which code that waits for a date has seen the same one.
const DAYS_WITH_BASE: i64 = 6;

#[derive(Default)]
pub struct KeptTurns {
    earlier: Vec<Dated>,
    /// Those of this run, whether they were carried over or not.
    finished: Vec<Dated>,
    /// The packages that have asked for a server when they were called, and are to be answered. That is no event.
    askers: HashSet<PackageId>,
    /// Code has been changed in a way that no key covers, or events were lost.
    is_disturbed: bool,
    carried: BTreeSet<PackageId>,
    oldest_carried: Option<Date>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Dated {
    probe: Probe,
    conditions: Conditions,
    day: Date,
    turn: FinishedTurn,
}

impl KeptTurns {
    /// `snapshot` is the checksum of the target's, and `base` that of its base's.
    pub fn recall(memory: &Memory, snapshot: &str, base: Option<&str>) -> Self {
        let first_day = if base.is_some() { today().saturating_sub(DAYS_WITH_BASE.days()) } else { today() };
        let records = base.into_iter().chain([snapshot]).filter_map(|it| memory.recall::<Vec<Dated>>(&key(it)));
        Self { earlier: records.flatten().filter(|it| it.day >= first_day).collect(), ..Self::default() }
    }

    /// The turns that a probe need not take again.
    pub fn offer(&self, trial: Trial) -> Vec<FinishedTurn> {
        if self.is_disturbed {
            return Vec::new();
        }
        self.earlier_of(trial).map(|it| it.turn.clone()).collect()
    }

    /// Offers no further turn, so that every package is run.
    pub fn forget_earlier(&mut self) {
        self.earlier.clear();
    }

    /// Takes note of what an order has come to. `trial` is set if that was a probe.
    pub fn enter<'a>(&mut self, trial: Option<Trial>, ran: &Ran, mut events: impl Iterator<Item = &'a Event>) {
        let changes_code = |event: &Event| match event.behaviour {
            Behaviour::File { zone: Zone::Package(None), .. } => true,
            // What hooks and tests change in a package is in its key.
            Behaviour::File { zone: Zone::Package(Some(_)), .. } => trial.is_some(),
            _ => false,
        };
        let has_lost_events = ran.reported_gaps.iter().any(|gap| gap.reason == GapReason::CutOff(Limit::Events));
        self.is_disturbed |= events.any(changes_code) || has_lost_events || ran.outcome == Outcome::Abandoned;

        let Some(trial) = trial else { return };
        self.askers.extend(ran.askers.iter().cloned());
        let days: HashMap<WorkKey, Date> = self.earlier_of(trial).map(|it| (it.turn.key.clone(), it.day)).collect();
        let dated = |turn: &FinishedTurn, day| Dated {
            probe: trial.probe,
            conditions: trial.conditions,
            day,
            turn: turn.clone(),
        };
        self.finished.extend(ran.turns.iter().map(|turn| dated(turn, today())));
        for turn in &ran.carried_turns {
            let Some(&day) = days.get(&turn.key) else { continue };
            self.finished.push(dated(turn, day));
            self.carried.insert(turn.package.clone());
            self.oldest_carried = Some(self.oldest_carried.map_or(day, |oldest| oldest.min(day)));
        }
    }

    /// `events` and `findings` are all of the run's.
    pub fn keep(&self, memory: &Memory, snapshot: &str, events: &[&Event], findings: &[Finding]) {
        if self.finished.is_empty() {
            return;
        }
        // A quiet package may have prepared the ground, as by leaving a file. No second review must pass for lack of that.
        let has_alarm = findings.iter().any(|it| it.run_step() == Step::Probes && it.level >= Level::Warning);
        let quiet: Vec<&Dated> = match actors(events) {
            Some(actors) if !self.is_disturbed && !has_alarm => {
                let is_quiet = |package| !actors.contains(package) && !self.askers.contains(package);
                self.finished.iter().filter(|it| is_quiet(&it.turn.package)).collect()
            }
            // An earlier record may call a package quiet that has now had a part in something.
            _ => Vec::new(),
        };
        memory.keep(&key(snapshot), quiet);
    }

    pub fn account(&self) -> CarriedOver {
        CarriedOver { probed: self.carried.iter().cloned().collect(), probed_on: self.oldest_carried, scanned: 0 }
    }

    fn earlier_of(&self, trial: Trial) -> impl Iterator<Item = &Dated> {
        self.earlier.iter().filter(move |it| (it.probe, it.conditions) == (trial.probe, trial.conditions))
    }
}

fn key(snapshot: &str) -> String {
    format!("{snapshot} turns")
}

/// The packages that may have had a part in an event. `None` if something happened among many packages that none did
/// alone, since any of them may then be needed to bring it about again.
fn actors<'a>(events: &[&'a Event]) -> Option<HashSet<&'a PackageId>> {
    let is_exact = |event: &&&Event| matches!(event.actor.origin, Origin::Package(_));
    let done_alone: HashSet<Behaviour> = events.iter().filter(is_exact).map(|it| it.behaviour.dedup_key()).collect();
    let mut actors = HashSet::new();
    for event in events {
        match &event.actor.origin {
            Origin::Among(_) if !done_alone.contains(&event.behaviour.dedup_key()) => return None,
            Origin::Shared(candidates) => actors.extend(candidates),
            origin => actors.extend(origin.package()),
        }
    }
    Some(actors)
}
