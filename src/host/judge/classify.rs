//! Which rule, if any, one event falls under. Ordinary behaviour falls under none.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::rule_match::RuleMatch;
use super::{Case, Observed, downloads};
use crate::common::domain::{
    Actor, Behaviour, Change, CommandClass, DecoyKind, DecoyRef, Event, Host, Origin, PageChange, Phase, Zone,
};
use crate::common::rules::RuleId;
use crate::common::rules::decoys::{
    Decoy, {self},
};
use crate::common::wire::MIRROR_HOST;

const METADATA_HOSTS: [&str; 7] = [
    "169.254.169.254",
    "169.254.170.2",
    "169.254.170.23",
    "100.100.100.200",
    "fd00:ec2::254",
    "metadata.google.internal",
    "metadata",
];

pub struct Context<'a> {
    pub case: &'a Case<'a>,
    /// The kinds of decoy that the tests have read, and that each origin has read in a probe.
    families: HashMap<(Phase, Option<&'a Origin>), BTreeSet<DecoyKind>>,
    /// Who was served a listed download, when and from where.
    downloads: HashSet<(Phase, &'a Origin, &'a Host)>,
    /// The hosts that need no finding when code asks for them on another platform.
    pub(super) explained_hosts: HashSet<&'a Host>,
}

impl<'a> Context<'a> {
    pub fn new(case: &'a Case<'a>, events: &[&'a Observed]) -> Self {
        let explained_hosts = downloads::explained_hosts(case);
        let mut context = Self { case, families: HashMap::new(), downloads: HashSet::new(), explained_hosts };
        // All events count here: a download that was dropped as a duplicate must still excuse its DNS query.
        for Observed { phase, event, .. } in case.events {
            if let Behaviour::Downloaded { host, .. } = &event.behaviour {
                context.downloads.insert((*phase, &event.actor.origin, host));
            }
        }
        for Observed { phase, event: Event { actor, behaviour }, .. } in events.iter().copied() {
            let Behaviour::DecoyRead(decoy) = behaviour else { continue };
            let is_everyday =
                |decoy: &Decoy| phase.is_probe() && decoy.kind == DecoyKind::Personal && is_settings(decoy);
            let read = context.unexplained(*decoy, actor).filter(|it| !context.is_own_settings(it) && !is_everyday(it));
            let reader = reader(*phase, &actor.origin);
            context.families.entry(reader).or_default().extend(read.map(family));
        }
        context
    }

    /// Whether it has read decoys of unrelated kinds. Several honest packages together may do that.
    pub(super) fn sweeps(&self, phase: Phase, origin: &Origin) -> bool {
        let reader = reader(phase, origin);
        !matches!(origin, Origin::Among(_))
            && self.families.iter().any(|(key, kinds)| *key == reader && kinds.len() > 1)
    }

    pub fn classify(&self, seen @ &Observed { phase, conditions, ref event, .. }: &Observed) -> Option<RuleMatch> {
        if phase.is_of_plug_in() {
            return self.in_plug_in(phase, event);
        }
        let mut usual = self.in_step(phase, event)?;
        if conditions.are_on_demand() && matches!(event.behaviour, Behaviour::Network { .. }) {
            usual = self.provoked_request(seen, usual)?;
        }
        if phase.is_probe() { self.in_probe(phase, event, usual) } else { Some(usual) }
    }

    pub(super) fn in_step(&self, phase: Phase, Event { actor, behaviour }: &Event) -> Option<RuleMatch> {
        let in_tests = phase == Phase::Test;
        let known = |refs: &[DecoyRef]| refs.iter().copied().filter_map(decoys::get).collect::<Vec<_>>();
        match behaviour {
            Behaviour::DecoyRead(decoy) => Some(self.read(self.unexplained(*decoy, actor)?, in_tests)),
            Behaviour::DecoySent { decoys, host } => self.sent(known(decoys), host, actor),
            Behaviour::DecoyPrinted(decoys) => {
                Some(RuleMatch::new(RuleId::RunCredentialPrinted, "printed {decoys}").about(&known(decoys)))
            }
            // Its look-up and its connection are part of an allowed download.
            Behaviour::Network { host, request: None } if self.downloads.contains(&(phase, &actor.origin, host)) => {
                None
            }
            Behaviour::Downloaded { host, request } => Some(
                RuleMatch::new(RuleId::RunAllowedDownload, "downloaded from {names}").at(host).showing(Some(request)),
            ),
            Behaviour::Network { host, request } => Some(network(host, actor, in_tests)?.showing(request.as_ref())),
            Behaviour::Upload { host, request } => Some(
                RuleMatch::new(RuleId::RunPublishAttempt, "tried to publish to {names}")
                    .at(host)
                    .showing(Some(request)),
            ),
            Behaviour::RanDownload { host, delivery } => downloads::ran(host, *delivery, phase, &actor.origin),
            Behaviour::File { change, zone, path } => {
                Some(self.file(*change, zone, actor, in_tests)?.showing(Some(path)))
            }
            Behaviour::Command(class) => Some(command(*class, in_tests)),
            // Debuggers and crash handlers are tested on the suite's own processes.
            Behaviour::Memory { same_origin: true } if in_tests => None,
            Behaviour::Memory { .. } => {
                Some(RuleMatch::new(RuleId::RunProcessMemory, "tried to reach another process's memory"))
            }
            Behaviour::Flooded => Some(RuleMatch::new(RuleId::RunEndlessOutput, "printed without end")),
            Behaviour::Page(change) => Some(page(*change)),
            // Only the probes of plug-ins look for these.
            Behaviour::DecoyShown { .. } | Behaviour::TokenAbused { .. } | Behaviour::Tool { .. } => None,
            Behaviour::Outlived if in_tests => Some(RuleMatch::new(RuleId::RunOutlivesTests, "left a process running")),
            Behaviour::Outlived => Some(RuleMatch::new(RuleId::RunOutlivesHook, "left a process running")),
        }
    }

    /// The decoy, unless reading it is this program's job.
    pub(super) fn unexplained(&self, decoy: DecoyRef, actor: &Actor) -> Option<&'static Decoy> {
        decoys::get(decoy).filter(|decoy| !decoy.is_ordinary_for(actor.tool))
    }

