//! Puts the shards of a fleet together.

use std::path::{Path, PathBuf};

use super::audit::audit;
use super::changes::Previous;
use super::folder::{self, FleetFolder, review_folder};
use super::record::Fleet;
use super::row::Row;
use super::shard::Shard;
use crate::common::domain::{Error, listed, printable};
use crate::common::store;
use crate::host::report::stored;
use crate::host::review::{review_files, unwritable};

const NAMED: usize = 20;

/// Writes nothing unless every shard is there once, is finished and passes its audit. The shards stay as they are.
pub fn merge(folders: &[PathBuf], out: &Path, previous: Option<&Previous>) -> Result<Fleet, Error> {
    let real_out = out.canonicalize().ok();
    if let Some(folder) = folders.iter().find(|folder| real_out.is_some() && folder.canonicalize().ok() == real_out) {
        return Err(refusal(format!("{} is a shard and the output folder; name another with --out", folder.display())));
    }
    let (mut shards, mut problems) = (Vec::new(), Vec::new());
    for folder in folders {
        match audit(folder).map_err(|fault| fault.into_error(folder)) {
            Ok(audited) => shards.push((folder.as_path(), audited.fleet)),
            Err(error) => problems.push(error.to_string()),
        }
    }
    problems.extend(misfits(&shards));
    let Some((_, first)) = shards.first().filter(|_| problems.is_empty()) else {
        return Err(refusal(problems.join("; ")));
    };

    let mut fleet = Fleet { shard: None, targets: Vec::new(), ..first.clone() };
    let target = FleetFolder::open(out, &format!("merge {:x}", rand::random::<u128>()))?;
    for (source, shard) in shards {
        for row in &shard.targets {
            copy_review(source, out, row).map_err(|error| unwritable(out, error))?;
        }
        fleet.started = fleet.started.min(shard.started);
        fleet.targets.extend(shard.targets);
    }
    fleet.targets.sort_by_key(|row| row.position);
    if let Some(previous) = previous {
        let entries = Vec::from_iter(fleet.targets.iter().map(Row::entry));
        previous.mark(&mut fleet, &entries);
    } else if fleet.targets.iter().any(|row| row.change.is_none()) {
        // Only some of the shards were compared, and the others would seem to have nothing new.
        fleet.previous = None;
        fleet.targets.iter_mut().for_each(|row| row.change = None);
    }
    target.close(&fleet).map(|()| fleet)
}

/// Why these are not all the shards of one fleet.
fn misfits(shards: &[(&Path, Fleet)]) -> Vec<String> {
    let Some((first_folder, first)) = shards.first() else { return Vec::new() };
    let count = first.shard.map_or(1, |shard| shard.count);
    let mut problems = Vec::new();
    let mut folders_of = vec![Vec::new(); count.into()];
    for (folder, fleet) in shards {
        let (name, other) = (folder.display(), first_folder.display());
        let problem = match fleet.shard {
            None => format!("{name} is a whole fleet and no shard"),
            Some(_) if fleet.list_sha256 != first.list_sha256 => format!("{name} is of another list than {other}"),
            Some(shard) if shard.count != count || shard.index >= count => {
                format!("{name} is shard {shard}, and {other} is one of {count}")
            }
            Some(shard) => {
                folders_of[usize::from(shard.index)].push(name.to_string());
                if !fleet.is_finished {
                    format!("shard {shard} in {name} is unfinished, so run its command again")
                } else if fleet.policy_sha256 != first.policy_sha256 {
                    format!("{name} was reviewed under another policy than {other}")
                } else if fleet.standard_sha256 != first.standard_sha256 {
                    format!("{name} was reviewed with other options or another fumehood than {other}")
                } else if !folder::is_same_run(&fleet.started, &first.started) {
                    format!(
                        "{name} and {other} started over {} days apart, so one is left from another run",
                        folder::MAX_DAYS
                    )
                } else {
                    continue;
                }
            }
        };
        problems.push(problem);
    }
    let mut missing = Vec::new();
    for (index, folders) in (0..).zip(folders_of).filter(|_| first.shard.is_some()) {
        let shard = Shard { index, count };
        match folders.len() {
            0 => missing.push(shard.to_string()),
            1 => {}
            _ => problems.push(format!("shard {shard} is doubled, in {}", listed(&folders, NAMED))),
        }
    }
    match missing.len() {
        0 => {}
        1 => problems.push(format!("shard {} is missing", missing[0])),
        _ => problems.push(format!("shards {} are missing", listed(&missing, NAMED))),
    }
    problems
}

/// A target that could not be reviewed may still have a log. No link is followed, since a shard may come from another
/// machine.
fn copy_review(source: &Path, out: &Path, row: &Row) -> std::io::Result<()> {
    let folder = review_folder(&row.entry());
    for name in review_files().rev() {
        let bytes = match stored::read_up_to(&source.join(&folder).join(name), folder::MAX_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            other => other?,
        };
        std::fs::create_dir_all(out.join(&folder))?;
        store::write(&out.join(&folder).join(name), &bytes)?;
    }
    Ok(())
}

fn refusal(why: String) -> Error {
    Error::usage(printable(&format!("cannot merge: {why}")))
}
