//! Cargo, npm, Python and Go registries on one loopback port, with packages made in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use data_encoding::{BASE64, HEXLOWER};
use ring::digest::{SHA256, SHA512, digest};
use serde_json::{Value, json};

use super::server::{Reply, Request, Server};

/// A build backend with no dependencies. It runs `setup.py`, then hands over a finished wheel.
const BACKEND: &str = "import runpy, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    runpy.run_path('setup.py')
    shutil.copy('WHEEL', wheel_directory)
    return 'WHEEL'
";

/// Of version 1.0.0, unless it is an npm package with a `version` field.
#[derive(Clone, Default)]
pub struct Package {
    pub name: String,
    files: Vec<(String, Vec<u8>)>,
    /// Those without a file are not published.
    needs: Vec<Package>,
    /// More of `package.json`.
    fields: Value,
    /// More of `Cargo.toml`.
    tables: String,
}

type Override = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

#[derive(Default)]
pub struct Shelves {
    files: HashMap<String, Vec<u8>>,
    first: Option<Override>,
}

pub struct Registry {
    pub server: Server,
    shelves: Arc<Mutex<Shelves>>,
}

impl Package {
    /// A package that no registry has.
    pub fn absent(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn new(name: &str) -> Self {
        Self::absent(name).file("README", "")
    }

    /// A package whose hook, in Cargo and in npm, runs a shell command.
    pub fn running(name: &str, command: &str) -> Self {
        Self::new(name)
            .file("build.rs", super::build_script(command))
            .field("scripts", json!({ "postinstall": command }))
    }

    pub fn proc_macro(name: &str, body: &str) -> Self {
        let source = format!(
            "use proc_macro::TokenStream; #[proc_macro] pub fn m(_: TokenStream) -> TokenStream {{ {body}; TokenStream::new() }}"
        );
        Self { tables: "[lib]\nproc-macro = true\n".into(), ..Self::new(name).file("src/lib.rs", source) }
    }

    pub fn file(mut self, path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), bytes.into()));
        self
    }

    pub fn needs(mut self, other: Self) -> Self {
        self.needs.push(other);
        self
    }

    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.fields[name] = value;
        self
    }

    pub fn version(&self) -> &str {
        self.fields["version"].as_str().unwrap_or("1.0.0")
    }

    fn published_needs(&self) -> impl Iterator<Item = &Self> {
        self.needs.iter().filter(|package| !package.files.is_empty())
    }

    /// `defaults` give way to the package's own files of the same name.
    fn tarball(&self, folder: &str, defaults: &[(&str, &[u8])]) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        let defaults = defaults.iter().copied().filter(|(path, _)| !self.files.iter().any(|(own, _)| own == path));
        for (path, bytes) in defaults.chain(self.files.iter().map(|(path, bytes)| (&**path, &**bytes))) {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o755);
            header.set_mtime(1_700_000_000);
            archive.append_data(&mut header, format!("{folder}/{path}"), bytes).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    pub fn wheel(&self) -> (String, Vec<u8>) {
        let stem = format!("{}-1.0.0", self.name.replace('-', "_"));
        let needs: String = self.needs.iter().map(|other| format!("Requires-Dist: {}==1.0.0\n", other.name)).collect();
        let described = [
            ("METADATA", format!("Metadata-Version: 2.1\nName: {}\nVersion: 1.0.0\n{needs}", self.name)),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into()),
            ("RECORD", String::new()),
        ];
        let described = described.map(|(name, text)| (format!("{stem}.dist-info/{name}"), text.into_bytes()));
        let files: Vec<_> =
            self.files.iter().filter(|(path, _)| path != "setup.py").chain(&described).cloned().collect();
        (format!("{stem}-py3-none-any.whl"), super::archive::zip(&files))
    }

    /// The files that make a folder a source package, apart from `setup.py`.
    pub fn source_files(&self) -> [(String, Vec<u8>); 3] {
        let (name, wheel) = self.wheel();
        let project = "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n";
        [
            ("backend.py".into(), BACKEND.replace("WHEEL", &name).into()),
            ("pyproject.toml".into(), project.into()),
            (name, wheel),
        ]
    }
}

pub fn cargo_dependencies<'a>(packages: impl Iterator<Item = &'a Package>) -> String {
    packages.fold("[dependencies]\n".into(), |table, package| format!("{table}{} = \"1\"\n", package.name))
}

pub fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

impl Registry {
    pub fn start() -> Self {
        let shelves = Arc::<Mutex<Shelves>>::default();
        let registry = Self { server: Server::start(Self::answer_from(shelves.clone())), shelves };
        registry.put("/cargo/config.json", json!({ "dl": format!("{}/crates", registry.server.url) }).to_string());
        registry
    }

    /// The registry's answers, for another server to give.
    pub fn answers(&self) -> impl Fn(&Request) -> Reply + use<> {
        Self::answer_from(self.shelves.clone())
    }

    fn answer_from(shelves: Arc<Mutex<Shelves>>) -> impl Fn(&Request) -> Reply {
        move |request| {
            let shelves = &mut *shelves.lock().unwrap();
            // A proxy is asked for the whole URL.
            let path =
                request.target.split_once("://").map_or(&*request.target, |(_, rest)| &rest[rest.find('/').unwrap()..]);
            let stored = || {
                shelves.files.get(&path.replace("%2f", "/").replace("%2F", "/")).map_or(Reply::status(404), |bytes| {
                    Reply {
                        headers: if path.starts_with("/simple/") {
                            "Content-Type: text/html\r\n".into()
                        } else {
                            String::new()
                        },
                        ..Reply::ok(&**bytes)
                    }
                })
            };
            shelves.first.as_mut().and_then(|first| first(request)).unwrap_or_else(stored)
        }
    }

