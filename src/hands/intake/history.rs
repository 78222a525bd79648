//! The `.git` that run cells get: one commit's files, its ancestors' messages and their tags.
//! That serves `git describe`, `git log` and `git status`. Settings, hooks, stashes, other branches
//! and the files of earlier commits stay behind.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use git2::{Oid, RepositoryInitOptions};

use crate::hands::parsers::{Index, Repository};

/// Older history is cut off, as in a shallow clone.
const MAX_COMMITS: usize = 50_000;

/// A commit's files, in the form of an index.
pub fn index_of(repository: &Repository, commit: Oid) -> Result<Index> {
    let mut index = Index::new()?;
    index.read_tree(&repository.find_commit(commit)?.tree()?)?;
    Ok(index)
}

pub fn write(source: &Repository, head: Oid, to: &Path) -> Result<()> {
    let mut options = RepositoryInitOptions::new();
    let copy = Repository::init_opts(to.parent().unwrap_or(to), options.initial_head("main").external_template(false))?;
    let mut pack = source.packbuilder()?;
    pack.insert_commit(head)?;

    let (mut kept, mut open, mut cut) =
        (HashSet::from([head]), std::collections::VecDeque::from([head]), String::new());
    let objects = source.odb()?;
    while let Some(id) = open.pop_front() {
        pack.insert_object(id, None)?;
        let raw = objects.read(id)?;
        // Read from the object itself, because libgit2 hides the parents of a shallow clone's last commits.
        let headers = raw.data().split(|&byte| byte == b'\n').take_while(|line| !line.is_empty());
        let parents: Vec<Oid> =
            headers.filter_map(|line| str::from_utf8(line.strip_prefix(b"parent ")?).ok()?.parse().ok()).collect();
        if kept.len() >= MAX_COMMITS || !parents.iter().all(|&parent| objects.exists(parent)) {
            cut += &format!("{id}\n");
        } else {
            open.extend(parents.into_iter().filter(|&parent| kept.insert(parent)));
        }
    }
    let mut tags = Vec::new();
    for tag in source.references_glob("refs/tags/*")?.flatten() {
        if let (Ok(name), Some(id), Ok(commit)) = (tag.name(), tag.target(), tag.peel_to_commit())
            && kept.contains(&commit.id())
        {
            pack.insert_object(id, None)?;
            tags.push((name.to_owned(), id));
        }
    }

    let copied = copy.odb()?;
    let mut writer = copied.packwriter()?;
    pack.foreach(|bytes| writer.write_all(bytes).is_ok())?;
    writer.commit()?;
    for (name, id) in tags.iter().map(|(name, id)| (name.as_str(), *id)).chain([("refs/heads/main", head)]) {
        copy.reference(name, id, true, "")?;
    }
    // The reflog has the time of day, which would make each snapshot of one commit differ.
    let _ = fs::remove_dir_all(to.join("logs"));
    let mut index = copy.index()?;
    index.read_tree(&copy.find_commit(head)?.tree()?)?;
    index.write()?;
    if !cut.is_empty() {
        fs::write(to.join("shallow"), cut)?;
    }
    Ok(())
}
