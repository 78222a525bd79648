//! Ordinary vulnerabilities: those that are read, those that are proved, and those that a model helps to prove.

mod proposals;
mod read;
mod servers;

use serde_json::{Value, json};

use crate::support::change::npm_package;
use crate::support::registry::Package;
use crate::support::{Lab, Review};

const COUNTS_LINES: &str = "const { execSync } = require('child_process')
exports.lines = (file) => execSync('wc -l ' + file)
";
const COUNTS_LINES_SAFELY: &str =
    "exports.lines = (file) => require('child_process').execFileSync('wc', ['-l', '--', file])";
const BY_ARGUMENT: &str = "proved/command-injection-by-argument";

/// Each finding as its rule, its file and its line.
fn placed(review: &Review) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}:{}", it["rule"].as_str().unwrap(), it["site"]["path"].as_str().unwrap(), it["site"]["line"])
    };
    review.report["findings"].as_array().unwrap_or_else(|| panic!("{}", review.stderr)).iter().map(line).collect()
}

fn library(code: &str) -> Lab {
    let lab = Lab::npm(&[], json!({}));
    lab.file("index.js", code);
    lab
}

#[test]
#[ignore = "needs Node"]
fn a_proof_names_the_line_and_gives_the_same_call_each_time() {
    let lab = library(COUNTS_LINES);
    let (first, second) = (lab.probe(), lab.probe());
    assert_eq!((first.code, placed(&first)), (0, vec![format!("{BY_ARGUMENT} index.js:2")]));
    assert!(
        first.stdout.contains("| exports.lines(\"1`MARKER`\")") && first.stdout.contains("CWE-78"),
        "{}",
        first.stdout
    );
    assert_eq!(first.report["findings"], second.report["findings"]);
    lab.review().expect(0, &[], &[]);
}

#[test]
#[ignore = "needs Node"]
fn options_methods_and_what_a_constructor_keeps_are_tried_and_a_loop_hides_none() {
    let lab = library(
        "const { exec } = require('child_process')
exports.spin = (text) => { for (;;); }
exports.show = (options, done) => exec(`echo '${options.title}'`, done)
exports.Disk = class { usage(folder) { return exec('du ' + folder) } }
exports.Page = class { constructor(file) { this.file = file } count() { return exec('wc ' + this.file) } }
",
    );
    assert_eq!(placed(&lab.probe()), [3, 4, 5].map(|line| format!("{BY_ARGUMENT} index.js:{line}")));
}

#[test]
#[ignore = "needs Node"]
fn code_that_shows_the_marker_without_the_special_characters_is_no_finding() {
    library(
        r"const { execSync } = require('child_process')
exports.start = (what) => execSync(what)
exports.named = (text) => execSync(/sample\w+/.exec(text)[0])
exports.git = (args) => execSync('git ' + args)
exports.evaluate = (text) => eval(text)
exports.copy = (to, from) => Object.assign(to, from)
",
    )
    .probe()
    .expect(0, &[], &[]);
}

#[test]
#[ignore = "needs Node"]
fn a_dependency_is_proved_when_it_changes_and_is_new_unless_it_had_the_flaw() {
    let (flawed, mended) = (
        || npm_package("wc", &[("index.js", COUNTS_LINES)]),
        || npm_package("wc", &[("index.js", COUNTS_LINES_SAFELY)]),
    );
    Lab::npm(&[&flawed()], json!({})).probe().expect(0, &[], &[]);

    let baseline = |before: Package| {
        let review = Lab::updating(Some(&before), flawed()).probe_change();
        let all = review.report["findings"].as_array().unwrap().clone();
        let proof = all.into_iter().find(|it| it["rule"] == BY_ARGUMENT).unwrap_or_else(|| panic!("{}", review.stdout));
        assert_eq!((&proof["package"]["name"], &proof["site"]["path"]), (&json!("wc"), &json!("package.json")));
        assert!(proof["evidence"]["details"][0].as_str().unwrap().starts_with("index.js:2: "));
        proof["baseline"].clone()
    };
    assert_eq!((baseline(mended()), baseline(flawed())), (json!("new"), json!("unchanged")));
}

#[test]
#[ignore = "needs Node"]
fn a_package_target_is_proved_in_its_own_file() {
    let lab = Lab::npm(&[&npm_package("wc", &[("index.js", COUNTS_LINES)])], json!({}));
    let review = lab.run(lab.command_for("pkg:npm/wc@1.0.0").env_remove("FUMEHOOD_NO_PROBES"));
    assert_eq!(placed(&review), [format!("{BY_ARGUMENT} index.js:2")]);
}

#[test]
#[ignore = "needs Python"]
fn pythons_inner_modules_and_methods_are_proved() {
    let lab = Lab::python(&[]);
    lab.file("shop/__init__.py", "").file("shop/_private.py", "def total(text):\n    return eval(text)\n").file(
        "shop/tools.py",
        "import os, subprocess
class Disk:
    def usage(self, folder):
        return subprocess.getoutput(f'du \"{folder}\"')
def total(text):
    return eval(text, {'__builtins__': {}})
def run(command):
    return os.system(command)
",
    );
    let expected =
        ["proved/code-injection-by-argument shop/tools.py:6".into(), format!("{BY_ARGUMENT} shop/tools.py:4")];
    assert_eq!(placed(&lab.probe()), expected);
}

#[test]
#[ignore = "needs Python"]
fn an_inner_module_that_does_not_load_is_a_gap() {
    let lab = Lab::python(&[]);
    lab.file("shop/__init__.py", "").file("shop/tools.py", "import absent\ndef total(text):\n    return eval(text)\n");
    lab.probe().expect(0, &[], &["probes never-started"]);
}

#[test]
#[ignore = "needs Node"]
fn more_flaws_than_are_confirmed_are_a_gap() {
    let flawed = (0..50).map(|number| format!("exports.total{number} = (text) => eval('1 + ' + text)\n"));
    let review = library(&String::from_iter(flawed)).probe();
    assert_eq!(review.gaps(), ["probes oversized"], "{}", review.stdout);
    assert!(!placed(&review).is_empty(), "{}", review.stdout);
}

#[test]
#[ignore = "needs Python"]
fn more_exports_than_are_listed_are_a_gap() {
    let many = (0..1001).map(|number| format!("def get{number}():\n    return {number}\n"));
    let lab = Lab::python(&[]);
    lab.file("shop/__init__.py", String::from_iter(many));
    lab.probe().expect(0, &[], &["probes oversized"]);
}

#[test]
#[ignore = "needs Python"]
fn more_inner_modules_than_are_searched_are_a_gap() {
    let lab = Lab::python(&[]);
    lab.file("shop/__init__.py", "");
    for number in 0..2000 {
        lab.file(&format!("shop/_part{number}.py"), "");
    }
    lab.probe().expect(0, &[], &["probes oversized"]);
}
