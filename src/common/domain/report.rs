//! The result of a review, as stored in `report.json`. Every other output is rendered from it.

use serde::{Deserialize, Serialize};

use super::reviewed::Reviewed;
use super::{Baseline, Boundary, Comparison, Component, Coverage, Finding, Level, Waiver, WaiverState, spelled, today};

/// The version of `report.json` that this release writes.
pub const REPORT_FORMAT: u32 = 1;

/// The result of a review.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format_version: u32,
    /// The version of fumehood that wrote it.
    pub tool_version: String,
    /// What the findings and gaps amount to under `fail_on`.
    pub verdict: Verdict,
    /// What failed or was skipped, in a few words each. A pass is a clean one only if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// The lowest level that fails the review.
    pub fail_on: FailOn,
    /// What was reviewed.
    pub target: Reviewed,
    /// What is new against the base, if the review has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// When the review started, in RFC 3339 form.
    pub started: String,
    /// How long it took.
    pub milliseconds: u64,
    /// What stood between the code and the host.
    pub boundary: Boundary,
    /// The most serious first, then waived ones, then the base's.
    pub findings: Vec<Finding>,
    /// Each waiver of the policy and each approval of one of these findings, and what came of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    /// What was and was not looked at.
    pub coverage: Coverage,
    /// The packages of every unit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Component>,
    /// The hash of the last entry of `audit.jsonl`.
    pub audit_head: String,
}

impl Report {
    /// How many findings have this level, and are neither waived nor the base's.
    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level && finding.counts()).count()
    }

    /// The waiver that applies to one of the findings.
    pub fn waiver_of(&self, finding: &Finding) -> Option<&Waiver> {
        self.waivers.get(finding.waiver? as usize)
    }

    /// Whether every required step happened.
    pub fn is_complete(&self) -> bool {
        !self.coverage.gaps.iter().any(|gap| gap.required)
    }

    /// Whether it may quote code that must stay secret.
    pub(crate) fn is_private(&self) -> bool {
        self.target.private || self.comparison.as_ref().is_some_and(|comparison| comparison.base.private)
    }

    /// Takes out what may have ceased to hold since it was stored: all approvals, and the waivers that have expired.
    pub(crate) fn reopen(&mut self) {
        self.waivers.truncate(self.waivers.iter().take_while(|waiver| !waiver.is_approval()).count());
        let has_expired =
            |waiver: &&mut Waiver| waiver.expires.parse().is_ok_and(|day: jiff::civil::Date| day < today());
        self.waivers.iter_mut().filter(has_expired).for_each(|waiver| waiver.state = WaiverState::Expired);
        let holds = |at: &u32| self.waivers.get(*at as usize).is_some_and(|it| it.state == WaiverState::Applied);
        self.findings.iter_mut().for_each(|finding| finding.waiver = finding.waiver.filter(holds));
    }

    /// Brings the findings' order, the verdict and its caveats in line with the waivers and the coverage.
    pub(crate) fn settle(&mut self) {
        self.findings.sort_by_key(|finding| (finding.baseline == Some(Baseline::Unchanged), finding.waiver.is_some()));
        self.verdict = Verdict::of(&self.findings, &self.coverage, self.fail_on);
        self.caveats = self.coverage.caveats();
    }
}

/// The lowest level that fails a review.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailOn {
    /// Errors.
    #[default]
    Error,
    /// Warnings and errors.
    Warning,
    /// Any finding.
    Note,
    /// No finding. An incomplete review still fails.
    Never,
}
spelled!(FailOn, "level", { Error => "error", Warning => "warning", Note => "note", Never => "never" });

impl FailOn {
    pub(crate) fn takes(self, level: Level) -> bool {
        match self {
            Self::Error => level == Level::Error,
            Self::Warning => level >= Level::Warning,
            Self::Note => true,
            Self::Never => false,
        }
    }
}

/// What a review amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The required steps ran, and nothing is at or above the failing level.
    Pass,
    /// There are findings at or above the failing level.
    Fail,
    /// A required step did not happen.
    Incomplete,
}
spelled!(Verdict, "verdict", { Pass => "pass", Fail => "fail", Incomplete => "incomplete" });

impl Verdict {
    pub(crate) fn of(findings: &[Finding], coverage: &Coverage, fail_on: FailOn) -> Self {
        if findings.iter().any(|finding| finding.counts() && fail_on.takes(finding.level)) {
            Self::Fail
        } else if coverage.gaps.iter().any(|gap| gap.required) {
            Self::Incomplete
        } else {
            Self::Pass
        }
    }

    /// The command line's exit code: 0, 1 or 3.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Incomplete => 3,
        }
    }
}
