//! What keeps a pass from being a clean one, in the few words that a headline has room for.

use super::{Coverage, Gap, GapReason, Outcome, Step};

impl Coverage {
    /// Each step that failed or was skipped, in whole or in part.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let mut found: Vec<(Step, &str)> = Vec::new();
        for run in self.units.iter().flat_map(|unit| &unit.steps) {
            if matches!(run.outcome, Outcome::Failed(_)) {
                found.push((run.step, failure(run.step)));
            }
        }
        let failed: Vec<Step> = found.iter().map(|(step, _)| *step).collect();
        for gap in self.gaps.iter().filter(|gap| !gap.reason.is_minor() && !failed.contains(&gap.step)) {
            found.push((gap.step, omission(gap)));
        }
        // A stored report may have no gap for advisories that were switched off.
        if self.scan.as_ref().is_some_and(|scan| scan.listed > 0 && scan.advisories.is_none()) {
            found.retain(|(step, _)| *step != Step::Advisories);
            found.push((Step::Advisories, NO_ADVISORIES));
        }
        // What was to be run comes first.
        found.sort_by_key(|&(step, words)| (step < Step::Fetch && words != NOTHING_RUN, step));
        let mut caveats: Vec<String> = Vec::new();
        for (_, words) in found {
            if !caveats.iter().any(|known| known == words) {
                caveats.push(words.to_owned());
            }
        }
        caveats
    }
}

const NO_ADVISORIES: &str = "advisories were not looked up";
const NOTHING_RUN: &str = "nothing was run";

impl GapReason {
    /// Most projects have gaps of these kinds, so reports only count them and list them last. Any other kind is a caveat.
    pub(crate) fn is_minor(self) -> bool {
        use GapReason::{Fixture, Ignored, LeftOut, Link, NoHistory, NoSource, Optional, Oversized, Stalled};
        matches!(self, Fixture | Ignored | LeftOut | Link | NoHistory | NoSource | Optional | Oversized | Stalled)
            || self == Self::UnchangedAction
    }
}

fn failure(step: Step) -> &'static str {
    match step {
        Step::Fetch => "the fetch failed",
        Step::Hooks => "a hook failed",
        Step::Build => "the build failed",
        Step::Tests => "the tests failed",
        _ => "a probe failed",
    }
}

fn omission(gap: &Gap) -> &'static str {
    match (gap.step, gap.reason) {
        (_, GapReason::StaticOnly) => NOTHING_RUN,
        (_, GapReason::NotSelected) => "part of the target was left out",
        (_, GapReason::Archive) => "archives were not unpacked",
        (_, GapReason::NoServer) => "the server did not start",
        (_, GapReason::SilentServer) => "an MCP server did not start",
        (_, GapReason::UnsupportedAction | GapReason::EndedEarly) => "an Action was not run in full",
        (_, GapReason::Compiled) => "compiled dependencies were only partly read",
        (_, GapReason::NotSearched) => "some languages were not searched for vulnerabilities",
        (Step::Languages, GapReason::NoSyntax) => "some languages were searched only as text",
        (Step::Languages, _) => "some languages were not built",
        (Step::Advisories, GapReason::SwitchedOff) => NO_ADVISORIES,
        (Step::Advisories, _) => "some advisories were not looked up",
        (Step::Probes, GapReason::SwitchedOff) => "probes were switched off",
        (Step::Probes, _) => "some probes did not run",
        (Step::Scan | Step::Files, _) => "some files were not read",
        (Step::Submodules, _) => "a submodule was not fetched",
        (Step::Packages, _) => "some packages were not built",
        (Step::Releases, _) => "some versions were not compared with their registry",
        (Step::Source, _) => "the package was not compared with its source",
        (Step::Base, _) => "the base was not run in full",
        (Step::Fetch, _) => "some dependencies were not fetched",
        (Step::Hooks, _) => "some hooks did not run",
        (Step::Build, _) => "the build did not run in full",
        (Step::Tests, _) => "the tests did not run in full",
        (Step::Model, GapReason::SwitchedOff) => "no model read the code",
        (Step::Model, _) => "the model did not finish",
        (Step::Scanners, GapReason::Unparsed) => "a scanner could not read everything",
        (Step::Scanners, _) => "a scanner did not finish",
    }
}
