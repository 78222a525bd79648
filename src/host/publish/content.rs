//! What is said on each channel.

use crate::common::domain::{CommitId, Finding, Gap, GapReason, Report, Step, Verdict, sha256_hex};
use crate::host::github::check::{Annotation, Check, Conclusion};
use crate::host::github::{Place, scanning};

const UNREVIEWED: &str = "NOT REVIEWED";

pub enum Subject {
    Report(Box<Report>),
    /// The review of this commit failed, which must replace whatever was said of the one before.
    Unreviewed(CommitId),
}

pub struct Content {
    /// Its summary is the comment, too.
    pub check: Check,
    /// The category and the text, or why there is nothing to upload.
    pub sarif: Result<(String, String), &'static str>,
}

impl Subject {
    pub fn report(&self) -> Option<&Report> {
        if let Self::Report(report) = self { Some(report) } else { None }
    }

    /// `declined` is there for a pull request.
    pub fn markdown(&self, declined: Option<&[String]>) -> String {
        match (self, declined) {
            (Self::Report(report), Some(declined)) => report.render_for_pull_request(declined),
            (Self::Report(report), None) => report.render(crate::host::report::Format::Markdown),
            (Self::Unreviewed(commit), _) => {
                format!(
                    "## fumehood: {UNREVIEWED}\n\nThe review of commit {commit} did not take place. The run's log says why.\n"
                )
            }
        }
    }

    pub fn annotations(&self) -> Vec<Annotation> {
        self.report().iter().flat_map(|report| &report.findings).filter(|it| it.counts()).map(annotation).collect()
    }

    pub(super) fn content(&self, name: &str, place: &Place, summary: String) -> Content {
        let report = self.report();
        let check = Check {
            name: place.check_name(name),
            commit: place.commit.clone(),
            conclusion: match report {
                Some(report) if report.is_clean() => Conclusion::Success,
                Some(report) if report.verdict == Verdict::Pass => Conclusion::Neutral,
                _ => Conclusion::Failure,
            },
            title: report.map_or(UNREVIEWED.into(), Report::headline),
            summary,
            annotations: self.annotations(),
        };
        Content { check, sarif: self.sarif(name, place) }
    }

    fn sarif(&self, name: &str, place: &Place) -> Result<(String, String), &'static str> {
        if place.queued.is_some() {
            return Err("GitHub deletes a merge queue's branch as soon as its checks are in");
        }
        let whole = self.report().filter(|report| !report.coverage.gaps.iter().any(may_hide_findings));
        let report = whole.ok_or("part of the review is missing, and GitHub would close the alerts of that part")?;
        let category = category(name, report, place.pull.is_some());
        let text = report.render_for_upload(scanning::TOOL, &category);
        Ok((category, text))
    }
}

fn annotation(finding: &Finding) -> Annotation {
    let fix = Report::advice(finding).map(|advice| format!("\n{advice}")).unwrap_or_default();
    Annotation {
        path: finding.site.path.printable(),
        line: finding.site.line.max(1),
        level: finding.level,
        title: finding.rule.clone(),
        message: format!("{}{fix}", finding.message),
    }
}

/// Other gaps are the same in every run, and so hide nothing that an earlier upload had. A model's gaps hold back
/// only the category of its own findings.
fn may_hide_findings(gap: &Gap) -> bool {
    use GapReason::{BudgetSpent, CutOff, Malformed, Refused, Unavailable};
    if gap.step == Step::Model {
        return false;
    }
    let is_failed_scanner = gap.step == Step::Scanners && gap.reason != GapReason::Unparsed;
    gap.required
        || is_failed_scanner
        || matches!(gap.reason, CutOff(_) | Unavailable | BudgetSpent | Refused | Malformed)
}

/// An upload closes the alerts that it lacks, but only in its own category. So each scope has one.
/// A pull request closes none of its branch's, and GitHub looks for the branch's category in it.
fn category(name: &str, report: &Report, is_pull: bool) -> String {
    let selection = &report.target.selection;
    let part = || format!("part-{}", &sha256_hex(serde_json::json!(selection).to_string().as_bytes())[..8]);
    let scopes = [
        report.coverage.scan.as_ref().is_some_and(|scan| scan.static_only).then(|| "static".into()),
        (!selection.is_everything()).then(part),
        (report.comparison.is_some() && !is_pull).then(|| "changes".into()),
    ];
    [name.to_owned()].into_iter().chain(scopes.into_iter().flatten()).map(|scope| scope + "/").collect()
}
