//! `fumehood doctor`

use std::path::PathBuf;

use super::{COULD_NOT_REVIEW, block_on, own_binary, print};
use crate::cell::checkup::{self, Health};
use crate::cell::toolchain::Search;
use crate::cell::{Kind, Setup, Unready};
use crate::domain::{Ecosystem, Error, Toolchains, listed, printable};
use crate::policy::Policy;

const BUILT: [Ecosystem; 5] = [Ecosystem::Cargo, Ecosystem::Npm, Ecosystem::Pypi, Ecosystem::Go, Ecosystem::C];

/// Start a cell on each backend, and say what works and how to fix the rest
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if `--backend auto` can make a cell, and otherwise with 2.")]
pub struct Arguments {
    /// The image to try [default: the policy's, or `default`]
    #[arg(long, env = "FUMEHOOD_IMAGE", value_name = "NAME")]
    image: Option<String>,

    /// The policy whose min-boundary, images, runtime and limits to try
    #[arg(long, env = "FUMEHOOD_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let mut policy = arguments.policy.as_deref().map_or_else(|| Ok(Policy::default()), Policy::load)?;
    policy.set_image(arguments.image.as_deref())?;
    block_on(with_setup(&policy, async |setup| {
        let mut automatic = None;
        for kind in checkup::KINDS {
            let health = checkup::check(kind, setup).await;
            automatic = automatic.or((health.is_ok() && checkup::is_automatic(kind, setup)).then_some(kind));
            let objection =
                policy.cells.objection_to(kind.backend()).map(|why| format!("`auto` passes it over: {why}"));
            let state = if health.is_ok() { "ready" } else { "not ready" };
            let details = health.map_or_else(trouble, |health| described(kind, &health, setup.search));
            let details = details.into_iter().chain(objection).map(|line| format!("  {line}\n"));
            print(&format!("{}: {state}\n{}\n", title(kind), String::from_iter(details)));
        }
        match automatic {
            Some(kind) => print(&format!("`--backend auto` uses {} cells.\n", kind.backend())),
            None => print("`--backend auto` cannot make a cell.\n"),
        }
        automatic.map_or(COULD_NOT_REVIEW, |_| 0)
    }))?
}

pub async fn with_setup<T>(policy: &Policy, work: impl AsyncFnOnce(Setup) -> T) -> Result<T, Error> {
    let (hands, search, scratch) = (own_binary()?, Search::new(None), std::env::temp_dir());
    Ok(work(Setup { hands: &hands, policy, search: &search, scratch: &scratch }).await)
}

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Kvm => "microvm under KVM",
        Kind::Emulated => "microvm under emulation",
        Kind::Container => "container",
        Kind::Namespace => "namespace",
    }
}

fn trouble(Unready { why, fix }: Unready) -> Vec<String> {
    [why].into_iter().chain(fix.map(|command| format!("fix: {command}"))).collect()
}

fn described(kind: Kind, health: &Health, search: &Search) -> Vec<String> {
    let engine = health.engine.as_ref().map(|engine| format!(" on {}", printable(engine))).unwrap_or_default();
    let mut lines = vec![format!("a cell started in {:.2} s{engine}", health.took.as_secs_f64())];
    lines.extend(
        health.image.iter().map(|image| format!("image {} {}", image.name.printable(), image.digest.printable())),
    );
    let (present, missing): (Vec<_>, Vec<_>) = BUILT.into_iter().partition(|built| health.ecosystems.contains(built));
    if !present.is_empty() {
        lines.push(format!(
            "builds {} projects",
            listed(&Vec::from_iter(present.iter().map(|e| e.as_str())), BUILT.len())
        ));
    }
    for ecosystem in missing {
        let lack = Unready::new(format!("{ecosystem} projects need {}", Toolchains::needed_for(ecosystem)));
        lines.extend(trouble(if kind == Kind::Namespace { lack.install_toolchain(ecosystem, search) } else { lack }));
    }
    if !health.memory_is_capped {
        lines.push("the limit on memory is only partly enforced".into());
    }
    if kind == Kind::Emulated {
        lines.push("used only with `--backend microvm`".into());
    }
    lines
}
