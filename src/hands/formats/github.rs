//! Workflows and `action.yml`, as manifests whose `uses:` are dependencies.

use std::collections::HashMap;

use super::lock::Entry;
use super::manifest::{self, Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Node, Packing, ProjectFormats, ReadFile, Unparsed};
use crate::common::domain::{Ecosystem, PackageId, TreePath, Unit};
use crate::common::ecosystem::Document;
use crate::common::ecosystem::github::{is_action_file, is_workflow_file};
use crate::common::ecosystem::places::{is_carried, is_incidental};

pub struct GithubFormats;

/// A job's or a composite Action's steps in their order, with those of each `parallel` group in the group's place.
pub fn steps(job: &Node) -> Vec<&Node> {
    fn add<'a>(list: &'a Node, all: &mut Vec<&'a Node>) {
        for step in list.items() {
            all.push(step);
            add(&step["parallel"], all);
        }
    }
    let mut all = Vec::new();
    add(&job["steps"], &mut all);
    all
}

/// Each `uses:` of a workflow or of an Action.
pub fn uses(top: &Node) -> Vec<&Node> {
    let jobs = top["jobs"].children().chain([&top["runs"]]);
    let users = jobs.flat_map(|job| [job].into_iter().chain(steps(job)));
    users.map(|user| &user["uses"]).filter(|uses| !uses.is_null()).collect()
}

/// Whether a file describes an Action of the target's that is no fixture.
pub fn is_own_action(path: &str) -> bool {
    // A local Action is often named after what it does, such as `test` or `docs`.
    let is_local = path.starts_with(".github/actions/") && !path.contains("/node_modules/");
    is_action_file(path) && (is_local || !(is_incidental(path) || is_carried(path)))
}

/// The one unit that runs all of a target's own Actions, if it has any. It stands at the outermost one.
pub fn unit<'a>(files: impl Iterator<Item = &'a str>, read: ReadFile) -> Option<Unit> {
    let mut own = Vec::from_iter(files.filter(|path| is_own_action(path)));
    own.sort_by_key(|path| path.matches('/').count());
    // Other programs have files of this name too.
    let is_action = |file: &Document| file.yaml_tree().is_ok_and(|top| top["runs"].has("using"));
    let site = own.into_iter().filter_map(|path| read(path).ok()).find(is_action)?.site_at(0);
    Some(Unit { ecosystem: Ecosystem::Github, folder: TreePath::default(), site, covers: Vec::new() })
}

impl ProjectFormats for GithubFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, _: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        // All Actions share one unit.
        Ok(None)
    }

    fn is_manifest(&self, path: &str) -> bool {
        is_action_file(path) || is_workflow_file(path)
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        Ok(manifest::github::read(document))
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, _: &mut [Manifest], _: ReadFile, _: Unparsed) {}

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        asked.exact == version
    }

    fn read_lockfile(&self, _: &Document) -> Result<Vec<Entry>, FormatError> {
        Err(FormatError::invalid("Actions have no lockfile"))
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, _: &str, _: ReadFile, _: &[Manifest]) -> Option<String> {
        None
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        // Another ecosystem's package may carry an `action.yml`, which its users do not run.
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, _: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}
