//! Bundler. A `Gemfile` is a program, so it runs as the project's hook during the fetch, with only the mirror open. The
//! hands then install what it has locked, so that each native extension is built as its own gem's hook.

mod install;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use self::install::InstalledGem;
use super::context::UnitWorkspace;
use super::loader::{Importer, Loader, Program, Subject};
use super::manager::PackageManager;
use super::suite::{self, Hint};
use super::toolchain::{Range, Wanted};
use super::{Driver, DriverContext, TOOLS};
use crate::common::domain::{Failure, GapReason, Notice, Origin, Outcome, Owner, Source, Step, Toolchains, Unit};
use crate::common::ecosystem::gem::{GEMFILES, RubyToolchain};
use crate::common::ecosystem::{Document, QUERY_PACKAGE, pattern, split};
use crate::common::wire::{Mirrors, Spec};
use crate::hands::files;
use crate::hands::formats::lock::gem::{LockedGem, locked_gems};
use crate::hands::machine::Installation;
use crate::hands::tracer::{Job, Label};

const GEM_HOME: &str = "/workspace/gems";
/// Runs every test file of a project that has no task for that.
const ALL_TESTS: &str = "Dir['test/**/{test_*,*_test}.rb'].sort.each { |file| require File.expand_path(file) }";

pub struct BundlerManager;

