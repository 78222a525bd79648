//! Maven and Gradle: which folders are builds of their own, and what they say of their JDK.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::{PackageId, listed};
use crate::common::ecosystem::maven::{GRADLE_SCRIPTS, GRADLE_SETTINGS};
use crate::common::ecosystem::{Document, join, pattern, split};

pub const POM: &str = "pom.xml";
pub const CATALOG: &str = "gradle/libs.versions.toml";
/// How far above a Gradle project its settings are looked for.
const MAX_NESTING: usize = 6;

pub struct MavenFormats;

impl ProjectFormats for MavenFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, manifest: &Document, beside: Beside) -> Result<Option<Claims>, FormatError> {
        Ok(if split(&manifest.path).1 == POM {
            Some(claims_of_pom(manifest))
        } else {
            claims_of_gradle(manifest, beside)
        })
    }

    fn is_manifest(&self, path: &str) -> bool {
        let name = split(path).1;
        (name == POM && !path.contains("META-INF/"))
            || GRADLE_SCRIPTS.contains(&name)
            || name.ends_with(".versions.toml")
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        match split(&document.path).1 {
            POM => manifest::pom::read(document),
            name if name.ends_with(".toml") => manifest::gradle::read_catalog(document),
            _ => Ok(manifest::gradle::read_script(document)),
        }
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, manifests: &mut [Manifest], _: ReadFile, _: Unparsed) {
        manifest::pom::link(manifests);
    }

    fn admits(&self, _: &Asked, _: &str) -> bool {
        // Its package manager judges the range, and a lockfile has what that chose.
        true
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        Ok(lock::gradle::read(file))
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, lockfile: &Document) -> Option<&'static str> {
        lock::gradle::is_cut_short(lockfile).then_some("it lacks its last line, so it may be cut short")
    }

    fn unread_dependencies(&self, path: &str, read: ReadFile, manifests: &[Manifest]) -> Option<String> {
        let (folder, name) = split(path);
        if GRADLE_SCRIPTS.contains(&name) {
            let is_locked = join(folder, "gradle.lockfile").is_some_and(|lockfile| read(&lockfile).is_ok());
            return (!is_locked).then(|| "it is a program and has no lockfile, so only the dependencies that it or a catalog spells out are listed".into());
        }
        if name != POM {
            return None;
        }
        let pom = manifests.iter().find(|pom| pom.document.path == path)?;
        match &pom.unknown[..] {
            [] if pom.asked.is_empty() => None,
            [] => Some("only its direct dependencies are listed".into()),
            unknown => Some(format!(
                "only its direct dependencies are listed, without what they take from {}",
                listed(unknown, 3)
            )),
        }
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, package: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        let PackageId { name, version, .. } = package;
        let version = version.as_ref().map_or("", |version| version.as_str());
        let (group, artifact) = name.as_str().split_once(':').unwrap_or_default();
        let own = "<groupId>test.consumer</groupId><artifactId>app</artifactId><version>1</version><packaging>pom</packaging>";
        let needed =
            format!("<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>");
        let dependencies = format!("<dependencies><dependency>{needed}</dependency></dependencies>");
        vec![(POM, format!("<project><modelVersion>4.0.0</modelVersion>{own}\n{dependencies}</project>\n"))]
    }
}

/// Maven reads some files that no XML parser takes, so it gets to judge those. The listing names them.
fn claims_of_pom(pom: &Document) -> Claims {
    let project = pom.xml_tree("project").unwrap_or_default();
    let modules = manifest::pom::with_profiles(&project).flat_map(|part| part["modules"].each("module"));
    let locals = modules.map(|module| module.content().trim_end_matches(POM).to_owned()).collect();
    Claims { locals, ..Claims::default() }
}

/// `None` if another file stands for the build, or if it needs Android's SDK.
fn claims_of_gradle(file: &Document, beside: Beside) -> Option<Claims> {
    let settings_at = |up: usize| GRADLE_SETTINGS.iter().find_map(|name| beside(&("../".repeat(up) + name)));
    let (folder, name) = split(&file.path);
    let is_part = if GRADLE_SETTINGS.contains(&name) {
        let own_name = split(folder).1;
        let includes =
            |outer: Document| outer.lines().any(|(_, it)| it.contains("includeBuild") && it.contains(own_name));
        own_name == "buildSrc" || (1..=MAX_NESTING).filter_map(settings_at).any(includes)
    } else {
        (0..=MAX_NESTING).any(|up| settings_at(up).is_some())
    };
    (!is_part && beside(POM).is_none() && !is_for_android(beside)).then(Claims::default)
}

pub fn is_for_android(beside: Beside) -> bool {
    let scripts = GRADLE_SCRIPTS.iter().flat_map(|name| [(*name).to_owned(), format!("app/{name}")]);
    let mut files = scripts.chain(GRADLE_SETTINGS.map(String::from)).chain([CATALOG.to_owned()]);
    let names = ["com.android.application", "com.android.library", "com.android.tools.build"];
    files.any(|name| beside(&name).is_some_and(|file| names.iter().any(|name| file.text.contains(name))))
}

/// Whether a POM only lists dependencies, so that no plug-in has anything to do.
pub fn is_only_a_list(pom: &Document) -> bool {
    pom.xml_tree("project").is_ok_and(|project| {
        project["packaging"].content() == "pom"
            && !["parent", "modules", "build", "profiles"].iter().any(|it| project.has(it))
    })
}

/// The releases of Java that a build file compiles its main code for.
pub fn java_releases(file: &Document) -> Vec<u16> {
    static IN_GRADLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|(?:source|target)Compatibility[ =]+(?:JavaVersion\.VERSION_)?|release(?:\.set\(| = ))["']?(?:1[._])?([0-9]+)"#,
        )
    });
    if split(&file.path).1 != POM {
        return IN_GRADLE.captures_iter(&file.text).filter_map(|found| found[1].parse().ok()).collect();
    }
    let project = file.xml_tree("project").unwrap_or_default();
    let properties = &project["properties"];
    let named = ["maven.compiler.release", "maven.compiler.source", "maven.compiler.target", "java.version"];
    let mut stated = Vec::from(named.map(|name| &properties[name]));
    let lists = [&project["build"]["plugins"], &project["build"]["pluginManagement"]["plugins"]];
    for plugin in lists.iter().flat_map(|list| list.each("plugin")) {
        if plugin["artifactId"].content() == "maven-compiler-plugin" {
            stated.extend(["release", "source", "target"].map(|name| &plugin["configuration"][name]));
        }
        for execution in plugin["executions"].each("execution") {
            stated.push(&execution["configuration"]["rules"]["requireJavaVersion"]["version"]);
        }
    }
    let release = |text: &str| {
        let text = text.strip_prefix("${").map_or(text, |name| properties[name.trim_end_matches('}')].content());
        let lowest = text.trim_start_matches('[');
        lowest.strip_prefix("1.").unwrap_or(lowest).split(['.', ',']).next()?.parse().ok()
    };
    stated.iter().filter_map(|value| release(value.content())).collect()
}
