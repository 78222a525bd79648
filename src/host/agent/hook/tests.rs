//! What the hook makes of shell lines, before anything is reviewed.

use std::path::Path;

use tempfile::TempDir;

use super::install::Needs;
use super::{Call, installs};
use crate::host::agent::subject::{Specimen, Subject};

/// A project with a local `tsc`, a workspace member and some requirements.
fn project() -> TempDir {
    let top = tempfile::tempdir().unwrap();
    let files = [
        ("package.json", "{}"),
        ("package-lock.json", "{}"),
        ("node_modules/.bin/tsc", ""),
        ("member/package.json", "{}"),
        ("tool/go.mod", ""),
        ("tool/package.json", "{}"),
        ("tool/yarn.lock", ""),
        ("tool/.npmrc", "@corp:registry = https://corp.test/\n"),
        ("pyproject.toml", ""),
        ("dist/a-1.0-py3-none-any.whl", ""),
        ("base.txt", "\u{feff}# ours\r\nsix==1.0 \\\r\n  --hash=sha256:00\r\n"),
        ("lists/dev.txt", "-r ../base.txt\n-cpins.txt\n-e .\n--index-url=https://other.test/simple\npytest # tests\n"),
        ("lists/pins.txt", "pytest<9\n"),
        ("nosy.txt", "-r .env\n"),
        ("loop.txt", "-r loop.txt\n"),
        ("far.txt", "-e ..\n"),
        (".env", "KEY=1\n"),
    ];
    for (name, text) in files {
        std::fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(top.path().join(name), text).unwrap();
    }
    top
}

