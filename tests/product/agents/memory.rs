//! Which changes make a remembered verdict a miss.

use serde_json::Value;

use super::{bash_call, hook, hook_with, reviews};
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT};

const ADD: &str = "cargo add subject";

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

    let verdicts = || lab.path("home/.cache/fumehood/verdicts").read_dir().unwrap().count();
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
