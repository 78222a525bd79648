//! Finds the versions of a toolchain that are installed beside the one on `PATH`. Only names and files are read, so a
//! machine with many of them costs a review no time.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::path_text;
use crate::common::domain::{OtherToolchain, VersionNumber};

/// Rust's toolchains may go by these in the place of a number.
const CHANNELS: [&str; 3] = ["stable", "beta", "nightly"];

/// What there is to know about the versions of one toolchain.
pub struct ToolchainVersions {
    /// As in "Python 3.12".
    pub title: &'static str,
    /// The name of its interpreter or compiler, in the `bin` folder of an installation.
    pub program: &'static str,
    /// Where installations lie. A pattern may start with a variable, and has one `*`, which stands for the version.
    pub folders: &'static [&'static str],
    /// What a cell must be shown of the installation in a folder.
    pub parts: fn(&Path) -> Vec<PathBuf>,
    /// The driver does not work with an earlier one.
    pub oldest: [u16; 2],
    /// How many leading numbers two versions share if one can stand in for the other.
    pub series_length: usize,
    /// With `{}` for the version.
    pub install_command: &'static str,
    /// Its name in `image build --with`, if that can install any version.
    pub image_name: Option<&'static str>,
}

/// What the patterns of folders are filled in and checked with.
pub struct Places<'a> {
    pub variable: &'a (dyn Fn(&str) -> Option<PathBuf> + Sync),
    /// Whether a path belongs to the target, whose files must never pass for a toolchain.
    pub is_foreign: &'a (dyn Fn(&Path) -> bool + Sync),
}

impl Places<'_> {
    pub(super) fn expand(&self, pattern: &str) -> Option<PathBuf> {
        let path = match pattern.strip_prefix('$').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
            Some((name, rest)) => (self.variable)(name)?.join(rest),
            None => PathBuf::from(pattern),
        };
        self.own(&path)
    }

    fn own(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        (path.is_absolute() && !(self.is_foreign)(&real)).then_some(real)
    }
}

impl ToolchainVersions {
    /// Each with its parts, the lowest version first.
    pub fn installed(&self, path: &[PathBuf], places: &Places) -> Vec<(OtherToolchain, Vec<PathBuf>)> {
        let in_folders = self.folders.iter().flat_map(|pattern| self.in_folders(pattern, places));
        let on_path = path.iter().flat_map(|folder| self.numbered_programs(folder));
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (name, program) in in_folders.chain(on_path) {
            let Some(real) = places.own(&program).filter(|real| real.is_file()) else { continue };
            let (Some(prefix), Some(text)) = (real.ancestors().nth(2), path_text(&real)) else { continue };
            let Some(version) = stated_version(prefix).or_else(|| version_in_name(&name)) else { continue };
            let number = VersionNumber::first_in(&version).filter(|_| !is_channel(&version));
            if number.is_none_or(|number| number.filled()[..2] >= self.oldest[..]) && seen.insert(real.clone()) {
                all.push((number, OtherToolchain { version, program: text }, (self.parts)(prefix)));
            }
        }
        all.sort_by_key(|(number, ..)| *number);
        all.into_iter().map(|(_, toolchain, parts)| (toolchain, parts)).collect()
    }

    /// Each program, with the text that stands in the place of the `*`.
    fn in_folders(&self, pattern: &str, places: &Places) -> Vec<(String, PathBuf)> {
        let Some((before, after)) = pattern.split_once('*') else { return Vec::new() };
        let (outer, start) = before.rsplit_once('/').unwrap_or_default();
        let entries = places.expand(outer).and_then(|outer| outer.read_dir().ok()).into_iter().flatten().flatten();
        let installation = |entry: std::fs::DirEntry| {
            // A link is another name for one, or a virtual environment.
            entry.file_type().ok().filter(|kind| kind.is_dir())?;
            let name = entry.file_name().to_str()?.strip_prefix(start)?.to_owned();
            Some((name, entry.path().join(after.trim_start_matches('/')).join("bin").join(self.program)))
        };
        entries.filter_map(installation).collect()
    }

