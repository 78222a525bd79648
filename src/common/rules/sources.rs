//! The kinds of file that hold code which no syntax rule reads.

use std::sync::LazyLock;

use data_encoding::HEXLOWER;
use serde::Deserialize;

use super::language::Language;
use crate::common::domain::Ecosystem;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    kind: Vec<Kind>,
}

/// `rules/scan/sources.toml` says what each field means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kind {
    name: String,
    endings: Vec<String>,
    names: Vec<String>,
    interpreters: bool,
    starts: Vec<String>,
    except: Vec<String>,
    pub archive: bool,
    pub built_by: Vec<Builder>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Builder {
    pub ecosystem: Ecosystem,
    pub with: Option<String>,
}

/// The kind of a file, by its name and its first bytes. `None` means data, or a language that the syntax rules read.
pub fn kind_of(name: &str, start: &[u8]) -> Option<&'static Kind> {
    static KINDS: LazyLock<Vec<Kind>> =
        LazyLock::new(|| super::embedded::<File>(include_str!("../../../rules/scan/sources.toml")).kind);
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending).to_ascii_lowercase();
    let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
    let magic = HEXLOWER.encode(&start[..start.len().min(8)]);

    let by_content =
        |kind: &&Kind| kind.starts.iter().any(|it| magic.starts_with(it)) && !kind.except.contains(&ending);
    if let Some(kind) = KINDS.iter().find(by_content) {
        return Some(kind);
    }
    if Language::of(name, start).is_some() {
        return None;
    }
    let is_script = start.starts_with(b"#!/") || start.starts_with(b"#! /");
    KINDS.iter().find(|kind| {
        kind.endings.contains(&ending) || kind.names.iter().any(|it| it == stem) || (kind.interpreters && is_script)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_by_name_or_by_content() {
        let first_word = |name, start: &[u8]| kind_of(name, start).and_then(|kind| kind.name.split([' ', ',']).next());
        assert_eq!(first_word("main.TF", b""), Some("Infrastructure"));
        assert_eq!(first_word("Dockerfile.dev", b"FROM a"), Some("Infrastructure"));
        assert_eq!(first_word("tool", b"#!/usr/bin/env perl\n"), Some("Other"));
        assert_eq!(first_word("logo.png", b"PK\x03\x04"), Some("Archives"));
        assert_eq!(first_word("index.js", b"\x1f\x8b\x08"), Some("Archives"));
        for (name, start) in
            [("tool", &b"#!/bin/sh\n"[..]), ("a.rs", b"#![no_std]"), ("plan.docx", b"PK\x03\x04"), ("README.md", b"")]
        {
            assert_eq!(first_word(name, start), None, "{name}");
        }
    }
}
