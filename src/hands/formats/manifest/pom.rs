//! `pom.xml`, with what it takes from the parents and the bills of materials that lie in the target.

use std::collections::{BTreeSet, HashMap};

use super::{Asked, Manifest, expand};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::places::is_fixture;
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats::{FormatError, Node};

/// The most parents of one project, and the most bills of materials that its versions are looked for in.
const MAX_FILES: usize = 32;

/// The parsed files of the target.
struct Poms {
    trees: HashMap<String, Node>,
    /// The path of each, by `group:artifact`.
    paths: HashMap<String, String>,
}

/// A project and its parents, the nearest first.
struct Lineage<'a>(Vec<&'a Node>);

/// Its dependencies come with [`link`].
pub fn read(document: Document) -> Result<Manifest, FormatError> {
    let owner = name_of(&document.xml_tree("project")?);
    Ok(Manifest { owner, is_own_lockfile: true, ..Manifest::empty(Ecosystem::Maven, document) })
}

pub fn link(manifests: &mut [Manifest]) {
    let is_pom = |manifest: &&mut Manifest| split(&manifest.document.path).1 == "pom.xml";
    let manifests = Vec::from_iter(manifests.iter_mut().filter(is_pom));
    let mut poms = Poms { trees: HashMap::new(), paths: HashMap::new() };
    for Manifest { document, owner, .. } in manifests.iter().map(|manifest| &**manifest) {
        poms.trees.extend(document.xml_tree("project").map(|tree| (document.path.clone(), tree)));
        poms.paths.entry(owner.clone()).or_insert_with(|| document.path.clone());
    }
    for manifest in manifests {
        let mut unknown = BTreeSet::new();
        manifest.asked = poms.asked_by(&manifest.document.path, &mut unknown);
        manifest.unknown = Vec::from_iter(unknown);
    }
}

/// A project may leave its group to its parent.
fn name_of(project: &Node) -> String {
    let group = if project.has("groupId") { &project["groupId"] } else { &project["parent"]["groupId"] };
    format!("{}:{}", group.content(), project["artifactId"].content())
}

/// The project itself and each of its profiles, any of which a user may switch on.
pub fn with_profiles(project: &Node) -> impl Iterator<Item = &Node> {
    [project].into_iter().chain(project["profiles"].each("profile"))
}

impl Poms {
    fn asked_by(&self, path: &str, unknown: &mut BTreeSet<String>) -> Vec<Asked> {
        let lineage = self.lineage(path, unknown);
        let managed = self.managed(&lineage, unknown);
        let mut asked = Vec::new();
        for part in lineage.0.iter().take(1).flat_map(|project| with_profiles(project)) {
            for dependency in part["dependencies"].each("dependency") {
                let name = lineage.name(dependency);
                let fallback = managed.get(&name).cloned().unwrap_or_default();
                let stated = |key: &str, otherwise| {
                    Some(lineage.fill(&dependency[key])).filter(|it| !it.is_empty()).unwrap_or(otherwise)
                };
                let (version, scope) = (stated("version", fallback.version), stated("scope", fallback.scope));
                let mut one = self.asked(&name, &version, dependency, scope == "test");
                if scope == "system" {
                    one.source = Source::Local;
                }
                asked.push(one);
            }
            let build = &part["build"];
            for plugin in build["plugins"].each("plugin").chain(build["extensions"].each("extension")) {
                let name = lineage.name(plugin);
                asked.push(self.asked(&name, &lineage.plugin_version(plugin, &name), plugin, true));
            }
        }
        // Its name holds a property from a file that is not here.
        for one in asked.extract_if(.., |one| one.name.contains("${")) {
            unknown.insert(one.name);
        }
        asked
    }

