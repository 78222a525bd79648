//! The smallest project that depends on one package, so that it is installed the way its users get it.

use super::{SourceRepository, github};
use crate::common::domain::{PackageId, Survey, TreePath, Unit};
use crate::common::ecosystem::Document;
use crate::hands::formats::ReadFile;

/// The one unit of a package target. It stands at the package's own manifest, which is among `files`.
pub fn survey(package: &PackageId, files: &[String], read: ReadFile) -> Survey {
    if package.is_action()
        && let Some(unit) = github::unit(files.iter().map(String::as_str), read)
    {
        return Survey { units: vec![unit], ..Survey::default() };
    }
    let path =
        SourceRepository::manifest(package.ecosystem, files).or(files.first().map(String::as_str)).unwrap_or_default();
    let site = read(path).unwrap_or_else(|_| Document { path: path.into(), text: String::new() }).site_at(0);
    let unit = Unit { ecosystem: package.ecosystem, folder: TreePath::default(), site, covers: Vec::new() };
    Survey { units: vec![unit], ..Survey::default() }
}
