//! Reads a crate's modules, from its root on: what each declares and what it imports.

use std::path::{Path, PathBuf};

use super::cfg;
use super::names::{Import, Modules, Target};
use super::signature::{Generics, Signature, path_of};
use crate::hands::drive::cargo::libraries::Library;
use crate::hands::drive::loader::Definition;
use crate::hands::drive::probe::syntax::{SourceReader, Syntax, is_identifier};
use crate::hands::parsers::SupportLang;

const MAX_NESTING: usize = 24;
const MAX_VARIANTS: usize = 4;

#[derive(Default)]
pub struct Crate {
    pub modules: Modules,
    pub items: Vec<Item>,
    pub implementations: Vec<Implementation>,
    pub definitions: Vec<Definition>,
    pub is_partial: bool,
}

pub enum Item {
    Function(Signature),
    /// With what follows its path in each expression that makes one without a function.
    Type(Vec<String>),
    /// With its provided methods.
    Trait(Vec<Signature>),
}

pub struct Implementation {
    pub module: usize,
    pub type_path: Vec<String>,
    /// Such as `::<String>`, or empty.
    pub type_arguments: String,
    /// What is called instead where the type is not the crate's own.
    pub foreign_type: Option<String>,
    pub trait_path: Vec<String>,
    pub methods: Vec<Signature>,
}

/// Where items stand.
#[derive(Clone)]
struct Place {
    module: usize,
    file: PathBuf,
    /// Where its modules' files lie.
    folder: PathBuf,
    nesting: usize,
}

struct Reader<'a> {
    found: Crate,
    source: SourceReader,
    library: &'a Library,
}

pub fn read(library: &Library) -> Crate {
    let mut reader = Reader { found: Crate::default(), source: SourceReader::new(SupportLang::Rust), library };
    let (module, folder) = (reader.found.modules.add(None), beside(&library.root, ""));
    reader.read_file(&Place { module, file: library.root.clone(), folder, nesting: 0 });
    Crate { is_partial: reader.source.is_partial, ..reader.found }
}

fn beside(file: &Path, name: &str) -> PathBuf {
    file.parent().unwrap_or(file).join(name)
}

fn is_public(item: Syntax) -> bool {
    item.child("visibility_modifier").is_some_and(|visibility| visibility.text() == "pub")
}

