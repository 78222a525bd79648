//! The distributions of a Python project that an agent may start.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::wheel::Wheel;
use super::{ENVIRONMENT, Pip};
use crate::common::domain::Owner;
use crate::hands::drive::DriverContext;
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::files;

/// An installed wheel.
pub struct Distribution {
    owner: Owner,
    name: String,
    requires: Vec<String>,
    /// Its `.dist-info` folder.
    records: PathBuf,
    code: Vec<PathBuf>,
}

impl Distribution {
    /// `stem` is the name of its `.dist-info` folder without that ending.
    pub fn of(wheel: &Wheel, site: &Path, stem: &str) -> Self {
        let outermost: HashSet<&str> = wheel.files.iter().filter_map(|file| file.split('/').next()).collect();
        let mut code = Vec::from_iter(outermost.into_iter().map(|name| site.join(name)));
        code.sort();
        Self {
            owner: if wheel.is_project { Owner::Project } else { Owner::Package(wheel.id.clone()) },
            name: wheel.id.name.to_string(),
            requires: wheel.requires.clone(),
            records: site.join(format!("{stem}.dist-info")),
            code,
        }
    }

    fn candidate(&self, pip: &Pip, context: &DriverContext) -> Candidate {
        let read = |name: &str| files::text(&self.records.join(name)).unwrap_or_default();
        let (metadata, entry_points) = (read("METADATA"), read("entry_points.txt"));
        let field =
            |name: &str| metadata.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
        let section = entry_points.lines().skip_while(|line| line.trim() != "[console_scripts]").skip(1);
        let names = section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
        let command = |(name, _): (&str, &str)| pip.python(context, &[&format!("{ENVIRONMENT}/bin/{}", name.trim())]);
        Candidate {
            owner: self.owner.clone(),
            name: self.name.clone(),
            summary: field("Summary: "),
            keywords: vec![field("Keywords: ")],
            needs: self.requires.clone(),
            folder: self.records.clone(),
            code: if self.owner == Owner::Project { vec![context.workspace.path("")] } else { self.code.clone() },
            commands: names.map(command).collect(),
            interpreter: Some((pip.python(context, &[]), &["py"])),
        }
    }
}

pub fn possible_servers(pip: &Pip, context: &DriverContext) -> Vec<Candidate> {
    let mut candidates =
        Vec::from_iter(pip.distributions.iter().map(|distribution| distribution.candidate(pip, context)));
    // A project with only a list of requirements is no distribution.
    if !candidates.iter().any(|candidate| candidate.owner == Owner::Project) {
        candidates.push(Candidate {
            interpreter: Some((pip.python(context, &[]), &["py"])),
            ..Candidate::of_project(context)
        });
    }
    candidates
}
