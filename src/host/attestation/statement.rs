//! The in-toto statements about a review and about a fleet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::domain::{Level, Report, sha256_hex};
use crate::host::fleet::Fleet;
use crate::host::review::stored::StoredReview;

const STATEMENT: &str = "https://in-toto.io/Statement/v1";
/// The version of a predicate's format is part of its type.
pub const REVIEW: &str = "urn:fumehood:attestation:review:v1";
pub const FLEET: &str = "urn:fumehood:attestation:fleet:v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    pub predicate_type: String,
    predicate: Value,
}

#[derive(Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

/// Each file of a folder by its name, with its bytes.
pub type Files = Vec<(&'static str, Vec<u8>)>;

impl Statement {
    pub fn of_review(StoredReview { report, policy_sha256, rules_sha256, .. }: &StoredReview, files: &Files) -> Self {
        let gaps = report.coverage.gaps.iter().map(|gap| {
            let package = gap.package.as_ref().map(|package| package.purl());
            json!({ "step": gap.step, "reason": gap.reason, "required": gap.required, "package": package, "message": gap.message })
        });
        let waived = report.findings.iter().filter(|finding| finding.waiver.is_some()).count();
        let predicate = json!({
            "tool": { "name": "fumehood", "version": report.tool_version, "rules_sha256": rules_sha256 },
            "target": report.target,
            "base": report.comparison.as_ref().map(|comparison| &comparison.base),
            "started": report.started,
            "verdict": report.verdict,
            "headline": report.headline(),
            "findings": {
                "errors": report.count(Level::Error),
                "warnings": report.count(Level::Warning),
                "notes": report.count(Level::Note),
                "waived": waived,
            },
            "caveats": report.caveats,
            "gaps": Vec::from_iter(gaps),
            "boundary": report.boundary,
            "policy": { "sha256": policy_sha256, "fail_on": report.fail_on },
            "audit_head": report.audit_head,
        });
        let mut statement = Self::new(REVIEW, files, predicate);
        statement.subject.extend(Subject::of_target(report));
        statement
    }

    /// `fleet.json` has the head of each review's log, which binds that review's reports.
    pub fn of_fleet(fleet: &Fleet, files: &Files) -> Self {
        let targets = fleet.targets.iter().map(|row| {
            let review = row.review.as_ref();
            json!({
                "target": row.target,
                "revision": row.revision,
                "verdict": row.verdict,
                "label": row.label,
                "commit": review.and_then(|it| it.commit.as_ref()),
                "digest": review.and_then(|it| it.digest.as_ref()),
                "caveats": review.map(|it| &it.caveats),
                "backend": review.map(|it| it.backend),
                "audit_head": review.map(|it| &it.audit_head),
            })
        });
        let predicate = json!({
            "tool": { "name": "fumehood", "version": fleet.tool_version },
            "started": fleet.started,
            "shard": fleet.shard,
            "verdict": fleet.verdict(),
            "policy": { "sha256": fleet.policy_sha256 },
            "targets": Vec::from_iter(targets),
        });
        Self::new(FLEET, files, predicate)
    }

    fn new(predicate_type: &str, files: &Files, predicate: Value) -> Self {
        let subject = files.iter().map(|(name, bytes)| Subject::new(name, "sha256", &sha256_hex(bytes))).collect();
        Self { kind: STATEMENT.into(), subject, predicate_type: predicate_type.into(), predicate }
    }

    /// `None` unless it is a statement of this type.
    pub fn parse(bytes: &[u8], predicate_type: &str) -> Option<Self> {
        serde_json::from_slice::<Self>(bytes)
            .ok()
            .filter(|it| it.kind == STATEMENT && it.predicate_type == predicate_type)
    }

    pub fn covers(&self, name: &str, bytes: &[u8]) -> bool {
        // The files come first, and the target after them may have any name.
        let subject = self.subject.iter().find(|subject| subject.name == name);
        subject.is_some_and(|subject| subject.digest.get("sha256") == Some(&sha256_hex(bytes)))
    }

    pub fn audit_head(&self) -> &str {
        self.predicate["audit_head"].as_str().unwrap_or_default()
    }
}

impl Subject {
    fn new(name: &str, algorithm: &str, digest: &str) -> Self {
        Self { name: name.into(), digest: [(algorithm.into(), digest.into())].into() }
    }

    /// Working files have no digest that another tool could work out, so they are only in the predicate.
    fn of_target(Report { target, .. }: &Report) -> Option<Self> {
        let digest = match (&target.commit, &target.digest) {
            _ if target.working_files => return None,
            (Some(commit), _) => ("gitCommit", commit.as_str()),
            (None, digest) => digest.as_ref()?.split_once(':')?,
        };
        Some(Self::new(&target.name.printable(), digest.0, digest.1))
    }
}
