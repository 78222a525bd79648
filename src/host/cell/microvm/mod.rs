//! The `microvm` backend: a QEMU machine with its own kernel and no network device. The hands are
//! its first process, and the stream is a virtio serial port.

mod bootable;
mod guest;
mod jail;
mod qemu;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use nix::unistd::{AccessFlags, Uid, access};

use self::bootable::{Bootable, HANDS};
use self::qemu::Boot;
use super::handle::StderrHead;
use super::image::{
    Stored, {self},
};
use super::parts::Parts;
use super::provider::{CellProvider, Entrance, Registration, Started, plain_exit};
use super::unready::Package;
use super::{CellFactory, CellHandle, Setup, Stream, Unready, checkup};
use crate::common::domain::{Backend, Image, Isolation, Limits, MIB, Untrusted};
use crate::common::store;
use crate::common::wire::{Metering, Spec};
use crate::host::policy::{Policy, Shape};

/// The hidden subcommand that makes the binary a microVM's first process.
pub const LAUNCH: &str = "--microvm-cell";
pub(super) const KVM: &str = "/dev/kvm";
const QEMU: &str = "qemu-system-x86_64";
const QEMU_PACKAGE: Package =
    Package(["qemu-system-x86", "qemu-system-x86-core", "qemu-system-x86", "qemu-x86 qemu-microvm", QEMU, "qemu"]);

pub(super) static UNDER_KVM: Registration = Registration {
    backend: Backend::Microvm,
    title: "microvm under KVM",
    isolation: Isolation::VirtualMachine,
    uses_images: true,
    is_emulated: false,
    needs_removal: false,
    prepare: |setup| {
        Box::pin(async move { Ok(Box::new(Machines::find(Accelerator::Kvm, setup).await?) as Box<dyn CellProvider>) })
    },
    trial: Some(|setup| Box::pin(try_every_image(setup))),

    entrance: Entrance { argument: LAUNCH, starts_inside: true, enter: guest::enter },
};

pub(super) static UNDER_EMULATION: Registration = Registration {
    backend: Backend::Microvm,
    title: "microvm under emulation",
    isolation: Isolation::VirtualMachine,
    uses_images: true,
    is_emulated: true,
    needs_removal: false,
    prepare: |setup| {
        Box::pin(
            async move { Ok(Box::new(Machines::find(Accelerator::Emulation, setup).await?) as Box<dyn CellProvider>) },
        )
    },
    trial: None,

    entrance: Entrance { argument: LAUNCH, starts_inside: true, enter: guest::enter },
};

#[derive(Clone, Copy, PartialEq)]
enum Accelerator {
    Kvm,
    Emulation,
}

struct Machines {
    limits: Limits,
    /// Where the disks take their space.
    scratch: PathBuf,
    qemu: PathBuf,
    uses_kvm: bool,
    /// What the kernel starts.
    init: Vec<String>,
    images: HashMap<String, Bootable>,
}

impl CellProvider for Machines {
    fn start<'a>(&'a self, spec: &'a mut Spec, shape: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>> {
        Box::pin(async move {
            spec.limits.clone_from(&self.limits);
            spec.metering = Metering::Machine;
            let (stream, image) = self.launch(spec, shape)?;
            let patience = Duration::from_secs(if self.uses_kvm { 20 } else { 180 });
            Ok(Started { stream, image: Some(image), patience })
        })
    }

    fn explain_exit(&self, stderr: &Untrusted) -> Unready {
        plain_exit(stderr)
    }

    fn engine_title(&self) -> Option<String> {
        None
    }
}

async fn try_every_image(setup: Setup<'_>) -> Result<(), Unready> {
    for name in image::names_in(&setup.policy.cells) {
        try_kvm(&name, setup).await?;
    }
    Ok(())
}

/// Boots an image under the default limits. The outcome goes into its record, where reviews look for it.
pub async fn try_kvm(name: &str, setup: Setup<'_>) -> Result<(), Unready> {
    let mut policy = Policy::default();
    policy.cells.shape.image = Some(name.into());
    let setup = Setup { policy: &policy, ..setup };
    let machines = Machines::find_untried(Accelerator::Kvm, setup).await?;
    let health = checkup::examine(&CellFactory::new(&UNDER_KVM, Box::new(machines), setup), &policy.cells.shape).await;
    Stored::named(name)?.note_trial(health.is_ok())?;
    health.map(drop)
}

impl Machines {
    async fn find(accelerator: Accelerator, setup: Setup<'_>) -> Result<Self, Unready> {
        let machines = Self::find_untried(accelerator, setup).await?;
        if machines.uses_kvm && machines.images.values().any(|image| !image.record.kvm_works) {
            return Err(Unready::new("no trial boot of the image has worked under KVM").fix("fumehood doctor"));
        }
        Ok(machines)
    }

    /// On some hosts a guest hangs under KVM, so only a trial boot should use these.
    async fn find_untried(accelerator: Accelerator, setup: Setup<'_>) -> Result<Self, Unready> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Unready::new("QEMU's microvm machine needs an x86-64 host"));
        }
        let uses_kvm = accelerator == Accelerator::Kvm;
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
        Ok(Self {
            limits: qemu::limits(setup.policy),
            scratch: setup.scratch.to_owned(),
            qemu,
            uses_kvm,
            init: [parts.command(HANDS), vec![LAUNCH.into()]].concat(),
            images,
        })
    }

    fn launch(&self, spec: &mut Spec, shape: &Shape) -> Result<(Stream, Image), Unready> {
        let scratch = &self.scratch;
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
        let (words, console) =
            (StderrHead::default(), tokio::net::unix::pipe::Receiver::from_owned_fd(console.into())?);
        let listening = tokio::spawn(words.clone().listen(console));
        // Nothing in the machine is worth a shutdown.
        Stream::over(ours, CellHandle::new(words, async move { drop(tokio::join!(child.kill(), listening)) }))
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
    if Uid::effective().is_root() {
        // Root's QEMU runs as nobody, in the device's group.
        if has_group || device.mode() & 0o006 == 0o006 { Ok(()) } else { Err(shut_out.fix(share)) }
    } else if access(KVM, AccessFlags::R_OK | AccessFlags::W_OK).is_ok() {
        Ok(())
    } else if has_group {
        Err(shut_out.fix(join))
    } else {
        Err(shut_out.fix(format!("{share} && {join}")))
    }
}
