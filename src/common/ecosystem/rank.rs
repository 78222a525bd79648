//! The order of versions.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::Arc;

/// A version's place among those of its ecosystem. Each ecosystem brings its own type of version.
#[derive(Clone, Debug)]
pub struct Rank {
    version: Arc<dyn OrderedVersion>,
    pub is_prerelease: bool,
}

trait OrderedVersion: Any + Debug + Send + Sync {
    fn compare(&self, other: &dyn Any) -> Ordering;
}

impl<T: Ord + Any + Debug + Send + Sync> OrderedVersion for T {
    fn compare(&self, other: &dyn Any) -> Ordering {
        match other.downcast_ref::<T>() {
            Some(other) => self.cmp(other),
            // Versions of different kinds are never equal.
            None => self.type_id().cmp(&other.type_id()),
        }
    }
}

impl Rank {
    pub fn new(version: impl Ord + Debug + Send + Sync + 'static, is_prerelease: bool) -> Self {
        Self { version: Arc::new(version), is_prerelease }
    }

    /// By semantic versioning. Build metadata has no rank, and advisories may leave out the last numbers.
    pub fn semantic(version: &str) -> Option<Self> {
        let version = version.trim_start_matches('v').split('+').next()?;
        let version: semver::Version =
            ["", ".0", ".0.0"].iter().find_map(|zeros| format!("{version}{zeros}").parse().ok())?;
        let is_prerelease = !version.pre.is_empty();
        Some(Self::new(version, is_prerelease))
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        OrderedVersion::compare(&*self.version, &*other.version)
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank {}
