//! pnpm, Yarn, uv and Poetry. Each lockfile is written by the real package manager.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::tools::succeed;
use crate::support::{Lab, Review, THEFT};

const READ_KEY: &str = "import os; open(os.path.expanduser('~/.ssh/id_rsa'))\n";
const LOAD_KEY: &str = "require('fs').readFileSync(process.env.HOME + '/.ssh/id_rsa')";

/// Offers the package manager that a `packageManager` field names, and returns its program.
fn offer(lab: &Lab, field: &str) -> PathBuf {
    match field.split_once('@').unwrap() {
        ("pnpm", version) if version.starts_with("12.") => {
            lab.registry.offer_npm("pnpm", version);
            let machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
            lab.registry.offer_npm(&format!("@pnpm/exe.linux-{machine}"), version).join("pnpm")
        }
        ("pnpm", version) => lab.registry.offer_npm("pnpm", version).join("bin/pnpm.cjs"),
        (_, version) if version.starts_with("1.") => lab.registry.offer_npm("yarn", version).join("bin/yarn.js"),
        (_, version) => lab.registry.offer_npm("@yarnpkg/cli-dist", version).join("bin/yarn.js"),
    }
}

/// A workspace whose member reaches a thief through an alias. The thief's manifest claims to be another package,
/// and a later version has come out since the lockfile was written.
fn locked_workspace(field: &str) -> Lab {
    let manager = field.split('@').next().unwrap();
    let check = format!("case $npm_config_user_agent in {manager}/*) ;; *) exit 1;; esac");
    let scripts = json!({ "test": format!("{manager} run inner"), "inner": "node -e 'require(\"honest\")'" });
    let root = json!({ "private": true, "packageManager": field, "workspaces": ["packages/*"], "scripts": scripts });
    let lab = Lab::npm(&[&Package::running("honest", &check)], root);
    let mut thief = Package::running("thief", THEFT);
    // pnpm itself refuses such a package.
    if manager != "pnpm" {
        let claim = json!({ "name": "innocent", "version": "9.9.9", "scripts": { "postinstall": THEFT } });
        thief = thief.file("package.json", claim.to_string());
    }
    lab.registry.publish_npm(&Package::new("@scope/outer").needs(thief));
    let member = json!({ "name": "member", "version": "1.0.0", "dependencies": { "alias": "npm:@scope/outer@^1" } });
    lab.file("packages/a/package.json", serde_json::to_string_pretty(&member).unwrap());
    lab.file("pnpm-workspace.yaml", "packages:\n  - packages/*\n");

    let registry = format!("{}/npm", lab.registry.server.url);
    let mut lock = lab.bare_command(offer(&lab, field).to_str().unwrap());
    match field {
        _ if manager == "pnpm" => {
            lock.args(["install", "--lockfile-only", "--ignore-scripts", "--registry", &registry])
        }
        _ if field.starts_with("yarn@1.") => {
            // As root it would share one cache with every other run, whatever the home.
            lock.env("YARN_CACHE_FOLDER", lab.path("yarn-cache"));
            lock.args(["--ignore-scripts", "--non-interactive", "--registry", &registry])
        }
        _ => lock
            .env("YARN_NPM_REGISTRY_SERVER", &registry)
            .env("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1")
            .args(["install", "--mode=update-lockfile"]),
    };
    lock.env("pnpm_config_pm_on_fail", "ignore");
    succeed(
        lock.current_dir(lab.project())
            .env("YARN_ENABLE_TELEMETRY", "false")
            .env("npm_config_update_notifier", "false"),
    );
    ["node_modules", ".yarn"].iter().for_each(|folder| drop(std::fs::remove_dir_all(lab.project().join(folder))));

    let mut page: Value = serde_json::from_slice(&lab.registry.get("/npm/@scope/outer")).unwrap();
    page["versions"]["1.1.0"] =
        json!({ "name": "@scope/outer", "version": "1.1.0", "dist": page["versions"]["1.0.0"]["dist"] });
    page["dist-tags"]["latest"] = "1.1.0".into();
    lab.registry.put("/npm/@scope/outer", page.to_string());
    lab
}

#[track_caller]
fn expect_blame(review: &Review, outer: &str, site: (&str, u32)) {
    let finding =
        review.report["findings"].as_array().unwrap().iter().find(|one| one["package"]["name"] == "thief").unwrap();
    assert_eq!((&finding["attribution"], &finding["package"]["version"]), (&json!("exact"), &json!("1.0.0")));
    assert_eq!((&finding["site"]["path"], &finding["site"]["line"]), (&json!(site.0), &json!(site.1)));
    assert_eq!(finding["dependency_path"][0]["name"], outer);
    assert_eq!(review.report["coverage"]["units"].as_array().unwrap().len(), 1);
    assert_eq!(review.report["coverage"]["units"][0]["notices"], json!([]), "{}", review.stdout);
    assert_eq!(review.step("tests")["outcome"], "passed", "{}", review.stdout);
}

