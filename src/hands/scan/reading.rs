//! What the rules have found in some of a tree's files.

use std::collections::{BTreeSet, HashMap};

use super::capabilities::Sightings;
use super::flow::{Analysis, Code};
use super::signs::PlacedSign;
use crate::common::domain::{DeclaredHooks, Site, StaticMatch, UnreadFile};
use crate::common::ecosystem::Document;
use crate::common::rules;
use crate::common::rules::{Rule, RuleId};

/// What has been found in some of a tree's files.
#[derive(Default)]
pub struct Reading {
    pub files: u32,
    pub parsed: u32,
    pub static_matches: Vec<StaticMatch>,
    /// Each with its format. How much they weigh depends on the rest of the package.
    pub executables: Vec<(String, &'static str)>,
    /// Scripts whose flows have been reported at the hook that starts them.
    pub started: Vec<String>,
    /// The first auto-run hook of each file that has one to start.
    pub auto_run_hooks: Vec<Site>,
    pub hooks: BTreeSet<DeclaredHooks>,
    pub unread: Vec<UnreadFile>,
    pub capabilities: Sightings,
    /// Each with the reason.
    pub unparsed: Vec<String>,
    /// What is known of each file of code, by its path.
    pub code: HashMap<String, Code>,
    /// Those with install hooks, and makefiles that decode something.
    pub manifests: Vec<String>,
    pub signs: Vec<PlacedSign>,
    /// The files that shipped code imports, wherever they lie.
    pub imported: BTreeSet<String>,
}

/// A rule's match at an offset.
pub fn static_match(rule: impl Into<&'static Rule>, file: &Document, at: usize) -> StaticMatch {
    file.beyond_snippet(at).into_iter().fold(StaticMatch::new(rule, file.site_at(at)), StaticMatch::showing)
}

/// A match that is about a whole file.
pub fn whole_file(rule: RuleId, path: &str) -> StaticMatch {
    static_match(rule, &Document { path: path.into(), text: String::new() }, 0)
}

impl Reading {
    pub fn merged(mut self, other: Self) -> Self {
        (self.files, self.parsed) = (self.files + other.files, self.parsed + other.parsed);
        self.static_matches.extend(other.static_matches);
        self.executables.extend(other.executables);
        self.started.extend(other.started);
        self.auto_run_hooks.extend(other.auto_run_hooks);
        self.hooks.extend(other.hooks);
        self.unread.extend(other.unread);
        self.capabilities.merge(other.capabilities);
        self.unparsed.extend(other.unparsed);
        self.code.extend(other.code);
        self.manifests.extend(other.manifests);
        self.signs.extend(other.signs);
        self.imported.extend(other.imported);
        self
    }

    /// One match for each rule that one of these flows fires.
    pub fn note_flows(&mut self, analysis: &Analysis, static_match: impl Fn(&'static Rule, usize) -> StaticMatch) {
        for rule in rules::all() {
            let flow = analysis.flows.iter().find(|flow| rule.flows.contains(&(flow.from, flow.to)));
            self.static_matches.extend(flow.map(|flow| static_match(rule, flow.at)));
        }
    }
}
