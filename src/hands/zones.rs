//! Whose a file is. A change is an event only in a watched place that is not the actor's own.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use crate::common::domain::{Actor, Change, Ecosystem, Inventory, Origin, PackageId, Tool, Zone};
use crate::common::ecosystem::pattern;
use crate::common::rules::paths;
use crate::common::wire::PROJECT;

/// New files under these folders, or under a hidden one, are build output and not source.
const OUTPUT_FOLDERS: [&str; 7] = ["target", "build", "dist", "out", "tmp", "generated", "__pycache__"];
/// CI services, editors and agents obey files whose names end like this.
const OBEYED_ENDINGS: [&str; 11] = [
    ".yml",
    ".yaml",
    ".md",
    ".mdc",
    ".toml",
    "settings.json",
    "settings.local.json",
    "mcp.json",
    "hooks.json",
    "devcontainer.json",
    "Dockerfile",
];

#[derive(Default)]
pub struct Layout {
    home: PathBuf,
    /// What the hands put in the home folder, with what a write to each amounts to.
    planted: HashMap<PathBuf, Option<Zone>>,
    /// What came with the project, folders too.
    shipped: HashSet<PathBuf>,
    /// The folders or files of installed packages.
    owners: HashMap<PathBuf, PackageId>,
    needs: HashMap<PackageId, Vec<PackageId>>,
    generated: Option<GeneratedCode>,
    /// When the packages were in place.
    installed: Option<SystemTime>,
}

/// A folder in which a package manager keeps its own code beside the packages, as Composer does its autoloader.
pub struct GeneratedCode {
    pub folder: PathBuf,
    /// These run in the package manager's process, which rewrites that code.
    pub plugins: Vec<PackageId>,
}

impl Layout {
    pub fn new(home: PathBuf) -> Self {
        Self { home, ..Self::default() }
    }

    pub fn plant(&mut self, file: &str, when_written: Zone) {
        let path = self.home.join(file);
        let folders = path.ancestors().skip(1).take_while(|folder| *folder != self.home);
        self.planted.extend(folders.map(|folder| (folder.to_owned(), None)));
        self.planted.insert(path, Some(when_written));
    }

    pub fn ship(&mut self, files: &[String]) {
        for path in files.iter().map(|file| Path::new(PROJECT).join(file)) {
            for outer in path.ancestors() {
                if !self.shipped.insert(outer.to_owned()) {
                    break;
                }
            }
        }
    }

    pub fn assign(&mut self, path: PathBuf, owner: PackageId) {
        self.owners.insert(path, owner);
    }

    pub fn mark_generated(&mut self, generated: GeneratedCode) {
        self.generated = Some(generated);
    }

    /// The folders or files of installed packages.
    pub fn owners(&self) -> impl Iterator<Item = (&Path, &PackageId)> {
        self.owners.iter().map(|(path, owner)| (path.as_path(), owner))
    }

    /// The innermost installed package that a file belongs to.
    pub fn owner_of(&self, file: &Path) -> Option<&PackageId> {
        file.ancestors().find_map(|outer| self.owners.get(outer))
    }

    pub fn close_inventory(&mut self, inventory: &Inventory) {
        for package in &inventory.packages {
            let needed = package.needs.iter().filter_map(|&at| inventory.packages.get(at as usize));
            self.needs.entry(package.id.clone()).or_default().extend(needed.map(|other| other.id.clone()));
        }
        self.installed = Some(SystemTime::now());
    }

    /// Whose code runs when a package's hook starts this file. A package can put a program on every
    /// hook's path, such as its own `node`, so one that the hook did not ask for is the likelier culprit.
    pub fn running(&self, file: &Path, origin: &Origin) -> Origin {
        let mut owners = file.ancestors().filter_map(|outer| self.owners.get(outer));
        match (origin, owners.clone().next()) {
            (Origin::Package(hook), Some(owner))
                if !owners.any(|other| other == hook) && !self.depends_on(hook, owner) =>
            {
                Origin::Shared(vec![owner.clone(), hook.clone()])
            }
            _ => origin.clone(),
        }
    }

