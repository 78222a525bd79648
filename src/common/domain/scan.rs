//! What reading the code found, before any of it ran. Like an event, it is evidence for the judge.

use serde::{Deserialize, Serialize};

use super::capability::{Capability, CapabilitySite};
use super::{
    Destinations, Ecosystem, Excerpt, Fingerprint, Host, Inventory, Opinion, PackageId, ReportedGap, SignInCode, Site,
    TestLoads, TreePath, Untrusted,
};
use crate::common::domain::Owner;
use crate::common::rules::Rule;

/// One result of a scan. Each travels alone, so a cell that is lost takes none of the earlier ones with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scanned {
    StaticMatch(StaticMatch),
    Sign(SignInCode),
    /// The target's own are sent only in a review with a base.
    Destinations(Destinations),
    Profile(Profile),
    /// The capabilities of each folder of a project, in pages. Those of its vendored packages are among them.
    Capabilities(Vec<CapabilitySite>),
    Listing(Listing),
    /// A folder of the target that holds a dependency's code.
    Vendored(Untrusted, PackageId),
    /// Of all the files of a dependency or of the target.
    Digest(Owner, Untrusted),
    /// A file of the target that has auto-run hooks to start, and the first of them.
    AutoRunHook(TreePath, Site),
    /// Files of the target that hold code which no syntax rule reads, in pages.
    Unread(Vec<UnreadFile>),
    Hooks(DeclaredHooks),
    /// The names by which an installed package is imported, where its files decide them.
    Modules(PackageId, Vec<Untrusted>),
    TestLoads(TestLoads),
    Excerpt(Excerpt),
    Fingerprints(Vec<Fingerprint>),
    ReportedGap(ReportedGap),
}

/// An archive, or code in a language that no syntax rule reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnreadFile {
    pub path: TreePath,
    pub is_archive: bool,
    /// It lies among tests, examples, documentation or vendored code.
    pub is_aside: bool,
    /// A unit of one of these ecosystems compiles it, if the file lies in that unit.
    pub built_by: Vec<Ecosystem>,
}

/// Code that the scan expects an install or a build to start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DeclaredHooks {
    /// In a fetched dependency.
    Package(PackageId),
    /// In the manifest of a folder of the target.
    Folder(Ecosystem, TreePath),
}

/// A match of a static rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StaticMatch {
    pub rule: Untrusted,
    /// The dependency that it is about.
    pub package: Option<PackageId>,
    /// The fetched dependency that asks for `package`, if it was found in that one's manifest.
    pub asker: Option<PackageId>,
    /// In a fetched dependency, the path is relative to that package.
    pub site: Site,
    /// What keeps two matches of one rule in one file apart.
    pub subject: Untrusted,
    pub details: Vec<Untrusted>,
    /// For a vulnerability, the lines from the outsider's input to the dangerous use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Site>,
    /// It lies in tests, examples or documentation that no shipped code refers to.
    pub incidental: bool,
    /// Of the file, if that is the target's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Untrusted>,
    /// Only the host's reader gives one.
    #[serde(skip)]
    pub opinion: Option<Opinion>,
}

impl StaticMatch {
    pub fn new(rule: impl Into<&'static Rule>, site: Site) -> Self {
        Self {
            rule: Untrusted::new(&rule.into().id),
            package: None,
            asker: None,
            site,
            subject: Untrusted::default(),
            details: Vec::new(),
            path: Vec::new(),
            incidental: false,
            digest: None,
            opinion: None,
        }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: Untrusted::new(subject), ..self }
    }

    pub fn of(self, package: PackageId) -> Self {
        Self { package: Some(package), ..self }
    }

    pub fn showing(mut self, detail: impl Into<String>) -> Self {
        self.details.push(Untrusted::new(detail));
        self
    }

    /// The match as one line of another finding's evidence.
    pub fn as_detail(&self) -> Untrusted {
        let Site { path, line, snippet, .. } = &self.site;
        Untrusted::new(format!("{}:{line}: {}", path.expose(), snippet.expose().trim()).trim_end_matches([':', ' ']))
    }
}

/// What the shipped code of the target or of one dependency is able to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Profile {
    /// `None` for a target that is not a package.
    pub package: Option<PackageId>,
    /// How many files were read.
    pub files: u32,
    /// How many of those the prefilter passed on to a parser.
    pub parsed: u32,
    /// In a fixed order.
    pub capabilities: Vec<Capability>,
    /// One place for each capability.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<CapabilitySite>,
}

/// What a dependency that lies in the target is able to do. Its files count in the target's [`Profile`] too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VendoredProfile {
    /// Which package.
    pub package: PackageId,
    /// One place for each of its capabilities.
    pub sites: Vec<CapabilitySite>,
}

/// The packages that one lockfile, or a manifest without one, asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub file: Untrusted,
    pub inventory: Inventory,
    /// One for each package of the inventory.
    pub pins: Vec<Pin>,
}

/// What a lockfile says of one package.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub site: Site,
    /// The lockfile says that only development needs it.
    pub development: bool,
    /// The project's settings send it to a registry of their own.
    pub private: bool,
    /// Each as `algorithm:hex`.
    pub checksums: Vec<Untrusted>,
    /// Where it is to be downloaded from.
    pub hosts: Vec<Host>,
}

/// The advisory database that a review used.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AdvisorySource {
    /// The folder, or the server's address without credentials.
    pub name: Untrusted,
    /// The day on which a server was asked. For a folder it is the day of the newest record, in the ecosystem where that
    /// is oldest, and `None` if its records have no dates.
    pub date: Option<Untrusted>,
}

/// What was read without being run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ScanCoverage {
    /// Nothing was fetched or run.
    pub static_only: bool,
    /// The target, then each dependency whose source was read.
    pub profiles: Vec<Profile>,
    /// Each dependency that lies in the target, and was read with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vendored: Vec<VendoredProfile>,
    /// The lockfiles, and the manifests that have none.
    pub listings: Vec<Untrusted>,
    /// How many different packages those list.
    pub listed: u32,
    /// How many versions were looked up in the advisory database. `None` if it was not asked.
    pub advisories: Option<u32>,
    /// Where the advisories came from, and how new they were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advisory_source: Option<AdvisorySource>,
    /// How many versions were compared with their registry's index. `None` if none was asked.
    pub releases: Option<u32>,
    /// The repository and the revision that a package was compared with.
    pub source: Option<Untrusted>,
}
