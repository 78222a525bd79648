//! Reads the source of a unit's dependencies, between the fetch and the hooks.
//!
//! A package whose files the host knows is not read again. Any other is read in a confined process of its own, so that no
//! package can shape what is found in another, and the host may keep the results.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::TempDir;

use super::flow::PARSE_TIME;
use super::package::{self, Unpacked};
use super::{Pass, most_threads, send};
use crate::common::domain::{
    Algorithm, GapReason, Limit, Limits, PackageId, ReportedGap, Scanned, Step, TreePath, WorkKey, path_to_text,
};
use crate::common::store;
use crate::common::wire::{EarlierWork, FromCell, PROJECT};
use crate::hands::confined::Confined;
use crate::hands::contents::Digests;
use crate::hands::files;
use crate::hands::intake::unpack_aside;

/// So many packages are read before it pays to compile the patterns for all the rest.
const READ_WITHOUT_WARM_UP: usize = 3;
/// A process ends its reading at the deadline, and has this long to answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(4);

/// Where a dependency's source is.
pub enum Fetched {
    Folder(PathBuf),
    /// A folder that came with the target, and was read with it.
    Vendored(PathBuf),
    Archive(PathBuf),
    /// A file that the gateway has served. Code that has run since cannot have changed the gateway's copy.
    Served(String),
}

#[derive(Clone, Copy)]
pub struct DependencySettings<'a> {
    pub limits: &'a Limits,
    /// The hosts that git dependencies may come from.
    pub git_hosts: &'a [String],
}

struct Reader<'a> {
    pass: Pass<'a>,
    settings: DependencySettings<'a>,
    all: &'a [(PackageId, Fetched)],
    /// Those of all the packages.
    folders: HashSet<&'a Path>,
    digests: &'a mut Digests,
    /// A package may be installed in several places.
    seen: HashSet<WorkKey>,
    started: usize,
    running: Vec<Running>,
    /// By their places in the list, in whose order they are sent.
    unsent: BTreeMap<usize, Results>,
    next_to_send: usize,
}

struct Running {
    at: usize,
    began: Instant,
    process: Confined,
    key: Option<WorkKey>,
    /// What unpacking has found.
    found: Vec<Scanned>,
    _unpacked: Option<TempDir>,
}

enum Results {
    /// The host has them.
    Known(WorkKey),
    /// With a key if they are whole.
    New(Vec<Scanned>, Option<WorkKey>),
}

/// Reads several packages at once, and sends what each holds in the order of the list. No workload may be running.
pub fn read_fetched(
    pass: Pass,
    all: &[(PackageId, Fetched)],
    settings: DependencySettings,
    digests: &mut Digests,
) -> Result<()> {
    let folders = all.iter().filter_map(|(_, place)| if let Fetched::Folder(it) = place { Some(&**it) } else { None });
    let mut reader = Reader {
        pass,
        settings,
        all,
        folders: folders.collect(),
        digests,
        seen: HashSet::new(),
        started: 0,
        running: Vec::new(),
        unsent: BTreeMap::new(),
        next_to_send: 0,
    };
    for (at, (package, _)) in all.iter().enumerate() {
        if Instant::now() >= pass.deadline {
            break;
        }
        match reader.begin(at) {
            Ok(Some(results)) => reader.deliver(at, results),
            Ok(None) => reader.wait_until_fewer_than(most_threads())?,
            Err(error) => reader.deliver(at, unread(package, GapReason::Unavailable, format!("{error:#}"))),
        }
    }
    reader.wait_until_fewer_than(1)?;
    if reader.next_to_send < all.len() {
        send(pass.link, Scanned::ReportedGap(ReportedGap::new(Step::Scan, GapReason::CutOff(Limit::Time), "")));
    }
    Ok(())
}

