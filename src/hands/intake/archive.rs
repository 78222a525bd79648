//! Unpacks tar and zip files. Every entry is counted before it is written, none is written outside the folder
//! or through a link, and links are made last.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{
    File, {self},
};
use std::io::{
    BufReader, Read, Seek, {self},
};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;

use super::tally::Tally;
use crate::common::domain::{Algorithm, GapReason, Limits, MIB, StaticMatch, listed};
use crate::common::ecosystem::Document;
use crate::common::rules::RuleId;
use crate::common::store;
use crate::common::wire::Rejection;
use crate::hands::files;
use crate::hands::parsers::{MultiBzDecoder, MultiGzDecoder, TarArchive, XzReader, ZipArchive, ZstdDecoder};

/// The most that the headers of one entry may take. The tar reader holds long names in memory.
const MAX_HEADERS: u64 = MIB;
const MAX_XZ_KIB: u32 = 256 << 10;
const MAX_LINK: u64 = 4096;

enum Kind {
    Folder,
    File {
        bytes: u64,
        executable: bool,
    },
    Link(Vec<u8>),
    /// Another name for an earlier entry.
    Same(Vec<u8>),
    Special,
}

type Visit<'a> = &'a mut dyn FnMut(&[u8], Kind, &mut dyn Read) -> Result<()>;

/// What an archive is, which decides how its names are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Run cells get no `.git` of the target's.
    Target,
    /// The first part of every name is dropped, as npm does.
    TargetWithoutTop,
    /// Every name is kept whole, even if one folder holds everything.
    TargetWithTop,
    Dependency,
}

/// Unpacks into the tally's folder, without a top folder that holds everything. Returns a match if some names tried to
/// leave the folder or stood for two files.
pub fn unpack(archive: &mut File, used_as: Use, tally: &mut Tally, limits: &Limits) -> Result<Option<StaticMatch>> {
    let (mut tops, mut counted) = (HashSet::new(), Tally::new(tally.top(), limits));
    each_entry(archive, &mut |name, kind, _| {
        counted.admit(if let Kind::File { bytes, .. } = kind { bytes } else { 0 })?;
        let parts = safe_parts(name).unwrap_or_default();
        let is_below = parts.len() > 1 || matches!(kind, Kind::Folder);
        if !is_macos_addition(&parts) {
            tops.extend(parts.first().map(|&top| Some(top.to_vec()).filter(|top| is_below && !top.starts_with(b"."))));
        }
        Ok(())
    })?;
    let has_one_top = used_as != Use::TargetWithTop && tops.len() == 1 && !tops.contains(&None);
    let inside = |name: &[u8]| {
        let parts = safe_parts(name)?;
        let drops_top = used_as == Use::TargetWithoutTop || (has_one_top && !is_macos_addition(&parts));
        Some(parts.into_iter().skip(usize::from(drops_top)).map(OsStr::from_bytes).collect::<PathBuf>())
    };

    let (mut suspect, mut links) = (Vec::new(), BTreeMap::new());
    each_entry(archive, &mut |name, kind, content| {
        let under_link = |path: &PathBuf| path.ancestors().skip(1).any(|outer| links.contains_key(outer));
        let Some(path) = inside(name).filter(|path| !under_link(path)) else {
            suspect.push(String::from_utf8_lossy(name).into_owned());
            return Ok(());
        };
        let is_gits = if used_as != Use::Dependency {
            path.iter().position(|part| part.eq_ignore_ascii_case(".git"))
        } else {
            None
        };
        let mut is_suspect = false;
        match kind {
            _ if path.as_os_str().is_empty() => {}
            _ if let Some(at) = is_gits => {
                tally.note(GapReason::LeftOut, &path.iter().take(at + 1).collect::<PathBuf>())
            }
            Kind::Folder => make_folders(&path, tally)?,
            Kind::File { bytes, executable } => {
                links.remove(&path);
                is_suspect = write(&path, bytes, executable, content, tally)?;
            }
            Kind::Link(target) => drop(links.insert(path, target)),
            Kind::Same(other) => match inside(&other).map(|other| files::open(&tally.top().join(other))) {
                Some(Ok(mut file)) => is_suspect = write(&path, file.metadata()?.len(), true, &mut file, tally)?,
                Some(Err(_)) => tally.note(GapReason::LeftOut, &path),
                None => is_suspect = true,
            },
            Kind::Special => tally.note(GapReason::LeftOut, &path),
        }
        if is_suspect {
            suspect.push(String::from_utf8_lossy(name).into_owned());
        }
        Ok(())
    })?;
    links.keys().try_for_each(|path| make_folders(path.parent().unwrap_or(path), tally))?;
    for (path, target) in links {
        match tally.top().join(&path).symlink_metadata() {
            Ok(_) => tally.note(GapReason::LeftOut, &path),
            Err(_) => tally.link(&path, &target)?,
        }
    }
    Ok(suspect.first().map(|first| {
        let parts: Vec<_> = first.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
        let site = Document { path: parts.join("/"), text: String::new() }.site_at(0);
        StaticMatch::new(RuleId::CodeUnsafeArchive, site).showing(listed(&suspect, 8))
    }))
}

