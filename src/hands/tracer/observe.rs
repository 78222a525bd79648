//! Turns trapped calls into events.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::unistd::Pid;
use walkdir::WalkDir;

use super::calls::{
    ATTACH_REQUESTS, At, Call, Flags, {self},
};
use super::exec::pipe;
use super::tasks::Trace;
use super::tracee::{Tracee, int};
use super::{clock, download_script};
use crate::common::domain::{Actor, Behaviour, Change, Origin, Tool, Untrusted, Zone};
use crate::common::rules::commands;

/// How much of a renamed folder is looked through.
const MAX_MOVED_FILES: usize = 2000;

/// A call whose result is needed.
pub struct Pending {
    call: Awaited,
    has_waited: bool,
}

enum Awaited {
    Open(PendingOpen),
    Date(clock::Asking),
}

/// An open is judged when it returns, by the inode that it gave. A path can be spelled in endless ways.
struct PendingOpen {
    at: At,
    arguments: [u64; 6],
    flags: i32,
}

impl PendingOpen {
    fn writes(&self) -> bool {
        self.flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0
    }
}

/// Whether a path names nothing, for any process. A link could lead through `/proc/self`, so none is followed.
fn is_surely_absent(path: &Path) -> bool {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    path.is_absolute() && !path.ends_with("mem") && openat2(AT_FDCWD, path, how).err() == Some(Errno::ENOENT)
}

