//! What it means that a process has started a program.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::sys::statvfs::{FsFlags, statvfs};

use super::clock;
use super::job::{Job, Label, Manner};
use super::tasks::Trace;
use super::tracee::Tracee;
use crate::common::domain::{Actor, Behaviour, Delivery, Host, Origin, Process, Tool, Untrusted};
use crate::common::rules::commands::{
    is_interpreter, reads_program_from_input, {self},
};
use crate::hands::files;

/// A long chain keeps its first and its last processes.
const CHAIN_START: usize = 4;
const CHAIN_LENGTH: usize = 12;
const MAX_ARGUMENTS: usize = 24;
const MAX_ARGUMENT_BYTES: usize = 1000;
const MAX_SCRIPT_BYTES: u64 = 128 << 10;
const MAX_SCRIPTS: usize = 4;
/// Programs that act as whichever command they are called by.
const MULTI_CALL: [&str; 3] = ["busybox", "toybox", "coreutils"];

pub struct Exec {
    /// The file that runs, with links resolved.
    pub program: PathBuf,
    /// Its file's name, or the command that a multi-call program acts as.
    name: String,
    /// Without the program's own name.
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub tool: Option<Tool>,
    /// The file that an interpreter was given.
    pub(super) script: Option<PathBuf>,
    tracee: Tracee,
}

/// Says whose code a package manager's child runs. It is never asked about any other process.
pub trait Labeller {
    fn label(&mut self, exec: &Exec) -> Label;
}

impl<F: FnMut(&Exec) -> Label> Labeller for F {
    fn label(&mut self, exec: &Exec) -> Label {
        self(exec)
    }
}

/// The programs that are known by their read-only file, since any process can claim a name.
pub struct Programs {
    tools: Vec<(PathBuf, Tool)>,
    home: PathBuf,
}

impl Programs {
    /// `tools` are those of the toolchains.
    pub fn new(mut tools: Vec<(String, Tool)>, home: &Path) -> Self {
        for prefix in ["/usr", "/usr/local"] {
            tools.extend([(format!("{prefix}/bin/ssh"), Tool::Ssh), (format!("{prefix}/bin/docker"), Tool::Docker)]);
            let plug_ins =
                ["lib", "libexec"].map(|part| Path::new(prefix).join(part).join("docker/cli-plugins").read_dir());
            tools.extend(
                plug_ins
                    .into_iter()
                    .flatten()
                    .flatten()
                    .flatten()
                    .map(|file| (file.path().display().to_string(), Tool::Docker)),
            );
        }

        Self {
            tools: tools.into_iter().map(|(path, tool)| (resolved(Path::new(&path)), tool)).collect(),
            home: home.to_owned(),
        }
    }

