//! Sees the markers of a proof arrive: a program that starts, an expression that is evaluated, a file that is read, a
//! host that is dialled, or a property on a prototype.
//!
//! The first, the second and the last tell by opening a marker path. Foreign code could open one too, which could only
//! add a finding.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;

use super::tasks::Trace;
use crate::common::domain::{Host, lock};

/// Followed by a channel, a slash and a marker's name. A hint of the calling lines has `at/` before that, and a slash
/// and the stack after it.
pub const MARKER_PATHS: &str = "/run/lock/proof/";
/// It holds a file for each marker that a path is to lead to. It lies under no folder that a server would serve, such as
/// the project's parent, and is not hidden, since some servers refuse such a path.
pub const MARKER_FILES: &str = "/var/tmp/markers";
const MAX_SIGHTINGS: usize = 20_000;
const MAX_STACKS: usize = 2000;
const MAX_STACK_BYTES: usize = 8 << 10;
const MAX_NAME: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    Program,
    Expression,
    File,
    Host,
    Property,
}

#[derive(Default)]
pub struct Markers(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    sightings: HashSet<(Channel, String)>,
    stacks: HashMap<(Channel, String), String>,
}

impl Markers {
    pub fn has_seen(&self, channel: Channel, name: &str) -> bool {
        lock(&self.0).sightings.contains(&(channel, name.to_owned()))
    }

    /// The calls that led to a marker's use, the innermost first. Each is a file, a colon and a line.
    pub fn stack(&self, channel: Channel, name: &str) -> Vec<String> {
        let seen = lock(&self.0);
        let stack = seen.stacks.get(&(channel, name.to_owned()));
        stack.into_iter().flat_map(|stack| stack.split('|')).map(String::from).collect()
    }

    /// Makes room for the next run's markers.
    pub fn forget(&self) {
        *lock(&self.0) = Seen::default();
    }

    fn note(&self, channel: Channel, name: &str) {
        let sightings = &mut lock(&self.0).sightings;
        if sightings.len() < MAX_SIGHTINGS && name.len() <= MAX_NAME {
            sightings.insert((channel, name.to_owned()));
        }
    }
}

impl Trace<'_> {
    pub fn note_marker_path(&self, path: &Path) -> Option<()> {
        let told = path.to_str().filter(|_| self.manner.has_markers)?.strip_prefix(MARKER_PATHS)?;
        let hint = told.strip_prefix("at/");
        let (channel, rest) = hint.unwrap_or(told).split_once('/')?;
        let channel = match channel {
            "program" => Channel::Program,
            "expression" => Channel::Expression,
            "property" => Channel::Property,
            // The tracer sees these for itself.
            "file" if hint.is_some() => Channel::File,
            "host" if hint.is_some() => Channel::Host,
            _ => return None,
        };
        if hint.is_none() {
            self.watch.markers.note(channel, rest);
            return None;
        }
        let (name, stack) = rest.split_once('/')?;
        let stacks = &mut lock(&self.watch.markers.0).stacks;
        if stacks.len() < MAX_STACKS {
            // Code may look at a file before it reads it, so the latest use comes first.
            let known = stacks.entry((channel, name.to_owned())).or_default();
            if known.len() < MAX_STACK_BYTES {
                *known = format!("{stack}|{known}");
            }
        }
        None
    }

    /// `path` is where a file that has been opened for reading really lies.
    pub fn note_marker_file(&self, path: &Path) -> Option<()> {
        self.watch.markers.note(Channel::File, path.strip_prefix(MARKER_FILES).ok()?.to_str()?);
        None
    }

    pub fn note_marker_host(&self, host: &Host) {
        if let Some(name) = crate::hands::sink::inner_name(host).filter(|_| self.manner.has_markers) {
            self.watch.markers.note(Channel::Host, name);
        }
    }
}