impl Reader<'_> {
    /// `None` if a process has been started for the package.
    fn begin(&mut self, at: usize) -> Result<Option<Results>> {
        let (package, place) = &self.all[at];
        match place {
            Fetched::Vendored(folder) => {
                let inside = TreePath::new(path_to_text(folder.strip_prefix(PROJECT).unwrap_or(folder)));
                Ok(Some(Results::New(vec![Scanned::Vendored(inside.shown(), package.clone())], None)))
            }
            Fetched::Folder(folder) => self.begin_folder(at, folder),
            Fetched::Archive(path) => self.begin_archive(at, files::open(path)?),
            Fetched::Served(url) => self.begin_archive(at, self.pass.link.download(url)?),
        }
    }

    fn begin_folder(&mut self, at: usize, folder: &Path) -> Result<Option<Results>> {
        let digest = self.digests.of(folder, &|inner| self.folders.contains(inner)).ok();
        let key = digest.map(|digest| self.key(at, &format!("folder {digest}")));
        if let Some(results) = key.as_ref().and_then(|key| self.recall(key)) {
            return Ok(Some(results));
        }
        let process = self.start(at, folder)?;
        self.running.push(Running { at, began: Instant::now(), process, key, found: Vec::new(), _unpacked: None });
        Ok(None)
    }

    fn begin_archive(&mut self, at: usize, mut archive: File) -> Result<Option<Results>> {
        let (checksum, limits) = (store::checksum(&mut archive, Algorithm::Sha256)?.hex(), self.settings.limits);
        let key = self.key(at, &format!("archive {checksum} {} {}", limits.tree_files, limits.tree_depth));
        if let Some(results) = self.recall(&key) {
            return Ok(Some(results));
        }
        let (folder, unsafe_entry) = unpack_aside(archive, limits)?;
        let found = Vec::from_iter(unsafe_entry.map(|found| Scanned::StaticMatch(found.of(self.all[at].0.clone()))));
        let process = self.start(at, folder.path())?;
        self.running.push(Running {
            at,
            began: Instant::now(),
            process,
            key: Some(key),
            found,
            _unpacked: Some(folder),
        });
        Ok(None)
    }

    fn key(&self, at: usize, content: &str) -> WorkKey {
        let (package, git_hosts) = (&self.all[at].0, self.settings.git_hosts);
        WorkKey::of(&format!("{content} {package:?} {git_hosts:?} {}", self.pass.excerpts))
    }

    fn recall(&mut self, key: &WorkKey) -> Option<Results> {
        if !self.seen.insert(key.clone()) {
            return Some(Results::New(Vec::new(), None));
        }
        self.pass.link.is_known(key).then(|| Results::Known(key.clone()))
    }

    fn start(&mut self, at: usize, folder: &Path) -> Result<Confined> {
        let package = &self.all[at].0;
        if self.started == READ_WITHOUT_WARM_UP {
            // Without it, the rest are only slower.
            let _ = package::warm_up(self.pass, package);
        }
        self.started += 1;
        let unpacked = Unpacked { package, folder, is_other: &|inner| self.folders.contains(inner) };
        Confined::start(|| package::read(self.pass, &unpacked, self.settings.git_hosts))
    }

    fn wait_until_fewer_than(&mut self, count: usize) -> Result<()> {
        while self.running.len() >= count {
            let processes = Vec::from_iter(self.running.iter().map(|running| &running.process));
            let ready = Confined::first_ready(&processes, self.pass.deadline + TIME_TO_ANSWER)?;
            let Running { at, began, process, key, mut found, _unpacked } =
                self.running.swap_remove(ready.unwrap_or(0));
            let package = &self.all[at].0;
            let results = match ready.map(|_| process.answer::<Vec<Scanned>>()) {
                Some(Ok(answer)) => {
                    found.extend(answer);
                    let is_whole = Instant::now() < self.pass.deadline && !has_passing_gap(&found, began.elapsed());
                    Results::New(found, key.filter(|_| is_whole))
                }
                Some(Err(error)) => unread(package, GapReason::Unavailable, format!("{error:#}")),
                None => unread(package, GapReason::CutOff(Limit::Time), String::new()),
            };
            self.deliver(at, results);
        }
        Ok(())
    }

    fn deliver(&mut self, at: usize, results: Results) {
        self.unsent.insert(at, results);
        let link = self.pass.link;
        while let Some(results) = self.unsent.remove(&self.next_to_send) {
            self.next_to_send += 1;
            match results {
                Results::Known(key) => link.send(&FromCell::EarlierWork(EarlierWork::Reuse(key))),
                Results::New(found, key) => {
                    let count = found.len();
                    found.into_iter().for_each(|one| send(link, one));
                    if let Some(key) = key {
                        link.send(&FromCell::EarlierWork(EarlierWork::KeepScan { key, count }));
                    }
                }
            }
        }
    }
}

/// Whether something was left unread that another try might read. A file may be unparsed only because the machine was busy.
fn has_passing_gap(found: &[Scanned], took: Duration) -> bool {
    found.iter().any(|one| matches!(one, Scanned::ReportedGap(gap) if gap.step == Step::Scan || took >= PARSE_TIME))
}

fn unread(package: &PackageId, reason: GapReason, detail: String) -> Results {
    let gap = ReportedGap::new(Step::Scan, reason, detail).of(Some(package.clone()));
    Results::New(vec![Scanned::ReportedGap(gap)], None)
}
