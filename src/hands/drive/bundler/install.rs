//! Gets the gems of a lockfile and unpacks them. None of their code runs here.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Bundler, GEM_HOME};
use crate::common::domain::{
    Checksum, Dependency, Ecosystem, GapReason, Inventory, Outcome, Package, PackageId, ReportedGap, Source, Step,
    listed,
};
use crate::common::ecosystem::{gem, join, split};
use crate::common::store;
use crate::hands::drive::DriverContext;
use crate::hands::drive::uninstalled::{self, Code, Uninstalled};
use crate::hands::formats::gem::ANY_SOURCE;
use crate::hands::formats::lock::gem::LockedGem;
use crate::hands::tracer::Job;
use crate::hands::{files, formats};

pub struct InstalledGem {
    pub id: PackageId,
    pub source: Source,
    /// It is the project's own gem.
    pub is_project: bool,
    pub folder: PathBuf,
    /// Its specification's file, if it has native extensions.
    pub to_build: Option<String>,
    /// The files that RubyGems takes for plug-ins.
    pub plugins: Vec<String>,
    load_paths: Vec<String>,
}

impl InstalledGem {
    /// The file that is named after it, and the others at the top of its library.
    pub fn entries(&self) -> Vec<String> {
        let name = self.id.name.as_str();
        let mut entries = Vec::new();
        for folder in self.load_paths.iter().map(Path::new) {
            let named = [name.to_owned(), name.replace('-', "/")].map(|stem| folder.join(stem + ".rb"));
            let mut others = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|file| file.path()));
            others.sort();
            for file in named.into_iter().chain(others).filter(|file| file.is_file()) {
                let file = file.display().to_string();
                if file.ends_with(".rb") && !self.plugins.contains(&file) && !entries.contains(&file) {
                    entries.push(file);
                }
            }
        }
        entries
    }
}

pub fn load_path(gems: &[InstalledGem]) -> String {
    Vec::from_iter(gems.iter().flat_map(|gem| &gem.load_paths).map(String::as_str)).join(":")
}

/// Bundler shares its process with the `Gemfile`, and so reaches only the registry. The hands check out each locked
/// commit where Bundler looks for it, and have git take the repository from there.
pub fn check_out_repositories(context: &mut DriverContext, locked: &[LockedGem]) -> Result<()> {
    let mut settings = std::fs::File::options().append(true).open(context.home.join(".config/git/config"))?;
    for gem in locked.iter().filter(|gem| gem.entry.source == Source::Git) {
        let Some((folder, commit)) = checkout_of(gem).filter(|(folder, _)| !folder.exists()) else { continue };
        let place = folder.display().to_string();
        let clone = context.job(["git", "clone", "--quiet", "--no-checkout", "--", &gem.remote, &place]);
        let checkout = context.job(["git", "-C", &place, "checkout", "--quiet", "--detach", commit]);
        // If either fails, the folder has no gem, and that is named as the gap.
        for job in [clone, checkout] {
            context.run(&Job { folder: "/tmp".into(), ..job })?;
        }
        let [place, remote] = [&*place, &*gem.remote].map(serde_json::Value::from);
        writeln!(settings, "[url {place}]\n\tinsteadOf = {remote}")?;
    }
    Ok(())
}

/// The folder and the commit of a gem from a repository.
fn checkout_of(gem: &LockedGem) -> Option<(PathBuf, &str)> {
    let is_commit = |text: &&str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let commit = gem.entry.addresses.first()?.rsplit('#').next().filter(is_commit)?;
    let repository = split(gem.remote.trim_end_matches('/')).1.rsplit(':').next()?.trim_end_matches(".git");
    Some((Path::new(GEM_HOME).join(format!("bundler/gems/{repository}-{}", commit.get(..12)?)), commit))
}

