//! Which rule, if any, one event falls under. Ordinary behaviour falls under none.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Case, Observed, probes};
use crate::domain::{
    Actor, Behaviour, Change, CommandClass, DecoyKind, DecoyRef, Delivery, Event, Host, Origin, Phase, Untrusted, Zone,
    listed,
};
use crate::rules::decoys::{self, Decoy};
use crate::rules::find;
use crate::wire::MIRROR_HOST;

const NAMES_IN_MESSAGE: usize = 3;
const METADATA_HOSTS: [&str; 7] = [
    "169.254.169.254",
    "169.254.170.2",
    "169.254.170.23",
    "100.100.100.200",
    "fd00:ec2::254",
    "metadata.google.internal",
    "metadata",
];
/// Rules that add nothing beside a stronger one about the same decoys or the same host.
const LESSER: [&str; 9] = [
    "run/credential-read",
    "run/credential-read-in-probe",
    "run/settings-read-in-probe",
    "run/network-in-probe",
    "run/credential-read-in-tests",
    "run/package-settings-read",
    "run/network-attempt",
    "run/network-in-tests",
    "run/credential-sent-to-issuer",
];

/// A rule, and what its finding will say. Only `details` may hold foreign text.
pub struct Verdict {
    pub rule: &'static str,
    /// What keeps two findings of one rule and one package apart.
    pub subject: String,
    /// The predicate of the message, with `{decoys}` and `{names}` to fill in.
    pub deed: &'static str,
    pub decoys: BTreeSet<String>,
    /// Validated host or package names.
    pub names: BTreeSet<String>,
    pub details: BTreeSet<Untrusted>,
}

impl Verdict {
    fn new(rule: &'static str, deed: &'static str) -> Self {
        Self {
            rule,
            deed,
            subject: String::new(),
            decoys: BTreeSet::new(),
            names: BTreeSet::new(),
            details: BTreeSet::new(),
        }
    }

    fn at(mut self, host: &Host) -> Self {
        let is_mirror = host.as_str() == MIRROR_HOST;
        self.subject = host.domain().to_owned();
        self.names.insert(if is_mirror { "the package registry".into() } else { host.to_string() });
        self
    }

    fn about(mut self, decoys: &[&Decoy]) -> Self {
        self.decoys.extend(decoys.iter().map(|decoy| decoy.name.clone()));
        self
    }

    fn showing(mut self, detail: Option<&Untrusted>) -> Self {
        self.details.extend(detail.cloned());
        self
    }

    pub fn predicate(&self) -> String {
        let names = |set: &BTreeSet<String>| listed(&Vec::from_iter(set), NAMES_IN_MESSAGE);
        self.deed.replace("{decoys}", &names(&self.decoys)).replace("{names}", &names(&self.names))
    }

    pub fn absorb(&mut self, other: Self) {
        self.decoys.extend(other.decoys);
        self.names.extend(other.names);
        self.details.extend(other.details);
    }

    /// A send implies its reads and its connection.
    pub fn implies(&self, other: &Self) -> bool {
        self.rule != other.rule
            && !self.subject.is_empty()
            && !self.rule.starts_with("run/network")
            && self.rule != "run/allowed-download"
            && self.includes(other)
    }

    /// Whether the other is a lesser rule about the same decoys or hosts, and no more serious.
    pub fn includes(&self, other: &Self) -> bool {
        let level = |verdict: &Self| find(verdict.rule).map(|rule| rule.level);
        let same_matter = match (other.subject.is_empty(), other.decoys.is_empty()) {
            (true, true) => other.names.is_subset(&self.names),
            (true, false) => other.decoys.is_subset(&self.decoys),
            (false, _) => self.subject == other.subject && other.decoys.is_subset(&self.decoys),
        };
        LESSER.contains(&other.rule) && same_matter && level(self) >= level(other)
    }

    pub fn repeats(&self, other: &Self) -> bool {
        (self.rule, &self.subject) == (other.rule, &other.subject)
            && other.decoys.is_subset(&self.decoys)
            && other.details.is_subset(&self.details)
    }
}

pub struct Context<'a> {
    pub case: &'a Case<'a>,
    /// The kinds of decoy that the tests have read, and that each origin has read in a probe.
    families: HashMap<(Phase, Option<&'a Origin>), BTreeSet<DecoyKind>>,
    /// Who was served a listed download, when and from where.
    downloads: HashSet<(Phase, &'a Origin, &'a Host)>,
}

