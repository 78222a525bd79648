//! The targets that an entry of the policy is narrowed to.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::SettingError;
use super::packages::package_pattern;
use crate::common::domain::{PackagePattern, Remote, Target};

#[derive(Clone, Debug)]
pub enum TargetPattern {
    Package(PackagePattern),
    /// For an address or an absolute path.
    Glob(GlobMatcher),
}

impl TargetPattern {
    /// A relative path is taken from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, SettingError> {
        let text = text.trim();
        let glob = if text.starts_with("pkg:") {
            return package_pattern(text).map(Self::Package);
        } else if text.is_empty() {
            return Err(SettingError::invalid("`targets` has an empty entry"));
        } else if text.contains("://") || text.starts_with("**") || Remote::parse(text).is_some() {
            text.to_owned()
        } else {
            absolute_glob(text, folder)
        };
        let glob = GlobBuilder::new(plain(&glob)).literal_separator(true).build()?;
        Ok(Self::Glob(glob.compile_matcher()))
    }

    /// `name` is the one in the target's report.
    pub fn matches(&self, name: &str) -> bool {
        match (self, Target::parse(name)) {
            (Self::Package(pattern), Ok(Target::Package(package))) => pattern.matches(&package),
            (Self::Package(_), _) | (_, Ok(Target::Package(_))) => false,
            (Self::Glob(glob), _) => glob.is_match(plain(name)),
        }
    }
}

/// A forge serves a repository with and without these endings.
fn plain(name: &str) -> &str {
    name.trim_end_matches('/').trim_end_matches(".git")
}

/// A report names a local target by its real path, so the part before the first wildcard is resolved in the same way.
fn absolute_glob(text: &str, folder: &Path) -> String {
    let fixed_end =
        text.find(['*', '?', '[', '{']).map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |at| at + 1));
    let (fixed, rest) = text.split_at(fixed_end);
    let fixed = Path::new(".").join(folder).join(fixed);
    let real = fixed.canonicalize().or_else(|_| std::path::absolute(&fixed)).unwrap_or(fixed);
    format!("{}/{rest}", globset::escape(real.to_string_lossy().trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        TargetPattern::parse(pattern, "/absent".as_ref()).unwrap().matches(name)
    }

    #[test]
    fn a_pattern_takes_whole_names_and_a_star_stays_within_one_segment() {
        assert!(matches("https://git.test/one/*", "https://git.test/one/sdk.git"));
        assert!(matches("https://git.test/one/sdk.git", "https://git.test/one/sdk"));
        assert!(matches("git@git.test:one/*", "git@git.test:one/sdk.git"));
        assert!(matches("drops/*.zip", "/absent/drops/a.zip") && matches("drops/a", "/absent/drops/a"));
        assert!(matches("pkg:npm/@corp/lib", "pkg:npm/%40corp/lib@1.0.0"));
        assert!(!matches("https://git.test/one/sdk", "https://git.test/one/sdk-two"));
        assert!(!matches("https://git.test/*", "https://git.test/one/sdk"));
        assert!(!matches("**/lib@1.0.0", "pkg:npm/lib@1.0.0"));
    }
}
