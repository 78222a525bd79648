//! A text file of the target, and the way to point at one of its lines.

use std::borrow::Cow;

use crate::common::domain::{Site, TreePath, Untrusted, redact};

const SNIPPET_CHARACTERS: usize = 200;
/// Enough for a secret that starts in a snippet.
const REDACTED_BYTES: usize = 1200;
/// How many UTF-16 units GitHub's line hash covers.
const HASHED_UNITS: usize = 100;

#[derive(Clone, Debug)]
pub struct Document {
    /// Relative to the target's top, as the text of a [`TreePath`].
    pub path: String,
    pub text: String,
}

impl Document {
    /// The line that holds a byte offset.
    pub fn site_at(&self, offset: usize) -> Site {
        let started = (1..).zip(self.lines()).take_while(|(_, (start, _))| *start <= offset).last();
        started.map_or_else(|| self.site(1, 0), |(line, (start, _))| self.site(line, start))
    }

    /// [`Self::site_at`] for many offsets.
    pub fn locator(&self) -> impl Fn(usize) -> Site {
        let starts: Vec<usize> = self.lines().map(|(start, _)| start).collect();
        move |offset| {
            let line = starts.partition_point(|&start| start <= offset).max(1);
            self.site(u32::try_from(line).unwrap_or(u32::MAX), starts.get(line - 1).copied().unwrap_or(0))
        }
    }

    fn site(&self, line: u32, start: usize) -> Site {
        let rest = &self.text[start..];
        // The hash goes on into the next lines.
        let head = &rest[..rest.floor_char_boundary(REDACTED_BYTES)];
        let reach = head.find('\n').map_or(head.len(), |end| end + 2 * HASHED_UNITS);
        let rest = match redact(&head[..head.floor_char_boundary(reach)]) {
            Cow::Borrowed(_) => rest.into(),
            redacted => redacted,
        };
        let snippet: String = rest.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(SNIPPET_CHARACTERS).collect();
        let file = TreePath::new(&*self.path);
        Site {
            path: file.shown(),
            file,
            line,
            snippet: Untrusted::verbatim(snippet),
            line_hash: Untrusted::verbatim(format!("{:x}", line_hash(&rest))),
        }
    }

    /// The text from an offset on, if the line's snippet ends before it, as in minified code.
    pub fn beyond_snippet(&self, offset: usize) -> Option<String> {
        let (before, rest) = self.text.split_at_checked(offset)?;
        let column = before.len() - before.rfind(['\r', '\n']).map_or(0, |end| end + 1);
        let rest = redact(&rest[..rest.floor_char_boundary(REDACTED_BYTES)]);
        let line = rest.trim_start().lines().next()?;
        (column > SNIPPET_CHARACTERS / 2).then(|| line.chars().take(SNIPPET_CHARACTERS).collect())
    }

    /// Each line with its offset. A line ends with CRLF, LF or a lone CR.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let pieces = self
            .text
            .split_inclusive(['\r', '\n'])
            .scan(0, |next, piece| Some((std::mem::replace(next, *next + piece.len()), piece)));
        let ends_crlf = |(offset, piece): &(usize, &str)| *piece == "\n" && self.text[..*offset].ends_with('\r');
        pieces
            .filter(move |piece| !ends_crlf(piece))
            .map(|(offset, piece)| (offset, piece.trim_end_matches(['\r', '\n'])))
    }
}

/// The hash in GitHub's `primaryLocationLineHash`, of the text from a line's start to the file's end.
fn line_hash(rest: &str) -> u64 {
    let mut after_return = false;
    let units = rest.encode_utf16().filter_map(|unit| {
        let skipped = matches!(unit, 0x20 | 0x09) || (after_return && unit == 0x0a);
        after_return = unit == 0x0d;
        (!skipped).then_some(if after_return { 0x0a } else { unit })
    });
    let padded = units.chain([u16::MAX]).chain(std::iter::repeat(0)).take(HASHED_UNITS);
    padded.fold(0, |hash: u64, unit| hash.wrapping_mul(37).wrapping_add(unit.into()))
}

#[cfg(test)]
impl Document {
    pub fn sample(path: &str, text: &str) -> Self {
        Self { path: path.into(), text: text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(text: &str) -> Vec<String> {
        let document = Document::sample("a", text);
        document.lines().map(|(offset, _)| document.site_at(offset).line_hash.expose().to_owned()).collect()
    }

    #[test]
    fn line_hashes_equal_githubs() {
        assert_eq!(Document::sample("a", "").site_at(0).line_hash.expose(), "c129715d7a2bc9a3");
        let expected = ["271789c17abda88f", "54703d4cd895b18", "180aee12dab6264", "a23a3dc5e078b07b"];
        assert_eq!(hashes(" a\nb\n  \t\tc\n d"), expected);
        assert_eq!(hashes(" a\rb\r  \t\tc\r d"), expected);
        assert_eq!(hashes(" a\r\nb\r\n  \t\tc\r\n d"), expected);
    }

    #[test]
    fn a_site_is_never_line_zero() {
        let document = Document::sample("a", "é\r\nneedle here\r\n");
        let found = document.site_at(11);
        assert_eq!((found.line, found.snippet.expose()), (2, "needle here"));
        assert_eq!(document.site_at(1).line, 1);
    }
}
