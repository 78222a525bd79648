//! Why a file of the target cannot be read.

use std::io;

/// The text follows the file's name in a gap, and may quote the file.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line}: {}", source.message())]
    Toml { line: u32, source: Box<toml::de::Error> },
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// In YAML, in JSON with comments, or in a format that is read line by line.
    #[error("line {line}: {reason}")]
    Syntax { line: usize, reason: String },
    /// It is well formed, but not what its name promises, or it is past a limit.
    #[error("{0}")]
    Invalid(String),
}

impl FormatError {
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid(reason.into())
    }
}
