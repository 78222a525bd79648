//! Dependencies that the package manager left out, because they are for another system, behind a feature, or peers.
//! Other users of the project get them, so the small ones are read. None of them is run, so all are named.

use std::io::{
    Write, {self},
};
use std::path::Path;
use std::time::Duration;

use super::{DriverContext, TOOLS};
use crate::common::domain::{GapReason, MIB, PackageId, ReportedGap, Step, Untrusted, listed};
use crate::hands::files;
use crate::hands::scan::Fetched;

pub const MAX_DOWNLOADS: usize = 64;
/// The gateway fetches a whole archive before its size is known here, so only a few may turn out too large.
const MAX_OVERSIZED: usize = 8;
/// Larger archives are mostly prebuilt programs or generated bindings, which take long to read.
const MAX_DIRECT_BYTES: u64 = MIB;
const MAX_INDIRECT_BYTES: u64 = MIB / 4;
const MAX_TIME: Duration = Duration::from_secs(20);
/// Two lists of this length fit into a gap's detail.
const MAX_NAMES: usize = 40;

pub struct Uninstalled {
    pub package: PackageId,
    /// The project asks for it itself.
    pub is_direct: bool,
    pub code: Code,
}

/// Where the code of an uninstalled package can be read.
pub enum Code {
    /// In an archive at this address of the gateway.
    Archive(String),
    /// In the target, with which it has been read.
    InTarget,
    /// Nowhere that is known and cheap.
    Unread,
}

/// Takes a download up to a size, and fails after that.
struct Capped {
    bytes: Vec<u8>,
    limit: u64,
}

/// Has the small ones read at the end of the fetch, and names all as a gap. The gateway must be open.
pub fn read_and_name(context: &mut DriverContext, mut all: Vec<Uninstalled>) {
    all.sort_by(|one, other| one.package.cmp(&other.package).then(other.is_direct.cmp(&one.is_direct)));
    all.dedup_by(|one, other| one.package == other.package);
    all.sort_by_key(|one| !one.is_direct);
    // What the package manager asked for in vain is a failed fetch, which the host explains.
    let unserved: Vec<Untrusted> = context.runner.watch.sink.unserved().into_iter().map(Untrusted::new).collect();
    let time_to_keep = context.runner.time_left().saturating_sub(MAX_TIME).max(context.runner.time_left() / 4 * 3);

    let (mut read, mut unread) = (Vec::new(), Vec::new());
    let (mut downloads, mut oversized) = (0, 0);
    for Uninstalled { package, is_direct, code } in all {
        let has_budget =
            downloads < MAX_DOWNLOADS && oversized < MAX_OVERSIZED && context.runner.time_left() > time_to_keep;
        let is_read = match code {
            Code::InTarget => true,
            Code::Archive(url) if has_budget && !unserved.iter().any(|failed| package.is_named_in(failed)) => {
                downloads += 1;
                let place = Path::new(TOOLS).join(format!("uninstalled/{downloads}"));
                let result = download(context, &url, &place, is_direct);
                match &result {
                    Ok(()) => context.dependencies.fetched.push((package.clone(), Fetched::Archive(place))),
                    Err(error) if error.kind() == io::ErrorKind::FileTooLarge => oversized += 1,
                    Err(error) => {
                        let gap = ReportedGap::new(Step::Packages, GapReason::Unavailable, error.to_string());
                        context.log.gap(gap.of(Some(package.clone())));
                    }
                }
                result.is_ok()
            }
            Code::Archive(_) | Code::Unread => false,
        };
        if is_read { &mut read } else { &mut unread }.push(package.to_string());
    }

    let mut lines = Vec::new();
    for (heading, names) in [("read but not run", read), ("neither read nor run", unread)] {
        if !names.is_empty() {
            lines.push(format!("{heading}: {}", listed(&names, MAX_NAMES)));
        }
    }
    if !lines.is_empty() {
        context.log.gap(ReportedGap::new(Step::Packages, GapReason::Optional, lines.join("\n")));
    }
}

fn download(context: &DriverContext, url: &str, place: &Path, is_direct: bool) -> io::Result<()> {
    let limit = if is_direct { MAX_DIRECT_BYTES } else { MAX_INDIRECT_BYTES };
    let mut archive = Capped { bytes: Vec::new(), limit };
    context.runner.download(url, &mut archive)?;
    files::write(place, archive.bytes, 0o644)
}

impl Write for Capped {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        if (self.bytes.len() + chunk.len()) as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(chunk)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
