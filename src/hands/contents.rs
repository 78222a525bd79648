//! A digest of all that can be seen of an installed package, by which earlier work on it is recognised.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files;
use crate::common::domain::{Algorithm, Hasher};
use crate::common::store;

/// The digests that have been made since a command last ran.
#[derive(Default)]
pub struct Digests {
    made: HashMap<PathBuf, String>,
    commands_run: u64,
}

impl Digests {
    /// Forgets them all if a further command has run, since that may have changed any file. Says whether it did.
    pub fn expire(&mut self, commands_run: u64) -> bool {
        let is_stale = std::mem::replace(&mut self.commands_run, commands_run) != commands_run;
        if is_stale {
            self.made.clear();
        }
        is_stale
    }

    pub fn of(&mut self, top: &Path, is_other: &dyn Fn(&Path) -> bool) -> io::Result<String> {
        if let Some(made) = self.made.get(top) {
            return Ok(made.clone());
        }
        digest(top, is_other).inspect(|made| drop(self.made.insert(top.to_owned(), made.clone())))
    }
}

/// It covers the names, kinds, modes and bytes of what lies at or below `top`, and whatever a link there leads to inside
/// it. `is_other` tells the folders of other packages, which are left out.
///
/// It fails if `top` is a link, and for a link to a folder inside, which the scan may follow into another package.
fn digest(top: &Path, is_other: &dyn Fn(&Path) -> bool) -> io::Result<String> {
    if top.is_symlink() {
        return Err(io::Error::other("it is a link"));
    }
    let mut hasher = Hasher::new(Algorithm::Sha256);
    let walk = WalkDir::new(top).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_other(entry.path())) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let content = if kind.is_symlink() {
            let inside = path.canonicalize().ok().filter(|target| target.starts_with(top));
            let target = inside.map(|target| of_file(&target).map(|bytes| (below(&target, top).to_owned(), bytes)));
            format!("link {:?} {:?}", path.read_link()?, target.transpose()?)
        } else if kind.is_dir() {
            "folder".into()
        } else {
            of_file(path)?
        };
        hasher.update(format!("{:?} {content}\n", below(path, top)).as_bytes());
    }
    Ok(hasher.finish().hex())
}

fn of_file(path: &Path) -> io::Result<String> {
    let mut file = files::open(path)?;
    Ok(format!("file {:o} {}", file.metadata()?.mode(), store::checksum(&mut file, Algorithm::Sha256)?.hex()))
}

fn below<'a>(path: &'a Path, top: &Path) -> &'a Path {
    path.strip_prefix(top).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn it_changes_with_whatever_the_scan_or_a_loader_would_see() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let now = || digest(&top, &|path| path.ends_with("inner")).unwrap();
        let write = |name: &str, text: &str, mode| files::write(&top.join(name), text, mode).unwrap();
        write("inner/cli.js", "1", 0o644);
        let mut seen = vec![now()];
        write("inner/cli.js", "2", 0o644);
        assert_eq!(now(), seen[0], "another package's file counts only behind a link");

        let changes: [&dyn Fn(); 6] = [
            &|| write("a.js", "1", 0o644),
            &|| write("a.js", "2", 0o644),
            &|| write("a.js", "2", 0o755),
            &|| std::fs::rename(top.join("a.js"), top.join("b.js")).unwrap(),
            &|| symlink("inner/cli.js", top.join("cli")).unwrap(),
            &|| write("inner/cli.js", "3", 0o644),
        ];
        for (at, change) in changes.iter().enumerate() {
            change();
            assert!(!seen.contains(&now()), "change {at}");
            seen.push(now());
        }
        symlink("inner", top.join(".hidden")).unwrap();
        assert!(digest(&top, &|_| false).is_err() && digest(&top.join(".hidden"), &|_| false).is_err());
    }
}
