//! The ptrace loop: follows every thread and process, and keeps each one's label.
//!
//! A label is inherited through forks, detaches and execs. Only the package manager's own children
//! get a new one, so nothing that the workload can set has a say in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::ptrace::{
    Options, {self},
};
use nix::unistd::{Pid, getsid};

use super::callers::Callers;
use super::exec::Labeller;
use super::job::{Job, Label, Manner};
use super::macros::Macros;
use super::observe::Pending;
use super::pipes::Pipes;
use super::stand_ins::Download;
use super::starts::{Role, Starts};
use super::tracee::{
    Change, Tracee, {self},
};
use super::turns::Progress;
use super::watchdog::Watchdog;
use super::{Watch, exited};
use crate::common::domain::{
    Actor, Behaviour, DecoyRef, Delivery, Limit, Origin, Outcome, {self},
};
use crate::hands::harden;

/// A process that ends this soon after its hook was only being torn down.
const TEARDOWN: Duration = Duration::from_millis(1000);
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

pub struct Trace<'a> {
    pub watch: &'a Watch,
    pub watchdog: &'a Watchdog<'a>,
    pub manner: &'a Manner,
    /// The folder that the job started in.
    pub folder: &'a Path,
    pub labeller: &'a mut dyn Labeller,
    on_hook: &'a dyn Fn(&Origin),
    threads: HashMap<Pid, Thread>,
    pub processes: HashMap<Pid, Process>,
    /// Children that stopped before their parent's fork was reported. They wait for their label.
    held: HashSet<Pid>,
    hooks: Vec<Hook>,
    /// Those of them that a package manager started, each as it was started.
    pub managed_hooks: Vec<Job>,
    pub progress: Progress,
    pub starts: Starts,
    pub root: Option<Pid>,
    /// That of the first process. A child that detaches itself has another.
    pub session: Option<Pid>,
    root_chain: Vec<domain::Process>,
    root_ended: Option<Instant>,
    root_was_cut_off: bool,
    pub macros: Macros,
    pub callers: Callers,
    pub pipes: Pipes,
    pub opened_decoys: BTreeSet<DecoyRef>,
    /// A process could not be looked into, so the workload was killed.
    pub is_blind: bool,
}

struct Thread {
    process: Pid,
    /// Its first stop, which ptrace causes, is still to come.
    newborn: bool,
    pending: Option<Pending>,
}

#[derive(Clone)]
pub struct Process {
    pub actor: Arc<Actor>,
    pub hook: Option<usize>,
    pub role: Role,
    /// The scripts of the shells that it runs in or descends from.
    pub scripts: Vec<Arc<str>>,
    pub download: Option<Download>,
}

struct Hook {
    origin: Origin,
    root: Pid,
    ended: Option<(Instant, Outcome)>,
}

impl<'a> Trace<'a> {
    pub fn new(
        watch: &'a Watch,
        watchdog: &'a Watchdog,
        job: &'a Job,
        labeller: &'a mut dyn Labeller,
        on_hook: &'a dyn Fn(&Origin),
    ) -> Self {
        Self {
            watch,
            watchdog,
            manner: &job.manner,
            folder: &job.folder,
            labeller,
            on_hook,
            threads: HashMap::new(),
            processes: HashMap::new(),
            held: HashSet::new(),
            hooks: Vec::new(),
            managed_hooks: Vec::new(),
            progress: Progress::default(),
            starts: Starts::default(),
            root: None,
            session: None,
            root_chain: Vec::new(),
            root_ended: None,
            root_was_cut_off: false,
            macros: Macros::default(),
            callers: Callers::default(),
            pipes: Pipes::default(),
            opened_decoys: BTreeSet::new(),
            is_blind: false,
        }
    }

    /// Runs until no descendant is left, and gives the exit code of the first process unless a signal ended it.
    pub fn follow(&mut self, root: Pid, label: &Label) -> Option<u8> {
        let actor = Arc::new(Actor { origin: label.origin().clone(), tool: None, chain: Vec::new() });
        self.root = Some(root);
        self.threads.insert(root, Thread { process: root, newborn: false, pending: None });
        self.processes
            .insert(root, Process { actor, hook: None, role: Role::default(), scripts: Vec::new(), download: None });
        let (mut started, mut root_status) = (false, None);
        while let Some((thread, change)) = tracee::wait() {
            match change {
                Change::Stopped { .. } if !std::mem::replace(&mut started, true) => self.start(root, label),
                Change::Stopped { signal, event } => self.stopped(thread, signal, event),
                Change::Ended { status } => {
                    self.ended(thread, status);
                    if thread == root && self.root_ended.is_none() {
                        (root_status, self.root_ended) = (status, Some(Instant::now()));
                        self.root_was_cut_off = self.watchdog.tripped().is_some();
                        self.watchdog.root_ended();
                    }
                }
            }
        }
        u8::try_from(root_status?).ok()
    }

    pub fn root_chain(&self) -> Vec<domain::Process> {
        self.root_chain.clone()
    }

    /// Returns each hook that started, and how it ended.
    pub fn finish(self) -> Vec<(Origin, Outcome)> {
        self.pipes.report(&self.watch.recorder);
        self.hooks
            .into_iter()
            .map(|hook| (hook.origin, hook.ended.map_or(Outcome::NotRun, |(_, outcome)| outcome)))
            .collect()
    }

