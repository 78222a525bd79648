//! The hands as files: the binary with its own loader and libraries, so that it runs in any image.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::io::{
    Read, {self},
};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Unready;
use super::provider::PATIENCE;
use crate::common::wire;

/// The hidden subcommand that makes the binary list its parts.
pub const LIST: &str = "--parts";
const PROGRAM: &str = "init";
const LOADER: &str = "ld.so";

/// Each file's name and bytes.
pub(super) struct Parts(pub Vec<(String, Vec<u8>)>);

#[derive(Serialize, Deserialize)]
struct Listing {
    version: String,
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    name: String,
    /// Empty for the program itself.
    path: PathBuf,
    /// What follows these bytes, such as symbols, is never loaded.
    loaded: u64,
}

impl Parts {
    /// The hands may be another binary than the running one, so they are asked.
    pub async fn of(hands: &Path) -> Result<Self, Unready> {
        let output = tokio::time::timeout(PATIENCE, super::command(hands).arg(LIST).env_clear().output()).await;
        let listing = output.ok().and_then(|output| serde_json::from_slice::<Listing>(&output.ok()?.stdout).ok());
        let listing = listing.filter(|listing| listing.version == wire::VERSION);
        let read = |Part { name, path, loaded }| {
            let path = if name == PROGRAM { hands } else { &path };
            let mut bytes = Vec::with_capacity(usize::try_from(loaded).unwrap_or(0));
            let read = File::open(path).and_then(|file| file.take(loaded).read_to_end(&mut bytes));
            read.map(|_| (name, bytes))
                .map_err(|error| Unready::new(format!("cannot read {}: {error}", path.display())))
        };
        listing
            .ok_or_else(|| Unready::other_release(hands))?
            .parts
            .into_iter()
            .map(read)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// What starts the hands once the files are in `folder`.
    pub fn command(&self, folder: &str) -> Vec<String> {
        let is_dynamic = self.0.iter().any(|(name, _)| name == LOADER);
        let loader = is_dynamic.then(|| [format!("{folder}/{LOADER}"), "--library-path".into(), folder.into()]);
        loader.into_iter().flatten().chain([format!("{folder}/{PROGRAM}")]).collect()
    }
}

/// Prints what the running process was loaded from.
pub fn list() -> io::Result<()> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, parts: *mut c_void) -> c_int {
        // SAFETY: the C library passes a valid description with a C string and that many headers, and
        // `parts` is the vector below, which nothing else uses during the call.
        let (object, path, headers, parts) = unsafe {
            let object = &*object;
            let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (object, CStr::from_ptr(object.dlpi_name), headers, &mut *parts.cast::<Vec<Part>>())
        };
        // SAFETY: the call takes no pointer.
        let loader = unsafe { libc::getauxval(libc::AT_BASE) };
        let path = PathBuf::from(OsStr::from_bytes(path.to_bytes()));
        let name = match path.file_name() {
            _ if parts.is_empty() => PROGRAM.into(),
            _ if loader != 0 && object.dlpi_addr == loader => LOADER.into(),
            Some(name) if path.is_absolute() => name.to_string_lossy().into_owned(),
            // The kernel's own library has no file.
            _ => return 0,
        };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        parts.push(Part { name, path, loaded: segments.map(|h| h.p_offset + h.p_filesz).max().unwrap_or(0) });
        0
    }
    let mut parts = Vec::<Part>::new();
    // SAFETY: `visit` expects exactly this vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut parts).cast()) };
    Ok(serde_json::to_writer(io::stdout(), &Listing { version: wire::VERSION.into(), parts })?)
}
