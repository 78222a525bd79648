//! Measures how much of its memory and its disk the workload has used.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{Statfs, TMPFS_MAGIC, statfs};

use crate::common::domain::{Limits, MIB};
use crate::common::wire::{Metering, Spec};

/// Where the kernel keeps its account of a cell's memory.
struct Account {
    usage: &'static str,
    /// The lines for anonymous and for shared memory.
    lines: [&'static str; 2],
    unit: u64,
    /// The file with an `oom_kill` line.
    kills: &'static str,
}

const WHOLE_MACHINE: Account =
    Account { usage: "/proc/meminfo", lines: ["AnonPages:", "Shmem:"], unit: 1024, kills: "/proc/vmstat" };

/// Version 2 and version 1, each after the file with its cap.
const CGROUPS: [(&str, Account); 2] = [
    (
        "/sys/fs/cgroup/memory.max",
        Account {
            usage: "/sys/fs/cgroup/memory.stat",
            lines: ["anon", "shmem"],
            unit: 1,
            kills: "/sys/fs/cgroup/memory.events",
        },
    ),
    (
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
        Account {
            usage: "/sys/fs/cgroup/memory/memory.stat",
            lines: ["total_rss", "total_shmem"],
            unit: 1,
            kills: "/sys/fs/cgroup/memory/memory.oom_control",
        },
    ),
];

pub struct ResourceMonitor {
    limits: Limits,
    /// One folder on each file system that the workload can write.
    disks: Vec<PathBuf>,
    /// A microVM's disk is a file on the host, whose own disk can fill up first.
    disk_can_fail: bool,
    account: Option<Account>,
    /// What the account showed before any workload ran.
    at_rest: u64,
}

impl ResourceMonitor {
    pub fn new(spec: &Spec) -> Self {
        let mut disks =
            spec.scratch_folders().map(|(folder, _)| (folder.metadata().map_or(0, |found| found.dev()), folder));
        disks.sort();
        let disks = disks.chunk_by(|one, other| one.0 == other.0).map(|same| same[0].1.clone()).collect();
        // An engine may accept a cap that it cannot set, and then shows the host's cgroup.
        let is_own = |cap: &str| read(cap).trim().parse() == Ok(spec.limits.cgroup_bytes());
        let account = match spec.metering {
            Metering::Machine => Some(WHOLE_MACHINE),
            Metering::Cgroup => CGROUPS.into_iter().find(|(cap, _)| is_own(cap)).map(|(_, account)| account),
            Metering::Processes => None,
        };
        let monitor = Self {
            limits: spec.limits.clone(),
            disks,
            disk_can_fail: spec.metering == Metering::Machine,
            account,
            at_rest: 0,
        };
        Self { at_rest: monitor.accounted().unwrap_or(0), ..monitor }
    }

    /// Without the kernel's account, a file in memory that is never mapped escapes the count.
    pub fn counts_all_memory(&self) -> bool {
        self.account.is_some()
    }

    pub fn memory_is_over(&self) -> bool {
        let used = self.accounted().map_or_else(resident_bytes, |now| now.saturating_sub(self.at_rest));
        used > u64::from(self.limits.memory_mib) * MIB
    }

    /// How many processes the kernel has ended for want of memory.
    pub fn memory_kills(&self) -> u64 {
        self.account.as_ref().map_or(0, |account| sum(&read(account.kills), ["oom_kill"]))
    }

    pub fn disk_is_full(&self) -> bool {
        let (mut bytes, mut files) = (0, 0);
        for disk in self.disks() {
            // ext4 refuses writes a little before its last block.
            let margin = if disk.filesystem_type() == TMPFS_MAGIC { 0 } else { 64 };
            if disk.blocks_available() <= margin || (disk.files() > 0 && disk.files_free() == 0) {
                return true;
            }
            bytes += used_bytes(&disk);
            files += disk.files().saturating_sub(disk.files_free());
        }
        bytes >= u64::from(self.limits.disk_mib) * MIB
            || files >= self.limits.disk_files()
            || (self.disk_can_fail && ext4_has_complained())
    }

    fn disks(&self) -> impl Iterator<Item = Statfs> {
        self.disks.iter().flat_map(statfs)
    }

    /// The kernel's count, without the disk and the hands.
    fn accounted(&self) -> Option<u64> {
        let account = self.account.as_ref()?;
        let disk: u64 = self.disks().filter(|disk| disk.filesystem_type() == TMPFS_MAGIC).map(|d| used_bytes(&d)).sum();
        let hands = sum(&read("/proc/self/status"), ["RssAnon:"]) * 1024;
        Some((sum(&read(account.usage), account.lines) * account.unit).saturating_sub(disk + hands))
    }
}

fn ext4_has_complained() -> bool {
    let disks = fs::read_dir("/sys/fs/ext4").into_iter().flatten().flatten();
    let mut counts = disks.flat_map(|disk| ["warning_count", "errors_count"].map(|name| read(disk.path().join(name))));
    counts.any(|count| count.trim().parse::<u64>().is_ok_and(|count| count > 0))
}

fn used_bytes(disk: &Statfs) -> u64 {
    disk.blocks().saturating_sub(disk.blocks_free()) * u64::try_from(disk.block_size()).unwrap_or(0)
}

/// The workload's own memory. Pages of programs and libraries are shared with the host, and do not count.
fn resident_bytes() -> u64 {
    let is_workload = |entry: &fs::DirEntry| {
        entry.file_name().to_str().and_then(|id| id.parse::<u32>().ok()).is_some_and(|id| id > 1)
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter(is_workload);
    processes.map(|entry| sum(&read(entry.path().join("status")), ["RssAnon:", "RssShmem:"])).sum::<u64>() * 1024
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Adds up the numbers on the lines that start with these words.
fn sum<const N: usize>(text: &str, names: [&str; N]) -> u64 {
    let number = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|name| names.contains(name)).and(words.next())?.parse::<u64>().ok()
    };
    text.lines().filter_map(number).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_account_counts_anonymous_and_shared_memory_once() {
        let [(_, two), (_, one)] = CGROUPS;
        assert_eq!(sum("anon 10\nfile 900\nshmem 5\nanon_thp 8\nshmem_thp 4\n", two.lines), 15);
        assert_eq!(sum("rss 1\nshmem 1\ntotal_rss 10\ntotal_rss_huge 8\ntotal_shmem 5\n", one.lines), 15);
        assert_eq!(sum("AnonPages:   10 kB\nShmem:  5 kB\nShmemHugePages: 4 kB\n", WHOLE_MACHINE.lines), 15);
        assert_eq!(sum("oom_kill_disable 1\noom 7\noom_kill 2\n", ["oom_kill"]), 2);
    }
}
