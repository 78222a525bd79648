//! Text that the reviewed code wrote or could have shaped.

use std::fmt::{
    Write, {self},
};

use serde::{Deserialize, Serialize};

use super::redact;

/// The longest foreign text that is kept, in bytes.
const MAX_BYTES: usize = 4096;

/// Foreign text. It has no `Display`, and its `Debug` shows only a length, so it cannot slip into
/// a message, a log line or a command by accident.
///
/// ```compile_fail
/// fn log(text: &fumehood::Untrusted) -> String {
///     format!("{text}")
/// }
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(description = "Text that the reviewed code wrote or could have shaped."))]
pub struct Untrusted(String);

impl Untrusted {
    /// Wraps foreign text, redacting the credentials that it recognises and cutting it at 4 KiB.
    pub(crate) fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::verbatim(redact(&text[..text.floor_char_boundary(2 * MAX_BYTES)]).into_owned())
    }

    /// Only cuts. It is for text that has been redacted, and for digests, which can look like secrets.
    pub(crate) fn verbatim(text: String) -> Self {
        Self(text).cut(MAX_BYTES)
    }

    pub(crate) fn trimmed(&self) -> Self {
        Self::new(self.0.trim())
    }

    /// One line that is safe for a terminal or a CI log: controls, invisible characters and
    /// workflow-command markers are shown as escapes.
    pub fn printable(&self) -> String {
        printable(&self.0)
    }

    /// As [`Self::printable`], for a line of code, whose indentation stays as it is.
    pub(crate) fn printable_with_tabs(&self) -> String {
        self.0.split('\t').map(printable).collect::<Vec<_>>().join("\t")
    }

    pub(crate) fn cut(mut self, bytes: usize) -> Self {
        self.0.truncate(self.0.floor_char_boundary(bytes));
        self
    }

    /// The text as it came, for matching or for an encoder that escapes it. Never print it, and
    /// never hand it to a model that has tools.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Adds a last line, making room for it at the start.
    pub(crate) fn with_line(self, line: &str) -> Self {
        if self.0.ends_with(line) {
            self
        } else {
            Self::tail(format!("{}\n{line}", self.0.trim_end()).trim_start_matches('\n'))
        }
    }

    /// Wraps the end of foreign text, where a failed command gives its reason.
    pub(crate) fn tail(text: &str) -> Self {
        let text = redact(text);
        Self(text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..].to_owned())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A stored report opens as it was written.
impl<'de> Deserialize<'de> for Untrusted {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(Self::verbatim)
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Untrusted({} bytes)", self.0.len())
    }
}

/// Whether a character can hide text, reorder it or drive a terminal.
pub fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{feff}')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// Makes any text one inert line. GitHub's runner obeys `##[` anywhere in a line and `::` at its start.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_deceptive(c) {
            let _ = write!(line, "{}", c.escape_default());
        } else {
            line.push(c);
        }
    }
    let line = line.replace("##[", "##\\[");
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1) } else { line }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn debug_hides_the_text() {
        assert_eq!(format!("{:?}", Untrusted::new("obey")), "Untrusted(4 bytes)");
    }

    #[test]
    fn long_text_is_cut_between_characters_also_when_parsed() {
        let parsed: Untrusted = serde_json::from_value("€".repeat(5000).into()).unwrap();
        assert_eq!(parsed.expose().len(), 4095);
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        assert_eq!(printable("std::fs café 日本"), "std::fs café 日本");
    }

    #[test]
    fn no_mix_of_markers_survives() {
        let parts = ["#", "##", "[", ":", "::", " ", "\n", "\r", "\x1b", "\u{9b}", "\u{202e}", "\u{e0041}", "a"];
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let text: String = (0..8).map(|_| parts[rng.random_range(0..parts.len())]).collect();
            let line = printable(&text);
            assert!(!line.contains("##[") && !line.trim_start().starts_with("::"), "{line}");
            assert!(!line.chars().any(is_deceptive), "{line}");
        }
    }
}
