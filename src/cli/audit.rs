//! `fumehood audit`

use std::path::{Path, PathBuf};

use super::print;
use crate::common::domain::{Error, counted, printable};
use crate::host::attestation::{self, PublicKey};
use crate::host::audit::Access;
use crate::host::fleet;
use crate::host::report::account;
use crate::host::review::SIGNATURE;
use crate::host::review::stored::{
    Fault, WHY_UNBOUND, {self},
};

const DAMAGED: u8 = 1;
const AFTER_HELP: &str = "\
Exit codes:
  0  the log is one chain, and the outputs are those that it names; or, for an unbound folder, it ends where the report says
  1  an entry or an output was changed, removed or cut off; or, with --key, that key has not signed them
  2  there is no log, or it or the key cannot be read

Examples:
  fumehood audit review
  fumehood audit review --quiet --key key.pub";

/// Tell a review's audit log as a readable account, and check that the log and the reports are whole
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output folder of a review, or that of a fleet, whose reviews are all checked
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Also check that the folder is signed with this key, a public one in PEM
    #[arg(long, env = "FUMEHOOD_KEY", hide_env_values = true, allow_hyphen_values = true, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub fn run(Arguments { folder, key }: Arguments, is_quiet: bool) -> Result<u8, Error> {
    let key = key.as_deref().map(PublicKey::load).transpose()?;
    let checked =
        if fleet::is_in(&folder) { check_fleet(&folder, key.as_ref()) } else { check(&folder, key.as_ref(), is_quiet) };
    match checked {
        Ok(conclusion) => {
            print(&(conclusion + "\n"));
            if key.is_none() && folder.join(SIGNATURE).exists() {
                super::tell("The folder has a signature, which only --key checks.");
            }
            Ok(0)
        }
        Err(Fault::Damaged(why)) => {
            print(&format!("DAMAGED: {}.\n", printable(&why)));
            Ok(DAMAGED)
        }
        Err(Fault::Unreadable(error)) => Err(error),
    }
}

/// Prints the account, and returns the lines that end it.
fn check(folder: &Path, key: Option<&PublicKey>, is_quiet: bool) -> Result<String, Fault> {
    let mut log = stored::open_log(folder, Access::Read)?;
    let review = stored::verify(folder, &mut log, |entry| {
        if !is_quiet {
            print(&(account::line(entry) + "\n"));
        }
    })?;
    let chain = format!("{} entries form one chain. Its head is {}", log.count, log.head);
    let conclusion = match &review {
        None => format!("WHOLE: {chain}, which no report vouches for, since the review did not take place."),
        Some(review) if review.is_bound => format!("WHOLE: {chain}, as the report says, and it binds every output."),
        Some(_) => format!("UNBOUND: {chain}, as the report says. The folder is unbound, since {WHY_UNBOUND}."),
    };
    let Some(key) = key else { return Ok(conclusion) };
    let Some(review) = review else { return stored::damaged("there is no report that could be signed") };
    let extent = match attestation::check_review(folder, &review, key)? {
        0 => "the whole log".to_owned(),
        later => format!("the log, apart from {} added since", counted(later, "line")),
    };
    Ok(format!("{conclusion}\nSIGNED: this key has signed the reports and {extent}."))
}

fn check_fleet(folder: &Path, key: Option<&PublicKey>) -> Result<String, Fault> {
    let audited = fleet::audit(folder)?;
    let reviews = counted(audited.fleet.targets.iter().filter(|row| row.review.is_some()).count(), "review");
    let state = if audited.fleet.is_finished { "" } else { " The fleet is unfinished." };
    let conclusion = format!("WHOLE: fleet.json tells truly of {reviews}, and each log binds its outputs.{state}");
    let Some(key) = key else { return Ok(conclusion) };
    attestation::check_fleet(folder, &audited, key)?;
    Ok(format!("{conclusion}\nSIGNED: this key has signed fleet.json and index.html, and through them each review."))
}
