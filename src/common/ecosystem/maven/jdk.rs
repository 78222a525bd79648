//! The JDK, Maven and Gradle. They are known by their files, since starting any of them takes long.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::common::domain::{Ecosystem, Toolchain, VersionNumber};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions, path_text, stated_version};

pub const VERSIONS: ToolchainVersions = ToolchainVersions {
    title: "JDK",
    program: "javac",
    folders: &[
        "/usr/lib/jvm/*",
        "$HOME/.sdkman/candidates/java/*",
        "$HOME/.jdks/*",
        "$HOME/.asdf/installs/java/*",
        "$HOME/.local/share/mise/installs/java/*",
        "$RUNNER_TOOL_CACHE/Java_Temurin-Hotspot_jdk/*/x64",
        "$RUNNER_TOOL_CACHE/Java_Temurin-Hotspot_jdk/*/arm64",
        "/opt/toolchains/java-*/lib/jvm",
    ],
    parts: jdk_parts,
    oldest: [8, 0],
    series_length: 1,
    install_command: "mise install java@{}",
    image_name: Some("java"),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JavaToolchain {
    /// `JAVA_HOME`.
    pub home: String,
    pub version: String,
    /// The folder above `bin/mvn`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maven: Option<String>,
    /// The folder above `bin/gradle`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradle: Option<String>,
}

impl Toolchain for JavaToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Maven;
}

impl JavaToolchain {
    /// Such as 17.
    pub fn feature_release(&self) -> u16 {
        VersionNumber::first_in(&self.version).map_or(0, |version| version.major)
    }
}

pub fn find(search: &ProgramSearch) -> Option<FoundToolchain> {
    // The first of a name may be a version manager's shim.
    let home_of = |name: &str, sign: &str| {
        let above_bin = |program: PathBuf| Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned());
        search.all(name).filter_map(above_bin).find(|home| home.join(sign).exists())
    };
    let home = home_of("javac", "release")?;
    let (maven, gradle) = (home_of("mvn", "bin/m2.conf"), home_of("gradle", "lib/plugins"));
    let mut parts = jdk_parts(&home);
    // Maven's `conf/settings.xml` and Gradle's `init.d` may hold credentials.
    for part in maven.iter().flat_map(|home| ["bin", "boot", "lib", "conf/logging"].map(|part| home.join(part))) {
        parts.extend(settings_behind_links(&part));
        parts.extend(part.canonicalize());
    }
    parts.extend(gradle.iter().flat_map(|home| [home.join("bin"), home.join("lib")]));
    let toolchain = JavaToolchain {
        home: path_text(&home)?,
        version: stated_version(&home)?,
        maven: maven.as_deref().and_then(path_text),
        gradle: gradle.as_deref().and_then(path_text),
    };
    FoundToolchain::new(&toolchain, parts)
}

fn jdk_parts(home: &Path) -> Vec<PathBuf> {
    let folders = ["conf", "lib", "jre/lib"].map(|part| home.join(part));
    folders.iter().flat_map(|folder| settings_behind_links(folder)).chain([home.to_owned()]).collect()
}

/// Distributions move a program's own settings to `/etc`, and it does not start without them. The cell has its own
/// certificates there.
fn settings_behind_links(folder: &Path) -> Vec<PathBuf> {
    let links = WalkDir::new(folder).into_iter().flatten().filter(walkdir::DirEntry::path_is_symlink);
    let is_needed = |target: &PathBuf| {
        let text = target.to_string_lossy();
        let is_private = ["/ssl/", "/pki/", "password", "settings.xml"].iter().any(|word| text.contains(word));
        target.starts_with("/etc") && target.is_file() && !is_private
    };
    links.filter_map(|link| link.path().canonicalize().ok()).filter(is_needed).collect()
}
