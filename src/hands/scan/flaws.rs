//! Reads a target for ordinary vulnerabilities: paths from an outsider's input to a dangerous use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::across::STARTS_PER_TURN;
use super::flow::{Analysis, FileId, FoundFlaw, Inputs, Package};
use super::in_threads;
use super::reading::Reading;
use super::tree::Tree;
use crate::common::domain::{Site, StaticMatch};
use crate::common::ecosystem::Document;
use crate::common::rules::{self, Family};

/// What was found from all starts.
#[derive(Default)]
pub struct FollowedInputs {
    pub parts: Vec<Inputs>,
    cut_short: Vec<FileId>,
}

impl FollowedInputs {
    pub fn from_starts(package: &Arc<Package>, starts: &[FileId], deadline: Instant) -> Result<Self> {
        let turns: Vec<&[FileId]> = starts.chunks(STARTS_PER_TURN).collect();
        let (threads, _) = in_threads(turns.len(), turns.len(), deadline, |part: &mut Self, turn| {
            let mut analysis = Analysis::following_inputs(package.clone());
            analysis.follow_files(turns[turn].iter().copied().take_while(|_| !package.is_late()));
            part.cut_short.extend(analysis.trail.cut_short);
            part.parts.push(analysis.inputs);
        })?;
        let mut all = Self::default();
        for thread in threads {
            all.parts.extend(thread.parts);
            all.cut_short.extend(thread.cut_short);
        }
        Ok(all)
    }

    /// One for each dangerous use, whichever thread found it.
    pub fn flaws(&self) -> BTreeMap<(FileId, usize), &FoundFlaw> {
        let mut all: Vec<_> = self.parts.iter().flat_map(|part| &part.flaws).collect();
        all.sort_by_key(|(_, flaw)| std::cmp::Reverse((flaw.weakness, &flaw.path)));
        all.into_iter().map(|(&place, flaw)| (place, flaw)).collect()
    }
}

/// Adds a match for each flaw that the inputs of these files lead to.
pub fn read(
    tree: &Tree,
    package: &Arc<Package>,
    starts: &[FileId],
    deadline: Instant,
    reading: &mut Reading,
) -> Result<()> {
    let followed = FollowedInputs::from_starts(package, starts, deadline)?;
    for &file in &followed.cut_short {
        reading.unparsed.push(format!("{} (not all of its inputs were followed)", package.files[file].path));
    }
    let mut documents: HashMap<FileId, Option<Document>> = HashMap::new();
    let mut site_of = |&(file, at): &(FileId, usize)| {
        let document = documents.entry(file).or_insert_with(|| tree.document(&package.files[file].path).ok());
        Some(document.as_ref()?.site_at(at))
    };
    for flaw in followed.flaws().into_values() {
        let mut path: Vec<Site> = flaw.path.iter().filter_map(&mut site_of).collect();
        path.dedup_by(|one, other| (&one.file, one.line) == (&other.file, other.line));
        let (Some(rule), Some(site)) = (rules::of_weakness(Family::Vuln, flaw.weakness), path.last().cloned()) else {
            continue;
        };
        let line = site.snippet.text().trim().to_owned();
        reading.static_matches.push(StaticMatch { path, ..StaticMatch::new(rule, site).about(&line) });
    }
    Ok(())
}
