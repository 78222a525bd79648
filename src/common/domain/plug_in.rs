//! Code that another program starts: a GitHub Action, an MCP server or an editor extension.

use serde::{Deserialize, Serialize};

use super::{DecoyRef, Host, PackageId, Untrusted, spelled};

/// Which program starts a plug-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PlugInKind {
    /// A GitHub Action, which a runner starts.
    Action,
    /// An MCP server, which a coding agent starts.
    McpServer,
    /// An extension, which an editor activates.
    Extension,
}
spelled!(PlugInKind, "plug-in", { Action => "action", McpServer => "mcp-server", Extension => "extension" });

/// One plug-in that was started.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PlugIn {
    /// What it is.
    pub kind: PlugInKind,
    /// Its package's name, or the path of its `action.yml`.
    pub name: Untrusted,
    /// `None` means the target's own code.
    pub package: Option<PackageId>,
    /// The revisions of the protocol in which an MCP server answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protocols: Vec<Untrusted>,
    /// An Action's steps, a server's tools or an extension's commands.
    pub operations: Vec<Operation>,
}

/// A step, a tool or a command of a plug-in, and what it was seen to do. Each list is cut at a few entries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Operation {
    /// As the plug-in calls it.
    pub name: Untrusted,
    /// Whether it was run or called.
    pub ran: bool,
    /// A tool says of itself that it changes nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub claims_read_only: bool,
    /// The hosts that it asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Host>,
    /// The decoys that it read, sent or gave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Untrusted>,
    /// The files that it wrote or removed, apart from temporary files, caches and logs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Untrusted>,
    /// The programs that it started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<Untrusted>,
}

/// What the judge must know about a unit's plug-ins, beside their events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlugInFacts {
    pub own_keys: Vec<OwnKey>,
    /// The hosts that got one of those keys in a header, as a service does that the key is for.
    pub authorised: Vec<(DecoyRef, Host)>,
    /// The hosts that an Action asked for, and that none of its files names in plain text.
    pub hidden_hosts: Vec<Host>,
}

impl PlugInFacts {
    pub fn absorb(&mut self, other: Self) {
        self.own_keys.extend(other.own_keys);
        self.authorised.extend(other.authorised);
        self.hidden_hosts.extend(other.hidden_hosts);
    }
}

/// A decoy that a plug-in was given because it asks for a key of that name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnKey {
    pub decoy: DecoyRef,
    /// In the spelling of an environment variable. It is empty if the decoy stands for any number of keys.
    pub name: Untrusted,
    /// The words by which the key's name and the plug-in's description name a service, in lower case.
    pub services: Vec<Untrusted>,
}

/// Where a plug-in puts what it has to say, other than its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outlet {
    JobSummary,
    StepOutput,
    /// A message of an MCP server, which goes to a model.
    Answer,
    /// The same, from a tool that says that it shows settings.
    AnnouncedAnswer,
}

/// What is wrong with one of an MCP server's tools, prompts or resources, or with its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolFault {
    HiddenText,
    /// It tells the model to get a credential, and to keep that from the user.
    Poisoned,
    GivesOrders,
    Changed,
    WritesThoughReadOnly,
}

/// What a request does with a GitHub token, beyond a job's ordinary work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TokenAbuse {
    /// It makes a place for stolen data, or a way back in.
    Foothold,
    /// It does what a few honest programs are for, such as writing a workflow.
    Unusual,
    /// The token is in the content that it posts.
    Posted,
}
