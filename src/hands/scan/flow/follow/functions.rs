//! Follows calls of the package's own functions.
//!
//! A function's summary says what it returns when nothing is known of its arguments, and whether a flow starts or ends
//! in it. A call whose arguments matter is evaluated with them, once for each set of arguments.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use super::{Parsed, Position};
use crate::common::rules::Source;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::{OpenFunction, Walker, field, parameters_of};
use crate::hands::scan::flow::names::{Names, SharedScope};
use crate::hands::scan::flow::package::FileId;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// A function of this many bytes may only join or pick from its arguments, so constants are followed into it.
const SMALL_FUNCTION: usize = 240;
/// Deeper than this, a function is summarised in its own turn and not for its caller.
const MAX_SUMMARY_DEPTH: usize = 10;
const MAX_CALL_DEPTH: usize = 48;

pub struct Function {
    code: Rc<Parsed>,
    range: Range<usize>,
    names: Names,
    /// Those of the functions around it.
    scopes: Vec<SharedScope>,
    /// The class or the object that it is a method of.
    pub owner: Option<usize>,
    /// The class that it is the constructor of, in JavaScript's older spelling.
    pub prototype: Option<usize>,
    summary: Option<Summary>,
    /// By the digest of the arguments.
    results: HashMap<u64, Value>,
    has_been_read: bool,
}

impl Function {
    /// Its file and its start in there, unless it is code inside a text.
    pub fn place(&self) -> Option<(FileId, usize)> {
        let Position { code_file, base, anchor, .. } = self.code.position;
        anchor.is_none().then_some((code_file, base + self.range.start))
    }
}

#[derive(Clone)]
struct Summary {
    result: Value,
    has_end: bool,
}

#[derive(Default)]
pub struct Invocation<'a> {
    /// The object that a method is called on.
    pub receiver: Option<&'a Value>,
    pub arguments: &'a [Value],
    pub at: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    /// Nothing is known of the arguments.
    Alone,
    /// What is found in it is reported at the call.
    Called,
    /// It is written where it is handed over.
    Callback,
}

