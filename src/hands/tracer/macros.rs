//! Blame inside rustc. A proc macro runs in the compiler of the crate that uses it, so the macros
//! that this compiler has loaded are the candidates. The return addresses on the stack say which
//! one is acting. A macro could forge those, so among several it is only the likeliest.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nix::unistd::Pid;

use super::tracee::Tracee;
use crate::common::domain::{Actor, Origin};

/// A plain call has its caller just above it on the stack. The resolver's frames are far larger.
const NEAR_PAGES: usize = 3;
const FAR_PAGES: usize = 64;
const CALLERS: usize = 16;

#[derive(Default)]
pub struct Macros {
    /// The owner of each library that this build has made, by file name.
    built: HashMap<String, Origin>,
    loaded: HashMap<Pid, Vec<String>>,
}

impl Macros {
    pub fn built(&mut self, library: &str, owner: &Origin) {
        self.built.insert(library.to_owned(), owner.clone());
    }

    /// Notes that a compiler has opened a file.
    pub fn opened(&mut self, compiler: Pid, file: &Path) {
        if let Some(name) =
            file.file_name().and_then(|name| name.to_str()).filter(|name| self.built.contains_key(*name))
        {
            let loaded = self.loaded.entry(compiler).or_default();
            if !loaded.iter().any(|known| known == name) {
                loaded.push(name.to_owned());
            }
        }
    }

    pub fn forget(&mut self, process: Pid) {
        self.loaded.remove(&process);
    }

    /// The actor behind a stopped thread. `only_macros_can` is for what rustc itself never does.
    pub fn narrow(&self, tracee: Tracee, actor: &Arc<Actor>, only_macros_can: bool) -> Arc<Actor> {
        let Some(loaded) = self.loaded.get(&tracee.process) else { return actor.clone() };
        let callers = callers(tracee, loaded, only_macros_can).unwrap_or_default();
        // Old addresses linger in unused parts of the stack, so no single one decides.
        let share = |library: Option<&String>| callers.iter().filter(|caller| **caller == library).count();
        let acting = callers.iter().flatten().rev().copied().max_by_key(|library| share(Some(library)));
        let acting = if only_macros_can { acting.or(loaded.first()) } else { acting };
        let Some(acting) = acting else { return actor.clone() };
        let owner = |library: &String| self.built.get(library);

        let mut suspects: Vec<&Origin> = owner(acting).into_iter().collect();
        suspects.extend(loaded.iter().filter(|library| *library != acting).filter_map(owner));
        // The compiler's own code reads files for the crate, as in `include_str!`.
        if share(None) > share(Some(acting)) {
            suspects.insert(usize::from(actor.origin.package().is_none()), &actor.origin);
        }
        let origin = match suspects[..] {
            [first, _, ..] if first.package().is_some() => {
                Origin::Shared(suspects.iter().filter_map(|s| s.package()).cloned().collect())
            }
            [first, ..] => first.clone(),
            [] => return actor.clone(),
        };
        Arc::new(Actor { origin, ..Actor::clone(actor) })
    }
}

/// Whose code the nearest addresses on the stack point into: a library's, or the compiler's own.
fn callers(tracee: Tracee, libraries: &[String], only_macros_can: bool) -> Option<Vec<Option<&String>>> {
    let maps = std::fs::read_to_string(tracee.in_proc("maps")).ok()?;
    let code = |line: &str| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        if !fields.next()?.contains('x') {
            return None;
        }
        let name = line.rsplit('/').next()?;
        let library = libraries.iter().find(|library| *library == name);
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        (library.is_some() || (!only_macros_can && name.starts_with("librustc_driver"))).then_some((range, library))
    };
    let ranges: Vec<(Range<u64>, Option<&String>)> = maps.lines().filter_map(code).collect();
    let owner = |word: &[u8; 8]| {
        ranges.iter().find(|(range, _)| range.contains(&u64::from_ne_bytes(*word))).map(|(_, owner)| *owner)
    };
    let pages = tracee.pages(tracee.stop()?.stack & !7).take(if only_macros_can { FAR_PAGES } else { NEAR_PAGES });
    Some(pages.flat_map(|page| page.as_chunks().0.iter().filter_map(owner).collect::<Vec<_>>()).take(CALLERS).collect())
}
