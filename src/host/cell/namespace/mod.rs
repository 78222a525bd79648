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
use nix::sys::statvfs::{FsFlags, statvfs};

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
const CONTAINER_OPTIONS: &str =
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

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
    if !words.contains(FORBIDDEN) {
        return Unready::new(words);
    }
    // A container is shown its host's settings, and cannot change them.
    let is_in_container = statvfs("/proc/sys").is_ok_and(|mount| mount.flags().contains(FsFlags::ST_RDONLY));
    with_remedy(words, remedy(&setting), is_in_container)
}

/// The remedy is complete, so that the next try works.
fn with_remedy(words: &str, command: Option<String>, is_in_container: bool) -> Unready {
    let restart = format!("If this is a Docker container, start it with `{CONTAINER_OPTIONS}`");
    match command {
        Some(command) if is_in_container => {
            Unready::new(format!("{words}. {restart}, after running `sudo {command}` on its host"))
        }
        Some(command) => Unready::new(words).fix(format!("sudo {command}")),
        None => Unready::new(format!("{words}. {restart}")),
    }
}

/// One command of root's that changes every setting that forbids user namespaces.
pub(super) fn remedy(read: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let culprits =
        SETTINGS.iter().filter(|(name, forbids, _)| read(name).is_some_and(|value| value.trim() == *forbids));
    let changes = Vec::from_iter(culprits.map(|(name, _, allows)| format!("{name}={allows}")));
    (!changes.is_empty()).then(|| format!("sysctl -w {}", changes.join(" ")))
}

pub(super) fn setting(name: &str) -> Option<String> {
    std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_remedy_lifts_all_that_forbids_user_namespaces() {
        let command = || remedy(&|name| Some(if name.contains("apparmor") { "1\n" } else { "0\n" }.into()));
        let all = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 kernel.unprivileged_userns_clone=1 \
            user.max_user_namespaces=15000";
        assert_eq!(with_remedy(FORBIDDEN, command(), false).fix.unwrap(), all);

        let in_container = with_remedy(FORBIDDEN, command(), true);
        assert!(in_container.why.contains(CONTAINER_OPTIONS) && in_container.why.contains(all));
        assert_eq!(in_container.fix, None, "the command would fail in the container");
    }
}
