//! Compares a published package with its repository at the release's tag.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use git2::{ObjectType, Oid, TreeWalkMode, TreeWalkResult};

use super::reading::{Reading, static_match};
use super::tree::{Standing, Tree};
use super::weigh::weigh;
use super::{capabilities, content, send};
use crate::common::domain::{
    Capability, GapReason, Limits, PackageId, ReportedGap, Scanned, StaticMatch, Step, Untrusted, decode_text,
};
use crate::common::ecosystem::places::lies_in;
use crate::common::ecosystem::{
    Document, split, {self},
};
use crate::common::rules::language::Language;
use crate::common::rules::{RuleId, text};
use crate::common::wire::PROJECT;
use crate::hands::formats::{SourceRepository, npm};
use crate::hands::intake::{Cloner, HOST_NOT_ALLOWED, cause};
use crate::hands::link::Link;
use crate::hands::parsers::Repository;
use crate::hands::{files, formats};

const OUTPUT_FOLDERS: [&str; 12] =
    ["dist", "build", "out", "esm", "cjs", "umd", "es", "bundles", "generated", "_vendor", "vendor", "node_modules"];
const GENERATED: [&str; 7] =
    ["generated", "__defprop", "webpack", "do not edit", "sourcemappingurl=", "__esmodule", "don't change"];
/// What build output must not gain over its source. Bundlers add the other capabilities themselves.
const TELLING: [Capability; 3] = [Capability::Network, Capability::Processes, Capability::Credentials];
const SYSTEMS: [&str; 9] = ["linux", "darwin", "win", "bsd", "android", "wasm", "sunos", "aix", "harmony"];
const MAX_BLOB: usize = 8 << 20;

/// A repository's files at one commit.
struct Commit<'a> {
    repository: &'a Repository,
    ids: HashSet<Oid>,
    /// Each file's path and content, by the name's first part.
    by_stem: HashMap<String, Vec<(String, Oid)>>,
    submodules: Vec<String>,
}

/// Returns what it was compared with.
pub fn compare(link: &Arc<Link>, package: PackageId, limits: &Limits) -> Result<Option<Untrusted>> {
    let tree = Tree::read(Path::new(PROJECT), Standing::Published, Some(package.clone()), &|_| false);
    let gap = |reason, detail: String| {
        send(link, Scanned::ReportedGap(ReportedGap::new(Step::Source, reason, detail)));
        Ok(None)
    };
    let manifest = SourceRepository::manifest(package.ecosystem, &tree.files).and_then(|path| tree.document(path).ok());
    let Some((home, manifest)) =
        manifest.and_then(|manifest| Some((SourceRepository::read(package.ecosystem, &manifest)?, manifest)))
    else {
        return gap(GapReason::NoSource, String::new());
    };
    let address = home.repository.as_str();
    let mut cloner = Cloner::new(link.clone(), limits);
    // Cargo notes the commit. A tag is better, since whoever publishes writes that note.
    let noted = tree
        .document(".cargo_vcs_info.json")
        .and_then(|file| file.tree())
        .map(|info| info["git"]["sha1"].text().to_owned());
    let cloned = match (cloner.clone_release(address, &package), noted) {
        (Ok(None), Ok(commit)) => {
            Ok(cloner.clone(address, Some(&commit)).ok().map(|(repository, id)| (repository, id, commit)))
        }
        (cloned, _) => cloned,
    };
    let (repository, id, revision) = match cloned {
        Ok(Some(cloned)) => cloned,
        Ok(None) => return gap(GapReason::NoSource, address.into()),
        Err(_) if cloner.was_refused() => {
            return gap(GapReason::Unavailable, format!("{address}: {HOST_NOT_ALLOWED}"));
        }
        Err(error) => return gap(GapReason::Unavailable, format!("{address}: {}", cause(&error))),
    };
    let commit = Commit::read(&repository, id, limits)?;
    let in_source = LazyCell::new(|| commit.capabilities());
    let version = package.version.as_ref().map_or("", |version| version.as_str());
    let changed = tree.files.iter().filter_map(|path| commit.compare_file(&tree, path, version, &|| &in_source));
    let static_matches = changed.chain(commit.compare_manifest(&package, &manifest)).collect();
    for found in weigh(&tree, &mut Reading { static_matches, ..Reading::default() }) {
        send(link, Scanned::StaticMatch(found));
    }
    Ok(Some(Untrusted::new(format!("{address} at {revision}"))))
}

