//! Reads the source of a unit's dependencies, between the fetch and the hooks.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::tree::{Standing, Tree};
use super::{Pass, read_tree, send};
use crate::domain::{GapReason, Limit, Limits, PackageId, Scanned, Shortfall, Sighting, Step, Untrusted};
use crate::ecosystem::{Purpose, list_packages};
use crate::hands::intake::unpack_aside;
use crate::hands::link::Link;
use crate::wire::PROJECT;

/// Where a dependency's source is.
pub enum Fetched {
    Folder(PathBuf),
    /// A folder that came with the target, and was read with it.
    Vendored(PathBuf),
    Archive(PathBuf),
    /// A file that the gateway has served. Code that has run since cannot have changed the gateway's copy.
    Served(String),
}

pub fn read_fetched(pass: Pass, all: &[(PackageId, Fetched)], limits: &Limits) -> Result<()> {
    let Pass { link, deadline, .. } = pass;
    let folders: HashSet<&Path> = all
        .iter()
        .filter_map(|(_, place)| if let Fetched::Folder(folder) = place { Some(&**folder) } else { None })
        .collect();
    for (package, place) in all {
        let read_folder = |folder: &Path| {
            let tree =
                Tree::read(folder, Standing::Dependency, Some(package.clone()), &|inner| folders.contains(inner));
            send(link, Scanned::Digest(Some(package.clone()), Untrusted::new(tree.digest())));
            name_addresses(link, &tree);
            read_tree(pass, &tree)
        };
        let read_archive = |archive: std::io::Result<File>| match archive
            .map_err(Into::into)
            .and_then(|file| unpack_aside(file, limits))
        {
            Ok((folder, found)) => {
                found.into_iter().for_each(|found| send(link, Scanned::Sighting(found.of(package.clone()))));
                read_folder(folder.path())
            }
            Err(error) => {
                let gap = Shortfall::new(Step::Scan, GapReason::Unavailable, format!("{error:#}"));
                send(link, Scanned::Shortfall(gap.of(Some(package.clone()))));
                Ok(())
            }
        };
        match place {
            Fetched::Vendored(folder) => {
                let inside = folder.strip_prefix(PROJECT).unwrap_or(folder).to_string_lossy();
                send(link, Scanned::Vendored(Untrusted::new(inside), package.clone()));
            }
            Fetched::Folder(folder) => read_folder(folder)?,
            Fetched::Archive(path) => read_archive(crate::hands::files::open(path))?,
            Fetched::Served(url) => read_archive(link.download(url))?,
        }
        if Instant::now() >= deadline {
            send(link, Scanned::Shortfall(Shortfall::new(Step::Scan, GapReason::CutOff(Limit::Time), "")));
            break;
        }
    }
    Ok(())
}

/// The gateway serves no plain address, so what a dependency wants from one is in no inventory.
fn name_addresses(link: &Link, tree: &Tree) {
    for found in
        list_packages(&tree.files, &|path| tree.document(path), Purpose { is_package: true, static_only: false })
    {
        if let Scanned::Sighting(one) = found
            && one.rule.expose() == "deps/url-dependency"
        {
            let digest = tree.digest_of(one.site.path.expose()).map(Untrusted::new);
            send(link, Scanned::Sighting(Sighting { asker: tree.package.clone(), digest, ..one }));
        }
    }
}
