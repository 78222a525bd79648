use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::common::domain::{
    DeclaredHooks, Ecosystem, FailOn, Inventory, Listing, Owner, Package, PackageId, Profile, Source, TreePath,
    UnreadFile, Untrusted, Verdict,
};
use crate::common::ecosystem::Document;

fn unit(folder: &str, covers: Vec<TreePath>) -> Unit {
    let site = Document::sample(&format!("{folder}/package.json"), "").site_at(0);
    Unit { ecosystem: Ecosystem::Npm, folder: TreePath::new(folder), site, covers }
}

fn passed(steps: &[Step]) -> Vec<StepRun> {
    steps.iter().map(|&step| StepRun::new(step, Outcome::Passed)).collect()
}

fn tracker(required: &'static [Step], steps: &[Step]) -> CoverageTracker<'static> {
    let units = [unit("app", Vec::new())];
    let mut tracker = CoverageTracker::new(required, true, &units, Census::default());
    tracker.enter(UnitId(0), &units[0], &RunRecord { steps: passed(steps), ..RunRecord::default() });
    tracker
}

fn verdict(coverage: &Coverage) -> Verdict {
    Verdict::of(&[], coverage, FailOn::Never)
}

#[test]
fn a_step_that_a_planner_skips_is_a_gap() {
    assert_eq!(verdict(&tracker(&[Step::Hooks], &[Step::Fetch]).close()), Verdict::Incomplete);
    let optional = tracker(&[Step::Hooks], &[Step::Fetch, Step::Hooks, Step::Build, Step::Probes]).close();
    assert!(matches!(&optional.gaps[..], [Gap { step: Step::Tests, required: false, .. }]));
}

#[test]
fn a_cell_lost_in_an_optional_step_is_not_clean() {
    let mut tracker = tracker(&[], &UNIT_STEPS[..3]);
    tracker.gap(Some(UnitId(0)), ReportedGap::new(Step::Tests, GapReason::CellLost, ""));
    assert_eq!(verdict(&tracker.close()), Verdict::Incomplete);
}

/// Something that a driver left undone and did not mention.
#[derive(Debug)]
struct Omission {
    unit: Option<u16>,
    step: Step,
    /// What the gap's detail must name.
    name: String,
}

/// A random target, and the accounts of drivers that forget things without a word.
struct World {
    rng: StdRng,
    /// The chance that any one thing is forgotten.
    forgetfulness: f64,
    surveyed: Vec<Scanned>,
    units: Vec<Unit>,
    accounts: Vec<RunRecord>,
    omissions: Vec<Omission>,
}

impl World {
    fn generate(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let forgetfulness = [0.0, 0.03, 0.3][rng.random_range(0..3)];

        let mut world = Self {
            rng,
            forgetfulness,
            surveyed: Vec::new(),
            units: Vec::new(),
            accounts: Vec::new(),
            omissions: Default::default(),
        };
        for _ in 0..world.rng.random_range(1..4) {
            world.add_unit();
        }
        if world.rng.random_bool(forgetfulness) {
            let (path, is_archive) = (TreePath::new("other/code"), world.rng.random());
            world.surveyed.push(Scanned::Unread(vec![UnreadFile {
                path,
                is_archive,
                is_aside: false,
                built_by: vec![],
            }]));
            world.omissions.push(Omission { unit: None, step: Step::Languages, name: "other/code".into() });
        }
        world
    }

    /// Whether the driver of the unit in the making does a thing. If not, that is noted.
    fn does(&mut self, step: Step, name: &str) -> bool {
        let forgets = self.rng.random_bool(self.forgetfulness);
        if forgets {
            let unit = Some(u16::try_from(self.units.len()).unwrap());
            self.omissions.push(Omission { unit, step, name: name.into() });
        }
        !forgets
    }

    fn add_unit(&mut self) {
        let folder = format!("unit{}", self.units.len());
        let mut seen = RunRecord { steps: passed(&UNIT_STEPS), ..RunRecord::default() };
        let mut members = Vec::new();
        for number in 0..self.rng.random_range(0..3) {
            let member = TreePath::new(format!("{folder}/member{number}"));
            if self.does(Step::Packages, member.expose()) {
                seen.members.push(member.clone());
            }
            members.push(member);
        }
        if self.rng.random() {
            self.surveyed.push(Scanned::Hooks(DeclaredHooks::Folder(Ecosystem::Npm, TreePath::new(&*folder))));
            if self.does(Step::Hooks, "a hook of the project") {
                seen.hooks.push(Owner::Project);
            }
        }
        self.add_dependencies(&folder, &mut seen);
        self.units.push(unit(&folder, members));
        self.accounts.push(seen);
    }

    fn add_dependencies(&mut self, folder: &str, seen: &mut RunRecord) {
        let (mut declared, mut installed) = (Inventory::default(), Inventory::default());
        for number in 0..self.rng.random_range(0..6) {
            // Names repeat, both among units and in two versions within one.
            let id = PackageId::lossy(Ecosystem::Npm, &format!("dep{}", number / 2), &format!("{number}.0.0"));
            let package = Package { id: id.clone(), source: Source::Registry, needs: Vec::new() };
            declared.packages.push(package.clone());
            if !self.does(Step::Packages, &id.to_string()) {
                continue;
            }
            installed.packages.push(package);
            if self.does(Step::Scan, &id.to_string()) {
                let profile = Profile {
                    package: Some(id.clone()),
                    files: 1,
                    parsed: 0,
                    capabilities: Vec::new(),
                    sites: Vec::new(),
                };
                seen.scanned.push(Scanned::Profile(profile));
            }
            if self.rng.random() {
                seen.scanned.push(Scanned::Hooks(DeclaredHooks::Package(id.clone())));
                if self.does(Step::Hooks, &id.to_string()) {
                    seen.hooks.push(Owner::Package(id));
                }
            }
        }
        let file = Untrusted::new(format!("{folder}/package-lock.json"));
        self.surveyed.push(Scanned::Listing(Listing { file, inventory: declared, pins: Vec::new() }));
        seen.inventory = Some(installed);
    }

    fn sum(&self) -> Coverage {
        let census = Census::new(&self.units, 0, &self.surveyed);
        let mut tracker = CoverageTracker::new(&[Step::Scan, Step::Fetch, Step::Hooks], true, &self.units, census);
        for ((id, unit), seen) in (0..).zip(&self.units).zip(&self.accounts) {
            tracker.enter(UnitId(id), unit, seen);
        }
        tracker.close()
    }
}

#[test]
fn whatever_a_driver_forgets_is_a_named_gap_and_nothing_else_is() {
    for seed in 0..2000 {
        let world = World::generate(seed);
        let coverage = world.sum();
        let names = |gap: &Gap, omission: &Omission| {
            (gap.unit, gap.step) == (omission.unit, omission.step) && gap.detail.expose().contains(&omission.name)
        };
        for omission in &world.omissions {
            assert!(coverage.gaps.iter().any(|gap| names(gap, omission)), "seed {seed}: no gap for {omission:?}");
        }
        for gap in &coverage.gaps {
            assert!(world.omissions.iter().any(|omission| names(gap, omission)), "seed {seed}: needless {gap:?}");
        }
        let misses_required = world.omissions.iter().any(|it| matches!(it.step, Step::Scan | Step::Hooks));
        assert_eq!(verdict(&coverage) == Verdict::Incomplete, misses_required, "seed {seed}");
    }
}

#[test]
fn a_unit_that_no_driver_reports_on_and_files_that_no_scan_read_are_required_gaps() {
    let units = [unit("app", Vec::new())];
    let silent_driver = CoverageTracker::new(&[Step::Fetch], true, &units, Census::new(&units, 0, &[]));
    assert_eq!(verdict(&silent_driver.close()), Verdict::Incomplete);
    let silent_scan = CoverageTracker::new(&[Step::Scan], true, &[], Census::new(&[], 7, &[])).close_static();
    assert_eq!(
        (verdict(&silent_scan), silent_scan.gaps[0].detail.expose()),
        (Verdict::Incomplete, "0 of 7 files were read")
    );
}
