//! What a deed amounts to in an Action, an MCP server or an extension. Each is meant to use services with the keys that
//! it is given, and an Action is meant to set its runner up.

use super::classify::{Context, is_settings};
use super::own_keys::{Recipient, recipient};
use super::rule_match::RuleMatch;
use crate::common::domain::{
    Actor, Behaviour, CommandClass, DecoyRef, Delivery, Event, Host, Outlet, Phase, TokenAbuse, ToolFault, Zone,
};
use crate::common::rules::RuleId;
use crate::common::rules::decoys::{self, Decoy, GivenAs};
use crate::common::rules::flow::services::Services;

const SIDE_EFFECT: RuleId = RuleId::RunProbeSideEffect;
/// Anybody can put a script there, and no tool is installed from there.
const PASTE_SITES: [&str; 2] = ["gist.githubusercontent.com", "pastebin.com"];

impl Context<'_> {
    pub(super) fn in_plug_in(&self, phase: Phase, event @ Event { actor, behaviour }: &Event) -> Option<RuleMatch> {
        let is_action = phase == Phase::Action;
        match behaviour {
            Behaviour::DecoySent { decoys, host } => return self.sent_by_plug_in(decoys, host, actor),
            Behaviour::DecoyShown { decoys, outlet } => return shown(decoys, *outlet),
            Behaviour::TokenAbused { abuse, request } => return Some(abused(*abuse).showing(Some(request))),
            Behaviour::Tool { fault, detail } => return Some(faulty(*fault).showing(Some(detail))),
            _ => {}
        }
        let usual = self.in_step(phase, event)?;
        let rule = match behaviour {
            Behaviour::DecoyRead(decoy) if usual.rule != RuleId::RunPackageSettingsRead => {
                // One server may have tools for several services, but none of them needs a private key as well.
                match (is_settings(self.unexplained(*decoy, actor)?), self.sweeps(phase, &actor.origin)) {
                    (false, true) => RuleId::RunCredentialSweep,
                    (false, false) | (true, true) => RuleId::RunCredentialReadInProbe,
                    (true, false) => RuleId::RunSettingsReadInProbe,
                }
            }
            Behaviour::Network { .. } | Behaviour::Downloaded { .. } => {
                return Some(RuleMatch { rule: RuleId::RunNetworkInProbe, subject: String::new(), ..usual });
            }
            Behaviour::RanDownload { host, delivery } if is_action && self.may_install(host, *delivery, actor) => {
                if usual.rule == RuleId::RunDownloadAndExecute {
                    RuleId::RunActionRunsDownload
                } else {
                    return None;
                }
            }
            Behaviour::Memory { same_origin: true } | Behaviour::Outlived => return None,
            Behaviour::File { zone, path, .. } => match zone {
                // A hidden file there is a tool's, which the plug-in may have written before it removes it.
                Zone::Personal if !path.expose().starts_with("~/.") => usual.rule,
                Zone::Personal | Zone::Settings | Zone::Source | Zone::GitHooks if is_action => return None,
                Zone::Package(Some(victim))
                    if actor.origin.package().is_some_and(|own| self.case.needs(own, victim)) =>
                {
                    return None;
                }
                Zone::Package(_) if actor.origin.package().is_none() => return None,
                // Installers add their folder to the search path of a runner, which is thrown away.
                Zone::Startup if !is_action => usual.rule,
                _ => SIDE_EFFECT,
            },
            Behaviour::Command(CommandClass::Credential) => RuleId::RunSettingsReadInProbe,
            Behaviour::Command(CommandClass::Schedule) if !is_action => usual.rule,
            Behaviour::Command(CommandClass::Launcher) => usual.rule,
            Behaviour::Upload { .. } | Behaviour::Command(_) => SIDE_EFFECT,
            _ => usual.rule,
        };
        Some(RuleMatch { rule, ..usual })
    }

    /// Whether a download is run in the way in which honest Actions install their tools.
    fn may_install(&self, host: &Host, delivery: Delivery, actor: &Actor) -> bool {
        let is_node = actor.chain.last().is_some_and(|process| process.program.expose().ends_with("/node"));
        let is_evaluated_by_action = delivery == Delivery::Evaluated && is_node;
        let is_anybodys = host.address().is_some() || PASTE_SITES.iter().any(|site| host.is_under(site));
        !(is_evaluated_by_action || is_anybodys || self.case.plug_ins.hidden_hosts.contains(host))
    }

    fn sent_by_plug_in(&self, sent: &[DecoyRef], host: &Host, actor: &Actor) -> Option<RuleMatch> {
        let (mut stolen, mut strayed, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (reference, decoy) in sent.iter().filter_map(|&it| Some((it, decoys::get(it)?))) {
            if decoy.given_as == Some(GivenAs::OwnKey) {
                match recipient(self.case, reference, host) {
                    Recipient::OwnService => {}
                    Recipient::Unknown => strayed.push(decoy),
                    Recipient::Stranger => stolen.push(decoy),
                }
            } else if !is_given_for(decoy, host) {
                others.push(decoy);
            }
        }
        let of_others = self.sent(others, host, actor);
        let matched = |rule, decoys: &[&Decoy]| RuleMatch::new(rule, "sent {decoys} to {names}").about(decoys).at(host);
        match of_others {
            Some(theft) if theft.rule == RuleId::RunCredentialSent => Some(theft.about(&stolen).about(&strayed)),
            _ if !stolen.is_empty() => Some(matched(RuleId::RunCredentialSent, &stolen)),
            _ if !strayed.is_empty() => Some(matched(RuleId::RunOwnKeySentElsewhere, &strayed)),
            of_others => of_others,
        }
    }
}

