//! Searches the target's shipped code for imports of some packages, and for calls of some of their functions.
//!
//! A yes needs a line of the syntax tree. A no for a function needs that its name stands nowhere in the code, since a
//! function can be used in more ways than are followed here. Whatever lies between is not known.

mod matching;
mod outline;

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use self::matching::Function;
use self::outline::Outline;
use super::in_threads;
use super::tree::{Standing, Tree};
use crate::common::domain::{Ecosystem, Scope, Sighting, Site, Usage, UseAnswer, UseQuestion};
use crate::common::ecosystem::Document;
use crate::common::ecosystem::places::below;
use crate::common::rules::language::Language;
use crate::common::wire::PROJECT;
use crate::hands::files;

/// A syntax tree takes up to a hundred times its text.
const MAX_PARSED_BYTES: usize = 1 << 20;
/// Enough for a `#!` line.
const START: u64 = 256;
/// Files that can import packages, and that no grammar here reads.
const UNPARSED: [(&str, Ecosystem); 7] = [
    (".vue", Ecosystem::Npm),
    (".svelte", Ecosystem::Npm),
    (".astro", Ecosystem::Npm),
    (".mdx", Ecosystem::Npm),
    (".html", Ecosystem::Npm),
    (".ipynb", Ecosystem::Pypi),
    (".pyx", Ecosystem::Pypi),
];

/// A question, ready to be put to each file.
struct Search<'a> {
    question: &'a UseQuestion,
    modules: Vec<&'a str>,
    functions: Vec<Function<'a>>,
}

/// One answer for each question, in their order.
pub fn find_uses(questions: &[UseQuestion], scope: &Scope, deadline: Instant) -> Result<Vec<UseAnswer>> {
    let mut tree = Tree::read(Path::new(PROJECT), Standing::Project, None, &|_| false);
    ensure!(tree.unlisted.is_empty(), "a folder cannot be listed");
    let mut shipped: Vec<String> =
        std::mem::take(&mut tree.files).into_iter().filter(|it| tree.is_own(it) && !tree.is_incidental(it)).collect();
    let left_out = shipped.extract_if(.., |path| !scope.admits(path)).count();
    let searches: Vec<Search> = questions.iter().map(Search::new).collect();
    let blank = || searches.iter().map(Search::blank_answer).collect::<Vec<_>>();
    let read = |answers: &mut Option<Vec<UseAnswer>>, at: usize| {
        read_file(&tree, &shipped[at], &searches, answers.get_or_insert_with(blank));
    };
    let (parts, is_whole) = in_threads(shipped.len(), shipped.len(), deadline, read)?;
    let mut answers = blank();
    for part in parts.into_iter().flatten() {
        for (answer, other) in answers.iter_mut().zip(part) {
            let others = [other.import].into_iter().chain(other.calls);
            sightings(answer).zip(others).for_each(|(known, new)| keep_better(known, new));
        }
    }
    if !is_whole || left_out > 0 {
        answers.iter_mut().for_each(cast_doubt);
    }
    Ok(answers)
}

fn read_file(tree: &Tree, path: &str, searches: &[Search], answers: &mut [UseAnswer]) {
    let start = tree.place(path).and_then(|place| files::head(place, START).ok()).unwrap_or_default();
    let language = Language::of(path, &start).filter(|_| !path.ends_with(".d.ts") && !path.ends_with(".pth"));
    let unparsed = UNPARSED.iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, ecosystem)| *ecosystem);
    let ecosystem = language.and_then(outline::ecosystem_of).or(unparsed);
    let asked = searches.iter().zip(answers).filter(|(search, _)| Some(search.question.ecosystem) == ecosystem);
    let asked: Vec<_> = asked.collect();
    if asked.is_empty() {
        return;
    }
    let Ok(file) = tree.document(path) else {
        return asked.into_iter().for_each(|(_, answer)| cast_doubt(answer));
    };
    let words: HashSet<&str> = file.text.split(|c| !outline::is_name_character(c)).collect();
    let mut outline = None;
    for (search, answer) in asked {
        for (function, call) in search.functions.iter().zip(&mut answer.calls) {
            if words.contains(function.name()) {
                keep_better(call, Sighting::NOT_KNOWN);
            }
        }
        // `from a import b` does not spell `a.b`.
        let is_mentioned = |module: &&str| module.split('.').all(|part| file.text.contains(part));
        if !search.modules.iter().any(is_mentioned) {
            continue;
        }
        let parse = || Outline::of(language.filter(|_| file.text.len() <= MAX_PARSED_BYTES)?, &file.text);
        match outline.get_or_insert_with(parse) {
            Some(outline) => search.read(&file, outline, &words, answer),
            None => keep_better(&mut answer.import, Sighting::NOT_KNOWN),
        }
    }
}

impl<'a> Search<'a> {
    fn new(question: &'a UseQuestion) -> Self {
        let modules = question.modules.iter().map(|module| module.text()).collect();
        Self { question, modules, functions: question.functions.iter().map(|it| Function::new(it.text())).collect() }
    }

    fn blank_answer(&self) -> UseAnswer {
        UseAnswer { import: Sighting::ABSENT, calls: vec![Sighting::ABSENT; self.functions.len()] }
    }

    fn read(&self, file: &Document, outline: &Outline, words: &HashSet<&str>, answer: &mut UseAnswer) {
        let is_ours = |path: &str| self.modules.iter().any(|module| matching::lies_in(path, module, outline.language));
        let Some(import) = outline.imports.iter().find(|import| is_ours(&import.module)) else {
            if outline.has_errors {
                keep_better(&mut answer.import, Sighting::NOT_KNOWN);
            }
            return;
        };
        // Another project of the target may have another version.
        if !self.question.folders.iter().any(|folder| below(&file.path, folder.text()).is_some()) {
            return keep_better(&mut answer.import, Sighting::NOT_KNOWN);
        }
        keep_better(&mut answer.import, Sighting { usage: Usage::Yes, site: Some(file.site_at(import.at)) });
        let callees = matching::callees(outline, &is_ours);
        for (function, call) in self.functions.iter().zip(&mut answer.calls) {
            // What is imported from a module of its own, as from `lodash/merge`, has that name among the words too.
            if !words.contains(function.name()) {
                continue;
            }
            if let Some((usage, at)) = callees.iter().filter_map(|callee| Some((function.is(callee)?, callee.at))).min()
            {
                keep_better(call, Sighting { usage, site: Some(file.site_at(at)) });
            }
        }
    }
}

fn sightings(answer: &mut UseAnswer) -> impl Iterator<Item = &mut Sighting> {
    [&mut answer.import].into_iter().chain(&mut answer.calls)
}

/// Some code was not read, so nothing can be said to be absent.
fn cast_doubt(answer: &mut UseAnswer) {
    sightings(answer).for_each(|known| keep_better(known, Sighting::NOT_KNOWN));
}

/// Among equal answers the first place wins, so the result does not depend on the order of the threads.
fn keep_better(known: &mut Sighting, new: Sighting) {
    let order = |it: &Sighting| (it.usage, it.site.as_ref().map(|Site { path, line, .. }| (path.clone(), *line)));
    if order(&new) < order(known) {
        *known = new;
    }
}
