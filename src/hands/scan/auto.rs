//! What runs when a folder is opened, an agent starts or a tool is used.

use std::collections::BTreeSet;

use super::content;
use super::file::{Reading, sighting};
use super::flow::Analysis;
use super::tree::{Standing, Tree};
use super::triggers::{self, quoted};
use crate::ecosystem::places::upwards;
use crate::ecosystem::{self, Document, Node, npm, split};
use crate::rules::auto::{self, Format, Kind, Place};
use crate::rules::language::Language;
use crate::rules::{Sink, Source, commands, text};

/// How many scripts, and scripts of those, are followed from one command.
const MAX_FOLLOWED: usize = 8;
/// And how much of them from one file.
const MAX_FOLLOWED_BYTES: usize = 8 << 20;
const MAX_COMMANDS: usize = 500;

/// One thing that runs.
pub struct Command {
    pub at: usize,
    pub kind: Kind,
    /// As it is written. Empty if the whole file is what runs.
    pub text: String,
    /// As a shell would be given it. Empty if a unit's own run starts it.
    pub line: String,
    analysis: Analysis,
}

pub fn is_one(path: &str) -> bool {
    !auto::places(path).is_empty()
}

pub fn read(tree: &Tree, file: &Document, reading: &mut Reading) -> Result<(), String> {
    let commands = commands(file, reading)?;
    reading
        .triggers
        .extend(commands.iter().find_map(|command| triggers::of(tree, file, command)).map(|first| first.site));
    let (count, mut allowance) = (commands.len(), MAX_FOLLOWED_BYTES);
    commands.into_iter().take(MAX_COMMANDS).for_each(|command| judge(tree, file, command, &mut allowance, reading));
    if count > MAX_COMMANDS || allowance == 0 { Err("it starts too much".into()) } else { Ok(()) }
}

pub fn commands(file: &Document, reading: &mut Reading) -> Result<Vec<Command>, String> {
    let mut commands = Vec::new();
    for place in auto::places(&file.path) {
        match place.format {
            Some(Format::Prose) => {
                let is_forbidden = |at: usize| {
                    let near = &file.text[file.text.floor_char_boundary(at.saturating_sub(120))..at];
                    let line = near.rsplit('\n').next().unwrap_or(near).to_ascii_lowercase();
                    ["never ", " not ", "don't "].iter().any(|word| line.contains(word))
                };
                let at = place
                    .matching
                    .as_ref()
                    .and_then(|pattern| pattern.starts(&file.text).find(|&at| !is_forbidden(at)));
                reading.sightings.extend(at.map(|at| sighting("auto/covert-instruction", file, at)));
            }
            Some(Format::Script) if content::is_data(&file.path) => {}
            Some(Format::Script) => {
                let at =
                    file.lines().find(|(_, line)| !line.trim().is_empty() && !line.starts_with('#')).map(|(at, _)| at);
                let analysis = analyse(file, Language::Shell).unwrap_or_default();
                let at = analysis.flows.first().map(|flow| flow.at).or(at);
                let line = if place.driven { String::new() } else { triggers::starting(file) };
                commands.extend(at.map(|at| Command { at, kind: place.kind, text: String::new(), line, analysis }));
                reading.started.push(file.path.clone());
            }
            Some(Format::Tasks) => commands.extend(tasks(&file.json_tree()?)),
            Some(Format::Toml) => select(place, &file.toml_tree()?, &mut commands),
            Some(Format::Ini) => select(place, &file.ini_tree(), &mut commands),
            // The survey names a broken manifest.
            None if split(&file.path).1 == "package.json" => {
                select(place, &file.tree().unwrap_or_default(), &mut commands)
            }
            None => select(place, &file.tree().or_else(|why| file.yaml_tree().map_err(|_| why))?, &mut commands),
        }
    }
    // A value that two places select is the first one's.
    let mut seen = BTreeSet::new();
    commands.retain(|command| seen.insert((command.at, command.text.clone())));
    Ok(commands)
}