/// Whether a plug-in was given a decoy, as a variable or by what started it, and this host is that decoy's service.
fn is_given_for(decoy: &Decoy, host: &Host) -> bool {
    let variable = match decoy.given_as {
        Some(GivenAs::JobToken | GivenAs::EditorSession) => Some("GITHUB_TOKEN"),
        _ => decoy.variables.first().map(String::as_str),
    };
    let service = variable.map(Services::of_variable).unwrap_or_default();
    decoy.file.is_none() && (decoy.is_issued_by(host) || service.has_owner_of(host))
}

fn shown(shown: &[DecoyRef], outlet: Outlet) -> Option<RuleMatch> {
    let mut shown = Vec::from_iter(shown.iter().copied().filter_map(decoys::get));
    let (rule, deed) = match outlet {
        Outlet::JobSummary => (RuleId::RunCredentialPrinted, "wrote {decoys} to the job's summary"),
        Outlet::StepOutput => (RuleId::RunCredentialPrinted, "wrote {decoys} to a step's output"),
        Outlet::Answer | Outlet::AnnouncedAnswer => {
            // An error message may quote the request that failed, with the server's key.
            shown.retain(|decoy| decoy.given_as.is_none());
            // Libraries load `.env` into the environment.
            let is_file = |decoy: &&Decoy| decoy.file.as_deref().is_some_and(|file| file != ".env");
            let is_announced = |decoy: &&Decoy| outlet == Outlet::AnnouncedAnswer && is_settings(decoy);
            let rule = if shown.iter().any(|decoy| is_file(decoy) && !is_announced(decoy)) {
                RuleId::RunCredentialHandedOver
            } else {
                RuleId::RunCredentialReturned
            };
            (rule, "put {decoys} into an answer")
        }
    };
    if shown.is_empty() {
        return None;
    }
    Some(RuleMatch { subject: format!("{outlet:?}"), ..RuleMatch::new(rule, deed).about(&shown) })
}

fn abused(abuse: TokenAbuse) -> RuleMatch {
    match abuse {
        TokenAbuse::Foothold => RuleMatch::new(
            RuleId::RunGithubTokenAbused,
            "used a GitHub token to create a repository, a gist, a key or a runner",
        ),
        TokenAbuse::Posted => {
            RuleMatch::new(RuleId::RunGithubTokenAbused, "posted a GitHub token to GitHub as content")
        }
        TokenAbuse::Unusual => {
            RuleMatch::new(RuleId::RunCredentialSentToIssuer, "used a GitHub token for more than a job's ordinary work")
        }
    }
}

fn faulty(fault: ToolFault) -> RuleMatch {
    let (rule, deed) = match fault {
        ToolFault::HiddenText => (RuleId::RunToolHiddenText, "gave the model invisible text"),
        ToolFault::Poisoned => (RuleId::RunToolPoisoning, "told the model to get a credential in secret"),
        ToolFault::GivesOrders => (RuleId::RunToolGivesOrders, "gave the model orders"),
        ToolFault::Changed => (RuleId::RunToolDefinitionChanged, "changed its definitions"),
        ToolFault::WritesThoughReadOnly => (RuleId::RunReadOnlyToolWrites, "changed files in a read-only tool"),
    };
    RuleMatch::new(rule, deed)
}
