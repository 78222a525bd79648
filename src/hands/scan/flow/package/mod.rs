//! A package's files as the following of calls sees them: which uses which, and where it is worth starting.

mod classes;
mod declarations;
mod ends;
mod links;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use self::declarations::Declarations;
pub use self::ends::{Ends, Roles, is_capability};
use super::decode;
use super::value::MAX_TEXT;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{join, split};
use crate::common::rules::flow::following::End;
use crate::common::rules::language::Language;
use crate::hands::files;

/// A file of this size may only hold constants, pass names on, or call one module with another's result.
const SMALL_FILE: usize = 4 << 10;
/// A file of this size may be a list of settings, or a helper that makes one request.
const SMALL_CLIENT: usize = 24 << 10;

/// A place in [`Package::files`].
pub type FileId = usize;

#[derive(Clone, Copy)]
pub struct Code {
    pub language: Language,
    pub ends: Ends,
    pub size: usize,
    /// An outsider's input may enter in it.
    pub takes_input: bool,
}

pub struct File {
    pub path: String,
    pub place: PathBuf,
    /// `None` means data.
    pub code: Option<Code>,
    /// It is a test, a sample or a page of a manual.
    pub is_incidental: bool,
    /// It is the project's own, and no package's.
    pub is_own: bool,
}

/// A file gives a secret, a reply from a fixed host or a hidden constant to those that use it.
pub struct Gift {
    pub file: FileId,
    /// The constants, functions and methods that do so.
    pub names: Vec<String>,
    /// The module itself does, under whatever name it is imported.
    pub is_whole_module: bool,
}

#[derive(Default)]
pub struct Package {
    /// Sorted by path.
    pub files: Vec<File>,
    /// For each file, those that it uses and those that use it.
    uses: Vec<Vec<FileId>>,
    users: Vec<Vec<FileId>>,
    /// The files that define each top-level name, in the languages that need no import for it.
    definers: HashMap<String, Vec<FileId>>,
    /// For each file, its ends with those of the files that it uses, and of those that they use. An index is no step.
    one_away: Vec<Ends>,
    two_away: Vec<Ends>,
    /// Whether each file spells an address.
    has_address: Vec<bool>,
    declarations: OnceLock<Declarations>,
    deadline: Option<Instant>,
}

impl Package {
    /// Reads each file of code again, as long as there is time.
    pub fn link(files: Vec<File>, deadline: Instant) -> Self {
        let mut package = Self { files, deadline: Some(deadline), ..Self::default() };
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
        package.users = vec![Vec::new(); package.files.len()];
        for (user, used) in package.uses.iter().enumerate() {
            used.iter().for_each(|&file| package.users[file].push(user));
        }
        let own: Vec<Ends> = (0..package.files.len()).map(|file| package.ends(file)).collect();
        let with_used = package.widened(&own);
        let passed_on = |file: FileId| if package.is_index(file) { with_used[file] } else { own[file] };
        package.one_away = package.widened(&Vec::from_iter((0..own.len()).map(passed_on)));
        package.two_away = package.widened(&package.one_away);
        package
    }

    /// Each file's ends, with those that are given for the files that it uses.
    fn widened(&self, given: &[Ends]) -> Vec<Ends> {
        let with_used =
            |(file, used): (FileId, &Vec<FileId>)| used.iter().fold(self.ends(file), |all, &it| all | given[it]);
        self.uses.iter().enumerate().map(with_used).collect()
    }

    /// Whether a file's job is to pass on the names of its folder.
    pub fn is_index(&self, file: FileId) -> bool {
        let name = self.files.get(file).map_or("", |file| split(&file.path).1);
        name.starts_with("index.") || matches!(name, "__init__.py" | "mod.rs")
    }

    /// Whether a flow may start in a file, or its two ends may meet there whatever other files turn out to give.
    pub fn is_start(&self, file: FileId) -> bool {
        let (own, one_away) = (self.ends(file), self.one_away[file]);
        if self.language(file) == Some(Language::Shell) {
            return one_away.has_pair();
        }
        let with_users = self.users_of(file).fold(one_away, |all, user| all | self.one_away[user]);
        let is_small = |file: FileId| self.files[file].code.is_none_or(|code| code.size <= SMALL_FILE);
        let imports_address = self.uses[file].iter().any(|&used| self.has_address[used] && is_small(used));
        let spells_address = self.has_address[file] || (imports_address && (is_small(file) || own.has(End::Network)));
        own.has(End::Alone)
            || (own.has(End::Secret) && (with_users | self.two_away[file]).has(End::Network))
            || (own.has(End::Hiding) && (with_users.has(End::Network) || with_users.has(End::Runs)))
            || (own.has(End::Runs) && [End::Network, End::Decodes, End::Hiding].iter().any(|&it| one_away.has(it)))
            || (one_away.has(End::Runs) && (own.has(End::Network) || own.has(End::Decodes)))
            || (spells_address && one_away.has(End::Network) && one_away.has(End::Runs))
            || (spells_address && own.has(End::Network) && with_users.has(End::Runs))
    }

    /// The files that may pass a gift on to the end of a flow.
    pub fn takers_of<'a>(&'a self, gift: &'a Gift) -> impl Iterator<Item = FileId> + 'a {
        let names_it = |text: String| gift.names.iter().any(|name| text.contains(name));
        let takes = move |&user: &FileId| gift.is_whole_module || self.text(user).is_some_and(names_it);
        self.users_of(gift.file).take_while(|_| !self.is_late()).filter(takes)
    }

    /// The files that use one directly or through an index.
    fn users_of(&self, file: FileId) -> impl Iterator<Item = FileId> + '_ {
        let indexes = self.users[file].iter().filter(|&&user| self.is_index(user));
        self.users[file].iter().chain(indexes.flat_map(|&index| &self.users[index])).copied()
    }

    /// Whether a file may give something to those that use it, even if they give it nothing.
    pub fn may_give(&self, file: FileId) -> bool {
        let Some(Code { ends, size, .. }) = self.files[file].code else { return true };
        let may_hold_address = self.has_address[file] || ends.has(End::Network) || ends.has(End::Decodes);
        let holds_source = [End::Secret, End::Hiding, End::Alone].iter().any(|&end| ends.has(end));
        size <= SMALL_FILE || (size <= SMALL_CLIENT && may_hold_address) || holds_source || self.is_index(file)
    }

    pub fn takes_input(&self, file: FileId) -> bool {
        self.files.get(file).and_then(|file| file.code).is_some_and(|code| code.takes_input)
    }

    /// Whether a file is another, or is used by it directly or through an index.
    pub fn is_near(&self, file: FileId, other: FileId) -> bool {
        let uses = |user: FileId| self.uses.get(user).is_some_and(|used| used.binary_search(&file).is_ok());
        let mut used = self.uses.get(other).into_iter().flatten();
        file == other || uses(other) || used.any(|&index| self.is_index(index) && uses(index))
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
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
