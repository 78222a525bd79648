//! What the host asks a registry on its own account: a package's versions, the facts of one, and a package target's file.

use std::collections::BTreeMap;
use std::fs::File;

use jiff::Timestamp;

use super::Gateway;
use super::answer::Body;
use super::protocol::{ABSENT, Files, Place, Want};
use super::registry::Upstream;
use crate::common::domain::{Ecosystem, PackageId, PackageName, Release, Version};
use crate::host::net;
use crate::host::policy::Role;

/// What a registry offers of one package.
#[derive(Default)]
pub struct Releases {
    /// The oldest first.
    pub versions: Vec<Published>,
    pub tags: BTreeMap<String, String>,
}

pub struct Published {
    pub version: Version,
    pub is_yanked: bool,
    pub is_deprecated: bool,
    /// The range of the toolchain that it asks for.
    pub engine: Option<String>,
}

impl Gateway {
    pub async fn releases(&self, package: &PackageId) -> Result<Releases, net::Error> {
        let (upstream, name) = self.upstream(package).ok_or_else(|| net::refused("its registry is not known"))?;
        let files = upstream.files(&self.downloader, &name).await?;
        let mut versions: BTreeMap<_, Published> = BTreeMap::new();
        for (key, place) in &files.places {
            let Some(version) = upstream.protocol.version_of(key) else { continue };
            let Some(rank) = package.ecosystem.spec().rank(version.as_str()) else { continue };
            let (is_deprecated, engine) = (files.deprecated.contains(key), files.engines.get(key).cloned());
            let published = Published { version: version.clone(), is_yanked: true, is_deprecated, engine };
            versions.entry((rank, version)).or_insert(published).is_yanked &= place.yanked;
        }
        Ok(Releases { versions: versions.into_values().collect(), tags: files.tags.clone() })
    }

    /// A file of a main registry that has no index. The path must be one that a cell could ask for.
    pub async fn unindexed_file(&self, ecosystem: Ecosystem, path: &str) -> Result<File, net::Error> {
        let is_main = |one: &&Upstream| {
            (one.endpoint.registry.ecosystem, &one.endpoint.registry.role) == (ecosystem, &Role::Main)
        };
        let upstream = self.registries.iter().find(is_main).ok_or_else(|| net::refused("its registry is not known"))?;
        let Some(want @ Want::Unindexed(_)) = upstream.protocol.route(path, "") else { return Err(ABSENT) };
        match upstream.serve(&self.downloader, want, false).await?.body {
            Body::File(file, _) => Ok(file),
            Body::Bytes(_) => Err(net::refused("the registry gave no file")),
        }
    }

    /// The registry that serves a package, and its name there.
    fn upstream(&self, package: &PackageId) -> Option<(&Upstream, PackageName)> {
        let with_role = |role: Role| {
            self.registries
                .iter()
                .find(|one| one.endpoint.registry.ecosystem == package.ecosystem && one.endpoint.registry.role == role)
        };
        let scoped = package.name.as_str().split_once('/').and_then(|(scope, _)| with_role(Role::Scope(scope.into())));
        let upstream = scoped.or_else(|| with_role(Role::Main))?;
        Some((upstream, upstream.protocol.indexed_name(&package.name)?))
    }

    /// `None` if no registry serves the package. Its age is looked for only if it may have come after `recent`.
    pub async fn release(&self, package: &PackageId, recent: Timestamp) -> Option<Result<Release, net::Error>> {
        let ((upstream, name), version) = self.upstream(package).zip(package.version.as_ref())?;
        if !upstream.protocol.may_be_published(version.as_str()) {
            return None;
        }
        let _slot = self.budget.slot().await;
        let files = match upstream.files(&self.downloader, &name).await {
            Ok(files) if files.changed > Some(recent) => {
                upstream.index(&self.downloader, &name, false).await.map(|all| all.1)
            }
            files => files,
        };
        Some(files.map(|files| {
            let own: Vec<&Place> = of_version(&files, upstream, version.as_str()).map(|(_, place)| place).collect();
            Release {
                checksums: own.iter().flat_map(|place| place.checksum.iter().chain(&place.legacy)).cloned().collect(),
                withdrawn: own.iter().all(|place| place.yanked),
                published: own.iter().filter_map(|place| place.published).min(),
                index_changed: files.changed,
                first_published: files.places.values().map(|place| place.published).min().flatten(),
            }
        }))
    }

    /// The file that a user of the package gets, and the package with its version and its registry's spelling.
    pub async fn artifact(&self, package: &PackageId) -> Result<(PackageId, File), net::Error> {
        let ecosystem = package.ecosystem;
        let (upstream, name) = self.upstream(package).ok_or_else(|| {
            net::Error::Refused(format!(
                "its registry is not known; install its package manager, or give --registry {ecosystem}=URL"
            ))
        })?;
        let files = upstream.files(&self.downloader, &name).await.map_err(|error| {
            if error.is_absence() { net::refused("the registry has no such package") } else { error }
        })?;
        let wanted = package.version.as_ref().map(ToString::to_string).or_else(|| latest(&files, upstream));
        let chosen = wanted.and_then(|version| {
            of_version(&files, upstream, &version)
                .map(|(key, _)| key)
                .min_by_key(|key| (upstream.protocol.preference(key), *key))
        });
        let key = chosen.ok_or_else(|| net::refused("the registry has no such version"))?;
        let spelled = files.name.as_ref().unwrap_or(&name);
        let exact = PackageId { ecosystem, name: spelled.clone(), version: upstream.protocol.version_of(key) };
        match upstream.file(&self.downloader, &name, key).await? {
            Body::File(file, _) => Ok((exact, file)),
            Body::Bytes(_) => Err(net::refused("the registry gave no file")),
        }
    }
}

fn of_version<'a>(
    files: &'a Files,
    upstream: &'a Upstream,
    version: &str,
) -> impl Iterator<Item = (&'a String, &'a Place)> + use<'a> {
    let (protocol, version) = (&upstream.protocol, version.to_owned());
    let is_wanted =
        move |key: &str| protocol.version_of(key).is_some_and(|it| protocol.is_same_version(it.as_str(), &version));
    files.places.iter().filter(move |(key, _)| is_wanted(key))
}

fn latest(files: &Files, upstream: &Upstream) -> Option<String> {
    let ranked = files.places.iter().filter_map(|(key, place)| {
        let version = upstream.protocol.version_of(key)?;
        let rank = upstream.endpoint.registry.ecosystem.spec().rank(version.as_str())?;
        Some((!place.yanked, !rank.is_prerelease, rank, version))
    });
    files.tags.get("latest").cloned().or_else(|| ranked.max().map(|(.., version)| version.to_string()))
}
