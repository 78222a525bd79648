//! A call's parts, as each grammar names them.

use super::Node;
use super::code::{Walker, field, is_function};
use super::value::Value;

const MAX_SPELLING: usize = 64;

#[derive(Clone)]
pub struct Call<'a> {
    pub callee: Value,
    /// The end of the callee, as it is written.
    pub spelling: String,
    /// The callee is a function that is written in its place.
    pub is_immediate: bool,
    pub method: String,
    /// The object of a method, and its node.
    pub object: Value,
    pub object_node: Option<Node<'a>>,
    pub arguments: Vec<Value>,
    /// The arguments that are given by name, where calls are followed.
    pub options: Vec<Value>,
    pub argument_nodes: Vec<Node<'a>>,
    pub at: usize,
}

impl Call<'_> {
    /// The last word of the callee's name.
    pub fn word(&self) -> &str {
        let last = self.callee.name().rsplit('.').next().unwrap_or_default();
        if last.is_empty() || (!self.method.is_empty() && self.method != "apply") { &self.method } else { last }
    }

    /// `exec(code, names)` runs its first argument, and `Function(names, code)` its last.
    pub fn code(&self) -> Value {
        let takes_last = self.callee.name().contains("Function") || self.callee.name().ends_with("constructor");
        if takes_last { self.arguments.last() } else { self.arguments.first() }.cloned().unwrap_or_default()
    }
}

impl Walker<'_> {
    /// Evaluates the callee, and leaves the arguments to the caller.
    pub fn callee<'a>(&mut self, node: &Node<'a>) -> Call<'a> {
        let (at, mut function) = (node.range().start, field(node, &["function", "constructor", "macro"]));
        function = function.map(|f| if f.kind() == "generic_function" { f.field("function").unwrap_or(f) } else { f });
        let method = function.as_ref().filter(|f| f.kind() != "call_expression").and_then(|function| {
            Some((
                field(function, &["object", "value", "operand"])?,
                field(function, &["property", "attribute", "field"])?,
            ))
        });
        let written = function.as_ref().map(Node::text).unwrap_or_default();
        let end = &written[written.ceil_char_boundary(written.len().saturating_sub(MAX_SPELLING))..];
        let spelling = end.rsplit([')', '}']).next().unwrap_or_default().to_owned();
        let inner = function.as_ref().map(|it| it.field("object").unwrap_or_else(|| it.clone()));
        let inner =
            inner.map(|it| if it.kind() == "parenthesized_expression" { it.child(1).unwrap_or(it) } else { it });
        let is_immediate = inner.is_some_and(|it| is_function(&it.kind()));
        let (callee, object, object_node, method) = match method {
            Some((object_node, method)) => {
                let object = self.evaluate(&object_node);
                let stored = function.as_ref().filter(|_| self.analysis.is_following).and_then(|it| self.stored(it));
                (
                    stored.unwrap_or_else(|| self.member(&object, &method.text(), at)),
                    object,
                    Some(object_node),
                    method.text().into(),
                )
            }
            None => (
                function.map(|function| self.evaluate(&function)).unwrap_or_default(),
                Value::default(),
                None,
                String::new(),
            ),
        };
        let list = node.field("arguments").or_else(|| node.named_children().find(|child| child.kind() == "token_tree"));
        let argument_nodes = match list {
            Some(list) if list.kind().ends_with("_expression") || list.kind() == "template_string" => vec![list],
            list => list.iter().flat_map(|list| list.named_children()).filter(|child| !child.is_extra()).collect(),
        };
        let (arguments, options) = (Vec::new(), Vec::new());
        Call { callee, spelling, is_immediate, method, object, object_node, arguments, options, argument_nodes, at }
    }
}