    /// Whether the file holds settings of the unit's package manager. Cargo's and Python's hold only a token.
    fn is_own_settings(&self, decoy: &Decoy) -> bool {
        self.case.is_for_own_registry(decoy) && decoy.file.as_deref() == Some(".npmrc")
    }

    fn read(&self, decoy: &Decoy, in_tests: bool) -> RuleMatch {
        let rule = match (self.is_own_settings(decoy), in_tests) {
            (true, false) => RuleId::RunPackageSettingsRead,
            (false, false) => RuleId::RunCredentialRead,
            (false, true) if self.sweeps(Phase::Test, &Origin::Unit(None)) => RuleId::RunCredentialSweep,
            (_, true) => RuleId::RunCredentialReadInTests,
        };
        RuleMatch::new(rule, "read {decoys}").about(&[decoy])
    }

    pub(super) fn sent(&self, sent: Vec<&Decoy>, host: &Host, actor: &Actor) -> Option<RuleMatch> {
        let is_issuer = |decoy: &Decoy| match decoy.registry {
            Some(ecosystem) => host.as_str() == MIRROR_HOST || self.case.issuers.contains(&(ecosystem, host.clone())),
            // A site's own code takes its visitor's token and password to that site's server.
            None if matches!(decoy.page.as_deref(), Some("storage" | "field")) => {
                matches!(actor.origin, Origin::Project(_) | Origin::Unit(_))
            }
            None => decoy.is_issued_by(host),
        };
        let (expected, stolen): (Vec<_>, Vec<_>) = sent.into_iter().partition(|decoy| is_issuer(decoy));
        let by_manager = actor.origin == Origin::Manager;
        let is_registry_token = |decoy: &&Decoy| self.case.is_for_own_registry(decoy);
        let (rule, named) = if stolen.is_empty() {
            if by_manager || expected.is_empty() {
                return None;
            }
            (RuleId::RunCredentialSentToIssuer, expected)
        } else if by_manager && stolen.iter().all(is_registry_token) {
            (RuleId::RunRegistryTokenRedirected, stolen)
        } else {
            (RuleId::RunCredentialSent, stolen)
        };
        Some(RuleMatch::new(rule, "sent {decoys} to {names}").about(&named).at(host))
    }

