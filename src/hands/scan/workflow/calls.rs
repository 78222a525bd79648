//! The reusable workflows and composite actions of the same tree that a workflow calls.
//!
//! A called file is read again for each call, with the caller's triggers and inputs. What is found then is reported
//! at the call, since the called file is harmless without it.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::guards::OpenTriggers;
use super::outsiders::{OutsideText, Scope};
use super::walk::{Outcome, Step};
use super::{Workflow, is_one, lower};
use crate::common::domain::StaticMatch;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{Document, join, pattern, split};
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;
use crate::hands::scan::tree::Tree;

/// GitHub nests no deeper.
const MAX_DEPTH: usize = 10;
/// How much of other files is read for one workflow. Each file counts as at least `MIN_COST`.
const MAX_OTHER_BYTES: usize = 16 << 20;
const MIN_COST: usize = 4 << 10;
/// Through how many jobs and steps text is followed, with those of the called files.
const MAX_STEPS: usize = 20_000;
/// A longer input is no reference to a commit, and is not put in its name's place.
const MAX_INPUT_BYTES: usize = 256;

/// What a called file is given.
pub struct Caller {
    pub scope: Scope,
    pub open: OpenTriggers,
    pub is_guarded: bool,
    /// As the caller writes them, in lower case.
    inputs: HashMap<String, String>,
    depth: usize,
}

/// The rest of the tree as one workflow sees it, and the limits that it shares with the files that it calls.
pub struct OtherFiles<'a> {
    tree: &'a Tree,
    /// The workflow's own.
    path: &'a str,
    bytes_left: Cell<usize>,
    steps_left: Cell<usize>,
    left_out: OnceCell<String>,
}

impl<'a> OtherFiles<'a> {
    pub fn new(tree: &'a Tree, path: &'a str) -> Self {
        Self {
            tree,
            path,
            bytes_left: Cell::new(MAX_OTHER_BYTES),
            steps_left: Cell::new(MAX_STEPS),
            left_out: OnceCell::new(),
        }
    }

    /// The first reason why something was not followed.
    pub fn left_out(&self) -> Option<&str> {
        self.left_out.get().map(String::as_str)
    }

    pub fn leave_out(&self, reason: &str) {
        self.left_out.get_or_init(|| reason.to_owned());
    }

    /// What the next job or step starts with. Past the limit, that is nothing.
    pub fn hand_on(&self, scope: &Scope) -> Scope {
        if self.steps_left.get() == 0 {
            self.leave_out("it has too many steps");
            return Scope::default();
        }
        self.steps_left.set(self.steps_left.get() - 1);
        scope.clone()
    }

    /// The workflow or action of the tree that a `uses` names.
    pub fn path_of(&self, uses: &str) -> Option<String> {
        let relative = uses.strip_prefix("./").or(uses.strip_prefix("$/"))?;
        let spellings = [relative.to_owned(), format!("./{relative}/action.yml"), format!("./{relative}/action.yaml")];
        spellings.iter().filter_map(|spelling| self.find(spelling)).find(|path| is_one(path))
    }

    /// A file by its path from the repository's top, which may be any folder above the workflow.
    pub fn find(&self, relative: &str) -> Option<String> {
        let folder = split(self.path).0;
        let top = folder.strip_suffix(".github/workflows").unwrap_or(folder).trim_end_matches('/');
        upwards(top).filter_map(|folder| join(folder, relative)).find(|path| self.tree.has(path))
    }

    /// A file that cannot be read is named as a gap when its own turn comes.
    pub fn document(&self, path: &str) -> Option<Document> {
        if self.bytes_left.get() == 0 {
            self.leave_out("it calls on too much of other files");
            return None;
        }
        let file = self.tree.document(path).ok();
        let cost = file.as_ref().map_or(0, |file| file.text.len()).max(MIN_COST);
        self.bytes_left.set(self.bytes_left.get().saturating_sub(cost));
        file
    }

    /// The workflows in the same folder.
    pub fn workflows(&self) -> impl Iterator<Item = Node> {
        let folder = split(self.path).0;
        let paths = self.tree.files.iter().filter(move |path| split(path).0 == folder && is_one(path));
        paths.filter_map(|path| self.document(path)?.yaml_tree().ok())
    }
}

impl<'a> Workflow<'a> {
    /// Follows the `uses` of a job or a step, if that is in the tree.
    pub(super) fn call(&mut self, step: &Step<'a>) -> Outcome {
        let unknown = Outcome { open: step.open.clone(), ..Outcome::default() };
        // Without an outsider's trigger, reading the file again would tell no more than its own reading does.
        if !self.has_trigger(&LISTS.privileged) && !self.has_trigger(&LISTS.public) {
            return unknown;
        }
        let uses = &step.node["uses"];
        let Some(file) = self.others.path_of(uses.text()).and_then(|path| self.others.document(&path)) else {
            return unknown;
        };
        let Ok(top) = file.yaml_tree() else { return unknown };
        let caller = self.as_caller(step, &top);
        if caller.depth > MAX_DEPTH {
            self.others.leave_out("its calls are nested too deeply");
            return unknown;
        }
        let mut callee = Workflow::new(&file, &top, self.others);
        callee.triggers.clone_from(&self.triggers);
        callee.caller = Some(&caller);
        let outcome = callee.follow_outsiders();
        let site = self.file.site_at(uses.at);
        for inner in callee.found {
            let subject = format!("{} {} {}", step.job_name, file.path, inner.subject.text());
            let place = format!("in {}: {}", file.path, inner.site.snippet.text().trim());
            self.found.push(StaticMatch { site: site.clone(), ..inner }.about(&subject).showing(place));
        }
        outcome
    }

    /// A text in lower case, with what the caller gives for each input in that input's place.
    pub(super) fn with_inputs(&self, text: &str) -> String {
        static INPUT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\$\{\{ *)?\binputs\.([a-z0-9_-]+)(?: *\}\})?"));
        let Some(caller) = self.caller else { return text.to_owned() };
        let given = |found: &Captures| caller.inputs.get(&found[1]).cloned().unwrap_or_else(|| found[0].to_owned());
        INPUT.replace_all(text, given).into_owned()
    }

    fn as_caller(&self, step: &Step<'a>, callee: &Node) -> Caller {
        let is_action = callee.has("runs");
        let (mut scope, mut inputs) = (step.scope.for_callee(is_action), HashMap::new());
        let defaults = callee["inputs"].entries().map(|(name, input)| (name, &input["default"]));
        for (name, value) in defaults.chain(step.node["with"].entries()) {
            let name = name.to_ascii_lowercase();
            let text = step.scope.text_in(value).map(|text| OutsideText { is_from_caller: true, ..text });
            if text.is_some() || inputs.contains_key(&name) {
                scope.set(&format!("inputs.{name}"), text);
            }
            let written = self.with_inputs(&lower(value));
            if written.len() <= MAX_INPUT_BYTES {
                inputs.insert(name, written);
            }
        }
        let is_shut = !step.open.surely_includes(&LISTS.privileged);
        Caller {
            scope,
            open: step.open.clone(),
            is_guarded: is_shut || self.is_guarded(step.job),
            inputs,
            depth: self.caller.map_or(0, |caller| caller.depth) + 1,
        }
    }
}
