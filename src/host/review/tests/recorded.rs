//! Judges what a real cell once saw of an npm project with one dependency. Waivers are bound to the identities, so
//! those must never change.

use std::collections::BTreeMap;
use std::convert::identity;

use serde::Deserialize;

use super::memory_cell::Turn;
use super::{ends, review, script, unit};
use crate::common::domain::{Event, Outcome, Step, Unit};
use crate::common::ecosystem::Document;
use crate::common::wire::FromCell;

#[derive(Deserialize)]
struct Recording {
    events: BTreeMap<Step, Vec<Event>>,
    /// Each as its identity, its rule and its message.
    findings: Vec<String>,
}

#[tokio::test]
async fn recorded_events_give_the_recorded_findings() {
    let Recording { events, findings } = serde_json::from_str(include_str!("recorded.json")).unwrap();
    let mut script = script(move |task| {
        let seen = events.get(&task.step()).into_iter().flatten().cloned();
        Turn { messages: seen.map(|event| FromCell::Event(Box::new(event))).collect(), ..ends(Outcome::Passed) }
    });
    script.units = vec![Unit { site: Document::sample("package.json", "{}").site_at(0), ..unit("") }];
    let report = review(script, identity).await;
    let mut found = Vec::from_iter(report.findings.iter().map(|it| format!("{} {} {}", it.id, it.rule, it.message)));
    found.sort();
    assert_eq!(found, findings);
}
