//! The digests by which the log binds a review's output files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::common::domain::{Algorithm, Hasher, sha256_hex};

/// By file name.
pub type OutputDigests = BTreeMap<String, OutputDigest>;

/// A file that quotes the log's head cannot be hashed into that head as a whole. Its digest therefore leaves the
/// quotation out, and says where it stands, so that those bytes can be compared with the head instead.
#[derive(Serialize, Deserialize)]
pub struct OutputDigest {
    sha256: String,
    /// The offset of the quoted head in bytes, if the file has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    head_at: Option<usize>,
}

impl OutputDigest {
    /// `placeholder` stands in the text where the head will be written, and is as long as a head.
    pub fn new(text: &str, placeholder: &str) -> Self {
        match text.split_once(placeholder) {
            Some((before, after)) => {
                Self { sha256: sha256_of_both(before.as_bytes(), after.as_bytes()), head_at: Some(before.len()) }
            }
            None => Self { sha256: sha256_hex(text.as_bytes()), head_at: None },
        }
    }

    /// Whether these are the file's bytes, with `head` in the place of the quotation.
    pub fn matches(&self, bytes: &[u8], head: &str) -> bool {
        let Some(at) = self.head_at else { return self.sha256 == sha256_hex(bytes) };
        let Some((before, rest)) = bytes.split_at_checked(at) else { return false };
        rest.strip_prefix(head.as_bytes()).is_some_and(|after| self.sha256 == sha256_of_both(before, after))
    }
}

fn sha256_of_both(first: &[u8], second: &[u8]) -> String {
    let mut hasher = Hasher::new(Algorithm::Sha256);
    hasher.update(first);
    hasher.update(second);
    hasher.finish().hex()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_head_may_stand_in_the_placeholders_place_and_only_there() {
        let digest = OutputDigest::new("a ???? b", "????");
        assert!(digest.matches(b"a HEAD b", "HEAD"));
        for changed in ["a ???? b", "a  b", "HEADa  b", "a HEADHEAD b", "a HEAD c", ""] {
            assert!(!digest.matches(changed.as_bytes(), "HEAD"), "{changed}");
        }
    }
}
