//! QEMU's command line. It names every file by an inherited descriptor.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use super::bootable::Bootable;
use crate::common::domain::Limits;
use crate::host::policy::{Memory, Policy};

const MACHINE: &str = "-nodefaults -no-user-config -display none -nic none -no-reboot -serial stdio \
    -M microvm,acpi=on,rtc=on,pit=on,pic=on,memory-backend=ram \
    -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny";
/// The machine stops at once when its first process ends.
const KERNEL: &str = "console=ttyS0 quiet loglevel=1 printk.time=0 panic=-1 reboot=t";
/// Self-tests, the keys for modules that come from the same package, and buffers for devices that a microVM lacks.
const SKIPPED: &str = "cryptomgr.notests swiotlb=noforce \
    initcall_blacklist=crypto_algapi_init,crypto_kdf108_init,load_system_certificate_list";
/// For the kernel, the hands and a cache of the disks.
const SPARE_MIB: u32 = 512;
const MOST_PROCESSORS: usize = 8;

pub struct Boot<'a> {
    pub image: &'a Bootable,
    pub disk: &'a File,
    pub port: &'a UnixStream,
    pub init: &'a [String],
    pub uses_kvm: bool,
}

impl Boot<'_> {
    pub fn files(&self) -> [RawFd; 5] {
        let [kernel, initrd, root, disk] =
            [&self.image.kernel, &self.image.initrd, &self.image.root, self.disk].map(AsRawFd::as_raw_fd);
        [kernel, initrd, root, disk, self.port.as_raw_fd()]
    }

    pub fn arguments(&self, limits: &Limits) -> Vec<String> {
        let [kernel, initrd, root, disk, port] = self.files();
        let memory = limits.memory_mib.saturating_add(SPARE_MIB).min(most_mib());
        let processors = std::thread::available_parallelism().map_or(1, |count| count.get().min(MOST_PROCESSORS));
        let (processor, clock) = if self.uses_kvm {
            ("-accel kvm -cpu host", String::new())
        } else {
            // An emulated kernel can hang while it measures its clock.

            let kilohertz = host_figure("/proc/cpuinfo", "cpu MHz").unwrap_or(2500) * 1000;
            ("-accel tcg -cpu max", format!("tsc_early_khz={kilohertz} tsc=reliable"))
        };
        let options = format!(
            "{MACHINE} {processor} -smp {processors} \
            -m {memory} -object memory-backend-ram,id=ram,size={memory}M,reserve=off \
            -kernel /proc/self/fd/{kernel} -initrd /proc/self/fd/{initrd} \
            -add-fd fd={root},set=1 -add-fd fd={disk},set=2 \
            -blockdev driver=file,node-name=root,filename=/dev/fdset/1,locking=off,read-only=on \
            -blockdev driver=file,node-name=scratch,filename=/dev/fdset/2,locking=off,cache.no-flush=on \
            -device virtio-blk-device,drive=root -device virtio-blk-device,drive=scratch,werror=report \
            -chardev socket,id=port,fd={port} -device virtio-serial-device,max_ports=2 -device virtserialport,chardev=port"
        );
        let (program, arguments) = (&self.init[0], self.init[1..].join(" "));
        let kernel_line = format!("{KERNEL} {SKIPPED} {clock} rdinit={program} -- {arguments}");
        options.split_whitespace().map(String::from).chain(["-append".into(), kernel_line]).collect()
    }
}

/// A microVM's files take none of the host's memory, so its default sizes are not those of the other cells.
pub fn limits(policy: &Policy) -> Limits {
    policy.given_sizes.for_real_disk(&policy.limits, most_mib().saturating_sub(SPARE_MIB))
}

fn most_mib() -> u32 {
    Memory::of_this_machine().map_or(u32::MAX, Memory::microvm_mib)
}

/// The number on a line such as `cpu MHz : 2499.998`, rounded.
fn host_figure(file: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let value =
        text.lines().find_map(|line| line.strip_prefix(name))?.split([' ', '\t', ':']).find(|w| !w.is_empty())?;
    format!("{:.0}", value.parse::<f64>().ok()?).parse().ok()
}
