//! Chooses the slices of code that a model is to read, and redacts them before they leave the cell.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

use super::tree::{Standing, Tree};
use super::{capabilities, content};
use crate::common::domain::{
    Capability, Excerpt, GapReason, Level, ReportedGap, Scanned, StaticMatch, Step, TreePath, Untrusted, Urgency,
    listed, redact_lines,
};
use crate::common::ecosystem::{
    Document, split, {self},
};
use crate::common::rules::language::Language;
use crate::common::rules::{
    RuleId, text, {self},
};
use crate::hands::formats::{npm, python};

const SLICE_BYTES: usize = 12_000;
/// Neighbouring slices share this much, and each starts with as much of the file's head, where its imports are.
const CONTEXT_BYTES: usize = 1500;
const PIECE_BYTES: usize = 500;
/// What a line costs beside its text.
const NUMBER_BYTES: usize = 8;
const OF_TARGET: usize = 1000;
const OF_DEPENDENCY: usize = 3;

/// A line, or a part of a long one, with the line's number.
type Piece<'a> = (u32, &'a str);

pub fn choose(tree: &Tree, static_matches: &[StaticMatch], deadline: Instant) -> Vec<Scanned> {
    let is_suspicious = |one: &&StaticMatch| {
        let rule = rules::find(one.rule.text()).filter(|rule| rule.id != RuleId::CodeCommittedSecret.as_str());
        !one.incidental && rule.is_some_and(|rule| rule.level > Level::Note)
    };
    let (suspicious, hooks) = (Vec::from_iter(static_matches.iter().filter(is_suspicious)), hook_files(tree));
    let most = if tree.standing == Standing::Dependency { OF_DEPENDENCY } else { OF_TARGET };
    let (mut chosen, mut left_out) = (Vec::<Excerpt>::new(), BTreeSet::new());
    for path in &tree.files {
        let matches: Vec<&StaticMatch> =
            suspicious.iter().copied().filter(|one| one.site.file.text() == path).collect();
        if matches.is_empty() && !hooks.contains(path) && !is_shipped_code(tree, path) {
            continue;
        }
        match (Instant::now() < deadline).then(|| tree.document(path).ok()).flatten() {
            Some(file) if file.text.starts_with('\x7f') => {}
            Some(file) => chosen.extend(slices(tree, &file, &matches, hooks.contains(path))),
            None => drop(left_out.insert(path.clone())),
        }
        chosen.sort_by_key(|excerpt| (excerpt.urgency, excerpt.path.text().matches('/').count()));
        let mut dropped = chosen.split_off(chosen.len().min(most));
        dropped.retain(|excerpt| tree.standing != Standing::Dependency || excerpt.urgency <= Urgency::Hook);
        left_out.extend(dropped.iter().map(|excerpt| excerpt.path.text().to_owned()));
    }
    // The host keeps these for thousands of packages, and few are ever read.
    if tree.standing == Standing::Dependency {
        chosen.truncate(chosen.partition_point(|excerpt| excerpt.urgency <= Urgency::Hook).max(1));
    }
    let gap = (!left_out.is_empty())
        .then(|| ReportedGap::new(Step::Model, GapReason::Oversized, listed(&Vec::from_iter(left_out), 20)));
    let gap = gap.map(|gap| gap.of(tree.package.clone()));
    chosen.into_iter().map(Scanned::Excerpt).chain(gap.map(Scanned::ReportedGap)).collect()
}

fn is_shipped_code(tree: &Tree, path: &str) -> bool {
    let is_code = Language::of(path, b"").is_some() || content::is_other_code(path);
    let is_generated = [".d.ts", ".d.mts", ".d.cts", ".min.js"].iter().any(|ending| path.ends_with(ending));
    let is_others = tree.standing != Standing::Dependency && tree.is_carried(path);
    is_code && !is_generated && !is_others && !tree.is_incidental(path) && !tree.is_echo(path)
}

fn hook_files(tree: &Tree) -> BTreeSet<String> {
    let manifest = tree.document("package.json").and_then(|file| npm::parse(&file)).unwrap_or_default();
    let commands = npm::hooks(&manifest, tree.standing == Standing::Project, false);
    let named =
        commands.iter().flat_map(|(_, command)| command.split(' ')).filter_map(|word| ecosystem::join("", word));
    let is_hook = |path: &&String| {
        (matches!(split(path).1, "build.rs" | "setup.py") && !tree.is_incidental(path)) || python::runs_at_start(path)
    };
    let is_code = |path: &String| tree.has(path) && Language::of(path, b"").is_some();
    named.filter(is_code).chain(tree.files.iter().filter(is_hook).cloned()).collect()
}

