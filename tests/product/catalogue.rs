//! Runs the examples under `rules/`: each rule fires on one, and stays quiet on the other.

use std::path::Path;

use serde_json::json;

use crate::support::change::npm_package;
use crate::support::plug_ins::server_code;
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, Review, archive, git, osv, write};

/// Each rule with its level.
type Fired = Vec<(String, String)>;

/// The rules that fire. Nothing for an example that is only constructed, which the judge's own tests take.
fn run(example: &toml::Value) -> Option<Fired> {
    let (place, command) = example.as_table().unwrap().iter().next().unwrap();
    let command = command.as_str()?;
    let (subject, neighbour) = (Package::running("subject", command), Package::new("neighbour"));
    let starting = |file| {
        let start = "require('child_process').spawnSync('sh', [__dirname + '/start'])";
        Package::new("subject").file("start", command).file(file, start)
    };
    let lab = match place.as_str() {
        // In the manifest itself, the command would also be a static match.
        "listed" | "answered" => {
            Lab::npm(&[&Package::running("subject", "sh install").file("install", command)], json!({}))
        }
        "page" | "module" => Lab::npm(&[&Package::new("subject").file("index.js", command)], json!({})),
        "dependency" => Lab::npm(&[&subject, &neighbour], json!({})),
        "configured-dependency" => Lab::npm(&[&subject], json!({ "subject": {} })),
        "project" => Lab::npm(&[], json!({ "scripts": { "postinstall": command } })),
        "tests" => Lab::npm(&[], json!({ "scripts": { "test": command } })),
        "import" => Lab::npm(&[&starting("index.js")], json!({})),
        "command" | "answered-command" => Lab::npm(&[&starting("cli.js").field("bin", "cli.js".into())], json!({})),
        "npmrc" => Lab::npm(&[&Package::new("@corp/lib")], json!({})),
        "action" => Lab::action(command),
        "tool" | "read-only-tool" => {
            let tool = json!({ "name": "a", "command": command, "annotations": { "readOnlyHint": place != "tool" } });
            Lab::server(&server_code(&format!("[{tool}]")))
        }
        "description" => Lab::server(&server_code(&format!("[{{ name: 'a', command: '', description: {command} }}]"))),
        other => panic!("an example cannot run in {other}"),
    };
    lab.file(".npmrc", if place == "npmrc" { command } else { "" });
    if place == "listed" {
        lab.list_download("https://releases.example.test/v1/", "tool.tar.gz", "");
    }
    git::commit(&lab.project());
    let needs_probes =
        matches!(place.as_str(), "import" | "command" | "page" | "module" | "answered" | "answered-command");
    let is_plug_in = matches!(place.as_str(), "action" | "tool" | "read-only-tool" | "description");
    let mut fired = fired(&if needs_probes || is_plug_in { lab.probe() } else { lab.review() });
    // Whatever is answered has asked first.
    fired.retain(|(rule, _)| place != "answered-command" || rule != "run/network-in-probe");
    // A plug-in's use of a service is a note, and its example is also read.
    fired.retain(|(rule, level)| !is_plug_in || (rule.starts_with("run/") && level != "note"));
    Some(fired)
}

/// The rules that fire on a static rule's example.
fn read(example: &toml::Value) -> Option<Fired> {
    fn files(table: &toml::Value) -> Vec<(&str, &str)> {
        table.as_table().unwrap().iter().map(|(path, text)| (&**path, text.as_str().unwrap())).collect()
    }
    let scan = |lab: &Lab, target: &str, more: &[&str]| {
        Some(fired(&lab.run(lab.command_for(target).arg("--static-only").args(more))))
    };
    if let Some(update) = example.get("update") {
        let name = example.get("name").map_or("subject", |name| name.as_str().unwrap());
        let before = example.get("before").map(|before| npm_package(name, &files(before)));
        Some(fired(&Lab::updating(before.as_ref(), npm_package(name, &files(update))).probe_change()))
    } else if let Some(output) = example.get("output") {
        Some(fired(&Lab::with_output(example["source"].as_str()?, output.as_str()?).probe_change()))
    } else if let Some(address) = example.get("needs") {
        let outer = Package::new("outer").field("dependencies", json!({ "subject": address }));
        let lab = Lab::npm(&[&outer, &Package::new("neighbour")], json!({}));
        Some(fired(&lab.review()))
    } else if let Some(members) = example.get("archive") {
        let lab = Lab::new();
        write(&lab.path("drop.tar"), archive::tar_of_files(&files(members)));
        scan(&lab, "drop.tar", &[])
    } else if let Some(published) = example.get("published") {
        let (lab, _forge) = Lab::released(&files(published), &files(&example["repository"]));
        scan(&lab, "pkg:npm/subject", &["--require=source"])
    } else if let Some(fields) = example.get("advisory") {
        let lab = Lab::locked(&["subject"]);
        write(&lab.path("osv/crates.io/one.json"), osv::record("subject", json!(fields)).to_string());
        scan(&lab, "project", &["--advisories=osv", "--require=advisories"])
    } else if example.get("release").is_some() {
        let lab = Lab::locked(&["subject"]);
        let entry = |(part, version): (&str, &str)| {
            let mut entry = json!(example.get(part)?);
            let age = entry["pubtime"].as_i64().map(|days| jiff::SignedDuration::from_hours(24 * days));
            entry["pubtime"] = json!(age.map(|age| (jiff::Timestamp::now() - age).to_string()));
            (entry["name"], entry["vers"], entry["cksum"]) = (json!("subject"), json!(version), json!("ab".repeat(32)));
            Some(format!("{entry}\n"))
        };
        lab.registry.put(
            "/cargo/su/bj/subject",
            [("first", "0.1.0"), ("release", "1.0.0")].into_iter().filter_map(entry).collect::<String>(),
        );
        lab.policy(example.get("policy").map_or("", |line| line.as_str().unwrap()));
        scan(&lab, "project", &["--require=releases"])
    } else {
        let lab = Lab::new();
        files(example).into_iter().for_each(|(path, text)| _ = lab.file(path, text));
        scan(&lab, "project", &[])
    }
}

