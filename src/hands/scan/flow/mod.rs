//! Follows data through syntax trees, from where a flow starts to where it ends.
//!
//! The walk of one file knows imports, aliases, assignments, constants and the file's own functions, and takes any other
//! function to return what it is given. [`follow`] makes the same walk across a package, and guesses less.

mod address;
mod budget;
mod call_site;
mod calls;
mod class_based;
mod code;
mod decode;
mod follow;
mod imports;
mod input;
mod names;
mod outline;
mod package;
mod programs;
mod shapes;
mod shell;
mod strings;
mod taints;
mod trail;
mod value;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ast_grep_core::AstGrep;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};

use self::budget::Spent;
pub use self::follow::{FoundFlaw, Inputs, Route};
use self::names::Names;
pub use self::outline::{Joint, SimpleCommand, simple_commands};
pub use self::package::{Code, Ends, File, FileId, Gift, Package, Roles};
pub use self::taints::Taints;
use self::trail::Trail;
pub use self::trail::{Disclosure, FollowedFlow, FoundSign, MAX_PER_SIGN};
pub use self::value::Value;
use crate::common::rules::language::Language;
use crate::common::rules::{Sink, Source};
use crate::hands::parsers::{SupportLang, SyntaxParser};

/// A tree takes up to a hundred times its text, so a larger file is parsed in pieces.
const PIECE: usize = 384 << 10;
pub const PARSE_TIME: Duration = Duration::from_secs(30);
const MAX_DEPTH: usize = 1500;
/// The stack that [`MAX_DEPTH`] needs.
pub const STACK: usize = 64 << 20;
/// Code in a string in code, and so on.
const MAX_NESTING: usize = 4;
/// Where calls are followed, each layer of an encoding and each shell function counts too.
const MAX_FOLLOWED_NESTING: usize = 64;
const MAX_NESTED_BYTES: usize = 4 << 20;
/// How many bytes apart two things can be and still stand beside each other.
const BESIDE: usize = 1200;

type SyntaxTree = AstGrep<StrDoc<SupportLang>>;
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
    /// What was found if calls were followed.
    pub trail: Trail,
    /// What was found if outsiders' inputs were followed.
    pub inputs: Inputs,
    is_following: bool,
    spent: Spent,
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
        Self::of_file_with(&Roles::of(language, text), language, text, may_name_credentials)
    }

    /// [`Self::of_file`] for a text whose roles are known.
    pub fn of_file_with(roles: &Roles, language: Language, text: &str, may_name_credentials: bool) -> Option<Self> {
        if !roles.may_flow(may_name_credentials) {
            return None;
        } else if language == Language::Shell {
            return Some(Self::of_command(text, &[]));
        }
        let (mut analysis, names) = (Self::default(), Names::default());
        for (base, piece) in pieces(text) {
            // A later piece may use a name that an earlier one imports.
            if base == 0
                || Roles::of(language, &(names.imported(language, piece) + piece)).may_flow(may_name_credentials)
            {
                (analysis.base, analysis.spent) = (base, Spent::default());
                analysis.parse(language, piece, |analysis, root| code::walk(analysis, language, root, &names));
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

    fn parse<T: Default>(&mut self, language: Language, text: &str, walk: impl FnOnce(&mut Self, &Node) -> T) -> T {
        let starts_file = self.base == 0 && self.anchor.is_none();
        self.syntax_tree(language, text, starts_file).map(|tree| walk(self, &tree.root())).unwrap_or_default()
    }

    fn syntax_tree(&mut self, language: Language, text: &str, starts_file: bool) -> Option<SyntaxTree> {
        // In most languages a lone carriage return ends a line, which their grammars do not know. Where there are
        // here-documents, a blank must not follow the word that ends one.
        let text = &if matches!(language, Language::Shell | Language::Ruby | Language::Php) {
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
        // A PHP file starts as a page, and ast-grep's grammar knows only the code between its tags.
        let is_page = language == Language::Php && starts_file;
        let syntax = if is_page { tree_sitter_php::LANGUAGE_PHP.into() } else { lang.get_ts_language() };
        let tree = parser.set_language(&syntax).ok().and_then(|()| {
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
        });
        self.is_partial |= tree.is_none();
        Some(AstGrep::doc(StrDoc { src: text.to_owned(), lang, tree: tree? }))
    }

    /// Follows code that stands in a string at `at`, and gives what it prints if it is a shell's.
    fn nested(&mut self, language: Language, text: &str, at: usize) -> Value {
        self.nested_with(language, text, at, &mut HashMap::new())
    }

    /// [`Self::nested`] with a shell's variables.
    fn nested_with(&mut self, language: Language, text: &str, at: usize, variables: &mut shell::Variables) -> Value {
        if !self.may_nest(text) {
            return Value::default();
        }
        let outer = (self.anchor, self.nesting);
        (self.anchor, self.nesting) = (Some(self.place(at)), self.nesting + 1);
        let mut output = Value::default();
        match language {
            Language::Shell => {
                output = self.parse(language, text, |analysis, root| shell::walk(analysis, root, variables))
            }
            _ if self.is_following => self.follow_code(language, text),
            _ => self.parse(language, text, |analysis, root| code::walk(analysis, language, root, &Names::default())),
        }
        (self.anchor, self.nesting) = outer;
        output
    }

    /// Counts some nested code against the limits, and says whether it is within them.
    fn may_nest(&mut self, text: &str) -> bool {
        self.nested_bytes += text.len() + 64;
        let deepest = if self.is_following { MAX_FOLLOWED_NESTING } else { MAX_NESTING };
        let is_within = self.nesting < deepest && self.nested_bytes <= MAX_NESTED_BYTES;
        self.is_partial |= !is_within;
        is_within
    }

    /// The offset in the file of an offset in the tree in hand.
    fn place(&self, at: usize) -> usize {
        self.anchor.unwrap_or(self.base + at)
    }

    fn reach(&mut self, taints: Taints, to: Sink, at: usize) {
        if self.is_following {
            return self.note_run(taints, to, at);
        }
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

    fn save(&mut self, file: &str, content: Taints, at: usize) {
        let name = value::file_name(file);
        if self.is_following {
            self.note_written(file, at);
        }
        // A value of which nothing at all is known cannot be told from another.
        let is_anonymous = self.is_following && name == &*Value::default().word();
        if !matches!(name, "" | "-" | "null") && !is_anonymous {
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
        Language::Java => SupportLang::Java,
        Language::Ruby => SupportLang::Ruby,
        Language::Php => SupportLang::Php,
        Language::Shell => SupportLang::Bash,
    }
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
