//! Composer's packages, and PHP.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    pattern, split,
};
use crate::common::domain::{Ecosystem, Phase, Toolchain, is_word};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions, path_text};

pub struct ComposerSpec;

impl EcosystemSpec for ComposerSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        name.split_once('/').is_some_and(|(vendor, name)| is_word(vendor, 100, "-_.") && is_word(name, 100, "-_."))
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        rank(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version.trim_start_matches('v')
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (folder, name) = split(path);
        (name == "composer.json").then_some(folder)
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "composer",
    osv_name: "Packagist",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../rules/names/composer.txt"),
    manifests: &["composer.json"],
    lockfiles: &["composer.lock"],
    checksum_files: &[],
    code_endings: &["php"],
    control_files: &["composer.json"],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Install,
    hooks_call_helpers: false,
    hooks_edit_sources: true,
    is_loadable: false,
    plug_in_probes: &[],
    import_name: ImportName::Unknown,
    registry: Some(RegistryFacts {
        variables: &[],
        address_in: single_address,
        query_suffix: "packages.json",
        token_scheme: TokenScheme::Bearer,
        further: FurtherRegistries::None,
        serves_targets: false,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "php and composer",
        packages: ["php-cli php-xml composer unzip", "composer", "composer", "php-composer2", "composer", "composer"],
        installer: None,
        versions: Some(ToolchainVersions {
            title: "PHP",
            program: "php",
            folders: &[
                "$HOME/.phpenv/versions/*",
                "$HOME/.asdf/installs/php/*",
                "$HOME/.local/share/mise/installs/php/*",
            ],
            parts,
            oldest: [7, 4],
            series_length: 2,
            install_command: "sudo apt-get install php{}-cli",
            image_name: None,
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhpToolchain {
    pub php: String,
    pub version: String,
    /// Its shared extensions, in the order of loading. Its settings may hold secrets, so a cell writes its own.
    pub extensions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub composer: Option<String>,
}

impl Toolchain for PhpToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Composer;
}

/// An extension must come after those that it builds on, and with one exception those have shorter names.
const ASK_PHP: &str = r#"$files = glob(ini_get('extension_dir') . '/*.so');
$names = array_diff(array_map(fn ($file) => basename($file, '.so'), $files), ['opcache', 'xdebug']);
usort($names, fn ($one, $other) => [$one !== 'mysqlnd', strlen($one)] <=> [$other !== 'mysqlnd', strlen($other)]);
echo PHP_BINARY, "\n", PHP_VERSION, "\n", implode(' ', $names), "\n";"#;

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    let answer = search.ask("php", &["-n", "-r", ASK_PHP])?;
    let [php, version, extensions] = Vec::from_iter(answer.lines().map(String::from)).try_into().ok()?;
    let composer = search.which("composer").and_then(|script| script.canonicalize().ok());
    let mut all = parts(Path::new(&php).parent()?.parent()?);
    all.extend(composer.clone());
    let extensions = extensions.split_whitespace().map(String::from).collect();
    FoundToolchain::new(
        &PhpToolchain { php, version, extensions, composer: composer.as_deref().and_then(path_text) },
        all,
    )
}

fn parts(prefix: &Path) -> Vec<PathBuf> {
    ["bin", "lib", "lib64"].map(|part| prefix.join(part)).to_vec()
}

/// A branch such as `dev-main` has no rank.
fn rank(version: &str) -> Option<Rank> {
    const STABILITIES: [&[&str]; 6] =
        [&["dev"], &["alpha", "a"], &["beta", "b"], &["rc"], &["", "stable"], &["patch", "pl", "p"]];
    const STABLE: usize = 4;
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^v?([0-9]+(?:\.[0-9]+)*)[-._]?([a-z]*)[-.]?([0-9]*)$"));
    let version = version.split('+').next()?.to_ascii_lowercase();
    let [numbers, word, count] = VERSION.captures(&version)?.extract().1;
    let mut numbers: Vec<u64> = numbers.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    numbers.resize(4, 0);
    let stability = STABILITIES.iter().position(|spellings| spellings.contains(&word))?;
    Some(Rank::new((numbers, stability, count.parse::<u64>().unwrap_or(0)), stability < STABLE))
}
