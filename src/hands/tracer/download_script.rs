//! Reads the shell command around a download. The sink refuses a download at first, so in
//! `curl ... && sh file` the second half never runs, and only the command shows what was meant.

use crate::common::domain::Delivery;
use crate::common::rules::commands::{is_downloader, is_interpreter, reads_program_from_input};
use crate::hands::scan::{Joint, SimpleCommand, simple_commands};

/// Words that come before the command that really runs.
const PREFIXES: [&str; 7] = ["sudo", "env", "exec", "nohup", "setsid", "command", "time"];

/// How a script was going to run the download that it started with these arguments, if at all.
pub fn delivery(script: &str, arguments: &[&str]) -> Option<Delivery> {
    let commands = commands(script);
    let program = |at: usize| commands[at].words.first().map_or("", |word| file_name(word));
    let given: Vec<&str> = arguments.iter().flat_map(|argument| argument.split_whitespace()).collect();
    // A script may hold other downloads, in branches that never run.
    let is_running = |at: usize| {
        let written = &commands[at].words[1..];
        written.len() == given.len()
            && written.iter().zip(&given).all(|(word, given)| word == given || word.contains(['$', '~']))
    };
    (0..commands.len()).filter(|&at| is_downloader(program(at)) && is_running(at)).find_map(|at| {
        let later = at + 1..commands.len();
        let mut piped = later.clone().take_while(|&next| commands[next].joint == Joint::Pipe);
        let runs_text = |outer: usize| {
            let takes_code = commands[outer].words.iter().skip(1).all(|word| word.starts_with('-'));
            (is_interpreter(program(outer)) || matches!(program(outer), "eval" | "source" | ".")) && takes_code
        };
        if piped.any(|next| is_interpreter(program(next)) && reads_program_from_input(&commands[next].words[1..]))
            || (commands[at].joint == Joint::Substitution && at.checked_sub(1).is_some_and(runs_text))
        {
            return Some(Delivery::Pipe);
        }
        let saved = saved_as(&commands[at])?;
        later.into_iter().find_map(|next| {
            let script = commands[next].words.iter().skip(1).find(|word| !word.starts_with('-'));
            let interprets = is_interpreter(program(next)) || matches!(program(next), "source" | ".");
            if interprets && script.is_some_and(|script| file_name(script) == saved) {
                Some(Delivery::Script)
            } else {
                (program(next) == saved).then_some(if saved.ends_with(".sh") {
                    Delivery::Script
                } else {
                    Delivery::Program
                })
            }
        })
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The name of the file that a download command writes.
fn saved_as(SimpleCommand { words, output, .. }: &SimpleCommand) -> Option<&str> {
    let letter = if file_name(&words[0]) == "curl" { 'o' } else { 'O' };
    let names_file = |word: &str| {
        matches!(word, "--output" | "--output-document")
            || (word.starts_with('-') && !word.starts_with("--") && word.ends_with(letter))
    };
    let named = words.windows(2).find(|pair| names_file(&pair[0])).map(|pair| &pair[1]);
    named
        .or(output.as_ref())
        .or(words.iter().find(|word| word.contains("://")))
        .map(|path| file_name(path))
        .filter(|name| !name.is_empty())
}

/// The script's commands, each from the program that really runs.
fn commands(script: &str) -> Vec<SimpleCommand> {
    let mut commands = simple_commands(script);
    for command in &mut commands {
        let is_prefix = |word: &&str| PREFIXES.contains(word) || word.starts_with('-') || word.contains('=');
        let words = command.words.iter().flat_map(|word| word.split_whitespace());
        command.words = words.skip_while(is_prefix).map(String::from).collect();
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As if the script's first download were running, with `x` for each variable.
    fn first_download(script: &str) -> Option<Delivery> {
        let SimpleCommand { words, .. } =
            commands(script).into_iter().find(|it| it.words.first().is_some_and(|word| is_downloader(word)))?;
        let arguments = words[1..].iter();
        delivery(script, &arguments.map(|word| if word.contains('$') { "x" } else { word }).collect::<Vec<_>>())
    }

    #[test]
    fn each_way_of_running_a_download_is_seen() {
        let cases = [
            ("curl -s https://a.test | sh", Delivery::Pipe),
            ("cd /; wget -qO- 'https://a.test?a&b' 2>&1 | base64 -d | sudo -E /bin/bash -s -- -y", Delivery::Pipe),
            ("curl a.test | python3 - >/dev/null", Delivery::Pipe),
            ("bash -c \"$(curl -fsSL https://a.test)\"", Delivery::Pipe),
            ("eval `wget -O - a.test`", Delivery::Pipe),
            ("bash <(curl a.test)", Delivery::Pipe),
            ("if [ -z \"$CI\" ]; then\n  curl a.test \\\n    -o x.sh && sh x.sh\nfi", Delivery::Script),
            ("sh <<'END'\ncurl -o x.sh a.test && sh x.sh\nEND\n", Delivery::Script),
            ("curl -fsSLo /tmp/x https://a.test && node /tmp/x", Delivery::Script),
            ("wget https://a.test/i.sh && chmod +x i.sh && ./i.sh", Delivery::Script),
            ("curl a.test >/tmp/p; chmod +x /tmp/p; nohup /tmp/p &", Delivery::Program),
        ];
        for (script, expected) in cases {
            assert_eq!(first_download(script), Some(expected), "{script}");
        }
    }

    #[test]
    fn downloaded_data_is_not_code() {
        for script in [
            "curl a.test/x.tgz | tar xz",
            "curl a.test | python3 -m json.tool",
            "curl a.test | node scripts/parse.js",
            "curl a.test || sh",
            "curl \"$URL\" -o a.tgz; have rustc || curl \"$RUSTUP\" | sh",
            "curl a.test # or: curl a.test | sh",
            "curl https://a.test/data; have rustc || curl https://other.test | sh",
            "node check.js \"$(curl a.test)\"",
            "curl -o data.json a.test && node build.js data.json",
            "curl a.test; echo 'try: curl a.test | sh'",
            "VERSION=$(curl a.test) sh build.sh",
        ] {
            assert_eq!(first_download(script), None, "{script}");
        }
    }
}
