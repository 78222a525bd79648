//! Writes a commit's tree exactly as stored. `.gitattributes` has no say, so it can neither run a
//! filter nor hide a file, and each entry is counted before it is written.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use git2::Oid;
use url::Url;

use super::clone::Cloner;
use super::tally::Tally;
use crate::common::domain::{GapReason, Remote, ReportedGap, Step};
use crate::common::wire::{MIRROR_HOST, PROJECT, Rejection};
use crate::hands::parsers::Repository;

pub const GITLINK: u32 = 0o160_000;
const FOLDER: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const EXECUTABLE: u32 = 0o100_755;
const MAX_SUBMODULES: usize = 200;

pub struct Submodule {
    path: PathBuf,
    commit: Oid,
    /// Where to fetch it anonymously, if its address has such a form.
    url: Option<Url>,
}

/// Writes into the folder `into` of the project, and returns the submodules that it found.
pub fn write_tree(
    repository: &Repository,
    commit: Oid,
    into: &Path,
    url: Option<&str>,
    tally: &mut Tally,
) -> Result<Vec<Submodule>> {
    let mut gitlinks = Vec::new();
    let mut write = || {
        let objects = repository.odb()?;
        let mut open = vec![(repository.find_commit(commit)?.tree_id(), into.to_owned())];
        while let Some((tree, folder)) = open.pop() {
            for entry in &repository.find_tree(tree)? {
                let name = entry.name_bytes();
                if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.eq_ignore_ascii_case(b".git") {
                    return Err(anyhow!("a file is named {:?}", String::from_utf8_lossy(name)));
                }
                let (path, mode) = (folder.join(OsStr::from_bytes(name)), entry.filemode().cast_unsigned());
                match mode {
                    FOLDER | GITLINK => {
                        tally.folder(&path)?;
                        if mode == FOLDER { open.push((entry.id(), path)) } else { gitlinks.push((path, entry.id())) }
                    }
                    LINK => tally.link(&path, repository.find_blob(entry.id())?.content())?,
                    _ => {
                        tally.admit(objects.read_header(entry.id())?.0 as u64)?;
                        tally
                            .create(&path, mode == EXECUTABLE)?
                            .write_all(repository.find_blob(entry.id())?.content())?;
                    }
                }
            }
        }
        Ok(())
    };
    write().map_err(|error| if error.is::<Rejection>() { error } else { error.context(Rejection::Damaged) })?;
    Ok(Submodule::describe(into, gitlinks, url))
}

impl Submodule {
    /// Looks the addresses up in the `.gitmodules` of the repository at `top`, which came from `base`.
    pub fn describe(top: &Path, gitlinks: Vec<(PathBuf, Oid)>, base: Option<&str>) -> Vec<Self> {
        let file = Path::new(PROJECT).join(top).join(".gitmodules");
        let mut addresses = Vec::new();
        if let Ok(settings) = git2::Config::open(&file)
            && let Ok(entries) = settings.entries(Some(r"submodule\..*\.path"))
        {
            let _ = entries.for_each(|entry| {
                let key = String::from_utf8_lossy(entry.name_bytes()).trim_end_matches("path").to_owned() + "url";
                if entry.has_value() {
                    addresses.push((top.join(OsStr::from_bytes(entry.value_bytes())), key));
                }
            });
            addresses.iter_mut().for_each(|(_, key)| *key = settings.get_string(key).unwrap_or_default());
        }
        let url = |path: &PathBuf| match &addresses.iter().find(|(named, _)| named == path)?.1 {
            relative if relative.starts_with('.') => {
                Url::parse(&format!("{}/", base?.trim_end_matches('/'))).ok()?.join(relative).ok()
            }
            address => Remote::parse(&address.replacen("git://", "https://", 1))?.anonymous(),
        };
        // Under the mirror's name lies the target's own remote, with the operator's credential.
        let is_outside = |url: &Url| url.host_str() != Some(MIRROR_HOST);
        gitlinks.into_iter().map(|(path, commit)| Self { url: url(&path).filter(is_outside), path, commit }).collect()
    }
}

/// Fetches submodules, and theirs, through the gateway. Each one that fails is a gap.
pub fn fetch_submodules(cloner: &mut Cloner, mut open: Vec<Submodule>, tally: &mut Tally) -> Result<Vec<ReportedGap>> {
    let mut gaps = Vec::new();
    let mut attempts = 0;
    while let Some(Submodule { path, commit, url }) = open.pop() {
        attempts += 1;
        anyhow::ensure!(attempts <= MAX_SUBMODULES, "it has more than {MAX_SUBMODULES} submodules");
        let url = url.context("it has no address that can be fetched over https");
        match url.and_then(|url| Ok((cloner.clone(url.as_str(), Some(&commit.to_string()))?.0, url))) {
            Ok((repository, url)) => open.extend(write_tree(&repository, commit, &path, Some(url.as_str()), tally)?),
            Err(error) => {
                let why = if cloner.was_refused() { super::HOST_NOT_ALLOWED.into() } else { super::cause(&error) };
                gaps.push(ReportedGap::new(
                    Step::Submodules,
                    GapReason::Unavailable,
                    format!("{}: {why}", path.display()),
                ));
            }
        }
    }
    Ok(gaps)
}
