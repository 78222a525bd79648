//! Finds the line that a proof is about, among the calls that led to its marker.

use std::path::{Path, PathBuf};

use crate::common::domain::{Owner, Site, path_to_text};
use crate::common::ecosystem::{Document, places};
use crate::common::wire::PROJECT;
use crate::hands::drive::DriverContext;
use crate::hands::drive::loader::Subject;
use crate::hands::files;

/// The folders in which a Python project keeps what it installs.
const SOURCE_FOLDERS: [&str; 3] = ["", "src/", "lib/"];

/// Whether a file or a folder is the project's own, and none that was installed into it.
pub fn is_in_project(path: &Path) -> bool {
    path.strip_prefix(PROJECT).is_ok_and(|inside| !places::is_carried(&format!("{}/", path_to_text(inside))))
}

/// The first of these frames, each a file, a colon and a line, that is in the subject's own code. No subject means the
/// project.
pub fn own_line(context: &DriverContext, subject: Option<&Subject>, frames: &[String]) -> Option<(Owner, Site)> {
    frames.iter().find_map(|frame| {
        let (file, line) = frame.rsplit_once(':')?;
        let file = Path::new(file).canonicalize().ok()?;
        let (owner, path) = own_path(context, subject, &file)?;
        let document = Document { path, text: files::text(&file).ok()? };
        let (start, _) = document.lines().nth(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((owner, document.site_at(start)))
    })
}

fn own_path(context: &DriverContext, subject: Option<&Subject>, file: &Path) -> Option<(Owner, String)> {
    let in_project = |file: &Path| Some((Owner::Project, path_to_text(file.strip_prefix(PROJECT).ok()?)));
    let is_projects = subject.is_none_or(|subject| subject.owner == Owner::Project || is_in_project(&subject.folder));
    if is_projects && is_in_project(file) {
        return in_project(file);
    }
    let (subject, text) = (subject?, path_to_text(file));
    let path = match text.split_once("/site-packages/") {
        Some((_, installed)) => {
            let module = installed.trim_end_matches(".py").replace('/', ".") + ".";
            subject.entries.iter().find(|entry| module.starts_with(&format!("{entry}.")))?;
            installed.to_owned()
        }
        None => {
            Some(path_to_text(file.strip_prefix(&subject.folder).ok()?)).filter(|it| !it.contains("node_modules/"))?
        }
    };
    if !is_projects {
        return Some((subject.owner.clone(), path));
    }
    let source = |folder: &&str| context.workspace.path(&format!("{folder}{path}")).canonicalize().ok();
    let source: PathBuf = SOURCE_FOLDERS.iter().find_map(source)?;
    in_project(&source)
}
