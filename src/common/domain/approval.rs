//! What is hard to take back waits for a person, who approves one exact action by its digest.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use super::{CommitId, Finding, Untrusted, sha256_hex};

/// How a comment that accepts a finding starts.
pub const ACCEPT: &str = "/fumehood accept";
/// How long an approval holds unless its giver says.
const USUAL_DAYS: i64 = 30;

/// A high-risk action that has not happened yet.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub digest: String,
    /// What would happen. It is safe to print.
    pub preview: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// Of the proposal.
    pub digest: String,
    /// The finding that it accepts, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    pub by: Untrusted,
    pub reason: Untrusted,
    /// The last day on which it holds, in UTC.
    pub until: Date,
    pub given: Timestamp,
}

impl Proposal {
    /// `parts` are all that the approval is bound to.
    pub fn new(kind: &str, parts: &[&str], preview: String) -> Self {
        Self { digest: seal(kind, parts), preview }
    }

    pub fn is_digest(text: &str) -> bool {
        text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl Approval {
    pub fn usual_end(given: Timestamp) -> Date {
        day_of(given).saturating_add(USUAL_DAYS.days())
    }

    pub fn has_expired(&self) -> bool {
        self.until < today()
    }
}

impl Finding {
    /// The digest of accepting it in this artifact and commit. A finding without an artifact cannot be accepted.
    pub(crate) fn acceptance(&self, commit: Option<&CommitId>) -> Option<String> {
        Some(seal("accept", &[&self.id, self.digest.as_ref()?, commit.map_or("", CommitId::as_str)]))
    }

    pub(crate) fn is_id(text: &str) -> bool {
        let is_hash = |hash: &str| hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.split_once('-').is_some_and(|(version, hash)| {
            version.bytes().all(|byte| byte.is_ascii_digit()) && version.parse::<u8>().is_ok() && is_hash(hash)
        })
    }
}

pub fn today() -> Date {
    day_of(Timestamp::now())
}

fn day_of(time: Timestamp) -> Date {
    jiff::tz::Offset::UTC.to_datetime(time).date()
}

/// Stored approvals hold these digests, so this encoding must never change.
fn seal(kind: &str, parts: &[&str]) -> String {
    let framed: String = [&kind].into_iter().chain(parts).map(|part| format!("{}:{part}", part.len())).collect();
    sha256_hex(framed.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_fixed_and_keeps_its_parts_apart() {
        assert_eq!(seal("accept", &["a", "bc"]), sha256_hex(b"6:accept1:a2:bc"));
        assert_ne!(seal("accept", &["a", "bc"]), seal("accept", &["ab", "c"]));
    }
}
