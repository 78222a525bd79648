//! `fumehood doctor`

use std::path::PathBuf;

use super::printing::COULD_NOT_REVIEW;
use super::{block_on, own_binary, print};
use crate::common::domain::{Backend, Ecosystem, Error, Untrusted, listed, printable};
use crate::host::cell::checkup::{
    Health, {self},
};
use crate::host::cell::toolchain::Search;
use crate::host::cell::{BACKENDS, Registration, Setup, Unready, Wait};
use crate::host::policy::Policy;

/// Start a cell on each backend, and say what works and how to fix the rest
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if `--backend auto`, or else the cluster, can make a cell, and otherwise with 2.")]
pub struct Arguments {
    /// With kubernetes, check the cluster. With any other, check all of this machine's backends
    #[arg(long, env = "FUMEHOOD_BACKEND", default_value_t)]
    backend: Backend,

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
    let is_local = arguments.backend.is_local();
    block_on(with_setup(&policy, async |setup| {
        let mut ready = Vec::new();
        for &registration in BACKENDS.iter().filter(|it| it.backend.is_local() == is_local) {
            let health = checkup::check(registration, setup).await;
            if health.is_ok() {
                ready.push(registration);
            }
            let lead = if is_local { "`auto` passes it over" } else { "reviews will refuse it" };
            let objection = registration.objection(&policy.cells).map(|why| format!("{lead}: {why}"));
            let state = if health.is_ok() { "ready" } else { "not ready" };
            let details = health.map_or_else(trouble, |health| described(registration, &health, setup.search));
            let details = details.into_iter().chain(objection).map(|line| format!("  {line}\n"));
            print(&format!("{}: {state}\n{}\n", registration.title, String::from_iter(details)));
        }
        if !is_local {
            return if ready.iter().any(|it| it.objection(&policy.cells).is_none()) { 0 } else { COULD_NOT_REVIEW };
        }
        print("kubernetes: not checked\n  `fumehood doctor --backend kubernetes` checks the kubeconfig's cluster\n\n");
        let automatic = ready.iter().find(|it| it.is_automatic(&policy.cells));
        match automatic {
            Some(registration) => print(&format!("`--backend auto` uses {} cells.\n", registration.backend)),
            None => print("`--backend auto` cannot make a cell.\n"),
        }
        automatic.map_or(COULD_NOT_REVIEW, |_| 0)
    }))?
}

pub async fn with_setup<T>(policy: &Policy, work: impl AsyncFnOnce(Setup) -> T) -> Result<T, Error> {
    let (hands, search, scratch) = (own_binary()?, Search::new(None), std::env::temp_dir());
    Ok(work(Setup { hands: &hands, policy, search: &search, scratch: &scratch, wait: &Wait::for_trial() }).await)
}

fn trouble(Unready { why, fix, .. }: Unready) -> Vec<String> {
    [why].into_iter().chain(fix.map(|command| format!("fix: {command}"))).collect()
}

fn described(registration: &Registration, health: &Health, search: &Search) -> Vec<String> {
    let engine = health.engine.as_ref().map(|engine| format!(" on {}", printable(engine))).unwrap_or_default();
    let mut lines = vec![format!("a cell started in {:.2} s{engine}", health.took.as_secs_f64())];
    lines.extend(
        health.image.iter().map(|image| format!("image {} {}", image.name.printable(), image.digest.printable())),
    );
    let buildable = Ecosystem::all().filter(|ecosystem| ecosystem.facts().toolchain.is_some());
    let (present, missing): (Vec<_>, Vec<_>) = buildable.partition(|built| health.ecosystems.contains(built));
    if !present.is_empty() {
        lines.push(format!(
            "builds {} projects",
            listed(&Vec::from_iter(present.iter().map(|e| e.as_str())), present.len())
        ));
    }
    for (ecosystem, versions) in &health.versions {
        let versions = Vec::from_iter(versions.iter().map(Untrusted::printable));
        match (ecosystem.toolchain_versions().map(|it| it.title), &versions[..]) {
            (Some(title), [only]) => lines.push(format!("{title} {only}")),
            (Some(title), [usual, others @ ..]) => {
                lines.push(format!("{title} {usual}, and for projects that ask: {}", others.join(", ")));
            }
            _ => {}
        }
    }
    for ecosystem in missing {
        let lack = Unready::new(format!("{ecosystem} projects need {}", ecosystem.toolchain_needs()));
        lines.extend(trouble(if registration.uses_images { lack } else { lack.install_toolchain(ecosystem, search) }));
    }
    if !health.memory_is_capped {
        lines.push("the limit on memory is only partly enforced".into());
    }
    if registration.must_be_named() {
        lines.push(format!("used only with `--backend {}`", registration.backend));
    }
    lines
}
