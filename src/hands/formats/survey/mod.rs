//! Finds the units of a tree at any depth, and names what will not be built.

mod template;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;

use super::manifest::msbuild;
use super::{Claims, c, github};
use crate::common::domain::{
    Ecosystem, GapReason, MAX_SURVEYED_UNITS, ReportedGap, Scope, Step, Survey, TreePath, Unit, listed,
};
use crate::common::ecosystem::gem::GEMFILES;
use crate::common::ecosystem::github::is_action_file;
use crate::common::ecosystem::maven::GRADLE_SCRIPTS;
use crate::common::ecosystem::places::{INSTALLED, below, is_fixture, lies_in, upwards};
use crate::common::ecosystem::{Document, cap_units, commonest_kinds, join, split};
use crate::hands::formats::{FormatError, ReadFile};

/// Files that mark a project which no driver builds.
const OTHER_MANIFESTS: [&str; 8] =
    ["build.sbt", "mix.exs", "Package.swift", "pubspec.yaml", "meson.build", "MODULE.bazel", "Pipfile", "deno.json"];

struct Candidate<'a> {
    folder: &'a str,
    manifest: Document,
    claims: Result<Claims, FormatError>,
}

/// `files` are the tree's regular files, sorted, and `read` gives the text of one.
pub fn survey(files: &[String], read: ReadFile, scope: &Scope) -> Survey {
    let files: Vec<&str> = files.iter().map(String::as_str).filter(|path| !lies_in(path, &INSTALLED)).collect();
    let by_ecosystem =
        Vec::from_iter(Ecosystem::all().map(|ecosystem| (ecosystem, candidates(ecosystem, &files, read))));
    // A drop that lies wholly in `vendor/` or `demo/` is still the thing to review.
    let only_fixtures = by_ecosystem.iter().flat_map(|(_, all)| all).all(|candidate| is_fixture(candidate.folder))
        && c::projects(&files, read, &[]).iter().all(|file| is_fixture(&file.path));

    let mut survey = Survey::default();
    let mut fixtures = Vec::new();
    for &(ecosystem, ref all) in &by_ecosystem {
        let mut taken = BTreeSet::new();
        for candidate in all {
            let is_template = candidate.claims.is_err()
                && !candidate.folder.is_empty()
                && template::is_template(&candidate.manifest, |filled| {
                    super::of(ecosystem).claims(filled, &|_| None).is_ok()
                });
            if is_template || (is_fixture(candidate.folder) && !only_fixtures) {
                if !taken.contains(candidate.folder) {
                    fixtures.push(&*candidate.manifest.path);
                }
            } else if let Err(why) = &candidate.claims {
                let detail = format!("{}: {why}", candidate.manifest.path);
                let gap = ReportedGap::new(Step::Fetch, GapReason::BrokenManifest, detail);
                if scope.admits(&candidate.manifest.path) {
                    survey.reported_gaps.push(gap);
                }
            } else if taken.insert(candidate.folder) {
                let covered = covered_by(candidate, all);
                survey.units.push(Unit {
                    ecosystem,
                    folder: TreePath::new(candidate.folder),
                    site: candidate.manifest.site_at(0),
                    covers: covered.iter().copied().map(TreePath::new).collect(),
                });
                taken.extend(covered);
            }
        }
    }

    let of_c = c::projects(&files, read, &survey.units);
    for file in &of_c {
        match split(&file.path).0 {
            folder if is_fixture(folder) && !only_fixtures => fixtures.push(&file.path),
            folder => survey.units.push(Unit {
                ecosystem: Ecosystem::C,
                folder: TreePath::new(folder),
                site: file.site_at(0),
                covers: Vec::new(),
            }),
        }
    }
    for path in files.iter().filter(|path| c::is_build_file(path) && !is_fixture(path) && scope.admits(path)) {
        if let Err(why) = read(path) {
            survey.reported_gaps.push(ReportedGap::new(
                Step::Fetch,
                GapReason::BrokenManifest,
                format!("{path}: {why}"),
            ));
        }
    }
    let actions = github::unit(files.iter().copied().filter(|path| scope.admits(path)), read);
    let unselected = select(&mut survey.units, &files, scope);
    fixtures.extend(files.iter().filter(|path| is_action_file(path) && !github::is_own_action(path)));
    fixtures.retain(|path| scope.admits(path));

    let is_unbuilt = |path: &str| {
        [c::CMAKE, "configure.ac"].contains(&split(path).1)
            && !of_c.iter().any(|project| below(path, split(&project.path).0).is_some())
    };
    // Such as an Android build, or the `Gemfile` of a project's documentation.
    let is_passed_over = |path: &str| {
        let (folder, name) = split(path);
        let has_unit = |ecosystem, folder: &str| {
            survey.units.iter().any(|unit| unit.ecosystem == ecosystem && unit.folder.text() == folder)
        };
        (GRADLE_SCRIPTS.contains(&name) && !upwards(folder).any(|outer| has_unit(Ecosystem::Maven, outer)))
            || (GEMFILES.iter().any(|(gemfile, _)| *gemfile == name) && !has_unit(Ecosystem::Gem, folder))
    };
    let is_unclaimed =
        |path: &str| OTHER_MANIFESTS.contains(&split(path).1) || msbuild::is_project(path) || is_passed_over(path);
    let is_other = |path: &&str| (is_unclaimed(path) || is_unbuilt(path)) && !is_fixture(path) && scope.admits(path);
    let others: Vec<&str> = files.iter().copied().filter(is_other).collect();
    // A local Action serves the project's workflows, and says nothing of what the project is.
    let is_action = actions.as_ref().is_some_and(|unit| !unit.site.file.text().starts_with(".github/"));
    let nothing_known =
        survey.units.is_empty() && !is_action && survey.reported_gaps.is_empty() && unselected.is_empty();
    survey.units.extend(actions);
    if !files.iter().all(|path| scope.admits(path)) {
        survey.reported_gaps.push(ReportedGap::new(Step::Packages, GapReason::NotSelected, listed(&unselected, 20)));
    }
    let unsupported = if others.is_empty() && nothing_known { without_manifest(&files) } else { listed(&others, 20) };
    if nothing_known || !others.is_empty() {
        survey.reported_gaps.push(ReportedGap::new(Step::Languages, GapReason::Unsupported, unsupported));
    }
    if !fixtures.is_empty() {
        survey.reported_gaps.push(ReportedGap::new(Step::Packages, GapReason::Fixture, listed(&fixtures, 20)));
    }
    survey.reported_gaps.extend(cap_units(&mut survey.units, MAX_SURVEYED_UNITS));
    survey
}