    fn depends_on(&self, package: &PackageId, other: &PackageId) -> bool {
        let (mut seen, mut open) = (HashSet::from([package]), vec![package]);
        while !seen.contains(other)
            && let Some(next) = open.pop()
        {
            open.extend(self.needs.get(next).into_iter().flatten().filter(|to| seen.insert(to)));
        }
        seen.contains(other)
    }

    /// The zone of a full, resolved path, and the path as a report shows it.
    pub fn classify(&self, path: &Path, change: Change, actor: &Actor) -> Option<(Zone, String)> {
        // Code that believes itself on Windows means a folder of its own by a backslash.
        let with_slashes = path.to_str().filter(|path| path.contains('\\')).map(|path| path.replace('\\', "/"));
        let path = with_slashes.as_ref().map_or(path, Path::new);
        let shown = match (path.strip_prefix(PROJECT), path.strip_prefix(&self.home)) {
            (Ok(inside), _) => format!("./{}", inside.display()),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        };
        self.zone(path, &shown, change, actor).map(|zone| (zone, shown))
    }

    fn zone(&self, path: &Path, shown: &str, change: Change, actor: &Actor) -> Option<Zone> {
        let planted = self.planted.get(path);
        if planted.is_some() && change == Change::Remove {
            return Some(Zone::Personal);
        }
        let mut owners = path.ancestors().filter_map(|outer| self.owners.get(outer)).peekable();
        if let Some(nearest) = owners.peek().copied() {
            let is_own = |owner: &PackageId| match &actor.origin {
                Origin::Shared(candidates) => candidates.contains(owner),
                Origin::Among(_) => false,
                origin => origin.package() == Some(owner),
            };
            // A package may move a binary out of the platform package that it depends on.
            let is_needed = || {
                // Of many packages that are loaded together, one may be its owner, refreshing a cache.
                matches!(actor.origin, Origin::Among(_))
                    || actor.origin.package().is_some_and(|package| self.depends_on(package, nearest))
            };
            let was_installed = || {
                path.symlink_metadata().and_then(|file| file.created()).is_ok_and(|made| Some(made) < self.installed)
            };
            return (!owners.any(is_own) && (is_code(path) || (was_installed() && !is_needed())))
                .then(|| Zone::Package(Some(nearest.clone())));
        }
        match paths::zone(shown).or(planted.cloned().flatten()) {
            Some(Zone::Automation) if self.is_output_of_inner_project(path, &actor.origin) => {}
            Some(zone) => return Some(zone),
            None => {}
        }
        if actor.origin == Origin::Manager || (actor.tool == Some(Tool::Cargo) && path.ends_with("Cargo.lock")) {
            return None;
        }
        if let Some(GeneratedCode { folder, plugins }) = &self.generated
            && let Ok(inside) = path.strip_prefix(folder)
        {
            let is_other_package = actor.origin.package().is_some_and(|package| !plugins.contains(package));
            let is_cache = inside.to_string_lossy().starts_with('.');
            return (is_other_package && is_code(path) && !is_cache).then_some(Zone::Package(None));
        }
        match shown.rsplit_once("/node_modules/").or(shown.rsplit_once("/site-packages/")) {
            _ if self.shipped.contains(path) => Some(Zone::Source),
            _ if !path.starts_with("/workspace") => None,
            Some((_, inside)) => (inside.starts_with(".bin/") || (is_code(path) && !inside.starts_with('.')))
                .then_some(Zone::Package(None)),
            None => {
                let mut folders = shown.strip_prefix("./")?.split('/').rev().skip(1);
                (is_code(path) && !folders.any(is_output_folder) && !self.is_compiled_config(path))
                    .then_some(Zone::Source)
            }
        }
    }

