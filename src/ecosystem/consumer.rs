//! The smallest project that depends on one package, so that it is installed the way its users get it.

use serde_json::json;

use super::{Document, Home};
use crate::domain::{Ecosystem, PackageId, Survey, TreePath, Unit};

/// The one unit of a package target. It stands at the package's own manifest, which is among `files`.
pub fn survey(package: &PackageId, files: &[String], read: &dyn Fn(&str) -> Result<Document, String>) -> Survey {
    let path = Home::manifest(package.ecosystem, files).or(files.first().map(String::as_str)).unwrap_or_default();
    let site = read(path).unwrap_or_else(|_| Document { path: path.into(), text: String::new() }).site_at(0);
    let unit = Unit { ecosystem: package.ecosystem, folder: TreePath::default(), site, covers: Vec::new() };
    Survey { units: vec![unit], ..Survey::default() }
}

/// Each file's path and text. `wheel` is the package's file, if that lies in the project and in no registry.
pub fn files(package: &PackageId, wheel: Option<&str>) -> Vec<(&'static str, String)> {
    let PackageId { name, version, .. } = package;
    let version = version.as_ref().map_or("", |version| version.as_str());
    match package.ecosystem {
        Ecosystem::Cargo => {
            let head = "[package]\nname = \"consumer-app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
            let manifest = format!("{head}[lib]\ndoctest = false\n[dependencies]\n\"{name}\" = \"={version}\"\n");
            vec![("Cargo.toml", manifest), ("src/lib.rs", String::new())]
        }
        Ecosystem::Npm => {
            let manifest =
                json!({ "name": "consumer-app", "private": true, "dependencies": { name.as_str(): version } });
            vec![("package.json", format!("{manifest:#}\n"))]
        }
        Ecosystem::Go | Ecosystem::C => Vec::new(),
        Ecosystem::Pypi => {
            vec![("requirements.txt", wheel.map_or(format!("{name}=={version}\n"), |file| format!("./{file}\n")))]
        }
    }
}
