//! Copies a folder as it stands. In a git work tree, ignored files stay on the host, and are named,
//! unless they are tracked. Out of git every file is shipped, so an ignore file hides only regenerated build output.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{IndexEntryExtendedFlag, Oid};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::checkout::{GITLINK, Submodule};
use super::folder_client::{FolderClient, GIT_DATA, name_of};
use super::tally::Tally;
use crate::common::domain::GapReason;
use crate::common::wire::{Entry, EntryKind, GitFolder, PROJECT};
use crate::hands::parsers::Index;

/// Folders that a package manager makes again.
const REGENERATED: [&str; 6] = ["target", "node_modules", ".venv", "venv", ".tox", "__pycache__"];
const MAX_NESTED_INDEX_BYTES: u64 = 256 << 20;

/// `tracked`, `gitlinks` and the ignore rules use paths from the work tree's top, with a leading slash.
struct Walk<'a, 'b, 'c> {
    folder_client: &'a mut FolderClient<'b>,
    tally: &'a mut Tally<'c>,
    in_git: bool,
    base: PathBuf,
    tracked: HashSet<PathBuf>,
    /// Tracked files that git may have left off the disk, and that have not been met.
    sparse: BTreeSet<PathBuf>,
    gitlinks: HashMap<PathBuf, Oid>,
    ignores: Vec<Gitignore>,
    wanted: Vec<(u32, (PathBuf, bool))>,
    absent_submodules: Vec<(PathBuf, Oid)>,
}

/// `committed` lists the files of `HEAD`. Returns the submodules that are not checked out.
pub fn copy(
    folder_client: &mut FolderClient,
    git: Option<&GitFolder>,
    committed: Option<&Index>,
    tally: &mut Tally,
) -> Result<Vec<Submodule>> {
    let from_top = |path: &[u8]| Path::new("/").join(OsStr::from_bytes(path));
    let mut walk = Walk {
        folder_client,
        tally,
        in_git: git.is_some(),
        base: from_top(git.map_or(&[], |git| &git.prefix)),
        tracked: HashSet::new(),
        sparse: BTreeSet::new(),
        gitlinks: HashMap::new(),
        ignores: git.iter().flat_map(|git| &git.ignores).map(|(base, text)| rules(&from_top(base), text)).collect(),
        wanted: Vec::new(),
        absent_submodules: Vec::new(),
    };
    if walk.in_git {
        // libgit2 cannot read a split or sparse index, and one that is missing must hide nothing.
        let staged = Index::open(&Path::new(GIT_DATA).join("index")).ok();
        committed.into_iter().chain(&staged).for_each(|index| walk.track(index, Path::new("/")));
        // A drop in an ignored folder, such as `downloads/`, is no part of the repository around it.
        if !walk.tracked.contains(&walk.base) && walk.base.ancestors().any(|folder| walk.is_ignored(folder, true)) {
            (walk.in_git, walk.ignores) = (false, Vec::new());
        }
    }
    walk.folder(0, Path::new(""), false)?;
    walk.sparse
        .iter()
        .flat_map(|path| path.strip_prefix(&walk.base))
        .for_each(|path| walk.tally.note(GapReason::NotCheckedOut, path));

    let keep = |(path, executable): &(PathBuf, bool), bytes: &mut dyn io::Read| {
        io::copy(bytes, &mut walk.tally.create(path, *executable)?).map(drop)
    };
    for (path, _) in walk.folder_client.files(&walk.wanted, keep)? {
        walk.tally.miss_file(GapReason::Unavailable, path)?;
    }
    Ok(Submodule::describe(Path::new(""), walk.absent_submodules, None))
}

