//! Follows a name into the file that defines it. A file is parsed only when one of its names is used.
//!
//! Until then, such a name is `#`, the file's number, and the members that have been asked for.

use super::Position;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::names::Names;
use crate::hands::scan::flow::package::FileId;
use crate::hands::scan::flow::value::{MAX_TEXT, Value};
use crate::hands::scan::flow::{Node, PIECE, imports, pieces};

/// How many names may each stand for another file's.
const MAX_FORWARDINGS: usize = 8;
const MAX_JSON_DEPTH: usize = 4;

impl Walker<'_> {
    /// The value of one of the package's modules, or of a member of it. `None` means a foreign module.
    pub fn own_module(&self, module: &str, member: &str) -> Option<Value> {
        let (package, from) = (&self.analysis.trail.package, self.analysis.trail.code_file);
        if matches!(self.language, Language::Rust | Language::Go) || self.language.is_class_based() || module.is_empty()
        {
            return None;
        }
        if self.language == Language::Python && !member.is_empty() {
            let separator = if module.ends_with('.') { "" } else { "." };
            if let Some(file) = package.module(from, &format!("{module}{separator}{member}")) {
                // A package may give a function the name of the module that defines it.
                let is_shadowed = package.module(from, module).is_some_and(|outer| outer != from);
                if !is_shadowed {
                    return Some(Value::named(&format!("#{file}")));
                }
            }
        }
        let file = package.module(from, module)?;
        Some(Value::named(format!("#{file}.{member}").trim_end_matches('.')))
    }

    /// What a name from another file stands for. Unless `is_needed`, a file is left unparsed if it can give
    /// nothing or is far from the start.
    pub fn resolved(&mut self, value: Value, is_needed: bool) -> Value {
        if self.language.is_class_based() {
            return self.defined_by_class(&value, is_needed).unwrap_or(value);
        }
        let Some(definition) = self.definition_of(value.name()) else { return value };
        // Two files may each define a name as a member of the other's.
        if self.program.resolving.contains(&definition) || !self.analysis.may_step() || !self.analysis.descend() {
            return value;
        }
        self.program.resolving.push(definition);
        let value = self.forwarded(value, is_needed);
        self.program.resolving.pop();
        self.analysis.depth -= 1;
        value
    }

    fn forwarded(&mut self, mut value: Value, is_needed: bool) -> Value {
        for _ in 0..MAX_FORWARDINGS {
            let Some((file, path)) = self.definition_of(value.name()) else { break };
            let package = self.analysis.trail.package.clone();
            if path.is_empty() && !is_needed && package.language(file) == Some(Language::Python) {
                break;
            }
            let (first, rest) = path.split_once('.').unwrap_or((&path, ""));
            let names = self.load_if_wanted(file, is_needed);
            let found = names.and_then(|names| self.exported(&names, first));
            let submodule = || package.submodule(file, first).map(|file| Value::named(&format!("#{file}")));
            let Some(found) = found.filter(|found| found.name != value.name).or_else(submodule) else { break };
            let members = rest.split('.').filter(|member| !member.is_empty());
            value =
                members.fold(Value { key: None, ..found }, |object, member| self.member(&object, member, value.origin));
        }
        value
    }

    /// A file's names, if they are needed, may give something, or are known already.
    pub(super) fn load_if_wanted(&mut self, file: FileId, is_needed: bool) -> Option<Names> {
        let (package, from) = (&self.analysis.trail.package, self.analysis.trail.code_file);
        let is_large = package.files[file].code.is_some_and(|code| code.size > PIECE);
        let is_close = package.is_index(from) || package.is_near(from, self.program.start);
        let may_give =
            if self.analysis.inputs.is_followed { package.takes_input(file) } else { package.may_give(file) };
        let is_wanted = is_needed || (is_close && may_give && !is_large);
        if is_wanted { self.load(file) } else { self.program.modules.get(&file).cloned() }
    }

    /// The file that a name is from, and its dotted path there.
    fn definition_of(&self, name: &str) -> Option<(FileId, String)> {
        let (package, from) = (&self.analysis.trail.package, self.analysis.trail.code_file);
        if let Some(own) = name.strip_prefix('#') {
            let (file, path) = own.split_once('.').unwrap_or((own, ""));
            return Some((file.parse().ok().filter(|&file| file < package.files.len())?, path.to_owned()));
        } else if !matches!(self.language, Language::Rust | Language::Go) || name.starts_with('.') {
            return None;
        }
        let mut words = name.rsplit(['.', '/']);
        let (last, qualifier) = (words.next()?, words.next().unwrap_or_default());
        let file = package.definer(from, qualifier, last)?;
        if name.starts_with("std.") || self.vocabulary.meanings(name).next().is_some() {
            return None;
        }
        Some((file, last.to_owned()))
    }

    /// An empty name asks for what the module itself is.
    fn exported(&mut self, names: &Names, name: &str) -> Option<Value> {
        let module = names.top.borrow().get("module").cloned();
        let exports = module.and_then(|module| self.own_member(&module, "exports"));
        if name.is_empty() {
            // A module of names stays a name, since each of them may be a top-level one.
            return exports.filter(|it| {
                it.function.is_some() || it.text.is_some() || it.items.is_some() || it.taints.any() || self.is_class(it)
            });
        }
        let exported = exports.as_ref().and_then(|exports| self.own_member(exports, name));
        let defined = exported.or_else(|| names.top.borrow().get(name).cloned());
        let forwarded = exports.filter(|exports| exports.name().starts_with('#'));
        defined
            .or_else(|| Some(Value::named(&format!("{}.{name}", forwarded?.name()))))
            .or_else(|| self.look_up_in_wildcards(names, name))
    }

    /// A name from one of the package's modules of which all names were imported.
    pub fn look_up_in_wildcards(&mut self, names: &Names, name: &str) -> Option<Value> {
        let wildcards = names.wildcards.borrow().clone();
        wildcards.iter().find_map(|module| {
            let file = module.strip_prefix('#')?.parse().ok()?;
            let names = self.analysis.trail.package.may_give(file).then(|| self.load(file))??;
            names.top.borrow().get(name).cloned()
        })
    }

    /// Evaluates a file's top level, once.
    pub fn load(&mut self, file: FileId) -> Option<Names> {
        if let Some(names) = self.program.modules.get(&file) {
            return Some(names.clone());
        }
        let package = self.analysis.trail.package.clone();
        let Some(code) = package.files[file].code else { return self.load_json(file) };
        if !self.program.may_parse(code.size) {
            self.analysis.is_partial = true;
            return None;
        } else if !std::ptr::eq(code.language.vocabulary(), self.vocabulary) {
            return None;
        }
        let (text, names) = (package.text(file)?, self.module_names());
        self.program.modules.insert(file, names.clone());
        if !package.is_near(file, self.program.start) {
            self.program.far_modules.insert(file);
        }
        let outer_names = std::mem::replace(&mut self.names, names.clone());
        let outer_language = std::mem::replace(&mut self.language, code.language);
        let (outer_scopes, outer_returned) = (std::mem::take(&mut self.scopes), self.program.returned.take());
        for (base, piece) in pieces(&text) {
            self.evaluate_text(piece, Position { file, code_file: file, base, anchor: None, is_hidden: false });
        }
        (self.names, self.language) = (outer_names, outer_language);
        (self.scopes, self.program.returned) = (outer_scopes, outer_returned);
        Some(names)
    }

    /// The names that a file starts with.
    pub fn module_names(&mut self) -> Names {
        let names = Names::default();
        if self.is_javascript() {
            let exports = Value { key: Some("exports".into()), ..self.object_of(Vec::new(), 0) };
            let module = Value { name: Some("module".into()), ..self.object_of(vec![exports.clone()], 0) };
            let given = [("exports", exports), ("module", module), ("__dirname", Value::constant("."))];
            names.top.borrow_mut().extend(given.map(|(name, value)| (name.to_owned(), value)));
        }
        names
    }

    fn load_json(&mut self, file: FileId) -> Option<Names> {
        let names = Names::default();
        self.program.modules.insert(file, names.clone());
        let content = self.analysis.trail.package.content(file).filter(|content| content.len() <= MAX_TEXT)?;
        self.program.parsed_bytes += content.len();
        let data = self.json_value(&serde_json::from_str(&content).ok()?, 0);
        names.top.swap(self.program.objects.get(data.object?)?);
        Some(names)
    }

    pub fn json_value(&mut self, json: &serde_json::Value, depth: usize) -> Value {
        match json {
            serde_json::Value::String(text) => Value::constant(text),
            serde_json::Value::Number(number) => Value { number: number.as_i64(), ..Value::default() },
            serde_json::Value::Array(items) if depth < MAX_JSON_DEPTH => {
                super::expressions::list_of(items.iter().map(|item| self.json_value(item, depth + 1)).collect(), 0)
            }
            serde_json::Value::Object(members) if depth < MAX_JSON_DEPTH => {
                let keyed = |(key, member): (&String, _)| Value {
                    key: Some(key.as_str().into()),
                    ..self.json_value(member, depth + 1)
                };
                let members = members.iter().map(keyed).collect();
                self.object_of(members, 0)
            }
            _ => Value::default(),
        }
    }

    /// JavaScript's `export`. What it declares is a top-level name like any other.
    pub fn export(&mut self, node: &Node) {
        let source = node.field("source").map(|source| source.text().trim_matches(['"', '\'']).to_owned());
        let clauses = node.named_children().filter(|child| child.kind() == "export_clause");
        let specifiers: Vec<Node> = clauses.flat_map(|clause| clause.named_children().collect::<Vec<_>>()).collect();
        for specifier in &specifiers {
            let Some(name) = specifier.field("name").map(|name| name.text()) else { continue };
            let value = match &source {
                Some(source) => self.own_module(source, if name == "default" { "" } else { &name }),
                None => Some(self.look_up(&name)),
            };
            self.set(&specifier.field("alias").map_or(name, |alias| alias.text()), value.unwrap_or_default(), true);
        }
        if specifiers.is_empty()
            && let Some(module) = source.and_then(|source| self.own_module(&source, ""))
        {
            imports::add_wildcard(self, module.name());
        }
        let mut value = self.field(node, &["declaration", "value"]);
        if let Some(name) = node.field("declaration").and_then(|declaration| declaration.field("name")) {
            value = self.look_up(&name.text());
        }
        if node.children().any(|child| child.kind() == "default") {
            self.set_member(&self.look_up("module"), "exports", value);
        }
    }
}
