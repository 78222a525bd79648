//! Plants the fake credentials, and recognises them again: files by inode, values in any bytes.

mod detect;
mod secrets;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

pub use detect::Detector;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use super::files;
use crate::common::domain::{DecoyRef, Ecosystem, Host, lock};
use crate::common::rules::decoys::{self, GivenAs};
use crate::common::wire::{MIRROR_HOST, Spec};

pub struct Planted {
    pub variables: Vec<(String, String)>,
    /// The secrets for the stand-in of a page, each under the name of its place there.
    pub page: BTreeMap<String, String>,
    /// The secrets that only plug-ins are given.
    pub given: Vec<(GivenAs, DecoyRef, String)>,
    pub files: DecoyFiles,
    pub detector: Detector,
}

pub struct DecoyFiles {
    /// Each is held open, or a later file could get the inode of one that was replaced.
    by_inode: HashMap<(u64, u64), (DecoyRef, File)>,
    /// The kernel's own record of opens. It names no process, but no race gets past it.
    backstop: Option<Inotify>,
    by_watch: HashMap<WatchDescriptor, DecoyRef>,
    /// Those whose files an Action has emptied, in order to write its own.
    overwritten: Mutex<BTreeSet<DecoyRef>>,
}

/// `issuers` are the hosts that the registry decoys claim to belong to.
pub fn plant(spec: &Spec, issuers: &[(Ecosystem, Host)]) -> io::Result<Planted> {
    let backstop = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
    let mut files =
        DecoyFiles { by_inode: HashMap::new(), backstop, by_watch: HashMap::new(), overwritten: Mutex::default() };
    let (mut variables, mut page, mut marks) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut given = Vec::new();
    for (reference, decoy) in decoys::all() {
        let secret = secrets::generate(&decoy.secret);
        let registry = issuers.iter().find(|(ecosystem, _)| Some(*ecosystem) == decoy.registry);
        let issuer = registry
            .map(|(_, host)| host.as_str())
            .or(decoy.issuers.first().map(String::as_str))
            .unwrap_or(MIRROR_HOST);
        let id = secrets::identifier();
        let fill = |template: &str| {
            template
                .replace("{user}", &spec.user)
                .replace("{issuer}", issuer)
                .replace("{id}", &id)
                .replace("{secret}", &secret.text)
        };
        variables.extend(decoy.variables.iter().map(|name| (name.clone(), secret.text.clone())));
        variables.extend(decoy.companion.iter().map(|(name, value)| (name.clone(), fill(value))));
        page.extend(decoy.page.iter().map(|place| (place.clone(), secret.text.clone())));
        given.extend(decoy.given_as.map(|place| (place, reference, secret.text.clone())));
        if let Some(path) = decoy.file.as_ref().map(|file| spec.home().join(file)) {
            files::write(&path, fill(&decoy.content), 0o600)?;
            let held = File::open(&path)?;
            let metadata = held.metadata()?;
            files.by_inode.insert((metadata.dev(), metadata.ino()), (reference, held));
            let watch =
                files.backstop.as_ref().and_then(|backstop| backstop.add_watch(&path, AddWatchFlags::IN_OPEN).ok());
            files.by_watch.extend(watch.map(|watch| (watch, reference)));
        }
        marks.push((reference, secret.mark));
    }
    Ok(Planted { variables, page, given, files, detector: Detector::new(marks) })
}

impl DecoyFiles {
    pub fn at(&self, device: u64, inode: u64) -> Option<DecoyRef> {
        self.by_inode.get(&(device, inode)).map(|(decoy, _)| *decoy)
    }

    /// Notes an open that empties a decoy's file, and says whether the file still holds its decoy.
    pub fn survives(&self, decoy: DecoyRef, is_emptied: bool) -> bool {
        let mut overwritten = lock(&self.overwritten);
        if is_emptied {
            overwritten.insert(decoy);
        }
        !overwritten.contains(&decoy)
    }

    /// The decoys that anyone has opened since this was last asked.
    pub fn take_opened(&self) -> BTreeSet<DecoyRef> {
        let batches = std::iter::from_fn(|| self.backstop.as_ref()?.read_events().ok());
        let opens = batches.flatten().filter(|event| event.mask.contains(AddWatchFlags::IN_OPEN));
        opens.filter_map(|event| self.by_watch.get(&event.wd).copied()).collect()
    }
}
