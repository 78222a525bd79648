mod stacks;

use super::*;
use crate::common::domain::Listing;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const MANIFEST: &str =
    r#"{"dependencies": {"nick": "npm:@s/real@^1", "g": "github:o/g"}, "devDependencies": {"tool": "^3"}}"#;

/// Each package as its way from the project, then each static match and gap.
fn listed(files: &[(&str, &str)]) -> Vec<String> {
    let mut names: Vec<String> = files.iter().map(|(path, _)| (*path).to_owned()).collect();
    names.sort();
    let read = |path: &str| {
        let (_, text) = files.iter().find(|(name, _)| *name == path).ok_or_else(|| FormatError::invalid("absent"))?;
        Ok(Document::sample(path, &text.replace("COMMIT", COMMIT)))
    };
    let mut lines = Vec::new();
    for found in list_packages(&names, &read, Purpose { is_package: false, static_only: true }) {
        match found {
            Scanned::Listing(Listing { inventory, .. }) => {
                let shipped = inventory.reached(false);
                let from_registry =
                    (0..).zip(&inventory.packages).filter(|(_, package)| package.source == Source::Registry);
                lines.extend(from_registry.map(|(at, package)| {
                    let way = inventory.path_to(&package.id).map_or(vec![package.id.clone()], |(_, way)| way);
                    let way: Vec<_> = way.iter().map(ToString::to_string).collect();
                    way.join(" > ") + if shipped.contains(&at) { "" } else { " (not shipped)" }
                }));
            }
            Scanned::StaticMatch(one) => lines.push(format!("{} {}", one.rule.text(), one.package.unwrap().name)),
            Scanned::ReportedGap(gap) => lines.push(format!("gap {}", gap.detail.text())),
            _ => unreachable!(),
        }
    }
    lines.sort();
    lines
}

