//! What a call does where calls are followed.

use super::functions::{Invocation, is_traced};
use crate::common::domain::CodeSign;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::language::Role;
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::trail::is_everything;
use crate::hands::scan::flow::value::{Value, words};
use crate::hands::scan::flow::{Node, decode};

impl Walker<'_> {
    pub fn followed_call(&mut self, node: &Node) -> Value {
        let call = self.callee(node);
        let given = if node.kind() == "macro_invocation" {
            self.macro_arguments(node, call.word())
        } else {
            call.argument_nodes.iter().map(|argument| self.evaluate(argument)).collect()
        };
        // A compiler's helpers give the module that they wrap. The grammar takes `await (f)(x)` for two calls.
        let written = call.spelling.rsplit('.').next().unwrap_or_default();
        if written.starts_with('_') && self.vocabulary.means(written, Role::Same) {
            return given.into_iter().next().unwrap_or_default();
        } else if call.spelling == "await" {
            return given.into_iter().next_back().unwrap_or_default();
        }
        self.apply_followed(node, call, given)
    }

    /// The result of a call whose arguments have been evaluated.
    pub fn apply_followed(&mut self, node: &Node, mut call: Call, given: Vec<Value>) -> Value {
        if self.analysis.inputs.is_followed {
            return self.input_call(node, call, given);
        }
        let is_needed =
            given.iter().any(|value| is_traced(value) || value.taints.foreign().any() || self.holds_address(value));
        call.callee = self.resolved(call.callee.clone(), is_needed);
        (call.options, call.arguments) = given.iter().cloned().partition(|value| value.key.is_some());
        self.note_checks(&call);
        self.note_test(node, call.word(), call.arguments.iter().chain([&call.object]).collect());

        if let Some(result) = self.call_defined(node, &call, &given) {
            return result;
        }
        let role = self.role_of(&call);
        let result = self.folded(role, &call).or_else(|| self.request(role, &call));
        let result = result.or_else(|| self.followed_role(role?, &call)).unwrap_or_else(|| self.carried(&call));
        self.after_callbacks(role, &call, result)
    }

    /// Calls a function or a class of the package, or makes a promise. `None` means that the callee is foreign.
    pub fn call_defined(&mut self, node: &Node, call: &Call, given: &[Value]) -> Option<Value> {
        if let Some(function) = call.callee.function.filter(|_| node.kind() == "new_expression") {
            let class = self.prototype_of(function);
            Some(self.instantiate(&class, given, call.at))
        } else if let Some(function) = call.callee.function {
            let function = self.overload(function, call.word(), given.len());
            let takes_receiver = call.method == "call" && !self.language.is_class_based();
            let arguments = if takes_receiver { given.get(1..).unwrap_or_default() } else { given };
            let receiver = Some(&call.object).filter(|object| object.object.is_some());
            Some(self.call_own(function, call, &Invocation { receiver, arguments, at: call.at }))
        } else if self.is_class(&call.callee) {
            Some(self.instantiate(&call.callee, given, call.at))
        } else {
            self.promise(call)
        }
    }

    fn call_own(&mut self, function: usize, call: &Call, invocation: &Invocation) -> Value {
        if call.method == "bind" && !self.language.is_class_based() {
            return call.callee.clone();
        }
        // A function that is called where it is written is part of the code around it.
        let mut result = match call.is_immediate {
            true => self.call_back(function, invocation.arguments, call.at),
            false => self.call_function(function, invocation),
        };
        if result.taints.is_private() && FOLLOWING.calls.one_way.is_match(&call.spelling) {
            result.taints = result.taints.concealed();
        }
        if result.origin == 0 {
            result.origin = call.at;
        }
        result
    }

    /// The arguments of a macro are tokens to the parser, so they are parsed again as a list.
    fn macro_arguments(&mut self, node: &Node, name: &str) -> Vec<Value> {
        let Some(tokens) = node.named_children().find(|child| child.kind() == "token_tree") else { return Vec::new() };
        let text = tokens.text();
        let is_plain = tokens.children().skip(1).all(|it| !matches!(&*it.kind(), "token_tree" | "." | "::"));
        if is_plain || !matches!(name, "format" | "write" | "writeln" | "vec" | "concat" | "json" | "include_bytes") {
            return self.each(&tokens);
        }
        let mut inner = text.get(1..text.len().saturating_sub(1)).unwrap_or_default().to_owned();
        if name == "json" {
            inner = inner.replace("\":", "\",").replace('{', "[").replace('}', "]");
        }
        let position =
            super::Position { anchor: Some(self.analysis.place(node.range().start)), ..self.analysis.position() };
        if !self.program.may_parse(0) {
            self.analysis.is_partial = true;
            return Vec::new();
        }
        let list = self.evaluate_text(&format!("{{[{inner}]}}"), position);
        list.items.as_deref().map_or_else(|| vec![list.clone()], <[Value]>::to_vec)
    }

    /// Notes that a download is held against a checksum.
    fn note_checks(&mut self, call: &Call) {
        let involved = || call.arguments.iter().chain([&call.object]);
        let is_download = |value: &Value| {
            value.taints.has(Source::Downloaded) || self.analysis.saved_in(&value.word()).has(Source::Downloaded)
        };
        let is_check = |name: &str| FOLLOWING.calls.checks.is_match(name);
        if (is_check(&call.spelling) || involved().any(|value| is_check(value.name()))) && involved().any(is_download) {
            self.analysis.verified = true;
        }
    }

    /// `None` means that the role makes no difference here.
    fn followed_role(&mut self, role: Role, call: &Call) -> Option<Value> {
        let (at, first) = (call.at, call.arguments.first().cloned().unwrap_or_default());
        // A path may be a method's object.
        let path = if call.object.text.is_some() { &call.object } else { &first };
        let named = |value: Value| Value { name: call.callee.name.clone(), ..value };
        Some(match role {
            Role::Import => self.import(&first, call),
            Role::Code => self.run_code(call),
            Role::Process | Role::Argument => {
                self.analysis.trail.ends_met += 1;
                let (options, words) = call.arguments.iter().cloned().partition::<Vec<_>, _>(|it| it.object.is_some());
                let options = options.iter().flat_map(|options| self.members(options)).chain(call.options.clone());
                let arguments = words.into_iter().filter(|word| word.function.is_none()).collect();
                self.by_role(Some(role), &Call { arguments, options: options.collect(), ..call.clone() })
            }
            Role::Read => named(self.analysis.read_file(&first, at)),
            Role::Open if call.arguments.is_empty() => self.open(&Value::unknown(Taints::default(), at), call),
            Role::Open => self.open(&first, call),
            Role::Write => {
                if first.taints.has(Source::Listing) {
                    self.analysis.note_wiped(&first, at);
                }
                if let Some(content) = call.arguments.get(1) {
                    self.analysis.keep_content(first.file.as_deref().unwrap_or(&first.word()), content);
                }
                self.by_role(Some(role), call)
            }
            Role::Copy => self.followed_copy(call),
            Role::Remove => {
                self.analysis.note_wiped(path, at);
                Value::default()
            }
            Role::List => {
                self.analysis.trail.ends_met += 1;
                let is_all = call.object.text.is_none() || first.data().is_none_or(|pattern| pattern == "*");
                let mut taints = path.taints.only(&[Source::Credential, Source::Listing]);
                if is_everything(path) && is_all {
                    taints |= Source::Listing;
                }
                Value::unknown(taints, at)
            }
            Role::Variable => match first.data() {
                Some(name) if first.codes.is_none() => self.analysis.variable(name, at),
                _ if first.taints.has(Source::VariableNames) => Value::unknown(self.analysis.environment(), at),
                _ => self.analysis.variable("", at),
            },
            Role::Environment => named(Value::unknown(self.analysis.environment(), at)),
            Role::Home => Value::constant("~"),
            Role::Machine => Value::unknown(Source::Machine, at),
            Role::Serialise if call.callee.name() == "format" => self.by_role(Some(role), call),
            Role::Serialise if first.object.is_some() || first.items.is_some() => Value::unknown(first.taints, at),
            Role::Join => self.by_role(Some(role), &Call { arguments: words(&call.arguments), ..call.clone() }),
            Role::Same | Role::Opaque | Role::Serialise => self.by_role(Some(role), call),
            _ => return None,
        })
    }

    pub fn import(&mut self, module: &Value, call: &Call) -> Value {
        self.analysis.trail.ends_met += usize::from(module.data().is_none());
        if module.plain.is_some() {
            self.analysis.note_sign(CodeSign::HiddenCapability, &module.word(), call.at);
        }
        match module.data() {
            Some(name) if let Some(own) = self.own_module(name, "") => self.resolved(own, false),
            // An addon is a prebuilt binary.
            _ if module.word().ends_with(".node") => Value::default(),
            _ => self.by_role(Some(Role::Import), call),
        }
    }

    fn run_code(&mut self, call: &Call) -> Value {
        let (code, at) = (call.code(), call.at);
        if let Some(plain) = &code.plain {
            let was_hidden = self.analysis.enter_hidden(&code, at);
            let result = self.evaluate_nested(plain, at);
            self.analysis.trail.is_hidden = was_hidden;
            self.analysis.reach(code.taints.foreign(), Sink::Code, at);
            return result;
        }
        self.analysis.reach(code.taints.foreign(), Sink::Code, at);
        match code.data() {
            Some(text) if decode::is_readable(text) => self.evaluate_nested(text, at),
            _ => Value::default(),
        }
    }

    fn open(&mut self, path: &Value, call: &Call) -> Value {
        let mode = call.arguments.get(1).or(call.options.first()).and_then(Value::data).unwrap_or_default();
        let is_for_writing = mode.starts_with(['w', 'a'])
            || call.word().ends_with("OutputStream")
            || call.word().ends_with("Writer")
            || call.word().to_ascii_lowercase().contains("create");
        let handle =
            Value { name: call.callee.name.clone(), file: Some(path.word()), ..Value::unknown(path.taints, call.at) };
        if call.word() == "Path" {
            let parts = Value::joined(&call.arguments, "/");
            return Value { text: Some(parts.word()), taints: parts.taints, ..handle };
        } else if is_for_writing {
            if mode.starts_with('w') && path.taints.has(Source::Listing) {
                self.analysis.note_wiped(path, call.at);
            }
            return handle;
        }
        let content = self.analysis.read_file(path, call.at);
        Value { taints: content.taints, codes: content.codes, ..handle }
    }
}
