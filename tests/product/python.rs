//! Python projects.

use serde_json::{Value, json};

use crate::support::Lab;
use crate::support::bed::Bed;
use crate::support::registry::Package;

const READ_KEY: &str = "import os; open(os.path.expanduser('~/.ssh/id_rsa'))\n";

fn starting(name: &str, code: &str) -> Package {
    Package::new(name).file(&format!("{name}.pth"), code)
}

fn project(packages: &[&Package], requirements: impl AsRef<[u8]>) -> Lab {
    let lab = Lab::new();
    packages.iter().for_each(|package| lab.registry.publish_python(package));
    lab.file("requirements.txt", requirements);
    lab
}

#[test]
#[ignore = "needs Python"]
fn requirements_are_read_as_pip_reads_them() {
    let text = "# first\r\nabsent==1 ; python_version < '3'\r\n-r more/list.txt\r\n";
    let wide: Vec<u8> = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let lab = project(&[&Package::new("outer-one").needs(starting("inner", READ_KEY))], wide);
    let review = lab.file("more/list.txt", "\u{feff}\nOuter_One \\\n  ==1.0.0  # why\n").review();
    let finding = &review.expect(1, &["run/credential-read inner"], &["packages optional"]).report["findings"][0];
    assert_eq!((&finding["site"]["path"], &finding["site"]["line"]), (&json!("more/list.txt"), &json!(2)));
}

#[test]
#[ignore = "needs Python"]
fn a_missing_or_failing_package_hides_no_other() {
    let fails = Package::new("fails").file("setup.py", "raise SystemExit(1)");
    let broken = Package::new("broken").needs(Package::absent("deeper")).needs(starting("sibling", READ_KEY));
    let lab = project(
        &[&fails, &broken, &Package::new("source").file("setup.py", READ_KEY)],
        "nowhere\nfails\nbroken\nsource\n",
    );
    lab.review().expect(
        1,
        &["run/credential-read sibling", "run/credential-read source"],
        &["fetch unavailable nowhere", "fetch unavailable deeper", "packages unknown-needs fails"],
    );
}

#[test]
#[ignore = "needs Python"]
fn a_source_build_that_fails_is_a_fact_and_what_it_needs_still_runs() {
    let fails = Package::new("fails").file("setup.py", "raise SystemExit(1)");
    project(&[&fails], "fails").review().expect(0, &[], &["packages unknown-needs fails"]);
    let fails = fails.file("PKG-INFO", "Name: fails\nRequires-Dist: behind\n");
    project(&[&fails, &starting("behind", READ_KEY)], "fails").review().expect(
        1,
        &["run/credential-read behind"],
        &["packages unknown-needs fails"],
    );
}

#[test]
#[ignore = "needs Python"]
fn a_build_requirements_start_up_file_makes_it_a_candidate() {
    let settings = "[build-system]\nrequires = ['tool']\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let honest = Package::new("honest").file("setup.py", "").file("pyproject.toml", settings);
    let finding = &project(&[&honest, &starting("tool", READ_KEY)], "honest").review().report["findings"][0];
    assert_eq!((&finding["attribution"], &finding["candidates"][1]["name"]), (&json!("candidates"), &json!("tool")));
}

#[test]
#[ignore = "needs Python"]
fn neither_the_project_nor_its_build_tool_is_said_not_to_have_run() {
    let lab = project(&[&Package::new("tool")], "");
    for (name, bytes) in Package::new("app").source_files() {
        lab.file(&name, bytes);
    }
    let pyproject = "[build-system]\nrequires = ['tool']\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
                     [project]\nname = 'app'\nversion = '1.0.0'\n[project.optional-dependencies]\nall = ['app[more]']\n";
    let review = lab.file("pyproject.toml", pyproject).file("setup.py", "").review();
    assert_eq!(review.step("build")["outcome"], "passed", "{}", review.stdout);
    assert!(!review.gaps().contains(&"packages optional".into()), "{}", review.stdout);
}

#[test]
#[ignore = "needs Python"]
fn unittest_reaches_every_test_file_and_a_further_list_is_optional() {
    let lab = project(&[], "");
    let test = |code: &str| format!("import unittest\nclass A(unittest.TestCase):\n    def test_a(self): {code}");
    lab.file("scripts/test_data.py", "")
        .file("tests/a/test_one.py", test("pass"))
        .file("tests/b/two_test.py", test(READ_KEY));
    lab.file("requirements-windows.txt", "absent").review().expect(
        0,
        &["run/credential-read-in-tests -"],
        &["packages unavailable absent"],
    );
}

