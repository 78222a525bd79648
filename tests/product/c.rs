//! Make, CMake and autotools.

use crate::support::{Lab, THEFT};

const MAIN: &str = "int main(void) { return 0; }\n";
/// Every C project has this gap.
pub const NOT_SEARCHED: &str = "languages not-searched";

fn project(files: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    [("a.c", MAIN)].iter().chain(files).for_each(|(path, text)| _ = lab.file(path, text));
    lab
}

#[track_caller]
fn expect_theft_in(lab: &Lab, file: &str) {
    let review = lab.review();
    let finding = &review.expect(1, &["run/credential-read -"], &[NOT_SEARCHED]).report["findings"][0];
    assert!(finding["site"]["path"] == file && finding["phase"] == "build", "{finding}");
    assert!(["build", "tests"].iter().all(|step| review.step(step)["outcome"] == "passed"), "{}", review.stdout);
}

#[test]
#[ignore = "needs make"]
fn a_makefile_is_built_and_tested() {
    expect_theft_in(
        &project(&[("Makefile", &format!("a: a.c\n\t$(CC) -o a a.c\n\t{THEFT}\ntest: a\n\t./a\n"))]),
        "Makefile",
    );
}

#[test]
#[ignore = "needs CMake and autotools"]
fn each_build_system_of_a_project_is_run() {
    let cmake =
        "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a a.c)\nenable_testing()\nadd_test(a a)\n";
    let lab = project(&[("CMakeLists.txt", &format!("{cmake}execute_process(COMMAND sh -c \"{THEFT}\")\n"))]);
    expect_theft_in(&lab, "CMakeLists.txt");

    let head = "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n";
    lab.file("CMakeLists.txt", cmake).file("Makefile.am", "bin_PROGRAMS = a\nTESTS = a\n");
    lab.file("configure.ac", format!("{head}{THEFT}\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"));
    expect_theft_in(&lab, "configure.ac");
}

#[test]
#[ignore = "needs make"]
fn what_the_cell_lacks_is_named_with_its_remedy() {
    let lab = project(&[("Makefile", "a: a.c"), ("a.c", "#include <no-such-library.h>\n")]);
    let review = lab.review();
    assert!(
        review.expect(0, &[], &["build missing-system-library", NOT_SEARCHED]).stdout.contains("image build --package")
    );
    assert_eq!(review.step("build")["outcome"]["failed"], "missing-system-library");

    lab.file("configure", "#!/bin/sh\nno-such-generator\n").review().expect(
        3,
        &[],
        &["hooks missing-toolchain", NOT_SEARCHED],
    );
    // An extension's build may work only when its package's build calls it.
    lab.file("pubspec.yaml", "").review().expect(
        0,
        &[],
        &["languages unsupported", "build missing-toolchain", NOT_SEARCHED, "tests blocked"],
    );
}

#[test]
#[ignore = "needs make"]
fn a_suite_that_wants_a_database_says_so() {
    let makefile = "a: a.c\ncheck:\n\t@echo 'connect ECONNREFUSED 127.0.0.1:5432'; false\n";
    project(&[("Makefile", makefile)]).review().expect(0, &[], &["tests missing-service", NOT_SEARCHED]);
}

#[test]
#[ignore = "needs make"]
fn a_build_that_outlasts_the_time_is_not_clean() {
    project(&[("Makefile", "a:\n\tsleep 20\n")]).review_with(&["--timeout=3", "--fail-on=never"]).expect(
        3,
        &[],
        &["hooks time", "build time", NOT_SEARCHED],
    );
}

#[test]
#[ignore = "needs make and CMake"]
fn tests_that_a_failed_build_keeps_from_starting_are_a_gap() {
    let cmake =
        "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a a.c)\nenable_testing()\nadd_test(a a)\n";
    for file in [("Makefile", "a: a.c\ntest: a\n\t./a\n"), ("CMakeLists.txt", cmake)] {
        let review = project(&[file, ("a.c", "int main(void) {")]).review_with(&["--require=tests"]);
        assert!(review.code == 3 && review.gaps()[0] == "tests never-started", "{}", review.stdout);
    }
}

#[test]
#[ignore = "needs make"]
fn a_test_target_that_runs_nothing_is_empty_and_a_failing_test_has_run() {
    let with_recipe = |recipe| project(&[("Makefile", &format!("a: a.c\ntest: a\n\t{recipe}\n"))]).review();
    assert_eq!(with_recipe("@echo none yet").expect(0, &[], &[NOT_SEARCHED]).step("tests")["outcome"], "empty");
    assert_eq!(with_recipe("! ./a").expect(0, &[], &[NOT_SEARCHED]).step("tests")["outcome"]["failed"], "exit");
}
