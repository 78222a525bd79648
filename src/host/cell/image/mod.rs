//! The images that fumehood builds from `sandbox-images/`. Each is an image in the container engine,
//! and a kernel and a root disk under `$XDG_DATA_HOME/fumehood/images` for microVMs.

mod addition;
mod build;
mod context;
mod export;
mod hands;
mod stored;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{
    Write, {self},
};

pub use addition::Addition;
use bollard::query_parameters::{ListImagesOptions, PruneImagesOptions, RemoveImageOptions};
pub use build::{Order, Toolchains, build};
pub use hands::Hands;
#[cfg(target_os = "linux")]
pub(super) use stored::Record;
pub(super) use stored::Stored;

use super::Unready;
use super::container::{Engine, status};
use super::toolchain::Search;
use crate::common::domain::Error;
use crate::host::policy::{Cells, Shape};

/// The image that is used when none is named.
pub const DEFAULT: &str = "default";
/// No registry serves this name, so no engine can pull another image in its place.
const REPOSITORY: &str = "localhost/fumehood/";
/// Every stage of the Containerfile has this label.
const STAGE_LABEL: &str = "dev.fumehood.stage";

/// The name of an image of fumehood's own. It is safe as a folder's name and in a tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

/// What there is under one name.
#[derive(Default)]
pub struct Listed {
    /// The digest and the size in bytes.
    pub container: Option<(String, u64)>,
    pub microvm: Option<Result<(String, u64), Unready>>,
}

impl Name {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        if text.len() <= 64 && text.split(['-', '.', '_']).all(is_word) {
            Ok(Self(text.into()))
        } else {
            Err("a name has lower-case letters and digits, in words joined by `-`, `.` or `_`".into())
        }
    }

    pub(super) fn tag(&self) -> String {
        format!("{REPOSITORY}{self}:latest")
    }

    /// An imported base has it while the build lasts.
    fn tag_of_base(&self) -> String {
        format!("localhost/fumehood-base/{self}:latest")
    }

    fn build_command(&self) -> String {
        if self.0 == DEFAULT { "fumehood image build".into() } else { format!("fumehood image build {self}") }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

pub(super) fn name_in(shape: &Shape) -> &str {
    shape.image.as_deref().unwrap_or(DEFAULT)
}

/// The images that a review may need, each once.
pub(super) fn names_in(cells: &Cells) -> Vec<String> {
    let mut seen = HashSet::new();
    cells.shapes().map(|shape| name_in(&shape).to_owned()).filter(|name| seen.insert(name.clone())).collect()
}

/// Also returns why the engine's images are left out, if they are.
pub async fn list() -> (BTreeMap<Name, Listed>, Option<Unready>) {
    let mut all = BTreeMap::<Name, Listed>::new();
    for name in Stored::names() {
        let stored = Stored::named(&name.0).map(|stored| (stored.record.digest.clone(), stored.bytes()));
        all.entry(name).or_default().microvm = Some(stored);
    }
    let in_engine = async {
        let engine = Engine::find(&Search::new(None)).await?;
        let filters = Some([("label".into(), vec![STAGE_LABEL.into()])].into());
        let images = engine.api.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
        for image in images.map_err(engine.failed("list its images"))? {
            let own = |tag: &String| Name::parse(tag.strip_prefix(REPOSITORY)?.strip_suffix(":latest")?).ok();
            for name in image.repo_tags.iter().filter_map(own) {
                all.entry(name).or_default().container = Some((image.id.clone(), image.size.unsigned_abs()));
            }
        }
        Ok(())
    };
    let problem = in_engine.await.err();
    (all, problem)
}

/// Also returns why the engine's copy could not be looked for, if the microVM's files were removed without it.
pub async fn remove(name: &Name) -> Result<Option<Unready>, Error> {
    let mut had_one = false;
    let engine = Engine::find(&Search::new(None)).await;
    if let Ok(engine) = &engine {
        match engine.api.remove_image(&name.tag(), None::<RemoveImageOptions>, None).await {
            Err(error) if status(&error) == Some(404) => {}
            removed => had_one = removed.map(|_| true).map_err(engine.failed(&format!("remove the image {name}")))?,
        }
        prune(engine, name).await;
    }
    match (Stored::remove(name)? || had_one, engine) {
        (true, engine) => Ok(engine.err()),
        (false, Err(unready)) => Err(unready.into()),
        (false, Ok(_)) => Err(Error::usage(format!("there is no image named {name}; see `fumehood image list`"))),
    }
}

/// Removes an imported base, and the stages and earlier builds that have no name.
async fn prune(engine: &Engine, name: &Name) {
    let _ = engine.api.remove_image(&name.tag_of_base(), None::<RemoveImageOptions>, None).await;
    let filters = [("label", STAGE_LABEL), ("dangling", "true")].map(|(key, value)| (key.into(), vec![value.into()]));
    let _ = engine.api.prune_images(Some(PruneImagesOptions { filters: Some(filters.into()) })).await;
}

/// Adds a file of root's to an archive, or a folder if the path ends with a slash.
pub(super) fn append(archive: &mut tar::Builder<impl Write>, path: &str, mode: u32, bytes: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(if path.ends_with('/') { tar::EntryType::Directory } else { tar::EntryType::Regular });
    header.set_size(bytes.len() as u64);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    archive.append_data(&mut header, path, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder_or_its_repository() {
        assert_eq!(Name::parse("node-22.1").unwrap().tag(), "localhost/fumehood/node-22.1:latest");
        for bad in ["", ".", "..", "../x", "a/b", "a:b", "-a", "a..b", "A", "a b"] {
            assert!(Name::parse(bad).is_err(), "{bad}");
        }
    }
}
