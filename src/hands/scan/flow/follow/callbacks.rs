//! What foreign functions hand to the functions that they are given.

use super::functions::{Invocation, is_traced};
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::language::Role;
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::{Walker, is_function};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// The name of the function that settles a promise, and of the member that it sets.
const RESOLVE: &str = "<resolve>";
/// Methods whose result is what their callback returns.
pub const MAPPING: [&str; 8] = ["__awaiter", "then", "map", "flatMap", "and_then", "filter_map", "flat_map", "reduce"];
/// Methods whose callback is given a failure.
pub const FAILING: [&str; 5] = ["catch", "finally", "map_err", "unwrap_or_else", "or_else"];

impl Walker<'_> {
    /// A promise is taken for the value that it is settled with.
    pub fn promise(&mut self, call: &Call) -> Option<Value> {
        if call.callee.name() == RESOLVE {
            self.set_member(&call.callee, RESOLVE, call.arguments.first()?.clone());
            return Some(Value::default());
        } else if call.callee.name() != "Promise" {
            return None;
        }
        let resolve = Value { name: Some(RESOLVE.into()), ..self.object_of(Vec::new(), call.at) };
        self.call_back(call.arguments.first()?.function?, std::slice::from_ref(&resolve), call.at);
        Some(self.own_member(&resolve, RESOLVE).unwrap_or_default())
    }

    /// Calls the functions among a call's arguments, and gives the call's result.
    pub fn after_callbacks(&mut self, role: Option<Role>, call: &Call, mut result: Value) -> Value {
        let (word, at) = (call.word(), call.at);
        if word == "then" && call.arguments.first().is_some_and(|it| self.vocabulary.means(it.name(), Role::Code)) {
            self.analysis.reach(call.object.taints.foreign(), Sink::Code, at);
        } else if word == "then" && call.arguments.first().is_some_and(|it| it.name() == RESOLVE) {
            self.set_member(&call.arguments[0], RESOLVE, call.object.clone());
        }
        let written_here = |function: &Value| {
            call.argument_nodes.iter().any(|node| node.range().start == function.origin && is_function(&node.kind()))
        };
        for callback in call.arguments.iter().chain(&call.options) {
            let Some(number) = callback.function else { continue };
            let mut returned = Taints::default();
            let mut last = Value::default();
            for handed in self.handed(role, call, &result) {
                // Which parameter takes it differs: an error, a sum or an index may come first.
                let arguments = match (role, word) {
                    (Some(Role::Read | Role::List | Role::Process | Role::Unpack), _) | (_, "reduce") => {
                        vec![if role == Some(Role::List) { handed.clone() } else { Value::default() }, handed]
                    }
                    (Some(Role::Network), _) => vec![handed; 3],
                    _ => vec![handed],
                };
                last = if written_here(callback) {
                    self.call_back(number, &arguments, at)
                } else if word == "Thread" {
                    let given = call.options.iter().find(|option| option.key.as_deref() == Some("args"));
                    let arguments = given.and_then(|given| given.items.as_deref()).unwrap_or_default();
                    self.call_function(number, &Invocation { receiver: None, arguments, at })
                } else if arguments.iter().any(|it| is_traced(it) || it.taints.any() || it.data().is_some()) {
                    self.call_function(number, &Invocation { receiver: None, arguments: &arguments, at })
                } else {
                    Value::default()
                };
                returned |= last.taints;
            }
            // The callback of a connection may use the variable that the connection is about to be given to.
            if role == Some(Role::Network) {
                self.read_again(number);
            }
            if word == "reduce" {
                returned |= call.object.taints;
            }
            if MAPPING.contains(&word) {
                return Value { taints: returned, origin: at, ..last };
            }
        }
        if FAILING.contains(&word) {
            result = call.object.clone();
        }
        result
    }

    /// Calls a handler that has been assigned to a connection.
    pub fn notify(&mut self, handler: &Value, connection: &Value, at: usize) {
        if let Some(number) = handler.function {
            let arguments = &[Value::unknown(connection.taints, at)];
            self.call_function(number, &Invocation { receiver: None, arguments, at });
        }
    }

    /// What a callback is given, for each time that it is evaluated.
    fn handed(&mut self, role: Option<Role>, call: &Call, result: &Value) -> Vec<Value> {
        let (word, object) = (call.word(), &call.object);
        let event = call.arguments.first().and_then(Value::data).unwrap_or_default();
        let is_page =
            matches!(object.name(), "document" | "window" | "document.body") || object.taints.has(Source::Field);
        match word {
            _ if role.is_some() => vec![result.clone()],
            _ if FAILING.contains(&word) || event == "error" => vec![Value::unknown(object.taints.foreign(), call.at)],
            "then" | "and_then" => vec![object.clone()],
            "addEventListener" if is_page && FOLLOWING.texts.typing_events.is_match(event) => {
                vec![Value::unknown(Source::Field, call.at)]
            }
            // Rust maps an optional text as it does a list.
            "map"
                if object.text.is_some() && object.plain.is_none() && !self.is_javascript() && object.taints.any() =>
            {
                vec![object.clone()]
            }
            _ => self.turns(object, call.at),
        }
    }
}
