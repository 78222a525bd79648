//! The handlers that code gives to a framework, and what each reads of its request.

use std::collections::BTreeSet;

use super::Place;
use crate::common::rules::inputs::{Handed, RouteRule};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::value::Value;

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// The most paths, names or headers of one route.
const MAX_PER_ROUTE: usize = 32;
const MAX_NAME: usize = 64;
const MAX_PATH: usize = 200;

/// What reading says of how a handler is reached.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// `None` means any, or one that is not known.
    pub method: Option<&'static str>,
    /// As the framework spells it. It is empty for a handler of all requests.
    pub path: String,
    /// The paths that the handler itself compares with.
    pub inner_paths: BTreeSet<String>,
    /// The fields of the query and of the body.
    pub names: BTreeSet<String>,
    pub headers: BTreeSet<String>,
    /// The dangerous uses that its input reaches.
    pub flaws: BTreeSet<Place>,
    /// Where its handler is defined.
    pub handler: Option<Place>,
}

impl Route {
    /// Adds what another handler of the same requests reads.
    pub fn absorb(&mut self, other: &Self) {
        other.names.iter().for_each(|name| self.add_name(name));
        other.headers.iter().for_each(|name| self.add_header(name));
        other.inner_paths.iter().for_each(|path| add_within_limits(&mut self.inner_paths, path, MAX_PATH));
        self.flaws.extend(&other.flaws);
        // The last is taken, whichever thread has read it.
        self.handler = self.handler.max(other.handler);
    }

    pub(super) fn add_name(&mut self, name: &str) {
        add_within_limits(&mut self.names, name, MAX_NAME);
    }

    pub(super) fn add_header(&mut self, name: &str) {
        add_within_limits(&mut self.headers, name, MAX_NAME);
    }
}

fn add_within_limits(set: &mut BTreeSet<String>, text: &str, longest: usize) {
    if set.len() < MAX_PER_ROUTE && text.len() <= longest {
        set.insert(text.to_owned());
    }
}

#[derive(Clone)]
pub struct Handler {
    pub(super) function: usize,
    pub(super) hands: Handed,
    pub(super) path: String,
    method: Option<&'static str>,
    is_tool: bool,
}

