//! Ways of decoding that have a shape and no name. They are ast-grep patterns.

use std::sync::OnceLock;

use ast_grep_core::matcher::MatcherExt;
use ast_grep_core::{Matcher, Pattern};

use super::code::Walker;
use super::{Node, grammar};
use crate::common::rules::language::{Language, Role};

const LANGUAGES: usize = Language::Shell as usize + 1;

/// A pattern, with the kind of node that it can match.
type Shape = (Option<usize>, Pattern);

impl Walker<'_> {
    /// Whether a node has the shape of one of the language's ast-grep patterns for decoding.
    pub fn matches_decoding_pattern(&mut self, node: &Node) -> bool {
        let kind = Some(usize::from(node.kind_id()));
        let mut candidates = decoding_patterns(self.language).iter().filter(|(wanted, _)| *wanted == kind);
        let Some(found) = candidates.find_map(|(_, pattern)| pattern.match_node(node.clone())) else { return false };
        // A chain of such calls must not be evaluated once more for each link.
        let is_constant = |text: &Node| {
            (text.kind() == "identifier" || text.kind().contains("string")) && self.evaluate(text).is_constant()
        };
        found.get_env().get_match("TEXT").is_none_or(is_constant)
    }
}

fn decoding_patterns(language: Language) -> &'static [Shape] {
    static COMPILED: [OnceLock<Vec<Shape>>; LANGUAGES] = [const { OnceLock::new() }; LANGUAGES];
    let compile = |(source, _): &(String, String)| {
        let pattern = Pattern::new(source, grammar(language));
        (pattern.potential_kinds().and_then(|kinds| kinds.iter().next()), pattern)
    };
    let groups = || language.vocabulary().groups().iter().filter(|group| group.role == Role::Decode);
    COMPILED[language as usize].get_or_init(|| groups().flat_map(|group| &group.patterns).map(compile).collect())
}
