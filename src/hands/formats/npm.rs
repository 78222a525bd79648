//! npm: manifests, lockfiles, lifecycle hooks and the shape of registry addresses.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::lock::Entry;
use super::managers::{
    Manager, PNPM_WORKSPACE, {self},
};
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::{Checksum, PackageId, PackageName, Site};
use crate::common::ecosystem::npm::tarball;
use crate::common::ecosystem::{Document, split};

pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
pub const SECTIONS: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
pub const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
pub const OTHER_LOCKFILES: [&str; 4] = ["yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"];
/// In the order that npm runs them. A package from a registry runs only the first three.
const HOOKS: [&str; 11] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
    "predependencies",
    "dependencies",
    "postdependencies",
    "pnpm:devPreinstall",
];

/// Settings that outrank the project's `.npmrc`, so that it can neither run a hook early nor keep
/// a package from being installed.
pub const FORCED_SETTINGS: [(&str, &str); 25] = [
    ("ignore_scripts", "true"),
    ("include", "prod\n\ndev\n\noptional\n\npeer"),
    ("dry_run", "false"),
    ("global", "false"),
    ("location", "project"),
    ("package_lock_only", "false"),
    ("package_lock", "true"),
    ("bin_links", "true"),
    ("install_strategy", "hoisted"),
    ("omit_lockfile_registry_resolved", "false"),
    ("offline", "false"),
    ("engine_strict", "false"),
    ("audit", "false"),
    ("fund", "false"),
    ("update_notifier", "false"),
    ("fetch_retries", "0"),
    ("git", "git"),
    ("loglevel", "error"),
    ("json", "false"),
    ("allow_git", "all"),
    ("allow_remote", "all"),
    ("node_options", "--no-warnings"),
    ("os", "linux"),
    ("cpu", ARCHITECTURE),
    ("libc", if cfg!(target_env = "musl") { "musl" } else { "glibc" }),
];

/// What marks a manifest's folder as that of an unpacked `.vsix`, relative to it.
pub const VSIX_MANIFEST: &str = "../extension.vsixmanifest";

pub struct NpmFormats;

impl ProjectFormats for NpmFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames {
            unread_lockfiles: &["bun.lockb"],
            used_from_package: &["package.json", "npm-shrinkwrap.json"],
            registry_settings: &[".npmrc", ".yarnrc", ".yarnrc.yml"],
            packing: Packing::BelowAnyFolder,
        }
    }

    fn claims(&self, manifest: &Document, beside: Beside) -> Result<Option<Claims>, FormatError> {
        claims(manifest, beside)
    }

    fn is_manifest(&self, path: &str) -> bool {
        split(path).1 == "package.json"
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        manifest::npm::read(document)
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, _: &mut [Manifest], _: ReadFile, _: Unparsed) {}

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        // npm takes these to admit prereleases too. A protocol, as in `catalog:`, leaves the range to another file.
        if matches!(asked.spec.trim(), "" | "*") || asked.spec.contains(':') {
            return true;
        }
        match (nodejs_semver::Range::parse(&asked.spec), nodejs_semver::Version::parse(version)) {
            (Ok(range), Ok(version)) => range.satisfies(&version),
            _ => true,
        }
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        match split(&file.path).1 {
            "pnpm-lock.yaml" => lock::pnpm::read(file),
            "yarn.lock" => lock::yarn::read(file),
            "bun.lock" => lock::bun::read(file),
            _ => lock::npm::read(file),
        }
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, _: &str, _: ReadFile, _: &[Manifest]) -> Option<String> {
        None
    }

    fn has_install_hooks(&self, file: &Document, lies_beside: &dyn Fn(&str) -> bool) -> bool {
        split(&file.path).1 == "package.json"
            && !lies_beside(VSIX_MANIFEST)
            && parse(file).is_ok_and(|manifest| !hooks(&manifest, false, lies_beside("binding.gyp")).is_empty())
    }

    fn has_hooks_as_dependency(&self, file: &Document, _: bool, lies_beside: &dyn Fn(&str) -> bool) -> bool {
        self.has_install_hooks(file, lies_beside)
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
    }

    fn is_published_manifest(&self, path: &str) -> bool {
        path == "package.json"
    }

    fn source_address(&self, manifest: &Document) -> Option<String> {
        let repository = &manifest.tree().ok()?["repository"];
        Some(with_forge(if repository.has("url") { &repository["url"] } else { repository }.text()))
    }

    fn consumer_files(&self, package: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        let PackageId { name, version, .. } = package;
        let version = version.as_ref().map_or("", |version| version.as_str());
        let manifest =
            serde_json::json!({ "name": "consumer-app", "private": true, "dependencies": { name.as_str(): version } });
        vec![("package.json", format!("{manifest:#}\n"))]
    }
}

