//! What a driver gives the probes, so that they can load its packages and start its application.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::DriverContext;
use crate::common::domain::Owner;
use crate::common::wire::PROJECT;
use crate::hands::tracer::{Finished, Job};

/// A program that takes a list of packages in turn.
pub struct Loader<'a> {
    pub program: Program<'a>,
    pub subjects: Vec<Subject>,
}

pub enum Program<'a> {
    Script(Box<Script>),
    /// Compiled packages cannot be loaded, so a program that calls them is generated.
    Harness(&'a dyn Harness),
    /// Its packages are loaded, and not called.
    Importer(Box<Importer>),
}

/// A program whose last argument is a plan. The plan's first line is the path of the markers of turns, and each further
/// line has one subject's entries between tabs.
pub struct Importer {
    pub job: Job,
    /// Loading a package takes long, so where some have changed, only those are loaded.
    pub is_slow: bool,
}

pub struct Script {
    pub interpreter: Job,
    pub main: SourceFile,
    /// The part that finds arguments in a function's own code.
    pub guide: SourceFile,
    /// The part that lists exports, and calls them for a proof.
    pub prover: SourceFile,
}

pub struct SourceFile {
    pub name: &'static str,
    pub text: &'static str,
}

/// A package, or a part of the project itself.
#[derive(Clone)]
pub struct Subject {
    pub owner: Owner,
    /// Files, modules, libraries or Go packages, the main ones first.
    pub entries: Vec<String>,
    pub commands: Vec<String>,
    /// The folder in which its README, examples and tests are looked for.
    pub folder: PathBuf,
}

/// The part of a harness that depends on the language.
pub trait Harness {
    /// Reads a package's source.
    fn interface(&self, subject: &Subject) -> Interface;

    /// The text of a program that links all of these packages and has each of these calls on a line of its own, as
    /// [`Call::line`] writes it.
    fn source(&self, subjects: &[&Subject], calls: &[Call]) -> String;

    /// Builds `program` offline. Errors are in the answer, and start with the source's name and their line.
    fn compile(&self, context: &mut DriverContext, build: &Build) -> Result<Finished>;
}

pub struct Build<'a> {
    pub subjects: &'a [&'a Subject],
    pub source: &'a str,
    pub program: &'a str,
}

/// What a compiled package offers.
#[derive(Default)]
pub struct Interface {
    pub functions: Vec<Function>,
    /// Every function and constant, private ones too.
    pub definitions: Vec<Definition>,
    /// Some of its source was too large to read, or could not be parsed.
    pub is_partial: bool,
}

/// A public function or method, or an expression that makes a value of a public type.
pub struct Function {
    /// As the package's users write it.
    pub path: String,
    /// The harness's expression for it.
    pub code: String,
    /// Its place among the definitions, if it has a body.
    pub definition: Option<usize>,
    /// The type that it is a method of.
    pub receiver: Option<String>,
    /// The type that it makes without needing one already.
    pub makes: Option<String>,
}

pub struct Definition {
    pub name: String,
    pub body: String,
    pub is_constant: bool,
}

/// A function that has a place in a harness.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub number: usize,
    /// Its package's place among those of the program.
    pub subject: usize,
    pub function: &'a Function,
}

impl Call<'_> {
    pub const MARK: &'static str = " // call ";

    /// Marks a line of generated code, so that a compiler's error can be traced to this call.
    pub fn line(&self, code: &str) -> String {
        format!("{code}{}{}\n", Self::MARK, self.number)
    }
}

/// One of the commands that start an application.
pub struct StartScript {
    /// How a gap names it.
    pub name: String,
    pub job: Job,
    /// It only prepares for another, as `prestart` does.
    pub is_preparation: bool,
}

impl StartScript {
    /// A command that is guessed to start a server from a file.
    pub fn of_file(file: &Path, job: Job) -> Self {
        let name = file.strip_prefix(PROJECT).unwrap_or(file).display().to_string();
        Self { name, job, is_preparation: false }
    }
}

impl Job {
    /// Makes all that a compiler prints its answer, of which nothing is cut off.
    pub fn answering_with_errors(mut self) -> Self {
        self.arguments.splice(..0, ["/bin/sh", "-c", r#"exec "$@" 2>&1"#, "sh"].map(String::from));
        self.answers = true;
        self
    }
}
