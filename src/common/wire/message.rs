//! The messages on the wire. Whatever a cell sends as text is `Untrusted` or a checked name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::common::domain::{
    CommitId, Conditions, Ecosystem, Event, FinishedTurn, Host, Inventory, Limits, Notice, Outcome, Owner, PackageId,
    PlugIn, PlugInFacts, Probe, ProposedTrial, ReportedGap, Scanned, ScannerJob, Selection, Step, Survey, Toolchains,
    TreePath, Unit, Untrusted, UseAnswer, UseQuestion, WorkKey,
};

/// Brain and hands must be of the same release.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/wire-12");
/// Where the target's files lie in a cell. It is outside the home folder, so that tools which look
/// for `.env` or `.npmrc` in parent folders do not stumble on a decoy.
pub const PROJECT: &str = "/workspace/app";
/// The name under which a cell reaches the gateway.
pub const MIRROR_HOST: &str = "packages.build.internal";
/// Where an intake cell finds the operator's remote.
pub const SOURCE_URL: &str = "https://packages.build.internal/source";

/// The first frame to a cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub user: String,
    pub hostname: String,
    pub limits: Limits,
    /// After this many seconds the cell ends itself, even if its stream was never closed.
    pub lifetime: u64,
    /// In a namespace cell, the host's files and folders to show read-only, each at its own path. In a
    /// container, the only places where the engine was asked to mount something.
    pub mounts: Vec<PathBuf>,
    /// What the image's programs need in order to find their parts.
    pub variables: Vec<(String, String)>,
    pub metering: Metering,
}

/// Where the hands learn how much memory and disk the workload uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Metering {
    /// The cell has no account of its own, so its processes are added up.
    Processes,
    /// The cell has a cgroup, if its engine could set one.
    Cgroup,
    /// The whole machine is the cell. Its disk is a file on the host, whose own disk can fill up first.
    Machine,
}

impl Spec {
    pub fn home(&self) -> PathBuf {
        PathBuf::from(format!("/home/{}", self.user))
    }

    /// The folders that the workload can write, each with its mode.
    pub fn scratch_folders(&self) -> [(PathBuf, u32); 5] {
        let shared = |folder: &str| (folder.into(), 0o1777);
        [("/workspace".into(), 0o755), (self.home(), 0o750), shared("/tmp"), shared("/var/tmp"), shared("/dev/shm")]
    }
}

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
    /// Answers `EarlierWork::IsKnown`.
    Known {
        id: u32,
        is_known: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Take the target in, and send it back as a snapshot if it will be run.
    Intake { from: IntakeSource, revisions: Revisions, will_run: bool },
    /// Drop all git data but the snapshot's, read what was taken in, and find its units.
    Scan {
        /// What the target is, if it is a published package.
        package: Option<PackageId>,
        selection: Selection,
        static_only: bool,
        /// Also send slices of code, for a model to read.
        excerpts: bool,
        /// Also send each file's, to compare with another target's.
        fingerprints: Option<Fingerprinting>,
        /// A base need not have every selected path, since the change may add it.
        is_base: bool,
        milliseconds: u64,
    },
    /// Compare the package that was taken in with its repository.
    Compare(PackageId),
    /// Send the files that were taken in. For a package, these are its own, and not those of a project that needs it.
    SendFiles,
    /// Unpack the files that follow, and search their code for the use of some packages. None of it runs.
    FindUses { questions: Vec<UseQuestion>, selection: Selection, milliseconds: u64 },
    /// Unpack the files that follow, and run a scanner on them. The cell takes no further order.
    RunScanner { job: ScannerJob, selection: Selection, milliseconds: u64 },
    /// Plant decoys and open the sink. Until a unit is loaded, it may be given again, and starts afresh.
    Provision(Provisions),
    /// Name the versions of each toolchain.
    ListToolchains,
    /// Find out which registry the package manager asks by default.
    AskDefaultRegistry(Ecosystem),
    /// Unpack the snapshot that follows. `None` means that only its auto-run hooks will be started.
    Load(Option<Project>),
    Run {
        task: Task,
        allows_downloads: bool,
        /// The turns of this probe in which an earlier review has seen nothing.
        quiet_turns: Vec<FinishedTurn>,
        milliseconds: u64,
    },
}

