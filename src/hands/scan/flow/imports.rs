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
    for (local, full) in found {
        if local != "*" {
            walker.set(&local, walker.named(&full), true);
        } else if walker.names.wildcards.len() < MAX_WILDCARDS && walker.vocabulary.knows_part(&full) {
            walker.names.wildcards.push(full);
        }
    }
}

/// Each local name with the full one that it stands for. `*` stands for all names of a module.
type Found = Vec<(String, String)>;

fn text(node: &Node, field: &str) -> Option<String> {
    node.field(field).map(|child| child.text().trim_matches(['"', '\'', '`']).to_owned())
}

fn javascript(statement: &Node, found: &mut Found) {
    let source = statement.dfs().find_map(|node| text(&node, "source")).unwrap_or_default();
    let module = source.trim_start_matches("node:").trim_end_matches("/promises");
    for node in statement.dfs() {
        match (&*node.kind(), text(&node, "name")) {
            ("import_specifier", Some(name)) => {
                let full =
                    if matches!(&*name, "default" | "promises") { module.into() } else { format!("{module}.{name}") };
                found.push((text(&node, "alias").unwrap_or(name), full));
            }
            ("import_clause" | "namespace_import" | "import_require_clause", _) => {
                let locals = node.named_children().filter(|child| child.kind() == "identifier");
                found.extend(locals.map(|local| (local.text().into(), module.into())));
            }
            _ => {}
        }
    }
}

fn python(statement: &Node, found: &mut Found) {
    let module = text(statement, "module_name");
    let full = |name: &str| module.as_ref().map_or(name.to_owned(), |module| format!("{module}.{name}"));
    for name in statement.field_children("name") {
        match text(&name, "alias").zip(text(&name, "name")) {
            Some((alias, name)) => found.push((alias, full(&name))),
            // `import a.b` binds `a`.
            None => found.extend(name.text().split('.').next().map(|first| (first.to_owned(), full(first)))),
        }
    }
    let is_wild = statement.children().any(|child| child.kind() == "wildcard_import");
    if is_wild && let Some(module) = module {
        found.push(("*".to_owned(), module));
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
        "use_as_clause" => found.extend(text(tree, "alias").zip(text(tree, "path").as_deref().map(full))),
        "use_wildcard" => found.push(("*".into(), full(&tree.text()))),
        _ => {
            let full = full(&tree.text());
            found.push((full.rsplit('.').next().unwrap_or_default().to_owned(), full));
        }
    }
}

fn go(spec: &Node, found: &mut Found) {
    let path = text(spec, "path").unwrap_or_default();
    let local = text(spec, "name").unwrap_or_else(|| path.rsplit('/').next().unwrap_or_default().to_owned());
    found.push((if local == "." { "*".into() } else { local }, path));
}
