//! `fumehood audit`

use std::path::{Path, PathBuf};

use super::print;
use crate::common::domain::{Error, printable};
use crate::host::audit::Access;
use crate::host::report::account;
use crate::host::review::stored::{
    Fault, WHY_UNBOUND, {self},
};

const DAMAGED: u8 = 1;
const AFTER_HELP: &str = "\
Exit codes:
  0  the log is one chain, and the outputs are those that it names; or, for an unbound folder, it ends where the report says
  1  an entry or an output was changed, removed or cut off
  2  there is no log, or it cannot be read

Examples:
  fumehood audit review
  fumehood audit review --quiet";

/// Tell a review's audit log as a readable account, and check that the log and the reports are whole
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output folder of a review
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments, is_quiet: bool) -> Result<u8, Error> {
    match check(&folder, is_quiet) {
        Ok(conclusion) => {
            print(&(conclusion + "\n"));
            Ok(0)
        }
        Err(Fault::Damaged(why)) => {
            print(&format!("DAMAGED: {}.\n", printable(&why)));
            Ok(DAMAGED)
        }
        Err(Fault::Unreadable(error)) => Err(error),
    }
}

/// Prints the account, and returns the line that ends it.
fn check(folder: &Path, is_quiet: bool) -> Result<String, Fault> {
    let mut log = stored::open_log(folder, Access::Read)?;
    let review = stored::verify(folder, &mut log, |entry| {
        if !is_quiet {
            print(&(account::line(entry) + "\n"));
        }
    })?;
    let chain = format!("{} entries form one chain. Its head is {}", log.count, log.head);
    Ok(match review {
        None => format!("WHOLE: {chain}, which no report vouches for, since the review did not take place."),
        Some(review) if review.is_bound => format!("WHOLE: {chain}, as the report says, and it binds every output."),
        Some(_) => format!("UNBOUND: {chain}, as the report says. The folder is unbound, since {WHY_UNBOUND}."),
    })
}
