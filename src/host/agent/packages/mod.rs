//! How each ecosystem's installers are told of a package, and which release they then take.

mod cargo;
mod go;
mod npm;
mod pypi;

use futures_util::future::BoxFuture;

use super::problem::Problem;
use super::subject::{ProjectFiles, Specimen, Wanted};
use crate::common::domain::{Ecosystem, PackageId, Target, Version};
use crate::host::gateway::Gateway;

pub trait Dialect: Sync {
    /// Reads a word of a command line that names something to install.
    fn read(&self, operand: &str) -> Result<Operand, Problem>;

    /// Asks the registry which release an installer would take.
    fn plan<'a>(&self, wanted: &'a Wanted, gateway: &'a Gateway) -> BoxFuture<'a, Result<Plan, Problem>>;
}

#[derive(Debug)]
pub enum Operand {
    Package(Wanted),
    /// A folder or an archive.
    Path(String),
    /// A repository or an address, in a project that depends on it.
    Elsewhere(ProjectFiles),
    /// It fetches nothing new.
    Nothing,
}

pub struct Plan {
    /// Each must pass.
    pub specimens: Vec<Specimen>,
    /// It is reviewed instead if one of those cannot be run.
    pub otherwise: Option<Specimen>,
    /// The likely cause, should the review be incomplete.
    pub if_incomplete: Option<Problem>,
}

impl Plan {
    pub fn of(specimen: Specimen) -> Self {
        Self { specimens: vec![specimen], otherwise: None, if_incomplete: None }
    }
}

/// `None` if only exact versions of its packages can be asked for.
pub fn of(ecosystem: Ecosystem) -> Option<&'static dyn Dialect> {
    match ecosystem {
        Ecosystem::Cargo => Some(&cargo::Crates),
        Ecosystem::Go => Some(&go::Modules),
        Ecosystem::Npm => Some(&npm::Packages),
        Ecosystem::Pypi => Some(&pypi::Distributions),
        _ => None,
    }
}

pub async fn plan(wanted: &Wanted, gateway: &Gateway) -> Result<Plan, Problem> {
    if let Some(dialect) = of(wanted.ecosystem) {
        return dialect.plan(wanted, gateway).await;
    }
    let version = match wanted.version.as_str() {
        "" | "latest" => None,
        exact => Some(Version::parse(exact).ok_or(Problem::Malformed)?),
    };
    let package = PackageId { version, ..wanted.package() };
    Target::parse(&package.purl()).map_err(|_| Problem::Malformed)?;
    Ok(Plan::of(Specimen::Release(package)))
}

fn release(wanted: &Wanted, version: &Version) -> PackageId {
    PackageId { version: Some(version.clone()), ..wanted.package() }
}

/// The path, if the operand is one. A file with one of these endings needs no leading dot.
fn local_path<'a>(operand: &'a str, endings: &[&str]) -> Option<&'a str> {
    if let Some(path) = operand.strip_prefix("file://").or_else(|| operand.strip_prefix("file:")) {
        return Some(path);
    }
    let is_archive = !operand.contains([':', '@']) && endings.iter().any(|ending| operand.ends_with(ending));
    (operand.starts_with(['.', '/']) || is_archive).then_some(operand)
}
