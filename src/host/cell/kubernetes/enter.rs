//! What runs in a pod before the hands: the init container, the exec, and the first process's way out of the pod's network.
#![allow(unsafe_code)]

use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, fork};
use walkdir::WalkDir;

use super::manifest::{ETC_COPY, OWN_FILES, PRIVATE};
use crate::common::wire::Spec;
use crate::host::cell::container::is_kept_variable;
use crate::host::cell::inside;
use crate::host::cell::provider::PATIENCE;

/// Every id that the hands may choose stands for itself.
const ID_MAP: &str = "0 0 65536";

/// The init container. The root is read-only, so the hands add their user and authority to a copy of `/etc`.
pub fn copy_etc() -> Result<()> {
    // Without capabilities, root cannot read what is private to another user. The workload could not either.
    for entry in WalkDir::new("/etc").min_depth(1).into_iter().flatten() {
        let (from, kind) = (entry.path(), entry.file_type());
        let name = from.strip_prefix("/etc")?;
        if OWN_FILES.iter().any(|own| name == Path::new(own)) {
            continue;
        }
        let to = Path::new(ETC_COPY).join(name);
        let copied = if kind.is_symlink() {
            fs::read_link(from).and_then(|target| symlink(target, &to))
        } else if kind.is_dir() {
            let mode = entry.metadata()?.permissions().mode() | 0o700;
            fs::create_dir(&to).and_then(|()| fs::set_permissions(&to, Permissions::from_mode(mode)))
        } else if kind.is_file() {
            fs::copy(from, &to).map(drop)
        } else {
            continue;
        };
        if !copied.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            copied.with_context(|| format!("copying {}", from.display()))?;
        }
    }
    Ok(OWN_FILES.iter().try_for_each(|own| fs::write(Path::new(ETC_COPY).join(own), ""))?)
}

/// The exec. Only a first process can be the hands, so this one gives its pipes to that, and stays to keep them open.
pub fn connect() -> Result<()> {
    let began = Instant::now();
    let mut socket = loop {
        match UnixStream::connect(meeting_place()) {
            Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
            connected => break connected.context("finding the pod's first process")?,
        }
    };
    let pipes = [ControlMessage::ScmRights(&[0, 1, 2])];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(b"!")], &pipes, MsgFlags::empty(), None)?;
    Ok(socket.read(&mut [0]).map(drop)?)
}

/// The first process.
pub fn enter() -> Result<Spec> {
    fs::set_permissions(PRIVATE, Permissions::from_mode(0o700)).context("closing the private folder")?;
    take_stream().context("waiting for the stream")?;
    let mut spec = inside::read_spec()?;
    if let Some(place) = inside::unexpected_mount(&spec)? {
        bail!("the cluster or the image mounted {} in the pod, where a cell must have only its own", place.display());
    }
    inside::close_etc()?;
    // The brain cannot look into the image, and the rest of the variables tell of the cluster.
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    spec.variables = variables.filter(|(name, _)| is_kept_variable(name)).collect();
    // If the node runs out of memory, the kernel should pick the cell.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    leave_the_pods_network().context(
        "the hands cannot leave the pod's network, and do not start in it. They need user namespaces, which the node \
         or its default seccomp profile may forbid; see kubernetes.seccomp-profile",
    )?;
    // These files only tell of the node, and the usual AppArmor profile forbids every mount.
    let _ = inside::mask_proc(Path::new("/"));
    Ok(spec)
}

fn meeting_place() -> PathBuf {
    Path::new(PRIVATE).join("stream")
}

/// Puts the exec's pipes in the place of the container's own, which lead to the node's log. If the review was killed
/// before it came, the pod ends here.
fn take_stream() -> Result<()> {
    let listener = UnixListener::bind(meeting_place())?;
    let waiting = poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], PollTimeout::try_from(PATIENCE)?)?;
    ensure!(waiting > 0, "no review came");
    let (socket, _) = listener.accept()?;
    fs::remove_file(meeting_place())?;

    let (mut byte, mut room) = ([0], nix::cmsg_space!([RawFd; 3]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut room), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let Some(ControlMessageOwned::ScmRights(received)) = message.cmsgs()?.next() else { bail!("no pipes came") };
    // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
    let pipes = Vec::from_iter(received.into_iter().map(|number| unsafe { OwnedFd::from_raw_fd(number) }));
    let [input, output, errors] = &pipes[..] else { bail!("too few pipes came") };
    dup2_stdin(input)?;
    dup2_stdout(output)?;
    dup2_stderr(errors)?;
    // The exec lasts until this closes.
    std::mem::forget(socket);
    Ok(())
}

/// A user namespace gives the right to a network namespace, without any capability over the pod's own. Only a process
/// outside it can map more than one id, so a child stays there for that.
fn leave_the_pods_network() -> Result<()> {
    let (mut has_left, mut tell) = io::pipe()?;
    // SAFETY: this process has one thread, so the child inherits no lock that another holds.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        drop(tell);
        let map = |file: &str| File::create(Path::new("/proc/1").join(file))?.write_all(ID_MAP.as_bytes());
        let mapped = has_left.read_exact(&mut [0]).and_then(|()| map("uid_map")).and_then(|()| map("gid_map"));
        std::process::exit(i32::from(mapped.is_err()));
    };
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)?;
    tell.write_all(b"!")?;
    ensure!(waitpid(child, None)? == WaitStatus::Exited(child, 0), "the ids could not be mapped");
    Ok(())
}
