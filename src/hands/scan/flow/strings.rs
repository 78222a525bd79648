//! The value of a string literal.

use super::Node;
use super::code::Walker;
use super::taints::Taints;
use super::value::Value;
use crate::common::rules::language::Language;

const MAX_HOLES: usize = 16;
const MAX_FILLED_HOLES: usize = 1024;

impl Walker<'_> {
    pub fn string(&mut self, node: &Node) -> Value {
        let mut parts = Vec::new();
        for child in node.named_children() {
            match &*child.kind() {
                "string_start" | "string_end" => {}
                "template_substitution" | "interpolation" => parts.extend(self.each(&child).into_iter().take(1)),
                _ => match parts.last_mut() {
                    Some(last @ Value { origin: usize::MAX, .. }) if last.word().len() < 4096 => {
                        *last = literal(&format!("{}{}", last.word(), unescaped(&child.text())));
                    }
                    _ => parts.push(literal(&unescaped(&child.text()))),
                },
            }
        }
        let mut text = Value::joined(&parts, "");
        // Rust's format strings name variables.
        if self.language == Language::Rust && self.analysis.is_following {
            return self.with_named_holes_filled(text);
        } else if self.language == Language::Rust {
            let (word, mut named) = (text.word(), Taints::default());
            let names = word.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
            names.take(MAX_HOLES).filter(|name| !name.is_empty()).for_each(|name| named |= self.look_up(name).taints);
            text.taints |= named;
        }
        text
    }

    /// A format string with the value of each variable that it names in that variable's place.
    fn with_named_holes_filled(&mut self, form: Value) -> Value {
        let text = form.word();
        let mut pieces = text.splitn(MAX_FILLED_HOLES, '{');
        let mut parts = vec![Value::constant(pieces.next().unwrap_or_default())];
        for piece in pieces {
            let (hole, rest) = piece.split_once('}').unwrap_or_default();
            let name = hole.split(':').next().unwrap_or_default();
            if name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                parts.extend([self.resolved(self.look_up(name), false), Value::constant(rest)]);
            } else {
                parts.push(Value::constant(&format!("{{{piece}")));
            }
        }
        if parts.len() == 1 { form } else { Value::joined(&parts, "") }
    }
}

/// A piece of a string, which the next piece may go on.
fn literal(text: &str) -> Value {
    Value { origin: usize::MAX, ..Value::constant(text) }
}

/// Reads the escapes that all these languages share.
pub fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    while let Some(piece) = pieces.next() {
        let digits = match piece.chars().next() {
            Some('x') => 2,
            Some('u') => 4,
            _ => 0,
        };
        let coded = piece.get(1..=digits).and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
        match (coded, piece.chars().next()) {
            (Some(character), _) => plain.extend([character].into_iter().chain(piece[digits + 1..].chars())),
            (_, Some('n')) => plain.extend(["\n", &piece[1..]]),
            (_, Some('t')) => plain.extend(["\t", &piece[1..]]),
            (_, Some('r')) => plain.extend(["\r", &piece[1..]]),
            (_, Some('"' | '\'')) => plain.push_str(piece),
            (_, Some(_)) => plain.extend(["\\", piece]),
            (_, None) => plain.extend(["\\", pieces.next().unwrap_or_default()]),
        }
    }
    plain
}
