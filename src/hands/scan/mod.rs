//! Reads code without running it. Nothing in what is read can switch a rule off or hide a file.

mod across;
mod auto;
mod auto_run_hooks;
mod capabilities;
mod classes;
mod commands;
mod content;
mod dependencies;
mod destinations;
mod excerpts;
mod file;
mod fingerprints;
mod flaws;
mod flow;
mod hooks;
mod links;
mod package;
mod reading;
mod recipes;
mod signs;
mod source;
mod surface;
mod tree;
mod unicode;
mod uses;
mod weigh;
mod workflow;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
pub use auto_run_hooks::{AutoRunHook, auto_run_hooks};
pub use dependencies::{DependencySettings, Fetched, read_fetched};
pub use destinations::mentions;
pub use fingerprints::send_fingerprints;
pub use source::compare;
pub use surface::{PlacedRoute, Surface, surface};
pub use unicode::hidden_text;
pub use uses::find_uses;
pub use workflow::EXPRESSION;

pub use self::flow::{Joint, Route, SimpleCommand, simple_commands};
use self::reading::Reading;
use self::tree::{Standing, Tree};
use super::link::Link;
use crate::common::domain::{
    CapabilitySite, GapReason, Limit, Owner, PackageId, Profile, ReportedGap, Scanned, StaticMatch, Step, Untrusted,
    find_secret, listed,
};
use crate::common::rules;
use crate::common::wire::{FromCell, PROJECT};
use crate::hands::formats;

/// Each thread may hold a file and a syntax tree.
const MAX_THREADS: usize = 3;
const FILES_PER_THREAD: usize = 24;
/// How many files one message describes.
const PAGE: usize = 1000;

/// One reading of a target or of a unit's dependencies.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub link: &'a Link,
    pub deadline: Instant,
    /// Also send slices of code, for a model to read.
    pub excerpts: bool,
}

/// Compiles what every scan needs, so that it can be done while the target is still coming in.
pub fn compile_rules() {
    rules::text::search("");
    find_secret("");
    rules::sources::kind_of("", b"");
}

/// Reads the target, which is a project unless it is this package.
pub fn read_target(
    pass: Pass,
    package: Option<PackageId>,
    is_chosen: &dyn Fn(&str) -> bool,
    static_only: bool,
    is_compared: bool,
) -> Result<()> {
    let link = pass.link;
    let standing = if package.is_some() { Standing::Published } else { Standing::Project };
    let mut tree = Tree::read(Path::new(PROJECT), standing, package, &|_| false);
    tree.retain(is_chosen);
    send(link, Scanned::Digest(Owner::Project, Untrusted::new(tree.digest())));
    let purpose = formats::Purpose { is_package: standing != Standing::Project, static_only };
    // A runner installs nothing for an Action, whatever manifests its repository has.
    let listed = if tree.is_action() {
        Vec::new()
    } else {
        formats::list_packages(&tree.files, &|path| tree.document(path), purpose)
    };
    for found in listed {
        send(
            link,
            if let Scanned::StaticMatch(one) = found { Scanned::StaticMatch(stamped(&tree, one)) } else { found },
        );
    }
    read_tree(pass, &tree)?.into_iter().for_each(|found| send(link, found));
    if is_compared {
        destinations::of_tree(&tree, pass.deadline).into_iter().for_each(|page| send(link, page));
    }
    Ok(())
}

/// A match in a project is bound to its file. One in a package is bound to the whole package.
fn stamped(tree: &Tree, one: StaticMatch) -> StaticMatch {
    let of_file = || tree.digest_of(one.site.file.text()).map(Untrusted::new);
    if tree.standing == Standing::Project {
        StaticMatch { digest: one.digest.clone().or_else(of_file), ..one }
    } else {
        one
    }
}

fn send(link: &Link, found: Scanned) {
    link.send(&FromCell::Scanned(Box::new(found)));
}

fn most_threads() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    MAX_THREADS.min(*CORES)
}

/// Has each of some threads fold items into a value of its own. Says whether all were reached in time.
fn in_threads<T: Default + Send>(
    items: usize,
    threads: usize,
    deadline: Instant,
    fold: impl Fn(&mut T, usize) + Sync,
) -> Result<(Vec<T>, bool)> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut value = T::default();
        let take = || (Instant::now() < deadline).then(|| next.fetch_add(1, Ordering::Relaxed));
        std::iter::from_fn(take).take_while(|&at| at < items).for_each(|at| fold(&mut value, at));
        value
    };
    let values = std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(flow::STACK).spawn_scoped(scope, work);
        let started = (0..threads.min(most_threads())).map(start).collect::<Result<Vec<_>, _>>()?;
        started.into_iter().map(|one| one.join().ok()).collect::<Option<_>>().context("a thread of the scan failed")
    })?;
    Ok((values, next.into_inner() >= items))
}

