//! Where an outsider's input enters each language's code, what makes it safe, and where it is dangerous.
//!
//! `rules/vuln/javascript.toml` says what each entry means.

use std::sync::LazyLock;

use serde::Deserialize;

use super::language::Language;
use super::{Pattern, Weakness};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct InputRules {
    pub start: Pattern,
    #[serde(default)]
    pub requests: Vec<String>,
    #[serde(default)]
    pub request_parts: Pattern,
    #[serde(default)]
    pub collections: Pattern,
    pub harmless: Pattern,
    #[serde(default)]
    pub prefixes: Pattern,
    pub method: Pattern,
    #[serde(default)]
    pub number_field: Pattern,
    #[serde(default)]
    pub text_field: Pattern,
    pub carriers: Carriers,
    #[serde(default)]
    pub global: Vec<Global>,
    #[serde(default)]
    pub parameter: Vec<Parameter>,
    #[serde(default)]
    pub route: Vec<RouteRule>,
    pub member: Vec<Member>,
    pub sanitiser: Vec<Guard>,
    pub check: Vec<Guard>,
    pub sink: Vec<DangerousUse>,
}

/// The foreign functions that let input through. No other does, apart from the input's own methods.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carriers {
    pub same: Pattern,
    pub decodes: Pattern,
    pub mixes: Pattern,
    pub formats: Pattern,
    pub paths: Pattern,
    pub adds: Pattern,
    pub fills: Option<Pattern>,
    pub saves: Option<Pattern>,
    pub reads: Option<Pattern>,
}

/// A variable or a function that gives input wherever it is used.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Global {
    pub name: Pattern,
    pub when: Option<Pattern>,
    pub unless: Option<Pattern>,
    #[serde(default)]
    pub without: Vec<Weakness>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub spelling: Pattern,
    pub unless: Option<Pattern>,
    pub function: Option<Pattern>,
    pub is: Handed,
    #[serde(default)]
    pub without: Vec<Weakness>,
}

/// What a framework gives to a handler.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handed {
    Request,
    Input,
    PathParameters,
    AllParameters,
    /// The parameters' types say it.
    ByType,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RouteRule {
    pub name: Pattern,
    pub unless: Option<Pattern>,
    pub in_file: Option<Pattern>,
    /// What its first constant argument must look like.
    pub path: Option<Pattern>,
    pub hands: Handed,
    /// A request to the application's HTTP server does not lead to it.
    #[serde(default)]
    pub is_tool: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub name: Pattern,
    #[serde(default)]
    pub without: Vec<Weakness>,
}

/// A call that makes input safe, or after which the code is taken to have refused unsafe input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Guard {
    pub name: Pattern,
    pub when: Option<Pattern>,
    pub unless: Option<Pattern>,
    /// Empty means all of them.
    #[serde(default)]
    pub against: Vec<Weakness>,
    #[serde(default)]
    pub only: Subject,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    #[default]
    Any,
    /// The input is the first argument, and the others are what it is held against.
    First,
    /// The input is looked for in something that is no input.
    Sought,
    /// The input has been made part of a path or of another text.
    Joined,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DangerousUse {
    pub weakness: Weakness,
    pub name: Pattern,
    #[serde(default)]
    pub takes: Takes,
    /// How many arguments come before those that it takes.
    #[serde(default)]
    pub after: usize,
    #[serde(default)]
    pub keys: Vec<String>,
    pub text: Option<Pattern>,
    pub when: Option<Pattern>,
    pub unless: Option<Pattern>,
    pub in_file: Option<Pattern>,
    pub unless_in_file: Option<Pattern>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Takes {
    #[default]
    First,
    Last,
    All,
    Object,
    /// The first argument that is no object, unless that is a list of words.
    Line,
    /// Only the options that its `keys` name.
    Keys,
    /// A program and its arguments, which no shell reads unless the program is one.
    Words,
}

impl InputRules {
    /// `None` for the shell's language, in which no server is written.
    pub fn of(language: Language) -> Option<&'static Self> {
        macro_rules! load {
            ($file:literal) => {{
                static LOADED: LazyLock<InputRules> =
                    LazyLock::new(|| super::embedded(include_str!(concat!("../../../rules/vuln/", $file))));
                Some(&LOADED)
            }};
        }
        match language {
            Language::JavaScript | Language::TypeScript | Language::Tsx => load!("javascript.toml"),
            Language::Python => load!("python.toml"),
            Language::Rust => load!("rust.toml"),
            Language::Go => load!("go.toml"),
            Language::Java => load!("java.toml"),
            Language::Ruby => load!("ruby.toml"),
            Language::Php => load!("php.toml"),
            Language::Shell => None,
        }
    }

    /// Whether a file's text may take an outsider's input. It errs towards yes.
    pub fn may_start_in(language: Language, text: &str) -> bool {
        Self::of(language).is_some_and(|rules| rules.start.is_match(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_expression_compiles() {
        use Language::*;
        for language in [JavaScript, Python, Rust, Go, Java, Ruby, Php] {
            let rules = InputRules::of(language).unwrap();
            let Carriers { same, decodes, mixes, formats, paths, adds, fills, saves, reads } = &rules.carriers;
            let mut all = vec![&rules.start, &rules.request_parts, &rules.collections, &rules.harmless];
            all.extend([&rules.prefixes, &rules.method, &rules.number_field, &rules.text_field]);
            all.extend([same, decodes, mixes, formats, paths, adds]);
            let mut optional = vec![fills, saves, reads];
            all.extend(rules.member.iter().map(|member| &member.name));
            for global in &rules.global {
                all.push(&global.name);
                optional.extend([&global.when, &global.unless]);
            }
            for parameter in &rules.parameter {
                all.push(&parameter.spelling);
                optional.extend([&parameter.unless, &parameter.function]);
            }
            for route in &rules.route {
                all.push(&route.name);
                optional.extend([&route.unless, &route.in_file, &route.path]);
            }
            for guard in rules.sanitiser.iter().chain(&rules.check) {
                all.push(&guard.name);
                optional.extend([&guard.when, &guard.unless]);
            }
            for sink in &rules.sink {
                all.push(&sink.name);
                optional.extend([&sink.text, &sink.when, &sink.unless, &sink.in_file, &sink.unless_in_file]);
            }
            for pattern in all.into_iter().chain(optional.into_iter().flatten()) {
                assert!(!pattern.is_match("?"), "{pattern:?}");
            }
        }
    }
}
