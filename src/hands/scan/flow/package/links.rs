//! Finds the file that an import or a name leads to, by each language's own rules.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use super::{FileId, Package};
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{join, split};
use crate::common::rules::Pattern;
use crate::common::rules::language::Language;

const JAVASCRIPT_ENDINGS: [&str; 11] =
    ["", ".js", ".cjs", ".mjs", ".ts", ".tsx", ".jsx", ".json", "/index.js", "/index.ts", "/index.tsx"];
/// Of the files that define one name, the most that are tried.
pub(super) const MAX_DEFINERS: usize = 256;

/// In each, the first group is what is looked for.
struct Patterns {
    relative_path: Pattern,
    python_import: Pattern,
    sourced: Pattern,
    rust_item: Pattern,
    public_module: Pattern,
    go_item: Pattern,
    qualified_name: Pattern,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |source: &str| Pattern::from(source.to_owned());
    Patterns {
        relative_path: pattern(r#"(?:require\(|from|import\(?)\s*['"`](\.[\w./@-]*)['"`]"#),
        python_import: pattern(r"(?m)^[ \t]*((?:from [\w.]+ )?import (?:\([^)]*\)|[^\n]*))"),
        sourced: pattern(r#"(?m)^[ \t]*(?:source|\.) +[^\n]*?([\w.-]+(?:/[\w.-]+)*)"?[ \t]*$"#),
        rust_item: pattern(r"(?m)^(?:pub(?:\(\w+\))? )?(?:async |unsafe |const )*(?:fn|const|static|struct) (\w+)"),
        public_module: pattern(r"(?m)^((?:#\[cfg\([^\n]*test[^\n]*\s+)?pub mod \w+);"),
        go_item: pattern(r"(?m)^(?:(?:func|var|const|type) |\t(?:\w+ +)??)(\w+)(?:[(\[]| +=| struct)"),
        qualified_name: pattern(r"((?:\w+(?:::|\.))?\w+)"),
    }
});

pub(super) fn groups<'a>(pattern: &'a Pattern, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.captures_iter(text.as_bytes()).filter_map(|found| text.get(found.get(1)?.range()))
}

impl Package {
    /// The file behind a module's name in JavaScript or Python.
    pub fn module(&self, from: FileId, name: &str) -> Option<FileId> {
        if self.language(from) == Some(Language::Python) {
            return self.python_module(from, name);
        } else if let Some(inner) = name.strip_prefix("@/").or(name.strip_prefix("~/")) {
            // By a common convention, these stand for the project's folder or its sources.
            let in_folder = |folder| self.javascript_module(&join(folder, inner)?);
            return upwards(self.folder(from)).find_map(in_folder);
        } else if !name.starts_with('.') {
            return None;
        }
        self.javascript_module(&join(self.folder(from), name)?)
    }

    fn javascript_module(&self, path: &str) -> Option<FileId> {
        let with_ending = |stem: &str| {
            JAVASCRIPT_ENDINGS.iter().find_map(|ending| self.at(format!("{stem}{ending}").trim_start_matches('/')))
        };
        // TypeScript names a module by the file that it will be compiled to.
        with_ending(path).or_else(|| with_ending(path.strip_suffix(".js")?))
    }

    /// A module in the Python package whose `__init__.py` this is.
    pub fn submodule(&self, package: FileId, name: &str) -> Option<FileId> {
        let is_package = split(&self.files[package].path).1 == "__init__.py";
        if is_package { self.python_module(package, &format!(".{name}")) } else { None }
    }

    fn python_module(&self, from: FileId, name: &str) -> Option<FileId> {
        let dotted = name.trim_start_matches('.');
        let in_folder = |folder: &str| {
            let path = join(folder, &dotted.replace('.', "/"))?;
            self.at(&join(&path, "__init__.py")?).or_else(|| self.at(&format!("{path}.py")))
        };
        let mut above = upwards(self.folder(from));
        if let Some(levels) = (name.len() - dotted.len()).checked_sub(1) {
            return in_folder(above.nth(levels)?);
        }
        // Inside a package, a name without dots does not mean the file beside it.
        let is_top = |folder: &&str| join(folder, "__init__.py").and_then(|path| self.at(&path)).is_none();
        above.filter(is_top).chain(["src"]).find_map(in_folder)
    }

    /// The other file that defines a name in Rust or Go. `qualifier` is the module before the name, if there is one.
    pub fn definer(&self, from: FileId, qualifier: &str, name: &str) -> Option<FileId> {
        let language = self.language(from)?;
        let is_meant = |&file: &FileId| {
            let (folder, file_name) = split(&self.files[file].path);
            let is_beside = folder == self.folder(from);
            let is_crate_root = matches!(file_name, "lib.rs" | "main.rs" | "mod.rs");
            match (language, qualifier) {
                (Language::Go, "") => is_beside,
                (Language::Go, _) => split(folder).1 == qualifier,
                (_, "" | "crate" | "super" | "self") => {
                    is_beside || (is_crate_root && self.folder(from).starts_with(folder))
                }
                _ => file_name.strip_suffix(".rs") == Some(qualifier) || split(folder).1 == qualifier,
            }
        };
        let candidates = self.definers.get(name)?.iter().copied().take(MAX_DEFINERS);
        let shared_start = |&file: &FileId| {
            self.files[file].path.bytes().zip(self.files[from].path.bytes()).take_while(|(a, b)| a == b).count()
        };
        let others = candidates.filter(|&file| file != from && self.language(file) == Some(language));
        others.filter(is_meant).max_by_key(shared_start)
    }