    /// Programs such as `python3.12` and `php8.3`. A version manager's shims only lead to its folders.
    fn numbered_programs(&self, folder: &Path) -> Vec<(String, PathBuf)> {
        if folder.ends_with("shims") {
            return Vec::new();
        }
        let stem = self.program.trim_end_matches(|c: char| c.is_ascii_digit());
        let numbered = |entry: std::fs::DirEntry| {
            let version = entry.file_name().to_str()?.strip_prefix(stem)?.to_owned();
            let is_number = version.contains('.') && version.chars().all(|c| c.is_ascii_digit() || c == '.');
            // The folder above a program is shown to the cell, so it has to be an installation.
            let is_installed = |real: PathBuf| {
                real.parent().is_some_and(|bin| bin.ends_with("bin") && bin.with_file_name("include").is_dir())
            };
            (is_number && entry.path().canonicalize().is_ok_and(is_installed)).then(|| (version, entry.path()))
        };
        folder.read_dir().into_iter().flatten().flatten().filter_map(numbered).collect()
    }
}

/// The version in a JDK's `release` file. Up to Java 8 it has `1.` before it.
pub fn stated_version(prefix: &Path) -> Option<String> {
    let release = std::fs::read_to_string(prefix.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"');
    Some(version.strip_prefix("1.").unwrap_or(version).replace('_', "."))
}

/// `None` for another implementation, such as `pypy3.10`, whose name does not start with its version.
fn version_in_name(name: &str) -> Option<String> {
    if is_channel(name) {
        return name.split("-x86_64").next()?.split("-aarch64").next().map(String::from);
    }
    let name = name.trim_start_matches('v');
    name.starts_with(|c: char| c.is_ascii_digit()).then(|| VersionNumber::first_in(name))?.map(|it| it.to_string())
}

fn is_channel(name: &str) -> bool {
    CHANNELS.iter().any(|channel| name.starts_with(channel))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Ecosystem;

    #[test]
    fn versions_are_found_by_their_folders_and_never_in_the_target() {
        let top = tempfile::tempdir().unwrap();
        let home = top.path().canonicalize().unwrap();
        for program in [
            ".pyenv/versions/3.13.1/bin/python3",
            ".pyenv/versions/3.10.2/bin/python3",
            ".pyenv/versions/2.7.18/bin/python3",
            ".pyenv/versions/pypy3.10-7.3/bin/python3",
            ".pyenv/versions/3.12.9/bin/python3",
            ".local/share/uv/python/cpython-3.14.0-linux-x86_64-gnu/bin/python3",
            "cache/Python/3.11.9/x64/bin/python3",
            "cache/Python/3.11.9/arm64/bin/other",
            "own/bin/python3.9",
            "own/include/Python.h",
            "bin/python3.15",
        ] {
            std::fs::create_dir_all(home.join(program).parent().unwrap()).unwrap();
            std::fs::write(home.join(program), "").unwrap();
        }
        let variable = |name: &str| match name {
            "HOME" => Some(home.clone()),
            "RUNNER_TOOL_CACHE" => Some(home.join("cache")),
            _ => None,
        };
        let is_foreign =
            |path: &Path| !path.starts_with(&home) || path.starts_with(home.join(".pyenv/versions/3.12.9"));
        let places = Places { variable: &variable, is_foreign: &is_foreign };
        let found =
            Ecosystem::Pypi.toolchain_versions().unwrap().installed(&[home.join("own/bin"), home.join("bin")], &places);
        let versions = Vec::from_iter(found.iter().map(|(toolchain, _)| &*toolchain.version));
        assert_eq!(versions, ["3.9", "3.10.2", "3.11.9", "3.13.1", "3.14.0"]);
        assert!(found[1].1.contains(&home.join(".pyenv/versions/3.10.2/lib")));
    }

    #[test]
    fn a_channel_keeps_its_date_and_loses_its_machine() {
        let names = ["nightly-2030-01-02-x86_64-unknown-linux-gnu", "1.80.1-x86_64-unknown-linux-gnu", "v22.1.0"];
        assert_eq!(names.map(|name| version_in_name(name).unwrap()), ["nightly-2030-01-02", "1.80.1", "22.1.0"]);
    }
}
