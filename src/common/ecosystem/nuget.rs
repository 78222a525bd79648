//! NuGet's packages. Their projects are listed and read, and no driver builds them.

use super::{EcosystemSpec, Facts, ImportName, Rank, Resolution};
use crate::common::domain::{Phase, is_plain_name};
use crate::common::toolchain::{FoundToolchain, ProgramSearch};

pub struct NugetSpec;

impl EcosystemSpec for NugetSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        is_plain_name(name)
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
    purl_type: "nuget",
    osv_name: "NuGet",
    osv_keeps_spelling: true,
    osv_orders_versions: true,
    well_known_names: "",
    manifests: &[],
    lockfiles: &["packages.lock.json", "packages.*.lock.json"],
    checksum_files: &[],
    code_endings: &[],
    control_files: &[],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Build,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[],
    import_name: ImportName::Unknown,
    registry: None,
    toolchain: None,
};

/// Like semantic versioning, with a fourth number and without regard to case.
fn rank(version: &str) -> Option<Rank> {
    let version = version.split('+').next()?.to_ascii_lowercase();
    let (numbers, label) = version.split_once('-').unwrap_or((&version, ""));
    let mut numbers: Vec<u64> = numbers.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    numbers.resize(4, 0);
    // NuGet allows leading zeros in a label's numbers.
    let plain = |part: &str| part.parse::<u64>().map_or(part.to_owned(), |number| number.to_string());
    let label = semver::Prerelease::new(&Vec::from_iter(label.split('.').map(plain)).join(".")).ok()?;
    let is_prerelease = !label.is_empty();
    Some(Rank::new((numbers, label), is_prerelease))
}
