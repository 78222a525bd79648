//! What a deed amounts to when a probe brought it about. Code that is made to act does its job, and that may be
//! to use a service or to change files.

use super::classify::{Context, is_settings};
use super::rule_match::RuleMatch;
use crate::common::domain::{Behaviour, CommandClass, Event, Origin, Phase, Zone};
use crate::common::rules::RuleId;

const SIDE_EFFECT: RuleId = RuleId::RunProbeSideEffect;
const READ: RuleId = RuleId::RunCredentialReadInProbe;
const TOUCH: [&str; 2] = ["/usr/bin/touch", "/bin/touch"];

impl Context<'_> {
    /// Changes the match that the same deed would get in an install hook.
    pub(super) fn in_probe(
        &self,
        phase: Phase,
        Event { actor, behaviour }: &Event,
        usual: RuleMatch,
    ) -> Option<RuleMatch> {
        // A command, an auto-run hook and a project's own main file are programs. A dependency should only load.
        let is_program = phase != Phase::Import || matches!(actor.origin, Origin::Unit(_));
        let rule = match (behaviour, usual.rule) {
            (_, RuleId::RunCredentialSent) => usual.rule,
            _ if phase == Phase::Call => return None,
            (Behaviour::DecoyRead(_), RuleId::RunPackageSettingsRead) => usual.rule,
            (Behaviour::DecoyRead(decoy), _) => match (is_settings(self.unexplained(*decoy, actor)?), is_program) {
                // An application brings the clients of all its services.
                (true, true) if phase == Phase::Start => RuleId::RunSettingsReadInProbe,
                _ if self.sweeps(phase, &actor.origin) => RuleId::RunCredentialSweep,
                (true, true) => RuleId::RunSettingsReadInProbe,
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
                        !self.case.ecosystem.is_some_and(|it| it.spec().may_generate_on_import(path.expose()))
                    }
                    _ => false,
                };
                is_foreign.then_some(if is_program { SIDE_EFFECT } else { usual.rule })?
            }
            _ if !is_program => usual.rule,
            (Behaviour::Network { .. }, _) => {
                return Some(RuleMatch { rule: RuleId::RunNetworkInProbe, subject: String::new(), ..usual });
            }
            (Behaviour::Outlived, _) => return None,
            // A development container needs each file that it mounts to exist.
            (Behaviour::File { .. }, _)
                if actor.chain.last().is_some_and(|it| TOUCH.contains(&it.program.expose())) =>
            {
                return None;
            }
            (Behaviour::File { zone: Zone::Startup | Zone::Personal, .. }, _) => usual.rule,
            (Behaviour::Command(CommandClass::Credential), _) => RuleId::RunSettingsReadInProbe,
            (Behaviour::File { .. } | Behaviour::Upload { .. }, _) => SIDE_EFFECT,
            (Behaviour::Command(CommandClass::Agent | CommandClass::Publish), _) => SIDE_EFFECT,
            _ => usual.rule,
        };
        Some(RuleMatch { rule, ..usual })
    }
}
