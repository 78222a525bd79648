//! The packages of a build: what the mirror has served, arranged by the build's record.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::record::{Purpose, Record};
use crate::common::domain::{
    Dependency, GapReason, Inventory, Owner, Package, PackageId, ReportedGap, Site, Source, Step, Unit, counted,
    is_word,
};
use crate::common::ecosystem::maven::{GRADLE_SCRIPTS, SIDE_FILES, artifact_at};
use crate::common::ecosystem::{Document, join};
use crate::hands::drive::DriverContext;
use crate::hands::drive::loader::Subject;
use crate::hands::files;
use crate::hands::formats::maven::{CATALOG, POM};
use crate::hands::parsers::ZipArchive;
use crate::hands::scan::Fetched;
use crate::hands::tracer::JarOwners;

const PROCESSORS: &str = "META-INF/services/javax.annotation.processing.Processor";
const MAX_PROCESSORS_BYTES: u64 = 64 << 10;
const ARCHIVES: [&str; 5] = [".jar", ".aar", ".war", ".zip", ".gz"];
/// A wrapper fetches this one, which is the build tool itself.
const MAVEN_ITSELF: &str = "org.apache.maven:apache-maven";

#[derive(Default)]
pub struct Stock {
    /// Our own copies, which the build cannot have changed.
    jars: BTreeMap<PackageId, Vec<String>>,
    /// What the project's code or its tests use, each after those that it needs.
    libraries: Vec<PackageId>,
    /// The rest.
    pub tools: Vec<PackageId>,
    /// The classes that each package offers as annotation processors.
    pub processors: Vec<(PackageId, Vec<String>)>,
}

/// Each package's files, by name.
type Served = BTreeMap<PackageId, BTreeMap<String, String>>;

fn served(addresses: Vec<String>, mirror: &str) -> Served {
    let mut all = Served::new();
    for address in addresses {
        let path = address.strip_prefix(mirror).unwrap_or_default().replace("%2B", "+");
        if let Some((package, file)) = artifact_at(&path).filter(|(package, _)| package.name.as_str() != MAVEN_ITSELF) {
            all.entry(package).or_default().insert(file.to_owned(), address);
        }
    }
    all
}

fn has_ending(file: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| file.ends_with(ending))
}

/// Whether a file only describes an artifact.
fn is_description(file: &str) -> bool {
    has_ending(file, &[".pom", ".module"]) || has_ending(file, &SIDE_FILES)
}

/// For the tracer, which asks while the build is still fetching.
pub fn jar_owners(context: &DriverContext, mirror: &str) -> JarOwners {
    let (addresses, mirror) = (context.runner.watch.sink.served_with_ending(), mirror.to_owned());
    Arc::new(move |jar| {
        // Gradle names its own copy of a plug-in after the original.
        let ending = format!("/{}", jar.trim_start_matches("instrumented-"));
        served(addresses(&ending), &mirror).into_keys().collect()
    })
}

impl Stock {
    /// Gives the context the inventory, and has each package read. The gateway must be open.
    pub fn take(context: &mut DriverContext, unit: &Unit, mirror: &str, records: &[&Record]) -> Result<Self> {
        let mut served = served(context.runner.watch.sink.served()(), mirror);
        let needed = records.iter().flat_map(|record| &record.needs).map(|(_, needed)| needed);
        let recorded: BTreeSet<&PackageId> =
            records.iter().flat_map(|it| &it.direct).map(|(_, it)| it).chain(needed).collect();
        // Maven also reads the POMs of parents, and of versions that lose to another.
        let is_described_only = |package: &PackageId, files: &mut BTreeMap<String, String>| {
            files.keys().all(|file| is_description(file)) && !recorded.contains(package)
        };
        let described = served.extract_if(.., is_described_only).map(|(package, _)| package);
        let own = records.iter().flat_map(|record| &record.modules).filter_map(|(module, _)| module.clone());
        context.log.note_own_and_tools(described.chain(own).collect());

        let mut stock = Self::default();
        stock.copy(context, &served)?;
        let inventory = inventory(context, unit, &served, records);
        let direct = records.iter().flat_map(|record| &record.direct);
        let used = direct.filter(|(purpose, _)| *purpose != Purpose::Plugin).map(|(_, package)| package);
        stock.libraries = inventory.closure(used).into_iter().cloned().collect();
        stock.tools = served.into_keys().filter(|package| !stock.libraries.contains(package)).collect();
        let is_built = |folder: &str| {
            records.iter().flat_map(|record| &record.modules).any(|(_, built)| *built == files::in_project(folder))
        };
        context.take_stock(unit, inventory, &is_built);
        if !stock.jars.is_empty() {
            let detail = format!("the jars of {}", counted(stock.jars.len(), "package"));
            context.log.gap(ReportedGap::new(Step::Languages, GapReason::Compiled, detail));
        }
        Ok(stock)
    }

    /// Gets each file from the gateway again, into a folder that did not exist while the build ran.
    fn copy(&mut self, context: &mut DriverContext, served: &Served) -> Result<()> {
        let top = tempfile::Builder::new().prefix(".j").rand_bytes(4).tempdir_in("/workspace")?.keep();
        for (number, (package, addresses)) in served.iter().enumerate() {
            let folder = top.join(number.to_string());
            std::fs::create_dir(&folder)?;
            let (mut archives, mut has_other_files) = (Vec::new(), false);
            for (file, address) in addresses.iter().filter(|(file, _)| !is_description(file)) {
                let is_archive = has_ending(file, &ARCHIVES);
                let place =
                    if is_archive { top.join(format!("{number}-{}.jar", archives.len())) } else { folder.join(file) };
                if let Err(error) = context.runner.download(address, &mut files::create(&place, 0o444)?) {
                    let gap = ReportedGap::new(Step::Scan, GapReason::Unavailable, error.to_string());
                    context.log.gap(gap.of(Some(package.clone())));
                } else if is_archive {
                    archives.push(place);
                } else {
                    has_other_files = true;
                }
            }
            if has_other_files || archives.is_empty() {
                context.dependencies.fetched.push((package.clone(), Fetched::Folder(folder)));
            }
            let processors = Vec::from_iter(archives.iter().filter_map(|jar| processors_in(jar)).flatten());
            if !processors.is_empty() {
                self.processors.push((package.clone(), processors));
            }
            for jar in archives {
                self.jars.entry(package.clone()).or_default().push(jar.display().to_string());
                context.dependencies.fetched.push((package.clone(), Fetched::Archive(jar)));
            }
        }
        Ok(())
    }

