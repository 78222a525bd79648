//! Paths from an outsider's input to a dangerous use.

use serde_json::{Value, json};

use super::placed;
use crate::support::Lab;

const APP: &str = "const users = require('./users')
require('express')().get('/user', (req, res) => {
  res.json(users.find(req.query.name))
})
";
const USERS: &str = "exports.find = (name) => db.query(`select * from users where name = '${name}'`)\n";

fn two_files() -> Lab {
    let lab = Lab::new();
    lab.file("app.js", APP).file("users.js", USERS);
    lab
}

#[test]
fn sarif_has_the_cwe_and_the_path() {
    let lab = two_files();
    let review = lab.scan();
    assert_eq!((review.code, placed(&review)), (0, vec!["vuln/sql-injection users.js:1".into()]));
    assert!(review.stdout.contains("| input at app.js:3: "), "{}", review.stdout);
    let sarif: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
    let steps = sarif["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let place = |step: &Value| {
        let physical = &step["location"]["physicalLocation"];
        json!([physical["artifactLocation"]["uri"], physical["region"]["startLine"]])
    };
    assert_eq!(Value::from_iter(steps.iter().map(place)), json!([["app.js", 3], ["users.js", 1]]));
    assert!(sarif["runs"][0]["tool"]["driver"]["rules"].to_string().contains("external/cwe/cwe-089"));
}

#[test]
fn with_a_base_only_a_new_path_counts() {
    let lab = two_files().based();
    let change = || lab.review_with(&["--static-only", "--base", "base", "--fail-on", "warning"]);
    lab.file("users.js", format!("// Users.\n\n{USERS}"));
    assert_eq!(change().code, 0);
    lab.file("app.js", format!("{APP}app.get('/sum', (req, res) => eval(req.query.terms))\n"));
    let review = change();
    let baselines = Value::from_iter(
        review.report["findings"].as_array().unwrap().iter().map(|it| json!([it["rule"], it["baseline"]])),
    );
    assert_eq!(
        (review.code, baselines),
        (1, json!([["vuln/code-injection", "new"], ["vuln/sql-injection", "unchanged"]]))
    );
}

#[test]
fn a_file_with_a_byte_order_mark_and_windows_line_ends_gives_the_same_line() {
    let lab = two_files();
    lab.file("users.js", format!("\u{feff}// Users.\n{USERS}").replace('\n', "\r\n"));
    assert_eq!(placed(&lab.scan()), ["vuln/sql-injection users.js:2"]);
}

#[test]
#[ignore = "needs make"]
fn a_language_that_was_not_searched_is_named() {
    let lab = Lab::new();
    lab.file("Makefile", "all:\n\tcc -c a.c\n").file("a.c", "int a;\n");
    let review = lab.review_with(&["--require=languages"]);
    assert!(review.expect(0, &[], &["languages not-searched"]).stdout.contains("not searched for vulnerabilities"));
    assert!(lab.scan().stdout.contains("and not for vulnerabilities"));
}
