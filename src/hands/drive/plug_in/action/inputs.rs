//! The inputs with which an Action is called.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::fetch::Action;
use super::runner::{Runner, Variables};
use crate::common::ecosystem::pattern;
use crate::common::rules::plug_ins::is_key_name;
use crate::common::wire::PROJECT;
use crate::hands::drive::plug_in::keys::{own_key, variable_name};
use crate::hands::drive::plug_in::{Round, samples};

impl Runner<'_> {
    /// A decoy for each key, and a sample for what else is required. One round does without all that is optional.
    pub(super) fn sample_inputs(&mut self, action: &Action) -> Variables {
        let (mut given, is_sparing) = (Variables::new(), self.round == Round::Later);
        for (name, input) in action.top["inputs"].entries().filter(|(_, input)| input["default"].text().is_empty()) {
            let (variable, about) = (variable_name(name), input["description"].text());
            let is_key = is_key_name(&variable);
            // Without these, many Actions have nothing to set up or to log in to.
            let starts_work = is_key || variable.ends_with("VERSION") || variable == "USERNAME";
            let value = if is_key && is_job_token(&variable, about) {
                self.contexts["github"]["token"].as_str().unwrap_or_default().to_owned()
            } else if input["required"].text() != "true" && (is_sparing || !starts_work) {
                continue;
            } else if is_key {
                own_key(self.context, self.description, name, about)
            } else {
                let quoted = if is_sparing { first_quoted_word(about) } else { None };
                quoted.unwrap_or_else(|| samples::text_for(name, Path::new(PROJECT)))
            };
            given.insert(name.to_ascii_lowercase(), value);
        }
        given
    }
}

/// A description often names the values that are allowed. A plain word can name no file of the user's and no host.
fn first_quoted_word(description: &str) -> Option<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'`]([\w-]+)["'`]|(?i:one of|either):? ([\w-]+)"#));
    let found = WORD.captures(description)?;
    Some(found.get(1).or(found.get(2))?.as_str().to_owned())
}

/// Whether users pass the job's own token for an input.
fn is_job_token(variable: &str, about: &str) -> bool {
    ["GITHUB_TOKEN", "GH_TOKEN", "REPO_TOKEN"].contains(&variable)
        || (variable.ends_with("TOKEN")
            && ["GITHUB_TOKEN", "github.token", "GitHub token"].iter().any(|it| about.contains(it)))
}
