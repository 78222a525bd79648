//! Follows calls across a tree's files, once each has been read by itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::flow::{Analysis, Code, Ends, File, FileId, FollowedFlow, FoundSign, Gift, Package};
use super::reading::{Reading, static_match};
use super::signs::{self, PlacedSign};
use super::tree::{Standing, Tree};
use super::{flaws, in_threads, recipes, weigh};
use crate::common::ecosystem::{Document, split};
use crate::common::rules::language::Language;
use crate::common::rules::{self, text};
use crate::hands::formats::npm;

/// Neighbouring files use the same modules, so this many share their parsed trees.
pub const STARTS_PER_TURN: usize = 64;

#[derive(Default)]
struct Followed {
    signs: Vec<FoundSign>,
    flows: Vec<FollowedFlow>,
    cut_short: Vec<FileId>,
    gifts: Vec<Gift>,
}

/// Adds to what has been read. Says whether there was time for all of it.
pub fn follow(tree: &Tree, reading: &mut Reading, deadline: Instant) -> Result<bool> {
    let all_ends = reading.code.values().fold(Ends::default(), |all, code| all | code.ends);
    if !all_ends.has_pair() && reading.manifests.is_empty() && !reading.code.values().any(|code| code.takes_input) {
        return Ok(true);
    }
    let package = linked(tree, &reading.code, deadline);
    let imported = package.imported_from(&|path| !weigh::is_aside(tree, path) && !signs::is_tooling(tree, path));
    reading.imported = imported.iter().map(|&file| package.files[file].path.clone()).collect();
    let mut starts: BTreeSet<FileId> = (0..package.files.len()).filter(|&file| package.is_start(file)).collect();
    let (mut started, mut all) = (BTreeSet::new(), Followed::default());
    while !starts.is_empty() && !package.is_late() {
        let gifts = follow_starts(&package, &shipped(tree, reading, &package, &starts), deadline, &mut all)?;
        started.append(&mut starts);
        starts = gifts.iter().flat_map(|gift| package.takers_of(gift)).filter(|it| !started.contains(it)).collect();
    }
    let path_of = |file: FileId| package.files[file].path.clone();
    reading
        .unparsed
        .extend(all.cut_short.iter().map(|&it| format!("{} (not all of its calls were followed)", path_of(it))));
    for FoundSign { sign, subject, file, at } in all.signs {
        reading.signs.push(PlacedSign { sign, path: path_of(file), at, subject });
    }
    add_flows(tree, &package, all.flows, reading);
    let with_input = (0..package.files.len()).filter(|&file| package.takes_input(file)).collect();
    flaws::read(tree, &package, &shipped(tree, reading, &package, &with_input), deadline, reading)?;
    // Only the scan's threads have the stack that a walk needs.
    let manifests = &reading.manifests;
    let (hooks, _) = in_threads(manifests.len(), manifests.len(), deadline, |part: &mut Reading, at| {
        match tree.document(&manifests[at]) {
            Ok(makefile) if recipes::is_makefile(&makefile.path) => recipes::follow(&package, &makefile, part),
            Ok(manifest) => follow_hooks(tree, &package, &manifest, part),
            Err(why) => part.unparsed.push(format!("{} ({why})", manifests[at])),
        }
    })?;
    *reading = hooks.into_iter().fold(std::mem::take(reading), Reading::merged);
    Ok(!package.is_late())
}

/// A tree's files, with what is known of those that hold code.
pub fn linked(tree: &Tree, code: &HashMap<String, Code>, deadline: Instant) -> Arc<Package> {
    let file_of = |path: &String| {
        Some(File {
            path: path.clone(),
            place: tree.place(path)?.into(),
            code: code.get(path).copied(),
            is_incidental: tree.is_incidental(path),
            is_own: tree.is_own(path),
        })
    };
    Arc::new(Package::link(tree.files.iter().filter_map(file_of).collect(), deadline))
}

/// Those of these files that a user of the package runs.
fn shipped(tree: &Tree, reading: &Reading, package: &Package, files: &BTreeSet<FileId>) -> Vec<FileId> {
    let path_of = |file: &FileId| package.files[*file].path.as_str();
    let unused = weigh::unused(tree, reading, files.iter().map(path_of).filter(|path| weigh::is_aside(tree, path)));
    files.iter().copied().filter(|file| !unused.contains(path_of(file))).collect()
}

