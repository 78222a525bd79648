//! Where data has come from.

use std::ops::{BitOr, BitOrAssign};

use super::input::{Dangers, Input};
use crate::common::domain::Host;
use crate::common::rules::Source;
use crate::common::rules::flow::services::Services;

/// The sources that a rule's flow can start at.
const OF_RULES: [Source; 6] =
    [Source::Decoded, Source::Downloaded, Source::Environment, Source::Credential, Source::Settings, Source::Secret];
/// What should not leave the machine, beside credentials.
const PRIVATE: [Source; 4] = [Source::Environment, Source::Secret, Source::Page, Source::Machine];

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Taints {
    /// One bit for each [`Source`].
    sources: u32,
    /// Those whose credentials it holds. The path of a credential holds none.
    pub services: Services,
    /// The fixed host that it was downloaded from or is connected to, counted from 1 in the analysis's list.
    pub peer: u16,
    /// It comes from a constant that was too long to be kept whole.
    pub is_truncated: bool,
    /// Empty unless inputs are followed.
    pub input: Input,
}

impl Taints {
    pub fn has(self, source: Source) -> bool {
        self.sources & Self::from(source).sources != 0
    }

    pub fn any(self) -> bool {
        self.sources != 0 || self.services.any()
    }

    /// Whether it holds something that should not leave the machine.
    pub fn is_private(self) -> bool {
        self.services.any() || PRIVATE.iter().any(|&source| self.has(source))
    }

    pub fn only(self, sources: &[Source]) -> Self {
        sources.iter().copied().filter(|&source| self.has(source)).collect()
    }

    pub fn without(self, source: Source) -> Self {
        let peer = if source == Source::Downloaded { 0 } else { self.peer };
        Self { sources: self.sources & !Self::from(source).sources, peer, ..self }
    }

    /// What it is in a later part of an address than the host.
    pub fn beyond_host(self) -> Self {
        Self { input: self.input.without(Dangers::OF_HOST), ..self }
    }

    /// What it is in a request's authorising header.
    pub fn presented(self) -> Self {
        let services = self.services.without_portable();
        if services.any() { Self { services, ..self } | Source::Presented } else { Self { services, ..self } }
    }

    /// Whether its credentials are evidently not for this host.
    pub fn is_foreign_to(self, host: &Host) -> bool {
        self.services.are_foreign_to(host) && !(self.has(Source::Presented) && self.services.may_be_hosted_at(host))
    }

    /// What is left of it in a result that does not hold the data itself.
    pub fn concealed(self) -> Self {
        self.only(&[Source::Listing])
    }

    /// Those that make it suspect as code.
    pub fn foreign(self) -> Self {
        Self { peer: self.peer, ..self.only(&[Source::Decoded, Source::Downloaded, Source::Hidden, Source::TestData]) }
    }

    pub fn sources(self) -> impl Iterator<Item = Source> {
        OF_RULES.into_iter().filter(move |&source| self.has(source))
    }

    /// As a part of a shell variable's name.
    pub fn spelled(self) -> String {
        if self.services.any() || self.peer != 0 {
            format!("{}_{}_{}", self.sources, self.services.0, self.peer)
        } else {
            self.sources.to_string()
        }
    }

    pub fn from_spelling(spelling: &str) -> Option<Self> {
        let mut parts = spelling.split('_');
        Some(Self {
            sources: parts.next()?.parse().ok()?,
            services: Services(parts.next().unwrap_or("0").parse().ok()?),
            peer: parts.next().unwrap_or("0").parse().ok()?,
            ..Self::default()
        })
    }
}

impl From<Source> for Taints {
    fn from(source: Source) -> Self {
        Self { sources: 1 << source as u8, ..Self::default() }
    }
}

impl From<Input> for Taints {
    fn from(input: Input) -> Self {
        Self { input, ..Self::default() }
    }
}

impl From<Services> for Taints {
    fn from(services: Services) -> Self {
        Self { services, ..Self::default() }
    }
}

impl<T: Into<Self>> BitOr<T> for Taints {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        let other = other.into();
        Self {
            sources: self.sources | other.sources,
            services: Services(self.services.0 | other.services.0),
            peer: self.peer.max(other.peer),
            is_truncated: self.is_truncated || other.is_truncated,
            input: self.input | other.input,
        }
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Taints {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Self>> FromIterator<T> for Taints {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), |sum, one| sum | one)
    }
}
