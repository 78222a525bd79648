//! Why a backend cannot make a cell, and the command that would change that.

use std::fmt;
use std::path::Path;

use super::toolchain::Search;
use crate::common::domain::{Ecosystem, Error, printable};

/// Both texts are safe to print.
#[derive(Clone, Debug)]
pub struct Unready {
    pub why: String,
    pub fix: Option<String>,
    /// The cluster took the cell away as it started, so another may well start.
    pub is_passing: bool,
}

/// A program to install, by its package's name on Debian, Fedora, Arch, openSUSE and Alpine, and in Homebrew.
pub struct Package(pub [&'static str; 6]);

/// Each package manager, in the order of a [`Package`]'s names.
const INSTALLERS: [(&str, &str); 6] = [
    ("apt-get", "sudo apt-get install --no-install-recommends"),
    ("dnf", "sudo dnf install"),
    ("pacman", "sudo pacman -S"),
    ("zypper", "sudo zypper install"),
    ("apk", "sudo apk add"),
    ("brew", "brew install"),
];

impl Unready {
    pub fn new(why: impl AsRef<str>) -> Self {
        Self { why: printable(why.as_ref().trim()), fix: None, is_passing: false }
    }

    pub fn passing(self) -> Self {
        Self { is_passing: true, ..self }
    }

    pub fn fix(self, command: impl AsRef<str>) -> Self {
        Self { fix: Some(printable(command.as_ref())), ..self }
    }

    /// The fix is to install a package, with the package manager that this machine has.
    pub fn install(self, package: &Package, search: &Search) -> Self {
        let found = INSTALLERS.iter().zip(package.0).find(|((program, _), _)| search.which(program).is_some());
        Self { fix: found.map(|((_, command), name)| format!("{command} {name}")), ..self }
    }

    pub fn install_toolchain(self, ecosystem: Ecosystem, search: &Search) -> Self {
        let Some(toolchain) = &ecosystem.facts().toolchain else { return self };
        match toolchain.installer {
            Some(command) if command.split(' ').next().and_then(|program| search.which(program)).is_some() => {
                self.fix(command)
            }
            _ => self.install(&Package(toolchain.packages), search),
        }
    }

    pub fn other_release(hands: &Path) -> Self {
        Self::new(format!("{} is not fumehood {}", hands.display(), env!("CARGO_PKG_VERSION")))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; run `{fix}`"))
    }
}

impl From<Unready> for Error {
    fn from(unready: Unready) -> Self {
        Self::setup(unready.to_string())
    }
}