impl Walker<'_> {
    /// Gives a function its value, without evaluating its body.
    pub fn define(&mut self, node: &Node) -> Value {
        let Some(code) = self.program.in_hand.clone() else { return Value::default() };
        let (range, file) = (node.range(), code.position.code_file);
        let number = code.first_number + range.start;
        let earlier = self.program.functions.remove(&number);
        if earlier.is_none() {
            self.program.waiting.entry(file).or_default().push(number);
        }
        let function = Function {
            code,
            range,
            names: self.names.clone(),
            scopes: self.scopes.iter().map(|open| open.scope.clone()).collect(),
            owner: None,
            prototype: earlier.as_ref().and_then(|earlier| earlier.prototype),
            summary: None,
            results: HashMap::new(),
            has_been_read: earlier.is_some_and(|earlier| earlier.has_been_read),
        };
        self.analysis.spent.bytes += size_of::<SharedScope>() * function.scopes.len();
        self.program.functions.insert(number, function);
        Value { function: Some(number), origin: node.range().start, ..Value::default() }
    }

    /// Evaluates each function of a file that no call has led to, and those inside it.
    pub fn summarise_waiting(&mut self, file: FileId) {
        let mut all = Vec::new();
        while let Some(waiting) = self.program.waiting.remove(&file) {
            for &number in &waiting {
                if self.program.functions.get(&number).is_some_and(|function| !function.has_been_read) {
                    self.summary(number);
                }
            }
            all.extend(waiting);
        }
        // One function may have left a secret for another that stands above it.
        if std::mem::take(&mut self.program.has_shared_secret) {
            for number in all {
                let function = self.program.functions.get_mut(&number);
                if function.and_then(|function| function.summary.take_if(|summary| summary.has_end)).is_some() {
                    self.summary(number);
                }
            }
        }
    }

    pub fn call_function(&mut self, number: usize, invocation: &Invocation) -> Value {
        let Some(function) = self.program.functions.get(&number) else { return Value::default() };
        let (is_small, owner) = (function.range.len() <= SMALL_FUNCTION, function.owner);
        let receiver = invocation.receiver.filter(|receiver| receiver.object != owner);
        let given = || invocation.arguments.iter().chain(receiver);
        if !given().any(is_traced) {
            let Some(summary) = self.summary(number) else { return Value::unknown(Taints::default(), invocation.at) };
            self.analysis.trail.ends_met += usize::from(summary.has_end);
            let matters = |value: &Value| {
                let is_data = value.data().is_some() || value.taints.foreign().any() || value.items.is_some();
                (is_small && (is_data || value.number.is_some()))
                    || (summary.has_end && (is_data || value.function.is_some() || self.holds_address(value)))
            };
            if !given().any(matters) {
                return Value { origin: invocation.at, ..summary.result };
            }
        }
        let digest = self.digest_of(invocation);
        if let Some(result) = self.program.functions.get(&number).and_then(|function| function.results.get(&digest)) {
            return result.clone();
        }
        let result = self.enter(number, invocation, Entry::Called);
        if let Some(function) = self.program.functions.get_mut(&number) {
            function.results.insert(digest, result.clone());
        }
        result
    }

    /// Each new object needs its own members, so no earlier result serves.
    pub fn construct(&mut self, number: usize, invocation: &Invocation) {
        if invocation.arguments.iter().any(|argument| is_traced(argument) || self.holds_address(argument)) {
            self.enter(number, invocation, Entry::Called);
        } else {
            // That leaves the members in the class, where the object finds them.
            self.summary(number);
        }
    }

    /// Calls a function that is written among a call's arguments.
    pub fn call_back(&mut self, number: usize, arguments: &[Value], at: usize) -> Value {
        self.enter(number, &Invocation { receiver: None, arguments, at }, Entry::Callback)
    }

    /// Has a callback evaluated once more, when the names around it have their last values.
    pub fn read_again(&mut self, number: usize) {
        if let Some(function) = self.program.functions.get_mut(&number) {
            function.has_been_read = false;
        }
    }

    pub fn is_outside_functions(&self) -> bool {
        self.program.open.is_empty()
    }

    /// The innermost function that has been defined around an offset in a file.
    pub fn function_at(&self, file: FileId, at: usize) -> Option<usize> {
        let holds = |function: &Function| {
            let Position { code_file, base, anchor, .. } = function.code.position;
            code_file == file && anchor.is_none() && at.checked_sub(base).is_some_and(|at| function.range.contains(&at))
        };
        let around = self.program.functions.iter().filter(|(_, function)| holds(function));
        around.map(|(&number, _)| number).max()
    }

    /// What a function returns when nothing is known of its arguments.
    pub fn result_of(&mut self, number: usize) -> Value {
        self.summary(number).map(|summary| summary.result).unwrap_or_default()
    }

    fn summary(&mut self, number: usize) -> Option<Summary> {
        if let Some(known) = &self.program.functions.get(&number)?.summary {
            return Some(known.clone());
        } else if self.program.open.len() >= MAX_SUMMARY_DEPTH || self.program.open.contains(&number) {
            return None;
        }
        let ends_before = self.analysis.trail.ends_met;
        let result = self.enter(number, &Invocation::default(), Entry::Alone);
        let summary = Summary { result, has_end: self.analysis.trail.ends_met != ends_before };
        self.program.functions.get_mut(&number)?.summary = Some(summary.clone());
        Some(summary)
    }

    fn enter(&mut self, number: usize, invocation: &Invocation, entry: Entry) -> Value {
        let program = &mut self.program;
        // A function that walks a tree calls itself, and one such call shows what it does.
        if program.open.iter().filter(|&&open| open == number).count() > usize::from(entry == Entry::Called) {
            return Value::default();
        } else if entry == Entry::Called && program.open.len() > MAX_CALL_DEPTH {
            self.analysis.is_partial = true;
            return Value::default();
        }
        let Some(function) = program.functions.get_mut(&number) else { return Value::default() };
        function.has_been_read |= entry != Entry::Called;
        let (code, range, owner) =
            (function.code.clone(), function.range.clone(), function.prototype.or(function.owner));
        let scopes = function.scopes.iter().cloned().chain([SharedScope::default()]).map(OpenFunction::new).collect();
        let outer_position = self.analysis.position();
        let position = match entry {
            // A vulnerability is reported at the dangerous line itself.
            _ if self.analysis.inputs.is_followed => code.position,
            Entry::Alone => code.position,
            Entry::Callback => outer_position,
            Entry::Called => Position {
                anchor: Some(self.analysis.place(invocation.at)),
                code_file: code.position.code_file,
                is_hidden: outer_position.is_hidden || code.position.is_hidden,
                ..outer_position
            },
        };

        let outer_names = std::mem::replace(&mut self.names, function.names.clone());
        let outer_scopes = std::mem::replace(&mut self.scopes, scopes);
        let outer_language = std::mem::replace(&mut self.language, code.language);
        let (outer_code, outer_returned) = (program.in_hand.replace(code.clone()), program.returned.take());
        let outer_narrowed = program.narrowed;
        if entry != Entry::Callback {
            program.narrowed = Taints::default();
        }
        program.open.push(number);
        self.analysis.move_to(position);

        let found = code.tree.root().get_inner_node().descendant_for_byte_range(range.start, range.end);
        let result = found.map(|node| self.evaluate_body(&code.tree.adopt(node), invocation, owner));

        self.analysis.move_to(outer_position);
        self.program.open.pop();
        if entry != Entry::Callback {
            self.program.narrowed = outer_narrowed;
        }
        (self.program.in_hand, self.program.returned) = (outer_code, outer_returned);
        (self.names, self.scopes, self.language) = (outer_names, outer_scopes, outer_language);
        result.unwrap_or_default()
    }

    fn evaluate_body(&mut self, node: &Node, invocation: &Invocation, owner: Option<usize>) -> Value {
        let mut parameters = parameters_of(node);
        if self.language == Language::Go {
            parameters = parameters.iter().flat_map(|group| group.field_children("name").collect::<Vec<_>>()).collect();
        }
        let class = Value { object: owner, ..Value::default() };
        let receiver = invocation.receiver.filter(|receiver| receiver.object.is_some()).unwrap_or(&class);
        if self.language.is_class_based() {
            // A closure keeps the object of the method around it.
            if owner.is_some() {
                self.set("this", receiver.clone(), true);
            }
        } else if parameters.first().is_some_and(|first| first.kind() == "self_parameter" || first.text() == "self") {
            parameters.remove(0);
            self.set("self", receiver.clone(), true);
        } else if parameters.first().is_some_and(|first| first.text() == "cls") {
            self.bind(&parameters.remove(0), receiver, true);
        } else if let Some(name) = node.field("receiver").and_then(|list| list.named_children().next()?.field("name")) {
            self.bind(&name, receiver, true);
        } else if node.kind() != "arrow_function" {
            self.set("this", receiver.clone(), true);
        }
        self.bind_parameters(node, &parameters, invocation.arguments);

        let Some(body) = node.field("body") else { return Value::default() };
        let last = self.evaluate(&body);
        match self.program.returned.take() {
            Some(returned) => returned.either(last),
            None => last,
        }
    }

    fn bind_parameters(&mut self, function: &Node, parameters: &[Node], arguments: &[Value]) {
        let positional: Vec<Value> = arguments.iter().filter(|argument| argument.key.is_none()).cloned().collect();
        for (place, parameter) in parameters.iter().enumerate() {
            let name = field(parameter, &["name", "pattern", "left"]).or_else(|| parameter.named_children().next());
            let name = name.map_or_else(|| parameter.text(), |name| name.text());
            let at = parameter.range().start;
            // Ruby gathers named arguments for the first plain parameter that is left over.
            let takes_options = self.language == Language::Ruby
                && place == positional.len()
                && place < arguments.len()
                && place + 1 == parameters.len()
                && parameter.kind() != "keyword_parameter";
            let mut given = if parameter.text().starts_with("**") || takes_options {
                Some(self.object_of(arguments.iter().filter(|argument| argument.key.is_some()).cloned().collect(), at))
            } else if parameter.text().starts_with(['*', '.']) {
                positional.get(place..).filter(|rest| !rest.is_empty()).map(|rest| Value::list(rest, at))
            } else {
                let named = arguments.iter().find(|argument| argument.key.as_deref() == Some(&name));
                named.or(positional.get(place)).cloned()
            };
            if self.analysis.inputs.is_followed && given.as_ref().is_none_or(|given| !given.taints.input.any()) {
                given = self.handed_input(function, parameter, place, &name).or(given);
            }
            let value =
                given.unwrap_or_else(|| Value { is_chosen: true, ..Value::unknown(self.wallet_key(&name, at), at) });
            // A bundler hands each module its `require`.
            if !matches!(&*name, "require" | "global") {
                self.bind(parameter, &Value { key: None, ..value }, true);
            }
        }
    }

    fn digest_of(&self, invocation: &Invocation) -> u64 {
        let mut hasher = DefaultHasher::new();
        let mut add = |value: &Value| {
            (value.taints, value.revealed(), &value.codes, value.number, value.function, &value.key).hash(&mut hasher);
        };
        for value in invocation.arguments.iter().chain(invocation.receiver) {
            add(value);
            value.items.iter().flat_map(|items| items.iter()).for_each(&mut add);
            self.members(value).iter().filter(|member| member.function.is_none()).for_each(&mut add);
        }
        // Two unknown paths are two files.
        if invocation.arguments.iter().any(|argument| argument.taints.peer != 0 || self.holds_address(argument)) {
            invocation.at.hash(&mut hasher);
        }
        self.analysis.trail.is_hidden.hash(&mut hasher);
        hasher.finish()
    }
}

/// Whether a value is followed into every function that it is given to.
pub fn is_traced(value: &Value) -> bool {
    let sources = [Source::Credential, Source::Settings, Source::Hidden, Source::Listing, Source::Field];
    value.taints.is_private() || value.taints.input.any() || value.taints.peer != 0 || value.taints.only(&sources).any()
}
