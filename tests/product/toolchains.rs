//! The choice among installed toolchains, and Bun.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT};

/// A conda prefix with Bun and with a Python of another series than the one on `PATH`. `.ci/run` makes one, and names it.
fn other_toolchains() -> PathBuf {
    std::env::var_os("FUMEHOOD_TEST_TOOLCHAINS")
        .expect("set FUMEHOOD_TEST_TOOLCHAINS to a conda prefix with bun and python")
        .into()
}

/// The lab's `PATH`, with a folder of links to these programs at its end.
fn path_with(lab: &Lab, programs: &[&Path]) -> String {
    let folder = lab.path("links");
    std::fs::create_dir(&folder).unwrap();
    for program in programs {
        std::os::unix::fs::symlink(program, folder.join(program.file_name().unwrap())).unwrap();
    }
    format!("{}:{}", std::env::var("PATH").unwrap(), folder.display())
}

#[test]
#[ignore = "needs conda"]
fn a_project_gets_the_python_that_it_declares_and_doctor_lists_it() {
    let python = other_toolchains().join("bin/python3").canonicalize().unwrap();
    let series = python.file_name().unwrap().to_str().unwrap().trim_start_matches("python").to_owned();
    let check = format!("import sys\nassert sys.version.startswith('{series}.')\n");
    assert!(!Command::new("python3").args(["-c", &check]).output().unwrap().status.success(), "it is the one on PATH");
    let lab = Lab::python(&[&Package::new("lib")]);
    lab.registry.offer_python(&["pytest"]);
    let path = path_with(&lab, &[&python]);
    lab.file("test_version.py", format!("{check}def test_a(): pass\n")).file(".python-version", &series);
    let review = lab.run(lab.command().env("PATH", &path).env_remove("PYENV_ROOT"));
    assert_eq!(review.expect(0, &[], &[]).step("tests")["outcome"], "passed");
    assert_eq!(review.report["coverage"]["units"][0]["notices"], json!(["resolved-today"]));

    let doctor = lab.run(lab.bare_command(BINARY).arg("doctor").env("PATH", &path)).stdout;
    let line = doctor.lines().find(|line| line.starts_with("  Python ")).unwrap();
    assert!(line.split_once("for projects that ask: ").is_some_and(|(_, others)| others.contains(&series)), "{doctor}");
}

#[test]
#[ignore = "needs Node"]
fn a_failure_under_a_toolchain_that_does_not_fit_says_how_to_get_one_that_does() {
    let lab = Lab::npm(&[], json!({ "engines": { "node": ">=99" }, "scripts": { "build": "exit 1" } }));
    let review = lab.review();
    review.expect(0, &[], &["build missing-toolchain"]);
    let gaps = review.report["coverage"]["gaps"].as_array().unwrap();
    let message = gaps.iter().find(|gap| gap["reason"] == "missing-toolchain").unwrap()["message"].as_str().unwrap();
    assert!(message.starts_with("The project needs Node 99, the cell has "), "{message}");
    assert!(message.contains("`nvm install 99`") && message.contains("`fumehood image build --with node=99`"));
    Lab::npm(&[], json!({ "engines": { "node": ">=99" } })).review().expect(0, &[], &[]);
}

#[test]
#[ignore = "needs conda"]
fn a_hook_gets_bun_where_it_is_installed() {
    let script = format!("Bun.spawnSync(['sh', '-c', {THEFT:?}])");
    let lab = Lab::npm(&[&Package::running("thief", "bun setup.js").file("setup.js", script)], json!({}));
    let path = path_with(&lab, &[&other_toolchains().join("bin/bun")]);
    let review = lab.run(lab.command().env("PATH", path));
    assert_eq!(review.findings()[0], "run/credential-read thief", "{}", review.stdout);
    assert_eq!(review.gaps(), [""; 0]);
}
