//! Other tools that the policy names, which write SARIF.

use serde::{Deserialize, Serialize};

use super::names::checked_name;
use super::{Level, Outcome, is_made_of};

checked_name!(
    /// The policy's name for a scanner: letters, digits and `-`.
    ScannerName, "scanner name of up to 40 letters, digits and dashes",
    |text: &str| text.len() <= 40 && is_made_of(text, "-")
);

/// What a cell needs to know to run one scanner. All of it is the operator's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScannerJob {
    /// The program and its arguments. It is never empty.
    pub command: Vec<String>,
    /// The file that the tool writes its SARIF to. `None` means standard output.
    pub output: Option<String>,
    /// The exit codes with which the tool has done its work.
    pub exit_codes: Vec<u8>,
    /// The tool runs only if one of these globs matches a file, or if there are none.
    pub when: Vec<String>,
    /// The globs of the files that are taken out of the tool's copy of the target.
    pub hide: Vec<String>,
    /// The operator's rule files, each with its name and its text.
    pub rules: Vec<(String, String)>,
    pub level: Level,
}

/// What came of one scanner.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ScannerRun {
    /// Its name in the policy.
    pub name: ScannerName,
    /// `Passed` if it did its work, whatever it found, and `Empty` if the target has no file for it.
    pub outcome: Outcome,
    /// How many of its results became findings.
    pub results: u32,
    /// How long it took, with the start of its cell.
    pub milliseconds: u64,
}