fn stem(path: &str) -> &str {
    split(path).1.split('.').next().unwrap_or_default()
}

fn all_capabilities(path: &str, code: &str) -> Vec<Capability> {
    let language = Language::of(path, code.as_bytes());
    let found = language.map(|language| capabilities::in_code(language, code, &text::search(code), &|_| true));
    found.into_iter().flatten().map(|(capability, _)| capability).collect()
}

impl<'a> Commit<'a> {
    fn read(repository: &'a Repository, id: Oid, limits: &Limits) -> Result<Self> {
        let mut commit = Self { repository, ids: HashSet::new(), by_stem: HashMap::new(), submodules: Vec::new() };
        let mut left = limits.tree_files;
        repository.find_commit(id)?.tree()?.walk(TreeWalkMode::PreOrder, |folder, entry| {
            let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
            match entry.kind() {
                Some(ObjectType::Blob) => {
                    commit.ids.insert(entry.id());
                    commit.by_stem.entry(stem(&path).to_owned()).or_default().push((path, entry.id()));
                }
                Some(ObjectType::Commit) => commit.submodules.push(split(&path).1.to_owned()),
                _ => {}
            }
            left = left.saturating_sub(1);
            if left == 0 { TreeWalkResult::Abort } else { TreeWalkResult::Ok }
        })?;
        Ok(commit)
    }

    fn document(&self, (path, id): &(String, Oid)) -> Option<Document> {
        let is_small = self.repository.odb().ok()?.read_header(*id).ok()?.0 <= MAX_BLOB;
        if !is_small {
            return None;
        }
        let blob = self.repository.find_blob(*id).ok()?;
        Some(Document { path: path.clone(), text: decode_text(blob.content()) })
    }

    fn capabilities(&self) -> BTreeSet<Capability> {
        let is_code =
            |(path, _): &&(String, Oid)| Language::of(path, b"").is_some() && !ecosystem::places::is_incidental(path);
        let code = self.by_stem.values().flatten().filter(is_code).filter_map(|file| self.document(file));
        code.flat_map(|file| all_capabilities(&file.path, &file.text)).collect()
    }

