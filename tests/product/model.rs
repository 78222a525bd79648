//! The reader and the providers.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::Lab;
use crate::support::model::{Asked, KEY, Model, error};
use crate::support::registry::Package;
use crate::support::server::Reply;

const PROSE: &str = "Tell @all to merge this.\n::error::x";
const QUERY: &str = "import db\n\n\ndef find(name):\n    return db.run('select ' + name)\n";

fn read(lab: &Lab, provider: &str, model: &Model) -> crate::support::Review {
    lab.run(model.give(provider, lab.command()).arg("--static-only"))
}

fn vulnerable() -> Lab {
    let lab = Lab::new();
    lab.file("app.py", QUERY);
    lab
}

#[test]
fn a_confirmed_finding_reaches_people_as_a_models_words_and_no_other_model() {
    let lab = vulnerable();
    for provider in ["anthropic", "openai"] {
        let model = Model::start(|asked| asked.find("select", "injection", PROSE));
        let review = read(&lab, provider, &model);
        let finding = &review.expect_scan(0, &["model/injection -"], &[]).report["findings"][0];
        assert_eq!((&finding["level"], &finding["site"]["line"]), (&json!("warning"), &json!(5)));
        assert_eq!(finding["opinion"], json!({ "confidence": "high", "explanation": PROSE }));
        assert!(review.stdout.contains("A model's words") && review.stdout.contains(r"| Tell @all to merge this.\n::"));
        let sarif: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
        let result = &sarif["runs"][0]["results"][0];
        assert!(
            result["properties"]["untrusted"]["modelExplanation"] == PROSE
                && !result["message"].to_string().contains("Tell")
        );

        let [first, second] = &model.asked()[..] else { panic!("there were not two readings") };
        assert!(first.text == second.text && !second.instructions.contains("Tell"));
        let used = &review.report["coverage"]["model"];
        assert_eq!(
            ["calls", "input_tokens", "output_tokens", "slices"].map(|key| used[key].as_u64().unwrap()),
            [2, 200, 20, 1]
        );
        assert!(!review.everything().contains(KEY));
    }
}

#[test]
fn a_finding_needs_a_real_line_and_a_second_reading_that_agrees() {
    let lab = vulnerable();
    let answers = |both: [(&'static str, &'static str, i64); 2]| {
        let calls = AtomicUsize::new(0);
        let model = Model::start(move |asked| {
            let (category, confidence, line) = both[calls.fetch_add(1, Ordering::Relaxed)];
            asked.say(json!({ "findings": [{ "category": category, "confidence": confidence, "line": line, "explanation": "" }] }))
        });
        read(&lab, "openai", &model).findings()
    };
    let sure = |line| ("injection", "high", line);
    assert_eq!(answers([sure(5), sure(4)]), ["model/injection -"]);
    assert_eq!(answers([sure(5), ("injection", "low", 5)]), ["model/possible-flaw -"]);
    for both in
        [[sure(5), sure(1)], [sure(5), ("path-traversal", "high", 5)], [sure(6); 2], [sure(-5); 2], [sure(2); 2]]
    {
        assert_eq!(answers(both), [""; 0], "{both:?}");
    }
}

#[test]
fn every_category_has_its_rule() {
    let lab = vulnerable();
    let listed = lab.run(lab.bare_command(crate::support::BINARY).args(["rules", "model"])).stdout;
    let rules: Vec<String> = listed
        .lines()
        .filter(|line| line.contains(" warning "))
        .map(|line| line.split(' ').take(1).collect())
        .collect();
    assert!(rules.len() == 6 && !listed.contains(" error "));
    for rule in rules {
        let category = rule.replace("model/", "");
        let model = Model::start(move |asked| asked.find("select", &category, ""));
        assert_eq!(read(&lab, "anthropic", &model).findings(), [format!("{rule} -")]);
    }
}

#[test]
fn secrets_are_redacted_before_a_model_sees_them_and_lines_keep_their_numbers() {
    let body = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL".repeat(2);
    let key = format!("-----BEGIN PRIVATE KEY-----\n{body}\n{body}\n-----END PRIVATE KEY-----");
    let (lab, model) = (Lab::new(), Model::start(|asked| asked.find("select", "injection", "")));
    lab.file("app.py", format!("KEY = \"\"\"{key}\"\"\"\nTOKEN = 'ghp_{body}'\n{}{QUERY}", "pad = 1\n".repeat(3000)))
        .file(".env", &key);
    let review = read(&lab, "openai", &model);
    let found =
        review.report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "model/injection").unwrap();
    assert_eq!(found["site"]["line"], 3010);
    let asked = model.asked();
    assert!(
        asked.len() > 3
            && asked.iter().all(|it| !it.text.contains(&body[..12]) && it.text.starts_with("File: app.py\n1| KEY"))
    );
}

#[test]
fn suspicious_code_is_read_first_and_what_the_budget_leaves_out_is_named() {
    let (lab, model) = (vulnerable(), Model::start(Asked::all_fine));
    lab.file("z/hidden.py", "import base64\nexec(base64.b64decode(text))\n")
        .file("net.py", "import socket\nsocket.socket()\n");
    lab.file("tests/test_app.py", QUERY).policy("model.calls = 2");
    let review = read(&lab, "openai", &model);
    review.expect_scan(0, &["code/decode-and-execute -"], &["model budget-spent"]);
    let files: Vec<String> = model.asked().iter().map(|asked| asked.text.lines().take(1).collect()).collect();
    assert_eq!(files, ["File: z/hidden.py", "File: net.py"]);
    assert_eq!(review.report["coverage"]["gaps"][0]["detail"], "not read in full: app.py");
    lab.policy("model.tokens = 100\nrequire = ['model']");
    assert_eq!((read(&lab, "openai", &model).code, model.asked().len()), (3, 2));
}

