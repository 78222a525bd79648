//! Makes Node and Python code believe that it runs on another system, and Node code that it runs in a page.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::sources;
use crate::common::domain::{Owner, PackageId, Platform, Probe};
use crate::common::rules::platforms::{self, Questions};
use crate::common::wire::Aim;
use crate::hands::drive::{DriverContext, TOOLS};
use crate::hands::files;
use crate::hands::tracer::{Job, PAGE_MARKERS};

const PRELOADS: [(&str, &str); 3] = [
    ("system.cjs", include_str!("system.cjs")),
    ("system.py", include_str!("system.py")),
    ("page.cjs", include_str!("page.cjs")),
];
/// How many of a package's files are searched for a question about the platform.
const FILES_OF_ANY: usize = 24;
const FILES_OF_CHOSEN: usize = 1000;

/// The platforms that each owner's code asks about. It is read once.
pub type PlatformReaders = Option<BTreeMap<Owner, BTreeSet<Platform>>>;

/// Those whose code asks for this platform.
pub(super) fn askers(context: &mut DriverContext, platform: Platform, probe: Probe, aim: &Aim) -> Vec<Owner> {
    let runs = |ending: &str| context.workspace.code_endings.contains(&ending);
    if !(runs("js") || (runs("py") && platform != Platform::Page)) {
        return Vec::new();
    }
    if context.probes.platform_readers.is_none() {
        context.probes.platform_readers = Some(read(context, aim));
    }
    let readers = context.probes.platform_readers.iter().flatten();
    let askers = readers.filter(|(_, platforms)| platforms.contains(&platform)).map(|(owner, _)| owner.clone());
    // Calls take long.
    askers.filter(|owner| probe != Probe::Calls || aim.singles_out(owner)).collect()
}

fn read(context: &DriverContext, aim: &Aim) -> BTreeMap<Owner, BTreeSet<Platform>> {
    let with_hooks = context.probes.owners_with_hooks();
    let direct: BTreeSet<&PackageId> = context.dependencies.inventory.direct_packages().collect();
    let mut readers = BTreeMap::new();
    for (owner, roots) in sources::roots(context) {
        let may_hide = with_hooks.contains(&owner) || aim.singles_out(&owner);
        let is_direct = owner.package().is_none_or(|package| direct.contains(package));
        let most = if may_hide || is_direct { FILES_OF_CHOSEN } else { FILES_OF_ANY };
        let mut questions = if may_hide { Questions::of_code_that_can_act() } else { Questions::default() };
        for file in sources::code_files(&roots, most) {
            questions.read(&sources::text(&file));
        }
        readers.insert(owner, questions.platforms());
    }
    readers
}

/// Writes the preloads, and what the platform has in the home folder. Code that has run may have put something in the
/// way, which only spoils its own probe.
pub(super) fn prepare(context: &DriverContext, platform: Platform) {
    let folder = preload_folder(platform);
    for (name, text) in PRELOADS {
        let _ = files::write(&folder.join(name), text, 0o644);
    }
    let described = platforms::get(platform);
    let mut settings = json!({ "names": described.names, "markers": PAGE_MARKERS });
    if platform == Platform::Page {
        settings["decoys"] = json!(context.probes.page_decoys);
    }
    let _ = files::write(&folder.join("settings.json"), settings.to_string(), 0o644);
    for (program, script) in &described.programs {
        let _ = files::write(&program_folder(&context.home, platform).join(program), script, 0o755);
    }
    for (place, decoy) in &described.links {
        let place = context.home.join(place);
        let _ = std::fs::create_dir_all(place.parent().unwrap_or(&place));
        let _ = symlink(context.home.join(decoy), place);
    }
}

/// Has the job's Node or Python load the platform's stand-in first.
pub fn pretend(job: &mut Job, platform: Platform) {
    let home = job.variables.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| home.clone()).unwrap_or_default();
    for (name, value) in &platforms::get(platform).variables {
        job.set(name, value.replace('~', &home));
    }
    job.search_first([program_folder(Path::new(&home), platform)].into_iter());
    let preload = |name: &str| preload_folder(platform).join(name).display().to_string();
    if platform == Platform::Page {
        job.set("NODE_OPTIONS", format!("--require {}", preload("page.cjs")));
        return;
    }
    job.set("NODE_OPTIONS", format!("--require {}", preload("system.cjs")));
    let is_python = job.arguments[0].rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    let is_code = |word: &String| word == "-c" || !word.starts_with('-');
    if is_python {
        let options = job.arguments.iter().skip(1).take_while(|word| !is_code(word)).count();
        job.arguments.insert(1 + options, preload("system.py"));
    }
}

fn preload_folder(platform: Platform) -> PathBuf {
    Path::new(TOOLS).join(platform.as_str())
}

/// The tracer takes what lies under `.local/bin` for the machine's own programs.
fn program_folder(home: &Path, platform: Platform) -> PathBuf {
    home.join(".local/bin").join(format!(".{platform}"))
}
