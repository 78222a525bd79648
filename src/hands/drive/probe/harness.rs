//! Builds the program that calls compiled packages, writes its plan, and counts what it has called.
//!
//! The plan has lines of fields between tabs. `turn` starts a package, `call` one of its functions with its number,
//! whether it reads settings and the keys for maps, and `try` is one attempt at that function. The other lines are settings.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::selection::{Selection, select};
use super::turn::{Depth, Turn, WORD};
use super::{arguments, excuse, wallets};
use crate::common::domain::{MIB, Outcome, Owner, listed};
use crate::hands::drive::DriverContext;
use crate::hands::drive::context::CI_VARIABLES;
use crate::hands::drive::loader::{Build, Call, Harness, Subject};
use crate::hands::files;
use crate::hands::tracer::{Job, TURNS};

const PROGRAM: &str = "/workspace/.tools/calls";
const PLAN: &str = "/workspace/.tools/calls.plan";
/// The harness adds a line with a function's number once a call of it has returned or panicked.
const CALLED: &str = "/workspace/.tools/calls.done";
const MAX_CALLED_BYTES: u64 = 4 * MIB;
/// A larger program takes so long to compile that the most urgent packages might not be called at all.
const MAX_CALLS_IN_PROGRAM: usize = 1500;
/// A compiler reports names, types and borrows in separate passes.
const MAX_COMPILATIONS: usize = 5;
const NAMED_FUNCTIONS: usize = 2;

static ERROR_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\S*calls\.(?:rs|go):([0-9]+):").expect("a valid pattern"));

pub struct Workshop<'a> {
    harness: &'a dyn Harness,
    /// By their entries, which no two subjects share.
    packages: BTreeMap<Vec<String>, Package>,
    next_number: usize,
    /// The numbers of the calls that do not compile.
    rejected: HashSet<usize>,
    /// What the present program links.
    built: Vec<Vec<String>>,
}

struct Package {
    owner: Owner,
    selection: Selection,
    /// That of its first call. The others follow.
    first_number: usize,
    /// `None` until it has had its turn.
    uncalled: Option<Vec<String>>,
}

impl Package {
    fn calls(&self, subject: usize) -> impl Iterator<Item = Call<'_>> {
        let numbered = (self.first_number..).zip(&self.selection.chosen);
        numbered.map(move |(number, chosen)| Call { number, subject, function: &chosen.function })
    }
}

impl<'a> Workshop<'a> {
    pub fn new(harness: &'a dyn Harness) -> Self {
        Self { harness, packages: BTreeMap::new(), next_number: 0, rejected: HashSet::new(), built: Vec::new() }
    }

    pub fn has_calls(&mut self, turn: &Turn) -> bool {
        !self.read(turn).selection.chosen.is_empty()
    }

    fn read(&mut self, turn: &Turn) -> &Package {
        self.packages.entry(turn.subject.entries.clone()).or_insert_with(|| {
            let (selection, first_number) = (select(self.harness.interface(turn.subject), turn), self.next_number);
            self.next_number += selection.chosen.len();
            Package { owner: turn.subject.owner.clone(), selection, first_number, uncalled: None }
        })
    }

    /// Builds a program for as many of these turns as it can, from the first on, and says for how many.
    ///
    /// It links no other package, since one that acts before `main` would put the blame on these.
    pub fn build(&mut self, context: &mut DriverContext, turns: &[Turn]) -> Result<usize> {
        let (mut count, mut calls) = (0, 0);
        for turn in turns {
            calls += self.read(turn).selection.chosen.len();
            if count > 0 && (calls > MAX_CALLS_IN_PROGRAM || context.runner.time_left().is_zero()) {
                break;
            }
            count += 1;
        }
        // A compiler loads the packages' macros, whose deeds the hooks have already shown.
        context.runner.watch.recorder.keep_only(|_| false);
        while count > 0 && !self.compile(context, &turns[..count])? {
            count /= 2;
        }
        context.runner.watch.recorder.keep_only(excuse::is_sent_unasked);
        Ok(count)
    }