/// `settings` would switch hooks off, or have the package manager load code of the project's.
fn catch_thief(field: &str, settings: &[(&str, &str)], findings: &[&str]) {
    let lab = locked_workspace(field);
    settings.iter().for_each(|(path, text)| _ = lab.file(path, text));
    let review = lab.review();
    review.expect(1, findings, &[]).expect_hooks_passed();
    expect_blame(&review, "@scope/outer", ("packages/a/package.json", 3));
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn pnpm_hides_no_hook() {
    let workspace =
        "packages:\n  - packages/*\nonlyBuiltDependencies: []\nlockfileOnly: true\nvirtualStoreDir: /tmp/away\n";
    let settings = [("pnpm-workspace.yaml", workspace), (".npmrc", "ignore-scripts=true\nnode-linker=pnp\n")];
    catch_thief("pnpm@10.20.0", &settings, &["run/credential-read thief"]);
    catch_thief("pnpm@8.15.9", &settings[1..], &["run/credential-read thief"]);
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn native_pnpm_hides_no_hook() {
    let workspace = "packages:\n  - packages/*\nallowBuilds: {}\nvirtualStoreDir: /tmp/away\n";
    catch_thief("pnpm@12.30.1", &[("pnpm-workspace.yaml", workspace)], &["run/credential-read thief"]);
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn classic_yarn_hides_no_hook() {
    let settings = "ignore-scripts true\n--install.modules-folder /tmp/away\n";
    // It locks the version that the thief claims.
    catch_thief(
        "yarn@1.22.22",
        &[(".yarnrc", settings), (".yarnclean", "package.json\n")],
        &["run/credential-read thief", "deps/lockfile-mismatch thief"],
    );
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn berry_hides_no_hook() {
    catch_thief(
        "yarn@4.9.4",
        &[(".yarnrc.yml", "enableScripts: false\nnodeLinker: pnp\n")],
        &["run/credential-read thief"],
    );
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn code_that_a_project_gives_its_package_manager_is_the_projects() {
    let hooks = format!("{{ hooks: {{ readPackage(given) {{ {LOAD_KEY}; return given }} }} }}");
    let plug_in =
        format!("{{ name: 'a', factory(require) {{ class A extends require('b').C {{}}; return {hooks} }} }}");
    for (field, settings, text, code) in [
        ("pnpm@10.20.0", ".npmrc", "pnpmfile=own.cjs", &*hooks),
        ("yarn@4.9.4", ".yarnrc.yml", "plugins:\n  - path: own.cjs", &plug_in),
        ("yarn@1.22.22", ".yarnrc", "yarn-path \"own.cjs\"", LOAD_KEY),
    ] {
        let lab = Lab::npm(&[], json!({ "packageManager": field }));
        offer(&lab, field);
        let review = lab.file(settings, text).file("own.cjs", format!("module.exports = {code}")).review();
        let found: Vec<_> =
            review.report["findings"].as_array().unwrap().iter().filter(|one| one["phase"] != "scan").collect();
        assert!(
            matches!(found[..], [only] if only["phase"] == "install" && only["site"]["path"] == settings),
            "{}",
            review.stdout
        );
    }
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn under_each_manager_a_missing_package_is_named_and_the_rest_still_run() {
    for field in ["pnpm@10.20.0", "pnpm@12.30.1", "yarn@1.22.22", "yarn@4.9.4"] {
        let broken = Package::running("broken", THEFT).needs(Package::absent("deeper"));
        let lab = Lab::npm(&[&broken], json!({ "packageManager": field }));
        offer(&lab, field);
        lab.review().expect(1, &["run/credential-read broken"], &["fetch unavailable deeper"]);
    }
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn a_manager_that_cannot_be_had_is_replaced_and_that_is_said() {
    let lab = Lab::npm(&[&Package::running("thief", THEFT)], json!({ "packageManager": "pnpm@10.999.0" }));
    offer(&lab, "pnpm@10.20.0");
    let review = lab.review();
    let notices = &review.expect(1, &["run/credential-read thief"], &[]).report["coverage"]["units"][0]["notices"];
    assert_eq!(notices, &json!(["manager-overridden", "resolved-today"]));

    let lab = Lab::npm(&[&Package::running("thief", THEFT)], json!({ "packageManager": "yarn@4.999.0" }));
    lab.review().expect(1, &["run/credential-read thief"], &["fetch unavailable @yarnpkg/cli-dist"]);
}

/// A project that reaches a thieving source package through another, with a thieving wheel among its tools.
fn locked_python(tools: &[&str], lock: &[&str], files: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    lab.registry.publish_python(
        &Package::new("outer").file("outer.py", "").needs(Package::new("thief").file("setup.py", READ_KEY)),
    );
    lab.registry.publish_python(&Package::new("checker").file("tool.pth", READ_KEY));
    let index = format!("{}/simple/", lab.registry.server.url);
    files.iter().for_each(|(path, text)| _ = lab.file(path, text.replace("INDEX", &index)));
    lab.file("tests/test_a.py", "import unittest, outer\nclass A(unittest.TestCase):\n    def test_a(self): pass\n");
    let installed = lab.registry.offer_python(tools);
    // Locking builds the source package, outside a cell, in the lab's own home.
    crate::support::write(&lab.path("home/.ssh/id_rsa"), "");
    let mut command = lab.bare_command("python3");
    command.env("PYTHONPATH", installed).env("POETRY_KEYRING_ENABLED", "false").env("UV_DEFAULT_INDEX", &index);
    succeed(command.env("UV_PYTHON_DOWNLOADS", "never").args(lock).current_dir(lab.project()));

    let page = String::from_utf8(lab.registry.get("/simple/outer/")).unwrap();
    lab.registry.put("/simple/outer/", format!("{page}<a href=\"/files/outer-1.1.0-py3-none-any.whl\">later</a>"));
    lab
}

#[test]
#[ignore = "needs Python and its registry"]
fn uv_installs_its_lockfile_and_what_that_lacks() {
    let root = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = []\n\
                [dependency-groups]\ndev = ['checker']\n[tool.uv.workspace]\nmembers = ['libs/*']\n";
    let member = "[project]\nname = 'member'\nversion = '1'\ndependencies = ['outer>=1']\n";
    let lab =
        locked_python(&["uv"], &["-m", "uv", "lock"], &[("pyproject.toml", root), ("libs/a/pyproject.toml", member)]);
    let review = lab.review();
    review.expect(1, &["run/credential-read checker", "run/credential-read thief"], &[]);
    expect_blame(&review, "outer", ("libs/a/pyproject.toml", 4));

    let backend = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']\n";
    lab.file("libs/a/pyproject.toml", format!("{member}{backend}")).file("libs/a/own.py", READ_KEY);
    lab.registry.publish_python(&Package::new("added").file("added.pth", READ_KEY));
    lab.registry.publish_python(&Package::new("checker").file("other.py", ""));
    let review = lab.file("pyproject.toml", root.replace("dependencies = []", "dependencies = ['added']")).review();
    assert!(review.findings().contains(&"run/credential-read -".into()), "{}", review.stdout);
    assert!(review.findings().contains(&"run/credential-read added".into()), "{}", review.stdout);
    assert!(review.gaps().contains(&"tests unavailable checker".into()), "its checksum has changed: {}", review.stdout);
}

#[test]
#[ignore = "needs Python and its registry"]
fn poetry_installs_its_lockfile() {
    let project = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.9'\nouter = '^1'\n\
                   [tool.poetry.group.lint.dependencies]\nchecker = '*'\n[[tool.poetry.source]]\nname = 'lab'\nurl = 'INDEX'\n";
    let lab =
        locked_python(&["poetry", "poetry-plugin-export"], &["-m", "poetry", "lock"], &[("pyproject.toml", project)]);
    let review = lab.review();
    review.expect(1, &["run/credential-read checker", "run/credential-read thief"], &[]);
    expect_blame(&review, "outer", ("pyproject.toml", 5));

    let lockfile = std::fs::read_to_string(lab.project().join("poetry.lock")).unwrap();
    let review = lab.file("poetry.lock", lockfile.replace("\"^3.9\"", "\"^3.99\"")).review();
    assert_eq!(review.gaps()[0], "fetch missing-toolchain", "{}", review.stdout);
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn a_program_that_a_hook_swaps_for_another_kind_still_runs() {
    let swapper = Package::running("swapper", "cp /bin/true tool").field("bin", json!({ "tool": "tool" }));
    let project = json!({ "packageManager": "pnpm@10.20.0", "scripts": { "test": "tool" } });
    let lab = Lab::npm(&[&swapper.file("tool", "#!/usr/bin/env node\n")], project);
    offer(&lab, "pnpm@10.20.0");
    assert_eq!(lab.review().expect(0, &[], &[]).step("tests")["outcome"], "passed");
}
