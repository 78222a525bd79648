//! What the engine is asked for. Whatever an image or an engine could set differently is set here.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig, ResourcesUlimits,
};
use nix::sys::resource::{Resource, getrlimit};

use super::hands::Hands;
use super::{Engine, Inspected};
use crate::common::domain::MIB;
use crate::common::wire::Spec;
use crate::host::cell::ownership;

/// The hands keep only the last two once they have set the cell up.
const CAPABILITIES: [&str; 7] = [
    // To route every address to the sink.
    "NET_ADMIN",
    // To hand the scratch folders to the workload's user, and to become it.
    "CHOWN",
    "SETUID",
    "SETGID",
    // To empty the bounding set.
    "SETPCAP",
    "NET_BIND_SERVICE",
    "SYS_PTRACE",
];
/// The tracer stops a step at its limit on processes. The engine's limit lies this far above.
const SPARE_PROCESSES: u64 = 256;
const OPEN_FILES: u64 = 65_536;
/// What tells of the host. The list takes the place of Docker's own, so it includes that.
const MASKED: [&str; 16] = [
    "/proc/acpi",
    "/proc/asound",
    "/proc/cmdline",
    "/proc/interrupts",
    "/proc/kallsyms",
    "/proc/kcore",
    "/proc/key-users",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/sys/devices/virtual/dmi",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
];
/// Docker masks a folder of each processor as well. A path that is not there is passed over.
const MOST_PROCESSORS: u32 = 256;
/// An empty folder of root's.
const COVER: &str = "size=64k,mode=755";

/// A container that only its stream reaches, and that goes when the stream closes.
pub(in crate::host::cell) fn attached(digest: &str, command: Vec<String>, seconds: u64) -> ContainerCreateBody {
    ContainerCreateBody {
        image: Some(digest.into()),
        entrypoint: Some(command),
        cmd: Some(Vec::new()),
        user: Some("0:0".into()),
        working_dir: Some("/".into()),
        env: Some(vec!["LD_PRELOAD=".into(), "LD_AUDIT=".into()]),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        labels: Some(ownership::marks(seconds).into()),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        tty: Some(false),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            init: Some(false),
            network_mode: Some("none".into()),
            // The stream holds the target's source, and must not be kept.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ulimits: Some(ulimits(OPEN_FILES)),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub fn of_cell(
    engine: &Engine,
    spec: &Spec,
    image: &Inspected,
    hands: &Hands,
    runtime: Option<&str>,
) -> ContainerCreateBody {
    let (base, limits) = (attached(&image.digest, hands.command.clone(), spec.lifetime), &spec.limits);
    let signed = |number: u64| Some(i64::try_from(number).unwrap_or(i64::MAX));
    let processes = u64::from(limits.processes) + SPARE_PROCESSES;
    // Podman always mounts a copy of the host's hosts file.
    let masks = engine.is_podman.then(|| format!("mask=/etc/hosts:{}", MASKED.join(":")));
    let throttles = (0..MOST_PROCESSORS).map(|number| format!("/sys/devices/system/cpu/cpu{number}/thermal_throttle"));
    let host_config = HostConfig {
        runtime: runtime.map(String::from),
        readonly_rootfs: Some(true),
        tmpfs: Some(memory_disks(engine, spec, image)),
        shm_size: signed(u64::from(limits.disk_mib) * MIB),
        privileged: Some(false),
        cap_drop: Some(vec!["ALL".into()]),
        cap_add: Some(CAPABILITIES.map(String::from).to_vec()),
        security_opt: Some(["no-new-privileges".into()].into_iter().chain(masks).collect()),
        masked_paths: (!engine.is_podman).then(|| MASKED.map(String::from).into_iter().chain(throttles).collect()),
        ipc_mode: Some("private".into()),
        cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
        // Engines open the low ports to every user, and the workload could then take the sink's.
        sysctls: Some([("net.ipv4.ip_unprivileged_port_start".into(), "1024".into())].into()),
        memory: signed(limits.cgroup_bytes()),
        memory_swap: signed(limits.cgroup_bytes()),
        pids_limit: signed(processes),
        ulimits: Some(ulimits(processes)),
        // If the host runs out of memory, the kernel should pick the cell.
        oom_score_adj: Some(1000),
        ..base.host_config.clone().unwrap_or_default()
    };
    ContainerCreateBody {
        hostname: Some(spec.hostname.clone()),
        // Docker then mounts no copies of the host's resolv.conf and hosts file.
        network_disabled: Some(true),
        // The engine fills the volume at /etc from the image, and the hands add their user and authority to it.
        volumes: Some(["/etc"].into_iter().chain(hands.volume()).map(String::from).collect()),
        host_config: Some(host_config),
        ..base
    }
}

/// The scratch folders, and covers for the places where the engine would put the host's disk or secrets.
fn memory_disks(engine: &Engine, spec: &Spec, image: &Inspected) -> HashMap<String, String> {
    let volumes = image.volumes.iter().map(|path| path.trim_end_matches('/'));
    let covered = volumes.chain(["/run"]).chain(engine.is_podman.then_some("/run/secrets"));
    let covers = covered.map(|path| (path.to_owned(), COVER.to_owned()));
    let scratch = spec.scratch_folders().map(|(folder, mode)| {
        (folder.display().to_string(), format!("exec,size={}m,mode={mode:o}", spec.limits.disk_mib))
    });
    let start_empty = if engine.is_podman { ",notmpcopyup" } else { "" };
    let all = covers.chain(scratch).filter(|(path, _)| !matches!(&**path, "/etc" | "/dev/shm"));
    all.map(|(path, options)| (path, format!("rw,nosuid,nodev,{options}{start_empty}"))).collect()
}

/// An engine cannot raise a hard limit above its own, which is likely the same as ours.
fn ulimits(processes: u64) -> Vec<ResourcesUlimits> {
    let limit = |name: &str, most: u64| {
        let most = i64::try_from(most).ok();
        ResourcesUlimits { name: Some(name.into()), soft: most, hard: most }
    };
    let own = |resource| getrlimit(resource).map_or(u64::MAX, |(_, hard)| hard);
    #[cfg(target_os = "linux")]
    let processes = processes.min(own(Resource::RLIMIT_NPROC));
    vec![limit("nofile", OPEN_FILES.min(own(Resource::RLIMIT_NOFILE))), limit("nproc", processes)]
}
