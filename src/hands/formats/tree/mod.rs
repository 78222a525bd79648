//! JSON with comments, YAML, TOML, INI and XML as one kind of tree, in which each value knows its line.

mod xml;

use std::collections::HashMap;
use std::ops::Index;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use saphyr_parser::{Event, ScalarStyle};
use toml::de::{DeTable, DeValue};

use crate::common::ecosystem::Document;
use crate::hands::formats::FormatError;
use crate::hands::parsers::{YamlParser, parse_jsonc};

const MAX_DEPTH: usize = 128;
/// The most that YAML's anchors and aliases may copy, in bytes.
const MAX_COPIED: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// An offset on the line of its key, or of itself if it has none.
    pub at: usize,
    value: Value,
}

#[derive(Clone, Debug, Default)]
enum Value {
    #[default]
    Null,
    /// Numbers and truth values too, as they are written.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// What is not there is null. Of two equal keys, the last counts.
impl Index<&str> for Node {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        static NULL: Node = Node { at: 0, value: Value::Null };
        self.entries().rfind(|(name, _)| *name == key).map_or(&NULL, |(_, node)| node)
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Empty unless it is a scalar.
    pub fn text(&self) -> &str {
        if let Value::Text(text) = &self.value { text } else { "" }
    }

    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> + Clone {
        let entries = if let Value::Map(entries) = &self.value { &entries[..] } else { &[] };
        entries.iter().map(|(key, node)| (key.as_str(), node))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries().any(|(name, _)| name == key)
    }

    /// A list's items or a map's values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.entries().map(|(_, node)| node))
    }

    /// Itself and everything below it, in the order of the file.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children().flat_map(Self::all)).collect()
    }

    /// Every scalar in it.
    pub fn texts(&self) -> Vec<&str> {
        self.all().into_iter().map(Self::text).filter(|text| !text.is_empty()).collect()
    }

    /// Every scalar becomes a string.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(_) => self.entries().map(|(key, node)| (key, node.to_json())).collect(),
        }
    }

    fn weight(&self) -> usize {
        let keys: usize = self.entries().map(|(key, _)| key.len()).sum();
        size_of::<Self>() + self.text().len() + keys + self.children().map(Self::weight).sum::<usize>()
    }

    fn depth(&self) -> usize {
        1 + self.children().map(Self::depth).max().unwrap_or(0)
    }
}

impl Document {
    /// Reads the file in the format that its name tells, or else as JSON with comments.
    pub(in crate::hands) fn tree(&self) -> Result<Node, FormatError> {
        match self.path.rsplit_once('.').map_or("", |(_, ending)| ending) {
            "yml" | "yaml" => self.yaml_tree(),
            "toml" => self.toml_tree(),
            _ => self.json_tree(),
        }
    }

    pub(in crate::hands) fn toml(&self) -> Result<toml::Table, FormatError> {
        self.text.parse().map_err(|error| self.toml_fault(error))
    }

    fn toml_fault(&self, error: toml::de::Error) -> FormatError {
        FormatError::Toml {
            line: self.site_at(error.span().map_or(0, |span| span.start)).line,
            source: Box::new(error),
        }
    }

    pub(in crate::hands) fn json_tree(&self) -> Result<Node, FormatError> {
        fn convert(value: ast::Value, at: usize) -> Node {
            let entry = |entry: ast::ObjectProp| (entry.name.into_string(), convert(entry.value, entry.range.start));
            let item = |item: ast::Value| {
                let at = item.start();
                convert(item, at)
            };
            let value = match value {
                ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
                ast::Value::NumberLit(number) => Value::Text(number.value.into()),
                ast::Value::BooleanLit(truth) => Value::Text(truth.value.to_string()),
                ast::Value::Object(object) => Value::Map(object.properties.into_iter().map(entry).collect()),
                ast::Value::Array(array) => Value::List(array.elements.into_iter().map(item).collect()),
                ast::Value::NullKeyword(_) => Value::Null,
            };
            Node { at, value }
        }
        let parse = |text: &str| {
            let parsed = parse_jsonc(text);
            let located = |error: jsonc_parser::errors::ParseError| FormatError::Syntax {
                line: error.line_display(),
                reason: error.kind().to_string(),
            };
            Ok(parsed.map_err(located)?.value.map(|value| convert(value, 0)).unwrap_or_default())
        };
        parse(&self.text).or_else(|_: FormatError| parse(&without_surrogates(&self.text)))
    }

