//! Projects with a base, and the change that brings something in.

use serde_json::json;

use super::registry::Package;
use super::{Lab, Review, git};

impl Lab {
    /// Commits the project as the base of what follows.
    pub fn based(self) -> Self {
        let (repository, commit) = git::commit(&self.project());
        repository.tag_lightweight("base", &repository.find_object(commit, None).unwrap(), false).unwrap();
        self
    }

    /// An npm project whose change takes a dependency to version 1.0.1, or adds it.
    pub fn updating(before: Option<&Package>, update: Package) -> Self {
        let lab = Self::npm(before.as_slice(), json!({})).based();
        let manifest = json!({ "name": "app", "dependencies": { &update.name: "1.0.1" } });
        lab.registry.publish_npm(&update.field("version", "1.0.1".into()));
        lab.file("package.json", serde_json::to_string_pretty(&manifest).unwrap());
        lab
    }

    /// An npm project whose build copies its source, and whose change adds that source and this output.
    pub fn with_output(source: &str, output: &str) -> Self {
        let lab = Self::npm(&[], json!({ "scripts": { "build": "cp source.js dist/index.js" } })).based();
        lab.file("source.js", source).file("dist/index.js", output);
        lab
    }

    pub fn probe_change(&self) -> Review {
        self.run(self.probing_command().args(["--base", "base"]))
    }
}

/// A package with these files. Its `setup.js`, if it has one, is its install hook.
pub fn npm_package(name: &str, files: &[(&str, &str)]) -> Package {
    let package = files.iter().fold(Package::new(name), |package, (path, text)| package.file(path, *text));
    if files.iter().any(|(path, _)| *path == "setup.js") {
        return package.field("scripts", json!({ "postinstall": "node setup.js" }));
    }
    package
}