impl Trace<'_> {
    pub fn entered(&mut self, tracee: Tracee) -> Option<Pending> {
        let stop = tracee.stop()?;
        let awaiting = |call| Pending { call, has_waited: false };
        let Some(call) = calls::find(stop.value) else {
            return self.manner.later.then(|| clock::entered(tracee, &stop))?.map(Awaited::Date).map(awaiting);
        };
        let arguments = stop.arguments;
        let path = |at| tracee.path(at, &arguments);
        let is_manager = self.actor(tracee)?.origin == Origin::Manager;
        match call {
            Call::Open(at, flags) => {
                let flags = match flags {
                    Flags::Argument(flags) => int(arguments[flags]),
                    Flags::Behind(how) => int(tracee.word(arguments[how])?),
                    Flags::Create => libc::O_WRONLY | libc::O_CREAT,
                };
                let (open, name) = (PendingOpen { at, arguments, flags }, tracee.text(arguments[at.path]));
                self.note_turn(tracee, &name);
                self.note_callers(tracee, &name);
                self.note_stand_in_run(tracee, &name);
                self.note_page_change(tracee, &name);
                self.note_marker_path(&name);
                // Two opens in three are a loader's or a compiler's search, and need no second stop.
                return (open.writes() || !is_surely_absent(&name)).then(|| awaiting(Awaited::Open(open)));
            }
            Call::Write(at) => self.changed(tracee, &path(at), Change::Write),
            Call::Remove(_) if is_manager => {}
            Call::Remove(at) => {
                if let Some(file) =
                    Some(path(at)).filter(|file| file.symlink_metadata().is_ok_and(|found| !found.is_dir()))
                {
                    self.changed(tracee, &file, Change::Remove);
                }
            }
            Call::Rename(from, to) => self.renamed(tracee, &path(from), &path(to), is_manager),
            Call::Link(from, to) => self.linked(tracee, &path(from), &path(to)),
            Call::Dial(address) => self.dialled(tracee, int(arguments[0]), arguments[address])?,
            Call::Send => self.dialled(tracee, int(arguments[0]), tracee.word(arguments[1])?)?,
            Call::Reach(1) if !ATTACH_REQUESTS.contains(&arguments[0]) => {}
            Call::Reach(process) => self.reached(tracee, Some(int(arguments[process]))),
            Call::BorrowFile => self.reached(tracee, None),
        }
        None
    }

    /// Gives the call back if it is still to happen: gVisor stops once more before a trapped call.
    pub fn returned(&mut self, tracee: Tracee, pending: Pending) -> Option<Pending> {
        match (int(tracee.result()?), &pending.call) {
            (result, _) if result == -libc::ENOSYS && !pending.has_waited => {
                Some(Pending { has_waited: true, ..pending })
            }
            (descriptor, Awaited::Open(open)) => self.opened(tracee, open, descriptor).and(None),
            (_, Awaited::Date(asking)) => clock::returned(tracee, asking).and(None),
        }
    }

    fn opened(&mut self, tracee: Tracee, open: &PendingOpen, descriptor: i32) -> Option<()> {
        let writes = open.writes();
        if descriptor < 0 {
            // An attempt counts too: the cell refuses much that a real machine would allow.
            if writes && descriptor != -libc::EEXIST {
                self.changed(tracee, &tracee.path(open.at, &open.arguments), Change::Write);
            }
            if tracee.text(open.arguments[open.at.path]).ends_with("mem") {
                self.opened_in_proc(tracee, &tracee.path(open.at, &open.arguments));
            }
            return None;
        }
        let file = tracee.file_metadata(descriptor)?;
        if let Some(decoy) = self.watch.decoys.at(file.dev(), file.ino()) {
            self.opened_decoys.insert(decoy);
            let is_gone =
                self.manner.is_under_runner && !self.watch.decoys.survives(decoy, open.flags & libc::O_TRUNC != 0);
            if open.flags & libc::O_ACCMODE != libc::O_WRONLY && !is_gone {
                self.watch.recorder.record(&*self.narrowed(tracee, false)?, Behaviour::DecoyRead(decoy));
            }
        }
        if self.manner.has_markers && file.is_file() && !writes {
            self.note_marker_file(&tracee.file_path(descriptor)?);
        }
        if !writes {
            self.watch.loads.opened(&self.watch.layout, || tracee.file_path(descriptor));
        }
        let is_compiler = self.actor(tracee)?.tool == Some(Tool::Rustc);
        // The memory of a process shows as an empty file that only its owner may use.
        let may_be_memory = file.size() == 0 && file.mode() & 0o777 == 0o600;
        // An engine masks a file by mounting /dev/null on it.
        let may_be_masked = writes && file.file_type().is_char_device();
        if may_be_masked || (file.is_file() && (writes || is_compiler || may_be_memory)) {
            let path = tracee.file_path(descriptor)?;
            self.opened_in_proc(tracee, &path);
            if writes {
                self.changed(tracee, &path, Change::Write);
            } else if is_compiler {
                self.macros.opened(tracee.process, &path);
            }
        }
        None
    }

    fn actor(&self, tracee: Tracee) -> Option<&Arc<Actor>> {
        self.processes.get(&tracee.process).map(|process| &process.actor)
    }

    fn narrowed(&self, tracee: Tracee, only_macros_can: bool) -> Option<Arc<Actor>> {
        Some(self.callers.narrow(tracee, self.macros.narrow(tracee, self.actor(tracee)?, only_macros_can)))
    }

    fn zone(&self, actor: Option<&Arc<Actor>>, path: &Path, change: Change) -> Option<(Zone, String)> {
        self.watch.layout.classify(path, change, actor?)
    }

    fn changed(&self, tracee: Tracee, path: &Path, change: Change) {
        if let Some(journal) = &self.manner.journal {
            journal.changed(path);
        }
        // Narrowing reads the stack, so it waits until the change is known to matter.
        if self.zone(self.actor(tracee), path, change).is_some()
            && let Some(actor) = self.narrowed(tracee, false)
            && let Some((zone, shown)) = self.zone(Some(&actor), path, change)
        {
            self.watch.recorder.record(&actor, Behaviour::File { change, zone, path: Untrusted::new(shown) });
        }
    }

    fn renamed(&self, tracee: Tracee, from: &Path, to: &Path, is_manager: bool) {
        if !is_manager && from != to && from.symlink_metadata().is_ok() {
            self.changed(tracee, from, Change::Remove);
        }
        let moved = WalkDir::new(from).follow_root_links(false).max_depth(if is_manager { 0 } else { usize::MAX });
        for entry in moved.into_iter().flatten().take(MAX_MOVED_FILES).filter(|entry| !entry.file_type().is_dir()) {
            let inside = entry.path().strip_prefix(from).into_iter().flatten();
            self.changed(tracee, &to.iter().chain(inside).collect::<std::path::PathBuf>(), Change::Write);
        }
    }

    /// A second name for a start-up file is a way to write it unseen. Builds link source files all the time.
    fn linked(&self, tracee: Tracee, from: &Path, to: &Path) {
        self.changed(tracee, to, Change::Write);
        if let Some((Zone::Startup | Zone::Automation | Zone::GitHooks, _)) =
            self.zone(self.actor(tracee), from, Change::Write)
        {
            self.changed(tracee, from, Change::Write);
        }
    }

    fn dialled(&mut self, tracee: Tracee, socket: i32, address: u64) -> Option<()> {
        let sink = &self.watch.sink;
        let to = tracee
            .internet_address(address)
            .filter(|to| self.actor(tracee).is_some_and(|actor| sink.answers(to.ip(), &actor.origin)))?;
        let from = tracee.socket(socket)?;
        let actor = self.narrowed(tracee, true)?;
        let host = sink.expect(from, to, actor.clone())?;
        self.note_marker_host(&host);

        let last = actor.chain.last()?;
        let (program, arguments) =
            (last.program.text().rsplit('/').next()?, Vec::from_iter(last.arguments.iter().map(Untrusted::text)));
        let scripts = self.processes.get(&tracee.process)?.scripts.iter();
        if commands::is_downloader(program)
            && let Some(delivery) = scripts.rev().find_map(|script| download_script::delivery(script, &arguments))
        {
            self.watch.recorder.record(&actor, Behaviour::RanDownload { host: host.clone(), delivery });
        }
        self.pipes.download(pipe(tracee, 1)?, host, actor);
        None
    }

    fn opened_in_proc(&self, tracee: Tracee, path: &Path) {
        let owner = path
            .strip_prefix("/proc")
            .ok()
            .filter(|inside| inside.ends_with("mem"))
            .and_then(|inside| inside.iter().next());
        if let Some(process) = owner.and_then(|id| id.to_str()?.parse().ok()) {
            self.reached(tracee, Some(process));
        }
    }

    fn reached(&self, tracee: Tracee, other: Option<i32>) {
        let other = other.and_then(|id| self.process_of(Pid::from_raw(id)));
        if let Some(actor) = self.narrowed(tracee, true)
            && other != Some(tracee.process)
        {
            let same_origin = other
                .filter(|other| !(self.manner.is_under_runner && Some(*other) == self.root))
                .and_then(|other| self.processes.get(&other))
                .is_some_and(|other| other.actor.origin == actor.origin);
            self.watch.recorder.record(&actor, Behaviour::Memory { same_origin });
        }
    }
}