    /// The files that are imported by those whose paths are accepted, directly or not.
    pub fn imported_from(&self, is_root: &dyn Fn(&str) -> bool) -> BTreeSet<FileId> {
        let mut open: Vec<FileId> = (0..self.files.len()).filter(|&file| is_root(&self.files[file].path)).collect();
        let mut imported = BTreeSet::new();
        while let Some(file) = open.pop() {
            // Where a name needs no import, which file it is from is only a guess.
            let used = match self.language(file) {
                Some(Language::Rust) if !self.is_late() => self.public_modules(file),
                Some(Language::Ruby | Language::Php) if !self.is_late() => self.required_by(file),
                Some(Language::Rust | Language::Go | Language::Java | Language::Shell) | None => Vec::new(),
                Some(_) => self.uses[file].clone(),
            };
            open.extend(used.into_iter().filter(|&used| imported.insert(used)));
        }
        imported
    }

    /// Those of a Rust file that declares a folder's modules, but not those that only its tests have.
    fn public_modules(&self, file: FileId) -> Vec<FileId> {
        if !matches!(split(&self.files[file].path).1, "lib.rs" | "mod.rs") {
            return Vec::new();
        }
        let text = self.text(file).unwrap_or_default();
        let declared = groups(&PATTERNS.public_module, &text).filter_map(|it| it.strip_prefix("pub mod "));
        let paths = declared.flat_map(|name| [format!("{name}.rs"), format!("{name}/mod.rs")]);
        paths.filter_map(|path| self.at(&join(self.folder(file), &path)?)).collect()
    }

    pub(super) fn defined_in(&self, file: FileId) -> BTreeSet<String> {
        let pattern = match self.language(file) {
            Some(Language::Rust) => &PATTERNS.rust_item,
            Some(Language::Go) if !self.files[file].path.ends_with("_test.go") => &PATTERNS.go_item,
            Some(language) if language.is_class_based() => return self.classes_in(file, language),
            _ => return BTreeSet::new(),
        };
        let text = self.text(file).unwrap_or_default();
        // In Go, only a group of constants or variables holds indented definitions.
        let is_definition = |found: &regex::bytes::Captures| !found[0].starts_with(b"\t") || found[0].ends_with(b"=");
        let found = pattern.captures_iter(text.as_bytes()).filter(is_definition);
        found.map(|found| String::from_utf8_lossy(&found[1]).into_owned()).collect()
    }

    pub(super) fn used_in(&self, file: FileId, text: &str) -> Vec<FileId> {
        let used: BTreeSet<FileId> = match self.language(file) {
            None => BTreeSet::new(),
            Some(Language::Shell) => groups(&PATTERNS.sourced, text).filter_map(|path| self.find(file, path)).collect(),
            Some(Language::Python) => {
                groups(&PATTERNS.python_import, text).flat_map(|line| self.imported_by(file, line)).collect()
            }
            Some(Language::Rust | Language::Go) => {
                let names = PATTERNS.qualified_name.find_iter(text.as_bytes());
                let names: HashSet<&str> = names.filter_map(|found| text.get(found.range())).collect();
                let definer = |name: &str| match name.split_once("::").or(name.split_once('.')) {
                    Some((qualifier, last)) => {
                        self.definer(file, qualifier, last).or(self.definer(file, "", qualifier))
                    }
                    None => self.definer(file, "", name),
                };
                names.into_iter().filter_map(definer).collect()
            }
            Some(language) if language.is_class_based() => self.classes_used_in(file, text),
            Some(_) => groups(&PATTERNS.relative_path, text).filter_map(|name| self.module(file, name)).collect(),
        };
        used.into_iter().collect()
    }

    fn imported_by(&self, file: FileId, statement: &str) -> Vec<FileId> {
        let (module, names) = statement.split_once("import ").unwrap_or_default();
        let module = module.trim_start_matches("from ").trim();
        let separator = if module.is_empty() || module.ends_with('.') { "" } else { "." };
        let names = names.trim_matches(['(', ')']).split(',').filter_map(|name| name.split_whitespace().next());
        let find = |name| {
            let submodule = self.python_module(file, &format!("{module}{separator}{name}"));
            if module.is_empty() { submodule } else { submodule.or_else(|| self.python_module(file, module)) }
        };
        names.filter_map(find).collect()
    }
}
