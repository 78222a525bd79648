//! The walk that follows calls, across a package's files and into what constants decode to. It knows the members of
//! objects and where a request goes, and it lets a secret through a foreign function only if that is known to keep it.
//! So it finds fewer flows by guessing than the walk of one file does, and what it finds is sure enough for a sign.

mod callbacks;
mod calls;
mod carrying;
mod classes;
mod commands;
mod expressions;
mod folding;
mod functions;
mod gifts;
mod inputs;
mod modules;
mod objects;
mod requests;
mod selecting;
mod statements;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

pub use self::expressions::list_of;
pub use self::folding::number;
use self::functions::Function;
use self::inputs::Handler;
pub use self::inputs::{FoundFlaw, Inputs, REQUEST, Route};
pub use self::objects::PARENT;
pub use self::statements::reassigned;
use super::budget::Spent;
use super::code::Walker;
use super::names::{Names, SharedScope};
use super::package::{Ends, FileId, Package, Roles};
use super::taints::Taints;
use super::trail::Trail;
use super::value::Value;
use super::{Analysis, SyntaxTree, pieces, shell};
use crate::common::rules::language::Language;
use crate::common::rules::text;

/// After a start, the trees are dropped if they have more nodes than this. The next start mostly needs the same ones.
const MAX_KEPT_NODES: usize = 1_000_000;
const MAX_KEPT_COMPUTED_BYTES: usize = 32 << 20;
/// No further file is parsed for one start beyond this.
const MAX_PARSED_BYTES: usize = 3 << 20;

/// A syntax tree, and where things in it are reported.
pub struct Parsed {
    tree: SyntaxTree,
    language: Language,
    position: Position,
    /// Added to a function's offset, it gives a number that no other tree's function has.
    first_number: usize,
}

#[derive(Clone, Copy)]
struct Position {
    file: FileId,
    code_file: FileId,
    base: usize,
    anchor: Option<usize>,
    is_hidden: bool,
}

/// All that a walk has learned of the files that it has parsed.
#[derive(Default)]
pub struct Program {
    /// The file whose every function is evaluated.
    start: FileId,
    in_hand: Option<Rc<Parsed>>,
    parsed_bytes: usize,
    /// How much of that was parsed for the earlier starts.
    kept_bytes: usize,
    nodes: usize,
    modules: HashMap<FileId, Names>,
    /// Those that were too far from their start for the files that they use to be parsed.
    far_modules: HashSet<FileId>,
    /// The names that are being looked up in other files, each with its file.
    resolving: Vec<(FileId, String)>,
    functions: HashMap<usize, Function>,
    objects: Vec<SharedScope>,
    /// For each file, the functions that nothing may have called yet.
    waiting: HashMap<FileId, Vec<usize>>,
    /// For each file, the handlers that it has given to a framework and that have not been evaluated.
    handlers: HashMap<FileId, Vec<Handler>>,
    /// The functions that are being evaluated.
    open: Vec<usize>,
    /// What the innermost of them returns.
    returned: Option<Value>,
    /// The lists that it has picked some items from, so that they no longer stand for the whole, and the services
    /// whose hosts it has asked about.
    narrowed: Taints,
    /// A function has put a secret where other functions can read it.
    pub has_shared_secret: bool,
    /// The taints of the reply to the latest request.
    last_reply: Taints,
    /// How much was computed for the earlier starts.
    computed_bytes: usize,
}

impl Program {
    /// Whether the start in hand may have this many more bytes parsed.
    fn may_parse(&self, bytes: usize) -> bool {
        self.parsed_bytes - self.kept_bytes + bytes <= MAX_PARSED_BYTES
    }
}

impl Analysis {
    /// One that follows calls. It finds what is in [`Self::trail`], and no `flows`.
    pub fn following(package: Arc<Package>) -> Self {
        let mut trail = Trail::default();
        trail.package = package;
        Self { is_following: true, trail, ..Self::default() }
    }

    /// Follows all code in these files, and what it calls in others.
    pub fn follow_files(&mut self, starts: impl Iterator<Item = FileId>) {
        let (package, mut program) = (self.trail.package.clone(), Program::default());
        for file in starts {
            let Some((language, text)) = package.language(file).zip(package.text(file)) else { continue };
            self.saved.clear();
            self.trail.contents.clear();
            self.trail.variables.clear();
            self.verified = false;
            if language == Language::Shell {
                self.follow_script(file, language, &text);
                continue;
            }
            let mut walker = Walker::new(self, language, Names::default());
            walker.program = program;
            if walker.analysis.inputs.is_followed {
                walker.follow_inputs(file);
            } else {
                walker.follow_file(file, &text);
            }
            program = walker.program;
            self.end_start(file);
        }
    }

