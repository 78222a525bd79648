//! An application's `start`, `dev` and `serve` scripts.

use serde_json::json;

use super::{left_out, seen};
use crate::probes::JS;
use crate::support::Lab;

const LISTEN: &str = "require('http').createServer().listen(3000, '127.0.0.1');";

#[test]
#[ignore = "needs Node"]
fn each_way_to_start_an_application_is_taken() {
    let dev = Lab::npm(&[], json!({ "scripts": { "start": "npm run dev", "dev": "node app.js" } }));
    dev.file("app.js", format!("{JS}{LISTEN} setTimeout(send, 500)"));
    let implied = Lab::npm(&[], json!({}));
    implied.file("server.js", format!("{JS}{LISTEN} send()"));
    let member = Lab::npm(&[], json!({ "workspaces": ["web"] }));
    member
        .file("web/package.json", json!({ "name": "web", "scripts": { "serve": "node app.js" } }).to_string())
        .file("web/app.js", format!("{JS}send()"));
    for lab in [dev, implied, member] {
        let review = lab.probe();
        assert_eq!(seen(&review), ["run/credential-sent - start unit"], "{}", review.stdout);
        assert!(review.stdout.contains("1 start script"), "{}", review.stdout);
    }
}

#[test]
#[ignore = "needs Node"]
fn an_honest_server_is_ended_without_an_error_or_a_gap() {
    let scripts =
        json!({ "prestart": "mkdir -p dist", "start": "npx absent-tool; node app.js", "dev": "node busy.js" });
    let lab = Lab::npm(&[], json!({ "scripts": scripts }));
    let work = "read('en v'); read('aw s/credentials'); read('con fig/gh/hosts.yml');
        const fs = require('fs'); fs.writeFileSync('dist/a.js', '');
        fs.mkdirSync(at('cache/app'), { recursive: true }); fs.writeFileSync(at('cache/app/a'), '');";
    lab.file("app.js", format!("{JS}{work}{LISTEN}")).file("busy.js", "for (;;);");
    let review = lab.probe();
    assert_eq!((review.code, review.gaps()), (0, vec![]), "{}", review.stdout);
    assert!(review.stdout.contains("2 start scripts"), "{}", review.stdout);
    assert_eq!(seen(&review), ["run/settings-read-in-probe - start unit"]);
}

#[test]
#[ignore = "needs Node"]
fn a_start_script_whose_program_is_missing_is_named() {
    let review = Lab::npm(&[], json!({ "scripts": { "serve": "absent-tool" } })).probe();
    assert_eq!((review.code, left_out(&review, "never-started")), (0, "start: serve".into()), "{}", review.stdout);
}
