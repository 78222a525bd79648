//! Resolves a crate's names as far as it takes to know the path by which each item is public.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::signature::MAX_COPIED_BYTES;
use crate::hands::drive::probe::syntax::is_identifier;

/// Each round follows a chain of re-exports one step further.
const MAX_ROUNDS: usize = 8;
/// Modules that import all of each other's names have very many together.
const MAX_IMPORTED: usize = 1 << 18;
const ROOT: usize = 0;

/// Each holds a place among the crate's modules or items.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Module(usize),
    /// A trait too.
    Type(usize),
    Function(usize),
}

pub struct Import {
    pub module: usize,
    pub path: Vec<String>,
    /// `None` for a `*`.
    pub name: Option<String>,
    pub is_public: bool,
}

/// A function may have the name of a module or a type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    text: String,
    is_function: bool,
}

#[derive(Clone, Copy)]
struct Binding {
    target: Target,
    is_public: bool,
}

struct Module {
    parent: Option<usize>,
    names: BTreeMap<Name, Binding>,
}

#[derive(Default)]
pub struct Modules {
    all: Vec<Module>,
    pub imports: Vec<Import>,
}

impl Modules {
    /// The first is the root.
    pub fn add(&mut self, parent: Option<usize>) -> usize {
        self.all.push(Module { parent, names: BTreeMap::new() });
        self.all.len() - 1
    }

    /// Says whether that is news.
    pub fn declare(&mut self, module: usize, name: &str, target: Target, is_public: bool) -> bool {
        if !is_identifier(name) {
            return false;
        }
        let name = Name { text: name.to_owned(), is_function: matches!(target, Target::Function(_)) };
        let names = &mut self.all[module].names;
        let is_news = names.get(&name).is_none_or(|known| known.target == target && is_public && !known.is_public);
        if is_news {
            names.insert(name, Binding { target, is_public });
        }
        is_news
    }

    pub fn resolve_imports(&mut self) {
        let (mut imports, mut work) = (std::mem::take(&mut self.imports), 0);
        // A name that is imported by itself hides one that comes with a `*`.
        imports.sort_by_key(|import| import.name.is_none());
        for _ in 0..MAX_ROUNDS {
            let mut has_news = false;
            for import in &imports {
                for (name, Binding { target, is_public }) in self.imported_by(import) {
                    has_news |= self.declare(import.module, &name, target, is_public && import.is_public);
                    work += 1;
                }
                if work > MAX_IMPORTED {
                    return;
                }
            }
            if !has_news {
                return;
            }
        }
    }

    fn imported_by(&self, import: &Import) -> Vec<(String, Binding)> {
        let find = |is_function| self.find(import.module, &import.path, is_function);
        match (&import.name, find(false)) {
            (Some(name), found) => {
                let targets = found.into_iter().chain(find(true));
                targets.map(|target| (name.clone(), Binding { target, is_public: true })).collect()
            }
            (None, Some(Target::Module(from))) => {
                self.all[from].names.iter().map(|(name, binding)| (name.text.clone(), *binding)).collect()
            }
            (None, _) => Vec::new(),
        }
    }

    pub fn find(&self, module: usize, path: &[String], is_function: bool) -> Option<Target> {
        // In the edition of 2015, an import's path starts at the root.
        let from_root = || if path.len() > 1 { self.follow(ROOT, path, is_function) } else { None };
        self.follow(module, path, is_function).or_else(from_root)
    }

    fn follow(&self, start: usize, path: &[String], is_function: bool) -> Option<Target> {
        let mut target = Target::Module(start);
        for (at, part) in path.iter().enumerate() {
            let Target::Module(module) = target else { return None };
            target = match &**part {
                "self" => target,
                "crate" => Target::Module(ROOT),
                "super" => Target::Module(self.all[module].parent?),
                _ => {
                    let name = Name { text: part.clone(), is_function: is_function && at + 1 == path.len() };
                    self.all[module].names.get(&name)?.target
                }
            };
        }
        Some(target)
    }

    /// The shortest public path of everything that has one, without the crate's name.
    pub fn public_paths(&self) -> HashMap<Target, String> {
        let mut paths = HashMap::from([(Target::Module(ROOT), String::new())]);
        let mut queue = VecDeque::from([(ROOT, String::new())]);
        while let Some((module, prefix)) = queue.pop_front() {
            for (name, Binding { target, is_public }) in &self.all[module].names {
                if !is_public || prefix.len() > MAX_COPIED_BYTES || paths.contains_key(target) {
                    continue;
                }
                let path = format!("{prefix}{}", name.text);
                if let Target::Module(inner) = target {
                    queue.push_back((*inner, format!("{path}::")));
                }
                paths.insert(*target, path);
            }
        }
        paths
    }
}