    /// That of all libraries. A package that is put first is followed by what it needs, and by everything else.
    pub fn class_path(&self, context: &DriverContext, first: Option<&PackageId>) -> String {
        let own = context.dependencies.inventory.closure(first).into_iter().rev();
        // A build tool says nothing of what a processor needs, if it has fetched that only for the compiler.
        let tools = if first.is_some() { &self.tools[..] } else { &[] };
        let mut seen = BTreeSet::new();
        let packages = own.chain(&self.libraries).chain(tools).filter(|package| seen.insert(*package));
        Vec::from_iter(packages.filter_map(|package| self.jars.get(package)).flatten().map(String::as_str)).join(":")
    }

    pub fn subjects(&self) -> Vec<Subject> {
        let subject = |package: &PackageId| Subject {
            owner: Owner::Package(package.clone()),
            entries: self.jars.get(package).cloned().unwrap_or_default(),
            commands: Vec::new(),
            folder: PathBuf::new(),
        };
        self.libraries.iter().map(subject).collect()
    }
}

fn processors_in(jar: &Path) -> Option<Vec<String>> {
    let (mut archive, mut text) =
        (ZipArchive::new(std::io::BufReader::new(files::open(jar).ok()?)).ok()?, String::new());
    archive.by_name(PROCESSORS).ok()?.take(MAX_PROCESSORS_BYTES).read_to_string(&mut text).ok()?;
    let names = text.lines().map(|line| line.split('#').next().unwrap_or(line).trim());
    Some(names.filter(|name| is_word(name, 500, "_.$")).map(String::from).collect())
}

/// How the name of a Gradle plug-in's marker ends.
const MARKER: &str = ".gradle.plugin";

fn inventory(context: &DriverContext, unit: &Unit, served: &Served, records: &[&Record]) -> Inventory {
    let places: HashMap<&PackageId, u32> = served.keys().zip(0..).collect();
    let mut needs: BTreeMap<&PackageId, BTreeSet<u32>> = BTreeMap::new();
    for (user, needed) in records.iter().flat_map(|record| &record.needs) {
        needs.entry(user).or_default().extend(places.get(needed));
    }
    let package = |id: &PackageId| Package {
        id: id.clone(),
        source: Source::Registry,
        needs: needs.get(id).into_iter().flatten().copied().collect(),
    };
    let mut inventory = Inventory { packages: served.keys().map(package).collect(), direct: Vec::new() };
    let documents = build_files(context, records);
    let dependency = |package: &PackageId, purpose: Purpose| {
        Some(Dependency {
            package: *places.get(package)?,
            site: mention(&documents, package).unwrap_or_else(|| unit.site.clone()),
            configured: purpose == Purpose::Plugin,
            development: purpose != Purpose::Main,
        })
    };
    let mut asked = Vec::from_iter(records.iter().flat_map(|record| &record.direct));
    asked.sort();
    asked.dedup();
    inventory.direct.extend(asked.into_iter().filter_map(|(purpose, package)| dependency(package, *purpose)));
    // Gradle asks for a plug-in through an empty marker, which needs the real one.
    for marker in inventory.direct.clone() {
        let Package { id, needs, .. } = &inventory.packages[marker.package as usize];
        if id.name.as_str().ends_with(MARKER) {
            inventory.direct.extend(needs.iter().map(|&package| Dependency { package, ..marker.clone() }));
        }
    }
    // A plug-in may fetch more by itself, such as an annotation processor or a test runner's parts.
    let reached = &inventory.reached(false) | &inventory.reached(true);
    let unexplained = served.keys().filter(|package| !reached.contains(&places[package]));
    inventory.direct.extend(unexplained.filter_map(|package| dependency(package, Purpose::Test)));
    inventory
}

/// The files in which the project's modules name their dependencies.
fn build_files(context: &DriverContext, records: &[&Record]) -> Vec<Document> {
    let (mut paths, top) = (Vec::new(), context.workspace.path(""));
    let folders =
        records.iter().flat_map(|record| &record.modules).filter_map(|(_, it)| it.strip_prefix(&top).ok()?.to_str());
    for folder in [""].into_iter().chain(folders) {
        for path in [POM, CATALOG].into_iter().chain(GRADLE_SCRIPTS).filter_map(|name| join(folder, name)) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths.iter().filter_map(|path| context.workspace.document(path)).collect()
}

fn mention(documents: &[Document], package: &PackageId) -> Option<Site> {
    let (_, artifact) = package.name.as_str().split_once(':')?;
    let id = artifact.trim_end_matches(MARKER);
    let name = &package.name;
    let spellings = [
        format!(">{artifact}<"),
        format!("{name}:"),
        format!("{name}\""),
        format!("{name}'"),
        format!("\"{id}\""),
        format!("'{id}'"),
    ];
    documents.iter().find_map(|file| Some(file.site_at(spellings.iter().find_map(|it| file.text.find(it))?)))
}