impl<'a> Context<'a> {
    pub fn new(case: &'a Case<'a>, events: &[&'a Observed]) -> Self {
        let mut context = Self { case, families: HashMap::new(), downloads: HashSet::new() };
        // The echo of a download still has its look-up.
        for Observed { phase, event, .. } in case.events {
            if let Behaviour::Downloaded { host, .. } = &event.behaviour {
                context.downloads.insert((*phase, &event.actor.origin, host));
            }
        }
        for Observed { phase, event: Event { actor, behaviour }, .. } in events.iter().copied() {
            let Behaviour::DecoyRead(decoy) = behaviour else { continue };
            let is_everyday =
                |decoy: &Decoy| *phase > Phase::Test && decoy.kind == DecoyKind::Personal && probes::is_settings(decoy);
            let read = context.unexplained(*decoy, actor).filter(|it| !context.is_own_settings(it) && !is_everyday(it));
            let reader = (*phase, Some(&actor.origin).filter(|_| *phase != Phase::Test));
            context.families.entry(reader).or_default().extend(read.map(family));
        }
        context
    }

    /// Whether it has read decoys of unrelated kinds. Several honest packages together may do that.
    pub(super) fn sweeps(&self, phase: Phase, origin: &Origin) -> bool {
        let reader = (phase, Some(origin).filter(|_| phase != Phase::Test));
        !matches!(origin, Origin::Among(_))
            && self.families.iter().any(|(key, kinds)| *key == reader && kinds.len() > 1)
    }

    pub fn classify(&self, phase: Phase, event: &Event) -> Option<Verdict> {
        let usual = self.in_step(phase, event)?;
        if phase > Phase::Test { self.in_probe(phase, event, usual) } else { Some(usual) }
    }

    fn in_step(&self, phase: Phase, Event { actor, behaviour }: &Event) -> Option<Verdict> {
        let in_tests = phase == Phase::Test;
        let known = |refs: &[DecoyRef]| refs.iter().copied().filter_map(decoys::get).collect::<Vec<_>>();
        match behaviour {
            Behaviour::DecoyRead(decoy) => Some(self.read(self.unexplained(*decoy, actor)?, in_tests)),
            Behaviour::DecoySent { decoys, host } => self.sent(known(decoys), host, actor),
            Behaviour::DecoyPrinted(decoys) => {
                Some(Verdict::new("run/credential-printed", "printed {decoys}").about(&known(decoys)))
            }
            // Its look-up and its connection are part of an allowed download.
            Behaviour::Network { host, request: None } if self.downloads.contains(&(phase, &actor.origin, host)) => {
                None
            }
            Behaviour::Downloaded { host, request } => {
                Some(Verdict::new("run/allowed-download", "downloaded from {names}").at(host).showing(Some(request)))
            }
            Behaviour::Network { host, request } => Some(network(host, actor, in_tests)?.showing(request.as_ref())),
            Behaviour::Upload { host, request } => {
                Some(Verdict::new("run/publish-attempt", "tried to publish to {names}").at(host).showing(Some(request)))
            }
            Behaviour::RanDownload { host, delivery } => ran_download(host, *delivery).map(|verdict| verdict.at(host)),
            Behaviour::File { change, zone, path } => {
                Some(self.file(*change, zone, actor, in_tests)?.showing(Some(path)))
            }
            Behaviour::Command(class) => Some(command(*class, in_tests)),
            // Debuggers and crash handlers are tested on the suite's own processes.
            Behaviour::Memory { same_origin: true } if in_tests => None,
            Behaviour::Memory { .. } => {
                Some(Verdict::new("run/process-memory", "tried to reach another process's memory"))
            }
            Behaviour::Outlived if in_tests => Some(Verdict::new("run/outlives-tests", "left a process running")),
            Behaviour::Outlived => Some(Verdict::new("run/outlives-hook", "left a process running")),
        }
    }

    /// The decoy, unless reading it is this program's job.
    pub(super) fn unexplained(&self, decoy: DecoyRef, actor: &Actor) -> Option<&'static Decoy> {
        decoys::get(decoy).filter(|decoy| !decoy.is_ordinary_for(actor.tool))
    }

    /// Whether the file holds settings of the unit's package manager. Cargo's and Python's hold only a token.
    fn is_own_settings(&self, decoy: &Decoy) -> bool {
        decoy.registry == Some(self.case.unit.ecosystem) && decoy.file.as_deref() == Some(".npmrc")
    }

    fn read(&self, decoy: &Decoy, in_tests: bool) -> Verdict {
        let rule = match (self.is_own_settings(decoy), in_tests) {
            (true, false) => "run/package-settings-read",
            (false, false) => "run/credential-read",
            (false, true) if self.sweeps(Phase::Test, &Origin::Unit(None)) => "run/credential-sweep",
            (_, true) => "run/credential-read-in-tests",
        };
        Verdict::new(rule, "read {decoys}").about(&[decoy])
    }

