//! Follows data through one file's syntax tree, from where a rule's flow starts to where it ends. It knows
//! imports, aliases, assignments, constants and the file's own functions, and nothing of any other file.

mod calls;
mod code;
mod imports;
mod names;
mod outline;
mod shapes;
mod shell;
mod value;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ast_grep_core::AstGrep;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};

use self::names::Names;
pub use self::outline::{Joint, SimpleCommand, simple_commands};
use self::value::Taints;
pub use self::value::Value;
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{
    Sink, Source, {self},
};
use crate::hands::parsers::{SupportLang, SyntaxParser};

/// A tree takes up to a hundred times its text, so a larger file is parsed in pieces.
const PIECE: usize = 384 << 10;
const PARSE_TIME: Duration = Duration::from_secs(30);
const MAX_DEPTH: usize = 1500;
/// The stack that [`MAX_DEPTH`] needs.
pub const STACK: usize = 64 << 20;
/// Code in a string in code, and so on.
const MAX_NESTING: usize = 4;
const MAX_NESTED_BYTES: usize = 4 << 20;
/// How many bytes apart two things can be and still stand beside each other.
const BESIDE: usize = 1200;

type Node<'a> = ast_grep_core::Node<'a, StrDoc<SupportLang>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    pub from: Source,
    pub to: Sink,
    pub at: usize,
}

#[derive(Default)]
pub struct Analysis {
    /// The first of each kind.
    pub flows: Vec<Flow>,
    /// The programs and scripts that it starts, as it spells them.
    pub started: Vec<String>,
    /// Its first commands, each as its words.
    pub commands: Vec<Vec<String>>,
    /// Some of it was too deep or too slow to be followed.
    pub is_partial: bool,
    /// Where it calls on the network.
    calls_out: Vec<usize>,
    /// Where it has a credential's path, or the environment as text.
    held: Vec<(Source, usize)>,
    /// What was written to each file, by the file's name.
    saved: HashMap<String, Taints>,
    /// A checksum or a signature has been checked.
    verified: bool,
    /// The offset of the piece in hand, and of the outermost string if its code is nested.
    base: usize,
    anchor: Option<usize>,
    nesting: usize,
    nested_bytes: usize,
    depth: usize,
}

impl Analysis {
    /// `None` if the prefilter rules every flow out, so that the file need not be parsed.
    pub fn of_file(language: Language, text: &str, may_name_credentials: bool) -> Option<Self> {
        if !may_flow(language, text, may_name_credentials) {
            return None;
        } else if language == Language::Shell {
            return Some(Self::of_command(text, &[]));
        }
        let (mut analysis, mut names) = (Self::default(), Names::default());
        for (base, piece) in pieces(text) {
            // A later piece may use a name that an earlier one imports.
            if base == 0 || may_flow(language, &(names.imported(language, piece) + piece), may_name_credentials) {
                analysis.base = base;
                analysis.parse(language, piece, |analysis, root| code::walk(analysis, language, root, &mut names));
            }
        }
        Some(analysis.finish())
    }

    /// A shell script, with values for some of its variables.
    pub fn of_command(script: &str, variables: &[(String, Value)]) -> Self {
        let mut analysis = Self::default();
        let mut variables = variables.iter().cloned().collect();
        for (base, piece) in pieces(script) {
            analysis.base = base;
            analysis.parse(Language::Shell, piece, |analysis, root| shell::walk(analysis, root, &mut variables));
        }
        analysis.finish()
    }

    /// A program and its arguments, which no shell has read.
    pub fn of_words(words: &[&str]) -> Self {
        let mut analysis = Self::default();
        analysis.start(&words.iter().map(|word| Value::constant(word)).collect::<Vec<_>>(), &Value::default(), 0);
        analysis.finish()
    }

    pub fn has(&self, from: Source, to: Sink) -> bool {
        self.flows.iter().any(|flow| (flow.from, flow.to) == (from, to))
    }

    pub fn uses_network(&self) -> bool {
        !self.calls_out.is_empty()
    }

    fn finish(mut self) -> Self {
        self.calls_out.sort_unstable();
        for (from, at) in std::mem::take(&mut self.held) {
            let next = self.calls_out.partition_point(|&call| call + BESIDE < at);
            if self.calls_out.get(next).is_some_and(|&call| call <= at + BESIDE) && !self.has(from, Sink::BesideNetwork)
            {
                self.flows.push(Flow { from, to: Sink::BesideNetwork, at });
            }
        }
        self
    }

