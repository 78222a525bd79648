//! Blame inside a JVM, which a build tool shares with its plug-ins and annotation processors. Before a thread uses a
//! file, a socket or a process, an agent opens a marker path that names the jars on that thread's stack. Any code could
//! open one too, so the packages are only candidates, and only those that the gateway has served can be named.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use nix::unistd::Pid;

use super::tasks::Trace;
use super::tracee::Tracee;
use crate::common::domain::{Actor, Origin, PackageId};

/// Followed by the jars' names between slashes, the outermost first.
const MARKER: &str = "/run/lock/callers/";

/// Gives the packages that have a file of this name.
pub type JarOwners = Arc<dyn Fn(&str) -> Vec<PackageId> + Send + Sync>;

/// The packages that each thread was last said to run.
#[derive(Default)]
pub struct Callers(HashMap<Pid, Vec<PackageId>>);

impl Callers {
    pub fn forget(&mut self, thread: Pid) {
        self.0.remove(&thread);
    }

    /// The actor behind a stopped thread. What is already known more exactly stays as it is.
    pub fn narrow(&self, tracee: Tracee, actor: Arc<Actor>) -> Arc<Actor> {
        match (&actor.origin, self.0.get(&tracee.thread)) {
            (Origin::Unit(_), Some(packages)) if !packages.is_empty() => {
                Arc::new(Actor { origin: Origin::Shared(packages.clone()), ..Actor::clone(&actor) })
            }
            _ => actor,
        }
    }
}

impl Trace<'_> {
    pub fn note_callers(&mut self, tracee: Tracee, path: &Path) {
        let (Some(owners_of), Ok(jars)) = (&self.manner.jar_owners, path.strip_prefix(MARKER)) else { return };
        let owners = Vec::from_iter(jars.iter().map(|jar| owners_of(&jar.to_string_lossy())));
        // A jar that was not served is the project's own, and may have asked for what the others do.
        let packages = if owners.iter().any(Vec::is_empty) { Vec::new() } else { owners.concat() };
        self.callers.0.insert(tracee.thread, packages);
    }
}
