//! The packages that a lockfile or a manifest names, and that the package manager rightly did not install.

use std::collections::HashSet;

use serde_json::Value;

use super::tree::Node;
use super::{Npm, lockfile};
use crate::common::domain::{Ecosystem, PackageId, Source};
use crate::common::ecosystem::split;
use crate::hands::drive::DriverContext;
use crate::hands::drive::uninstalled::{Code, Uninstalled};
use crate::hands::formats::lock::{
    Entry, {self},
};
use crate::hands::formats::npm;

/// A package that lacks this many of its optional dependencies has one for each platform, as bundlers do.
const PLATFORM_FAMILY: usize = 4;

impl Npm {
    pub(super) fn uninstalled(&self, context: &DriverContext) -> Vec<Uninstalled> {
        let own = self.tree.nodes.iter().filter(|node| node.is_own());
        let direct: HashSet<&str> =
            own.flat_map(|node| npm::dependencies(&node.manifest)).map(|(name, _)| name).collect();
        let prebuilt = self.prebuilt_for_other_platforms(context);
        let mut all = Vec::new();
        for Entry { name, version, source, private, .. } in self.locked_but_absent(context) {
            let code = if source == Source::Registry && !private && !prebuilt.contains(&*name) {
                Code::Archive(format!("{}{name}/-/{}-{version}.tgz", self.registry, split(&name).1))
            } else {
                Code::Unread
            };
            let package = PackageId::lossy(Ecosystem::Npm, &name, &version);
            all.push(Uninstalled { package, is_direct: direct.contains(&*name), code });
        }

        // Nothing says which version of these a user would get.
        let locked: HashSet<String> = all.iter().map(|one| one.package.name.to_string()).collect();
        for node in &self.tree.nodes {
            let peers = self.absent_from(node, "peerDependencies");
            // A dependency's optional peer comes only to projects that ask for it themselves.
            let peers =
                peers.filter(|&name| node.is_own() || node.manifest["peerDependenciesMeta"][name]["optional"] != true);
            for name in self.absent_from(node, "optionalDependencies").chain(peers) {
                if !locked.contains(name) {
                    let package = PackageId::lossy(Ecosystem::Npm, name, "");
                    all.push(Uninstalled { package, is_direct: node.is_own(), code: Code::Unread });
                }
            }
        }
        all
    }

    fn locked_but_absent(&self, context: &DriverContext) -> Vec<Entry> {
        let mut entries = match &self.other {
            Some(other) => other.locked(context),
            None => {
                let file = npm::LOCKFILES.iter().find_map(|name| context.workspace.document(name));
                file.and_then(|file| lock::entries(&file).ok()).unwrap_or_default()
            }
        };
        let installed: HashSet<PackageId> = self.tree.nodes.iter().filter_map(Node::installed_as).collect();
        let names: HashSet<&str> = installed.iter().map(|package| package.name.as_str()).collect();
        entries.retain(|entry| match entry.source {
            Source::Local => false,
            Source::Registry => !installed.contains(&PackageId::lossy(Ecosystem::Npm, &entry.name, &entry.version)),
            // Lockfiles may give such a package its address for a version.
            Source::Git | Source::Url => !names.contains(&*entry.name),
        });
        entries
    }

    /// These are large and hold machine code, so reading them would cost much and show nothing. One that has an install
    /// hook is not among them.
    fn prebuilt_for_other_platforms(&self, context: &DriverContext) -> HashSet<&str> {
        let mut prebuilt = HashSet::new();
        for node in self.tree.nodes.iter().filter(|node| !node.is_own()) {
            let absent: Vec<&str> = self.absent_from(node, "optionalDependencies").collect();
            if absent.len() >= PLATFORM_FAMILY {
                prebuilt.extend(absent);
            }
        }
        let lockfile = lockfile(context).unwrap_or(Value::Null);
        for (location, record) in lockfile["packages"].as_object().into_iter().flatten() {
            if record["hasInstallScript"] == true {
                prebuilt.remove(location.rsplit("node_modules/").next().unwrap_or(location));
            }
        }
        prebuilt
    }

    /// The names in one section of a node's manifest under which Node would find nothing.
    fn absent_from<'a>(&'a self, node: &'a Node, section: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = node.manifest[section].as_object().into_iter().flat_map(|names| names.keys());
        names.map(String::as_str).filter(move |name| !self.tree.provides(node, name))
    }
}
