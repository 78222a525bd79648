//! Go: where its modules lie, and what `go list` says of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock};
use crate::common::domain::{PackageId, Site};
use crate::common::ecosystem::Document;

/// A module that no proxy has, for learning which proxy go asks.
pub const QUERY_PACKAGE: &str = "which-registry.invalid/a";

pub struct GoFormats;

impl ProjectFormats for GoFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, manifest: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        lock::go::read(manifest).map(|_| Some(Claims::default()))
    }

    fn is_manifest(&self, _: &str) -> bool {
        // `go.mod` names every version, and is read as a lockfile.
        false
    }

    fn read_manifest(&self, _: Document) -> Result<Manifest, FormatError> {
        Err(FormatError::invalid("it is no manifest"))
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, _: &mut [Manifest], _: ReadFile, _: Unparsed) {}

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        asked.exact == version
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        lock::go::read(file)
    }

    fn read_joint_lockfiles(&self, files: &[&str], read: ReadFile, unparsed: Unparsed) -> HashMap<String, Vec<Entry>> {
        lock::go::read_workspaces(files, read, unparsed)
    }

    fn left_out(&self, lockfile: &Document) -> Option<&'static str> {
        lock::go::is_partial(lockfile).then_some("before Go 1.17, it lists only direct dependencies")
    }

    fn unread_dependencies(&self, _: &str, _: ReadFile, _: &[Manifest]) -> Option<String> {
        None
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, _: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

/// The fields that [`Listed`] takes.
pub const FIELDS: &str = "-json=ImportPath,Name,Module,Imports,Error";

/// One package of a build.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Listed {
    pub import_path: String,
    name: String,
    /// `None` for the standard library.
    pub module: Option<Module>,
    pub imports: Vec<String>,
    pub error: Option<Fault>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Module {
    pub path: String,
    pub version: String,
    /// Empty if it is vendored.
    pub dir: String,
    pub main: bool,
    pub replace: Option<Box<Module>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Fault {
    pub err: String,
}

/// A module that the build takes packages from.
pub struct Used<'a> {
    pub module: &'a Module,
    /// Those of its packages that another module may import.
    pub public: BTreeSet<&'a str>,
    /// Places in the same list.
    pub needs: BTreeSet<usize>,
    /// The project's own code imports it.
    pub direct: bool,
}

pub fn listed(answer: &[u8]) -> Vec<Listed> {
    serde_json::Deserializer::from_slice(answer).into_iter().map_while(Result::ok).collect()
}

/// The dependencies among a build's packages, each after those that it needs.
pub fn used(packages: &[Listed]) -> Vec<Used<'_>> {
    fn foreign(package: &Listed) -> Option<&Module> {
        package.module.as_ref().filter(|module| !module.main)
    }
    // go lists a package after its imports, so a module's last package comes after all that the module needs.
    let last: BTreeMap<&str, (usize, &Module)> =
        (0..).zip(packages).filter_map(|(at, one)| foreign(one).map(|module| (&*module.path, (at, module)))).collect();
    let mut ordered = Vec::from_iter(last.into_values());
    ordered.sort_by_key(|(at, _)| *at);
    let numbers: HashMap<&str, usize> = ordered.iter().map(|(_, module)| &*module.path).zip(0..).collect();
    let place = |package: &Listed| numbers.get(&*foreign(package)?.path).copied();
    let owners: HashMap<&str, usize> =
        packages.iter().filter_map(|one| Some((&*one.import_path, place(one)?))).collect();
    let blank = |(_, module)| Used { module, public: BTreeSet::new(), needs: BTreeSet::new(), direct: false };
    let mut all: Vec<Used> = ordered.into_iter().map(blank).collect();
    for package in packages {
        let imported = package.imports.iter().filter_map(|path| owners.get(&**path).copied());
        let Some(at) = place(package) else {
            imported.for_each(|other| all[other].direct = true);
            continue;
        };
        all[at].needs.extend(imported.filter(|&other| other != at));
        let path = package.import_path.split(' ').next().unwrap_or_default();
        if package.name != "main" && package.error.is_none() && !path.split('/').any(|part| part == "internal") {
            all[at].public.insert(path);
        }
    }
    all
}

/// The module that a `go.mod` requires for a package, and its line.
pub fn requirement<'a>(manifest: &'a Document, package: &str) -> Option<(&'a str, Site)> {
    let required = manifest.lines().filter_map(|(at, line)| {
        let module = line.split_whitespace().find(|word| *word != "require")?.trim_matches('"');
        format!("{package}/").starts_with(&format!("{module}/")).then_some((module, at))
    });
    required
        .min_by_key(|(module, _)| std::cmp::Reverse(module.len()))
        .map(|(module, at)| (module, manifest.site_at(at)))
}

/// Whether a package would lie in the module itself.
pub fn is_own(manifest: &Document, package: &str) -> bool {
    let own = manifest.lines().find_map(|(_, line)| line.strip_prefix("module")?.split_whitespace().next());
    own.is_some_and(|own| format!("{package}/").starts_with(&format!("{}/", own.trim_matches('"'))))
        && requirement(manifest, package).is_none_or(|(module, _)| Some(module.len()) < own.map(str::len))
}

/// A program that only imports these packages, so that all it does is to initialise them. It waits up to two
/// seconds for what they start.
pub fn importer<'a>(packages: impl Iterator<Item = &'a str>) -> String {
    let imports: String = packages.map(|path| format!("import _ {}\n", serde_json::Value::from(path))).collect();
    let wait = "for i := 0; i < 200 && runtime.NumGoroutine() > 1; i++ { time.Sleep(10 * time.Millisecond) }";
    format!("package main\nimport \"runtime\"\nimport \"time\"\n{imports}func main() {{ {wait} }}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_belongs_to_the_longest_module() {
        let text = "module app.test\nrequire a.test/b v1.0.0\nrequire (\n\ta.test/b/c v1.0.0\n\ta.test/bb v1.0.0\n)\n";
        let manifest = Document::sample("go.mod", text);
        let line = |package| requirement(&manifest, package).map(|(_, site)| site.line);
        assert_eq!(["a.test/b/x", "a.test/b/c/d", "a.test/bbb"].map(line), [Some(2), Some(4), None]);
    }
}
