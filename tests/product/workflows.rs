//! GitHub workflows that an outsider can steer, and settings that load the project's own code.

mod agents;
mod conditions;
mod plugins;
mod relays;
mod releases;

use serde_json::{Value, json};

use crate::support::{Lab, Review};

const TITLE: &str = "${{ github.event.issue.title }}";
const BODY: &str = "${{ github.event.issue.body }}";

/// Many workflows in one project, each with the errors and warnings that it should get.
struct Cases {
    lab: Lab,
    expected: Vec<Case>,
}

struct Case {
    path: String,
    workflow: Value,
    /// Without their family, in the order of the alphabet, with spaces between them.
    rules: &'static str,
}

impl Cases {
    fn new() -> Self {
        Self { lab: Lab::new(), expected: Vec::new() }
    }

    fn jobs(&mut self, rules: &'static str, on: impl Into<Value>, jobs: Value) {
        let path = format!(".github/workflows/case-{}.yml", self.expected.len());
        let workflow = json!({ "on": on.into(), "permissions": {}, "jobs": jobs });
        self.lab.file(&path, workflow.to_string());
        self.expected.push(Case { path, workflow, rules });
    }

    fn steps(&mut self, rules: &'static str, on: impl Into<Value>, steps: Value) {
        self.jobs(rules, on, json!({ "a": { "steps": steps } }));
    }

    #[track_caller]
    fn check(&self) -> Review {
        let review = self.lab.scan();
        let mut faults = Vec::new();
        for Case { path, workflow, rules } in &self.expected {
            let found = rules_at(&review, path);
            if found != *rules {
                faults.push(format!("expected [{rules}], found [{found}] in {workflow}"));
            }
        }
        assert!(faults.is_empty(), "\n{}", faults.join("\n"));
        assert_eq!(review.gaps(), ["packages static-only"]);
        review
    }
}

/// The rules of a file's errors and warnings, as [`Case::rules`] has them.
fn rules_at(review: &Review, path: &str) -> String {
    let findings = review.report["findings"].as_array().expect(&review.stderr).iter();
    let in_file = findings.filter(|finding| finding["site"]["path"] == path && finding["level"] != "note");
    let mut rules: Vec<&str> = in_file.map(|it| it["rule"].as_str().unwrap().split_once('/').unwrap().1).collect();
    rules.sort_unstable();
    rules.dedup();
    rules.join(" ")
}

#[test]
fn every_audit_sees_the_steps_of_a_parallel_group() {
    let group = |step: Value| json!([{ "parallel": [{ "run": "date" }, { "parallel": [step] }] }]);
    let mut cases = Cases::new();
    cases.steps("expression-injection", "issues", group(json!({ "run": format!("echo {TITLE}") })));
    cases.steps("fork-checkout", "issue_comment", group(json!({ "run": "gh pr checkout 1" })));
    cases.steps("cache-poisoning", "release", group(json!({ "uses": "actions/cache@v4" })));
    cases.steps("always-true-condition", "push", group(json!({ "if": "${{ a }} && b", "run": "date" })));
    cases.steps("look-alike-action", "push", group(json!({ "uses": "dockre/login-action@v3" })));
    cases.steps("", "issues", group(json!({ "run": "echo \"$T\"", "env": { "T": TITLE } })));
    cases.check();
}

#[test]
fn a_written_password_is_reported_and_not_repeated() {
    let lab = Lab::new();
    let service = "      db:\n        credentials:\n          password: open-sesame\n";
    lab.file(".github/workflows/a.yml", format!("on: push\njobs:\n  a:\n    services:\n{service}"));
    let review = lab.scan();
    review.expect_scan(0, &["workflow/written-password -"], &[]);
    assert!(!review.everything().contains("open-sesame"));
}

#[test]
fn what_is_past_a_limit_is_a_gap_and_the_rest_is_still_reported() {
    let pasting = json!({ "run": format!("echo {TITLE}") });
    let variables: serde_json::Map<_, _> = (0..600).map(|n| (format!("V{n}"), json!(TITLE))).collect();
    let circle = json!({ "needs": "a", "steps": [{ "uses": "./again" }, pasting] });
    for job in [circle, json!({ "env": variables, "steps": [pasting] })] {
        let lab = Lab::new();
        lab.file("again/action.yml", json!({ "runs": { "steps": [{ "uses": "./again" }] } }).to_string());
        lab.file(
            ".github/workflows/a.yml",
            json!({ "on": "issues", "permissions": {}, "jobs": { "a": job } }).to_string(),
        );
        lab.scan().expect_scan(1, &["workflow/expression-injection -"], &["files unparsed"]);
    }
}

#[test]
fn a_workflow_that_is_named_like_a_test_counts_in_full() {
    let workflow = "on: issues\npermissions: {}\njobs:\n  a:\n    runs-on: x\n    steps:\n      - run: echo ${{ github.event.issue.title }}\n";
    let review = Lab::new().file(".github/workflows/test.yml", workflow).scan();
    assert_eq!(review.findings(), ["workflow/expression-injection -"]);
}
