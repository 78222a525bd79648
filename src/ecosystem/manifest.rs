//! What the manifests of each ecosystem ask for, read without their package manager.

use std::collections::HashMap;

use super::places::upwards;
use super::requirements::{self, Line};
use super::{Document, Node, Rank, cargo, npm, python, split};
use crate::domain::{Ecosystem, Source};

pub struct Manifest {
    pub ecosystem: Ecosystem,
    pub document: Document,
    /// The name of the package that it describes.
    pub owner: String,
    pub asked: Vec<Asked>,
    /// Further requirements files, relative to its folder.
    pub includes: Vec<String>,
    /// The files that it names with `-c`, relative to its folder.
    pub constraints: Vec<String>,
    /// Names whose version it sets anywhere in the tree.
    overridden: Vec<String>,
}

/// One dependency of a manifest.
#[derive(Clone, Debug)]
pub struct Asked {
    /// The name that the project knows it by, which may be an alias.
    pub key: String,
    pub name: String,
    /// The range or the address, as it is written.
    pub spec: String,
    pub source: Source,
    /// The one version or commit that the spec admits, if it admits only one.
    pub exact: String,
    /// Each as `algorithm:hex`.
    pub checksums: Vec<String>,
    /// It names a registry of its own.
    pub private: bool,
    pub development: bool,
    /// Its workspace says what it is.
    inherited: bool,
    pub at: usize,
}

/// The ecosystem that a file is a manifest of.
pub fn ecosystem_of(path: &str) -> Option<Ecosystem> {
    match split(path).1 {
        "Cargo.toml" => Some(Ecosystem::Cargo),
        "package.json" => Some(Ecosystem::Npm),
        "pyproject.toml" => Some(Ecosystem::Pypi),
        "PKG-INFO" if path == "PKG-INFO" => Some(Ecosystem::Pypi),
        "METADATA" if split(path).0.ends_with(".dist-info") => Some(Ecosystem::Pypi),
        _ => python::requirements_owner(path).map(|_| Ecosystem::Pypi),
    }
}

/// A manifest's package, and the name and offset of each dependency that its users get.
pub fn declared(ecosystem: Ecosystem, file: &Document) -> Option<(String, Vec<(String, usize)>)> {
    let Manifest { owner, asked, .. } = Manifest::read(ecosystem, file.clone()).ok()?;
    Some((owner, asked.into_iter().filter(|asked| !asked.development).map(|asked| (asked.key, asked.at)).collect()))
}

impl Manifest {
    pub fn read(ecosystem: Ecosystem, document: Document) -> Result<Self, String> {
        let (mut includes, mut constraints, mut overridden) = (Vec::new(), Vec::new(), Vec::new());
        let (owner, asked) = match (ecosystem, split(&document.path).1) {
            (Ecosystem::Cargo, _) => of_cargo(&document.tree()?),
            (Ecosystem::Npm, _) => of_npm(&document.tree()?, &mut overridden),
            (_, "pyproject.toml") => of_pyproject(&document.tree()?),
            (_, "METADATA" | "PKG-INFO") => (String::new(), of_wheel(&document)),
            _ => (String::new(), of_requirements(&document, &mut includes, &mut constraints)),
        };
        Ok(Self { ecosystem, document, owner, asked, includes, constraints, overridden })
    }

    pub fn is_requirements_file(&self) -> bool {
        let name = split(&self.document.path).1;
        self.ecosystem == Ecosystem::Pypi && !matches!(name, "pyproject.toml" | "METADATA" | "PKG-INFO")
    }

    /// The names that it sends, anywhere in the tree, to another version, another package or another place.
    pub fn replaced(&self) -> impl Iterator<Item = String> {
        let is_replacement = |asked: &&Asked| matches!(asked.source, Source::Git | Source::Url);
        self.asked.iter().filter(is_replacement).map(|asked| asked.name.clone()).chain(self.overridden.iter().cloned())
    }
}

/// Gives the members of Cargo workspaces the dependencies that they take from there.
pub fn inherit(manifests: &mut [Manifest]) {
    let mut shared = HashMap::new();
    for manifest in manifests.iter().filter(|manifest| manifest.ecosystem == Ecosystem::Cargo) {
        if !manifest.document.text.contains("[workspace") {
            continue;
        }
        let own = manifest.asked.iter().filter(|asked| !asked.inherited);
        shared.extend(
            own.rev().map(|asked| ((split(&manifest.document.path).0.to_owned(), asked.key.clone()), asked.clone())),
        );
    }
    for Manifest { document, asked, .. } in
        manifests.iter_mut().filter(|manifest| manifest.ecosystem == Ecosystem::Cargo)
    {
        for asked in asked.iter_mut().filter(|asked| asked.inherited) {
            let found =
                upwards(split(&document.path).0).find_map(|folder| shared.get(&(folder.to_owned(), asked.key.clone())));
            if let Some(shared) = found.filter(|shared| shared.source != Source::Local) {
                *asked = Asked { at: asked.at, development: asked.development, ..shared.clone() };
            }
        }
    }
}

