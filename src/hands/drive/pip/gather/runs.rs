//! Runs pip on lists. It stops at the first package that it cannot get or build, so a failed list is halved
//! until that package stands alone.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Gatherer;
use crate::domain::{Ecosystem, Failure, GapReason, Outcome, PackageId, Shortfall, Step};
use crate::ecosystem::{python, requirements};
use crate::hands::drive::bench::worse;
use crate::hands::drive::pip::label::Builds;
use crate::hands::drive::pip::wheel::Wheel;
use crate::hands::files;
use crate::hands::tracer::Finished;

const WHEELS: &str = "/workspace/wheels";

impl Gatherer<'_> {
    /// Says whether all of it came.
    pub(super) fn fetch_list(&mut self, list: &[String], settings: &str, step: Step) -> Result<bool> {
        if list.is_empty() || matches!(list, [only] if !self.tried.insert((only.clone(), step))) {
            return Ok(true);
        }
        let file = format!("/tmp/.requirements-{}.txt", self.runs);
        files::write(file.as_ref(), format!("{settings}{}\n", list.join("\n")), 0o644)?;
        let together = self.wheel(&["-r", &file, "--no-deps"][..2 + usize::from(self.is_exact)])?;
        match (together.outcome, list) {
            (Outcome::Passed, _) => return Ok(true),
            (Outcome::CutOff(_), _) => self.missing(step, None, &together),
            (_, [only]) => self.fetch_alone(only, &file, settings, step)?,
            // If the halves come, they conflict. Each has then been reviewed, which is what counts.
            _ => drop(self.divide(list, settings, step)?),
        }
        Ok(false)
    }

    /// Says whether both halves came.
    pub(super) fn divide(&mut self, list: &[String], settings: &str, step: Step) -> Result<bool> {
        let (first, second) = list.split_at(list.len() / 2);
        Ok(self.fetch_list(first, settings, step)? & self.fetch_list(second, settings, step)?)
    }

    /// Finds out whether the fault lies with a package or with one that it needs.
    fn fetch_alone(&mut self, requirement: &str, file: &str, settings: &str, step: Step) -> Result<()> {
        let alone = self.wheel(&["--no-deps", "-r", file])?;
        let package = requirements::name(requirement).map(|name| PackageId::lossy(Ecosystem::Pypi, &name, ""));
        let requires = if alone.outcome == Outcome::Passed {
            Wheel::all_in(&self.last_folder()).into_iter().flat_map(|wheel| wheel.requires).collect()
        } else if has_failed_hook(&alone) {
            self.bench.keep_output(&alone);
            self.result.outcome = worse(Outcome::Failed(Failure::Exit), self.result.outcome);
            self.bench.gap(Shortfall::new(Step::Packages, GapReason::UnknownNeeds, "").of(package));
            std::mem::take(&mut self.stated_needs)
        } else {
            self.missing(step, package, &alone);
            Vec::new()
        };
        if self.is_exact {
            return Ok(());
        }
        self.fetch_list(&python::with_extras(&requires, &requirements::extras(requirement)), settings, step).map(drop)
    }

    pub(super) fn missing(&mut self, step: Step, package: Option<PackageId>, finished: &Finished) {
        self.bench.gap_from(step, GapReason::Unavailable, package, finished);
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
            self.bench,
            &[&["wheel", "--no-clean", "--wheel-dir", &folder.display().to_string()], arguments].concat(),
        );
        let site = self.bench.document("setup.py").map_or(self.pip.unit.site.clone(), |setup| setup.site_at(0));
        let mut builds = Builds {
            own: (self.bench.path(""), site),
            served: self.bench.watch.sink.served(),
            stated_needs: Vec::new(),
        };
        let finished = self.bench.run_labelled(&job, &mut builds)?;
        self.stated_needs = builds.stated_needs;
        self.result.built.extend(finished.hooks.iter().filter_map(|(origin, _)| origin.package().cloned()));
        for wheel in Wheel::all_in(&folder) {
            if !self.result.wheels.iter().any(|known| known.id == wheel.id) {
                self.result.wheels.push(wheel);
            }
        }
        if let Outcome::CutOff(limit) = finished.outcome {
            self.bench.gap(Shortfall::new(Step::Fetch, GapReason::CutOff(limit), ""));
        }
        Ok(finished)
    }
}

/// A hook that runs and fails is a fact, not a gap.
pub fn has_failed_hook(finished: &Finished) -> bool {
    finished.hooks.iter().any(|(_, outcome)| *outcome != Outcome::Passed)
}
