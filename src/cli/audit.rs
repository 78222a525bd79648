//! `fumehood audit`

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::print;
use crate::audit::Reader;
use crate::domain::{Error, Report, printable};
use crate::report::{self, account};

const DAMAGED: u8 = 1;
const AFTER_HELP: &str = "\
Exit codes:
  0  the log is one chain, and ends where the report says
  1  an entry was changed, removed or cut off
  2  there is no log, or it cannot be read

Examples:
  fumehood audit review
  fumehood audit review --quiet";

/// Tell a review's audit log as a readable account, and check that it is whole
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output folder of a review
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments, is_quiet: bool) -> Result<u8, Error> {
    let unreadable = |error: io::Error| {
        Error::Usage(printable(&format!("cannot read the audit log in {}: {error}", folder.display())))
    };
    let has_report = folder.join(report::FILE).symlink_metadata().is_ok();
    let mut reader = match Reader::open(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound && has_report => return Ok(damaged("the report has no log")),
        other => other.map_err(unreadable)?,
    };
    let report = has_report.then(|| Report::load(&folder)).transpose()?;
    let (mut ending, mut vouched) = (Value::Null, None);
    loop {
        let entry = match reader.next_entry() {
            Ok(Some(entry)) => entry,
            Ok(None) => break,
            Err(error) if error.kind() == ErrorKind::InvalidData => return Ok(damaged(&error.to_string())),
            Err(error) => return Err(unreadable(error)),
        };
        if !is_quiet {
            print(&(account::line(&entry) + "\n"));
        }
        vouched = report.as_ref().filter(|it| it.audit_head == reader.head).map(|_| reader.count).or(vouched);
        if entry["kind"] == "verdict" || entry["kind"] == "failure" {
            ending = entry;
        }
    }
    let flaw = match (&report, vouched) {
        (None, _) if ending["kind"] == "failure" => None,
        (None, _) if ending.is_null() => {
            Some("it is cut off before the review's end, or the review is still running".into())
        }
        (None, _) => Some("there is no report.json, which says where the log must end".into()),
        (_, None) => {
            Some("it does not end where the report says, so its last entry was changed or entries were removed".into())
        }
        (_, Some(last)) if last < reader.count => Some(format!("the report knows of no entry after line {last}")),
        (Some(report), _) => {
            (!agrees(report, &ending)).then(|| "the report's verdict, findings or gaps are not those of the log".into())
        }
    };
    Ok(flaw.as_deref().map_or_else(|| whole(&reader, has_report), damaged))
}

fn agrees(report: &Report, verdict: &Value) -> bool {
    json!([report.verdict, report.findings.len(), report.coverage.gaps.len()])
        == json!([verdict["verdict"], verdict["findings"], verdict["gaps"]])
}

fn whole(reader: &Reader, has_report: bool) -> u8 {
    let end = if has_report {
        "as the report says"
    } else {
        "which no report vouches for, since the review did not take place"
    };
    print(&format!("WHOLE: {} entries form one chain. Its head is {}, {end}.\n", reader.count, reader.head));
    0
}

fn damaged(why: &str) -> u8 {
    print(&format!("DAMAGED: {why}.\n"));
    DAMAGED
}
