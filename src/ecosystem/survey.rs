//! Finds the units of a tree at any depth, and names what will not be built.

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;

use super::places::{INSTALLED, below, is_fixture, lies_in};
use super::{Claims, Document, RECIPES, Recipe, c, join, split};
use crate::domain::{Ecosystem, GapReason, MAX_UNITS, Scope, Shortfall, Step, Survey, Unit, Untrusted, listed};

/// Files that mark a project which no recipe builds.
const OTHER_MANIFESTS: [&str; 13] = [
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "Gemfile",
    "composer.json",
    "mix.exs",
    "Package.swift",
    "pubspec.yaml",
    "meson.build",
    "MODULE.bazel",
    "Pipfile",
    "deno.json",
];

struct Candidate<'a> {
    folder: &'a str,
    manifest: Document,
    claims: Result<Claims, String>,
}

/// `files` are the tree's regular files, sorted, and `read` gives the text of one.
pub fn survey(files: &[String], read: &dyn Fn(&str) -> Result<Document, String>, scope: &Scope) -> Survey {
    let files: Vec<&str> = files.iter().map(String::as_str).filter(|path| !lies_in(path, &INSTALLED)).collect();
    let by_recipe = RECIPES.map(|recipe| (recipe, candidates(recipe, &files, read)));
    // A drop that lies wholly in `vendor/` or `demo/` is still the thing to review.
    let only_fixtures = by_recipe.iter().flat_map(|(_, all)| all).all(|candidate| is_fixture(candidate.folder))
        && c::projects(&files, read, &[]).iter().all(|file| is_fixture(&file.path));

    let mut survey = Survey::default();
    let mut fixtures = Vec::new();
    for (recipe, all) in &by_recipe {
        let mut taken = BTreeSet::new();
        for candidate in all {
            let is_template = candidate.claims.is_err()
                && !candidate.folder.is_empty()
                && ["{{", "<%"].iter().any(|mark| candidate.manifest.text.contains(mark));
            if is_template || (is_fixture(candidate.folder) && !only_fixtures) {
                fixtures.extend((!taken.contains(candidate.folder)).then_some(&*candidate.manifest.path));
            } else if let Err(why) = &candidate.claims {
                let detail = format!("{}: {why}", candidate.manifest.path);
                let gap = Shortfall::new(Step::Fetch, GapReason::BrokenManifest, detail);
                survey.shortfalls.extend(scope.admits(&candidate.manifest.path).then_some(gap));
            } else if taken.insert(candidate.folder) {
                let covered = covered_by(candidate, all);
                survey.units.push(Unit {
                    ecosystem: recipe.ecosystem,
                    folder: Untrusted::new(candidate.folder),
                    site: candidate.manifest.site_at(0),
                    covers: covered.iter().copied().map(Untrusted::new).collect(),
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
                folder: Untrusted::new(folder),
                site: file.site_at(0),
                covers: Vec::new(),
            }),
        }
    }
    let unselected = select(&mut survey.units, &files, scope);
    fixtures.retain(|path| scope.admits(path));

    let is_other = |path: &&str| OTHER_MANIFESTS.contains(&split(path).1) && !is_fixture(path) && scope.admits(path);
    let others: Vec<&str> = files.iter().copied().filter(is_other).collect();
    let nothing_known = survey.units.is_empty() && survey.shortfalls.is_empty() && unselected.is_empty();
    if !files.iter().all(|path| scope.admits(path)) {
        survey.shortfalls.push(Shortfall::new(Step::Packages, GapReason::NotSelected, listed(&unselected, 20)));
    }
    let unsupported = if others.is_empty() && nothing_known { without_manifest(&files) } else { listed(&others, 20) };
    if nothing_known || !others.is_empty() {
        survey.shortfalls.push(Shortfall::new(Step::Languages, GapReason::Unsupported, unsupported));
    }
    if !fixtures.is_empty() {
        survey.shortfalls.push(Shortfall::new(Step::Packages, GapReason::Fixture, listed(&fixtures, 20)));
    }
    if survey.units.len() > MAX_UNITS {
        let left: Vec<_> = survey.units.drain(MAX_UNITS..).map(|unit| unit.site.path.expose().to_owned()).collect();
        survey.shortfalls.push(Shortfall::new(Step::Fetch, GapReason::TooManyUnits, listed(&left, 20)));
    }
    survey
}

/// Keeps the units that have a manifest in the scope. A path that holds no manifest lies inside some, and those are kept.
/// Returns the manifests of the rest.
fn select(units: &mut Vec<Unit>, files: &[&str], scope: &Scope) -> Vec<String> {
    let is_admitted = |unit: &Unit, scope: &Scope| {
        let manifest = unit.site.path.expose();
        let members = unit.covers.iter().map(|member| format!("{}/{}", member.expose(), split(manifest).1));
        !scope.excludes(manifest) && members.chain([manifest.to_owned()]).any(|path| scope.admits(&path))
    };
    let holder = |path: &&str| {
        units.iter().map(|unit| &unit.folder).filter(|folder| below(path, folder.expose()).is_some()).max().cloned()
    };
    let inner: Vec<Scope> = scope.parts().filter(|part| !units.iter().any(|unit| is_admitted(unit, part))).collect();
    let holders: BTreeSet<Untrusted> =
        files.iter().filter(|path| inner.iter().any(|part| part.admits(path))).filter_map(holder).collect();
    let is_holder = |unit: &Unit| holders.contains(&unit.folder) && !scope.excludes(unit.site.path.expose());
    let rest = units.extract_if(.., |unit| !is_admitted(unit, scope) && !is_holder(unit));
    rest.map(|unit| unit.site.path.expose().to_owned()).collect()
}

/// Whether the survey reports this file as a broken manifest.
pub(super) fn would_name(path: &str, read: &dyn Fn(&str) -> Result<Document, String>) -> bool {
    RECIPES.iter().flat_map(|recipe| candidates(recipe, &[path], read)).any(|candidate| candidate.claims.is_err())
}

/// Outer folders first.
fn candidates<'a>(
    recipe: &Recipe,
    files: &[&'a str],
    read: &dyn Fn(&str) -> Result<Document, String>,
) -> Vec<Candidate<'a>> {
    let candidate = |path: &'a str| {
        let folder = (recipe.unit_folder)(path)?;
        let beside = |name: &str| read(&join(folder, name)?).ok();
        Some(match read(path) {
            Ok(manifest) => Candidate { folder, claims: (recipe.read)(&manifest, &beside).transpose()?, manifest },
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

/// Such as `*.go (12) and *.md (1)`.
pub fn commonest_kinds(files: &[&str]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for name in files.iter().map(|path| split(path).1) {
        *counts
            .entry(name.rsplit_once('.').map_or(name.to_owned(), |(_, ending)| format!("*.{ending}")))
            .or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let kinds: Vec<_> = counts.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    listed(&kinds, 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRATE: &str = "[package]\nname = \"a\"\n";
    const NODE: &str = r#"{"name": "a"}"#;

    fn look(files: &[(&str, &str)]) -> (Vec<String>, Vec<(GapReason, String)>) {
        look_within(files, &Scope::default())
    }

    fn look_within(files: &[(&str, &str)], scope: &Scope) -> (Vec<String>, Vec<(GapReason, String)>) {
        let texts: BTreeMap<_, _> = files.iter().copied().collect();
        let paths: Vec<String> = texts.keys().map(ToString::to_string).collect();
        let survey = survey(&paths, &|path| Ok(Document::sample(path, texts.get(path).ok_or("absent")?)), scope);
        let units = survey.units.iter().map(|unit| unit.site.path.expose().to_owned()).collect();
        (units, survey.shortfalls.iter().map(|gap| (gap.reason, gap.detail.expose().to_owned())).collect())
    }

    #[test]
    fn members_belong_to_their_workspace_and_the_rest_stand_alone() {
        let (units, gaps) = look(&[
            ("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nexclude = [\"tools\"]\n"),
            ("crates/a/Cargo.toml", CRATE),
            ("fuzz/Cargo.toml", "[package]\nname = \"f\"\n[workspace]\n"),
            ("tools/x/Cargo.toml", CRATE),
            ("web/package.json", r#"{"workspaces": ["./packages/*", "!packages/odd"]}"#),
            ("web/packages/odd/package.json", NODE),
            ("web/packages/ui/package.json", r#"{"name": "ui", "dependencies": {"b": "file:../../b"}}"#),
            ("web/b/package.json", NODE),
            ("web/esm/package.json", r#"{"type": "module"}"#),
            ("web/node_modules/c/package.json", NODE),
            ("api/pyproject.toml", "[tool.ruff]\n"),
            ("api/requirements/dev.txt", "six\n"),
            ("api/setup.py", ""),
        ]);
        let expected = [
            "Cargo.toml",
            "fuzz/Cargo.toml",
            "tools/x/Cargo.toml",
            "web/package.json",
            "web/packages/odd/package.json",
            "api/requirements/dev.txt",
        ];
        assert_eq!((units, gaps), (expected.map(String::from).to_vec(), vec![]));
    }

    #[test]
    fn pnpm_and_uv_name_their_members_in_their_own_way() {
        let (units, _) = look(&[
            ("package.json", "{}"),
            ("pnpm-workspace.yaml", "packages:\n  - 'apps/**'\n"),
            ("apps/a/b/package.json", NODE),
            ("py/pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n"),
            ("py/uv.lock", ""),
            ("py/libs/a/pyproject.toml", "[project]\n"),
        ]);
        assert_eq!(units, ["package.json", "py/pyproject.toml"]);
    }

    #[test]
    fn berrys_inner_workspaces_and_its_own_folder_are_no_units() {
        let (units, _) = look(&[
            ("package.json", r#"{"workspaces": ["a"]}"#),
            ("yarn.lock", "__metadata:\n  version: 8\n\"b@workspace:a/b\":\n  resolution: \"b@workspace:a/b\"\n"),
            ("a/package.json", r#"{"workspaces": ["b"]}"#),
            ("a/b/package.json", NODE),
            (".yarn/sdks/tool/package.json", NODE),
        ]);
        assert_eq!(units, ["package.json"]);
    }

    #[test]
    fn a_makefile_is_a_project_only_where_it_is_no_list_of_chores() {
        let chores = [("setup.py", ""), ("ext.c", ""), ("Makefile", "release:"), ("docs/Makefile", "html:")];
        assert_eq!(look(&chores).0, ["setup.py"]);
        let native = [("native/Makefile", "a: a.c\n\t$(CC) a.c"), ("native/a.c", ""), ("native/sub/Makefile", "")];
        assert_eq!(look(&[&chores[..], &native].concat()).0, ["setup.py", "native/Makefile"]);
        let cgo =
            [("go.mod", "module a.test/a"), ("keys/a.c", ""), ("Makefile", "all:\n\tCGO_CFLAGS=-O2 docker build .")];
        assert_eq!(look(&cgo).0, ["go.mod"]);
        let below_chores =
            [("Makefile", "all:"), ("lib/CMakeLists.txt", "project(a)"), ("lib/Makefile", ""), ("lib/a.c", "")];
        assert_eq!(look(&below_chores).0, ["Makefile", "lib/CMakeLists.txt"]);
        let library = [("CMakeLists.txt", "PROJECT (a C)"), ("Makefile", ""), ("tests/requirements.txt", "")];
        assert!(look(&library).0.contains(&"CMakeLists.txt".into()));
        assert_eq!(look(&[("Makefile", "all:"), ("tests/a/package.json", NODE)]).0, ["Makefile"]);
    }

    #[test]
    fn a_path_selects_the_units_in_it_or_else_the_one_around_it() {
        let files = [
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
            ("packages/a/package.json", NODE),
            ("services/README.md", ""),
            ("services/api/Cargo.toml", CRATE),
            ("services/api/src/lib.rs", ""),
            ("services/old/Cargo.toml", "["),
        ];
        let units = |path: &str| {
            let selection = crate::domain::Selection {
                paths: path.split(' ').map(String::from).collect(),
                excluded: vec!["**/old".into()],
            };
            let (units, gaps) = look_within(&files, &selection.scope().unwrap());
            assert!(matches!(gaps[..], [(GapReason::NotSelected, _)]));
            units
        };
        assert_eq!(units("services"), ["services/api/Cargo.toml"]);
        assert_eq!(units("services/api/src"), ["services/api/Cargo.toml"]);
        assert_eq!(units("packages/a"), ["package.json"]);
        assert_eq!(units("packages/a services/api/src"), ["services/api/Cargo.toml", "package.json"]);
    }

    #[test]
    fn fixtures_are_named_and_not_built_unless_there_is_nothing_else() {
        let (units, gaps) = look(&[("package.json", NODE), ("test/bad/package.json", "{")]);
        assert_eq!((units.len(), gaps), (1, vec![(GapReason::Fixture, "test/bad/package.json".into())]));
        assert_eq!(look(&[("vendor/drop/package.json", NODE)]).0, ["vendor/drop/package.json"]);
    }

    #[test]
    fn a_broken_manifest_is_named_with_its_line_and_hides_no_other() {
        let (units, gaps) = look(&[("Cargo.toml", "[package]\nname = \n"), ("web/package.json", NODE)]);
        assert_eq!(units, ["web/package.json"]);
        assert!(matches!(&gaps[..], [(GapReason::BrokenManifest, why)] if why.starts_with("Cargo.toml: line 2")));
    }

    #[test]
    fn a_tree_with_no_unit_says_what_it_holds() {
        assert_eq!(look(&[("pom.xml", "")]).1, [(GapReason::Unsupported, "pom.xml".into())]);
        assert_eq!(look(&[("a.rb", ""), ("b.rb", "")]).1[0].1, "no known manifest among *.rb (2)");
    }
}
