//! What an ecosystem has to say about itself. Nothing has a default, so a new one cannot pass for another in silence.

use super::Rank;
use crate::common::domain::{Phase, Probe, Untrusted};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions};

pub trait EcosystemSpec: Sync {
    fn facts(&self) -> &'static Facts;

    /// Whether a name fits its grammar. Such a name may become part of an address, a message or a command's argument.
    fn is_valid_name(&self, name: &str) -> bool;

    /// The spelling in which names are compared with those of advisories.
    fn normal_name(&self, name: &str) -> String;

    /// One spelling for all the names that only one publisher can have, for the search for look-alikes.
    fn reserved_name(&self, name: &str) -> String;

    /// `None` if the version is not one of this ecosystem's.
    fn rank(&self, version: &str) -> Option<Rank>;

    /// The release that advisories and pins know a version by.
    fn release_of<'a>(&self, version: &'a str) -> &'a str;

    /// The folder of the project that a file describes, if it is a manifest.
    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str>;

    /// Whether an honest package may write this file among the installed ones when it is imported.
    fn may_generate_on_import(&self, path: &str) -> bool;

    /// Looks for its toolchain, on the host or in an image.
    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain>;
}

/// The part of an [`EcosystemSpec`] that is plain data.
pub struct Facts {
    /// The type in its package URLs.
    pub purl_type: &'static str,
    /// Its name in OSV's records.
    pub osv_name: &'static str,
    /// OSV's server wants a name as its publisher spells it, and not in its normal form.
    pub osv_keeps_spelling: bool,
    /// OSV's server can tell which versions lie in a range. Otherwise it is asked for all of a package's records.
    pub osv_orders_versions: bool,
    /// One of the lists in `rules/names`.
    pub well_known_names: &'static str,
    /// The names of the files that make a folder a project, whose package manager or build writes there.
    pub manifests: &'static [&'static str],
    /// The names of the lockfiles that the scan reads. A `*` stands for any text.
    pub lockfiles: &'static [&'static str],
    /// The names of the files that its package manager writes along with a lockfile.
    pub checksum_files: &'static [&'static str],
    /// The endings of the files that it runs or builds. A package that writes one into another package tampers with it.
    pub code_endings: &'static [&'static str],
    /// The names of the files that decide what it runs, which are watched in the same way.
    pub control_files: &'static [&'static str],
    pub resolution: Resolution,
    /// The phase that its hooks run in.
    pub hook_phase: Phase,
    /// A hook may call another package's program by name, to download something for it.
    pub hooks_call_helpers: bool,
    /// Honest hooks rewrite the project's source, as formatters and code generators do.
    pub hooks_edit_sources: bool,
    /// A probe can import one package and call its exports.
    pub is_loadable: bool,
    /// The probes that start the kinds of plug-in which it has.
    pub plug_in_probes: &'static [Probe],
    pub import_name: ImportName,
    /// `None` if it has no registry.
    pub registry: Option<RegistryFacts>,
    /// `None` if its projects are only listed and read.
    pub toolchain: Option<ToolchainFacts>,
}

/// What decides the name by which code imports a package.
#[derive(Clone, Copy)]
pub enum ImportName {
    /// It is the package's own, unless the project gives it an alias.
    PackageName,
    /// The package or the project may choose another, and only a direct dependency can be imported.
    DeclaredLibrary,
    /// The package may install modules of any name.
    InstalledFiles,
    /// The name does not follow from the package's, so its use is not searched for.
    Unknown,
}

/// What fixes the version that a project gets.
#[derive(Clone, Copy)]
pub enum Resolution {
    /// Only a lockfile does, and it has one entry for each request.
    Lockfile,
    /// An environment holds one version of each package, so a pin in any list holds for all that need it. A lockfile
    /// may have a version for each system.
    Environment {
        /// Whether every install takes the list at this path.
        is_main_list: fn(&str) -> bool,
    },
}

pub struct RegistryFacts {
    /// The variables in which users name a registry for the ecosystem's own client.
    pub variables: &'static [&'static str],
    /// The address in the value of one of those.
    pub address_in: fn(&str) -> Option<&str>,
    /// How the client's first request for [`QUERY_PACKAGE`](super::QUERY_PACKAGE) ends.
    pub query_suffix: &'static str,
    pub token_scheme: TokenScheme,
    pub further: FurtherRegistries,
    /// A package URL of this ecosystem can be the target of a review.
    pub serves_targets: bool,
}

/// The form in which an ecosystem's own client sends a token.
#[derive(Clone, Copy)]
pub enum TokenScheme {
    Bare,
    Bearer,
    /// As the password of this user.
    PasswordOf(&'static str),
}

/// Which registries a project can have beside the main one.
#[derive(Clone, Copy, PartialEq)]
pub enum FurtherRegistries {
    None,
    /// One for each scope of names.
    Scoped,
    /// Each dependency names its own, so a package from there has nothing to do with a public one of its name.
    Named,
    /// Further indexes, any of which may serve any package.
    Extra,
    /// Further repositories, which the gateway asks before the main one. A cell sees them all as one.
    Merged,
}

pub struct ToolchainFacts {
    /// What a cell must have, in words.
    pub needs: &'static str,
    /// What to install on Debian, Fedora, Arch, openSUSE and Alpine, and in Homebrew.
    pub packages: [&'static str; 6],
    /// A command that installs it instead, if the host has its first word as a program.
    pub installer: Option<&'static str>,
    /// `None` if projects do not choose among its versions.
    pub versions: Option<ToolchainVersions>,
}

/// For [`RegistryFacts::address_in`], where a variable holds one address.
pub fn single_address(value: &str) -> Option<&str> {
    if value.is_empty() { None } else { Some(value) }
}

impl RegistryFacts {
    /// The registry's address, given the first URL that the client asked for.
    pub fn address_in_query<'a>(&self, asked: &'a Untrusted) -> Option<&'a str> {
        asked.expose().strip_suffix(self.query_suffix)
    }
}
