//! Why one of the operator's settings is refused.

use crate::common::domain::{Error, printable};

/// No text here repeats an address or a line of a file, since either may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("cannot be read: {0}")]
    Unreadable(#[source] std::io::Error),
    #[error("cannot be added to: {0}")]
    Unwritable(#[source] std::io::Error),
    /// It has no source, because the parser's own error would quote the line.
    #[error("line {line}: {reason}")]
    Syntax { line: usize, reason: String },
    #[error("not a URL: {0}")]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("{0}")]
    Invalid(String),
    #[error("{place}: {source}")]
    In { place: String, source: Box<Self> },
}

impl SettingError {
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid(reason.into())
    }

    /// Names the key, the entry or the option that it is about.
    pub fn within(self, place: impl Into<String>) -> Self {
        Self::In { place: place.into(), source: Box::new(self) }
    }
}

impl From<SettingError> for Error {
    fn from(error: SettingError) -> Self {
        Self::usage(printable(&error.to_string())).caused_by(error)
    }
}
