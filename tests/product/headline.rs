//! A pass that left something out says so first, in every output.

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::{Lab, Review, osv};

const GREEN_SENTENCE: &str = "This code passed the review";

/// With nothing switched off.
fn review_in_full(lab: &Lab, arguments: &[&str]) -> Review {
    let advisories = osv::serve(Vec::new());
    lab.run(lab.probing_command().args(["--advisories", &advisories.url]).args(arguments))
}

#[track_caller]
fn expect_caveat(review: &Review, words: &str) {
    let headline = format!("PASS WITH GAPS: no findings in what was run, but {words}");
    assert_eq!((review.code, review.stdout.lines().next()), (0, Some(&*headline)), "{}", review.stdout);
    assert_eq!(review.report["caveats"], json!([words]));
    for name in ["report.sarif", "sbom.cdx.json"] {
        assert!(review.file(name).contains(&headline), "{name}");
    }
    let page = review.file("report.html");
    assert!(page.contains(words) && !page.contains(GREEN_SENTENCE) && !page.contains("No step failed"));
}

#[test]
fn only_a_pass_that_left_nothing_out_is_plain() {
    let lab = Lab::cargo(&[&Package::new("leaf")]);
    let clean = review_in_full(&lab, &[]);
    assert!(
        clean.stdout.starts_with("PASS: ") && clean.file("report.html").contains(GREEN_SENTENCE),
        "{}",
        clean.stdout
    );
    assert!(clean.report["caveats"].is_null());

    expect_caveat(&lab.probe(), "advisories were not looked up");
    expect_caveat(&review_in_full(&lab, &["--no-probes"]), "probes were switched off");
    expect_caveat(&review_in_full(lab.file("Main.kt", "class Main {}"), &[]), "some languages were not built");
    let markdown = review_in_full(&lab, &["--format=markdown"]).stdout;
    assert!(markdown.lines().take(4).collect::<String>().contains("some languages were not built"), "{markdown}");
}

#[test]
#[ignore = "needs Node"]
fn a_step_that_failed_is_in_the_headline() {
    for (script, words) in
        [("postinstall", "a hook failed"), ("build", "the build failed"), ("test", "the tests failed")]
    {
        let lab = Lab::npm(&[], json!({ "scripts": { script: "node -e 'process.exit(1)'" } }));
        expect_caveat(&review_in_full(&lab, &[]), words);
    }
}

#[test]
#[ignore = "needs curl"]
fn a_host_that_a_containers_set_up_asks_for_is_listed_though_it_is_no_finding() {
    let lab = Lab::new();
    let review = lab.file(".devcontainer.json", r#"{"postCreateCommand": "curl -s https://tools.test/"}"#).probe();
    let contacts: &Value = &review.report["coverage"]["contacts"];
    assert!(review.code == 0 && contacts[0]["host"] == "tools.test", "{contacts}");
    assert!(review.file("report.html").contains("tools.test"));
}
