//! `pyproject.toml`, `Pipfile`, the metadata of a distribution, and requirements files.

use std::collections::HashMap;

use super::{Asked, Manifest, commit_in};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::requirements::{
    Line, {self},
};
use crate::hands::formats::{FormatError, Node, poetry, python};

pub fn read(document: Document) -> Result<Manifest, FormatError> {
    let mut manifest = Manifest::empty(Ecosystem::Pypi, document);
    let Manifest { document, owner, asked, includes, constraints, is_own_lockfile, .. } = &mut manifest;
    match split(&document.path).1 {
        "pyproject.toml" => (*owner, *asked) = of_pyproject(&document.tree()?),
        "Pipfile" => *asked = of_pipfile(&document.toml_tree()?),
        "METADATA" | "PKG-INFO" => *asked = of_wheel(document),
        _ => {
            *asked = of_requirements(document, includes, constraints);
            *is_own_lockfile = true;
        }
    }
    Ok(manifest)
}

fn of_requirement(text: &str, at: usize, development: bool) -> Option<Asked> {
    let before_marker = text.split(';').next()?.trim();
    let address = before_marker.split([' ', '\t', '@']).find(|word| word.contains("://") || word.starts_with("git+"));
    let name = requirements::name(text).or_else(|| address.map(|_| String::new()))?;
    let mut asked = Asked::new(&name, before_marker, at, development);
    match address {
        Some(address) if address.starts_with("file:") => asked.source = Source::Local,
        Some(address) if address.starts_with("http") => asked.source = Source::Url,
        Some(_) => {
            (asked.source, asked.exact) = (Source::Git, commit_in(before_marker.split('#').next()?.trim()));
        }
        None if before_marker.contains(['/', '@']) || before_marker.ends_with(".whl") => asked.source = Source::Local,
        None => {
            let pinned = before_marker.split_once("==").and_then(|(_, rest)| rest.split([',', ')']).next());
            let version = pinned.map(|version| version.trim_start_matches('=').trim());
            asked.exact = version.filter(|version| !version.contains('*')).unwrap_or_default().into();
        }
    }
    Some(asked)
}

fn of_requirements(file: &Document, includes: &mut Vec<String>, constraints: &mut Vec<String>) -> Vec<Asked> {
    let development = python::is_for_development(&file.path);
    let mut asked = Vec::new();
    for (at, line) in requirements::parse(file) {
        match line {
            Line::Include(name) => includes.push(name),
            Line::Requirement { text, hashes } => {
                asked.extend(of_requirement(&text, at, development).map(|one| Asked { checksums: hashes, ..one }));
            }
            Line::Constraints(name) => constraints.push(name),
            Line::Setting(_) => {}
        }
    }
    asked
}

/// Every table but these is a category of packages.
fn of_pipfile(tree: &Node) -> Vec<Asked> {
    let categories = tree.entries().filter(|(name, _)| !["source", "requires", "scripts", "pipenv"].contains(name));
    let mut asked = Vec::new();
    for (category, packages) in categories {
        for (name, entry) in packages.entries() {
            let range = if entry.has("version") { entry["version"].text() } else { entry.text() };
            let range = if range.starts_with(['=', '<', '>', '~', '!']) { range } else { "" };
            let Some(mut one) = of_requirement(&format!("{name}{range}"), entry.at, category != "packages") else {
                continue;
            };
            one = one.located(entry);
            // Pipenv notes the index of every package, also of the public one.
            one.private = false;
            if entry.has("file") {
                let is_remote = entry["file"].text().starts_with("http");
                (one.source, one.spec) =
                    (if is_remote { Source::Url } else { Source::Local }, entry["file"].text().into());
            }
            asked.push(one);
        }
    }
    asked
}

fn of_wheel(metadata: &Document) -> Vec<Asked> {
    let headers = metadata.lines().take_while(|(_, line)| !line.is_empty());
    let required = |(at, line): (usize, &str)| {
        let is_extra = line.split_once(';').is_some_and(|(_, marker)| marker.contains("extra"));
        if is_extra { None } else { of_requirement(line.strip_prefix("Requires-Dist:")?.trim(), at, false) }
    };
    headers.filter_map(required).collect()
}

fn of_pyproject(tree: &Node) -> (String, Vec<Asked>) {
    let (project, uv, poetry) = (&tree["project"], &tree["tool"]["uv"], &tree["tool"]["poetry"]);
    let extras =
        project["optional-dependencies"].entries().map(|(name, list)| (list, python::is_for_development(name)));
    let tools =
        tree["dependency-groups"].children().chain([&uv["dev-dependencies"], &tree["build-system"]["requires"]]);
    let sources: HashMap<String, &Node> =
        uv["sources"].entries().map(|(name, source)| (python::normalize(name), source)).collect();
    let mut asked = Vec::new();
    for (list, development) in
        [(&project["dependencies"], false)].into_iter().chain(extras).chain(tools.map(|l| (l, true)))
    {
        for one in list.items().iter().filter_map(|item| of_requirement(item.text(), item.at, development)) {
            let source = sources.get(&one.name).copied();
            asked.push(source.map_or(one.clone(), |source| one.located(source.items().first().unwrap_or(source))));
        }
    }
    let groups = poetry["group"].entries().map(|(name, group)| (&group["dependencies"], name != "main"));
    for (table, development) in
        [(&poetry["dependencies"], false), (&poetry["dev-dependencies"], true)].into_iter().chain(groups)
    {
        for (name, entry) in table.entries().filter(|(name, _)| *name != "python") {
            let first = entry.items().first().unwrap_or(entry);
            let range = if first.has("version") { first["version"].text() } else { first.text() };
            // Several entries are alternatives, of which the lockfile holds each.
            let spec = if entry.items().len() > 1 { String::new() } else { poetry::specifier(range) };
            let mut one = Asked::new(&python::normalize(name), &spec, entry.at, development);
            let version = range.trim_start_matches('=');
            one.exact = version.parse::<pep440_rs::Version>().map(|_| version).unwrap_or_default().into();
            asked.push(one.located(first));
        }
    }
    let owner = if project.has("name") { &project["name"] } else { &poetry["name"] };
    (python::normalize(owner.text()), asked)
}
