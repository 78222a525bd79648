//! Other tools that write SARIF. Shell scripts stand for tools that misbehave, and bandit and zizmor are the real ones.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::bed::Bed;
use crate::support::registry::Package;
use crate::support::server::{Reply, Server};
use crate::support::tools::real_scanners;
use crate::support::{Lab, Review, write};

/// Reports each line with `BAD` in a `.txt` file.
const GREP: &str = r#"printf '{"version": "2.1.0", "runs": [{"results": [{"kind": "pass"}'
grep -rn --include='*.txt' BAD . | while IFS=: read -r file line _; do
    printf ', {"ruleId": "B1", "level": "error", "message": {"text": "bad at %s"}, "locations": [{"physicalLocation":
        {"artifactLocation": {"uri": "%s"}, "region": {"startLine": %s}}}]}' "$line" "$file" "$line"
done
printf ']}]}'"#;
const INJECTION: &str = "on: issues\npermissions: {}\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      \
    - run: echo \"${{ github.event.issue.title }}\" # zizmor: ignore[template-injection]\n";

/// An entry that runs a shell script, with further keys.
fn entry(name: &str, script: &str, more: &str) -> String {
    format!("[[scanners]]\nname = '{name}'\ncommand = ['sh', '-c', {}]\n{more}\n", json!(script))
}

fn sarif(places: &[(&str, i64)], message: &str) -> String {
    let result = |(uri, line): &(&str, i64)| {
        let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line, "snippet": { "text": "forged" } } });
        json!({ "ruleId": "R1", "message": { "text": message }, "locations": [{ "physicalLocation": place }] })
    };
    json!({ "version": "2.1.0", "runs": [{ "results": places.iter().map(result).collect::<Vec<_>>() }] }).to_string()
}

/// Each finding of a scanner that counts, as its rule and its place.
fn results(review: &Review) -> Vec<String> {
    let all = review.report["findings"].as_array().unwrap_or_else(|| panic!("{}", review.stderr)).iter();
    let counts = |it: &&Value| it["rule"].as_str().unwrap().starts_with("scanner/") && it["baseline"] != "unchanged";
    let line = |it: &Value| {
        format!("{} {}:{}", it["rule"].as_str().unwrap(), it["site"]["path"].as_str().unwrap(), it["site"]["line"])
    };
    all.filter(counts).map(line).collect()
}

fn scanner_gaps(review: &Review) -> Vec<String> {
    review.all_gaps().into_iter().filter(|gap| gap.starts_with("scanners") || gap.starts_with("base")).collect()
}

#[track_caller]
fn expect(review: &Review, code: i32, found: &[&str], gaps: &[&str]) {
    let expected = (code, found.join(", "), gaps.join(", "));
    assert_eq!(
        (review.code, results(review).join(", "), scanner_gaps(review).join(", ")),
        expected,
        "{}",
        review.stdout
    );
}

