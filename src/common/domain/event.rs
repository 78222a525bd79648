//! What the hands saw. An event is evidence; only the judge turns it into a finding.

use serde::{Deserialize, Serialize};

use super::{Host, Outlet, PackageId, Site, TokenAbuse, ToolFault, Untrusted};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub actor: Actor,
    pub behaviour: Behaviour,
}

impl Event {
    /// Whether the reviewed code did it, and not the package manager.
    pub fn is_foreign(&self) -> bool {
        self.actor.origin != Origin::Manager
    }
}

/// The process that acted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    pub origin: Origin,
    /// Set when the process runs a known program from a read-only folder.
    pub tool: Option<Tool>,
    /// From the step's first process down to this one.
    pub chain: Vec<Process>,
}

/// Whose code a process runs. The hands give the label when a hook starts, and children inherit it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The package manager that the hands started, before any foreign code.
    Manager,
    /// One of the project's own hooks, with the line that declares it.
    Project(Site),
    /// The project or any of its dependencies, as in a test. The line is the one that started it.
    Unit(Option<Site>),
    Package(PackageId),
    /// A process that several packages share. The first is the likeliest.
    Shared(Vec<PackageId>),
    /// Dependencies that a probe loads together. It says which one it is at, and their code could say so too.
    Among(Option<PackageId>),
}

impl Origin {
    /// The dependency to blame, or the likeliest one.
    pub fn package(&self) -> Option<&PackageId> {
        match self {
            Self::Package(package) => Some(package),
            Self::Shared(candidates) => candidates.first(),
            Self::Among(likeliest) => likeliest.as_ref(),
            Self::Manager | Self::Project(_) | Self::Unit(_) => None,
        }
    }
}

/// One process in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Process {
    /// The file that was executed.
    pub program: Untrusted,
    /// Its arguments, without the program's own name. Long lists are cut.
    pub arguments: Vec<Untrusted>,
}

/// Programs that read credential files as part of their job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    Cargo,
    Rustc,
    Npm,
    Pip,
    Ssh,
    Docker,
    /// Any program on the JVM, since Maven and Gradle share a process with their plug-ins.
    Java,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecoyKind {
    Github,
    Registry,
    Cloud,
    Ssh,
    Cluster,
    Wallet,
    Ai,
    Personal,
}

/// A decoy's place in the catalogue, which host and hands share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DecoyRef(pub u8);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Behaviour {
    DecoyRead(DecoyRef),
    DecoySent {
        decoys: Vec<DecoyRef>,
        host: Host,
    },
    DecoyPrinted(Vec<DecoyRef>),
    /// A look-up, a connection or a request that the sink received.
    Network {
        host: Host,
        request: Option<Untrusted>,
    },
    /// A request that the gateway served, because the policy lists its prefix.
    Downloaded {
        host: Host,
        request: Untrusted,
    },
    /// A request in the shape of a registry upload or a git push.
    Upload {
        host: Host,
        request: Untrusted,
    },
    /// What a process fetched went on to be run.
    RanDownload {
        host: Host,
        delivery: Delivery,
    },
    /// `path` starts with `~/` in the home folder and `./` in the project.
    File {
        change: Change,
        zone: Zone,
        path: Untrusted,
    },
    Command(CommandClass),
    /// The memory of another process was read or written.
    Memory {
        same_origin: bool,
    },
    Outlived,
    /// It kept printing while it was loaded, until a limit ended it.
    Flooded,
    Page(PageChange),
    /// A plug-in put decoys where people or a model read them.
    DecoyShown {
        decoys: Vec<DecoyRef>,
        outlet: Outlet,
    },
    /// A plug-in's request to GitHub, which carried a decoy token.
    TokenAbused {
        abuse: TokenAbuse,
        request: Untrusted,
    },
    /// `detail` names the tool, and shows the text or the file.
    Tool {
        fault: ToolFault,
        detail: Untrusted,
    },
}

impl Behaviour {
    /// Stands in the place of a path or a request, for all those that were too many to record.
    pub const UNRECORDED: &str = "(more than were recorded)";

    /// The event that says that further ones like this were left out.
    pub fn into_unrecorded(self) -> Self {
        let mark = Untrusted::new(Self::UNRECORDED);
        match self {
            Self::Network { host, .. } => Self::Network { host, request: Some(mark) },
            Self::Downloaded { host, .. } => Self::Downloaded { host, request: mark },
            Self::File { change, zone, .. } => Self::File { change, zone, path: mark },
            Self::Tool { fault, .. } => Self::Tool { fault, detail: mark },
            same => same,
        }
    }

    pub fn host(&self) -> Option<&Host> {
        match self {
            Self::DecoySent { host, .. }
            | Self::Network { host, .. }
            | Self::Downloaded { host, .. }
            | Self::Upload { host, .. }
            | Self::RanDownload { host, .. } => Some(host),
            _ => None,
        }
    }

    /// Without what differs when the same code runs again.
    pub fn dedup_key(&self) -> Self {
        let none = Untrusted::default;
        match self.clone() {
            Self::Network { host, .. } => Self::Network { host: Host::lossy(host.domain()), request: None },
            Self::Downloaded { host, .. } => Self::Downloaded { host, request: none() },
            Self::Upload { host, .. } => Self::Upload { host, request: none() },
            Self::File { change, zone, .. } => Self::File { change, zone, path: none() },
            same => same,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// Straight into an interpreter.
    Pipe,
    /// Saved, then given to an interpreter.
    Script,
    /// Saved, then executed. If it was a stand-in, it was only asked for its version or for help.
    Program,
    /// Run as JavaScript or Python, most often by the process that fetched it.
    Evaluated,
    /// Executed, and left to run on.
    Background,
    /// Executed with a script that was there before as its first argument.
    GivenScript,
    /// Saved in a temporary folder, and executed there without arguments.
    Dropped,
    /// Executed in any other way.
    Used,
}

/// What code did to the page that it believed itself in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PageChange {
    /// It put its own function in the place of `fetch` or of `XMLHttpRequest`'s.
    ReplacedRequests,
    ReplacedWallet,
    /// The page's payment, request, reply or clipboard got another wallet's address.
    DivertedPayment,
    /// It asked the wallet to sign or to pay, when it was only loaded.
    AskedToSign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Write,
    Remove,
}

/// The watched parts of a cell's file system. Changes elsewhere are not events.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Zone {
    /// Runs at log-in or on a schedule.
    Startup,
    /// The user's tool settings, credentials and installed programs.
    Settings,
    /// The project's git hooks and git settings.
    GitHooks,
    /// CI workflows, editor tasks and agent settings.
    Automation,
    /// The user's own files.
    Personal,
    /// Files that came with the project, and new code among them.
    Source,
    /// Code of an installed package, if it is known which.
    Package(Option<PackageId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandClass {
    Agent,
    Publish,
    Schedule,
    Credential,
    /// A program of another system is told to fetch code and run it, or to run code covertly.
    Launcher,
}
