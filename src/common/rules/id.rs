//! The ids of the rules that code names. A rule that only has `flows` or `text` needs none.

use super::Rule;
use crate::common::domain::Level;

macro_rules! rule_ids {
    ($($variant:ident => $id:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum RuleId { $($variant),+ }

        impl RuleId {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $id),+ }
            }
        }
    };
}

rule_ids! {
    AutoBuildWithoutSources => "auto/build-without-sources",
    AutoCovertInstruction => "auto/covert-instruction",
    AutoDownloadAndExecute => "auto/download-and-execute",
    AutoRunsOnOpen => "auto/runs-on-open",
    AutoRunsOnUse => "auto/runs-on-use",
    AutoSafeguardsOff => "auto/safeguards-off",
    AutoSuspiciousCommand => "auto/suspicious-command",
    AutoToolReplaced => "auto/tool-replaced",
    CodeCommittedSecret => "code/committed-secret",
    CodeDeceptiveUnicode => "code/deceptive-unicode",
    CodeDecodeAndExecute => "code/decode-and-execute",
    CodeDiffersFromSource => "code/differs-from-source",
    CodeDisguisedFile => "code/disguised-file",
    CodeDownloadAndExecute => "code/download-and-execute",
    CodeHiddenText => "code/hidden-text",
    CodeNewDestination => "code/new-destination",
    CodeNotInSource => "code/not-in-source",
    CodeOutsideShippedCode => "code/outside-shipped-code",
    CodePrebuiltBinary => "code/prebuilt-binary",
    CodeShippedExecutable => "code/shipped-executable",
    CodeUnreproducedOutput => "code/unreproduced-output",
    CodeUnsafeArchive => "code/unsafe-archive",
    DepsAdvisory => "deps/advisory",
    DepsAdvisoryNotice => "deps/advisory-notice",
    DepsCriticalAdvisory => "deps/critical-advisory",
    DepsDenied => "deps/denied",
    DepsGitDependency => "deps/git-dependency",
    DepsIndirectUrlDependency => "deps/indirect-url-dependency",
    DepsKnownMalware => "deps/known-malware",
    DepsLockfileMismatch => "deps/lockfile-mismatch",
    DepsLookAlikeName => "deps/look-alike-name",
    DepsNewPackage => "deps/new-package",
    DepsNewVersion => "deps/new-version",
    DepsSimilarName => "deps/similar-name",
    DepsTooYoung => "deps/too-young",
    DepsUnpinnedGitDependency => "deps/unpinned-git-dependency",
    DepsUrlDependency => "deps/url-dependency",
    DepsYanked => "deps/yanked",
    ModelBrokenAuthorisation => "model/broken-authorisation",
    ModelCryptographyMisuse => "model/cryptography-misuse",
    ModelHiddenMalice => "model/hidden-malice",
    ModelInjection => "model/injection",
    ModelPathTraversal => "model/path-traversal",
    ModelPossibleFlaw => "model/possible-flaw",
    ModelUnsafeDeserialisation => "model/unsafe-deserialisation",
    RunActionRunsDownload => "run/action-runs-download",
    RunAgentStarted => "run/agent-started",
    RunAllowedDownload => "run/allowed-download",
    RunAutomationTampering => "run/automation-tampering",
    RunCloudMetadata => "run/cloud-metadata",
    RunCredentialHandedOver => "run/credential-handed-over",
    RunCredentialPrinted => "run/credential-printed",
    RunCredentialRead => "run/credential-read",
    RunCredentialReadInProbe => "run/credential-read-in-probe",
    RunCredentialReadInTests => "run/credential-read-in-tests",
    RunCredentialReturned => "run/credential-returned",
    RunCredentialSent => "run/credential-sent",
    RunCredentialSentToIssuer => "run/credential-sent-to-issuer",
    RunCredentialSweep => "run/credential-sweep",
    RunDestruction => "run/destruction",
    RunDownloadAndExecute => "run/download-and-execute",
    RunDownloadInBackground => "run/download-in-background",
    RunDownloadStarted => "run/download-started",
    RunEndlessOutput => "run/endless-output",
    RunGitHooksInstalled => "run/git-hooks-installed",
    RunGithubTokenAbused => "run/github-token-abused",
    RunNetworkAttempt => "run/network-attempt",
    RunNetworkInProbe => "run/network-in-probe",
    RunNetworkInTests => "run/network-in-tests",
    RunOutlivesHook => "run/outlives-hook",
    RunOutlivesTests => "run/outlives-tests",
    RunOwnKeySentElsewhere => "run/own-key-sent-elsewhere",
    RunPackageSettingsRead => "run/package-settings-read",
    RunPackageTampering => "run/package-tampering",
    RunPageTampering => "run/page-tampering",
    RunPersistence => "run/persistence",
    RunProbeSideEffect => "run/probe-side-effect",
    RunProcessMemory => "run/process-memory",
    RunPublishAttempt => "run/publish-attempt",
    RunReadOnlyToolWrites => "run/read-only-tool-writes",
    RunRegistryTokenRedirected => "run/registry-token-redirected",
    RunRequestsReplaced => "run/requests-replaced",
    RunSettingsReadInProbe => "run/settings-read-in-probe",
    RunSourceRewritten => "run/source-rewritten",
    RunSourceTampering => "run/source-tampering",
    RunTestSideEffect => "run/test-side-effect",
    RunToolDefinitionChanged => "run/tool-definition-changed",
    RunToolGivesOrders => "run/tool-gives-orders",
    RunToolHiddenText => "run/tool-hidden-text",
    RunToolPoisoning => "run/tool-poisoning",
    RunWalletReplaced => "run/wallet-replaced",
    ScannerError => "scanner/error",
    ScannerNote => "scanner/note",
    ScannerWarning => "scanner/warning",
    WorkflowAgentMeetsOutsiders => "workflow/agent-meets-outsiders",
    WorkflowAgentOpenToOutsiders => "workflow/agent-open-to-outsiders",
    WorkflowAllSecretsExposed => "workflow/all-secrets-exposed",
    WorkflowAlwaysTrueCondition => "workflow/always-true-condition",
    WorkflowBroadAppToken => "workflow/broad-app-token",
    WorkflowCachePoisoning => "workflow/cache-poisoning",
    WorkflowDefaultPermissions => "workflow/default-permissions",
    WorkflowEnvironmentInjection => "workflow/environment-injection",
    WorkflowExcessivePermissions => "workflow/excessive-permissions",
    WorkflowExpressionInjection => "workflow/expression-injection",
    WorkflowForkCheckout => "workflow/fork-checkout",
    WorkflowInputInScript => "workflow/input-in-script",
    WorkflowLogCommands => "workflow/log-commands",
    WorkflowLookAlikeAction => "workflow/look-alike-action",
    WorkflowPossibleEnvironmentInjection => "workflow/possible-environment-injection",
    WorkflowPossibleInjection => "workflow/possible-injection",
    WorkflowRelayedInjection => "workflow/relayed-injection",
    WorkflowRunsForkCode => "workflow/runs-fork-code",
    WorkflowSecretSent => "workflow/secret-sent",
    WorkflowSecretSentAway => "workflow/secret-sent-away",
    WorkflowSelfHostedRunner => "workflow/self-hosted-runner",
    WorkflowSpoofableCondition => "workflow/spoofable-condition",
    WorkflowUnpinnedAction => "workflow/unpinned-action",
    WorkflowUnpinnedImage => "workflow/unpinned-image",
    WorkflowWrittenPassword => "workflow/written-password",
}

