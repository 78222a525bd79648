//! The value of a string, a here-document or a command in backticks.

use super::parts_of;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::strings::unescaped;
use crate::hands::scan::flow::value::Value;

/// The name of the function that backticks call.
const BACKTICKS: &str = "<backticks>";

impl Walker<'_> {
    pub(super) fn interpolated(&mut self, node: &Node) -> Value {
        let (mut parts, mut literal) = (Vec::new(), String::new());
        let mut last_row = node.start_pos().line();
        for child in parts_of(node) {
            // PHP's grammar leaves the line ends of a here-document out.
            if child.start_pos().line() > last_row && (!literal.is_empty() || !parts.is_empty()) {
                literal.push('\n');
            }
            last_row = child.end_pos().line();
            match &*child.kind() {
                "heredoc_end" => {}
                "escape_sequence" => literal.push_str(&escaped(&child.text())),
                "string_content"
                | "string_fragment"
                | "multiline_string_fragment"
                | "heredoc_content"
                | "nowdoc_string" => literal.push_str(&child.text()),
                _ => {
                    if !literal.is_empty() {
                        parts.push(Value::constant(&std::mem::take(&mut literal)));
                    }
                    parts.push(self.evaluate(&child));
                }
            }
        }
        if !literal.is_empty() {
            parts.push(Value::constant(&literal));
        }
        let mut text = Value::joined(&parts, "");
        // Input may be a table, which a query builder quotes. In a string, even by itself, it is a text.
        if text.taints.input.dangers.any() {
            text.text = Some(text.word());
        }
        self.note_credential(&text, node.range().start);
        // Code on a command line may have had an unknown value pasted into it.
        let is_pasted = self.analysis.is_following && self.analysis.nesting > 0;
        if is_pasted {
            Value { taints: text.taints | Value::with_unknown_parts(&node.text()).taints, ..text }
        } else {
            text
        }
    }

    pub(super) fn backticks(&mut self, node: &Node) -> Value {
        let line = self.interpolated(node);
        self.call_builtin(node, BACKTICKS, line)
    }
}

/// Beside the escapes that all languages share, these have octal ones.
fn escaped(sequence: &str) -> String {
    let code = sequence.get(1..).and_then(|digits| u8::from_str_radix(digits, 8).ok());
    match (code, sequence) {
        (Some(code), _) => char::from(code).into(),
        (None, "\\$" | "\\#" | "\\`") => sequence[1..].into(),
        (None, _) => unescaped(sequence),
    }
}
