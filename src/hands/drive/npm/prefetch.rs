//! Puts the lockfile's archives into npm's cache before npm starts.
//!
//! npm spends half of an install on its own downloads. It takes an archive from its cache by the lockfile's checksum, which
//! it verifies again, and downloads whatever is not there as usual.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::Value;

use crate::common::domain::{Algorithm, Checksum, lock};
use crate::common::ecosystem::npm::tarball;
use crate::common::store;
use crate::hands::drive::DriverContext;
use crate::hands::link::Link;

const PARALLEL: usize = 16;
/// Below the home folder. It has been the same since npm 5.
const CONTENT: &str = ".npm/_cacache/content-v2/sha512";

#[derive(Debug, PartialEq)]
struct Archive<'a> {
    address: &'a str,
    checksum: Checksum,
}

/// The gateway must be open.
pub fn fill_cache(context: &DriverContext, lockfile: &Value) {
    let (link, content) = (context.runner.link(), context.home.join(CONTENT));
    let deadline = Instant::now() + context.runner.time_left() / 2;
    let waiting = Mutex::new(archives(lockfile));
    let next = || lock(&waiting).pop().filter(|_| Instant::now() < deadline);
    let work = || {
        while let Some(archive) = next() {
            // npm then asks for it itself, and the cause is told with its error.
            let _ = download(&link, &archive, &content);
        }
    };
    std::thread::scope(|threads| {
        for _ in 0..PARALLEL {
            let _ = std::thread::Builder::new().spawn_scoped(threads, work);
        }
    });
}

/// Those that npm is sure to install.
fn archives(lockfile: &Value) -> Vec<Archive<'_>> {
    let mut claims: HashMap<String, Vec<&Value>> = HashMap::new();
    for entry in lockfile["packages"].as_object().into_iter().flat_map(|packages| packages.values()) {
        for hash in entry["integrity"].as_str().unwrap_or_default().split_whitespace() {
            // npm passes over what follows a question mark.
            let checksum = Checksum::from_integrity(hash.split('?').next().unwrap_or(hash));
            checksum.into_iter().for_each(|checksum| claims.entry(checksum.hex()).or_default().push(entry));
        }
    }
    let mut all = Vec::new();
    for (claimed, entries) in &claims {
        let first = entries[0];
        // An entry with another one's checksum would get that one's code under its own name.
        let is_one_file = entries.iter().all(|entry| entry["resolved"] == first["resolved"]);
        let is_sure = entries.iter().any(|entry| ["optional", "extraneous"].iter().all(|key| entry[key] != true));
        let address = first["resolved"].as_str().filter(|it| it.starts_with("http") && tarball(it).is_some());
        let checksum = first["integrity"].as_str().and_then(Checksum::from_integrity);
        if let (Some(address), Some(checksum), true) = (address, checksum, is_one_file && is_sure)
            && checksum.algorithm == Algorithm::Sha512
            && checksum.hex() == *claimed
        {
            all.push(Archive { address, checksum });
        }
    }
    all
}

fn download(link: &Link, archive: &Archive, content: &Path) -> io::Result<()> {
    let hex = archive.checksum.hex();
    let folder = content.join(&hex[..2]).join(&hex[2..4]);
    std::fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    link.get_ahead(archive.address, file.as_file_mut())?;
    if store::checksum(file.as_file_mut(), Algorithm::Sha512)? == archive.checksum {
        file.persist(folder.join(&hex[4..]))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use data_encoding::BASE64;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_archive_that_is_sure_to_be_installed_under_its_own_name_is_fetched_ahead() {
        let entry = |name: &str, byte: u8, is_optional: bool| {
            json!({
                "resolved": format!("https://npm.test/{name}/-/{name}-1.0.0.tgz"),
                "integrity": format!("sha512-{}", BASE64.encode(&[byte; 64])),
                "optional": is_optional,
            })
        };
        let lockfile = json!({ "packages": {
            "": {},
            "node_modules/plain": entry("plain", 1, false),
            "node_modules/a/node_modules/plain": entry("plain", 1, true),
            "node_modules/for-macos": entry("for-macos", 2, true),
            "node_modules/hostile": entry("hostile", 3, false),
            "node_modules/trusted": entry("trusted", 3, false),
        } });
        let addresses = Vec::from_iter(archives(&lockfile).into_iter().map(|archive| archive.address));
        assert_eq!(addresses, ["https://npm.test/plain/-/plain-1.0.0.tgz"]);
    }
}
