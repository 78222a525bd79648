//! What a model is given to read, what it may answer, and what it cost.

use serde::{Deserialize, Serialize};

use super::{PackageId, Untrusted, spelled};

/// The protocol of a model's server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Provider {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's chat completions, from any server that speaks them.
    Openai,
}
spelled!(Provider, "provider", { Anthropic => "anthropic", Openai => "openai" });

/// A slice of one file, with its secrets redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub package: Option<PackageId>,
    pub path: Untrusted,
    pub urgency: Urgency,
    /// Each with its number. A long line comes in pieces.
    pub lines: Vec<(u32, Untrusted)>,
    /// Of the file, if that is the target's.
    pub digest: Option<Untrusted>,
}

/// Why a slice is worth reading, the best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Urgency {
    /// A static rule matched in it.
    Suspicious,
    /// It runs at install or at build.
    Hook,
    /// It uses the network, programs, credentials or `eval`.
    Capable,
    Plain,
}

/// What the reader can find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    CryptographyMisuse,
    UnsafeDeserialisation,
    PathTraversal,
    BrokenAuthorisation,
    Injection,
    HiddenMalice,
}
spelled!(Flaw, "category", {
    HiddenMalice => "hidden-malice", Injection => "injection", BrokenAuthorisation => "broken-authorisation",
    PathTraversal => "path-traversal", UnsafeDeserialisation => "unsafe-deserialisation",
    CryptographyMisuse => "cryptography-misuse",
});

/// How sure a model says that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Confidence {
    /// It is possible.
    Low,
    /// It is likely.
    Medium,
    /// The code shows it.
    High,
}
spelled!(Confidence, "confidence", { High => "high", Medium => "medium", Low => "low" });

/// What a model said of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Opinion {
    /// The lower of the two readings'.
    pub confidence: Confidence,
    /// The model's own words, which the code that it read may have dictated. They are for people, not for another model.
    pub explanation: Untrusted,
}

/// A finding of the reader's, at a line of the slice that it read.
#[derive(Clone, Debug)]
pub struct Concern {
    pub flaw: Flaw,
    pub line: u32,
    pub opinion: Opinion,
}

/// A call or a request that the reader proposes to try. The code that it read may have dictated all of it, so it goes
/// only to a cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposedTrial {
    pub act: ProposedAct,
    /// The name of an export, or the path and the query of a request.
    pub target: Untrusted,
    /// A list of arguments in JSON, or the body of a request.
    pub input: Untrusted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProposedAct {
    Call,
    Get,
    Post,
    Put,
    Delete,
}
spelled!(ProposedAct, "act", { Call => "call", Get => "get", Post => "post", Put => "put", Delete => "delete" });

/// What a review asked of a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ModelUsage {
    /// The protocol.
    pub provider: Provider,
    /// The model, as the operator named it.
    pub name: Untrusted,
    /// Requests, repeated ones too.
    pub calls: u32,
    /// As the server counted them, or an estimate where it did not.
    pub input_tokens: u64,
    /// The same for the answers.
    pub output_tokens: u64,
    /// The time spent waiting for it.
    pub milliseconds: u64,
    /// How many slices of code it read.
    pub slices: u32,
}
