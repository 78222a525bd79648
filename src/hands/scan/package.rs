//! Reads one dependency's folder. What it finds depends only on that folder's files and on the settings.

use std::path::Path;

use anyhow::Result;

use super::tree::{Standing, Tree};
use super::{Pass, destinations, read_tree};
use crate::common::domain::{Host, Owner, PackageId, Scanned, StaticMatch, Untrusted};
use crate::common::rules::{self, RuleId};
use crate::hands::files;
use crate::hands::formats::{Purpose, list_packages};

pub struct Unpacked<'a> {
    pub package: &'a PackageId,
    pub folder: &'a Path,
    /// Tells the folders of other packages inside it.
    pub is_other: &'a dyn Fn(&Path) -> bool,
}

/// `git_hosts` are those that git dependencies may come from.
pub fn read(pass: Pass, unpacked: &Unpacked, git_hosts: &[String]) -> Result<Vec<Scanned>> {
    let Unpacked { package, folder, is_other } = *unpacked;
    let tree = Tree::read(folder, Standing::Dependency, Some(package.clone()), is_other);
    let mut found = vec![Scanned::Digest(Owner::Package(package.clone()), Untrusted::new(tree.digest()))];
    if !tree.is_action() {
        found.extend(addresses(&tree, git_hosts).into_iter().map(Scanned::StaticMatch));
    }
    found.extend(read_tree(pass, &tree)?);
    // Only a comparison needs them, and any result may come to serve one.
    found.extend(destinations::of_tree(&tree, pass.deadline));
    Ok(found)
}

/// Reads the rules' own examples as if they were this package, so that the patterns are compiled once and not in the
/// process of each package.
pub fn warm_up(pass: Pass, package: &PackageId) -> Result<()> {
    let folder = tempfile::tempdir_in("/workspace")?;
    let of_code = rules::all().iter().filter(|rule| rule.id.starts_with("code/") || rule.id.starts_with("chain/"));
    for (at, example) in of_code.flat_map(|rule| [&rule.fires, &rule.quiet]).enumerate() {
        for (name, text) in example.iter().filter_map(|(name, text)| Some((name, text.as_str()?))) {
            files::write(&folder.path().join(at.to_string()).join(name), text, 0o644)?;
        }
    }
    read(pass, &Unpacked { package, folder: folder.path(), is_other: &|_| false }, &[]).map(drop)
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
