//! Cargo's crates, and the Rust toolchain.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    split,
};
use crate::common::domain::{Ecosystem, PackageName, Phase, Probe, Toolchain, is_plain_name};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions, path_text};

pub struct CargoSpec;

impl EcosystemSpec for CargoSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        is_plain_name(name)
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_ascii_lowercase().replace(['_', '.'], "-")
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        Rank::semantic(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (folder, name) = split(path);
        (name == "Cargo.toml").then_some(folder)
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "cargo",
    osv_name: "crates.io",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../rules/names/cargo.txt"),
    manifests: &["Cargo.toml"],
    lockfiles: &["Cargo.lock"],
    checksum_files: &[],
    code_endings: &["rs"],
    control_files: &["Cargo.toml", "config.toml"],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Build,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[Probe::McpServers],
    import_name: ImportName::DeclaredLibrary,
    registry: Some(RegistryFacts {
        variables: &["CARGO_REGISTRIES_CRATES_IO_INDEX"],
        address_in: single_address,
        query_suffix: "config.json",
        token_scheme: TokenScheme::Bare,
        further: FurtherRegistries::Named,
        serves_targets: true,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "rustc, with cargo beside it",
        packages: ["cargo", "cargo", "rust", "cargo", "cargo", "rust"],
        installer: Some("rustup default stable"),
        versions: Some(ToolchainVersions {
            title: "Rust",
            program: "rustc",
            folders: &["$RUSTUP_HOME/toolchains/*", "$HOME/.rustup/toolchains/*", "/opt/toolchains/rust-*"],
            parts,
            oldest: [1, 74],
            series_length: 2,
            install_command: "rustup toolchain install {}",
            image_name: Some("rust"),
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RustToolchain {
    /// The folder with `cargo` and `rustc`.
    pub bin: String,
    pub version: String,
    pub triple: String,
}

impl Toolchain for RustToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Cargo;
}

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    let (sysroot, about) = (search.ask("rustc", &["--print", "sysroot"]), search.ask("rustc", &["-vV"]));
    let (sysroot, about) = (Path::new(sysroot?.trim()).canonicalize().ok()?, about?);
    let field = |name| about.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
    let bin = Some(sysroot.join("bin")).filter(|bin| bin.join("cargo").exists())?;
    let toolchain = RustToolchain { bin: path_text(&bin)?, version: field("release: ")?, triple: field("host: ")? };
    FoundToolchain::new(&toolchain, parts(&sysroot))
}

fn parts(sysroot: &Path) -> Vec<PathBuf> {
    ["bin", "lib", "libexec"].map(|part| sysroot.join(part)).to_vec()
}

/// The folder of a crate's file in a sparse index, such as `se/rd`.
pub fn index_prefix(name: &PackageName) -> String {
    match name.as_str() {
        name if name.len() < 3 => name.len().to_string(),
        name if name.len() == 3 => format!("3/{}", &name[..1]),
        name => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_prefixes_follow_the_names_length() {
        let prefix = |name| index_prefix(&PackageName::parse(name).unwrap());
        assert_eq!(["a", "cc", "syn", "serde"].map(prefix), ["1", "2", "3/s", "se/rd"]);
    }
}
