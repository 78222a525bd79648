//! Cargo: manifests, settings, index paths, and the arguments that cargo gives rustc.

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Claims, Document, Recipe, split};
use crate::domain::{Ecosystem, PackageName, Site};

pub(super) const SECTIONS: [&str; 5] =
    ["dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"];
/// Keys of `.cargo/config.toml` that make cargo start a program of the project's choosing.
const PROGRAM_KEYS: [&str; 6] =
    ["rustc-wrapper", "rustc-workspace-wrapper", "rustc", "linker", "runner", "credential-provider"];

pub const RECIPE: Recipe = Recipe {
    ecosystem: Ecosystem::Cargo,
    registry_variables: &["CARGO_REGISTRIES_CRATES_IO_INDEX"],
    probe_suffix: "config.json",
    unit_folder: |path| Some(split(path)).filter(|(_, name)| *name == "Cargo.toml").map(|(folder, _)| folder),
    read: |manifest, _| claims(manifest),
};

fn claims(manifest: &Document) -> Result<Option<Claims>, String> {
    let mut table = manifest.toml()?;
    let mut claims = Claims::default();
    if let Some(workspace) = table.get("workspace") {
        // Cargo refuses to build a package under a workspace by itself, unless it is excluded.
        let excluded =
            workspace.get("exclude").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        claims.excluded = excluded.flat_map(|path| [path.to_owned(), format!("{path}/**")]).collect();
        (claims.members, claims.standalone) = (vec!["**".into()], true);
    } else if !table.contains_key("package") {
        return Err("it has neither [package] nor [workspace]".into());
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
            keys.extend(unwanted.then(|| key.to_owned()));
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

/// The folder of a crate's file in a sparse index, such as `se/rd`.
pub fn index_prefix(name: &PackageName) -> String {
    match name.as_str() {
        name if name.len() < 3 => name.len().to_string(),
        name if name.len() == 3 => format!("3/{}", &name[..1]),
        name => format!("{}/{}", &name[..2], &name[2..4]),
    }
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

    #[test]
    fn index_prefixes_follow_the_names_length() {
        let prefix = |name| index_prefix(&PackageName::parse(name).unwrap());
        assert_eq!(["a", "cc", "syn", "serde"].map(prefix), ["1", "2", "3/s", "se/rd"]);
    }
}
