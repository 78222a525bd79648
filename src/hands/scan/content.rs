//! What a file is by its first bytes, and what its name says that it is.

use std::sync::LazyLock;

use crate::common::ecosystem::split;
use crate::common::rules::language::Language;
use crate::common::rules::{Pattern, sources};

/// Endings of files that people do not open to review.
const MEDIA: [&str; 24] = [
    "png", "jpg", "jpeg", "gif", "webp", "bmp", "ico", "tif", "tiff", "woff", "woff2", "ttf", "otf", "eot", "mp3",
    "wav", "ogg", "flac", "mp4", "webm", "mov", "avi", "pdf", "icns",
];
/// Endings of files that should be text.
const TEXT: [&str; 12] = ["txt", "md", "json", "yml", "yaml", "toml", "xml", "css", "html", "csv", "log", "svg"];
const LIBRARIES: [&str; 5] = ["node", "so", "dylib", "dll", "pyd"];

pub fn ending(path: &str) -> String {
    split(path).1.rsplit_once('.').map_or("", |(_, ending)| ending).to_ascii_lowercase()
}

pub fn is_other_code(path: &str) -> bool {
    sources::kind_of(split(path).1, b"").is_some_and(|kind| !kind.archive)
}

pub fn is_media(path: &str) -> bool {
    MEDIA.contains(&&*ending(path))
}

pub fn is_data(path: &str) -> bool {
    TEXT.contains(&&*ending(path))
}

/// Whether nobody would expect machine code under this name.
pub fn is_named_harmless(path: &str) -> bool {
    is_media(path) || is_data(path) || Language::of(path, b"").is_some()
}

pub fn is_library(path: &str) -> bool {
    LIBRARIES.contains(&&*ending(path)) || split(path).1.contains(".so.")
}

/// The format of a program or a shared library. Object files are for a compiler, and do not count.
pub fn executable_format(start: &[u8]) -> Option<&'static str> {
    let header = || Some(u32::from_le_bytes(*start.get(0x3c..)?.first_chunk()?) as usize);
    match start {
        [0x7f, b'E', b'L', b'F', ..] if matches!(start.get(16..18), Some([2 | 3, 0] | [0, 2 | 3])) => Some("ELF"),
        [b'M', b'Z', ..] if header().and_then(|at| start.get(at..)).is_some_and(|rest| rest.starts_with(b"PE\0\0")) => {
            Some("PE")
        }
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] if start.get(12) != Some(&1) => Some("Mach-O"),
        // A Java class starts the same way, with a version where this has a small count.
        [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 1..=8, ..] => Some("Mach-O"),
        _ => None,
    }
}

pub fn is_text(start: &[u8]) -> bool {
    let is_wide = start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]);
    let is_utf8 = std::str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let odd =
        || start.iter().filter(|byte| !byte.is_ascii() || (byte.is_ascii_control() && !byte.is_ascii_whitespace()));
    is_wide || (!start.contains(&0) && (is_utf8 || odd().count() * 10 < start.len()))
}

/// The language that a text with a misleading name is written in. Pages, pointers and placeholders are in none.
pub fn guess_language(text: &str) -> Option<Language> {
    static SIGNS: LazyLock<[(Language, Pattern); 3]> = LazyLock::new(|| {
        [
            (
                Language::JavaScript,
                r#"\brequire\(|\bfunction\b[ \w]*\(|\)\s*=>|\b(const|var|let) [\w$]+\s*=|\bglobal(This)?\["#,
            ),
            (Language::Python, r"(?m)^\s*(import \w+|from [\w.]+ import |def \w+\()|\b(exec|eval|__import__)\("),
            (Language::Shell, r"(?m)^#!|\b(curl|wget) +(-|https?:)|\| *(ba)?sh\b"),
        ]
        .map(|(language, source)| (language, source.to_owned().into()))
    });
    let by_line = Language::of("", text.trim_start().as_bytes());
    let is_markup = text.trim_start().starts_with(['<', '%']);
    by_line.or_else(|| SIGNS.iter().find(|(_, sign)| !is_markup && sign.is_match(text)).map(|(language, _)| *language))
}
