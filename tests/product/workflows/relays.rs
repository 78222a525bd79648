//! An outsider's text on its way through variables, outputs, a matrix and calls.

use serde_json::{Value, json};

use super::{BODY, Cases, TITLE};

#[test]
fn text_is_followed_through_an_output_in_each_spelling() {
    let scripts = [
        ("relayed-injection", r#"echo "text=$T" >> "$GITHUB_OUTPUT""#),
        ("relayed-injection", r#"short="${T:0:40}"; printf 'text=%s\n' "$short" | tee -a $GITHUB_OUTPUT"#),
        ("relayed-injection", "{\n  echo 'text<<END'\n  echo \"$T\"\n  echo END\n} >> \"${GITHUB_OUTPUT}\""),
        ("relayed-injection", "cat <<END >> $GITHUB_OUTPUT\nother=1\ntext=$T\nEND"),
        ("relayed-injection", r#"echo "::set-output name=text::$T""#),
        ("relayed-injection", r#""text=$env:T" | Out-File -FilePath $env:GITHUB_OUTPUT -Append"#),
        ("relayed-injection", r#"echo "text=$(jq -r .issue.title "$GITHUB_EVENT_PATH")" >> $GITHUB_OUTPUT"#),
        ("relayed-injection", "out=$GITHUB_OUTPUT\necho \"text=$T\" >> \"$out\""),
        (
            "relayed-injection",
            "seen = os.environ['T']\nwith open(os.environ['GITHUB_OUTPUT'], 'a') as out:\n  out.write(f'text={seen}')",
        ),
        ("possible-injection", r#"echo "text=$(echo "$T" | ./tidy)" >> $GITHUB_OUTPUT"#),
        ("possible-injection", r#"echo "text=${T//\"/}" >> $GITHUB_OUTPUT"#),
        ("possible-injection", "[[ $T =~ ^[a-z]+$ ]] || exit 1\necho \"text=$T\" >> $GITHUB_OUTPUT"),
        ("possible-injection", "./write-outputs"),
        ("possible-injection", r#"echo "text=$([ -n "$T" ] && echo true || echo false)" >> $GITHUB_OUTPUT"#),
        ("", "echo \"other=$T\" >> $GITHUB_OUTPUT\necho text=fixed >> $GITHUB_OUTPUT"),
    ];
    let pasting = json!({ "run": "echo ${{ steps.first.outputs.text }}" });
    let mut cases = Cases::new();
    for (rules, script) in scripts {
        cases.steps(rules, "issues", json!([{ "id": "first", "env": { "T": TITLE }, "run": script }, pasting]));
    }
    for (rules, script) in [
        ("relayed-injection", "const text = context.payload.issue.body.trim();\ncore.setOutput('text', text);"),
        ("", "core.setOutput('text', context.payload.issue.body.includes('bug'))"),
        ("relayed-injection", "const { number, title } = context.payload.issue\ncore.setOutput(`text`, title)"),
        ("", "core.setOutput('text', context.payload.issue.number)"),
        ("", "core.setOutput('text', !context.payload.issue.body)"),
    ] {
        let first = json!({ "id": "first", "uses": "actions/github-script@v7", "with": { "script": script } });
        cases.steps(rules, "issues", json!([first, pasting]));
    }
    cases.check();
}

#[test]
fn text_is_followed_through_jobs_and_a_matrix() {
    let source = json!({ "outputs": { "text": TITLE, "number": "${{ github.event.issue.number }}" }, "steps": [] });
    let pasting = |name: &str| json!([{ "run": format!("echo ${{{{ {name} }}}}") }]);
    let mut cases = Cases::new();
    for (rules, name, condition) in [
        ("relayed-injection", "needs.z.outputs.text", ""),
        ("relayed-injection", "needs['Z'].outputs.TEXT || 'none'", "github.repository == 'a/b'"),
        ("possible-injection", "needs.z.outputs.text", "github.event.issue.author_association == 'OWNER'"),
        ("possible-injection", "fromJSON(needs.z.outputs.text).size", ""),
        ("", "needs.z.outputs.number", ""),
        ("", "needs.z.outputs.text == 'x'", ""),
    ] {
        cases.jobs(
            rules,
            "issues",
            json!({ "a": { "needs": "z", "if": condition, "steps": pasting(name) }, "z": source }),
        );
    }
    let matrix = json!({ "include": [{ "job": { "name": "${{ needs.z.outputs.text }}", "os": "linux" } }] });
    for (rules, name) in [("relayed-injection", "matrix.job.name"), ("", "matrix.job.os")] {
        let job = json!({ "needs": ["z"], "strategy": { "matrix": matrix }, "steps": pasting(name) });
        cases.jobs(rules, "issues", json!({ "a": job, "z": source }));
    }
    cases.check();
}

#[test]
fn text_is_followed_into_and_out_of_the_trees_own_workflows_and_actions() {
    let mut cases = Cases::new();
    let action = |steps: Value| {
        let outputs = json!({ "same": { "value": "${{ inputs.text }}" } });
        json!({ "inputs": { "text": {} }, "outputs": outputs, "runs": { "using": "composite", "steps": steps } })
            .to_string()
    };
    let called = |job: Value| json!({ "on": "workflow_call", "jobs": { "b": job } }).to_string();
    cases.lab.file("pastes/action.yaml", action(json!([{ "run": "echo ${{ inputs.text }}" }])));
    cases
        .lab
        .file("quotes/action.yml", action(json!([{ "run": "echo \"$T\"", "env": { "T": "${{ inputs.text }}" } }])));
    let relay = json!({ "steps": [{ "uses": "./pastes", "with": { "text": "${{ inputs.words }}" } }] });
    cases.lab.file(".github/workflows/relay.yml", called(relay));
    let checkout = json!({ "uses": "actions/checkout@v5", "with": { "ref": "${{ inputs.commit }}" } });
    cases.lab.file(".github/workflows/build.yml", called(json!({ "steps": [checkout, { "run": "npm ci" }] })));

    let call =
        |name: &str, with: Value| json!({ "a": { "uses": format!("./.github/workflows/{name}.yml"), "with": with } });
    cases.jobs("relayed-injection", "issues", call("relay", json!({ "words": BODY })));
    cases.jobs("", "issues", call("relay", json!({ "words": "fixed", "other": BODY })));
    let head = json!({ "commit": "${{ github.event.pull_request.head.sha }}" });
    cases.jobs("runs-fork-code", "pull_request_target", call("build", head.clone()));
    cases.jobs("", "pull_request", call("build", head));
    cases.jobs("", "pull_request_target", call("build", json!({ "commit": "main" })));
    let quoting = json!({ "id": "q", "uses": "./quotes/", "with": { "text": TITLE } });
    cases.steps("", "issues", json!([quoting]));
    cases.steps("relayed-injection", "issues", json!([quoting, { "run": "echo ${{ steps.q.outputs.same }}" }]));
    assert!(cases.check().stdout.contains("in pastes/action.yaml"));
}

#[test]
fn what_an_outsider_can_add_to_the_environment_is_an_error() {
    let mut cases = Cases::new();
    for (rules, script) in [
        ("environment-injection", r#"echo "NOTE=$B" >> $GITHUB_ENV"#),
        ("environment-injection", r#"echo "$T" >> "$GITHUB_PATH""#),
        ("environment-injection", "echo 'N<<E' >> $GITHUB_ENV\necho \"$B\" >> $GITHUB_ENV\necho E >> $GITHUB_ENV"),
        ("possible-environment-injection", r#"echo "NOTE=$T" >> $GITHUB_ENV"#),
        ("", "echo \"N<<$R\" >> $GITHUB_ENV\necho \"$B\" >> $GITHUB_ENV\necho \"$R\" >> $GITHUB_ENV"),
        ("", r#"echo "SLUG=$(echo "$B" | tr -cd a-z)" >> $GITHUB_ENV"#),
        ("", "echo \"$B\"\necho \"DAY=$(date +%F)\" >> $GITHUB_ENV"),
    ] {
        cases.steps(rules, "issues", json!([{ "env": { "T": TITLE, "B": BODY }, "run": script }]));
    }
    let storing = json!({ "env": { "B": "${{ github.head_ref }}" }, "run": "echo BRANCH=$B >> $GITHUB_ENV" });
    cases.steps("", "pull_request", json!([storing, { "run": "echo \"$BRANCH\"" }]));
    cases.steps("relayed-injection", "pull_request", json!([storing, { "run": "echo ${{ env.branch }}" }]));

    cases.lab.file(".github/workflows/nightly.yml", "name: Nightly\non: schedule\n");
    let after = |name: &str| json!({ "workflow_run": { "workflows": [name] } });
    let download = json!({ "run": "gh run download \"$RUN\"" });
    let reading = json!({ "run": "echo \"PR=$(<number.txt)\" >> $GITHUB_ENV" });
    let checking = json!({ "run": "n=$(cat number.txt | tr -dc 0-9)\necho \"PR=$n\" >> $GITHUB_ENV" });
    cases.steps("environment-injection", after("Tests"), json!([download, reading]));
    cases.steps("possible-environment-injection", after("Nightly"), json!([download, reading]));
    let checkout = json!({ "uses": "actions/checkout@v5" });
    cases.steps("possible-environment-injection", after("Tests"), json!([checkout, download, reading]));
    cases.steps("", after("Tests"), json!([download, checking]));
    cases.steps("", after("Tests"), json!([reading]));
    for (rules, script) in [
        ("possible-environment-injection", "while read -r line; do echo \"$line\" >> $GITHUB_ENV; done < facts"),
        ("possible-environment-injection", "echo \"$PWD/bin\" >> $GITHUB_PATH"),
        ("", "echo \"$HOME/bin\" >> $GITHUB_PATH"),
        ("", "n=$(cat number)\n[[ $n =~ ^[0-9]+$ ]] || exit 1\necho \"PR=$n\" >> $GITHUB_ENV"),
    ] {
        cases.steps(rules, after("Tests"), json!([download, { "run": script }]));
    }
    cases.check();
}
