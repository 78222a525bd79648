//! The ways in which a review reaches GitHub.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Comment,
    Check,
    Sarif,
}
