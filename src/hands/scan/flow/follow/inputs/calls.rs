//! What a call does with input.

use std::cell::OnceCell;

use super::REQUEST;
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{Pattern, Weakness};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::calls::formatted;
use crate::hands::scan::flow::code::{Walker, is_function};
use crate::hands::scan::flow::follow::callbacks::{FAILING, MAPPING};
use crate::hands::scan::flow::follow::functions::Invocation;
use crate::hands::scan::flow::input::{Dangers, Input};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::{Value, words};

/// How much of an argument's code or text a rule's condition sees.
const MAX_DESCRIBED: usize = 400;
/// A shorter name of a method is too common to tell which one is meant.
const MIN_TELLING_NAME: usize = 7;

/// A call as the rules see it.
pub struct Use<'a, 'n> {
    pub call: &'a Call<'n>,
    /// The callee's full name, or its spelling if it is the package's own.
    pub name: &'a str,
    description: OnceCell<String>,
}

impl Use<'_, '_> {
    /// The object and the arguments.
    pub fn involved(&self) -> impl Iterator<Item = &Value> + Clone {
        [&self.call.object].into_iter().chain(&self.call.arguments).chain(&self.call.options)
    }

    /// Holds a rule's conditions against the code, the names and the texts of the arguments, one on each line.
    pub fn meets(&self, when: Option<&Pattern>, unless: Option<&Pattern>) -> bool {
        let description = || {
            self.description.get_or_init(|| {
                let patterns = self.call.object_node.iter().filter(|node| node.kind() == "regex");
                let code: Vec<_> = self.call.argument_nodes.iter().chain(patterns).map(Node::text).collect();
                let known = self.involved().flat_map(|value| [value.name(), value.known().unwrap_or_default()]);
                let lines = code.iter().map(|text| &**text).chain(known);
                lines.flat_map(|line| [&line[..line.floor_char_boundary(MAX_DESCRIBED)], "\n"]).collect()
            })
        };
        when.is_none_or(|when| when.is_match(description())) && !unless.is_some_and(|it| it.is_match(description()))
    }
}

