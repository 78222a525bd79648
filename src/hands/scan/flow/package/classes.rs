//! Finds the file that defines a class or a function in Java, Ruby or PHP, where a name is used without its file.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use super::links::{MAX_DEFINERS, groups};
use super::{FileId, Package};
use crate::common::ecosystem::split;
use crate::common::rules::Pattern;
use crate::common::rules::language::Language;

/// The folders that stand for a project's outermost namespace, whatever that is called.
const SOURCE_FOLDERS: [&str; 3] = ["src", "lib", "app"];

/// In each, the first group is what is looked for.
struct Patterns {
    java_class: Pattern,
    ruby_class: Pattern,
    php_class: Pattern,
    word: Pattern,
    required: Pattern,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |source: &str| Pattern::from(source.to_owned());
    Patterns {
        java_class: pattern(r"(?m)^[ \t]*(?:[@\w]+ )*(?:class|interface|enum|record) ([A-Z]\w*)"),
        ruby_class: pattern(r"(?m)^(?:[ \t]*(?:class|module) (?:\w*::)*|def )(\w+)"),
        php_class: pattern(r"(?m)^(?:<\?php)?[ \t]*(?:(?:final|abstract|readonly) )*(?:class|trait|function) &?(\w+)"),
        word: pattern(r"(\w+)"),
        required: pattern(r#"(?m)^[^#*\n]*\b(?:require|include|load)(?:_relative|_once)?\b[^\n'"]*['"]([\w./-]+)['"]"#),
    }
});

impl Package {
    /// The other file that defines a name. `namespace` is the word before the name, if there is one.
    pub fn class_file(&self, from: FileId, namespace: &str, name: &str) -> Option<FileId> {
        let candidates = self.definers.get(name)?.iter().copied().take(MAX_DEFINERS);
        let is_meant = |&file: &FileId| {
            let (folder, file_name) = split(&self.files[file].path);
            let (innermost, stem) = (split(folder).1, file_name.split('.').next().unwrap_or_default());
            namespace.is_empty()
                || SOURCE_FOLDERS.contains(&innermost)
                || [innermost, stem].iter().any(|word| is_named_after(word, namespace))
        };
        let likelihood = |&file: &FileId| {
            let path = &self.files[file].path;
            let stem = split(path).1.split('.').next().unwrap_or_default();
            let shared_start = path.bytes().zip(self.files[from].path.bytes()).take_while(|(a, b)| a == b).count();
            (!self.files[file].is_incidental, is_named_after(stem, name), shared_start)
        };
        let others = candidates.filter(|&file| file != from && self.language(file) == self.language(from));
        others.filter(is_meant).max_by_key(likelihood)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definers.contains_key(name)
    }

    pub(super) fn classes_in(&self, file: FileId, language: Language) -> BTreeSet<String> {
        let pattern = match language {
            Language::Java => &PATTERNS.java_class,
            Language::Ruby => &PATTERNS.ruby_class,
            _ => &PATTERNS.php_class,
        };
        groups(pattern, &self.text(file).unwrap_or_default()).map(str::to_owned).collect()
    }

    pub(super) fn classes_used_in(&self, file: FileId, text: &str) -> BTreeSet<FileId> {
        let words: HashSet<&str> = groups(&PATTERNS.word, text).collect();
        words.into_iter().filter_map(|word| self.class_file(file, "", word)).collect()
    }

    /// The files that Ruby or PHP code loads by their paths.
    pub(super) fn required_by(&self, file: FileId) -> Vec<FileId> {
        let text = self.text(file).unwrap_or_default();
        let paths = groups(&PATTERNS.required, &text).map(|path| path.trim_start_matches('/'));
        paths.filter_map(|path| self.find(file, path).or_else(|| self.find(file, &format!("{path}.rb")))).collect()
    }
}

/// Whether `user_report` or `UserReport` is the file or the folder of `UserReport`.
fn is_named_after(word: &str, name: &str) -> bool {
    let letters = word.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters.eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}
