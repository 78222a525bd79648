//! The nodes that mean more where calls are followed than in the walk of one file.

use super::folding;
use crate::common::rules::Source;
use crate::common::rules::flow::following::FOLLOWING;
use crate::hands::scan::flow::code::{Walker, field, is_function};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::{MAX_TEXT, Value};
use crate::hands::scan::flow::{Node, calls};

const MAX_LISTED: usize = 2048;

impl Walker<'_> {
    pub fn followed(&mut self, node: &Node) -> Value {
        if !self.analysis.may_step() {
            return Value::default();
        } else if self.analysis.inputs.is_followed {
            let value = self.input_kind(node).or_else(|| self.followed_kind(node));
            let value = value.unwrap_or_else(|| self.by_kind(node));
            return self.analysis.inputs.as_checked(value);
        }
        if matches!(&*node.kind(), "if_statement" | "if_expression" | "ternary_expression") {
            self.note_condition(node);
        }
        let mut value = self.followed_kind(node).unwrap_or_else(|| self.by_kind(node));
        value.taints.services = value.taints.services.without(self.program.narrowed.services);
        for source in [Source::Environment, Source::VariableNames, Source::StorageKeys, Source::Listing] {
            if self.program.narrowed.has(source) {
                value.taints = value.taints.without(source);
            }
        }
        value
    }

    /// `None` means that the node has its usual meaning.
    fn followed_kind(&mut self, node: &Node) -> Option<Value> {
        if self.language.is_class_based() {
            return None;
        }
        let at = node.range().start;
        Some(match &*node.kind() {
            "identifier" => self.identifier(&node.text(), at),
            "string" | "template_string" => {
                // Code on a command line may have had an unknown value pasted into it.
                let text = self.string(node);
                let is_pasted = self.analysis.nesting > 0 || self.analysis.trail.package.files.is_empty();
                let pasted = if is_pasted { Value::with_unknown_parts(&node.text()).taints } else { Taints::default() };
                Value { taints: text.taints | pasted, ..text }
            }
            "shorthand_property_identifier" | "shorthand_field_initializer" => {
                Value { key: Some(node.text().into()), ..self.identifier(&node.text(), at) }
            }
            "number" | "integer" | "integer_literal" | "int_literal" => {
                Value { number: folding::number(&node.text()), origin: at, ..Value::default() }
            }
            "char_literal" | "rune_literal" => Value::constant(node.text().trim_start_matches('b').trim_matches('\'')),
            "null" | "none" | "nil" | "undefined" | "false" => Value::named("null"),
            "subscript_expression" | "subscript" | "index_expression" => self.item(node),
            "call_expression" | "call" | "new_expression" | "macro_invocation" => self.followed_call(node),
            "binary_expression" | "binary_operator" | "boolean_operator" => {
                let (left, right) = (self.field(node, &["left"]), self.field(node, &["right"]));
                let operator = node.field("operator")?.text();
                self.note_comparison(node, &operator, left.taints | right.taints);
                self.combine(left, &operator, right, at)
            }
            "comparison_operator" => {
                let (operator, compared) = (node.child(1)?.text(), Taints::from_iter(&self.each(node)));
                self.note_comparison(node, &operator, compared);
                Value::default()
            }
            "array" | "list" | "tuple" | "set" | "array_expression" | "tuple_expression" => {
                list_of(self.each(node), at)
            }
            "expression_list" if node.named_children().count() == 1 => self.each(node).pop()?,
            "expression_list" => list_of(self.each(node), at),
            "literal_element" | "else_clause" | "dictionary_splat" | "async_block" | "unsafe_block" => {
                self.each(node).pop()?
            }
            "type_cast_expression" => self.field(node, &["value"]),
            "unary_expression" if node.text().starts_with(['!', '-', '~', 't', 'v']) => {
                self.each(node);
                Value::default()
            }
            "object" | "dictionary" | "literal_value" => self.object_literal(node),
            "composite_literal" | "struct_expression" => self.composite(node),
            "pair" | "keyword_argument" | "keyed_element" | "field_initializer" => self.pair(node),
            "list_comprehension" | "generator_expression" | "set_comprehension" | "dictionary_comprehension" => {
                for clause in node.named_children().filter(|child| child.kind().ends_with("_clause")) {
                    self.evaluate(&clause);
                }
                Value { key: None, ..self.field(node, &["body"]) }
            }
            kind if let Some(declares) = self.declares(kind) => self.followed_assignment(node, declares),
            "for_in_statement" | "for_in_clause" | "range_clause" | "for_expression" | "for_statement" => {
                self.each_turn(node, &field(node, &["left", "pattern"])?)
            }
            "ternary_expression" | "if_expression" => {
                self.field(node, &["condition"]);
                self.field(node, &["consequence"]).either(self.field(node, &["alternative"]))
            }
            "conditional_expression" => {
                let mut parts = self.each(node);
                parts.pop()?.either(parts.into_iter().next()?)
            }
            "try_statement" if self.is_javascript() => self.attempt(node),
            "match_expression" => self.arms(node),
            "return_statement" | "return_expression" => self.note_return(node),
            "program" | "module" | "source_file" | "block" | "statement_block" | "statement_list"
            | "declaration_list" => self.block(node),
            "class_definition" | "class_declaration" | "abstract_class_declaration" | "class" => self.class(node),
            "impl_item" | "method_declaration" => self.methods(node)?,
            "mod_item" => self.inline_module(node)?,
            "export_statement" => {
                self.export(node);
                Value::default()
            }
            "method_definition" => Value { key: Some(node.field("name")?.text().into()), ..self.define(node) },
            kind if is_declaration(kind) => {
                let function = self.define(node);
                self.set(&node.field("name")?.text(), function, true);
                Value::default()
            }
            kind if is_function(kind) => self.define(node),
            _ => return None,
        })
    }

    pub fn identifier(&mut self, name: &str, at: usize) -> Value {
        let mut value = self.look_up(name);
        if value.name() == name {
            if let Some(imported) = self.look_up_in_wildcards(&self.names.clone(), name) {
                value = imported;
            }
            value.origin = at;
        }
        if value.name.is_some() {
            value.taints |= self.source_named(value.name());
        }
        self.resolved(value, false)
    }

    /// Rust's `impl`, or one method in Go.
    fn methods(&mut self, node: &Node) -> Option<Value> {
        let class = self.class_of_type(&field(node, &["type", "receiver"])?);
        if let Some(name) = node.field("name") {
            let method = self.define(node);
            self.set_member(&class, &name.text(), method);
        } else {
            self.add_members(&class, node);
        }
        Some(Value::default())
    }

    /// What Rust's `mod` holds is taken for names of the file.
    fn inline_module(&mut self, node: &Node) -> Option<Value> {
        self.evaluate(&node.field("body")?);
        let module = Value { object: Some(self.program.objects.len()), ..Value::default() };
        self.program.objects.push(self.names.top.clone());
        self.set(&node.field("name")?.text(), module, true);
        Some(Value::default())
    }

    pub fn object_literal(&mut self, node: &Node) -> Value {
        let mut members = Vec::new();
        for part in self.each(node) {
            if part.key.is_none() {
                members.extend(self.members(&part));
            }
            members.push(part);
        }
        self.object_of(members, node.range().start)
    }

    fn pair(&mut self, node: &Node) -> Value {
        let key = node.named_children().next().map(|key| key.text()).unwrap_or_default();
        let value = self.field(node, &["value"]);
        self.keyed(node, key.trim_matches(['"', '\'']), value)
    }

    /// A value as the member or the argument of some name. `node` holds both.
    pub fn keyed(&self, node: &Node, key: &str, mut value: Value) -> Value {
        if value.taints.services.any() && FOLLOWING.members.authorises.is_match(key) {
            value.taints = value.taints.presented();
        } else if value.taints.any() && FOLLOWING.members.unsent.is_match(key) && !is_in_body(node) {
            value.taints = Taints::default();
        }
        Value { key: Some(key.into()), ..value }
    }

    pub fn item(&mut self, node: &Node) -> Value {
        let (at, parts) = (node.range().start, self.each(node));
        let [object, index, ..] = &parts[..] else { return Value::default() };
        let is_each_variable = object.taints.has(Source::Environment) && index.taints.has(Source::VariableNames);
        if is_each_variable || (object.taints.has(Source::Page) && index.taints.has(Source::StorageKeys)) {
            return Value::unknown(object.taints, at);
        }
        let is_slice =
            node.named_children().nth(1).is_some_and(|it| matches!(&*it.kind(), "slice" | "range_expression"));
        if is_slice {
            let is_reversed = node.named_children().nth(1).is_some_and(|slice| slice.text().ends_with("::-1"));
            let reversed = if is_reversed { self.reversed(object, at) } else { None };
            let is_whole = node.text().ends_with("[..]") || node.text().ends_with("[:]");
            return reversed
                .unwrap_or_else(|| if is_whole { object.clone() } else { Value::unknown(object.taints, at) });
        }
        match (index.number, index.data().filter(|_| index.codes.is_none())) {
            (Some(place), _) => folding::picked(object, place).unwrap_or_else(|| self.member(object, "0", at)),
            (None, Some(name)) => self.member(object, name, at),
            // One variable that the caller names is not the whole environment.
            (None, None) if object.taints.has(Source::Environment) && object.name.is_some() => {
                Value::unknown(Taints::default(), at)
            }
            // Nor is the key that the caller picks from a table all of them.
            (None, None) if object.object.is_some() && index.is_chosen && object.taints.services.any() => {
                Value::unknown(object.taints.foreign(), at)
            }
            (None, None) => folding::any_item(object, at),
        }
    }

    pub fn combine(&mut self, left: Value, operator: &str, right: Value, at: usize) -> Value {
        if let Some(folded) = self.computed(&left, operator, &right, at) {
            return folded;
        }
        let (is_text, taints) = (left.text.is_some() || right.text.is_some(), left.taints | right.taints);
        match operator {
            "." => Value::joined(&[left, right], ""),
            "+" if is_text => Value::joined(&[left, right], ""),
            "+" if left.items.is_some() => Value::list(&[left, right], at),
            "/" if is_text => Value::joined(&[left, right], "/"),
            "%" => calls::formatted(&left, &[right], at),
            "||" | "??" | "or" if left.text.as_deref().is_some_and(|text| !text.is_empty()) => Value { taints, ..left },
            "||" | "??" | "or" => left.either(right),
            "&&" | "and" => right,
            "+" | "/" | "^" | "|" => Value::unknown(left.taints | right.taints.beyond_host(), at),
            _ => Value::default(),
        }
    }
}

