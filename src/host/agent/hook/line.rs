//! Follows a shell line from command to command, with its folder and its variables, and finds the installs in it.

use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::install::{Install, Setting};
use super::installers::{Act, Installer, Meaning, lists};
use super::project;
use super::shell::{self, Command, Event, Word};
use super::wrappers::{self, SHELLS, Wrapped, program_name};
use crate::common::domain::Ecosystem;
use crate::host::agent::problem::Problem;

/// How many commands may be wrapped in each other.
const MAX_NESTING: usize = 16;

/// What a command inherits.
#[derive(Clone)]
struct Scope {
    /// `None` if the shell would compute it.
    folder: Option<PathBuf>,
    variables: Vec<(String, Word)>,
    nesting: usize,
}

#[derive(Default)]
struct Finder {
    installs: Vec<Install>,
    /// The registries that an earlier command has put into an installer's settings.
    configured: Vec<(&'static Installer, Word)>,
    has_changed_files: bool,
    /// An earlier command has written a file that can name a registry.
    has_changed_settings: bool,
    has_restored: bool,
    /// The folder in which the line starts, if the operator trusts its project.
    trusted: Option<PathBuf>,
}

/// What a line would install if it were run in this folder.
pub fn installs(line: &str, folder: &Path, reviews_projects: bool) -> Vec<Install> {
    let mut finder = Finder { trusted: (!reviews_projects).then(|| folder.to_owned()), ..Finder::default() };
    finder.script(line, &mut Scope { folder: Some(folder.to_owned()), variables: Vec::new(), nesting: 0 });
    finder.installs
}

impl Scope {
    fn inner(&self) -> Self {
        Self { nesting: self.nesting + 1, ..self.clone() }
    }

    fn enter(&mut self, folder: Option<&Word>) {
        self.folder = match folder {
            None => std::env::home_dir(),
            Some(word) if word.is_computed || word.text == "-" => None,
            Some(word) if word.text.starts_with('/') => Some(PathBuf::from(&word.text)),
            Some(word) => self.folder.as_ref().map(|folder| folder.join(&word.text)),
        };
    }
}

impl Finder {
    fn script(&mut self, line: &str, scope: &mut Scope) {
        let Some(events) = shell::parse(line).filter(|_| scope.nesting < MAX_NESTING) else {
            if mentions_install(line) {
                self.installs.push(Install::refused(&[], Problem::Unreadable));
            }
            return;
        };
        let mut outer = Vec::new();
        for event in events {
            match event {
                Event::Run(command) => self.command(&command, scope),
                Event::Write(file) => {
                    self.has_changed_files |= wrappers::is_project_file(&file);
                    self.has_changed_settings |= wrappers::is_settings_file(&file);
                }
                Event::EnterSubshell => outer.push(scope.clone()),
                Event::LeaveSubshell => *scope = outer.pop().unwrap_or_else(|| scope.clone()),
            }
        }
    }

    fn command(&mut self, Command { words, input }: &Command, scope: &mut Scope) {
        let assigned: Vec<_> = words.iter().map_while(assignment).collect();
        let words = &words[assigned.len()..];
        let Some((first, rest)) = words.split_first() else {
            // Whether or not it is exported here, it may have been before.
            return scope.variables.extend(assigned);
        };
        let mut inner = scope.inner();
        inner.variables.extend(assigned);
        let (program, operands) =
            (program_name(first), || rest.iter().filter(|word| !word.text.starts_with('-') || word.text == "-"));
        if inner.nesting > MAX_NESTING {
            self.installs.push(Install::refused(&[], Problem::Unreadable));
        } else if lists("cd pushd", program) {
            scope.enter(operands().next());
        } else if program == "popd" {
            scope.folder = None;
        } else if program == "eval" {
            self.script(&joined(rest), &mut inner);
        } else if lists(SHELLS, program) || program == "su" {
            let is_command_option =
                |word: &Word| word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains('c');
            let after_option =
                rest.iter().skip_while(|word| !is_command_option(word)).find(|word| !word.text.starts_with('-'));
            if let Some(line) = after_option.map(|word| &word.text).or(input.as_ref()) {
                self.script(line, &mut inner);
            }
        } else if let Some(Wrapped { command, changes_folder }) = wrappers::unwrap(words) {
            inner.folder = inner.folder.filter(|_| !changes_folder);
            match &command[..] {
                // As `env -S` and `flock -c` take it.
                [.., line]
                    if command.len() <= 2
                        && line.text.contains(' ')
                        && !line.is_computed
                        && Installer::named(program_name(&command[0])).is_none() =>
                {
                    self.script(&line.text, &mut inner);
                }
                _ => self.command(&Command { words: command, input: input.clone() }, &mut inner),
            }
        } else if let Some(installer) = Installer::named(program) {
            self.installer(installer, words, inner);
        } else if program.contains(['$', '`', ')'])
            && rest.first().is_some_and(|word| lists("install i ci add dlx pip", &word.text))
        {
            self.installs.push(Install::refused(words, Problem::Computed));
        }
        self.has_changed_files |= wrappers::may_change_project(words);
    }

