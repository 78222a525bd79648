//! The fixed places that code can send something to.

use serde::{Deserialize, Serialize};

use super::{PackageId, Site, Untrusted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DestinationKind {
    Host,
    Mail,
    Wallet,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub kind: DestinationKind,
    /// In lower case.
    pub name: Untrusted,
    /// Its first line in shipped code. `None` if only a comment, a document or a test names it.
    pub site: Option<Site>,
}

/// One page of the destinations of the target or of one dependency.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destinations {
    /// `None` for a target that is not a package.
    pub package: Option<PackageId>,
    pub all: Vec<Destination>,
}
