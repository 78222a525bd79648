//! The part of a value's taints that says what an outsider can do through it.

use std::hash::{Hash, Hasher};
use std::ops::BitOr;

use crate::common::rules::Weakness;

/// A set of weaknesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Dangers(u16);

impl Dangers {
    pub const ALL: Self = Self(u16::MAX);
    /// Those that need the input to stand where an address has its host.
    pub const OF_HOST: Self = Self(Self::of(Weakness::RequestForgery).0 | Self::of(Weakness::OpenRedirect).0);

    pub const fn of(weakness: Weakness) -> Self {
        Self(1 << weakness as u8)
    }

    pub fn among(weaknesses: &[Weakness]) -> Self {
        weaknesses.iter().fold(Self::default(), |all, &one| all | Self::of(one))
    }

    pub fn has(self, weakness: Weakness) -> bool {
        self.0 & Self::of(weakness).0 != 0
    }

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Dangers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Input {
    /// The uses for which nothing has made it safe.
    pub dangers: Dangers,
    /// It is a request, of which only some members are input.
    pub is_request: bool,
    /// Its members are fields that the outsider names, as those of a query or a body are.
    pub is_collection: bool,
    /// Which field of which handler's request it comes from. A check of one copy counts for all.
    pub field: u32,
    /// The last step of the path that it took.
    pub step: u32,
}

impl Input {
    pub fn any(self) -> bool {
        self.dangers.any() || self.is_request
    }

    pub fn without(self, dangers: Dangers) -> Self {
        Self { dangers: self.dangers.without(dangers), ..self }
    }
}

/// The path is that of the more dangerous one.
impl BitOr for Input {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let weight = |input: Self| (input.dangers.0.count_ones(), input.is_request);
        let kept = if weight(other) > weight(self) { other } else { self };
        Self { dangers: self.dangers | other.dangers, is_request: self.is_request || other.is_request, ..kept }
    }
}

/// Two calls that differ only in the path of their input do the same.
impl Hash for Input {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dangers, self.is_request, self.field).hash(state);
    }
}
