//! pnpm and Yarn: which of them a project asks for, and which locked package an installed folder holds.

use serde_json::Value;

use super::lock::Entry;
use super::manifest::npm::npm_name_and_rest;
use super::{Beside, npm};
use crate::common::domain::Source;
use crate::common::ecosystem::Document;

pub const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";
pub const BERRY_SETTINGS: &str = ".yarnrc.yml";
/// Berry's settings that shape the tree, and that run nothing.
const SHAPING: [&str; 9] = [
    "checksumBehavior",
    "packageExtensions",
    "catalog",
    "catalogs",
    "compressionLevel",
    "defaultProtocol",
    "enableTransparentWorkspaces",
    "nmHoistingLimits",
    "nmSelfReferences",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Pnpm,
    /// Yarn 1.
    Yarn,
    /// Yarn 2 and later.
    Berry,
}

#[derive(Debug, PartialEq)]
pub struct Choice {
    pub manager: Manager,
    /// The version that the project names.
    pub pinned: Option<String>,
    /// The major version that reads its lockfile.
    pub major: u64,
}

impl Manager {
    pub fn command(self) -> &'static str {
        if self == Self::Pnpm { "pnpm" } else { "yarn" }
    }

    /// Its makers' package in the registry.
    pub fn package(self) -> &'static str {
        if self == Self::Berry { "@yarnpkg/cli-dist" } else { self.command() }
    }

    pub fn lockfile(self) -> &'static str {
        if self == Self::Pnpm { "pnpm-lock.yaml" } else { "yarn.lock" }
    }
}

/// `None` if npm will do. A manager at an address of the project's choosing is never taken.
pub fn choose(manifest: &Value, beside: Beside) -> Option<Choice> {
    let engine = &manifest["devEngines"]["packageManager"];
    let engine = engine.get(0).unwrap_or(engine);
    let stated = || Some((engine["name"].as_str()?, engine["version"].as_str().unwrap_or_default()));
    let named =
        manifest["packageManager"].as_str().map(|field| field.split_once('@').unwrap_or((field, ""))).or_else(stated);
    let has = |name: &str| beside(name).is_some();
    let name = match named {
        Some((name, _)) => name,
        None if npm::LOCKFILES.into_iter().any(has) => return None,
        None if has(Manager::Pnpm.lockfile()) => "pnpm",
        None if has(Manager::Yarn.lockfile()) || has(BERRY_SETTINGS) => "yarn",
        None if has(PNPM_WORKSPACE) => "pnpm",
        None => return None,
    };
    let exact = |text: &str| semver::Version::parse(text.split('+').next()?).ok();
    let mut pinned = named.and_then(|(_, version)| exact(version));
    let (manager, major) = match name {
        "pnpm" => {
            let lockfile = beside(Manager::Pnpm.lockfile()).map(|file| file.text).unwrap_or_default();
            let major = match (number_after(&lockfile, "lockfileVersion:"), pinned.as_ref().map(|pin| pin.major)) {
                // Version 11 needs a recent Node. Version 12 is a native program, and reads the same files.
                (_, Some(11..)) => 12,
                _ if lockfile.starts_with("---") => 12,
                (Some(..=5), _) => 7,
                (Some(6), _) => 8,
                _ => 10,
            };
            (Manager::Pnpm, major)
        }
        "yarn" => {
            let path = beside(BERRY_SETTINGS).and_then(|file| Some(file.tree().ok()?["yarnPath"].text().to_owned()));
            pinned = pinned.or_else(|| exact(path?.rsplit_once("yarn-")?.1.rsplit_once('.')?.0));
            let lockfile = beside(Manager::Yarn.lockfile()).map(|file| file.text).unwrap_or_default();
            let format = lockfile.split_once("__metadata:").and_then(|(_, rest)| number_after(rest, "version:"));
            match (pinned.as_ref().map(|pin| pin.major), format) {
                (Some(major @ 2..=4), _) => (Manager::Berry, major),
                (_, Some(..=4)) => (Manager::Berry, 2),
                (_, Some(5 | 6)) => (Manager::Berry, 3),
                (_, Some(_)) | (Some(5..), _) => (Manager::Berry, 4),
                (None, None) if lockfile.is_empty() && has(BERRY_SETTINGS) => (Manager::Berry, 4),
                _ => (Manager::Yarn, 1),
            }
        }
        _ => return None,
    };
    Some(Choice { manager, pinned: pinned.map(|version| version.to_string()), major })
}

