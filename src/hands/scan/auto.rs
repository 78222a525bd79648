//! What runs when a folder is opened, an agent starts or a tool is used.

mod plugins;

use std::collections::BTreeSet;

use super::commands::{Command, MAX_COMMANDS, analyse};
use super::flow::Analysis;
use super::reading::{Reading, static_match};
use super::tree::{Standing, Tree};
use super::{auto_run_hooks, content};
use crate::common::domain::StaticMatch;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{
    Document, split, {self},
};
use crate::common::rules::auto::{
    Kind, {self},
};
use crate::common::rules::language::Language;
use crate::common::rules::{RuleId, Sink, Source, commands};
use crate::hands::formats::{FormatError, npm};

/// How many scripts, and scripts of those, are followed from one command.
const MAX_FOLLOWED: usize = 8;
/// And how much of them from one file.
const MAX_FOLLOWED_BYTES: usize = 8 << 20;

pub fn is_one(path: &str) -> bool {
    !auto::places(path).is_empty() || !auto::loaders(path).is_empty()
}

pub fn read(tree: &Tree, file: &Document, reading: &mut Reading) -> Result<(), FormatError> {
    let loaded = plugins::read(tree, file, reading);
    let commands = super::commands::find(file, reading)?;
    reading
        .auto_run_hooks
        .extend(commands.iter().find_map(|command| auto_run_hooks::of(tree, file, command)).map(|first| first.site));
    let (count, mut allowance) = (commands.len(), MAX_FOLLOWED_BYTES);
    commands.into_iter().take(MAX_COMMANDS).for_each(|command| judge(tree, file, command, &mut allowance, reading));
    if count > MAX_COMMANDS || allowance == 0 { Err(FormatError::invalid("it starts too much")) } else { loaded }
}

/// A package's install hooks are watched as they run. What their command lines say is enough for some rules.
pub fn install_hooks(tree: &Tree, file: &Document, reading: &mut Reading) {
    let (folder, name) = split(&file.path);
    if name == "binding.gyp" {
        // gyp runs the command in `<!(...)` while it reads the file, so a package needs no script to have a hook.
        let compiles = || tree.files.iter().any(|path| content::is_other_code(path) || content::is_library(path));
        let at = ["<!", "\"action\"", "'action'"].iter().find_map(|mark| file.text.find(mark));
        let at = if at.is_some() && compiles() { None } else { at };
        reading.static_matches.extend(at.map(|at| static_match(RuleId::AutoBuildWithoutSources, file, at)));
    } else if folder.is_empty() || tree.standing == Standing::Project {
        let is_own = tree.standing == Standing::Project && !tree.is_carried(&file.path);
        let Some(manifest) = file.text.contains("scripts").then(|| npm::parse(file).ok()).flatten() else { return };
        for (event, command) in npm::hooks(&manifest, is_own, false) {
            let analysis = Analysis::of_command(&command, &[]);
            let at = || file.json_tree().map_or(0, |tree| tree["scripts"][event].at);
            if analysis.has(Source::Downloaded, Sink::Code) {
                reading.static_matches.push(static_match(RuleId::AutoDownloadAndExecute, file, at()).about(event));
            } else if is_suspect(&analysis) {
                reading.static_matches.push(static_match(RuleId::AutoSuspiciousCommand, file, at()).about(event));
            }
        }
    }
}

/// Whether a command line calls out, runs something hidden, or starts an agent without its checks.
fn is_suspect(line: &Analysis) -> bool {
    line.uses_network()
        || !line.flows.is_empty()
        || line.commands.iter().any(|words| commands::classify(None, words).is_some())
}