fn javascript_lockfiles() -> [(&'static str, String); 8] {
    let records = r#"{"": {"dependencies": {"nick": "npm:@s/real@^1"}},
        "node_modules/nick": {"name": "@s/real", "version": "1.0.0", "resolved": "https://r.test/@s/real/-/real-1.0.0.tgz", "dependencies": {"leaf": "2"}},
        "node_modules/nick/node_modules/leaf": {"version": "2.0.0"},
        "node_modules/g": {"version": "1.0.0", "resolved": "git+ssh://git@git.test/o/g.git#COMMIT"},
        "node_modules/member": {"link": true, "resolved": "member"}, "member": {"version": "1.0.0"},
        "node_modules/tool": {"version": "3.0.0", "dev": true}}"#;
    let pnpm = |version: &str, entry: &str, [real, leaf, tool]: [&str; 3], tail: &str| {
        let entry = |reference: &str| entry.replace('V', reference);
        let (nick, three, git) = (entry(real), entry("3.0.0"), entry("git.test/o/g/COMMIT"));
        let needs = if tail.is_empty() { ", dependencies: {leaf: 2.0.0}" } else { "" };
        format!(
            "lockfileVersion: {version}\nimporters:\n  .:\n    dependencies: {{nick: {nick}, g: {git}}}\n    devDependencies: {{tool: {three}}}\n\
             packages:\n  '{real}': {{resolution: {{}}{needs}}}\n  '{leaf}': {{}}\n  '{tool}': {{}}\n  \
             git.test/o/g/COMMIT: {{name: g, version: 1.0.0, resolution: {{repo: 'https://git.test/o/g', commit: COMMIT}}}}\n{tail}"
        )
    };
    [
        ("package-lock.json", r#"{"lockfileVersion": 1, "dependencies": {
            "nick": {"version": "npm:@s/real@1.0.0", "requires": {"leaf": "2"}, "dependencies": {"leaf": {"version": "2.0.0"}}},
            "g": {"version": "github:o/g#COMMIT"}, "tool": {"version": "3.0.0", "dev": true}}}"#.to_owned()),
        ("package-lock.json", format!(r#"{{"lockfileVersion": 2, "packages": {records}, "dependencies": {{"old": {{"version": "1.0.0"}}}}}}"#)),
        ("npm-shrinkwrap.json", format!(r#"{{"lockfileVersion": 3, "packages": {records}}}"#)),
        ("pnpm-lock.yaml", pnpm("5.4", "'V'", ["/@s/real/1.0.0_peer@1.0.0", "/leaf/2.0.0", "/tool/3.0.0"], "")),
        ("pnpm-lock.yaml", pnpm("'6.0'", "{version: 'V'}", ["/@s/real@1.0.0(peer@1.0.0)", "/leaf@2.0.0", "/tool@3.0.0"], "")),
        ("pnpm-lock.yaml", pnpm("'9.0'", "{version: 'V'}", ["@s/real@1.0.0", "leaf@2.0.0", "tool@3.0.0"],
            "snapshots:\n  '@s/real@1.0.0(peer@1.0.0)': {dependencies: {leaf: 2.0.0}}\n")),
        ("yarn.lock", "# yarn lockfile v1\r\n\r\n\"nick@npm:@s/real@^1\":\r\n  version \"1.0.0\"\r\n  dependencies:\r\n    leaf \"2\"\r\n\r\n\
            leaf@2, leaf@^2:\n  version \"2.0.0\"\ntool@^3:\n  version \"3.0.0\"\n\
            \"g@github:o/g\":\n  version \"1.0.0\"\n  resolved \"https://codeload.git.test/o/g/tar.gz/COMMIT\"\n".into()),
        ("yarn.lock", "__metadata: {version: 8}\n\
            'nick@npm:@s/real@^1': {version: 1.0.0, resolution: '@s/real@npm:1.0.0', dependencies: {leaf: 'npm:2'}}\n\
            'leaf@npm:2, leaf@npm:^2': {version: 2.0.0, resolution: 'leaf@npm:2.0.0'}\n\
            'tool@npm:^3': {version: 3.0.0, resolution: 'tool@npm:3.0.0'}\n\
            'app@workspace:.': {version: 0.0.0, resolution: 'app@workspace:.'}\n\
            'g@github:o/g': {version: 1.0.0, resolution: 'g@https://git.test/o/g.git#commit=COMMIT'}\n".into()),
    ]
}

#[test]
fn every_javascript_lockfile_gives_the_same_packages() {
    let expected = ["@s/real 1.0.0", "@s/real 1.0.0 > leaf 2.0.0", "deps/git-dependency g", "tool 3.0.0 (not shipped)"];
    for (name, text) in &javascript_lockfiles() {
        assert_eq!(listed(&[("package.json", MANIFEST), (name, text)]), expected, "{text}");
        assert_eq!(listed(&[("web/package.json", MANIFEST), (&format!("web/{name}"), text), ("a", "")]), expected);
    }
}

#[test]
fn cargo_lockfiles_keep_members_and_git_apart_from_the_registry() {
    let manifest = "[package]\nname = 'app'\n[dependencies]\nnick = { package = 'real', version = '1' }\nleaf = { path = 'leaf' }\n\
        log = { git = 'https://git.test/log', tag = 'v1' }\n[target.'cfg(unix)'.dev-dependencies]\ntool = '3'\n";
    let registry = "registry+https://git.test/index/crates.io-index";
    let rest = format!(
        "[[package]]\nname = 'leaf'\nversion = '2.0.0'\nsource = '{registry}'\n[[package]]\nname = 'leaf'\nversion = '2.0.0'\n\
         [[package]]\nname = 'log'\nversion = '0.4.0'\nsource = 'git+https://git.test/log?tag=v1%2B1#COMMIT'\n\
         [[package]]\nname = 'real'\nversion = '1.0.0'\nsource = '{registry}'\ndependencies = ['leaf 2.0.0 ({registry})']\n\
         [[package]]\nname = 'tool'\nversion = '3.0.0'\nsource = '{registry}'\n"
    );
    let own = "name = 'app'\nversion = '0.1.0'\ndependencies = ['leaf 2.0.0', 'log', 'real', 'tool']\n";
    for head in ["[root]\n", "[[package]]\n", "version = 3\n[[package]]\n", "version = 4\n[[package]]\n"] {
        let lockfile = format!("{head}{own}{rest}");
        let shipped = format!("[[package]]\nname = 'unused'\nversion = '1.0.0'\nsource = '{registry}'\n");
        let files = [
            ("Cargo.toml", manifest),
            ("Cargo.lock", &lockfile),
            ("leaf/Cargo.lock", &shipped),
            ("vendor/x/Cargo.lock", &shipped),
        ];
        let expected = ["deps/git-dependency log", "leaf 2.0.0", "real 1.0.0", "tool 3.0.0 (not shipped)"];
        assert_eq!(listed(&files), expected, "{head}");
        assert!(listed(&files[1..2]).contains(&"app 0.1.0 > real 1.0.0".into()), "{head}");
    }
}

#[test]
fn python_files_are_read_as_their_tools_read_them() {
    let requirements = "-r more/base.in\ngit+https://git.test/a.git@v1#egg=a\nSix_Lib[x]==1.16 ; os_name == 'a' \\\n  --hash=sha256:aa\n\
        b @ https://files.test/b-1.0.tar.gz\n-e ./local\nloose>=1 ; os_name != '#egg=other'\n";
    let expected = ["base 2.0", "deps/unpinned-git-dependency a", "deps/url-dependency b", "loose", "six-lib 1.16"];
    assert_eq!(
        listed(&[("requirements.txt", requirements), ("more/base.in", "base===2.0\n-r ../requirements.txt")]),
        expected
    );

    let project = "[project]\nname = 'app'\ndependencies = ['Web.Kit>=1']\n[dependency-groups]\ndev = ['tool']\n";
    let uv = "version = 1\n[[package]]\nname = 'app'\nsource = { editable = '.' }\n\
        [[package]]\nname = 'web-kit'\nversion = '1.0'\nsource = { registry = 'x' }\ndependencies = [{ name = 'leaf' }]\n\
        [[package]]\nname = 'leaf'\nversion = '2.0'\nsource = { registry = 'x' }\n\
        [[package]]\nname = 'tool'\nversion = '3.0'\nsource = { registry = 'x' }\n";
    let poetry = "[[package]]\nname = 'Web_Kit'\nversion = '1.0'\n[package.dependencies]\nLeaf = '*'\n\
        [[package]]\nname = 'leaf'\nversion = '2.0'\n[[package]]\nname = 'tool'\nversion = '3.0'\n[metadata]\n";
    for lockfile in [("uv.lock", uv), ("poetry.lock", poetry)] {
        let expected = ["tool 3.0 (not shipped)", "web-kit 1.0", "web-kit 1.0 > leaf 2.0"];
        assert_eq!(listed(&[("pyproject.toml", project), lockfile]), expected);
    }
}

#[test]
fn go_modules_follow_their_replacements() {
    let module = "module a.test/app\ngo 1.22\n\nrequire a.test/one v1.0.0\nrequire (\n\ta.test/two/v2 v2.0.0 // indirect\n\ta.test/own v1.0.0\n)\n\
        replace (\n\ta.test/one => b.test/fork v1.1.0\n\ta.test/own v1.0.0 => ./own\n)\n";
    assert_eq!(listed(&[("go.mod", module)]), ["a.test/two/v2 v2.0.0 (not shipped)", "b.test/fork v1.1.0"]);
}

#[test]
fn a_go_workspace_decides_its_members_versions() {
    let module = |name: &str, rest: &str| format!("module a.test/{name}\ngo 1.22\n{rest}");
    let api = module(
        "api",
        "require a.test/one v1.4.0\nrequire a.test/two v1.0.0\nrequire a.test/lib v0.1.0\nreplace a.test/one v1.4.0 => a.test/one v1.5.0\n",
    );
    let (lib, apart) = (module("lib", "require a.test/two v1.10.0\n"), module("apart", "require a.test/one v1.4.0\n"));
    let work =
        "go 1.22\r\nuse (\r\n\t./api // why\r\n\t\"./my lib\"\r\n)\r\nreplace a.test/one => a.test/one v1.1.0\r\n";
    let files = [("go.work", work), ("api/go.mod", &api), ("my lib/go.mod", &lib), ("apart/go.mod", &apart)];
    assert_eq!(listed(&files), ["a.test/one v1.1.0", "a.test/one v1.4.0", "a.test/two v1.10.0", "a.test/two v1.10.0"]);
    assert_eq!(listed(&[("go.work", "use (\n./api\n")]), ["gap go.work: it is cut short"]);
}

#[test]
fn constraints_fix_the_versions_of_a_whole_install_and_add_no_package() {
    let files = [
        ("requirements.txt", "-r more/base.txt\n-c pins/all.txt\nOne_Lib[x]\nfree\nnewer>=2\n"),
        ("more/base.txt", "two>=1\n"),
        ("pins/all.txt", "-c rest.txt\none-lib==1.0\nnewer==1.0\nunused==1.0\n"),
        ("pins/rest.txt", "two==2.0 ; os_name == 'nt'\ntwo==2.1 ; os_name != 'nt'\n-c all.txt\n"),
    ];
    assert_eq!(listed(&files), ["free", "newer", "one-lib 1.0", "two 2.0", "two 2.1"]);
    let gap = "gap requirements.txt: its constraints in gone.txt cannot be read: absent";
    assert_eq!(listed(&[("requirements.txt", "-c gone.txt\na\n")]), ["a", gap]);
}

#[test]
fn requirements_files_go_by_several_names() {
    for name in ["requirements.pip", "Requirements.txt", "requirements.in", "requirements.lock", "requirements/a.pip"] {
        assert_eq!(listed(&[(name, "a==1.0\n")]), ["a 1.0"], "{name}");
    }
    assert_eq!(listed(&[("requirements.in", "a\n"), ("requirements.txt", "a==1.0\n")]), ["a 1.0"]);
}

#[test]
fn every_fork_of_a_python_dependency_is_shipped() {
    let project = "[project]\nname = 'app'\ndependencies = ['kit>=1']\n[dependency-groups]\ndev = ['old<2', 'leaf']\n";
    let package = |name: &str, version: &str, rest: &str| {
        format!("[[package]]\nname = '{name}'\nversion = '{version}'\nsource = {{ registry = 'x' }}\n{rest}\n")
    };
    let lockfile = |head: &str, needs: &str| {
        let forks = [package("kit", "1.0", ""), package("kit", "2.0", needs), package("old", "1.0", "")];
        format!("{head}\n{}{}{}", forks.concat(), package("leaf", "1.0", ""), package("leaf", "2.0", ""))
    };
    let uv = lockfile(
        "version = 1",
        "dependencies = [{ name = 'leaf', version = '1.0' }, { name = 'leaf', version = '2.0' }]",
    );
    let poetry = lockfile("[metadata]", "dependencies = { leaf = '*' }");
    for file in [("uv.lock", &*uv), ("poetry.lock", &poetry)] {
        let expected = ["kit 1.0", "kit 2.0", "leaf 1.0", "leaf 2.0", "old 1.0 (not shipped)"];
        assert_eq!(listed(&[("pyproject.toml", project), file]), expected, "{}", file.0);
    }
}

#[test]
fn a_lockfile_that_contradicts_its_manifest_is_reported() {
    let entries = [
        r#"{"version": "1.0.0", "resolved": "https://r.test/other/-/other-1.0.0.tgz"}"#,
        r#"{"version": "1.0.0", "resolved": "https://r.test/kit/-/kit-0.9.0.tgz"}"#,
        r#"{"version": "1.0.0", "resolved": "https://files.test/kit.tgz"}"#,
        r#"{"version": "1.0.0", "resolved": "git+https://git.test/kit#COMMIT"}"#,
        r#"{"version": "1.0.0", "name": "other"}"#,
    ];
    for entry in entries {
        let lockfile = format!(r#"{{"packages": {{"node_modules/kit": {entry}}}}}"#);
        let found = listed(&[("package.json", r#"{"dependencies": {"kit": "^1"}}"#), ("package-lock.json", &lockfile)]);
        assert!(found.iter().any(|line| line.starts_with("deps/lockfile-mismatch")), "{entry}: {found:?}");
    }
}

#[test]
fn what_a_lockfile_does_not_satisfy_is_listed_too() {
    let lockfile = r#"{"packages": {"node_modules/kit": {"version": "0.9.0"}, "node_modules/peer": {"version": "1.0.0", "dev": true}}}"#;
    let manifest =
        r#"{"dependencies": {"kit": "1.0.0"}, "peerDependencies": {"peer": "*"}, "devDependencies": {"peer": "^1"}}"#;
    let expected = ["kit 0.9.0 (not shipped)", "kit 1.0.0", "peer 1.0.0 (not shipped)"];
    assert_eq!(listed(&[("package.json", manifest), ("package-lock.json", lockfile)]), expected);

    let entry = |version| {
        format!(
            "[[package]]\nname = 'kit'\nversion = '{version}'\nsource = 'registry+https://a.test/crates.io-index'\n"
        )
    };
    let files = [
        ("Cargo.lock", &*(entry("1.0.0") + &entry("2.0.0"))),
        ("Cargo.toml", "[workspace.dependencies]\nkit = '2'\n"),
        (
            "app/Cargo.toml",
            "[dependencies]\nkit.workspace = true\n[dev-dependencies]\nold = { package = 'kit', version = '1' }\n",
        ),
        ("apart/Cargo.lock", &entry("3.0.0")),
        ("apart/fuzz/Cargo.toml", "[dependencies]\napart = { path = '..' }\n"),
    ];
    assert_eq!(listed(&files), ["kit 1.0.0 (not shipped)", "kit 2.0.0", "kit 3.0.0 (not shipped)"]);
}

#[test]
fn a_deep_entry_that_leaves_the_registry_unasked_is_reported() {
    for address in ["https://a.test/tar.gz/COMMIT", "git+https://a.test/kit#main", "file:kit.tgz"] {
        let deep = format!(r#""node_modules/kit": {{"version": "1.0.0", "resolved": "{address}"}}"#);
        let npm = format!(
            r#"{{"packages": {{"node_modules/a": {{"version": "1.0.0", "dependencies": {{"kit": "^1"}}}}, {deep}}}}}"#
        );
        let yarn = format!("kit@^1:\n  version \"1.0.0\"\n  resolved \"{address}\"\n");
        for file in [("package-lock.json", &*npm), ("yarn.lock", &yarn)] {
            assert!(listed(&[file]).contains(&"deps/lockfile-mismatch kit".into()), "{file:?}");
        }
    }
}

#[test]
fn dependencies_that_are_not_read_are_a_gap() {
    let files = [
        ("setup.py", "setup(install_requires=needs())"),
        ("requirements.txt", "-r gone/requirements.txt"),
        ("go.mod", "module a.test/a\ngo 1.16\nrequire a.test/b v1.0.0"),
        ("yarn.lock", "__metadata: {}\n'a@npm:1': {version: 1.0.0}"),
    ];
    for file in files {
        assert!(listed(&[file]).iter().any(|line| line.starts_with("gap ")), "{file:?}");
    }
}

#[test]
fn a_lockfile_that_cannot_be_read_is_a_gap() {
    for name in [
        "Cargo.lock",
        "package-lock.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "uv.lock",
        "poetry.lock",
        "go.mod",
        "bun.lock",
    ] {
        let found = listed(&[(name, "<<<<<<< HEAD\n")]);
        assert!(matches!(&found[..], [gap] if gap.starts_with(&format!("gap {name}: "))), "{found:?}");
    }
}

/// An input is a tree: names and texts in turn, with a form feed between each two.
#[test]
fn fuzz_lockfiles() {
    let crates = "[[package]]\nname = 'app'\nversion = '0.1.0'\ndependencies = ['a 1.0.0 (registry+https://a.test/crates.io-index)', 'g']\n\
        [[package]]\nname = 'a'\nversion = '1.0.0'\nsource = 'registry+https://a.test/crates.io-index'\nchecksum = 'ab'\n\
        [[package]]\nname = 'g'\nversion = '1.0.0'\nsource = 'git+https://git.test/g?tag=v1#COMMIT'\n";
    let project = "[project]\nname = 'app'\ndependencies = ['a[x]>=1 ; os_name == \"a\"']\n[tool.poetry.dependencies]\nb = { git = 'https://git.test/b' }";
    let uv = "version = 1\n[[package]]\nname = 'a'\nversion = '1.0'\nsource = { registry = 'x' }\ndependencies = [{ name = 'a' }]\n\
        wheels = [{ url = 'https://a.test/a-1.0-py3-none-any.whl', hash = 'sha256:ab' }]";
    let poetry = "[[package]]\nname = 'a'\nversion = '1.0'\nfiles = [{ hash = 'sha256:ab' }]\n[package.source]\ntype = 'git'\nurl = 'x'\n[metadata]";
    let others = [
        vec![
            "Cargo.toml",
            "[package]\nname = 'app'\n[dependencies]\nb = { package = 'a', version = '1' }",
            "Cargo.lock",
            crates,
        ],
        vec!["pyproject.toml", project, "uv.lock", uv],
        vec!["pyproject.toml", project, "poetry.lock", poetry],
        vec![
            "requirements.txt",
            "-r b.in\na[x]==1.0 \\\n --hash=sha256:ab\ngit+https://git.test/c@v1#egg=c",
            "b.in",
            "b @ https://a.test/b-1.zip",
        ],
        vec!["requirements.txt", "-c c.txt\na>=1", "c.txt", "a==1.0\n-r c.txt"],
        vec![
            "go.work",
            "use (\n\t./a\n)\nreplace a.test/b v1.0.0 => a.test/b v1.1.0",
            "a/go.mod",
            "module a.test/a\ngo 1.22\nrequire a.test/b v1.0.0",
        ],
        vec![
            "go.mod",
            "module a.test/a\ngo 1.22\nrequire (\n\ta.test/b v1.0.0 // indirect\n)\nreplace a.test/b => \"c.test/d\" v1.1.0\n",
        ],
    ];
    let javascript = javascript_lockfiles().map(|(name, text)| ["package.json", MANIFEST, name, &text].join("\x0c"));
    let others = others.iter().map(Vec::as_slice).chain(stacks::SEEDS).map(|files| files.join("\x0c"));
    crate::fuzz::run("lockfiles", javascript.into_iter().chain(others), |input| {
        let text = String::from_utf8_lossy(input);
        let parts: Vec<&str> = text.split('\x0c').collect();
        let found = listed(&Vec::from_iter(parts.chunks_exact(2).map(|pair| (pair[0], pair[1]))));
        !found.is_empty() && !found.iter().any(|line| line.starts_with("gap ") && !line.contains("only its direct"))
    });
}