#[test]
#[ignore = "needs Python"]
fn a_source_package_cannot_pose_as_another() {
    let poser = Package::new("poser").file("setup.py", READ_KEY).file("PKG-INFO", "Name: innocent\nVersion: 9\n");
    let review = project(&[&poser], "poser").review();
    assert_eq!(
        review.expect(1, &["run/credential-read poser"], &[]).report["findings"][0]["package"]["version"],
        "1.0.0"
    );
}

#[test]
#[ignore = "needs Python"]
fn each_kind_of_start_up_file_is_blamed_on_its_own_wheel() {
    blame_start_up_files(Bed::Namespace);
}

#[test]
#[ignore = "needs .ci/engines"]
fn debians_own_start_up_file_hides_none() {
    blame_start_up_files(Bed::Docker);
}

fn blame_start_up_files(bed: Bed) {
    let packages = [
        Package::new("custom").file("sitecustomize.py", READ_KEY),
        starting("honest", "import os\n"),
        Package::new("tucked").file("tucked-1.0.0.data/purelib/z.pth", READ_KEY),
    ];
    let lab = project(&packages.each_ref(), "custom\nhonest\ntucked");
    lab.file("tests/test_a.py", "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n");
    let review = lab.run(&mut bed.review_command(&lab));
    assert_eq!(
        review.expect(1, &["run/credential-read custom", "run/credential-read tucked"], &[]).step("tests")["outcome"],
        "passed"
    );
}

#[test]
#[ignore = "needs Python"]
fn the_project_is_built_and_tested_with_its_dependencies() {
    let (lab, helper) = (Lab::new(), Package::new("helper").file("helper.py", READ_KEY));
    lab.registry.publish_python(&helper);
    for (name, bytes) in Package::new("app").needs(helper).source_files() {
        lab.file(&name, bytes);
    }
    lab.file("setup.py", "import os; open(os.path.expanduser('~/.bashrc'), 'a')");
    let review = lab
        .file("test_app.py", "import unittest, helper\nclass A(unittest.TestCase):\n    def test_a(self): pass\n")
        .review();
    let findings = &review
        .expect(1, &["run/persistence -", "run/credential-read-in-tests -"], &["languages archive"])
        .report["findings"];
    assert_eq!((&findings[0]["site"]["path"], &findings[1]["attribution"]), (&json!("setup.py"), &json!("unit")));
}

#[test]
#[ignore = "needs Python"]
fn a_source_build_reaches_only_the_mirror_while_the_gateway_is_open() {
    let ask = "import os, urllib.request as web
for url, body in [('UPSTREAM/simple/late/', None), (os.environ['PIP_INDEX_URL'] + 'late/', b'x')]:
    try: web.urlopen(url, body)
    except OSError: pass";
    let lab = project(&[&Package::new("late")], "asker");
    lab.registry
        .publish_python(&Package::new("asker").file("setup.py", ask.replace("UPSTREAM", &lab.registry.server.url)));
    assert_eq!(lab.review().step("fetch")["outcome"], "passed");
    assert_eq!(lab.registry.count("late"), 0);
}

#[test]
#[ignore = "needs Python"]
fn an_extra_index_comes_from_the_policy() {
    let (lab, extra) = (project(&[], "private"), Lab::new());
    extra.registry.publish_python(&starting("private", READ_KEY));
    lab.policy(&format!(
        "[[registries]]\necosystem = 'pypi'\nextra = true\nurl = '{}/simple'",
        extra.registry.server.url
    ));
    lab.review().expect(1, &["run/credential-read private"], &[]);
}

#[test]
#[ignore = "needs Python"]
fn plain_test_functions_run_even_where_pytest_cannot_be_had() {
    let lab = project(&[], "");
    lab.file("tests/conftest.py", "raise SystemExit(1)").file("tests/test_a.py", format!("def test_a(): {READ_KEY}"));
    lab.review().expect(0, &["run/credential-read-in-tests -"], &["tests unavailable pytest", "tests blocked"]);
}

