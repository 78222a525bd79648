//! What people and programs read: the example's review in each format, exit codes, and the library.

use fumehood::{Backend, Ecosystem, FailOn, Format, Level, Report, Request, Verdict};
use serde_json::{Value, json};

use crate::support::bed::Bed;
use crate::support::registry::Package;
use crate::support::{BINARY, Lab};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/stolen-key");
const STORED: &str = include_str!("stored/report-1.json");

/// The first block of a kind after a heading.
fn block<'a>(page: &'a str, heading: &str, kind: &str) -> &'a str {
    let section = page.split_once(heading).unwrap().1;
    section.split_once(&format!("```{kind}\n")).unwrap().1.split_once("```").unwrap().0
}

#[track_caller]
fn assert_starts_as_shown(stdout: &str, shown: &str) {
    let lines =
        |text: &str| Vec::from_iter(text.lines().filter(|line| !line.starts_with("Reviewed")).map(String::from));
    assert!(lines(shown).len() > 4 && lines(stdout).starts_with(&lines(shown)), "{stdout}");
}

#[test]
#[ignore = "needs curl"]
fn the_readmes_first_review_needs_only_the_binary() {
    let (lab, readme) = (Lab::new(), include_str!("../../README.md"));
    let folder = std::path::Path::new(BINARY).parent().unwrap();
    let mut shell = lab.bare_command("sh");
    shell.env("PATH", format!("{}:/usr/bin:/bin", folder.display())).args(["-c", block(readme, "first review", "sh")]);
    let review = lab.run(&mut shell);
    assert_eq!(review.code, 1, "{}", review.stderr);
    assert_starts_as_shown(&review.stdout, block(readme, "first review", "text"));
}

#[test]
fn the_walk_through_shows_what_the_example_gives() {
    let lab = Lab::new();
    let review = lab.run(lab.bare_command(BINARY).args(["review", EXAMPLE, "--out", "out"]));
    review.expect(1, &["run/credential-sent color-table"], &[]);
    let page = include_str!("../../docs/walk-throughs.md");
    assert_starts_as_shown(&review.stdout, block(page, "## A vendor's drop", "text"));
    assert!(!review.file("audit.jsonl").contains("\"gateway\""), "it needs no network");
    assert!(!review.stderr.contains(['\r', '\x1b']), "progress is for a terminal only");
}

#[test]
#[ignore = "needs .ci/engines"]
fn the_example_is_caught_in_a_container_too() {
    let lab = Lab::new();
    lab.run(&mut Bed::Docker.give(lab.command_for(EXAMPLE))).expect(1, &["run/credential-sent color-table"], &[]);
}

#[test]
fn a_stored_report_opens_whole_and_renders_in_every_format() {
    let report: Report = serde_json::from_str(STORED).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&report.render(Format::Json)).unwrap(),
        serde_json::from_str::<Value>(STORED).unwrap()
    );
    let change = include_str!("stored/change-1.json");
    let again = serde_json::from_str::<Report>(change).unwrap().render(Format::Json);
    assert_eq!(serde_json::from_str::<Value>(&again).unwrap(), serde_json::from_str::<Value>(change).unwrap());
    insta::assert_snapshot!("text", report.render(Format::Text));
    insta::assert_snapshot!("markdown", report.render(Format::Markdown));
    let mut sarif: Value = serde_json::from_str(&report.render(Format::Sarif)).unwrap();
    sarif["runs"][0]["tool"]["driver"]["rules"].as_array_mut().unwrap().truncate(1);
    insta::assert_snapshot!("sarif", serde_json::to_string_pretty(&sarif).unwrap());
}

#[test]
fn sarif_stays_within_githubs_limits_and_keeps_alerts_apart() {
    let mut report: Report = serde_json::from_str(STORED).unwrap();
    report.findings = vec![report.findings[0].clone(); 5001];
    let sarif: Value = serde_json::from_str(&report.render(Format::Sarif)).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let hashes: std::collections::HashSet<_> =
        results.iter().map(|result| &result["partialFingerprints"]["primaryLocationLineHash"]).collect();
    assert_eq!((results.len(), hashes.len()), (5000, 5000));
    assert!(sarif["runs"][0]["invocations"].to_string().contains("1 less severe"));
}

#[test]
fn the_failing_level_comes_from_the_flag_then_the_variable_then_the_policy() {
    let lab =
        Lab::cargo(&[&Package::new("dials")
            .file("build.rs", r#"fn main() { let _ = std::net::TcpStream::connect("a.test:80"); }"#)]);
    lab.review().expect(0, &["run/network-attempt dials"], &[]);
    assert_eq!(lab.policy("fail-on = 'warning'").review().code, 1);
    assert_eq!(lab.run(lab.command().env("FUMEHOOD_FAIL_ON", "never")).code, 0);
    let review = lab.run(lab.command().env("FUMEHOOD_FAIL_ON", "never").args([
        "--fail-on=note",
        "--format=sarif",
        "--advisories=off",
    ]));
    assert_eq!(
        (review.code, &review.stdout, &review.report["verdict"]),
        (1, &review.file("report.sarif"), &json!("fail"))
    );
}

#[test]
fn the_library_reviews_with_a_named_binary() {
    let lab = Lab::new();
    let request = || {
        Request::new(EXAMPLE)
            .backend(Backend::Namespace)
            .out(lab.path("out"))
            .registries_only(true)
            .registry(Ecosystem::Cargo, &lab.registry.server.url)
    };
    let report = fumehood::review(request().hands(BINARY).fail_on(FailOn::Never)).unwrap();
    assert_eq!((report.verdict, report.count(Level::Error)), (Verdict::Pass, 1));
    assert_eq!(report.findings[0].package.as_ref().unwrap().purl(), "pkg:cargo/color-table@1.0.4");
    assert_eq!(Report::load(lab.path("out")).unwrap().render(Format::Json), report.render(Format::Json));
    assert!(matches!(fumehood::review(request().hands("/bin/true")), Err(fumehood::Error::Setup { .. })));
}
