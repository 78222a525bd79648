//! What the names of each language mean to the static rules, and the prefilter that is made from them.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;

use super::matching::{Markers, Pattern};
use crate::common::domain::Capability;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Python,
    Rust,
    Go,
    Java,
    Ruby,
    Php,
    Shell,
}

/// `rules/languages/javascript.toml` says what each one means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Decode,
    Network,
    Code,
    Process,
    Argument,
    Open,
    Write,
    Save,
    Copy,
    Join,
    Serialise,
    Environment,
    Interpreter,
    Import,
    Opaque,
    Same,
    Contact,
    Unpack,
    Read,
    List,
    Remove,
    Variable,
    Home,
    Machine,
    Page,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub role: Role,
    #[serde(default)]
    names: Vec<String>,
    when: Option<Pattern>,
    /// Each with its marker.
    #[serde(default)]
    pub patterns: Vec<(String, String)>,
    /// Texts that stand for a name which the code does not spell.
    #[serde(default)]
    markers: Vec<String>,
    hint: Option<Pattern>,
}

/// What a language adds to the lists of the same names in `rules/scan/following.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OwnCalls {
    pub same: Pattern,
    pub whole: Pattern,
    pub part: Pattern,
    pub addresses: Pattern,
    pub sends: Pattern,
    pub bare_host: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    dynamic: Vec<String>,
    names: Vec<Names>,
    #[serde(default)]
    calls: OwnCalls,
    capabilities: BTreeMap<Capability, Pattern>,
}

pub struct Vocabulary {
    file: File,
    /// Places in `file.names`.
    by_name: HashMap<String, Vec<usize>>,
    markers: Markers,
}

/// The files that hold Ruby without its ending.
const RUBY_FILES: [&str; 5] = ["Gemfile", "Rakefile", "Guardfile", "Capfile", "config.ru"];

impl Language {
    /// By a file's name, or else by its first line.
    pub fn of(path: &str, start: &[u8]) -> Option<Self> {
        let by_ending = match &*path.rsplit_once('.').map_or("", |(_, ending)| ending).to_ascii_lowercase() {
            "js" | "cjs" | "mjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "cts" | "mts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "py" | "pyw" | "pth" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            "rb" | "rake" | "gemspec" => Some(Self::Ruby),
            "php" | "phtml" => Some(Self::Php),
            "sh" | "bash" | "zsh" | "command" | "envrc" => Some(Self::Shell),
            _ if RUBY_FILES.contains(&path.rsplit('/').next().unwrap_or(path)) => Some(Self::Ruby),
            // An archive, though it starts with a script.
            "phar" => return None,
            _ if start.starts_with(b"<?php") => Some(Self::Php),
            _ => None,
        };
        let line = || std::str::from_utf8(start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?).ok();
        by_ending.or_else(|| line()?.split([' ', '/', '\r']).find_map(Self::of_interpreter))
    }

    pub fn of_interpreter(name: &str) -> Option<Self> {
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "pwsh" | "powershell" | "cmd" => Some(Self::Shell),
            "node" | "nodejs" | "bun" | "deno" | "tsx" => Some(Self::JavaScript),
            "python" | "pythonw" | "py" => Some(Self::Python),
            "ruby" | "jruby" => Some(Self::Ruby),
            "php" => Some(Self::Php),
            _ => None,
        }
    }

    /// Whether its code lies in classes that other files name without importing a file.
    pub fn is_class_based(self) -> bool {
        matches!(self, Self::Java | Self::Ruby | Self::Php)
    }

    pub fn vocabulary(self) -> &'static Vocabulary {
        macro_rules! load {
            ($file:literal) => {{
                static LOADED: LazyLock<Vocabulary> =
                    LazyLock::new(|| Vocabulary::new(include_str!(concat!("../../../rules/languages/", $file))));
                &LOADED
            }};
        }
        match self {
            Self::JavaScript | Self::TypeScript | Self::Tsx => load!("javascript.toml"),
            Self::Python => load!("python.toml"),
            Self::Rust => load!("rust.toml"),
            Self::Go => load!("go.toml"),
            Self::Java => load!("java.toml"),
            Self::Ruby => load!("ruby.toml"),
            Self::Php => load!("php.toml"),
            Self::Shell => load!("shell.toml"),
        }
    }
}

impl Role {
    /// Whether a flow can start or end at it.
    fn is_an_end(self) -> bool {
        matches!(
            self,
            Self::Decode
                | Self::Network
                | Self::Save
                | Self::Code
                | Self::Process
                | Self::Write
                | Self::Environment
                | Self::Interpreter
        )
    }
}

impl Names {
    fn markers(&self) -> impl Iterator<Item = &String> {
        self.patterns.iter().map(|(_, marker)| marker).chain(&self.markers)
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '/', '*']).filter(|word| !word.is_empty())
}

