//! Sends events to the brain as they happen. Repeats are dropped, and each package has its own
//! allowance for each kind of event, so a flood can crowd out neither another package nor another deed.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex};

use super::link::Link;
use crate::domain::{Actor, Behaviour, Event, Origin, Tool, lock};
use crate::rules::decoys;
use crate::wire::FromCell;

/// More paths in one zone, or more requests to one domain, would not change a finding.
const EXAMPLES: u32 = 8;
/// One package's events of one kind may take this part of all.
const SHARE: u32 = 40;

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
    overflowed: bool,
    matters: Option<fn(&Behaviour) -> bool>,
    /// Repeats too, since a probe must know whether a package does alone what it did among others.
    gists: HashSet<(Origin, Behaviour)>,
}

impl Recorder {
    pub fn new(link: Arc<Link>, limit: u32) -> Self {
        Self { link, limit, state: Mutex::default() }
    }

    pub fn record(&self, actor: &Actor, behaviour: Behaviour) {
        let mut state = lock(&self.state);
        if state.matters.is_some_and(|matters| !matters(&behaviour)) {
            return;
        }
        let is_ordinary = |decoy| decoys::get(decoy).is_some_and(|decoy| decoy.is_ordinary_for(actor.tool));
        if state.gists.len() < self.limit as usize && !matches!(behaviour, Behaviour::DecoyRead(it) if is_ordinary(it))
        {
            state.gists.insert((actor.origin.clone(), behaviour.gist()));
        }
        if state.admits(actor, &behaviour, self.limit) {
            drop(state);
            self.link.send(&FromCell::Event(Box::new(Event { actor: actor.clone(), behaviour })));
        }
    }

    /// Drops all other behaviour, until the step ends or this is called again.
    pub fn keep_only(&self, matters: fn(&Behaviour) -> bool) {
        lock(&self.state).matters = Some(matters);
    }

    /// Who has done what since this was last asked.
    pub fn take_gists(&self) -> HashSet<(Origin, Behaviour)> {
        std::mem::take(&mut lock(&self.state).gists)
    }

    /// How many events this step has had.
    pub fn count(&self) -> usize {
        lock(&self.state).sent.len()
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
    fn admits(&mut self, actor: &Actor, behaviour: &Behaviour, limit: u32) -> bool {
        let key = (actor.origin.clone(), actor.tool, behaviour.clone());
        let example_of = match behaviour {
            Behaviour::File { change, zone, .. } => Some(format!("{change:?} {zone:?}")),
            Behaviour::Network { host, .. } => Some(host.domain().to_owned()),
            Behaviour::Downloaded { host, .. } => Some(format!("from {host}")),
            Behaviour::DecoySent { decoys, host } if host.as_str().len() > 64 => {
                Some(format!("{decoys:?} {}", host.domain()))
            }
            _ => None,
        };
        let example_of = example_of.map(|matter| (actor.origin.clone(), matter));
        if self.sent.contains(&key)
            || example_of.as_ref().is_some_and(|matter| self.examples.get(matter) >= Some(&EXAMPLES))
        {
            return false;
        }
        let spent = self.spent.entry((actor.origin.clone(), discriminant(behaviour))).or_default();
        if *spent > limit / SHARE || self.sent.len() >= limit as usize {
            self.overflowed = true;
            return false;
        }
        *spent += 1;
        example_of.into_iter().for_each(|matter| *self.examples.entry(matter).or_default() += 1);
        self.sent.insert(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{DecoyRef, Host};

    fn network(host: String) -> Behaviour {
        Behaviour::Network { host: Host::lossy(&host), request: None }
    }

    #[test]
    fn a_flood_is_noticed_and_crowds_out_no_other_deed() {
        let (mut state, actor) = (State::default(), Actor { origin: Origin::Unit(None), tool: None, chain: vec![] });
        let admitted = (0..1000).filter(|n| state.admits(&actor, &network(format!("{n}.one.test")), 400)).count();
        assert_eq!((admitted, state.overflowed), (EXAMPLES as usize, false));
        let admitted = (0..1000).filter(|n| state.admits(&actor, &network(format!("host{n}.test")), 400)).count();
        assert_eq!((admitted, state.overflowed), (3, true));
        assert!(state.admits(&actor, &Behaviour::DecoyRead(DecoyRef(0)), 400));
    }
}
