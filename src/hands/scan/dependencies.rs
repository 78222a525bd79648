//! Reads the source of a unit's dependencies, between the fetch and the hooks.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::tree::{Standing, Tree};
use super::{Pass, destinations, in_threads, read_tree, send};
use crate::common::domain::{
    GapReason, Host, Limit, Limits, Owner, PackageId, ReportedGap, Scanned, StaticMatch, Step, TreePath, Untrusted,
    lock, path_to_text,
};
use crate::common::rules::RuleId;
use crate::common::wire::PROJECT;
use crate::hands::formats::{Purpose, list_packages};
use crate::hands::intake::unpack_aside;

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
    /// The review has a base.
    pub is_compared: bool,
}

/// Reads several packages at once, and sends what each holds in the order of the list.
pub fn read_fetched(pass: Pass, all: &[(PackageId, Fetched)], settings: DependencySettings) -> Result<()> {
    let folders: HashSet<&Path> = all
        .iter()
        .filter_map(|(_, place)| if let Fetched::Folder(folder) = place { Some(&**folder) } else { None })
        .collect();
    let unsent = Mutex::new((0, BTreeMap::new()));
    let read = |failure: &mut Option<anyhow::Error>, at: usize| {
        let found = read_one(pass, &all[at], &folders, settings).map_err(|error| *failure = Some(error));
        let (next, ready) = &mut *lock(&unsent);
        ready.insert(at, found.unwrap_or_default());
        while let Some(found) = ready.remove(next) {
            found.into_iter().for_each(|one| send(pass.link, one));
            *next += 1;
        }
    };
    let (failures, is_whole) = in_threads(all.len(), all.len(), pass.deadline, read)?;
    if !is_whole {
        send(pass.link, Scanned::ReportedGap(ReportedGap::new(Step::Scan, GapReason::CutOff(Limit::Time), "")));
    }
    failures.into_iter().flatten().next().map_or(Ok(()), Err)
}

fn read_one(
    pass: Pass,
    (package, place): &(PackageId, Fetched),
    folders: &HashSet<&Path>,
    DependencySettings { limits, git_hosts, is_compared }: DependencySettings,
) -> Result<Vec<Scanned>> {
    let read_folder = |folder: &Path| -> Result<Vec<Scanned>> {
        let tree = Tree::read(folder, Standing::Dependency, Some(package.clone()), &|inner| folders.contains(inner));
        let digest = Scanned::Digest(Owner::Package(package.clone()), Untrusted::new(tree.digest()));
        let mut found = vec![digest];
        if !tree.is_action() {
            found.extend(addresses(&tree, git_hosts).into_iter().map(Scanned::StaticMatch));
        }
        found.extend(read_tree(pass, &tree)?);
        if is_compared {
            found.extend(destinations::of_tree(&tree));
        }
        Ok(found)
    };
    let read_archive =
        |file: std::io::Result<File>| match file.map_err(Into::into).and_then(|it| unpack_aside(it, limits)) {
            Ok((folder, unsafe_entry)) => {
                let found = unsafe_entry.map(|found| Scanned::StaticMatch(found.of(package.clone())));
                read_folder(folder.path()).map(|rest| found.into_iter().chain(rest).collect())
            }
            Err(error) => {
                let gap = ReportedGap::new(Step::Scan, GapReason::Unavailable, format!("{error:#}"));
                Ok(vec![Scanned::ReportedGap(gap.of(Some(package.clone())))])
            }
        };
    match place {
        Fetched::Vendored(folder) => {
            let inside = TreePath::new(path_to_text(folder.strip_prefix(PROJECT).unwrap_or(folder)));
            Ok(vec![Scanned::Vendored(inside.shown(), package.clone())])
        }
        Fetched::Folder(folder) => read_folder(folder),
        Fetched::Archive(path) => read_archive(crate::hands::files::open(path)),
        Fetched::Served(url) => read_archive(pass.link.download(url)),
    }
}

/// The gateway serves no plain address and no unknown git host, so what a dependency wants from one is in no inventory.
fn addresses(tree: &Tree, git_hosts: &[String]) -> Vec<StaticMatch> {
    let purpose = Purpose { is_package: true, static_only: false };
    let mut found = Vec::new();
    for listed in list_packages(&tree.files, &|path| tree.document(path), purpose) {
        let Scanned::StaticMatch(one) = listed else { continue };
        let digest = tree.digest_of(one.site.file.text()).map(Untrusted::new);
        let one = StaticMatch { asker: tree.package.clone(), digest, ..one };
        let is = |rule: RuleId| one.rule.text() == rule.as_str();
        let is_outside =
            is(RuleId::DepsUrlDependency) || is(RuleId::DepsUnpinnedGitDependency) || is(RuleId::DepsGitDependency);
        if is_outside
            && one.details.last().and_then(host_in).is_some_and(|it| !git_hosts.iter().any(|known| it.is_under(known)))
        {
            let name = one.package.as_ref().map_or("", |wanted| wanted.name.as_str());
            let about_asker = StaticMatch::new(RuleId::DepsIndirectUrlDependency, one.site.clone()).about(name);
            found.push(StaticMatch { package: tree.package.clone(), details: one.details.clone(), ..about_asker });
        }
        if is(RuleId::DepsUrlDependency) {
            found.push(one);
        }
    }
    found
}

/// The host of an address in git's spellings too. A forge's shorthand, such as `owner/name`, has none.
fn host_in(address: &Untrusted) -> Option<Host> {
    let (_, rest) = address.text().split_once("://").or(address.text().split_once("git@"))?;
    let authority = rest.split('/').next()?;
    authority.rsplit('@').next()?.split(':').next().map(Host::lossy)
}
