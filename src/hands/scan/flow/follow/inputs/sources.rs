//! Where input starts: a handler's parameters, a framework's request, and their members.

use super::calls::Use;
use super::{REQUEST, Step};
use crate::common::rules::Weakness;
use crate::common::rules::inputs::{Global, Handed, Parameter};
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::input::{Dangers, Input};
use crate::hands::scan::flow::value::Value;

/// The name of input that is handed to a function by itself.
const INPUT: &str = "<input>";
/// How much of a function's start is searched for what kind of function it is.
const MAX_SIGNATURE: usize = 400;
/// The converters of a path's parameter that let no free text through.
const STRICT_CONVERTERS: [&str; 5] = ["int", "float", "uuid", "slug", "any"];

impl Walker<'_> {
    /// The request, if the framework keeps it under this name.
    pub(super) fn request_named(&mut self, name: &str, at: usize) -> Option<Value> {
        if !self.rules().requests.iter().any(|request| request == name) {
            return None;
        }
        Some(self.request_of(&self.handler_in_hand(), at))
    }

    /// Tells one handler's request from another's, so that a check counts only where it is made.
    fn handler_in_hand(&self) -> String {
        format!("{}:{}", self.program.start, self.program.open.first().copied().unwrap_or_default())
    }

    /// The request or the input that a name stands for, if the code has not given it another meaning.
    pub fn input_named(&mut self, name: &str, at: usize) -> Option<Value> {
        if !self.analysis.inputs.is_followed || !self.is_start_in_hand() {
            return None;
        }
        match self.rules().global.iter().find(|global| global.when.is_none() && global.name.is_match(name)) {
            Some(global) => Some(self.input_of(global, name, at)),
            None => self.request_named(name, at),
        }
    }

    /// The input that a function gives by itself.
    pub(super) fn global_input(&mut self, used: &Use) -> Option<Value> {
        let applies = |global: &&Global| {
            global.when.is_some()
                && global.name.is_match(used.name)
                && used.meets(global.when.as_ref(), global.unless.as_ref())
        };
        let global = self.rules().global.iter().find(applies)?;
        Some(self.input_of(global, &used.call.at.to_string(), used.call.at))
    }

    fn input_of(&mut self, global: &Global, name: &str, at: usize) -> Value {
        let root = format!("{}:{name}", self.handler_in_hand());
        let input = Input {
            dangers: Dangers::ALL.without(Dangers::among(&global.without)),
            field: self.analysis.inputs.field(0, &root),
            step: self.first_step(at),
            is_collection: true,
            is_request: false,
        };
        Value { name: Some(format!("{INPUT}.{name}").into()), ..Value::unknown(input, at) }
    }

    /// Laravel's request has each field of the input as a property.
    pub fn request_property(&mut self, request: &Value, name: &str, at: usize) -> Value {
        let known = self.member(request, name, at);
        if known.taints.input.any() || self.rules().harmless.is_match(known.name()) {
            return known;
        }
        let fields = self.member(request, "input", at);
        self.member(&fields, name, at)
    }

    /// What a framework gives to a parameter, by the route that leads to its function or by how it is declared.
    pub fn handed_input(&mut self, function: &Node, parameter: &Node, place: usize, name: &str) -> Option<Value> {
        let at = parameter.range().start;
        let declared = if self.language == Language::Go { parameter.parent()?.text() } else { parameter.text() };
        let open = self.analysis.inputs.open.as_ref().map(|(handler, _)| handler);
        let handler = open.filter(|handler| self.program.open == [handler.function]).cloned();
        let is_declared = |rule: &&Parameter| {
            let text = function.text();
            // In Java, any number of annotations may stand before the one that matters.
            let name = function.field("name").filter(|_| self.language == Language::Java);
            let end = name.map_or(MAX_SIGNATURE, |name| name.range().start - function.range().start);
            rule.spelling.is_match(&declared)
                && !rule.unless.as_ref().is_some_and(|unless| unless.is_match(&declared))
                && rule.function.as_ref().is_none_or(|it| it.is_match(&text[..text.floor_char_boundary(end)]))
        };
        let rule = self.rules().parameter.iter().find(is_declared);
        let by_declaration = rule.map(|rule| rule.is);
        let declared_type = parameter.field("type").map(|declared| declared.text()).unwrap_or_default();
        let root = format!("{:?}", self.here(at));
        let hands = handler.as_ref().map(|handler| handler.hands);
        let dangers = match (by_declaration.filter(|_| handler.is_some() || self.is_start_in_hand()), hands) {
            (_, Some(Handed::Input)) if place == 0 => Dangers::ALL,
            (Some(Handed::Request), _) => return Some(self.request_of(&root, at)),
            (_, Some(Handed::Request)) if place == 0 => return Some(self.request_of(&root, at)),
            // Spring takes only one of an enum's constants.
            _ if self.language == Language::Java && self.analysis.trail.package.is_number_field(&declared_type) => {
                return None;
            }
            // Laravel converts a parameter to its type, or looks a model up by it.
            _ if self.language == Language::Php && !matches!(&*declared_type, "" | "string" | "?string") => {
                return None;
            }
            (Some(Handed::Input), _) => Dangers::ALL.without(Dangers::among(&rule?.without)),
            (Some(Handed::AllParameters), Some(Handed::AllParameters)) => {
                dangers_in_path(&handler?.path, name).unwrap_or(Dangers::ALL)
            }
            (_, Some(Handed::AllParameters)) if self.is_model(parameter) => Dangers::ALL,
            (_, Some(Handed::PathParameters)) => dangers_in_path(&handler?.path, name.trim_start_matches('$'))?,
            _ => return None,
        };
        if self.language == Language::Python {
            self.analysis.inputs.route().add_name(name);
        }
        let field = self.analysis.inputs.field(0, &root);
        let input = Input { dangers, field, is_collection: true, step: self.first_step(at), is_request: false };
        Some(Value { name: Some(INPUT.into()), ..Value::unknown(input, at) })
    }

    /// Whether a parameter's type is one of the project's classes, which the framework then fills from the body.
    fn is_model(&mut self, parameter: &Node) -> bool {
        let Some(type_node) = parameter.field("type").filter(|_| parameter.field("value").is_none()) else {
            return false;
        };
        let class = self.each(&type_node).pop().unwrap_or_default();
        let class = self.resolved(class, true);
        self.is_class(&class)
    }

    fn request_of(&mut self, handler: &str, at: usize) -> Value {
        let input = Input { is_request: true, field: self.analysis.inputs.field(0, handler), ..Input::default() };
        Value { name: Some(REQUEST.into()), ..Value::unknown(input, at) }
    }

    fn first_step(&mut self, at: usize) -> u32 {
        let place = self.here(at);
        self.analysis.inputs.step(Step { place, before: 0 })
    }

    /// `named` is the member as its name alone tells it.
    pub fn input_member(&mut self, object: &Value, name: &str, named: Value) -> Value {
        let (at, rules, outer) = (named.origin, self.rules(), object.taints.input);
        if let Some(member) = self.own_member(object, name) {
            return self.resolved(member, false);
        } else if name == "prototype" {
            return object.function.map_or_else(|| object.clone(), |function| self.prototype_of(function));
        } else if let Some(request) = self.request_named(named.name(), at) {
            return request;
        } else if !outer.any() || object.object.is_some() || rules.harmless.is_match(named.name()) {
            return self.resolved(named, false);
        } else if outer.is_request && rules.request_parts.is_match(name) {
            return object.clone();
        }
        let input = if outer.dangers.any() {
            self.part_of_input(object, name)
        } else if let Some(member) = rules.member.iter().find(|member| member.name.is_match(name)) {
            Input {
                dangers: Dangers::ALL.without(Dangers::among(&member.without)),
                field: self.analysis.inputs.field(outer.field, name),
                step: self.first_step(at),
                is_collection: true,
                is_request: false,
            }
        } else {
            Input::default()
        };
        self.analysis.inputs.as_checked(Value { taints: input.into(), ..named })
    }

    /// A field of a collection, or a part of one field.
    pub(super) fn part_of_input(&mut self, whole: &Value, name: &str) -> Input {
        let outer = whole.taints.input;
        if self.rules().collections.is_match(name) {
            // The query of an address may hold anything, whatever is known of its path.
            let field = self.analysis.inputs.field(outer.field, name);
            return Input { dangers: Dangers::ALL, field, is_collection: true, ..outer };
        } else if !outer.is_collection || !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return outer;
        } else if self.analysis.trail.package.is_number_field(name) {
            return Input::default();
        }
        let is_header = whole.name().to_ascii_lowercase().contains("header");
        let route = self.analysis.inputs.route();
        if is_header {
            route.add_header(name)
        } else {
            route.add_name(name)
        }
        Input { field: self.analysis.inputs.field(outer.field, name), is_collection: false, ..outer }
    }
}

/// What a parameter that a route's path names is dangerous for: `<name>`, `<int:name>`, `{name}`, `{name?}`,
/// `{name:path}` or `:name`.
fn dangers_in_path(path: &str, name: &str) -> Option<Dangers> {
    let bracketed = path.split(['<', '{']).skip(1).filter_map(|rest| rest.split(['>', '}']).next());
    let marked = path.split('/').filter_map(|part| part.strip_prefix(':'));
    let mut holes = bracketed.chain(marked).map(|hole| hole.trim_end_matches('?'));
    let parts: Vec<&str> = holes.find(|hole| hole.split(':').any(|part| part == name))?.split(':').collect();
    let has_converter = |converter: &str| parts.len() > 1 && parts.contains(&converter);
    Some(if STRICT_CONVERTERS.into_iter().any(has_converter) || path.contains("(?P<") {
        Dangers::default()
    } else if has_converter("path") {
        Dangers::ALL
    } else {
        // It holds no slash.
        Dangers::ALL.without(Dangers::OF_HOST | Dangers::of(Weakness::PathTraversal))
    })
}
