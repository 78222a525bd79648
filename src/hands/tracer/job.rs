//! A command for the tracer to run.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::callers::JarOwners;
use super::journal::Journal;
use super::turns::Turns;
use crate::common::domain::Origin;

#[derive(Clone)]
pub struct Job {
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
    pub label: Label,
    /// The hands want to read its standard output.
    pub answers: bool,
    /// It is a hook that an install can do without, so the review is not incomplete if it never starts.
    pub is_optional: bool,
    pub manner: Manner,
}

/// How a probe is watched otherwise than a build.
#[derive(Clone, Default)]
pub struct Manner {
    /// Its clock is moved ahead.
    pub later: bool,
    /// The wait for its surviving children, where that is shorter than the policy's.
    pub linger: Option<Duration>,
    pub turns: Option<Turns>,
    /// It is given the markers of a proof.
    pub has_markers: bool,
    /// Its JVM has the agent that names the jars on a stack.
    pub jar_owners: Option<JarOwners>,
    /// Its standard input and output, if the hands talk to it.
    pub channel: Option<Arc<UnixStream>>,
    pub journal: Option<Arc<Journal>>,
    /// Its first process plays a CI runner, and is no part of the code under review.
    pub is_under_runner: bool,
}

#[derive(Clone)]
pub enum Label {
    /// Still the package manager, or a helper that it fetches with.
    Manager,
    /// An install or build hook, which must run to its own end.
    Hook(Origin),
    /// Other foreign code.
    Code(Origin),
    /// A compiler, and the proc macro that it is building, if it builds one.
    Compiler(Origin, Option<(String, Origin)>),
}

impl Label {
    pub fn origin(&self) -> &Origin {
        match self {
            Self::Manager => &Origin::Manager,
            Self::Hook(origin) | Self::Code(origin) | Self::Compiler(origin, _) => origin,
        }
    }
}
