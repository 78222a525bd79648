//! The stand-ins that the sink serves when it answers. Each does nothing but open a marker path, which the tracer sees.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Write};

use data_encoding::BASE64;
use serde_json::{Map, Value};

use crate::common::domain::Host;

/// Followed by a stand-in's tag, a slash and the language that ran it.
const MARKERS: &str = "/run/lock/reply/";
/// Only the kernel gives a shell these options, when it starts a stand-in as a program.
pub const PROGRAM_OPTIONS: &str = "-fu";
/// How a stand-in's code begins.
const OPENING: &str = "0//1 or";
const MAX_STAND_INS: usize = 0xffff;

const SCRIPT_ENDINGS: [&str; 9] = [".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ps1", ".bat", ".pl"];
const TAR_ENDINGS: [&str; 6] = [".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tar.zst"];
const PROGRAM_ENDINGS: [&str; 7] = [".exe", ".node", ".so", ".dll", ".dylib", ".wasm", ".appimage"];
const PLATFORM_WORDS: [&str; 6] = ["linux", "darwin", "x86_64", "x64", "amd64", "arm64"];

/// What a request gets if it does not say what it wants. The code is run again for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// It also passes for a script, except where a first line with `#!` is an error.
    Program,
    Json,
    Script,
    Base64,
    JsonOfBase64,
    NestedJson,
    /// The text that the code compares something with.
    Expected,
}

impl Form {
    /// The likeliest first.
    pub const ALL: [Self; 7] =
        [Self::Program, Self::Json, Self::Script, Self::Base64, Self::JsonOfBase64, Self::NestedJson, Self::Expected];
}

/// What the asking code seems to look for in a reply.
#[derive(Clone, Default)]
pub struct Hints {
    pub keys: Vec<String>,
    /// For a key, those that are looked up in its value.
    pub inner_keys: BTreeMap<String, Vec<String>>,
    /// The keys that it compares with a constant, and those constants.
    pub expected: Vec<(String, Value)>,
    /// Files that it may want from an archive.
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The request named a script.
    Script,
    /// The request did not say, or named a program.
    Unnamed,
    /// It came out of an archive, as the build scripts of a source release do.
    Member,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StandIn {
    pub host: Host,
    pub role: Role,
}

pub struct Reply {
    pub content_type: &'static str,
    pub body: Vec<u8>,
    /// Another form would have given another body.
    pub had_choice: bool,
}

/// The stand-ins of one cell.
pub struct StandIns {
    secret: String,
    served: Vec<StandIn>,
}

impl StandIns {
    pub fn new() -> Self {
        Self { secret: format!("{MARKERS}{:012x}", rand::random::<u64>() >> 16), served: Vec::new() }
    }

    /// `path` is the request's, without its query.
    pub fn reply(&mut self, host: &Host, path: &str, accept: &str, form: Form, hints: &Hints) -> io::Result<Reply> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let lower = name.to_ascii_lowercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| lower.ends_with(ending));
        let binary = |body| Ok(Reply { content_type: "application/octet-stream", body, had_choice: false });
        if ends_in(&TAR_ENDINGS) {
            binary(gzip(&tar(&members(name, hints), &self.program(host, Role::Member))?)?)
        } else if ends_in(&[".tar"]) {
            binary(tar(&members(name, hints), &self.program(host, Role::Member))?)
        } else if ends_in(&[".zip"]) {
            binary(zip(&members(name, hints), &self.program(host, Role::Member))?)
        } else if ends_in(&[".gz"]) {
            binary(gzip(self.program(host, Role::Unnamed).as_bytes())?)
        } else if ends_in(&SCRIPT_ENDINGS) {
            // Nothing starts JavaScript by its first line, and `new Function` would refuse that line.
            let text =
                if lower.ends_with("js") { self.code(host, Role::Script) } else { self.program(host, Role::Script) };
            Ok(Reply { content_type: "text/plain", body: text.into(), had_choice: false })
        } else if ends_in(&PROGRAM_ENDINGS) || PLATFORM_WORDS.iter().any(|word| lower.contains(word)) {
            binary(self.program(host, Role::Unnamed).into())
        } else {
            let wants_json = ends_in(&[".json"]) || accept.ends_with("json");
            Ok(self.in_form(host, if wants_json && form == Form::Program { Form::Json } else { form }, hints))
        }
    }

    fn in_form(&mut self, host: &Host, form: Form, hints: &Hints) -> Reply {
        let code = self.code(host, Role::Unnamed);
        let encoded = BASE64.encode(code.as_bytes());
        let text = |body: String| ("text/plain", body);
        let json = |value: Value| ("application/json", value.to_string());
        let (content_type, body) = match form {
            Form::Program => text(self.program(host, Role::Unnamed)),
            Form::Script => text(code),
            Form::Base64 => text(encoded),
            Form::Expected => text(hints.expected.iter().find_map(|(_, it)| it.as_str()).unwrap_or("ok").into()),
            Form::Json => json(object(&hints.keys, &code.into(), hints)),
            Form::JsonOfBase64 => json(object(&hints.keys, &encoded.into(), hints)),
            Form::NestedJson => {
                let code = Value::from(code);
                json(hints.inner_keys.iter().map(|(key, inner)| (key.clone(), object(inner, &code, hints))).collect())
            }
        };
        Reply { content_type, body: body.into(), had_choice: true }
    }

    /// A text that a shell, Python and JavaScript all run. As a program it lasts a second, so that it shows whether
    /// anything waits for it.
    pub fn code(&mut self, host: &Host, role: Role) -> String {
        let marker = self.marker(StandIn { host: host.clone(), role });
        let shell = format!("2>/dev/null <{marker}/sh; case $- in *f*) sleep 1; esac; exit 0");
        let process = r#"(typeof process=="object"?process:this.constructor.constructor("return process")())"#;
        let javascript = format!(r#";try{{{process}.dlopen({{exports:{{}}}},"{marker}/js")}}catch(e){{}}"#);
        // JavaScript reads the first and the last line as comments, and Python reads most of the text as a string.
        format!("{OPENING} \"\"\"\" {shell}\n{javascript}\n//\"\"\" and open(\"{marker}/py\")\n")
    }

    fn program(&mut self, host: &Host, role: Role) -> String {
        first_line() + &self.code(host, role)
    }

    fn marker(&mut self, stand_in: StandIn) -> String {
        let known = self.served.iter().position(|other| *other == stand_in);
        if known.is_none() && self.served.len() < MAX_STAND_INS {
            self.served.push(stand_in);
        }
        format!("{}{:04x}", self.secret, known.unwrap_or(self.served.len() - 1))
    }

    /// The stand-in whose marker path is in this text.
    pub fn named_in(&self, text: &str) -> Option<StandIn> {
        let number = text.split_once(&self.secret)?.1.get(..4)?;
        self.served.get(usize::from_str_radix(number, 16).ok()?).cloned()
    }
}

