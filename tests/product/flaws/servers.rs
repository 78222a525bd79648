//! Requests to the application's own server.

use serde_json::json;

use super::placed;
use crate::support::change::npm_package;
use crate::support::{BINARY, Lab};

pub fn node_server(handler: &str) -> Lab {
    let lab = Lab::npm(&[], json!({ "scripts": { "start": "node server.js" } }));
    let start = "const { execSync } = require('child_process'); require('http').createServer((req, res) => {";
    let url = "const url = new URL(req.url, 'http://a.test'), field = (name) => url.searchParams.get(name)";
    lab.file("server.js", format!("{start}\n{url}\n{handler}\nres.end()\n}}).listen(process.env.PORT)\n"));
    lab
}

/// Each failed command ends the server.
const PING: &str = "if (url.pathname === '/ping' && Number(field('count')) > 0)
  execSync('absent ' + field('host'))";

#[test]
#[ignore = "needs Node"]
fn a_proof_replaces_what_was_read_though_each_request_ends_the_server() {
    let lab = node_server(PING);
    assert_eq!(placed(&lab.review()), ["vuln/command-injection server.js:4"]);
    let review = lab.probe();
    assert_eq!((review.code, placed(&review)), (1, vec!["proved/command-injection server.js:4".into()]));
    assert!(review.stdout.contains("| GET /ping?count=1&host=1%60MARKER%60"), "{}", review.stdout);
    assert!(review.file("report.sarif").contains("codeFlows"));
}

#[test]
#[ignore = "needs Node"]
fn a_flaw_that_the_base_has_too_fails_no_change() {
    let lab = node_server("try { execSync('echo ' + field('text')) } catch {}").based();
    lab.file("index.js", "exports.added = 1");
    let review = lab.probe_change();
    assert_eq!((review.code, &review.report["findings"][0]["baseline"]), (0, &json!("unchanged")), "{}", review.stdout);
    assert_eq!(placed(&review), ["proved/command-injection server.js:3"]);
}

#[test]
#[ignore = "needs Node"]
fn a_server_that_refuses_private_addresses_or_serves_the_root_has_no_proof() {
    let review = node_server(
        "try {
  const { hostname } = new URL(field('feed'))
  require('dns').lookup(hostname, (_, address) => /^(10|127)[.]/.test(address) || fetch(field('feed')).catch(() => {}))
} catch {}
require('fs').readFile('/' + field('name'), () => {})",
    )
    .probe();
    assert!(review.stdout.contains("attempts to prove"), "{}", review.stdout);
    assert!(review.code == 0 && !review.stdout.contains("proved/"), "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn a_server_that_does_not_start_is_a_gap_and_what_was_read_stays() {
    let lab = Lab::npm(&[], json!({ "scripts": { "start": "node server.js" } }));
    lab.file("server.js", "if (process.env.DATABASE) app.get('/sum', (req, res) => eval(req.query.terms)).listen(80)");
    let review = lab.probe();
    assert!(review.expect(0, &["vuln/code-injection -"], &["probes no-server"]).stdout.contains("did not start"));
}

