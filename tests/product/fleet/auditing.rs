//! What a fleet's folder is protected from.

use std::fs;

use serde_json::{Value, json};

use super::{audit, record, scan, vendor};
use crate::support::{BINARY, Lab, write};

fn good_and_bad() -> Lab {
    let lab = Lab::new();
    vendor(&lab, "good", false);
    vendor(&lab, "bad", true);
    write(&lab.path("list.txt"), "good\nbad\nabsent\n");
    scan(&lab, "fleet", &[]);
    lab
}

#[test]
fn a_record_that_says_anything_better_than_its_reviews_is_damaged() {
    let lab = good_and_bad();
    let whole = record(&lab, "fleet");
    for (place, value) in [
        ("/verdict", json!("pass")),
        ("/policy_sha256", json!("ab".repeat(32))),
        ("/page_sha256", json!("ab".repeat(32))),
        ("/list_length", json!(4)),
        ("/targets/0/label", json!("PASS")),
        ("/targets/0/was_run", json!(true)),
        ("/targets/0/clean", json!(true)),
        ("/targets/0/caveats", json!([])),
        ("/targets/0/backend", json!("microvm")),
        ("/targets/0/commit", json!("ab".repeat(20))),
        ("/targets/1/findings", json!([])),
        ("/targets/2/verdict", json!("pass")),
        ("/targets/2/verdict", json!("incomplete")),
    ] {
        let mut changed = whole.clone();
        *changed.pointer_mut(place).unwrap() = value;
        write(&lab.path("fleet/fleet.json"), changed.to_string());
        assert_eq!(audit(&lab, "fleet").code, 1, "{place}");
    }
    write(&lab.path("fleet/fleet.json"), whole.to_string());
    assert_eq!(audit(&lab, "fleet").code, 0);
}

#[test]
fn one_targets_review_cannot_stand_for_anothers() {
    let lab = good_and_bad();
    let mut record = record(&lab, "fleet");
    let folder = |row: &Value| lab.path("fleet").join(row["folder"].as_str().unwrap());
    let (good, bad) = (record["targets"][0].clone(), record["targets"][1].clone());
    for file in folder(&good).read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder(&bad).join(file.file_name())).unwrap();
    }
    record["targets"][1] = good;
    for key in ["target", "position", "folder"] {
        record["targets"][1][key] = bad[key].clone();
    }
    record["verdict"] = "incomplete".into();
    write(&lab.path("fleet/fleet.json"), record.to_string());
    assert!(audit(&lab, "fleet").stdout.starts_with("DAMAGED: the review of bad"));
}

#[test]
fn a_fleet_and_a_review_never_share_a_folder_and_nobody_elses_page_is_replaced() {
    let lab = good_and_bad();
    let review = |out: &str| lab.run(lab.bare_command(BINARY).args(["review", "bad", "--static-only", "--out", out]));
    review("fleet").expect_message("holds a fleet");
    review("single");
    scan(&lab, "single", &[]).expect_message("holds a review");
    write(&lab.path("site/index.html"), "mine");
    scan(&lab, "site", &[]).expect_message("of something else");

    for name in ["fleet.json", "index.html"] {
        fs::copy(lab.path("fleet").join(name), lab.path("single").join(name)).unwrap();
    }
    assert!(audit(&lab, "single").stdout.contains("holds both a fleet and a review"));
}

#[test]
fn a_target_that_holds_the_output_folder_is_not_given_the_other_reports() {
    let lab = good_and_bad();
    write(&lab.path("list.txt"), "bad\ngood\n");
    scan(&lab, "good/fleet", &["--reviews=1"]);
    assert_eq!(record(&lab, "good/fleet")["targets"][1]["digest"], record(&lab, "fleet")["targets"][0]["digest"]);
}
