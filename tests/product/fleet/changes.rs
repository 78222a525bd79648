//! `--previous`

use serde_json::{Value, json};

use super::{SCRIPT, record, scan, vendor};
use crate::support::registry::Package;
use crate::support::{Lab, osv, write};

/// For each target, how many findings are new, gone and not checked again.
fn counts(record: &Value) -> Vec<[usize; 3]> {
    let of = |row: &Value| ["new", "gone", "not_rechecked"].map(|key| row["change"][key].as_array().unwrap().len());
    record["targets"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn it_says_what_is_new_or_gone_and_a_review_that_failed_closes_nothing() {
    let lab = Lab::new();
    for (name, is_bad) in [("same", true), ("worse", false), ("mended", true), ("lost", true), ("dropped", false)] {
        vendor(&lab, name, is_bad);
    }
    write(&lab.path("list.txt"), "same\nworse\nmended\nlost\ndropped\n");
    scan(&lab, "one", &[]);

    for (name, is_bad) in [("worse", true), ("mended", false), ("added", true)] {
        vendor(&lab, name, is_bad);
    }
    std::fs::remove_dir_all(lab.path("lost")).unwrap();
    write(&lab.path("list.txt"), "added\nsame\nworse\nmended\nlost\n");
    let second = scan(&lab, "two", &["--previous=one"]);
    let two = record(&lab, "two");
    assert_eq!(counts(&two), [[1, 0, 0], [0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]);
    assert_eq!(two["previous"]["removed_targets"], json!(["dropped"]));
    let sum = "2 new findings, 1 gone, 1 earlier finding not checked again, 1 target added and 1 target removed.";
    assert!(
        second.stdout.contains(sum) && std::fs::read_to_string(lab.path("two/index.html")).unwrap().contains(sum),
        "{}",
        second.stdout
    );

    // The folder may be its own previous, and what was not checked last time is not new now.
    vendor(&lab, "lost", true);
    scan(&lab, "two", &["--previous=two"]);
    assert_eq!(counts(&record(&lab, "two")), [[0, 0, 0]; 5]);
}

#[test]
fn a_line_that_moves_to_another_version_is_the_same_target() {
    let lab = Lab::new();
    let release = |version: &str| Package::running("sdk", SCRIPT).field("version", version.into());
    for (version, more) in [("1.0.0", None), ("2.0.0", Some("--previous=1.0.0"))] {
        lab.registry.publish_npm(&release(version));
        write(&lab.path("list.txt"), format!("pkg:npm/sdk@{version}"));
        scan(&lab, version, more.as_slice());
    }
    let record = record(&lab, "2.0.0");
    assert_eq!(record["verdict"], "fail");
    assert_eq!((counts(&record), &record["previous"]["removed_targets"]), (vec![[0, 0, 0]], &json!([])));
    assert_eq!(record["targets"][0]["change"]["added_packages"], json!(["pkg:npm/sdk@2.0.0"]));
}

#[test]
fn an_advisory_is_not_gone_because_none_were_looked_up() {
    let lab = Lab::locked(&["subject"]);
    write(&lab.path("osv/crates.io/one.json"), osv::record("subject", json!({ "id": "TEST-1" })).to_string());
    write(&lab.path("list.txt"), "project");
    scan(&lab, "one", &["--advisories=osv"]);
    scan(&lab, "two", &["--previous=one"]);
    assert_eq!(counts(&record(&lab, "two")), [[0, 0, 1]]);

    write(&lab.path("osv/crates.io/one.json"), osv::record("other", json!({ "id": "TEST-1" })).to_string());
    scan(&lab, "three", &["--previous=two", "--advisories=osv"]);
    assert_eq!(counts(&record(&lab, "three")), [[0, 1, 0]]);
}

#[test]
fn nothing_is_gone_because_its_file_was_left_out() {
    let lab = Lab::new();
    lab.file("setup.sh", SCRIPT).file("README", "").file("lib/requirements.txt", "left==1.0\n");
    write(&lab.path("list.txt"), "project");
    scan(&lab, "one", &[]);
    scan(&lab, "two", &["--previous=one", "--path=README"]);
    let record = record(&lab, "two");
    assert_eq!((counts(&record), &record["targets"][0]["change"]["removed_packages"]), (vec![[0, 0, 1]], &json!([])));
}