pub fn parse(document: &Document) -> Result<Value, FormatError> {
    let mended = || super::tree::without_surrogates(&document.text);
    match serde_json::from_str(&document.text).or_else(|_| serde_json::from_str(&mended())) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(FormatError::invalid("it is not a JSON object")),
        Err(error) => Err(error.into()),
    }
}

fn claims(document: &Document, beside: Beside) -> Result<Option<Claims>, FormatError> {
    let manifest = parse(document)?;
    // Files such as `{"type": "module"}` only tell Node how to load a folder.
    let workspaces = workspaces(&manifest, beside);
    if !["name", "scripts"].iter().chain(&SECTIONS).any(|key| manifest.get(key).is_some())
        && workspaces.members.is_empty()
    {
        return Ok(None);
    }
    let locals = dependencies(&manifest).filter_map(|(_, spec)| spec.strip_prefix("file:")).map(String::from).collect();
    Ok(Some(Claims { locals, ..workspaces }))
}

/// Tells whether a folder, relative to a manifest, is one of its workspaces.
pub fn membership(manifest: &Value, beside: Beside) -> impl Fn(&str) -> bool + use<> {
    let Claims { members, excluded, .. } = workspaces(manifest, beside);
    let (members, excluded) = (super::survey::globs(&members), super::survey::globs(&excluded));
    move |folder| members(folder) && !excluded(folder)
}

fn workspaces(manifest: &Value, beside: Beside) -> Claims {
    let is_pnpms = || managers::choose(manifest, beside).is_some_and(|choice| choice.manager == Manager::Pnpm);
    let of_pnpm = match beside(PNPM_WORKSPACE) {
        Some(file) if is_pnpms() => file.tree().ok().map(|tree| tree.to_json()),
        _ => None,
    };
    let mut claims = Claims::default();
    let listed = of_pnpm.as_ref().unwrap_or(&manifest["workspaces"]);
    let workspaces = listed.as_array().or(listed["packages"].as_array());
    for pattern in workspaces.into_iter().flatten().filter_map(Value::as_str) {
        match pattern.strip_prefix('!') {
            Some(excluded) => claims.excluded.push(excluded.into()),
            None => claims.members.push(pattern.into()),
        }
    }
    let is_berrys = || managers::choose(manifest, beside).is_some_and(|choice| choice.manager == Manager::Berry);
    if !claims.members.is_empty() && is_berrys() {
        claims.members.extend(beside(Manager::Berry.lockfile()).iter().flat_map(managers::berry_workspaces));
    }
    claims
}

/// Every dependency that a manifest or a lockfile entry names, with its range or address.
pub fn dependencies(manifest: &Value) -> impl Iterator<Item = (&str, &str)> {
    let entries = SECTIONS.iter().filter_map(|section| manifest[section].as_object()).flatten();
    entries.map(|(name, spec)| (name.as_str(), spec.as_str().unwrap_or_default()))
}

/// The hooks that npm runs for a package, with the build that a `binding.gyp` implies.
pub fn hooks(manifest: &Value, from_source: bool, has_gyp_file: bool) -> Vec<(&'static str, String)> {
    let builds = has_gyp_file && manifest["gypfile"] != false && script(manifest, "preinstall").is_none();
    let command = |hook| script(manifest, hook).or((builds && hook == "install").then_some("node-gyp rebuild"));
    let names = &HOOKS[..if from_source { HOOKS.len() } else { 3 }];
    names.iter().filter_map(|&hook| Some((hook, command(hook)?.to_owned()))).collect()
}

pub fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest["scripts"][name].as_str().filter(|command| !command.trim().is_empty())
}

