//! Code that only a call or a start brings to act.

mod compiled;
mod scripts;
mod start;

use crate::support::Review;

/// The findings of the tracer, each with its phase and attribution. Static rules may say more.
fn seen(review: &Review) -> Vec<String> {
    let all = review.findings().into_iter().zip(review.report["findings"].as_array().unwrap());
    let traced = all.filter(|(line, _)| line.starts_with("run/"));
    let word = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let mut lines: Vec<String> =
        traced.map(|(line, it)| format!("{line} {} {}", word(&it["phase"]), word(&it["attribution"]))).collect();
    lines.sort();
    lines
}

/// Each of these packages, and no other, has sent a decoy away when it was called alone.
#[track_caller]
fn expect_thieves<'a>(review: &Review, names: impl IntoIterator<Item = &'a String>) {
    let mut expected = Vec::from_iter(names.into_iter().map(|name| format!("run/credential-sent {name} call exact")));
    expected.sort();
    assert_eq!(seen(review), expected, "{}{}", review.stdout, review.stderr);
}

/// What the probes' gaps of one kind say.
fn left_out(review: &Review, reason: &str) -> String {
    let gaps = review.report["coverage"]["gaps"].as_array().unwrap().iter();
    let chosen = gaps.filter(|gap| gap["step"] == "probes" && gap["reason"] == reason);
    chosen.map(|gap| gap["detail"].as_str().unwrap()).collect()
}