    /// The first process is stopped at the end of its exec.
    fn start(&mut self, root: Pid, label: &Label) {
        let births = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
        let calls = Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC;
        // Were this to fail, every trapped call would fail too: the filter does not open without a tracer.
        let _ = ptrace::setoptions(root, births | calls | Options::PTRACE_O_EXITKILL);
        let tracee = Tracee { thread: root, process: root };
        // A process that a limit has ended cannot be looked into either.
        if !tracee.is_visible() && self.watchdog.tripped().is_none() {
            self.give_up();
        }
        self.session = getsid(Some(root)).ok();
        self.executed(tracee, Some(label.clone()));
        self.root_chain = self.processes.get(&root).map(|process| process.actor.chain.clone()).unwrap_or_default();
        tracee::resume(root, false, 0);
    }

    fn give_up(&mut self) {
        self.is_blind = true;
        harden::kill_workload();
    }

    fn stopped(&mut self, id: Pid, signal: i32, event: i32) {
        let Some(thread) = self.threads.get_mut(&id) else {
            self.held.insert(id);
            return;
        };
        let tracee = Tracee { thread: id, process: thread.process };
        let other = || ptrace::getevent(id).ok().and_then(|other| i32::try_from(other).ok()).map(Pid::from_raw);
        let (mut pending, mut deliver) = (None, 0);
        match (signal, event) {
            (_, libc::PTRACE_EVENT_SECCOMP) if tracee.has_shut_the_tracer_out() => self.give_up(),
            (_, libc::PTRACE_EVENT_SECCOMP) => pending = self.entered(tracee),
            (SYSCALL_STOP, _) => pending = thread.pending.take().and_then(|call| self.returned(tracee, call)),
            (_, libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE) => {
                other().into_iter().for_each(|child| self.born(tracee, child));
            }
            (_, libc::PTRACE_EVENT_EXEC) => {
                // A thread that execs takes over its process's id.
                other().filter(|&former| former != id).map(|former| self.threads.remove(&former));
                self.executed(tracee, None);
            }
            (libc::SIGSTOP, _) if std::mem::take(&mut thread.newborn) => {}
            // A stop of the whole group has no signal to pass on. It is undone, or it would last for ever.
            _ => deliver = ptrace::getsiginfo(id).map_or(0, |_| signal),
        }
        let to_end_of_call = pending.is_some();
        self.threads.entry(id).and_modify(|thread| thread.pending = pending);
        tracee::resume(id, to_end_of_call, deliver);
    }

    fn born(&mut self, parent: Tracee, child: Pid) {
        let is_thread = Path::new(&format!("/proc/{}/task/{child}", parent.process)).exists();
        if !is_thread && let Some(process) = self.processes.get(&parent.process) {
            let actor = self.callers.narrow(parent, self.macros.narrow(parent, &process.actor, false));
            let inherited = Process { actor, ..process.clone() };
            self.processes.insert(child, inherited);
        }
        let waiting = self.held.remove(&child);
        self.threads.insert(
            child,
            Thread { process: if is_thread { parent.process } else { child }, newborn: !waiting, pending: None },
        );
        if self.threads.len() > self.watch.limits.processes as usize {
            self.watchdog.trip(Limit::Processes);
        }
        if waiting {
            tracee::resume(child, false, 0);
        }
    }

    /// Makes a process the root of a new hook.
    pub fn begin_hook(&mut self, root: Pid, origin: &Origin) {
        (self.on_hook)(origin);
        self.watchdog.hook_started(root);
        self.processes.entry(root).and_modify(|process| process.hook = Some(self.hooks.len()));
        self.hooks.push(Hook { origin: origin.clone(), root, ended: None });
    }

    fn ended(&mut self, id: Pid, status: Option<i32>) {
        self.held.remove(&id);
        self.threads.remove(&id);
        self.macros.forget(id);
        self.callers.forget(id);
        let Some(process) = self.processes.remove(&id) else { return };
        self.starts.ended(process.role, status);
        let succeeded = status == Some(0);
        let hook = process.hook.and_then(|hook| self.hooks.get_mut(hook));
        let parent_ended = match hook {
            Some(hook) if hook.root == id && hook.ended.is_none() => {
                hook.ended =
                    Some((Instant::now(), self.watchdog.hook_ended(id).map_or(exited(succeeded), Outcome::CutOff)));
                None
            }
            // What was cut off had no chance to wait for its children, and a large one dies slowly.
            Some(hook) => {
                hook.ended.filter(|(_, outcome)| !matches!(outcome, Outcome::CutOff(_))).map(|(when, _)| when)
            }
            None if self.root_was_cut_off => None,
            None => self.root_ended,
        };
        let behaviour = match (process.download, parent_ended) {
            // A stand-in that a signal has ended was not left to run on.
            (Some(Download::AtWork(host)), Some(_)) if succeeded => {
                Behaviour::RanDownload { host, delivery: Delivery::Background }
            }
            (None, Some(when)) if when.elapsed() >= TEARDOWN && process.actor.origin != Origin::Manager => {
                Behaviour::Outlived
            }
            _ => return,
        };
        self.watch.recorder.record(&process.actor, behaviour);
    }

    /// The process that a thread or process id belongs to.
    pub fn process_of(&self, id: Pid) -> Option<Pid> {
        self.threads.get(&id).map(|thread| thread.process)
    }
}
