//! Caches in releases.

use serde_json::json;

use super::{Cases, rules_at};
use crate::support::Lab;

const CACHED: &str = "cache-poisoning";

#[test]
fn a_cache_that_is_on_by_default_counts_until_it_is_switched_off() {
    let mut cases = Cases::new();
    for (rules, uses, with) in [
        (CACHED, "actions/setup-go@v5", json!({})),
        ("", "actions/setup-go@v3", json!({})),
        ("", "actions/setup-go@v5", json!({ "cache": false })),
        (CACHED, "actions/setup-node@v5", json!({})),
        ("", "actions/setup-node@v4", json!({})),
        ("", "actions/setup-go@v2-beta", json!({})),
        ("", "actions/setup-node@v6", json!({ "package-manager-cache": false })),
        (CACHED, "astral-sh/setup-uv@v6.1.0", json!({ "enable-cache": "auto" })),
        ("", "astral-sh/setup-uv@v6", json!({ "enable-cache": "${{ github.ref_type != 'tag' }}" })),
        (CACHED, "gradle/actions/setup-gradle@v4", json!({})),
        ("", "gradle/actions/setup-gradle@v4", json!({ "cache-disabled": true })),
        ("", "actions/setup-python@v6", json!({})),
    ] {
        cases.steps(rules, "push", json!([{ "uses": uses, "with": with }, { "run": "gh release upload v1 out/*" }]));
    }
    cases.check();

    let mut cases = Cases::new();
    cases.lab.file("package.json", "{}");
    cases.steps("", "release", json!([{ "uses": "actions/setup-node@v5" }, { "run": "npm publish" }]));
    cases.check();
}

#[test]
fn a_pinned_action_has_the_default_of_the_version_in_its_comment() {
    let (path, commit) = (".github/workflows/ship.yml", "12".repeat(20));
    for (rules, comment) in [("", "# v3.5.0"), ("", "# tag=v3"), (CACHED, "# v5.0.2"), (CACHED, "")] {
        let lab = Lab::new();
        let steps =
            format!("      - uses: actions/setup-go@{commit} {comment}\n      - run: gh release upload v1 out/*\n");
        lab.file(path, format!("on: push\npermissions: {{}}\njobs:\n  a:\n    steps:\n{steps}"));
        assert_eq!(rules_at(&lab.scan(), path), rules, "{comment}");
    }
}

#[test]
fn only_a_job_whose_files_are_released_counts() {
    let cached = json!({ "uses": "actions/setup-go@v6" });
    let publishing = json!({ "needs": "build", "steps": [{ "uses": "softprops/action-gh-release@v2" }] });
    let tags = json!({ "push": { "tags": ["v*"] } });
    let mut cases = Cases::new();
    let uploading = json!({ "steps": [cached, { "uses": "actions/upload-artifact@v4" }] });
    cases.jobs(CACHED, tags.clone(), json!({ "build": uploading, "ship": publishing }));
    cases.jobs("", tags.clone(), json!({ "build": { "steps": [cached, { "run": "go test" }] }, "ship": publishing }));
    cases.steps(CACHED, tags, json!([cached, { "run": "./ship" }]));
    cases.steps("", json!({ "push": { "tags": ["v*"], "branches": ["main"] } }), json!([cached, { "run": "make" }]));
    cases.check();
}