/// One unit, and what its driver needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub unit: Unit,
    pub mirrors: Mirrors,
    /// Also send slices of its dependencies, for a model to read.
    pub excerpts: bool,
    /// The review has a base, so also send what only a comparison needs.
    pub is_compared: bool,
    /// The releases that the base names too. They are read last, in case the time runs out.
    pub unchanged: Vec<PackageId>,
    /// What the target is, if it is a package.
    pub target: Option<PackageId>,
    /// The Actions to fetch and run: those that a change adds or moves, or in a base the ones that they replace.
    pub moved_actions: Vec<PackageId>,
}

/// Which commit of a git target to take.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revisions {
    pub head: Option<String>,
    /// With this, the commit at which the head left it.
    pub base: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    Step(Step),
    Probe(Probe, Conditions, Aim),
    Prove(ProofOrder),
    /// Start the auto-run hooks in these files.
    AutoRun(Vec<TreePath>),
}

/// Whose vulnerabilities are to be proved.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProofOrder {
    pub ecosystem: Ecosystem,
    /// Its server is tried too.
    pub target: Owner,
    pub dependencies: Vec<PackageId>,
    /// If there are any, only these are tried.
    pub proposals: Option<Vec<ProposedTrial>>,
}

/// Which packages a probe takes.
#[derive(Debug, Serialize, Deserialize)]
pub enum Aim {
    /// The project's own code, then the suspicious packages, the changed ones, the direct ones and the rest.
    All {
        suspicious: Vec<PackageId>,
        changed: Vec<PackageId>,
    },
    One(Owner),
    /// These, each as far as it would be probed among all.
    Only(Vec<Owner>),
}

impl Aim {
    pub fn takes(&self, package: Option<&PackageId>) -> bool {
        match self {
            Self::All { .. } => true,
            Self::One(only) => only.package() == package,
            Self::Only(owners) => owners.iter().any(|owner| owner.package() == package),
        }
    }

