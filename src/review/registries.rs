//! Settles each ecosystem's main registry: the operator's word, then the ecosystem's standard
//! variable, then the package manager's own default.

use super::Context;
use super::session::{Exchange, Session};
use super::units::furnish;
use crate::cell::toolchain::Found;
use crate::domain::{Ecosystem, Error};
use crate::ecosystem::{self, Recipe};
use crate::policy::{Policy, Role, Source};
use crate::wire::{Order, Reply};

/// The policy, with a main registry for each of these ecosystems that one can be had for.
pub async fn settle(context: &Context, ecosystems: &[Ecosystem], found: &Found) -> Result<Policy, Error> {
    let mut policy = context.policy.clone();
    for recipe in ecosystems.iter().copied().filter(|&ecosystem| found.has(ecosystem)).filter_map(ecosystem::recipe) {
        if policy
            .registries
            .iter()
            .any(|registry| registry.ecosystem == recipe.ecosystem && registry.role == Role::Main)
        {
            continue;
        }
        let set = |name: &&'static str| Some((*name, std::env::var(name).ok().filter(|url| !url.is_empty())?));
        let source = match recipe.registry_variables.iter().find_map(set) {
            Some((name, url)) => {
                Some(Source::parse(&url).map_err(|why| Error::Usage(format!("the variable {name}: {why}")))?)
            }
            None => ask_package_manager(context, recipe, found).await,
        };
        if let Some(source) = source {
            policy.set_main_registry(recipe.ecosystem, source);
        }
    }
    Ok(policy)
}

/// Has the package manager ask for a package in a cell with no foreign code, and sees where it goes.
async fn ask_package_manager(context: &Context, recipe: &Recipe, found: &Found) -> Option<Source> {
    let mut session = Session::start(context, "default registry", found.read_only.clone()).await.ok()?;
    let ask = async {
        let order = furnish(context, &session, found, Vec::new());
        session.call(order, context.deadline(), &mut Exchange::default()).await.ok()?;
        session
            .call(Order::AskDefaultRegistry(recipe.ecosystem), context.deadline(), &mut Exchange::default())
            .await
            .ok()
    };
    let answer = ask.await;
    session.end().await;
    let Some(Reply::Registry(Some(asked))) = answer else { return None };
    Source::parse(recipe.registry_from_probe(&asked)?).ok()
}
