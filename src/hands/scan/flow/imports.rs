//! Binds the names that each language's import statements bring in.

use super::Node;
use super::code::Walker;
use crate::common::rules::language::Language;

const MAX_WILDCARDS: usize = 32;

pub fn bind(walker: &mut Walker, statement: &Node) {
    let mut found = Vec::new();
    match walker.language {
        Language::Python => python(statement, &mut found),
        Language::Rust => statement.field("argument").iter().for_each(|tree| rust(tree, "", 0, &mut found)),
        Language::Go => go(statement, &mut found),
        _ => javascript(statement, &mut found),
    }
    for Import { local, module, member } in found {
        let full = if member.is_empty() { module.clone() } else { format!("{module}.{member}") };
        let own = if walker.analysis.is_following { walker.own_module(&module, &member) } else { None };
        match own {
            Some(own) if local == "*" => add_wildcard(walker, own.name()),
            Some(own) => walker.set(&local, own, true),
            None if local != "*" => walker.set(&local, walker.named(&full), true),
            None if walker.vocabulary.knows_part(&full) => add_wildcard(walker, &full),
            None => {}
        }
    }
}

pub fn add_wildcard(walker: &Walker, module: &str) {
    let mut wildcards = walker.names.wildcards.borrow_mut();
    if wildcards.len() < MAX_WILDCARDS {
        wildcards.push(module.to_owned());
    }
}

struct Import {
    /// `*` stands for all names of the module.
    local: String,
    module: String,
    /// Empty if the name stands for the module itself.
    member: String,
}

impl Import {
    fn whole(local: impl Into<String>, module: impl Into<String>) -> Self {
        Self { local: local.into(), module: module.into(), member: String::new() }
    }
}

type Found = Vec<Import>;

fn text(node: &Node, field: &str) -> Option<String> {
    node.field(field).map(|child| child.text().trim_matches(['"', '\'', '`']).to_owned())
}

fn javascript(statement: &Node, found: &mut Found) {
    let source = statement.dfs().find_map(|node| text(&node, "source")).unwrap_or_default();
    let module = source.trim_start_matches("node:").trim_end_matches("/promises");
    for node in statement.dfs() {
        match (&*node.kind(), text(&node, "name")) {
            ("import_specifier", Some(name)) => {
                let member = if matches!(&*name, "default" | "promises") { String::new() } else { name.clone() };
                found.push(Import { local: text(&node, "alias").unwrap_or(name), module: module.into(), member });
            }
            ("import_clause" | "namespace_import" | "import_require_clause", _) => {
                let locals = node.named_children().filter(|child| child.kind() == "identifier");
                found.extend(locals.map(|local| Import::whole(local.text(), module)));
            }
            _ => {}
        }
    }
}

fn python(statement: &Node, found: &mut Found) {
    let module = text(statement, "module_name");
    let import = |local: &str, name: &str| match &module {
        Some(module) => Import { local: local.into(), module: module.clone(), member: name.into() },
        None => Import::whole(local, name),
    };
    for name in statement.field_children("name") {
        match text(&name, "alias").zip(text(&name, "name")) {
            Some((alias, name)) => found.push(import(&alias, &name)),
            // `import a.b` binds `a`.
            None => found.extend(name.text().split('.').next().map(|first| import(first, first))),
        }
    }
    let is_wild = statement.children().any(|child| child.kind() == "wildcard_import");
    if is_wild && let Some(module) = module {
        found.push(Import::whole("*", module));
    }
}

fn rust(tree: &Node, outer: &str, depth: usize, found: &mut Found) {
    let full = |path: &str| {
        let parts = outer.split('.').chain(path.split("::").map(str::trim));
        parts.filter(|part| !matches!(*part, "" | "self" | "*")).collect::<Vec<_>>().join(".")
    };
    match &*tree.kind() {
        _ if depth > 16 => {}
        "use_list" => tree.named_children().for_each(|inner| rust(&inner, outer, depth + 1, found)),
        "scoped_use_list" => {
            let outer = full(&text(tree, "path").unwrap_or_default());
            tree.field("list").iter().for_each(|list| rust(list, &outer, depth + 1, found));
        }
        "use_as_clause" => {
            found.extend(
                text(tree, "alias").zip(text(tree, "path")).map(|(alias, path)| Import::whole(alias, full(&path))),
            );
        }
        "use_wildcard" => found.push(Import::whole("*", full(&tree.text()))),
        _ => {
            let full = full(&tree.text());
            found.push(Import::whole(full.rsplit('.').next().unwrap_or_default(), &full));
        }
    }
}

fn go(spec: &Node, found: &mut Found) {
    let path = text(spec, "path").unwrap_or_default();
    let local = text(spec, "name").unwrap_or_else(|| path.rsplit('/').next().unwrap_or_default().to_owned());
    found.push(Import::whole(if local == "." { "*".into() } else { local }, path));
}