    /// Whether it is suspicious, changed or chosen, and so worth the probes that take long.
    pub fn singles_out(&self, owner: &Owner) -> bool {
        match (self, owner.package()) {
            (Self::All { suspicious, changed }, Some(it)) => suspicious.contains(it) || changed.contains(it),
            (Self::All { .. }, None) => false,
            (Self::One(_) | Self::Only(_), package) => self.takes(package),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum IntakeSource {
    /// The host lends files by number. Number 0 is the folder itself.
    Folder { git: Option<GitFolder>, committed_only: bool },
    /// `public_url` is the base of relative submodule addresses.
    Remote { public_url: Option<String> },
    /// Its repository is fetched as a git dependency's is.
    Action(PackageId),
    /// Its bytes follow the order. `wheel` is the name of a package's file that no registry serves.
    Archive { package: Option<PackageId>, wheel: Option<String> },
}

/// The repository that a folder belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
pub struct Provisions {
    /// The host's, in a cell that is shown them. In an image, the hands look for themselves.
    pub toolchains: Option<Toolchains>,
    /// The hosts that the registry decoys claim to belong to.
    pub issuers: Vec<(Ecosystem, Host)>,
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
    /// The policy's download prefixes.
    pub downloads: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromCell {
    Hello {
        version: Untrusted,
        /// The kernel caps and counts all of the cell's memory.
        #[serde(default)]
        memory_is_capped: bool,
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
    /// A hook that starts, for the progress line.
    Hook(Owner),
    Event(Box<Event>),
    Scanned(Box<Scanned>),
    EarlierWork(EarlierWork),
    /// Something other than the package manager is about to run. Nothing that the cell says after this is kept for other
    /// targets.
    ForeignCode,
    Done(Box<Reply>),
}

/// What a cell asks of earlier reviews, or leaves for later ones.
#[derive(Debug, Serialize, Deserialize)]
pub enum EarlierWork {
    /// Asks whether the host has the scan's results for a package with these files.
    IsKnown { id: u32, key: WorkKey },
    /// Stands for the results that the host has said it has.
    Reuse(WorkKey),
    /// The last `count` results are all that a package holds.
    KeepScan { key: WorkKey, count: usize },
    /// Asks for an archive of what a toolchain has compiled. It is answered as a request to the gateway is.
    WantBuild { id: u32, key: WorkKey },
    /// The bytes that were sent before it are such an archive.
    KeepBuild(WorkKey),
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
    /// The hands ask ahead of the package manager, which asks itself if this fails. A failure is then no gap.
    pub is_ahead: bool,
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
    /// The ecosystems that the cell has a toolchain for.
    Provisioned(Vec<Ecosystem>),
    /// The versions of each toolchain, the one on `PATH` first.
    Toolchains(Vec<(Ecosystem, Vec<Untrusted>)>),
    IntakeResult(IntakeResult),
    Surveyed(Survey),
    /// The repository and the revision, if there was one to compare with.
    Compared(Option<Untrusted>),
    Registry(Option<Untrusted>),
    Ran(Box<Ran>),
    /// One for each question, in their order.
    Uses(Vec<UseAnswer>),
    /// The target cannot be taken in.
    Rejected(Rejection, Untrusted),
    /// The hands could not carry the order out.
    Broke(Untrusted),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct IntakeResult {
    pub commit: Option<CommitId>,
    pub files: u32,
    pub reported_gaps: Vec<ReportedGap>,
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
    #[error(
        "its base is not there, as for a closed or conflicting pull request, or in a shallow clone; give --base a branch, tag or commit that exists"
    )]
    UnknownBase,
    #[error("--base has no commit in common with it; if the clone is shallow, fetch more of its history")]
    NoMergeBase,
    #[error("--path and --exclude leave none of its files")]
    NothingSelected,
    #[error("a --path selects none of its files; check the spelling")]
    UnmatchedPath,
    #[error(
        "github.com is not among the policy's git.hosts, or --registries-only is set; allow it, or name a mirror in git.remotes"
    )]
    ForgeNotAllowed,
    #[error("it could not be cloned")]
    Unreachable,
    #[error(
        "its git data is damaged or unsafe, or of a kind that cannot be read: shared, partial, reftable or SHA-256"
    )]
    Damaged,
    #[error("it is not a zip or tar archive; give a folder, an archive, a git URL or a package URL")]
    NotAnArchive,
    #[error("the archive is damaged, cut short or encrypted")]
    BrokenArchive,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ran {
    pub outcome: Outcome,
    pub hooks: u32,
    pub output: Untrusted,
    pub log: Untrusted,
    pub reported_gaps: Vec<ReportedGap>,
    pub notices: Vec<Notice>,
    pub inventory: Option<Inventory>,
    /// The unit's members that the package manager turned out to know.
    pub members: Vec<TreePath>,
    /// Resolved packages with hooks that the build has no use for, such as a crate behind a feature.
    pub unused: Vec<PackageId>,
    /// What the project may declare and the inventory leaves out: its own packages, and the tools that built them.
    pub own_and_tools: Vec<PackageId>,
    /// Hosts that were asked for by code whose use of the network is no finding.
    pub excused_hosts: Vec<Host>,
    /// How many packages or hooks a probe got through, and how many it did not.
    pub probed: u32,
    pub left_out: u32,
    /// Those of the first whose import ended with an error.
    pub failed: Vec<PackageId>,
    /// The turns that a probe has taken to their end, and those that it has left out since they were known to be quiet.
    pub turns: Vec<FinishedTurn>,
    pub carried_turns: Vec<FinishedTurn>,
    /// The packages that have asked for a server in a call, and whose calls are worth repeating with an answer.
    pub askers: Vec<PackageId>,
    pub plug_ins: Vec<PlugIn>,
    pub plug_in_facts: PlugInFacts,
}

/// What a target's files will be compared with, which decides whether their line endings count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fingerprinting {
    /// The bytes are compared as they are.
    Exact,
    /// They are working files, and the other side is a commit of the same repository.
    AgainstCommit,
}

impl Task {
    pub fn step(&self) -> Step {
        match self {
            Self::Step(step) => *step,
            Self::Probe(..) | Self::Prove(_) | Self::AutoRun(_) => Step::Probes,
        }
    }
}
