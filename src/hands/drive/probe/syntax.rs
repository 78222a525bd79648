//! Parses the source files of a compiled package, within one allowance for the package.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use ast_grep_core::tree_sitter::LanguageExt;
use tree_sitter::{Node, ParseOptions, ParseState, Tree};

use crate::hands::files;
use crate::hands::parsers::{SupportLang, SyntaxParser};

/// A tree takes up to a hundred times its text.
const MAX_FILE_BYTES: u64 = 512 << 10;
const MAX_PACKAGE_BYTES: usize = 3 << 20;
const PACKAGE_TIME: Duration = Duration::from_secs(5);

pub struct SourceReader {
    language: SupportLang,
    bytes_left: usize,
    deadline: Instant,
    /// Something was not read.
    pub is_partial: bool,
}

pub struct Parsed {
    text: String,
    tree: Tree,
}

/// A node together with the text that it is in.
#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    node: Node<'a>,
    source: &'a str,
}

impl SourceReader {
    pub fn new(language: SupportLang) -> Self {
        Self { language, bytes_left: MAX_PACKAGE_BYTES, deadline: Instant::now() + PACKAGE_TIME, is_partial: false }
    }

    pub fn file(&mut self, path: &Path) -> Option<Parsed> {
        if self.bytes_left == 0 {
            self.is_partial = true;
            return None;
        }
        let bytes = files::head(path, MAX_FILE_BYTES).ok()?;
        self.is_partial |= bytes.len() as u64 == MAX_FILE_BYTES;
        self.parse(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn parse(&mut self, text: String) -> Option<Parsed> {
        // An empty text counts too, or a file that includes itself would be read without end.
        self.bytes_left = self.bytes_left.saturating_sub(text.len() + 256);
        let tree = if self.bytes_left > 0 && Instant::now() < self.deadline { self.tree(&text) } else { None };
        self.is_partial |= tree.is_none();
        Some(Parsed { tree: tree?, text })
    }

    fn tree(&self, text: &str) -> Option<Tree> {
        let mut parser = SyntaxParser::new();
        parser.set_language(&self.language.get_ts_language()).ok()?;
        let mut in_time = |_: &ParseState| {
            if Instant::now() < self.deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
    }
}

impl Parsed {
    pub fn root(&self) -> Syntax<'_> {
        Syntax { node: self.tree.root_node(), source: &self.text }
    }
}

impl<'a> Syntax<'a> {
    pub fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub fn text(self) -> &'a str {
        self.source.get(self.node.byte_range()).unwrap_or_default()
    }

    pub fn field(self, name: &str) -> Option<Self> {
        Some(Self { node: self.node.child_by_field_name(name)?, ..self })
    }

    /// Empty if it has no such field.
    pub fn field_text(self, name: &str) -> &'a str {
        self.field(name).map_or("", Self::text)
    }

    /// Without punctuation and comments.
    pub fn children(self) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let named = self.node.named_children(&mut cursor).filter(|node| !node.kind().ends_with("comment"));
        named.map(|node| Self { node, ..self }).collect()
    }

    /// The children of a field.
    pub fn list(self, field: &str) -> Vec<Self> {
        self.field(field).map(Self::children).unwrap_or_default()
    }

    pub fn child(self, kind: &str) -> Option<Self> {
        self.children().into_iter().find(|child| child.kind() == kind)
    }
}

/// Whether a foreign name can stand in generated code as one identifier.
pub fn is_identifier(name: &str) -> bool {
    let name = name.strip_prefix("r#").unwrap_or(name);
    (1..=128).contains(&name.len()) && name != "_" && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