    fn installer(&mut self, installer: &'static Installer, words: &[Word], mut scope: Scope) {
        let arguments = match Arguments::read(installer, &words[1..]) {
            Ok(Some(arguments)) => arguments,
            Ok(None) => return,
            Err(problem) => return self.installs.push(Install::refused(words, problem)),
        };
        if arguments.act == Act::Configure {
            let names_registry = |word: &Word| ["egistry", "index", "GOPROXY="].iter().any(|it| word.text.contains(it));
            if let Some(last) = arguments.operands.last().filter(|_| arguments.operands.iter().any(names_registry)) {
                self.configured.push((installer, last.clone()));
            }
            return;
        }
        let started_in = scope.folder.clone();
        arguments.values(Meaning::Folder).for_each(|folder| scope.enter(Some(folder)));
        let set = scope.variables.iter().filter(|(name, _)| installer.obeys_variable(name)).map(|(_, value)| value);
        let configured = self.configured.iter().filter(|(other, _)| other.ecosystem == installer.ecosystem);
        let setting = Setting {
            installer,
            folder: scope.folder.as_deref(),
            registries: set
                .chain(configured.map(|(_, value)| value))
                .chain(arguments.values(Meaning::Registry))
                .collect(),
            has_changed_files: self.has_changed_files,
            has_restored: self.has_restored,
            reviews_projects: !self
                .trusted
                .as_ref()
                .zip(scope.folder.as_ref())
                .is_some_and(|(own, folder)| project::is_same(own, folder)),
        };
        match Install::of(words, started_in, &arguments, &setting) {
            Some(_) if self.has_changed_settings => self.installs.push(Install::refused(words, Problem::NotThereYet)),
            install => self.installs.extend(install),
        }

        self.has_restored |= installer.ecosystem == Ecosystem::Npm
            && matches!(arguments.act, Act::Install | Act::Restore)
            && arguments.operands.is_empty();

        // What it runs may be an installer too.
        arguments.values(Meaning::Script).for_each(|line| self.script(&line.text, &mut scope));
        if matches!(arguments.act, Act::Run | Act::RunOwnOrFetched | Act::Execute) {
            self.command(&Command { words: arguments.operands, input: None }, &mut scope);
        }
    }
}

fn assignment(word: &Word) -> Option<(String, Word)> {
    let (name, value) = word.text.split_once('=')?;
    // `env` takes any name, and npm has one for each scope.
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_@:+".contains(c));
    is_name.then(|| (name.trim_end_matches('+').to_owned(), Word { text: value.into(), is_computed: word.is_computed }))
}

fn joined(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}

/// Whether an installer and one of its subcommands stand in a line that could not be parsed.
fn mentions_install(line: &str) -> bool {
    line.split(['\n', ';', '&', '|', '(', ')', '`']).any(|part| {
        let words: Vec<Word> =
            part.split_whitespace().map(|it| Word::literal(&it.replace(['"', '\'', '\\'], ""))).collect();
        (0..words.len()).any(|at| {
            let installer = Installer::named(program_name(&words[at]));
            installer.is_some_and(|installer| !matches!(Arguments::read(installer, &words[at + 1..]), Ok(None)))
        })
    })
}
