//! Whose a container or a pod is and for how long, so that one that a killed review left is removed by the next.

use nix::errno::Errno;
use nix::unistd::Pid;

/// A process id, and the place where it has meaning.
const OWNER: &str = "dev.fumehood.owner";
/// Seconds since 1970.
pub const EXPIRES: &str = "dev.fumehood.expires";

/// The labels or annotations of a cell that this process needs for at most this long.
pub fn marks(seconds: u64) -> [(String, String); 2] {
    let expires = jiff::Timestamp::now().as_second().saturating_add_unsigned(seconds);
    let owner = format!("{}@{}", std::process::id(), here().unwrap_or_default());
    [(OWNER.into(), owner), (EXPIRES.into(), expires.to_string())]
}

/// `mark` looks up one of a cell's labels or annotations.
pub fn is_abandoned<'a>(mark: impl Fn(&str) -> Option<&'a String>) -> bool {
    is_abandoned_at(mark, here().as_deref(), jiff::Timestamp::now().as_second())
}

/// An engine or a cluster may serve other machines, whose processes cannot be seen from here.
fn is_abandoned_at<'a>(mark: impl Fn(&str) -> Option<&'a String>, here: Option<&str>, now: i64) -> bool {
    let has_expired = mark(EXPIRES).and_then(|time| time.parse::<i64>().ok()).is_some_and(|time| time < now);
    let local_owner = mark(OWNER).and_then(|owner| owner.split_once('@')).filter(|(_, at)| Some(*at) == here);
    has_expired || local_owner.and_then(|(id, _)| id.parse().ok()).is_some_and(is_gone)
}

fn is_gone(process: i32) -> bool {
    let is_zombie = |status: String| status.contains("\nState:\tZ");
    nix::sys::signal::kill(Pid::from_raw(process), None) == Err(Errno::ESRCH)
        || std::fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(is_zombie)
}

/// This boot and this pid namespace.
fn here() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}/{}", boot.trim(), std::fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_cell_is_abandoned_when_its_time_or_its_local_owner_is_gone() {
        let abandoned = |owner: &str, expires: &str| {
            let marks = HashMap::from([(OWNER, owner.to_owned()), (EXPIRES, expires.to_owned())]);
            is_abandoned_at(|name| marks.get(name), Some("here"), 100)
        };
        let (alive, dead) = (std::process::id(), i32::MAX);
        assert!(abandoned(&format!("{dead}@here"), "200") && abandoned(&format!("{alive}@here"), "99"));
        assert!(!abandoned(&format!("{alive}@here"), "200") && !abandoned(&format!("{dead}@elsewhere"), "200"));
        assert!(!abandoned("garbled", "garbled"));
    }
}
