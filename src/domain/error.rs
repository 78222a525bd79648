//! Why a review could not take place.

/// A review that could not take place, or whose output could not be written. The text is safe to print, and says what to do next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request or the policy is wrong.
    #[error("{0}")]
    #[non_exhaustive]
    Usage(String),
    /// The target is missing, unreachable, empty or past a limit.
    #[error("{0}")]
    #[non_exhaustive]
    Target(String),
    /// This machine cannot make a cell, or cannot write the output.
    #[error("{0}")]
    #[non_exhaustive]
    Setup(String),
    /// A high-risk action needs a person's approval. The text has its preview, and the command that gives it.
    #[error("{0}")]
    #[non_exhaustive]
    Unapproved(String),
    /// The review was cancelled before the target was taken in.
    #[error("interrupted before the target was taken in")]
    Interrupted,
}