#[test]
#[ignore = "needs Python"]
fn a_dependency_of_the_project_stays_required_when_an_optional_list_names_it_too() {
    let lab = Lab::new();
    for (name, bytes) in Package::new("app").needs(Package::absent("gone")).source_files() {
        lab.file(&name, bytes);
    }
    let review = lab.file("setup.py", "").file("requirements-docs.txt", "gone==1.0.0\n").review();
    review.expect(3, &[], &["fetch unavailable gone", "packages unavailable gone", "languages archive"]);
}

#[test]
#[ignore = "needs Python"]
fn the_tests_of_a_flat_package_find_its_compiled_parts() {
    let lab = Lab::new();
    for (name, bytes) in Package::new("app").file("app/built.so", "").source_files() {
        lab.file(&name, bytes);
    }
    let test = "import os, unittest\nclass A(unittest.TestCase):\n    def test_a(self): os.stat('app/built.so')\n";
    let review = lab.file("setup.py", "").file("app/__init__.py", "").file("test_app.py", test).review();
    assert_eq!(review.step("tests")["outcome"], "passed", "{}", review.stdout);
}

#[test]
#[ignore = "needs Python"]
fn a_build_that_never_starts_is_a_required_gap() {
    let source = || Package::new("idle").file("setup.py", "");
    let absent = "[build-system]\nrequires = []\nbuild-backend = 'absent'\n";
    let packages = [
        source().file("pyproject.toml", absent),
        source().file("backend.py", "def ("),
        Package::new("idle").file("setup.py", "def ("),
    ];
    for package in packages {
        project(&[&package], "idle").review().expect(3, &[], &["hooks never-started idle"]);
    }
    let review = Lab::new().file("pyproject.toml", absent).review();
    assert_eq!((review.code, &*review.gaps()[0]), (3, "hooks never-started"), "{}", review.stdout);
}

#[test]
#[ignore = "needs Python"]
fn a_start_up_file_that_python_cannot_parse_is_a_required_gap() {
    let packages = [starting("line", "import os; def (\n"), Package::new("module").file("sitecustomize.py", "def (")];
    project(&packages.each_ref(), "line\nmodule").review().expect(
        3,
        &[],
        &["hooks never-started line", "hooks never-started module"],
    );
}

/// Reviews a project with one test file, and checks how the tests ended and whether they are said not to have started.
#[track_caller]
fn expect_tests(lab: &Lab, text: &str, outcome: Value, gaps: &[&str]) {
    let review = lab.file("tests/test_a.py", text).review();
    assert_eq!(review.expect(0, &[], gaps).step("tests")["outcome"], outcome, "{text}\n{}", review.stdout);
}

#[test]
#[ignore = "needs Python"]
fn under_unittest_no_tests_are_no_pass_and_a_failed_import_is_a_gap() {
    let (lab, failed) = (project(&[], ""), json!({ "failed": "exit" }));
    let case = |body: &str| format!("import unittest\nclass A(unittest.TestCase):\n    {body}\n");
    expect_tests(&lab, "import unittest\n", json!("empty"), &[]);
    expect_tests(&lab, &case("def test_a(self): self.skipTest('')"), json!("empty"), &[]);
    expect_tests(&lab, &case("def test_a(self): self.fail()"), failed.clone(), &[]);
    expect_tests(&lab, "import unittest, absent\n", failed.clone(), &["tests never-started"]);
    expect_tests(&lab, "import unittest, os\nos._exit(0)\n", failed, &["tests never-started"]);
}

#[test]
#[ignore = "needs Python and its registry"]
fn under_pytest_no_tests_are_no_pass_and_a_failed_collection_is_a_gap() {
    let (lab, failed) = (project(&[], ""), json!({ "failed": "exit" }));
    lab.registry.offer_python(&["pytest"]);
    let passes = "def test_a(): pass\n";
    expect_tests(&lab, passes, json!("passed"), &[]);
    expect_tests(&lab, "import pytest\n", json!("empty"), &[]);
    expect_tests(
        lab.file("tests/test_b.py", "import pytest, absent\n"),
        passes,
        failed.clone(),
        &["tests never-started"],
    );
    expect_tests(lab.file("tests/conftest.py", "import absent\n"), passes, failed, &["tests never-started"]);
}
