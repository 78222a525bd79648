//! The kinds of ordinary vulnerability that are read for and proved.

use serde::{Deserialize, Serialize};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weakness {
    CommandInjection,
    CodeInjection,
    TemplateInjection,
    UnsafeDeserialisation,
    SqlInjection,
    XmlEntities,
    PathTraversal,
    RequestForgery,
    PrototypePollution,
    OpenRedirect,
}

impl Weakness {
    /// Its number in the Common Weakness Enumeration.
    pub fn cwe(self) -> u16 {
        match self {
            Self::CommandInjection => 78,
            Self::CodeInjection => 94,
            Self::TemplateInjection => 1336,
            Self::UnsafeDeserialisation => 502,
            Self::SqlInjection => 89,
            Self::XmlEntities => 611,
            Self::PathTraversal => 22,
            Self::RequestForgery => 918,
            Self::PrototypePollution => 1321,
            Self::OpenRedirect => 601,
        }
    }
}