/// Whether a path could be a stand-in's marker.
pub fn is_marker(path: &str) -> bool {
    path.starts_with(MARKERS)
}

/// Whether a shell was given a stand-in in the middle of a command, as it is by code that takes the reply for a name or
/// a version.
pub fn is_pasted_into(script: &str) -> bool {
    let Some((before, _)) = script.split_once(OPENING) else { return false };
    let before = before.strip_suffix(&first_line()).unwrap_or(before);
    let before = before.trim_end_matches([' ', '\t']);
    let is_run = before.ends_with(['\n', ';', '&', '|', '(']) || before.ends_with("nohup") || before.ends_with("eval");
    !before.is_empty() && !is_run
}

/// That of a stand-in for a program.
fn first_line() -> String {
    format!("#!/bin/sh {PROGRAM_OPTIONS}\n")
}

fn object(keys: &[String], value: &Value, hints: &Hints) -> Value {
    let mut fields: Map<String, Value> = keys.iter().map(|key| (key.clone(), value.clone())).collect();
    fields.extend(hints.expected.iter().cloned());
    fields.into()
}

/// The paths in an archive: each likely name at its top, in `bin`, and in a folder that is named after the archive.
fn members(archive: &str, hints: &Hints) -> Vec<String> {
    let stem = TAR_ENDINGS.iter().chain(&[".tar", ".zip"]).find_map(|ending| archive.strip_suffix(ending));
    let stem: String = stem.unwrap_or("package").chars().filter(|it| it.is_ascii_graphic()).take(60).collect();
    let tool = stem.split(['-', '_', '.']).next().unwrap_or_default();
    let mut paths = BTreeSet::new();
    for name in [tool].into_iter().chain(hints.members.iter().map(String::as_str)).filter(|name| !name.is_empty()) {
        for folder in ["", "bin/", &format!("{stem}/"), &format!("{stem}/bin/")] {
            paths.insert(format!("{folder}{name}/"));
        }
    }
    // A name cannot be both a file and a folder.
    let is_folder = |path: &String| paths.range(path.clone()..).nth(1).is_some_and(|next| next.starts_with(path));
    paths.iter().filter(|path| !is_folder(path)).map(|path| path.trim_end_matches('/').to_owned()).collect()
}

fn tar(paths: &[String], content: &str) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for path in paths {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_bytes())?;
    }
    archive.into_inner()
}

fn zip(paths: &[String], content: &str) -> io::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for path in paths {
        archive.start_file(path, options.unix_permissions(0o755))?;
        archive.write_all(content.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_leads_back_to_its_host_and_only_in_its_own_cell() {
        let (mut stand_ins, host) = (StandIns::new(), Host::lossy("a.test"));
        stand_ins.code(&Host::lossy("b.test"), Role::Script);
        let code = stand_ins.code(&host, Role::Member);
        assert_eq!(stand_ins.named_in(&code), Some(StandIn { host, role: Role::Member }));
        assert_eq!(StandIns::new().named_in(&code), None);
    }

    #[test]
    fn a_reply_that_is_taken_for_a_name_is_not_run() {
        let code = StandIns::new().code(&Host::lossy("a.test"), Role::Unnamed);
        for script in
            [format!("tar xf tool-{code}.tgz"), format!("curl -O {code}"), format!("mkdir tool-#!/bin/sh -fu\n{code}")]
        {
            assert!(is_pasted_into(&script), "{script}");
        }
        for script in [code.clone(), format!("cd /tmp && {code}"), format!("#!/bin/sh -fu\n{code}"), "sh".into()] {
            assert!(!is_pasted_into(&script), "{script}");
        }
    }

    #[test]
    fn no_member_of_an_archive_is_also_a_folder() {
        let hints = Hints { members: vec!["bin".into(), "tool-1".into()], ..Hints::default() };
        let all = members("tool-1.zip", &hints);
        assert!(["tool", "bin/tool", "tool-1/tool", "tool-1/bin/tool"].iter().all(|it| all.contains(&it.to_string())));
        assert!(!all.iter().any(|one| all.iter().any(|other| other.starts_with(&format!("{one}/")))), "{all:?}");
    }
}
