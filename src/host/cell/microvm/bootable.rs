//! An image, ready for QEMU.

use std::fs::File;
use std::io::{
    Write, {self},
};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::jail;
use crate::host::cell::image::{Record, Stored};
use crate::host::cell::parts::Parts;

/// The hands' folder in the initial file system.
pub const HANDS: &str = "/init.d";

/// An image's files, held open, so that a build during the review changes nothing.
pub struct Bootable {
    pub record: Record,
    pub kernel: File,
    /// The image's modules, then the hands.
    pub initrd: File,
    pub root: File,
}

impl Bootable {
    pub fn open(stored: &Stored, hands: &Parts) -> io::Result<Self> {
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
