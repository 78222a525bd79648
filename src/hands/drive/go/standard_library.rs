//! Compiles the part of Go's standard library that a project needs, or takes it from an earlier review.
//!
//! Go ships it only as source, and compiling it takes most of a small project's review. The project chooses which of its
//! packages are compiled, and has no other say: that happens in an empty folder and an empty cache, before any of the
//! project's code has run.

use std::collections::BTreeSet;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::command;
use crate::common::domain::{Outcome, WorkKey};
use crate::common::ecosystem::go::GoToolchain;
use crate::common::wire::CHUNK;
use crate::hands::drive::DriverContext;
use crate::hands::formats::go::Listed;
use crate::hands::parsers::TarArchive;
use crate::hands::tracer::{Exec, Label};

/// Below the home folder.
const BUILD_CACHE: &str = ".cache/go-build";

/// If this fails, the build compiles what it needs by itself.
pub fn put_in_build_cache(context: &mut DriverContext, go: &GoToolchain, packages: &[Listed]) -> Result<()> {
    let names: BTreeSet<&str> =
        packages.iter().filter(|package| is_standard(go, package)).map(|package| &*package.import_path).collect();
    if names.is_empty() {
        return Ok(());
    }
    let key = WorkKey::of(&format!("go {} {} {:?} {names:?}", go.root, go.version, context.runner.which("cc")));
    let (link, cache) = (context.runner.link(), context.home.join(BUILD_CACHE));
    let mut archive = tempfile::tempfile_in("/workspace")?;
    if link.kept_build(&key, &mut archive).is_ok() {
        archive.rewind()?;
        let mut archive = TarArchive::new(BufReader::with_capacity(CHUNK, archive));
        // go removes the entries that seem unused.
        archive.set_preserve_mtime(false);
        return Ok(archive.unpack(cache)?);
    }

    // What go has put there so far comes from the project's files.
    std::fs::remove_dir_all(&cache)?;
    let empty = tempfile::tempdir_in("/tmp")?;
    let mut job = command(context, go, &Vec::from_iter(["build"].into_iter().chain(names)));
    job.set("GOPROXY", "off").set("GOWORK", "off").folder = empty.path().into();
    let half = context.runner.time_left() / 2;
    let built = context.within(half, |context| context.run_labelled(&job, &mut |_: &Exec| Label::Manager))?;
    ensure!(built.outcome == Outcome::Passed, "the standard library was not compiled");

    let mut archive = tar::Builder::new(BufWriter::with_capacity(CHUNK, &*link));
    archive.append_dir_all(".", &cache)?;
    archive.into_inner()?.flush()?;
    link.keep_build(key);
    Ok(())
}

/// A name counts only if it is a folder of the toolchain, and can be nothing else on a command line.
fn is_standard(go: &GoToolchain, package: &Listed) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    let name = &package.import_path;
    package.module.is_none()
        && package.error.is_none()
        && name.split('/').all(is_word)
        && name.split('/').next() != Some("cmd")
        && Path::new(&go.root).join("src").join(name).is_dir()
}
