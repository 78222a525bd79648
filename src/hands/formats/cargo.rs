//! Cargo: manifests, settings, index paths, and the arguments that cargo gives rustc.

use std::collections::HashMap;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::{PackageId, PackageName, Site};
use crate::common::ecosystem::{Document, split};

pub(super) const SECTIONS: [&str; 5] =
    ["dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"];
/// Keys of `.cargo/config.toml` that make cargo start a program of the project's choosing.
const PROGRAM_KEYS: [&str; 6] =
    ["rustc-wrapper", "rustc-workspace-wrapper", "rustc", "linker", "runner", "credential-provider"];

pub struct CargoFormats;

impl ProjectFormats for CargoFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames {
            unread_lockfiles: &[],
            used_from_package: &["Cargo.toml"],
            registry_settings: &[".cargo/config.toml"],
            packing: Packing::Plain,
        }
    }

    fn claims(&self, manifest: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        claims(manifest)
    }

    fn is_manifest(&self, path: &str) -> bool {
        split(path).1 == "Cargo.toml"
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        manifest::cargo::read(document)
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, manifests: &mut [Manifest], _: ReadFile, _: Unparsed) {
        manifest::cargo::inherit(manifests);
    }

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        match (semver::VersionReq::parse(&asked.spec), semver::Version::parse(version)) {
            (Ok(range), Ok(version)) => range.matches(&version),
            _ => true,
        }
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        lock::cargo::read(file)
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, _: &str, _: ReadFile, _: &[Manifest]) -> Option<String> {
        None
    }

    fn has_install_hooks(&self, file: &Document, lies_beside: &dyn Fn(&str) -> bool) -> bool {
        if split(&file.path).1 != "Cargo.toml" {
            return false;
        }
        let Ok(manifest) = file.tree() else { return false };
        let (package, script) = (manifest["package"]["name"].text(), manifest["package"]["build"].text());
        let has_script = script != "false" && (!script.is_empty() || lies_beside("build.rs"));
        !package.is_empty() && has_script
    }

    fn has_hooks_as_dependency(&self, file: &Document, _: bool, lies_beside: &dyn Fn(&str) -> bool) -> bool {
        self.has_install_hooks(file, lies_beside)
    }

    fn runs_inside_tool(&self, file: &Document) -> bool {
        split(&file.path).1 == "Cargo.toml"
            && file
                .tree()
                .is_ok_and(|it| ["proc-macro", "proc_macro"].iter().any(|key| it["lib"][key].text() == "true"))
    }

    fn is_published_manifest(&self, path: &str) -> bool {
        path == "Cargo.toml"
    }

    fn source_address(&self, manifest: &Document) -> Option<String> {
        Some(manifest.tree().ok()?["package"]["repository"].text().to_owned())
    }

    fn consumer_files(&self, package: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        let PackageId { name, version, .. } = package;
        let version = version.as_ref().map_or("", |version| version.as_str());
        let head = "[package]\nname = \"consumer-app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
        let manifest = format!("{head}[lib]\ndoctest = false\n[dependencies]\n\"{name}\" = \"={version}\"\n");
        vec![("Cargo.toml", manifest), ("src/lib.rs", String::new())]
    }
}

fn claims(manifest: &Document) -> Result<Option<Claims>, FormatError> {
    let mut table = manifest.toml()?;
    let mut claims = Claims::default();
    if let Some(workspace) = table.get("workspace") {
        // Cargo refuses to build a package under a workspace by itself, unless it is excluded.
        let excluded =
            workspace.get("exclude").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        claims.excluded = excluded.flat_map(|path| [path.to_owned(), format!("{path}/**")]).collect();
        (claims.members, claims.standalone) = (vec!["**".into()], true);
    } else if !table.contains_key("package") {
        return Err(FormatError::invalid("it has neither [package] nor [workspace]"));
    }
    each_dependency_table(&mut table, &mut |dependencies| {
        claims.locals.extend(dependencies.values().filter_map(|entry| entry.get("path")?.as_str()).map(String::from));
    });
    Ok(Some(claims))
}

fn each_dependency_table(table: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (key, value) in table.iter_mut() {
        let Some(inner) = value.as_table_mut() else { continue };
        match key.as_str() {
            "workspace" => each_dependency_table(inner, visit),
            "target" => {
                inner.iter_mut().filter_map(|(_, v)| v.as_table_mut()).for_each(|t| each_dependency_table(t, visit))
            }
            "patch" => inner.iter_mut().filter_map(|(_, v)| v.as_table_mut()).for_each(&mut *visit),
            key if SECTIONS.contains(&key) => visit(inner),
            _ => {}
        }
    }
}

