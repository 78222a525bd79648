//! Ruby's gems, and the interpreter.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    pattern, places, split,
};
use crate::common::domain::{Ecosystem, PackageName, Phase, Toolchain, is_plain_name};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions};

/// Each manifest with its lockfile.
pub const GEMFILES: [(&str, &str); 2] = [("Gemfile", "Gemfile.lock"), ("gems.rb", "gems.locked")];

pub struct GemSpec;

impl EcosystemSpec for GemSpec {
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
        name.to_ascii_lowercase()
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        rank(version)
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (folder, name) = split(path);
        // Projects in any language have one for their web site or their mobile app.
        let is_aside = places::lies_in(folder, &["doc", "docs", "site", "website", "ios", "android", "fastlane"]);
        (GEMFILES.iter().any(|(manifest, _)| *manifest == name) && !is_aside).then_some(folder)
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "gem",
    osv_name: "RubyGems",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../rules/names/gem.txt"),
    manifests: &["Gemfile"],
    lockfiles: &["Gemfile.lock", "gems.locked"],
    checksum_files: &[],
    code_endings: &["rb"],
    control_files: &["Gemfile"],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Install,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[],
    import_name: ImportName::Unknown,
    registry: Some(RegistryFacts {
        variables: &["BUNDLE_MIRROR__ALL"],
        address_in: single_address,
        query_suffix: "info/which-registry",
        token_scheme: TokenScheme::Bearer,
        further: FurtherRegistries::None,
        serves_targets: true,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "ruby, with Bundler",
        packages: [
            "ruby-dev bundler",
            "ruby-devel rubygem-bundler",
            "ruby-bundler",
            "ruby-devel",
            "ruby-dev ruby-bundler",
            "ruby",
        ],
        installer: None,
        versions: Some(ToolchainVersions {
            title: "Ruby",
            program: "ruby",
            folders: &[
                "$RBENV_ROOT/versions/*",
                "$HOME/.rbenv/versions/*",
                "$HOME/.rubies/ruby-*",
                "$HOME/.rvm/rubies/ruby-*",
                "$HOME/.asdf/installs/ruby/*",
                "$HOME/.local/share/mise/installs/ruby/*",
                "$RUNNER_TOOL_CACHE/Ruby/*/x64",
                "$RUNNER_TOOL_CACHE/Ruby/*/arm64",
            ],
            parts,
            oldest: [2, 7],
            series_length: 2,
            install_command: "rbenv install {}",
            image_name: None,
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RubyToolchain {
    pub ruby: String,
    /// Bundler's script.
    pub bundle: String,
    pub version: String,
}

impl Toolchain for RubyToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Gem;
}

/// Gems in the user's home are not shown to a cell, so Bundler is looked for among the interpreter's own.
const ASK_RUBY: &str = "Gem.use_paths(Gem.default_dir, Gem.default_path - [Gem.user_dir])
puts RbConfig.ruby, Gem.bin_path('bundler', 'bundle'), RUBY_VERSION";

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    let answer = search.ask("ruby", &["--disable=rubyopt,did_you_mean", "-e", ASK_RUBY])?;
    let [ruby, bundle, version] = Vec::from_iter(answer.lines().map(String::from)).try_into().ok()?;
    let mut all = parts(Path::new(&ruby).parent()?.parent()?);
    // Its gem's folder, and the specifications beside the folder of all gems.
    let own = Path::new(&bundle).parent()?.parent()?;
    all.extend([own.to_owned(), own.parent()?.with_file_name("specifications")]);
    FoundToolchain::new(&RubyToolchain { ruby, bundle, version }, all)
}

fn parts(prefix: &Path) -> Vec<PathBuf> {
    ["bin", "lib", "lib64", "include"].map(|part| prefix.join(part)).to_vec()
}

/// In their order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Word(String),
    End,
    Number(u128),
}

fn rank(version: &str) -> Option<Rank> {
    static SEGMENT: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+|[A-Za-z]+"));
    if !version.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let version = version.replace('-', ".pre.");
    let mut segments = Vec::new();
    let words = SEGMENT.find_iter(&version).map(|word| word.as_str());
    for segment in words
        .map(|word| word.parse().map_or_else(|_| Segment::Word(word.into()), Segment::Number))
        .chain([Segment::End])
    {
        if !matches!(segment, Segment::Number(_)) {
            while segments.pop_if(|last| *last == Segment::Number(0)).is_some() {}
        }
        segments.push(segment);
    }
    Some(Rank::new(segments, version.contains(|c: char| c.is_ascii_alphabetic())))
}

/// The gem in a file's name, and its version with the platform that may follow that.
pub fn gem_in(file: &str) -> Option<(PackageName, &str)> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(.+?)-([0-9]+|[0-9]+(?:\.[0-9A-Za-z]+)+(?:-[0-9A-Za-z_.-]+)?)\.gem$"));
    let [name, release] = NAME.captures(file)?.extract().1;
    Some((PackageName::of(Ecosystem::Gem, name)?, release))
}

/// How readily Bundler takes a release such as `1.0.0-x86_64-linux` on this kind of machine. Lower is better, and
/// `None` means that it is for another.
pub fn fit(release: &str) -> Option<u8> {
    let Some((_, platform)) = release.split_once('-') else { return Some(1) };
    let system = platform.strip_prefix(std::env::consts::ARCH)?;
    matches!(system, "-linux" | "-linux-gnu").then_some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_its_gem_whatever_numbers_the_name_has() {
        let read = |file| gem_in(file).map(|(name, release)| format!("{name} {release}"));
        assert_eq!(read("http-2-1.1.1.gem").unwrap(), "http-2 1.1.1");
        assert_eq!(read("ffi-1.17.0.rc1-x86_64-linux-gnu.gem").unwrap(), "ffi 1.17.0.rc1-x86_64-linux-gnu");
        assert_eq!([read("../a-1.0.gem"), read("a-1.0.tar")], [None, None]);
    }
}
