//! Paths in the target, kept exactly. Redaction and lossy decoding can give two files one name, so whatever is opened,
//! run or compared goes by a [`TreePath`], and only what is shown is redacted.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Untrusted;

/// A byte that is not UTF-8 is written as the private-use character with this offset.
const BYTE_OFFSET: u32 = 0x10_ff00;

/// A path from the target's top, as text from which its bytes can be restored. It may hold a secret, so it travels
/// only between the host and its cells. Reports and logs get [`Self::shown`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TreePath(String);

impl TreePath {
    /// Takes text that [`path_to_text`] has made.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The exact text, for matching and for opening the file. Never print it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The path as reports give it.
    pub fn shown(&self) -> Untrusted {
        Untrusted::new(escaped_path(&self.0))
    }
}

impl fmt::Debug for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TreePath({} bytes)", self.0.len())
    }
}

/// Different paths give different texts, and ordinary ones stay as they are.
pub fn path_to_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if byte_of(character).is_some() {
                // A name that really holds such a character must not pass for one with the byte.
                text.extend(character.to_string().bytes().filter_map(character_for));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(character_for));
    }
    text
}

/// Reverses [`path_to_text`].
pub fn text_to_path(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}

/// The path itself if it is UTF-8, and otherwise its bytes with escapes such as `\xe9`.
pub fn escaped_path(text: &str) -> String {
    let name = text_to_path(text).into_os_string();
    name.into_string().unwrap_or_else(|name| name.as_encoded_bytes().escape_ascii().to_string())
}

fn character_for(byte: u8) -> Option<char> {
    char::from_u32(BYTE_OFFSET + u32::from(byte))
}

/// ASCII is always valid, so no character stands for it, and none can become a slash or a dot.
fn byte_of(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(BYTE_OFFSET)?).ok()?;
    if byte.is_ascii() { None } else { Some(byte) }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_path_comes_back_from_its_text() {
        let pieces: [&[u8]; 9] = [
            b"a",
            b"/",
            b"\xe9",
            b"\\xe9",
            "é".as_bytes(),
            "\u{10ffe9}".as_bytes(),
            "\u{10ff2f}".as_bytes(),
            b"\xf4",
            b"\x8f",
        ];
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..6).flat_map(|_| pieces[rng.random_range(0..pieces.len())]).copied().collect();
            let path = PathBuf::from(OsString::from_vec(bytes));
            assert_eq!(text_to_path(&path_to_text(&path)).as_os_str(), path.as_os_str());
        }
    }

    #[test]
    fn only_what_is_shown_is_redacted_or_escaped() {
        let secret = format!("ghp_{}/a.js", "a1B2c3D4e5F6".repeat(3));
        let path = TreePath::new(&*secret);
        assert_eq!((path.expose(), path.shown().expose()), (&*secret, "ghp_[redacted]/a.js"));

        let latin = path_to_text(&PathBuf::from(OsString::from_vec(b"caf\xe9/a.js".to_vec())));
        assert_eq!(TreePath::new(latin).shown().expose(), r"caf\xe9/a.js");
    }
}
