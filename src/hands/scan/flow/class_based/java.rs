//! The nodes that only Java has.

use super::calls::bare_call;
use super::classes::parent_in;
use super::{parts_of, text_of};
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::value::Value;
use crate::hands::scan::flow::{Node, imports};

/// The first words of the packages that a class may be spelled with.
const PACKAGE_ROOTS: [&str; 7] = ["java.", "javax.", "jakarta.", "sun.", "com.", "org.", "okhttp3."];
/// What makes a list of its arguments.
const LIST_MAKERS: [&str; 4] = ["List.of", "Arrays.asList", "Set.of", "Collections.singletonList"];

impl Walker<'_> {
    /// `None` means a node that the three languages share.
    pub(super) fn java(&mut self, node: &Node) -> Option<Value> {
        let at = node.range().start;
        Some(match &*node.kind() {
            "identifier" => self.variable(&node.text(), at),
            "this" => self.this(),
            "super" => self.parent_class(),
            "type_identifier" | "scoped_type_identifier" | "generic_type" => self.java_class(node),
            "character_literal" => Value::constant(node.text().trim_matches('\'')),
            "field_access" => self.java_field(node)?,
            "method_invocation" => self.java_call(node),
            "object_creation_expression" => self.java_new(node)?,
            "array_initializer" => {
                let items = self.each(node);
                self.list(items, at)
            }
            "array_creation_expression" => Value { origin: at, ..self.field(node, &["value"]) },
            "cast_expression" => {
                let value = self.field(node, &["value"]);
                self.typed(node.field("type"), value)
            }
            "local_variable_declaration" | "field_declaration" | "constant_declaration" => {
                for declarator in parts_of(node).iter().filter(|part| part.kind() == "variable_declarator") {
                    self.declare(node, declarator);
                }
                Value::default()
            }
            "resource" => {
                self.declare(node, node);
                Value::default()
            }
            "enhanced_for_statement" => {
                let list = self.field(node, &["value"]);
                let items = self.items_of(&list, at);
                let items: Vec<Value> = items.into_iter().map(|item| self.typed(node.field("type"), item)).collect();
                self.repeat(&items, node.field("name").as_slice(), node.field("body"))
            }
            "ternary_expression" | "switch_expression" => self.branches(node, "condition"),
            "return_statement" if self.analysis.inputs.is_followed => {
                let value = self.each(node).pop().unwrap_or_else(|| Value::named("null"));
                // Spring acts on the name of the view that a handler returns.
                if value.text.is_some() && value.taints.input.dangers.any() {
                    self.call_builtin(node, "<return>", value.clone());
                }
                self.give_back(value)
            }
            "class_declaration" | "interface_declaration" | "enum_declaration" | "record_declaration" => {
                self.define_class(&text_of(node, "name"), parent_in(node.field("superclass")), node.field("body"))
            }
            "method_declaration" => self.define_method(node, &text_of(node, "name")),
            "constructor_declaration" => self.define_method(node, "constructor"),
            "method_reference" => Value::named(&node.text().replace("::", ".")),
            "import_declaration" => {
                self.import_static(node);
                Value::default()
            }
            "package_declaration" | "modifiers" | "class_literal" => Value::default(),
            _ => return None,
        })
    }

    fn java_class(&self, node: &Node) -> Value {
        let name = self.class_named(&node.text());
        self.innermost(&name, false).filter(|own| self.is_class(own)).unwrap_or_else(|| self.named(&name))
    }

    /// A class is known by its own name, so only the import of a member binds one.
    fn import_static(&mut self, node: &Node) {
        let Some(path) = parts_of(node).into_iter().next() else { return };
        if !node.children().any(|word| word.kind() == "static") {
            return;
        }
        let name = self.class_named(&path.text());
        if node.children().any(|part| part.kind() == "asterisk") {
            imports::add_wildcard(self, &name);
        } else if let Some((_, member)) = name.rsplit_once('.') {
            self.set(member, self.named(&name), true);
            self.set(&super::method_key(member), self.named(&name), true);
        }
    }

    fn declare(&mut self, declaration: &Node, declarator: &Node) {
        let Some(name) = declarator.field("name") else { return };
        let mut value = match declarator.field("value") {
            Some(value) => self.evaluate(&value),
            // A framework may set it from the application's settings.
            None => Value { is_chosen: declaration.kind() == "field_declaration", ..Value::default() },
        };
        if value.origin == 0 {
            value.origin = declarator.range().start;
        }
        // A loop's counter starts at one of these.
        value.number.take_if(|number| matches!(*number, 0 | 1));
        if self.analysis.inputs.is_followed && value.taints.input.dangers.any() {
            value.taints.input = self.assigned_input(declarator, &name, value.taints.input);
        }
        let value = self.typed(declaration.field("type"), value);
        if matches!(&*declaration.kind(), "field_declaration" | "constant_declaration") {
            self.set_own_field(&name.text(), value);
        } else {
            self.set(&name.text(), value, true);
        }
    }

    fn java_field(&mut self, node: &Node) -> Option<Value> {
        let (object, name, text) = (node.field("object")?, text_of(node, "field"), node.text());
        let is_package = || object.text().bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.'));
        Some(match &*text {
            "File.separator" | "File.separatorChar" => Value::constant("/"),
            _ if name.starts_with(char::is_uppercase)
                && PACKAGE_ROOTS.iter().any(|root| text.starts_with(root))
                && is_package() =>
            {
                self.named(&name)
            }
            _ => self.member_of(node, &object, &name),
        })
    }

    fn java_call(&mut self, node: &Node) -> Value {
        let mut call = self.method_call(node, node.field("object"), &text_of(node, "name"));
        let (is_text, is_list) = (call.object.text.is_some(), call.object.items.is_some());
        match &*call.method {
            _ if LIST_MAKERS.contains(&call.callee.name()) => return Value::list(&call.arguments, call.at),
            "append" if is_text => return self.append(call.object_node.as_ref(), &call.object, &call.arguments),
            "add" | "addAll" if is_list => {
                return self.append(call.object_node.as_ref(), &call.object, &call.arguments);
            }
            "concat" if is_text => return self.append(None, &call.object, &call.arguments),
            "toArray" if is_list => return call.object,
            // The class's name may come before its code.
            "defineClass" if call.arguments.len() > 3 => drop(call.arguments.remove(0)),
            _ => {}
        }
        self.finish_call(node, call)
    }

    fn java_new(&mut self, node: &Node) -> Option<Value> {
        let class = self.java_class(&node.field("type")?);
        let name = class.name().rsplit('.').next().unwrap_or_default().to_owned();
        let mut call = bare_call(class, &name, node.range().start);
        self.add_arguments(&mut call, node.field("arguments"));
        self.define_class("", None, parts_of(node).pop().filter(|last| last.kind() == "class_body"));
        // A number is only the room to start with.
        let content: Vec<Value> = call.arguments.iter().filter(|value| value.number.is_none()).cloned().collect();
        Some(match &*name {
            "ArrayList" | "LinkedList" => Value::list(&content, call.at),
            "StringBuilder" | "StringBuffer" => Value::joined(&[&[Value::constant("")], &content[..]].concat(), ""),
            _ => {
                // Like Go's `string`, it spells a list of codes.
                if name == "String" {
                    call.method = "string".into();
                }
                self.finish_call(node, call)
            }
        })
    }
}