/// The mirror has stood in for them, so users may get other gems of the same names.
fn name_other_sources(context: &mut DriverContext, locked: &[LockedGem]) {
    let from_registries = locked.iter().filter(|gem| gem.entry.source == Source::Registry);
    let mut others = Vec::from_iter(from_registries.map(|gem| &*gem.remote));
    others.retain(|remote| *remote != ANY_SOURCE && !context.dependencies.is_registry(remote));
    others.dedup();
    if !others.is_empty() {
        let detail = listed(&others, 5) + "; the operator's registry was used instead";
        context.log.gap(ReportedGap::new(Step::Packages, GapReason::UnknownSource, detail));
    }
}

/// Gives the context the inventory. Also says whether every gem could be had.
pub fn install(
    bundler: &Bundler,
    context: &mut DriverContext,
    locked: &[LockedGem],
) -> Result<(Vec<InstalledGem>, bool)> {
    name_other_sources(context, locked);
    // Each gem in the build that suits this machine best.
    let mut chosen: BTreeMap<&str, &LockedGem> = BTreeMap::new();
    for gem in locked.iter().filter(|gem| gem::fit(&gem.release).is_some()) {
        let known = chosen.entry(&gem.entry.name).or_insert(gem);
        if gem::fit(&gem.release) < gem::fit(&known.release) {
            *known = gem;
        }
    }
    let for_other_systems = locked.iter().filter(|gem| !chosen.contains_key(&*gem.entry.name));
    let unread = |gem: &LockedGem| Uninstalled { package: id_of(gem), is_direct: gem.entry.direct, code: Code::Unread };
    uninstalled::read_and_name(context, for_other_systems.map(unread).collect());

    let mut unpacked =
        unpack(bundler, context, chosen.values().copied().filter(|gem| gem.entry.source == Source::Registry))?;
    let mut gems = Vec::new();
    for gem in chosen.values() {
        let installed = match gem.entry.source {
            Source::Registry => unpacked.remove(&file_name(gem)).map(|facts| from_facts(gem, &facts)),
            _ => outside_registry(context, gem),
        };
        match installed {
            Some(installed) => gems.push((installed, *gem)),
            None => context.log.gap(ReportedGap::new(Step::Fetch, GapReason::Unavailable, "").of(Some(id_of(gem)))),
        }
    }
    let is_whole = gems.len() == chosen.len();
    take_stock(bundler, context, &gems);
    let inventory = &context.dependencies.inventory;
    let order = inventory.closure(inventory.packages.iter().map(|package| &package.id));
    gems.sort_by_key(|(gem, _)| order.iter().position(|id| **id == gem.id).unwrap_or(usize::MAX));
    Ok((gems.into_iter().map(|(installed, _)| installed).collect(), is_whole))
}

fn id_of(gem: &LockedGem) -> PackageId {
    PackageId::lossy(Ecosystem::Gem, &gem.entry.name, &gem.entry.version)
}

fn file_name(gem: &LockedGem) -> String {
    format!("{}-{}.gem", gem.entry.name, gem.release)
}

/// What our script says of each gem that it has unpacked, by the name of its file.
fn unpack<'a>(
    bundler: &Bundler,
    context: &mut DriverContext,
    gems: impl Iterator<Item = &'a LockedGem>,
) -> Result<HashMap<String, Vec<(String, String)>>> {
    let folder = tempfile::tempdir_in("/workspace")?;
    let mut job = Job { answers: true, folder: folder.path().into(), ..bundler.helper(context, &["unpack", GEM_HOME]) };
    // The `Gemfile` has run, and could have put a gem there that this process would load.
    job.set("GEM_HOME", "/nonexistent");
    for gem in gems.filter(|gem| gem::gem_in(&file_name(gem)).is_some()) {
        let place = folder.path().join(file_name(gem));
        let address = format!("{}gems/{}", bundler.mirror, file_name(gem));
        if context.runner.download(&address, &mut files::create(&place, 0o644)?).is_err() {
            continue;
        }
        let locked = gem.entry.checksums.first().and_then(|text| Checksum::from_labelled(text));
        match locked {
            Some(locked) if store::checksum(&mut files::open(&place)?, locked.algorithm)? != locked => {
                let gap = ReportedGap::new(
                    Step::Fetch,
                    GapReason::Unavailable,
                    "it differs from its checksum in the lockfile",
                );
                context.log.gap(gap.of(Some(id_of(gem))));
            }
            _ => job.arguments.push(file_name(gem)),
        }
    }
    let finished = context.run(&job)?;
    if finished.outcome != Outcome::Passed {
        context.log.keep_output(&finished);
    }
    let mut facts: HashMap<String, Vec<(String, String)>> = HashMap::new();
    for line in String::from_utf8_lossy(&finished.answer).lines() {
        if let [file, kind, path] = Vec::from_iter(line.split('\t'))[..] {
            facts.entry(file.into()).or_default().push((kind.into(), path.into()));
        }
    }
    Ok(facts)
}