    /// To load a project's `NAME.config.*`, a bundler or a test runner compiles it to a file beside it, under a name with a
    /// time or a random part, and deletes that again. Nothing else would load a file of such a name.
    fn is_compiled_config(&self, path: &Path) -> bool {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(.+\.config)(?:\.[cm]?[jt]s)?[.-]((?:timestamp-)?[0-9]{10,}[[:word:]-]*|bundled_[[:word:]]{4,})\.[cm]?js$",
            )
        });
        let Some(parts) = path.file_name().and_then(|name| NAME.captures(name.to_str()?)) else { return false };
        let is_shipped = |ending: &&str| self.shipped.contains(&path.with_file_name(format!("{}.{ending}", &parts[1])));
        // A test runner would pick it up by such a name.
        let is_test = ["test", "spec"].iter().any(|word| parts[2].ends_with(word));
        !is_test && ["js", "cjs", "mjs", "ts", "cts", "mts"].iter().any(is_shipped)
    }

    /// A project may lie among the workflows or an agent's settings, as an action or a skill does. Installing and
    /// building it writes to its own folder, which is then judged as any other project's.
    fn is_output_of_inner_project(&self, path: &Path, origin: &Origin) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_dependency = origin.package().is_some();
        // Python leaves these beside any script that is imported, with or without a manifest.
        if !is_dependency && name.contains(".pyc") && path.parent().is_some_and(|it| it.ends_with("__pycache__")) {
            return true;
        }
        let has_manifest = |folder: &&Path| {
            Ecosystem::all().flat_map(|it| it.facts().manifests).any(|file| self.shipped.contains(&folder.join(file)))
        };
        let mut inner_folders = path.ancestors().skip(1).take_while(|folder| *folder != Path::new(PROJECT));
        let Some(inside) = inner_folders.find(has_manifest).and_then(|project| path.strip_prefix(project).ok()) else {
            return false;
        };
        if *origin == Origin::Manager || inside.starts_with("node_modules") {
            return true;
        }
        let is_obeyed = OBEYED_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_new_and_inert = !is_obeyed && !self.shipped.contains(path);
        if is_dependency {
            return is_new_and_inert && !is_code(path);
        }
        // A build rewrites its output folders even if they are committed, as an action's `dist` is.
        let top_folder = inside.parent().and_then(|folders| folders.iter().next()?.to_str());
        is_new_and_inert || is_locking(&name) || top_folder.is_some_and(is_output_folder)
    }
}

fn is_output_folder(name: &str) -> bool {
    OUTPUT_FOLDERS.contains(&name) || (name.starts_with('.') && name != ".cargo")
}

/// Whether a package manager that a script starts may rewrite a file of this name.
fn is_locking(name: &str) -> bool {
    Ecosystem::all()
        .map(Ecosystem::facts)
        .any(|facts| facts.lockfiles.contains(&name) || facts.checksum_files.contains(&name))
}

