//! What a call does to the data that it is given, by the role of its name.

use super::Node;
use super::call_site::Call;
use super::code::{Walker, is_function};
use super::taints::Taints;
use super::value::{Value, file_name, words};
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{Sink, Source};

/// Methods whose result is their object in another form.
const CONVERSIONS: [&str; 18] = [
    "toString",
    "trim",
    "decode",
    "encode",
    "strip",
    "unwrap",
    "expect",
    "to_string",
    "to_owned",
    "clone",
    "as_str",
    "into",
    "expanduser",
    "resolve",
    "to_str",
    "as_bytes",
    "display",
    "bind",
];
/// Methods that give one variable of the environment, or none.
const LOOK_UPS: [&str; 12] = [
    "get",
    "pop",
    "setdefault",
    "keys",
    "hasOwnProperty",
    "find",
    "any",
    "some",
    "has",
    "contains_key",
    "count",
    "update",
];

/// Other spellings of `{}` in a format string.
const HOLES: [&str; 6] = ["%s", "%v", "%d", "%x", "%q", "{:?}"];

/// Stands for the file that a shell reads its commands from.
pub const SHELL_INPUT: &str = "<shell>";

impl Walker<'_> {
    pub fn call(&mut self, node: &Node) -> Value {
        let mut call = self.callee(node);
        // A callback gets what its caller has fetched or decoded.
        let fetches = self.vocabulary.means(call.callee.name(), Role::Network);
        let handed = call.object.taints | fetches.then_some(Source::Downloaded).into_iter().collect::<Taints>();
        for argument in &call.argument_nodes {
            let value =
                if is_function(&argument.kind()) { self.function(argument, handed) } else { self.evaluate(argument) };
            if self.vocabulary.means(value.name(), Role::Code) && value.function.is_none() && call.method == "then" {
                self.analysis.reach(handed.foreign(), Sink::Code, call.at);
            }
            call.arguments.push(value);
        }
        self.apply(&call)
    }

    /// The result of a call whose arguments have been evaluated.
    pub fn apply(&mut self, call: &Call) -> Value {
        let value = self.by_role(self.role_of(call), call);
        self.note_credential(&value, call.at);
        value
    }

    pub fn role_of(&self, call: &Call) -> Option<Role> {
        let name = call.callee.name();
        match self.vocabulary.role(name, call.arguments.iter().filter_map(Value::known)) {
            // `getenv` gives all variables only if it is asked for none.
            Some(Role::Environment) if !call.arguments.is_empty() && self.vocabulary.means(name, Role::Variable) => {
                Some(Role::Variable)
            }
            role => role,
        }
    }

    pub fn by_role(&mut self, role: Option<Role>, call: &Call) -> Value {
        let Call { callee, object, arguments, at, .. } = call;
        let (at, first, given) = (*at, arguments.first().cloned().unwrap_or_default(), Taints::from_iter(arguments));
        let result = |taints: Taints| Value { name: callee.name.clone(), ..Value::unknown(taints, at) };
        match role {
            Some(Role::Import) => {
                let is_path = first.word().contains(['/', '$']);
                self.analysis.reach(
                    if is_path { self.analysis.saved_in(&first.word()).foreign() } else { Taints::default() },
                    Sink::Code,
                    at,
                );
                first.known().map(|module| self.named(module)).unwrap_or_default()
            }
            Some(Role::Same) => first,
            Some(Role::Opaque) => Value::default(),
            Some(Role::Decode) => Value {
                taints: given | Source::Decoded | first.decoded(at).taints,
                name: callee.name.clone(),
                ..first.decoded(at)
            },
            Some(Role::Network | Role::Save) => {
                self.analysis.call_out(given, at);
                if let (Some(Role::Save), [_, file, ..]) = (role, &arguments[..]) {
                    self.analysis.save(&file.word(), Source::Downloaded.into(), at);
                }
                result(Source::Downloaded.into())
            }
            Some(Role::Code) => {
                let code = call.code();
                self.analysis.reach(code.taints.foreign(), Sink::Code, at);
                code.plain.iter().for_each(|plain| drop(self.analysis.nested(self.language, plain, at)));
                Value::default()
            }
            Some(Role::Process) => {
                let skipped = usize::from(callee.name().ends_with("Context")).min(arguments.len());
                self.command(words(&arguments[skipped..]), &first, call)
            }
            Some(Role::Argument) if let Some(command) = &object.items => {
                let value = self.command([command.to_vec(), words(arguments)].concat(), &Value::default(), call);
                if let Some(variable) = call.object_node.as_ref().filter(|node| node.kind() == "identifier") {
                    self.set(&variable.text(), value.clone(), false);
                }
                value
            }
            Some(Role::Open) => {
                let taints = first.taints | self.analysis.saved_in(&first.word());
                Value { file: Some(first.word()), text: first.text.clone(), ..result(taints) }
            }
            Some(Role::Write) => {
                self.analysis.save(
                    first.file.as_deref().unwrap_or(&first.word()),
                    arguments.iter().skip(1).collect(),
                    at,
                );
                Value::default()
            }
            Some(Role::Copy) => self.copy(call),
            Some(Role::Join) => {
                let is_method =
                    callee.name().starts_with('.') || object.text.is_some() || self.language == Language::Rust;
                Value::joined(
                    &[if is_method { vec![object.clone()] } else { Vec::new() }, arguments.clone()].concat(),
                    "/",
                )
            }
            Some(Role::Serialise) => {
                if given.has(Source::Environment) && !self.analysis.is_following {
                    self.analysis.held.push((Source::Environment, self.analysis.place(at)));
                }
                if callee.name() == "format" {
                    formatted(&first, arguments.get(1..).unwrap_or_default(), at)
                } else {
                    Value { name: None, ..first }
                }
            }
            Some(Role::Environment) => result(Source::Environment.into()),
            _ => self.other(call),
        }
    }

    /// `first` is the call's first argument. If that is a string with spaces, a shell reads it.
    fn command(&mut self, words: Vec<Value>, first: &Value, call: &Call) -> Value {
        let by_shell = if self.language.is_class_based() {
            words.len() == 1
        } else {
            ["exec", "execSync", "system", "popen", "getoutput"].iter().any(|name| call.callee.name().ends_with(name))
        };
        if first.items.is_none() && (by_shell || first.known().is_some_and(|text| text.contains(' '))) {
            let printed = self.analysis.run_text(Some(Language::Shell), first, call.at);
            if self.analysis.is_following {
                return Value::unknown(printed.taints, call.at);
            }
            let program = first.known().and_then(|text| text.split(' ').next()).unwrap_or_default();
            let gives = |(role, source)| Language::Shell.vocabulary().means(program, role).then_some(source);
            let output = [(Role::Network, Source::Downloaded), (Role::Environment, Source::Environment)]
                .into_iter()
                .filter_map(gives);
            let output = output.filter(|&source| source == Source::Downloaded || first.known() == Some(program));
            return Value::unknown(output.collect::<Taints>(), call.at);
        }
        let input = call.options.iter().find(|option| matches!(option.key.as_deref(), Some("input" | "stdin")));
        let output = self.analysis.start(&words, &input.cloned().unwrap_or_default(), call.at).taints;
        let program = words.first().and_then(Value::known).map(file_name);
        let is_alone = words.iter().skip(1).filter_map(Value::known).all(|word| word == "-i");
        Value {
            name: call.callee.name.clone(),
            file: (is_alone && program.and_then(Language::of_interpreter) == Some(Language::Shell))
                .then(|| SHELL_INPUT.into()),
            // The variables that a program is given are not what it prints.
            taints: if words.len() == 1 || self.analysis.is_following { output } else { output.foreign() },
            items: (self.language == Language::Rust).then(|| words.into()),
            ..Value::unknown(Taints::default(), call.at)
        }
    }

    /// Data goes between the object and the arguments, in whichever direction makes sense.
    fn copy(&mut self, call: &Call) -> Value {
        let ends: Vec<&Value> = [&call.object].into_iter().chain(&call.arguments).collect();
        let moved: Taints = ends.iter().copied().collect();
        for file in ends.iter().filter_map(|end| end.file.as_ref()) {
            match &**file {
                SHELL_INPUT => self.analysis.reach(moved.foreign(), Sink::Code, call.at),
                file => self.analysis.save(file, moved, call.at),
            }
        }
        // A connection is what has been downloaded from, as far as taints go.
        let is_reading = call.method.starts_with("read") || call.method == "Read";
        let is_collecting = matches!(&*call.method, "push" | "append" | "extend" | "update" | "push_str");
        if ends.iter().any(|end| end.taints.has(Source::Downloaded)) && !is_reading && !is_collecting {
            self.analysis.call_out(moved, call.at);
        }
        match (is_reading, &call.object_node) {
            (true, _) => call.argument_nodes.iter().for_each(|buffer| self.taint(buffer, call.object.taints)),
            (false, Some(object)) if is_collecting => self.taint(object, moved),
            _ => {}
        }
        Value::unknown(moved, call.at)
    }

    fn other(&mut self, call: &Call) -> Value {
        let Call { callee, method, object, arguments, at, .. } = call;
        let results = arguments.iter().filter_map(|argument| self.returns.get(&argument.function?)).copied();
        let given = Taints::from_iter(arguments) | results.collect::<Taints>();
        if let Some(function) = callee.function {
            let known = self.given.entry(function).or_insert_with(|| arguments.clone());
            known.iter_mut().zip(arguments).for_each(|(known, new)| known.taints |= new.taints);
            // Helpers are given the environment to look things up in. What one returns of it is in `returns`.
            return Value::unknown(
                given.without(Source::Environment) | self.returns.get(&function).copied().unwrap_or_default(),
                *at,
            );
        }
        match (callee.name(), &**method, &arguments[..]) {
            ("getattr", _, [object, member, ..]) if let Some(member) = member.known() => {
                self.member(object, member, *at)
            }
            (_, "format", _) => formatted(object, arguments, *at),
            ("fmt.Sprintf", _, [form, rest @ ..]) => formatted(form, rest, *at),
            (_, "join", [glue]) if let Some((items, glue)) = object.items.as_ref().zip(glue.known()) => {
                Value::joined(items, glue)
            }
            (_, "join", [list]) if let Some((items, glue)) = list.items.as_ref().zip(object.known()) => {
                Value::joined(items, glue)
            }
            _ if CONVERSIONS.contains(&&**method)
                && object.name.as_deref().is_none_or(|_| {
                    object.taints.any() || object.text.is_some() || object.file.is_some() || object.items.is_some()
                }) =>
            {
                object.clone()
            }
            _ => {
                if object.taints.has(Source::Downloaded) && given.any() {
                    self.analysis.call_out(given, *at);
                }
                let read = if method.starts_with("read") {
                    arguments.first().map(|file| self.analysis.saved_in(&file.word()))
                } else {
                    None
                };
                let mut taints = given | object.taints | callee.taints | read.unwrap_or_default();
                if LOOK_UPS.contains(&&**method) {
                    taints = taints.without(Source::Environment);
                }
                // A builder's other settings leave its command as it is.
                let items =
                    if self.language == Language::Rust && object.name.is_some() { object.items.clone() } else { None };
                Value { name: callee.name.clone(), items, ..Value::unknown(taints, *at) }
            }
        }
    }
}

/// A format string with its holes filled in turn.
pub fn formatted(form: &Value, fillings: &[Value], at: usize) -> Value {
    let all = form.taints | Taints::from_iter(fillings).beyond_host();
    let Some(text) = &form.text else { return Value::unknown(all, at) };
    let (fillings, text) =
        (words(fillings), HOLES.iter().fold(text.to_string(), |text, hole| text.replace(hole, "{}")));
    let mut parts = Vec::new();
    for (place, piece) in text.split("{}").enumerate() {
        parts.extend(place.checked_sub(1).and_then(|place| fillings.get(place)).cloned());
        parts.push(Value::constant(piece));
    }
    let joined = Value::joined(&parts, "");
    Value { taints: joined.taints | all | Taints::from_iter(&fillings).beyond_host(), ..joined }
}
