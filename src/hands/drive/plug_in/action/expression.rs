//! Works out the `${{ }}` expressions in an Action's defaults and steps. What is not understood gives an empty text.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::common::ecosystem::pattern;
use crate::hands::scan::EXPRESSION;

const MAX_DEPTH: usize = 16;
const MAX_ARGUMENTS: usize = 16;
/// `format` can double a text with each call.
const MAX_BYTES: usize = 256 << 10;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"'(?:[^']|'')*'|[0-9]+(?:\.[0-9]+)?|[\w-]+|&&|\|\||[=!<>]=|\S"));

struct Reader<'a, I: Iterator<Item = &'a str>> {
    tokens: Peekable<I>,
    contexts: &'a Value,
    depth: usize,
}

/// A text with the value of each expression in its place. `contexts` has `github`, `inputs` and the like.
pub fn filled(text: &str, contexts: &Value) -> String {
    filled_or(text, contexts, "")
}

/// Whether a step's `if` holds.
pub fn holds(condition: &str, contexts: &Value) -> bool {
    let braced = if condition.contains("${{") { condition.to_owned() } else { format!("${{{{ {condition} }}}}") };
    condition.is_empty() || !["", "false", "0"].contains(&filled(&braced, contexts).trim())
}

/// As [`filled`], with `otherwise` in the place of each empty value.
pub fn filled_or(text: &str, contexts: &Value, otherwise: &str) -> String {
    let mut room = MAX_BYTES;
    let value = |found: &regex::Captures| {
        let inside = &found[0]["${{".len()..found[0].len() - "}}".len()];
        let tokens = TOKEN.find_iter(inside).map(|token| token.as_str()).peekable();
        let text = as_text(&Reader { tokens, contexts, depth: 0 }.either());
        room = room.saturating_sub(text.len());
        if room == 0 || text.is_empty() { otherwise.to_owned() } else { text }
    };
    EXPRESSION.replace_all(text, value).into_owned()
}

impl<'a, I: Iterator<Item = &'a str>> Reader<'a, I> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if(|next| *next == token).is_some()
    }

    fn either(&mut self) -> Value {
        let mut value = self.both();
        while self.takes("||") {
            let other = self.both();
            value = if is_true(&value) { value } else { other };
        }
        value
    }

    fn both(&mut self) -> Value {
        let mut value = self.comparison();
        while self.takes("&&") {
            let other = self.comparison();
            value = if is_true(&value) { other } else { value };
        }
        value
    }

    fn comparison(&mut self) -> Value {
        let value = self.operand();
        let Some(sign) = self.tokens.next_if(|next| ["==", "!=", "<", ">", "<=", ">="].contains(next)) else {
            return value;
        };
        let is_equal = as_text(&value).eq_ignore_ascii_case(&as_text(&self.operand()));
        (if sign == "!=" { !is_equal } else { is_equal && sign.ends_with('=') }).into()
    }

    fn operand(&mut self) -> Value {
        self.depth += 1;
        let mut value = match self.tokens.next().filter(|_| self.depth < MAX_DEPTH) {
            None | Some("null") => Value::Null,
            Some("!") => (!is_true(&self.operand())).into(),
            Some("(") => self.list().pop().unwrap_or_default(),
            Some(text) if text.len() > 1 && text.starts_with('\'') => text[1..text.len() - 1].replace("''", "'").into(),
            Some(name) if self.takes("(") => call(&name.to_ascii_lowercase(), &self.list()),
            Some(word) => serde_json::from_str(word).unwrap_or_else(|_| member(self.contexts, word)),
        };
        while let Some(mark) = self.tokens.next_if(|next| [".", "["].contains(next)) {
            let key =
                if mark == "." { self.tokens.next().unwrap_or_default().to_owned() } else { as_text(&self.either()) };
            self.takes("]");
            value = member(&value, &key);
        }
        self.depth -= 1;
        value
    }

    /// The values up to a closing bracket.
    fn list(&mut self) -> Vec<Value> {
        let mut values = Vec::new();
        while !self.takes(")") && self.tokens.peek().is_some() {
            let value = self.either();
            if values.len() < MAX_ARGUMENTS {
                values.push(value);
            }
            self.takes(",");
        }
        values
    }
}

fn call(function: &str, arguments: &[Value]) -> Value {
    let text = |at: usize| arguments.get(at).map(as_text).unwrap_or_default();
    let (first, second) = (text(0).to_lowercase(), text(1).to_lowercase());
    match function {
        "format" => formatted(arguments).into(),
        // Each level of this doubles the escapes.
        "tojson" if first.len() < MAX_BYTES => arguments.first().unwrap_or(&Value::Null).to_string().into(),
        "fromjson" => serde_json::from_str(&text(0)).unwrap_or_default(),
        "contains" => first.contains(&second).into(),
        "startswith" => first.starts_with(&second).into(),
        "endswith" => first.ends_with(&second).into(),
        "join" => text(0).into(),
        "always" | "success" => true.into(),
        _ => Value::Null,
    }
}

fn formatted(arguments: &[Value]) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([0-9]{1,3})\}"));
    let (texts, mut room) = (Vec::from_iter(arguments.iter().map(as_text)), MAX_BYTES);
    let filling = |found: &regex::Captures| {
        let text = found[1].parse().ok().and_then(|at: usize| texts.get(at + 1)).map_or("", String::as_str);
        room = room.saturating_sub(text.len());
        if room == 0 { "" } else { text }
    };
    PLACE.replace_all(texts.first().map_or("", String::as_str), filling).into_owned()
}

/// Keys are compared without regard to case.
fn member(value: &Value, key: &str) -> Value {
    let entry = value.as_object().and_then(|entries| entries.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)));
    entry.map(|(_, inner)| inner).or_else(|| value.get(key.parse::<usize>().ok()?)).cloned().unwrap_or_default()
}

fn is_true(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == 0 || *value == "")
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_usual_forms_get_their_values() {
        let contexts = json!({ "github": { "token": "T", "server_url": "a" }, "inputs": { "dry-run": "" } });
        let cases = [
            ("${{ github.server_url == 'A' && GitHub['token'] || '' }}", "T"),
            ("a ${{ inputs.dry-run || 'it''s }}' }} ${{ !inputs.absent }}", "a it's }} true"),
            ("${{ format('{1}-{0}', 1.5, (github.token)) }}", "T-1.5"),
            ("${{ fromJSON('[7]')[0] }}${{ hashFiles('a') }}${{ toJSON(inputs) }}", r#"7{"dry-run":""}"#),
        ];
        for (text, value) in cases {
            assert_eq!(filled(text, &contexts), value);
        }
    }

    #[test]
    fn fuzz_action_expressions() {
        let seeds = [
            "${{ format('{0}{0}', a.b['c']) || !(1 < 2) && toJSON(a) }}".to_owned(),
            format!("${{{{ {} }}}}", "(a[".repeat(900)),
        ];
        crate::fuzz::run("action_expressions", seeds, |input| {
            let text = String::from_utf8_lossy(input);
            let value = filled(&text, &json!({ "a": { "b": { "c": "d" } } }));
            assert!(value.len() <= text.len() + MAX_BYTES);
            value != text
        });
    }
}