/// Unpacks a dependency into a folder that goes away when it is dropped.
pub fn unpack_aside(mut archive: File, limits: &Limits) -> Result<(tempfile::TempDir, Option<StaticMatch>)> {
    let folder = tempfile::tempdir_in("/workspace")?;
    // A dependency is bounded by the disk that it is installed on.
    let limits = Limits { tree_mib: limits.disk_mib, ..limits.clone() };
    let found = unpack(&mut archive, Use::Dependency, &mut Tally::new(folder.path(), &limits), &limits)?;
    Ok((folder, found))
}

/// `None` for a name that is absolute or climbs, here or on Windows.
fn safe_parts(name: &[u8]) -> Option<Vec<&[u8]>> {
    let parts: Vec<_> = name.split(|byte| b"/\\".contains(byte)).filter(|part| !matches!(*part, b"" | b".")).collect();
    let is_absolute = matches!(name, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]);
    (!is_absolute && !parts.contains(&&b".."[..]) && !name.contains(&0)).then_some(parts)
}

/// The archivers of macOS put these beside the folder that was packed.
fn is_macos_addition(parts: &[&[u8]]) -> bool {
    match parts {
        [b"__MACOSX", ..] => true,
        [only] => only.starts_with(b"._"),
        _ => false,
    }
}

fn make_folders(path: &Path, tally: &mut Tally) -> Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !tally.top().join(folder).is_dir()).collect();
    missing.into_iter().rev().try_for_each(|folder| tally.folder(folder))
}

/// Unpackers differ in which of two entries of one name they keep. The later one gets the name here, and the earlier
/// one another with the same ending, so that both are read. Says whether there were two different ones.
fn write(path: &Path, bytes: u64, executable: bool, content: &mut dyn Read, tally: &mut Tally) -> Result<bool> {
    tally.admit(bytes)?;
    make_folders(path.parent().unwrap_or(path), tally)?;
    let place = tally.top().join(path);
    let aside =
        place.with_file_name(format!("earlier-{}-{}", tally.files(), place.file_name().unwrap_or_default().display()));
    let is_taken = place.is_file();
    if is_taken {
        fs::hard_link(&place, &aside).and_then(|()| fs::remove_file(&place))?;
    }
    let mut file = files::create(&place, if executable { 0o755 } else { 0o644 })?;
    // Reading one byte more lets the reader check its checksum, and shows a size that was understated.
    let written = io::copy(&mut content.take(bytes + 1), &mut file)?;
    ensure!(written == bytes, "an entry is not of the size that it states");
    let checksum = |path: &Path| store::checksum(&mut files::open(path)?, Algorithm::Sha256);
    let differs = is_taken && checksum(&place)? != checksum(&aside)?;
    if is_taken && !differs {
        fs::remove_file(aside)?;
    }
    Ok(differs)
}

fn each_entry(archive: &mut File, visit: Visit) -> Result<()> {
    let mut start = Vec::new();
    archive.rewind().and_then(|()| archive.take(512).read_to_end(&mut start)).and_then(|_| archive.rewind())?;
    let stream = BufReader::new(archive);
    let result = match start[..] {
        [b'P', b'K', ..] => each_zip_entry(stream, visit),
        [0x1f, 0x8b, ..] => each_tar_entry(MultiGzDecoder::new(stream), visit),
        [b'B', b'Z', b'h', ..] => each_tar_entry(MultiBzDecoder::new(stream), visit),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => each_tar_entry(XzReader::new_mem_limit(stream, true, MAX_XZ_KIB), visit),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ZstdDecoder::new(stream).map_err(Into::into).and_then(|stream| each_tar_entry(stream, visit))
        }
        _ if start.get(257..262) == Some(b"ustar") => each_tar_entry(stream, visit),
        _ => bail!(Rejection::NotAnArchive),
    };
    let is_full = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::StorageFull)
    };
    result.map_err(|error| {
        if error.is::<Rejection>() || is_full(&error) { error } else { error.context(Rejection::BrokenArchive) }
    })
}

