//! The caps on a review and its cells.

use serde::{Deserialize, Serialize};

use super::spelled;

pub const MIB: u64 = 1024 * 1024;
/// The most units that one review takes.
pub const MAX_UNITS: usize = 200;

/// The `[limits]` table of the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The whole review.
    pub timeout_seconds: u32,
    /// One hook, or a project's build scripts.
    pub hook_seconds: u32,
    /// One unit's tests.
    pub test_seconds: u32,
    /// One unit's probes.
    pub probe_seconds: u32,
    /// One scanner.
    pub scanner_seconds: u32,
    /// The wait for a command's surviving children.
    pub linger_seconds: u32,
    /// A cell's processes. The default is lower on a small machine.
    pub memory_mib: u32,
    /// A cell's files. The default is lower on a small machine.
    pub disk_mib: u32,
    /// Processes and threads in a cell.
    pub processes: u32,
    /// What one command prints.
    pub output_mib: u32,
    /// Recorded events in one step.
    pub events: u32,
    /// What the gateway serves.
    pub download_mib: u32,
    /// The wait for a server that is busy or out of order.
    pub retry_seconds: u32,
    /// What stays in the cache after a review.
    pub cache_mib: u32,
    /// The target's files, unpacked.
    pub tree_mib: u32,
    /// The number of the target's files.
    pub tree_files: u32,
    /// The nesting of the target's folders.
    pub tree_depth: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_seconds: 1800,
            hook_seconds: 600,
            test_seconds: 300,
            probe_seconds: 120,
            scanner_seconds: 300,
            linger_seconds: 10,
            memory_mib: 6144,
            disk_mib: 8192,
            processes: 2048,
            output_mib: 64,
            events: 20_000,
            download_mib: 8192,
            retry_seconds: 60,
            cache_mib: 4096,
            tree_mib: 2048,
            tree_files: 250_000,
            tree_depth: 64,
        }
    }
}

impl Limits {
    /// An empty file takes no space on a disk in memory, but about 1 KiB of the kernel's.
    pub fn disk_files(&self) -> u64 {
        u64::from(self.disk_mib) * 128 + 1024
    }

    /// The cap on a container's cgroup, which also pays for its disk and its hands.
    pub fn cgroup_bytes(&self) -> u64 {
        (u64::from(self.memory_mib) + u64::from(self.disk_mib) + 256) * MIB
    }
}

/// A cap that cut a step off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Limit {
    /// Wall-clock time.
    Time,
    /// Resident memory of all the workload's processes.
    Memory,
    /// Processes and threads.
    Processes,
    /// Bytes and files on the cell's disk.
    Disk,
    /// Bytes printed by one command.
    Output,
    /// Recorded events.
    Events,
}
spelled!(Limit, "limit", {
    Time => "time", Memory => "memory", Processes => "processes", Disk => "disk", Output => "output", Events => "events",
});

impl Limit {
    /// The setting that raises this limit.
    pub(crate) fn setting(self) -> &'static str {
        match self {
            Self::Time => "--timeout, or limits.hook-seconds or limits.test-seconds in the policy",
            Self::Memory => "limits.memory-mib in the policy",
            Self::Processes => "limits.processes in the policy",
            Self::Disk => "limits.disk-mib in the policy",
            Self::Output => "limits.output-mib in the policy",
            Self::Events => "limits.events in the policy",
        }
    }
}
