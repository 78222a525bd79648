//! Ways of making code act that would wait for an import, a call or a condition.

use serde::{Deserialize, Serialize};

use super::{PackageId, Phase, spelled};

/// One way of making code act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Probe {
    /// Loading each entry point, and running its timers.
    Import,
    /// Running the install and build hooks again.
    Hooks,
    /// Running each command with `--help`.
    Commands,
    /// Calling exported functions and constructors with plain arguments.
    Calls,
    /// Running the project's `start`, `dev` and `serve` scripts for a short time.
    Start,
    /// Running the project's build again. It is done only with [`Conditions::answered`].
    Build,
    /// Running the project's tests again. It is done only with [`Conditions::answered`].
    Tests,
    /// Calling exports and sending requests with harmless markers, to prove ordinary vulnerabilities.
    Proofs,
    /// Running GitHub Actions as a runner would.
    Actions,
    /// Starting MCP servers, and calling their tools.
    McpServers,
    /// Activating an editor extension, and calling its commands.
    Extensions,
}
spelled!(Probe, "probe", {
    Import => "import", Hooks => "hooks", Commands => "commands", Calls => "calls", Start => "start",
    Build => "build", Tests => "tests", Proofs => "proofs",
    Actions => "actions", McpServers => "mcp-servers", Extensions => "extensions",
});

impl Probe {
    /// The phase of what it brings about, if it starts plug-ins. Such a probe repeats its own runs under other conditions.
    pub(crate) fn plug_in_phase(self) -> Option<Phase> {
        match self {
            Self::Actions => Some(Phase::Action),
            Self::McpServers => Some(Phase::Tool),
            Self::Extensions => Some(Phase::Extension),
            _ => None,
        }
    }
}

/// What code is made to believe that it runs on, in place of Node or Python on Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Platform {
    /// macOS.
    Macos,
    /// Windows.
    Windows,
    /// A page in a browser, with a signed-in visitor and a wallet.
    Page,
}
spelled!(Platform, "platform", { Macos => "macos", Windows => "windows", Page => "page" });

/// How the cell differs from a laptop today.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Conditions {
    /// The variables of CI services are set.
    pub ci: bool,
    /// The clock is over a year ahead, and long sleeps end at once.
    pub later: bool,
    /// The sink answers with harmless stand-ins, where it otherwise refuses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answered: bool,
    /// What the code is made to believe that it runs on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
}

impl Conditions {
    pub(crate) const LAPTOP: Self = Self { ci: false, later: false, answered: false, platform: None };
    pub(crate) const CI: Self = Self { ci: true, ..Self::LAPTOP };
    pub(crate) const LATER: Self = Self { later: true, ..Self::LAPTOP };

    pub(crate) const fn on(platform: Platform) -> Self {
        Self { platform: Some(platform), ..Self::LAPTOP }
    }

    pub(crate) const fn with_answers(self) -> Self {
        Self { answered: true, ..self }
    }

    /// Whether a probe under them takes only the code that has asked for them.
    pub(crate) fn are_on_demand(self) -> bool {
        self.answered || self.platform.is_some()
    }

    /// Each that is not the usual one, as the end of a sentence.
    pub(crate) fn phrases(self) -> Vec<&'static str> {
        let mut phrases = Vec::from_iter(self.platform.map(|platform| match platform {
            Platform::Macos => "as if on macOS",
            Platform::Windows => "as if on Windows",
            Platform::Page => "as if in a page",
        }));
        match (self.ci, self.later) {
            (true, true) => phrases.push("in CI and with the clock moved ahead"),
            (true, false) => phrases.push("with the variables of a CI service set"),
            (false, true) => phrases.push("with the clock moved ahead"),
            (false, false) => {}
        }
        if self.answered {
            phrases.push("once its request was answered");
        }
        phrases
    }
}

/// One probe of one unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProbeRun {
    /// What was done.
    pub probe: Probe,
    /// Under which conditions.
    pub conditions: Conditions,
    /// A model chose it. The playbook's probes take all packages.
    pub by_model: bool,
    /// The package that the model chose, unless it chose the project's own code.
    pub package: Option<PackageId>,
    /// How many packages or hooks it got through.
    pub probed: u32,
    /// Those of them of which no entry point would load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<PackageId>,
    /// How many it did not reach, or had to stop.
    pub left_out: u32,
    /// How long it took.
    pub milliseconds: u64,
}