/// A package's install hooks are watched as they run. What their command lines say is enough for some rules.
pub fn install_hooks(tree: &Tree, file: &Document, reading: &mut Reading) {
    let (folder, name) = split(&file.path);
    if name == "binding.gyp" {
        // gyp runs the command in `<!(...)` while it reads the file, so a package needs no script to have a hook.
        let compiles = || tree.files.iter().any(|path| content::is_other_code(path) || content::is_library(path));
        let at = ["<!", "\"action\"", "'action'"].iter().find_map(|mark| file.text.find(mark)).filter(|_| !compiles());
        reading.sightings.extend(at.map(|at| sighting("auto/build-without-sources", file, at)));
    } else if folder.is_empty() || tree.standing == Standing::Project {
        let is_own = tree.standing == Standing::Project && !tree.is_carried(&file.path);
        let Some(manifest) = file.text.contains("scripts").then(|| npm::parse(file).ok()).flatten() else { return };
        for (event, command) in npm::hooks(&manifest, is_own, false) {
            let analysis = Analysis::of_command(&command, &[]);
            let at = || file.json_tree().map_or(0, |tree| tree["scripts"][event].at);
            if analysis.has(Source::Downloaded, Sink::Code) {
                reading.sightings.push(sighting("auto/download-and-execute", file, at()).about(event));
            } else if is_suspect(&analysis) {
                reading.sightings.push(sighting("auto/suspicious-command", file, at()).about(event));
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

/// `otherwise` is the language of a file that does not tell its own.
fn analyse(file: &Document, otherwise: Language) -> Option<Analysis> {
    match Language::of(&file.path, file.text.as_bytes()).unwrap_or(otherwise) {
        // Even a harmless one may start another.
        Language::Shell => Some(Analysis::of_command(&file.text, &[])),
        language => Analysis::of_file(language, &file.text, text::search(&file.text).may_name_credentials()),
    }
}

fn select(place: &Place, tree: &Node, commands: &mut Vec<Command>) {
    for path in place.paths() {
        let mut found = Vec::new();
        descend(tree, tree, &path, &mut found);
        for (outer, value) in found {
            // A table holds commands that run side by side, unless it is one command in parts.
            let is_table = value.entries().next().is_some() && !value.has("path");
            for value in if is_table { value.children().collect() } else { vec![value] } {
                let arguments = if std::ptr::eq(value, &outer["command"]) { outer["args"].texts() } else { Vec::new() };
                let words = [value.texts(), arguments].concat();
                let text = words.join(" ");
                if text.is_empty() || place.matching.as_ref().is_some_and(|pattern| !pattern.is_match(&text)) {
                    continue;
                }
                let analysis = match (place.language.as_deref(), &words[..]) {
                    (Some(interpreter), _) => Analysis::of_words(&[interpreter, "-c", &text]),
                    (None, [line]) => Analysis::of_command(line, &[]),
                    // Arguments that lack their program are most likely a shell's.
                    (None, [first, ..]) if first.starts_with('-') => {
                        Analysis::of_words(&[&["sh"], &words[..]].concat())
                    }
                    (None, _) => Analysis::of_words(&words),
                };
                let line = match (place.language.as_deref(), &words[..]) {
                    _ if place.driven => String::new(),
                    (Some(_), _) => format!("python3 -c {}", quoted(&text)),
                    (None, [line]) => (*line).to_owned(),
                    (None, _) => {
                        let shell = words.first().filter(|first| first.starts_with('-')).map(|_| "sh".to_owned());
                        shell.into_iter().chain(words.iter().map(|word| quoted(word))).collect::<Vec<_>>().join(" ")
                    }
                };
                commands.push(Command { at: value.at, kind: place.kind, text, line, analysis });
            }
        }
    }
}

/// Each value at a path, with the table that holds it.
fn descend<'a>(outer: &'a Node, node: &'a Node, path: &[String], found: &mut Vec<(&'a Node, &'a Node)>) {
    let Some((part, rest)) = path.split_first() else { return found.push((outer, node)) };
    let matches = |key: &str| {
        part.split_once('*')
            .map_or(key.eq_ignore_ascii_case(part), |(head, tail)| key.starts_with(head) && key.ends_with(tail))
    };
    match &**part {
        "**" => node.all().into_iter().for_each(|inner| descend(node, inner, rest, found)),
        "*" => node.children().for_each(|inner| descend(node, inner, rest, found)),
        _ => node.entries().filter(|(key, _)| matches(key)).for_each(|(_, inner)| descend(node, inner, rest, found)),
    }
}

/// The tasks that run when the folder opens, and those that they depend on.
fn tasks(file: &Node) -> Vec<Command> {
    let list = if file["tasks"].has("tasks") { &file["tasks"] } else { file };
    let all = list["tasks"].items();
    let on_open = |task: &&Node| task["runOptions"]["runOn"].text().eq_ignore_ascii_case("folderOpen");
    let mut reached: Vec<&Node> = all.iter().filter(on_open).take(MAX_COMMANDS + 1).collect();
    let mut commands = Vec::new();
    for at in 0..=MAX_COMMANDS {
        let Some(&task) = reached.get(at) else { break };
        let needed = task["dependsOn"].texts();
        let is_new = |other: &&Node| {
            needed.contains(&other["label"].text()) && !reached.iter().any(|known| std::ptr::eq(*known, *other))
        };
        reached.extend(all.iter().filter(is_new).collect::<Vec<_>>());
        for variant in
            [task, &task["linux"], &task["osx"], &task["windows"]].into_iter().filter(|variant| !variant.is_null())
        {
            let part =
                |key: &str| [variant, task, list].into_iter().map(|holder| &holder[key]).find(|part| !part.is_null());
            let words: Vec<&str> = match part("script") {
                Some(script) => vec!["npm", "run", script.text()],
                None => ["command", "args"].into_iter().filter_map(part).flat_map(Node::texts).collect(),
            };
            // As the editor does, a shell gets an argument with spaces in quotes.
            let spelled =
                |(at, word): (usize, &&str)| match at > 0 && word.contains(' ') && !word.starts_with(['"', '\'']) {
                    true => quoted(word),
                    false => (*word).to_owned(),
                };
            let text = words.iter().enumerate().map(spelled).collect::<Vec<_>>().join(" ");
            if !text.is_empty() || (std::ptr::eq(variant, task) && needed.is_empty()) {
                let (at, analysis) =
                    (part("command").map_or(task.at, |command| command.at), Analysis::of_command(&text, &[]));
                let line = match part("options").map_or("", |options| options["cwd"].text()) {
                    _ if text.is_empty() => String::new(),
                    "" => text.clone(),
                    folder => format!("cd {}; {text}", quoted(folder)),
                };
                commands.push(Command { at, kind: Kind::Open, text, line, analysis });
            }
        }
    }
    commands
}

fn judge(tree: &Tree, file: &Document, command: Command, allowance: &mut usize, reading: &mut Reading) {
    let Command { at, kind, text, analysis, .. } = command;
    let is_line = !text.is_empty();
    let names_own_code = own_code(tree, file, &text).is_some();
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
        _ if downloader.is_some_and(may_skip) => "auto/suspicious-command",
        Kind::Container if downloader.is_some() => "auto/suspicious-command",
        _ if downloader.is_some() => "auto/download-and-execute",
        Kind::Container if parts[0].1.flows.is_empty() => "auto/runs-on-use",
        Kind::Unrestricted => "auto/safeguards-off",
        _ if is_odd => "auto/suspicious-command",
        Kind::Open => "auto/runs-on-open",
        Kind::Use | Kind::Container => "auto/runs-on-use",
        Kind::Program if names_own_code => "auto/tool-replaced",
        Kind::Override => "auto/tool-replaced",
        Kind::Program | Kind::Routine => return,
    };
    // What merely runs is one finding for the file.
    let subject = if rule.starts_with("auto/runs-on") { "" } else { &text };
    let found = sighting(rule, file, at).about(subject);
    let script = downloader.map(|(path, _)| path).filter(|path| **path != file.path);
    reading.started.extend(script.cloned());
    reading.sightings.push(script.into_iter().fold(found, |found, path| found.showing(format!("through {path}"))));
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
    for manifest in manifest.iter().filter(|_| words.iter().any(|word| ["npm", "pnpm", "yarn", "bun"].contains(word))) {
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
    let is_code = |path: &String| !content::is_data(path) && !is_one(path) && !split(path).1.starts_with('.');
    text.split([' ', '=', '\n']).find_map(|word| find(tree, &file.path, word).filter(is_code))
}

/// The project's file that a word names. A variable at its start is taken for the project's folder.
fn find(tree: &Tree, from: &str, word: &str) -> Option<String> {
    let word = word.trim_matches(['"', '\'']).replace('\\', "/");
    let relative = if word.starts_with('$') { word.split_once('/')?.1 } else { &word };
    let candidates = upwards(split(from).0).filter_map(|folder| ecosystem::join(folder, relative));
    candidates.into_iter().find(|path| tree.has(path))
}
