//! What a review came to, in values that can hold no text. This is all of a report that an agent is told of.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::problem::Problem;
use crate::common::domain::{Ecosystem, GapReason, Level, Report, Step, Verdict, spelled};
use crate::common::rules;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub findings: Vec<RuleCount>,
    pub gaps: Vec<GapCount>,
    pub problem: Option<Problem>,
    /// The page for a person. The host chose this path.
    pub report: Option<PathBuf>,
}

// Text needs the heap or a borrow, so a part of an outcome that holds any stops this from compiling. So does a new part.
const _: fn(Outcome) = |Outcome { status, findings, gaps, problem, report: _ }| {
    fn holds_no_text<T: Copy + serde::de::DeserializeOwned>(_: T) {}
    holds_no_text((status, findings[0], gaps[0], problem));
};

/// Only `pass` and `pass-with-gaps` say that the code was run and nothing failed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Status {
    Pass,
    PassWithGaps,
    Fail,
    Incomplete,
    NotRun,
    Error,
    Cancelled,
    Running,
}
spelled!(Status, "verdict", {
    Pass => "pass", PassWithGaps => "pass-with-gaps", Fail => "fail", Incomplete => "incomplete", NotRun => "not-run",
    Error => "error", Cancelled => "cancelled", Running => "running",
});

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RuleCount {
    /// The rule's place in this binary's catalogue. `None` if it is not in there.
    pub rule: Option<usize>,
    pub level: Level,
    pub count: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GapCount {
    pub step: Step,
    pub reason: GapReason,
    pub required: bool,
    pub count: usize,
}

impl Status {
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Pass | Self::PassWithGaps)
    }
}

impl Outcome {
    /// `is_consumer` says that the review was of an empty project around a package, so that a unit without packages
    /// has run nothing.
    pub fn of(report: &Report, is_consumer: bool, page: PathBuf) -> Self {
        let mut counts = BTreeMap::<_, usize>::new();
        for finding in report.findings.iter().filter(|finding| finding.counts()) {
            let rule = rules::all().iter().position(|rule| rule.id == finding.rule);
            *counts.entry((std::cmp::Reverse(finding.level), rule)).or_default() += 1;
        }
        let findings = counts.into_iter().map(|((level, rule), count)| RuleCount { rule, level: level.0, count });

        let mut gaps: Vec<GapCount> = Vec::new();
        for gap in &report.coverage.gaps {
            let (step, reason, required) = (gap.step, gap.reason, gap.required);
            match gaps.iter_mut().find(|known| (known.step, known.reason, known.required) == (step, reason, required)) {
                Some(known) => known.count += 1,
                None => gaps.push(GapCount { step, reason, required, count: 1 }),
            }
        }
        gaps.sort_by_cached_key(|gap| (!gap.required, gap.step, gap.reason.explain(gap.step, None)));
        Self {
            status: status(report, is_consumer),
            findings: findings.collect(),
            gaps,
            problem: None,
            report: Some(page),
        }
    }

    pub fn bare(status: Status) -> Self {
        Self { status, findings: Vec::new(), gaps: Vec::new(), problem: None, report: None }
    }

    pub fn has_gap(&self, step: Step, reason: GapReason) -> bool {
        self.gaps.iter().any(|gap| (gap.step, gap.reason) == (step, reason))
    }
}

impl From<Problem> for Outcome {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Cancelled => Self::bare(Status::Cancelled),
            _ => Self { problem: Some(problem), ..Self::bare(Status::Error) },
        }
    }
}

fn status(report: &Report, is_consumer: bool) -> Status {
    let coverage = &report.coverage;
    let is_static = coverage.scan.as_ref().is_some_and(|scan| scan.static_only);
    // An Action's unit has nothing to install or build, so only its steps count.
    let mut projects = coverage.units.iter().filter(|unit| unit.ecosystem != Ecosystem::Github);
    let has_run = projects.any(|unit| !is_consumer || !unit.packages.is_empty())
        || coverage.plug_ins.iter().flat_map(|plug_in| &plug_in.operations).any(|operation| operation.ran)
        || coverage.auto_run_hooks > Some(0);
    match report.verdict {
        Verdict::Fail => Status::Fail,
        _ if coverage.gaps.iter().any(|gap| gap.reason == GapReason::Interrupted) => Status::Cancelled,
        Verdict::Incomplete => Status::Incomplete,
        Verdict::Pass if is_static || !has_run => Status::NotRun,
        Verdict::Pass if report.caveats.is_empty() => Status::Pass,
        Verdict::Pass => Status::PassWithGaps,
    }
}
