//! Runs the examples under `rules/`: each rule fires on one, and stays quiet on the other.

use std::path::Path;

use serde_json::json;

use crate::support::registry::Package;
use crate::support::{Lab, git};

/// The rules that fire. Nothing for an example that is only constructed, which the judge's own tests take.
fn run(example: &toml::Value) -> Option<Vec<(String, String)>> {
    let (place, command) = example.as_table().unwrap().iter().next().unwrap();
    let command = command.as_str()?;
    let (subject, neighbour) = (Package::running("subject", command), Package::new("neighbour"));
    let lab = match place.as_str() {
        "dependency" => Lab::npm(&[&subject, &neighbour], json!({})),
        "configured-dependency" => Lab::npm(&[&subject], json!({ "subject": {} })),
        "project" => Lab::npm(&[], json!({ "scripts": { "postinstall": command } })),
        "tests" => Lab::npm(&[], json!({ "scripts": { "test": command } })),
        "npmrc" => Lab::npm(&[&Package::new("@corp/lib")], json!({})),
        other => panic!("an example cannot run in {other}"),
    };
    lab.file(".npmrc", if place == "npmrc" { command } else { "" });
    git::commit(&lab.project());
    let review = lab.review();
    let text = |finding: &serde_json::Value, key: &str| finding[key].as_str().unwrap().to_owned();
    Some(
        review.report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| (text(finding, "rule"), text(finding, "level")))
            .collect(),
    )
}

#[test]
#[ignore = "needs Node, curl and git"]
fn each_rule_fires_on_one_example_and_not_on_the_other() {
    let (mut faults, mut ran) = (Vec::new(), 0);
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("rules/run").read_dir().unwrap() {
        let table: toml::Table = std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        for rule in table["rule"].as_array().unwrap() {
            let id = rule["id"].as_str().unwrap();
            let (Some(fired), Some(quiet)) = (run(&rule["fires"]), run(&rule["quiet"])) else { continue };
            if !matches!(&fired[..], [(only, _)] if only == id) {
                faults.push(format!("{id} should fire alone: {fired:?}"));
            }
            if quiet.iter().any(|(rule, level)| rule == id || level == "error") {
                faults.push(format!("{id} should stay quiet: {quiet:?}"));
            }
            ran += 1;
        }
    }
    assert!(faults.is_empty() && ran >= 20, "{ran} ran: {faults:#?}");
}
