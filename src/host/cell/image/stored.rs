//! An image's files for microVMs, and the record that describes them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Name;
use crate::common::store;
use crate::host::cell::Unready;

const FORMAT: u32 = 1;
const RECORD: &str = "image.json";
/// In the order in which `export-disk` writes them.
pub const FILES: [&str; 3] = ["kernel", "modules.cpio", "root.img"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    format_version: u32,
    /// Of the container image that the files were made from.
    pub digest: String,
    pub variables: Vec<(String, String)>,
    /// The last trial boot under KVM worked.
    pub kvm_works: bool,
}

pub struct Stored {
    pub name: Name,
    pub record: Record,
    folder: PathBuf,
}

impl Record {
    pub fn new(digest: String, variables: Vec<(String, String)>) -> Self {
        Self { format_version: FORMAT, digest, variables, kvm_works: false }
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        store::write(&folder.join(RECORD), &serde_json::to_vec_pretty(self)?)
    }

    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let record: serde_json::Value = serde_json::from_slice(bytes)?;
        match record["format_version"].as_u64() {
            Some(version) if version == u64::from(FORMAT) => Ok(serde_json::from_value(record)?),
            _ => Err(io::Error::other("its record is not of a format that this release knows")),
        }
    }
}

impl Stored {
    pub fn named(name: &str) -> Result<Self, Unready> {
        let foreign = |_| Unready::new(format!("a microVM needs an image from `fumehood image build`, not {name}"));
        let name = Name::parse(name).map_err(foreign)?;
        let folder = images()?.join(&name.0);
        match fs::read(folder.join(RECORD)).and_then(|bytes| Record::parse(&bytes)) {
            Ok(record) => Ok(Self { name, record, folder }),
            Err(_) if !folder.exists() => {
                Err(Unready::new(format!("there is no microVM image named {name}")).fix(name.build_command()))
            }
            Err(error) => Err(damaged(&name, &error)),
        }
    }

    pub fn names() -> Vec<Name> {
        let entries = images().ok().and_then(|images| fs::read_dir(images).ok()).into_iter().flatten().flatten();
        entries.filter_map(|entry| Name::parse(entry.file_name().to_str()?).ok()).collect()
    }

    /// Gives finished files their names. The record comes last, so that it never describes other files.
    pub fn keep(name: &Name, record: &Record, files: [fs::File; 3]) -> Result<(), Unready> {
        let folder = images()?.join(&name.0);
        Self::remove(name)?;
        let keep = || {
            fs::create_dir(&folder)?;
            FILES.iter().zip(files).try_for_each(|(name, mut file)| store::keep(&mut file, &folder.join(name)))?;
            record.write(&folder)
        };
        keep().map_err(|error| unwritable(&folder, &error))
    }

    /// Returns whether there was one.
    pub fn remove(name: &Name) -> Result<bool, Unready> {
        let folder = images()?.join(&name.0);
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| unwritable(&folder, &error)),
        }
    }

    pub fn files(&self) -> [PathBuf; 3] {
        FILES.map(|name| self.folder.join(name))
    }

    pub fn bytes(&self) -> u64 {
        self.files().iter().flat_map(fs::metadata).map(|file| file.len()).sum()
    }
}

#[cfg(target_os = "linux")]
impl Stored {
    pub fn note_trial(mut self, kvm_works: bool) -> Result<(), Unready> {
        if std::mem::replace(&mut self.record.kvm_works, kvm_works) == kvm_works {
            return Ok(());
        }
        self.record.write(&self.folder).map_err(|error| unwritable(&self.folder, &error))
    }

    pub fn damaged(&self, error: &io::Error) -> Unready {
        damaged(&self.name, error)
    }
}

fn damaged(name: &Name, error: &io::Error) -> Unready {
    Unready::new(format!("the microVM image {name} cannot be read: {error}")).fix(name.build_command())
}

pub fn images() -> Result<PathBuf, Unready> {
    let data = store::xdg_folder("XDG_DATA_HOME", ".local/share");
    data.map(|data| data.join("images")).ok_or_else(|| Unready::new("neither XDG_DATA_HOME nor HOME is set"))
}

pub fn unwritable(folder: &Path, error: &io::Error) -> Unready {
    Unready::new(format!("cannot write in {}: {error}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_an_unknown_one_is_refused() {
        let first =
            r#"{"format_version": 1, "digest": "sha256:ab", "variables": [["PATH", "/bin"]], "kvm_works": true}"#;
        let record = Record::parse(first.as_bytes()).unwrap();
        assert!(record.kvm_works && record.digest == "sha256:ab" && record.variables[0].1 == "/bin");
        assert!(Record::parse(first.replace(": 1", ": 2").as_bytes()).is_err() && Record::parse(b"[]").is_err());
    }
}