/// Gives what these files have for their users.
fn follow_starts(
    package: &Arc<Package>,
    starts: &[FileId],
    deadline: Instant,
    all: &mut Followed,
) -> Result<Vec<Gift>> {
    let turns: Vec<&[FileId]> = starts.chunks(STARTS_PER_TURN).collect();
    let (parts, _) = in_threads(turns.len(), turns.len(), deadline, |part: &mut Followed, turn| {
        let mut analysis = Analysis::following(package.clone());
        analysis.follow_files(turns[turn].iter().copied().take_while(|_| !package.is_late()));
        part.signs.extend(analysis.trail.signs);
        part.flows.extend(analysis.trail.flows);
        part.cut_short.extend(analysis.trail.cut_short);
        part.gifts.extend(analysis.trail.gifts);
    })?;
    let mut gifts = Vec::new();
    for part in parts {
        all.signs.extend(part.signs);
        all.flows.extend(part.flows);
        all.cut_short.extend(part.cut_short);
        gifts.extend(part.gifts);
    }
    Ok(gifts)
}

/// A flow is one more match only if the files at its two ends have none of that rule, and it absorbs no earlier one.
fn add_flows(tree: &Tree, package: &Package, mut flows: Vec<FollowedFlow>, reading: &mut Reading) {
    let mut matched: HashSet<(String, String)> = reading
        .static_matches
        .iter()
        .map(|one| (one.rule.text().to_owned(), one.site.file.text().to_owned()))
        .collect();
    let earlier = matched.clone();
    flows.sort_by_key(|one| (one.file != one.sink_file, one.file, one.flow.at));
    for rule in rules::all() {
        for one in flows.iter().filter(|one| rule.flows.contains(&(one.flow.from, one.flow.to))) {
            let [path, sink_path] = [one.file, one.sink_file].map(|file| &package.files[file].path);
            let is_matched = |id: &String, path: &String| matched.contains(&(id.clone(), path.clone()));
            let is_told = is_matched(&rule.id, path) || is_matched(&rule.id, sink_path);
            if is_told || rule.absorbs.iter().any(|id| earlier.contains(&(id.clone(), path.clone()))) {
                continue;
            }
            matched.extend([path, sink_path].map(|path| (rule.id.clone(), path.clone())));
            if let Ok(file) = tree.document(path) {
                reading.static_matches.push(static_match(rule, &file, one.flow.at));
            }
        }
    }
}

/// The commands of a manifest's install hooks.
pub fn hook_commands(tree: &Tree, manifest: &Document) -> Vec<(&'static str, String)> {
    let (folder, name) = split(&manifest.path);
    let is_installed = folder.is_empty() || (tree.standing == Standing::Project && !tree.is_incidental(&manifest.path));
    if name != "package.json" || !is_installed {
        return Vec::new();
    }
    npm::parse(manifest).map(|parsed| npm::hooks(&parsed, tree.is_own(&manifest.path), false)).unwrap_or_default()
}

fn follow_hooks(tree: &Tree, package: &Arc<Package>, manifest: &Document, reading: &mut Reading) {
    let Some(file) = package.at(&manifest.path) else { return };
    for (event, command) in hook_commands(tree, manifest) {
        let mut analysis = Analysis::following(package.clone());
        analysis.follow_script(file, Language::Shell, &command);
        let found = analysis.trail;
        if !found.cut_short.is_empty() {
            reading.unparsed.push(format!("{} (not all of its {event} hook was followed)", manifest.path));
        }
        let spelled = text::search(&command).spelled_signs().into_iter().map(|it| (it.sign, it.spelling));
        for (sign, subject) in found.signs.into_iter().map(|it| (it.sign, it.subject)).chain(spelled) {
            let at = manifest.json_tree().map_or(0, |tree| tree["scripts"][event].at);
            reading.signs.push(PlacedSign { sign, path: manifest.path.clone(), at, subject });
        }
    }
}
