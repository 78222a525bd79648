//! Notes the installed packages whose code is opened while the tests run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::common::domain::{PackageId, lock};
use crate::hands::zones::Layout;

/// The files that an interpreter loads. Test runners read the metadata of every package, which does not count.
const CODE_ENDINGS: [&str; 7] = ["py", "pyc", "so", "js", "cjs", "mjs", "node"];

/// It holds `None` while nobody asks, since finding an open file's path costs a system call.
#[derive(Default)]
pub struct Loads(Mutex<Option<BTreeSet<PackageId>>>);

impl Loads {
    pub fn start(&self) {
        *lock(&self.0) = Some(BTreeSet::new());
    }

    /// The packages since [`Self::start`].
    pub fn stop(&self) -> BTreeSet<PackageId> {
        lock(&self.0).take().unwrap_or_default()
    }

    /// `path` gives the resolved path of a file that was opened for reading.
    pub(super) fn opened(&self, layout: &Layout, path: impl FnOnce() -> Option<PathBuf>) {
        if let Some(loaded) = lock(&self.0).as_mut()
            && let Some(path) = path()
            && path.extension().is_some_and(|ending| CODE_ENDINGS.iter().any(|code| ending == *code))
        {
            loaded.extend(layout.owner_of(&source_of_bytecode(&path).unwrap_or(path)).cloned());
        }
    }
}

/// Python opens `__pycache__/a.cpython-311.pyc` in the place of `a.py`, and only that is in the wheel.
fn source_of_bytecode(path: &Path) -> Option<PathBuf> {
    let cache = path.parent().filter(|folder| folder.ends_with("__pycache__"))?;
    Some(cache.with_file_name(path.file_name()?.to_str()?.split('.').next()?).with_extension("py"))
}
