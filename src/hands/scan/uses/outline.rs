//! What one file imports and calls, as it is written. Nothing is evaluated, and scopes are not told apart.

use std::collections::{HashMap, HashSet};

use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};

use super::matching::is_major_version;
use crate::common::domain::Ecosystem;
use crate::common::rules::language::Language;
use crate::hands::parsers::SupportLang;

/// Stands for all the names of a module.
pub const WILDCARD: &str = "*";
/// The longest chain of members, and the deepest nesting of a `use`, that is followed.
const MAX_DEPTH: usize = 32;

type Node<'a> = ast_grep_core::Node<'a, StrDoc<SupportLang>>;

pub struct Outline {
    pub language: Language,
    pub imports: Vec<Import>,
    /// What each local name stands for.
    pub bindings: HashMap<String, Vec<Binding>>,
    pub calls: Vec<Call>,
    /// The file's own functions and types.
    pub defined: HashSet<String>,
    /// The grammar could not read all of it.
    pub has_errors: bool,
}

pub struct Import {
    /// Rust's paths have dots here, as Python's do.
    pub module: String,
    pub at: usize,
}

pub struct Binding {
    pub module: String,
    pub member: Option<String>,
}

/// `root.a.b()`.
pub struct Call {
    /// `None` if it starts with a value that has no name.
    pub root: Option<String>,
    pub path: Vec<String>,
    /// It may be a method of a value, as in `a.b()` and not in `A::b()`.
    pub is_on_value: bool,
    pub at: usize,
}

