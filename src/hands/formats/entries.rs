//! The ways into a package: what can be imported, and what can be started.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::common::ecosystem::places::is_incidental;
use crate::common::ecosystem::{join, split};

/// The conditions under which Node itself takes an export. Bundlers take the others.
const NODES: [&str; 6] = ["node", "node-addons", "import", "require", "module-sync", "default"];
const NOT_CODE: [&str; 12] =
    [".ts", ".mts", ".cts", ".tsx", ".json", ".css", ".scss", ".map", ".wasm", ".html", ".md", "/"];

/// An npm package's files that users import: the main ones, those under further names, then the bundlers'.
pub fn npm_entries(manifest: &Value) -> Vec<String> {
    let mut ranked = Vec::new();
    leaves(&manifest["exports"], 0, &mut ranked);
    let main = manifest["main"].as_str().filter(|main| !main.is_empty());
    match main {
        Some(main) => ranked.push((0, main)),
        None if ranked.is_empty() => ranked.push((0, "index")),
        None => {}
    }
    ranked.extend(["module", "browser"].iter().filter_map(|key| Some((2, manifest[key].as_str()?))));
    ranked.sort_by_key(|(rank, _)| *rank);
    // A command starts to work as soon as it is loaded, so it gets its `--help` instead, unless users import it too.
    let is_main = |path: &String| ranked.iter().any(|(rank, main)| *rank == 0 && join("", main).as_ref() == Some(path));
    let mut seen: HashSet<String> = npm_commands(manifest).into_iter().filter(|path| !is_main(path)).collect();
    let is_code = |path: &&str| !path.contains('*') && !NOT_CODE.iter().any(|ending| path.ends_with(ending));
    let paths = ranked.into_iter().map(|(rank, path)| if rank == 0 { path.trim_end_matches('/') } else { path });
    paths.filter(is_code).filter_map(|path| join("", path)).filter(|path| seen.insert(path.clone())).collect()
}

fn leaves<'a>(exports: &'a Value, rank: u8, found: &mut Vec<(u8, &'a str)>) {
    match exports {
        Value::String(path) => found.push((rank, path)),
        Value::Array(choices) => choices.iter().for_each(|choice| leaves(choice, rank, found)),
        Value::Object(entries) => {
            for (key, inner) in entries {
                let is_usual = key == "." || NODES.contains(&&**key);
                leaves(inner, rank.max(if is_usual { 0 } else { 2 - u8::from(key.starts_with('.')) }), found);
            }
        }
        _ => {}
    }
}

pub fn npm_commands(manifest: &Value) -> Vec<String> {
    let named = manifest["bin"].as_object().into_iter().flat_map(|commands| commands.values());
    let paths = named.chain([&manifest["bin"]]).filter_map(|path| join("", path.as_str()?));
    paths.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The outermost modules among a wheel's files, also those inside a namespace package.
pub fn python_modules(files: &[String]) -> Vec<String> {
    let packages: HashSet<&str> = files.iter().filter_map(|file| file.strip_suffix("/__init__.py")).collect();
    let module = |file: &String| {
        let outermost = file.match_indices('/').map(|(at, _)| &file[..at]).find(|folder| packages.contains(folder));
        let (folder, name) = split(file);
        let stem = if [".py", ".pyc", ".so"].iter().any(|ending| name.ends_with(ending)) {
            name.split('.').next()
        } else {
            None
        };
        let path = outermost.map(String::from).or_else(|| join(folder, stem?))?;
        let is_name = |part: &str| part.chars().all(|c| c.is_alphanumeric() || c == '_') && !part.starts_with("__");
        (path.split('/').all(is_name) && path != "setup").then_some(path)
    };
    let all: BTreeSet<String> = files.iter().filter_map(module).collect();
    let (stray, mut meant): (Vec<_>, Vec<_>) = all.into_iter().partition(|path| is_incidental(&format!("{path}/")));
    // Tests and examples get into wheels by mistake, and may do anything when they are loaded.
    if meant.is_empty() {
        meant = stray;
    }
    meant.sort_by_key(|path| (path.matches('/').count(), path.starts_with('_')));
    meant.iter().map(|path| path.replace('/', ".")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_module_systems_come_first_and_commands_not_at_all() {
        let exports = json!({
            ".": { "browser": "./b.js", "import": "./a.mjs", "require": ["./a.cjs"], "types": "./a.d.ts" },
            "./cli": "./cli.js",
            "./more": { "default": "./more.js" },
            "./*": "./lib/*.js",
            "./hidden": null,
        });
        let manifest =
            json!({ "exports": exports, "main": "a.cjs", "module": "../out.js", "bin": { "a": "./cli.js" } });
        assert_eq!(npm_entries(&manifest), ["a.mjs", "a.cjs", "more.js", "b.js"]);
        assert_eq!(npm_commands(&manifest), ["cli.js"]);
        assert_eq!(
            [json!({}), json!({ "main": "./" }), json!(7)].map(|it| npm_entries(&it)),
            [["index"], [""], ["index"]]
        );
    }

    #[test]
    fn a_wheel_gives_its_outermost_modules() {
        let files = [
            "_fast.cpython-311-x86_64-linux-gnu.so",
            "lib/__init__.py",
            "lib/inner/__init__.py",
            "corp/cloud/store/__init__.py",
            "lib.libs/libz.so",
            "tests/__init__.py",
            "lib-1.0.dist-info/METADATA",
            "one.py",
        ];
        assert_eq!(python_modules(&files.map(String::from)), ["lib", "one", "_fast", "corp.cloud.store"]);
    }
}
