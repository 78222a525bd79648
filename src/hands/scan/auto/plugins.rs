//! The project's own code that a linter's or a tool's settings load.

use std::collections::BTreeSet;

use super::{find, is_code};
use crate::common::domain::StaticMatch;
use crate::common::ecosystem::places::below;
use crate::common::ecosystem::{Document, split};
use crate::common::rules::RuleId;
use crate::common::rules::auto::{self, Names};
use crate::hands::formats::FormatError;
use crate::hands::scan::flow::Analysis;
use crate::hands::scan::reading::{Reading, static_match};
use crate::hands::scan::tree::Tree;

/// What Node and Ruby add to a path that has no ending.
const ENDINGS: [&str; 8] = ["", ".js", ".cjs", ".mjs", ".ts", ".rb", "/index.js", "/index.ts"];
/// How many settings of one kind are followed in one file.
const MAX_SETTINGS: usize = 100;
/// How many loaded files one finding names. The digest of the rest is given as one.
const MAX_NAMED: usize = 8;

/// Reports the settings that `rules/auto/plugins.toml` describes.
pub fn read(tree: &Tree, file: &Document, reading: &mut Reading) -> Result<(), FormatError> {
    for loader in auto::loaders(&file.path) {
        let is_live = |at: usize| {
            let line = file.text[..at].rsplit('\n').next().unwrap_or_default().trim_start();
            !line.starts_with(['#', ';']) && !line.starts_with("//")
        };
        for (count, found) in loader.setting.captures_iter(file.text.as_bytes()).enumerate() {
            if count >= MAX_SETTINGS {
                return Err(FormatError::invalid("it loads too much"));
            }
            let Some(value) = found.iter().skip(1).flatten().next() else { continue };
            let (at, value) = (file.text.floor_char_boundary(value.start()), String::from_utf8_lossy(value.as_bytes()));
            if !is_live(at) {
                continue;
            }
            let loaded = match loader.names {
                Names::Paths => at_paths(tree, file, &value),
                Names::Modules => [at_paths(tree, file, &value), in_modules(tree, file, &value)].concat(),
            };
            if let Some(first) = loaded.first() {
                let found = static_match(RuleId::AutoToolReplaced, file, at).about(first);
                reading.static_matches.push(showing_content(tree, found, &loaded));
            }
        }
    }
    Ok(())
}

/// The project's code at the paths in a setting, which may lack their endings.
pub fn at_paths(tree: &Tree, file: &Document, text: &str) -> Vec<String> {
    let resolve = |word: &str| {
        // A bare name is a package's, whatever files lie about.
        let endings = if word.contains('/') { &ENDINGS[..] } else { &ENDINGS[..1] };
        endings.iter().find_map(|ending| find(tree, &file.path, &format!("{word}{ending}")).filter(|it| is_code(it)))
    };
    words(text).filter_map(resolve).collect()
}

/// The project's code that a hook's command starts, as opposed to the files that it is told to check.
pub fn started_by(tree: &Tree, file: &Document, command: &Analysis) -> Vec<String> {
    let mut started = at_paths(tree, file, &command.started.join(" "));
    for pair in command.commands.iter().flat_map(|words| words.windows(2)) {
        if pair[0] == "-m" {
            started.extend(in_modules(tree, file, &pair[1]));
        } else if ["run", "ruby", "perl", "tsx"].contains(&pair[0].as_str()) {
            started.extend(at_paths(tree, file, &pair[1]));
        }
    }
    started
}

/// The project's Python modules that a setting names. Any folder below the settings may be on Python's path.
fn in_modules(tree: &Tree, file: &Document, text: &str) -> Vec<String> {
    let wanted: BTreeSet<String> = words(text).map(|name| name.replace('.', "/")).collect();
    let is_wanted = |path: &&String| {
        let Some(inside) = below(path, split(&file.path).0) else { return false };
        let endings = ["/__init__.py", "/__main__.py", ".py"];
        let Some(module) = endings.iter().find_map(|ending| inside.strip_suffix(ending)) else { return false };
        // A module in a package goes by the package's name.
        let is_on_path = |at: usize| !tree.has(&format!("{}__init__.py", &path[..path.len() - inside.len() + at]));
        let mut starts = [0].into_iter().chain(module.match_indices('/').map(|(at, _)| at + 1));
        starts.any(|at| wanted.contains(&module[at..]) && (at == 0 || is_on_path(at))) && !tree.is_carried(path)
    };
    tree.files.iter().filter(is_wanted).cloned().collect()
}

/// A name after a colon is a class or a function of the module before it.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let all = text.split(|c: char| c.is_whitespace() || ",=\"'[]();".contains(c));
    all.filter_map(|word| word.split(':').next()).filter(|word| !word.is_empty())
}

/// Adds a digest of each loaded file, so that the finding is new against a base in which that file differs.
pub fn showing_content(tree: &Tree, mut found: StaticMatch, loaded: &[String]) -> StaticMatch {
    let loaded = Vec::from_iter(BTreeSet::from_iter(loaded));
    let (named, rest) = loaded.split_at(loaded.len().min(MAX_NAMED));
    for path in named {
        found = found.showing(format!("loads {path} (content {})", mark(tree, &[path])));
    }
    if !rest.is_empty() {
        found = found.showing(format!("and {} more (content {})", rest.len(), mark(tree, rest)));
    }
    found
}

/// In capitals, since the comparison with a base passes over what looks like a commit's id.
fn mark(tree: &Tree, paths: &[&String]) -> String {
    let digests: Vec<String> = paths.iter().filter_map(|path| tree.digest_of(path)).collect();
    let joint = crate::common::domain::joint_digest(digests.iter().map(String::as_str)).unwrap_or_default();
    joint.trim_start_matches("sha256:").chars().take(24).collect::<String>().to_ascii_uppercase()
}
