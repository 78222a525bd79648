//! Brings a call into the form that the walks share.

use super::classes::{is_this, method_key};
use super::parts_of;
use crate::common::rules::Source;
use crate::common::rules::language::{Language, Role};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::{Walker, is_function};
use crate::hands::scan::flow::follow::REQUEST;
use crate::hands::scan::flow::input::Input;
use crate::hands::scan::flow::value::Value;

/// Methods that give one variable of the environment, a few that the code names, or none.
const LOOK_UPS: [&str; 11] = [
    "fetch",
    "dig",
    "key?",
    "has_key?",
    "include?",
    "delete",
    "values_at",
    "slice",
    "getOrDefault",
    "containsKey",
    "remove",
];
/// Tests by which a loop over all variables picks some by their names.
const NAME_TESTS: [&str; 7] =
    ["start_with?", "match?", "matches", "str_starts_with", "strpos", "strncmp", "preg_match"];
/// Methods that give the path of an open file.
const PATH_GETTERS: [&str; 6] = ["path", "toPath", "toFile", "getPath", "getAbsolutePath", "toAbsolutePath"];
/// Functions that take the source of a copy before its target.
const COPIERS: [&str; 3] = ["Files.copy", "IO.copy_stream", "FileUtils.copyInputStreamToFile"];

impl Walker<'_> {
    /// Evaluates the object and the arguments of a call.
    pub(super) fn method_call<'a>(&mut self, node: &Node<'a>, object_node: Option<Node<'a>>, method: &str) -> Call<'a> {
        let at = node.range().start;
        let mut object = object_node.as_ref().map(|object| self.evaluate(object)).unwrap_or_default();
        let is_own = object_node.as_ref().map_or(self.language != Language::Php, is_this);
        let callee = match (if is_own { self.own_method(method) } else { None }, &object_node) {
            (Some(own), _) => {
                object = self.this();
                own
            }
            (None, Some(_)) => self.method_of(&object, method, at),
            (None, None) => self.innermost(&method_key(method), false).unwrap_or_else(|| self.function_named(method)),
        };
        let mut call = Call { object, object_node, ..bare_call(callee, method, at) };
        self.add_arguments(&mut call, node.field("arguments"));
        call
    }

    fn method_of(&mut self, object: &Value, method: &str, at: usize) -> Value {
        if let Some(own) = self.own_member(object, &method_key(method)) {
            own
        } else if object.function.is_some() || (method == "new" && self.is_class(object)) {
            // Whichever method a closure is called by, it runs.
            object.clone()
        } else if object.name() == "Kernel" {
            self.named(method)
        } else {
            self.member(object, method, at)
        }
    }

    /// A foreign function, which may have been imported. A variable of the same name does not hide it.
    fn function_named(&self, name: &str) -> Value {
        if self.innermost(name, false).is_some() { self.named(name) } else { self.look_up(name) }
    }

    pub(super) fn add_arguments<'a>(&mut self, call: &mut Call<'a>, list: Option<Node<'a>>) {
        for argument in list.iter().flat_map(parts_of) {
            // PHP wraps each argument, with its name if it has one.
            let (name, argument) = match &*argument.kind() {
                "argument" => (argument.field("name"), parts_of(&argument).pop().unwrap_or(argument.clone())),
                _ => (None, argument.clone()),
            };
            let mut value = if !self.analysis.is_following && is_function(&argument.kind()) {
                self.function(&argument, call.object.taints)
            } else {
                self.evaluate(&argument)
            };
            if argument.kind() != "pair" {
                value.key = name.map(|name| name.text().into());
            }
            call.arguments.push(value);
            call.argument_nodes.push(argument);
        }
    }

    /// A construct of the language that the rules know as a function.
    pub(super) fn call_builtin(&mut self, node: &Node, name: &str, argument: Value) -> Value {
        self.finish_call(
            node,
            Call { arguments: vec![argument], ..bare_call(self.named(name), name, node.range().start) },
        )
    }

    pub(super) fn finish_call(&mut self, node: &Node, mut call: Call) -> Value {
        if call.callee.name() == REQUEST && call.object.name() != REQUEST {
            return call.callee;
        } else if let Some(path) = call.object.file.clone().filter(|_| PATH_GETTERS.contains(&&*call.method)) {
            return Value { text: Some(path), ..call.object };
        } else if call.callee.function.is_none() {
            self.rearrange(&mut call);
        }
        let (role, name) = (self.role_of(&call), call.callee.name.clone());
        let is_look_up = LOOK_UPS.contains(&&*call.method);
        call.callee.taints = call.callee.taints.without(Source::Environment);
        let mut result = if self.analysis.is_following {
            if NAME_TESTS.contains(&&*call.method) {
                self.note_test(node, "startsWith", call.arguments.iter().chain([&call.object]).collect());
            }
            let given = std::mem::take(&mut call.arguments);
            self.apply_followed(node, call, given)
        } else {
            self.apply(&call)
        };
        if is_look_up {
            result.taints = result.taints.without(Source::Environment);
        }
        // An address that has been parsed has methods of its own.
        if role == Some(Role::Same) && result.function.is_none() && result.object.is_none() && result.text.is_some() {
            result.name = name;
        }
        result
    }

    /// Puts the arguments of a foreign function where the walks expect them.
    fn rearrange(&self, call: &mut Call) {
        let name = call.callee.name();
        if matches!(name, "format" | "sprintf" | "String.format") && !call.arguments.is_empty() {
            take_as_object(call, 0);
            call.method = "format".into();
        } else if COPIERS.contains(&name) && call.arguments.len() > 1 && !self.analysis.inputs.is_followed {
            call.arguments.swap(0, 1);
        } else if self.vocabulary.means(name, Role::Process) && self.takes_one_command(name) {
            call.arguments.truncate(1);
        }
        if matches!(&*call.method, "format" | "formatted") {
            call.method = "format".into();
            clear_numbers(&call.object, &mut call.arguments);
        }
    }

    /// Whether the arguments after the first are a mode, an environment or places for results, and no further words.
    fn takes_one_command(&self, name: &str) -> bool {
        match self.language {
            Language::Java => name.ends_with(".exec"),
            Language::Ruby => name == "IO.popen",
            _ => true,
        }
    }
}

/// A call without an object or arguments.
pub fn bare_call<'a>(callee: Value, method: &str, at: usize) -> Call<'a> {
    Call {
        callee,
        spelling: method.to_owned(),
        is_immediate: false,
        method: method.to_owned(),
        object: Value::default(),
        object_node: None,
        arguments: Vec::new(),
        options: Vec::new(),
        argument_nodes: Vec::new(),
        at,
    }
}

/// Makes a function a method of one of its arguments.
pub fn take_as_object(call: &mut Call, place: usize) {
    if place < call.arguments.len() {
        call.object = call.arguments.remove(place);
        call.object_node = call.argument_nodes.get(place).cloned();
    }
}

/// What a format string prints as a number holds no input.
fn clear_numbers(form: &Value, fillings: &mut [Value]) {
    let text = form.known().unwrap_or_default().replace("%%", "");
    for (hole, filling) in text.split('%').skip(1).zip(fillings) {
        if hole.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').starts_with(['d', 'f', 'u', 'x']) {
            filling.taints.input = Input::default();
        }
    }
}