    /// A package manager that the hands have fetched.
    pub fn add(&mut self, file: &Path, tool: Tool) {
        self.tools.push((resolved(file), tool));
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(super) fn is_read_only(path: &Path) -> bool {
    // gVisor gives no flags, but every cell's root is read-only.
    let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
    statvfs(path)
        .is_ok_and(|mount| mount.flags().contains(FsFlags::ST_RDONLY) || device(path) == device(Path::new("/")))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Exec {
    fn read(tracee: Tracee, programs: &Programs) -> Self {
        let link = |name| fs::read_link(tracee.in_proc(name)).unwrap_or_default();
        let (program, folder) = (link("exe"), link("cwd"));
        let line = fs::read(tracee.in_proc("cmdline")).unwrap_or_default();
        let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
        let mut words = words.map(|word| String::from_utf8_lossy(word).into_owned());
        let mut called = || file_name(Path::new(&words.next().unwrap_or_default())).trim_start_matches('-').to_owned();
        let name = match (file_name(&program), called()) {
            (own, _) if !MULTI_CALL.contains(&own) || !is_read_only(&program) => own.to_owned(),
            (own, first) if first.starts_with(own) => called(),
            (_, first) => first,
        };
        let arguments: Vec<String> = words.collect();
        let operand = arguments
            .iter()
            .take_while(|word| !matches!(word.as_str(), "-c" | "-m"))
            .find(|word| !word.starts_with('-'));
        let script = if is_interpreter(&name) { operand.map(|script| resolved(&folder.join(script))) } else { None };
        let runs = match &script {
            Some(script) if is_read_only(&program) => script,
            _ => &program,
        };
        let tool = programs.tools.iter().find(|(path, _)| path == runs).map(|(_, tool)| *tool);
        // A build may start any of the machine's JDKs.
        let tool = tool.or((name == "java" && is_read_only(&program)).then_some(Tool::Java));
        Self { program, name, arguments, folder, tool, script, tracee }
    }

    /// Whether it is one of the machine's own programs, asked only for a version. pip does that for its `User-Agent`.
    pub fn only_describes_the_machine(&self) -> bool {
        let file = self.script.as_ref().unwrap_or(&self.program);
        let is_query = match file_name(file) {
            "rustc" => self.arguments == ["--version"],
            "uname" => self.arguments == ["-rs"],
            "lsb_release" => self.arguments.last().is_some_and(|word| word == "-a"),
            _ => false,
        };
        is_query && is_read_only(&self.program) && is_read_only(file)
    }

    /// Those that it was started with.
    pub fn variables(&self) -> Vec<(String, String)> {
        let all = fs::read(self.tracee.in_proc("environ")).unwrap_or_default();
        let pair = |entry: &str| entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        String::from_utf8_lossy(&all).split('\0').filter_map(pair).collect()
    }

    fn as_job(&self, label: Label) -> Job {
        let arguments = [self.program.display().to_string()].into_iter().chain(self.arguments.clone()).collect();
        let (folder, variables) = (self.folder.clone(), self.variables());
        Job { arguments, folder, variables, label, answers: false, is_optional: false, manner: Manner::default() }
    }

    /// Whether this is git or one of its transports, as installed on the machine.
    pub fn is_git(&self) -> bool {
        (self.name() == "git" || self.name().starts_with("git-")) && is_read_only(&self.program)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_shell(&self) -> bool {
        self.name.ends_with("sh") && is_interpreter(&self.name)
    }

    /// The user's name is random, so the home folder is written as `~`.
    fn record(&self, home: &Path) -> Process {
        let home = format!("{}/", home.display());
        let mut room = MAX_ARGUMENT_BYTES;
        let fit = |argument: &String| {
            let kept = &argument[..argument.floor_char_boundary(room)];
            let had_room = room > 0;
            room = room.saturating_sub(argument.len());
            had_room.then(|| Untrusted::new(kept.replace(&home, "~/")))
        };
        let arguments = self.arguments.iter().take(MAX_ARGUMENTS).map_while(fit).collect();
        Process {
            program: Untrusted::new(self.program.with_file_name(&self.name).to_string_lossy().replace(&home, "~/")),
            arguments,
        }
    }

    /// What a shell was told to run.
    fn shell_text(&self) -> Option<String> {
        let inline = self.arguments.iter().skip_while(|word| !(word.starts_with('-') && word.ends_with('c'))).nth(1);
        let from_file =
            || Some(String::from_utf8_lossy(&files::head(self.script.as_ref()?, MAX_SCRIPT_BYTES).ok()?).into_owned());
        self.is_shell().then(|| inline.cloned().or_else(from_file))?
    }
}

impl Trace<'_> {
    /// `given` is the label of a job's first process.
    pub fn executed(&mut self, tracee: Tracee, given: Option<Label>) {
        let exec = Exec::read(tracee, &self.watch.programs);
        let Some(before) = self.processes.get(&tracee.process).map(|process| process.actor.clone()) else { return };
        if self.manner.later {
            clock::hide_vdso(tracee);
        }
        let is_managed = given.is_none();
        let label = given.or_else(|| (before.origin == Origin::Manager).then(|| self.labeller.label(&exec)));
        match &label {
            Some(hook @ Label::Hook(origin)) => {
                if is_managed {
                    self.managed_hooks.push(exec.as_job(hook.clone()));
                }
                self.begin_hook(tracee.process, origin);
            }
            Some(Label::Compiler(_, Some((library, owner)))) => self.macros.built(library, owner),
            _ => {}
        }
        let mut chain = before.chain.clone();
        // `#!/usr/bin/env` is only the way to the program that follows.
        chain.pop_if(|last| last.program.text().ends_with("/env"));
        if chain.len() >= CHAIN_LENGTH {
            chain.remove(CHAIN_START);
        }
        chain.push(exec.record(&self.watch.programs.home));
        let inherited = || self.watch.layout.running(exec.script.as_ref().unwrap_or(&exec.program), &before.origin);
        let origin = label.as_ref().map_or_else(inherited, |label| label.origin().clone());
        // A JVM that only loads packages runs no build tool, and has no business with their settings.
        let tool = exec.tool.filter(|tool| *tool != Tool::Java || self.manner.turns.is_none());
        let actor = Arc::new(Actor { origin, tool, chain });
        self.macros.forget(tracee.process);
        let role = self.starts.executed(&exec);
        self.processes.entry(tracee.process).and_modify(|process| {
            process.role = role;
            process.actor = actor.clone();
            process.scripts.extend(exec.shell_text().map(Arc::from));
            process.scripts.drain(..process.scripts.len().saturating_sub(MAX_SCRIPTS));
        });
        if let Some(journal) = self.manner.journal.as_ref().filter(|_| is_managed) {
            journal.started(exec.name());
        }
        if actor.origin != Origin::Manager {
            self.judge_program(tracee, &exec, &actor);
        }
    }

    fn judge_program(&mut self, tracee: Tracee, exec: &Exec, actor: &Actor) {
        let runs = exec.script.as_ref().unwrap_or(&exec.program);
        let installed =
            exec.tool.is_some() || runs.starts_with(self.watch.programs.home.join(".local/bin")) || is_read_only(runs);
        let name = exec.script.as_deref().map_or(exec.name(), file_name);
        let operands =
            if exec.script.is_some() { exec.arguments.iter().position(|word| !word.starts_with('-')) } else { None };
        let arguments = &exec.arguments[operands.map_or(0, |script| script + 1)..];
        if let Some(class) = commands::classify(installed.then_some(name), arguments) {
            self.watch.recorder.record(actor, Behaviour::Command(class));
        }
        if let Some((host, delivery)) = self.download_in(exec) {
            self.watch.recorder.record(actor, Behaviour::RanDownload { host, delivery });
        }
        self.note_stand_in_started(tracee, exec, actor);
        let interprets_input = is_interpreter(exec.name()) && reads_program_from_input(&exec.arguments);
        if let Some(input) = pipe(tracee, 0) {
            self.pipes.connect(input, pipe(tracee, 1), interprets_input);
        }
    }

    /// Whether this program is the body of one of the sink's refusals, and so came from the network.
    fn download_in(&self, exec: &Exec) -> Option<(Host, Delivery)> {
        let sink = &self.watch.sink;
        if exec.name() == "false" {
            // The kernel ran the body's first line.
            return Some((
                sink.refusal_from(format!("#!/bin/false {}", exec.arguments.first()?).as_bytes())?,
                Delivery::Program,
            ));
        }
        let code = if is_interpreter(exec.name()) { &exec.arguments[..] } else { &[] };
        let inline = code.iter().find_map(|word| sink.refusal_from(word.as_bytes()));
        let saved = || sink.refusal_from(&files::head(exec.script.as_ref()?, 100).ok()?);
        inline.map(|host| (host, Delivery::Pipe)).or_else(|| Some((saved()?, Delivery::Script)))
    }
}

/// The pipe behind one of a process's descriptors.
pub fn pipe(tracee: Tracee, descriptor: i32) -> Option<u64> {
    tracee.file_metadata(descriptor).filter(|file| file.file_type().is_fifo()).map(|file| file.ino())
}
