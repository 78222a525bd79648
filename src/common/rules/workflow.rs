//! What the workflow rules know of GitHub Actions. The files under `rules/workflow` describe the fields.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;

pub static LISTS: LazyLock<Lists> =
    LazyLock::new(|| super::embedded(include_str!("../../../rules/workflow/lists.toml")));
pub static AGENTS: LazyLock<Agents> =
    LazyLock::new(|| super::embedded(include_str!("../../../rules/workflow/agents.toml")));
pub static CACHES: LazyLock<Caches> =
    LazyLock::new(|| super::embedded(include_str!("../../../rules/workflow/caches.toml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lists {
    pub privileged: Vec<String>,
    pub public: Vec<String>,
    pub maintainer_types: Vec<String>,
    pub scripts: Vec<(String, String)>,
    pub well_known: Vec<String>,
    pub fork_reference: Pattern,
    pub fork_checkout: Pattern,
    pub artifact_download: Pattern,
    pub runs_code: Pattern,
    pub guard: Pattern,
    pub no_guard: Pattern,
    pub false_of_outsiders: Pattern,
    pub true_of_outsiders: Pattern,
    pub access_action: Pattern,
    pub access_check: Pattern,
    pub ends_job: Pattern,
    pub names_starter: Pattern,
    pub has_lines: Pattern,
    pub passes_text_on: Vec<String>,
    pub cleans_text: Pattern,
    pub checks_text: Pattern,
    pub narrow_check: Pattern,
    pub keeps_one_line: Pattern,
    pub fetches_text: Pattern,
    pub reads_file: Pattern,
    pub runners_file: Pattern,
    pub harmless_outputs: Vec<String>,
    pub spoofable: Vec<Spoofable>,
    pub source: Vec<SourceAction>,
    pub field: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub pattern: Pattern,
    pub triggers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spoofable {
    pub pattern: Pattern,
    pub reason: String,
}

/// An action whose outputs hold an outsider's text.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceAction {
    pub action: String,
    pub outputs: Vec<String>,
    pub gives: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Agents {
    pub triggers: Vec<String>,
    pub launcher: Pattern,
    pub housekeeping: Pattern,
    pub no_tools: Pattern,
    pub any_tool: Pattern,
    pub tool_list: Pattern,
    pub outlet: Pattern,
    pub token_withheld: Pattern,
    pub names_event: Pattern,
    pub reads_in_script: Pattern,
    pub lists_issues: Pattern,
    pub agent: Vec<Agent>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Agent {
    pub name: String,
    pub action: Option<Pattern>,
    #[serde(default)]
    pub programs: Vec<String>,
    pub tools: Tools,
    pub only_with: Option<Pattern>,
    pub opened_by: Option<Pattern>,
    #[serde(default)]
    pub reads_event: bool,
    #[serde(default)]
    pub hides_key: bool,
}

/// What an agent can do, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tools {
    None,
    /// None of its tools is known to send anything or to run code.
    Confined,
    /// It can read a secret and show it, or change files.
    Some,
    /// It can run any command.
    Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Caches {
    pub publishes: Pattern,
    pub publishes_with: Pattern,
    pub everyday: Vec<String>,
    pub setup_inputs: Vec<String>,
    pub cache: Vec<Cache>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cache {
    pub actions: Vec<String>,
    pub switch: Option<String>,
    pub only_with: Option<String>,
    #[serde(default)]
    pub off_with: Vec<String>,
    pub default_since: Option<u32>,
    pub default_until: Option<u32>,
    pub manifest_key: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        let (lists, agents) = (&*LISTS, &*AGENTS);
        let mut all = vec![&lists.fork_reference, &lists.fork_checkout, &lists.artifact_download, &lists.runs_code];
        all.extend([&lists.guard, &lists.no_guard, &lists.false_of_outsiders, &lists.true_of_outsiders]);
        all.extend([&lists.access_action, &lists.access_check, &lists.ends_job, &lists.has_lines]);
        all.extend([&lists.cleans_text, &lists.checks_text, &lists.keeps_one_line, &lists.fetches_text]);
        all.extend([&lists.reads_file, &lists.runners_file, &CACHES.publishes, &CACHES.publishes_with]);
        all.extend([&agents.launcher, &agents.housekeeping, &agents.no_tools, &agents.any_tool, &agents.tool_list]);
        all.extend([&agents.outlet, &agents.token_withheld, &agents.names_event, &agents.reads_in_script]);
        all.extend([&agents.lists_issues, &lists.names_starter, &lists.narrow_check]);
        all.extend(lists.field.iter().map(|field| &field.pattern));
        all.extend(lists.spoofable.iter().map(|spoofable| &spoofable.pattern));
        all.extend(
            agents.agent.iter().flat_map(|agent| agent.action.iter().chain(&agent.only_with).chain(&agent.opened_by)),
        );
        assert!(!all.iter().any(|pattern| pattern.is_match("")));
    }
}
