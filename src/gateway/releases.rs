//! What the host asks a registry on its own account: the facts of a version, and a package target's file.

use std::fs::File;

use jiff::Timestamp;

use super::registry::{Files, Place, Upstream};
use super::{Body, Gateway};
use crate::domain::{Ecosystem, PackageId, PackageName, Release, Version};
use crate::ecosystem::{Rank, python};
use crate::net;
use crate::policy::Role;

impl Gateway {
    /// The registry that serves a package, and its name there.
    fn upstream(&self, package: &PackageId) -> Option<(&Upstream, PackageName)> {
        let name = match package.ecosystem {
            Ecosystem::Go | Ecosystem::C => return None,
            Ecosystem::Cargo => package.name.as_str().to_ascii_lowercase(),
            Ecosystem::Npm => package.name.to_string(),
            Ecosystem::Pypi => python::normalize(package.name.as_str()),
        };
        let with_role = |role: Role| {
            self.registries.iter().find(|one| one.registry.ecosystem == package.ecosystem && one.registry.role == role)
        };
        let scoped = name.split_once('/').and_then(|(scope, _)| with_role(Role::Scope(scope.into())));
        scoped.or_else(|| with_role(Role::Main)).zip(PackageName::parse(&name))
    }

    /// Nothing if no registry serves the package. Its age is looked for only if it may have come after `recent`.
    pub async fn release(&self, package: &PackageId, recent: Timestamp) -> Option<Result<Release, net::Error>> {
        let ((upstream, name), version) = self.upstream(package).zip(package.version.as_ref())?;
        // A version such as `2.1+cpu` is never in a public Python index.
        if package.ecosystem == Ecosystem::Pypi && version.as_str().contains('+') {
            return None;
        }
        let _slot = self.slots.acquire().await;
        let files = match upstream.files(&self.downloader, &name).await {
            Ok(files) if files.changed > Some(recent) => {
                upstream.index(&self.downloader, &name, false).await.map(|all| all.1)
            }
            files => files,
        };
        Some(files.map(|files| {
            let own: Vec<&Place> =
                of_version(&files, package.ecosystem, version.as_str()).map(|(_, place)| place).collect();
            Release {
                checksums: own.iter().flat_map(|place| place.checksum.iter().chain(&place.legacy)).cloned().collect(),
                withdrawn: own.iter().all(|place| place.yanked),
                published: own.iter().filter_map(|place| place.published).min(),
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
        let files = upstream.files(&self.downloader, &name).await.map_err(|error| match error.is_absence() {
            true => net::refused("the registry has no such package"),
            false => error,
        })?;
        let wanted = package.version.as_ref().map(ToString::to_string).or_else(|| latest(&files, ecosystem));
        let chosen = wanted.and_then(|version| {
            of_version(&files, ecosystem, &version).map(|(key, _)| key).min_by_key(|key| (fit(key), *key))
        });
        let key = chosen.ok_or_else(|| net::refused("the registry has no such version"))?;
        let spelled = files.name.as_ref().unwrap_or(&name);
        let exact = PackageId { ecosystem, name: spelled.clone(), version: version_of(ecosystem, key) };
        match upstream.file(&self.downloader, &name, key).await? {
            Body::File(file, _) => Ok((exact, file)),
            Body::Bytes(_) => Err(net::refused("the registry gave no file")),
        }
    }
}

fn version_of(ecosystem: Ecosystem, key: &str) -> Option<Version> {
    if ecosystem == Ecosystem::Pypi { python::distribution(key)?.version } else { Version::parse(key) }
}

fn of_version<'a>(
    files: &'a Files,
    ecosystem: Ecosystem,
    version: &str,
) -> impl Iterator<Item = (&'a String, &'a Place)> + use<'a> {
    let (version, rank) = (version.to_owned(), Rank::of(ecosystem, version));
    // `1.0` is `1.0.0` in Python, and a crate's build metadata need not be given.
    let is_same = move |other: Version| match ecosystem {
        Ecosystem::Npm => other.as_str() == version,
        _ => other.as_str() == version || (rank.is_some() && Rank::of(ecosystem, other.as_str()) == rank),
    };
    files.places.iter().filter(move |(key, _)| version_of(ecosystem, key).is_some_and(&is_same))
}

fn latest(files: &Files, ecosystem: Ecosystem) -> Option<String> {
    let ranked = files.places.iter().filter_map(|(key, place)| {
        let version = version_of(ecosystem, key)?;
        let rank = Rank::of(ecosystem, version.as_str())?;
        Some((!place.yanked, !rank.is_prerelease(), rank, version))
    });
    files.latest.clone().or_else(|| ranked.max().map(|(.., version)| version.to_string()))
}

/// How readily pip takes a file on this kind of machine. Lower is better.
fn fit(file: &str) -> u8 {
    let is_native = file.contains("manylinux") && file.contains(std::env::consts::ARCH);
    match file.strip_suffix(".whl") {
        Some(_) if is_native && (file.contains("-abi3-") || file.contains("-none-")) => 0,
        Some(_) if is_native && file.contains("-cp3") => 1,
        Some(stem) if stem.ends_with("-any") => 2,
        None => 3,
        Some(_) => 4,
    }
}
