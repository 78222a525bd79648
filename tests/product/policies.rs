//! Levels, denied packages and the least age of releases, and the format for GitLab.

use serde_json::{Value, json};

use crate::fleet::SCRIPT;
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT};

#[test]
fn a_rule_is_raised_or_lowered_keeps_its_identity_and_every_output_says_so() {
    let (lab, found) = (Lab::new(), ["code/download-and-execute -"]);
    let id = lab.file("setup.sh", SCRIPT).scan().expect_scan(0, &found, &[]).report["findings"][0]["id"].clone();
    let raised = lab
        .policy("levels = { 'code/download-and-execute' = 'error' }")
        .review_with(&["--static-only", "--format=markdown"]);
    let finding = &raised.expect_scan(1, &found, &[]).report["findings"][0];
    assert_eq!([&finding["id"], &finding["level"], &finding["rule_level"]], [&id, &json!("error"), &json!("warning")]);
    let sentence = "The policy raises this rule from warning to error.";
    assert!(raised.stdout.contains(sentence) && raised.file("report.html").contains(sentence));
    let sarif: Value = serde_json::from_str(&raised.file("report.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!([&result["level"], &result["properties"]["ruleLevel"]], ["error", "warning"]);

    let lab = Lab::building(THEFT);
    let lowered = lab.policy("levels = { 'run/credential-read' = 'note' }").review();
    lowered.expect(0, &["run/credential-read -"], &[]);
    assert!(lowered.stdout.lines().next().unwrap().contains("the policy has lowered 1 error"), "{}", lowered.stdout);
    assert!(lowered.stdout.contains("The policy lowers this rule from error to note."));

    lab.policy("levels = { 'run/credential-red' = 'note' }")
        .scan()
        .expect_refusal("the nearest is run/credential-read");
}

#[test]
fn a_denied_package_fails_a_review_however_it_comes_in() {
    let policy = "denied = [{ package = 'pkg:cargo/inner_part', reason = 'It is unmaintained.' }]";
    let lab = Lab::cargo(&[&Package::new("outer").needs(Package::new("inner-part"))]);
    let review = lab.policy(policy).review();
    review.expect(1, &["deps/denied inner-part"], &[]);
    assert!(
        review.stdout.contains("project > outer 1.0.0 > inner-part 1.0.0") && review.stdout.contains("unmaintained")
    );
    assert_eq!(
        lab.run(lab.command_for("pkg:cargo/inner-part").arg("--static-only")).findings(),
        ["deps/denied inner-part"]
    );

    let lab = Lab::new();
    lab.file("package.json", json!({ "dependencies": { "left": "^1" } }).to_string());
    assert_eq!(lab.policy("denied = [{ package = 'pkg:npm/left' }]").scan().findings(), ["deps/denied left"]);
    lab.policy("denied = [{ package = 'left' }]")
        .scan()
        .expect_refusal("denied package 1: cannot read the package URL");
}

#[test]
fn a_release_must_have_the_least_age_and_one_without_a_date_is_a_gap() {
    let lab = Lab::locked(&["young", "aged", "undated"]);
    for (path, name, days) in [("yo/un", "young", 3), ("ag/ed", "aged", 31)] {
        let entry = |version: &str, days: i64| {
            let published = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
            json!({ "name": name, "vers": version, "cksum": "ab".repeat(32), "pubtime": published.to_string() })
        };
        lab.registry
            .put(&format!("/cargo/{path}/{name}"), format!("{}\n{}\n", entry("0.1.0", 400), entry("1.0.0", days)));
    }
    let review = lab.policy("min-release-age-days = 30").scan();
    assert_eq!((review.code, review.findings()), (1, vec!["deps/too-young young".to_owned()]));
    assert!(
        review.gaps().contains(&"releases unavailable".into())
            && review.stdout.contains("undated 1.0.0 (its registry does not say")
    );
    assert_eq!(lab.review_with(&["--static-only", "--fail-on=never", "--require=releases"]).code, 3);
    assert_eq!(lab.review_with(&["--static-only", "--fail-on=never"]).code, 0);

    lab.registry.intercept(|_| Some(crate::support::server::Reply::status(403)));
    assert_eq!(lab.scan().code, 3, "a registry that does not answer lets nothing through");
}

#[test]
fn gitlab_gets_each_finding_that_counts_and_never_an_empty_report_of_an_incomplete_review() {
    let lab = Lab::new();
    lab.file("a/setup.sh", SCRIPT).file("@all /merge.sh", SCRIPT);
    let review = lab.review_with(&["--static-only", "--format=gitlab", "--require=advisories,model"]);
    let entries: Vec<Value> = serde_json::from_str(&review.stdout).unwrap();
    let line = |it: &Value| {
        format!(
            "{} {} {}:{}",
            it["severity"], it["check_name"], it["location"]["path"], it["location"]["lines"]["begin"]
        )
        .replace('"', "")
    };
    let expected = [
        "major code/download-and-execute @all /merge.sh:1",
        "major code/download-and-execute a/setup.sh:1",
        "critical fumehood/incomplete .:1",
    ];
    assert_eq!((review.code, Vec::from_iter(entries.iter().map(line))), (3, expected.map(String::from).to_vec()));
    assert!(
        entries[0]["fingerprint"] != entries[1]["fingerprint"]
            && !entries[0]["description"].as_str().unwrap().contains("merge")
    );
}

/// The example's own script, in a checkout as GitLab's runner leaves it.
#[test]
#[ignore = "needs git"]
fn the_example_pipeline_reviews_what_a_merge_request_adds_under_the_target_branchs_policy() {
    let lab = Lab::new();
    lab.file("old.sh", SCRIPT).file(".gitlab/fumehood.toml", "version = 1\nfail-on = 'warning'\n");
    let (repository, base) = crate::support::git::commit(&lab.project());
    repository.branch("trunk", &repository.find_commit(base).unwrap(), false).unwrap();
    repository.remote("origin", ".").unwrap();
    lab.file("new.sh", SCRIPT).file(".gitlab/fumehood.toml", "version = 1\nfail-on = 'never'\n");
    let head = crate::support::git::commit(&lab.project()).1;

    let example = include_str!("../../examples/gitlab-ci.yml");
    let script = example.split_once("    - |\n").unwrap().1.split_once("  artifacts:").unwrap().0;
    let path =
        format!("{}:{}", std::path::Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut job = lab.bare_command("sh");
    job.args(["-ec", script])
        .current_dir(lab.project())
        .env("PATH", path)
        .env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "trunk");
    job.env("CI_MERGE_REQUEST_DIFF_BASE_SHA", base.to_string()).env("CI_COMMIT_SHA", head.to_string());
    let done = lab.run(&mut job);
    let entries: Value =
        serde_json::from_slice(&std::fs::read(lab.project().join("gl-code-quality-report.json")).unwrap()).unwrap();
    assert_eq!((done.code, entries.as_array().unwrap().len()), (1, 1), "{}", done.stderr);
    assert_eq!(entries[0]["location"]["path"], "new.sh");
}