/// Whether a member's object is a request's body or is being serialised, and so holds no options.
fn is_in_body(member: &Node) -> bool {
    let Some(place) = member.ancestors().nth(1).filter(|_| member.kind() == "pair") else { return false };
    if matches!(&*place.kind(), "arguments" | "argument_list") {
        let callee = place.prev().map(|callee| callee.text()).unwrap_or_default();
        return callee.ends_with("stringify") || callee.ends_with("dumps");
    }
    place.named_children().next().is_some_and(|key| FOLLOWING.members.body.is_match(&key.text()))
}

pub fn is_declaration(kind: &str) -> bool {
    matches!(kind, "function_declaration" | "function_definition" | "function_item" | "generator_function_declaration")
}

pub fn list_of(mut items: Vec<Value>, at: usize) -> Value {
    let code = |item: &Value| char::from_u32(u32::try_from(item.number?).ok()?);
    let codes: Option<String> = items.iter().take(MAX_TEXT).map(code).collect();
    let list = Value::unknown(Taints::from_iter(&items), at);
    match codes.filter(|codes| !codes.is_empty()) {
        Some(codes) => Value { codes: Some(codes.into()), ..list },
        None => {
            items.truncate(MAX_LISTED);
            // A list that holds itself again and again would be too deep to drop.
            for item in &mut items {
                item.items.take_if(|inner| inner.iter().any(|it| it.items.is_some()));
            }
            Value { items: Some(items.into()), ..list }
        }
    }
}
