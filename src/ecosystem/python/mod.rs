//! Python: project files, distribution names and metadata.

mod index;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

pub use self::index::{Link, easiest_to_read, index_links, mismatch, release_mismatch};
use super::{Beside, Claims, Document, Recipe, pattern, split};
use crate::domain::{Ecosystem, PackageId, Site};

/// The usual names of the extras and groups that hold what the tests need.
pub const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// pip takes any name. These are the usual endings, with pip-tools' `.in` and Rye's `.lock`.
const REQUIREMENTS_ENDINGS: [&str; 4] = [".txt", ".pip", ".in", ".lock"];
const ARCHIVE_ENDINGS: [&str; 5] = [".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz"];

pub const RECIPE: Recipe = Recipe {
    ecosystem: Ecosystem::Pypi,
    registry_variables: &["PIP_INDEX_URL"],
    probe_suffix: "which-registry/",
    unit_folder: |path| match split(path) {
        (folder, "pyproject.toml" | "setup.py") => Some(folder),
        _ => requirements_owner(path),
    },
    read: claims,
};

fn claims(document: &Document, beside: Beside) -> Result<Option<Claims>, String> {
    if compiled_form(split(&document.path).1).is_some_and(|compiled| beside(&compiled).is_some()) {
        return Ok(None);
    }
    if split(&document.path).1 != "pyproject.toml" {
        return Ok(Some(Claims::default()));
    }
    let (pyproject, is_locked) = (document.toml()?, beside("uv.lock").is_some());
    // Only its lockfile installs a workspace's members.
    let workspace = |key| strings(at(&pyproject, &["tool", "uv", "workspace", key]).filter(|_| is_locked));
    let claims = Claims { members: workspace("members"), excluded: workspace("exclude"), ..Claims::default() };
    Ok((is_package(&pyproject) || is_locked || at(&pyproject, &["tool", "poetry"]).is_some()).then_some(claims))
}

/// The value under a path of keys.
pub fn at<'a>(table: &'a toml::Table, keys: &[&str]) -> Option<&'a Value> {
    keys[1..].iter().try_fold(table.get(keys[0])?, |value, key| value.get(key))
}

/// The names in the table under a path of keys.
pub fn keys_at<'a>(table: &'a toml::Table, keys: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
    at(table, keys).and_then(Value::as_table).into_iter().flat_map(|table| table.keys()).map(String::as_str)
}

/// The folder of the project that a requirements file belongs to.
pub fn requirements_owner(path: &str) -> Option<&str> {
    let (folder, name) = split(path);
    let name = name.to_ascii_lowercase();
    let stem = REQUIREMENTS_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
    let named = stem.starts_with("requirements") || stem.ends_with("requirements");
    match split(folder) {
        (project, "requirements") => {
            (!matches!(stem, "readme" | "manifest") && !stem.contains("constraints")).then_some(project)
        }
        (project, "test" | "tests") if named => Some(project),
        _ => named.then_some(folder),
    }
}

/// A file's name without its ending, in lower case.
pub fn stem(path: &str) -> String {
    let name = split(path).1;
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_ascii_lowercase()
}

/// Whether a file has the name of a list that every install takes.
pub fn is_main_list(path: &str) -> bool {
    matches!(&*stem(path), "requirements" | "base" | "main" | "common" | "pyproject")
}

/// The file that pip-compile makes of a `.in` file. Where that exists, it is the one that gets installed.
pub fn compiled_form(path: &str) -> Option<String> {
    path.strip_suffix(".in").map(|stem| format!("{stem}.txt"))
}

/// A version without its local label. `2.6.0+cpu` is a build of the release `2.6.0`.
pub fn public_version(version: &str) -> &str {
    version.split_once('+').map_or(version, |(public, _)| public)
}

/// Whether an extra's name, or a requirements file's path, says that it is for tests and tools.
pub fn is_for_development(name: &str) -> bool {
    let is_tooling =
        |word: &str| TEST_GROUPS.contains(&word) || matches!(word, "doc" | "docs" | "lint" | "ci" | "typing");
    let (folders, name) = split(name);
    folders.split('/').chain(name.split(['-', '_', '.'])).any(is_tooling)
}

/// Whether a `pyproject.toml` describes a package, and not just the settings of tools.
pub fn is_package(pyproject: &toml::Table) -> bool {
    pyproject.contains_key("project") || pyproject.contains_key("build-system")
}

/// A `pyproject.toml` that asks for no particular version or plug-in of uv or Poetry.
pub fn for_any_manager(pyproject: &Document) -> String {
    let Ok(mut table) = pyproject.toml() else { return pyproject.text.clone() };
    for (tool, key) in [("uv", "required-version"), ("poetry", "requires-poetry"), ("poetry", "requires-plugins")] {
        table.get_mut("tool").and_then(|tools| tools.get_mut(tool)?.as_table_mut()?.remove(key));
    }
    table.to_string()
}

/// Whether it names a build backend that builds it even as a virtual project. Poetry's refuses.
pub fn has_own_backend(pyproject: &toml::Table) -> bool {
    let backend = at(pyproject, &["build-system", "build-backend"]).and_then(Value::as_str);
    let is_local = at(pyproject, &["build-system", "backend-path"]).is_some();
    backend.is_some_and(|backend| is_local || !backend.starts_with("poetry."))
}

/// Whether Poetry or uv is told to install only the project's dependencies.
pub fn is_virtual(pyproject: &toml::Table) -> bool {
    let switches = [["tool", "poetry", "package-mode"], ["tool", "uv", "package"]];
    switches.iter().any(|keys| at(pyproject, keys).and_then(Value::as_bool) == Some(false))
}