    /// Follows a script that stands in a file. What earlier ones have saved is still there.
    pub fn follow_script(&mut self, file: FileId, language: Language, script: &str) {
        let mut variables = HashMap::new();
        for (base, piece) in pieces(script) {
            self.move_to(Position { file, code_file: file, base, anchor: None, is_hidden: false });
            if language == Language::Shell {
                let piece = commands::in_posix_spelling(piece);
                self.parse(language, &piece, |analysis, root| shell::walk(analysis, root, &mut variables));
            } else {
                self.follow_code(language, piece);
            }
        }
        self.end_start(file);
    }

    /// Follows code that shares no names with what is around it.
    pub(super) fn follow_code(&mut self, language: Language, code: &str) {
        let position = self.position();
        let mut walker = Walker::new(self, language, Names::default());
        walker.evaluate_text(code, position);
        walker.summarise_waiting(position.code_file);
    }

    fn end_start(&mut self, file: FileId) {
        if std::mem::take(&mut self.is_partial) {
            self.trail.cut_short.insert(file);
        }
        (self.nested_bytes, self.spent) = (0, Spent::default());
    }

    fn position(&self) -> Position {
        let Trail { file, code_file, is_hidden, .. } = self.trail;
        Position { file, code_file, base: self.base, anchor: self.anchor, is_hidden }
    }

    fn move_to(&mut self, position: Position) {
        (self.trail.file, self.trail.code_file) = (position.file, position.code_file);
        (self.base, self.anchor, self.trail.is_hidden) = (position.base, position.anchor, position.is_hidden);
    }
}

impl Walker<'_> {
    fn follow_file(&mut self, file: FileId, text: &str) {
        self.program.start = file;
        if pieces(text).nth(1).is_none() {
            if self.program.far_modules.remove(&file) {
                self.program.modules.remove(&file);
                self.program.waiting.remove(&file);
            }
            if let Some(names) = self.load(file) {
                self.summarise_waiting(file);
                self.note_gift(file, &names);
            }
            self.drop_trees_if_large();
            return;
        }
        self.names = self.module_names();
        for (base, piece) in pieces(text) {
            let with_imports = self.names.imported(self.language, piece) + piece;
            let ends = Ends::of(&Roles::of(self.language, &with_imports), piece, &text::search(piece));
            if ends.has_pair() || (base == 0 && ends.any()) {
                self.program.start = file;
                self.evaluate_text(piece, Position { file, code_file: file, base, anchor: None, is_hidden: false });
                self.summarise_waiting(file);
                self.drop_trees_if_large();
            }
        }
    }

    fn drop_trees_if_large(&mut self) {
        self.program.computed_bytes += std::mem::take(&mut self.analysis.spent).bytes;
        self.program.kept_bytes = self.program.parsed_bytes;
        if self.program.nodes > MAX_KEPT_NODES || self.program.computed_bytes > MAX_KEPT_COMPUTED_BYTES {
            self.program = Program::default();
            // The next piece of a file may still use its imports and its constants.
            for value in self.names.top.borrow_mut().values_mut() {
                *value = Value { function: None, object: None, items: None, ..value.clone() };
            }
        }
        self.analysis.nested_bytes = 0;
    }

    /// Parses some code, and evaluates it with the names in hand.
    fn evaluate_text(&mut self, code: &str, position: Position) -> Value {
        let starts_file = position.base == 0 && position.anchor.is_none();
        let Some(tree) = self.analysis.syntax_tree(self.language, code, starts_file) else { return Value::default() };
        self.program.nodes += tree.root().get_inner_node().descendant_count();
        let parsed =
            Rc::new(Parsed { tree, language: self.language, position, first_number: self.program.parsed_bytes });
        self.program.parsed_bytes += code.len() + 1;
        let (outer, outer_position) = (self.program.in_hand.replace(parsed.clone()), self.analysis.position());
        self.analysis.move_to(position);
        let value = self.evaluate(&parsed.tree.root());
        self.program.in_hand = outer;
        self.analysis.move_to(outer_position);
        value
    }

    /// Evaluates code that stands in a string at `at`. It can use the names around it.
    fn evaluate_nested(&mut self, code: &str, at: usize) -> Value {
        let position = Position { anchor: Some(self.analysis.place(at)), ..self.analysis.position() };
        if !self.analysis.may_nest(code) {
            return Value::default();
        }
        self.analysis.nesting += 1;
        let value = self.evaluate_text(code, position);
        self.analysis.nesting -= 1;
        value
    }
}

#[cfg(test)]
mod tests;
