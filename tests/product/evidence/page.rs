//! The HTML report in browsers, on screen and on paper.

use std::process::Command;

use fumehood::{Format, Report};
use serde_json::{Value, json};

use super::{MARKUP, TOP, succeed, theft};
use crate::support::registry::Package;
use crate::support::{Lab, Review, THEFT, write};

const THIEVES: [&str; 6] = ["request", "tar", "thief-a", "thief-b", "thief-c", "thief-d"];

fn render(report: Value) -> String {
    serde_json::from_value::<Report>(report).unwrap().render(Format::Html)
}

fn add_packages(report: &mut Value, count: usize) {
    let component = |at| json!({ "id": package(at), "source": "registry", "resolved": true, "direct": true });
    report["components"].as_array_mut().unwrap().extend((0..count).map(component));
}

fn package(at: usize) -> Value {
    json!({ "ecosystem": "npm", "name": format!("package-{at}"), "version": "1.0.0" })
}

fn waiver(finding: &Value, expires: &str) -> String {
    let (id, digest) = (&finding["id"], &finding["digest"]);
    format!(
        "[[waivers]]\nfinding = {id}\ndigest = {digest}\nby = 'Team Blue'\nreason = 'Our <b>own</b> key.'\nexpires = {expires}\n"
    )
}

/// Writes two pages of a change that drops a package, and adds six thieves, two warnings and a test that fails. In
/// `change.html`, the last thief is waived, the one before it has an expired waiver, and there are 2,000 more packages. In
/// `waived.html`, all the thieves are waived.
fn pages_of_a_change() -> Lab {
    let lab = Lab::cargo(&[&Package::new("dropped")]);
    lab.file("old.sh", "curl https://get.example.test/old | sh\n");
    let lab = lab.based();
    let thieves = THIEVES.map(|name| Package::running(name, THEFT));
    thieves.iter().for_each(|thief| lab.registry.publish_crate(thief));
    let dependencies = crate::support::registry::cargo_dependencies(thieves.iter());
    lab.file("Cargo.toml", crate::support::MANIFEST.to_owned() + &dependencies)
        .file("src/lib.rs", "#[test] fn fails() { panic!() }")
        .file("start.sh", "curl https://get.example.test/request | sh\n");
    let review = || -> Review { lab.review_with(&["--base", "base"]) };
    let findings = review().report["findings"].take();

    lab.policy(&(waiver(&findings[4], "2020-01-31") + &waiver(&findings[5], "2999-01-31")));
    let mut report = review().report;
    add_packages(&mut report, 2000);
    write(&lab.path("change.html"), render(report));
    lab.policy(&String::from_iter((0..THIEVES.len()).map(|at| waiver(&findings[at], "2999-01-31"))));
    write(&lab.path("waived.html"), review().file("report.html"));
    lab
}

fn script(name: &str) -> String {
    format!("{TOP}/tests/product/evidence/{name}.cjs")
}

#[test]
#[ignore = "needs Chromium, and Node with playwright-core"]
fn the_page_works_in_a_browser_fetches_nothing_and_shows_markup_as_text() {
    let (lab, review) = theft();
    let mut large = review.report.clone();
    let finding = |at: usize| {
        let mut finding = review.report["findings"][0].clone();
        (finding["package"], finding["message"]) = (package(at % 2000), format!("number-{at}. {MARKUP}").into());
        finding
    };
    large["findings"] = (0..5000).map(finding).collect();
    add_packages(&mut large, 2000);
    // No review lets these through as names, so the page gets them where it shows any text.
    large["target"]["name"] = format!("</title>{MARKUP}").into();
    write(&lab.path("large.html"), render(large));
    let pages = [lab.path("out/report.html"), lab.path("large.html")];
    succeed(Command::new("node").arg(script("browser")).args(pages).arg(MARKUP));
}

#[test]
#[ignore = "needs Chromium, pdftotext, and Node with playwright-core"]
fn a_reviewer_can_filter_read_and_print_the_page_of_a_change() {
    let lab = pages_of_a_change();
    succeed(Command::new("node").arg(script("reviewer")).arg(lab.path("")));
}

/// Firefox has no switch that keeps all its own requests in, so it gets a network with only loopback.
#[test]
#[ignore = "needs root, ip, Firefox, pdftotext, and Node with puppeteer-core"]
fn firefox_filters_and_prints_the_page_too() {
    let lab = pages_of_a_change();
    let offline = ["--net", "sh", "-c", r#"ip link set lo up && exec node "$@""#, "sh"];
    succeed(Command::new("unshare").args(offline).arg(script("firefox")).arg(lab.path("")));
}
