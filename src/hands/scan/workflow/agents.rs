//! AI agents that an outsider can start or instruct.

use super::outsiders::OutsideText;
use super::statements::variables_in;
use super::walk::{Step, spelled_out};
use super::{Workflow, action, expression, lower};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::{AGENTS, Agent, Tools};
use crate::hands::formats::Node;
use crate::hands::scan::flow::simple_commands;

/// An agent as one step starts it.
struct Start<'a> {
    agent: &'static Agent,
    /// The step's `uses` or `run`.
    place: &'a Node,
    /// In lower case: the whole step for an action, and its own command for a program.
    settings: String,
}

impl<'a> Workflow<'a> {
    pub(super) fn agents(&mut self, step: &Step<'a>) {
        let is_open = step.open.includes_any(&AGENTS.triggers);
        let is_scheduled = self.triggers.contains(&"schedule");
        if !is_open && !is_scheduled {
            return;
        }
        let whole_step = self.with_inputs(&spelled_out(step.node));
        for Start { agent, place, settings } in starts(step.node, &whole_step) {
            let tools = tools(agent, &self.with_inputs(&self.with_variables(step.job, step.node, &settings)));
            let lets_anyone_in = agent.opened_by.as_ref().is_none_or(|option| option.is_match(&settings));
            let given = given_text(step, agent, &whole_step);
            let (rule, detail) = if tools == Tools::None {
                continue;
            } else if is_open && lets_anyone_in {
                let looks_it_up = AGENTS.names_event.is_match(&whole_step) || step.scope.has_text_at_hand();
                match given {
                    Some(text) if tools >= Tools::Some => {
                        (RuleId::WorkflowAgentOpenToOutsiders, format!("it has tools, and is given {}", text.origin))
                    }
                    None if tools == Tools::Any && looks_it_up => {
                        let detail = "it may run any command, and reads what the outsider sent";
                        (RuleId::WorkflowAgentOpenToOutsiders, detail.to_owned())
                    }
                    _ => (RuleId::WorkflowAgentMeetsOutsiders, "anyone can start it".to_owned()),
                }
            } else if is_scheduled
                && tools == Tools::Any
                && (given.is_some() || AGENTS.lists_issues.is_match(&whole_step))
            {
                (
                    RuleId::WorkflowAgentMeetsOutsiders,
                    "it may run any command, and reads issues on a schedule".to_owned(),
                )
            } else {
                continue;
            };
            self.report_showing(rule, place.at, &format!("{} {}", step.job_name, agent.name), detail);
        }
    }
}

fn starts<'a>(step: &'a Node, whole_step: &str) -> Vec<Start<'a>> {
    let action = action(step);
    if let Some(agent) = AGENTS.agent.iter().find(|agent| agent.action.as_ref().is_some_and(|it| it.is_match(&action)))
    {
        return vec![Start { agent, place: &step["uses"], settings: whole_step.to_owned() }];
    }
    let script = lower(&step["run"]);
    let is_named = |agent: &Agent| agent.programs.iter().any(|program| script.contains(program));
    if !AGENTS.agent.iter().any(is_named) {
        return Vec::new();
    }
    let mut starts = Vec::new();
    for command in simple_commands(&expression::blanked(&script)) {
        let mut words = command.words.iter().skip_while(|word| AGENTS.launcher.is_match(word));
        let Some(program) = words.next() else { continue };
        let arguments = words.map(String::as_str).collect::<Vec<_>>().join(" ");
        let agent = AGENTS.agent.iter().find(|agent| agent.programs.iter().any(|name| is_program(program, name)));
        if let Some(agent) = agent
            && !AGENTS.housekeeping.is_match(&arguments)
        {
            starts.push(Start { agent, place: &step["run"], settings: arguments });
        }
    }
    starts
}

/// Whether a word is a program or a package of this name, in any folder and at any version.
fn is_program(word: &str, name: &str) -> bool {
    let without_version = word.rsplit_once('@').filter(|(before, _)| !before.is_empty()).map_or(word, |it| it.0);
    without_version == name || (!word.starts_with('@') && without_version.ends_with(&format!("bin/{name}")))
}

fn tools(agent: &Agent, settings: &str) -> Tools {
    if AGENTS.no_tools.is_match(settings) {
        Tools::None
    } else if AGENTS.any_tool.is_match(settings) {
        Tools::Any
    } else if AGENTS.tool_list.is_match(settings) {
        if AGENTS.outlet.is_match(settings) { Tools::Some } else { Tools::Confined }
    } else if AGENTS.token_withheld.is_match(settings) {
        agent.tools.min(Tools::Some)
    } else {
        agent.tools
    }
}

/// The outsider's text that a step puts before its agent: in an input, a variable, a file or the command line.
fn given_text(step: &Step, agent: &Agent, whole_step: &str) -> Option<OutsideText> {
    let Step { node, scope, .. } = step;
    let has_prompt = node["with"].entries().any(|(name, _)| name.contains("prompt"));
    if agent.reads_event && !has_prompt {
        return Some(OutsideText::fetched("the issue or the comment that starts it"));
    }
    let mut texts: Vec<OutsideText> =
        ["with", "env", "run"].iter().filter_map(|key| scope.text_in(&node[key])).collect();
    texts.extend(variables_in(whole_step).filter_map(|name| scope.value(&format!("env.{name}"))));
    texts.extend(scope.file_named_in(whole_step));
    if AGENTS.reads_in_script.is_match(&lower(&node["run"])) {
        texts.push(OutsideText::fetched("an issue or a pull request that the script looks up"));
    }
    OutsideText::worst(texts)
}