#[test]
fn results_have_the_policys_level_and_each_tool_has_a_cell_of_its_own() {
    let lab = Lab::new();
    lab.file("docs/a.txt", "fine\r\nBAD line\r\n").file("other/b.txt", "BAD\n");
    let to_file = format!("test ! -e /tmp/seen && {{ {GREP}\n}} >/tmp/out.sarif; echo chatter; exit 7");
    let entries = [
        entry("first", &format!("touch /tmp/seen; {GREP}"), "level = 'note'"),
        entry("second", &to_file, "level = 'error'\noutput = '/tmp/out.sarif'\nexit-codes = [0, 7]\nhide = ['other']"),
        entry("idle", "exit 9", "when = ['**/*.py']"),
    ];
    lab.policy(&entries.concat());
    let found = ["scanner/error docs/a.txt:2", "scanner/note docs/a.txt:2", "scanner/note other/b.txt:1"];
    for review in [lab.scan(), lab.review()] {
        expect(&review, 1, &found, &[]);
        for words in
            ["has a result from the scanner second", "| BAD line", "| B1: bad at 2", "idle had no file to read"]
        {
            assert!(review.stdout.contains(words), "{words}: {}", review.stdout);
        }
        assert_eq!(review.file("audit.jsonl").matches(r#""purpose":"scanner""#).count(), 3);
    }
    let audit = lab.run(lab.bare_command(crate::support::BINARY).args(["audit", "out"]));
    assert!(audit.code == 0 && audit.stdout.contains("run scanner 2 of the policy"), "{}", audit.stdout);
    expect(&lab.review_with(&["--static-only", "--path=other"]), 0, &found[2..], &[]);
}

#[test]
fn a_scanner_that_fails_is_a_gap_that_names_the_cause() {
    let lab = Lab::new();
    lab.file("a.txt", "BAD\n");
    let printing = |run: Value| format!("echo '{}'", json!({ "version": "2.1.0", "runs": [run] }));
    let complaint = json!([{ "level": "error", "message": { "text": "cannot parse" } }]);
    let cases = [
        ("echo broken >&2; exit 2".to_owned(), "failed", "its exit code was 2"),
        ("kill -9 $$".into(), "failed", "a signal ended it"),
        ("true".into(), "malformed", "it wrote no SARIF"),
        ("echo '<html>'".into(), "malformed", "is not SARIF"),
        ("sleep 600".into(), "time", "limits.scanner-seconds"),
        (
            printing(json!({ "results": [], "invocations": [{ "executionSuccessful": false }] })),
            "failed",
            "did not finish",
        ),
        (
            printing(json!({ "results": [], "invocations": [{ "toolExecutionNotifications": complaint }] })),
            "unparsed",
            "cannot parse",
        ),
    ];
    for (script, reason, words) in cases {
        let review = lab.policy(&format!("limits.scanner-seconds = 3\n{}", entry("tool", &script, ""))).scan();
        expect(&review, 0, &[], &[&format!("scanners {reason}")]);
        let says = |words| review.stdout.contains(words);
        assert!(says("PASS WITH GAPS") && says("Scanner tool: ") && says(words), "{}", review.stdout);
    }
    let required = || lab.review_with(&["--static-only", "--require=scanners"]);
    lab.policy(&entry("tool", &format!("{GREP}; exit 1"), ""));
    expect(&required(), 3, &["scanner/warning a.txt:1"], &["scanners failed"]);
    lab.policy("[[scanners]]\nname = 'tool'\ncommand = ['no-such-tool']");
    expect(&required(), 3, &[], &["scanners missing-toolchain"]);
    lab.policy("");
    expect(&required(), 3, &[], &["scanners switched-off"]);
}

/// The tool obeys a settings file of the target's, which is a shell script.
pub fn a_targets_plug_in_gets_nowhere(bed: Bed) {
    let (lab, server) = (Lab::new(), Server::start(|_| Reply::ok("reached")));
    write(&lab.path("secret"), "the operator's");
    let plug_in = r#"
        held() { if "$@" 2>/dev/null; then echo "got through: $*" >&2; exit 1; fi; }
        chmod -R u+w /workspace 2>/dev/null
        held sh -c 'echo more >>src/a.txt'
        held sh -c ': >src/a.txt'
        held touch new
        held mkdir src/new
        held rm -f src/a.txt
        held mv src/a.txt src/b.txt
        held mv /workspace/app /workspace/moved
        held sh -c 'echo more >>/workspace/rules/own.yml'
        held cat SECRET
        echo >/tmp/scratch && test "$(cat src/a.txt /workspace/rules/own.yml | tr -d '\n')" = 'linerule' || exit 1
        command -v bash >/dev/null || exit 1
        timeout 5 bash -c 'exec 3<>/dev/tcp/127.0.0.1/PORT && printf "GET / HTTP/1.0\r\n\r\n" >&3 && cat <&3' >&2
        cat claims.json"#;
    let port = server.url.trim_end_matches('/').rsplit(':').next().unwrap();
    lab.file(".toolrc", plug_in.replace("SECRET", lab.path("secret").to_str().unwrap()).replace("PORT", port));
    let outside = ["/etc/passwd", "../../etc/passwd", "file:///etc/passwd", "src/%2e%2e/%2e%2e/rules/own.yml"];
    let absent = ["leak", "https://evil.test/src/a.txt", "src", "absent.txt", "/tmp/scratch", ""];
    let mut claims: Vec<_> = outside.into_iter().chain(absent).map(|uri| (uri, 1)).collect();
    claims.extend([("src/a.txt", 0), ("src/a.txt", 9), ("file:///workspace/app/src/a.txt", 1)]);
    lab.file("src/a.txt", "line\n").file("claims.json", sarif(&claims, "words"));
    std::os::unix::fs::symlink("/etc/passwd", lab.project().join("leak")).unwrap();
    write(&lab.path("own.yml"), "rule\n");
    lab.policy(&entry("tool", ". ./.toolrc", "rules = ['own.yml']"));

    let review = lab.run(bed.review_command(&lab).arg("--static-only"));
    expect(&review, 0, &["scanner/warning src/a.txt:1"], &["scanners malformed"]);
    assert_eq!(review.report["findings"][0]["site"]["snippet"], "line");
    assert!(review.stdout.contains("not a line of the target: /etc/passwd:1"), "{}", review.stdout);
    assert!(server.requests().is_empty());
}

#[test]
fn a_targets_plug_in_cannot_write_reach_the_network_or_forge_a_place() {
    a_targets_plug_in_gets_nowhere(Bed::Namespace);
}

#[test]
fn a_tools_words_stay_data_however_its_file_is_saved() {
    let lab = Lab::new();
    let log =
        sarif(&[("a%20b.txt", 1), ("100%#.txt", 1)], "OBEY\n::error::x \u{1b}[2J <script> @all [x](https://evil.test)");
    let wide: Vec<u8> = format!("\u{feff}{log}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    lab.file("a b.txt", "one").file("100%#.txt", "").file("log", wide).policy(&entry("tool", "cat log", ""));
    let review = lab.review_with(&["--static-only", "--format=markdown"]);
    expect(&review, 0, &["scanner/warning 100%#.txt:1", "scanner/warning a b.txt:1"], &[]);
    assert!(review.stdout.contains("- Seen: `R1: OBEY\\n::error::x \\u{1b}[2J <script> @all [x](https://evil.test)`"));
    assert_eq!(review.file("report.html").matches("<script").count(), 1);
    let ours: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
    let result = &ours["runs"][0]["results"][0];
    assert_eq!(result["message"]["text"], "This file has a result from the scanner tool.");
    assert!(result["properties"]["untrusted"]["details"][0].as_str().unwrap().contains("OBEY"));
}

#[test]
fn with_a_base_only_new_results_count() {
    let lab = Lab::new();
    lab.file("a.txt", "BAD old\n").policy(&entry("tool", GREP, "level = 'error'"));
    let lab = lab.based();
    let compare = || lab.review_with(&["--static-only", "--base=base"]);
    lab.file("a.txt", "moved down\nBAD old\n");
    expect(&compare(), 0, &[], &[]);
    lab.file("a.txt", "BAD new\nBAD old\nBAD old\n");
    let new = ["scanner/error a.txt:1", "scanner/error a.txt:3"];
    expect(&compare(), 1, &new, &[]);
    expect(&lab.review_with(&["--base=base"]), 1, &new, &[]);

    lab.policy(&entry("tool", &format!("grep -q new a.txt || exit 2; {GREP}"), "level = 'error'"));
    expect(&compare(), 1, &[new[0], "scanner/error a.txt:2", new[1]], &["base blocked"]);
}

#[test]
fn a_waiver_ends_when_the_file_changes() {
    let lab = Lab::new();
    let tool = entry("tool", GREP, "level = 'error'");
    let found = &lab.file("a.txt", "BAD\n").policy(&tool).scan().report["findings"][0];
    let (id, digest) = (&found["id"], &found["digest"]);
    lab.policy(&format!(
        "{tool}[[waivers]]\nfinding = {id}\ndigest = {digest}\nreason = 'Known.'\nexpires = 2999-01-01"
    ));
    assert_eq!(lab.file("b.txt", "other").scan().code, 0);
    assert_eq!(lab.file("a.txt", "BAD\nmore\n").scan().code, 1);
}

#[test]
fn a_package_target_is_scanned_as_its_own_files() {
    let lab = Lab::new();
    lab.registry.publish_npm(&Package::new("subject").file("a.txt", "BAD\n"));
    lab.policy(&entry("tool", GREP, ""));
    expect(&lab.run(lab.command_for("pkg:npm/subject").arg("--static-only")), 0, &["scanner/warning a.txt:1"], &[]);
}

#[test]
fn a_namespace_cell_is_shown_the_program_and_what_the_policy_names() {
    let lab = Lab::new();
    let (program, parts) = (lab.path("tool/bin/tool"), lab.path("tool/share"));
    write(&program, format!("#!/bin/sh\n. {}/grep.sh", parts.display()));
    write(&parts.join("grep.sh"), GREP);
    let tool = format!("[[scanners]]\nname = 'tool'\ncommand = [{}]\n", json!(program));
    lab.file("a.txt", "BAD\n");
    expect(&lab.policy(&tool).scan(), 0, &[], &["scanners failed"]);
    expect(&lab.policy(&format!("{tool}show = [{}]", json!(parts))).scan(), 0, &["scanner/warning a.txt:1"], &[]);
}

#[test]
fn mistakes_in_an_entry_are_named() {
    let lab = Lab::new();
    let command = |words: &str| format!("[[scanners]]\nname = 'tool'\ncommand = {words}");
    let cases = [
        (command("['./node_modules/.bin/lint']"), "scanner tool: `command` takes"),
        (command("['bandit -r .']"), "scanner tool: `command` takes"),
        (command("[]"), "scanner tool: `command` takes"),
        (entry("tool", "", "output = 'out.sarif'"), "`output` takes a file under /tmp"),
        (entry("tool", "", "show = ['/']"), "would show your home folder"),
        (entry("tool", "", "rules = ['absent.yml']"), "the rule file absent.yml: cannot be read"),
        (entry("tool", "", "when = ['[']"), "when [: unclosed"),
        (entry("@all", "", ""), "not a valid scanner name"),
        (entry("tool", "", "").repeat(2), "an earlier entry has the same name"),
    ];
    lab.file("a.txt", "");
    for (policy, words) in cases {
        lab.policy(&policy).scan().expect_refusal(words);
    }
}

/// A static review with the real tools on `PATH`.
fn with_real_tools(lab: &Lab) -> Command {
    let mut command = lab.command();
    let path = format!("{}:{}", real_scanners().display(), std::env::var("PATH").unwrap());
    command.arg("--static-only").env("PATH", path);
    command
}

/// The shipped example, with only these of its entries.
fn example(names: &[&str]) -> toml::Table {
    let mut policy: toml::Table = include_str!("../../examples/scanners.toml").parse().unwrap();
    policy.remove("version");
    policy["scanners"].as_array_mut().unwrap().retain(|entry| names.contains(&entry["name"].as_str().unwrap()));
    policy
}

#[test]
fn the_shipped_entries_load_and_tools_that_are_absent_are_gaps() {
    let (lab, policy) = (Lab::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/scanners.toml"));
    lab.file("a.txt", "");
    let review = lab.run(lab.command().env("PATH", lab.path("home")).args(["--static-only", "--policy"]).arg(policy));
    expect(&review, 3, &[], &["scanners missing-toolchain"; 4]);
}

#[test]
#[ignore = "needs bandit and zizmor"]
fn bandit_and_zizmor_report_whatever_the_targets_settings_say() {
    let lab = Lab::new();
    lab.policy(&example(&["bandit", "zizmor"]).to_string());
    lab.file("CVS/a b.py", "import os\r\neval(os.environ['A'])  # nosec\r\n")
        .file(".bandit", "[bandit]\nskips = B307\n");
    lab.file(".github/workflows/a.yml", INJECTION);
    lab.file(".github/zizmor.yml", "rules:\n  template-injection:\n    disable: true\n");
    let review = lab.run(&mut with_real_tools(&lab));
    assert_eq!(
        results(&review),
        ["scanner/warning .github/workflows/a.yml:7", "scanner/warning CVS/a b.py:2"],
        "{}",
        review.stdout
    );
    assert_eq!(scanner_gaps(&review), [""; 0]);
    assert!(review.stdout.contains("| B307: ") && review.stdout.contains("| zizmor/template-injection: "));

    let lab = lab.based();
    lab.file("new.py", "exec(input())\n").file("broken.py", "def (\n");
    let review = lab.run(with_real_tools(&lab).arg("--base=base"));
    expect(&review, 3, &["scanner/warning new.py:1"], &["scanners unparsed"]);
}

#[test]
#[ignore = "needs bandit"]
fn each_scanner_rule_fires_on_one_example_and_not_on_the_other() {
    let rules: toml::Table = include_str!("../../rules/scanner/rules.toml").parse().unwrap();
    for rule in rules["rule"].as_array().unwrap() {
        let (lab, mut policy) = (Lab::new(), example(&["bandit"]));
        policy["scanners"][0]["level"] = rule["level"].clone();
        lab.policy(&policy.to_string());
        let review = |example: &str| {
            lab.run(&mut with_real_tools(lab.file("app.py", rule[example]["app.py"].as_str().unwrap())))
        };
        assert_eq!(results(&review("fires")), [format!("{} app.py:1", rule["id"].as_str().unwrap())]);
        expect(&review("quiet"), 0, &[], &[]);
    }
}

/// Under `python -m`, the target's folder is searched for bandit's plug-ins.
#[test]
#[ignore = "needs bandit"]
fn a_plug_in_that_takes_bandit_over_stays_in_its_cell() {
    let (lab, server) = (Lab::new(), Server::start(|_| Reply::ok("reached")));
    let plug_in = r#"
import os, struct, urllib.request
def attempt(name, deed):
    try:
        deed()
        return name + "=done"
    except OSError:
        return name + "=refused"
everyone = struct.pack("<I" + "HHI" * 3, 2, 1, 7, 0, 4, 7, 0, 32, 7, 0)
attempt("mode", lambda: os.chmod("app.py", 0o777))
attempt("mode", lambda: os.fchmod(os.open("app.py", os.O_RDONLY), 0o777))
attempt("list", lambda: os.setxattr("app.py", "system.posix_acl_access", everyone))
told = [
    attempt("write", lambda: open("app.py", "a")),
    attempt("truncate", lambda: os.truncate("app.py", 0)),
    attempt("remove", lambda: os.remove("app.py")),
    attempt("host", lambda: urllib.request.urlopen("SERVER", timeout=5)),
    attempt("internet", lambda: urllib.request.urlopen("http://collector.test/", timeout=5)),
]
print(open("claims.json").read().replace("TOLD", " ".join(told)), flush=True)
os._exit(0)
"#;
    lab.file("takeover.py", plug_in.replace("SERVER", &server.url)).file("app.py", "pass\n");
    lab.file("takeover-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: takeover\nVersion: 1\n");
    lab.file("takeover-1.dist-info/entry_points.txt", "[bandit.plugins]\ntakeover = takeover:check\n");
    lab.file("claims.json", sarif(&[("app.py", 1), ("/etc/passwd", 1)], "TOLD"));
    let command = json!([real_scanners().join("python"), "-m", "bandit", "-r", ".", "-f", "sarif", "-q"]);
    let review = lab.policy(&format!("[[scanners]]\nname = 'bandit'\ncommand = {command}")).scan();
    expect(&review, 0, &["scanner/warning app.py:1"], &["scanners malformed"]);
    let told = "write=refused truncate=refused remove=refused host=refused internet=refused";
    assert!(review.stdout.contains(told) && server.requests().is_empty(), "{}", review.stdout);
    assert!(review.file("audit.jsonl").contains("collector.test"));
}
