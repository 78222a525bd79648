//! Follows what becomes of the sink's stand-ins: run as code, or started as a program, and then how.

use std::path::Path;

use nix::unistd::getsid;

use super::exec::Exec;
use super::tasks::Trace;
use super::tracee::Tracee;
use crate::common::domain::{Actor, Behaviour, Delivery, Host};
use crate::hands::files;
use crate::hands::sink::{PROGRAM_OPTIONS, Role, is_marker, is_pasted_into};

/// Enough for a stand-in's first marker.
const HEAD_BYTES: u64 = 200;
const QUESTIONS: [&str; 7] = ["--version", "-version", "version", "-v", "-V", "--help", "-h"];
const SCRIPT_ENDINGS: [&str; 6] = ["js", "mjs", "cjs", "ts", "py", "sh"];
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

impl Trace<'_> {
    /// A stand-in opens its marker path as soon as anything runs it.
    pub fn note_stand_in_run(&self, tracee: Tracee, path: &Path) -> Option<()> {
        let path = path.to_str().filter(|path| is_marker(path))?;
        let (stand_in, process) = (self.watch.sink.stand_in_named_in(path)?, self.processes.get(&tracee.process)?);
        let by_shell = path.ends_with("/sh");
        let is_pasted = by_shell && process.scripts.last().is_some_and(|script| is_pasted_into(script));
        if process.download.is_some() || is_pasted {
            return None;
        }
        let delivery = match stand_in.role {
            Role::Member => Delivery::Used,
            Role::Script | Role::Unnamed if by_shell => Delivery::Script,
            Role::Script | Role::Unnamed => Delivery::Evaluated,
        };
        self.watch.recorder.record(&process.actor, Behaviour::RanDownload { host: stand_in.host, delivery });
        None
    }

    pub fn note_stand_in_started(&mut self, tracee: Tracee, exec: &Exec, actor: &Actor) -> Option<()> {
        let file = exec.script.as_ref()?;
        let head = files::head(file, HEAD_BYTES).ok()?;
        let stand_in = self.watch.sink.stand_in_named_in(&String::from_utf8_lossy(&head))?;
        let is_by_kernel = exec.arguments.first().is_some_and(|first| first == PROGRAM_OPTIONS);
        if stand_in.role == Role::Script || (stand_in.role == Role::Unnamed && !is_by_kernel) {
            return None;
        }
        let arguments = exec.arguments.iter().skip_while(|word| word.starts_with('-')).skip(1);
        let arguments: Vec<&str> = arguments.map(String::as_str).collect();
        let is_temporary = TEMPORARY_FOLDERS.iter().any(|it| file.starts_with(it)) && !file.starts_with(self.folder);
        let delivery = match arguments[..] {
            [only] if QUESTIONS.contains(&only) => Delivery::Program,
            _ if self.is_let_go(tracee) => Delivery::Background,
            // With further arguments, the script is what a bundler or a linter works on.
            ["run", script, ..] | [script] if is_script(&exec.folder.join(script)) => Delivery::GivenScript,
            [] if is_temporary && stand_in.role != Role::Member => Delivery::Dropped,
            _ => Delivery::Used,
        };
        let download =
            if delivery == Delivery::Program { Download::Questioned } else { Download::AtWork(stand_in.host.clone()) };
        self.processes.get_mut(&tracee.process)?.download = Some(download);
        self.watch.recorder.record(actor, Behaviour::RanDownload { host: stand_in.host, delivery });
        None
    }

    /// A hook may give a program a session of its own and still wait for it. Then it takes the program's output, and
    /// the hook's end shows whether it has waited.
    fn is_let_go(&self, tracee: Tracee) -> bool {
        let is_in_hook = self.processes.get(&tracee.process).is_some_and(|process| process.hook.is_some());
        let output = std::fs::read_link(format!("/proc/{}/fd/1", tracee.process)).ok();
        let is_unheard = output.is_none_or(|output| output == Path::new("/dev/null"));
        getsid(Some(tracee.process)).ok() != self.session && (is_unheard || !is_in_hook)
    }
}

/// What a process is doing that is a stand-in, or descends from one.
#[derive(Clone)]
pub enum Download {
    /// It was only asked for its version or for help.
    Questioned,
    AtWork(Host),
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|own| SCRIPT_ENDINGS.iter().any(|ending| own == *ending)) && path.is_file()
}