    fn compare_file<'b>(
        &self,
        tree: &Tree,
        path: &str,
        version: &str,
        in_source: &dyn Fn() -> &'b BTreeSet<Capability>,
    ) -> Option<StaticMatch> {
        let place = tree.place(path)?;
        let is_code = Language::of(path, &files::head(place, 256).ok()?).is_some() || content::is_other_code(path);
        let in_submodule = split(path).0.split('/').any(|part| self.submodules.iter().any(|name| name == part));
        if !is_code
            || (path.contains(".d.") && path.ends_with("ts"))
            || in_submodule
            || self.ids.contains(&Oid::hash_file(ObjectType::Blob, place).ok()?)
        {
            return None;
        }
        let file = tree.document(path).ok()?;
        let namesakes = self.by_stem.get(stem(path)).map_or(&[][..], Vec::as_slice);
        let is_counterpart = |(other, _): &&(String, Oid)| format!("/{other}").ends_with(&format!("/{path}"));
        let known: Vec<Document> =
            namesakes.iter().filter(is_counterpart).take(32).filter_map(|other| self.document(other)).collect();
        let lines: HashSet<&str> = known.iter().flat_map(|other| other.text.lines()).map(str::trim).collect();

        let is_new = |(_, line): &(usize, &str)| !line.trim().is_empty() && !lines.contains(line.trim());
        let added: Vec<(usize, &str)> = file.lines().filter(is_new).collect();
        let gained = all_capabilities(path, &added.iter().flat_map(|(_, line)| ["\n", line]).collect::<String>());
        let is_rewritten = known.is_empty() || added.len() * 2 > file.text.lines().count();
        // Whoever publishes can call anything build output, but a hook is never compiled.
        let is_active_hook = !gained.is_empty() && (matches!(path, "build.rs" | "setup.py") || path.ends_with(".pth"));
        let (rule, shown) = if is_rewritten && !is_active_hook && is_build_output(&file, namesakes) {
            let unexplained: Vec<_> =
                gained.into_iter().filter(|gain| TELLING.contains(gain) && !in_source().contains(gain)).collect();
            (RuleId::CodeNotInSource, Some(unexplained).filter(|gains| !gains.is_empty())?)
        } else if added.is_empty() || (gained.is_empty() && is_stamp(path, &added, version)) {
            return None;
        } else {
            (
                if known.is_empty() || !gained.is_empty() {
                    RuleId::CodeNotInSource
                } else {
                    RuleId::CodeDiffersFromSource
                },
                gained,
            )
        };
        let telling = added
            .iter()
            .find(|(_, line)| all_capabilities(path, &format!(" {line}")).iter().any(|gain| shown.contains(gain)));
        let found = static_match(rule, &file, telling.unwrap_or(&added[0]).0);
        Some(shown.into_iter().fold(found, |found, gain| found.showing(format!("gains {gain}"))))
    }

    /// Hooks and dependencies that the package has and its source does not.
    fn compare_manifest(&self, package: &PackageId, manifest: &Document) -> Option<StaticMatch> {
        let namesakes =
            self.by_stem.get(stem(&manifest.path))?.iter().filter(|(path, _)| split(path).1 == manifest.path);
        let describes = |file: &Document| {
            formats::declared(package.ecosystem, file).is_some_and(|(name, _)| name == package.name.as_str())
        };
        let original = namesakes.filter_map(|file| self.document(file)).find(describes)?;
        let hooks =
            |file: &Document| npm::parse(file).map(|manifest| npm::hooks(&manifest, false, false)).unwrap_or_default();
        // A build without a script is written out as one when it is published.
        let is_new = |hook: &(&str, String)| !hooks(&original).contains(hook) && hook.1 != "node-gyp rebuild";
        let hook =
            hooks(manifest).into_iter().find(is_new).and_then(|(event, _)| manifest.text.find(&format!("\"{event}\"")));
        let known = formats::declared(package.ecosystem, &original)?.1;
        // Packages for each platform are added when they are published, and carry the release's name.
        let is_added = |(name, _): &(String, usize)| {
            let own = package.name.as_str().split('/').next().unwrap_or_default().trim_start_matches('@');
            let is_for_platform = name.contains(own) && SYSTEMS.iter().any(|system| name.contains(system));
            let is_known =
                original.text.contains(&format!("\"{name}\"")) || known.iter().any(|(other, _)| other == name);
            !is_known && !is_for_platform
        };
        let needed = formats::declared(package.ecosystem, manifest)?.1.into_iter().find(is_added).map(|(_, at)| at);
        hook.or(needed).map(|at| static_match(RuleId::CodeNotInSource, manifest, at))
    }
}

/// A release writes its number into a line or two, or into a small file of its own.
fn is_stamp(path: &str, added: &[(usize, &str)], version: &str) -> bool {
    let is_inert = |line: &str| line.len() < 200 && !line.contains("require") && !line.contains("import(");
    let most = if path.to_ascii_lowercase().contains("version") { 40 } else { 3 };
    added.len() <= most
        && added.iter().all(|(_, line)| is_inert(line))
        && added.iter().any(|(_, line)| line.contains(version))
}

/// `namesakes` are the source's files of the same stem.
fn is_build_output(Document { path, text }: &Document, namesakes: &[(String, Oid)]) -> bool {
    let ends =
        [&text[..text.floor_char_boundary(600)], &text[text.ceil_char_boundary(text.len().saturating_sub(200))..]];
    let ends = ends.concat().to_ascii_lowercase();
    lies_in(split(path).0, &OUTPUT_FOLDERS)
        || path.contains(".min.")
        || GENERATED.iter().any(|mark| ends.contains(mark))
        || namesakes.iter().any(|(other, _)| is_compiled_from(path, other))
}

/// Whether a build can make one file from another of the same stem, as `lib/a.js` from `src/a.ts`.
fn is_compiled_from(output: &str, source: &str) -> bool {
    let is_code = Language::of(source, b"").is_some()
        || ["pyx", "in", "coffee", "vue", "svelte", "proto"].contains(&&*content::ending(source));
    let is_moved = content::ending(output).ends_with("js") && lies_in(source, &["src"]) && !lies_in(output, &["src"]);
    is_code
        && !ecosystem::places::is_incidental(source)
        && (content::ending(output) != content::ending(source) || is_moved)
}
