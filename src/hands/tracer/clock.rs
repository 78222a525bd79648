//! Moves a workload's clock ahead, on every backend and for every language.
//!
//! Programs read the time from the vDSO, without a system call. So each new program is told that there is none, and
//! the answers to the calls that it then makes are changed. Long sleeps are shortened too.

use libc::c_long;
use nix::time::{ClockId, clock_gettime};

use super::tracee::{Stop, Tracee, int};
use crate::common::seccomp::When;

const AHEAD_SECONDS: u64 = 400 * 24 * 60 * 60;
const SHORT_NAP_NANOSECONDS: u64 = 10_000_000;
/// The clocks that tell no date.
const STEADY: [i32; 6] = [
    libc::CLOCK_MONOTONIC,
    libc::CLOCK_MONOTONIC_RAW,
    libc::CLOCK_MONOTONIC_COARSE,
    libc::CLOCK_BOOTTIME,
    libc::CLOCK_PROCESS_CPUTIME_ID,
    libc::CLOCK_THREAD_CPUTIME_ID,
];
/// More arguments and variables than a stack holds.
const MAX_WORDS: usize = 1 << 20;

/// A call that is about to tell the date.
pub enum Asking {
    /// The seconds will stand at this address.
    Into(u64),
    /// They will be its result, and stand at this address unless it is null.
    #[cfg(target_arch = "x86_64")]
    Result(u64),
}

pub fn trapped() -> impl Iterator<Item = (c_long, When)> {
    let plain = [
        libc::SYS_gettimeofday,
        libc::SYS_nanosleep,
        libc::SYS_clock_nanosleep,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_time,
    ];
    plain.map(|call| (call, When::Always)).into_iter().chain([(libc::SYS_clock_gettime, When::NoneOf(0, &STEADY))])
}

/// A new program's stack holds a count, its arguments, its variables, and then pairs from the kernel.
pub fn hide_vdso(tracee: Tracee) -> Option<()> {
    let stack = tracee.stop()?.stack;
    let words = tracee
        .pages(stack)
        .flat_map(|page| page.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect::<Vec<_>>());
    let mut placed = (stack..).step_by(8).zip(words).take(MAX_WORDS).skip(1);
    placed.by_ref().filter(|(_, word)| *word == 0).nth(1)?;
    let mut keys = placed.step_by(2).take_while(|(_, key)| *key != libc::AT_NULL);
    tracee.set_word(keys.find(|(_, key)| *key == libc::AT_SYSINFO_EHDR)?.0, libc::AT_IGNORE)
}

pub fn entered(tracee: Tracee, &Stop { value, arguments, .. }: &Stop) -> Option<Asking> {
    match value.cast_signed() {
        libc::SYS_clock_gettime if int(arguments[0]) >= 0 => Some(Asking::Into(arguments[1])),
        libc::SYS_gettimeofday => Some(Asking::Into(arguments[0])),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_time => Some(Asking::Result(arguments[0])),
        libc::SYS_nanosleep => shorten(tracee, arguments[0], 0).and(None),
        libc::SYS_clock_nanosleep => {
            let from = match int(arguments[1]) & libc::TIMER_ABSTIME {
                0 => 0,
                _ => clock_gettime(ClockId::from_raw(int(arguments[0]))).ok()?.tv_sec().cast_unsigned(),
            };
            shorten(tracee, arguments[2], from).and(None)
        }
        _ => None,
    }
}

pub fn returned(tracee: Tracee, asking: &Asking) -> Option<()> {
    let address = match *asking {
        Asking::Into(address) => (tracee.result()? == 0).then_some(address)?,
        #[cfg(target_arch = "x86_64")]
        Asking::Result(address) => tracee.set_result(tracee.result()?.wrapping_add(AHEAD_SECONDS)).map(|()| address)?,
    };
    tracee.set_word(address, tracee.word(address)?.wrapping_add(AHEAD_SECONDS))
}

/// `from` is the second that the time at this address counts from. Runtimes rely on their own short sleeps.
fn shorten(tracee: Tracee, address: u64, from: u64) -> Option<()> {
    (tracee.word(address)? > from.saturating_add(1)).then_some(())?;
    tracee.set_word(address, from)?;
    tracee.set_word(address.checked_add(8)?, SHORT_NAP_NANOSECONDS)
}
