//! Reads and writes variables, members and items.

use super::classes::is_this;
use super::{parts_of, text_of};
use crate::common::rules::Source;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::{Walker, field};
use crate::hands::scan::flow::input::Input;
use crate::hands::scan::flow::value::Value;

/// Types that hold no free text.
const STRICT_TYPES: [&str; 19] = [
    "int",
    "long",
    "short",
    "float",
    "double",
    "boolean",
    "bool",
    "Integer",
    "Long",
    "Short",
    "Float",
    "Double",
    "Boolean",
    "BigDecimal",
    "BigInteger",
    "UUID",
    "LocalDate",
    "LocalDateTime",
    "Instant",
];

impl Walker<'_> {
    /// A name that the code has not defined.
    pub(super) fn unbound(&mut self, name: &str, at: usize) -> Value {
        self.input_named(name, at).unwrap_or_else(|| Value { origin: at, ..self.look_up(name) })
    }

    /// A variable, or else a field or a constant of the classes around it.
    pub(super) fn variable(&mut self, name: &str, at: usize) -> Value {
        self.innermost(name, false).or_else(|| self.own_field(name)).unwrap_or_else(|| self.unbound(name, at))
    }

    /// `node` is the whole expression, and `object` the part before the member's name.
    pub(super) fn member_of(&mut self, node: &Node, object: &Node, name: &str) -> Value {
        let own = if is_this(object) { self.own_field(name) } else { self.stored(node) };
        own.unwrap_or_else(|| {
            let object = self.evaluate(object);
            self.member(&object, name, node.range().start)
        })
    }

    pub(super) fn element(&mut self, node: &Node) -> Value {
        if let Some(stored) = self.stored(node) {
            return stored;
        } else if self.analysis.is_following {
            return self.item(node);
        }
        let parts = self.each(node);
        let key = parts.get(1).and_then(Value::known).unwrap_or("[]");
        parts.first().map(|object| self.member(object, key, node.range().start)).unwrap_or_default()
    }

    /// A value whose type is declared. The type's name then stands for it, since the rules know methods by their class.
    pub(super) fn typed(&self, declared: Option<Node>, mut value: Value) -> Value {
        let Some(declared) = declared else { return value };
        let name = self.class_named(&declared.text());
        let keeps_name = value.name().starts_with('<') || value.object.is_some() || value.function.is_some();
        if STRICT_TYPES.contains(&&*name) {
            value.taints.input = Input::default();
        } else if !keeps_name && name.starts_with(char::is_uppercase) && !matches!(&*name, "String" | "Object") {
            value.name = Value::named(&name).name;
        }
        value
    }

    /// The dotted name of a class, from its spelling in a declaration.
    pub(super) fn class_named(&self, spelling: &str) -> String {
        if self.language == Language::Php {
            return self.php_name(spelling.trim_start_matches('?'));
        }
        let name = spelling.split('<').next().unwrap_or_default();
        let inner: Vec<&str> = name.split('.').skip_while(|word| word.starts_with(char::is_lowercase)).collect();
        if inner.is_empty() { name.to_owned() } else { inner.join(".") }
    }

    pub fn bind_class_based(&mut self, target: &Node, value: &Value, declares: bool) {
        match &*target.kind() {
            "identifier" | "variable_name" => self.set_variable(&target.text(), value.clone(), declares),
            "global_variable" => self.set(&target.text(), value.clone(), false),
            "constant" | "instance_variable" | "class_variable" => {
                self.set_own_field(target.text().trim_start_matches('@'), value.clone());
            }
            "field_access" | "member_access_expression" | "scoped_property_access_expression" | "call" => {
                let name = field(target, &["field", "name", "method"]).map(|name| name.text()).unwrap_or_default();
                match parts_of(target).first() {
                    Some(object) if is_this(object) => self.set_own_field(name.trim_start_matches('$'), value.clone()),
                    Some(object) => self.set_part(target, object, value),
                    None => {}
                }
            }
            "array_access" | "element_reference" | "subscript_expression" => self.set_element(target, value),
            kind if kind.ends_with("_parameter") && kind != "destructured_parameter" => {
                // Java names the last of any number of arguments in a declarator.
                let name = target.field("name").or_else(|| parts_of(target).pop()?.field("name"));
                let value = self.typed(target.field("type"), value.clone());
                if kind == "property_promotion_parameter" {
                    self.set_own_field(text_of(target, "name").trim_start_matches('$'), value.clone());
                }
                name.inspect(|name| self.bind(name, &value, true));
            }
            "left_assignment_list"
            | "list_literal"
            | "destructured_parameter"
            | "rest_assignment"
            | "pair"
            | "by_ref" => {
                for (place, part) in parts_of(target).iter().enumerate() {
                    let item = value.items.as_deref().and_then(|items| items.get(place));
                    self.bind(part, item.unwrap_or(value), declares);
                }
            }
            _ => {}
        }
    }

    /// Ruby and PHP make a variable at its first assignment, and PHP's belongs to its function alone.
    fn set_variable(&mut self, name: &str, value: Value, declares: bool) {
        let is_new = self.innermost(name, self.language == Language::Php).is_none();
        if self.language == Language::Java && is_new && !declares {
            self.set_own_field(name, value);
        } else if name != "$this" {
            self.set(name, value, declares || is_new);
        }
    }

    fn set_element(&mut self, target: &Node, value: &Value) {
        match &parts_of(target)[..] {
            // PHP appends where no index is given.
            [list] => {
                let old = self.evaluate(list);
                self.append(Some(list), &old, std::slice::from_ref(value));
            }
            [list, ..] => {
                // PHP's empty array becomes a table with its first key.
                let is_empty = |list: Value| list.items.is_some_and(|items| items.is_empty());
                if self.analysis.is_following && self.innermost(&list.text(), false).is_some_and(is_empty) {
                    let table = self.object_of(Vec::new(), target.range().start);
                    self.fill(list, &table);
                }
                self.set_part(target, list, value);
            }
            [] => {}
        }
    }

    fn set_part(&mut self, target: &Node, object: &Node, value: &Value) {
        if self.analysis.is_following {
            return self.store(target, value);
        }
        let whole = self.evaluate(object);
        if whole.taints.has(Source::Downloaded) && value.taints.any() {
            self.analysis.call_out(value.taints, target.range().start);
        }
        self.taint(object, value.taints);
    }

    /// Adds to a list or a text, and gives the result. `variable` is where it is kept.
    pub(super) fn append(&mut self, variable: Option<&Node>, old: &Value, added: &[Value]) -> Value {
        let parts = [std::slice::from_ref(old), added].concat();
        let grown = match (&old.items, &old.text) {
            (Some(_), _) => Value::list(&parts, old.origin),
            (_, Some(_)) => Value::joined(&parts, ""),
            _ => Value {
                taints: added.iter().fold(old.taints, |all, one| all | one.taints.beyond_host()),
                ..old.clone()
            },
        };
        // Each link of a chain such as `a << b << c` gives the thing that it has added to.
        let first_link = std::iter::successors(variable.cloned(), |link| match &*link.kind() {
            "binary" => link.field("left"),
            "method_invocation" if text_of(link, "name") == "append" => link.field("object"),
            _ => None,
        });
        if let Some(variable) = first_link.last() {
            self.fill(&variable, &grown);
        }
        grown
    }
}
