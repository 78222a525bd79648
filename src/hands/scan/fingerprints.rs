//! Describes every file of the target, so that the host can tell what differs from the base.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use git2::{ObjectType, Oid};
use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

use super::{PAGE, send};
use crate::common::domain::{Algorithm, Fingerprint, MIB, Scanned, TreePath, Untrusted, path_to_text, sha256_hex};
use crate::common::store;
use crate::common::wire::PROJECT;
use crate::hands::files;
use crate::hands::link::Link;
use crate::hands::parsers::Index;

const SEARCHED_BYTES: u64 = MIB;
/// A larger file with converted line endings counts as changed.
const MAX_CONVERTED_BYTES: u64 = 64 * MIB;

/// `committed` lists the files of the commit that the working files stand on.
pub fn send_fingerprints(link: &Link, committed: Option<&Index>) -> Result<()> {
    let history = Path::new(PROJECT).join(".git");
    let mut all = Vec::new();
    for entry in WalkDir::new(PROJECT).into_iter().filter_entry(|entry| entry.path() != history) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            all.push(describe(&entry, committed)?);
        }
    }
    all.chunks(PAGE).for_each(|page| send(link, Scanned::Fingerprints(page.to_vec())));
    Ok(())
}

fn describe(entry: &DirEntry, committed: Option<&Index>) -> Result<Fingerprint> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"(?m-u)(?:^|[^.\w])(\.\.(?:[/\\]|["'][, "']*|\s*[;&]|\s*$|\s+\w))+"#,
            r#"(?-u)include_str!\([^)]*\.md"|doctest[-_]glob|doctest!\(|mdbook test|--markdown-docs"#,
        ]
        .map(|source| Regex::new(source).expect("the pattern is compiled by the tests"))
    });
    let is_executable = entry.file_type().is_file() && entry.metadata()?.mode() & 0o100 != 0;
    let name = entry.path().strip_prefix(PROJECT)?;
    let (start, content) = match std::fs::read_link(entry.path()) {
        Ok(to) => (to.join("").into_os_string().into_vec(), format!("link {}", sha256_hex(to.as_os_str().as_bytes()))),
        Err(_) => {
            let start = files::head(entry.path(), SEARCHED_BYTES)?;
            let blob = committed.and_then(|index| index.get_path(name, 0)).map(|entry| entry.id);
            let checksum = match blob.and_then(|blob| before_checkout(entry.path(), &start, blob)) {
                Some(bytes) => sha256_hex(&bytes),
                None => store::checksum(&mut files::open(entry.path())?, Algorithm::Sha256)?.hex(),
            };
            (start, format!("{is_executable} {checksum}"))
        }
    };
    let [climb, documents] = &*PATTERNS;
    let climbs =
        climb.find_iter(&start).map(|found| found.as_bytes().iter().filter(|&&byte| byte == b'.').count() / 2).max();
    Ok(Fingerprint {
        path: TreePath::new(path_to_text(name)),
        digest: Untrusted::verbatim(sha256_hex(&[name.as_os_str().as_bytes(), b"\0", content.as_bytes()].concat()))
            .cut(32),
        climbs: u8::try_from(climbs.unwrap_or(0)).unwrap_or(u8::MAX),
        is_script: is_executable || start.starts_with(b"#!"),
        runs_documents: documents.is_match(&start),
    })
}

/// The committed bytes of a file that differs from them only by the CRLF that git writes under `eol=crlf` or
/// `core.autocrlf`.
fn before_checkout(file: &Path, start: &[u8], blob: Oid) -> Option<Vec<u8>> {
    static CRLF: LazyLock<Regex> = LazyLock::new(|| Regex::new("\r\n").expect("a valid pattern"));
    if !CRLF.is_match(start) || file.metadata().ok()?.len() > MAX_CONVERTED_BYTES {
        return None;
    }
    let bytes = CRLF.replace_all(&files::head(file, MAX_CONVERTED_BYTES).ok()?, b"\n").into_owned();
    if Oid::hash_object(ObjectType::Blob, &bytes).ok()? == blob { Some(bytes) } else { None }
}
