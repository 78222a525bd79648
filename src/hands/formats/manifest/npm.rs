//! `package.json`.

use super::{Asked, Manifest, commit_in, is_exact};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::{FormatError, Node, npm};

pub fn read(document: Document) -> Result<Manifest, FormatError> {
    let mut overridden = Vec::new();
    let (owner, asked) = of_npm(&document.tree()?, &mut overridden);
    Ok(Manifest { owner, asked, overridden, ..Manifest::empty(Ecosystem::Npm, document) })
}

fn of_npm(tree: &Node, overridden: &mut Vec<String>) -> (String, Vec<Asked>) {
    let mut asked = Vec::new();
    for section in npm::SECTIONS {
        // A peer is its user's to choose. The copy that the project installs serves its own tests.
        let is_tool =
            |key| section == "devDependencies" || (section == "peerDependencies" && tree["devDependencies"].has(key));
        let entries = tree[section].entries();
        asked.extend(entries.map(|(key, spec)| of_npm_spec(key, spec.text(), spec.at, is_tool(key))));
    }
    // These replace packages deep in the tree. A mere range there adds none.
    let replacements = [&tree["overrides"], &tree["resolutions"], &tree["pnpm"]["overrides"]];
    for (key, spec) in replacements.into_iter().flat_map(Node::all).flat_map(Node::entries) {
        let one = of_npm_spec(npm_name_and_rest(key.trim_start_matches("**/")).0, spec.text(), spec.at, true);
        overridden.extend([one.key.clone(), split(&one.key).1.to_owned(), one.name.clone()]);
        if matches!(one.source, Source::Git | Source::Url) || one.name != one.key {
            asked.push(one);
        }
    }
    (tree["name"].text().into(), asked)
}

/// Splits `name@rest`, where the name may have a scope.
pub fn npm_name_and_rest(descriptor: &str) -> (&str, &str) {
    let at = descriptor.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
    at.map_or((descriptor, ""), |at| (&descriptor[..at], &descriptor[at + 1..]))
}

pub fn of_npm_spec(key: &str, spec: &str, at: usize, development: bool) -> Asked {
    let mut asked = Asked::new(key, spec, at, development);
    let mut range = spec.trim();
    if let Some(alias) = range.strip_prefix("npm:") {
        // Yarn also writes a plain range this way.
        range = match npm_name_and_rest(alias) {
            (_, "") if !alias.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@') => alias,
            (name, rest) => {
                asked.name = name.into();
                rest
            }
        };
    }
    let protocol = range.split_once(':').map_or(String::new(), |(protocol, _)| protocol.to_ascii_lowercase());
    asked.source = match &*protocol {
        "http" | "https" if range.split('#').next().is_some_and(|url| url.ends_with(".git")) => Source::Git,
        "http" | "https" => Source::Url,
        "file" | "link" | "portal" | "workspace" | "exec" => Source::Local,
        "github" | "gitlab" | "bitbucket" | "gist" | "ssh" => Source::Git,
        protocol if protocol.starts_with("git") => Source::Git,
        "" if range.starts_with(['.', '/']) || range.starts_with("~/") => Source::Local,
        "" if range.contains('/') => Source::Git,
        _ => Source::Registry,
    };
    asked.private = protocol == "jsr";
    asked.exact = match asked.source {
        Source::Git => commit_in(range),
        _ => Some(range.trim_start_matches(['=', 'v'])).filter(|v| is_exact(v)).unwrap_or_default().into(),
    };
    asked
}
