//! Runs pip on lists. It stops at the first package that it cannot get or build, so a failed list is halved
//! until that package stands alone. The pins of the whole list hold for each part.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::absent::{requirement_for, wanted_by};
use super::pins::Pin;
use super::{Gatherer, List};
use crate::common::domain::{Failure, GapReason, Outcome, PackageId, ReportedGap, Step, Untrusted};
use crate::common::ecosystem::pattern;
use crate::hands::drive::context::worse;
use crate::hands::drive::pip::label::Builds;
use crate::hands::drive::pip::wheel::Wheel;
use crate::hands::files;
use crate::hands::formats::{python, requirements};
use crate::hands::tracer::Finished;

const WHEELS: &str = "/workspace/wheels";

/// What came of a list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Came {
    /// Every package came, though perhaps not all in one run.
    All,
    /// Some did not, and a gap names them.
    Partly,
}

impl Gatherer<'_> {
    /// Fetches a requirements file. pip reads the file itself, so that its hashes hold and nothing hangs on our reading.
    pub(super) fn fetch_file(&mut self, path: &str, list: &List, step: Step) -> Result<()> {
        let whole = self.wheel(&["-r", &files::in_project(path).display().to_string()])?;
        if whole.outcome == Outcome::Passed {
            return Ok(());
        }
        let replaced = self.pins.enforce(&list.requirements);
        self.give_up_hopeless_pins();
        let (hopeless, rest): (Vec<String>, Vec<String>) =
            list.requirements.iter().cloned().partition(|line| self.pins.is_given_up(line));
        let mut came = Came::All;
        for line in hopeless {
            came = came.max(self.fetch_list(&[line], &list.settings, step)?);
        }
        came = came.max(self.fetch_list(&rest, &list.settings, step)?);
        self.pins.restore(replaced);
        // No one package is at fault, so they conflict, or a hash is wrong.
        if came == Came::All {
            self.missing(step, None, &whole);
        }
        Ok(())
    }

    /// Under a pin that the index cannot meet, pip would try every older release of whatever needs that package.
    pub(super) fn give_up_hopeless_pins(&mut self) {
        let pinned: Vec<PackageId> = self.pins.all().map(|pin| pin.package.clone()).collect();
        for package in pinned {
            if self.context.runner.time_left().is_zero() || !self.checked.insert(package.clone()) {
                continue;
            }
            let files = self.files_for(&requirement_for(&package));
            if files.is_empty() || python::release_mismatch(&files, &self.pip.python.version).is_some() {
                self.pins.give_up(package);
            }
        }
    }

    pub(super) fn fetch_list(&mut self, list: &[String], settings: &str, step: Step) -> Result<Came> {
        let [only] = list else { return self.fetch_together(list, settings, step) };
        if let Some(came) = self.tried.get(&(only.clone(), step)) {
            return Ok(*came);
        }
        // Entered beforehand, since packages may need each other.
        self.tried.insert((only.clone(), step), Came::All);
        let came = self.fetch_together(list, settings, step)?;
        self.tried.insert((only.clone(), step), came);
        Ok(came)
    }

    fn fetch_together(&mut self, list: &[String], settings: &str, step: Step) -> Result<Came> {
        if list.is_empty() {
            return Ok(Came::All);
        }
        let file = format!("/tmp/.requirements-{}.txt", self.runs);
        let mut text = format!("{settings}{}\n", list.join("\n"));
        if !self.is_exact && self.pins.all().next().is_some() {
            let constraints = format!("/tmp/.constraints-{}.txt", self.runs);
            files::write(constraints.as_ref(), self.pins.text(), 0o644)?;
            text += &format!("-c {constraints}\n");
        }
        files::write(file.as_ref(), text, 0o644)?;
        let together = self.wheel(&["-r", &file, "--no-deps"][..2 + usize::from(self.is_exact)])?;
        match (together.outcome, list) {
            (Outcome::Passed, _) => Ok(Came::All),
            (Outcome::CutOff(_), _) => {
                self.missing(step, None, &together);
                Ok(Came::Partly)
            }
            (_, [only]) => self.fetch_alone(only, &file, settings, step),
            _ => {
                let (first, second) = list.split_at(list.len() / 2);
                Ok(self.fetch_list(first, settings, step)?.max(self.fetch_list(second, settings, step)?))
            }
        }
    }

    /// Finds out whether the fault lies with a package, with its pin, or with one that it needs.
    fn fetch_alone(&mut self, requirement: &str, file: &str, settings: &str, step: Step) -> Result<Came> {
        let alone = self.wheel(&["--no-deps", "-r", file])?;
        let (came, requires) = if alone.outcome == Outcome::Passed {
            (Came::All, Wheel::all_in(&self.last_folder()).into_iter().flat_map(|wheel| wheel.requires).collect())
        } else if let Some(name) = self.pinned_by_another_line(requirement) {
            return self.fetch_stand_in(requirement, &name, settings, step);
        } else {
            (Came::Partly, self.name_failure(requirement, &alone, step))
        };
        if self.is_exact {
            return Ok(came);
        }
        let needs = python::with_extras(&requires, &requirements::extras(requirement));
        Ok(came.max(self.fetch_list(&needs, settings, step)?))
    }

    /// The requirement's name, if a pin holds it to a version that it does not name itself.
    fn pinned_by_another_line(&self, requirement: &str) -> Option<String> {
        let (name, own) = (requirements::name(requirement)?, requirements::pinned(requirement));
        let is_held = !self.is_exact && self.pins.of(&name).any(|pin| Some(&pin.package) != own.as_ref());
        is_held.then_some(name)
    }

    /// Lifts one pin for one requirement, so that what needs the package can still be run.
    fn fetch_stand_in(&mut self, requirement: &str, name: &str, settings: &str, step: Step) -> Result<Came> {
        let fits = |pin: &&Pin| requirements::is_met_by(requirement, &pin.package);
        let pinned: Vec<String> = self.pins.of(name).filter(fits).map(Pin::line).collect();
        let lifted = self.pins.lift(name);
        // A pin that fits has failed by itself, and is to be named for that.
        let came = self.fetch_list(&pinned, settings, step)?;
        let came = came.max(self.fetch_together(&[requirement.to_owned()], settings, step)?);
        self.pins.restore(lifted);
        Ok(came)
    }

    /// Names a package that could not be fetched or built, and returns what it is known to need.
    fn name_failure(&mut self, requirement: &str, failed: &Finished, step: Step) -> Vec<String> {
        let package = wanted_by(requirement);
        self.failed.extend(package.iter().map(|package| package.name.clone()));
        if let Some(pinned) = requirements::pinned(requirement) {
            self.pins.give_up(pinned);
        }
        if has_failed_hook(failed) || backend_never_started(failed) {
            self.result.outcome = worse(Outcome::Failed(Failure::Exit), self.result.outcome);
            self.name_failed_build(package, failed, step);
            return std::mem::take(&mut self.stated_needs);
        }
        // A further requirement for a package that has been named adds nothing.
        if package.as_ref().is_some_and(|package| !self.named.insert((package.name.clone(), step))) {
            return Vec::new();
        }
        let wanted = self.constrained(requirement);
        match python::release_mismatch(&self.files_for(&wanted), &self.pip.python.version) {
            Some(mismatch) => {
                self.context.log.gap(ReportedGap::needing_toolchain(step, mismatch).of(wanted_by(&wanted)));
                self.declared.extend(requirements::pinned(&wanted));
                self.note_missing(step);
            }
            None => self.missing(step, package, failed),
        }
        Vec::new()
    }

    /// A requirement as the project's own constraints files narrow it.
    fn constrained(&self, requirement: &str) -> String {
        let mut fitting = self.constraints.iter().filter(|pin| requirements::is_met_by(requirement, pin));
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => requirement_for(only),
            _ => requirement.to_owned(),
        }
    }

    /// A build that ran and failed is a fact. One that never started has shown nothing of what it does.
    pub(super) fn name_failed_build(&mut self, package: Option<PackageId>, failed: &Finished, step: Step) {
        self.context.log.keep_output(failed);
        let gap = if step == Step::Fetch && backend_never_started(failed) {
            ReportedGap {
                detail: Untrusted::tail(&failed.output),
                ..ReportedGap::new(Step::Hooks, GapReason::NeverStarted, "")
            }
        } else {
            ReportedGap::new(Step::Packages, GapReason::UnknownNeeds, "")
        };
        self.context.log.gap(gap.of(package));
    }

    pub(super) fn missing(&mut self, step: Step, package: Option<PackageId>, finished: &Finished) {
        self.context.log.gap_from(step, GapReason::Unavailable, package, finished);
        self.note_missing(step);
    }

    fn note_missing(&mut self, step: Step) {
        if step == Step::Fetch {
            self.result.outcome = Outcome::Failed(Failure::MissingDependency);
        }
    }

    fn last_folder(&self) -> PathBuf {
        Path::new(WHEELS).join(self.runs.to_string())
    }

    /// One run of `pip wheel`, into a folder of its own.
    pub(super) fn wheel(&mut self, arguments: &[&str]) -> Result<Finished> {
        self.runs += 1;
        let folder = self.last_folder();
        // Probes build each source package again, from its folder and with its build requirements.
        let job = self.pip.pip(
            self.context,
            &[&["wheel", "--no-clean", "--wheel-dir", &folder.display().to_string()], arguments].concat(),
        );
        let site =
            self.context.workspace.document("setup.py").map_or(self.pip.unit.site.clone(), |setup| setup.site_at(0));
        let mut builds = Builds {
            own: (self.context.workspace.path(""), site),
            served: self.context.runner.watch.sink.served(),
            stated_needs: Vec::new(),
        };
        let finished = self.context.run_labelled(&job, &mut builds)?;
        self.stated_needs = builds.stated_needs;
        self.result.built.extend(finished.hooks.iter().filter_map(|(origin, _)| origin.package().cloned()));
        for wheel in Wheel::all_in(&folder) {
            if !self.result.wheels.iter().any(|known| known.id == wheel.id) {
                self.result.wheels.push(wheel);
            }
        }
        if let Outcome::CutOff(limit) = finished.outcome {
            self.context.log.gap(ReportedGap::new(Step::Fetch, GapReason::CutOff(limit), ""));
        }
        Ok(finished)
    }
}

/// A hook that runs and fails is a fact, not a gap.
pub fn has_failed_hook(finished: &Finished) -> bool {
    finished.hooks.iter().any(|(_, outcome)| *outcome != Outcome::Passed)
}

/// Whether the backend could not be imported or has no such hook, or Python could not parse `setup.py`.
pub fn backend_never_started(finished: &Finished) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\b(BackendUnavailable|BackendInvalid)\b|, in _build_backend\b|has no attribute 'build_wheel'",
            r#"|File "(<string>|(\S*/)?setup\.py)", line [0-9]+\r?\n(.*\n){0,3}\s*(Syntax|Indentation|Tab)Error\b"#,
        ))
    });
    matches!(finished.outcome, Outcome::Failed(_)) && SIGN.is_match(&finished.output)
}
