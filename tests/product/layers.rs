//! Rules about the source itself: which module may use which, and where foreign text may be unwrapped.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// A module uses only those in the rows before its own.
const ROWS: [&[&str]; 5] = [
    &["domain"],
    &["policy", "rules", "audit", "wire", "ecosystem", "net", "store", "seccomp", "toolchain"],
    &["advisories", "brain", "judge", "gateway", "github", "cell", "report", "hands"],
    &["review", "publish"],
    &["cli"],
];

/// Each file's module, its path under `src`, and its code without its tests.
fn sources() -> Vec<(String, String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&top).unwrap().to_str().unwrap().to_owned();
        let module = path.split(['/', '.']).next().unwrap().to_owned();
        let code = std::fs::read_to_string(entry.path()).ok()?.split("#[cfg(test)]\nmod tests {").next()?.to_owned();
        (!matches!(&*module, "lib" | "main" | "fuzz") && !path.ends_with("/tests.rs")).then_some((module, path, code))
    };
    let all: Vec<_> = WalkDir::new(&top).into_iter().flatten().filter_map(read).collect();
    assert!(all.len() > 50);
    all
}

#[test]
fn a_module_uses_only_the_rows_below_it() {
    let row = |module: &str| {
        ROWS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no row"))
    };
    let used = Regex::new(r"crate::(?:\{([a-z_, ]+)\}|([a-z_]+))").unwrap();
    for (module, path, code) in sources() {
        let lists = used.captures_iter(&code).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
        for other in lists.flat_map(|list| list.split(", ")).filter(|other| *other != module) {
            assert!(row(other) < row(&module), "{path} uses {other}");
            assert!(other != "hands" || module == "cli", "{path} uses hands");
        }
    }
}

#[test]
fn foreign_text_is_unwrapped_only_where_it_is_matched_or_escaped() {
    for (module, path, code) in sources().into_iter().filter(|(.., code)| code.contains("expose")) {
        let matches_or_escapes = ["domain", "ecosystem", "judge", "report", "hands"].contains(&&*module)
            || path == "gateway/route.rs"
            || path.starts_with("review/ledger/");
        assert!(matches_or_escapes, "{path} unwraps foreign text:\n{code}");
    }
}

#[test]
fn the_host_parses_no_repository_or_archive() {
    let operators_own = "advisories/folder.rs";
    for (_, path, code) in sources().into_iter().filter(|(module, path, _)| module != "hands" && path != operators_own)
    {
        for parser in
            ["git2::Repository", "git2::Index", "tar::Archive", "zip::", "cargo_metadata", "ast_grep", "tree_sitter"]
        {
            assert!(!code.contains(parser), "{path} uses {parser}");
        }
    }
}

#[test]
fn the_threat_model_names_tests_that_exist() {
    let model = include_str!("../../docs/threat-model.md");
    let links: Vec<_> =
        Regex::new(r"\[`(\w+)`\]\[(\w+)\]").unwrap().captures_iter(model).map(|link| link.extract().1).collect();
    for [test, label] in &links {
        let file = model.lines().find_map(|line| line.strip_prefix(&format!("[{label}]: ../"))).unwrap();
        let code = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
        assert!(code.contains(&format!("fn {test}()")), "{file} has no {test}");
    }
    assert!(links.len() > 20);
}
