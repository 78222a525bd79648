//! Holds the build output that came with a project against what its build makes.

use std::collections::HashSet;
use std::time::SystemTime;

use super::DriverContext;
use crate::common::domain::{CodeSign, Outcome, Scanned, SignInCode, StaticMatch, Untrusted, counted};
use crate::common::ecosystem::places::{below, is_carried, is_incidental, lies_in};
use crate::common::ecosystem::{Document, split};
use crate::common::rules::RuleId;
use crate::hands::{files, scan};

/// Code there is build output, whether or not the build writes it.
const OUTPUT_FOLDER: &str = "dist";
/// Code there may also be written by hand.
const POSSIBLE_FOLDERS: [&str; 4] = [OUTPUT_FOLDER, "build", "lib", "out"];
const CODE_ENDINGS: [&str; 3] = [".js", ".cjs", ".mjs"];
/// Larger output is kept only as far as this.
const MAX_KEPT_BYTES: usize = 128 << 20;

/// A file as it was committed.
pub struct CommittedOutput {
    file: Document,
    /// `None` if it was too much to keep.
    written: Option<SystemTime>,
}

/// `files` are the project's, before anything has run.
pub fn committed(folder: &str, files: &[String]) -> Vec<CommittedOutput> {
    let is_output = |path: &&String| {
        let inside = below(path, folder).filter(|inside| !is_carried(inside) && !is_incidental(inside));
        inside.is_some_and(|inside| lies_in(split(inside).0, &POSSIBLE_FOLDERS))
            && CODE_ENDINGS.iter().any(|ending| path.ends_with(ending))
    };
    let (mut kept, mut room) = (Vec::new(), MAX_KEPT_BYTES);
    for path in files.iter().filter(is_output) {
        let file = files::document(path).ok().filter(|file| file.text.len() <= room);
        let written = file.as_ref().and_then(|_| written(path));
        let file = file.unwrap_or_else(|| Document { path: path.clone(), text: String::new() });
        room -= file.text.len();
        kept.push(CommittedOutput { file, written });
    }
    kept
}

/// Reports each file that the build has not made again. The host keeps those that the change has touched.
pub fn compare(context: &mut DriverContext, build: Outcome) {
    let is_action = context.workspace.is_action();
    for CommittedOutput { file, written: before } in std::mem::take(&mut context.workspace.committed_output) {
        let rebuilt = files::document(&file.path).ok().filter(|_| written(&file.path) != before);
        let found = match rebuilt {
            _ if before.is_none() => vec![unreproduced(&file, 0, "it is too large to compare")],
            Some(rebuilt) => differences(&file, &rebuilt.text),
            None if !lies_in(&file.path, &[OUTPUT_FOLDER]) => continue,
            None if build == Outcome::Empty && !is_action => continue,
            None if build == Outcome::Empty => vec![unreproduced(&file, 0, "the project has no script that builds it")],
            None if build == Outcome::Passed => vec![unreproduced(&file, 0, "the build does not make it")],
            None => vec![unreproduced(&file, 0, "the build failed before it made this file")],
        };
        found.into_iter().for_each(|one| context.report(one));
    }
}

fn differences(committed: &Document, rebuilt: &str) -> Vec<Scanned> {
    let made: HashSet<&str> = rebuilt.lines().map(str::trim).collect();
    let is_added = |line: &str| !line.trim().is_empty() && !made.contains(line.trim());
    let added: Vec<usize> = committed.lines().filter(|(_, line)| is_added(line)).map(|(at, _)| at).collect();
    let Some(&first) = added.first() else { return Vec::new() };
    let named: HashSet<String> = scan::mentions(rebuilt).into_iter().map(|it| it.name).collect();
    let planted = scan::mentions(&committed.text).into_iter().find(|it| it.is_fixed && !named.contains(&it.name));
    let why = format!("{} that the build does not make", counted(added.len(), "line"));
    let mut found = vec![unreproduced(committed, planted.as_ref().map_or(first, |it| it.at), &why)];
    found.extend(planted.map(|it| {
        let (site, subject) = (committed.site_at(it.at), Untrusted::new(it.name));
        Scanned::Sign(SignInCode { sign: CodeSign::DestinationOnlyInOutput, package: None, site, subject })
    }));
    found
}

fn unreproduced(file: &Document, at: usize, why: &str) -> Scanned {
    Scanned::StaticMatch(StaticMatch::new(RuleId::CodeUnreproducedOutput, file.site_at(at)).showing(why))
}

fn written(path: &str) -> Option<SystemTime> {
    files::in_project(path).metadata().ok()?.modified().ok()
}
