//! The plain `gem` lines of a `Gemfile`, which is a Ruby program.

use std::sync::LazyLock;

use regex::Regex;

use super::{Asked, Manifest, commit_in};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{Document, pattern};

const FOR_DEVELOPMENT: [&str; 8] = ["development", "test", "doc", "docs", "lint", "ci", "rubocop", "benchmark"];

static GEM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^gem[ (]\s*["']([\w.-]+)["']\s*(?:,\s*["']([^"']*)["'])?"#));
static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(git|github|path|ref)(?::|\s*=>)\s*["']([^"']*)["']"#));
static GROUPS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^group[ (]|\bgroups?(?::|\s*=>))\s*(%i.[\w ]*|\[?(?:\s*(?::\w+|["']\w+["']),?)+)"#));
static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(if|unless|case|begin|def)\b|\bdo(\s*\|.*\|)?$"));

pub fn read(document: Document) -> Manifest {
    let mut asked = Vec::new();
    // The first line of each block that is open.
    let mut blocks: Vec<&str> = Vec::new();
    for (at, line) in document.lines() {
        let line = line.split(" #").next().unwrap_or(line).trim();
        if let Some(found) = GEM.captures(line) {
            let range = found.get(2).map_or("", |range| range.as_str()).trim_start_matches(['=', ' ']);
            let development = blocks.iter().chain([&line]).any(|line| is_for_development(line));
            let one = Asked::new(&found[1], range, at, development).exact_if_plain(Ecosystem::Gem);
            let is_in = |word: &str| blocks.iter().any(|block| block.starts_with(word));
            // The block says where it comes from, and so does the lockfile.
            asked.push(if is_in("path") || is_in("git") {
                Asked { source: Source::Local, ..one }
            } else {
                located(one, line)
            });
        } else if line == "end" {
            blocks.pop();
        } else if !line.starts_with('#') && BLOCK.is_match(line) {
            blocks.push(line);
        }
    }
    Manifest::deferring_to_lockfile(Ecosystem::Gem, document, asked)
}

fn is_for_development(line: &str) -> bool {
    let Some(found) = GROUPS.captures(line) else { return false };
    let mut groups =
        found[1].trim_start_matches("%i").split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    groups.all(|group| FOR_DEVELOPMENT.contains(&group))
}

fn located(mut asked: Asked, line: &str) -> Asked {
    let mut commit = String::new();
    for [option, value] in OPTION.captures_iter(line).map(|found| found.extract().1) {
        match option {
            "ref" => commit = commit_in(value),
            "path" => (asked.source, asked.spec) = (Source::Local, value.into()),
            "github" => (asked.source, asked.spec) = (Source::Git, format!("github:{value}")),
            _ => (asked.source, asked.spec) = (Source::Git, value.into()),
        }
    }
    if asked.source != Source::Registry {
        asked.exact = commit;
    }
    asked
}
