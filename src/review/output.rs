//! The output folder.

use std::io;
use std::path::{Path, PathBuf};

use crate::audit::{self, Audit};
use crate::domain::{Error, Report};
use crate::report::{self, Format};
use crate::store;

/// `report.json` comes last, so a folder that has it has all.
const REPORTS: [(&str, Format); 4] = [
    ("report.sarif", Format::Sarif),
    (PAGE, Format::Html),
    ("sbom.cdx.json", Format::Cyclonedx),
    (report::FILE, Format::Json),
];
pub const PAGE: &str = "report.html";

/// A new folder's name, outside the target.
pub fn default_out(target: &str) -> PathBuf {
    let name = format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u16>());
    let is_outside =
        |folder: &PathBuf| Path::new(target).canonicalize().map_or(true, |target| !folder.starts_with(target));
    match store::xdg_folder("XDG_STATE_HOME", ".local/state").filter(is_outside) {
        Some(state) => state.join("reviews").join(name),
        None => std::env::temp_dir().join(format!("fumehood-{name}")),
    }
}

/// Removes what an earlier review left in the folder, and nothing else.
pub fn clear(out: &Path) -> Result<(), Error> {
    let remove = |name: &str| match std::fs::remove_file(out.join(name)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(out, &error)),
        _ => Ok(()),
    };
    REPORTS.iter().map(|(name, _)| *name).chain([audit::FILE]).try_for_each(remove)
}

pub fn open(out: &Path) -> Result<Audit, Error> {
    std::fs::create_dir_all(out).and_then(|()| Audit::create(out)).map_err(|error| unwritable(out, &error))
}

/// Writes all the reports, or none.
pub fn write(out: &Path, report: &Report) -> Result<(), Error> {
    let write = |(name, format): (&str, Format)| store::write(&out.join(name), report.render(format).as_bytes());
    REPORTS.into_iter().try_for_each(write).map_err(|error| {
        REPORTS.iter().for_each(|(name, _)| drop(std::fs::remove_file(out.join(name))));
        unwritable(out, &error)
    })
}

pub fn unwritable(out: &Path, error: &io::Error) -> Error {
    Error::Setup(format!("cannot write to the output folder {}: {error}; name another with --out", out.display()))
}
