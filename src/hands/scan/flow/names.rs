//! What each name stands for: scopes, members and assignments.

use std::collections::HashMap;

use super::Node;
use super::code::{Walker, field};
use super::value::{Taints, Value};
use crate::common::rules::Source;
use crate::common::rules::language::{Language, Role};

/// Objects whose members are the language's own names.
const GLOBALS: [&str; 5] = ["globalThis", "global", "window", "builtins", "__builtins__"];
/// JavaScript's members that are the thing itself, for our purposes.
const TRANSPARENT: [&str; 5] = ["default", "promises", "call", "apply", "bind"];

pub type Scope = HashMap<String, Value>;

/// A file's top-level names. They outlive the piece that binds them.
#[derive(Default)]
pub struct Names {
    pub top: Scope,
    /// Modules of which every name was imported.
    pub wildcards: Vec<String>,
}

impl Names {
    /// The modules and functions that a later piece may use under another name, spelled for the prefilter.
    pub fn imported(&self, language: Language, piece: &str) -> String {
        let known = |value: &Value| language.vocabulary().knows_part(value.name());
        let used =
            self.top.iter().filter(|(name, value)| value.name.is_some() && known(value) && piece.contains(*name));
        used.map(|(_, value)| format!("import {0} '{0}' {0}()\n", value.name())).collect()
    }
}

impl Walker<'_> {
    pub fn look_up(&self, name: &str) -> Value {
        let bound = self.scopes.iter().rev().map(|(scope, _)| scope).chain([&self.names.top]).find_map(|s| s.get(name));
        let imported = || {
            let mut full = self.names.wildcards.iter().map(|module| format!("{module}.{name}"));
            full.find(|full| self.vocabulary.knows_part(full))
        };
        bound.cloned().unwrap_or_else(|| self.named(imported().as_deref().unwrap_or(name)))
    }

    /// The value that goes by a full name.
    pub fn named(&self, name: &str) -> Value {
        let mut value = Value::named(name.trim_start_matches("node:").trim_end_matches("/promises"));
        if !name.contains('.') {
            return value;
        }
        for group in self.vocabulary.meanings(name) {
            match group.role {
                Role::Environment => value.taints |= Source::Environment,
                Role::Interpreter => {
                    value.text = Some(if self.language == Language::Python { "python" } else { "node" }.into())
                }
                _ => {}
            }
        }
        value
    }

    pub fn member(&self, object: &Value, member: &str, at: usize) -> Value {
        let is_javascript = matches!(self.language, Language::JavaScript | Language::TypeScript | Language::Tsx);
        if member == "__dict__" || (is_javascript && TRANSPARENT.contains(&member)) {
            return object.clone();
        }
        match (member, &object.file) {
            ("stdin", Some(_)) => return object.clone(),
            ("name", Some(file)) => return Value { text: Some(file.clone()), ..Value::default() },
            _ => {}
        }
        let named = match object.name() {
            global if GLOBALS.contains(&global) => self.named(member),
            outer => self.named(&format!("{outer}.{member}")),
        };
        // One variable is not the whole environment.
        Value { taints: named.taints | object.taints.without(Source::Environment), origin: at, ..named }
    }

    /// What was assigned to a member, such as `self.code`.
    pub fn stored(&self, member: &Node) -> Option<Value> {
        let text = Some(member.range().len()).filter(|&length| length < 64).map(|_| member.text())?;
        let scopes = self.scopes.iter().rev().map(|(scope, _)| scope).chain([&self.names.top]);
        scopes.filter_map(|scope| scope.get(&*text)).next().cloned()
    }

    pub fn assign(&mut self, node: &Node, declares: bool) -> Value {
        let mut value = self.field(node, &["value", "right"]);
        let Some(target) = field(node, &["name", "pattern", "left"]) else { return value };
        if node.field("operator").is_some_and(|operator| operator.text() != "=") {
            value = Value::joined(&[self.evaluate(&target), value], "");
        }
        if value.text.is_none() && value.origin == 0 {
            value.origin = node.range().start;
        }
        self.bind(&target, &value, declares);
        value
    }

    /// Gives a value to each name in a pattern.
    pub fn bind(&mut self, target: &Node, value: &Value, declares: bool) {
        if !self.analysis.descend() {
            return;
        }
        let at = target.range().start;
        match &*target.kind() {
            "identifier" => self.set(&target.text(), value.clone(), declares),
            "shorthand_property_identifier_pattern" => {
                self.set(&target.text(), self.member(value, &target.text(), at), declares)
            }
            "pair_pattern" if let Some((key, inner)) = target.field("key").zip(target.field("value")) => {
                self.bind(&inner, &self.member(value, key.text().trim_matches(['"', '\'']), at), declares);
            }
            "member_expression" | "attribute" | "field_expression" | "selector_expression" => {
                let is_telling = value.taints.any() || self.vocabulary.meanings(value.name()).next().is_some();
                let is_own = ["this.", "self."].iter().any(|own| target.text().starts_with(own));
                if is_telling && target.range().len() < 64 {
                    if is_own {
                        self.names.top.insert(target.text().into(), value.clone());
                    } else {
                        self.set(&target.text(), value.clone(), true);
                    }
                }
                // A command's environment is not part of its output.
                if !target.text().to_ascii_lowercase().ends_with("env") {
                    self.taint_object(target, value.taints.without(Source::Downloaded).without(Source::Decoded));
                }
            }
            "subscript" | "subscript_expression" | "index_expression" => self.taint_object(target, value.taints),
            "type_annotation" | "type" | "scoped_identifier" => {}
            _ => {
                let skipped = field(target, &["type", "value", "right"]).map(|child| child.node_id());
                let parts: Vec<Node> =
                    target.named_children().filter(|child| Some(child.node_id()) != skipped).collect();
                for (place, part) in parts.iter().enumerate() {
                    let items = if target.kind().ends_with("list") { value.items.as_deref() } else { None };
                    let item = items.and_then(|items| items.get(place));
                    self.bind(part, item.unwrap_or(value), declares);
                }
            }
        }
        self.analysis.depth -= 1;
    }

    fn taint_object(&mut self, member: &Node, taints: Taints) {
        member.named_children().next().inspect(|object| self.taint(object, taints));
    }

    /// Adds to what a variable holds.
    pub fn taint(&mut self, node: &Node, taints: Taints) {
        match &*node.kind() {
            "identifier" if taints.any() && !matches!(&*node.text(), "self" | "exports" | "module") => {
                let old = self.look_up(&node.text());
                self.set(&node.text(), Value { taints: old.taints | taints, text: None, ..old }, false);
            }
            "reference_expression" | "unary_expression" => {
                node.named_children().last().inspect(|inner| self.taint(inner, taints));
            }
            _ => {}
        }
    }

    pub fn set(&mut self, name: &str, mut value: Value, declares: bool) {
        let mut scopes = self.scopes.iter_mut().rev().map(|(scope, _)| scope);
        let scope = if declares { scopes.next() } else { scopes.find(|scope| scope.contains_key(name)) };
        let scope = scope.unwrap_or(&mut self.names.top);
        // An assignment may lie in a branch that is not taken.
        if let Some(old) = scope.get(name)
            && !declares
        {
            value.taints |= old.taints;
        }
        scope.insert(name.to_owned(), value);
    }
}
