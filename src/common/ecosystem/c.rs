//! Projects that Make, CMake or autotools build. They have no packages, and so no names or versions.

use super::{EcosystemSpec, Facts, ImportName, Rank, Resolution, ToolchainFacts};
use crate::common::domain::Phase;
use crate::common::toolchain::{FoundToolchain, ProgramSearch};

pub struct CSpec;

impl EcosystemSpec for CSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, _: &str) -> bool {
        false
    }

    fn normal_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn rank(&self, _: &str) -> Option<Rank> {
        None
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        version
    }

    fn project_folder<'a>(&self, _: &'a str) -> Option<&'a str> {
        // One file does not tell, since most makefiles are only lists of chores.
        None
    }

    fn may_generate_on_import(&self, _: &str) -> bool {
        false
    }

    fn find_toolchain(&self, _: &ProgramSearch) -> Option<FoundToolchain> {
        // Its programs lie among those of the system, which every cell has.
        None
    }
}

static FACTS: Facts = Facts {
    purl_type: "c",
    osv_name: "GIT",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: "",
    manifests: &["CMakeLists.txt", "configure", "configure.ac", "Makefile", "makefile"],
    lockfiles: &[],
    checksum_files: &[],
    code_endings: &["so", "sh", "c", "cc", "cpp", "h"],
    control_files: &[],
    resolution: Resolution::Lockfile,
    hook_phase: Phase::Build,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: false,
    plug_in_probes: &[],
    import_name: ImportName::DeclaredLibrary,
    registry: None,
    toolchain: Some(ToolchainFacts {
        needs: "make and a C compiler",
        packages: ["build-essential", "gcc make", "base-devel", "gcc make", "build-base", "make"],
        installer: None,
        versions: None,
    }),
};
