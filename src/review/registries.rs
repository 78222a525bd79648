//! Settles each ecosystem's main registry: the operator's word, then the ecosystem's standard
//! variable, then the package manager's own default.

use super::Context;
use super::session::Exchange;
use super::supply::Supply;
use crate::domain::{Ecosystem, Error};
use crate::ecosystem::{self, Recipe};
use crate::policy::{Policy, Role, Shape, Source};
use crate::wire::{Order, Reply};

/// Gives the policy a main registry for each of these that one can be had for. Without a supply of cells,
/// no package manager is asked.
pub async fn settle(
    context: &Context,
    policy: &mut Policy,
    wanted: impl Iterator<Item = (Ecosystem, Shape)>,
    mut supply: Option<&mut Supply<'_>>,
) -> Result<(), Error> {
    let mut kinds = Vec::new();
    for kind in wanted {
        kinds.extend((!kinds.contains(&kind)).then_some(kind));
    }
    // Backwards, so that the cell that is asked last can serve the first unit.
    for (ecosystem, shape) in kinds.into_iter().rev() {
        let is_settled = policy.registries.iter().any(|r| r.ecosystem == ecosystem && r.role == Role::Main);
        let Some(recipe) = ecosystem::recipe(ecosystem).filter(|_| !is_settled) else { continue };
        let set = |name: &&'static str| Some((*name, recipe.registry_in(&std::env::var(name).ok()?)?.to_owned()));
        let parse = |(name, url): (&str, String)| {
            Source::parse(&url).map_err(|why| Error::Usage(format!("the variable {name}: {why}")))
        };
        let named = recipe.registry_variables.iter().find_map(set).map(parse).transpose()?;
        let source = match (named.filter(|source| policy.admits(source)), &mut supply) {
            (None, Some(supply)) => ask_package_manager(context, recipe, shape, supply).await,
            (named, _) => named,
        };
        if let Some(source) = source {
            policy.set_main_registry(recipe.ecosystem, source);
        }
    }
    Ok(())
}

/// Has the package manager ask for a package in a cell with no foreign code, and sees where it goes.
async fn ask_package_manager(
    context: &Context,
    recipe: &Recipe,
    shape: Shape,
    supply: &mut Supply<'_>,
) -> Option<Source> {
    let (mut session, ecosystems) = supply.furnished(&shape, &[]).await.ok()?;
    let answer = match ecosystems.contains(&recipe.ecosystem) {
        true => {
            session
                .call(Order::AskDefaultRegistry(recipe.ecosystem), context.deadline(), &mut Exchange::default())
                .await
        }
        false => Ok(Reply::Registry(None)),
    };
    let Ok(Reply::Registry(asked)) = answer else {
        session.end().await;
        return None;
    };
    supply.keep(shape, session);
    Source::parse(recipe.registry_from_probe(&asked?)?).ok()
}
