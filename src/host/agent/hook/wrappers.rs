//! The programs that run another command, and those that change a project's files. Lists are separated by spaces.

use super::installers::lists;
use super::shell::Word;

struct Wrapper {
    /// The program, and its subcommand if it has one.
    words: &'static str,
    /// Its options that have a value.
    valued: &'static str,
    /// How many operands come before the command.
    operands: usize,
}

const fn wrapper(words: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { words, valued, operands }
}

const WRAPPERS: [Wrapper; 28] = [
    wrapper("env", "-u --unset -C --chdir", 0),
    wrapper("sudo", "-u --user -g --group -h -p -C -D --chdir -R -T -U -r -t", 0),
    wrapper("doas", "-u -C", 0),
    wrapper("time", "-f --format -o --output", 0),
    wrapper("timeout", "-s --signal -k --kill-after", 1),
    wrapper("nice", "-n --adjustment", 0),
    wrapper("ionice", "-c -n", 0),
    wrapper("stdbuf", "-i -o -e", 0),
    wrapper("flock", "-w --timeout -E", 1),
    wrapper("xargs", "-a -d -E -I -L -n -P -s", 0),
    wrapper("nohup", "", 0),
    wrapper("setsid", "", 0),
    wrapper("command", "", 0),
    wrapper("builtin", "", 0),
    wrapper("exec", "-a", 0),
    wrapper("corepack", "", 0),
    wrapper("cross-env", "", 0),
    wrapper("poetry run", "", 0),
    wrapper("pipenv run", "", 0),
    wrapper("pdm run", "", 0),
    wrapper("conda run", "-n --name -p --prefix", 0),
    wrapper("micromamba run", "-n --name -p --prefix", 0),
    wrapper("rustup run", "", 1),
    wrapper("direnv exec", "", 1),
    wrapper("mise exec", "-C --cd -E --env", 0),
    wrapper("mise x", "-C --cd -E --env", 0),
    wrapper("dotenv", "-e -c -v", 0),
    wrapper("xvfb-run", "-s --server-args -n -e -f", 0),
];

pub const SHELLS: &str = "sh bash dash zsh ksh ash fish";
const WRITERS: &str = "cp mv tar unzip patch rsync wget curl gh";
const GIT_WRITERS: &str = "clone pull checkout switch merge rebase cherry-pick apply am reset restore stash";

pub struct Wrapped {
    pub command: Vec<Word>,
    /// It runs the command in a folder of its own choice.
    pub changes_folder: bool,
}

/// A program's name without its folder and its version, as `pip` for `.venv/bin/pip3.12`.
pub fn program_name(word: &Word) -> &str {
    let name = word.text.rsplit('/').next().unwrap_or_default();
    name.split('@').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The command that this one runs, if it is only a wrapper.
pub fn unwrap(words: &[Word]) -> Option<Wrapped> {
    let (first, rest) = words.split_first()?;
    let (program, inner) =
        (program_name(first), |command: &[Word]| Wrapped { command: command.to_vec(), changes_folder: false });
    if lists("python py pypy", program) || first.is_computed && rest.first().is_some_and(|word| word.text == "-m") {
        return python_module(rest).as_deref().map(inner);
    } else if program == "find" {
        let start = rest.iter().position(|word| lists("-exec -execdir -ok", &word.text))? + 1;
        let length = rest[start..].iter().position(|word| lists("; +", &word.text))?;
        return Some(Wrapped { changes_folder: true, ..inner(&rest[start..start + length]) });
    }
    let with_verb = format!("{program} {}", rest.first().map_or("", |word| &word.text));
    let wrapper = WRAPPERS.iter().find(|wrapper| wrapper.words == program || wrapper.words == with_verb)?;
    let (mut rest, mut changes_folder) = (&rest[usize::from(wrapper.words != program)..], false);
    while let Some(option) = rest.first().map(|word| word.text.as_str()).filter(|text| text.starts_with('-')) {
        if program == "command" && lists("-v -V", option) {
            return None;
        }
        changes_folder |= option.starts_with("--chdir") || matches!((program, option), ("env", "-C") | ("sudo", "-D"));
        // Short options can share a word, and then the last one may have a value.
        let is_cluster = program == "sudo" && !option.starts_with("--") && option.len() <= 4;
        let last = if is_cluster { format!("-{}", option.chars().last()?) } else { option.to_owned() };
        rest = rest.get(1 + usize::from(lists(wrapper.valued, &last))..)?;
    }
    let mut command = rest.get(wrapper.operands..)?.to_vec();
    if program == "xargs" {
        command.push(Word::computed());
    }
    Some(Wrapped { command, changes_folder })
}

/// The module after `-m`, with its arguments.
fn python_module(mut words: &[Word]) -> Option<Vec<Word>> {
    loop {
        let (option, rest) = words.split_first()?;
        let letters = option.text.strip_prefix('-').filter(|letters| *letters != "c")?;
        match letters.split_once('m').filter(|(flags, _)| !flags.contains(['-', 'W', 'X'])) {
            Some((_, "")) => return Some(rest.to_vec()),
            Some((_, module)) => return Some([&[Word::literal(module)], rest].concat()),
            None => words = rest.get(usize::from(lists("W X", letters))..)?,
        }
    }
}

/// Whether a command may change what a later one would install from the project's files.
pub fn may_change_project(words: &[Word]) -> bool {
    let has = |list: &str| words.iter().any(|word| lists(list, &word.text));
    match words.first().map_or("", program_name) {
        "git" => has(GIT_WRITERS),
        _ if has("pip-compile ncu npm-check-updates") => true,
        "npm" | "pnpm" => has("pkg") && has("set"),
        "uv" | "poetry" | "pdm" => has("lock export compile"),
        "sed" | "tee" | "rm" => words.iter().any(is_project_file),
        // An `.env` file is often copied into place just before an install.
        "cp" if words.iter().any(|word| word.text.contains(".env")) => false,
        program => lists(WRITERS, program),
    }
}

pub fn is_project_file(file: &Word) -> bool {
    let name = file.text.rsplit('/').next().unwrap_or_default();
    let endings = [".json", ".toml", ".txt", ".in", ".lock", ".yaml", "setup.py"];
    file.is_computed || endings.iter().any(|ending| name.ends_with(ending))
}

pub fn is_settings_file(file: &Word) -> bool {
    let endings = [".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "uv.toml", ".cargo/config.toml"];
    endings.iter().any(|ending| file.text.ends_with(ending))
}
