//! What a driver gives the probes, so that they can load its packages.

use crate::common::domain::Owner;
use crate::hands::tracer::Job;

/// A script that takes a list of packages in turn, and the interpreter that runs it.
pub struct Loader {
    pub interpreter: Job,
    /// Its name and its text.
    pub script: (&'static str, &'static str),
    pub subjects: Vec<Subject>,
}

/// A package, or a part of the project itself.
#[derive(Clone)]
pub struct Subject {
    pub owner: Owner,
    /// Files or modules, the main ones first.
    pub entries: Vec<String>,
    pub commands: Vec<String>,
}
