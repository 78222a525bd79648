//! How much memory this machine has, and the default limits that fit into it.

use std::path::Path;

use serde::Deserialize;

use crate::common::domain::{Limits, MIB};

/// What is left to the system, the brain and the hands.
const RESERVE_MIB: u32 = 1024;

/// The sizes that the operator set. Only the others are fitted to the machine.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct GivenSizes {
    pub memory_mib: Option<u32>,
    pub disk_mib: Option<u32>,
}

/// The machine's memory, within the cap of any cgroup that this process is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub total_mib: u32,
    pub free_mib: u32,
}

impl Memory {
    /// `None` where there is no `/proc`.
    pub fn of_this_machine() -> Option<Self> {
        Self::read(&|path| std::fs::read_to_string(path).ok())
    }

    fn read(read: &dyn Fn(&Path) -> Option<String>) -> Option<Self> {
        let (figures, cap) = (read("/proc/meminfo".as_ref())?, cgroup_cap(read).unwrap_or(u64::MAX));
        let mib = |name: &str| {
            let kib: u64 = figures.split_once(name)?.1.split_whitespace().next()?.parse().ok()?;
            u32::try_from((kib * 1024).min(cap) / MIB).ok()
        };
        Some(Self { total_mib: mib("MemTotal:")?, free_mib: mib("MemAvailable:")? })
    }

    /// The most that a microVM gets.
    pub fn microvm_mib(self) -> u32 {
        self.total_mib / 4 * 3
    }
}

/// The lowest cap, in bytes, of this process's cgroup and those above it. A container sees its own at the top.
fn cgroup_cap(read: &dyn Fn(&Path) -> Option<String>) -> Option<u64> {
    let mut caps = Vec::new();
    for line in read("/proc/self/cgroup".as_ref())?.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (top, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let cap = read(&Path::new(top).join(group).join(file));
            caps.extend(cap.and_then(|text| text.trim().parse::<u64>().ok()));
        }
    }
    caps.into_iter().min()
}

impl GivenSizes {
    /// The limits of a cell whose files lie in memory, so that its processes and its files share the machine.
    pub fn for_ram_disk(self, limits: &Limits, machine: Memory) -> Limits {
        let usual = Limits::default();
        let room = machine.total_mib - RESERVE_MIB.min(machine.total_mib / 4);
        // A large size that the operator gave to one must not starve the other.
        let beside = |other: u32| room.saturating_sub(other).max(room / 4).max(1);
        let memory_mib =
            self.memory_mib.unwrap_or_else(|| beside(self.disk_mib.unwrap_or(room / 2)).min(usual.memory_mib));
        let disk_mib = self.disk_mib.unwrap_or_else(|| beside(memory_mib).min(usual.disk_mib));
        Limits { memory_mib, disk_mib, ..limits.clone() }
    }

    /// The limits of a cell whose files lie on a disk, and whose processes can have `room_mib`.
    pub fn for_real_disk(self, limits: &Limits, room_mib: u32) -> Limits {
        let usual = Limits::default();
        Limits {
            memory_mib: self.memory_mib.unwrap_or(room_mib.clamp(1, usual.memory_mib)),
            disk_mib: self.disk_mib.unwrap_or(usual.disk_mib),
            ..limits.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(memory_mib: Option<u32>, disk_mib: Option<u32>, total_mib: u32) -> [u32; 2] {
        let machine = Memory { total_mib, free_mib: 0 };
        let limits = GivenSizes { memory_mib, disk_mib }.for_ram_disk(&Limits::default(), machine);
        [limits.memory_mib, limits.disk_mib]
    }

    #[test]
    fn the_defaults_fit_the_machine_and_given_sizes_stay() {
        assert_eq!(sizes(None, None, 15_990), [6144, 8192]);
        assert_eq!(sizes(None, None, 7940), [3458, 3458]);
        assert_eq!(sizes(None, None, 2048), [768, 768]);
        assert_eq!(sizes(Some(5000), None, 7940), [5000, 1916]);
        assert_eq!(sizes(None, Some(500), 7940), [6144, 500]);
        assert_eq!(sizes(Some(9000), None, 7940), [9000, 1729]);
        assert_eq!(sizes(Some(6144), Some(8192), 2048), [6144, 8192]);
    }

    #[test]
    fn a_real_disk_keeps_its_size() {
        let fitted = Limits { memory_mib: 100, disk_mib: 100, ..Limits::default() };
        let limits = GivenSizes::default().for_real_disk(&fitted, 5000);
        assert_eq!([limits.memory_mib, limits.disk_mib], [5000, 8192]);
    }

    #[test]
    fn the_lowest_cap_of_a_cgroup_or_its_parents_counts() {
        let total = |groups: &str, caps: &[(&str, &str)]| {
            let own =
                [("/proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n"), ("/proc/self/cgroup", groups)];
            let read = |path: &Path| Some(own.iter().chain(caps).find(|(name, _)| path == *name)?.1.to_owned());
            Memory::read(&read).unwrap().total_mib
        };
        let (job, slice) = ("/sys/fs/cgroup/ci/job/memory.max", "/sys/fs/cgroup/ci/memory.max");
        assert_eq!(total("0::/ci/job\n", &[(job, "max\n")]), 8192);
        assert_eq!(total("0::/ci/job\n", &[(job, "4294967296\n"), (slice, "2147483648\n")]), 2048);
        assert_eq!(total("0::/\n", &[("/sys/fs/cgroup/memory.max", "1073741824\n")]), 1024);
        let first_version = [("/sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n")];
        assert_eq!(total("5:cpu:/a\n4:memory:/docker/a\n", &first_version), 1024);
    }
}
