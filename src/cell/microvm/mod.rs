//! The `microvm` backend: a QEMU machine with its own kernel and no network device. The hands are
//! its first process, and the stream is a virtio serial port.

mod guest;
mod jail;
mod qemu;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use guest::enter;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{AccessFlags, Uid, access};
pub(super) use qemu::limits;

use self::qemu::Boot;
use super::image::{self, Record, Stored};
use super::life::Words;
use super::parts::Parts;
use super::unready::Package;
use super::{Kind, Life, Setup, Stream, Unready};
use crate::domain::{Image, MIB, Untrusted};
use crate::policy::Shape;
use crate::store;
use crate::wire::Spec;

/// The hidden subcommand that makes the binary a microVM's first process.
pub const LAUNCH: &str = "--microvm-cell";
pub(super) const KVM: &str = "/dev/kvm";
const QEMU: &str = "qemu-system-x86_64";
const QEMU_PACKAGE: Package =
    Package(["qemu-system-x86", "qemu-system-x86-core", "qemu-system-x86", "qemu-x86 qemu-microvm", QEMU, "qemu"]);
/// The hands' folder in the initial file system.
const HANDS: &str = "/init.d";

pub(super) struct Machines {
    qemu: PathBuf,
    uses_kvm: bool,
    /// What the kernel starts.
    init: Vec<String>,
    images: HashMap<String, Bootable>,
}

/// An image's files, held open, so that a build during the review changes nothing.
struct Bootable {
    record: Record,
    kernel: File,
    /// The image's modules, then the hands.
    initrd: File,
    root: File,
}

impl Machines {
    pub async fn find(kind: Kind, setup: Setup<'_>) -> Result<Self, Unready> {
        let machines = Self::find_untried(kind, setup).await?;
        if machines.uses_kvm && machines.images.values().any(|image| !image.record.kvm_works) {
            return Err(Unready::new("no trial boot of the image has worked under KVM").fix("fumehood doctor"));
        }
        Ok(machines)
    }

    /// On some hosts a guest hangs under KVM, so only a trial boot should use these.
    pub async fn find_untried(kind: Kind, setup: Setup<'_>) -> Result<Self, Unready> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Unready::new("QEMU's microvm machine needs an x86-64 host"));
        }
        let uses_kvm = kind == Kind::Kvm;
        if uses_kvm {
            check_kvm()?;
        }
        let missing = || Unready::new("QEMU is not installed").install(&QEMU_PACKAGE, setup.search);
        let qemu = setup.search.which(QEMU).and_then(|qemu| qemu.canonicalize().ok()).ok_or_else(missing)?;
        let stored = image::names_in(&setup.policy.cells).into_iter().map(|name| Stored::named(&name));
        let stored = stored.collect::<Result<Vec<_>, _>>()?;
        let parts = Parts::of(setup.hands).await?;
        let open = |stored: Stored| {
            let opened = Bootable::open(&stored, &parts).map_err(|error| stored.damaged(&error));
            opened.map(|bootable| (stored.name.to_string(), bootable))
        };
        let images = stored.into_iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self { qemu, uses_kvm, init: [parts.command(HANDS), vec![LAUNCH.into()]].concat(), images })
    }

    /// How long a boot may take.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(if self.uses_kvm { 20 } else { 180 })
    }

    pub fn start(&self, spec: &mut Spec, shape: &Shape, scratch: &Path) -> Result<(Stream, Image), Unready> {
        let name = image::name_in(shape);
        let image = self.images.get(name).ok_or_else(|| Unready::new("the policy names no such image"))?;
        spec.variables.clone_from(&image.record.variables);
        let disk =
            store::draft(scratch).and_then(|disk| disk.set_len(u64::from(spec.limits.disk_mib) * MIB).map(|()| disk));
        let no_disk =
            |error| Unready::new(format!("cannot make a disk of limits.disk-mib in {}: {error}", scratch.display()));
        let stream = self.boot(image, spec, &disk.map_err(no_disk)?);
        let stream = stream.map_err(|error| Unready::new(format!("cannot start {}: {error}", self.qemu.display())))?;
        Ok((stream, Image { name: Untrusted::new(name), digest: Untrusted::new(&image.record.digest), runtime: None }))
    }

    fn boot(&self, image: &Bootable, spec: &Spec, disk: &File) -> io::Result<Stream> {
        let (ours, theirs) = UnixStream::pair()?;
        let (console, speaker) = io::pipe()?;
        let boot = Boot { image, disk, port: &theirs, init: &self.init, uses_kvm: self.uses_kvm };

        let mut command = super::command(&self.qemu);
        command.args(boot.arguments(&spec.limits)).env_clear().stdout(speaker.try_clone()?).stderr(speaker);
        jail::confine(&mut command, &self.qemu, boot.files(), self.uses_kvm)?;
        // In a group of its own, Ctrl-C reaches only the brain, which ends the cell in good order.
        let mut child = command.process_group(0).spawn()?;
        let (words, console) = (Words::default(), tokio::net::unix::pipe::Receiver::from_owned_fd(console.into())?);
        let listening = tokio::spawn(words.clone().listen(console));
        // Nothing in the machine is worth a shutdown.
        Stream::over(ours, Life::new(words, async move { drop(tokio::join!(child.kill(), listening)) }))
    }
}

