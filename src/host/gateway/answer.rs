//! What the gateway gives a cell.

pub enum Body {
    Bytes(Vec<u8>),
    /// Positioned at its start, with its length.
    File(std::fs::File, u64),
}

pub struct Served {
    pub content_type: &'static str,
    pub body: Body,
}

impl Body {
    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, length) => *length,
        }
    }
}
