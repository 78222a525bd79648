//! The survey on trees that are only names and texts.

use super::*;

const CRATE: &str = "[package]\nname = \"a\"\n";
const NODE: &str = r#"{"name": "a"}"#;

fn look(files: &[(&str, &str)]) -> (Vec<String>, Vec<(GapReason, String)>) {
    look_within(files, &Scope::default())
}

fn look_within(files: &[(&str, &str)], scope: &Scope) -> (Vec<String>, Vec<(GapReason, String)>) {
    let texts: BTreeMap<_, _> = files.iter().copied().collect();
    let paths: Vec<String> = texts.keys().map(ToString::to_string).collect();
    let survey = survey(
        &paths,
        &|path| Ok(Document::sample(path, texts.get(path).ok_or_else(|| FormatError::invalid("absent"))?)),
        scope,
    );
    let units = survey.units.iter().map(|unit| unit.site.path.text().to_owned()).collect();
    (units, survey.reported_gaps.iter().map(|gap| (gap.reason, gap.detail.text().to_owned())).collect())
}

#[test]
fn members_belong_to_their_workspace_and_the_rest_stand_alone() {
    let (units, gaps) = look(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nexclude = [\"tools\"]\n"),
        ("crates/a/Cargo.toml", CRATE),
        ("fuzz/Cargo.toml", "[package]\nname = \"f\"\n[workspace]\n"),
        ("tools/x/Cargo.toml", CRATE),
        ("web/package.json", r#"{"workspaces": ["./packages/*", "!packages/odd"]}"#),
        ("web/packages/odd/package.json", NODE),
        ("web/packages/ui/package.json", r#"{"name": "ui", "dependencies": {"b": "file:../../b"}}"#),
        ("web/b/package.json", NODE),
        ("web/esm/package.json", r#"{"type": "module"}"#),
        ("web/node_modules/c/package.json", NODE),
        ("api/pyproject.toml", "[tool.ruff]\n"),
        ("api/requirements/dev.txt", "six\n"),
        ("api/setup.py", ""),
    ]);
    let expected = [
        "Cargo.toml",
        "fuzz/Cargo.toml",
        "tools/x/Cargo.toml",
        "web/package.json",
        "web/packages/odd/package.json",
        "api/requirements/dev.txt",
    ];
    assert_eq!((units, gaps), (expected.map(String::from).to_vec(), vec![]));
}

#[test]
fn pnpm_and_uv_name_their_members_in_their_own_way() {
    let (units, _) = look(&[
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", "packages:\n  - 'apps/**'\n"),
        ("apps/a/b/package.json", NODE),
        ("py/pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n"),
        ("py/uv.lock", ""),
        ("py/libs/a/pyproject.toml", "[project]\n"),
    ]);
    assert_eq!(units, ["package.json", "py/pyproject.toml"]);
}

#[test]
fn berrys_inner_workspaces_and_its_own_folder_are_no_units() {
    let (units, _) = look(&[
        ("package.json", r#"{"workspaces": ["a"]}"#),
        ("yarn.lock", "__metadata:\n  version: 8\n\"b@workspace:a/b\":\n  resolution: \"b@workspace:a/b\"\n"),
        ("a/package.json", r#"{"workspaces": ["b"]}"#),
        ("a/b/package.json", NODE),
        (".yarn/sdks/tool/package.json", NODE),
    ]);
    assert_eq!(units, ["package.json"]);
}

#[test]
fn a_makefile_is_a_project_only_where_it_is_no_list_of_chores() {
    let chores = [("setup.py", ""), ("ext.c", ""), ("Makefile", "release:"), ("docs/Makefile", "html:")];
    assert_eq!(look(&chores).0, ["setup.py"]);
    let native = [("native/Makefile", "a: a.c\n\t$(CC) a.c"), ("native/a.c", ""), ("native/sub/Makefile", "")];
    assert_eq!(look(&[&chores[..], &native].concat()).0, ["setup.py", "native/Makefile"]);
    let cgo = [("go.mod", "module a.test/a"), ("keys/a.c", ""), ("Makefile", "all:\n\tCGO_CFLAGS=-O2 docker build .")];
    assert_eq!(look(&cgo).0, ["go.mod"]);
    let below_chores =
        [("Makefile", "all:"), ("lib/CMakeLists.txt", "project(a)"), ("lib/Makefile", ""), ("lib/a.c", "")];
    assert_eq!(look(&below_chores).0, ["Makefile", "lib/CMakeLists.txt"]);
    let part = [("package.json", NODE), ("addon/CMakeLists.txt", "add_library(a a.c)")];
    assert_eq!(look(&part).1, [(GapReason::Unsupported, "addon/CMakeLists.txt".into())]);
    let library = [("CMakeLists.txt", "PROJECT (a C)"), ("Makefile", ""), ("tests/requirements.txt", "")];
    assert!(look(&library).0.contains(&"CMakeLists.txt".into()));
    assert_eq!(look(&[("Makefile", "all:"), ("tests/a/package.json", NODE)]).0, ["Makefile"]);
}

#[test]
fn a_path_selects_the_units_in_it_or_else_the_one_around_it() {
    let files = [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("packages/a/package.json", NODE),
        ("services/README.md", ""),
        ("services/api/Cargo.toml", CRATE),
        ("services/api/src/lib.rs", ""),
        ("services/old/Cargo.toml", "["),
    ];
    let units = |path: &str| {
        let selection = crate::common::domain::Selection {
            paths: path.split(' ').map(String::from).collect(),
            excluded: vec!["**/old".into()],
        };
        let (units, gaps) = look_within(&files, &selection.scope().unwrap());
        assert!(matches!(gaps[..], [(GapReason::NotSelected, _)]));
        units
    };
    assert_eq!(units("services"), ["services/api/Cargo.toml"]);
    assert_eq!(units("services/api/src"), ["services/api/Cargo.toml"]);
    assert_eq!(units("packages/a"), ["package.json"]);
    assert_eq!(units("packages/a services/api/src"), ["services/api/Cargo.toml", "package.json"]);
}

#[test]
fn fixtures_are_named_and_not_built_unless_there_is_nothing_else() {
    let (units, gaps) = look(&[("package.json", NODE), ("test/bad/package.json", "{")]);
    assert_eq!((units.len(), gaps), (1, vec![(GapReason::Fixture, "test/bad/package.json".into())]));
    assert_eq!(look(&[("vendor/drop/package.json", NODE)]).0, ["vendor/drop/package.json"]);
}

#[test]
fn a_broken_manifest_is_named_with_its_line_and_hides_no_other() {
    let (units, gaps) = look(&[("Cargo.toml", "[package]\nname = \n"), ("web/package.json", NODE)]);
    assert_eq!(units, ["web/package.json"]);
    assert!(matches!(&gaps[..], [(GapReason::BrokenManifest, why)] if why.starts_with("Cargo.toml: line 2")));
}

#[test]
fn a_manifest_is_a_template_only_if_its_placeholders_break_it() {
    let reason = |path, text| look(&[("package.json", NODE), (path, text)]).1[0].0;
    for (path, text) in [
        ("new/package.json", r#"{"name": "a", {{#if lint}} "lint": true {{/if}} }"#),
        ("new/package.json", r#"{"private": <%= private %>}"#),
        ("new/package.json", r#"{"name": "{{ name | default("a") }}"}"#),
        ("new/Cargo.toml", "[package]\n{% if named %}\nname = \"a\"\n{% endif %}\n"),
    ] {
        assert_eq!(reason(path, text), GapReason::Fixture, "{text}");
    }
    for (path, text) in [
        ("sub/package.json", r#"{"description": "{{ a }}",, "scripts": {"install": "true"}}"#),
        ("sub/Cargo.toml", "# {{ a }}\n[package]\nname =\n"),
    ] {
        assert_eq!(reason(path, text), GapReason::BrokenManifest, "{text}");
    }
}

#[test]
fn a_build_file_that_cannot_be_read_is_a_broken_manifest() {
    let read = |path: &str| {
        if path == "package.json" { Ok(Document::sample(path, NODE)) } else { Err(FormatError::invalid("no")) }
    };
    let survey = survey(&["native/Makefile".into(), "package.json".into()], &read, &Scope::default());
    assert_eq!(survey.reported_gaps, [ReportedGap::new(Step::Fetch, GapReason::BrokenManifest, "native/Makefile: no")]);
}

#[test]
fn a_tree_with_no_unit_says_what_it_holds() {
    assert_eq!(look(&[("build.sbt", "")]).1, [(GapReason::Unsupported, "build.sbt".into())]);
    assert_eq!(look(&[("a.rb", ""), ("b.rb", "")]).1[0].1, "no known manifest among *.rb (2)");
}

#[test]
fn a_build_that_is_passed_over_is_named() {
    let files =
        [("android/build.gradle", "plugins { id 'com.android.library' }"), ("ios/Gemfile", ""), ("package.json", "{}")];
    assert_eq!(look(&files).1, [(GapReason::Unsupported, "android/build.gradle and ios/Gemfile".into())]);
}
