//! Go's modules, and its toolchain.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    split,
};
use crate::common::domain::{Ecosystem, Phase, Probe, Toolchain, is_word};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions, path_text};

pub struct GoSpec;

impl EcosystemSpec for GoSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        let has_host = name.split('/').next().is_some_and(|host| host.contains('.'));
        has_host && name.len() <= 300 && name.split('/').all(|part| is_word(part, 100, "-_.~"))
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn reserved_name(&self, name: &str) -> String {
        let major = name.rsplit_once("/v").filter(|(_, number)| number.parse::<u32>().is_ok());
        major.map_or(name, |(path, _)| path).to_ascii_lowercase()
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        Rank::semantic(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version.trim_start_matches('v')
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        match split(path) {
            // go itself passes over these folders.
            (folder, "go.mod") if !folder.split('/').any(|part| part.starts_with('_')) => Some(folder),
            _ => None,
        }
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "golang",
    osv_name: "Go",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../rules/names/go.txt"),
    manifests: &["go.mod"],
    lockfiles: &["go.mod"],
    checksum_files: &["go.sum"],
    code_endings: &[],
    control_files: &[],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Build,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[Probe::McpServers],
    import_name: ImportName::PackageName,
    registry: Some(RegistryFacts {
        variables: &["GOPROXY"],
        address_in: first_proxy,
        query_suffix: "which-registry.invalid/a/@v/list",
        token_scheme: TokenScheme::Bearer,
        further: FurtherRegistries::None,
        serves_targets: false,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "go 1.19 or later",
        packages: ["golang-go", "golang", "go", "go", "go", "go"],
        installer: None,
        versions: Some(ToolchainVersions {
            title: "Go",
            program: "go",
            folders: &[
                "$HOME/sdk/go*",
                "$RUNNER_TOOL_CACHE/go/*/x64",
                "$RUNNER_TOOL_CACHE/go/*/arm64",
                "/usr/lib/go-*",
                "$HOME/.asdf/installs/golang/*/go",
                "$HOME/.local/share/mise/installs/go/*",
                "/opt/toolchains/go-*/go",
            ],
            parts: |root| vec![root.to_owned()],
            oldest: [1, 19],
            series_length: 2,
            install_command: "mise install go@{}",
            image_name: Some("go"),
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoToolchain {
    /// `GOROOT`.
    pub root: String,
    pub version: String,
}

impl Toolchain for GoToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Go;
}

/// A module proxy spells an upper-case letter as `!` and the lower-case one.
pub fn escaped(path: &str) -> String {
    let mut escaped = String::new();
    for letter in path.chars() {
        if letter.is_ascii_uppercase() {
            escaped.push('!');
        }
        escaped.push(letter.to_ascii_lowercase());
    }
    escaped
}

/// `GOPROXY` holds a list, with words such as `direct`.
fn first_proxy(value: &str) -> Option<&str> {
    value.split([',', '|']).find(|entry| entry.starts_with("http"))
}

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    // Whenever go runs, it writes counters to the user's home, so only a shim is asked.
    let around = search.which("go")?.canonicalize().ok()?.ancestors().nth(2).map(PathBuf::from);
    let asked = || go_at(Path::new(search.ask("go", &["env", "GOROOT"])?.trim()));
    let go = around.as_deref().and_then(go_at).or_else(asked)?;
    let parts = vec![PathBuf::from(&go.root)];
    FoundToolchain::new(&go, parts)
}

/// The Go whose `GOROOT` is this folder, if it is one.
fn go_at(root: &Path) -> Option<GoToolchain> {
    let root = root.canonicalize().ok().filter(|root| root.join("bin/go").exists())?;
    let version = std::fs::read_to_string(root.join("VERSION")).ok()?;
    let version = version.trim_start_matches("go").split([' ', '-', '\n']).next()?.to_owned();
    Some(GoToolchain { root: path_text(&root)?, version })
}
