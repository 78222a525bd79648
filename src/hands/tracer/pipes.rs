//! Follows pipes from a process that used the network to an interpreter that reads its program.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::common::domain::{Actor, Behaviour, Delivery, Host};
use crate::hands::recorder::Recorder;

const MAX_PIPES: usize = 100_000;
const MAX_STAGES: usize = 16;

/// Pipes are known by their inodes.
#[derive(Default)]
pub struct Pipes {
    /// For each pipe that a filter reads, the pipe that it writes.
    onward: HashMap<u64, u64>,
    interpreted: HashSet<u64>,
    downloads: HashMap<u64, (Host, Arc<Actor>)>,
}

impl Pipes {
    pub fn connect(&mut self, input: u64, output: Option<u64>, interprets_input: bool) {
        if interprets_input && self.interpreted.len() < MAX_PIPES {
            self.interpreted.insert(input);
        } else if self.onward.len() < MAX_PIPES {
            self.onward.extend(output.map(|output| (input, output)));
        }
    }

    pub fn download(&mut self, output: u64, host: Host, actor: Arc<Actor>) {
        if self.downloads.len() < MAX_PIPES {
            self.downloads.insert(output, (host, actor));
        }
    }

    pub fn report(&self, recorder: &Recorder) {
        for (&first, (host, actor)) in &self.downloads {
            let mut stages = std::iter::successors(Some(first), |pipe| self.onward.get(pipe).copied()).take(MAX_STAGES);
            if stages.any(|pipe| self.interpreted.contains(&pipe)) {
                recorder.record(actor, Behaviour::RanDownload { host: host.clone(), delivery: Delivery::Pipe });
            }
        }
    }
}
