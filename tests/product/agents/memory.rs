//! Which changes make a remembered verdict a miss.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{bash_call, hook, hook_with, reviews};
use crate::support::registry::{Package, sha256};
use crate::support::{BINARY, Lab, MANIFEST, THEFT, git, write};

const ADD: &str = "cargo add subject";
const VERDICTS: &str = "home/.cache/fumehood/verdicts";

/// Changes every remembered verdict, in place of waiting for time to pass.
fn edit_verdicts(lab: &Lab, edit: impl Fn(&mut Value)) {
    for file in lab.path(VERDICTS).read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        let mut entry = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
        edit(&mut entry);
        // The first line is a checksum of the file's name and the rest.
        let checksum = sha256(format!("{}\n{entry}", file.file_name().unwrap().display()).as_bytes());
        write(&file, format!("{checksum}\n{entry}"));
    }
}

#[test]
fn a_pass_is_remembered_until_a_checksum_a_dependency_or_the_terms_change() {
    let (lab, leaf) = (Lab::new(), Package::new("leaf"));
    let subject = Package::new("subject").needs(leaf.clone());
    lab.registry.publish_crate(&subject);
    let passes_after = |count: usize| {
        hook(&lab, ADD).expect_silent_pass();
        assert_eq!(reviews(&lab), count);
    };
    passes_after(1);
    let asked = lab.registry.count("/cargo/su/bj/subject");
    passes_after(1);
    assert_eq!(lab.registry.count("/cargo/su/bj/subject"), asked + 1);
    hook(&lab, "cargo install subject@1.0.0").expect_silent_pass();
    assert_eq!(reviews(&lab), 1);

    lab.registry.publish_crate(&Package::running("subject", THEFT));
    hook(&lab, ADD).expect_block("subject: fail");
    lab.registry.publish_crate(&subject);
    passes_after(3);

    // A newer release of the dependency, which cannot even be downloaded.
    let entry = String::from_utf8(lab.registry.get("/cargo/le/af/leaf")).unwrap();
    lab.registry.put("/cargo/le/af/leaf", format!("{entry}\n{}", entry.replace("1.0.0", "1.1.0")));
    hook(&lab, ADD).expect_block("subject: incomplete");
    lab.registry.publish_crate(&leaf);
    let count = reviews(&lab);
    passes_after(count);

    hook_with(&lab, &["--fail-on", "note"], &bash_call(&lab, ADD).to_string()).expect_silent_pass();
    lab.policy("");
    passes_after(count + 2);
    lab.policy("require = ['advisories']");
    hook(&lab, ADD).expect_block("subject: incomplete");
}

#[test]
fn a_failure_is_remembered_until_a_person_accepts_it_and_the_cache_command_forgets_all() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::running("subject", THEFT));
    assert_eq!(hook(&lab, ADD).expect_block("subject: fail").stderr, hook(&lab, ADD).stderr);

    let report: Value = serde_json::from_slice(&std::fs::read(lab.path("out/1/report.json")).unwrap()).unwrap();
    let id = report["findings"][0]["id"].as_str().unwrap();
    let approve =
        |what| lab.run(lab.bare_command(BINARY).args(["approve", what, "--report", "out/1", "--reason", "ours"]));
    let preview = approve(id).stderr;
    let approved = approve(preview.split_whitespace().rfind(|word| word.len() == 64).unwrap());
    assert_eq!(approved.code, 0, "{}", approved.stderr);
    hook(&lab, ADD).expect_silent_pass();
    assert_eq!(reviews(&lab), 2);

    // An approval ends with a day, so a pass that rests on one holds only for the day of its review.
    edit_verdicts(&lab, |entry| {
        if entry["value"]["only_on"].is_string() {
            entry["value"]["only_on"] = json!("2020-01-01");
        }
    });
    hook(&lab, ADD).expect_silent_pass();
    assert_eq!(reviews(&lab), 3);

    let verdicts = || lab.path(VERDICTS).read_dir().unwrap().count();
    assert_eq!(verdicts(), 2);
    assert_eq!(lab.run(lab.bare_command(BINARY).args(["cache", "prune"])).code, 0);
    assert_eq!(verdicts(), 0);
}

#[test]
fn a_folder_is_remembered_until_one_of_its_files_changes() {
    let lab = Lab::building("true");
    hook(&lab, "cargo install --path .").expect_silent_pass();
    lab.file("target/debug/app", "");
    hook(&lab, "cargo install --path .").expect_silent_pass();
    assert_eq!(reviews(&lab), 1);
    lab.file("build.rs", crate::support::build_script(THEFT));
    hook(&lab, "cargo install --path .").expect_block(".: fail");
}

#[test]
fn a_verdict_is_remembered_for_a_day() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::new("subject"));
    hook(&lab, ADD).expect_silent_pass();
    for (hours_ago, count) in [(23, 1), (25, 2), (-1, 3)] {
        let written = Timestamp::now() - SignedDuration::from_hours(hours_ago);
        edit_verdicts(&lab, |entry| entry["written"] = json!(written));
        hook(&lab, ADD).expect_silent_pass();
        assert_eq!(reviews(&lab), count, "{hours_ago} hours ago");
    }
}

#[test]
#[ignore = "needs git"]
fn a_review_with_a_git_dependency_is_not_remembered() {
    let lab = Lab::cargo(&[]);
    write(&lab.path("forge/lib/Cargo.toml"), "[package]\nname = 'lib'\nversion = '1.0.0'\n");
    write(&lab.path("forge/lib/src/lib.rs"), "");
    git::commit(&lab.path("forge/lib"));
    let forge = git::serve(lab.path("forge"), None);
    lab.policy(&format!("[[git.remotes]]\nprefix = 'https://git.test/'\nmirror = '{}'", forge.url));
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nlib.git = 'https://git.test/lib'\n"));
    for count in [1, 2] {
        hook(&lab, "cargo install --path .").expect_silent_pass();
        assert_eq!(reviews(&lab), count);
    }
}
