//! Follows an outsider's input to a dangerous use. It is the walk that follows calls, with another meaning for each
//! foreign function: `rules/vuln/` says which ones let input through, make it safe or are endangered by it.

mod calls;
mod checks;
mod routes;
mod sinks;
mod sources;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub use self::routes::{Handler, Route};
use crate::common::rules::Weakness;
use crate::common::rules::inputs::InputRules;
use crate::hands::scan::flow::code::{Walker, field, is_function};
use crate::hands::scan::flow::input::{Dangers, Input};
use crate::hands::scan::flow::package::{FileId, Package};
use crate::hands::scan::flow::value::Value;
use crate::hands::scan::flow::{Analysis, Node};

/// The name of a request. No code can spell it.
pub const REQUEST: &str = "<request>";
/// A longer path keeps its start and its end.
const MAX_PATH: usize = 16;
const BRANCHES: [&str; 18] = [
    "if_statement",
    "if_expression",
    "match_arm",
    "switch_body",
    "expression_case",
    "default_case",
    "case_clause",
    "catch_clause",
    "except_clause",
    "ternary_expression",
    "switch_block",
    "if",
    "unless",
    "if_modifier",
    "unless_modifier",
    "case",
    "conditional",
    "rescue",
];

/// A file, and an offset in it.
pub type Place = (FileId, usize);

#[derive(Clone, Debug)]
pub struct FoundFlaw {
    pub weakness: Weakness,
    /// From the input to the dangerous use.
    pub path: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    place: Place,
    /// 0 at the start of a path.
    before: u32,
}

#[derive(Default)]
pub struct Inputs {
    pub is_followed: bool,
    /// By the place of the dangerous use.
    pub flaws: BTreeMap<Place, FoundFlaw>,
    pub routes: Vec<Route>,
    /// What is read of requests outside any known route.
    pub unrouted: Route,
    /// The paths under which routes may be mounted.
    pub prefixes: BTreeSet<String>,
    /// The handler that is being evaluated, and its route.
    open: Option<(Handler, Route)>,
    /// Counted from 1.
    steps: Vec<Step>,
    step_numbers: HashMap<Step, u32>,
    /// The number of each field, by its parent's number and its name.
    fields: HashMap<(u32, String), u32>,
    checked: HashMap<u32, Dangers>,
    /// What has been written to each file, by its path.
    saved: HashMap<String, Input>,
}

impl Inputs {
    /// Takes from a value the dangers that its field has been checked for.
    pub fn as_checked(&self, mut value: Value) -> Value {
        let input = &mut value.taints.input;
        if input.dangers.any() {
            *input = input.without(self.checked.get(&input.field).copied().unwrap_or_default());
        }
        value
    }

    fn field(&mut self, parent: u32, name: &str) -> u32 {
        let next = u32::try_from(self.fields.len() + 1).unwrap_or(u32::MAX);
        *self.fields.entry((parent, name.to_owned())).or_insert(next)
    }

    fn step(&mut self, step: Step) -> u32 {
        *self.step_numbers.entry(step).or_insert_with(|| {
            self.steps.push(step);
            u32::try_from(self.steps.len()).unwrap_or(u32::MAX)
        })
    }

    fn path_to(&self, last: u32) -> Vec<Place> {
        let find = |number: u32| self.steps.get(usize::try_from(number).ok()?.checked_sub(1)?);
        let mut path: Vec<Place> =
            std::iter::successors(find(last), |step| find(step.before)).map(|it| it.place).collect();
        path.reverse();
        if path.len() > MAX_PATH {
            path.drain(MAX_PATH / 2..path.len() - MAX_PATH / 2);
        }
        path
    }

    /// The route whose handler is being evaluated.
    fn route(&mut self) -> &mut Route {
        self.open.as_mut().map_or(&mut self.unrouted, |(_, route)| route)
    }
}

