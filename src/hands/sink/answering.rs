//! Who has asked the sink for something, and whether it answers.

use std::collections::HashSet;

use super::replies::{Form, Hints, Reply, Role, StandIn, StandIns};
use super::{Shared, Sink};
use crate::common::domain::{Actor, Host, Origin, lock};
use crate::common::wire::MIRROR_HOST;

const MAX_ASKED: usize = 4096;
/// Every stand-in seems to promise a further page, so a client that pages is refused after this many.
const MAX_REPLIES_IN_A_RUN: usize = 64;

pub(super) struct Answering {
    /// `None` while the sink refuses.
    manner: Option<(Form, Hints)>,
    stand_ins: StandIns,
    had_choice: bool,
    replies_left: usize,
    asked: HashSet<(Origin, Host)>,
    /// A package manager could make nothing of a stand-in.
    registries: Vec<Host>,
}

impl Answering {
    pub fn new() -> Self {
        let (stand_ins, asked) = (StandIns::new(), HashSet::new());
        Self { manner: None, stand_ins, had_choice: false, replies_left: 0, asked, registries: Vec::new() }
    }

    /// Notes who asks. Says whether this is a call that the sink would ever answer.
    fn note(&mut self, actor: &Actor, host: &Host) -> bool {
        if actor.origin == Origin::Manager || host.as_str() == MIRROR_HOST || self.registries.contains(host) {
            return false;
        }
        if self.asked.len() < MAX_ASKED {
            self.asked.insert((actor.origin.clone(), host.clone()));
        }
        true
    }
}

impl Sink {
    pub fn never_answer(&self, registries: &[Host]) {
        lock(&self.shared.answering).registries = registries.to_vec();
    }

    /// Serves stand-ins until [`Self::stop_answering`].
    pub fn start_answering(&self, form: Form, hints: Hints) {
        let mut answering = lock(&self.shared.answering);
        (answering.manner, answering.replies_left) = (Some((form, hints)), MAX_REPLIES_IN_A_RUN);
    }

    /// Says whether another form would have made a difference.
    pub fn stop_answering(&self) -> bool {
        let mut answering = lock(&self.shared.answering);
        answering.manner = None;
        std::mem::take(&mut answering.had_choice)
    }

    /// Who has asked which host since this was last called.
    pub fn take_askers(&self) -> HashSet<(Origin, Host)> {
        std::mem::take(&mut lock(&self.shared.answering).asked)
    }

    pub fn stand_in_named_in(&self, text: &str) -> Option<StandIn> {
        lock(&self.shared.answering).stand_ins.named_in(text)
    }
}

impl Shared {
    /// `None` means that the request is to be refused.
    pub(super) fn reply(&self, actor: &Actor, host: &Host, target: &str, accept: &str) -> Option<Reply> {
        let answering = &mut *lock(&self.answering);
        if !answering.note(actor, host) {
            return None;
        }
        let (form, hints) = answering.manner.as_ref()?;
        answering.replies_left = answering.replies_left.checked_sub(1)?;
        let path = target.split(['?', '#']).next().unwrap_or(target);
        let reply = answering.stand_ins.reply(host, path, accept, *form, hints).ok()?;
        answering.had_choice |= reply.had_choice;
        Some(reply)
    }

    /// What a client gets that does not speak HTTP, such as a shell that waits for commands.
    pub(super) fn greeting(&self, actor: &Actor, host: &Host) -> Option<String> {
        let answering = &mut *lock(&self.answering);
        if !answering.note(actor, host) || answering.manner.is_none() {
            return None;
        }
        Some(answering.stand_ins.code(host, Role::Script))
    }
}
