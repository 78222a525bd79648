//! What a list can name, and what the overview says of it.

use serde_json::json;

use super::{SCRIPT, audit, command, record, scan, vendor, verdicts};
use crate::support::registry::Package;
use crate::support::{Lab, MANIFEST, THEFT, build_script, git, write};

fn cargo_project(lab: &Lab, name: &str, hook: &str) {
    for (file, text) in
        [("Cargo.toml", MANIFEST.to_owned()), ("src/lib.rs", String::new()), ("build.rs", build_script(hook))]
    {
        write(&lab.path(name).join(file), text);
    }
}

#[test]
fn a_target_that_fails_hangs_or_cannot_be_had_stops_no_other() {
    let lab = Lab::new();
    for (name, hook) in [("thief", THEFT), ("sleeper", ""), ("honest one", "true")] {
        cargo_project(&lab, name, hook);
    }
    write(&lab.path("sleeper/build.rs"), "fn main() { std::thread::sleep(std::time::Duration::from_secs(600)) }");
    write(&lab.path("words/README"), "Nothing to build.");
    write(
        &lab.path("list.txt"),
        "\u{feff}# Vendors\r\nsleeper\r\n\r\nabsent\r\nthief # again\r\npkg:nope/a\r\nwords\r\nhonest one\r\nthief\r\n",
    );
    let fleet = lab.run(&mut command(lab.policy("limits.hook-seconds = 10"), &["list.txt", "--out", "out"]));

    let record = record(&lab, "out");
    let expected =
        ["sleeper incomplete", "absent error", "thief fail", "pkg:nope/a error", "words pass", "honest one pass"];
    assert_eq!((fleet.code, verdicts(&record)), (1, expected.map(String::from).to_vec()), "{}", fleet.stderr);
    assert!(fleet.stderr.contains("[6/6] ") && fleet.stderr.contains("repeats 1 target"), "{}", fleet.stderr);
    assert!(record["targets"][1]["summary"].as_str().unwrap().contains("no such folder"));
    assert_eq!(record["targets"][0]["gaps"][0]["reason"], json!({ "cut-off": "time" }));

    let (idle, honest) = (&record["targets"][4], &record["targets"][5]);
    assert_eq!(
        [&idle["label"], &idle["was_run"], &idle["clean"]],
        [&json!("NOTHING RUN"), &json!(false), &json!(false)]
    );
    assert!(
        honest["was_run"] == true
            && fleet.stdout.contains("NOTHING RUN: words")
            && fleet.stdout.contains("1 passed only a reading")
    );
    assert!(lab.path("out").join(honest["folder"].as_str().unwrap()).join("report.sarif").exists());
    assert!(audit(&lab, "out").stdout.starts_with("WHOLE"));
}

#[test]
fn the_exit_code_is_the_worst_verdicts_and_two_only_if_the_fleet_cannot_start() {
    let lab = Lab::new();
    vendor(&lab, "good", false);
    let code = |list: &str| {
        write(&lab.path("list.txt"), list);
        scan(&lab, "out", &[]).code
    };
    assert_eq!([code("good\nabsent"), code("good")], [3, 0]);
    let before = record(&lab, "out");

    let refused = |list: &str, more: &[&str], words: &str| {
        write(&lab.path("list.txt"), list);
        scan(&lab, "out", more).expect_refusal(words);
        assert_eq!(record(&lab, "out"), before, "the earlier fleet stays");
    };
    refused("# nothing\n", &[], "it names no target");
    refused("<bom/>", &[], "it is XML");
    refused(r#"{"spdxVersion": "SPDX-2.3"}"#, &[], "it is JSON, but not CycloneDX");
    refused("good", &["--policy=absent.toml"], "the policy absent.toml");
    refused("good", &["--backend=container"], "cannot make a cell");
    refused("good", &["--previous=good"], "name the folder that a fleet wrote");
    refused("good", &["--shard=2/2"], "counted from 0");
}

#[test]
fn a_line_may_add_a_revision_and_no_output_has_its_password() {
    let lab = Lab::new();
    vendor(&lab, "repo", true);
    let old = git::commit(&lab.path("repo")).1;
    vendor(&lab, "repo", false);
    git::commit(&lab.path("repo"));
    let unreachable = lab.registry.server.url.replace("://", "://me:s3cret@");
    write(&lab.path("list.txt"), format!("repo {old}\nrepo\n{unreachable}/absent.git main\n"));
    let fleet = scan(&lab, "out", &[]);

    let record = record(&lab, "out");
    assert_eq!(verdicts(&record)[..2], ["repo fail", "repo pass"]);
    assert_eq!(
        [&record["targets"][0]["commit"], &record["targets"][2]["verdict"]],
        [&json!(old.to_string()), &json!("error")]
    );
    let files = walkdir::WalkDir::new(lab.path("out")).into_iter().flatten();
    let written =
        files.map(|file| format!("{:?} {}", file.path(), std::fs::read_to_string(file.path()).unwrap_or_default()));
    assert!(!written.chain([fleet.stdout, fleet.stderr]).any(|text| text.contains("s3cret")));
}

#[test]
fn a_bill_of_materials_names_packages_and_nothing_else() {
    let lab = Lab::new();
    lab.registry.publish_npm(&Package::new("@corp/plain"));
    lab.registry.publish_npm(&Package::running("inner", SCRIPT));
    vendor(&lab, "secrets", false);
    let components = json!([
        { "type": "library", "name": "plain", "purl": "pkg:npm/%40corp/plain@1.0.0?arch=any#lib", "components": [
            { "type": "library", "name": "inner", "version": "1.0.0", "purl": "pkg:npm/inner" },
        ] },
        { "type": "library", "name": "secrets", "purl": "secrets" },
        { "type": "library", "name": "fork", "purl": "pkg:npm/fork@1.0.0?vcs_url=git%2Bhttps://git.test/fork" },
        { "type": "file", "name": "README" },
    ]);
    write(&lab.path("list.txt"), json!({ "bomFormat": "CycloneDX", "components": components }).to_string());
    scan(&lab, "out", &[]);
    let expected =
        ["pkg:npm/%40corp/plain@1.0.0 pass", "pkg:npm/inner@1.0.0 fail", "secrets error", "pkg:npm/fork@1.0.0 error"];
    assert_eq!(verdicts(&record(&lab, "out")), expected);

    write(&lab.path("bill.json"), "secrets\n");
    lab.run(&mut command(&lab, &["bill.json", "--out=out"])).expect_refusal("it is not valid CycloneDX");
}

#[test]
fn the_overview_says_which_targets_use_a_package_or_share_a_finding() {
    let lab = Lab::new();
    for (name, is_bad, needs) in [("a", true, &["left", "right"][..]), ("b", false, &["left"]), ("c", true, &[])] {
        vendor(&lab, name, is_bad);
        let pins = String::from_iter(needs.iter().map(|package| format!("{package}==1.0\n")));
        write(&lab.path(name).join("requirements.txt"), pins);
    }
    write(&lab.path("list.txt"), "a\nb\nc\n");
    scan(&lab, "out", &[]);
    let record = record(&lab, "out");
    assert_eq!(record["packages"], json!({ "pkg:pypi/left@1.0": [0, 1], "pkg:pypi/right@1.0": [0] }));
    let shared = &record["shared_findings"][0];
    assert_eq!([&shared["rule"], &shared["targets"]], [&json!("code/download-and-execute"), &json!([0, 2])]);
}