    /// Leaves out the calls that the compiler rejects, until it takes the rest.
    fn compile(&mut self, context: &mut DriverContext, turns: &[Turn]) -> Result<bool> {
        let subjects: Vec<&Subject> = turns.iter().map(|turn| turn.subject).collect();
        let linked: Vec<Vec<String>> = subjects.iter().map(|subject| subject.entries.clone()).collect();
        if self.built == linked {
            return Ok(true);
        }
        self.built.clear();
        for _ in 0..MAX_COMPILATIONS {
            let all = linked.iter().enumerate().filter_map(|(at, it)| Some(self.packages.get(it)?.calls(at))).flatten();
            let calls: Vec<Call> = all.filter(|call| !self.rejected.contains(&call.number)).collect();
            let source = self.harness.source(&subjects, &calls);
            let finished =
                self.harness.compile(context, &Build { subjects: &subjects, source: &source, program: PROGRAM })?;
            if finished.outcome == Outcome::Passed {
                self.built = linked;
                return Ok(true);
            }
            let rejected = rejected_calls(&source, &String::from_utf8_lossy(&finished.answer));
            if rejected.is_empty() {
                break;
            }
            self.rejected.extend(rejected);
        }
        Ok(false)
    }

    pub fn job(&self, context: &DriverContext, turns: &[Turn]) -> Job {
        let mut plan = format!("turns\t{TURNS}\ncalled\t{CALLED}\nword\t{}\n", *WORD);
        plan += &format!("key\t{}\n", wallets::key(&context.home).unwrap_or_else(|| WORD.clone()));
        for (name, value) in CI_VARIABLES {
            plan += &format!("ci\t{name}\t{value}\n");
        }
        plan += &format!("patience\t{}\n", context.patience().as_millis());
        let mut handed = BTreeSet::new();
        for (at, turn) in turns.iter().enumerate() {
            plan += if turn.depth >= Depth::Changed { "turn\tlong\n" } else { "turn\tshort\n" };
            let Some(package) = self.packages.get(&turn.subject.entries) else { continue };
            for (call, chosen) in package.calls(at).zip(&package.selection.chosen) {
                if self.rejected.contains(&call.number) {
                    continue;
                }
                plan += &plan_line(&format!("call\t{}\t{}", call.number, chosen.reads_settings), &chosen.keys);
                plan.extend(chosen.attempts.iter().map(|attempt| plan_line("try", attempt)));
                handed.extend(chosen.attempts.iter().flatten().map(String::as_str));
            }
        }
        arguments::note_handed(handed.into_iter());
        // If code that has run has put something in their way, the harness does not start, and its packages are named.
        let _ = files::write(PLAN.as_ref(), plan, 0o644);
        let _ = files::write(CALLED.as_ref(), "", 0o644);
        // It finds the plan beside itself. An argument would be taken up by functions that read the command line.
        context.job([PROGRAM])
    }

    /// Notes which functions of these turns the run that has just ended did not call.
    pub fn count_calls(&mut self, done: &[Turn]) {
        let lines = files::head(CALLED.as_ref(), MAX_CALLED_BYTES).unwrap_or_default();
        let called: HashSet<usize> = String::from_utf8_lossy(&lines).lines().flat_map(str::parse).collect();
        for (at, turn) in done.iter().enumerate() {
            let Some(package) = self.packages.get_mut(&turn.subject.entries) else { continue };
            let missed =
                package.calls(at).filter(|it| it.function.definition.is_some() && !called.contains(&it.number));
            package.uncalled = Some(missed.map(|call| call.function.path.clone()).collect());
        }
    }

    /// A few words on each package that was not called in full.
    pub fn left_out(&self) -> Vec<String> {
        let is_brief = self.packages.values().filter(|package| package.uncalled.is_some()).count() > 3;
        let mut notes = Vec::new();
        for Package { owner, selection, uncalled, .. } in self.packages.values() {
            let chosen = selection.chosen.iter().filter(|chosen| chosen.function.definition.is_some()).count();
            let names = uncalled.as_deref().unwrap_or_default();
            let (missed, all) = (names.len() + selection.surplus, chosen + selection.surplus);
            if uncalled.is_some() && missed > 0 {
                let mut note = format!("{missed} of {all} functions of {owner}");
                if !is_brief && !names.is_empty() {
                    note += &format!(" (such as {})", listed(&names[..names.len().min(NAMED_FUNCTIONS)], usize::MAX));
                }
                notes.push(note);
            }
            if selection.is_partly_read {
                notes.push(format!("the unread source of {owner}"));
            }
        }
        notes
    }
}

fn plan_line(head: &str, texts: &[String]) -> String {
    texts.iter().fold(head.to_owned(), |line, text| line + "\t" + text) + "\n"
}

/// The numbers of the calls on whose lines the compiler has found errors.
fn rejected_calls(source: &str, errors: &str) -> HashSet<usize> {
    let lines: Vec<&str> = source.lines().collect();
    let call_at = |line: &str| {
        let line = lines.get(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        line.rsplit_once(Call::MARK)?.1.parse().ok()
    };
    ERROR_LINE.captures_iter(errors).filter_map(|error| call_at(&error[1])).collect()
}