impl Walker<'_> {
    pub fn input_call(&mut self, node: &Node, mut call: Call, mut given: Vec<Value>) -> Value {
        // A tag, such as a query builder's, gets the values apart from the text.
        if node.field("arguments").is_some_and(|list| list.kind() == "template_string") {
            return Value::default();
        }
        if call.object.taints.input.is_collection {
            let route = self.analysis.inputs.route();
            route.names.remove(&call.method);
            route.headers.remove(&call.method);
        }
        for value in given.iter_mut().filter(|value| value.object.is_some()) {
            value.taints.input = Taints::from_iter(&self.members(value)).input;
        }
        let is_given_input = given.iter().any(|value| value.taints.input.any());
        let is_class = node.kind() == "new_expression"
            || (self.language == Language::Ruby && call.method == "new")
            || call.word().starts_with(char::is_uppercase);
        call.callee = self.resolved(call.callee.clone(), is_given_input || (is_class && self.language != Language::Go));
        (call.options, call.arguments) = given.iter().cloned().partition(|value| value.key.is_some());
        if !is_given_input && !call.object.taints.input.any() {
            return self.call_defined(node, &call, &given).unwrap_or_else(|| self.call_without_input(&call, &given));
        }

        if call.callee.function.is_none() && is_given_input {
            call.callee.function = self.only_method(&call);
        }
        let is_defined = call.callee.function.is_some() || self.is_class(&call.callee);
        let name = if is_defined { format!(".{}", call.spelling) } else { call.callee.name().to_owned() };
        let used = Use { call: &call, name: &name, description: OnceCell::new() };
        for value in given.iter_mut().filter(|value| is_defined && value.taints.input.dangers.any()) {
            value.taints.input = self.through(value.taints.input, call.at);
        }
        let result = self.call_defined(node, &call, &given).unwrap_or_else(|| {
            let command = self.note_dangerous_use(&used);
            let result = command.or_else(|| self.carried_input(&used));
            self.hand_to_callbacks(&call, result.unwrap_or_else(|| result_of(&call, Input::default())))
        });
        self.note_check(&used);
        self.sanitised(&used, result, is_defined)
    }

    fn call_without_input(&mut self, call: &Call, given: &[Value]) -> Value {
        let first = call.arguments.first().cloned().unwrap_or_default();
        match self.vocabulary.role(call.callee.name(), std::iter::empty()) {
            Some(Role::Import) => return self.import(&first, call),
            Some(Role::Same) => return first,
            _ if self.register(call, given) => return result_of(call, Input::default()),
            _ => {}
        }
        let used = Use { call, name: call.callee.name(), description: OnceCell::new() };
        if let Some(input) = self.global_input(&used) {
            return input;
        }
        let mut result = None;
        if used.involved().any(|value| value.text.is_some() || value.items.is_some()) {
            result = self.command_words(&used).or_else(|| self.carried_input(&used));
        }
        let mut result = result.unwrap_or_else(|| result_of(call, Input::default()));
        if call.word() == "route" {
            result.items = Some(call.arguments.as_slice().into());
        } else if let [wrapped @ Value { function: Some(_), .. }] = given {
            // A foreign wrapper stands for the function that it is given.
            result.function = wrapped.function;
        }
        self.hand_to_callbacks(call, result)
    }

    /// The method that a call on an object of unknown class means, if the package has only one of that name.
    fn only_method(&mut self, call: &Call) -> Option<usize> {
        let name = call.callee.name();
        let is_unknown = name.starts_with(['.', '#']) || self.may_be_inherited(name);
        if !is_unknown
            || call.object.taints.input.any()
            || call.method.len() < MIN_TELLING_NAME
            || self.rules().sink.iter().any(|it| it.name.is_match(call.callee.name()))
        {
            return None;
        }
        let (file, at) = self.analysis.trail.package.only_method(&call.method)?;
        self.load(file)?;
        self.function_at(file, at)
    }

    /// What a foreign function makes of what it is given. `None` means nothing that is known.
    fn carried_input(&mut self, used: &Use) -> Option<Value> {
        let (Use { call, name, .. }, carriers) = (used, &self.rules().carriers);
        let (object, first) = (&call.object, call.arguments.first().cloned().unwrap_or_default());
        let all: Taints = used.involved().filter(|value| value.name() != REQUEST).collect();
        let is_one = |pattern: &Option<Pattern>| pattern.as_ref().is_some_and(|it| it.is_match(name));
        let is_data = |value: &Value| value.text.is_some() || value.taints.input.dangers.any();
        // The data is a method's object, or else a function's first argument.
        let (subject, rest) = match call.arguments.get(1..) {
            Some(rest) if !is_data(object) => (&first, rest),
            _ => (object, &call.arguments[..]),
        };
        if is_one(&carriers.fills) {
            let input = all.input | call.callee.taints.input;
            let filled = Value::unknown(Input { is_collection: true, ..input }, call.at);
            for node in call.argument_nodes.last().into_iter().filter(|_| input.dangers.any()) {
                self.fill(&node.field("operand").unwrap_or_else(|| node.clone()), &filled);
            }
            return None;
        } else if is_one(&carriers.saves) {
            let content = call.arguments.get(1).unwrap_or(object).taints.input;
            self.analysis.inputs.saved.insert(first.word().to_string(), content);
            return None;
        } else if is_one(&carriers.reads) {
            return Some(result_of(call, *self.analysis.inputs.saved.get(&*first.word())?));
        } else if object.name() == REQUEST {
            return Some(self.field_by_name(call, &call.callee));
        }
        Some(if carriers.formats.is_match(name) {
            let text = formatted(subject, rest, call.at);
            Value { taints: text.taints | all.beyond_host(), name: None, ..text }
        } else if carriers.paths.is_match(name) {
            let path = Value::joined(&words(&[std::slice::from_ref(subject), rest].concat()), "/");
            Value { text: Some(path.word()), name: call.callee.name.clone(), ..path }
        } else if carriers.adds.is_match(name) && (self.language != Language::Go || call.object_node.is_some()) {
            self.add_to_object(call, all)
        } else if carriers.decodes.is_match(name) && all.input.dangers.any() {
            // What was safe as `%2e%2e` no longer is.
            result_of(call, Input { dangers: all.input.dangers | Dangers::of(Weakness::PathTraversal), ..all.input })
        } else if carriers.same.is_match(name) {
            let name = call.callee.name.clone();
            Value { name, object: None, origin: call.at, ..subject.clone() }
        } else if carriers.mixes.is_match(name) {
            let text = if subject.text.is_some() { subject.text.clone() } else { None };
            Value { text, ..result_of(call, (subject.taints | all.beyond_host()).input) }
        } else if object.object.is_some() {
            let key = first.data().filter(|_| matches!(call.word(), "get" | "pop"))?;
            self.member(object, key, call.at)
        } else if object.taints.input.dangers.any() && !self.rules().harmless.is_match(name) {
            let mut result = self.field_by_name(call, object);
            result.text.clone_from(&object.text);
            result
        } else {
            return None;
        })
    }

    /// What a method of some input gives: the field that its argument names, or else all of it.
    fn field_by_name(&mut self, call: &Call, whole: &Value) -> Value {
        let getter = call.word().to_ascii_lowercase();
        let is_getter = call.object.name() == REQUEST
            || getter.starts_with("get")
            || getter == "pop"
            || (self.language == Language::Ruby && matches!(&*getter, "fetch" | "dig"));
        let input = match call.arguments.first().and_then(Value::data).filter(|_| is_getter && getter != "on") {
            Some(key) if self.rules().harmless.is_match(&format!("{}.{key}", whole.name())) => Input::default(),
            Some(key) if whole.taints.input.dangers.any() => self.part_of_input(whole, key),
            None if let Some(property) = self.java_property(call) => self.part_of_input(whole, &property),
            _ if self.rules().collections.is_match(call.word()) => self.part_of_input(whole, call.word()),
            _ => whole.taints.input,
        };
        result_of(call, if input.dangers.any() { input } else { Input::default() })
    }

    /// The field that a getter of a bean or of a record gives.
    fn java_property(&self, call: &Call) -> Option<String> {
        if self.language != Language::Java || !call.arguments.is_empty() || call.object.name() == REQUEST {
            return None;
        }
        let word = call.word();
        match word.strip_prefix("get").and_then(|name| name.split_at_checked(1)) {
            Some((initial, rest)) => Some(initial.to_ascii_lowercase() + rest),
            None => self.analysis.trail.package.is_number_field(word).then(|| word.to_owned()),
        }
    }

    fn add_to_object(&mut self, call: &Call, all: Taints) -> Value {
        let parts = [std::slice::from_ref(&call.object), &call.arguments].concat();
        let grown = match (&call.object.text, &call.object.items) {
            (_, Some(_)) => Value::list(&parts, call.at),
            (Some(_), _) => Value::joined(&parts, ""),
            _ => Value { taints: call.object.taints | all.beyond_host(), ..call.object.clone() },
        };
        if let Some(variable) = &call.object_node {
            self.fill(variable, &grown);
        }
        Value::default()
    }

    /// Evaluates the functions among a call's arguments where they are handed over, and gives the call's result.
    fn hand_to_callbacks(&mut self, call: &Call, result: Value) -> Value {
        let source = if call.object.name() == REQUEST || result.taints.input.any() { &result } else { &call.object };
        let is_failure =
            FAILING.contains(&call.word()) || call.arguments.first().and_then(Value::data) == Some("error");
        let input = if is_failure { Input::default() } else { source.taints.input };
        let handed = if call.word() == "then" { call.object.clone() } else { Value::unknown(input, call.at) };
        let arguments = std::slice::from_ref(&handed);
        for callback in call.arguments.iter().chain(&call.options) {
            let is_written_here = |node: &Node| node.range().start == callback.origin && is_function(&node.kind());
            let returned = match callback.function {
                Some(number) if call.argument_nodes.iter().any(is_written_here) => {
                    self.call_back(number, arguments, call.at)
                }
                Some(number) if input.any() => {
                    self.call_function(number, &Invocation { receiver: None, arguments, at: call.at })
                }
                // Such as `map(Number)`.
                None if call.word() == "map" && callback.name.is_some() && !callback.taints.input.any() => {
                    Value::default()
                }
                _ => continue,
            };
            if MAPPING.contains(&call.word()) {
                return Value { origin: call.at, ..returned };
            }
        }
        result
    }
}

pub fn result_of(call: &Call, input: Input) -> Value {
    Value { name: call.callee.name.clone(), ..Value::unknown(input, call.at) }
}
