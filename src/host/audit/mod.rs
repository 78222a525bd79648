//! `audit.jsonl`: what was asked, planned, allowed, run and seen, written as it happens.
//! Each entry holds the hash of the line before it.

mod outputs;
mod reader;
mod rules;

use std::fs::File;
use std::io::{
    Write, {self},
};
use std::path::Path;
use std::sync::Mutex;

pub use outputs::{OutputDigest, OutputDigests};
pub use reader::{Access, Reader};
pub use rules::rules_sha256;
use serde::Serialize;

use crate::common::domain::{
    Action, Approval, Backend, CarriedOver, Event, Fact, FailOn, GapReason, Image, Limits, Outcome, Selection,
    StaticMatch, Step, Untrusted, Verdict, Waiver, inert_json, lock, sha256_hex,
};

/// The version of the log's format that this release writes.
const FORMAT: u32 = 1;
pub const FILE: &str = "audit.jsonl";

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Entry<'a> {
    Request {
        tool_version: &'a str,
        by: &'a Untrusted,
        target: &'a Untrusted,
        revision: Option<&'a str>,
        base: Option<&'a str>,
        against: Option<Untrusted>,
        fail_on: FailOn,
        required: &'a [Step],
        registries_only: bool,
        static_only: bool,
        public_only: bool,
        selection: &'a Selection,
        policy_sha256: Option<&'a str>,
        rules_sha256: &'a str,
        limits: &'a Limits,
        /// The branch whose policy the Action reviews under.
        #[serde(skip_serializing_if = "Option::is_none")]
        branch: Option<&'a str>,
        /// The entry of a fleet's list that it is for.
        #[serde(skip_serializing_if = "Option::is_none")]
        listed_as: Option<&'a str>,
        /// The head of the earlier review's log that was in the folder.
        #[serde(skip_serializing_if = "Option::is_none")]
        replaces: Option<&'a str>,
    },
    Cell {
        cell: u32,
        backend: Backend,
        #[serde(skip_serializing_if = "Option::is_none")]
        image: Option<&'a Image>,
        purpose: &'a str,
        start_microseconds: u128,
    },
    /// The cluster took a cell away.
    CellLost {
        cell: u32,
        how: &'a str,
    },
    Plan {
        action: Action,
    },
    Decision {
        action: Action,
        allowed: bool,
        gateway_open: bool,
        reason: &'a str,
    },
    Command {
        cell: u32,
        arguments: &'a [Untrusted],
    },
    Exit {
        cell: u32,
        outcome: Outcome,
    },
    Gateway {
        cell: u32,
        url: &'a Untrusted,
        status: Option<u16>,
        bytes: u64,
        problem: Option<&'a str>,
    },
    Event {
        cell: u32,
        event: &'a Event,
    },
    #[serde(rename = "sighting")]
    StaticMatch {
        cell: u32,
        #[serde(rename = "sighting")]
        static_match: &'a StaticMatch,
    },
    /// A unit took over some work of earlier reviews.
    CarriedOver {
        manifest: &'a Untrusted,
        work: &'a CarriedOver,
    },
    /// A unit of the base was not fetched, since an earlier review had recorded its packages.
    BaseCarriedOver {
        manifest: &'a Untrusted,
    },
    /// The host asked a registry or an advisory database about some packages.
    LookUp {
        step: Step,
        packages: usize,
        answered: usize,
    },
    /// One request to a model. What it was sent follows from the facts or from the code, and its prose is not kept here.
    Model {
        schema: &'a str,
        request_sha256: &'a str,
        input_tokens: u64,
        output_tokens: u64,
        problem: Option<GapReason>,
    },
    Result {
        fact: Fact,
    },
    Waiver {
        waiver: &'a Waiver,
    },
    Approval {
        action: &'a str,
        approval: &'a Approval,
    },
    /// One request that changes something on a forge.
    Publication {
        by: &'a Untrusted,
        method: &'a str,
        url: &'a str,
        body_sha256: &'a str,
        problem: Option<&'a str>,
    },
    Failure {
        error: &'a str,
    },
    Verdict {
        verdict: Verdict,
        findings: usize,
        gaps: usize,
        outputs: &'a OutputDigests,
    },
}

#[derive(Serialize)]
struct Line<'a> {
    format_version: u32,
    sequence: u64,
    time: String,
    previous: &'a str,
    side: &'static str,
    #[serde(flatten)]
    entry: Entry<'a>,
}

pub struct Audit(Mutex<Chain>);

type OnHead = Box<dyn Fn(&str) -> io::Result<()> + Send>;

struct Chain {
    file: File,
    sequence: u64,
    cells: u32,
    head: String,
    on_head: OnHead,
    failure: Option<io::Error>,
}

impl Audit {
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self(Mutex::new(Chain::new(File::create_new(folder.join(FILE))?))))
    }

    /// Goes on with a log that was opened for appending, and has been read to its end. `on_head` is called after each
    /// new entry.
    pub fn resume(log: Reader, on_head: impl Fn(&str) -> io::Result<()> + Send + 'static) -> Self {
        let (sequence, head) = (log.count, log.head.clone());
        Self(Mutex::new(Chain { sequence, head, on_head: Box::new(on_head), ..Chain::new(log.into_file()) }))
    }

    /// The number that the next cell goes by in the log.
    pub fn next_cell(&self) -> u32 {
        let mut chain = lock(&self.0);
        chain.cells += 1;
        chain.cells
    }

    /// Appends an entry. A failed write is remembered, and [`Self::head`] reports it.
    pub fn record(&self, entry: Entry<'_>) {
        let mut chain = lock(&self.0);
        if let Err(error) = chain.append(entry) {
            chain.failure.get_or_insert(error);
        }
    }

    /// The hash of the last entry.
    pub fn head(&self) -> io::Result<String> {
        let mut chain = lock(&self.0);
        chain.failure.take().map_or_else(|| Ok(chain.head.clone()), Err)
    }
}

impl Chain {
    fn new(file: File) -> Self {
        Self { file, sequence: 0, cells: 0, head: String::new(), on_head: Box::new(|_| Ok(())), failure: None }
    }

    fn append(&mut self, entry: Entry<'_>) -> io::Result<()> {
        let from_cell = matches!(
            entry,
            Entry::Command { .. } | Entry::Exit { .. } | Entry::Event { .. } | Entry::StaticMatch { .. }
        );
        let line = inert_json(&serde_json::to_string(&Line {
            format_version: FORMAT,
            sequence: self.sequence,
            time: jiff::Timestamp::now().to_string(),
            previous: &self.head,
            side: if from_cell { "cell" } else { "host" },
            entry,
        })?);
        tracing::debug!("{line}");
        self.head = sha256_hex(line.as_bytes());
        self.sequence += 1;
        self.file.write_all((line + "\n").as_bytes())?;
        (self.on_head)(&self.head)
    }
}

/// The name of this process's user.
pub fn login() -> String {
    let id = nix::unistd::getuid();
    nix::unistd::User::from_uid(id).ok().flatten().map_or_else(|| format!("user {id}"), |user| user.name)
}