impl Asked {
    fn new(key: &str, spec: &str, at: usize, development: bool) -> Self {
        let (key, name, spec) = (key.to_owned(), key.to_owned(), spec.to_owned());
        let (exact, checksums) = (String::new(), Vec::new());
        Self {
            key,
            name,
            spec,
            source: Source::Registry,
            exact,
            checksums,
            private: false,
            development,
            inherited: false,
            at,
        }
    }

    /// Whether a registry's version satisfies it. A range that is not understood admits any.
    pub fn admits(&self, ecosystem: Ecosystem, version: &str) -> bool {
        let is_cargo_range =
            ecosystem == Ecosystem::Cargo || (ecosystem == Ecosystem::Npm && self.spec.starts_with(['^', '~']));
        match semver::VersionReq::parse(&self.spec).ok().zip(semver::Version::parse(version).ok()) {
            _ if !self.exact.is_empty() => {
                Rank::of(ecosystem, &self.exact) == Rank::of(ecosystem, version.split('+').next().unwrap_or(version))
                    || self.exact == version
            }
            Some((range, version)) if is_cargo_range => range.matches(&version),
            _ if ecosystem == Ecosystem::Pypi => requirements::admits(&self.spec, version),
            _ => true,
        }
    }

    /// Takes the source from a table with a `git`, `url` or `path`, as Cargo, Poetry and uv write it.
    fn located(mut self, table: &Node) -> Self {
        if table.has("git") {
            (self.source, self.spec) = (Source::Git, table["git"].text().into());
            self.exact = commit_in(table["rev"].text());
        } else if table.has("url") {
            (self.source, self.spec, self.exact) = (Source::Url, table["url"].text().into(), String::new());
        } else if table.has("path") || table.has("workspace") {
            (self.source, self.spec) = (Source::Local, table["path"].text().into());
        }
        self.inherited = table.has("workspace");
        self.private |= ["registry", "registry-index", "source", "index"].iter().any(|key| table.has(key));
        self
    }
}

/// The commit that a reference ends in. A short id could also be the name of a branch.
pub fn commit_in(reference: &str) -> String {
    let last = reference.rsplit(['#', '@', '=']).next().unwrap_or_default();
    if last.len() >= 40 && last.bytes().all(|b| b.is_ascii_hexdigit()) { last.into() } else { String::new() }
}

fn of_cargo(tree: &Node) -> (String, Vec<Asked>) {
    let scopes = [tree, &tree["workspace"]].into_iter().chain(tree["target"].children());
    let sections = scopes.flat_map(|scope| cargo::SECTIONS.map(|name| (&scope[name], name.starts_with("dev"))));
    let patches = tree["patch"].children().chain([&tree["replace"]]).map(|table| (table, true));
    let mut asked = Vec::new();
    for (table, development) in sections.chain(patches) {
        // A workspace's list is only what its members may use. Each says itself what it needs a crate for.
        let development = development || std::ptr::eq(table, &tree["workspace"]["dependencies"]);
        for (key, entry) in table.entries() {
            let range = if entry.has("version") { entry["version"].text() } else { entry.text() };
            let mut one = Asked::new(key.split(':').next().unwrap_or(key), range, entry.at, development);
            one.exact = range.strip_prefix('=').map(str::trim).filter(|v| is_exact(v)).unwrap_or_default().into();
            if entry.has("package") {
                one.name = entry["package"].text().into();
            }
            asked.push(one.located(entry));
        }
    }
    (tree["package"]["name"].text().into(), asked)
}

fn is_exact(version: &str) -> bool {
    semver::Version::parse(version).is_ok()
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
        asked.extend((matches!(one.source, Source::Git | Source::Url) || one.name != one.key).then_some(one));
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

fn of_wheel(metadata: &Document) -> Vec<Asked> {
    let headers = metadata.lines().take_while(|(_, line)| !line.is_empty());
    let required = |(at, line): (usize, &str)| {
        of_requirement(line.strip_prefix("Requires-Dist:")?.trim(), at, false)
            .filter(|_| !line.split_once(';').is_some_and(|(_, marker)| marker.contains("extra")))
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
            let spec = if entry.items().len() > 1 { String::new() } else { super::poetry::specifier(range) };
            let mut one = Asked::new(&python::normalize(name), &spec, entry.at, development);
            let version = range.trim_start_matches('=');
            one.exact = version.parse::<pep440_rs::Version>().map(|_| version).unwrap_or_default().into();
            asked.push(one.located(first));
        }
    }
    let owner = if project.has("name") { &project["name"] } else { &poetry["name"] };
    (python::normalize(owner.text()), asked)
}
