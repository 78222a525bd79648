//! What each name stands for: scopes, members and assignments.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::Node;
use super::code::{Walker, field};
use super::taints::Taints;
use super::value::Value;
use crate::common::rules::Source;
use crate::common::rules::language::{Language, Role};

/// Objects whose members are the language's own names.
const GLOBALS: [&str; 5] = ["globalThis", "global", "window", "builtins", "__builtins__"];
/// JavaScript's members that are the thing itself, for our purposes.
const TRANSPARENT: [&str; 5] = ["default", "promises", "call", "apply", "bind"];
const MEMBERS_AND_ITEMS: [&str; 7] = [
    "member_expression",
    "attribute",
    "field_expression",
    "selector_expression",
    "subscript",
    "subscript_expression",
    "index_expression",
];
const UNPACKING: [&str; 2] = ["tuple_pattern", "array_pattern"];

pub type Scope = HashMap<String, Value>;
/// A function keeps the scopes around it, for when it is called.
pub type SharedScope = Rc<RefCell<Scope>>;

/// A file's top-level names. They outlive the piece that binds them.
#[derive(Clone, Default)]
pub struct Names {
    pub top: SharedScope,
    /// Modules of which every name was imported.
    pub wildcards: Rc<RefCell<Vec<String>>>,
}

impl Names {
    /// The modules and functions that a later piece may use under another name, spelled for the prefilter.
    pub fn imported(&self, language: Language, piece: &str) -> String {
        let known = |value: &Value| language.vocabulary().knows_part(value.name());
        let top = self.top.borrow();
        let used = top.iter().filter(|(name, value)| value.name.is_some() && known(value) && piece.contains(*name));
        used.map(|(_, value)| format!("import {0} '{0}' {0}()\n", value.name())).collect()
    }
}

impl Walker<'_> {
    pub fn look_up(&self, name: &str) -> Value {
        let imported = || {
            let wildcards = self.names.wildcards.borrow();
            let foreign = wildcards.iter().filter(|module| !module.starts_with('#'));
            foreign.map(|module| format!("{module}.{name}")).find(|full| self.vocabulary.knows_part(full))
        };
        self.innermost(name, false).unwrap_or_else(|| self.named(imported().as_deref().unwrap_or(name)))
    }

    /// What a name is bound to. With `is_local`, only the function in hand counts.
    pub fn innermost(&self, name: &str, is_local: bool) -> Option<Value> {
        let searched = if is_local { 1 } else { usize::MAX };
        self.visible_scopes().take(searched).find_map(|scope| scope.borrow().get(name).cloned())
    }

    /// The innermost first.
    fn visible_scopes(&self) -> impl Iterator<Item = &SharedScope> {
        self.scopes.iter().rev().map(|open| &open.scope).chain([&self.names.top])
    }

    pub fn is_javascript(&self) -> bool {
        matches!(self.language, Language::JavaScript | Language::TypeScript | Language::Tsx)
    }

    /// The value that goes by a full name.
    pub fn named(&self, name: &str) -> Value {
        let mut value = Value::named(name.trim_start_matches("node:").trim_end_matches("/promises"));
        if !name.contains('.') && !self.language.is_class_based() {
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

    pub fn member(&mut self, object: &Value, member: &str, at: usize) -> Value {
        let is_transparent = member == "__dict__" || (self.is_javascript() && TRANSPARENT.contains(&member));
        if is_transparent && self.own_member(object, member).is_none() {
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
        if self.analysis.inputs.is_followed {
            return self.input_member(object, member, Value { origin: at, ..named });
        } else if self.analysis.is_following {
            return self.followed_member(object, member, Value { origin: at, ..named });
        }
        // One variable is not the whole environment.
        Value { taints: named.taints | object.taints.without(Source::Environment), origin: at, ..named }
    }

    /// What was assigned to a member, such as `self.code`.
    pub fn stored(&self, member: &Node) -> Option<Value> {
        let text = Some(member.range().len()).filter(|&length| length < 64).map(|_| member.text())?;
        self.innermost(&text, false)
    }

    /// Keeps what is assigned to a member under the member's spelling, for [`Self::stored`].
    pub fn store_by_spelling(&mut self, target: &Node, value: &Value) {
        if target.range().len() >= 64 {
            return;
        }
        // Where calls are followed, one class's members must not be taken for another's.
        if !self.analysis.is_following && ["this.", "self."].iter().any(|own| target.text().starts_with(own)) {
            self.names.top.borrow_mut().insert(target.text().into(), value.clone());
        } else {
            self.set(&target.text(), value.clone(), true);
        }
    }

    /// Whether an assignment of this kind makes a new variable. `None` means that it is no assignment.
    pub fn declares(&self, kind: &str) -> Option<bool> {
        match kind {
            "variable_declarator"
            | "let_declaration"
            | "let_condition"
            | "var_spec"
            | "const_spec"
            | "const_item"
            | "static_item"
            | "short_var_declaration"
            | "named_expression" => Some(true),
            "assignment" => Some(self.language == Language::Python),
            "assignment_expression"
            | "assignment_statement"
            | "augmented_assignment_expression"
            | "augmented_assignment"
            | "compound_assignment_expr" => Some(false),
            _ => None,
        }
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
            _ if self.language.is_class_based() => self.bind_class_based(target, value, declares),
            "identifier" => self.set(&target.text(), value.clone(), declares),
            "shorthand_property_identifier_pattern" => {
                let member = self.member(value, &target.text(), at);
                self.set(&target.text(), member, declares);
            }
            "pair_pattern" if let Some((key, inner)) = target.field("key").zip(target.field("value")) => {
                let member = self.member(value, key.text().trim_matches(['"', '\'']), at);
                self.bind(&inner, &member, declares);
            }
            kind if self.analysis.is_following && MEMBERS_AND_ITEMS.contains(&kind) => self.store(target, value),
            "member_expression" | "attribute" | "field_expression" | "selector_expression" => {
                if value.taints.any() || self.vocabulary.meanings(value.name()).next().is_some() {
                    self.store_by_spelling(target, value);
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
                    let is_unpacked = self.analysis.is_following && UNPACKING.contains(&&*target.kind());
                    let items = value.items.as_deref().filter(|_| is_unpacked || target.kind().ends_with("list"));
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
            "identifier" | "variable_name"
                if taints.any() && !matches!(&*node.text(), "self" | "exports" | "module") =>
            {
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
        let is_outside = || !self.scopes.is_empty() && self.innermost(name, true).is_none();
        if !declares && value.taints.is_private() && is_outside() {
            self.program.has_shared_secret = true;
        }
        let scope = self.visible_scopes().find(|scope| declares || scope.borrow().contains_key(name));
        let mut scope = scope.unwrap_or(&self.names.top).borrow_mut();
        // An assignment may lie in a branch that is not taken.
        if let Some(old) = scope.get(name)
            && !declares
        {
            let input = value.taints.input;
            value.taints |= old.taints;
            // Which input stays has been decided at the assignment.
            value.taints.input = input;
        }
        scope.insert(name.to_owned(), value);
    }
}
