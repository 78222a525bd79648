//! Signs the folder of a review or of a fleet, and checks such a signature. No review ever has the key.

mod bundle;
mod keys;
mod statement;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use keys::{PrivateKey, PublicKey};

use self::statement::{Files, Statement};
use crate::common::domain::{Error, inert_json, printable};
use crate::common::store;
use crate::host::audit::Access;
use crate::host::fleet;
use crate::host::report::stored;
use crate::host::review::stored::{self as reviews, Fault, StoredReview, WHY_UNBOUND};
use crate::host::review::{OUTPUTS, SIGNATURE, unwritable};

/// Signs only a folder that passes its audit. Returns the bundle's path, and the statement's type.
pub fn sign(folder: &Path, key: &PrivateKey) -> Result<(PathBuf, &'static str), Error> {
    let refused = |why: &str| Error::usage(printable(&format!("cannot sign {}: {why}", folder.display())));
    let faulty = |fault: Fault| fault.into_error(folder);
    let (statement, kind) = if fleet::is_in(folder) {
        let audited = fleet::audit(folder).map_err(faulty)?;
        if !audited.fleet.is_finished {
            return Err(refused("the fleet is unfinished; run its command again first"));
        }
        (Statement::of_fleet(&audited.fleet, &audited.files), statement::FLEET)
    } else {
        // While the log is open, nothing is published or approved, so the files are those that were checked.
        let (review, _log) = StoredReview::open(folder, Access::Read)?;
        if !review.is_bound {
            return Err(refused(&format!("it is unbound, since {WHY_UNBOUND}; review again")));
        }
        (Statement::of_review(&review, &outputs(folder).map_err(faulty)?), statement::REVIEW)
    };
    let statement = inert_json(&serde_json::to_string(&statement).expect("a statement has only string keys"));
    let path = folder.join(SIGNATURE);
    store::write(&path, bundle::seal(statement.as_bytes(), key)?.as_bytes())
        .map_err(|error| unwritable(folder, error))?;
    Ok((path, kind))
}

/// Holds a review that has passed its audit against its signature. Returns how many entries the log has gained since.
pub fn check_review(folder: &Path, review: &StoredReview, key: &PublicKey) -> Result<usize, Fault> {
    let statement = signed_statement(folder, key, statement::REVIEW)?;
    let Some(later) = review.entries_after(statement.audit_head()) else {
        return reviews::damaged("the signature is for a log that this one does not continue");
    };
    let mut files = outputs(folder)?;
    // Publishing and approving move the head that report.json quotes, and change nothing else in it.
    for (_, bytes) in files.iter_mut().filter(|(name, _)| *name == stored::FILE) {
        *bytes = stored::with_head(bytes, statement.audit_head()).into_bytes();
    }
    require_signed(&statement, &files).map(|()| later)
}

pub fn check_fleet(folder: &Path, audited: &fleet::Audited, key: &PublicKey) -> Result<(), Fault> {
    require_signed(&signed_statement(folder, key, statement::FLEET)?, &audited.files)
}

fn signed_statement(folder: &Path, key: &PublicKey, kind: &str) -> Result<Statement, Fault> {
    let bytes = match stored::read(&folder.join(SIGNATURE)) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return reviews::damaged(format!("it is not signed, since there is no {SIGNATURE}"));
        }
        Err(error) => return reviews::damaged(format!("{SIGNATURE} cannot be read: {error}")),
    };
    let statement = bundle::open(&bytes, key).or_else(|why| reviews::damaged(format!("{SIGNATURE} fails: {why}")))?;
    Statement::parse(&statement, kind).map_or_else(|| reviews::damaged(format!("what is signed is no {kind}")), Ok)
}

fn require_signed(statement: &Statement, files: &Files) -> Result<(), Fault> {
    match files.iter().find(|(name, bytes)| !statement.covers(name, bytes)) {
        Some((name, _)) => reviews::damaged(format!("{name} is not the file that was signed")),
        None => Ok(()),
    }
}

fn outputs(folder: &Path) -> Result<Files, Fault> {
    OUTPUTS.iter().map(|output| Ok((output.name, reviews::read_output(folder, output.name)?))).collect()
}
