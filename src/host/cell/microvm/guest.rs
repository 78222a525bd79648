//! A microVM's start, from the initial file system to the image's root, as one ordered sequence.

use std::fs::{
    File, {self},
};
use std::io::{
    Read, {self},
};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::kmod::{ModuleInitFlags, finit_module};
use nix::mount::{MsFlags, mount};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{chdir, chroot, dup2_stdin, dup2_stdout, sethostname};

use crate::common::wire::Spec;
use crate::host::cell::inside::{
    PLAIN, {self},
};

const ROOT: &str = "/image";
const SCRATCH: &str = "/scratch";
const DEVICE_PATIENCE: Duration = Duration::from_secs(30);
const NONE: Option<&str> = None;
/// The disk lasts as long as the machine, so it needs nothing that would help after a crash.
const FORMAT: &str = "-q -F -t ext4 -b 4096 -I 256 -m 0 -E nodiscard,lazy_itable_init=1 \
    -O ^has_journal,^metadata_csum,^resize_inode,uninit_bg,sparse_super2";

pub fn enter() -> Result<Spec> {
    mount(Some("udev"), "/dev", Some("devtmpfs"), MsFlags::MS_NOSUID, NONE).context("mounting /dev")?;
    load_modules().context("loading the kernel's modules")?;
    let port = eventually(connected_port).context("the serial port did not appear")?;
    dup2_stdin(&port)?;
    dup2_stdout(&port)?;
    let spec = inside::read_spec()?;
    sethostname(&spec.hostname)?;

    let (root, scratch) = eventually(disks).context("the disks did not appear")?;
    [ROOT, SCRATCH].into_iter().try_for_each(fs::create_dir)?;
    mount(Some(&root), ROOT, Some("squashfs"), PLAIN | MsFlags::MS_RDONLY, NONE).context("mounting the image")?;
    chdir(ROOT)?;
    mount(Some("/dev"), "dev", NONE, MsFlags::MS_BIND, NONE)?;
    inside::finish_dev()?;
    inside::mount_proc().context("mounting /proc")?;
    mount(Some("sysfs"), "sys", Some("sysfs"), PLAIN | MsFlags::MS_RDONLY, NONE).context("mounting /sys")?;
    fs::write("proc/sys/kernel/modules_disabled", "1")?;
    scratch_folders(&spec, &scratch).context("making the scratch disk; is limits.disk-mib too small?")?;

    mount(Some("."), "/", NONE, MsFlags::MS_MOVE, NONE).context("changing to the image's root")?;
    chroot(".")?;
    chdir("/")?;
    setrlimit(Resource::RLIMIT_NOFILE, 65_536, 65_536)?;
    setrlimit(Resource::RLIMIT_NPROC, libc::RLIM_INFINITY, libc::RLIM_INFINITY)?;
    Ok(spec)
}

fn load_modules() -> Result<()> {
    let mut modules = fs::read_dir("/modules")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    modules.sort();
    for module in modules {
        match finit_module(File::open(&module)?, c"", ModuleInitFlags::empty()) {
            // A module for a processor feature that this machine lacks.
            Err(nix::Error::ENODEV) => {}
            loaded => loaded.with_context(|| module.display().to_string())?,
        }
    }
    Ok(())
}

fn eventually<T>(look: impl Fn() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < DEVICE_PATIENCE => std::thread::sleep(Duration::from_millis(2)),
            found => return found,
        }
    }
}

fn devices(prefix: &str) -> impl Iterator<Item = PathBuf> {
    let is_one = move |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(prefix);
    fs::read_dir("/dev").into_iter().flatten().flatten().filter(is_one).map(|entry| entry.path())
}

/// Until QEMU has said that the host is there, a port reads as ended.
fn connected_port() -> Option<File> {
    let port = File::options().read(true).write(true).open(devices("vport").next()?).ok()?;
    let is_connected = || {
        let mut state = [PollFd::new(port.as_fd(), PollFlags::POLLOUT)];
        poll(&mut state, PollTimeout::ZERO).ok()?;
        state[0].revents().filter(|events| !events.contains(PollFlags::POLLHUP))
    };
    eventually(is_connected).and(Some(port))
}

/// The image and the scratch disk. QEMU's versions number them differently.
fn disks() -> Option<(PathBuf, PathBuf)> {
    let is_image = |disk: &Path| {
        let mut magic = [0; 4];
        File::open(disk).and_then(|mut disk| disk.read_exact(&mut magic)).is_ok() && magic == *b"hsqs"
    };
    let (mut images, mut others): (Vec<_>, Vec<_>) = devices("vd").partition(|disk| is_image(disk));
    images.pop().zip(others.pop())
}

#[expect(clippy::disallowed_types, reason = "this program is the image's own")]
#[allow(unsafe_code)]
fn scratch_folders(spec: &Spec, disk: &Path) -> Result<()> {
    let mut format = std::process::Command::new("/sbin/mke2fs");
    format.args(FORMAT.split_whitespace()).arg("-N").arg(spec.limits.disk_files().to_string()).arg(disk);
    // SAFETY: the closure only makes a system call, on a path short enough to need no allocation.
    let output = unsafe { format.pre_exec(|| Ok(chroot(".")?)) }.stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    mount(Some(disk), SCRATCH, Some("ext4"), PLAIN | MsFlags::MS_NOATIME, Some("nobarrier,noinit_itable"))?;

    // The hands add their user and authority to the image's /etc, and a home folder to its /home.
    ["/etc.upper", "/etc.work"].into_iter().try_for_each(fs::create_dir)?;
    mount(Some("overlay"), "etc", Some("overlay"), PLAIN, Some("lowerdir=etc,upperdir=/etc.upper,workdir=/etc.work"))?;
    let home = [(PathBuf::from("/home"), 0o755)];
    inside::bind_scratch(Path::new(SCRATCH), home.into_iter().chain(spec.scratch_folders()))
}
