//! Classes, their methods and their fields.
//!
//! The walk of one file knows no objects. There, methods and fields are names of the file.

use super::parts_of;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::{OpenFunction, Walker, parameters_of};
use crate::hands::scan::flow::follow::{PARENT, reassigned};
use crate::hands::scan::flow::names::SharedScope;
use crate::hands::scan::flow::value::Value;

/// The member that holds the class in which a class is defined. No code can spell it.
const OUTER: &str = "<outer>";
const MAX_OUTER_CLASSES: usize = 8;

/// The name under which a method is kept, since a field or a variable may have the same one.
pub fn method_key(name: &str) -> String {
    format!("{name}()")
}

impl Walker<'_> {
    /// Namespaces are not kept apart: a class is known in its whole file by the last word of its name.
    pub(super) fn define_class(&mut self, name: &str, parent: Option<Node>, body: Option<Node>) -> Value {
        let Some(body) = body else { return Value::default() };
        if !self.analysis.is_following {
            self.evaluate(&body);
            return Value::default();
        }
        let reopened = self.innermost(name, false).filter(|known| self.is_class(known));
        let class = reopened.unwrap_or_else(|| {
            // With its name, a member that it does not define is still known to the rules.
            let class = Value { name: Some(name.into()), ..self.new_class(body.range().start) };
            self.set_member(&class, OUTER, self.this());
            class
        });
        if let Some(parent) = parent {
            let parent = self.evaluate(&parent);
            // A controller often leaves the work on its input to the class above it.
            let parent = self.resolved(parent, self.analysis.inputs.is_followed);
            self.set_member(&class, PARENT, parent);
        }
        if !name.is_empty() {
            self.set_member(&self.this(), name, class.clone());
            self.names.top.borrow_mut().insert(name.to_owned(), class.clone());
        }
        self.scopes.push(OpenFunction::new(SharedScope::default()));
        self.set("this", Value { object: class.object, ..Value::default() }, true);
        self.evaluate(&body);
        self.scopes.pop();
        Value::default()
    }

    /// Defines a method of the class in hand, or else a function of the file.
    pub(super) fn define_method(&mut self, node: &Node, name: &str) -> Value {
        // An empty body is no node in Ruby. In the other languages, the method is abstract.
        if node.field("body").is_none() && self.language != Language::Ruby {
            return Value::default();
        }
        let (method, class) = (self.closure(node), self.this());
        if class.object.is_none() || node.kind() == "function_definition" {
            self.names.top.borrow_mut().insert(method_key(name), method);
            return Value::default();
        }
        if self.language == Language::Java {
            self.set_member(&class, &format!("{name}/{}", parameters_of(node).len()), method.clone());
        }
        let key = if name == "constructor" { name.to_owned() } else { method_key(name) };
        self.set_member(&class, &key, method);
        Value::default()
    }

    /// The object or the class whose code is in hand.
    pub(super) fn this(&self) -> Value {
        self.innermost("this", false).unwrap_or_default()
    }

    /// The class above that of the object in hand.
    pub(super) fn parent_class(&self) -> Value {
        let class = std::iter::successors(Some(self.this()), |it| self.own_member(it, PARENT));
        let class = class.take(2).find(|it| self.is_class(it));
        class.and_then(|class| self.own_member(&class, PARENT)).unwrap_or_default()
    }

    /// A member of the object in hand, or of a class around its class.
    fn member_in_reach(&self, key: &str) -> Option<Value> {
        let classes = std::iter::successors(Some(self.this()), |inner| self.own_member(inner, OUTER));
        classes.take(MAX_OUTER_CLASSES).find_map(|class| self.own_member(&class, key))
    }

    /// The method or the function that a name means without an object.
    pub(super) fn own_method(&self, name: &str) -> Option<Value> {
        let key = method_key(name);
        self.member_in_reach(&key).or_else(|| self.innermost(&key, false))
    }

    pub(super) fn own_field(&self, name: &str) -> Option<Value> {
        self.member_in_reach(name).or_else(|| self.names.top.borrow().get(&self.file_level_key(name)).cloned())
    }

    pub(super) fn set_own_field(&mut self, name: &str, value: Value) {
        let this = self.this();
        if this.object.is_some() {
            let value = reassigned(self.own_member(&this, name), value);
            self.set_member(&this, name, value);
            return;
        }
        let (key, mut top) = (self.file_level_key(name), self.names.top.borrow_mut());
        // Nothing says in which order the methods that set it are called.
        let earlier = top.get(&key).map(|old| old.taints).filter(|_| !self.analysis.is_following);
        top.insert(key, Value { taints: value.taints | earlier.unwrap_or_default(), ..value });
    }

    /// Keeps a field apart from a variable of the file, unless the language spells them alike.
    fn file_level_key(&self, name: &str) -> String {
        if self.language == Language::Java || name.starts_with(char::is_uppercase) {
            name.to_owned()
        } else {
            format!("@{name}")
        }
    }
}

/// The class that a clause such as `extends Base` names.
pub fn parent_in<'a>(clause: Option<Node<'a>>) -> Option<Node<'a>> {
    parts_of(&clause?).into_iter().next()
}

/// Whether an expression is the object or the class whose code it stands in.
pub fn is_this(node: &Node) -> bool {
    node.range().len() <= "static".len() && matches!(&*node.text(), "this" | "$this" | "self" | "static")
}
