//! Lends a folder's bytes to the intake cell. The cell asks by number, so it can never name a host
//! path. No link is followed, and nothing is parsed here.

use std::fs::{
    File, Metadata, {self},
};
use std::io::{
    Read, {self},
};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::session::Outbox;
use crate::common::domain::Limits;
use crate::common::store;
use crate::common::wire::{Entry, EntryKind, FILES, GitFolder, IntakeSource, PROJECT, ToCell};
use crate::host::cell::toolchain::work_tree_of;

const ENTRIES_PER_PAGE: usize = 2000;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// What a repository's history needs. `config`, with its tokens, and `hooks` are not among them.
const HISTORY: [&str; 7] = ["HEAD", "index", "objects", "refs", "packed-refs", "shallow", "modules"];
const NOT_HISTORY: [&str; 8] =
    ["config", "description", "hooks", "info", "logs", "branches", "worktrees", "COMMIT_EDITMSG"];

/// Which entries of a folder are lent.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Tree,
    GitTop,
    /// Only git's lists of tracked files, which decide what an ignore rule may hide.
    Indexes,
}

#[derive(Clone)]
struct Node {
    path: PathBuf,
    identity: (u64, u64),
    scope: Scope,
    lent: bool,
}

#[derive(Clone)]
pub struct FolderServer {
    nodes: Vec<Node>,
    most: usize,
    /// This review's own log or its fleet's folder, which may lie in the target.
    own: Option<(u64, u64)>,
}

impl FolderServer {
    pub fn open(folder: &Path, committed_only: bool, own: &Path, limits: &Limits) -> io::Result<(Self, IntakeSource)> {
        // Ignored entries and git's objects are listed too, so there is room above the limit on files.
        let most = 4 * limits.tree_files as usize + 100_000;
        let mut folder_server = Self { nodes: Vec::new(), most, own: fs::metadata(own).ok().as_ref().map(identity) };
        folder_server.add(folder.to_owned(), &fs::metadata(folder)?, Scope::Tree);

        let is_bare = looks_bare(folder, committed_only);
        let found = if is_bare {
            Some((folder, vec![folder.to_owned()]))
        } else {
            work_tree_of(folder).map(|top| (top, git_directories(top).unwrap_or_default()))
        };
        let git = found.map(|(top, directories)| {
            let scope = if top == folder { Scope::GitTop } else { Scope::Indexes };
            let mut add = |path: &PathBuf| Some(folder_server.add(path.clone(), &fs::metadata(path).ok()?, scope));
            GitFolder {
                layers: directories.iter().filter_map(&mut add).collect(),
                prefix: relative(folder, top),
                ignores: outer_ignores(folder, top, directories.first()),
            }
        });
        Ok((folder_server, IntakeSource::Folder { git, committed_only: committed_only || is_bare }))
    }

    fn add(&mut self, path: PathBuf, metadata: &Metadata, scope: Scope) -> u32 {
        self.nodes.push(Node { path, identity: identity(metadata), scope, lent: false });
        u32::try_from(self.nodes.len() - 1).unwrap_or(u32::MAX)
    }

    pub async fn lend(&mut self, numbers: &[u32], outbox: &Outbox) -> io::Result<()> {
        for &number in numbers {
            let node = self.nodes.get_mut(number as usize).filter(|node| !node.lent);
            let node = node.ok_or_else(|| io::Error::other("a request for a file that was not offered"))?;
            node.lent = true;
            let (path, scope) = (node.path.clone(), node.scope);
            match open_same(node) {
                Some((file, metadata)) if metadata.is_file() => {
                    outbox.message(&ToCell::File).await?;
                    outbox.stream(FILES, &mut file.take(metadata.len())).await?;
                }
                Some(_) if let Ok(listing) = fs::read_dir(&path) => {
                    let mut entries =
                        tokio::task::block_in_place(|| self.entries(listing, scope))?.into_iter().peekable();
                    while entries.peek().is_some() {
                        outbox.message(&ToCell::Listing(entries.by_ref().take(ENTRIES_PER_PAGE).collect())).await?;
                    }
                    outbox.message(&ToCell::Listing(Vec::new())).await?;
                }
                _ => outbox.message(&ToCell::Unreadable).await?,
            }
        }
        Ok(())
    }

