//! `fumehood rules`

use crate::common::domain::{Error, printable};
use crate::common::rules::{
    Rule, reference, {self},
};

/// List the rules, or explain one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fumehood rules run\n  fumehood rules run/credential-sent")]
pub struct Arguments {
    /// A rule, such as code/hidden-text, or a family: run, code, chain, auto, workflow or deps
    id: Option<String>,

    /// Print the reference of all rules as Markdown
    #[arg(long, conflicts_with = "id")]
    markdown: bool,
}

pub fn run(Arguments { id, markdown }: Arguments) -> Result<u8, Error> {
    let wanted = id.as_deref().unwrap_or_default().trim_end_matches('/');
    let is_wanted = |rule: &&Rule| wanted.is_empty() || rule.id.split('/').next() == Some(wanted);
    let family: Vec<&Rule> = rules::all().iter().filter(is_wanted).collect();
    super::print(&match rules::find(wanted) {
        _ if markdown => reference::markdown(),
        Some(rule) => reference::explain(rule),
        None if !family.is_empty() => reference::list(&family),
        None => {
            let nearest = rules::nearest(wanted);
            let unknown = format!(
                "there is no rule {}; the nearest is {nearest}, and `fumehood rules` lists all",
                printable(wanted)
            );
            return Err(Error::usage(unknown));
        }
    });
    Ok(0)
}