    pub(in crate::hands) fn toml_tree(&self) -> Result<Node, FormatError> {
        fn table(entries: &DeTable) -> Value {
            let mut entries: Vec<_> = entries
                .iter()
                .map(|(key, value)| (key.get_ref().to_string(), convert(value.get_ref(), key.span().start)))
                .collect();
            entries.sort_by_key(|(_, node)| node.at);
            Value::Map(entries)
        }
        fn convert(value: &DeValue, at: usize) -> Node {
            let value = match value {
                DeValue::String(text) => Value::Text(text.to_string()),
                DeValue::Integer(number) => Value::Text(number.to_string()),
                DeValue::Float(number) => Value::Text(number.to_string()),
                DeValue::Boolean(truth) => Value::Text(truth.to_string()),
                DeValue::Datetime(time) => Value::Text(time.to_string()),
                DeValue::Array(items) => {
                    Value::List(items.iter().map(|item| convert(item.get_ref(), item.span().start)).collect())
                }
                DeValue::Table(entries) => table(entries),
            };
            Node { at, value }
        }
        let parsed = DeTable::parse(&self.text).map_err(|error| self.toml_fault(error))?;
        Ok(Node { at: 0, value: table(parsed.get_ref()) })
    }

    /// Keys and values, whatever their section. An indented line goes on with the value before it.
    pub(in crate::hands) fn ini_tree(&self) -> Node {
        let mut entries: Vec<(String, Node)> = Vec::new();
        let bare = |text: &str| {
            let quoted = ['"', '\''].iter().find_map(|&quote| text.trim().strip_prefix(quote)?.strip_suffix(quote));
            quoted.unwrap_or(text.trim()).to_owned()
        };
        for (at, line) in self.lines().filter(|(_, line)| !line.trim_start().starts_with(['#', ';', '['])) {
            match (line.split_once('=').or(line.split_once(' ').filter(|(key, _)| !key.is_empty())), entries.last_mut())
            {
                (Some((key, value)), _) if !key.trim().contains([' ', '(']) => {
                    entries.push((bare(key), Node { at, value: Value::Text(bare(value)) }));
                }
                (_, Some((_, Node { value: Value::Text(text), .. })))
                    if line.starts_with([' ', '\t']) && !line.trim().is_empty() =>
                {
                    text.extend(["\n", line.trim()]);
                }
                _ => {}
            }
        }
        Node { at: 0, value: Value::Map(entries) }
    }

    /// The first document that holds anything.
    pub(in crate::hands) fn yaml_tree(&self) -> Result<Node, FormatError> {
        Ok(self.yaml_trees()?.into_iter().find(|node| !node.is_null()).unwrap_or_default())
    }