/// The ecosystem whose packages code in a language imports.
pub fn ecosystem_of(language: Language) -> Option<Ecosystem> {
    match language {
        Language::JavaScript | Language::TypeScript | Language::Tsx => Some(Ecosystem::Npm),
        Language::Python => Some(Ecosystem::Pypi),
        Language::Rust => Some(Ecosystem::Cargo),
        Language::Go => Some(Ecosystem::Go),
        Language::Java | Language::Ruby | Language::Php | Language::Shell => None,
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

impl Outline {
    pub fn of(language: Language, text: &str) -> Option<Self> {
        let (grammar, read): (SupportLang, fn(&mut Self, &Node)) = match language {
            Language::JavaScript => (SupportLang::JavaScript, Self::javascript),
            Language::TypeScript => (SupportLang::TypeScript, Self::javascript),
            Language::Tsx => (SupportLang::Tsx, Self::javascript),
            Language::Python => (SupportLang::Python, Self::python),
            Language::Rust => (SupportLang::Rust, Self::rust),
            Language::Go => (SupportLang::Go, Self::go),
            Language::Java | Language::Ruby | Language::Php | Language::Shell => return None,
        };
        // The grammars do not know that a lone carriage return ends a line. The offsets stay as they are.
        let tree = grammar.ast_grep(if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") });
        let (imports, bindings, calls, defined) = Default::default();
        let mut outline = Self { language, imports, bindings, calls, defined, has_errors: false };
        let mut open = vec![tree.root()];
        while let Some(node) = open.pop() {
            outline.has_errors |= node.is_error();
            read(&mut outline, &node);
            outline.note_call_or_definition(&node);
            // The paths inside a `use` are parts of longer ones.
            if node.kind() == "use_declaration" {
                continue;
            }
            let first = open.len();
            let mut is_for_tests = false;
            for child in node.children() {
                if child.kind() == "attribute_item" {
                    is_for_tests |= matches!(&*child.text(), "#[cfg(test)]" | "#[test]");
                } else if !std::mem::take(&mut is_for_tests) {
                    open.push(child);
                }
            }
            open[first..].reverse();
        }
        Some(outline)
    }

    fn import(&mut self, module: &str, node: &Node) {
        self.imports.push(Import { module: module.to_owned(), at: node.range().start });
    }

    fn bind(&mut self, local: &str, module: &str, member: Option<String>) {
        let known = self.bindings.entry(local.to_owned()).or_default();
        if known.len() < MAX_DEPTH && !known.iter().any(|it| it.module == module && it.member == member) {
            known.push(Binding { module: module.to_owned(), member });
        }
    }

    fn note_call_or_definition(&mut self, node: &Node) {
        let callee = match &*node.kind() {
            "call" | "call_expression" => node.field("function"),
            "new_expression" => node.field("constructor"),
            "macro_invocation" => node.field("macro"),
            "function_definition" | "class_definition" | "function_declaration" | "function_item" | "struct_item" => {
                return self.defined.extend(text(node, "name"));
            }
            _ => None,
        };
        let Some(callee) = callee else { return };
        let (start, path) = members(&callee);
        let root = match required(&start) {
            // The call of `require` stands for itself as a name.
            Some(module) => {
                let name = format!("require({module})");
                self.bind(&name, &module, None);
                Some(name)
            }
            None => start.kind().ends_with("identifier").then(|| start.text().into_owned()),
        };
        let is_on_value = !path.is_empty() && callee.kind() != "scoped_identifier";
        // In a chain of several lines, the call stands where its name does.
        self.calls.push(Call { root, path, is_on_value, at: callee.range().end.saturating_sub(1) });
    }

    fn python(&mut self, node: &Node) {
        if !matches!(&*node.kind(), "import_statement" | "import_from_statement") {
            return;
        }
        let from = text(node, "module_name");
        for name in node.field_children("name") {
            let (written, alias) =
                (text(&name, "name").unwrap_or_else(|| name.text().into_owned()), text(&name, "alias"));
            let full = from.as_ref().map_or(written.clone(), |from| format!("{from}.{written}"));
            self.import(&full, node);
            match alias {
                Some(alias) => self.bind(&alias, &full, None),
                None if from.is_some() => self.bind(&written, &full, None),
                // `import a.b` binds `a`.
                None => written.split('.').take(1).for_each(|top| self.bind(top, top, None)),
            }
        }
        if let Some(from) = from.filter(|_| node.children().any(|child| child.kind() == "wildcard_import")) {
            self.import(&from, node);
            self.bind(WILDCARD, &from, None);
        }
    }

    fn javascript(&mut self, node: &Node) {
        match &*node.kind() {
            "import_statement" | "export_statement" if node.children().any(|child| child.kind() == "type") => {}
            "export_statement" => text(node, "source").iter().for_each(|module| self.import(module, node)),
            "import_statement" => self.import_statement(node),
            "call_expression" => required(node).iter().for_each(|module| self.import(module, node)),
            "variable_declarator" => {
                let (Some(name), Some(value)) = (node.field("name"), node.field("value")) else { return };
                let (start, mut path) = members(&value);
                let Some(module) = required(&start) else { return };
                if name.kind() == "identifier" {
                    return self.bind(&name.text(), &module, path.pop());
                }
                for part in name.named_children() {
                    let local = text(&part, "value").unwrap_or_else(|| part.text().into_owned());
                    self.bind(&local, &module, text(&part, "key").or(Some(local.clone())));
                }
            }
            _ => {}
        }
    }

    fn import_statement(&mut self, statement: &Node) {
        let Some(source) = statement.dfs().find_map(|node| text(&node, "source")) else { return };
        self.import(&source, statement);
        for node in statement.dfs() {
            match (&*node.kind(), text(&node, "name")) {
                ("import_specifier", Some(name)) => {
                    let local = text(&node, "alias").unwrap_or(name.clone());
                    self.bind(&local, without_ending(&source), Some(name).filter(|name| name != "default"));
                }
                ("import_clause" | "namespace_import" | "import_require_clause", _) => {
                    for local in node.named_children().filter(|child| child.kind() == "identifier") {
                        self.bind(&local.text(), without_ending(&source), None);
                    }
                }
                _ => {}
            }
        }
    }

    fn rust(&mut self, node: &Node) {
        match &*node.kind() {
            "use_declaration" => node.field("argument").iter().for_each(|tree| self.use_tree(tree, &[])),
            "extern_crate_declaration" => {
                let Some(name) = text(node, "name") else { return };
                self.import(&name, node);
                self.bind(&text(node, "alias").unwrap_or(name.clone()), &name, None);
            }
            "scoped_identifier" | "scoped_type_identifier" => {
                let first = node.field("path").filter(|path| path.kind() == "identifier").map(|path| path.text());
                // After `use std::time`, that name is no crate's.
                if let Some(first) = first.filter(|first| !self.bindings.contains_key(&**first)) {
                    self.import(&first, node);
                }
            }
            _ => {}
        }
    }

    fn use_tree(&mut self, tree: &Node, outer: &[String]) {
        let full = |path: &str| -> Vec<String> {
            let parts = path.split("::").map(str::trim).filter(|part| !matches!(*part, "" | "self" | WILDCARD));
            outer.iter().cloned().chain(parts.map(String::from)).collect()
        };
        let (path, local) = match &*tree.kind() {
            _ if outer.len() > MAX_DEPTH => return,
            "use_list" => {
                let inner = tree.named_children().filter(|inner| inner.kind() != "use_list");
                return inner.for_each(|inner| self.use_tree(&inner, outer));
            }
            "scoped_use_list" => {
                let inner = full(&text(tree, "path").unwrap_or_default());
                return tree.field("list").iter().for_each(|list| self.use_tree(list, &inner));
            }
            "use_as_clause" => (full(&text(tree, "path").unwrap_or_default()), text(tree, "alias")),
            "use_wildcard" => (full(&tree.text()), Some(WILDCARD.to_owned())),
            _ => (full(&tree.text()), None),
        };
        let module = path.join(".");
        self.import(&module, tree);
        local.as_ref().or(path.last()).iter().for_each(|local| self.bind(local, &module, None));
    }

    fn go(&mut self, node: &Node) {
        let Some(path) = (node.kind() == "import_spec").then(|| text(node, "path")).flatten() else { return };
        self.import(&path, node);
        // By custom, `go-yaml`, `yaml.v3` and `yaml/v3` all hold the package `yaml`.
        let last = path.rsplit(['/', '.']).find(|part| !is_major_version(part)).unwrap_or_default();
        let local = text(node, "name").unwrap_or_else(|| last.trim_start_matches("go-").trim_end_matches("-go").into());
        self.bind(if local == "." { WILDCARD } else { &local }, &path, None);
    }
}

fn text(node: &Node, field: &str) -> Option<String> {
    node.field(field).map(|child| unquoted(&child))
}

fn unquoted(node: &Node) -> String {
    node.text().trim_matches(['"', '\'', '`']).to_owned()
}

/// `lib/merge.js` is `lib/merge`, but `chart.js` is a package's name.
fn without_ending(source: &str) -> &str {
    let has_file = source.matches('/').count() > usize::from(source.starts_with('@'));
    source.strip_suffix(".js").filter(|_| has_file).unwrap_or(source)
}

/// The module of `require('m')` or `import('m')`.
fn required(node: &Node) -> Option<String> {
    if node.kind() != "call_expression" || !matches!(&*node.field("function")?.text(), "require" | "import") {
        return None;
    }
    let argument = node.field("arguments")?.named_children().next().filter(|it| it.kind() == "string")?;
    Some(without_ending(&unquoted(&argument)).to_owned())
}

/// Takes `start.a.b` apart, in any of the languages' spellings.
fn members<'a>(expression: &Node<'a>) -> (Node<'a>, Vec<String>) {
    let (mut start, mut path) = (expression.clone(), Vec::new());
    for _ in 0..MAX_DEPTH {
        let (inner, member) = match &*start.kind() {
            "attribute" => (start.field("object"), text(&start, "attribute")),
            "member_expression" => (start.field("object"), text(&start, "property")),
            "selector_expression" => (start.field("operand"), text(&start, "field")),
            "field_expression" => (start.field("value"), text(&start, "field")),
            "scoped_identifier" | "scoped_type_identifier" => (start.field("path"), text(&start, "name")),
            "generic_function" => (start.field("function"), None),
            "generic_type" => (start.field("type"), None),
            "await_expression" | "parenthesized_expression" => (start.named_children().next(), None),
            _ => break,
        };
        path.extend(member);
        let Some(inner) = inner else { break };
        start = inner;
    }
    path.reverse();
    (start, path)
}