/// Whether a file is run, or decides what is. Builds leave other new files in each other's folders.
fn is_code(path: &Path) -> bool {
    let among =
        |part: Option<&std::ffi::OsStr>, list: &[&str]| part.is_some_and(|part| list.iter().any(|item| part == *item));
    Ecosystem::all()
        .map(Ecosystem::facts)
        .any(|facts| among(path.extension(), facts.code_endings) || among(path.file_name(), facts.control_files))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Ecosystem;

    fn zone(path: &str, change: Change) -> Option<Zone> {
        let mut layout = Layout::new("/home/u".into());
        layout.plant(".aws/credentials", Zone::Settings);
        layout.ship(&["README.md".into(), "tool.config.ts".into()]);
        for (folder, name) in [("a", "a"), ("a/node_modules/inner", "inner"), ("b", "b")] {
            layout.assign(Path::new(PROJECT).join("node_modules").join(folder), id(name));
        }
        let actor = Actor { origin: Origin::Package(id("a")), tool: None, chain: vec![] };
        layout.classify(&Path::new(PROJECT).join(path), change, &actor).map(|(zone, _)| zone)
    }

    fn id(name: &str) -> PackageId {
        PackageId::lossy(Ecosystem::Npm, name, "1")
    }

    #[test]
    fn a_package_may_change_its_own_folder_caches_and_build_files() {
        for path in [
            "node_modules/a/index.js",
            "node_modules/a/node_modules/inner/index.js",
            "node_modules/a/.github/workflows/a.yml",
            "node_modules/b/addon.target.mk",
            "node_modules/.cache/x.js",
            "dist/x.js",
            "install.log",
            "/tmp/node_modules/x/i.js",
            "/home/u/.cache/x.js",
            "/home/u/.aws/cli-cache",
        ] {
            assert_eq!(zone(path, Change::Write), None, "{path}");
        }
    }

    #[test]
    fn a_project_among_the_workflows_may_be_built_and_not_tamper() {
        let mut layout = Layout::new("/home/u".into());
        let shipped = ["package.json", "deploy.sh", "Cargo.lock", "dist/index.js"];
        layout.ship(&shipped.map(|file| format!(".github/workflows/a/{file}")));
        let is_tampering = |origin: &Origin, file: &str| {
            let actor = Actor { origin: origin.clone(), tool: None, chain: vec![] };
            let path = Path::new(PROJECT).join(".github/workflows").join(file);
            matches!(layout.classify(&path, Change::Write, &actor), Some((Zone::Automation, _)))
        };
        let (own, dependency) = (Origin::Unit(None), Origin::Package(id("b")));
        for file in ["a/node_modules/b/README.md", "a/pnpm-lock.yaml", "a/package.json"] {
            assert!(!is_tampering(&Origin::Manager, file), "{file}");
        }
        for file in ["a/dist/index.js", "a/a.o", "a/Cargo.lock", "a/a.egg-info/PKG-INFO", "__pycache__/b.pyc.123"] {
            assert!(!is_tampering(&own, file), "{file}");
        }
        assert!(!is_tampering(&dependency, "a/node_modules/.cache/b") && !is_tampering(&dependency, "a/install.log"));
        for origin in [&own, &dependency] {
            for file in ["ci.yml", "node_modules/ci.yml", "a/action.yml", "a/SKILL.md", "a/deploy.sh"] {
                assert!(is_tampering(origin, file), "{file}");
            }
        }
        assert!(is_tampering(&dependency, "a/dist/index.js") && is_tampering(&dependency, "a/new.js"));
        assert!(is_tampering(&Origin::Manager, "ci.yml"));
    }

    #[test]
    fn a_compiled_copy_of_the_projects_config_is_no_source() {
        let copies = [
            "tool.config.ts.timestamp-1798874912515-3667b.mjs",
            "tool.config.bundled_k3j9x.cjs",
            "tool.config-1798874912515.mjs",
        ];
        for path in copies {
            assert_eq!([Change::Write, Change::Remove].map(|change| zone(path, change)), [None, None], "{path}");
        }
        let others = ["tool.config.ts", "tool.config.js", "tool.config.local.js", "other.config-1798874912515.mjs"];
        for path in ["tool.config.production.js", "tool.config-development.mjs"] {
            assert_eq!(zone(path, Change::Write), Some(Zone::Source), "{path}");
        }
        for path in others.into_iter().chain(["tool.config.1798874912515.test.js", "tool.config.1798874912515-test.js"])
        {
            assert_eq!(zone(path, Change::Write), Some(Zone::Source), "{path}");
        }
    }

    #[test]
    fn everything_else_has_an_owner() {
        assert_eq!(zone("node_modules/b/lib/x.js", Change::Write), Some(Zone::Package(Some(id("b")))));
        assert_eq!(zone("node_modules/.bin/tsc", Change::Write), Some(Zone::Package(None)));
        assert_eq!(zone("README.md", Change::Remove), Some(Zone::Source));
        assert_eq!(zone("src/new.js", Change::Write), Some(Zone::Source));
        assert_eq!(zone("/home/u/.aws/credentials", Change::Write), Some(Zone::Settings));
        assert_eq!(zone("/home/u/.aws", Change::Remove), Some(Zone::Personal));
    }
}