impl Walker<'_> {
    /// Notes the handlers that a call gives to a framework, and says whether there were any.
    pub(super) fn register(&mut self, call: &Call, given: &[Value]) -> bool {
        let mut parts = given.to_vec();
        parts.extend(given.iter().flat_map(|value| self.members(value)));
        parts.extend(given.iter().flat_map(|value| value.items.iter().flat_map(|items| items.iter().cloned())));
        // `app.route(path).get(handler)` names its path in the call before.
        parts.extend(call.object.items.iter().flat_map(|items| items.first().cloned()));
        let path = path_among(&parts);
        if let Some(prefix) = path.filter(|_| self.rules().prefixes.is_match(call.callee.name())) {
            add_within_limits(&mut self.analysis.inputs.prefixes, prefix.trim_matches(['/', '^']), MAX_PATH);
        }
        let may_be_function =
            |value: &&Value| value.function.is_some() || (value.name.is_some() && value.text.is_none());
        if !parts.iter().any(|part| may_be_function(&part)) {
            return false;
        }
        let Some(rule) = self.route_rule(call.callee.name(), path) else { return false };
        let mut has_any = false;
        for part in parts.iter().filter(may_be_function) {
            let Some(function) = self.resolved(part.clone(), true).function else { continue };
            let words = [call.word(), part.name().rsplit('.').next().unwrap_or_default()];
            self.add_handler(function, rule, path, method_among(words.into_iter().chain(constants(&parts))));
            has_any = true;
        }
        has_any
    }

    /// A Python function with its decorators.
    pub(super) fn decorated(&mut self, node: &Node) -> Value {
        let Some(definition) = node.field("definition") else { return Value::default() };
        self.evaluate(&definition);
        let defined = definition.field("name").and_then(|name| self.look_up(&name.text()).function);
        let Some(function) = defined else { return Value::default() };
        for decorator in node.named_children().filter(|child| child.kind() == "decorator") {
            let Some(inner) = decorator.named_children().next() else { continue };
            let callee = self.evaluate(&inner.field("function").unwrap_or_else(|| inner.clone()));
            let given = inner.field("arguments").map(|list| self.each(&list)).unwrap_or_default();
            let path = path_among(&given);
            if let Some(rule) = self.route_rule(callee.name(), path) {
                let listed = given.iter().filter_map(|value| value.items.as_deref()?.last()?.known());
                let method = method_among(callee.name().rsplit('.').take(1).chain(listed));
                self.add_handler(function, rule, path, method);
            }
        }
        Value::default()
    }

    /// A Rust attribute such as `#[get("/path")]`. The function after it has been defined.
    pub(super) fn note_attribute(&mut self, node: &Node) {
        let text = node.text();
        let Some((name, rest)) = text.trim_start_matches("#[").split_once("(\"") else { return };
        let path = rest.split('"').next();
        let Some(rule) = self.route_rule(name, path) else { return };
        let item = node.next_all().find(|next| next.kind() != "attribute_item");
        let function = item.and_then(|item| self.look_up(&item.field("name")?.text()).function);
        if let Some(function) = function {
            self.add_handler(function, rule, path, method_among(name.rsplit(':')));
        }
    }

    fn route_rule(&self, name: &str, path: Option<&str>) -> Option<&'static RouteRule> {
        self.rules().route.iter().find(|rule| {
            rule.name.is_match(name)
                && !rule.unless.as_ref().is_some_and(|unless| unless.is_match(name))
                && rule.path.as_ref().is_none_or(|pattern| path.is_some_and(|path| pattern.is_match(path)))
                && self.file_matches(rule.in_file.as_ref())
        })
    }

    fn add_handler(&mut self, function: usize, rule: &RouteRule, path: Option<&str>, method: Option<&'static str>) {
        // One that is registered while a request is handled would be registered again and again.
        if self.analysis.inputs.open.is_some() {
            return;
        }
        let path = path.filter(|_| !rule.is_tool).unwrap_or_default().to_owned();
        let handler = Handler { function, hands: rule.hands, path, method, is_tool: rule.is_tool };
        self.program.handlers.entry(self.analysis.trail.code_file).or_default().push(handler);
    }

    pub(super) fn handle(&mut self, handler: Handler) {
        // Go writes the method before the path.
        let path = handler.path.rsplit(' ').next().unwrap_or_default().to_owned();
        let function = handler.function;
        let place = self.program.functions.get(&function).and_then(|function| function.place());
        let route = Route { method: handler.method, path, handler: place, ..Route::default() };
        self.analysis.inputs.open = Some((handler, route));
        self.call_back(function, &[], 0);
        if let Some((Handler { is_tool: false, .. }, route)) = self.analysis.inputs.open.take() {
            self.analysis.inputs.routes.push(route);
        }
    }

    /// A handler of many requests tells them apart by constants such as this.
    pub(super) fn note_path(&mut self, text: &Value) {
        let is_path = |path: &&str| path.len() > 1 && path.starts_with('/') && !path.contains([' ', '.', '$']);
        if let Some(path) = text.known().filter(is_path) {
            add_within_limits(&mut self.analysis.inputs.route().inner_paths, path, MAX_PATH);
        }
    }
}

fn constants(values: &[Value]) -> impl Iterator<Item = &str> + Clone {
    values.iter().filter(|value| value.is_constant()).filter_map(Value::known)
}

fn path_among(values: &[Value]) -> Option<&str> {
    let mut all = constants(values).filter(|text| text.len() <= MAX_PATH);
    all.clone().find(|text| text.starts_with('/')).or_else(|| all.next())
}

fn method_among<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let mut starts = words.filter_map(|word| word.split(' ').next());
    starts.find_map(|word| METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(word)))
}