    fn parse(&mut self, language: Language, text: &str, walk: impl FnOnce(&mut Self, &Node)) {
        // Everywhere but in a shell, a lone carriage return ends a line. The grammars do not know that.
        let text = &if language == Language::Shell {
            text.to_owned()
        } else {
            text.replace("\r\n", " \n").replace("\\ \n", " \\\n").replace('\r', "\n")
        };
        let (lang, began) = (grammar(language), Instant::now());
        let mut parser = SyntaxParser::new();
        let mut in_time = |_: &tree_sitter::ParseState| {
            if began.elapsed() < PARSE_TIME { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let options = tree_sitter::ParseOptions::new().progress_callback(&mut in_time);
        let tree = parser.set_language(&lang.get_ts_language()).ok().and_then(|()| {
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
        });
        match tree {
            Some(tree) => walk(self, &AstGrep::doc(StrDoc { src: text.to_owned(), lang, tree }).root()),
            None => self.is_partial = true,
        }
    }

    /// Follows code that stands in a string at `at`.
    fn nested(&mut self, language: Language, text: &str, at: usize) {
        self.nested_bytes += text.len() + 64;
        if self.nesting >= MAX_NESTING || self.nested_bytes > MAX_NESTED_BYTES {
            self.is_partial = true;
            return;
        }
        let outer = (self.anchor, self.nesting);
        (self.anchor, self.nesting) = (Some(self.place(at)), self.nesting + 1);
        self.parse(language, text, |analysis, root| match language {
            Language::Shell => shell::walk(analysis, root, &mut HashMap::new()),
            _ => code::walk(analysis, language, root, &mut Names::default()),
        });
        (self.anchor, self.nesting) = outer;
    }

    /// The offset in the file of an offset in the tree in hand.
    fn place(&self, at: usize) -> usize {
        self.anchor.unwrap_or(self.base + at)
    }

    fn reach(&mut self, taints: Taints, to: Sink, at: usize) {
        for from in taints.sources() {
            if !self.has(from, to) {
                self.flows.push(Flow { from, to, at: self.place(at) });
            }
        }
    }

    fn call_out(&mut self, sent: Taints, at: usize) {
        self.calls_out.push(self.place(at));
        self.reach(
            sent.only(&[Source::Environment, Source::Credential, Source::Settings, Source::Secret]),
            Sink::Network,
            at,
        );
    }

    fn save(&mut self, file: &str, content: Taints) {
        let name = value::file_name(file);
        if !matches!(name, "" | "-" | "null") {
            *self.saved.entry(name.to_owned()).or_default() |= content;
        }
    }

    fn saved_in(&self, file: &str) -> Taints {
        self.saved.get(value::file_name(file)).copied().unwrap_or_default()
    }

    /// Goes one level down the tree, unless that is too deep.
    fn descend(&mut self) -> bool {
        self.is_partial |= self.depth >= MAX_DEPTH;
        let can = self.depth < MAX_DEPTH;
        self.depth += usize::from(can);
        can
    }
}

fn grammar(language: Language) -> SupportLang {
    match language {
        Language::JavaScript => SupportLang::JavaScript,
        Language::TypeScript => SupportLang::TypeScript,
        Language::Tsx => SupportLang::Tsx,
        Language::Python => SupportLang::Python,
        Language::Rust => SupportLang::Rust,
        Language::Go => SupportLang::Go,
        Language::Shell => SupportLang::Bash,
    }
}

/// Whether a text can hold both ends of some rule's flow.
fn may_flow(language: Language, text: &str, may_name_credentials: bool) -> bool {
    let own = language.vocabulary().prefilter(text);
    let is_shell = language == Language::Shell;
    // A command in a string can do all that a script can.
    let commands = (is_shell || own(Role::Process)).then(|| Language::Shell.vocabulary().prefilter(text));
    let [decodes, calls_out, has_environment] = [Role::Decode, Role::Network, Role::Environment].map(|role| {
        let in_command = commands.as_ref().is_some_and(|has| has(role));
        in_command || own(role) || (role == Role::Network && own(Role::Save))
    });
    // A file that it writes may be imported.
    let runs = (decodes || calls_out) && (commands.is_some() || own(Role::Code) || own(Role::Write));
    let is_possible = |&(from, to): &(Source, Sink)| {
        let starts = match from {
            Source::Decoded => decodes,
            Source::Downloaded => calls_out,
            Source::Environment => has_environment,
            Source::Credential | Source::Settings => may_name_credentials,
            Source::Secret => false,
        };
        starts && if matches!(to, Sink::Code | Sink::Program) { runs } else { calls_out }
    };
    rules::all().iter().flat_map(|rule| &rule.flows).any(is_possible)
        || commands.is_some_and(|has| has(Role::Interpreter))
}

/// Cuts a text where a statement is likely to start. Pieces overlap, so that no cut hides a short flow.
fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let cut_before = |end: usize| {
        let window = &text[text.floor_char_boundary(end - PIECE / 16)..text.floor_char_boundary(end)];
        let at_margin = window.rmatch_indices('\n').find(|(at, _)| window[at + 1..].starts_with(char::is_alphabetic));
        let found =
            at_margin.map(|(at, _)| at).or(window.rfind(";\n")).or(window.rfind(";var ")).or(window.rfind([';', '\n']));
        text.floor_char_boundary(end) - found.map_or(0, |at| window.len() - at - 1)
    };
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let end = if text.len() - start > PIECE { cut_before(start + PIECE) } else { text.len() };
        next = (end < text.len()).then(|| cut_before(end - BESIDE));
        Some((start, &text[start..end]))
    })
}

#[cfg(test)]
mod tests;