fn read_tree(Pass { deadline, excerpts, .. }: Pass, tree: &Tree) -> Result<Vec<Scanned>> {
    let threads = 1 + tree.files.len() / FILES_PER_THREAD;
    let (parts, is_whole) =
        in_threads(tree.files.len(), threads, deadline, |part: &mut Reading, at| part.read(tree, &tree.files[at]))?;
    let (mut all, mut found) = (parts.into_iter().fold(Reading::default(), Reading::merged), Vec::new());
    let is_whole = across::follow(tree, &mut all, deadline)? && is_whole;
    let signs = signs::shipped(tree, &mut all);

    let mut gap = |step, reason, detail: String| {
        found.push(Scanned::ReportedGap(ReportedGap::new(step, reason, detail).of(tree.package.clone())));
    };
    if !is_whole {
        gap(Step::Scan, GapReason::CutOff(Limit::Time), String::new());
    }
    if !tree.unlisted.is_empty() {
        gap(Step::Scan, GapReason::Unavailable, listed(&tree.unlisted, 20));
    }
    if !all.unparsed.is_empty() {
        gap(Step::Files, GapReason::Unparsed, listed(&Vec::from_iter(BTreeSet::from_iter(&all.unparsed)), 20));
    }
    let static_matches = weigh::weigh(tree, &mut all);
    let sites = capabilities::shipped(tree, &all);
    found.extend(static_matches.iter().map(|static_match| Scanned::StaticMatch(stamped(tree, static_match.clone()))));
    found.extend(signs.into_iter().map(Scanned::Sign));
    all.auto_run_hooks.sort_by(|one, other| one.file.cmp(&other.file));
    found.extend(all.auto_run_hooks.into_iter().map(|site| Scanned::AutoRunHook(site.file.clone(), site)));
    found.extend(all.hooks.into_iter().map(Scanned::Hooks));
    all.unread.sort_by(|one, other| one.path.cmp(&other.path));
    found.extend(all.unread.chunks(PAGE).map(|page| Scanned::Unread(page.to_vec())));
    if excerpts {
        found.extend(excerpts::choose(tree, &static_matches, deadline));
    }
    if tree.standing == Standing::Project {
        found.extend(sites.chunks(PAGE).map(|page| Scanned::Capabilities(page.to_vec())));
    }
    let sites = CapabilitySite::first_of_each(&sites);
    let capabilities = sites.iter().map(|site| site.capability).collect();
    let package = tree.package.clone();
    found.push(Scanned::Profile(Profile { package, files: all.files, parsed: all.parsed, capabilities, sites }));
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Limits;
    use crate::common::wire::{
        Frame, {self},
    };

    #[test]
    fn a_folder_that_cannot_be_listed_is_a_gap() {
        let (folder, sent) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
        let deadline = Instant::now() + std::time::Duration::from_secs(600);
        let pass = Pass { link: &Link::to_file(sent), deadline, excerpts: false };
        let tree = Tree::read(&folder.path().join("gone"), Standing::Dependency, None, &|_| false);
        let found = read_tree(pass, &tree).unwrap();
        assert!(found.iter().any(|one| matches!(one, Scanned::ReportedGap(gap) if gap.step == Step::Scan)));
    }

    #[test]
    fn a_scan_that_runs_out_of_time_says_so() {
        let (folder, sent) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(folder.path().join("a.js"), "eval(atob(a))").unwrap();
        let pass = Pass { link: &Link::to_file(sent.reopen().unwrap()), deadline: Instant::now(), excerpts: false };
        let is_cut_off = |found: &Scanned| matches!(found, Scanned::ReportedGap(gap) if gap.reason == GapReason::CutOff(Limit::Time));

        let tree = Tree::read(folder.path(), Standing::Project, None, &|_| false);
        assert!(read_tree(pass, &tree).unwrap().iter().any(is_cut_off));

        let package = serde_json::from_str(r#"{"ecosystem": "npm", "name": "a", "version": "1.0.0"}"#).unwrap();
        let settings = DependencySettings { limits: &Limits::default(), git_hosts: &[] };
        read_fetched(pass, &[(package, Fetched::Folder(folder.path().into()))], settings, &mut Default::default())
            .unwrap();
        let frame = wire::read(&mut sent.as_file()).unwrap();
        assert!(matches!(frame, Frame::Message(FromCell::Scanned(found)) if is_cut_off(&found)));
    }
}