/// `project.dependencies`.
pub fn declared_dependencies(pyproject: &toml::Table) -> Vec<String> {
    strings(pyproject.get("project").and_then(|project| project.get("dependencies")))
}

/// `build-system.requires`.
pub fn build_dependencies(pyproject: &toml::Table) -> Vec<String> {
    strings(at(pyproject, &["build-system", "requires"]))
}

/// The requirements in the test extras and dependency groups, with the groups that those include.
pub fn test_dependencies(pyproject: &toml::Table) -> Vec<String> {
    let extras = pyproject.get("project").and_then(|project| project.get("optional-dependencies"));
    let group = |name: &str| pyproject.get("dependency-groups")?.get(name);
    let mut names = TEST_GROUPS.to_vec();
    let mut found: Vec<String> = names.iter().flat_map(|name| strings(extras.and_then(|all| all.get(name)))).collect();
    let mut next = 0;
    while let Some(&name) = names.get(next) {
        found.extend(strings(group(name)));
        for item in group(name).and_then(Value::as_array).into_iter().flatten() {
            let included = item.get("include-group").and_then(Value::as_str);
            names.extend(included.filter(|included| !names.contains(included)));
        }
        next += 1;
    }
    found
}

fn strings(list: Option<&Value>) -> Vec<String> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

/// A name as an index spells it: lower case, with each run of `-`, `_` and `.` as one `-`.
pub fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// The package in the file name of a wheel or a source archive.
pub fn distribution(file: &str) -> Option<PackageId> {
    let (name, version) = match file.strip_suffix(".whl") {
        Some(stem) => stem.split_once('-').and_then(|(name, rest)| Some((name, rest.split('-').next()?)))?,
        None => ARCHIVE_ENDINGS.iter().find_map(|ending| file.strip_suffix(ending))?.rsplit_once('-')?,
    };
    Some(PackageId::lossy(Ecosystem::Pypi, &normalize(name), version))
}

/// The values of one header in a `METADATA` or `PKG-INFO` file.
pub fn metadata_field<'a>(metadata: &'a str, field: &'a str) -> impl Iterator<Item = &'a str> {
    let headers = metadata.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    headers.filter(move |(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, value)| value.trim())
}

/// For each name, the first line of these project files that has it at the start of the line or of a string.
pub fn mentions(documents: &[Document]) -> HashMap<String, Site> {
    let mut found = HashMap::new();
    for document in documents {
        let locate = document.locator();
        for (offset, line) in document.lines().filter(|(_, line)| !line.trim_start().starts_with('#')) {
            for name in line.split(['"', '\'']).filter_map(|piece| super::requirements::name(piece.trim())) {
                found.entry(name).or_insert_with(|| locate(offset));
            }
        }
    }
    found
}

/// Whether Python runs code from this top-level file of `site-packages` each time that it starts.
pub fn runs_at_start(file: &str) -> bool {
    let module = file.split(['/', '.']).next().unwrap_or(file);
    (file.ends_with(".pth") && !file.contains('/')) || matches!(module, "sitecustomize" | "usercustomize")
}

/// Where a member of a wheel ends up, relative to `site-packages`, if it goes there.
pub fn installed_path(member: &str) -> Option<String> {
    let path = super::join("", member)?;
    match path.splitn(3, '/').collect::<Vec<_>>()[..] {
        [data, "purelib" | "platlib", rest] if data.ends_with(".data") => Some(rest.to_owned()),
        [data, "data", rest] if data.ends_with(".data") => {
            rest.split_once("/site-packages/").map(|(_, inside)| inside.to_owned())
        }
        [data, ..] if data.ends_with(".data") => None,
        _ => Some(path),
    }
}

/// A wheel's requirements as they stand when these extras are asked for. pip skips the others itself.
pub fn with_extras(requires: &[String], extras: &[String]) -> Vec<String> {
    static EXTRA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"extra\s*==\s*["']([^"']*)["']"#));
    let is_asked = |found: regex::Captures| extras.iter().any(|extra| normalize(extra.trim()) == normalize(&found[1]));
    let wanted = requires.iter().filter(|line| !EXTRA.is_match(line) || EXTRA.captures_iter(line).any(is_asked));
    wanted.map(|line| EXTRA.replace_all(line, r#"python_version >= "0""#).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_give_the_normal_name() {
        let read = |file| distribution(file).map(|id| id.purl());
        assert_eq!(read("Zope.Interface-7.0-1-cp311-none-any.whl").unwrap(), "pkg:pypi/zope-interface@7.0");
        assert_eq!(read("python-dateutil-2.8.2.tar.gz").unwrap(), "pkg:pypi/python-dateutil@2.8.2");
        assert_eq!(read("readme.txt"), None);
    }

    #[test]
    fn test_groups_follow_includes_without_looping() {
        let text = "[project.optional-dependencies]\ntest = [\"a\"]\ndocs = [\"x\"]\n[dependency-groups]\n\
                    dev = [\"b\", {include-group = \"lint\"}]\nlint = [\"c\", {include-group = \"dev\"}]\n";
        assert_eq!(test_dependencies(&text.parse().unwrap()), ["a", "b", "c"]);
    }

    #[test]
    fn a_mention_is_a_whole_name() {
        let document = Document::sample("setup.py", "# six\nsetup(install_requires=['sixteen',\n 'Six>=1'])");
        assert_eq!(mentions(&[document])["six"].line, 3);
    }
}