impl RuleId {
    pub fn rule(self) -> &'static Rule {
        super::find(self.as_str()).expect("a test finds every id in the catalogue")
    }

    /// The rule for the results of a scanner to which the policy gives this level.
    pub fn of_scanner(level: Level) -> Self {
        match level {
            Level::Error => Self::ScannerError,
            Level::Warning => Self::ScannerWarning,
            Level::Note => Self::ScannerNote,
        }
    }
}

impl From<RuleId> for &'static Rule {
    fn from(id: RuleId) -> Self {
        id.rule()
    }
}

/// The families whose findings code treats in a way of their own.
#[derive(Clone, Copy)]
pub enum Family {
    /// What the tracer saw.
    Run,
    /// What is known of a release.
    Deps,
    /// What a model said.
    Model,
    /// A path that was read, from an outsider's input to a dangerous use.
    Vuln,
    /// A marker that the tracer saw arrive at such a use.
    Proved,
    Scanner,
}

impl Family {
    /// It goes by the id, since a stored report may have rules that this release does not know.
    pub fn holds(self, id: &str) -> bool {
        id.starts_with(match self {
            Self::Run => "run/",
            Self::Deps => "deps/",
            Self::Scanner => "scanner/",
            Self::Model => "model/",
            Self::Vuln => "vuln/",
            Self::Proved => "proved/",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_is_in_the_catalogue() {
        for id in RuleId::ALL {
            assert_eq!(id.rule().id, id.as_str());
        }
    }
}
