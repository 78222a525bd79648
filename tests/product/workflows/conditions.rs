//! Conditions that are always true, or that an outsider can pass.

use serde_json::json;

use super::Cases;

#[test]
fn an_unsound_condition_is_reported_and_is_no_guard() {
    const ALWAYS: &str = "always-true-condition runs-fork-code";
    const SPOOFABLE: &str = "runs-fork-code spoofable-condition";
    const GUARDED: &str = "fork-checkout";
    let head = json!({ "ref": "${{ github.event.pull_request.head.sha }}" });
    let steps = json!([{ "uses": "actions/checkout@v5", "with": head }, { "run": "make" }]);
    let mut cases = Cases::new();
    for (rules, condition) in [
        (ALWAYS, "${{ github.event.label.name }} == 'safe'"),
        (ALWAYS, "${{ github.event.label.name == 'safe' }}\n"),
        (ALWAYS, "${{ github.event.label.name == 'safe' }} && ${{ true }}"),
        (ALWAYS, "github.event.label.name == 'safe' || 'tested'"),
        (ALWAYS, "github.event.label.name != 'new' || github.event.label.name != 'unsafe'"),
        (SPOOFABLE, "github['Actor'] == 'renovate[bot]'"),
        (SPOOFABLE, "${{ 'dependabot[bot]' == github.triggering_actor }}"),
        (SPOOFABLE, "contains('alice, bob', github.actor)"),
        (SPOOFABLE, "startsWith(github.event.pull_request.user.login, 'release-')"),
        (GUARDED, "github.event.label.name == 'safe'\n"),
        (GUARDED, "${{ github.event.label.name == 'a || b' }}"),
        (GUARDED, "github.actor == 'alice'"),
        (GUARDED, "contains(fromJSON('[\"alice\", \"bob\"]'), github.actor)"),
        (GUARDED, "github.actor == 'dependabot[bot]' && github.event.pull_request.user.login == 'dependabot[bot]'"),
        ("runs-fork-code", "github.actor != 'dependabot[bot]'"),
    ] {
        cases.jobs(rules, "pull_request_target", json!({ "a": { "if": condition, "steps": steps } }));
    }
    cases.steps("", "push", json!([{ "if": "github.actor == 'dependabot[bot]'", "run": "make" }]));
    cases.steps("", "issues", json!([{ "if": "(".repeat(5000) + "'é", "run": "make" }]));
    cases.check();
}