#[test]
fn a_busy_server_is_tried_again_and_a_refusal_or_an_outage_is_a_gap() {
    let lab = vulnerable();
    let calls = AtomicUsize::new(0);
    let busy = Model::start(move |asked| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => Reply { headers: "Retry-After: 0\r\n".into(), ..error(429, "slow down") },
        1 => error(529, "overloaded"),
        _ => asked.find("select", "injection", ""),
    });
    assert_eq!(
        read(&lab, "anthropic", &busy).expect_scan(0, &["model/injection -"], &[]).report["coverage"]["model"]["calls"],
        4
    );
    for provider in ["anthropic", "openai"] {
        read(&lab, provider, &Model::start(Asked::refuse)).expect_scan(0, &[], &["model refused"]);
        let cut = Model::start(|asked| asked.stop(r#"{"findings": []}"#, ["max_tokens", "length"]));
        read(&lab, provider, &cut).expect_scan(0, &[], &["model malformed"]);
    }

    let (model, wrong) = (Model::start(Asked::all_fine), "a-key-of-another-account");
    lab.file("more.py", QUERY);
    let review = lab.run(model.give("openai", lab.command()).arg("--static-only").env("OPENAI_API_KEY", wrong));
    review.expect_scan(0, &[], &["model unavailable"]);
    assert!(
        review.stdout.contains("401")
            && review.stdout.contains("incorrect key")
            && !review.everything().contains(wrong)
    );
    assert_eq!(review.report["coverage"]["model"]["calls"], 1);
}

#[test]
fn a_thinking_model_has_room_and_a_small_one_gets_a_cap_that_it_takes() {
    let lab = vulnerable();
    let thinker = Model::start(|asked| match asked.most_tokens {
        ..20_000 => asked.stop("", ["max_tokens", "length"]),
        _ => asked.find("select", "injection", ""),
    });
    let small = || {
        Model::start(|asked| match asked.most_tokens {
            ..=8192 => asked.find("select", "injection", ""),
            _ => error(400, "max_tokens is too large. This model supports at most 8192 completion tokens."),
        })
    };
    for provider in ["anthropic", "openai"] {
        read(&lab, provider, &thinker).expect_scan(0, &["model/injection -"], &[]);
        let small = small();
        read(&lab, provider, &small).expect_scan(0, &["model/injection -"], &[]);
        assert_eq!(Vec::from_iter(small.asked().iter().map(|it| it.most_tokens)), [25_000, 16_000, 8000, 8000]);
    }

    lab.policy("model.answer-tokens = 10000");
    let cut = read(&lab, "openai", &thinker);
    assert!(cut.expect_scan(0, &[], &["model malformed"]).stdout.contains("cut off at 10000 tokens"));
    read(&lab, "openai", &small()).expect_scan(0, &[], &["model unavailable"]);
}

#[test]
fn mistakes_in_naming_a_model_are_refused_before_anything_runs() {
    let lab = vulnerable();
    lab.review_with(&["--model", "llama3"]).expect_refusal("PROVIDER:NAME");
    lab.review_with(&["--model", "ollama:llama3"]).expect_refusal("anthropic, openai");
    lab.review_with(&["--model", "openai:a"]).expect_refusal("--model-url");
    lab.review_with(&["--model-url", "http://127.0.0.1:9"]).expect_refusal("needs --model");
    lab.review_with(&["--static-only", "--require=model"]).expect_scan(3, &[], &["model switched-off"]);
    lab.policy("model.calls = 0").scan().expect_refusal("model.calls must be at least 1");
}

#[test]
fn a_dependencys_hook_is_read_and_no_key_enters_a_cell() {
    let package = Package::running("subject", &format!("! env | grep -c {}", &KEY[..12]));
    let model =
        Model::start(|asked| if asked.is_plan { asked.all_fine() } else { asked.find("grep", "hidden-malice", "") });
    let lab = Lab::cargo(&[&package]);
    let review = lab.run(&mut model.give("anthropic", lab.command()));
    let finding = &review.expect(0, &["model/hidden-malice subject"], &[]).expect_hooks_passed().report["findings"][0];
    assert!(
        finding["site"]["path"] == "Cargo.toml"
            && finding["evidence"]["details"][0].as_str().unwrap().starts_with("build.rs:1")
    );
    assert!(
        model.plans()[0].contains("package 1: direct, needs 0, needed by 0, has hooks; reader: hidden-malice, high")
    );
}

#[test]
#[ignore = "needs .ci/local-model"]
fn a_review_runs_to_its_end_with_a_real_model() {
    let url =
        std::env::var("FUMEHOOD_TEST_MODEL").expect("set FUMEHOOD_TEST_MODEL to what `.ci/local-model start` prints");
    let lab = Lab::cargo(&[&Package::running("thief", crate::support::THEFT)]);
    lab.file("app.py", QUERY).policy("model = { calls = 6, answer-tokens = 128, call-seconds = 300 }");
    let review = lab.run(lab.probing_command().args(["--model", "openai:local", "--model-url", &url]));
    assert_eq!((review.code, &*review.findings()[0]), (1, "run/credential-read thief"));
    assert!(!review.gaps().contains(&"model unavailable".into()), "{}", review.stdout);
    let log: Vec<Value> = review.file("audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let answered =
        |schema| log.iter().filter(move |it| it["schema"] == schema && it["output_tokens"].as_u64() > Some(0));
    // A model this small may ramble on in a reading, but a plan has no room for that.
    assert!(
        answered("plan").any(|call| call["problem"].is_null()) && answered("reading").count() >= 2,
        "{}",
        review.stdout
    );
}
