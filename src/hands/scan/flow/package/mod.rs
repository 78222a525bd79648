//! A package's files as the following of calls sees them: which uses which, and where it is worth starting.

mod ends;
mod links;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

pub use self::ends::{Ends, Roles, is_capability};
use super::decode;
use super::value::MAX_TEXT;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{join, split};
use crate::common::rules::language::Language;
use crate::hands::files;

/// A file of this size may only hold constants, pass names on, or call one module with another's result.
const SMALL_FILE: usize = 4 << 10;

/// A place in [`Package::files`].
pub type FileId = usize;

#[derive(Clone, Copy)]
pub struct Code {
    pub language: Language,
    pub ends: Ends,
    pub size: usize,
}

pub struct File {
    pub path: String,
    pub place: PathBuf,
    /// `None` means data.
    pub code: Option<Code>,
}

#[derive(Default)]
pub struct Package {
    /// Sorted by path.
    pub files: Vec<File>,
    /// For each file, those that it uses.
    uses: Vec<Vec<FileId>>,
    /// The files that define each top-level name, in the languages that need no import for it.
    definers: HashMap<String, Vec<FileId>>,
    /// For each file, its ends with those of the files that are at most one, two and three uses away.
    near: [Vec<Ends>; 3],
    /// Whether each file spells an address.
    has_address: Vec<bool>,
}

impl Package {
    /// Reads each file of code again, as long as there is time.
    pub fn link(files: Vec<File>, deadline: Instant) -> Self {
        let mut package = Self { files, ..Self::default() };
        let in_time = |_: &FileId| Instant::now() < deadline;
        for file in (0..package.files.len()).take_while(in_time) {
            for name in package.defined_in(file) {
                package.definers.entry(name).or_default().push(file);
            }
        }
        for file in 0..package.files.len() {
            let text = if in_time(&file) && package.files[file].code.is_some() { package.text(file) } else { None };
            let text = text.unwrap_or_default();
            package.uses.push(package.used_in(file, &text));
            package.has_address.push(["\"http", "'http", "`http"].iter().any(|start| text.contains(start)));
        }
        let mut ends: Vec<Ends> = (0..package.files.len()).map(|file| package.ends(file)).collect();
        for distance in 0..package.near.len() {
            let widened = |(own, used): (&Ends, &Vec<FileId>)| used.iter().fold(*own, |all, &file| all | ends[file]);
            ends = ends.iter().zip(&package.uses).map(widened).collect();
            package.near[distance].clone_from(&ends);
        }
        package
    }

    /// Whether the two ends of a flow may meet in a file.
    pub fn is_start(&self, file: FileId) -> bool {
        let Some(code) = self.files[file].code else { return false };
        let [one_away, two_away, three_away] = [0, 1, 2].map(|distance| self.near[distance][file]);
        let joined = if code.size <= SMALL_FILE { two_away } else { one_away };
        Ends::PAIRS.iter().any(|&(start, end)| {
            if start == end {
                return code.ends.has(start);
            }
            (code.ends.has(start) && three_away.has(end))
                || (code.ends.has(end) && two_away.has(start))
                || (joined.has(start) && joined.has(end))
        })
    }

    /// Whether a file may give something to those that use it, even if they give it nothing.
    pub fn may_give(&self, file: FileId) -> bool {
        let is_small = self.files[file].code.is_none_or(|code| code.size <= SMALL_FILE);
        is_small || self.has_address[file] || self.ends(file).any()
    }

    pub fn text(&self, file: FileId) -> Option<String> {
        files::text(&self.files.get(file)?.place).ok()
    }

    /// A file's first bytes, one more than a constant can hold.
    pub fn content(&self, file: FileId) -> Option<String> {
        Some(decode::text_of(&files::head(&self.files[file].place, MAX_TEXT as u64 + 1).ok()?))
    }

    /// The file that a path names. An unknown part at its start is taken for a folder above the file that spells it.
    pub fn find(&self, from: FileId, path: &str) -> Option<FileId> {
        let relative = match path.rsplit_once('}') {
            Some((_, tail)) => tail.strip_prefix('/')?,
            None => path,
        };
        upwards(self.folder(from)).find_map(|folder| self.at(&join(folder, relative)?))
    }

    pub fn at(&self, path: &str) -> Option<FileId> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    fn folder(&self, file: FileId) -> &str {
        self.files.get(file).map_or("", |file| split(&file.path).0)
    }

    pub fn language(&self, file: FileId) -> Option<Language> {
        Some(self.files.get(file)?.code?.language)
    }

    fn ends(&self, file: FileId) -> Ends {
        self.files[file].code.map(|code| code.ends).unwrap_or_default()
    }
}