    fn asked(&self, name: &str, version: &str, element: &Node, development: bool) -> Asked {
        let only = version.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|it| !it.contains(','));
        let at = element["artifactId"].at.max(element.at);
        let mut asked = Asked::new(name, only.unwrap_or(version), at, development).exact_if_plain(Ecosystem::Maven);
        // Test data may bear the name of a real dependency.
        if self.paths.get(name).is_some_and(|path| !is_fixture(path)) {
            asked.source = Source::Local;
        }
        asked
    }

    fn lineage(&self, path: &str, unknown: &mut BTreeSet<String>) -> Lineage<'_> {
        let (mut projects, mut path) = (Vec::new(), path.to_owned());
        while let Some(project) = self.trees.get(&path).filter(|_| projects.len() < MAX_FILES) {
            projects.push(project);
            let parent = &project["parent"];
            if parent.is_null() {
                break;
            }
            let name = name_of(parent);
            let relative = if parent.has("relativePath") { parent["relativePath"].content() } else { ".." };
            let stated = join(split(&path).0, relative)
                .and_then(|it| if it.ends_with(".xml") { Some(it) } else { join(&it, "pom.xml") });
            let is_parent =
                |other: &String| *other != path && self.trees.get(other).is_some_and(|it| name_of(it) == name);
            match stated.filter(is_parent).or_else(|| self.paths.get(&name).cloned().filter(is_parent)) {
                Some(found) => path = found,
                None => {
                    unknown.insert(format!("the parent {name}"));
                    break;
                }
            }
        }
        Lineage(projects)
    }

    /// What a project states itself outranks its parents, and those outrank what any of them imports.
    fn managed(&self, first: &Lineage, unknown: &mut BTreeSet<String>) -> HashMap<String, Managed> {
        let (mut managed, mut imported) = (HashMap::new(), Vec::new());
        let mut lineage = Lineage(first.0.clone());
        for next in 0..MAX_FILES {
            let parts = lineage.0.iter().flat_map(|project| with_profiles(project));
            for dependency in parts.flat_map(|part| part["dependencyManagement"]["dependencies"].each("dependency")) {
                let (name, scope) = (lineage.name(dependency), lineage.fill(&dependency["scope"]));
                match (&*scope, self.paths.get(&name)) {
                    ("import", Some(path)) => imported.push(path),
                    ("import", None) => drop(unknown.insert(format!("the bill of materials {name}"))),
                    _ => drop(
                        managed.entry(name).or_insert(Managed { version: lineage.fill(&dependency["version"]), scope }),
                    ),
                }
            }
            let Some(path) = imported.get(next) else { break };
            lineage = self.lineage(path, unknown);
        }
        managed
    }
}

#[derive(Clone, Default)]
struct Managed {
    version: String,
    scope: String,
}

impl Lineage<'_> {
    /// Of a dependency or a plug-in.
    fn name(&self, element: &Node) -> String {
        let group =
            if element.has("groupId") { self.fill(&element["groupId"]) } else { "org.apache.maven.plugins".into() };
        format!("{group}:{}", self.fill(&element["artifactId"]))
    }

    fn plugin_version(&self, plugin: &Node, name: &str) -> String {
        let lists = self.0.iter().flat_map(|it| [&it["build"]["plugins"], &it["build"]["pluginManagement"]["plugins"]]);
        let namesakes = lists.flat_map(|list| list.each("plugin")).filter(|other| self.name(other) == name);
        let stated = [plugin].into_iter().chain(namesakes).find(|it| it.has("version"));
        stated.map(|it| self.fill(&it["version"])).unwrap_or_default()
    }

    fn fill(&self, element: &Node) -> String {
        expand(element.content(), "${", '}', &|name| self.property(name).map(String::from))
    }

    fn property(&self, name: &str) -> Option<&str> {
        let project = self.0.first()?;
        let found = match name.strip_prefix("project.").or(name.strip_prefix("pom.")) {
            Some(field @ ("groupId" | "version")) if !project.has(field) => &project["parent"][field],
            Some(field @ ("groupId" | "artifactId" | "version")) => &project[field],
            Some(field) if let Some(field) = field.strip_prefix("parent.") => &project["parent"][field],
            _ => {
                let parts = self.0.iter().copied().chain(self.0.iter().flat_map(|it| it["profiles"].each("profile")));
                parts.map(|part| &part["properties"][name]).find(|value| !value.is_null())?
            }
        };
        (!found.is_null()).then(|| found.content())
    }
}
