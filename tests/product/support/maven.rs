//! Jars that the machine's JDK compiles, in a Maven repository on the lab's registry.

use std::path::{Path, PathBuf};
use std::process::Command;

use data_encoding::HEXLOWER;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::registry::Registry;
use super::tools::succeed;
use super::{archive, write};

pub const GROUP: &str = "test.corp";

/// An artifact of [`GROUP`].
#[derive(Clone, Default)]
pub struct Artifact {
    name: String,
    version: String,
    files: Vec<(String, Vec<u8>)>,
    needs: Vec<String>,
}

/// A Java statement that reads a file in the home folder.
pub fn reading(file: &str) -> String {
    let path = format!(r#"java.nio.file.Paths.get(System.getProperty("user.home"), "{file}")"#);
    format!("try {{ java.nio.file.Files.readAllBytes({path}); }} catch (Exception error) {{}}")
}

pub fn dependency(name: &str) -> String {
    format!("<dependency><groupId>{GROUP}</groupId><artifactId>{name}</artifactId><version>1.0</version></dependency>")
}

pub fn pom(name: &str, version: &str, rest: &str) -> String {
    let head = format!("<groupId>{GROUP}</groupId><artifactId>{name}</artifactId><version>{version}</version>");
    format!("<project><modelVersion>4.0.0</modelVersion>{head}\n{rest}</project>\n")
}

/// The `lib` folder of the tool whose script is on `PATH`.
pub fn libraries_of(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let script = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.exists());
    script
        .unwrap_or_else(|| panic!("{program} is not on PATH"))
        .canonicalize()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name("lib")
}

impl Artifact {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), version: "1.0".into(), ..Self::default() }
    }

    pub fn version(self, version: &str) -> Self {
        Self { version: version.into(), ..self }
    }

    pub fn needs(mut self, name: &str) -> Self {
        self.needs.push(name.into());
        self
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.push((path.into(), text.into()));
        self
    }

    /// A class in no package, compiled against the jars in a folder. `rest` follows its name.
    pub fn class(mut self, name: &str, rest: &str, libraries: Option<&Path>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join(format!("{name}.java"));
        write(&source, format!("public class {name} {rest}"));
        let mut javac = Command::new("javac");
        javac
            .args(["-proc:none", "-cp", &libraries.map_or(".".into(), |it| format!("{}/*", it.display()))])
            .arg(&source);
        succeed(&mut javac);
        self.files.push((format!("{name}.class"), std::fs::read(source.with_extension("class")).unwrap()));
        self
    }
}

impl Registry {
    /// With its checksum beside it.
    pub fn put_maven(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let checksum = HEXLOWER.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes.as_ref()).as_ref());
        self.put(&format!("/maven/{path}.sha1"), checksum);
        self.put(&format!("/maven/{path}"), bytes.as_ref());
    }

    /// Each list of versions replaces the one before, so give all versions of an artifact at once.
    pub fn publish_maven(&self, artifacts: &[Artifact]) {
        for Artifact { name, version, files, needs } in artifacts {
            let folder = format!("{}/{name}", GROUP.replace('.', "/"));
            let needs: String = needs.iter().map(|name| dependency(name)).collect();
            let stem = format!("{folder}/{version}/{name}-{version}");
            self.put_maven(
                &format!("{stem}.pom"),
                pom(name, version, &format!("<dependencies>{needs}</dependencies>")),
            );
            let manifest = ("META-INF/MANIFEST.MF".to_owned(), b"Manifest-Version: 1.0\n".to_vec());
            self.put_maven(&format!("{stem}.jar"), archive::zip(&[&[manifest], &files[..]].concat()));
            let versions = artifacts.iter().filter(|other| other.name == *name);
            let versions: String = versions.map(|it| format!("<version>{}</version>", it.version)).collect();
            let metadata = format!("<metadata><versioning><versions>{versions}</versions></versioning></metadata>");
            self.put_maven(&format!("{folder}/maven-metadata.xml"), metadata);
        }
    }
}
