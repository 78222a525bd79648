//! The `namespace` backend: user, mount, pid, net, ipc and uts namespaces, with nothing to install.
//!
//! The brain starts the fumehood binary again as a launcher, because only a single-threaded process
//! can enter a user namespace. The launcher's child becomes the cell's first process and the hands.

mod launch;
mod mounts;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures_util::future::BoxFuture;

use super::handle::StderrHead;
use super::provider::{CellProvider, Entrance, PATIENCE, Registration, Started};
use super::{CellHandle, Stream, Unready};
use crate::common::domain::{Backend, Isolation, Untrusted};
use crate::common::wire::Spec;
use crate::host::policy::Shape;

/// The hidden subcommand that makes the binary a launcher.
const LAUNCH: &str = "--namespace-cell";

const FORBIDDEN: &str = "this machine does not let this user make user namespaces, which the namespace backend needs";
/// Each setting that forbids them, with the value that does and one that does not.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];
const OTHER_REMEDIES: &str = "In Docker, start the container with `--security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. \
    If its host is Ubuntu, also run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` there";

pub(super) static NAMESPACE: Registration = Registration {
    backend: Backend::Namespace,
    title: "namespace",
    isolation: Isolation::Namespaces,
    uses_images: false,
    is_emulated: false,
    needs_removal: true,
    prepare: |setup| {
        Box::pin(async move { Ok(Box::new(Namespaces { hands: setup.hands.to_owned() }) as Box<dyn CellProvider>) })
    },
    trial: None,

    entrance: Entrance { argument: LAUNCH, starts_inside: false, enter: launch::enter },
};

struct Namespaces {
    hands: PathBuf,
}

impl CellProvider for Namespaces {
    fn start<'a>(&'a self, _: &'a mut Spec, _: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>> {
        Box::pin(async move { Ok(Started { stream: launch(&self.hands)?, image: None, patience: PATIENCE }) })
    }

    fn explain_exit(&self, stderr: &Untrusted) -> Unready {
        if stderr.is_empty() { Unready::other_release(&self.hands) } else { explain(&stderr.printable()) }
    }

    fn engine_title(&self) -> Option<String> {
        None
    }
}

fn launch(hands: &Path) -> Result<Stream, Unready> {
    let spawn = || {
        // Unlike a pipe, a socket cannot be opened again through /proc.
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        let mut command = super::command(hands);
        command.arg0("init").arg(LAUNCH).env_clear().stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::piped());
        // In a group of its own, Ctrl-C reaches only the brain, which ends the cell in good order.
        let mut child = command.process_group(0).spawn()?;
        let (words, stderr) = (StderrHead::default(), child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let listening = words.clone().listen(stderr);
        Stream::over(ours, CellHandle::new(words, async move { drop(tokio::join!(child.wait(), listening)) }))
    };
    spawn().map_err(|error| Unready::new(format!("cannot start {} for a cell: {error}", hands.display())))
}

/// Adds the remedy to the launcher's last words.
pub(super) fn explain(words: &str) -> Unready {
    match remedies(&setting).next() {
        _ if !words.contains(FORBIDDEN) => Unready::new(words),
        Some(command) => Unready::new(words).fix(format!("sudo {command}")),
        None => Unready::new(format!("{words}. {OTHER_REMEDIES}")),
    }
}

/// A command of root's for each setting that forbids user namespaces.
pub(super) fn remedies(read: &dyn Fn(&str) -> Option<String>) -> impl Iterator<Item = String> {
    let culprits =
        SETTINGS.iter().filter(|(name, forbids, _)| read(name).is_some_and(|value| value.trim() == *forbids));
    culprits.map(|(name, _, allows)| format!("sysctl -w {name}={allows}"))
}

pub(super) fn setting(name: &str) -> Option<String> {
    std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).ok()
}
