//! Keeps what each of a plug-in's operations was seen to do, for the report.

use std::path::PathBuf;
use std::sync::Arc;

use crate::common::domain::{Actor, Behaviour, DecoyRef, Operation, Origin, Untrusted};
use crate::common::rules::decoys;
use crate::hands::decoys::Detector;
use crate::hands::drive::DriverContext;
use crate::hands::recorder::Recorder;
use crate::hands::tracer::Journal;

const MAX_OPERATIONS: usize = 500;
const MAX_LISTED: usize = 12;
const NAME_BYTES: usize = 200;

pub struct Witness {
    pub journal: Arc<Journal>,
    pub operations: Vec<Operation>,
    recorder: Arc<Recorder>,
    detector: Arc<Detector>,
    home: PathBuf,
}

impl Witness {
    pub fn new(context: &DriverContext) -> Self {
        let watch = &context.runner.watch;
        let (recorder, detector) = (watch.recorder.clone(), watch.detector.clone());
        Self { journal: Arc::default(), operations: Vec::new(), recorder, detector, home: context.home.clone() }
    }

    pub fn record(&self, origin: &Origin, behaviour: Behaviour) {
        self.recorder.record(&Actor { origin: origin.clone(), tool: None, chain: Vec::new() }, behaviour);
    }

    /// Records the decoys in some text, if there are any.
    pub fn search(&self, origin: &Origin, text: &[u8], behaviour: impl Fn(Vec<DecoyRef>) -> Behaviour) {
        let found = self.detector.find(text);
        if !found.is_empty() {
            self.record(origin, behaviour(found));
        }
    }

    /// The operation of this name, which is added if it is new. `None` means that there are too many.
    pub fn operation(&mut self, name: &str) -> Option<&mut Operation> {
        let name = Untrusted::new(name).cut(NAME_BYTES);
        if self.operations.len() < MAX_OPERATIONS && !self.operations.iter().any(|known| known.name == name) {
            self.operations.push(Operation { name: name.clone(), ..Operation::default() });
        }
        self.operations.iter_mut().find(|known| known.name == name)
    }

    /// What has happened since this was last asked.
    pub fn take(&self) -> Operation {
        let mut seen = Operation { hosts: self.recorder.take_excused_hosts(), ..Operation::default() };
        for (_, behaviour) in self.recorder.take_dedup_keys() {
            seen.hosts.extend(behaviour.host().cloned());
            let touched = match behaviour {
                Behaviour::DecoyRead(decoy) => vec![decoy],
                Behaviour::DecoySent { decoys, .. } | Behaviour::DecoyShown { decoys, .. } => decoys,
                Behaviour::DecoyPrinted(decoys) => decoys,
                _ => Vec::new(),
            };
            seen.credentials.extend(touched.into_iter().filter_map(decoys::get).map(|it| Untrusted::new(&it.name)));
        }
        let (entries, home) = (self.journal.take(), format!("{}/", self.home.display()));
        seen.files.extend(entries.files.iter().map(|file| Untrusted::new(file.replace(&home, "~/")).cut(NAME_BYTES)));
        seen.programs.extend(entries.programs.iter().map(|name| Untrusted::new(name).cut(NAME_BYTES)));
        seen
    }

    /// Enters that an operation has run, and what it did.
    pub fn enter(&mut self, name: &str, seen: Operation) {
        let Some(operation) = self.operation(name) else { return };
        operation.ran = true;
        merge(&mut operation.hosts, seen.hosts);
        merge(&mut operation.credentials, seen.credentials);
        merge(&mut operation.files, seen.files);
        merge(&mut operation.programs, seen.programs);
    }
}

fn merge<T: Ord>(known: &mut Vec<T>, new: Vec<T>) {
    known.extend(new);
    known.sort();
    known.dedup();
    known.truncate(MAX_LISTED);
}
