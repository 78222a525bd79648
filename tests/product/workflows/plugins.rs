//! A linter's or a tool's settings that load the project's own code.

use super::rules_at;
use crate::support::{Lab, git};

#[test]
fn a_setting_counts_only_if_what_it_names_is_the_projects_own() {
    let hook = |entry: &str| format!("repos:\n- repo: local\n  hooks:\n  - id: a\n    entry: {entry}\n");
    // The settings' name, a text that loads the project's code, and an ordinary one.
    let cases = [
        (".rubocop.yml", "require: ./tools/cop", "require:\n- rubocop-rails\n- cop"),
        (".prettierrc", "plugins: [./tools/extra.js]", "plugins: [prettier-plugin-extra]"),
        (".eslintrc.json", r#"{"overrides": [{"parser": "./tools/extra"}]}"#, r#"{"plugins": ["extra"]}"#),
        (
            "eslint.config.mjs",
            "import local from './tools/extra.js';\nexport default [{ plugins: { local } }];",
            "import js from '@eslint/js';\nexport default [{ plugins: { js }, ignores: ['./tools/extra.js'] }];",
        ),
        (
            "mypy.ini",
            "[mypy]\nplugins = tools/checks.py:start",
            "[mypy]\nplugins = pydantic.mypy\nfiles = tools/checks.py",
        ),
        (
            "pyproject.toml",
            "[tool.pylint.main]\nload-plugins = [\n  'pylint.extensions.mccabe',\n  'tools.checks',\n]",
            "[tool.mypy]\n# plugins = ['tools.checks']\nplugins = ['numpy.typing.mypy_plugin']",
        ),
        (
            ".pylintrc",
            "[MAIN]\ninit-hook='import checks'",
            "[MAIN]\ninit-hook='import sys; sys.path.append(\"tools\")'",
        ),
        (
            "setup.cfg",
            "[flake8:local-plugins]\nextension =\n    X1 = checks:Checker\npaths = ./tools",
            "[options.entry_points]\nflake8.extension =\n    X1 = checks:Checker",
        ),
        (".pre-commit-config.yaml", &hook("python tools/checks.py"), &hook("mypy tools/checks.py")),
        (".pre-commit-config.yml", &hook("python -m tools.checks"), &hook("python -m mypy")),
    ];
    let lab = Lab::new();
    for (number, (name, loading, ordinary)) in cases.iter().enumerate() {
        for (folder, text) in [(format!("loading-{number}"), loading), (format!("ordinary-{number}"), ordinary)] {
            lab.file(&format!("{folder}/{name}"), text);
            for own in ["cop.rb", "extra.js", "checks.py"] {
                lab.file(&format!("{folder}/tools/{own}"), "");
            }
        }
    }
    let review = lab.scan();
    for (number, (name, ..)) in cases.iter().enumerate() {
        let found = ["loading", "ordinary"].map(|kind| rules_at(&review, &format!("{kind}-{number}/{name}")));
        assert_eq!(found, ["tool-replaced", ""], "{name}");
    }
}

#[test]
fn the_finding_is_new_when_the_loaded_file_changes_or_appears() {
    let lab = Lab::new();
    lab.file(".rubocop.yml", "require: ./cop.rb\n").file("cop.rb", "").file("mypy.ini", "[mypy]\nplugins = checks\n");
    let (repository, commit) = git::commit(&lab.project());
    repository.tag_lightweight("base", &repository.find_object(commit, None).unwrap(), false).unwrap();
    let new_findings = || {
        let review = lab.review_with(&["--static-only", "--base", "base"]);
        let findings = review.report["findings"].as_array().unwrap().iter();
        let new = findings.filter(|finding| finding["baseline"] == "new");
        new.map(|finding| finding["site"]["path"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    lab.file("other.rb", "puts 1\n");
    assert_eq!(new_findings(), [""; 0]);
    lab.file("cop.rb", "puts 1\n");
    assert_eq!(new_findings(), [".rubocop.yml"]);
    lab.file("cop.rb", "").file("checks.py", "");
    assert_eq!(new_findings(), ["mypy.ini"]);
}
