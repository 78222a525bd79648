//! `fumehood completions` and `fumehood schema`: what shells and editors need to know.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Line, print};

/// Print a script that completes fumehood's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fumehood completions bash > ~/.local/share/bash-completion/completions/fumehood
  fumehood completions fish > ~/.config/fish/completions/fumehood.fish")]
pub struct Completions {
    shell: Shell,
}

/// Print the JSON schema of the policy or of report.json
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fumehood schema policy > policy.schema.json")]
pub struct Schema {
    of: Described,
}

#[derive(Clone, clap::ValueEnum)]
enum Described {
    Policy,
    Report,
}

pub fn completions(Completions { shell }: Completions) {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Line::command(), "fumehood", &mut script);
    print(&String::from_utf8_lossy(&script));
}

pub fn schema(Schema { of }: Schema) {
    print(match of {
        Described::Policy => include_str!("../../schemas/policy.json"),
        Described::Report => include_str!("../../schemas/report.json"),
    });
}
