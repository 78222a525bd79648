//! A judged piece of behaviour, with who did it and where that code came in.

use serde::{Deserialize, Serialize};

use super::{AdvisoryFacts, Baseline, Conditions, Host, Opinion, PackageId, Process, Site, Step, Untrusted, spelled};

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Level {
    /// Worth knowing.
    Note,
    /// Deserves a look.
    Warning,
    /// Stop.
    Error,
}
spelled!(Level, "level", { Note => "note", Warning => "warning", Error => "error" });

/// When something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// It was found by reading, and not seen to happen.
    Scan,
    /// While the package manager downloaded dependencies.
    Fetch,
    /// In an install hook, a source build or a start-up file.
    Install,
    /// In a build script, a macro or the project's build.
    Build,
    /// In the project's own tests.
    Test,
    /// When a probe imported it.
    Import,
    /// When a probe ran one of its commands with `--help`.
    Command,
    /// When a probe called its exports.
    Call,
    /// In what runs when the folder is opened or a tool is used.
    Open,
    /// When a probe started the project as an application.
    Start,
    /// When it ran as a GitHub Action.
    Action,
    /// When it ran as an MCP server, whose tools were called.
    Tool,
    /// When it ran as an editor extension.
    Extension,
}
spelled!(Phase, "phase", {
    Scan => "scan", Fetch => "fetch", Install => "install", Build => "build", Test => "test", Import => "import",
    Command => "command", Call => "call", Open => "open", Start => "start", Action => "action", Tool => "tool",
    Extension => "extension",
});

impl Phase {
    /// Whether a probe brought it about, and no step of the project's own.
    pub(crate) fn is_probe(self) -> bool {
        match self {
            Self::Import | Self::Command | Self::Call | Self::Open | Self::Start => true,
            Self::Action | Self::Tool | Self::Extension => true,
            Self::Scan | Self::Fetch | Self::Install | Self::Build | Self::Test => false,
        }
    }

    pub(crate) fn is_of_plug_in(self) -> bool {
        matches!(self, Self::Action | Self::Tool | Self::Extension)
    }

    /// Whether the playbook first gets to this phase before it gets to the other. Plug-ins count as last, since the
    /// same deed is judged more mildly there.
    pub(crate) fn precedes(self, other: Self) -> bool {
        let turn = |phase| match phase {
            Self::Scan => 0,
            Self::Fetch => 1,
            Self::Install => 2,
            Self::Build => 3,
            Self::Test => 4,
            Self::Import => 5,
            Self::Command => 6,
            Self::Start => 7,
            Self::Call => 8,
            Self::Open => 9,
            Self::Action | Self::Tool | Self::Extension => 10,
        };
        turn(self) < turn(other)
    }
}

/// How precise a finding's blame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Attribution {
    /// One package's or the project's own hook did it.
    Exact,
    /// One of several packages that shared a process did it.
    Candidates,
    /// The project or any of its dependencies did it.
    Unit,
}
spelled!(Attribution, "attribution", { Exact => "exact", Candidates => "candidates", Unit => "unit" });

/// The foreign text behind a finding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Evidence {
    /// From the step's first process down to the one that acted.
    pub chain: Vec<Process>,
    /// Some of the paths, requests or lines involved.
    pub details: Vec<Untrusted>,
    /// For what was seen to happen, its first steps in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Moment>,
    /// For a vulnerability that was read, the lines from the outsider's input to the dangerous use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Site>,
}

/// One step of what a finding is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Moment {
    /// When the host heard of it, from the start of the review.
    pub milliseconds: u64,
    /// Our own words, such as `read ~/.ssh/id_rsa`.
    pub deed: String,
    /// The path or the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Untrusted>,
    /// The processes down to the one that acted, unless they are [`Evidence::chain`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Process>,
}

/// One thing that the reviewed code did or holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// Stays the same across runs, versions of the package and edits to other lines.
    pub id: String,
    /// Such as `run/credential-sent`.
    pub rule: String,
    /// The rule's level, or the one that the policy gives it.
    pub level: Level,
    /// The rule's own level, if the policy has raised or lowered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_level: Option<Level>,
    /// Our own sentence. It holds no foreign text but validated package and host names.
    pub message: String,
    /// The unit's place in [`Coverage::units`](super::Coverage::units), if it concerns one.
    pub unit: Option<u16>,
    /// When it happened.
    pub phase: Phase,
    /// How precise the blame is.
    pub attribution: Attribution,
    /// The dependency to blame, or the likeliest of the candidates.
    pub package: Option<PackageId>,
    /// Every package that shared the process, when the blame is not exact.
    pub candidates: Vec<PackageId>,
    /// From a direct dependency down to `package`.
    pub dependency_path: Vec<PackageId>,
    /// The line that brought the code in.
    pub site: Site,
    /// What was seen.
    pub evidence: Evidence,
    /// Of the artifact that it was found in, as `algorithm:hex`. A waiver is bound to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The waiver's place in [`Report::waivers`](super::Report::waivers). A waived finding fails no review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<u32>,
    /// For a refused download, the addresses that the policy's `downloads` would have to list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub download_prefixes: Vec<Untrusted>,
    /// For a `model/` rule, what the model said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opinion: Option<Opinion>,
    /// For an advisory, what it says and how the target uses the package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advisory: Option<AdvisoryFacts>,
    /// Those of the probe that first brought it about, unless they are the usual ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    /// Whether the base has it too, if the review has a base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// Every decoy, name, path and line that it is about, where the message and the evidence have only the first.
    #[serde(skip)]
    pub(crate) substance: Vec<Untrusted>,
    /// Every host that the code was seen to ask for in it.
    #[serde(skip)]
    pub(crate) hosts: Vec<Host>,
}

impl Finding {
    /// Whether it can fail a review: it is not waived, and not the base's.
    pub fn counts(&self) -> bool {
        self.waiver.is_none() && self.baseline != Some(Baseline::Unchanged)
    }

    /// How far a unit must be run to bring it about.
    pub(crate) fn run_step(&self) -> Step {
        match self.phase {
            _ if self.conditions.is_some() => Step::Probes,
            Phase::Scan | Phase::Fetch => Step::Fetch,
            Phase::Install => Step::Hooks,
            // The test command builds more than the build does.
            Phase::Build | Phase::Test => Step::Tests,
            Phase::Import | Phase::Command | Phase::Call | Phase::Open | Phase::Start => Step::Probes,
            Phase::Action | Phase::Tool | Phase::Extension => Step::Probes,
        }
    }
}
