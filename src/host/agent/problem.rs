//! Why something could not be reviewed. An error's own text may quote a registry or a target, so an agent gets one of
//! these fixed sentences instead.

use serde::{Deserialize, Serialize};

use crate::common::domain::Error;
use crate::host::net;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    #[error("The settings of the review are wrong. A person must fix fumehood's options or its policy.")]
    Settings,
    #[error("No cell could be made, or the output could not be written. A person should run `fumehood doctor`.")]
    Machine,
    #[error("The target could not be fetched or read. Check its name, and its version or revision.")]
    Target,
    #[error("The review needs a person's approval, which `fumehood approve` gives.")]
    Unapproved,
    #[error("The review was cancelled.")]
    Cancelled,
    #[error("fumehood itself failed. Try again, and tell a person if it fails again.")]
    Crashed,

    #[error("It is no valid name of a package, or no valid version or range. Check its spelling.")]
    Malformed,
    #[error("The registry has no such package. Check its name. A private registry must be in fumehood's policy.")]
    NoSuchPackage,
    #[error("The registry has no release that fits. Check the version, range or tag.")]
    NoSuchVersion,
    #[error("The registry did not answer, or is not known. Try again, or have a person give fumehood --registry.")]
    Registry,
    #[error(
        "A required step did not happen, so it is not known to be safe. If the path is that of a Go module with no \
         package at its top, name a package that you will import."
    )]
    NoGoPackage,
    #[error(
        "That repository's host is not allowed, by --registries-only or by the policy. A person can list it under git.hosts or git.remotes."
    )]
    RepositoryNotAllowed,
    #[error("A repository must be given as an https address, without a user, a password or a query.")]
    RepositoryAddress,
    #[error("There is no such folder or file within the roots. A person can name further ones with --root.")]
    OutsideRoots,

    #[error("The shell would compute what is installed, or where. Write the names and paths out in full.")]
    Computed,
    #[error("It could not be read as shell. Run the install as a plain command of its own.")]
    Unreadable,
    #[error(
        "It would install from another registry or address than fumehood reviews. Leave that setting out, or have a \
         person give it to the hook with --registry or in the policy."
    )]
    OtherRegistry,
    #[error("An option or a variable changes which releases it installs. Leave that out, and name exact versions.")]
    OtherResolution,
    #[error("An unknown option hides which word is the package. Leave it out, or write it as --option=value.")]
    UnknownOption,
    #[error("It would update packages that it does not name. Name each one, with its new version.")]
    Unnamed,
    #[error(
        "The project or file that it installs from is not there, or an earlier part of the command changes it. Run \
         the install as a command of its own, once the files are in place."
    )]
    NotThereYet,
    #[error("The project is the home folder or holds it, so it is not copied into a cell. Use a folder of its own.")]
    HomeFolder,
    #[error(
        "The list of requirements is too large, or leads to a file outside the working folder. Run the install from a \
         folder that holds all of it."
    )]
    List,
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        match error {
            Error::Usage(..) => Self::Settings,
            Error::Target(..) => Self::Target,
            Error::Setup(..) => Self::Machine,
            Error::Unapproved(..) => Self::Unapproved,
            Error::Interrupted => Self::Cancelled,
        }
    }
}

impl From<net::Error> for Problem {
    fn from(error: net::Error) -> Self {
        if error.is_absence() { Self::NoSuchPackage } else { Self::Registry }
    }
}