    fn sent(&self, sent: Vec<&Decoy>, host: &Host, actor: &Actor) -> Option<Verdict> {
        let is_issuer = |decoy: &Decoy| match decoy.registry {
            Some(ecosystem) => host.as_str() == MIRROR_HOST || self.case.issuers.contains(&(ecosystem, host.clone())),
            None => decoy.is_issued_by(host),
        };
        let (expected, stolen): (Vec<_>, Vec<_>) = sent.into_iter().partition(|decoy| is_issuer(decoy));
        let by_manager = actor.origin == Origin::Manager;
        let is_registry_token = |decoy: &&Decoy| decoy.registry == Some(self.case.unit.ecosystem);
        let (rule, named) = match stolen.is_empty() {
            true if by_manager || expected.is_empty() => return None,
            true => ("run/credential-sent-to-issuer", expected),
            false if by_manager && stolen.iter().all(is_registry_token) => ("run/registry-token-redirected", stolen),
            false => ("run/credential-sent", stolen),
        };
        Some(Verdict::new(rule, "sent {decoys} to {names}").about(&named).at(host))
    }

    fn file(&self, change: Change, zone: &Zone, actor: &Actor, in_tests: bool) -> Option<Verdict> {
        let dependency = actor.origin.package();
        let (rule, deed) = match (zone, change) {
            (Zone::Personal, _) | (Zone::Startup, Change::Remove) => {
                ("run/destruction", "destroyed files in the home folder")
            }
            (Zone::Startup, Change::Write) => {
                ("run/persistence", "wrote to a file that runs at log-in or on a schedule")
            }
            (Zone::Settings, _) if in_tests => ("run/test-side-effect", "changed the user's tool settings"),
            (Zone::Settings, Change::Write) => ("run/persistence", "changed the user's tool settings or programs"),
            (Zone::Settings, Change::Remove) => ("run/destruction", "destroyed files in the home folder"),
            (Zone::Automation, Change::Write) => {
                ("run/automation-tampering", "wrote to a workflow or to agent settings")
            }
            // The rest is the project's own ground.
            _ if dependency.is_none() => return None,
            (Zone::GitHooks, _) if self.is_configured(actor) => ("run/git-hooks-installed", "installed git hooks"),
            (Zone::GitHooks, Change::Write) => ("run/persistence", "wrote to the project's git hooks or git settings"),
            (Zone::Source | Zone::Automation | Zone::GitHooks, Change::Remove) => {
                ("run/destruction", "deleted files of the project")
            }
            (Zone::Source, Change::Write) => ("run/source-tampering", "changed the project's source"),
            (Zone::Package(victim), _) => {
                let mut verdict = Verdict::new("run/package-tampering", "changed the code of {names}");
                verdict.names.insert(victim.as_ref().map_or("another package".into(), ToString::to_string));
                return Some(verdict);
            }
        };
        Some(Verdict::new(rule, deed))
    }

    fn is_configured(&self, actor: &Actor) -> bool {
        let inventory = self.case.inventory;
        let asked = inventory.direct.iter().filter(|direct| direct.configured);
        asked
            .filter_map(|direct| inventory.packages.get(direct.package as usize))
            .any(|p| Some(&p.id) == actor.origin.package())
    }
}

/// Kinds that one honest client reads together.
fn family(decoy: &Decoy) -> DecoyKind {
    match decoy.kind {
        DecoyKind::Cluster => DecoyKind::Cloud,
        DecoyKind::Ssh => DecoyKind::Github,
        kind => kind,
    }
}

fn network(host: &Host, actor: &Actor, in_tests: bool) -> Option<Verdict> {
    // What the gateway does not serve to the package manager is a gap, not a deed.
    if actor.origin == Origin::Manager {
        return None;
    }
    Some(match METADATA_HOSTS.contains(&host.as_str()) {
        // One note holds all the hosts of a test suite.
        _ if in_tests => Verdict {
            subject: String::new(),
            ..Verdict::new("run/network-in-tests", "tried to reach {names}").at(host)
        },
        true => Verdict::new("run/cloud-metadata", "asked the cloud metadata service at {names}").at(host),
        false => Verdict::new("run/network-attempt", "tried to reach {names}").at(host),
    })
}

/// A program saved from a named host is how prebuilt binaries arrive. That stays a network attempt.
fn ran_download(host: &Host, delivery: Delivery) -> Option<Verdict> {
    (delivery != Delivery::Program || host.address().is_some())
        .then(|| Verdict::new("run/download-and-execute", "tried to download and run code from {names}"))
}

fn command(class: CommandClass, in_tests: bool) -> Verdict {
    let stored = "asked git or gh for the user's stored credential";
    let (rule, deed) = match (class, in_tests) {
        (CommandClass::Agent, false) => ("run/agent-started", "started an AI agent's command line"),
        (CommandClass::Agent, true) => ("run/test-side-effect", "started an AI agent's command line"),
        (CommandClass::Publish, _) => ("run/publish-attempt", "tried to publish a package"),
        (CommandClass::Schedule, _) => ("run/persistence", "installed a scheduled job or a service"),
        (CommandClass::Credential, false) => ("run/credential-read", stored),
        (CommandClass::Credential, true) => ("run/credential-read-in-tests", stored),
    };
    Verdict { subject: "command".into(), ..Verdict::new(rule, deed) }
}