impl PackageManager for BundlerManager {
    fn install(&self, toolchains: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        let Some(ruby) = toolchains.get::<RubyToolchain>() else { return Ok(None) };
        let own_folder = Some(split(&ruby.ruby).0.to_owned()).filter(|folder| folder != "/usr/bin");
        Ok(Some(Installation { search_path: Vec::from_iter(own_folder), ..Installation::default() }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        static STATED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^ruby[ (]\s*["']([^"'#]+)["']"#));
        let mut wanted = Wanted::pinned_in(workspace, &[".ruby-version"], "ruby");
        let gemfile =
            GEMFILES.iter().find_map(|(name, _)| workspace.document(name)).map(|file| file.text).unwrap_or_default();
        let is_pin_required = gemfile.lines().any(|line| line.starts_with("ruby") && line.contains(".ruby-version"));
        let pinned =
            wanted.pin.as_ref().filter(|_| is_pin_required).map(|pin| pin.trim_start_matches("ruby-").to_owned());
        let stated = STATED.captures(&gemfile).map(|found| found[1].to_owned());
        wanted.ranges.extend(stated.or(pinned).as_deref().and_then(Range::pessimistic));
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        let ruby = context.toolchains.get::<RubyToolchain>().context("no Ruby")?;
        let ask = format!("Net::HTTP.get(URI.join(Gem.default_sources.first, 'info/{QUERY_PACKAGE}'))");
        Ok(Some(context.job([&ruby.ruby, "-rnet/http", "-e", &ask])))
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("BUNDLE_RETRY", "0")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        let ruby = context.toolchains.get::<RubyToolchain>().context("no Ruby")?;
        let (gemfile, lockfile) = GEMFILES
            .into_iter()
            .find(|(name, _)| context.workspace.path(name).exists())
            .context("the Gemfile is gone")?;
        let gemfile = context.workspace.document(gemfile).context("the Gemfile is unreadable")?;
        Ok(Box::new(Bundler { unit, ruby, mirror: mirrors.main, gemfile, lockfile, gems: Vec::new() }))
    }
}

struct Bundler {
    unit: Unit,
    ruby: RubyToolchain,
    mirror: String,
    gemfile: Document,
    /// Its name.
    lockfile: &'static str,
    /// Each after those that it needs.
    gems: Vec<InstalledGem>,
}

impl Bundler {
    fn ruby(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let mut job = context.job([&*self.ruby.ruby].iter().chain(arguments));
        job.set("GEM_HOME", GEM_HOME).search_first([Path::new(GEM_HOME).join("bin")].into_iter());
        // The project's settings could choose another folder, leave groups out or fetch another Bundler.
        job.set("BUNDLE_IGNORE_CONFIG", "true").set("BUNDLE_VERSION", "system").set("BUNDLE_RETRY", "0");
        job.set("BUNDLE_MIRROR__ALL", &*self.mirror).set("MAKEFLAGS", "-j2");
        job
    }

    /// It runs the `Gemfile`, and the specifications of the gems that come from folders and repositories.
    fn bundle(&self, context: &DriverContext, label: fn(Origin) -> Label, arguments: &[&str]) -> Job {
        let site = self.gemfile.site_at(0);
        let has_foreign_code = self.locked(context).iter().any(|gem| gem.entry.source == Source::Git);
        let origin = if has_foreign_code { Origin::Unit(Some(site)) } else { Origin::Project(site) };
        Job { label: label(origin), ..self.ruby(context, &[&[&*self.ruby.bundle], arguments].concat()) }
    }

    /// A command of our own script. It is written anew, since code that has run could change it.
    fn helper(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let script = format!("{TOOLS}/gems.rb");
        let _ = files::write(script.as_ref(), include_str!("gems.rb"), 0o644);
        self.ruby(context, &[&[&*script], arguments].concat())
    }

    fn locked(&self, context: &DriverContext) -> Vec<LockedGem> {
        let gems = context.workspace.document(self.lockfile).and_then(|file| locked_gems(&file).ok());
        gems.into_iter().flatten().filter(|gem| !gem.entry.is_unreadable).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.gems.iter().any(|gem| gem.id.name.as_str() == name)
    }

    fn test_command(&self, context: &DriverContext) -> Option<&'static [&'static str]> {
        let exists = |name: &str| context.workspace.path(name).exists();
        if exists("spec") && self.has("rspec-core") {
            Some(&["exec", "rspec"])
        } else if exists("test") && exists("bin/rails") {
            Some(&["exec", "ruby", "bin/rails", "test"])
        } else if exists("test") || exists("spec") {
            let has_task = self.has("rake")
                && context.workspace.document("Rakefile").is_some_and(|it| it.text.contains("TestTask"));
            Some(if has_task {
                &["exec", "rake", "test"]
            } else {
                &["exec", "ruby", "-Ilib", "-Itest", "-e", ALL_TESTS]
            })
        } else {
            None
        }
    }
}

impl Driver for Bundler {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let before = self.locked(context);
        let was_locked = |LockedGem { entry, .. }: &LockedGem| {
            before.iter().any(|earlier| earlier.entry.name == entry.name && earlier.entry.version == entry.version)
        };
        install::check_out_repositories(context, &before)?;
        let finished = context.run_before(&self.bundle(context, Label::Hook, &["lock"]), 1)?;
        // It needs the mirror. The hooks have the offline form.
        context.probes.repeatable.clear();
        let (locked, mut outcome) = (self.locked(context), Outcome::Passed);
        if finished.outcome != Outcome::Passed {
            if before.is_empty() {
                return Ok(context.log.unresolved(&finished));
            }
            // What the lockfile has is still installed and run, but the `Gemfile` may ask for more.
            context.log.gap_from(Step::Fetch, GapReason::UnusedLockfile, None, &finished);
            outcome = Outcome::Failed(Failure::MissingDependency);
        } else if !locked.iter().all(was_locked) {
            context.log.notice(Notice::ResolvedToday);
        }
        let is_whole;
        (self.gems, is_whole) = install::install(self, context, &locked)?;
        Ok(if is_whole { outcome } else { Outcome::Failed(Failure::MissingDependency) })
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let mut hooks = Vec::new();
        for gem in &self.gems {
            let label = Label::Hook(Origin::Package(gem.id.clone()));
            if let Some(specification) = &gem.to_build {
                hooks.push(Job { label: label.clone(), ..self.helper(context, &["build", specification]) });
            }
            // RubyGems loads these into every later `gem` command.
            for plugin in &gem.plugins {
                let mut job = self.ruby(context, &["-rrubygems/command_manager", "-rrubygems/installer", plugin]);
                job.set("RUBYLIB", install::load_path(&self.gems));
                hooks.push(Job { label: label.clone(), ..job });
            }
        }
        // This builds the gems from repositories, and installs Bundler's plug-ins.
        let has_more = self.gems.iter().any(|gem| gem.source == Source::Git) || self.gemfile.text.contains("\nplugin");
        hooks.push(self.bundle(context, Label::Hook, if has_more { &["install", "--local"] } else { &["check"] }));
        context.run_hooks(&hooks)
    }

    fn build(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let Some(command) = self.test_command(context) else { return Ok(Outcome::Empty) };
        let label = Label::Code(Origin::Unit(Some(self.gemfile.site_at(0))));
        let job = Job { label, ..self.bundle(context, Label::Code, command) };
        let finished = context.run_before(&job, 0)?;
        // Each runner prints a count when any test has run, and that outranks the hint.
        let hint = if finished.outcome == Outcome::Passed { Hint::NoTests } else { Hint::NeverStarted };
        Ok(suite::account_for(context, &job, &finished, hint))
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        // Bundler would run the `Gemfile` as part of each gem's turn.
        let mut job = self.helper(context, &["require"]);
        job.set("RUBYLIB", install::load_path(&self.gems));
        let subject = |gem: &InstalledGem| Subject {
            owner: if gem.is_project { Owner::Project } else { Owner::Package(gem.id.clone()) },
            entries: gem.entries(),
            commands: Vec::new(),
            folder: gem.folder.clone(),
        };
        let program = Program::Importer(Box::new(Importer { job, is_slow: false }));
        Some(Loader { program, subjects: self.gems.iter().map(subject).collect() })
    }
}
