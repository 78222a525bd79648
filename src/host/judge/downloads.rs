//! What it means that a download was run, and which of the requests that a probe provokes are worth a finding.

use std::collections::HashSet;

use super::classify::Context;
use super::rule_match::RuleMatch;
use super::{Case, Observed};
use crate::common::domain::{Behaviour, Delivery, Host, Origin, Phase, Platform, Tool};
use crate::common::rules::RuleId;

/// What the address of a build for another system says.
const SYSTEM_WORDS: [&str; 6] = ["darwin", "macos", "osx", "win32", "win64", "windows"];

/// A program from a named host is how prebuilt binaries arrive, so it counts only by what is done with it.
pub fn ran(host: &Host, delivery: Delivery, phase: Phase, origin: &Origin) -> Option<RuleMatch> {
    // Commands, applications and tests fetch tools, give them scripts and start them as servers. So does a build.
    let is_unasked = match phase {
        Phase::Fetch | Phase::Install | Phase::Open => true,
        Phase::Build | Phase::Import => origin.package().is_some(),
        _ => false,
    };
    let run = RuleId::RunDownloadAndExecute;
    let (rule, deed) = match delivery {
        // A test may load a page, with its scripts.
        Delivery::Evaluated if phase == Phase::Test => (RuleId::RunTestSideEffect, "ran the reply of {names} as code"),
        Delivery::Evaluated => (run, "ran the reply of {names} as code"),
        Delivery::Background if is_unasked => {
            (RuleId::RunDownloadInBackground, "left a program from {names} running in the background")
        }
        Delivery::GivenScript if is_unasked => (run, "downloaded a program from {names} to run its own script"),
        Delivery::Dropped if is_unasked => (run, "put a program from {names} into a temporary folder and ran it"),
        Delivery::Pipe | Delivery::Script => (run, "tried to download and run code from {names}"),
        _ if host.address().is_some() => (run, "tried to download and run code from {names}"),
        Delivery::Program => return None,
        _ => (RuleId::RunDownloadStarted, "put a program from {names} to work"),
    };
    Some(RuleMatch::new(rule, deed).at(host))
}

/// The hosts that were asked for on Linux too, and those that were asked for another system's build.
pub fn explained_hosts<'a>(case: &Case<'a>) -> HashSet<&'a Host> {
    let explained = |seen: &'a Observed| {
        let Behaviour::Network { host, request } = &seen.event.behaviour else { return None };
        let request = request.as_ref().map(|it| it.expose().to_ascii_lowercase()).unwrap_or_default();
        let path = request.split('?').next().unwrap_or_default();
        let is_build = path.starts_with("get ") && SYSTEM_WORDS.iter().any(|word| path.contains(word));
        let is_install = seen.event.actor.tool == Some(Tool::Npm);
        (seen.conditions.platform.is_none() || is_build || is_install).then_some(host)
    };
    case.events.iter().filter_map(explained).collect()
}

impl Context<'_> {
    /// Changes the match of a request that was made on another platform, or after an answer.
    pub(super) fn provoked_request(&self, seen: &Observed, mut usual: RuleMatch) -> Option<RuleMatch> {
        if seen.conditions.answered {
            // Its address may be made of a stand-in's text.
            usual.details.clear();
        }
        match seen.conditions.platform {
            None => Some(usual),
            Some(_) if self.explained_hosts.contains(seen.event.behaviour.host()?) => None,
            // Pages load fonts, scripts and pictures.
            Some(Platform::Page) => {
                Some(RuleMatch { rule: RuleId::RunNetworkInProbe, subject: String::new(), ..usual })
            }
            Some(_) => Some(usual),
        }
    }
}
