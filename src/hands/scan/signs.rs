//! Weighs a tree's signs by their place.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::flow::MAX_PER_SIGN;
use super::reading::Reading;
use super::tree::Tree;
use super::weigh;
use crate::common::domain::{CodeSign, Host, SignInCode, Untrusted};
use crate::common::ecosystem::{Document, places, split};
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::language::Language;

/// What a project's own scripts do to set a machine up.
const CHORES: [CodeSign; 5] = [
    CodeSign::ReplyEvaluated,
    CodeSign::Persistence,
    CodeSign::DetachedChild,
    CodeSign::CertificateChecksOff,
    CodeSign::MachineDetailsSent,
];
/// Beside the README, these name a package's home.
const MANIFESTS: [&str; 5] = ["package.json", "Cargo.toml", "pyproject.toml", "PKG-INFO", "METADATA"];

/// A sign at an offset in a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct PlacedSign {
    pub sign: CodeSign,
    pub path: String,
    pub at: usize,
    pub subject: String,
}

/// Those in shipped code, and no more than [`MAX_PER_SIGN`] of each.
pub fn shipped(tree: &Tree, reading: &mut Reading) -> Vec<SignInCode> {
    let mut signs = std::mem::take(&mut reading.signs);
    signs.sort();
    let is_chore = |one: &PlacedSign| {
        let is_script = reading.code.get(&one.path).is_some_and(|code| code.language == Language::Shell);
        CHORES.contains(&one.sign) && (is_script || is_tooling(tree, &one.path))
    };
    let is_aside = |one: &PlacedSign| is_chore(one) || weigh::is_aside(tree, &one.path);
    let aside = signs.iter().filter(|one| is_aside(one)).map(|one| one.path.as_str());
    let unused = weigh::unused(tree, reading, aside);
    let description = LazyCell::new(|| description_of(tree));

    let (mut shipped, mut seen, mut counts) = (Vec::new(), BTreeSet::new(), BTreeMap::<_, usize>::new());
    for one in &signs {
        let count = counts.entry(one.sign).or_default();
        let is_shipped = !is_aside(one) || !unused.contains(&one.path);
        if is_shipped
            && *count < MAX_PER_SIGN
            && seen.insert((one.sign, &one.path, &one.subject))
            && let Ok(file) = tree.document(&one.path)
        {
            *count += 1;
            let is_own = one.sign == CodeSign::ReplyEvaluated && is_own_site(&description, &file, &one.subject);
            let sign = if is_own { CodeSign::OwnInstallerRun } else { one.sign };
            let (site, subject) = (file.site_at(one.at), Untrusted::new(&one.subject));
            shipped.push(SignInCode { sign, package: tree.package.clone(), site, subject });
        }
    }
    shipped
}

/// Whether a file lies among those that only developers and CI start. A package keeps its hooks in such folders too.
pub fn is_tooling(tree: &Tree, path: &str) -> bool {
    let (folder, name) = split(path);
    // Rake's tasks are a developer's chores, but under `ext` they build a gem's extension as it is installed.
    let is_task = (name == "Rakefile" || name.ends_with(".rake")) && !places::lies_in(folder, &["ext"]);
    weigh::is_for_ci(path) || (tree.is_own(path) && (is_task || places::lies_in(folder, &places::SCRIPT_FOLDERS)))
}

/// The README and the manifest, in lower case.
fn description_of(tree: &Tree) -> String {
    let is_description = |path: &&String| {
        let (folder, name) = split(path);
        let is_at_top = folder.is_empty() || folder.ends_with(".dist-info");
        is_at_top && (MANIFESTS.contains(&name) || name.to_ascii_lowercase().starts_with("readme"))
    };
    let files = tree.files.iter().filter(is_description).filter_map(|path| tree.document(path).ok());
    files.map(|file| file.text.to_ascii_lowercase()).collect()
}

/// Whether a package's description sends people to the site from which a file runs a reply. On a forge, a site is an
/// account.
fn is_own_site(description: &str, file: &Document, host: &str) -> bool {
    let host = Host::lossy(host);
    if MANIFESTS.contains(&split(&file.path).1) || host.address().is_some() {
        return false;
    }
    if !FOLLOWING.texts.shared_host.is_match(host.as_str()) {
        return ["//", "."].iter().any(|before| description.contains(&format!("{before}{}", host.domain())));
    }
    let (text, start) = (file.text.to_ascii_lowercase(), format!("//{host}/"));
    let accounts: BTreeSet<&str> = text.split(&start).skip(1).filter_map(|rest| rest.split('/').next()).collect();
    !accounts.is_empty() && accounts.iter().all(|account| description.contains(&format!(".com/{account}/")))
}
