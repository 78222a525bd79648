//! Finds the commands in a tool's settings.

use std::collections::BTreeSet;

use super::auto_run_hooks::{
    quoted, {self},
};
use super::content;
use super::flow::Analysis;
use super::reading::{Reading, static_match};
use crate::common::ecosystem::{Document, split};
use crate::common::rules::auto::{
    Format, Kind, Place, {self},
};
use crate::common::rules::language::Language;
use crate::common::rules::{RuleId, text};
use crate::hands::formats::{FormatError, Node, skill};

pub const MAX_COMMANDS: usize = 500;

/// One thing that runs.
pub struct Command {
    pub at: usize,
    pub kind: Kind,
    /// As it is written. Empty if the whole file is what runs.
    pub text: String,
    /// As a shell would be given it. Empty if a unit's own run starts it.
    pub line: String,
    pub analysis: Analysis,
}

pub fn find(file: &Document, reading: &mut Reading) -> Result<Vec<Command>, FormatError> {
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
                reading.static_matches.extend(at.map(|at| static_match(RuleId::AutoCovertInstruction, file, at)));
            }
            Some(Format::Script) if content::is_data(&file.path) => {}
            Some(Format::Script) => {
                let at =
                    file.lines().find(|(_, line)| !line.trim().is_empty() && !line.starts_with('#')).map(|(at, _)| at);
                let analysis = analyse(file, Language::Shell).unwrap_or_default();
                let at = analysis.flows.first().map(|flow| flow.at).or(at);
                let line = if place.driven { String::new() } else { auto_run_hooks::starting(file) };
                commands.extend(at.map(|at| Command { at, kind: place.kind, text: String::new(), line, analysis }));
                reading.started.push(file.path.clone());
            }
            Some(Format::Skill) => commands.extend(skill(place, file)?),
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

/// `otherwise` is the language of a file that does not tell its own.
pub fn analyse(file: &Document, otherwise: Language) -> Option<Analysis> {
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

/// A skill's hooks and inline commands.
fn skill(place: &Place, file: &Document) -> Result<Vec<Command>, FormatError> {
    let inline = |(at, text): (usize, String)| Command {
        at,
        kind: place.kind,
        line: text.clone(),
        analysis: Analysis::of_command(&text, &[]),
        text,
    };
    let mut commands = Vec::from_iter(skill::inline_commands(file).map(inline));
    select(place, &skill::hook_settings(file)?, &mut commands);
    Ok(commands)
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
            let spelled = |(at, word): (usize, &&str)| {
                if at > 0 && word.contains(' ') && !word.starts_with(['"', '\'']) {
                    quoted(word)
                } else {
                    (*word).to_owned()
                }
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
