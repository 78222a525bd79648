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
    /// An action's inputs and variables, or a program's arguments. They are in lower case, and leave the prompt out.
    settings: String,
}

impl<'a> Workflow<'a> {
    pub(super) fn agents(&mut self, step: &Step<'a>) {
        if !step.open.may_include(&AGENTS.triggers) && !self.triggers.contains(&"schedule") {
            return;
        }
        for start in starts(step.node) {
            if let Some((rule, detail)) = self.judge_agent(step, &start) {
                self.report_showing(rule, start.place.at, &format!("{} {}", step.job_name, start.agent.name), detail);
            }
        }
    }

    /// The rule that an agent breaks, and why.
    fn judge_agent(&self, step: &Step<'a>, start: &Start) -> Option<(RuleId, String)> {
        let Start { agent, settings, .. } = start;
        let settings = self.with_inputs(&self.with_variables(step.job, step.node, settings));
        if agent.only_with.as_ref().is_some_and(|sign| !sign.is_match(&settings)) {
            return None;
        }
        let tools = self.tools(step, agent, &settings);
        let whole_step = self.with_inputs(&spelled_out(step.node));
        let given = given_text(step, agent, &whole_step);
        let lets_anyone_in = agent.opened_by.as_ref().is_none_or(|option| option.is_match(&settings));
        let warning = |detail: &str| Some((RuleId::WorkflowAgentMeetsOutsiders, detail.to_owned()));
        let error = |detail: String| Some((RuleId::WorkflowAgentOpenToOutsiders, detail));

        if tools == Tools::None {
            return None;
        }
        if !lets_anyone_in || !step.open.may_include(&AGENTS.triggers) {
            let reads_issues = AGENTS.lists_issues.is_match(&whole_step);
            if self.triggers.contains(&"schedule") && tools == Tools::Any && reads_issues {
                return warning("it may run any command, and reads issues on a schedule");
            }
            return None;
        }
        if !step.open.surely_includes(&AGENTS.triggers) {
            return warning("only an earlier job's or step's output may keep outsiders from it");
        }
        let looks_it_up = AGENTS.names_event.is_match(&whole_step) || step.scope.has_text_at_hand();
        match given {
            Some(text) if tools >= Tools::Some => error(format!("it has tools, and is given {}", text.origin)),
            None if tools == Tools::Any && looks_it_up => {
                error("it may run any command, and reads what the outsider sent".to_owned())
            }
            _ => warning("anyone can start it"),
        }
    }

    fn tools(&self, step: &Step<'a>, agent: &Agent, settings: &str) -> Tools {
        if AGENTS.no_tools.is_match(settings) {
            Tools::None
        } else if AGENTS.any_tool.is_match(settings) {
            Tools::Any
        } else if AGENTS.tool_list.is_match(settings) {
            if AGENTS.outlet.is_match(settings) { Tools::Some } else { Tools::Confined }
        } else if agent.hides_key && !self.has_more_to_lose(step) {
            Tools::Confined
        } else if AGENTS.token_withheld.is_match(settings) {
            agent.tools.min(Tools::Some)
        } else {
            agent.tools
        }
    }

    /// Whether a step has a secret among its variables, or a token that may write.
    fn has_more_to_lose(&self, step: &Step<'a>) -> bool {
        let holder = if step.job.has("permissions") { step.job } else { self.top };
        let may_write = !holder.has("permissions") || lower(&holder["permissions"]).contains("write");
        may_write || self.variables(step.job, step.node).any(|(_, value)| lower(value).contains("secrets."))
    }
}

fn starts(step: &Node) -> Vec<Start<'_>> {
    let action = action(step);
    if let Some(agent) = AGENTS.agent.iter().find(|agent| agent.action.as_ref().is_some_and(|it| it.is_match(&action)))
    {
        let mut settings = String::from("\n");
        for (name, value) in step["with"].entries().chain(step["env"].entries()) {
            let name = name.to_ascii_lowercase();
            if !name.contains("prompt") {
                settings.push_str(&format!("{name}: {}\n", lower(value)));
            }
        }
        return vec![Start { agent, place: &step["uses"], settings }];
    }
    let script = lower(&step["run"]);
    let is_named = |agent: &Agent| agent.programs.iter().any(|program| script.contains(program));
    if !AGENTS.agent.iter().any(is_named) {
        return Vec::new();
    }
    let mut commands = simple_commands(&expression::blanked(&script));
    let inner_scripts = commands.iter().filter_map(|command| match &command.words[..] {
        [.., shell, option, script] if shell.ends_with("sh") && option.ends_with('c') => Some(script),
        _ => None,
    });
    commands.extend(inner_scripts.flat_map(|script| simple_commands(script)).collect::<Vec<_>>());
    commands.iter().filter_map(|command| started_by(&command.words, &step["run"])).collect()
}

fn started_by<'a>(words: &[String], place: &'a Node) -> Option<Start<'a>> {
    let words = &words[words.iter().take_while(|word| AGENTS.launcher.is_match(word)).count()..];
    let (program, arguments) = words.split_first()?;
    let agent = AGENTS.agent.iter().find(|agent| agent.programs.iter().any(|name| is_program(program, name)))?;
    if AGENTS.housekeeping.is_match(&arguments.join(" ")) {
        return None;
    }
    let is_setting = |pair: &&[String]| !pair[1].contains(' ') || pair[1].contains('(') || pair[0].contains("tool");
    let settings: Vec<&str> = words.windows(2).filter(is_setting).map(|pair| pair[1].as_str()).collect();
    Some(Start { agent, place, settings: settings.join(" ") })
}

/// Whether a word is a program or a package of this name, in any folder and at any version.
fn is_program(word: &str, name: &str) -> bool {
    let without_version = word.rsplit_once('@').filter(|(before, _)| !before.is_empty()).map_or(word, |it| it.0);
    without_version == name || (!word.starts_with('@') && without_version.ends_with(&format!("bin/{name}")))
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
