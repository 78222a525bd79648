//! What each kind of gap means, and what to do about it.

use super::{GapReason, Limit, PackageId, Step};

impl GapReason {
    /// What was missed and what to do, given the step and the package concerned.
    pub(crate) fn explain(self, step: Step, package: Option<&PackageId>) -> String {
        let named = |otherwise: &str| package.map_or(otherwise.to_owned(), PackageId::to_string);
        let work = match package {
            Some(package) if step != Step::Scan => format!("The hook of {package}"),
            _ => format!("The {step} step"),
        };
        if step == Step::Scanners
            && let Some(sentences) = self.explain_for_scanner()
        {
            return sentences.into();
        }
        match self {
            Self::SwitchedOff if step == Step::Base => "A base is required. Name one with --base or --against.".into(),
            _ if step == Step::Base => {
                "The base could not be run as far as the change, so what is shown as new may be old.".into()
            }
            Self::BrokenManifest => "A manifest cannot be read, so its code was not run. Fix the file.".into(),
            Self::Unavailable if step == Step::Submodules => {
                "A submodule could not be fetched. If its host was refused, list that under git.hosts in the policy. Otherwise review a folder that has it.".into()
            }
            Self::Unavailable if step == Step::Advisories => "Some advisories could not be looked up.".into(),
            Self::Unavailable if step == Step::Releases => {
                "Some versions could not be compared with their registry's index.".into()
            }
            Self::Unavailable if step == Step::Source => {
                "The package was not compared with its repository, which could not be fetched.".into()
            }
            Self::Unavailable if step == Step::Model => {
                "The model's server failed or did not answer in time. Check --model, --model-url and the key.".into()
            }
            Self::Unavailable if step == Step::Files => {
                "Some files or folders could not be read. Check their permissions.".into()
            }
            Self::Unavailable if step == Step::Scan => {
                format!("The source of {} could not be read.", named("the target"))
            }
            Self::Unavailable => format!(
                "Could not fetch {}. Check that it exists; if it is private, name its source in the policy.",
                named("a dependency")
            ),
            Self::Unresolved => "The package manager could not resolve the dependencies, so nothing was run.".into(),
            Self::UnknownSource if step == Step::Advisories => {
                "Advisories were not looked up for the crates of the project's own registries.".into()
            }
            Self::UnknownSource if step == Step::Build => {
                "The project names repositories or a build tool at addresses that the policy does not list, so your registries and the installed tool were used in their place.".into()
            }
            Self::UnknownSource => {
                "The package manager asked for an address that the gateway does not serve. Name it in the policy."
                    .into()
            }
            Self::MissingToolchain => format!(
                "A program that {} needs is missing or too old. Put it on PATH, or for a container or microVM, use an image that has it.",
                named("the project")
            ),
            Self::MissingSystemLibrary => format!(
                "A system library that {} needs is missing. Install its development package, or for a container or microVM, add that with `fumehood image build --package`.",
                named("the project")
            ),
            Self::MissingService => {
                "Some tests want a server, such as a database, and a cell has none. They ran only up to that point.".into()
            }
            Self::UnusedLockfile => {
                "The package manager refused the lockfile, so other versions may have been run. Lock the project again.".into()
            }
            Self::NotSelected => "--path or --exclude left part of the target out.".into(),
            Self::NoRegistry => "The package manager did not give its default registry. Check that it works, or name one with --registry.".into(),
            Self::CutOff(Limit::Time) if step == Step::Probes => {
                "Some probes were left out for lack of time. Raise limits.probe-seconds in the policy, or --timeout.".into()
            }
            Self::Stalled => "Some code hung or crashed under a probe, and was not probed to its end.".into(),
            Self::Oversized if step == Step::Model => {
                format!("The model's reading or probe did not take all of {}, which is too large.", named("the code"))
            }
            Self::Oversized => "Some code has more entry points, exports or hooks than a probe takes.".into(),
            Self::BudgetSpent => {
                "The model's budget did not cover all that it could read or plan. Raise the caps under `model` in the policy.".into()
            }
            Self::Refused => "The model declined to answer some requests.".into(),
            Self::Malformed => "Some of the model's answers were cut off or did not fit their schema, and were discarded.".into(),
            Self::CutOff(limit) => format!("{work} was cut off by the limit on {limit}. Raise {}.", limit.setting()),
            Self::Blocked if step == Step::Packages && package.is_none() => {
                "Some dependencies were not installed, and so not run, after the fetch of another had failed.".into()
            }
            Self::Blocked => format!("{work} did not run, or not in full, because something before it failed."),
            Self::CellLost => format!("The cell was lost during the {step} step. Run the review again."),
            Self::Interrupted => "The review was interrupted.".into(),
            Self::Unsupported => "Code in an unsupported language or build system was neither run nor searched for vulnerabilities.".into(),
            Self::Fixture => {
                "Fixtures, examples and vendored code were not built. To build one, review its folder.".into()
            }
            Self::NotInWorkspace => "Some packages are not built by their workspace. Review their folders.".into(),
            Self::Optional => {
                "Some dependencies were not run, since they are optional or for another system or interpreter.".into()
            }
            Self::Failed => "The build failed, so the code after the error was not built. Its output says why.".into(),
            Self::NotInstalled => "Some files list dependencies that no project installs, so those were not run.".into(),
            Self::Archive => {
                "Archives in the target were not unpacked, unless they were installed. Review each as a target.".into()
            }
            Self::Unaccounted => format!(
                "The {step} step did not account for all of {}, so that counts as not looked at.",
                named("the target")
            ),
            Self::LeftOut => "Build output and files that are not regular were left out.".into(),
            Self::Link => "Symbolic links that lead out of the target or nowhere were not followed.".into(),
            Self::TooManyUnits => "The target has too many units for one review. Choose some with --path or --exclude.".into(),
            Self::Ignored => "Files that git ignores were left out, since they may hold your secrets.".into(),
            Self::NotCheckedOut => "Some tracked files are outside a sparse checkout, or are Git LFS pointers.".into(),
            Self::NoHistory => "The git history could not be copied into the cell. That matters only to a build that asks git for its version.".into(),
            Self::Unparsed => format!(
                "Some files of {} are malformed or too large, so not every rule was applied to them.",
                named("the target")
            ),
            Self::NoSyntax => "Code in other languages was searched only as text, and not for vulnerabilities.".into(),
            Self::NotSearched => "Code in these languages was not searched for vulnerabilities.".into(),
            Self::Compiled => "Compiled classes were searched only for their capabilities, since the other rules read source code.".into(),
            Self::UnchangedAction => {
                "The Actions that the target uses were listed, and not run. One is run when a change adds or moves it, or when it is the target, as pkg:github/OWNER/REPO@REF.".into()
            }
            Self::UnsupportedAction => {
                "Docker Actions, reusable workflows and steps for a shell that the cell lacks were read, and not run.".into()
            }
            Self::EndedEarly => {
                "A step of an Action failed before it asked for the network, so the rest of it was not seen. It may need other inputs or a program that the cell lacks.".into()
            }
            Self::SilentServer => {
                "An MCP server did not answer on its standard input and output, so its tools were not called. It may need settings, or serve only HTTP.".into()
            }
            Self::NoServer => {
                "The application's server did not start in the cell, so its routes were read and not tried. It may need a database or settings.".into()
            }
            Self::StaticOnly if step == Step::Packages => {
                "Nothing was run, and no dependency was fetched or read. Leave out --static-only for that.".into()
            }
            Self::StaticOnly => format!("The {step} step is required, and --static-only leaves it out."),
            Self::SwitchedOff if step == Step::Advisories => {
                "Advisories were not looked up. Give --advisories a folder or an address.".into()
            }
            Self::SwitchedOff if step == Step::Probes => {
                "Probes are switched off, so no package was imported or called, and no auto-run hook was started.".into()
            }
            Self::SwitchedOff if step == Step::Model => "No model read the code. Name one with --model, and set its key.".into(),
            Self::SwitchedOff => format!("The {step} step does not apply to this target."),
            Self::Unpinned => "Some dependencies have no exact version, so their advisories were not looked up.".into(),
            Self::NoSource => {
                "The package was not compared with its source: it names no repository, or that has no tag for it.".into()
            }
            Self::NeverStarted if step == Step::Hooks => format!(
                "An install hook of {} never started, so what it does was not seen. Check that its program exists, is executable and names an interpreter that the cell has.",
                named("the project")
            ),
            Self::NeverStarted if step == Step::Tests => {
                "The tests never started, so what they do was not seen. Check that they build and that their runner is installed.".into()
            }
            Self::NeverStarted if step == Step::Probes => format!(
                "Some code of {} did not start or load under a probe, so what it does was not seen. Check the error that it gave.",
                named("the project")
            ),
            Self::NeverStarted => format!(
                "The {step} step never started, so what it does was not seen. Check that its program exists and is executable."
            ),
            Self::StandIn => {
                "Some pinned versions were not installed, and other versions ran as stand-ins. Advisories and the bill of materials give the pinned ones.".into()
            }
            Self::UnknownNeeds => {
                format!("The build of {} failed, so what it depends on may be missing.", named("the project"))
            }
        }
    }

    fn explain_for_scanner(self) -> Option<&'static str> {
        Some(match self {
            Self::SwitchedOff => "Scanners are required, and the policy names none. Add a [[scanners]] entry.",
            Self::MissingToolchain => {
                "The tool could not be started. For a namespace cell, put it on PATH or give its absolute path, and list what else it needs under `show`. For a container or microVM, name an `image` that has it."
            }
            Self::Failed => "The tool failed, so results may be missing. Check its `command` and its `exit-codes`.",
            Self::Malformed => "Some or all of what the tool wrote could not be used, so results are missing.",
            Self::Unparsed => {
                "The tool reports errors, such as files that it could not read, so results may be missing."
            }
            Self::CutOff(Limit::Time) => {
                "The tool ran out of time. Raise limits.scanner-seconds in the policy, or --timeout."
            }
            _ => return None,
        })
    }
}
