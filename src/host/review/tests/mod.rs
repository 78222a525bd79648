//! Whole reviews against cells in memory: what the host makes of each way in which a cell can answer.

mod earlier;
mod engine;
mod gaps;
mod memory_cell;
mod recorded;

use std::sync::Arc;

use tempfile::TempDir;

use self::memory_cell::{BACKENDS, Ending, SCRIPTS, Script, Turn};
use super::capacity::CellBudget;
use super::{Engine, Request};
use crate::common::domain::{Ecosystem, Outcome, Report, TreePath, Unit};
use crate::common::ecosystem::Document;
use crate::common::wire::{Ran, Task};

/// What each cell takes of an engine's budget under [`SMALL_CELLS`].
const CELL_MIB: u32 = 2;
const SMALL_CELLS: &str = "version = 1\nlimits.memory-mib = 1\nlimits.disk-mib = 4\nlimits.events = 50\n";

fn engine(cells: u32) -> Engine {
    Engine::with(BACKENDS, None, CellBudget::new(cells * CELL_MIB)).unwrap()
}

fn unit(folder: &str) -> Unit {
    let site = Document::sample(&format!("{folder}/package.json"), "{}").site_at(0);
    Unit { ecosystem: Ecosystem::Npm, folder: TreePath::new(folder), site, covers: Vec::new() }
}

/// One npm project.
fn script(on_task: impl Fn(&Task) -> Turn + Send + Sync + 'static) -> Script {
    Script {
        units: vec![unit("app")],
        scanned: Vec::new(),
        ecosystems: vec![Ecosystem::Npm],
        on_task: Box::new(on_task),
        starting_line: None,
        started: Default::default(),
        alive: Arc::default(),
    }
}

fn ends(outcome: Outcome) -> Turn {
    Turn { messages: Vec::new(), ending: Ending::Answers(Box::new(Ran { outcome, ..Ran::default() })) }
}

/// A request whose cells follow a script, and the folder that it needs.
fn request(script: Script) -> (Request, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let [target, out, policy] = ["target", "out", "policy.toml"].map(|name| folder.path().join(name));
    std::fs::create_dir(&target).unwrap();
    std::fs::write(&policy, SMALL_CELLS).unwrap();
    SCRIPTS.lock().unwrap().insert(out.clone(), Arc::new(script));
    let request = Request::new(target.to_str().unwrap())
        .out(out)
        .policy(policy)
        .hands(std::env::current_exe().unwrap())
        .registries_only(true)
        .registry(Ecosystem::Npm, "https://registry.invalid");
    (request, folder)
}

async fn review(script: Script, adjust: impl FnOnce(Request) -> Request) -> Report {
    let (request, _folder) = request(script);
    engine(4).review(adjust(request)).await.unwrap()
}
