//! What the overview says of one target. Whoever shows a row treats all of its text as foreign, since it may have been
//! read from a file.

use serde::{Deserialize, Serialize};

use super::changes::Change;
use super::list::{self, Entry};
use crate::common::domain::{
    Backend, CommitId, Finding, GapReason, Level, Phase, Report, Step, Verdict, printable, spelled,
};
use crate::common::rules::{Family, RuleId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Its place in the whole list, counted from 0.
    pub position: usize,
    /// As the list names it, without credentials.
    pub target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub verdict: Outcome,
    /// The first words of the report's headline, such as `PASS WITH GAPS` or `NOTHING RUN`.
    pub label: String,
    /// The rest of that headline, or why there is no review.
    pub summary: String,
    /// Whether any of its code was built or run.
    pub was_run: bool,
    /// Whether it is a plain pass: its code was run, and no step failed or was skipped.
    pub clean: bool,
    #[serde(flatten)]
    pub review: Option<ReviewRow>,
    /// What differs from the earlier run, if one was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// As package URLs. The file has them once for all targets.
    #[serde(skip)]
    pub packages: Vec<String>,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Fail,
    /// It could not be reviewed.
    Error,
    Incomplete,
    Pass,
}
spelled!(Outcome, "verdict", { Fail => "fail", Error => "error", Incomplete => "incomplete", Pass => "pass" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewRow {
    /// The review's folder, from the fleet's.
    pub folder: String,
    /// The report's name for the target, which has a package's exact version.
    pub reviewed: String,
    pub commit: Option<CommitId>,
    pub digest: Option<String>,
    pub started: String,
    pub milliseconds: u64,
    pub backend: Backend,
    /// The hash of the log's entry that gives the verdict.
    pub audit_head: String,
    pub caveats: Vec<String>,
    pub gaps: Vec<GapRow>,
    pub findings: Vec<FindingRow>,
}

/// All the gaps that have one message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapRow {
    pub step: Step,
    pub reason: GapReason,
    pub required: bool,
    pub message: String,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FindingRow {
    pub id: String,
    pub rule: String,
    pub level: Level,
    pub message: String,
    /// The file, and the line in it.
    pub place: String,
    pub waived: bool,
    /// The step that looks for findings of its kind.
    pub step: Step,
}

impl Row {
    /// `audit_head` is the hash of the log's entry that gives the verdict.
    pub fn of(position: usize, entry: &Entry, folder: String, report: &Report, audit_head: &str) -> Self {
        let (label, summary) = report.verdict_in_words();
        let mut packages = Vec::from_iter(report.components.iter().map(|component| component.id.purl()));
        packages.sort();
        packages.dedup();
        Self {
            label: label.into(),
            summary,
            was_run: report.has_run_code(),
            clean: report.is_clean(),
            review: Some(ReviewRow::of(folder, report, audit_head)),
            packages,
            ..Self::bare(position, entry, report.verdict.into(), "", "")
        }
    }

    pub fn of_failure(position: usize, entry: &Entry, why: &str) -> Self {
        Self::bare(position, entry, Outcome::Error, "NOT REVIEWED", why)
    }

    pub fn of_unreached(position: usize, entry: &Entry) -> Self {
        Self::bare(position, entry, Outcome::Incomplete, "NOT REVIEWED YET", "the fleet was stopped before its review")
    }

    fn bare(position: usize, entry: &Entry, verdict: Outcome, label: &str, summary: &str) -> Self {
        Self {
            position,
            target: entry.name.clone(),
            revision: entry.revision.clone(),
            verdict,
            label: label.into(),
            summary: summary.into(),
            was_run: false,
            clean: false,
            review: None,
            change: None,
            packages: Vec::new(),
        }
    }

    pub fn entry(&self) -> Entry {
        Entry { target: Ok(self.target.clone()), name: self.target.clone(), revision: self.revision.clone() }
    }

    pub fn key(&self) -> String {
        list::key(&self.target, self.revision.as_deref())
    }

    /// The target with its revision. It is safe to print.
    pub fn title(&self) -> String {
        let name = if self.target.starts_with("pkg:") { plain_purl(&self.target) } else { self.target.clone() };
        match &self.revision {
            Some(revision) => printable(&format!("{name} {revision}")),
            None => printable(&name),
        }
    }

    pub fn findings(&self) -> &[FindingRow] {
        self.review.as_ref().map_or(&[], |review| &review.findings)
    }

    pub fn was_interrupted(&self) -> bool {
        self.review.iter().flat_map(|review| &review.gaps).any(|gap| gap.reason == GapReason::Interrupted)
    }
}

impl ReviewRow {
    fn of(folder: String, report: &Report, audit_head: &str) -> Self {
        let mut gaps: Vec<GapRow> = Vec::new();
        for gap in &report.coverage.gaps {
            let (step, reason, required) = (gap.step, gap.reason, gap.required);
            match gaps.iter_mut().find(|known| known.message == gap.message && known.required == required) {
                Some(known) => known.count += 1,
                None => gaps.push(GapRow { step, reason, required, message: gap.message.clone(), count: 1 }),
            }
        }
        let findings = report.findings.iter().map(|finding| FindingRow {
            id: finding.id.clone(),
            rule: finding.rule.clone(),
            level: finding.level,
            message: finding.message.clone(),
            place: format!("{}:{}", finding.site.path.printable(), finding.site.line),
            waived: finding.waiver.is_some(),
            step: step_of(finding),
        });
        Self {
            folder,
            reviewed: report.target.name.printable(),
            commit: report.target.commit.clone(),
            digest: report.target.digest.clone(),
            started: report.started.clone(),
            milliseconds: report.milliseconds,
            backend: report.boundary.backend,
            audit_head: audit_head.into(),
            caveats: report.caveats.clone(),
            gaps,
            findings: findings.collect(),
        }
    }
}

/// People write a scope with its `@`, and search for it so.
pub fn plain_purl(purl: &str) -> String {
    printable(&percent_encoding::percent_decode_str(purl).decode_utf8_lossy())
}

fn step_of(finding: &Finding) -> Step {
    const OF_RELEASES: [RuleId; 4] =
        [RuleId::DepsYanked, RuleId::DepsNewPackage, RuleId::DepsNewVersion, RuleId::DepsTooYoung];
    match &*finding.rule {
        _ if finding.advisory.is_some() => Step::Advisories,
        rule if OF_RELEASES.iter().any(|id| id.as_str() == rule) => Step::Releases,
        rule if Family::Model.holds(rule) => Step::Model,
        rule if Family::Scanner.holds(rule) => Step::Scanners,
        rule if Family::Proved.holds(rule) => Step::Probes,
        _ if finding.phase == Phase::Scan => Step::Scan,
        _ => finding.run_step(),
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}
