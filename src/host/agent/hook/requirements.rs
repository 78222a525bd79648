//! Joins the files that `pip install -r` reads into a project of their own, so that only what they list is reviewed.
//!
//! The host only sorts their lines. pip reads the requirements in a cell, and no line becomes part of an answer.

use std::path::Path;

use super::installers::{Installer, Meaning};
use super::project::small_text;
use crate::common::domain::Ecosystem;
use crate::host::agent::packages::{self, Operand};
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::ProjectFiles;

const MAX_FILES: usize = 64;

#[derive(Default)]
pub struct Requirements {
    wanted: String,
    constraints: String,
    /// Paths within the working folder.
    pub local: Vec<String>,
    pub registries: Vec<String>,
    files: usize,
}

impl Requirements {
    /// `folder` is the command's, and is canonical.
    pub fn read(folder: &Path, lists: &[&str], constraints: &[&str]) -> Result<Self, Problem> {
        let mut all = Self::default();
        for (names, is_constraint) in [(lists, false), (constraints, true)] {
            for name in names {
                let path = folder.join(name);
                // The agent may name a file anywhere, but a link came with the project.
                let within = if path.is_symlink() {
                    Some(folder.to_owned())
                } else {
                    path.parent().and_then(|it| it.canonicalize().ok())
                };
                let within = within.ok_or(Problem::NotThereYet)?;
                let top = if within.starts_with(folder) { folder } else { &within };
                all.include(&path, is_constraint, top, folder)?;
            }
        }
        Ok(all)
    }

    /// `None` if they list nothing from a registry or an address.
    pub fn project(&self) -> Option<ProjectFiles> {
        match (self.wanted.as_str(), self.constraints.as_str()) {
            ("", _) => None,
            (wanted, "") => Some(vec![("requirements.txt", wanted.into())]),
            (wanted, constraints) => {
                Some(vec![("requirements.txt", format!("-c pins.txt\n{wanted}")), ("pins.txt", constraints.into())])
            }
        }
    }

    fn include(&mut self, path: &Path, is_constraint: bool, top: &Path, folder: &Path) -> Result<(), Problem> {
        let path = path.canonicalize().map_err(|_| Problem::NotThereYet)?;
        self.files += 1;
        // A list must not bring a file such as `.env` or `.git/config` into a cell.
        let is_hidden = |inner: &Path| inner.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let is_named = self.files == 1 || path.strip_prefix(top).is_ok_and(|inner| !is_hidden(inner));
        let is_allowed = self.files <= MAX_FILES && path.starts_with(top) && is_named;
        let text = if is_allowed { small_text(&path) } else { None }.ok_or(Problem::List)?;
        for line in text.replace("\r\n", "\n").replace("\\\n", "").lines() {
            let line = line.split(" #").next().unwrap_or_default().trim();
            if line.contains("${") && !line.starts_with('#') {
                return Err(Problem::Computed);
            }
            match option(line) {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((meaning @ (Meaning::List | Meaning::Constraints), name)) => {
                    self.include(
                        &path.with_file_name(name),
                        is_constraint || meaning == Meaning::Constraints,
                        top,
                        folder,
                    )?;
                }
                Some((Meaning::Registry, addresses)) => {
                    let words = addresses.split_whitespace().filter(|word| !word.starts_with('-'));
                    self.registries.extend(words.map(String::from));
                }
                Some((Meaning::Editable, operand)) => self.requirement(operand, line, is_constraint, folder)?,
                _ => self.requirement(line, line, is_constraint, folder)?,
            }
        }
        Ok(())
    }

    fn requirement(&mut self, operand: &str, line: &str, is_constraint: bool, folder: &Path) -> Result<(), Problem> {
        let operand = operand.split([';', '#']).next().unwrap_or_default();
        match packages::of(Ecosystem::Pypi).filter(|_| !operand.starts_with('-')).map(|dialect| dialect.read(operand)) {
            Some(Ok(Operand::Path(path)))
                if folder.join(&path).canonicalize().is_ok_and(|it| it.starts_with(folder)) =>
            {
                self.local.push(path);
            }
            Some(Ok(Operand::Path(_))) => return Err(Problem::List),
            _ if is_constraint => self.constraints += &format!("{line}\n"),
            _ => self.wanted += &format!("{line}\n"),
        }
        Ok(())
    }
}

/// The option that a line starts with, and the rest of the line.
fn option(line: &str) -> Option<(Meaning, &str)> {
    let end = if line.starts_with("--") { line.find([' ', '\t', '=']).unwrap_or(line.len()) } else { 2 };
    let (name, rest) = line.split_at_checked(end).filter(|(name, _)| name.starts_with('-'))?;
    Some((Installer::named("pip")?.meaning(name)?, rest.trim_start_matches('=').trim()))
}
