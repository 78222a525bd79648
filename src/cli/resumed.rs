//! The audit log of a finished review, for the commands that add to it.

use std::path::{Path, PathBuf};

use crate::audit::Audit;
use crate::domain::{Error, Report, printable};
use crate::report;

/// When it is dropped, the report is given the log's new head.
pub struct Resumed {
    pub audit: Audit,
    reported_in: Option<PathBuf>,
}

impl Resumed {
    pub fn open(folder: &Path, report: Option<&Report>) -> Result<Self, Error> {
        let audit = Audit::resume(folder, report.map(|report| &*report.audit_head));
        let failed =
            |error| Error::Usage(printable(&format!("cannot add to the audit log in {}: {error}", folder.display())));
        Ok(Self { audit: audit.map_err(failed)?, reported_in: report.map(|_| folder.to_owned()) })
    }
}

impl Drop for Resumed {
    fn drop(&mut self) {
        let Some((folder, head)) = self.reported_in.as_ref().zip(self.audit.head().ok()) else { return };
        if let Err(error) = report::move_head(folder, &head) {
            tracing::warn!("cannot note the audit log's new head in the report: {error}");
        }
    }
}
