//! The project files of .NET, with the versions and properties that they take from the folders above them.

use super::{Asked, Manifest, expand};
use crate::common::domain::Ecosystem;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats::{FormatError, Node, ReadFile};

pub const OLD_LIST: &str = "packages.config";
/// MSBuild imports the nearest file of each of these names into a project.
pub const SHARED: [&str; 3] = ["Directory.Build.props", "Directory.Packages.props", "Directory.Build.targets"];

pub fn is_project(path: &str) -> bool {
    [".csproj", ".fsproj", ".vbproj"].iter().any(|ending| path.ends_with(ending))
}

/// The dependencies of any but the old list come with [`link`].
pub fn read(document: Document) -> Result<Manifest, FormatError> {
    if split(&document.path).1 != OLD_LIST {
        document.xml_tree("Project")?;
        return Ok(Manifest::empty(Ecosystem::Nuget, document));
    }
    let tree = document.xml_tree("packages")?;
    let package =
        |it: &Node| asked(it["id"].text(), it["version"].text(), it.at, it["developmentDependency"].text() == "true");
    let asked = tree.each("package").map(package).collect();
    Ok(Manifest { asked, is_own_lockfile: true, ..Manifest::empty(Ecosystem::Nuget, document) })
}

pub fn link(manifests: &mut [Manifest], read: ReadFile) {
    for manifest in manifests.iter_mut().filter(|it| it.ecosystem == Ecosystem::Nuget && !it.is_own_lockfile) {
        let Ok(own) = manifest.document.xml_tree("Project") else { continue };
        let nearest = |name: &str| upwards(split(&manifest.document.path).0).find_map(|it| read(&join(it, name)?).ok());
        let shared = Vec::from_iter(SHARED.into_iter().filter_map(|name| nearest(name)?.xml_tree("Project").ok()));
        let asked = references(&own, &Vec::from_iter([&own].into_iter().chain(&shared)));
        *manifest = Manifest::deferring_to_lockfile(Ecosystem::Nuget, manifest.document.clone(), asked);
    }
}

/// MSBuild ignores the case of names.
fn field<'a>(element: &'a Node, name: &str) -> Option<&'a str> {
    element.entries().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.content())
}

/// Every element of one kind, whatever condition it stands under.
fn elements<'a>(project: &'a Node, kind: &'a str) -> impl Iterator<Item = &'a Node> {
    project.all().into_iter().flat_map(move |node| node.each(kind))
}

/// `files` are the project and those that it imports, in the order in which they outrank each other.
fn references(project: &Node, files: &[&Node]) -> Vec<Asked> {
    let groups = Vec::from_iter(files.iter().flat_map(|file| elements(file, "PropertyGroup")));
    let central = Vec::from_iter(files.iter().flat_map(|file| elements(file, "PackageVersion")));
    let property = |name: &str| groups.iter().find_map(|group| field(group, name)).map(String::from);
    let is_test_runner =
        |it: &Node| field(it, "Include").is_some_and(|name| name.eq_ignore_ascii_case("Microsoft.NET.Test.Sdk"));
    let is_tests = elements(project, "PackageReference").any(is_test_runner);
    let mut all = Vec::new();
    for (kind, is_tool) in [("PackageReference", is_tests), ("GlobalPackageReference", true)] {
        for reference in elements(project, kind) {
            let development =
                is_tool || field(reference, "PrivateAssets").is_some_and(|it| it.eq_ignore_ascii_case("all"));
            let names = expand(field(reference, "Include").unwrap_or_default(), "$(", ')', &property);
            for name in names.split(';').map(str::trim).filter(|name| !name.is_empty()) {
                let is_its = |it: &&&Node| field(it, "Include").is_some_and(|other| other.eq_ignore_ascii_case(name));
                let stated = field(reference, "VersionOverride").or_else(|| field(reference, "Version"));
                let range = stated.or_else(|| field(central.iter().find(is_its)?, "Version")).unwrap_or_default();
                all.push(asked(name, &expand(range, "$(", ')', &property), reference.at, development));
            }
        }
    }
    all
}

/// NuGet takes the lowest version that a range admits.
fn asked(name: &str, range: &str, at: usize, development: bool) -> Asked {
    let lowest = range.trim_start_matches('[').split([',', ']']).next().unwrap_or_default().trim();
    let asked = Asked::new(name, lowest, at, development).exact_if_plain(Ecosystem::Nuget);
    Asked { key: name.to_ascii_lowercase(), ..asked }
}
