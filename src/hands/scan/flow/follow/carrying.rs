//! How data gets through the functions that the package does not define.

use super::expressions::list_of;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::Services;
use crate::common::rules::language::Language;
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::calls::SHELL_INPUT;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

impl Walker<'_> {
    /// Data goes between the object and the arguments, in whichever direction makes sense.
    pub fn followed_copy(&mut self, call: &Call) -> Value {
        let (word, at, object) = (call.word(), call.at, &call.object);
        let ends = || call.arguments.iter().chain([object]);
        let moved: Taints = ends().collect();
        if word.to_ascii_lowercase().starts_with("read") {
            for buffer in &call.argument_nodes {
                self.fill(buffer, &Value { name: None, file: None, is_connection: false, ..object.clone() });
            }
            return Value::unknown(moved, at);
        } else if matches!(word, "push" | "append" | "extend" | "update" | "push_str") {
            return self.collect(call);
        }
        if let Some(connection) = ends().find(|end| end.is_connection) {
            self.analysis.note_sent(moved, connection.taints, at);
        }
        let path = if matches!(word, "write_text" | "write_bytes") { Some(object.word()) } else { None };
        for file in path.iter().chain(ends().filter_map(|end| end.file.as_ref())) {
            match &**file {
                SHELL_INPUT => self.analysis.reach(moved.foreign(), Sink::Code, at),
                file => {
                    call.arguments.last().inspect(|content| self.analysis.keep_content(file, content));
                    self.analysis.save(file, moved, at);
                }
            }
        }
        // A buffer or an archive holds what is written to it.
        let buffer =
            call.object_node.as_ref().filter(|_| word != "pipe" && word != "Copy").or(call.argument_nodes.first());
        if let Some(buffer) = buffer.filter(|_| moved.is_private() && !ends().any(|end| end.is_connection)) {
            self.taint(buffer, moved);
        }
        Value { name: call.callee.name.clone(), ..Value::unknown(moved, at) }
    }

    /// A method that adds to its object.
    fn collect(&mut self, call: &Call) -> Value {
        let (object, added) = (&call.object, call.arguments.last().cloned().unwrap_or_default());
        let mut taints: Taints = call.arguments.iter().chain(&call.options).chain([object]).collect();
        if FOLLOWING.calls.one_way.is_match(call.callee.name()) {
            taints = taints.concealed();
        }
        let grown = match (&object.text, &object.items) {
            (Some(_), _) if self.holds_address(object) && call.word() != "push_str" => {
                Value { taints, ..object.clone() }
            }
            (Some(text), _) if call.word() == "push" && !text.is_empty() => {
                Value::joined(&[object.clone(), added], "/")
            }
            (Some(_), _) => Value::joined(&[object.clone(), added], ""),
            _ if added.plain.is_some() && added.codes.is_some() => added,
            (_, Some(_)) => Value::list(&[std::slice::from_ref(object), &call.arguments].concat(), call.at),
            _ => Value { taints, ..object.clone() },
        };
        if let Some(variable) = &call.object_node {
            self.fill(variable, &grown);
        }
        Value { name: call.callee.name.clone(), ..Value::unknown(taints, call.at) }
    }

    /// Gives a value to the variable or the member that an expression names.
    pub fn fill(&mut self, node: &Node, value: &Value) {
        let node = if node.kind() == "reference_expression" { node.field("value") } else { Some(node.clone()) };
        let marks = if self.language.is_class_based() { "._$@" } else { "._$" };
        let is_place = |node: &Node| {
            let text = if self.language == Language::Php { node.text().replace("->", ".").into() } else { node.text() };
            text.chars().take(80).all(|c| c.is_alphanumeric() || marks.contains(c))
        };
        if let Some(node) = node.filter(|node| node.range().len() < 80 && is_place(node)) {
            self.bind(&node, value, false);
        }
    }

    /// What a function that the package does not define lets through.
    pub fn carried(&mut self, call: &Call) -> Value {
        let (word, at, object) = (call.word(), call.at, &call.object);
        let first = call.arguments.first().cloned().unwrap_or_default();
        if let Some(special) = self.by_word(call, &first) {
            return special;
        }
        let name = call.callee.name.clone();
        let (calls, own) = (&FOLLOWING.calls, self.vocabulary.calls());
        let given: Taints = call.arguments.iter().collect();
        if given.is_private()
            && calls.adds.is_match(word)
            && let Some(variable) = &call.object_node
        {
            self.fill(variable, &Value { taints: object.taints | given, ..object.clone() });
        }
        let is_one_way = || calls.one_way.is_match(call.callee.name());
        let is_known = |value: &Value| {
            value.taints.any()
                || value.text.is_some()
                || value.codes.is_some()
                || value.items.is_some()
                || value.object.is_some()
        };
        let mut taints: Taints = call.arguments.iter().chain(&call.options).chain([object]).collect();
        if !is_known(object) && !is_known(&first) && !taints.any() && !object.is_connection && object.file.is_none() {
            return Value { name, is_chosen: object.is_chosen, ..Value::unknown(taints, at) };
        }
        if (calls.same.is_match(word) || own.same.is_match(word)) && !is_one_way() {
            let subject =
                if is_known(object) || object.file.is_some() || object.is_connection { object } else { &first };
            if matches!(word, "read_text" | "read_bytes") {
                return self.analysis.read_file(subject, at);
            }
            return Value { taints, name: if subject.text.is_some() { None } else { name }, ..subject.clone() };
        }
        let is_whole = calls.whole.is_match(word) || own.whole.is_match(word);
        if is_one_way() || !(is_whole || calls.part.is_match(word) || own.part.is_match(word)) {
            taints = taints.concealed();
            // A builder's other settings leave its request or its command as it is.
            if object.is_connection {
                return Value { name, origin: at, ..object.clone() };
            }
        } else if !is_whole {
            taints = taints.without(Source::Page);
        }
        if word == "FormData" && taints.has(Source::Field) {
            taints |= Source::Page;
        }
        let items = if self.language == Language::Rust && object.name.is_some() { object.items.clone() } else { None };
        Value { name, items, ..Value::unknown(taints, at) }
    }

    /// Functions that no module's name marks.
    fn by_word(&mut self, call: &Call, first: &Value) -> Option<Value> {
        let (at, object, text) = (call.at, &call.object, first.data().unwrap_or_default());
        Some(match call.word() {
            "match" | "exec" | "search" | "findall" | "split"
                if call.arguments.iter().chain([object]).any(|it| it.taints.has(Source::Environment)) =>
            {
                let pattern =
                    if call.word() == "exec" { call.object_node.as_ref() } else { call.argument_nodes.first() };
                self.analysis.variable_found_by(&pattern?.text(), at)?
            }
            "getattr" => self.member(first, call.arguments.get(1)?.data()?, at),
            "vec" if first.number.is_some() || call.arguments.len() > 1 => list_of(call.arguments.clone(), at),
            "vec" => first.clone(),
            "append" if self.language == Language::Go => match call.arguments.get(1)? {
                added if added.plain.is_some() && added.codes.is_some() => added.clone(),
                _ => Value::list(&call.arguments, at),
            },
            "keys" if (object.taints | first.taints).has(Source::Environment) => {
                Value::unknown(Source::VariableNames, at)
            }
            "get" | "pop" if object.taints.has(Source::Environment) || object.object.is_some() => {
                if text.is_empty() {
                    Value::unknown(Taints::default(), at)
                } else {
                    self.member(object, text, at)
                }
            }
            "get" if object.taints.services.any() => {
                self.member(object, call.arguments.last()?.data().unwrap_or("[]"), at)
            }
            "URL" | "urljoin" if let [path, base] = &call.arguments[..] => {
                let (base, path) = if call.word() == "URL" { (base, path) } else { (path, base) };
                Value::joined(&[base.clone(), path.clone()], "/")
            }
            "urlparse" | "urlsplit" | "parse" | "Parse" if self.holds_address(first) && first.text.is_some() => {
                first.clone()
            }
            "key" | "keys" if [object, first].iter().any(|it| it.name().ends_with("Storage")) => {
                Value::unknown(Source::StorageKeys, at)
            }
            "getItem" if first.taints.has(Source::StorageKeys) => Value::unknown(Source::Page, at),
            "getItem" if FOLLOWING.members.wallet_key.is_match(text) => Value::unknown(Services::PRIVATE_KEY, at),
            // A site knows which form is the first on its own page.
            "querySelector" if self.analysis.trail.is_in_own_code() => return None,
            "querySelector" | "querySelectorAll" | "getElementsByTagName"
                if FOLLOWING.texts.any_field.is_match(text) =>
            {
                Value::unknown(Source::Field, at)
            }
            "assign" if first.object.is_some() => {
                for member in call.arguments.iter().skip(1).flat_map(|source| self.members(source)).collect::<Vec<_>>()
                {
                    self.set_member(first, member.key.clone().as_deref()?, member);
                }
                Value { taints: call.arguments.iter().collect(), ..first.clone() }
            }
            "dict" if !call.options.is_empty() => self.object_of([&call.arguments[..], &call.options].concat(), at),
            _ => return None,
        })
    }
}