    /// Each ecosystem's standard variable.
    pub fn variables(&self) -> [(&'static str, String); 6] {
        let names = [
            ("CARGO_REGISTRIES_CRATES_IO_INDEX", "cargo"),
            ("npm_config_registry", "npm"),
            ("PIP_INDEX_URL", "simple"),
            ("GOPROXY", "go"),
            ("MVNW_REPOURL", "maven"),
            ("BUNDLE_MIRROR__ALL", "gem"),
        ];
        names.map(|(name, path)| (name, format!("{}/{path}/", self.server.url)))
    }

    /// Lets a test answer some requests its own way.
    pub fn intercept(&self, first: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.shelves.lock().unwrap().first = Some(Box::new(first));
    }

    pub fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.shelves.lock().unwrap().files.insert(path.into(), bytes.into());
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        self.shelves.lock().unwrap().files[path].clone()
    }

    pub fn count(&self, part: &str) -> usize {
        self.server.requests().iter().filter(|request| request.target.contains(part)).count()
    }

    pub fn publish_crate(&self, package: &Package) {
        let name = &package.name;
        if package.files.is_empty() {
            return;
        }
        let head = format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2021\"\n{}", package.tables);
        let manifest = head + &cargo_dependencies(package.needs.iter());
        let body =
            package.tarball(&format!("{name}-1.0.0"), &[("Cargo.toml", manifest.as_bytes()), ("src/lib.rs", b"")]);
        let need = |other: &Package| json!({ "name": other.name, "req": "1", "features": [], "optional": false, "default_features": true });
        let needs: Vec<_> = package.needs.iter().map(need).collect();
        let entry = json!({ "name": name, "vers": "1.0.0", "deps": needs, "features": {}, "cksum": sha256(&body) });
        let folder =
            if name.len() == 3 { format!("3/{}", &name[..1]) } else { format!("{}/{}", &name[..2], &name[2..4]) };
        self.put(&format!("/cargo/{folder}/{name}"), entry.to_string());
        self.put(&format!("/crates/{name}/1.0.0/download"), body);
        package.published_needs().for_each(|other| self.publish_crate(other));
    }

    /// Returns the `dist` of this version.
    pub fn publish_npm(&self, package: &Package) -> Value {
        let (name, mut manifest) = (&package.name, package.fields.clone());
        if package.files.is_empty() {
            return Value::Null;
        }
        (manifest["name"], manifest["version"]) = (json!(name), json!(package.version()));
        package
            .needs
            .iter()
            .for_each(|other| manifest["dependencies"][&other.name] = json!(format!("^{}", other.version())));
        let body = package.tarball("package", &[("package.json", manifest.to_string().as_bytes()), ("index.js", b"")]);
        let path = format!("/npm/{name}/-/{}-{}.tgz", name.rsplit('/').next().unwrap(), package.version());
        let integrity = format!("sha512-{}", BASE64.encode(digest(&SHA512, &body).as_ref()));
        manifest["dist"] = json!({ "tarball": format!("{}{path}", self.server.url), "integrity": integrity });
        let earlier = self.shelves.lock().unwrap().files.get(&format!("/npm/{name}")).cloned();
        let mut page: Value = earlier.map_or(json!({ "name": name }), |page| serde_json::from_slice(&page).unwrap());
        (page["dist-tags"]["latest"], page["versions"][package.version()]) =
            (json!(package.version()), manifest.clone());
        self.put(&format!("/npm/{name}"), page.to_string());
        self.put(&path, body);
        package.published_needs().for_each(|other| drop(self.publish_npm(other)));
        manifest["dist"].take()
    }

    /// Its name is its module's path, and each that it needs is imported.
    pub fn publish_go(&self, package: &Package) {
        let name = &package.name;
        let requires: String = package.needs.iter().map(|other| format!("require {} v1.0.0\n", other.name)).collect();
        let imports: String = package.needs.iter().map(|other| format!("import _ \"{}\"\n", other.name)).collect();
        let manifest = format!("module {name}\ngo 1.19\n{requires}");
        let own =
            [("go.mod".into(), manifest.clone().into()), ("lib.go".into(), format!("package lib\n{imports}").into())];
        let files = package.files.iter().chain(&own).map(|(path, bytes)| (format!("{name}@v1.0.0/{path}"), bytes));
        let place = format!("/go/{name}/@v/v1.0.0");
        self.put(&format!("{place}.zip"), super::archive::zip(&files.collect::<Vec<_>>()));
        self.put(&format!("{place}.mod"), manifest);
        self.put(&format!("{place}.info"), r#"{"Version": "v1.0.0"}"#);
        package.published_needs().for_each(|other| self.publish_go(other));
    }

    /// As a source package if it has a `setup.py`, and as a wheel otherwise.
    pub fn publish_python(&self, package: &Package) {
        let (file, body) = if package.files.iter().any(|(path, _)| path == "setup.py") {
            let (stem, files) = (format!("{}-1.0.0", package.name), package.source_files());
            (
                format!("{stem}.tar.gz"),
                package.tarball(&stem, &files.each_ref().map(|(path, bytes)| (&**path, &**bytes))),
            )
        } else {
            package.wheel()
        };
        self.put(
            &format!("/simple/{}/", package.name),
            format!("<a href=\"../../files/{file}#sha256={}\">{file}</a>", sha256(&body)),
        );
        self.put(&format!("/files/{file}"), body);
        package.published_needs().for_each(|other| self.publish_python(other));
    }
}