fn each_zip_entry(stream: impl Read + Seek, visit: Visit) -> Result<()> {
    let mut archive = ZipArchive::new(stream)?;
    for at in 0..archive.len() {
        let mut entry = archive.by_index(at)?;
        let (name, mut start) = (entry.name_raw().to_vec(), Vec::new());
        (&mut entry).take(MAX_LINK).read_to_end(&mut start)?;
        // pip writes a link's target as the file's content, so one that is no plain path is a file.
        let is_path =
            !start.is_empty() && start.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-@+".contains(byte));
        let kind = if entry.is_dir() {
            Kind::Folder
        } else if entry.is_symlink() && is_path && entry.size() < MAX_LINK {
            Kind::Link(start.clone())
        } else {
            Kind::File { bytes: entry.size(), executable: entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0) }
        };
        visit(&name, kind, &mut start.as_slice().chain(entry))?;
    }
    Ok(())
}

fn each_tar_entry(stream: impl Read, visit: Visit) -> Result<()> {
    let allowance = Cell::new(MAX_HEADERS);
    let mut archive = TarArchive::new(Rationed(stream, &allowance));
    // Some unpackers read on past an end mark, so what follows one must not go unseen.
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let target = || entry.link_name_bytes().map(Vec::from).context("a link has no target");
        let kind = match entry.header().entry_type() {
            EntryType::Directory => Kind::Folder,
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File {
                bytes: entry.size(),
                executable: entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0),
            },
            EntryType::Symlink => Kind::Link(target()?),
            EntryType::Link => Kind::Same(target()?),
            EntryType::XGlobalHeader => continue,
            _ => Kind::Special,
        };
        allowance.set(MAX_HEADERS.saturating_add(if let Kind::File { bytes, .. } = kind { bytes } else { 0 }));
        let name = entry.path_bytes().into_owned();
        visit(&name, kind, &mut entry)?;
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(MAX_HEADERS);
    }
    Ok(())
}

/// Gives only as many bytes as it has been allowed.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let left = self
            .1
            .get()
            .checked_sub(read as u64)
            .ok_or_else(|| io::Error::other("an entry's headers are too large"))?;
        self.1.set(left);
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tar_seed() -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(2);
        archive.append_data(&mut header, format!("top/{}/a.js", "b".repeat(120)), &b"a;"[..]).unwrap();
        archive.append_data(&mut header, "top/a.js", &b"b;"[..]).unwrap();
        header.set_size(0);
        for (kind, name) in [(EntryType::Symlink, "top/link"), (EntryType::Link, "top/same")] {
            header.set_entry_type(kind);
            archive.append_link(&mut header, name, "top/a.js").unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn seeds() -> Vec<Vec<u8>> {
        let tar = tar_seed();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
        let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.add_symlink("top/link", "a.js", zip::write::SimpleFileOptions::default()).unwrap();
        zip.start_file("top/a.js", zip::write::SimpleFileOptions::default()).unwrap();
        for writer in [&mut gzip as &mut dyn io::Write, &mut bzip2, &mut xz, &mut zip] {
            writer.write_all(&tar).unwrap();
        }
        let zstd = ruzstd::encoding::compress_to_vec(&tar[..], ruzstd::encoding::CompressionLevel::Fastest);
        vec![
            gzip.finish().unwrap(),
            bzip2.finish().unwrap(),
            xz.finish().unwrap(),
            zip.finish().unwrap().into_inner(),
            zstd,
            tar,
        ]
    }

    #[test]
    fn fuzz_archives() {
        let limits = Limits { tree_mib: 1, tree_files: 50, ..Limits::default() };
        crate::fuzz::run("archives", seeds(), |input| {
            let outer = tempfile::tempdir().unwrap();
            let top = outer.path().join("top");
            fs::create_dir(&top).unwrap();
            let mut archive = tempfile::tempfile().unwrap();
            io::Write::write_all(&mut archive, input).unwrap();
            let result = unpack(&mut archive, Use::Target, &mut Tally::new(&top, &limits), &limits);
            assert_eq!(outer.path().read_dir().unwrap().count(), 1, "something was written beside the folder");
            result.is_ok()
        });
    }
}
