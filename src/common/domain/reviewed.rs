//! What a review was about.

use serde::{Deserialize, Serialize};

use super::{CommitId, Selection, Untrusted};

/// What was reviewed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reviewed {
    /// The folder, archive, package or URL, without credentials.
    pub name: Untrusted,
    /// The commit, for a git target.
    pub commit: Option<CommitId>,
    /// Whether the files came from a folder as it stood, with any uncommitted changes.
    pub working_files: bool,
    /// How many files were taken in.
    pub files: u32,
    /// The checksum of an archive, of a package's file, or of the names and bytes of working files, as `sha256:` and
    /// hexadecimal digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The part that was chosen, unless that is all of it.
    #[serde(default, skip_serializing_if = "Selection::is_everything")]
    pub selection: Selection,
    /// Whether it needed a credential, or the operator said that it is private.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
}