fn rules(base: &Path, text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(base);
    for line in text.trim_start_matches('\u{feff}').lines() {
        // git also skips a pattern that it cannot read.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Walk<'_, '_, '_> {
    fn track(&mut self, index: &Index, top: &Path) {
        for entry in index.iter() {
            let path = top.join(OsStr::from_bytes(&entry.path));
            if entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0 {
                self.sparse.insert(path.clone());
            }
            if entry.mode == GITLINK {
                self.gitlinks.insert(path.clone(), entry.id);
            }
            for outer in path.ancestors() {
                if !self.tracked.insert(outer.to_owned()) {
                    break;
                }
            }
        }
    }

    /// The innermost rule that speaks of a path decides.
    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let below = self.ignores.iter().rev().filter(|rules| path != rules.path() && path.starts_with(rules.path()));
        below
            .map(|rules| rules.matched(path, is_folder))
            .find(|found| !found.is_none())
            .is_some_and(|found| found.is_ignore())
    }

    fn folder(&mut self, number: u32, path: &Path, ignored: bool) -> Result<()> {
        let Some(entries) = self.folder_client.list(number)? else {
            self.tally.note(GapReason::Unavailable, path);
            return Ok(());
        };
        let from_top = self.base.join(path);
        if let Some(&commit) = self.gitlinks.get(&from_top)
            && entries.is_empty()
        {
            self.absent_submodules.push((path.to_owned(), commit));
        }
        let named = |name: &str| entries.iter().find(|entry| entry.name == name.as_bytes());
        if let Some(dot_git) = named(".git")
            && number != 0
        {
            self.nested_repository(dot_git, &from_top)?;
        }
        let (outer_rules, outer_in_git) = (self.ignores.len(), self.in_git);
        self.in_git |= named(".git").is_some();
        let own_rules = named(".gitignore").map(|entry| self.text(entry)).transpose()?.flatten();
        self.ignores.extend(own_rules.as_ref().map(|text| rules(&from_top, text)));

        for entry in entries.iter().filter(|entry| entry.name != b".git") {
            let (inner, is_folder) = (path.join(name_of(entry)), matches!(entry.kind, EntryKind::Folder));
            let ignored = ignored || self.is_ignored(&self.base.join(&inner), is_folder);
            let is_regenerated = is_folder && REGENERATED.iter().any(|name| entry.name == name.as_bytes());
            self.sparse.remove(&self.base.join(&inner));
            if ignored && !self.tracked.contains(&self.base.join(&inner)) && (self.in_git || is_regenerated) {
                match (self.in_git, is_regenerated) {
                    (true, true) => {}
                    (true, false) => self.tally.note(GapReason::Ignored, &inner),
                    (false, _) => self.tally.note(GapReason::LeftOut, &inner),
                }
                continue;
            }
            match (&entry.kind, &own_rules) {
                (EntryKind::Folder, _) => {
                    self.tally.folder(&inner).and_then(|()| self.folder(entry.id, &inner, ignored))?
                }
                (EntryKind::File { executable, bytes }, rules) => {
                    self.tally.admit(*bytes)?;
                    // The host lends each file once.
                    let rules = if entry.name == b".gitignore" { rules.as_ref() } else { None };
                    match rules {
                        Some(text) => std::fs::write(Path::new(PROJECT).join(&inner), text)?,
                        None => self.wanted.push((entry.id, (inner, *executable))),
                    }
                }
                (EntryKind::Link(target), _) => self.tally.link(&inner, target)?,
                (EntryKind::Special, _) => self.tally.miss_file(GapReason::LeftOut, &inner)?,
            }
        }
        self.ignores.truncate(outer_rules);
        self.in_git = outer_in_git;
        Ok(())
    }

    /// Adds what a submodule or a repository inside the folder tracks.
    fn nested_repository(&mut self, dot_git: &Entry, top: &Path) -> Result<()> {
        let data = match dot_git.kind {
            EntryKind::Folder => {
                let data = PathBuf::from(format!("{GIT_DATA}-{}", dot_git.id));
                self.folder_client.copy_all(dot_git.id, &data, MAX_NESTED_INDEX_BYTES)?;
                Some(data)
            }
            _ => {
                self.text(dot_git)?.and_then(|text| Some(Path::new(GIT_DATA).join(text.trim().split_once(".git/")?.1)))
            }
        };
        data.and_then(|data| Index::open(&data.join("index")).ok()).inspect(|index| self.track(index, top));
        Ok(())
    }

    fn text(&mut self, entry: &Entry) -> Result<Option<String>> {
        if !matches!(entry.kind, EntryKind::File { bytes: ..0x10_0000, .. }) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.folder_client.files(&[(entry.id, ())], |(), file| file.read_to_end(&mut bytes).map(drop))?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}
