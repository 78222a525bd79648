//! What a downloaded or built wheel holds.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::common::domain::PackageId;
use crate::hands::files;
use crate::hands::formats::python;
use crate::hands::parsers::ZipArchive;

const MAX_METADATA: u64 = 4 << 20;

pub struct Wheel {
    pub path: PathBuf,
    pub id: PackageId,
    pub is_project: bool,
    pub requires: Vec<String>,
    /// Relative to `site-packages`.
    pub files: Vec<String>,
    /// The `.pth` files and the modules that Python runs each time that it starts.
    pub start_up: Vec<String>,
}

impl Wheel {
    /// The wheels in a folder, by name.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let mut wheels: Vec<Self> =
            folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| Self::read(entry.path())).collect();
        wheels.sort_by(|a, b| a.id.cmp(&b.id));
        wheels
    }

    /// One that cannot be opened is still a wheel: pip's refusal to install it is then reported.
    fn read(path: PathBuf) -> Option<Self> {
        let id = python::distribution(path.file_name()?.to_str().filter(|name| name.ends_with(".whl"))?)?;
        let (files, metadata) = contents(&path).unwrap_or_default();
        let requires = python::metadata_field(&metadata, "Requires-Dist").map(String::from).collect();
        let module = |file: &String| {
            if file.ends_with(".pth") { file.clone() } else { file.split(['/', '.']).take(1).collect() }
        };
        let mut start_up: Vec<String> = files.iter().filter(|file| python::runs_at_start(file)).map(module).collect();
        start_up.dedup();
        Some(Self { path, id, is_project: false, requires, files, start_up })
    }
}

fn contents(path: &Path) -> Option<(Vec<String>, String)> {
    let mut archive = ZipArchive::new(std::io::BufReader::new(files::open(path).ok()?)).ok()?;
    let names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    let mut metadata = Vec::new();
    let listed = names.iter().find(|name| name.ends_with(".dist-info/METADATA") && name.matches('/').count() == 1)?;
    archive.by_name(listed).ok()?.take(MAX_METADATA).read_to_end(&mut metadata).ok()?;
    Some((
        names.iter().filter_map(|name| python::installed_path(name)).collect(),
        String::from_utf8_lossy(&metadata).into_owned(),
    ))
}
