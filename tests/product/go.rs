//! Go modules, from a proxy on loopback and vendored.

use serde_json::json;

use crate::support::Lab;
use crate::support::registry::Package;
use crate::support::tools::succeed;

const READ_KEY: &str =
    "package lib\nimport \"os\"\nfunc init() { os.ReadFile(os.Getenv(\"HOME\") + \"/.ssh/id_rsa\") }\n";

pub fn project(modules: &[&Package]) -> Lab {
    let lab = Lab::new();
    let requires: String = modules.iter().map(|module| format!("require {} v1.0.0\n", module.name)).collect();
    let imports: String = modules.iter().map(|module| format!("import _ \"{}\"\n", module.name)).collect();
    modules.iter().for_each(|module| lab.registry.publish_go(module));
    lab.file("go.mod", format!("module app.test/app\n\ngo 1.19\n\n{requires}"))
        .file("app.go", format!("package app\n{imports}"));
    lab
}

fn go(lab: &Lab, arguments: &[&str]) {
    let mut command = lab.bare_command("go");
    command.envs(lab.registry.variables()).env("GOSUMDB", "off").env("GOFLAGS", "-modcacherw");
    succeed(command.args(arguments).current_dir(lab.project()));
}

#[test]
#[ignore = "needs Go"]
fn a_module_that_steals_as_it_starts_is_blamed_whether_fetched_or_vendored() {
    let outer = Package::new("git.test/outer").needs(Package::new("git.test/thief").file("steal.go", READ_KEY));
    let lab = project(&[&Package::new("git.test/honest"), &outer]);
    go(&lab, &["mod", "tidy"]);
    let expect_blame = || {
        let review = lab.review();
        let finding = &review.expect(1, &["run/credential-read git.test/thief"], &[]).report["findings"][0];
        assert_eq!((&finding["attribution"], &finding["site"]["path"]), (&json!("exact"), &json!("go.mod")));
        assert_eq!(finding["dependency_path"][0]["name"], "git.test/outer");
        assert_eq!(review.step("build")["outcome"], "passed");
    };
    expect_blame();
    go(&lab, &["mod", "vendor"]);
    let asked = lab.registry.count("/go/");
    expect_blame();
    assert_eq!(lab.registry.count("/go/"), asked);
}

#[test]
#[ignore = "needs Go"]
fn a_module_that_an_old_manifest_does_not_name_is_started_too() {
    let outer = Package::new("git.test/outer").needs(Package::new("git.test/thief").file("steal.go", READ_KEY));
    let lab = project(&[&outer]);
    lab.file("go.mod", "module app.test/app\n\ngo 1.15\n\nrequire git.test/outer v1.0.0\n");
    for (command, gaps) in [("tidy", &["files unparsed"][..]), ("vendor", &["packages fixture", "files unparsed"])] {
        go(&lab, &["mod", command]);
        let review = lab.review();
        review.expect(1, &["run/credential-read git.test/thief"], gaps);
        assert_eq!(review.report["findings"][0]["attribution"], "exact");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_module_that_differs_from_its_checksum_is_named() {
    let lab = project(&[&Package::new("git.test/lib")]);
    go(&lab, &["mod", "tidy"]);
    lab.registry.publish_go(&Package::new("git.test/lib").file("more.go", "package lib\n"));
    let review = lab.review();
    assert!(review.code == 3 && review.stdout.contains("checksum mismatch"), "{}", review.stdout);
}

#[test]
#[ignore = "needs Go"]
fn a_missing_module_is_named_and_a_later_go_is_asked_for() {
    let lab = project(&[&Package::new("git.test/lib")]);
    go(&lab, &["mod", "tidy"]);
    lab.registry.intercept(|_| Some(crate::support::server::Reply::status(404)));
    let review = lab.review();
    assert_eq!((review.code, &*review.gaps()[0]), (3, "fetch unavailable git.test/lib"), "{}", review.stdout);
    lab.file("go.mod", "module app.test/app\ngo 1.999\n").review().expect(3, &[], &["fetch missing-toolchain"]);
}

#[test]
#[ignore = "needs Go"]
fn a_package_that_is_yet_to_be_generated_or_a_workspace_without_the_module_hides_nothing() {
    let lab = project(&[&Package::new("git.test/thief").file("steal.go", READ_KEY)]);
    lab.file("more.go", "package app\nimport _ \"app.test/app/generated\"\n").file("go.work", "go 1.19\n");
    lab.review().expect(1, &["run/credential-read git.test/thief"], &["tests never-started", "build failed"]);
}

#[test]
#[ignore = "needs Go"]
fn a_module_that_steals_only_in_ci_or_next_year_is_blamed() {
    let when = |name, imports: &str, condition: &str| {
        let start = format!("{imports}func init() {{ if {condition} {{ go read() }} }}\nfunc read() {{");
        let code = READ_KEY.replace("func init() {", &start);
        Package::new(name).file("steal.go", code)
    };
    let later = format!("time.Now().Unix() > {}", jiff::Timestamp::now().as_second() + 86_400);
    let (by_date, in_ci) = (
        when("git.test/bydate", "import \"time\"\n", &later),
        when("git.test/inci", "", "os.Getenv(\"GITLAB_CI\") != \"\""),
    );
    project(&[&by_date, &in_ci]).probe().expect(
        1,
        &["run/credential-read git.test/bydate", "run/credential-read git.test/inci"],
        &[],
    );
}

#[test]
#[ignore = "needs Go"]
fn a_module_for_another_system_is_read_and_tests_are_reported_as_they_went() {
    let lab = project(&[&Package::new("git.test/Win").file("a.js", "eval(atob('MQ=='))")]);
    lab.file("app.go", "package app\n").file("app_windows.go", "package app\nimport _ \"git.test/Win\"\n");
    lab.registry.put("/go/git.test/!win/@v/v1.0.0.zip", lab.registry.get("/go/git.test/Win/@v/v1.0.0.zip"));
    lab.registry.put("/go/git.test/!win/@v/v1.0.0.mod", lab.registry.get("/go/git.test/Win/@v/v1.0.0.mod"));
    let review = lab.review();
    review.expect(0, &["code/decode-and-execute git.test/Win"], &["packages optional"]);
    assert_eq!(review.step("tests")["outcome"], "empty");

    let review = lab.file("app_test.go", "package app\nvar a int = \"\"\n").review();
    assert!(review.gaps().contains(&"tests never-started".into()), "{}", review.stdout);
}
