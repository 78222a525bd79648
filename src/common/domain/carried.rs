//! Work that one review has done and a later one takes over.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Algorithm, Checksum, PackageId, sha256_hex};

/// A digest of everything that went into a piece of work.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WorkKey(String);

impl WorkKey {
    pub fn of(inputs: &str) -> Self {
        Self(sha256_hex(inputs.as_bytes()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for WorkKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Checksum::from_hex(Algorithm::Sha256, &text).map(|digest| Self(digest.hex())).ok_or("a key is no SHA-256")
    }
}

/// One package's turn in one probe, in which it was loaded and which ran to its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedTurn {
    pub package: PackageId,
    /// It covers the files of the package and of all that it needs, and how far the package was probed.
    pub key: WorkKey,
    /// It has more entry points or exports than the probe took.
    pub is_partial: bool,
}

/// What a unit took over from earlier reviews, and did not do again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CarriedOver {
    /// How many dependencies have the same files as ones that were read before, and so got the same results.
    pub scanned: u32,
    /// The dependencies that some probe left out, because it had seen nothing of the same files before.
    pub probed: Vec<PackageId>,
    /// The day of the oldest of those probes, in UTC.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub probed_on: Option<Date>,
}

impl CarriedOver {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
