//! GitHub Actions. A package is a repository, and its version is the tag, the branch or the commit that `uses:` names.

use super::{Ecosystem, EcosystemSpec, Facts, ImportName, Rank, Resolution, split};
use crate::common::domain::{CommitId, PackageId, Phase, Probe, Untrusted, Version, is_word};
use crate::common::toolchain::{FoundToolchain, ProgramSearch};

/// Stands for a slash in a branch's name, which no [`Version`] can hold.
const SLASH: &str = "!";

pub struct GithubSpec;

/// What a `uses:` names, unless that is a folder of the project or an image.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub package: PackageId,
    /// The Action's folder or the workflow's file in the repository. It is empty for the top.
    pub path: String,
}

impl Reference {
    /// Reads `owner/repository/path@revision`.
    pub fn parse(uses: &str) -> Option<Self> {
        let (place, revision) = uses.trim().split_once('@')?;
        let mut parts = place.splitn(3, '/');
        let name = format!("{}/{}", parts.next()?, parts.next()?).to_ascii_lowercase();
        let version = if revision.contains(SLASH) { String::new() } else { revision.replace('/', SLASH) };
        let package = PackageId::lossy(Ecosystem::Github, &name, &version);
        let path = super::join("", parts.next().unwrap_or_default())?;
        if package.is_unnamed() { None } else { Some(Self { package, path }) }
    }
}

pub fn is_action_file(path: &str) -> bool {
    matches!(split(path).1, "action.yml" | "action.yaml")
}

pub fn is_workflow_file(path: &str) -> bool {
    let (folder, name) = split(path);
    (name.ends_with(".yml") || name.ends_with(".yaml")) && format!("/{folder}").ends_with("/.github/workflows")
}

/// The address of an Action's repository.
pub fn repository(package: &PackageId) -> String {
    format!("https://github.com/{}", package.name)
}

/// An Action's version as git spells it.
pub fn revision(version: &Version) -> String {
    version.as_str().replace(SLASH, "/")
}

/// The release that an Action's advisories are compared with. A commit counts as the release that the comment on its
/// `line` names, as in `@0123abc… # v4.1.0`. A branch has none.
pub fn release(package: &PackageId, line: &Untrusted) -> PackageId {
    let named = match package.version.as_ref().map(Version::as_str) {
        Some(commit) if CommitId::parse(commit).is_some() => {
            let comment = line.expose().split_once('#').map_or("", |(_, comment)| comment);
            comment.split([' ', '=', '@']).find(|word| rank(word).is_some())
        }
        version => version.filter(|version| rank(version).is_some()),
    };
    PackageId { version: named.and_then(Version::parse), ..package.clone() }
}

impl EcosystemSpec for GithubSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        let Some((owner, repository)) = name.split_once('/') else { return false };
        // A repository's name may start with a dot, as `.github` does.
        is_word(owner, 39, "-_") && is_word(repository.strip_prefix('.').unwrap_or(repository), 100, "-_.")
    }

    fn normal_name(&self, name: &str) -> String {
        // Some advisories name an Action by its folder in the repository.
        Vec::from_iter(name.split('/').take(2)).join("/").to_ascii_lowercase()
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        rank(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, _: &'a str) -> Option<&'a str> {
        None
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, _: &ProgramSearch) -> Option<FoundToolchain> {
        None
    }
}

static FACTS: Facts = Facts {
    purl_type: "github",
    osv_name: "GitHub Actions",
    osv_keeps_spelling: false,
    osv_orders_versions: false,
    well_known_names: "",
    manifests: &[],
    lockfiles: &[],
    checksum_files: &[],
    code_endings: &[],
    control_files: &[],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Action,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[Probe::Actions],
    import_name: ImportName::Unknown,
    registry: None,
    toolchain: None,
};

/// A tag such as `v4` is moved to each new release, so it ranks as the last release that it can stand for. Advisories
/// write no `v`, and their `4` means 4.0.0.
fn rank(version: &str) -> Option<Rank> {
    let (plain, filling) = match version.strip_prefix('v') {
        Some(plain) => (plain, u64::MAX),
        None => (version, 0),
    };
    let Ok(mut numbers) = plain.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>() else {
        return Rank::semantic(plain);
    };
    numbers.resize(3, filling);
    Rank::semantic(&format!("{}.{}.{}", numbers[0], numbers[1], numbers[2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_keeps_its_folder_and_its_branch() {
        let Reference { package, path } = Reference::parse("Corp/Tools/lint/@release/v1").unwrap();
        assert_eq!((&*package.purl(), &*path), ("pkg:github/corp/tools@release%2Fv1", "lint"));
        assert_eq!(package.to_string(), "corp/tools release/v1");
        for other in ["./.github/actions/a", "docker://image@sha256:00", "corp@v1", "corp/tools/../../..@v1", "a/..@v1"]
        {
            assert_eq!(Reference::parse(other), None, "{other}");
        }
    }

    #[test]
    fn a_moving_tag_ranks_as_its_last_release() {
        let order = ["3.9.9", "4", "v4.0.0", "4.1.2-beta", "v4.1.2", "v4.1", "4.2.0", "v4", "5.0.0"];
        assert!(order.map(|version| rank(version).unwrap()).is_sorted());
    }

    #[test]
    fn a_commit_counts_as_the_release_in_its_comment() {
        let commit = "ab".repeat(20);
        let of = |version: &str, line: &str| {
            release(&PackageId::lossy(Ecosystem::Github, "a/b", version), &Untrusted::new(line)).to_string()
        };
        assert_eq!(of(&commit, "uses: a/b@x # tag=v4.1.0"), "a/b v4.1.0");
        assert_eq!([of(&commit, "uses: a/b@x"), of("main", "# v1"), of("v2", "# v1")], ["a/b", "a/b", "a/b v2"]);
    }
}
