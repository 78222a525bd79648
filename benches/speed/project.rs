//! A git project with an old and a new commit, as in a pull request that updates one dependency.

use std::path::Path;
use std::process::Command;

use super::{Result, timed};

/// The arguments that review the old commit.
pub const OLD_COMMIT: &[&str] = &["project", "--rev=HEAD~1"];
/// The same, with nothing taken from earlier reviews but their downloads.
pub const OLD_COMMIT_FRESH: &[&str] = &["project", "--rev=HEAD~1", "--fresh"];
/// The arguments that review the new commit against the old one.
pub const UPDATE: &[&str] = &["project", "--rev=HEAD", "--base=HEAD~1"];

/// The versions of the dependency that the pull request updates.
pub struct Update {
    pub old: &'static str,
    pub new: &'static str,
}

/// Makes `folder` a repository with a commit for each version. `pin` changes the folder's files to use a version.
pub fn commit_update(folder: &Path, update: Update, pin: impl Fn(&str) -> Result) -> Result {
    git(folder, &["init", "--quiet"])?;
    for version in [update.old, update.new] {
        pin(version)?;
        git(folder, &["add", "--all"])?;
        git(folder, &["commit", "--quiet", "--no-gpg-sign", "--message", version])?;
    }
    Ok(())
}

fn git(folder: &Path, arguments: &[&str]) -> Result {
    let author = ["-c", "user.name=sample", "-c", "user.email=sample@example.test"];
    timed(Command::new("git").args(author).args(arguments).current_dir(folder))?;
    Ok(())
}