fn from_facts(gem: &LockedGem, facts: &[(String, String)]) -> InstalledGem {
    let all =
        |wanted: &str| Vec::from_iter(facts.iter().filter(|(kind, _)| kind == wanted).map(|(_, path)| path.clone()));
    InstalledGem {
        id: id_of(gem),
        source: Source::Registry,
        is_project: false,
        folder: Path::new(GEM_HOME).join("gems").join(file_name(gem).trim_end_matches(".gem")),
        to_build: all("extensions").pop(),
        plugins: all("plugin"),
        load_paths: all("library"),
    }
}

/// A gem in a folder of the target, or in a checkout.
fn outside_registry(context: &DriverContext, gem: &LockedGem) -> Option<InstalledGem> {
    let top = if gem.entry.source == Source::Local {
        files::in_project(&join(&context.workspace.folder, &gem.remote)?)
    } else {
        checkout_of(gem)?.0
    };
    // One repository or folder may hold several gems.
    let folder = [top.join(&gem.entry.name), top]
        .into_iter()
        .find(|it| it.join("lib").is_dir() || it.join(format!("{}.gemspec", gem.entry.name)).exists())?;
    Some(InstalledGem {
        id: id_of(gem),
        source: gem.entry.source,
        is_project: folder == context.workspace.path(""),
        load_paths: vec![folder.join("lib").display().to_string()],
        folder,
        to_build: None,
        plugins: Vec::new(),
    })
}

fn take_stock(bundler: &Bundler, context: &mut DriverContext, gems: &[(InstalledGem, &LockedGem)]) {
    let (own, others): (Vec<_>, Vec<_>) = gems.iter().partition(|(gem, _)| gem.is_project);
    let places: HashMap<&str, u32> = others.iter().map(|(gem, _)| gem.id.name.as_str()).zip(0..).collect();
    let needs_of = |gem: &LockedGem| {
        Vec::from_iter(gem.entry.needs.iter().flatten().filter_map(|name| places.get(&**name).copied()))
    };
    let shipped = Vec::from_iter(own.iter().flat_map(|(_, locked)| needs_of(locked)));
    let asked =
        formats::of(Ecosystem::Gem).read_manifest(bundler.gemfile.clone()).map(|it| it.asked).unwrap_or_default();
    let mut inventory = Inventory::default();
    for ((gem, locked), package) in others.into_iter().zip(0..) {
        context.assign(gem.folder.clone(), gem.id.clone(), gem.source == Source::Local);
        inventory.packages.push(Package { id: gem.id.clone(), source: gem.source, needs: needs_of(locked) });
        if locked.entry.direct || shipped.contains(&package) {
            let line = asked.iter().find(|asked| asked.name == locked.entry.name);
            // What the project's own gem does not need, and the `Gemfile` does not name, its specification has for development.
            let development = !shipped.contains(&package) && line.map_or(!own.is_empty(), |line| line.development);
            let site = bundler.gemfile.site_at(line.map_or(0, |line| line.at));
            inventory.direct.push(Dependency { package, site, configured: false, development });
        }
    }
    context.log.note_own_and_tools(own.iter().map(|(gem, _)| gem.id.clone()).collect());
    context.take_stock(&bundler.unit, inventory, &|_| true);
}