impl Reader<'_> {
    fn read_file(&mut self, place: &Place) {
        if let Some(parsed) = self.source.file(&place.file) {
            self.read_items(parsed.root(), place);
        }
    }

    /// The children that the build has compiled, each with its attributes.
    fn compiled<'s>(&self, list: Syntax<'s>) -> Vec<(Syntax<'s>, Vec<&'s str>)> {
        let (mut all, mut attributes) = (Vec::new(), Vec::new());
        let keeps = |attribute: &str| cfg::keeps(attribute, &self.library.configuration);
        for child in list.children() {
            match child.kind() {
                "inner_attribute_item" if !keeps(child.text()) => break,
                "attribute_item" => attributes.push(child.text()),
                _ if attributes.iter().all(|it| keeps(it)) => all.push((child, std::mem::take(&mut attributes))),
                _ => attributes.clear(),
            }
        }
        all
    }

    fn read_items(&mut self, list: Syntax, outer: &Place) {
        if outer.nesting >= MAX_NESTING {
            self.source.is_partial = true;
            return;
        }
        let place = &Place { nesting: outer.nesting + 1, ..outer.clone() };
        for (item, attributes) in self.compiled(list) {
            match item.kind() {
                "mod_item" => self.read_module(item, &attributes, place),
                "use_declaration" => self.read_use(item.field("argument"), &[], is_public(item), place),
                "function_item" => {
                    if let Some(signature) = self.read_function(item, &Generics::default()) {
                        self.declare(item, Item::Function(signature), place);
                    }
                }
                "struct_item" | "enum_item" | "type_item" => {
                    self.declare(item, Item::Type(self.literals(item, &attributes)), place);
                }
                "trait_item" => {
                    let provided = self.read_methods(item, true);
                    self.declare(item, Item::Trait(provided), place);
                }
                "impl_item" => self.read_implementation(item, place),
                "const_item" | "static_item" => self.define(item, "value"),
                "macro_invocation" => self.read_macro(item, place),
                "expression_statement" => self.read_items(item, place),
                _ => {}
            }
        }
    }

    fn declare(&mut self, syntax: Syntax, item: Item, place: &Place) {
        let number = self.found.items.len();
        let target = if matches!(item, Item::Function(_)) { Target::Function(number) } else { Target::Type(number) };
        self.found.modules.declare(place.module, syntax.field_text("name"), target, is_public(syntax));
        self.found.items.push(item);
    }

    fn define(&mut self, item: Syntax, field: &str) {
        let (name, body) = (item.field_text("name").to_owned(), item.field_text(field).to_owned());
        self.found.definitions.push(Definition { name, body, is_constant: field == "value" });
    }

    fn read_module(&mut self, item: Syntax, attributes: &[&str], outer: &Place) {
        let name = item.field_text("name");
        if !is_identifier(name) {
            return;
        }
        let module = self.found.modules.add(Some(outer.module));
        self.found.modules.declare(outer.module, name, Target::Module(module), is_public(item));
        let mut place = Place { module, folder: outer.folder.join(name.trim_start_matches("r#")), ..outer.clone() };
        if let Some(body) = item.field("body") {
            return self.read_items(body, &place);
        }
        let chosen = attributes.iter().find(|it| it.starts_with("#[path")).and_then(|it| it.split('"').nth(1));
        if let Some(path) = chosen {
            place.file = beside(&outer.file, path);
            place.folder = beside(&place.file, "");
        } else {
            let plain = place.folder.with_extension("rs");
            place.file = if plain.is_file() { plain } else { place.folder.join("mod.rs") };
        }
        self.read_file(&place);
    }

    /// Macros are not expanded. Many only wrap items, though, so their contents are read as if they did.
    fn read_macro(&mut self, invocation: Syntax, place: &Place) {
        let (name, Some(tree)) = (invocation.field_text("macro"), invocation.child("token_tree")) else { return };
        if name == "include" {
            let path = tree.child("string_literal").map_or("", |path| path.text().trim_matches('"'));
            return self.read_file(&Place { file: beside(&place.file, path), ..place.clone() });
        }
        let block = if name.ends_with("cfg_if") { self.chosen_branch(tree) } else { Some(tree) };
        let inner = block.and_then(|block| block.text().strip_prefix('{')?.strip_suffix('}'));
        if let Some(parsed) = inner.and_then(|inner| self.source.parse(inner.to_owned())) {
            self.read_items(parsed.root(), place);
        }
    }

    fn chosen_branch<'s>(&self, branches: Syntax<'s>) -> Option<Syntax<'s>> {
        let mut holds = true;
        for part in branches.children() {
            if part.text().starts_with('[') {
                holds = cfg::keeps(part.text(), &self.library.configuration);
            } else if part.text().starts_with('{') && std::mem::replace(&mut holds, true) {
                return Some(part);
            }
        }
        None
    }

    fn read_use(&mut self, tree: Option<Syntax>, prefix: &[String], is_public: bool, place: &Place) {
        let Some(tree) = tree.filter(|_| prefix.len() < MAX_NESTING && place.nesting < MAX_NESTING) else { return };
        let extended = |part: Option<Syntax>| [prefix, &part.map(path_of).unwrap_or_default()].concat();
        let (mut path, mut name) = (extended(Some(tree)), None);
        match tree.kind() {
            "scoped_use_list" | "use_list" => {
                let inner = Place { nesting: place.nesting + 1, ..place.clone() };
                for part in tree.field("list").unwrap_or(tree).children() {
                    self.read_use(Some(part), &extended(tree.field("path")), is_public, &inner);
                }
                return;
            }
            "use_wildcard" => path = extended(tree.children().first().copied()),
            "use_as_clause" => (path, name) = (extended(tree.field("path")), Some(tree.field_text("alias").to_owned())),
            _ => name = path.iter().rfind(|part| *part != "self").cloned(),
        }
        self.found.modules.imports.push(Import { module: place.module, path, name, is_public });
    }

    fn read_function(&mut self, item: Syntax, outer: &Generics) -> Option<Signature> {
        self.define(item, "body");
        Signature::read(item, outer, self.found.definitions.len() - 1)
    }

    fn read_methods(&mut self, holder: Syntax, are_all_public: bool) -> Vec<Signature> {
        let (generics, mut methods) = (Generics::default().with(holder), Vec::new());
        for (item, _) in holder.field("body").map(|body| self.compiled(body)).unwrap_or_default() {
            if item.kind() == "const_item" {
                self.define(item, "value");
            } else if item.kind() == "function_item"
                && let Some(signature) = self.read_function(item, &generics)
                && (are_all_public || is_public(item))
            {
                methods.push(signature);
            }
        }
        methods
    }

    fn read_implementation(&mut self, item: Syntax, place: &Place) {
        let Some(own_type) = item.field("type") else { return };
        let generics = Generics::default().with(item);
        let implementation = Implementation {
            module: place.module,
            type_path: path_of(own_type),
            type_arguments: generics.arguments_of(own_type),
            foreign_type: generics.plain_type(own_type),
            trait_path: item.field("trait").map(path_of).unwrap_or_default(),
            methods: self.read_methods(item, item.field("trait").is_some()),
        };
        self.found.implementations.push(implementation);
    }

    fn literals(&self, item: Syntax, attributes: &[&str]) -> Vec<String> {
        let (mut literals, generics) = (Vec::new(), Generics::default().with(item));
        if item.kind() == "enum_item" {
            let variants = item.field("body").map(|body| self.compiled(body)).unwrap_or_default();
            for (variant, _) in variants.into_iter().take(MAX_VARIANTS) {
                let name = variant.field_text("name");
                if let Some(fields) = generics.fields_of(variant).filter(|_| is_identifier(name)) {
                    literals.push(format!("::{name}{fields}"));
                }
            }
        } else if item.kind() == "struct_item" && !attributes.contains(&"#[non_exhaustive]") && is_open(item) {
            literals.extend(generics.fields_of(item));
        }
        if attributes.iter().any(|it| it.starts_with("#[derive") && it.contains("Default")) {
            literals.push(format!("{}::default()", generics.own_arguments()));
        }
        literals
    }
}

/// Whether all of a struct's fields are public.
fn is_open(item: Syntax) -> bool {
    let parts = item.list("body");
    let fields = parts.iter().filter(|part| !matches!(part.kind(), "attribute_item" | "visibility_modifier"));
    fields.count() == parts.iter().filter(|part| part.text() == "pub" || is_public(**part)).count()
}
