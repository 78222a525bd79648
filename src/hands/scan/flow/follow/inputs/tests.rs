//! Each case is a small project. A line `--- PATH` starts each file, and a comment `FLAW rule` marks each line that
//! must be reported. No other line may be.

use std::collections::BTreeSet;

use crate::common::domain::{Scanned, StaticMatch};
use crate::hands::scan::flow::follow::tests::scanned_as;
use crate::hands::scan::tree::Standing;

fn matches(standing: Standing, case: &str) -> Vec<StaticMatch> {
    let of_vuln = |found| match found {
        Scanned::StaticMatch(one) if one.rule.text().starts_with("vuln/") => Some(one),
        _ => None,
    };
    scanned_as(standing, case, b"").into_iter().filter_map(of_vuln).collect()
}

#[track_caller]
fn expect_the_marked_lines(case: &str) {
    let marked = case.lines().filter_map(|line| Some(format!("vuln/{}: {}", line.split_once("FLAW ")?.1, line.trim())));
    let marked: BTreeSet<String> = marked.collect();
    let line_of = |one: &StaticMatch| {
        let file = case.split(&format!("--- {}\n", one.site.file.text())).nth(1).unwrap();
        format!("{}: {}", one.rule.text(), file.lines().nth(one.site.line as usize - 1).unwrap().trim())
    };
    let found: BTreeSet<String> = matches(Standing::Project, case).iter().map(line_of).collect();
    let (missed, wrong): (Vec<_>, Vec<_>) = (marked.difference(&found).collect(), found.difference(&marked).collect());
    assert!(missed.is_empty() && wrong.is_empty(), "missed: {missed:#?}\nwrong: {wrong:#?}");
}

#[test]
fn javascript() {
    expect_the_marked_lines(include_str!("cases/javascript.txt"));
}

#[test]
fn python() {
    expect_the_marked_lines(include_str!("cases/python.txt"));
}

#[test]
fn go() {
    expect_the_marked_lines(include_str!("cases/go.txt"));
}

#[test]
fn rust() {
    expect_the_marked_lines(include_str!("cases/rust.txt"));
}

#[test]
fn java() {
    expect_the_marked_lines(include_str!("cases/java.txt"));
}

#[test]
fn ruby() {
    expect_the_marked_lines(include_str!("cases/ruby.txt"));
}

#[test]
fn php() {
    expect_the_marked_lines(include_str!("cases/php.txt"));
}

const ACROSS_FILES: &str = "--- app.js
const users = require('./users')
require('express')().get('/user', (req, res) => {
  const name = req.query.name
  res.json(users.find(name))
})
--- users.js
exports.find = (name) => {
  const text = `select * from users where name = '${name}'`
  return db.query(text)
}";

#[test]
fn the_path_leads_from_the_input_to_the_use() {
    let [found] = &matches(Standing::Project, ACROSS_FILES)[..] else { panic!("one match is expected") };
    let path: Vec<_> = found.path.iter().map(|site| (site.file.text(), site.line)).collect();
    assert_eq!(path, [("app.js", 3), ("app.js", 4), ("users.js", 2), ("users.js", 3)]);
}

#[test]
fn a_published_package_is_read_and_a_dependency_is_not() {
    assert_eq!(matches(Standing::Published, ACROSS_FILES).len(), 1);
    assert!(matches(Standing::Dependency, ACROSS_FILES).is_empty());
}