fn number_after(text: &str, key: &str) -> Option<u32> {
    let rest = text.split_once(key)?.1.trim_start_matches([' ', '\'', '"']);
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether a version has the options that keep a project's code out of the install.
pub fn obeys_options(manager: Manager, version: &str) -> bool {
    let oldest = match manager {
        Manager::Pnpm => (7, 0),
        Manager::Yarn => (1, 22),
        Manager::Berry => (2, 4),
    };
    semver::Version::parse(version).is_ok_and(|version| (version.major, version.minor) >= oldest)
}

/// Berry's settings without those that run code, or that move or leave out packages. Berry refuses a key that it
/// does not know, so its `program` is searched for the later ones.
pub fn install_settings(own: Option<&Document>, program: &str) -> String {
    let tree = own.and_then(|settings| settings.tree().ok()).unwrap_or_default();
    let kept = tree.entries().filter(|(key, _)| SHAPING.contains(key)).map(|(key, node)| (key, node.to_json()));
    let permissive = [("approvedGitRepositories", Value::from(["**"])), ("npmMinimalAgeGate", "0".into())];
    Value::from_iter(kept.chain(permissive).filter(|(key, _)| program.contains(key))).to_string()
}

/// Berry's workspaces can have workspaces of their own. Its lockfile names them all.
pub fn berry_workspaces(lockfile: &Document) -> impl Iterator<Item = String> {
    let folder = |line: &str| {
        Some(line.strip_prefix("  resolution: ")?.split_once("@workspace:")?.1.trim_end_matches('"').to_owned())
    };
    lockfile
        .lines()
        .filter_map(move |(_, line)| folder(line))
        .filter(|folder| folder != ".")
        .map(|folder| globset::escape(&folder))
}

/// The files of the project's that its package manager would load, each with the document and offset that name it.
pub fn extensions(manager: Manager, beside: Beside) -> Vec<(String, Document, usize)> {
    let mut found = Vec::new();
    let (settings, keys): (_, &[&str]) = match manager {
        Manager::Pnpm => (PNPM_WORKSPACE, &["pnpmfile", "globalPnpmfile"]),
        Manager::Yarn | Manager::Berry => (BERRY_SETTINGS, &["yarnPath", "plugins"]),
    };
    if let Some((tree, file)) = beside(settings).and_then(|file| Some((file.tree().ok()?, file))) {
        let values = keys.iter().flat_map(|key| tree[key].all());
        found.extend(values.map(|value| (value.text().to_owned(), file.clone(), value.at)));
        for (name, value) in tree["configDependencies"].entries() {
            let path = |ending| format!("node_modules/.pnpm-config/{name}/pnpmfile.{ending}");
            found.extend(["cjs", "mjs"].map(|ending| (path(ending), file.clone(), value.at)));
        }
    }
    if let Some(npmrc) = beside(".npmrc")
        && manager == Manager::Pnpm
    {
        let values = npm::settings(&npmrc).filter(|(key, ..)| key.ends_with("pnpmfile"));
        found.extend(values.map(|(_, value, at)| (value.to_owned(), npmrc.clone(), at)));
    }
    if let Some(yarnrc) = beside(".yarnrc")
        && manager != Manager::Pnpm
    {
        let path = |(at, line): (usize, &str)| {
            let value = line.trim_start_matches([' ', '"']).strip_prefix("yarn-path")?.trim_matches([' ', '"', ':']);
            Some((value.to_owned(), yarnrc.clone(), at))
        };
        found.extend(yarnrc.lines().filter_map(path));
    }
    let usual: &[&str] = if manager == Manager::Pnpm { &[".pnpmfile.cjs", ".pnpmfile.mjs"] } else { &[] };
    let usual = usual.iter().copied();
    found.extend(usual.filter_map(|name| Some((name.to_owned(), beside(name)?, 0))));
    found.retain(|(path, ..)| !path.is_empty() && beside(path).is_some());
    found
}

/// pnpm's settings without those that fetch another Node, or that refuse a package for its age or its publisher.
/// No option of older versions outranks them.
pub fn without_vetoes(settings: &Document) -> String {
    let is_veto = |line: &str| {
        let key = line.split([':', '=']).next().unwrap_or(line).trim_end().replace('-', "").to_ascii_lowercase();
        ["usenodeversion", "minimumreleaseage", "trustpolicy"].contains(&&*key)
    };
    settings.lines().filter(|(_, line)| !is_veto(line)).flat_map(|(_, line)| [line, "\n"]).collect()
}

/// pnpm's workspace file with one more override.
pub fn with_override(workspace: &Document, name: &str, spec: &str) -> String {
    let entry = format!("{}: {}", Value::from(name), Value::from(spec));
    let mut lines = workspace.lines().skip_while(|(_, line)| line.trim_end() != "overrides:").skip(1);
    match lines.find(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        Some((at, first)) => {
            let indent = &first[..first.len() - first.trim_start().len()];
            format!("{}{indent}{entry}\n{}", &workspace.text[..at], &workspace.text[at..])
        }
        None => format!("{}\noverrides:\n  {entry}\n", workspace.text),
    }
}

/// The names of the folders that a locked package may be installed as.
pub fn folder_names(entry: &Entry, manager: Manager) -> Vec<&str> {
    let mut names = match manager {
        Manager::Pnpm => vec![&*entry.name],
        Manager::Yarn | Manager::Berry => entry.keys.iter().map(|key| npm_name_and_rest(key).0).collect(),
    };
    names.dedup();
    names
}

/// Which of the packages that are locked under one folder name lies at a location. A package's own manifest could
/// claim to be any other, so the `claimed` version only chooses among those.
pub fn installed_as<'a>(candidates: &[&'a Entry], location: &str, claimed: &str) -> Option<&'a Entry> {
    // pnpm names a folder of its store after what it has fetched.
    let is_named = |entry: &Entry| {
        let stem = format!("{}@{}", entry.name.replace('/', "+"), entry.version);
        location.split_once(&stem).is_some_and(|(_, rest)| rest.starts_with(['/', '_']))
    };
    let in_store = location.contains(".pnpm/");
    let fit = |entry: &&Entry| {
        let is_registrys = entry.source == Source::Registry;
        (
            !(is_registrys && is_named(entry)),
            in_store && is_registrys,
            entry.version != claimed,
            entry.source == Source::Local,
        )
    };
    candidates.iter().copied().min_by_key(fit)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chosen(field: Option<&str>, files: &[(&str, &str)]) -> String {
        let beside = |name: &str| files.iter().find(|file| file.0 == name).map(|file| Document::sample(name, file.1));
        choose(&json!({ "packageManager": field }), &beside).map_or("npm".into(), |choice| {
            format!("{:?} {} {}", choice.manager, choice.major, choice.pinned.unwrap_or_default())
        })
    }

    #[test]
    fn the_field_decides_and_then_the_lockfile() {
        let (npm, pnpm) = (("package-lock.json", "{}"), ("pnpm-lock.yaml", "lockfileVersion: '6.0'\n"));
        assert_eq!(chosen(None, &[npm, pnpm]), "npm");
        assert_eq!(chosen(Some("pnpm@8.1.0+sha512.ab"), &[npm, pnpm]), "Pnpm 8 8.1.0");
        assert_eq!(chosen(Some("pnpm@https://a.invalid/pnpm.tgz"), &[]), "Pnpm 10 ");
        assert_eq!(chosen(None, &[("yarn.lock", "# yarn lockfile v1\n")]), "Yarn 1 ");
        assert_eq!(chosen(None, &[("yarn.lock", "__metadata:\r\n  version: 6\r\n")]), "Berry 3 ");
        assert_eq!(chosen(None, &[(".yarnrc.yml", "yarnPath: .yarn/releases/yarn-4.1.0.cjs")]), "Berry 4 4.1.0");
        assert_eq!(chosen(Some("bun@1.0.0"), &[]), "npm");
    }

    #[test]
    fn an_override_joins_those_that_are_there() {
        let added = |text| with_override(&Document::sample(PNPM_WORKSPACE, text), "b", "x");
        assert_eq!(
            added("overrides:\n    # why\n    a: '1'\n"),
            "overrides:\n    # why\n    \"b\": \"x\"\n    a: '1'\n"
        );
        assert_eq!(added("packages: []"), "packages: []\noverrides:\n  \"b\": \"x\"\n");
    }
}
