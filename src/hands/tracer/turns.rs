//! Follows a probe that takes several packages in turn, in one process. Before it loads a package, the loader
//! opens a marker path. The tracer takes that as a hint of which package is running. The packages' code could open one
//! too, so exact blame needs a run of that package alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::tasks::Trace;
use super::tracee::Tracee;
use crate::common::domain::{Actor, Origin, Owner};

/// Followed by a turn's number as it starts or goes on, by `part/` and its number if some of it is left out, or by
/// `failed/`, its number, a slash and the error if nothing would load.
pub const TURNS: &str = "/run/lock/turn/";

#[derive(Clone)]
pub struct Turns {
    /// One more turn follows the last, in which the probe waits for what they have started.
    pub owners: Vec<Owner>,
    /// For one turn.
    pub patience: Duration,
}

#[derive(Default)]
pub struct Progress {
    /// How many turns have started.
    pub started: usize,
    pub partial: BTreeSet<usize>,
    /// The turns in which nothing would load, each with its error.
    pub failed: BTreeMap<usize, String>,
}

impl Trace<'_> {
    pub fn note_turn(&mut self, tracee: Tracee, path: &Path) -> Option<()> {
        if Some(tracee.process) != self.root {
            return None;
        }
        let turns = self.manner.turns.as_ref()?;
        let name = path.to_str()?.strip_prefix(TURNS)?;
        let number = |turn: &str| turn.parse().ok().filter(|turn| *turn < turns.owners.len());
        if let Some(turn) = name.strip_prefix("part/") {
            self.progress.partial.insert(number(turn)?);
            return None;
        }
        if let Some(failure) = name.strip_prefix("failed/") {
            let (turn, error) = failure.split_once('/')?;
            self.progress.failed.insert(number(turn)?, error.to_owned());
            return None;
        }
        let turn: usize = name.parse().ok().filter(|turn| *turn <= turns.owners.len())?;
        if turn == self.progress.started {
            self.progress.started += 1;
            self.watchdog.turn_started(turns.patience);
        }
        let process =
            self.processes.get_mut(&tracee.process).filter(|it| matches!(it.actor.origin, Origin::Among(_)))?;
        let origin = Origin::Among(turns.owners.get(turn).and_then(Owner::package).cloned());
        process.actor = Arc::new(Actor { origin, ..Actor::clone(&process.actor) });
        None
    }
}
