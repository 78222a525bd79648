//! Python: project files, distribution names and metadata.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::{PackageId, Site};
pub use crate::common::ecosystem::python::{
    Link, TEST_GROUPS, distribution, easiest_to_read, index_links, is_for_development, is_main_list, mismatch,
    normalize, release_mismatch, requirements_owner, stem,
};
use crate::common::ecosystem::{Document, pattern, split};

pub struct PythonFormats;

impl ProjectFormats for PythonFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames {
            unread_lockfiles: &[],
            used_from_package: &["PKG-INFO", "setup.py"],
            registry_settings: &["pyproject.toml", "uv.toml"],
            packing: Packing::Plain,
        }
    }

    fn claims(&self, manifest: &Document, beside: Beside) -> Result<Option<Claims>, FormatError> {
        claims(manifest, beside)
    }

    fn is_manifest(&self, path: &str) -> bool {
        match split(path) {
            (_, "pyproject.toml" | "Pipfile") | ("", "PKG-INFO") => true,
            (folder, "METADATA") => folder.ends_with(".dist-info"),
            _ => requirements_owner(path).is_some(),
        }
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        manifest::python::read(document)
    }

    fn is_superseded(&self, path: &str, read: ReadFile) -> bool {
        compiled_form(path).is_some_and(|compiled| read(&compiled).is_ok())
    }

    fn link_manifests(&self, manifests: &mut [Manifest], read: ReadFile, unparsed: Unparsed) {
        manifest::constraints::apply(manifests, read, unparsed);
    }

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        super::requirements::admits(&asked.spec, version)
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        match split(&file.path).1 {
            "uv.lock" => lock::python::read_uv(file),
            "poetry.lock" => lock::python::read_poetry(file),
            "pdm.lock" => lock::python::read_pdm(file),
            "Pipfile.lock" => lock::python::read_pipenv(file),
            _ => lock::python::read_pylock(file),
        }
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, path: &str, read: ReadFile, manifests: &[Manifest]) -> Option<String> {
        let describes_them = |other: &Manifest| other.document.path == "PKG-INFO" && !other.asked.is_empty();
        let is_unread = matches!(split(path).1, "setup.py" | "setup.cfg")
            && read(path).is_ok_and(|file| file.text.contains("install_requires"))
            && !manifests.iter().any(describes_them);
        is_unread.then(|| "its dependencies are not read".into())
    }

    fn has_install_hooks(&self, file: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        split(&file.path).1 == "setup.py"
    }

    fn has_hooks_as_dependency(&self, file: &Document, is_prebuilt: bool, lies_beside: &dyn Fn(&str) -> bool) -> bool {
        if is_prebuilt {
            // A wheel may carry its `setup.py`, which nothing runs.
            file.path.ends_with(".pth") && file.text.lines().any(|line| line.starts_with("import "))
        } else {
            self.has_install_hooks(file, lies_beside)
        }
    }

    fn runs_inside_tool(&self, file: &Document) -> bool {
        let name = split(&file.path).1;
        runs_at_start(name) && (!name.ends_with(".pth") || file.text.contains("import"))
    }

    fn is_published_manifest(&self, path: &str) -> bool {
        match split(path) {
            ("", "PKG-INFO") => true,
            (folder, "METADATA") => folder.ends_with(".dist-info") && !folder.contains('/'),
            _ => false,
        }
    }

    fn source_address(&self, manifest: &Document) -> Option<String> {
        source_link(&manifest.text)
    }

    fn consumer_files(&self, package: &PackageId, local_file: Option<&str>) -> Vec<(&'static str, String)> {
        let PackageId { name, version, .. } = package;
        let version = version.as_ref().map_or("", |version| version.as_str());
        vec![("requirements.txt", local_file.map_or(format!("{name}=={version}\n"), |file| format!("./{file}\n")))]
    }
}

fn claims(document: &Document, beside: Beside) -> Result<Option<Claims>, FormatError> {
    if compiled_form(split(&document.path).1).is_some_and(|compiled| beside(&compiled).is_some()) {
        return Ok(None);
    }
    if split(&document.path).1 != "pyproject.toml" {
        return Ok(Some(Claims::default()));
    }
    let (pyproject, is_locked) = (document.toml()?, beside("uv.lock").is_some());
    // Only its lockfile installs a workspace's members.
    let workspace =
        |key| if is_locked { strings(at(&pyproject, &["tool", "uv", "workspace", key])) } else { Vec::new() };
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

/// The file that pip-compile makes of a `.in` file. Where that exists, it is the one that gets installed.
pub fn compiled_form(path: &str) -> Option<String> {
    path.strip_suffix(".in").map(|stem| format!("{stem}.txt"))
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
    let path = crate::common::ecosystem::join("", member)?;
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

/// What a project's links are called when they lead to its source, the surest first.
const SOURCE_LABELS: [&str; 6] = ["source", "repository", "code", "github", "gitlab", "home"];

fn source_link(metadata: &str) -> Option<String> {
    let links = metadata_field(metadata, "Project-URL").filter_map(|link| link.split_once(','));
    let links: Vec<_> = links.chain(metadata_field(metadata, "Home-page").map(|url| ("home", url))).collect();
    let labelled = |word: &&str| links.iter().find(|(label, _)| label.to_ascii_lowercase().contains(word));
    SOURCE_LABELS.iter().find_map(labelled).map(|(_, url)| url.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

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