fn described(line: &str, top: &Path) -> String {
    let subject = |subject: &Subject| match subject {
        Subject::Package(it) => {
            format!("{} {} {} {}", it.ecosystem, it.name, it.version, it.extras.join("+")).trim().replace("  ", " ")
        }
        Subject::Specimen(Specimen::Local(path, _)) => format!("./{}", path.strip_prefix(top).unwrap().display()),
        Subject::Specimen(Specimen::Repository(url, revisions)) => format!("{url} {:?}", revisions.head),
        Subject::Specimen(Specimen::Consumer(files)) => {
            let words = files.iter().flat_map(|(_, text)| text.split_whitespace());
            let text = Vec::from_iter(words).join(" ").replace('"', "");
            format!(
                "[{}]",
                text.split_once("dependencies: { ").map_or(&*text, |(_, rest)| rest.split(" }").next().unwrap())
            )
        }
        other => panic!("{other:?}"),
    };
    let mut parts = Vec::new();
    for install in installs(line, top, true) {
        match &install.needs {
            Ok(Needs { subjects, registries, .. }) => {
                parts.extend(subjects.iter().map(|(_, it)| subject(it)));
                // The machine's own variables may name others.
                parts.extend(registries.iter().filter(|it| it.contains(".test")).map(|it| format!("from {it}")));
            }
            Err(problem) => parts.push(format!("{problem:?}")),
        }
    }
    parts.join("; ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let folder = project();
    let top = folder.path().canonicalize().unwrap();
    let found = cases.iter().map(|(line, expected)| (line, expected, described(line, &top)));
    let wrong: Vec<_> = found.filter(|(_, expected, found)| **expected != *found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_install_is_found_wherever_the_shell_would_run_it() {
    let lines = [
        "ls && npm i a || true",
        "ls; npm i a | tail -1 &",
        "ls\nnpm install \\\n  a # b",
        "(cd /; { npm i a; })",
        "echo \"$(npm i a)\"",
        "x=`npm i a`",
        "diff <(npm i a) b",
        "if true; then for n in 1; do ! npm i a; done; fi",
        "f() { npm i a; }; f",
        "bash -lc 'npm i a'",
        "sh -ec \"bash -c 'npm i a'\"",
        "bash <<'END'\nnpm i a\nEND",
        "sh <<< 'npm i a'",
        "cat <<END | sh\nnpm i a\nEND",
        "cat <<END && npm i a\ntext\nEND",
        "echo 'npm i a' | bash",
        "eval npm i a",
        "CI=1 sudo -u me -E env -i A=b time -p nice -n 5 timeout -k 1 60 nohup npm i a",
        "env -S 'npm i a'",
        "/usr/bin/npm i a >log 2>&1",
        "npm i >log a",
        "ls && npm i 2>/dev/null a",
        "\"n\"p\\m 'i' \"a\"",
        "np\\\nm i a",
        "$HOME/bin/npm i a",
        "corepack pnpm@9 add a",
        "sudo -Hu me xvfb-run mise exec -- npm i a",
        "find . -name x -exec npm i a \\;",
    ];
    check(&lines.map(|line| (line, "npm a")));
}

#[test]
fn a_line_that_fetches_nothing_has_no_install() {
    let lines = [
        "",
        "echo npm install a",
        "git commit -m \"$(cat <<'END'\nDon't npm install a (yet)\nEND\n)\"",
        "cat > notes <<END\nnpm install a\nEND",
        "grep -r 'pip install' . | wc -l # npm i a",
        "command -v yarn && yarn --version && yarn build && yarn run add",
        "npm run install && npm --silent run install && npm test -- install && npm init -y && npm view a",
        "npm install --help; npm i --dry-run a; npx --no-install a; npx --version",
        "npx tsc --version; npx -y tsc -p a; cd member && bunx tsc; npm exec -- tsc",
        "pip list; pip uninstall a; python3 -m pytest install; python a.py -m pip install a; uv run pytest --with a",
        "cargo build --features a; cargo test install; cargo install --list; uvx python@3.12",
        "go run . && go run main.go a.test/b@v1 && go install ./cmd/$x && go get a.test/b@none go@1.22 && go test ./...",
        "cd tool && go run a.test/own/cmd",
        "pnpm add a@workspace:*",
        "go run *.go; go run \"$TMPDIR/a.go\"; bun $HOME/a.ts; npx ./node_modules/.bin/tsc; yarn --ignore-engines build",
        "docker run image npm install a; $MAKE build",
        "echo 'unbalanced",
        "fumehood hook 'npm install a'",
    ];
    check(&lines.map(|line| (line, "")));
}

#[test]
fn each_installer_names_its_packages() {
    check(&[
        ("npm --loglevel warn i -D -w member a@^1.2 @s/b@next c@* --save-exact", "npm a ^1.2; npm @s/b next; npm c *"),
        ("npm --unheard-of value isntall a", "npm a"),
        ("npm i alias@npm:@s/real@2", "npm @s/real 2"),
        ("npm i o/r#v1 b@git+https://git.test/r", "[subject: o/r#v1]; [b: git+https://git.test/r]"),
        (
            "npm i git@git.test:o/r.git https://a.test/a.tgz",
            "[subject: git@git.test:o/r.git]; [subject: https://a.test/a.tgz]",
        ),
        ("npm i ./member x@file:tool", "./member; ./tool"),
        ("npx -y a@1 b --registry c", "npm a 1"),
        ("npx --yes true a", "npm a"),
        ("npx tsc@5; pnpm dlx tsc", "npm tsc 5; npm tsc"),
        ("npx -p a --package=b -c 'npm i c'", "npm a; npm b; npm c"),
        ("npm exec x --package a", "npm a"),
        ("npx pnpm add a", "npm pnpm; npm a"),
        (
            "npm create a@latest app -- --template b; npm init @s; yarn create @s/a",
            "npm create-a latest; npm @s/create; npm @s/create-a",
        ),
        ("pnpm -F member add -w a; yarn workspace member add b; yarn global add c", "npm a; npm b; npm c"),
        ("yarn dlx -q a; bunx --bun b; bun add -d c; bun x d; yarn up e@2", "npm a; npm b; npm c; npm d; npm e 2"),
        (
            "pip3.12 install -qU --target dir a==1.* 'B_c[x, y] >=1,<2 ; os_name==\"posix\"'",
            "pypi a ==1.*; pypi B_c >=1,<2 x+y",
        ),
        (".venv/bin/python -I -mpip install a; \"$PYTHON\" -m pip download b --version", "pypi a; pypi b"),
        ("pip install -e '.[dev]' dist/a-1.0-py3-none-any.whl", "./; ./dist/a-1.0-py3-none-any.whl"),
        ("pip install 'a @ git+https://git.test/a@v1'", "[a @ git+https://git.test/a@v1]"),
        (
            "uv pip install -p 3.12 a; uv add --group dev b; uv tool install c --with d",
            "pypi a; pypi b; pypi c; pypi d",
        ),
        ("uv run --with 'a[x,y],b>1,<3' python -m pip install c", "pypi a x+y; pypi b >1,<3; pypi c"),
        ("uvx a@1.0 --from b; uvx --from c x; uv tool run d", "pypi a 1.0; pypi c; pypi d"),
        ("pipx install -f a; pipx run --spec b x; pipx inject x c", "pypi a; pypi b; pypi c"),
        ("cargo +nightly add a@1.2.3 -F x,y --rename z", "cargo a 1.2.3 x+y"),
        ("cargo install --locked a --version 1.2.3; cargo install b@1.0.0", "cargo a =1.2.3; cargo b =1.0.0"),
        (
            "cargo install --git https://git.test/r --tag v1 a; cargo install --path tool",
            "https://git.test/r Some(\"v1\"); ./tool",
        ),
        (
            "go get -u a.test/b/...; go install -tags x a.test/c@v1.0.0; go run a.test/d@latest x",
            "go a.test/b; go a.test/c v1.0.0; go a.test/d latest",
        ),
    ]);
}

#[test]
fn an_install_from_the_projects_files_is_of_its_folder_or_its_lists() {
    check(&[
        ("npm install; npm ci; yarn; bun i; uv sync --frozen", "./; ./; ./; ./; ./"),
        ("cd member && pnpm i", "./"),
        ("(cd tool && yarn); npm --prefix tool ci; npm ci", "./tool; ./tool; ./"),
        ("git status && rm -rf node_modules && cp .env.example .env && npm ci >log.txt", "./"),
        ("pip install -rbase.txt", "[six==1.0 --hash=sha256:00]"),
        (
            "uv pip sync lists/dev.txt",
            "./; [-c pins.txt six==1.0 --hash=sha256:00 pytest pytest<9]; from https://other.test/simple",
        ),
        ("uv pip install -r pyproject.toml", "./"),
        ("pip install -r nosy.txt; pip install -r loop.txt; pip install -r far.txt", "List; List; List"),
        ("pip install -r absent.txt; cd absent && npm ci", "NotThereYet; NotThereYet"),
        ("git pull && npm ci && npm i a", "NotThereYet; npm a"),
        ("uv pip compile a.in -o base.txt && uv pip sync base.txt", "NotThereYet"),
        ("pip install --group dev; uv pip install --group dev; yarn workspaces focus", "./; ./; ./"),
        ("npm ci && npx tsc && npx other && npx other@1", "./; NotThereYet; npm other 1"),
        ("echo a > base.txt; pip install -r base.txt", "NotThereYet"),
        ("echo registry=x >> .npmrc; npm i a", "NotThereYet"),
    ]);
    let folder = project();
    assert!(installs("npm ci && pip install -e . && cd tool && yarn", folder.path(), false).is_empty());
    std::fs::create_dir(folder.path().join("tool/.git")).unwrap();
    assert_eq!(installs("(cd tool && yarn); (cd $X && uv sync); cd clone && npm ci", folder.path(), false).len(), 3);
}

#[test]
fn another_registry_is_noticed_however_it_is_named() {
    let lines = [
        "npm i a --registry https://o.test",
        "npm --reg=https://o.test i a",
        "npm i a --@s:registry=https://o.test",
        "npm_config_registry=https://o.test npm i a",
        "export NPM_CONFIG_REGISTRY=https://o.test; sh -c 'pnpm add a'",
        "env YARN_REGISTRY=https://o.test yarn add a",
        "npm config set registry https://o.test && yarn add a",
    ];
    check(&lines.map(|line| (line, "npm a; from https://o.test")));
    check(&[
        ("pip install -ihttps://o.test a", "pypi a; from https://o.test"),
        ("UV_INDEX=corp=https://o.test uv add a", "pypi a; from https://o.test"),
        ("GOPROXY=https://o.test,direct go get a.test/b", "go a.test/b; from https://o.test"),
        ("(export PIP_INDEX_URL=https://o.test); PIP_INDEX_URL=https://o.test ls; pip install a", "pypi a"),
        ("cd tool && npm i a && npm i @corp/b", "npm a; npm @corp/b; from https://corp.test/"),
    ]);
}

#[test]
fn what_cannot_be_reviewed_as_written_is_refused() {
    let computed = [
        "npm i $X",
        "npm i \"a@$(cat v)\"",
        "npm i {a,b}",
        "npm i $'\\x61'",
        "pip install dist/*.whl",
        "npm $VERB a",
        "$NPM install a",
        "cat list | xargs -n 1 pip install",
        "sh -c \"npx $X\"",
        "cd $X && npm ci",
        "npm i a --registry $R",
    ];
    check(&computed.map(|line| (line, "Computed")));
    check(&[
        ("npm update; pnpm up a; npm audit fix; uv sync -U; go get -u ./...", &["Unnamed"; 5].join("; ")),
        ("pip install --pre a; npm i a --before 2020; pip install a -c base.txt", &["OtherResolution"; 3].join("; ")),
        ("npx --unheard-of value a", "UnknownOption"),
        ("npm i 'a b'; pip install 'a\n--pre'", "Malformed; Malformed"),
        ("cargo install --git ssh://git.test/r", "RepositoryAddress"),
        ("npm i a; echo 'unbalanced", "Unreadable"),
        (&format!("{}npm i a{}", "( ".repeat(2000), " )".repeat(2000)), "Unreadable"),
        (&format!("{}npm i a", "env ".repeat(2000)), "Unreadable"),
    ]);
}

#[test]
fn fuzz_hook_input() {
    let folder = project();
    let seeds: [&[u8]; 3] = [
        br#"{"tool_name":"Bash","tool_input":{"command":"cd a && sudo npm i -D a@npm:b@^1 >x | sh -c \"uvx --with a,b c\""}}"#,
        br#"{"command":"cat <<E | bash\npip install -Ur base.txt 'a[b]>1' ~/c\nE\n","cwd":"."}"#,
        br#"{"tool_name":"shell","tool_input":{"command":["go","run","a.test/b@v1"]}}"#,
    ];
    crate::fuzz::run("hook_input", seeds, |bytes| {
        let Ok(Call { line: Some(line), .. }) = Call::read(bytes) else { return false };
        installs(&line, folder.path(), true).iter().any(|install| !install.line().is_empty())
    });
}
