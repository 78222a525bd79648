//! Objects, classes and their members, and the members that are the start of a flow.

use std::cell::RefCell;
use std::rc::Rc;

use super::functions::Invocation;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::Services;
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::address::host_of_url;
use crate::hands::scan::flow::calls::SHELL_INPUT;
use crate::hands::scan::flow::code::{OpenFunction, Walker, field};
use crate::hands::scan::flow::names::{Scope, SharedScope};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// The member that holds an object's class, or a class's parent. No code can spell it.
pub const PARENT: &str = "<parent>";
/// The member that marks a class.
const CLASS: &str = "<class>";
/// How far from a key's name the code may say that it is a wallet's.
const WALLET_REACH: usize = 4 << 10;
const MAX_PARENTS: usize = 8;
/// How many members of an object are searched for an address, or tell two calls apart.
const MAX_SEARCHED: usize = 64;

impl Walker<'_> {
    /// An object with those of these values that have a key.
    pub fn object_of(&mut self, members: Vec<Value>, at: usize) -> Value {
        let (taints, number) = (Taints::from_iter(&members), self.program.objects.len());
        let keyed = members.into_iter().filter_map(|member| Some((member.key.as_deref()?.to_owned(), member)));
        let scope: Scope = keyed.collect();
        self.analysis.spent.bytes += size_of::<Value>() * (scope.len() + 1);
        self.adopt_methods(&scope, number);
        self.program.objects.push(Rc::new(RefCell::new(scope)));
        Value { object: Some(number), ..Value::unknown(taints, at) }
    }

    fn adopt_methods(&mut self, members: &Scope, owner: usize) {
        for number in members.values().filter_map(|member| member.function) {
            if let Some(function) = self.program.functions.get_mut(&number) {
                function.owner.get_or_insert(owner);
            }
        }
    }

    fn scope_of(&self, object: &Value) -> Option<&SharedScope> {
        self.program.objects.get(object.object?)
    }

    /// Its own members, each with its key, unless it is a large table.
    pub fn members(&self, object: &Value) -> Vec<Value> {
        let Some(scope) = self.scope_of(object).map(|scope| scope.borrow()) else { return Vec::new() };
        let keyed = scope.iter().map(|(key, member)| Value { key: Some(key.as_str().into()), ..member.clone() });
        let mut members: Vec<Value> = if scope.len() <= MAX_SEARCHED { keyed.collect() } else { Vec::new() };
        members.sort_by(|one, other| one.key.cmp(&other.key));
        members
    }

    /// A member that is known to be the object's, or its class's.
    pub fn own_member(&self, object: &Value, name: &str) -> Option<Value> {
        let lineage = std::iter::successors(self.scope_of(object), |scope| self.scope_of(scope.borrow().get(PARENT)?));
        let member = lineage.take(MAX_PARENTS).find_map(|scope| scope.borrow().get(name).cloned())?;
        Some(Value { key: None, ..member })
    }

    pub fn set_member(&mut self, object: &Value, name: &str, value: Value) {
        if let Some(function) = value.function.and_then(|number| self.program.functions.get_mut(&number)) {
            function.owner = function.owner.or(object.object);
        }
        self.program.has_shared_secret |= value.taints.is_private() && self.is_class(object);
        if let Some(scope) = self.scope_of(object) {
            scope.borrow_mut().insert(name.to_owned(), value);
        }
    }

    pub fn is_class(&self, value: &Value) -> bool {
        self.scope_of(value).is_some_and(|scope| scope.borrow().contains_key(CLASS))
    }

    /// `named` is the member as its name alone tells it.
    pub fn followed_member(&mut self, object: &Value, name: &str, named: Value) -> Value {
        let at = named.origin;
        if let Some(member) = self.own_member(object, name) {
            let member = self.resolved(member, false);
            return Value { taints: member.taints | self.wallet_key(name, at), ..member };
        } else if name == "prototype" {
            return object.function.map_or_else(|| object.clone(), |function| self.prototype_of(function));
        } else if let Some(host) = object.text.as_deref().filter(|_| matches!(name, "hostname" | "host" | "netloc")) {
            let host = host_of_url(host).map(|host| Value::constant(host.as_str())).unwrap_or_default();
            return Value { taints: object.taints, ..host };
        } else if object.text.is_some() && matches!(name, "href" | "origin" | "searchParams") {
            return object.clone();
        }
        let is_item = name == "[]" || name.starts_with(|c: char| c.is_ascii_digit());
        if object.taints.has(Source::Environment) && !is_item {
            let variable = self.analysis.variable(name, at);
            return Value { name: named.name, ..variable };
        }
        let mut taints = object.taints;
        if object.name() == "document.forms" && !is_item {
            // A form that is asked for by its name is the author's own.
            taints = Taints::default();
        } else if name == "length" || (object.object.is_some() && !is_item) {
            taints = taints.foreign();
        } else if !is_item {
            taints = taints.without(Source::Page);
            if taints.services.any() && !FOLLOWING.members.secret.is_match(name) {
                taints.services = Services::default();
            }
        }
        if taints.has(Source::Field) && FOLLOWING.members.typed.is_match(name) {
            taints |= Source::Page;
        }
        let is_connection = object.is_connection && matches!(name, "Header" | "headers");
        taints |= self.wallet_key(name, at) | self.source_named(named.name());
        self.resolved(Value { taints, is_connection, is_chosen: object.is_chosen, ..named }, false)
    }

    /// The taints of something that is a source without being called.
    pub fn source_named(&self, name: &str) -> Taints {
        match self.vocabulary.meanings(name).next().map(|group| group.role) {
            Some(Role::Page) => Source::Page.into(),
            Some(Role::Environment) => self.analysis.environment(),
            _ if name == "document.forms" => Source::Field.into(),
            _ => Taints::default(),
        }
    }

    /// The taints of a parameter or a member, if its name and the code around it say that it is a wallet's key.
    pub fn wallet_key(&self, name: &str, at: usize) -> Taints {
        let Some(code) = &self.program.in_hand else { return Taints::default() };
        let text = code.tree.source();
        let around = || {
            &text
                [text.floor_char_boundary(at.saturating_sub(WALLET_REACH))..text.floor_char_boundary(at + WALLET_REACH)]
        };
        if FOLLOWING.members.wallet_key.is_match(name) && FOLLOWING.texts.wallet_code.is_match(around()) {
            Services::PRIVATE_KEY.into()
        } else {
            Taints::default()
        }
    }

    /// An assignment to a member or an item.
    pub fn store(&mut self, target: &Node, value: &Value) {
        let Some(object_node) = target.named_children().next() else { return };
        let (object, at) = (self.evaluate(&object_node), target.range().start);
        let name = match field(target, &["property", "attribute", "field", "name", "method"]) {
            Some(name) => Some(name.text().into()),
            None => target.named_children().nth(1).and_then(|index| self.evaluate(&index).text),
        };
        let is_header = |name: &str| FOLLOWING.members.authorises.is_match(name);
        let is_presented = value.taints.services.any() && name.as_deref().is_some_and(is_header);
        let value = if is_presented { &Value { taints: value.taints.presented(), ..value.clone() } } else { value };
        match name.as_deref() {
            Some(home @ ("HOME" | "USERPROFILE")) if self.vocabulary.means(object.name(), Role::Environment) => {
                self.analysis.trail.variables.insert(home.to_owned(), value.clone());
            }
            None if value.plain.is_some() && object_node.kind() == "identifier" => {
                self.set(&object_node.text(), value.clone(), false);
            }
            Some("prototype") if let Some(function) = object.function => {
                let class = self.prototype_of(function);
                for method in self.members(value) {
                    self.set_member(&class, &method.key.clone().unwrap_or_default(), method);
                }
            }
            Some("src" | "href") => self.send_in_address(value, at),
            Some("Stdin") if object.file.as_deref() == Some(SHELL_INPUT) => {
                self.analysis.reach(value.taints.foreign(), Sink::Code, at);
            }
            Some(_) if object.is_connection && value.function.is_some() => self.notify(value, &object, at),
            _ if object.is_connection => {
                self.analysis.note_sent(value.taints, object.taints, at);
                self.hold_until_addressed(&object_node, &object, value.taints);
            }
            Some(name) if object.object.is_some() => {
                let old = self.own_member(&object, name);
                self.set_member(&object, name, super::statements::reassigned(old, value.clone()));
            }
            _ => self.store_by_spelling(target, value),
        }
        // A command's environment is not part of its output.
        let is_for_child = name.as_deref() == Some("Env") || self.vocabulary.means(object.name(), Role::Environment);
        let is_namespace = matches!(&*object_node.text(), "this" | "self" | "exports" | "module" | "window" | "global");
        if value.taints.is_private() && !is_for_child && !is_namespace && !object.is_connection {
            self.fill(&object_node, &Value { taints: object.taints | value.taints, ..object });
        }
    }

    /// A class in JavaScript or Python.
    pub fn class(&mut self, node: &Node) -> Value {
        let heritage = node.field("superclasses").or_else(|| node.children().find(|it| it.kind() == "class_heritage"));
        let parent = heritage.and_then(|heritage| heritage.dfs().find(|it| it.kind() == "identifier"));
        let parent = parent.map(|parent| self.evaluate(&parent)).unwrap_or_default();
        let class = self.new_class(node.range().start);
        self.set_member(&class, PARENT, parent);
        if let Some(name) = node.field("name") {
            self.set(&name.text(), class.clone(), true);
        }
        self.add_members(&class, node);
        class
    }

    pub fn prototype_of(&mut self, number: usize) -> Value {
        let known = self.program.functions.get(&number).and_then(|function| function.prototype);
        if known.is_some() {
            return Value { object: known, ..Value::default() };
        }
        let class = self.new_class(0);
        self.set_member(&class, "constructor", Value { function: Some(number), ..Value::default() });
        if let Some(function) = self.program.functions.get_mut(&number) {
            function.prototype = class.object;
        }
        class
    }

    pub fn new_class(&mut self, at: usize) -> Value {
        self.object_of(vec![Value { key: Some(CLASS.into()), ..Value::default() }], at)
    }

    /// The class that holds the methods of a type in Rust or Go.
    pub fn class_of_type(&mut self, type_node: &Node) -> Value {
        let name = type_node.dfs().find(|it| it.kind() == "type_identifier").map(|it| it.text()).unwrap_or_default();
        let known = self.resolved(self.look_up(&name), false);
        if self.is_class(&known) {
            return known;
        }
        let class = self.new_class(type_node.range().start);
        self.names.top.borrow_mut().insert(name.into_owned(), class.clone());
        class
    }

    /// Makes what a node's body defines the members of a class.
    pub fn add_members(&mut self, class: &Value, node: &Node) {
        let Some(body) = node.field("body") else { return };
        let around = SharedScope::default();
        around.borrow_mut().extend(["Self", "this"].map(|name| (name.to_owned(), class.clone())));
        self.scopes.push(OpenFunction::new(around));
        for item in body.named_children() {
            let item = item.field("definition").unwrap_or(item);
            let item = if item.kind() == "expression_statement" { item.child(0).unwrap_or(item) } else { item };
            let Some(name) = field(&item, &["name", "property", "left"]) else { continue };
            let value = if item.field("parameters").is_some() {
                self.define(&item)
            } else if item.field("body").is_some() {
                self.evaluate(&item)
            } else {
                self.field(&item, &["value", "right"])
            };
            self.set_member(class, &name.text(), value);
        }
        self.scopes.pop();
    }

    pub fn instantiate(&mut self, class: &Value, arguments: &[Value], at: usize) -> Value {
        let mut members = vec![Value { key: Some(PARENT.into()), ..class.clone() }];
        let constructor = ["constructor", "__init__"].iter().find_map(|name| self.own_member(class, name)?.function);
        if constructor.is_none() {
            members.extend(arguments.iter().cloned());
        }
        let mut instance = self.object_of(members, at);
        if let Some(constructor) = constructor {
            let constructor = self.overload(constructor, "constructor", arguments.len());
            self.construct(constructor, &Invocation { receiver: Some(&instance), arguments, at });
        }
        // A service is given its input once, and its methods take no arguments.
        if self.language.is_class_based() {
            instance.taints.input = Taints::from_iter(&self.members(&instance)).input;
        }
        instance
    }

    /// A literal of a struct, a map or a slice in Rust or Go.
    pub fn composite(&mut self, node: &Node) -> Value {
        let (at, type_node) = (node.range().start, field(node, &["type", "name"]));
        let parts = node.field("body").map(|body| self.each(&body)).unwrap_or_default();
        let Some(type_node) = type_node else { return self.object_of(parts, at) };
        match &*type_node.kind() {
            "slice_type" | "array_type" | "implicit_length_array_type" => super::expressions::list_of(parts, at),
            "type_identifier" => {
                let class = self.class_of_type(&type_node);
                self.instantiate(&class, &parts, at)
            }
            "qualified_type" if self.language == Language::Go && type_node.text() == "http.Client" => {
                Value { is_connection: true, ..Value::default() }
            }
            _ => self.object_of(parts, at),
        }
    }
}
