//! Gradle's version catalogs, and the coordinates that its scripts spell out.

use std::sync::LazyLock;

use regex::Regex;

use super::{Asked, Manifest};
use crate::common::domain::Ecosystem;
use crate::common::ecosystem::{Document, pattern};
use crate::hands::formats::{FormatError, Node};

/// A configuration, and the coordinates that it is given. The version may be missing, or hold a variable.
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^(\w+)[ (]\s*(?:(?:enforcedP|p)latform\()?["']([\w.-]+:[\w.-]+)(?::([^"':@]*))?[^"']*["']"#)
});
/// The words that the configurations of dependencies end in, without their first letter's case.
const CONFIGURATIONS: [&str; 8] =
    ["implementation", "api", "only", "compile", "runtime", "processor", "classpath", "kapt"];

pub fn read_script(document: Document) -> Manifest {
    let dependency = |(at, line): (usize, &str)| {
        let found = DEPENDENCY.captures(line.trim())?;
        let configuration = found[1].to_ascii_lowercase();
        CONFIGURATIONS.iter().find(|ending| configuration.ends_with(*ending))?;
        let development =
            ["test", "development", "processor", "classpath", "kapt"].iter().any(|it| configuration.contains(it));
        let version = found.get(3).map_or("", |version| version.as_str());
        Some(Asked::new(&found[2], version, at, development).exact_if_plain(Ecosystem::Maven))
    };
    let asked = document.lines().filter_map(dependency).collect();
    Manifest::deferring_to_lockfile(Ecosystem::Maven, document, asked)
}

/// A catalog does not say what its entries are used for, so only its plug-ins count as tools.
pub fn read_catalog(document: Document) -> Result<Manifest, FormatError> {
    let tree = document.toml_tree()?;
    let mut asked = Vec::new();
    for (section, is_plugin) in [("libraries", false), ("plugins", true)] {
        for (_, entry) in tree[section].entries() {
            let (name, version) = coordinates(entry, &tree["versions"], is_plugin);
            asked.push(Asked::new(&name, version, entry.at, is_plugin).exact_if_plain(Ecosystem::Maven));
        }
    }
    Ok(Manifest::deferring_to_lockfile(Ecosystem::Maven, document, asked))
}

fn coordinates<'a>(entry: &'a Node, versions: &'a Node, is_plugin: bool) -> (String, &'a str) {
    let (name, version) = match entry.text() {
        "" if is_plugin => (entry["id"].text().to_owned(), version_of(&entry["version"], versions)),
        "" if entry.has("module") => (entry["module"].text().to_owned(), version_of(&entry["version"], versions)),
        "" => (format!("{}:{}", entry["group"].text(), entry["name"].text()), version_of(&entry["version"], versions)),
        short => match short.match_indices(':').nth(usize::from(!is_plugin)) {
            Some((at, _)) => (short[..at].to_owned(), &short[at + 1..]),
            None => (short.to_owned(), ""),
        },
    };
    // A plug-in is found through an artifact that is named after its id.
    (if is_plugin { format!("{name}:{name}.gradle.plugin") } else { name }, version.trim_end_matches("!!"))
}

fn version_of<'a>(version: &'a Node, versions: &'a Node) -> &'a str {
    let version = if version.has("ref") { &versions[version["ref"].text()] } else { version };
    let is_plain = |text: &&str| !text.is_empty() && !text.starts_with(['[', '(', ']']);
    let stated = ["strictly", "require", "prefer"].map(|key| version[key].text());
    stated.into_iter().find(is_plain).unwrap_or(version.text())
}
