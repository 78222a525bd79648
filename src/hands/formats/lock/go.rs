//! `go.mod`, which since Go 1.17 pins every module of the build, and `go.work`, which overrules it. `go.sum` also lists
//! versions that are not used.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Entry;
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats::{FormatError, ReadFile, Unparsed};

/// What a `go.mod` or a `go.work` says. The two share their syntax.
#[derive(Default)]
struct Directives {
    module: Option<String>,
    required: Vec<Entry>,
    replacements: Replacements,
    /// The folders of a workspace's members.
    used: Vec<String>,
}

/// Under the module's path and its version, which is empty where every version is replaced.
#[derive(Default)]
struct Replacements(HashMap<(String, String), Replacement>);

#[derive(Clone)]
struct Replacement {
    name: String,
    /// `None` means that the name is a folder.
    version: Option<String>,
    at: usize,
}

/// The entries of each `go.mod` that is a member of a workspace, by its path.
pub fn read_workspaces(files: &[&str], read: ReadFile, unparsed: Unparsed) -> HashMap<String, Vec<Entry>> {
    let paths: Vec<&str> = files.iter().copied().filter(|path| split(path).1 == "go.work").collect();
    let tops: HashSet<&str> = paths.iter().map(|path| split(path).0).collect();
    let mut all = HashMap::new();
    for path in paths {
        let work = match read(path).and_then(|file| parse(&file)) {
            Ok(work) => work,
            Err(why) => {
                unparsed(path, why);
                continue;
            }
        };
        let top = split(path).0;
        let member = |folder: &String| {
            let path = join(&join(top, folder)?, "go.mod")?;
            let directives = read_module(&read(&path).ok()?).ok()?;
            Some((path, directives))
        };
        let members = work.used.iter().collect::<BTreeSet<_>>().into_iter().filter_map(member);
        // go obeys only the nearest `go.work` at or above the folder that it runs in.
        let obeys = |path: &str| upwards(split(path).0).find(|folder| tops.contains(folder)) == Some(top);
        all.extend(resolve(&work, members.collect()).into_iter().filter(|(path, _)| obeys(path)));
    }
    all
}

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let Directives { mut required, replacements, .. } = read_module(file)?;
    for entry in &mut required {
        if let Some(replacement) = replacements.find(entry) {
            replacement.apply(entry);
            entry.at = replacement.at;
        }
    }
    Ok(required)
}

fn read_module(file: &Document) -> Result<Directives, FormatError> {
    let directives = parse(file)?;
    if directives.module.is_none() {
        return Err(FormatError::invalid("it names no module"));
    }
    Ok(directives)
}

fn parse(file: &Document) -> Result<Directives, FormatError> {
    let (mut found, mut block) = (Directives::default(), None);
    for (number, (at, line)) in (1..).zip(file.lines()) {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.replace('(', " ( ").replace("=>", " => ");
        let words: Vec<String> = block.iter().cloned().chain(words(&code)).collect();
        let malformed =
            || FormatError::Syntax { line: number, reason: "it does not name a module and a version".into() };
        match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [_, ")"] => block = None,
            [_, "(", ")"] => {}
            [verb, "("] => block = Some((*verb).to_owned()),
            ["module", name] => found.module = Some((*name).to_owned()),
            ["use", folder] => found.used.push(folder.replace('\\', "/")),
            ["require", name, version] => found.required.push(Entry {
                direct: !comment.contains("indirect"),
                ..Entry::new(name, version, Source::Registry, at)
            }),
            ["replace", old, rest @ ..] => {
                let (old_version, new) = match rest {
                    ["=>", new @ ..] => ("", new),
                    [version, "=>", new @ ..] => (*version, new),
                    _ => return Err(malformed()),
                };
                let name = (*new.first().ok_or_else(malformed)?).to_owned();
                let replacement = Replacement { name, version: new.get(1).map(|version| (*version).to_owned()), at };
                found.replacements.0.insert(((*old).to_owned(), old_version.to_owned()), replacement);
            }
            ["require", _, ..] => return Err(malformed()),
            _ => {}
        }
    }
    if block.is_some() { Err(FormatError::invalid("it is cut short")) } else { Ok(found) }
}

/// A word in quotes may hold spaces.
fn words(code: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (at, piece) in code.split(['"', '`']).enumerate() {
        if at % 2 == 1 {
            words.push(piece.to_owned());
        } else {
            words.extend(piece.split_whitespace().map(String::from));
        }
    }
    words
}

impl Replacements {
    fn find(&self, entry: &Entry) -> Option<&Replacement> {
        [entry.version.clone(), String::new()]
            .into_iter()
            .find_map(|version| self.0.get(&(entry.name.clone(), version)))
    }
}

impl Replacement {
    fn apply(&self, entry: &mut Entry) {
        match &self.version {
            Some(version) => (entry.name, entry.version) = (self.name.clone(), version.clone()),
            None => entry.source = Source::Local,
        }
    }
}

/// A workspace is one build. It has the highest version that any member requires, and all members' replacements,
/// below its own.
fn resolve(work: &Directives, members: Vec<(String, Directives)>) -> Vec<(String, Vec<Entry>)> {
    let (mut local, mut shared) = (HashSet::new(), Replacements::default());
    let mut highest: HashMap<String, String> = HashMap::new();
    for (_, member) in &members {
        local.extend(member.module.clone());
        shared.0.extend(member.replacements.0.clone());
        for entry in &member.required {
            let version = highest.entry(entry.name.clone()).or_insert_with(|| entry.version.clone());
            if Ecosystem::Go.spec().rank(&entry.version) > Ecosystem::Go.spec().rank(version) {
                version.clone_from(&entry.version);
            }
        }
    }
    let mut resolved = Vec::new();
    for (path, Directives { mut required, .. }) in members {
        for entry in &mut required {
            entry.version.clone_from(&highest[&entry.name]);
            if local.contains(&entry.name) {
                entry.source = Source::Local;
            } else if let Some(replacement) = work.replacements.find(entry).or_else(|| shared.find(entry)) {
                replacement.apply(entry);
            }
        }
        resolved.push((path, required));
    }
    resolved
}

pub fn is_partial(file: &Document) -> bool {
    let minor =
        |line: &str| line.strip_prefix("go 1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
    file.text.contains("require") && file.lines().find_map(|(_, line)| minor(line)).is_none_or(|minor| minor < 17)
}
