//! The messages on the wire. Whatever a cell sends as text is `Untrusted` or a checked name.

use serde::{Deserialize, Serialize};

use crate::domain::{
    CommitId, Ecosystem, Event, Host, Inventory, Limits, Notice, Outcome, PackageId, Shortfall, Step, Survey, Unit,
    Untrusted,
};

/// Brain and hands must be of the same release.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/wire-1");
/// Where the target's files lie in a cell. It is outside the home folder, so that tools which look
/// for `.env` or `.npmrc` in parent folders do not stumble on a decoy.
pub const PROJECT: &str = "/workspace/app";
/// The name under which a cell reaches the gateway.
pub const MIRROR_HOST: &str = "packages.build.internal";
/// Where an intake cell finds the operator's remote.
pub const SOURCE_URL: &str = "https://packages.build.internal/source";

#[derive(Debug, Serialize, Deserialize)]
pub enum ToCell {
    Order(Box<Order>),
    /// Answers `FromCell::Want` for a folder, in pages. The last page is empty.
    Listing(Vec<Entry>),
    /// Answers `FromCell::Want` for a file, whose bytes follow.
    File,
    /// Answers `FromCell::Want` for something that the host could not read.
    Unreadable,
    /// Answers `FromCell::Fetch`. The body follows on the stream of that number.
    Response {
        id: u32,
        response: Response,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Take the target in, and send it back as a snapshot.
    Intake {
        from: IntakeSource,
        revision: Option<String>,
        limits: Limits,
    },
    /// Find the units in the snapshot that follows.
    Survey,
    /// Plant decoys and open the sink.
    Furnish(Furnishing),
    /// Find out which registry the package manager asks by default.
    AskDefaultRegistry(Ecosystem),
    /// Unpack the snapshot that follows, and get ready to work on one of its units.
    Load {
        unit: Unit,
        mirrors: Mirrors,
    },
    Run {
        step: Step,
        milliseconds: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum IntakeSource {
    /// The host lends files by number. Number 0 is the folder itself.
    Folder { git: Option<GitFolder>, committed_only: bool },
    /// `public_url` is the base of relative submodule addresses.
    Remote { public_url: Option<String> },
}

/// The repository that a folder belongs to.
#[derive(Debug, Serialize, Deserialize)]
pub struct GitFolder {
    /// Git directories to lay over each other: the common one, then a linked work tree's own.
    /// For a folder below the work tree's top, they hold only the index.
    pub layers: Vec<u32>,
    /// The folder's path inside the work tree; empty at its top.
    pub prefix: Vec<u8>,
    /// Ignore files from outside the folder, outermost first, each with the path that it applies to.
    pub ignores: Vec<(Vec<u8>, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: u32,
    pub name: Vec<u8>,
    pub kind: EntryKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum EntryKind {
    Folder,
    File { executable: bool, bytes: u64 },
    Link(Vec<u8>),
    Special,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Furnishing {
    pub user: String,
    pub hostname: String,
    pub toolchains: Toolchains,
    pub limits: Limits,
    /// The hosts that the registry decoys claim to belong to.
    pub issuers: Vec<(Ecosystem, Host)>,
}

/// Where the toolchains are, as seen from inside the cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Toolchains {
    pub rust: Option<RustToolchain>,
    pub node: Option<NodeToolchain>,
    pub python: Option<PythonToolchain>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RustToolchain {
    /// The folder with `cargo` and `rustc`.
    pub bin: String,
    pub version: String,
    pub triple: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeToolchain {
    pub node: String,
    /// The folder of the npm package.
    pub npm: String,
    /// The folder above `bin` and `include`.
    pub prefix: String,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonToolchain {
    pub python: String,
    /// A script that runs pip under any interpreter.
    pub pip: String,
    /// Where its shared library is, if it was moved after it was built and so cannot find that itself.
    pub libraries: Option<String>,
    pub version: String,
}

/// The gateway's registries for one ecosystem, as the cell is to address them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mirrors {
    pub main: String,
    pub extra: Vec<String>,
    /// Cargo registries: each one's name and index.
    pub named: Vec<(String, String)>,
    /// Hosts whose ssh addresses are to be fetched over https.
    pub git_hosts: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromCell {
    Hello {
        version: Untrusted,
    },
    /// Asks for lent files and folders, which are answered in order.
    Want(Vec<u32>),
    Fetch {
        id: u32,
        request: Request,
    },
    /// A command that the hands start, for the audit log.
    Started(Vec<Untrusted>),
    /// How that command ended.
    Ended(Outcome),
    /// A hook that starts, for the progress line. It is the project's own if no package is named.
    Hook(Option<PackageId>),
    Event(Box<Event>),
    Done(Box<Reply>),
}

/// All that a cell can say in a request to the gateway. There is no room for a header.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub url: Untrusted,
    /// The body of a `git-upload-pack` request; absent for a plain read.
    pub upload_pack: Option<Vec<u8>>,
    /// npm asked for the short form of a package's versions.
    pub abbreviated: bool,
    /// The project pins this URL with a checksum, which the package manager will verify.
    pub pinned: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    Served {
        status: u16,
        content_type: String,
        bytes: u64,
    },
    /// Not one of the gateway's routes, or the gateway is shut.
    Refused,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Ready,
    Taken(Taken),
    Surveyed(Survey),
    Registry(Option<Untrusted>),
    Ran(Ran),
    /// The target cannot be taken in.
    Rejected(Rejection, Untrusted),
    /// The hands could not carry the order out.
    Broke(Untrusted),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Taken {
    pub commit: Option<CommitId>,
    pub files: u32,
    pub shortfalls: Vec<Shortfall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Rejection {
    #[error("it holds no files")]
    Empty,
    #[error("it is larger than limits.tree-mib; raise that in the policy, or review a part")]
    TooLarge,
    #[error("its history is larger than limits.tree-mib; raise that in the policy, or use a shallow clone")]
    HistoryTooLarge,
    #[error("it has more files than limits.tree-files; raise that in the policy, or review a part")]
    TooManyFiles,
    #[error("it is nested deeper than limits.tree-depth; raise that in the policy")]
    TooDeep,
    #[error("it has no such revision; give --rev a branch, tag or commit that exists")]
    UnknownRevision,
    #[error("it could not be cloned")]
    Unreachable,
    #[error(
        "its git data is damaged or unsafe, or of a kind that cannot be read: shared, partial, reftable or SHA-256"
    )]
    Damaged,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    pub outcome: Outcome,
    pub hooks: u32,
    pub output: Untrusted,
    pub shortfalls: Vec<Shortfall>,
    pub notices: Vec<Notice>,
    pub inventory: Option<Inventory>,
}
