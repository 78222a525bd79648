//! The policy's `[[scanners]]`: other tools that write SARIF.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{SettingError, check_image};
use crate::common::domain::{Level, MIB, ScannerJob, ScannerName, decode_text, globs, is_word};

/// One scanner's rule files travel to its cell in one frame.
const MAX_RULE_BYTES: u64 = 6 * MIB;
const MAX_SCANNERS: usize = 64;

#[derive(Clone, Debug)]
pub struct Scanner {
    pub name: ScannerName,
    pub job: ScannerJob,
    /// For a container or a microVM, the image that has the tool, unless that is the usual one.
    pub image: Option<String>,
    /// For a namespace cell, further paths of the host that the tool needs.
    pub show: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ScannerEntry"))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Entry {
    /// What reports call it. It is part of each finding's identity.
    name: ScannerName,
    /// The program and its arguments. It starts at the target's top, and no shell reads it.
    command: Vec<String>,
    /// The level of all its results. The default is `warning`.
    level: Option<Level>,
    /// The file under /tmp that it writes its SARIF to. The default is standard output.
    output: Option<String>,
    /// The exit codes with which it has done its work. The default is 0 alone.
    exit_codes: Option<Vec<u8>>,
    /// It runs only if one of these globs matches a file of the target.
    #[serde(default)]
    when: Vec<String>,
    /// Globs of the target's files that it must not see, such as its own settings.
    #[serde(default)]
    hide: Vec<String>,
    /// Text files, relative to this file, which its cell gets in /workspace/rules.
    #[serde(default)]
    rules: Vec<PathBuf>,
    /// For containers and microVMs, the image that has the tool.
    image: Option<String>,
    /// For namespace cells, further absolute paths of the host to show read-only.
    #[serde(default)]
    show: Vec<PathBuf>,
}

/// Rule files are taken from `folder`.
pub(super) fn checked(entries: Vec<Entry>, folder: &Path) -> Result<Vec<Scanner>, SettingError> {
    if entries.len() > MAX_SCANNERS {
        return Err(SettingError::Invalid(format!("it names more than {MAX_SCANNERS} scanners")));
    }
    let mut scanners: Vec<Scanner> = Vec::new();
    for entry in entries {
        let place = format!("scanner {}", entry.name);
        if scanners.iter().any(|earlier| earlier.name == entry.name) {
            return Err(SettingError::invalid("an earlier entry has the same name").within(place));
        }
        scanners.push(Scanner::new(entry, folder).map_err(|why| why.within(place))?);
    }
    Ok(scanners)
}

impl Scanner {
    fn new(entry: Entry, folder: &Path) -> Result<Self, SettingError> {
        let Entry { name, command, level, output, exit_codes, when, hide, rules, image, show } = entry;
        check_command(&command)?;
        output.as_deref().map(check_output).transpose()?;
        image.as_deref().map(check_image).transpose()?;
        show.iter().try_for_each(|path| check_shown(path))?;
        globs("when", &when).and(globs("hide", &hide)).map_err(SettingError::Invalid)?;
        let exit_codes = exit_codes.unwrap_or_else(|| vec![0]);
        if exit_codes.is_empty() {
            return Err(SettingError::invalid("`exit-codes` needs at least one code"));
        }
        let (level, rules) = (level.unwrap_or(Level::Warning), read_rules(&rules, folder)?);
        Ok(Self { name, job: ScannerJob { command, output, exit_codes, when, hide, rules, level }, image, show })
    }
}

/// A relative path would start a program of the target's.
fn check_command(command: &[String]) -> Result<(), SettingError> {
    match command.first() {
        Some(program) if program.starts_with('/') || is_word(program, 255, "-_.+") => Ok(()),
        _ => Err(SettingError::invalid(
            "`command` takes a list of words, the first of which is a program's name or its absolute path",
        )),
    }
}

/// Anywhere else, the target could bring a finished report along.
fn check_output(path: &str) -> Result<(), SettingError> {
    match path.strip_prefix("/tmp/") {
        Some(inside) if inside.split('/').all(|part| !matches!(part, "" | "." | "..")) => Ok(()),
        _ => Err(SettingError::invalid("`output` takes a file under /tmp; leave it out for standard output")),
    }
}

fn check_shown(path: &Path) -> Result<(), SettingError> {
    if !path.is_absolute() {
        return Err(SettingError::invalid("`show` takes absolute paths"));
    }
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if resolved(&std::env::home_dir().unwrap_or_else(|| "/".into())).starts_with(resolved(path)) {
        return Err(SettingError::invalid("`show` would show your home folder; name only the tool's own folders"));
    }
    Ok(())
}

fn read_rules(paths: &[PathBuf], folder: &Path) -> Result<Vec<(String, String)>, SettingError> {
    let (mut files, mut room) = (Vec::<(String, String)>::new(), MAX_RULE_BYTES);
    for path in paths {
        let failed = |why: SettingError| why.within(format!("the rule file {}", path.display()));
        let unreadable = |error| failed(SettingError::Unreadable(error));
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if files.iter().any(|(earlier, _)| *earlier == name) {
            return Err(failed(SettingError::invalid("an earlier one has the same name")));
        }
        let size = folder.join(path).metadata().map_err(unreadable)?.len();
        let too_large = || SettingError::Invalid(format!("the files are larger than {} MiB", MAX_RULE_BYTES / MIB));
        room = room.checked_sub(size).ok_or_else(|| failed(too_large()))?;
        files.push((name, decode_text(&std::fs::read(folder.join(path)).map_err(unreadable)?)));
    }
    Ok(files)
}
