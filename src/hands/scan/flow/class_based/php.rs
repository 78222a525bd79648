//! The nodes that only PHP has.

use super::calls::{bare_call, take_as_object};
use super::classes::{is_this, method_key, parent_in};
use super::{parts_of, text_of};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::{Walker, parameters_of};
use crate::hands::scan::flow::follow::REQUEST;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// Functions that are methods in other languages: the place of the object among the arguments, and the method.
const METHODS: [(&str, usize, &str); 14] = [
    ("curl_setopt", 0, "curl_setopt"),
    ("curl_setopt_array", 0, "url"),
    ("curl_exec", 0, "curl_exec"),
    ("fwrite", 0, "write"),
    ("fputs", 0, "write"),
    ("socket_write", 0, "write"),
    ("socket_connect", 0, "connect"),
    ("array_push", 0, "push"),
    ("implode", 1, "join"),
    ("join", 1, "join"),
    ("explode", 1, "split"),
    ("str_replace", 2, "replace"),
    ("str_ireplace", 2, "replace"),
    ("preg_replace", 2, "preg_replace"),
];

impl Walker<'_> {
    /// `None` means a node that the three languages share.
    pub(super) fn php(&mut self, node: &Node) -> Option<Value> {
        let at = node.range().start;
        Some(match &*node.kind() {
            "variable_name" | "relative_scope" if is_this(node) => self.this(),
            "relative_scope" => self.parent_class(),
            "variable_name" => self.innermost(&node.text(), false).unwrap_or_else(|| self.unbound(&node.text(), at)),
            "name" | "qualified_name" => self.php_constant(node),
            "encapsed_string" => self.interpolated(node),
            "heredoc" | "nowdoc" => self.interpolated(&node.field("value")?),
            "shell_command_expression" => self.backticks(node),
            "array_creation_expression" => self.php_array(node),
            "member_access_expression" | "nullsafe_member_access_expression" => self.php_property(node)?,
            "scoped_property_access_expression" | "class_constant_access_expression" => {
                let [class, name] = &parts_of(node)[..] else { return None };
                match name.text().trim_start_matches('$') {
                    "class" => Value::named(&self.php_name(&class.text())),
                    name => self.member_of(node, class, name),
                }
            }
            "function_call_expression" => self.php_function_call(node)?,
            "member_call_expression" | "nullsafe_member_call_expression" | "scoped_call_expression" => {
                let mut call = self.method_call(node, parts_of(node).into_iter().next(), &text_of(node, "name"));
                name_route_handler(node, &mut call);
                self.finish_call(node, call)
            }
            "object_creation_expression" => {
                let mut parts = parts_of(node).into_iter();
                let class = self.evaluate(&parts.next()?);
                let name = class.name().rsplit('.').next().unwrap_or_default().to_owned();
                let mut call = bare_call(class, &name, at);
                self.add_arguments(&mut call, parts.next());
                self.finish_call(node, call)
            }
            "include_expression" | "include_once_expression" | "require_expression" | "require_once_expression" => {
                let path = self.each(node).pop().unwrap_or_default();
                self.call_builtin(node, "include", path)
            }
            "cast_expression" => {
                let value = self.field(node, &["value"]);
                let keeps_text = matches!(&*text_of(node, "type"), "string" | "binary" | "array" | "object");
                if keeps_text { value } else { Value::default() }
            }
            "error_suppression_expression" | "variadic_unpacking" | "by_ref" => self.each(node).pop()?,
            "conditional_expression" if node.field("body").is_none() => {
                self.field(node, &["condition"]).either(self.field(node, &["alternative"]))
            }
            "conditional_expression" | "switch_statement" | "match_expression" => self.branches(node, "condition"),
            "foreach_statement" => {
                let [list, variable, ..] = &parts_of(node)[..] else { return None };
                let list = self.evaluate(list);
                let items = self.items_of(&list, at);
                self.repeat(&items, std::slice::from_ref(variable), node.field("body"))
            }
            "class_declaration" | "trait_declaration" | "enum_declaration" | "anonymous_class" => {
                let parent = parent_in(node.children().find(|child| child.kind() == "base_clause"));
                self.define_class(&text_of(node, "name"), parent, node.field("body"))
            }
            "method_declaration" if text_of(node, "name") == "__construct" => {
                // The types of the services that it is given are known before it is called.
                for parameter in parameters_of(node).iter().filter(|it| it.kind() == "property_promotion_parameter") {
                    self.declare_property(parameter, parameter, None);
                }
                self.define_method(node, "constructor")
            }
            "method_declaration" | "function_definition" => self.define_method(node, &text_of(node, "name")),
            "property_declaration" => {
                for element in parts_of(node).iter().filter(|part| part.kind() == "property_element") {
                    self.declare_property(node, element, element.field("default_value"));
                }
                Value::default()
            }
            "const_element" => {
                let [name, value] = &parts_of(node)[..] else { return None };
                let value = self.evaluate(value);
                self.set_own_field(&name.text(), value);
                Value::default()
            }
            "namespace_use_declaration" => {
                self.use_names(node);
                Value::default()
            }
            _ => return None,
        })
    }

    /// The dotted name of a class, from its namespace on if the file has imported it.
    pub(super) fn php_name(&self, spelling: &str) -> String {
        let (first, rest) = spelling.split_once('\\').unwrap_or((spelling, ""));
        let imported = self.innermost(&import_key(first), false);
        let words = [imported.as_ref().map_or(first, Value::name), rest].join("\\");
        words.trim_matches('\\').replace('\\', ".")
    }

    fn use_names(&mut self, declaration: &Node) {
        let prefix = declaration.children().find(|child| child.kind() == "namespace_name");
        let prefix = prefix.map(|prefix| format!("{}\\", prefix.text())).unwrap_or_default();
        let list = declaration.field("body").unwrap_or_else(|| declaration.clone());
        for clause in parts_of(&list).iter().filter(|part| part.kind() == "namespace_use_clause") {
            let Some(path) = parts_of(clause).into_iter().next() else { continue };
            let name = format!("{prefix}{}", path.text()).trim_start_matches('\\').replace('\\', ".");
            let alias = clause.field("alias").map(|alias| alias.text());
            let local = alias.as_deref().or(name.rsplit('.').next()).unwrap_or_default();
            self.set(&import_key(local), Value::named(&name), true);
        }
    }

    /// A class or a constant.
    fn php_constant(&mut self, node: &Node) -> Value {
        let (name, at) = (self.php_name(&node.text()), node.range().start);
        match (&*name, node.parent().map(|parent| parent.kind().into_owned()).as_deref()) {
            ("DIRECTORY_SEPARATOR", _) => Value::constant("/"),
            ("self" | "static", _) => self.this(),
            // Inside a string, a key has no quotes.
            (_, Some("subscript_expression")) if name.starts_with(char::is_lowercase) => Value::constant(&name),
            // A class that is made is not the facade of the same name.
            (_, Some("object_creation_expression")) => self.look_up(&name),
            _ => self.innermost(&name, false).unwrap_or_else(|| self.unbound(&name, at)),
        }
    }

    fn declare_property(&mut self, declaration: &Node, element: &Node, default: Option<Node>) {
        let unset = Value { is_chosen: true, ..Value::unknown(Taints::default(), element.range().start) };
        let value = default.map_or(unset, |default| self.evaluate(&default));
        let value = self.typed(declaration.field("type"), value);
        self.set_own_field(text_of(element, "name").trim_start_matches('$'), value);
    }

    fn php_property(&mut self, node: &Node) -> Option<Value> {
        let (object, name, at) = (node.field("object")?, text_of(node, "name"), node.range().start);
        if is_this(&object) || self.stored(node).is_some() {
            return Some(self.member_of(node, &object, &name));
        }
        let object = self.evaluate(&object);
        Some(if object.name() == REQUEST {
            self.request_property(&object, &name, at)
        } else {
            self.member(&object, &name, at)
        })
    }

    fn php_array(&mut self, node: &Node) -> Value {
        let (mut items, at) = (Vec::new(), node.range().start);
        for element in parts_of(node) {
            let mut parts = self.each(&element);
            let Some(value) = parts.pop() else { continue };
            items.push(match parts.first() {
                Some(key) if key.name() == "CURLOPT_URL" => self.keyed(&element, "url", value),
                Some(key) => self.keyed(&element, key.known().unwrap_or(key.name()), value),
                None => value,
            });
        }
        match items.iter().any(|item| item.key.is_some()) {
            true if self.analysis.is_following => self.object_of(items, at),
            true => Value::unknown(Taints::from_iter(&items), at),
            false => self.list(items, at),
        }
    }

    fn php_function_call(&mut self, node: &Node) -> Option<Value> {
        let (function, at) = (node.field("function")?, node.range().start);
        let computed = match &*function.kind() {
            "name" | "qualified_name" => Value::constant(function.text().rsplit('\\').next()?),
            _ => self.evaluate(&function),
        };
        // A text is called as the function that it names.
        let Some(name) = computed.data() else {
            let mut call = bare_call(Value { name: None, ..computed.clone() }, "", at);
            if computed.taints.input.dangers.any() {
                call = Call { arguments: vec![computed], ..bare_call(self.named("call_user_func"), "", at) };
            }
            self.add_arguments(&mut call, node.field("arguments"));
            return Some(self.finish_call(node, call));
        };
        let is_own = self.innermost(&method_key(name), false).is_some() || self.analysis.trail.package.defines(name);
        let name = if is_own { name.to_owned() } else { name.to_ascii_lowercase() };
        let mut call = self.method_call(node, None, &name);
        if let Some((_, place, method)) = METHODS.iter().find(|(known, ..)| *known == call.callee.name()) {
            take_as_object(&mut call, *place);
            call.method = (*method).into();
        }
        match (&*name, &call.arguments[..]) {
            ("array_push", added) => return Some(self.append(call.object_node.as_ref(), &call.object, added)),
            ("define", [name, value, ..]) if let Some(name) = name.data() => {
                self.names.top.borrow_mut().insert(name.to_owned(), value.clone());
            }
            ("curl_setopt", [option, _]) if option.name() == "CURLOPT_URL" => {
                call.arguments.remove(0);
                (call.callee, call.method) = (self.named("curl_setopt.CURLOPT_URL"), "url".into());
            }
            // Laravel's helper gives the request, or one field of it.
            ("request", fields) if let Some(request) = self.input_named("request", at) => {
                if fields.is_empty() {
                    return Some(request);
                }
                (call.callee, call.method) = (self.member(&request, "input", at), "input".into());
                call.object = request;
            }
            _ => {}
        }
        Some(self.finish_call(node, call))
    }
}

/// The name under which an import is kept. No code can spell it.
fn import_key(local: &str) -> String {
    format!("use {local}")
}

/// Gives a Laravel route the method that `[Controller::class, 'show']` or `'Controller@show'` means.
fn name_route_handler(node: &Node, call: &mut Call) {
    let ("Route", [_, .., handler]) =
        (call.object.name().rsplit('.').next().unwrap_or_default(), &mut call.arguments[..])
    else {
        return;
    };
    // A route that constrains its parameters hands over no free text.
    let constraint = node.parent().filter(|outer| text_of(outer, "name").starts_with("where"));
    let allows_anything = |outer: &Node| [".*", ".+"].iter().any(|any| text_of(outer, "arguments").contains(any));
    if constraint.is_some_and(|outer| !allows_anything(&outer)) {
        *handler = Value::default();
    } else if let Some([class, method]) = handler.items.as_deref() {
        *handler = Value::named(&format!("{}.{}", class.name(), method.known().unwrap_or_default()));
    } else if let Some(both) = handler.known().filter(|text| text.contains('@')) {
        *handler = Value::named(&both.replace(['@', '\\'], "."));
    }
}