    pub(in crate::hands) fn yaml_trees(&self) -> Result<Vec<Node>, FormatError> {
        let starts: Vec<usize> = self.lines().map(|(start, _)| start).collect();
        let (mut documents, mut anchors, mut copied) = (Vec::new(), HashMap::<usize, Node>::new(), 0);
        // Each open collection: its offset, its anchor, whether it is a map, and its keys and values.
        let mut open: Vec<(usize, usize, bool, Vec<Node>)> = Vec::new();
        for event in YamlParser::new_from_str(&self.text) {
            let (event, span) = event.map_err(|error| FormatError::Syntax {
                line: error.marker().line(),
                reason: error.info().to_string(),
            })?;
            let at = starts.get(span.start.line().saturating_sub(1)).copied().unwrap_or(self.text.len());
            let is_map = matches!(event, Event::MappingStart(..));
            let (node, anchor) = match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => {
                    (Node { at, value: Value::Null }, anchor)
                }
                Event::Scalar(text, _, anchor, _) => (Node { at, value: Value::Text(text.into_owned()) }, anchor),
                Event::Alias(anchor) => {
                    let node = anchors.get(&anchor).cloned().unwrap_or_default();
                    copied += if open.len() + node.depth() > MAX_DEPTH { MAX_COPIED } else { node.weight() };
                    (node, 0)
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    open.push((at, anchor, is_map, Vec::new()));
                    if open.len() > MAX_DEPTH {
                        return Err(FormatError::invalid("it is nested too deeply"));
                    }
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let (at, anchor, is_map, nodes) = open.pop().unwrap_or_default();
                    (Node { at, value: if is_map { paired(nodes) } else { Value::List(nodes) } }, anchor)
                }
                _ => continue,
            };
            if anchor != 0 {
                copied += node.weight();
                anchors.insert(anchor, node.clone());
            }
            if copied >= MAX_COPIED {
                return Err(FormatError::invalid("its aliases expand too far"));
            }
            open.last_mut().map_or(&mut documents, |(.., nodes)| nodes).push(node);
        }
        Ok(documents)
    }
}

/// A YAML map from its keys and values in turn. What `<<` merges in comes first, so that own keys win.
fn paired(nodes: Vec<Node>) -> Value {
    let (mut merged, mut own, mut nodes) = (Vec::new(), Vec::new(), nodes.into_iter());
    while let Some((key, node)) = nodes.next().zip(nodes.next()) {
        match (key.text(), node.value) {
            ("<<", Value::Map(entries)) => merged.extend(entries),
            (name, value) => own.push((name.to_owned(), Node { at: key.at, value })),
        }
    }
    merged.append(&mut own);
    Value::Map(merged)
}

/// JavaScript takes half a surrogate pair in a string, and Rust's parsers do not. Offsets stay as they are.
pub(super) fn without_surrogates(json: &str) -> String {
    let halves = crate::common::ecosystem::pattern(r"\\\\|\\u[dD][89a-fA-F][0-9a-fA-F]{2}");
    halves.replace_all(json, |found: &regex::Captures| if &found[0] == r"\\" { r"\\" } else { r"\ufffd" }).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_values_with_their_lines() {
        let files = [
            ("a.json", "// note\r\n{ /* é */ \"a\": {\r\n\"b\": [\"x\", 2,], \"c\": \"\\ud800\" }, }"),
            ("a.yml", "# é\r\na:\r\n  b: [x, 2]\r\n"),
            ("a.toml", "# é\r\n[a]\r\nb = ['x', 2]\r\n"),
        ];
        for (path, text) in files {
            let file = Document::sample(path, text);
            let tree = file.tree().unwrap();
            assert_eq!((tree["a"]["b"].texts(), file.site_at(tree["a"]["b"].at).line), (vec!["x", "2"], 3), "{path}");
            assert!(tree["a"]["absent"]["deeper"].is_null());
        }
    }

    #[test]
    fn an_ini_value_goes_on_only_over_lines_that_hold_something() {
        let tree = Document::sample(".npmrc", "[a]\none = 'x'\n  \ntwo=a\n  b()\nthree \"y\"\n; four=z").ini_tree();
        assert_eq!(tree.texts(), ["x", "a\nb()", "y"]);
    }

    #[test]
    fn aliases_are_followed_and_bombs_are_refused() {
        let read = |text: &str| Document::sample("a.yml", text).tree();
        assert_eq!(read("a: &x {k: 1, l: 2}\nb: {k: 3, <<: *x}").unwrap()["b"].texts(), ["1", "2", "3"]);
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let bomb = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
        assert_eq!(read(&bomb).unwrap_err().to_string(), "its aliases expand too far");
        assert!(read(&"[".repeat(10_000)).is_err());
        assert!(Document::sample("a.json", &"[".repeat(10_000)).tree().is_err());
    }
}
