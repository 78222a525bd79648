//! Finds the literal arguments with which a package's README, examples and tests call its functions.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use walkdir::{DirEntry, WalkDir};

use super::arguments::{MAX_NUMBER, passable};
use super::tokens::{Token, tokens};
use super::turn::WORD;
use crate::hands::files;

const FOLDERS: [&str; 8] = ["example", "examples", "test", "tests", "__tests__", "doc", "docs", "_examples"];
const ENDINGS: [&str; 9] = [".md", ".rst", ".js", ".cjs", ".mjs", ".ts", ".py", ".rs", ".go"];
const MAX_VISITED: usize = 512;
const MAX_FILES: usize = 24;
const MAX_FILE_BYTES: u64 = 32 << 10;
const MAX_CALLS_READ: usize = 2048;
const MAX_CALL_BYTES: usize = 512;
const MAX_NESTING: usize = 4;
const MAX_LISTS: usize = 4;

/// Lists of arguments, by the name that was called. Keyword arguments are one object.
pub type Examples = BTreeMap<String, Vec<Vec<Value>>>;

static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z_$][0-9A-Za-z_$]*\(").expect("a valid pattern"));

pub fn read(folder: &Path) -> Examples {
    let (mut examples, mut calls_left) = (Examples::new(), MAX_CALLS_READ);
    for file in example_files(folder) {
        let bytes = files::head(&file, MAX_FILE_BYTES).unwrap_or_default();
        collect(&String::from_utf8_lossy(&bytes), &mut examples, &mut calls_left);
    }
    examples
}

/// The README comes first.
fn example_files(folder: &Path) -> Vec<PathBuf> {
    let name = |entry: &DirEntry| entry.file_name().to_string_lossy().to_lowercase();
    let is_searched =
        |entry: &DirEntry| entry.depth() != 1 || !entry.file_type().is_dir() || FOLDERS.contains(&&*name(entry));
    let walk = WalkDir::new(folder).max_depth(3).sort_by_key(|entry| entry.file_type().is_dir());
    let (mut readmes, mut others) = (Vec::new(), Vec::new());
    for entry in walk.into_iter().filter_entry(is_searched).flatten().take(MAX_VISITED) {
        let name = name(&entry);
        let is_example = entry.depth() > 1 || name.contains("test") || name.contains("example");
        if name.starts_with("readme") || name == "metadata" {
            readmes.push(entry.into_path());
        } else if is_example && ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            others.push(entry.into_path());
        }
    }
    others.sort();
    readmes.into_iter().chain(others).take(MAX_FILES).collect()
}

fn collect(text: &str, examples: &mut Examples, calls_left: &mut usize) {
    for call in CALL.find_iter(text).take(*calls_left) {
        *calls_left -= 1;
        let name = call.as_str().trim_end_matches('(');
        if examples.get(name).is_some_and(|lists| lists.len() >= MAX_LISTS) {
            continue;
        }
        let rest = &text[call.end()..text.floor_char_boundary(call.end() + MAX_CALL_BYTES)];
        let mut reader = Reader { tokens: tokens(rest).peekable(), has_literal: false };
        let Items { mut listed, named } = reader.items(0);
        if !named.is_empty() {
            listed.push(named.into());
        }
        if reader.has_literal {
            let lists = examples.entry(name.to_owned()).or_default();
            if !lists.contains(&listed) {
                lists.push(listed);
            }
        }
    }
}

struct Reader<I: Iterator> {
    tokens: Peekable<I>,
    has_literal: bool,
}

#[derive(Default)]
struct Items {
    listed: Vec<Value>,
    named: Map<String, Value>,
}

impl<'a, I: Iterator<Item = Token<'a>>> Reader<I> {
    /// Reads up to the closing bracket. An item is its first literal, or else the random word.
    fn items(&mut self, nesting: usize) -> Items {
        let mut items = Items::default();
        let (mut key, mut value, mut is_empty) = (None, None, true);
        loop {
            let token = self.tokens.next().unwrap_or(Token::Sign(")"));
            let is_key = is_empty && matches!(self.tokens.peek(), Some(Token::Sign(":" | "=")));
            match token {
                Token::Sign(sign @ ("," | ")" | "]" | "}")) => {
                    let item = value.take().unwrap_or_else(|| WORD.as_str().into());
                    match key.take() {
                        Some(key) => drop(items.named.insert(key, item)),
                        None if is_empty => {}
                        None => items.listed.push(item),
                    }
                    if sign != "," {
                        return items;
                    }
                    is_empty = true;
                    continue;
                }
                Token::Name(name) | Token::Text(name) if is_key => key = passable(name),
                Token::Sign(bracket @ ("(" | "[" | "{")) if nesting < MAX_NESTING => {
                    let inner = self.items(nesting + 1);
                    value = value.or(inner.into_value(bracket));
                }
                _ => value = value.or(self.literal(token)),
            }
            is_empty = false;
        }
    }

    fn literal(&mut self, token: Token) -> Option<Value> {
        let value = match token {
            Token::Text(text) => passable(text)?.into(),
            Token::Number(number) if number <= MAX_NUMBER => number.into(),
            Token::Name("true" | "True") => true.into(),
            Token::Name("false" | "False") => false.into(),
            _ => return None,
        };
        self.has_literal = true;
        Some(value)
    }
}

impl Items {
    fn into_value(self, bracket: &str) -> Option<Value> {
        if !self.named.is_empty() {
            Some(self.named.into())
        } else if bracket == "(" {
            // Such as `String::from("a")`.
            self.listed.into_iter().next()
        } else if self.listed.is_empty() {
            None
        } else {
            Some(self.listed.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(text: &str) -> Value {
        let mut examples = Examples::new();
        collect(text, &mut examples, &mut 99);
        serde_json::from_str(&json!(examples).to_string().replace(&*WORD, "ARG")).unwrap()
    }

    #[test]
    fn literals_keep_their_place_and_their_shape() {
        assert_eq!(
            found("It's easy: pay(user, { kind: 'card', tags: ['a'] }, 12); save(to=\"a.test\"); idle(x)"),
            json!({ "pay": [["ARG", { "kind": "card", "tags": ["a"] }, 12]], "save": [[{ "to": "ARG.test" }]] })
        );
    }

    #[test]
    fn fuzz_examples() {
        let seeds = ["pay(user, { kind: 'card', tags: [`a`, 0x1f] }, to=\"a.test\", true) // b(1)"];
        crate::fuzz::run("examples", seeds, |bytes| found(&String::from_utf8_lossy(bytes)) != json!({}));
    }

    #[test]
    fn endless_brackets_and_cut_letters_are_read_to_their_end() {
        assert_eq!(found(&format!("a({}", "[é".repeat(9999))).as_object().unwrap().len(), 0);
    }
}