/// The line of a key inside the first of these sections that has it.
pub fn key_site(document: &Document, sections: &[&str], key: &str) -> Site {
    let find_key = |from: usize, key: &str| {
        let quoted = Value::from(key).to_string();
        let mut found = document.text[from..].match_indices(&quoted).map(|(at, _)| from + at);
        found.find(|at| document.text[at + quoted.len()..].trim_start().starts_with(':'))
    };
    let manifest = parse(document).unwrap_or_default();
    let section = sections.iter().find(|section| manifest[section].get(key).is_some());
    document.site_at(section.and_then(|section| find_key(find_key(0, section)?, key)).unwrap_or(0))
}

/// Whether a project has settings named after a package: a key in its manifest, or a file such as
/// `.toolrc` or `tool.yml` beside it.
pub fn has_settings_for(package: &str, manifest: &Value, beside: &[String]) -> bool {
    let name = split(package).1;
    let is_named = |file: &String| match file.strip_prefix('.') {
        Some(hidden) => hidden.split('.').next().is_some_and(|stem| stem.strip_suffix("rc").unwrap_or(stem) == name),
        None => file
            .strip_prefix(name)
            .is_some_and(|rest| matches!(rest, ".yml" | ".yaml" | ".toml") || rest.starts_with(".config.")),
    };
    let is_standard =
        ["name", "version", "scripts", "main", "license", "description", "config", "git", "github"].contains(&name);
    !is_standard
        && (manifest.get(name).is_some() || manifest["config"].get(name).is_some() || beside.iter().any(is_named))
}

/// Each key of an `.npmrc`, with its value and its offset.
pub fn settings(npmrc: &Document) -> impl Iterator<Item = (&str, &str, usize)> {
    npmrc.lines().filter_map(|(offset, line)| {
        if line.trim_start().starts_with(['#', ';']) {
            return None;
        }
        let (name, value) = line.split_once('=')?;
        Some((name.trim().trim_matches(['"', '\'']), value.trim().trim_matches(['"', '\'']), offset))
    })
}

/// The value of a key in an `.npmrc`, and its line. The last one counts.
pub fn setting(npmrc: &Document, key: &str) -> Option<(String, Site)> {
    settings(npmrc)
        .filter(|(name, ..)| *name == key)
        .last()
        .map(|(_, value, offset)| (value.to_owned(), npmrc.site_at(offset)))
}

/// An `.npmrc` without the keys that select workspaces, which no variable can outrank. A key can
/// be spelled with a variable or an escape, so those go too.
pub fn without_workspace_settings(npmrc: &Document) -> String {
    let selects = |line: &str| {
        let key = line.split('=').next().unwrap_or(line).trim();
        !key.starts_with("//") && (key.contains("workspace") || key.contains(['$', '\\']))
    };
    npmrc.text.split(['\r', '\n']).filter(|line| !selects(line)).flat_map(|line| [line, "\n"]).collect()
}

/// The addresses that a lockfile of any version pins, in every place, with one checksum.
pub fn pinned_urls(lockfile: &Value) -> Vec<String> {
    fn visit<'a>(value: &'a Value, pinned: &mut BTreeMap<&'a str, bool>) {
        if let Some(url) = value["resolved"].as_str() {
            *pinned.entry(url).or_insert(true) &=
                value["integrity"].as_str().and_then(Checksum::from_integrity).is_some();
        }
        for inner in ["packages", "dependencies"].iter().filter_map(|key| value[key].as_object()) {
            inner.values().for_each(|entry| visit(entry, pinned));
        }
    }
    let mut pinned = BTreeMap::new();
    visit(lockfile, &mut pinned);
    pinned.into_iter().filter(|(_, pinned)| *pinned).map(|(url, _)| url.to_owned()).collect()
}

/// The package that npm's error says it could not get.
pub fn blamed_in(error: &str) -> Option<String> {
    let words = || error.split([' ', '\n', '\'']).map(|word| word.trim_end_matches(['.', ',']));
    let from_url = |word: &str| {
        let path = percent_decode_str(word.split_once("://")?.1).decode_utf8().ok()?;
        let (outer, file) = split(&path);
        // An archive at a plain address is most often named after its package.
        let stem = file.strip_suffix(".tgz").or(file.strip_suffix(".tar.gz"));
        let is_version = |(_, rest): &(&str, &str)| rest.starts_with(|c: char| c.is_ascii_digit());
        let name = stem.map_or(file, |stem| stem.rsplit_once('-').filter(is_version).map_or(stem, |(name, _)| name));
        let scoped = PackageName::parse(&format!("{}/{name}", split(outer).1));
        tarball(&path).map(|(name, _)| name).or(scoped).or(PackageName::parse(name))
    };
    let unmatched = || {
        let spec = error.split("No matching version found for ").nth(1)?;
        PackageName::parse(&spec[..spec.get(1..)?.find('@')? + 1])
    };
    let requested = || words().skip_while(|word| !matches!(*word, "GET" | "request")).find_map(from_url);
    Some(unmatched().or_else(requested)?.to_string())
}