impl Bootable {
    fn open(stored: &Stored, hands: &Parts) -> io::Result<Self> {
        let [kernel, modules, root] = stored.files().map(File::open);
        // QEMU opens these two by name, and its jail has no way to the operator's folders.
        let in_memory = |mut from: File| {
            let mut file = File::from(memfd_create("boot", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
            io::copy(&mut from, &mut file).map(|_| file)
        };
        let (kernel, mut initrd) = (in_memory(kernel?)?, in_memory(modules?)?);
        let folder = HANDS.trim_start_matches('/');
        cpio::NewcBuilder::new(folder).mode(libc::S_IFDIR | 0o700).write(&mut initrd, 0).finish()?;
        for (name, bytes) in &hands.0 {
            let entry = cpio::NewcBuilder::new(&format!("{folder}/{name}")).mode(libc::S_IFREG | 0o700);
            let mut entry = entry.write(&mut initrd, u32::try_from(bytes.len()).map_err(io::Error::other)?);
            entry.write_all(bytes)?;
            entry.finish()?;
        }
        cpio::newc::trailer(&mut initrd)?;
        Ok(Self {
            record: stored.record.clone(),
            kernel: jail::seal(kernel)?,
            initrd: jail::seal(initrd)?,
            root: root?,
        })
    }
}

pub(super) fn check_kvm() -> Result<(), Unready> {
    let Ok(device) = std::fs::metadata(KVM) else {
        return Err(Unready::new("this machine has no KVM; a virtual machine needs nested virtualisation for it"));
    };
    let has_group = device.gid() != 0 && device.mode() & 0o060 == 0o060;
    let shut_out = Unready::new(format!("QEMU, which runs without privileges, may not open {KVM}"));
    let share = format!("sudo groupadd -f kvm && sudo chgrp kvm {KVM} && sudo chmod g+rw {KVM}");
    let join = format!("sudo usermod -aG \"$(stat -c %G {KVM})\" \"$USER\" && newgrp \"$(stat -c %G {KVM})\"");
    match Uid::effective().is_root() {
        // Root's QEMU runs as nobody, in the device's group.
        true if has_group || device.mode() & 0o006 == 0o006 => Ok(()),
        true => Err(shut_out.fix(share)),
        false if access(KVM, AccessFlags::R_OK | AccessFlags::W_OK).is_ok() => Ok(()),
        false if has_group => Err(shut_out.fix(join)),
        false => Err(shut_out.fix(format!("{share} && {join}"))),
    }
}
