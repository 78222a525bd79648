//! Waivers in the operator's policy.

use serde_json::Value;

use crate::support::registry::Package;
use crate::support::{Lab, Review, THEFT};

fn waiver(review: &Review, expires: &str) -> String {
    let [id, digest] = ["id", "digest"].map(|key| &review.report["findings"][0][key]);
    format!(
        "[[waivers]]\nfinding = {id}\ndigest = {digest}\nreason = 'It checks the deploy key.'\nexpires = {expires}\n"
    )
}

fn states(review: &Review) -> Vec<&str> {
    review.report["waivers"].as_array().unwrap().iter().map(|one| one["state"].as_str().unwrap()).collect()
}

#[test]
fn a_waiver_holds_for_one_artifact_until_its_day_and_hides_nothing() {
    let (lab, found) = (Lab::cargo(&[&Package::running("reader", THEFT)]), ["run/credential-read reader"]);
    let first = lab.review();
    let (current, expired) = (waiver(&first, "2999-01-31"), waiver(&first, "'2020-01-31'"));

    let review = lab.file("src/lib.rs", "// another commit").policy(&current).review();
    assert_eq!(states(review.expect(0, &found, &[])), ["applied"]);
    assert!(
        review.stdout.starts_with("PASS WITH GAPS: 1 waived finding")
            && review.stdout.contains("It checks the deploy key.")
    );
    let sarif: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["kind"], "external");
    assert!(review.file("audit.jsonl").contains(r#""kind":"waiver""#));

    let review = lab.policy(&expired).review();
    assert_eq!(states(review.expect(1, &found, &[])), ["expired"]);
    assert!(review.stdout.contains("A waiver has expired"));

    lab.registry.publish_crate(&Package::running("reader", THEFT).file("more.txt", ""));
    assert_eq!(states(lab.policy(&current).review().expect(1, &found, &[])), ["artifact-changed"]);

    lab.registry.publish_crate(&Package::new("reader"));
    assert_eq!(states(lab.review().expect(0, &[], &[])), ["unused"]);
}

#[test]
fn a_match_in_the_projects_own_file_is_bound_to_that_file() {
    let (lab, script) = (Lab::new(), "curl https://get.example.test/x | sh\n");
    let scan = || lab.review_with(&["--static-only", "--fail-on=warning"]);
    lab.file("setup.sh", script).policy(&waiver(&scan(), "2999-01-31"));
    lab.file("README", "");
    assert_eq!(scan().code, 0);
    lab.file("setup.sh", script.replace("/x", "/y"));
    assert_eq!(states(scan().expect_scan(1, &["code/download-and-execute -"], &[])), ["artifact-changed"]);
}

#[test]
fn a_waiver_that_is_incomplete_is_refused() {
    let (id, digest) = (format!("1-{}", "a".repeat(32)), format!("sha256:{}", "b".repeat(64)));
    let whole = format!("[[waivers]]\nfinding = '{id}'\ndigest = '{digest}'\nreason = 'why'\nexpires = 2999-01-31\n");
    for (part, instead, complaint) in [
        (&*id, "run/credential-read", "waiver 1: `finding` takes a finding's id"),
        (&digest, "*", "waiver 1: `digest` takes"),
        ("why", " ", "waiver 1: give a `reason`"),
        ("2999-01-31", "'never'", "waiver 1: `expires` takes a day"),
        ("expires = 2999-01-31", "", "missing field `expires`"),
    ] {
        Lab::new().policy(&whole.replace(part, instead)).scan().expect_refusal(complaint);
    }
}
