//! Why a review could not take place.

use std::fmt;
use std::panic::AssertUnwindSafe;

/// A review that could not take place, or whose output could not be written. The text is safe to print, and says what to do next.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The request or the policy is wrong.
    #[non_exhaustive]
    Usage(String, Cause),
    /// The target is missing, unreachable, empty or past a limit.
    #[non_exhaustive]
    Target(String, Cause),
    /// This machine cannot make a cell, or cannot write the output.
    #[non_exhaustive]
    Setup(String, Cause),
    /// A high-risk action needs a person's approval. The text has its preview, and the command that gives it.
    #[non_exhaustive]
    Unapproved(String, Cause),
    /// The review was cancelled before the target was taken in.
    Interrupted,
}

/// The error behind an [`Error`], if there is one. The text already tells of it.
#[derive(Debug, Default)]
pub struct Cause(AssertUnwindSafe<Option<Box<dyn std::error::Error + Send + Sync>>>);

impl Error {
    pub(crate) fn usage(text: String) -> Self {
        Self::Usage(text, Cause::default())
    }

    pub(crate) fn target(text: String) -> Self {
        Self::Target(text, Cause::default())
    }

    pub(crate) fn setup(text: String) -> Self {
        Self::Setup(text, Cause::default())
    }

    pub(crate) fn unapproved(text: String) -> Self {
        Self::Unapproved(text, Cause::default())
    }

    /// Keeps the error that the text tells of, for [`source`](std::error::Error::source). It must hold no secret.
    pub(crate) fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        if let Self::Usage(_, cause) | Self::Target(_, cause) | Self::Setup(_, cause) | Self::Unapproved(_, cause) =
            &mut self
        {
            *cause.0 = Some(Box::new(source));
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(text, _) | Self::Target(text, _) | Self::Setup(text, _) | Self::Unapproved(text, _) => {
                f.write_str(text)
            }
            Self::Interrupted => f.write_str("interrupted before the target was taken in"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Usage(_, cause) | Self::Target(_, cause) | Self::Setup(_, cause) | Self::Unapproved(_, cause) => {
                Some(cause.0.as_deref()?)
            }
            Self::Interrupted => None,
        }
    }
}
