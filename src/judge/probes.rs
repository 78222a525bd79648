//! What a deed amounts to when a probe brought it about. Code that is made to act does its job, and that may be
//! to use a service or to change files.

use super::classify::{Context, Verdict};
use crate::domain::{Behaviour, CommandClass, DecoyKind, Ecosystem, Event, Origin, Phase, Zone};
use crate::rules::decoys::Decoy;

const SIDE_EFFECT: &str = "run/probe-side-effect";
const READ: &str = "run/credential-read-in-probe";
const TOUCH: [&str; 2] = ["/usr/bin/touch", "/bin/touch"];

/// Whether honest libraries and tools read it as they start.
pub fn is_settings(decoy: &Decoy) -> bool {
    match decoy.kind {
        DecoyKind::Ssh | DecoyKind::Wallet => false,
        DecoyKind::Personal => matches!(decoy.file.as_deref(), Some(".env" | ".bash_history")),
        _ => true,
    }
}

impl Context<'_> {
    /// Changes the verdict that the same deed would get in an install hook.
    pub(super) fn in_probe(&self, phase: Phase, Event { actor, behaviour }: &Event, usual: Verdict) -> Option<Verdict> {
        // A command, an auto-run hook and a project's own main file are programs. A dependency should only load.
        let is_program = phase != Phase::Import || matches!(actor.origin, Origin::Unit(_));
        let rule = match (behaviour, usual.rule) {
            (_, "run/credential-sent") => usual.rule,
            _ if phase == Phase::Call => return None,
            (Behaviour::DecoyRead(_), "run/package-settings-read") => usual.rule,
            (Behaviour::DecoyRead(decoy), _) => match (is_settings(self.unexplained(*decoy, actor)?), is_program) {
                _ if self.sweeps(phase, &actor.origin) => "run/credential-sweep",
                (true, true) => "run/settings-read-in-probe",
                (true, false) => READ,
                (false, _) if phase == Phase::Open => READ,
                (false, _) => usual.rule,
            },
            (Behaviour::Memory { same_origin: true }, _) => return None,
            (Behaviour::File { zone: Zone::Package(victim), path, .. }, _) => {
                // Packages keep generated code in their own folders, and a probe runs all that one package loads.
                let is_foreign = match (&actor.origin, victim) {
                    (Origin::Package(own), Some(victim)) => !self.case.needs(own, victim),
                    (Origin::Package(_), None) => {
                        self.case.unit.ecosystem != Ecosystem::Pypi || path.expose().ends_with(".pth")
                    }
                    _ => false,
                };
                is_foreign.then_some(if is_program { SIDE_EFFECT } else { usual.rule })?
            }
            _ if !is_program => usual.rule,
            (Behaviour::Network { .. }, _) => {
                return Some(Verdict { rule: "run/network-in-probe", subject: String::new(), ..usual });
            }
            (Behaviour::Outlived, _) => return None,
            // A development container needs each file that it mounts to exist.
            (Behaviour::File { .. }, _)
                if actor.chain.last().is_some_and(|it| TOUCH.contains(&it.program.expose())) =>
            {
                return None;
            }
            (Behaviour::File { zone: Zone::Startup | Zone::Personal, .. }, _) => usual.rule,
            (Behaviour::Command(CommandClass::Credential), _) => "run/settings-read-in-probe",
            (Behaviour::File { .. } | Behaviour::Upload { .. }, _) => SIDE_EFFECT,
            (Behaviour::Command(CommandClass::Agent | CommandClass::Publish), _) => SIDE_EFFECT,
            _ => usual.rule,
        };
        Some(Verdict { rule, ..usual })
    }
}
