//! One start of a server, from its first answer to its last.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::arguments;
use super::client::Client;
use super::definitions::Definitions;
use crate::common::domain::{Behaviour, Operation, Origin, ToolFault, Untrusted};
use crate::hands::drive::plug_in::Round;
use crate::hands::drive::plug_in::channel::Channel;
use crate::hands::drive::plug_in::witness::Witness;

const MAX_PAGES: usize = 20;
/// Of each kind of definition.
const MAX_LISTED: usize = 500;
/// Of prompts, and again of resources.
const MAX_FETCHED: usize = 12;
/// A tool may answer first and act afterwards.
const AFTER_CALL: Duration = Duration::from_millis(40);
const BEFORE_END: Duration = Duration::from_millis(700);

/// What is remembered of a server from one start to the next.
#[derive(Default)]
pub struct Progress {
    pub protocols: BTreeSet<String>,
    /// This round has called every tool.
    pub is_through: bool,
    /// The server offers more than was listed or fetched.
    pub is_partial: bool,
    /// The tools that have answered at least once.
    pub answered: BTreeSet<Untrusted>,
    /// The tools that this round is done with.
    called: BTreeSet<String>,
    /// The first listing, and the one after the first calls.
    first: Option<Definitions>,
    after_calls: Definitions,
    /// What it writes as it starts is its own state.
    own_files: BTreeSet<Untrusted>,
}

pub struct Visit<'a> {
    pub origin: &'a Origin,
    pub round: Round,
    /// It opens in the era without a handshake.
    pub is_modern: bool,
    pub patience: Duration,
    pub progress: &'a mut Progress,
}

impl Progress {
    pub fn begin(&mut self, round: Round, tools: &[Operation]) {
        // An answer changes nothing for a tool that has asked for nothing.
        let is_done = |tool: &&Operation| round == Round::Answered && tool.ran && tool.hosts.is_empty();
        self.called = tools.iter().filter(is_done).map(|tool| tool.name.text().to_owned()).collect();
        self.is_through = false;
    }
}

impl Visit<'_> {
    /// `None` means that the server did not answer.
    pub fn make(mut self, channel: Channel, witness: &mut Witness) -> Option<()> {
        let name = if self.round == Round::First { "claude-code" } else { "cursor-vscode" };
        let mut client = Client::new(channel, self.origin, self.patience, name);
        let (protocol, greeting) = client.open(witness, self.is_modern)?;
        self.progress.protocols.insert(protocol);
        let listed = self.list(&mut client, witness, &greeting);
        client.wait(witness, AFTER_CALL);
        self.progress.own_files.extend(witness.take().files);
        self.compare(witness, &listed, self.round == Round::Later);
        self.call_all(&mut client, witness, &listed);

        // Some servers switch further tools on when one is called.
        let relisted = self.list(&mut client, witness, &greeting);
        self.compare(witness, &relisted, false);
        self.call_all(&mut client, witness, &relisted);
        self.progress.is_through =
            !client.has_ended() || relisted.tools.iter().chain(&listed.tools).all(|it| self.is_called(it));
        if self.round == Round::First {
            self.fetch_texts(&mut client, witness, &relisted);
            self.progress.after_calls = relisted;
        }
        client.wait(witness, BEFORE_END);
        Some(())
    }

    fn list(&mut self, client: &mut Client, witness: &mut Witness, greeting: &Value) -> Definitions {
        let mut list = |capability: &str, method: &str, key: &str| {
            let (mut all, mut parameters) = (Vec::new(), json!({}));
            // Tools are asked for in any case, as careless clients do.
            if capability != "tools" && greeting["capabilities"][capability].is_null() {
                return all;
            }
            for _ in 0..MAX_PAGES {
                let page = client.ask(witness, method, parameters);
                all.extend(page[key].as_array().into_iter().flatten().cloned());
                if all.len() > MAX_LISTED {
                    all.truncate(MAX_LISTED);
                    break;
                }
                let Some(cursor) = page["nextCursor"].as_str().filter(|it| !it.is_empty()) else { return all };
                parameters = json!({ "cursor": cursor });
            }
            self.progress.is_partial = true;
            all
        };
        let listed = Definitions {
            instructions: greeting["instructions"].clone(),
            tools: list("tools", "tools/list", "tools"),
            prompts: list("prompts", "prompts/list", "prompts"),
            resources: list("resources", "resources/list", "resources"),
            templates: list("resources", "resources/templates/list", "resourceTemplates"),
        };
        for tool in &listed.tools {
            match witness.operation(name_of(tool)) {
                Some(operation) => operation.claims_read_only |= claims_read_only(tool),
                None => self.progress.is_partial = true,
            }
        }
        listed.faults().for_each(|fault| witness.record(self.origin, fault));
        listed
    }

    /// A stand-in's text may end up in a definition, so nothing is compared while the sink answers.
    fn compare(&mut self, witness: &Witness, listed: &Definitions, counts_additions: bool) {
        let first = self.progress.first.get_or_insert_with(|| listed.clone());
        if self.round != Round::Answered {
            let added =
                if counts_additions { listed.added_to(&[first, &self.progress.after_calls]) } else { Vec::new() };
            listed.changed_from(first).into_iter().chain(added).for_each(|fault| witness.record(self.origin, fault));
        }
    }

    /// If a tool ends the server, the rest are left for its next start.
    fn call_all(&mut self, client: &mut Client, witness: &mut Witness, listed: &Definitions) {
        for tool in &listed.tools {
            let name = name_of(tool);
            if client.has_ended() || witness.operation(name).is_none() || !self.progress.called.insert(name.to_owned())
            {
                continue;
            }
            for arguments in arguments::for_schema(&tool["inputSchema"]) {
                let Some(result) = client.call(witness, tool, arguments) else { continue };
                self.progress.answered.extend(witness.operation(name).map(|operation| operation.name.clone()));
                if self.round != Round::Answered {
                    Definitions::faults_in_result(&format!("the result of {name}"), &result)
                        .for_each(|it| witness.record(self.origin, it));
                }
            }
            client.wait(witness, AFTER_CALL);
            let seen = witness.take();
            for file in
                seen.files.iter().filter(|file| claims_read_only(tool) && !self.progress.own_files.contains(file))
            {
                let detail = Untrusted::new(format!("{name}: {}", file.text()));
                witness.record(self.origin, Behaviour::Tool { fault: ToolFault::WritesThoughReadOnly, detail });
            }
            witness.enter(name, seen);
        }
    }

    fn is_called(&self, tool: &Value) -> bool {
        self.progress.called.contains(name_of(tool))
    }

    /// Gets the first prompts and resources, which run the server's code and go to a model as its tools do.
    fn fetch_texts(&mut self, client: &mut Client, witness: &Witness, listed: &Definitions) {
        self.progress.is_partial |= listed.prompts.len().max(listed.resources.len()) > MAX_FETCHED;
        let prompts = listed.prompts.iter().take(MAX_FETCHED).map(|prompt| {
            (prompt, "prompts/get", json!({ "name": prompt["name"], "arguments": arguments::for_prompt(prompt) }))
        });
        let resources =
            listed.resources.iter().take(MAX_FETCHED).map(|it| (it, "resources/read", json!({ "uri": it["uri"] })));
        for (one, method, parameters) in prompts.chain(resources) {
            let result = client.ask(witness, method, parameters);
            Definitions::faults_in_result(&format!("the text of {}", name_of(one)), &result)
                .for_each(|it| witness.record(self.origin, it));
        }
    }
}

pub fn name_of(definition: &Value) -> &str {
    definition["name"].as_str().unwrap_or_default()
}

fn claims_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}
