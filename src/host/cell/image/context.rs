//! The build context: a copy of `sandbox-images/`, and what this machine supplies.

use std::fs::File;
use std::io::{
    BufWriter, Seek, {self},
};
use std::path::{Path, PathBuf};

use super::append;
use super::hands::Held;
use crate::common::domain::Ecosystem;
use crate::common::ecosystem::cargo::RustToolchain;
use crate::common::ecosystem::go::GoToolchain;
use crate::common::ecosystem::npm::NodeToolchain;
use crate::common::store;
use crate::host::cell::Unready;
use crate::host::cell::toolchain::Search;

pub const CONTAINERFILE: &str = "Containerfile";
const RECIPE: [(&str, &str); 5] = [
    (CONTAINERFILE, include_str!("../../../../sandbox-images/Containerfile")),
    ("packages.txt", include_str!("../../../../sandbox-images/packages.txt")),
    ("install-packages", include_str!("../../../../sandbox-images/install-packages")),
    ("install-kernel", include_str!("../../../../sandbox-images/install-kernel")),
    ("install-toolchains", include_str!("../../../../sandbox-images/install-toolchains")),
];

/// Files and folders of the host, each with its place under `supplied/`.
pub type Supplies = Vec<(PathBuf, &'static str)>;

/// The host's micromamba, if it can run in the image.
pub fn micromamba(search: &Search) -> Option<(PathBuf, &'static str)> {
    if cfg!(target_os = "linux") { Some((search.which("micromamba")?, "micromamba")) } else { None }
}

/// The authorities that the operator trusts, as behind a proxy that inspects TLS.
pub fn certificates() -> Option<(PathBuf, &'static str)> {
    let file = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).filter(|file| file.is_file());
    file.map(|file| (file, "certificates.pem"))
}

/// The host's Rust and Node, and its Go if it has one, without their settings.
pub async fn host_toolchains(search: &Search) -> Result<Supplies, Unready> {
    if !cfg!(target_os = "linux") {
        return Err(Unready::new("--toolchains host needs a Linux host"));
    }
    let found = search.clone().toolchains().await.toolchains;
    let missing =
        |ecosystem: Ecosystem| Unready::new(format!("--toolchains host needs {}", ecosystem.toolchain_needs()));
    let rust = found.get::<RustToolchain>().ok_or_else(|| missing(Ecosystem::Cargo))?;
    let node = found.get::<NodeToolchain>().ok_or_else(|| missing(Ecosystem::Npm))?;
    let sysroot = Path::new(&rust.bin).parent().unwrap_or(Path::new("/"));
    if ["/", "/usr", "/usr/local"].iter().any(|shared| sysroot == Path::new(shared)) {
        return Err(Unready::new("--toolchains host needs a Rust that has a folder of its own, as rustup's has"));
    }
    let parts = [
        (sysroot.join("bin"), "rust/bin"),
        (sysroot.join("lib"), "rust/lib"),
        (sysroot.join("libexec"), "rust/libexec"),
        (node.node.into(), "node/bin/node"),
        (node.npm.into(), "node/lib/node_modules/npm"),
        (Path::new(&node.prefix).join("include/node"), "node/include/node"),
    ];
    let go = found.get::<GoToolchain>().map(|go| (go.root.into(), "go"));
    Ok(parts.into_iter().chain(go).filter(|(path, _)| path.exists()).collect())
}

/// A tar archive, in an unnamed file in `folder`.
pub fn pack(supplies: &Supplies, hands: &Held, folder: &Path) -> io::Result<File> {
    let mut archive = tar::Builder::new(BufWriter::new(store::draft(folder)?));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.sparse(false);
    for (name, text) in RECIPE.into_iter().chain([("supplied/", ""), ("hands/", "")]) {
        append(&mut archive, name, 0o755, text.as_bytes())?;
    }
    let about = |path: &Path, error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    for (path, place) in supplies {
        let place = Path::new("supplied").join(place);
        let added = if path.is_dir() {
            archive.append_dir_all(place, path)
        } else {
            archive.append_path_with_name(path, place)
        };
        added.map_err(|error| about(path, error))?;
    }
    // Only root may enter or read them, so the workload cannot.
    for (name, bytes) in &hands.files {
        append(&mut archive, &format!("hands/{name}"), 0o700, bytes)?;
    }
    let mut file = archive.into_inner()?.into_inner()?;
    file.rewind().map(|()| file)
}
