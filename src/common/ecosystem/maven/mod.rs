//! Maven's artifacts, which Gradle uses too, and the layout of their repositories.

mod jdk;
mod order;

pub use self::jdk::JavaToolchain;
use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    split,
};
use crate::common::domain::{Ecosystem, PackageId, PackageName, Phase, Version, is_word};
use crate::common::toolchain::{FoundToolchain, ProgramSearch};

pub const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
pub const GRADLE_SCRIPTS: [&str; 2] = ["build.gradle", "build.gradle.kts"];

/// The endings of the files that describe another file.
pub const SIDE_FILES: [&str; 5] = [".sha1", ".md5", ".sha256", ".sha512", ".asc"];

pub struct MavenSpec;

impl EcosystemSpec for MavenSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        name.split_once(':')
            .is_some_and(|(group, artifact)| is_word(group, 200, "-_.") && is_word(artifact, 200, "-_."))
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn reserved_name(&self, name: &str) -> String {
        // A group has one owner, as the folder of a path has.
        name.to_ascii_lowercase().replace(':', "/")
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        order::rank(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (folder, name) = split(path);
        let is_build_file = name == "pom.xml" || GRADLE_SETTINGS.contains(&name) || GRADLE_SCRIPTS.contains(&name);
        // Below these lie a plug-in's own test projects, an archetype's template, and the copy in an unpacked jar.
        let is_data =
            ["/src/it/", "/src/test/", "/src/main/", "/META-INF/"].iter().any(|it| format!("/{path}").contains(it));
        (is_build_file && !is_data).then_some(folder)
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        jdk::find(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "maven",
    osv_name: "Maven",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../../rules/names/maven.txt"),
    manifests: &["pom.xml", "build.gradle", "build.gradle.kts"],
    lockfiles: &["gradle.lockfile", "*-gradle.lockfile"],
    checksum_files: &[],
    code_endings: &["java", "kt", "kts", "scala", "groovy", "gradle"],
    control_files: &["pom.xml"],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Install,
    hooks_call_helpers: false,
    hooks_edit_sources: true,
    is_loadable: false,
    plug_in_probes: &[],
    import_name: ImportName::Unknown,
    registry: Some(RegistryFacts {
        variables: &["MVNW_REPOURL"],
        address_in: single_address,
        query_suffix: "invalid/which-registry/1/which-registry-1.pom",
        token_scheme: TokenScheme::Bearer,
        further: FurtherRegistries::Merged,
        serves_targets: true,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "a JDK, with Maven or Gradle",
        packages: [
            "default-jdk-headless maven",
            "java-devel maven",
            "jdk-openjdk maven",
            "java-devel maven",
            "maven",
            "maven",
        ],
        installer: None,
        versions: Some(jdk::VERSIONS),
    }),
};

/// The folder of all versions of an artifact in a repository, such as `org/example/lib`.
pub fn folder_of(name: &PackageName) -> String {
    let (group, artifact) = name.as_str().split_once(':').unwrap_or_default();
    format!("{}/{artifact}", group.replace('.', "/"))
}

/// The artifact that a path of a repository belongs to, and the file's name.
pub fn artifact_at(path: &str) -> Option<(PackageId, &str)> {
    let (rest, file) = split(path);
    let (rest, version) = split(rest);
    let (group, artifact) = split(rest);
    let name = PackageName::of(Ecosystem::Maven, &format!("{}:{artifact}", group.replace('/', ".")))?;
    // The files of a snapshot have a time in the place of that word.
    let stem = format!("{artifact}-{}", version.trim_end_matches("SNAPSHOT"));
    let package = PackageId { ecosystem: Ecosystem::Maven, name, version: Some(Version::parse(version)?) };
    file.starts_with(&stem).then_some((package, file))
}

/// The package in `group:artifact:version`.
pub fn package_in(coordinates: &str) -> Option<PackageId> {
    let (name, version) = coordinates.rsplit_once(':')?;
    let name = PackageName::of(Ecosystem::Maven, name)?;
    Some(PackageId { ecosystem: Ecosystem::Maven, name, version: Some(Version::parse(version)?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_its_artifact() {
        let read = |path| artifact_at(path).map(|(package, _)| package.purl());
        assert_eq!(read("test/corp/lib/1.0/lib-1.0-linux.jar").unwrap(), "pkg:maven/test.corp/lib@1.0");
        assert_eq!(read("a/lib/2-SNAPSHOT/lib-2-20300101.1-3.jar").unwrap(), "pkg:maven/a/lib@2-SNAPSHOT");
        assert_eq!([read("a/lib/1.0/other-1.0.jar"), read("lib/1.0/lib-1.0.jar")], [None, None]);
    }
}