impl Analysis {
    /// One that follows outsiders' inputs. It finds what is in [`Self::inputs`].
    pub fn following_inputs(package: Arc<Package>) -> Self {
        let mut analysis = Self::following(package);
        analysis.inputs.is_followed = true;
        analysis
    }
}

impl Walker<'_> {
    pub(super) fn follow_inputs(&mut self, file: FileId) {
        self.program.start = file;
        self.load(file);
        // A handler's route says what it is given, so those come first. Any function may register more.
        loop {
            while let Some(handlers) = self.program.handlers.remove(&file) {
                handlers.into_iter().for_each(|handler| self.handle(handler));
            }
            self.summarise_waiting(file);
            if !self.program.handlers.contains_key(&file) {
                break;
            }
        }
        self.drop_trees_if_large();
    }

    /// `None` means that the node has its usual meaning.
    pub fn input_kind(&mut self, node: &Node) -> Option<Value> {
        let at = node.range().start;
        match &*node.kind() {
            _ if self.language.is_class_based() => None,
            "identifier" => {
                let value = self.identifier(&node.text(), at);
                Some(self.request_named(value.name(), at).unwrap_or(value))
            }
            "attribute" if self.is_start_in_hand() => self.request_named(&node.text(), at),
            "string" | "interpreted_string_literal" | "string_literal" => {
                let text = self.string(node);
                self.note_path(&text);
                Some(text)
            }
            "binary_expression" | "comparison_operator" => self.comparison(node),
            "unary_expression" if node.text().starts_with('+') => {
                self.each(node);
                Some(Value::default())
            }
            "decorated_definition" => Some(self.decorated(node)),
            "attribute_item" => {
                self.note_attribute(node);
                Some(Value::default())
            }
            _ => None,
        }
    }

    /// The input of a variable after an assignment. One in a branch may not happen, so the earlier input stays,
    /// unless the new value is made from the old one.
    pub fn assigned_input(&mut self, assignment: &Node, target: &Node, input: Input) -> Input {
        if input.dangers.any() {
            return self.through(input, assignment.range().start);
        } else if !matches!(&*target.kind(), "identifier" | "variable_name") || input.is_request {
            return input;
        }
        let name = target.text();
        let old = self.innermost(&name, false).map(|old| old.taints.input).unwrap_or_default();
        let is_new_variable = self.declares(&assignment.kind()) == Some(true) && assignment.kind() != "assignment";
        let is_in_branch = || {
            let is_edge = |outer: &Node| is_function(&outer.kind()) || outer.field("parameters").is_some();
            assignment.ancestors().take_while(|outer| !is_edge(outer)).any(|outer| BRANCHES.contains(&&*outer.kind()))
        };
        let uses_old =
            || field(assignment, &["value", "right"]).is_some_and(|new| new.dfs().any(|it| it.text() == name));
        if old.any() && !is_new_variable && is_in_branch() && !uses_old() { old } else { input }
    }

    fn rules(&self) -> &'static InputRules {
        InputRules::of(self.language).expect("no walker evaluates the shell's language")
    }

    fn here(&self, at: usize) -> Place {
        (self.analysis.trail.code_file, self.analysis.place(at))
    }

    /// Adds a step to an input's path.
    fn through(&mut self, input: Input, at: usize) -> Input {
        let step = Step { place: self.here(at), before: input.step };
        Input { step: self.analysis.inputs.step(step), ..input }
    }

    /// Whether the code in hand is in a file that may take an outsider's input.
    fn is_start_in_hand(&self) -> bool {
        self.analysis.trail.package.takes_input(self.analysis.trail.code_file)
    }

    fn file_matches(&self, pattern: Option<&crate::common::rules::Pattern>) -> bool {
        pattern.is_none_or(|pattern| {
            self.program.in_hand.as_ref().is_some_and(|code| pattern.is_match(code.tree.source()))
        })
    }
}

#[cfg(test)]
mod tests;