    fn entries(&mut self, listing: fs::ReadDir, scope: Scope) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in listing {
            let entry = entry?;
            let (name, Ok(metadata)) = (entry.file_name(), entry.metadata()) else { continue };
            let text = name.to_string_lossy();
            let inner = match scope {
                Scope::Tree if self.own == Some(identity(&metadata)) => continue,
                Scope::Tree if text == ".git" => Scope::Indexes,
                Scope::GitTop if text == "modules" => Scope::Indexes,
                Scope::GitTop if !HISTORY.contains(&&*text) => continue,
                Scope::Tree | Scope::GitTop => Scope::Tree,
                Scope::Indexes if metadata.is_file() && text != "index" => continue,
                Scope::Indexes if matches!(&*text, "objects" | "refs" | "logs" | "lfs" | "worktrees") => continue,
                Scope::Indexes => Scope::Indexes,
            };
            if self.nodes.len() >= self.most {
                return Err(io::Error::other("it has more files than limits.tree-files"));
            }
            let kind = match fs::read_link(entry.path()) {
                Ok(target) => {
                    // A link to another file of the target must still lead there in a cell.
                    let moved = target.strip_prefix(&self.nodes[0].path).map(|inside| Path::new(PROJECT).join(inside));
                    EntryKind::Link(moved.unwrap_or(target).into_os_string().into_vec())
                }
                _ if metadata.is_dir() => EntryKind::Folder,
                _ if metadata.is_file() => {
                    EntryKind::File { executable: metadata.mode() & 0o100 != 0, bytes: metadata.len() }
                }
                _ => EntryKind::Special,
            };
            entries.push(Entry { id: self.add(entry.path(), &metadata, inner), name: name.into_vec(), kind });
        }
        Ok(entries)
    }
}

/// Anything beside git's own files would go unreviewed, so with those it is a folder like any other.
fn looks_bare(folder: &Path, committed_only: bool) -> bool {
    let is_gits = |entry: fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        HISTORY.contains(&&*name) || NOT_HISTORY.contains(&&*name) || name.ends_with("_HEAD")
    };
    let has_history =
        ["HEAD", "objects", "refs"].iter().all(|name| folder.join(name).exists()) && !folder.join(".git").exists();
    has_history && (committed_only || fs::read_dir(folder).into_iter().flatten().flatten().all(is_gits))
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn relative(path: &Path, top: &Path) -> Vec<u8> {
    path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes().to_vec()
}

fn open_plain(path: &Path) -> Option<(File, Metadata)> {
    let metadata = fs::symlink_metadata(path).ok().filter(|metadata| metadata.is_file() || metadata.is_dir())?;
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().filter(|opened| identity(opened) == identity(&metadata)).map(|opened| (file, opened))
}

/// Opens a node only if it is still the file that was listed.
fn open_same(node: &Node) -> Option<(File, Metadata)> {
    open_plain(&node.path).filter(|(_, metadata)| identity(metadata) == node.identity)
}

fn small_text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    open_plain(path)?.0.take(MAX_SETTINGS_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The git directories of a work tree, the common one first. A `.git` file came with the target and
/// could point at any repository on this machine, so it counts only if that repository points back.
fn git_directories(top: &Path) -> Option<Vec<PathBuf>> {
    let dot_git = top.join(".git");
    if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
        return Some(vec![dot_git]);
    }
    let follow =
        |file: &Path| file.parent()?.join(small_text(file)?.trim().trim_start_matches("gitdir: ")).canonicalize().ok();
    let own = follow(&dot_git)?;
    if follow(&own.join("gitdir")) == Some(dot_git) {
        let common =
            own.parent().filter(|parent| parent.ends_with("worktrees") && !parent.starts_with(top))?.parent()?;
        return Some(vec![common.to_owned(), own]);
    }
    let is_submodule_of =
        |outer: &Path| top.strip_prefix(outer).is_ok_and(|name| own == outer.join(".git/modules").join(name));
    top.ancestors().skip(1).any(is_submodule_of).then(|| vec![own])
}

/// The operator's own ignore file, the repository's, and those between its top and the folder.
fn outer_ignores(folder: &Path, top: &Path, git: Option<&PathBuf>) -> Vec<(Vec<u8>, String)> {
    let configured = git2::Config::open_default().and_then(|settings| settings.get_path("core.excludesFile")).ok();
    let standard = || Some(store::xdg_folder("XDG_CONFIG_HOME", ".config")?.with_file_name("git").join("ignore"));
    let own = configured.or_else(standard).and_then(|file| file.canonicalize().ok());
    let exclude = git.map(|git| git.join("info")).filter(|info| !info.is_symlink()).map(|info| info.join("exclude"));
    let mut outer: Vec<_> = folder.ancestors().skip(1).take_while(|outer| outer.starts_with(top)).collect();
    outer.reverse();
    let files = [own, exclude].into_iter().flatten().map(|file| (top, file));
    let files = files.chain(outer.into_iter().map(|outer| (outer, outer.join(".gitignore"))));
    files.filter_map(|(base, file)| Some((relative(base, top), small_text(&file)?))).collect()
}