#[test]
#[ignore = "needs Node"]
fn a_server_without_routes_that_does_not_start_is_a_gap_too() {
    let lab = Lab::npm(&[], json!({ "scripts": { "start": "node server.js" } }));
    lab.file(
        "server.js",
        "if (process.env.DATABASE) require('http').createServer((req, res) => res.end(req.url)).listen(80)",
    );
    lab.probe().expect(0, &[], &["probes no-server"]);
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn a_server_that_knows_none_of_the_routes_is_passed_over() {
    let lab = Lab::new();
    lab.file("package.json", r#"{ "name": "app", "main": "none.js", "dependencies": { "express": "5" } }"#)
        .file("server.js", "require('http').createServer((req, res) => res.writeHead(404).end()).listen(3000)")
        .file("api.js", "require('express')().get('/sum', (req, res) => res.json(eval(req.query.terms))).listen(3001)");
    assert_eq!(with_public_registries(&lab), ["proved/code-injection api.js:1"]);
}

#[test]
#[ignore = "needs Node"]
fn a_start_script_that_sets_nodes_options_hides_no_proof() {
    let lab = node_server("try { eval(field('terms')) } catch {}");
    let start = "NODE_OPTIONS='--enable-source-maps --no-warnings' node server.js";
    lab.file("package.json", json!({ "name": "app", "scripts": { "start": start } }).to_string());
    assert_eq!(placed(&lab.probe()), ["proved/code-injection server.js:3"]);
}

#[test]
#[ignore = "needs Node"]
fn a_server_that_keeps_to_the_projects_parent_has_no_proof() {
    let review = node_server(
        "const path = require('path'), root = path.resolve(__dirname, '..'), file = path.resolve(root, `${field('name')}`)
if (file.startsWith(root + path.sep)) require('fs').readFile(file, () => {})",
    )
    .probe();
    assert!(review.expect(0, &[], &[]).stdout.contains("attempts to prove"), "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn a_proof_in_an_example_fails_no_library() {
    let lab = Lab::npm(&[], json!({ "scripts": { "start": "node examples/demo.js" } }));
    lab.file(
        "index.js",
        "exports.serve = (use) => require('http').createServer((req, res) => { use(req.url); res.end() })",
    )
    .file(
        "examples/demo.js",
        "require('..').serve((path) => require('fs').readFile(__dirname + path, () => {})).listen(3000)",
    );
    let review = lab.probe();
    assert_eq!((review.code, placed(&review)), (0, vec!["code/outside-shipped-code examples/demo.js:1".into()]));
}

#[test]
#[ignore = "needs Node"]
fn a_flaw_that_lies_wholly_in_a_dependency_is_blamed_on_it() {
    let code = "exports.later = (query) => setImmediate(() => { try { eval(query) } catch {} })";
    let terms = npm_package("terms", &[("index.js", code)]);
    let lab = node_server("require('terms').later(field('terms'))");
    lab.registry.publish_npm(&terms);
    lab.file("package.json", json!({ "name": "app", "dependencies": { "terms": "1.0.0" } }).to_string());
    lab.probe().expect(1, &["proved/code-injection terms"], &[]);
}

#[test]
#[ignore = "needs Node"]
fn what_a_request_makes_the_base_send_too_fails_no_change() {
    let lab = node_server(
        "fetch('https://forge.company.test/', { headers: { authorization: process.env.GITHUB_TOKEN } }).catch(() => {})",
    )
    .based();
    lab.file("index.js", "exports.added = 1");
    let review = lab.probe_change();
    let finding = &review.report["findings"][0];
    assert_eq!((&finding["rule"], &finding["baseline"]), (&json!("run/credential-sent"), &json!("unchanged")));
    assert_eq!(review.code, 0);
}

#[test]
#[ignore = "needs Go"]
fn a_go_server_is_proved_at_the_line_that_was_read() {
    let lab = Lab::new();
    lab.file("go.mod", "module app.test/app\n\ngo 1.19\n").file(
        "main.go",
        r#"package main
import ("net/http"; "os/exec")
func main() {
	http.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		exec.Command("sh", "-c", "echo "+r.FormValue("text")).Run()
	})
	http.ListenAndServe(":8080", nil)
}
"#,
    );
    assert_eq!(placed(&lab.probe()), ["proved/command-injection main.go:5"]);
}

/// The vulnerabilities of a project whose frameworks come from the real registries.
fn with_public_registries(lab: &Lab) -> Vec<String> {
    let network =
        std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy") || name.starts_with("SSL_CERT"));
    let mut found =
        placed(&lab.run(lab.bare_command(BINARY).envs(network).args(["review", "project", "--out", "out"])));
    found.retain(|line| line.starts_with("proved/") || line.starts_with("vuln/"));
    found
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn express_routes_are_found_under_their_prefix() {
    let lab = Lab::new();
    lab.file("package.json", r#"{ "name": "app", "main": "none.js", "dependencies": { "express": "5", "ejs": "3" } }"#).file(
        "app.js",
        "const express = require('express')\nexpress().use(express.json()).use('/api', require('./routes')).listen(3000)\n",
    );
    lab.file(
        "routes.js",
        "const router = (module.exports = require('express').Router())
router.get('/files/:name', (req, res) => res.sendFile(require('path').join(__dirname, 'files', req.params.name)))
router.post('/greet', (req, res) => res.send(require('ejs').render('Hello ' + req.body.name)))
router.get('/pages/:name', (req, res) => res.sendFile(req.params.name, { root: __dirname }))
",
    );
    assert_eq!(
        with_public_registries(&lab),
        ["proved/path-traversal routes.js:2", "proved/template-injection routes.js:3"]
    );
}

#[test]
#[ignore = "needs Python and its registry"]
fn flask_and_fastapi_are_started_without_a_script() {
    let flask = Lab::new();
    flask.file("requirements.txt", "flask\n").file(
        "app.py",
        "import pickle, urllib.request
from flask import Flask, render_template_string, request
app = Flask(__name__)
@app.get('/greet/<name>')
def greet(name):
    return render_template_string('Hello ' + request.args['title']) + name
@app.post('/cart')
def cart():
    return str(pickle.loads(request.data))
@app.get('/feed')
def feed():
    return urllib.request.urlopen(request.args['url']).read()
",
    );
    assert_eq!(
        with_public_registries(&flask),
        [
            "proved/request-forgery app.py:12",
            "proved/template-injection app.py:6",
            "proved/unsafe-deserialisation app.py:9"
        ]
    );
    let fastapi = Lab::new();
    fastapi.file("requirements.txt", "fastapi\nuvicorn\n").file(
        "main.py",
        "import os\nfrom fastapi import FastAPI\napp = FastAPI()\n@app.get('/id')\ndef user(name: str):\n    return os.system('id ' + name)\n",
    );
    assert_eq!(with_public_registries(&fastapi), ["proved/command-injection main.py:6"]);
}
