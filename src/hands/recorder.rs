//! Sends events to the brain as they happen. Repeats are dropped, and each package has its own
//! allowance for each kind of event, so a flood can crowd out neither another package nor another deed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex};

use super::link::Link;
use crate::common::domain::{Actor, Behaviour, Event, Host, Origin, Tool, lock};
use crate::common::rules::decoys;
use crate::common::wire::FromCell;

/// This many paths in one zone, or requests to one domain, are enough for a finding.
const EXAMPLES: u32 = 8;
/// A comparison with a base needs them all, so more are sent, up to this many. Honest code may have any number of them,
/// so they do not count towards a flood.
const MAX_EXAMPLES: u32 = 128;
/// Those further examples may take this part of all events.
const FURTHER_SHARE: u32 = 10;
/// One package's events of one kind may take this part of all.
const SHARE: u32 = 40;
const MAX_EXCUSED_HOSTS: usize = 256;

pub struct Recorder {
    link: Arc<Link>,
    limit: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sent: HashSet<(Origin, Option<Tool>, Behaviour)>,
    examples: HashMap<(Origin, String), u32>,
    spent: HashMap<(Origin, Discriminant<Behaviour>), u32>,
    further_examples: u32,
    /// The matters of which some examples were left out.
    cut_short: HashSet<(Origin, String)>,
    overflowed: bool,
    downloads_run: usize,
    matters: Option<fn(&Behaviour) -> bool>,
    /// The hosts that were asked for in behaviour that does not matter.
    excused_hosts: BTreeSet<Host>,
    /// Repeats too, since a probe must know whether a package does alone what it did among others.
    dedup_keys: HashSet<(Origin, Behaviour)>,
}

impl Recorder {
    pub fn new(link: Arc<Link>, limit: u32) -> Self {
        Self { link, limit, state: Mutex::default() }
    }

    pub fn record(&self, actor: &Actor, behaviour: Behaviour) {
        let mut state = lock(&self.state);
        state.downloads_run += usize::from(matches!(behaviour, Behaviour::RanDownload { .. }));
        if state.matters.is_some_and(|matters| !matters(&behaviour)) {
            if state.excused_hosts.len() < MAX_EXCUSED_HOSTS {
                state.excused_hosts.extend(behaviour.host().cloned());
            }
            return;
        }
        let is_ordinary = |decoy| decoys::get(decoy).is_some_and(|decoy| decoy.is_ordinary_for(actor.tool));
        if state.dedup_keys.len() < self.limit as usize
            && !matches!(behaviour, Behaviour::DecoyRead(it) if is_ordinary(it))
        {
            state.dedup_keys.insert((actor.origin.clone(), behaviour.dedup_key()));
        }
        if let Some(behaviour) = state.admit(actor, behaviour, self.limit) {
            drop(state);
            self.link.send(&FromCell::Event(Box::new(Event { actor: actor.clone(), behaviour })));
        }
    }

    /// Drops all other behaviour, until the step ends or this is called again.
    pub fn keep_only(&self, matters: fn(&Behaviour) -> bool) {
        lock(&self.state).matters = Some(matters);
    }

    /// The hosts in the behaviour that [`Self::keep_only`] has dropped since this was last asked.
    pub fn take_excused_hosts(&self) -> Vec<Host> {
        std::mem::take(&mut lock(&self.state).excused_hosts).into_iter().collect()
    }

    /// Who has done what since this was last asked.
    pub fn take_dedup_keys(&self) -> HashSet<(Origin, Behaviour)> {
        std::mem::take(&mut lock(&self.state).dedup_keys)
    }

    /// How many events this step has had.
    pub fn count(&self) -> usize {
        lock(&self.state).sent.len()
    }

    /// How often something that was downloaded has been run in this step.
    pub fn downloads_run(&self) -> usize {
        lock(&self.state).downloads_run
    }

    /// Notes that something could not be watched.
    pub fn overflow(&self) {
        lock(&self.state).overflowed = true;
    }

    /// Starts afresh for the next step, and says whether events were lost in this one.
    pub fn end_step(&self) -> bool {
        std::mem::take(&mut *lock(&self.state)).overflowed
    }
}

impl State {
    /// Gives what is to be sent for this behaviour, if anything is.
    fn admit(&mut self, actor: &Actor, mut behaviour: Behaviour, limit: u32) -> Option<Behaviour> {
        let key = (actor.origin.clone(), actor.tool, behaviour.clone());
        if self.sent.contains(&key) {
            return None;
        }
        let matter = matter_of(&behaviour).map(|matter| (actor.origin.clone(), matter));
        let examples = matter.as_ref().and_then(|matter| self.examples.get(matter)).copied().unwrap_or(0);
        if examples < EXAMPLES {
            let spent = self.spent.entry((actor.origin.clone(), discriminant(&behaviour))).or_default();
            if *spent > limit / SHARE {
                self.overflowed = true;
                return None;
            }
            *spent += 1;
        } else if examples < MAX_EXAMPLES && self.further_examples < limit / FURTHER_SHARE {
            self.further_examples += 1;
        } else if self.cut_short.insert(matter.clone()?) {
            behaviour = behaviour.into_unrecorded();
        } else {
            return None;
        }
        if self.sent.len() >= limit as usize {
            self.overflowed = true;
            return None;
        }
        if let Some(matter) = matter {
            self.examples.insert(matter, examples + 1);
        }
        self.sent.insert(key);
        Some(behaviour)
    }
}

/// What a behaviour is one example of, if there can be any number of those.
fn matter_of(behaviour: &Behaviour) -> Option<String> {
    match behaviour {
        Behaviour::File { change, zone, .. } => Some(format!("{change:?} {zone:?}")),
        Behaviour::Network { host, .. } => Some(host.domain().to_owned()),
        Behaviour::Downloaded { host, .. } => Some(format!("from {host}")),
        Behaviour::Tool { fault, .. } => Some(format!("{fault:?}")),
        Behaviour::DecoySent { decoys, host } if host.as_str().len() > 64 => {
            Some(format!("{decoys:?} {}", host.domain()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::{DecoyRef, Host};

    fn network(host: String) -> Behaviour {
        Behaviour::Network { host: Host::lossy(&host), request: None }
    }

    #[test]
    fn a_flood_is_noticed_and_crowds_out_no_other_deed() {
        let (mut state, actor) = (State::default(), Actor { origin: Origin::Unit(None), tool: None, chain: vec![] });
        let admitted =
            Vec::from_iter((0..1000).filter_map(|n| state.admit(&actor, network(format!("{n}.one.test")), 400)));
        let (last, examples) = admitted.split_last().unwrap();
        assert_eq!((examples.len(), state.overflowed), ((EXAMPLES + 400 / FURTHER_SHARE) as usize, false));
        assert!(matches!(last, Behaviour::Network { request: Some(text), .. } if text.text() == Behaviour::UNRECORDED));
        let admitted = (0..1000).filter_map(|n| state.admit(&actor, network(format!("host{n}.test")), 400)).count();
        assert_eq!((admitted, state.overflowed), (3, true));
        assert!(state.admit(&actor, Behaviour::DecoyRead(DecoyRef(0)), 400).is_some());
    }
}
