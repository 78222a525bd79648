//! AI agents that an outsider can start or instruct.

use serde_json::{Value, json};

use super::{BODY, Cases};

const OPEN: &str = "agent-open-to-outsiders";
const MEETS: &str = "agent-meets-outsiders";

#[test]
fn an_action_is_judged_by_its_own_check_its_tools_and_its_text() {
    let (claude, codex) = ("anthropics/claude-code-action@v1", "openai/codex-action@v1");
    let (gemini, inference) = ("google-github-actions/run-gemini-cli@v0", "actions/ai-inference@v2");
    let by_number = "Sort number ${{ github.event.issue.number }}.";
    let anyone =
        |prompt: &str, tools: &str| json!({ "allowed_non_write_users": "*", "prompt": prompt, "claude_args": tools });
    let listing =
        |tool: &str| json!({ "prompt": BODY, "settings": json!({ "tools": { "core": [tool] } }).to_string() });
    let mut cases = Cases::new();
    for (rules, uses, with) in [
        ("", claude, json!({ "prompt": BODY, "claude_args": "--allowedTools Bash" })),
        ("", claude, json!({ "prompt": BODY, "allowed_non_write_users": "a-friend" })),
        (OPEN, claude, json!({ "allowed_non_write_users": "*" })),
        (OPEN, claude, anyone(by_number, "--allowedTools \"Read,Bash,Edit\"")),
        (OPEN, claude, anyone(BODY, "--allowedTools 'Bash(gh issue comment:*)'")),
        (MEETS, claude, anyone(by_number, "--allowedTools 'Bash(gh issue view:*)' --disallowedTools Bash")),
        ("", codex, json!({ "prompt": BODY })),
        (MEETS, codex, json!({ "prompt": BODY, "allow-users": "*" })),
        (OPEN, codex, json!({ "prompt": BODY, "allow-users": "*", "safety-strategy": "unsafe" })),
        (MEETS, claude, anyone(&format!("Do not edit or write anything. {BODY}"), "--allowedTools 'Bash(./label:*)'")),
        (MEETS, codex, json!({ "prompt": BODY, "allow-users": "*", "sandbox": "read-only" })),
        (OPEN, gemini, json!({ "prompt": by_number })),
        (OPEN, gemini, listing("run_shell_command(gh issue edit)")),
        (MEETS, gemini, listing("run_shell_command(echo)")),
        ("", inference, json!({ "prompt": BODY })),
        (MEETS, "example/fixing-agent@v1", json!({ "task": BODY, "openai-api-key": "${{ secrets.KEY }}" })),
        ("", "example/ssh-agent@v1", json!({ "key": "${{ secrets.KEY }}" })),
        (OPEN, inference, json!({ "prompt": BODY, "enable-github-mcp": true })),
    ] {
        cases.steps(rules, "issues", json!([{ "uses": uses, "with": with }]));
    }
    let steps = json!([{ "uses": codex, "with": { "prompt": BODY, "allow-users": "*" } }]);
    cases.jobs(OPEN, "issues", json!({ "a": { "permissions": { "contents": "write" }, "steps": steps } }));
    let asking = json!({ "id": "ask", "uses": inference, "with": { "prompt": BODY } });
    cases.steps("possible-injection", "issues", json!([asking, { "run": "echo ${{ steps.ask.outputs.response }}" }]));
    cases.check();
}

#[test]
fn a_command_line_is_found_however_it_is_started_and_fed() {
    let mut cases = Cases::new();
    for (rules, script) in [
        (OPEN, "npx -y @anthropic-ai/claude-code@latest -p \"$B\""),
        (OPEN, "echo \"$B\" | timeout 5m gemini --yolo"),
        (OPEN, "bash -c 'cursor-agent -p $B'"),
        ("", "goose -dir db up \"$B\""),
        (OPEN, "answer=$(codex exec --full-auto \"Fix this: ${B}\")"),
        (OPEN, "gh issue view 1 --json body > task.md\ncopilot --allow-all-tools -p \"$(cat task.md)\""),
        ("", "npm install -g @anthropic-ai/claude-code\nclaude --version\necho \"claude read $B\""),
    ] {
        cases.jobs(rules, "issue_comment", json!({ "a": { "env": { "B": BODY }, "steps": [{ "run": script }] } }));
    }
    let saving = json!({ "env": { "B": BODY }, "run": "printf '%s' \"$B\" > /tmp/task.md" });
    cases.steps(OPEN, "issues", json!([saving, { "run": "aider --message-file /tmp/task.md" }]));
    cases.steps(MEETS, "schedule", json!([{ "run": "gh issue list | gemini --yolo" }]));
    cases.steps("", "schedule", json!([{ "run": "gemini --yolo -p 'Tidy the manual.'" }]));
    cases.steps("", "pull_request", json!([{ "run": "gh pr diff | gemini --yolo" }]));
    cases.check();
}

#[test]
fn only_a_guard_that_holds_under_every_trigger_keeps_an_agent_from_outsiders() {
    let agent = json!({ "env": { "B": BODY }, "run": "gemini --yolo -p \"$B\"" });
    let member = "contains(fromJSON('[\"OWNER\", \"MEMBER\"]'), github.event.comment.author_association)";
    let mut cases = Cases::new();
    for (rules, condition) in [
        ("", member.to_owned()),
        ("", format!("!(!{member} || github.event.issue.locked)")),
        ("", "github.event.label.name == 'for-the-agent'".to_owned()),
        (OPEN, format!("github.event_name == 'issues' || {member}")),
        (OPEN, format!("!{member}")),
        (OPEN, "startsWith(github.event.comment.body, '/label')".to_owned()),
        ("agent-open-to-outsiders always-true-condition", format!("${{{{ {member} }}}}\n")),
    ] {
        cases.jobs(rules, json!(["issues", "issue_comment"]), json!({ "a": { "if": condition, "steps": [agent] } }));
    }
    let script = |text: &str| json!({ "uses": "actions/github-script@v7", "with": { "script": text } });
    let check = script("if (!(await github.rest.repos.getCollaboratorPermissionLevel(who))) core.setFailed('no')");
    let behind = |first: Value| json!({ "first": { "steps": [first] }, "a": { "needs": "first", "steps": [agent] } });
    cases.jobs("", "issues", behind(check.clone()));
    cases.jobs(OPEN, "issues", behind(script("github.rest.issues.addLabels(labels)")));
    cases.steps(OPEN, "issues", json!([agent, check]));
    cases.jobs("", "issues", json!({ "a": { "environment": "reviewed", "steps": [agent] } }));
    cases.steps("", json!({ "issues": { "types": ["labeled"] } }), json!([agent]));

    let sorting = json!({ "if": format!("github.event_name == 'issues' || {member}"), "steps": [] });
    let routed = json!({ "needs": "first", "if": "needs.first.outputs.task == 'fix'", "steps": [agent] });
    cases.jobs(MEETS, "issues", json!({ "first": sorting, "a": routed }));
    cases.jobs(OPEN, "issues", json!({ "first": { "steps": [] }, "a": routed }));

    let called = json!({ "on": "workflow_call", "jobs": { "b": { "steps": [agent] } } });
    cases.lab.file(".github/workflows/agent.yml", called.to_string());
    for (rules, condition) in [(OPEN, ""), ("", member)] {
        cases.jobs(
            rules,
            "issue_comment",
            json!({ "a": { "if": condition, "uses": "./.github/workflows/agent.yml" } }),
        );
    }
    cases.check();
}