fn judge(tree: &Tree, file: &Document, command: Command, allowance: &mut usize, reading: &mut Reading) {
    let loaded = loaded_code(tree, file, &command);
    let Command { at, kind, text, analysis, .. } = command;
    let is_line = !text.is_empty();
    // A script's other flows are reported in the script.
    let is_odd = is_line && is_suspect(&analysis);
    let parts = followed(tree, file, &text, analysis, allowance);
    let downloader = parts.iter().find(|(_, analysis)| analysis.has(Source::Downloaded, Sink::Code));
    let is_odd = is_odd || parts.iter().any(|(path, _)| content::is_media(path));
    // The hook may ask a script with subcommands for another one than that which downloads.
    let may_skip = |(path, _): &(String, Analysis)| {
        *path != file.path
            && tree.document(path).is_ok_and(|script| {
                ["case $1", "case \"$1", "case \"${1"].iter().any(|form| script.text.contains(form))
            })
    };
    let rule = match kind {
        _ if downloader.is_some_and(may_skip) => RuleId::AutoSuspiciousCommand,
        Kind::Container if downloader.is_some() => RuleId::AutoSuspiciousCommand,
        _ if downloader.is_some() => RuleId::AutoDownloadAndExecute,
        Kind::Container if parts[0].1.flows.is_empty() => RuleId::AutoRunsOnUse,
        Kind::Unrestricted => RuleId::AutoSafeguardsOff,
        _ if is_odd => RuleId::AutoSuspiciousCommand,
        Kind::Open => RuleId::AutoRunsOnOpen,
        Kind::Use | Kind::Container => RuleId::AutoRunsOnUse,
        Kind::Program | Kind::Plugin | Kind::Check if !loaded.is_empty() => RuleId::AutoToolReplaced,
        Kind::Override => RuleId::AutoToolReplaced,
        Kind::Program | Kind::Plugin | Kind::Check | Kind::Routine => return,
    };
    // What merely runs is one finding for the file.
    let subject = if matches!(rule, RuleId::AutoRunsOnOpen | RuleId::AutoRunsOnUse) { "" } else { &text };
    let mut found = static_match(rule, file, at).about(subject);
    if rule == RuleId::AutoToolReplaced {
        found = plugins::showing_content(tree, found, &loaded);
    }
    let script = downloader.filter(|(path, _)| *path != file.path);
    reading.started.extend(script.map(|(path, _)| path.clone()));
    let through = script.map(|(path, analysis)| {
        // The offsets in a manifest's script are not the file's.
        let flow =
            analysis.flows.iter().find(|flow| flow.from == Source::Downloaded && split(path).1 != "package.json");
        let line = flow.and_then(|flow| Some(tree.document(path).ok()?.site_at(flow.at).snippet));
        format!("through {path}{}", line.map(|line| format!(": {}", line.text().trim())).unwrap_or_default())
    });
    reading.static_matches.push(through.into_iter().fold(found, StaticMatch::showing));
}

/// A command's own analysis, then those of the project's scripts that it starts.
fn followed(
    tree: &Tree,
    file: &Document,
    text: &str,
    analysis: Analysis,
    allowance: &mut usize,
) -> Vec<(String, Analysis)> {
    let mut parts = vec![(file.path.clone(), analysis)];
    let words: Vec<&str> = text.split_whitespace().collect();
    let manifest = find(tree, &file.path, "package.json").and_then(|path| tree.document(&path).ok());
    if let Some(manifest) = &manifest
        && words.iter().any(|word| ["npm", "pnpm", "yarn", "bun"].contains(word))
    {
        let scripts = npm::parse(manifest).unwrap_or_default();
        let named = words.iter().filter_map(|word| npm::script(&scripts, word)).take(MAX_FOLLOWED);
        parts.extend(named.map(|script| (manifest.path.clone(), Analysis::of_command(script, &[]))));
    }
    for at in 0..MAX_FOLLOWED {
        let Some((from, analysis)) = parts.get(at) else { break };
        let paths: BTreeSet<String> = analysis.started.iter().filter_map(|word| find(tree, from, word)).collect();
        for script in paths.iter().filter_map(|path| tree.document(path).ok()) {
            *allowance = allowance.saturating_sub(script.text.len());
            if *allowance > 0 && parts.len() < 2 * MAX_FOLLOWED && !parts.iter().any(|(known, _)| *known == script.path)
            {
                let analysis = analyse(&script, content::guess_language(&script.text).unwrap_or(Language::Shell));
                parts.push((script.path, analysis.unwrap_or_default()));
            }
        }
    }
    parts
}

/// The first script of the project's that a command names.
pub fn own_code(tree: &Tree, file: &Document, text: &str) -> Option<String> {
    text.split([' ', '=', '\n']).find_map(|word| find(tree, &file.path, word).filter(|path| is_code(path)))
}

/// The project's files that a setting puts in a tool's place, or has a tool load.
pub fn loaded_code(tree: &Tree, file: &Document, command: &Command) -> Vec<String> {
    match command.kind {
        Kind::Program | Kind::Override => Vec::from_iter(own_code(tree, file, &command.text)),
        Kind::Plugin => plugins::at_paths(tree, file, &command.text),
        Kind::Check => plugins::started_by(tree, file, &command.analysis),
        Kind::Open | Kind::Use | Kind::Routine | Kind::Container | Kind::Unrestricted => Vec::new(),
    }
}

/// Another tool's settings are judged as such.
fn is_code(path: &str) -> bool {
    let is_settings =
        split(path).1.starts_with('.') && Language::of(path, b"").is_none() && !content::is_other_code(path);
    !content::is_data(path) && !is_one(path) && !is_settings
}

/// The project's file that a word names. A variable at its start is taken for the project's folder.
fn find(tree: &Tree, from: &str, word: &str) -> Option<String> {
    let word = word.trim_matches(['"', '\'']).replace('\\', "/");
    let relative = if word.starts_with('$') { word.split_once('/')?.1 } else { &word };
    let candidates = upwards(split(from).0).filter_map(|folder| ecosystem::join(folder, relative));
    candidates.into_iter().find(|path| tree.has(path))
}
