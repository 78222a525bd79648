//! The sentences about waivers and approvals.

use super::changes;
use crate::common::domain::{Finding, Level, Report, Untrusted, Waiver};

/// A waiver that did not apply.
pub struct IdleWaiver<'a> {
    pub waiver: &'a Waiver,
    /// Our own sentences.
    pub complaint: &'static str,
    /// `None` if the review has no finding with the waiver's id.
    pub finding: Option<&'a Finding>,
}

pub fn idle(report: &Report) -> Vec<IdleWaiver<'_>> {
    let mut all = Vec::new();
    for waiver in &report.waivers {
        if let Some(complaint) = waiver.complaint() {
            let finding = report.findings.iter().find(|finding| finding.id == waiver.finding);
            all.push(IdleWaiver { waiver, complaint, finding });
        }
    }
    all
}

impl IdleWaiver<'_> {
    /// Our own sentences: the complaint, and what the waiver was for.
    pub fn message(&self) -> String {
        match self.finding {
            Some(finding) => format!("{} Its finding: {}", self.complaint, finding.message),
            None => self.complaint.to_owned(),
        }
    }

    /// What tells it from the other waivers.
    pub fn id_and_terms(&self) -> Untrusted {
        Untrusted::new(format!("{}, {}", self.waiver.finding, terms(self.waiver)))
    }
}

/// Who has waived a finding, until when and why.
pub fn terms_of(report: &Report, finding: &Finding) -> Option<Untrusted> {
    report.waiver_of(finding).map(|waiver| Untrusted::new(terms(waiver)))
}

fn terms(Waiver { by, expires, reason, scope, .. }: &Waiver) -> String {
    let by = by.as_ref().map(|by| format!("by {} ", by.expose())).unwrap_or_default();
    let scope = scope.as_ref().map(|scope| format!(", for every {}", scope.expose())).unwrap_or_default();
    format!("{by}until {expires}{scope}: {}", reason.expose())
}

/// How many findings of a level would count if they were not waived.
pub fn count(report: &Report, level: Level) -> usize {
    let is_waived = |finding: &&Finding| finding.waiver.is_some() && changes::is_shown(finding);
    report.findings.iter().filter(is_waived).filter(|finding| finding.level == level).count()
}
