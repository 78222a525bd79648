//! The overview in a browser.

use std::process::Command;

use serde_json::json;

use super::{record, scan, vendor};
use crate::support::tools::succeed;
use crate::support::{Lab, write};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>";

/// Only the first targets are there to be reviewed. The others, which are not, cost no cell.
#[test]
#[ignore = "needs Chromium, and Node with playwright-core"]
fn the_page_of_two_thousand_targets_works_in_a_browser_and_shows_markup_as_text() {
    let lab = Lab::new();
    let names = Vec::from_iter((0..2000).map(|at| format!("vendor-{at}{}", if at == 1 { MARKUP } else { "" })));
    for (at, name) in names.iter().enumerate().take(40) {
        vendor(&lab, name, at % 10 == 1);
        let own = (0..250).map(|number| format!("own-{at}-{number}==1.0\n"));
        let shared = (at % 2 == 0).then(|| "common==1.0\n".to_owned());
        write(&lab.path(name).join("requirements.txt"), String::from_iter(own.chain(shared)));
    }
    write(&lab.path("list.txt"), names.join("\n"));
    scan(&lab, "out", &[]);
    vendor(&lab, "vendor-2", true);
    scan(&lab, "out", &["--previous=out"]);
    assert_eq!(record(&lab, "out")["shared_findings"][0]["targets"], json!([1, 2, 11, 21, 31]));

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/fleet/browser.cjs");
    succeed(Command::new("node").arg(script).arg(lab.path("out/index.html")).arg(MARKUP));
}