/// The wanted package whose address an error quotes. A git address or a path comes back in another spelling, so only its
/// end is compared.
pub fn asker_of_address<'a>(error: &str, wanted: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let mut addressed = wanted.filter(|(_, spec)| spec.contains('/') && !spec.starts_with("npm:"));
    let (name, _) = addressed.find(|(_, spec)| {
        let address = spec.split('#').next().unwrap_or(spec).trim_end_matches(".git");
        let end = address.rsplit(':').next().unwrap_or(address).trim_start_matches(['/', '.']);
        !end.is_empty() && error.contains(end)
    })?;
    Some(name.to_owned())
}

/// Where Node finds `name` when the package in `from` asks for it, nearest first.
pub fn lookup_folders(from: &str, name: &str) -> Vec<String> {
    let outer = from.rmatch_indices('/').map(|(at, _)| &from[..at]);
    let folders = std::iter::once(from).chain(outer).filter(|folder| !folder.is_empty());
    folders.map(|folder| format!("{folder}/node_modules/{name}")).chain([format!("node_modules/{name}")]).collect()
}

/// npm lets a repository on a large forge go by a short name.
fn with_forge(address: &str) -> String {
    match address.split_once(':') {
        Some(("github", path)) => format!("https://github.com/{path}"),
        Some(("gitlab", path)) => format!("https://gitlab.com/{path}"),
        Some(("bitbucket", path)) => format!("https://bitbucket.org/{path}"),
        None if address.matches('/').count() == 1 => format!("https://github.com/{address}"),
        _ => address.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hooks_run_in_npms_order_and_gyp_files_imply_a_build() {
        let manifest = json!({ "scripts": { "prepare": "p", "postinstall": "b", "test": "t" } });
        let names =
            |from_source, gyp| hooks(&manifest, from_source, gyp).into_iter().map(|hook| hook.0).collect::<Vec<_>>();
        assert_eq!(names(false, false), ["postinstall"]);
        assert_eq!(names(true, true), ["install", "postinstall", "prepare"]);
        assert_eq!(hooks(&json!({ "gypfile": false }), false, true), []);
    }

    #[test]
    fn only_addresses_with_a_checksum_are_pinned() {
        let sum = format!("sha1-{}", data_encoding::BASE64.encode(&[0; 20]));
        let lockfile = json!({
            "packages": { "node_modules/a": { "resolved": "a", "integrity": sum }, "node_modules/b": { "resolved": "b" } },
            "dependencies": { "c": { "resolved": "b", "integrity": sum, "dependencies": { "d": { "resolved": "d", "integrity": sum } } } },
        });
        assert_eq!(pinned_urls(&lockfile), ["a", "d"]);
    }

    #[test]
    fn a_key_is_found_in_its_own_section() {
        let text =
            "{\n\"scripts\": {\"jest\": \"jest\"},\n\"devDependencies\": {\n\"x\": \"jest\",\n\"jest\" : \"1\"}}";
        assert_eq!(key_site(&Document::sample("package.json", text), &SECTIONS, "jest").line, 5);
    }

    #[test]
    fn errors_name_the_missing_package() {
        let wanted = [("ok", "^1"), ("lib", "github:owner/repo#v1")];
        let blamed = |error| asker_of_address(error, wanted.into_iter()).or_else(|| blamed_in(error));
        assert_eq!(blamed("npm error 404 Not Found - GET https://r.test/npm/@a%2fb\n").unwrap(), "@a/b");
        assert_eq!(blamed("npm error notarget No matching version found for @a/b@^9.").unwrap(), "@a/b");
        assert_eq!(blamed("npm error command git ls-remote ssh://git@g.test/owner/repo.git").unwrap(), "lib");
        assert_eq!(blamed("npm error ERESOLVE unable to resolve dependency tree"), None);
    }
}
