//! Takes the packages in the plan in turn, and has worker processes call their functions.
//!
//! It is part of the generated harness, which the cell's own compiler builds, and so uses nothing recent.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::io::AsRawFd;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::values::{Entry, Input, Makers};

/// The status of a worker that no function has ended.
const COMPLETED: i32 = 77;
/// How long a function has before the next one starts beside it.
const HEAD_START: Duration = Duration::from_millis(20);
const POLL_TIME: Duration = Duration::from_millis(2);
const SIGKILL: i32 = 9;
const WNOHANG: i32 = 1;

extern "C" {
    fn fork() -> i32;
    fn setpgid(process: i32, group: i32) -> i32;
    fn waitpid(process: i32, status: *mut i32, options: i32) -> i32;
    fn kill(process: i32, signal: i32) -> i32;
    fn dup2(from: i32, to: i32) -> i32;
    fn _exit(status: i32) -> !;
}

type Texts = Vec<&'static str>;

#[derive(Default)]
pub struct Plan {
    pub settings: HashMap<&'static str, &'static str>,
    pub patience: Duration,
    ci: Vec<(&'static str, &'static str)>,
    turns: Vec<Turn>,
}

#[derive(Default)]
struct Turn {
    is_long: bool,
    calls: Vec<Call>,
    attempts: Vec<Attempt>,
}

struct Call {
    number: usize,
    entry: Entry,
    keys: Texts,
}

struct Attempt {
    /// A place among its turn's calls.
    call: usize,
    texts: Texts,
}

/// Some of a turn's attempts, under one of the two environments.
struct Share {
    attempts: Range<usize>,
    toggles_ci: bool,
}

pub fn run(entries: &[(usize, fn() -> Entry)]) {
    let plan: &'static Plan = Box::leak(Box::new(read_plan(&entries.iter().copied().collect())));
    let announce = |at: usize| drop(File::open(format!("{}{}", plan.settings["turns"], at)));
    for (at, turn) in plan.turns.iter().enumerate() {
        announce(at);
        supervise(plan, turn);
    }
    announce(plan.turns.len());
}

fn read_plan(entries: &HashMap<usize, fn() -> Entry>) -> Plan {
    let text = fs::read_to_string(std::env::args().next().unwrap() + ".plan").unwrap();
    let mut plan = Plan::default();
    for line in Box::leak(text.into_boxed_str()).lines() {
        let fields: Texts = line.split('\t').collect();
        match (fields[0], plan.turns.last_mut()) {
            ("ci", _) => plan.ci.push((fields[1], fields[2])),
            ("turn", _) => plan.turns.push(Turn { is_long: fields[1] == "long", ..Turn::default() }),
            ("call", Some(turn)) => {
                let number = fields[1].parse().unwrap();
                let mut entry = entries[&number]();
                entry.reads_settings = fields[2] == "true";
                turn.calls.push(Call { number, entry, keys: fields[3..].to_vec() });
            }
            ("try", Some(turn)) => {
                turn.attempts.push(Attempt { call: turn.calls.len() - 1, texts: fields[1..].to_vec() })
            }
            (name, _) => drop(plan.settings.insert(name, fields[1])),
        }
    }
    plan.patience = Duration::from_millis(plan.settings["patience"].parse().unwrap());
    plan
}