/// The line on which a manifest asks for the dependency with this key.
pub fn dependency_site(manifest: &Document, key: &str) -> Site {
    fn find(table: &DeTable, wanted: &str, in_section: bool) -> Option<usize> {
        table.iter().find_map(|(key, value)| match (key.get_ref().as_ref(), value.get_ref()) {
            (name, _) if in_section => (name == wanted).then_some(key.span().start),
            ("package" | "workspace", _) => None,
            (name, DeValue::Table(inner)) => find(inner, wanted, SECTIONS.contains(&name)),
            _ => None,
        })
    }
    let found = DeTable::parse(&manifest.text).ok().and_then(|table| find(table.get_ref(), key, false));
    manifest.site_at(found.unwrap_or(0))
}

/// The line of `.cargo/config.toml` that names a program for cargo to start.
pub fn program_site(config: &Document) -> Site {
    let sets_program = |line: &str| {
        let key = line.split('=').next().and_then(|key| key.trim().rsplit('.').next());
        key.is_some_and(|key| PROGRAM_KEYS.contains(&key))
    };
    config.site_at(config.lines().find(|(_, line)| sets_program(line)).map_or(0, |(offset, _)| offset))
}

/// The packages that an error of cargo's blames, the missing one first, then those that need it.
pub fn blamed_in(error: &str) -> Vec<String> {
    let markers = [
        "no matching package named `",
        "searched package name: `",
        "for the requirement `",
        "failed to get `",
        "source for dependency `",
        "failed to select a version for `",
        "failed to download `",
        "failed to download ",
        "required by package `",
        "as a dependency of package `",
        "of package `",
    ];
    let name = |rest: &str| {
        rest.split([' ', '`']).next().filter(|name| !matches!(*name, "" | "from" | "replaced")).map(String::from)
    };
    let after = |marker| error.split(marker).skip(1).filter_map(name).collect::<Vec<_>>();
    let downloads = error.split("/crates/").skip(1).filter_map(|rest| rest.split('/').next()).map(String::from);
    downloads.chain(markers.into_iter().flat_map(after)).filter(|name| PackageName::parse(name).is_some()).collect()
}

/// The manifest without its dependency on a package, or nothing if it has none.
pub fn without_dependency(manifest: &Document, package: &str) -> Option<String> {
    let mut table = manifest.toml().ok()?;
    let mut keys = Vec::new();
    each_dependency_table(&mut table, &mut |dependencies| {
        dependencies.retain(|key, entry| {
            let unwanted = key == package || entry.get("package").and_then(Value::as_str) == Some(package);
            if unwanted {
                keys.push(key.to_owned());
            }
            !unwanted
        });
    });
    let features = table.get_mut("features").and_then(Value::as_table_mut).into_iter().flatten();
    for list in features.filter_map(|(_, list)| list.as_array_mut()) {
        let named = |item: &Value| item.as_str()?.trim_start_matches("dep:").split(['/', '?']).next().map(String::from);
        list.retain(|item| named(item).is_none_or(|name| !keys.contains(&name)));
    }
    (!keys.is_empty()).then(|| table.to_string())
}

/// The user's settings in a cell. They rank below the project's, so vendored sources still win.
pub fn home_config(main: &str, named: &[(String, String)]) -> String {
    let index = |url: &str| Value::from(format!("sparse+{url}"));
    let registries =
        named.iter().map(|(name, url)| format!("[registries.{}]\nindex = {}\n", Value::from(&**name), index(url)));
    format!("[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = {}\n", index(main))
        + &registries.collect::<String>()
}

/// The toolchain that `rust-toolchain` or `rust-toolchain.toml` asks for.
pub fn pinned_channel(file: &Document) -> String {
    let channel = |table: Table| Some(table.get("toolchain")?.get("channel")?.as_str()?.to_owned());
    file.toml().map_or_else(|_| file.text.clone(), |table| channel(table).unwrap_or_default())
}

/// The file that a call of rustc writes, if it compiles a proc macro.
pub fn macro_library(arguments: &[String]) -> Option<String> {
    let after = |flag: &'static str| arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1]);
    let suffix = after("-C").find_map(|option| option.strip_prefix("extra-filename=")).unwrap_or_default();
    let name = after("--crate-name").next()?;
    after("--crate-type").any(|kind| kind == "proc-macro").then(|| format!("lib{name}{suffix}.so"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = r#"[package]
name = "log"
[features]
default = ["dep:fast", "fast?/std", "other"]
[dependencies]
fast = { package = "fast-real", version = "1", optional = true }
[target.'cfg(unix)'.dev-dependencies.log]
version = "1"
"#;

    #[test]
    fn dependency_lines_are_found_in_every_kind_of_table() {
        let manifest = Document::sample("Cargo.toml", MANIFEST);
        assert_eq!(["fast", "log", "absent"].map(|key| dependency_site(&manifest, key).line), [6, 7, 1]);
    }

    #[test]
    fn a_dependency_leaves_with_its_features() {
        let manifest = Document::sample("Cargo.toml", MANIFEST);
        let rest = without_dependency(&manifest, "fast-real").unwrap();
        assert!(!rest.contains("fast") && rest.contains("other") && rest.contains("dev-dependencies"), "{rest}");
        assert_eq!(without_dependency(&manifest, "absent"), None);
    }
}
