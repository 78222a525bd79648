//! Things that honest code also does, and that mean more together. A sign is no finding of its own.

use serde::{Deserialize, Serialize};

use super::{PackageId, Site, Untrusted};

/// What reading can show of some code. `rules/chain` says which of these are an error together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodeSign {
    /// A credential file, a well-known token or the whole environment flows to a fixed address that is not its service's.
    CredentialSentAway,
    /// A page's cookies, its storage or what is typed into it flows to a fixed address.
    PageDataSentAway,
    /// The name of the machine or of its user flows to a fixed address.
    MachineDetailsSent,
    /// The reply from a fixed address is run as code, with no checksum or signature checked.
    ReplyEvaluated,
    /// The same, from the site that the package's README or manifest names.
    OwnInstallerRun,
    /// A constant is decoded and run as code.
    HiddenCodeRun,
    /// A file among the tests or samples is decoded and run as code.
    TestDataRun,
    /// A constant decodes to an address, a command, a credential's path or the name of a powerful module.
    HiddenCapability,
    /// Hidden code reads a credential, sends data away or runs a download.
    HiddenAttack,
    /// A child is started so that it outlives its parent.
    DetachedChild,
    /// A request is made with the check of certificates switched off.
    CertificateChecksOff,
    /// A shell profile, a schedule, a service or the list of authorised SSH keys is written.
    Persistence,
    /// The home folder or the root is wiped or overwritten.
    Destruction,
    /// Committed build output names a destination that the output of a fresh build does not.
    DestinationOnlyInOutput,
}

/// A sign in shipped code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignInCode {
    pub sign: CodeSign,
    /// `None` means the target's own code, unless the target is a package.
    pub package: Option<PackageId>,
    /// In a fetched dependency, the path is relative to that package.
    pub site: Site,
    /// What it is about, such as the host or the decoded text. It stays the same when only the line changes.
    pub subject: Untrusted,
}