/// A worker that a function ends takes the calls that are under way with it, so both halves of its share run again.
fn supervise(plan: &'static Plan, turn: &'static Turn) {
    let deadline = Instant::now() + plan.patience * if turn.is_long { 4 } else { 2 } / 5;
    // Code may look at CI's variables only when it is called.
    let whole = |toggles_ci| Share { attempts: 0..turn.attempts.len(), toggles_ci };
    let (mut queue, mut workers) = (VecDeque::from([whole(false), whole(true)]), Vec::new());
    while Instant::now() < deadline && !(queue.is_empty() && workers.is_empty()) {
        while workers.len() < 2 && !queue.is_empty() {
            let share = queue.pop_front().unwrap();
            // SAFETY: the supervisor starts no thread, so its child may do anything.
            match unsafe { fork() } {
                0 => work(plan, turn, &share),
                -1 => {}
                worker => workers.push((worker, share)),
            }
        }
        thread::sleep(POLL_TIME);
        workers.retain(|(worker, Share { attempts, toggles_ci })| {
            let mut status = 0;
            // SAFETY: the pointer is to a number that outlives the call.
            let is_running = unsafe { waitpid(*worker, &mut status, WNOHANG) } == 0;
            if !is_running && status != COMPLETED << 8 && attempts.len() > 1 {
                let middle = attempts.start + attempts.len() / 2;
                let halves = [attempts.start..middle, middle..attempts.end];
                queue.extend(halves.map(|attempts| Share { attempts, toggles_ci: *toggles_ci }));
            }
            is_running
        });
    }
    for (worker, _) in workers {
        // SAFETY: it takes no pointer.
        unsafe { kill(-worker, SIGKILL) };
    }
}

fn work(plan: &'static Plan, turn: &'static Turn, share: &Share) -> ! {
    detach();
    if share.toggles_ci {
        let is_set = std::env::var_os("GITHUB_ACTIONS").is_some();
        for (name, value) in &plan.ci {
            if is_set {
                std::env::remove_var(name)
            } else {
                std::env::set_var(name, value)
            }
        }
    }
    let called: &File = Box::leak(Box::new(File::options().append(true).open(plan.settings["called"]).unwrap()));
    let makers: &Makers = Box::leak(Box::new(Makers::new(turn.calls.iter().map(|call| call.entry))));
    let (mut rest, mut running) = (&turn.attempts[share.attempts.clone()], Vec::new());
    while let Some(first) = rest.first() {
        let attempts;
        (attempts, rest) = rest.split_at(rest.iter().take_while(|it| it.call == first.call).count());
        let (working, ended) = mpsc::channel::<()>();
        let thread = thread::Builder::new().spawn(move || {
            let _working = working;
            let (call, mut is_noted) = (&turn.calls[first.call], false);
            // The first comes again, since the variant decides the truth values and the makers.
            for (variant, attempt) in attempts.iter().chain([first]).enumerate() {
                let input = Input::new(plan, makers, &attempt.texts, &call.keys, variant);
                let outcome = catch_unwind(AssertUnwindSafe(|| call.entry.call(&input)));
                if outcome.unwrap_or(true) && !std::mem::replace(&mut is_noted, true) {
                    let _ = { called }.write_all(format!("{}\n", call.number).as_bytes());
                }
            }
        });
        let _ = ended.recv_timeout(HEAD_START);
        running.extend(thread);
    }
    // Many threads never end, so they are waited for longer only while they may be sending something.
    let began = Instant::now();
    while fs::read_dir("/proc/self/task").map_or(0, Iterator::count) > 1 {
        let is_busy = running.iter().any(|thread| !thread.is_finished()) || has_socket();
        if began.elapsed() > plan.patience / if is_busy { 8 } else { 40 } {
            break;
        }
        thread::sleep(POLL_TIME);
    }
    // SAFETY: it only ends the process.
    unsafe { _exit(COMPLETED) }
}

/// A worker's signals reach no other, and what it prints is dropped.
fn detach() {
    std::panic::set_hook(Box::new(|_| {}));
    let nothing = File::options().write(true).open("/dev/null").unwrap();
    // SAFETY: none of them takes a pointer, and the standard streams stay open.
    unsafe {
        setpgid(0, 0);
        dup2(nothing.as_raw_fd(), 1);
        dup2(nothing.as_raw_fd(), 2);
    }
}

fn has_socket() -> bool {
    let descriptors = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    descriptors.flat_map(|it| fs::read_link(it.path())).any(|target| target.to_string_lossy().starts_with("socket:"))
}