/// Keeps the units that have a manifest in the scope. A path that holds no manifest lies inside some, and those are kept.
/// Returns the manifests of the rest.
fn select(units: &mut Vec<Unit>, files: &[&str], scope: &Scope) -> Vec<String> {
    let is_admitted = |unit: &Unit, scope: &Scope| {
        let manifest = unit.site.file.text();
        let members = unit.covers.iter().map(|member| format!("{}/{}", member.text(), split(manifest).1));
        !scope.excludes(manifest) && members.chain([manifest.to_owned()]).any(|path| scope.admits(&path))
    };
    let holder = |path: &&str| {
        units.iter().map(|unit| &unit.folder).filter(|folder| below(path, folder.text()).is_some()).max().cloned()
    };
    let inner: Vec<Scope> = scope.parts().filter(|part| !units.iter().any(|unit| is_admitted(unit, part))).collect();
    let holders: BTreeSet<TreePath> =
        files.iter().filter(|path| inner.iter().any(|part| part.admits(path))).filter_map(holder).collect();
    let is_holder = |unit: &Unit| holders.contains(&unit.folder) && !scope.excludes(unit.site.file.text());
    let rest = units.extract_if(.., |unit| !is_admitted(unit, scope) && !is_holder(unit));
    rest.map(|unit| unit.site.path.text().to_owned()).collect()
}

/// Whether the survey reports this file as a broken manifest.
pub(super) fn would_name(path: &str, read: ReadFile) -> bool {
    Ecosystem::all()
        .flat_map(|ecosystem| candidates(ecosystem, &[path], read))
        .any(|candidate| candidate.claims.is_err())
}

/// Outer folders first.
fn candidates<'a>(ecosystem: Ecosystem, files: &[&'a str], read: ReadFile) -> Vec<Candidate<'a>> {
    let candidate = |path: &'a str| {
        let folder = ecosystem.spec().project_folder(path)?;
        let beside = |name: &str| read(&join(folder, name)?).ok();
        Some(match read(path) {
            Ok(manifest) => {
                Candidate { folder, claims: super::of(ecosystem).claims(&manifest, &beside).transpose()?, manifest }
            }
            Err(why) => {
                Candidate { folder, claims: Err(why), manifest: Document { path: path.into(), text: String::new() } }
            }
        })
    };
    let mut all: Vec<_> = files.iter().copied().filter_map(candidate).collect();
    all.sort_by_key(|candidate| candidate.folder);
    all
}

/// The folders below a unit that it builds: its members, and whatever those depend on by path.
fn covered_by<'a>(unit: &Candidate, all: &[Candidate<'a>]) -> BTreeSet<&'a str> {
    let Ok(claims) = &unit.claims else { return BTreeSet::new() };
    let inside = |folder: &'a str| match unit.folder {
        "" => Some(folder).filter(|folder| !folder.is_empty()),
        outer => folder.strip_prefix(outer)?.strip_prefix('/'),
    };
    let below: BTreeMap<&str, (&str, &Claims)> = all
        .iter()
        .filter_map(|other| Some((other.folder, (inside(other.folder)?, other.claims.as_ref().ok()?))))
        .collect();
    let (members, excluded) = (globs(&claims.members), globs(&claims.excluded));
    let is_member = |path: &str, own: &Claims| !own.standalone && members(path) && !excluded(path);
    let mut covered: BTreeSet<&str> =
        below.iter().filter(|(_, (path, own))| is_member(path, own)).map(|(f, _)| *f).collect();

    let mut open: Vec<(&str, &Claims)> =
        covered.iter().map(|&f| (f, below[f].1)).chain([(unit.folder, claims)]).collect();
    while let Some((folder, claims)) = open.pop() {
        for local in claims.locals.iter().filter_map(|path| join(folder, path)) {
            if let Some((&local, (_, own))) = below.get_key_value(&*local)
                && covered.insert(local)
            {
                open.push((local, own));
            }
        }
    }
    covered
}

pub(super) fn globs(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let compile = |pattern: &String| GlobBuilder::new(&join("", pattern)?).literal_separator(true).build().ok();
    let set = globset::GlobSet::new(patterns.iter().filter_map(compile)).unwrap_or_default();
    move |path| set.is_match(path)
}

fn without_manifest(files: &[&str]) -> String {
    match files {
        [] => "only installed packages".into(),
        _ => format!("no known manifest among {}", commonest_kinds(files)),
    }
}