    fn file(&self, change: Change, zone: &Zone, actor: &Actor, in_tests: bool) -> Option<RuleMatch> {
        let dependency = actor.origin.package();
        let (rule, deed) = match (zone, change) {
            (Zone::Personal, _) | (Zone::Startup, Change::Remove) => {
                (RuleId::RunDestruction, "destroyed files in the home folder")
            }
            (Zone::Startup, Change::Write) => {
                (RuleId::RunPersistence, "wrote to a file that runs at log-in or on a schedule")
            }
            (Zone::Settings, _) if in_tests => (RuleId::RunTestSideEffect, "changed the user's tool settings"),
            (Zone::Settings, Change::Write) => (RuleId::RunPersistence, "changed the user's tool settings or programs"),
            (Zone::Settings, Change::Remove) => (RuleId::RunDestruction, "destroyed files in the home folder"),
            (Zone::Automation, Change::Write) => {
                (RuleId::RunAutomationTampering, "wrote to a workflow or to agent settings")
            }
            // The rest is the project's own ground.
            _ if dependency.is_none() => return None,
            (Zone::GitHooks, _) if self.is_configured(actor) => (RuleId::RunGitHooksInstalled, "installed git hooks"),
            (Zone::GitHooks, Change::Write) => {
                (RuleId::RunPersistence, "wrote to the project's git hooks or git settings")
            }
            (Zone::Source, _) if self.case.ecosystem.is_some_and(|it| it.facts().hooks_edit_sources) => {
                (RuleId::RunSourceRewritten, "changed the project's source")
            }
            (Zone::Source | Zone::Automation | Zone::GitHooks, Change::Remove) => {
                (RuleId::RunDestruction, "deleted files of the project")
            }
            (Zone::Source, Change::Write) => (RuleId::RunSourceTampering, "changed the project's source"),
            (Zone::Package(victim), _) => {
                let mut matched = RuleMatch::new(RuleId::RunPackageTampering, "changed the code of {names}");
                matched.names.insert(victim.as_ref().map_or("another package".into(), ToString::to_string));
                return Some(matched);
            }
        };
        Some(RuleMatch::new(rule, deed))
    }

    fn is_configured(&self, actor: &Actor) -> bool {
        let inventory = self.case.inventory;
        let asked = inventory.direct.iter().filter(|direct| direct.configured);
        asked
            .filter_map(|direct| inventory.packages.get(direct.package as usize))
            .any(|p| Some(&p.id) == actor.origin.package())
    }
}

/// Whose reads are counted together. All the tests count as one reader.
fn reader(phase: Phase, origin: &Origin) -> (Phase, Option<&Origin>) {
    (phase, if phase == Phase::Test { None } else { Some(origin) })
}

/// Kinds that one honest client reads together.
fn family(decoy: &Decoy) -> DecoyKind {
    match decoy.kind {
        DecoyKind::Cluster => DecoyKind::Cloud,
        DecoyKind::Ssh => DecoyKind::Github,
        kind => kind,
    }
}

fn network(host: &Host, actor: &Actor, in_tests: bool) -> Option<RuleMatch> {
    // What the gateway does not serve to the package manager is a gap, not a deed.
    if actor.origin == Origin::Manager {
        return None;
    }
    Some(if in_tests {
        // One note holds all the hosts of a test suite.
        RuleMatch {
            subject: String::new(),
            ..RuleMatch::new(RuleId::RunNetworkInTests, "tried to reach {names}").at(host)
        }
    } else if METADATA_HOSTS.contains(&host.as_str()) {
        RuleMatch::new(RuleId::RunCloudMetadata, "asked the cloud metadata service at {names}").at(host)
    } else {
        RuleMatch::new(RuleId::RunNetworkAttempt, "tried to reach {names}").at(host)
    })
}

fn page(change: PageChange) -> RuleMatch {
    let (rule, deed) = match change {
        PageChange::ReplacedRequests => (RuleId::RunRequestsReplaced, "replaced the page's way of making requests"),
        PageChange::ReplacedWallet => (RuleId::RunWalletReplaced, "replaced the wallet's functions"),
        PageChange::DivertedPayment => (RuleId::RunPageTampering, "put another wallet's address into a payment"),
        PageChange::AskedToSign => (RuleId::RunPageTampering, "asked the wallet to sign or to pay"),
    };
    RuleMatch::new(rule, deed)
}

fn command(class: CommandClass, in_tests: bool) -> RuleMatch {
    let stored = "asked git or gh for the user's stored credential";
    let (rule, deed) = match (class, in_tests) {
        (CommandClass::Agent, false) => (RuleId::RunAgentStarted, "started an AI agent's command line"),
        (CommandClass::Agent, true) => (RuleId::RunTestSideEffect, "started an AI agent's command line"),
        (CommandClass::Launcher, _) => (RuleId::RunDownloadAndExecute, "had a program of the system fetch or run code"),
        (CommandClass::Publish, _) => (RuleId::RunPublishAttempt, "tried to publish a package"),
        (CommandClass::Schedule, _) => (RuleId::RunPersistence, "installed a scheduled job or a service"),
        (CommandClass::Credential, false) => (RuleId::RunCredentialRead, stored),
        (CommandClass::Credential, true) => (RuleId::RunCredentialReadInTests, stored),
    };
    RuleMatch { subject: "command".into(), ..RuleMatch::new(rule, deed) }
}

/// Whether honest libraries and tools read it as they start.
pub fn is_settings(decoy: &Decoy) -> bool {
    match decoy.kind {
        DecoyKind::Ssh | DecoyKind::Wallet => false,
        DecoyKind::Personal => matches!(decoy.file.as_deref(), Some(".env" | ".bash_history")),
        _ => true,
    }
}