/// The proofs that a handler or a library gets.
fn prove(example: &toml::Value) -> Option<Fired> {
    let code = match example.get("server") {
        Some(handler) => format!(
            "require('http').createServer((req, res) => {{
               const input = new URL(req.url, 'http://a.test').searchParams.get('input')
               try {{ {} }} catch {{}}
               res.end()
             }}).listen(8080)",
            handler.as_str()?
        ),
        None => example["library"].as_str()?.to_owned(),
    };
    let lab = Lab::npm(&[], json!({}));
    lab.file(if example.get("server").is_some() { "server.js" } else { "index.js" }, code);
    let mut fired = fired(&lab.probe());
    fired.retain(|(rule, _)| rule.starts_with("proved/"));
    Some(fired)
}

fn fired(review: &Review) -> Fired {
    assert!(review.code != 2, "{}{}", review.stdout, review.stderr);
    let text = |finding: &serde_json::Value, key: &str| finding[key].as_str().unwrap().to_owned();
    review.report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| (text(finding, "rule"), text(finding, "level")))
        .collect()
}

/// Returns how many rules of a family it has tried.
fn try_family(family: &str, try_example: fn(&toml::Value) -> Option<Fired>) -> usize {
    let (mut faults, mut ran) = (Vec::new(), 0);
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("rules").join(family).read_dir().unwrap() {
        let table: toml::Table = std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        for rule in table.get("rule").into_iter().flat_map(|rules| rules.as_array().unwrap()) {
            let id = rule["id"].as_str().unwrap();
            let (Some(mut fired), Some(quiet)) = (try_example(&rule["fires"]), try_example(&rule["quiet"])) else {
                continue;
            };
            // The signs of a chain keep their own findings, and so does the address that a package brings in.
            if family == "chain" || rule["fires"].get("needs").is_some() {
                fired.retain(|(_, level)| level == "error");
            }
            if !matches!(&fired[..], [(only, _)] if only == id) {
                faults.push(format!("{id} should fire alone: {fired:?}"));
            }
            if quiet.iter().any(|(rule, level)| rule == id || level == "error") {
                faults.push(format!("{id} should stay quiet: {quiet:?}"));
            }
            ran += 1;
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    ran
}

fn rules_command(arguments: &[&str]) -> Review {
    let lab = Lab::new();
    lab.run(lab.bare_command(BINARY).arg("rules").args(arguments))
}

#[test]
#[ignore = "needs Node, curl and git"]
fn each_observed_rule_fires_on_one_example_and_not_on_the_other() {
    assert!(try_family("run", run) >= 33);
}

#[test]
#[ignore = "needs Node and git"]
fn each_rule_about_code_and_dependencies_fires_on_one_example_and_not_on_the_other() {
    for family in ["code", "chain", "deps"] {
        assert_eq!(try_family(family, read), rules_command(&[family]).stdout.lines().count());
    }
}

#[test]
#[ignore = "needs Node"]
fn each_proof_is_made_of_one_example_and_not_of_the_other() {
    assert_eq!(try_family("proved", prove), rules_command(&["proved"]).stdout.lines().count());
}

#[test]
fn each_other_static_rule_fires_on_one_example_and_not_on_the_other() {
    for family in ["auto", "workflow", "vuln"] {
        assert_eq!(try_family(family, read), rules_command(&[family]).stdout.lines().count());
    }
}

#[test]
fn a_rule_is_explained_with_its_examples_escaped() {
    let explained = rules_command(&["code/hidden-text"]).stdout;
    assert!(
        explained.starts_with("code/hidden-text (error)\n") && explained.contains(r"Use tabs.\u{e0073}"),
        "{explained}"
    );
    rules_command(&["code/hiden-text"]).expect_refusal("the nearest is code/hidden-text");
}

#[test]
fn the_threat_model_names_tests_that_exist() {
    let model = include_str!("../../docs/threat-model.md");
    let links: Vec<_> = regex::Regex::new(r"\[`(\w+)`\]\[([\w-]+)\]")
        .unwrap()
        .captures_iter(model)
        .map(|link| link.extract().1)
        .collect();
    for [test, label] in &links {
        let file = model.lines().find_map(|line| line.strip_prefix(&format!("[{label}]: ../"))).unwrap();
        let code = std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
        assert!(code.contains(&format!("fn {test}()")), "{file} has no {test}");
    }
    assert!(links.len() > 20);
}
