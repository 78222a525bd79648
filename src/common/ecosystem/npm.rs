//! npm's packages, the shape of their addresses, and the Node toolchain.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    split,
};
use crate::common::domain::{Ecosystem, PackageName, Phase, Probe, Toolchain, Version, is_plain_name, is_scoped_name};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions, path_text};

pub struct NpmSpec;

impl EcosystemSpec for NpmSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        is_plain_name(name) || is_scoped_name(name)
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        Rank::semantic(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (folder, name) = split(path);
        (name == "package.json").then_some(folder)
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "npm",
    osv_name: "npm",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../rules/names/npm.txt"),
    manifests: &["package.json"],
    lockfiles: &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
    checksum_files: &[],
    code_endings: &["js", "cjs", "mjs", "jsx", "ts", "tsx", "node", "gyp"],
    control_files: &["package.json", ".npmrc"],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Install,
    hooks_call_helpers: true,
    hooks_edit_sources: false,
    is_loadable: true,
    plug_in_probes: &[Probe::McpServers, Probe::Extensions],
    import_name: ImportName::PackageName,
    registry: Some(RegistryFacts {
        variables: &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
        address_in: single_address,
        query_suffix: super::QUERY_PACKAGE,
        token_scheme: TokenScheme::Bearer,
        further: FurtherRegistries::Scoped,
        serves_targets: true,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "node and npm",
        packages: ["npm", "npm", "npm", "npm-default", "npm", "node"],
        installer: None,
        versions: Some(ToolchainVersions {
            title: "Node",
            program: "node",
            folders: &[
                "$NVM_DIR/versions/node/*",
                "$HOME/.nvm/versions/node/*",
                "$HOME/.local/share/fnm/node-versions/*/installation",
                "$HOME/.volta/tools/image/node/*",
                "$HOME/.asdf/installs/nodejs/*",
                "$HOME/.local/share/mise/installs/node/*",
                "$RUNNER_TOOL_CACHE/node/*/x64",
                "$RUNNER_TOOL_CACHE/node/*/arm64",
                "/opt/toolchains/node-*",
            ],
            parts: |prefix| ["bin/node", "lib/node_modules/npm", "include/node"].map(|part| prefix.join(part)).to_vec(),
            oldest: [18, 0],
            series_length: 1,
            install_command: "nvm install {}",
            image_name: Some("node"),
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeToolchain {
    pub node: String,
    /// The folder of the npm package.
    pub npm: String,
    /// The folder above `bin` and `include`.
    pub prefix: String,
    pub version: String,
    /// Hooks and scripts get it where it is installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bun: Option<String>,
}

impl Toolchain for NodeToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Npm;
}

const ASK_NODE: &str = "const { sharedObjects } = process.report.getReport();
console.log(JSON.stringify({ node: process.execPath, version: process.versions.node, libraries: sharedObjects }))";

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    #[derive(Deserialize)]
    struct Answer {
        node: PathBuf,
        version: String,
        libraries: Vec<PathBuf>,
    }
    let answer: Answer = serde_json::from_str(&search.ask("node", &["-e", ASK_NODE])?).ok()?;
    let prefix = answer.node.parent()?.parent()?;
    let on_path = search.which("npm").and_then(|npm| Some(npm.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let npm = on_path
        .into_iter()
        .chain([prefix.join("lib/node_modules/npm")])
        .find(|npm| npm.join("bin/npm-cli.js").exists())?;
    let library = |path: &PathBuf| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let mut paths: Vec<_> = answer.libraries.iter().filter_map(library).collect();
    paths.extend([answer.node.clone(), npm.clone(), prefix.join("include/node")]);
    // npm installs a link to the program, and a version manager a script that needs the rest of the manager.
    let is_program = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() > 1 << 20);
    let linked = search.all("bun").chain(search.file_at("$HOME/.bun/bin/bun"));
    let bun = linked.filter_map(|path| path.canonicalize().ok()).find(is_program);
    paths.extend(bun.clone());
    // Bun's own build is one file, but a distribution's may need libraries outside the system's folders.
    let linkage = bun.as_ref().and_then(|bun| search.ask("ldd", &[bun.to_str()?])).unwrap_or_default();
    let needed = linkage.lines().filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0));
    paths.extend(needed.filter_map(|path| library(&path.into())));
    FoundToolchain::new(
        &NodeToolchain {
            node: path_text(&answer.node)?,
            npm: path_text(&npm)?,
            prefix: path_text(prefix)?,
            version: answer.version,
            bun: bun.as_deref().and_then(path_text),
        },
        paths,
    )
}

/// The package in the path of a registry's file, which usually ends in `[@scope/]name/-/name-version.tgz`.
pub fn tarball(path: &str) -> Option<(PackageName, Version)> {
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let Some((head, file)) = path.rsplit_once("/-/") else { return unusual_tarball(&path) };
    let (outer, name) = split(head);
    let version = version_in(split(file).1, name)?;
    let scope = Some(split(outer).1).filter(|scope| scope.starts_with('@'));
    let name = scope.map_or(name.to_owned(), |scope| format!("{scope}/{name}"));
    Some((PackageName::parse(&name)?, Version::parse(version)?))
}

/// The package in a path of a registry that lays its files out in a way of its own.
fn unusual_tarball(path: &str) -> Option<(PackageName, Version)> {
    let (name, version) = match path.split('/').collect::<Vec<_>>()[..] {
        // GitHub Packages. The last part is a hash, and the scope may have the capitals of its owner's name.
        [.., "download", scope, name, version, _] if scope.starts_with('@') => {
            (format!("{}/{name}", scope.to_ascii_lowercase()), version)
        }
        // JSR. The number after `~` is the revision of its conversion for npm.
        [.., "~", _, "@jsr", name, file] => (format!("@jsr/{name}"), file.strip_suffix(".tgz")?),
        // cnpm, whose files repeat the package's name, with its scope.
        [.., "download", scope, file] if scope.starts_with('@') => {
            let name = path.rsplit_once("/download/")?.0.rsplit('/').next()?;
            (format!("{scope}/{name}"), version_in(file, name)?)
        }
        [.., name, "download", file] => (name.to_owned(), version_in(file, name)?),
        _ => return None,
    };
    PackageName::parse(&name).zip(Version::parse(version))
}

fn version_in<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    file.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".tgz")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tarball_is_known_by_its_shape() {
        let read = |path| tarball(path).map(|(name, version)| format!("{name} {version}"));
        assert_eq!(read("/repo/npm/left-pad/-/left-pad-1.0.0-rc.1.tgz").unwrap(), "left-pad 1.0.0-rc.1");
        assert_eq!(read("/@a%2fb/-/@a/b-2.0.0.tgz").unwrap(), "@a/b 2.0.0");
        assert_eq!(read("/good/-/evil-1.0.0.tgz"), None);
    }
}
