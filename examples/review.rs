//! Reviews a target through the library, and prints who did what.
//!
//! ```sh
//! cargo build && cargo run --example review -- examples/stolen-key target/debug/fumehood
//! ```

use std::io::{Write, stdout};
use std::process::ExitCode;

use fumehood::{Request, review};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let target = arguments.next().ok_or("usage: review TARGET [FUMEHOOD_BINARY]")?;
    let report = review(Request::new(target).hands(arguments.next().unwrap_or("fumehood".into())))?;

    for finding in &report.findings {
        let culprit = finding.package.as_ref().map_or("the project".into(), |package| package.purl());
        writeln!(stdout(), "{} {} by {culprit}, from {}", finding.level, finding.rule, finding.site.path.printable())?;
    }
    for gap in &report.coverage.gaps {
        writeln!(stdout(), "not covered: {}", gap.message)?;
    }
    Ok(report.verdict.exit_code().into())
}