impl Vocabulary {
    fn new(text: &str) -> Self {
        let file: File = super::embedded(text);
        let mut by_name = HashMap::<String, Vec<usize>>::new();
        for (at, group) in file.names.iter().enumerate() {
            group.names.iter().for_each(|name| by_name.entry(name.clone()).or_default().push(at));
        }
        let ends = file.names.iter().filter(|group| group.role.is_an_end());
        let whole = ends.clone().flat_map(|group| &group.names).flat_map(|name| words(name));
        let parts = ends.flat_map(Names::markers).chain(&file.dynamic);
        let markers = Markers::new(whole, parts.map(String::as_str));
        Self { file, by_name, markers }
    }

    pub fn groups(&self) -> &[Names] {
        &self.file.names
    }

    pub fn calls(&self) -> &OwnCalls {
        &self.file.calls
    }

    pub fn capabilities(&self) -> impl Iterator<Item = (Capability, &Pattern)> {
        self.file.capabilities.iter().map(|(capability, pattern)| (*capability, pattern))
    }

    /// The groups that a dotted name is in, those that spell all of it first.
    pub fn meanings(&self, name: &str) -> impl Iterator<Item = &Names> {
        let tails = name.match_indices('.').map(|(at, _)| format!("*{}", &name[at..]));
        let places =
            [name.to_owned(), format!("*.{name}")].into_iter().chain(tails).filter_map(|key| self.by_name.get(&key));
        places.flatten().map(|&at| &self.file.names[at])
    }

    /// What a call does, given its constant arguments.
    pub fn role<'a>(&self, name: &str, constants: impl Iterator<Item = &'a str> + Clone) -> Option<Role> {
        let applies = |when: &Pattern| constants.clone().any(|text| when.is_match(text));
        self.meanings(name).find(|group| group.when.as_ref().is_none_or(applies)).map(|group| group.role)
    }

    pub fn means(&self, name: &str, role: Role) -> bool {
        self.meanings(name).any(|group| group.role == role)
    }

    /// Whether some name starts like this, as one from `use module::*` may.
    pub fn knows_part(&self, part: &str) -> bool {
        let tails = || part.match_indices('.').map(|(at, _)| format!("*{}", &part[at..])).chain([part.to_owned()]);
        let starts =
            |name: &str, start: &str| name.strip_prefix(start).is_some_and(|r| r.is_empty() || r.starts_with('.'));
        tails().any(|start| self.by_name.keys().any(|name| starts(name, &start)))
    }

    /// Says, from its bytes alone, whether a text can hold a name of some role. It errs towards yes.
    pub fn prefilter<'a>(&'a self, text: &'a str) -> impl Fn(Role) -> bool + 'a {
        let found = self.markers.search(text);
        move |role| {
            let is_there = |group: &Names| {
                let is_marked = group.names.iter().any(|name| words(name).all(|word| found.has(word)))
                    || group.markers().any(|marker| found.has(marker));
                is_marked && group.hint.as_ref().is_none_or(|hint| hint.is_match(text))
            };
            let is_reachable =
                matches!(role, Role::Code | Role::Process) && self.file.dynamic.iter().any(|w| found.has(w));
            is_reachable || self.file.names.iter().filter(|group| group.role == role).any(is_there)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_expression_compiles() {
        use Language::*;
        for language in [JavaScript, Python, Rust, Go, Java, Ruby, Php, Shell] {
            let vocabulary = language.vocabulary();
            let OwnCalls { same, whole, part, addresses, sends, bare_host } = vocabulary.calls();
            assert!(![same, whole, part, addresses, sends, bare_host].iter().any(|pattern| pattern.is_match("")));
            let conditions = vocabulary.groups().iter().flat_map(|group| group.hint.iter().chain(&group.when));
            assert!(!conditions.chain(vocabulary.capabilities().map(|(_, pattern)| pattern)).any(|p| p.is_match("")));
        }
    }

    #[test]
    fn ruby_and_php_are_known_without_their_endings() {
        for path in ["Gemfile", "a/Rakefile", "config.ru", "a.gemspec", "tasks/a.rake", "ext/a/extconf.rb"] {
            assert_eq!(Language::of(path, b""), Some(Language::Ruby), "{path}");
        }
        assert_eq!(Language::of("bin/a", b"#!/usr/bin/env ruby\n"), Some(Language::Ruby));
        assert_eq!(Language::of("artisan", b"#!/usr/bin/env php\n"), Some(Language::Php));
        assert_eq!(Language::of("a.inc", b"<?php\n"), Some(Language::Php));
        for path in ["README.ru", "Gemfile.lock", "a.kt", "a.inc"] {
            assert_eq!(Language::of(path, b""), None, "{path}");
        }
        assert_eq!(Language::of("a.phar", b"<?php\n"), None);
    }
}
