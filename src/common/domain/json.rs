//! JSON that stays inert when it is printed to a terminal or a CI log.

use std::fmt::Write;

use super::untrusted::is_deceptive;

/// Escapes what JSON allows in strings but a terminal or GitHub's runner would obey. The value is unchanged.
pub fn inert_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        // The encoder has escaped line breaks in strings, so any that remain are layout.
        if is_deceptive(c) && c != '\n' {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
    out.replace("##[", "##\\u005b")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_survives_and_the_markers_do_not() {
        let value = serde_json::json!({ "a": ["##[error]x\n\u{9b}\u{202e}\u{e0041}\x7f é"] });
        let text = inert_json(&serde_json::to_string_pretty(&value).unwrap());
        assert!(!text.contains("##[") && !text.chars().any(|c| is_deceptive(c) && c != '\n'));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }
}