fn slices(tree: &Tree, file: &Document, matches: &[&StaticMatch], is_hook: bool) -> Vec<Excerpt> {
    let redacted = Document { path: String::new(), text: redact_lines(&file.text).into_owned() };
    let pieces = pieces(&redacted);
    let windows = windows(&pieces);
    let central = |one: &&StaticMatch| {
        let mut in_line = (0..pieces.len()).filter(|&at| pieces[at].0 == one.site.line);
        // In minified code, the evidence quotes the place in the line.
        let quotes =
            |at: &usize| one.details.iter().filter_map(|it| it.text().get(..20)).any(|it| pieces[*at].1.contains(it));
        let at = in_line.clone().find(quotes).or_else(|| in_line.next())?;
        windows.iter().filter(|window| window.contains(&at)).max_by_key(|it| (at - it.start).min(it.end - at))
    };
    let suspicious: Vec<&Range<usize>> = matches.iter().filter_map(central).collect();
    let is_capable = |language| {
        let wanted = |it| !matches!(it, Capability::Environment | Capability::NativeCode);
        !capabilities::in_code(language, &file.text, &text::search(&file.text), &wanted).is_empty()
    };
    let usual = match Language::of(&file.path, file.text.as_bytes()) {
        _ if is_hook => Urgency::Hook,
        Some(language) if is_capable(language) => Urgency::Capable,
        _ => Urgency::Plain,
    };
    let digest = (tree.standing == Standing::Project).then(|| tree.digest_of(&file.path)).flatten().map(Untrusted::new);
    let (head, is_code) = (fitting(pieces.iter(), CONTEXT_BYTES), is_hook || is_shipped_code(tree, &file.path));
    let excerpt = |window: &Range<usize>| Excerpt {
        package: tree.package.clone(),
        path: TreePath::new(&*file.path).shown(),
        urgency: if suspicious.contains(&window) { Urgency::Suspicious } else { usual },
        lines: (0..head.min(window.start))
            .chain(window.clone())
            .map(|at| (pieces[at].0, Untrusted::verbatim(pieces[at].1.to_owned())))
            .collect(),
        digest: digest.clone(),
    };
    windows.iter().filter(|window| is_code || suspicious.contains(window)).map(excerpt).collect()
}

/// Blank lines are left out, and so is padding that would push code out of sight.
fn pieces(file: &Document) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for (number, (_, mut rest)) in (1..).zip(file.lines()) {
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            if !piece.trim().is_empty() {
                pieces.push((number, piece));
            }
            rest = after;
        }
    }
    pieces
}

/// How many of these fit.
fn fitting<'a>(pieces: impl Iterator<Item = &'a Piece<'a>>, mut bytes: usize) -> usize {
    pieces.map_while(|(_, text)| bytes.checked_sub(text.len() + NUMBER_BYTES).map(|left| bytes = left)).count()
}

fn windows(pieces: &[Piece]) -> Vec<Range<usize>> {
    let from = |start: usize| start..start + fitting(pieces[start..].iter(), SLICE_BYTES);
    let next = |last: &Range<usize>| {
        (last.end < pieces.len()).then(|| from(last.end - fitting(pieces[..last.end].iter().rev(), CONTEXT_BYTES)))
    };
    std::iter::successors((!pieces.is_empty()).then(|| from(0)), next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_overlap_and_cover_even_one_endless_line() {
        for text in ["let a = 1;\n".repeat(3000), "é".repeat(30_000), format!("a{}b", " ".repeat(50_000))] {
            let file = Document::sample("a.js", &text);
            let (pieces, visible) = (pieces(&file), |text: &str| text.replace([' ', '\n'], ""));
            assert_eq!(pieces.iter().map(|(_, text)| visible(text)).collect::<String>(), visible(&text));
            let windows = windows(&pieces);
            assert_eq!((windows[0].start, windows[windows.len() - 1].end), (0, pieces.len()));
            assert!(windows.windows(2).all(|pair| pair[0].start < pair[1].start && pair[1].start < pair[0].end));
        }
    }
}
