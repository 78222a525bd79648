//! Crates as `cargo add` and `cargo install` name them.

use futures_util::future::BoxFuture;
use semver::{Version, VersionReq};

use super::{Dialect, Operand, Plan, release};
use crate::common::domain::{Ecosystem, PackageId};
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{ProjectFiles, Specimen, Wanted};
use crate::host::gateway::{Gateway, Published};

pub struct Crates;

impl Dialect for Crates {
    fn read(&self, operand: &str) -> Result<Operand, Problem> {
        let (name, version) = operand.split_once('@').unwrap_or((operand, ""));
        Wanted::new(Ecosystem::Cargo, name, version).map(Operand::Package)
    }

    fn plan<'a>(&self, wanted: &'a Wanted, gateway: &'a Gateway) -> BoxFuture<'a, Result<Plan, Problem>> {
        Box::pin(async move {
            let range = match wanted.version.as_str() {
                "" | "latest" => None,
                range => Some(range.parse::<VersionReq>().map_err(|_| Problem::Malformed)?),
            };
            let releases = gateway.releases(&wanted.package()).await?;
            let chosen = choose(range.as_ref(), &releases.versions).ok_or(Problem::NoSuchVersion)?;
            let package = release(wanted, &chosen.version);
            // A feature may be written with its crate's name, among those of other crates.
            let own_features = wanted.extras.iter().filter_map(|feature| match feature.split_once('/') {
                Some((owner, feature)) => (owner == wanted.name.as_str()).then_some(feature),
                None => Some(feature.as_str()),
            });
            let specimen = match Vec::from_iter(own_features) {
                features if features.is_empty() => Specimen::Release(package.clone()),
                features => Specimen::Consumer(consumer(&package, features)),
            };
            // cargo builds nothing of a dependency that has no library.
            Ok(Plan { otherwise: Some(Specimen::Program(package)), ..Plan::of(specimen) })
        })
    }
}

fn choose<'a>(range: Option<&VersionReq>, versions: &'a [Published]) -> Option<&'a Published> {
    let ranked = versions.iter().filter_map(|published| {
        let version: Version = published.version.as_str().parse().ok()?;
        let rank = (!published.is_yanked, range.is_some() || version.pre.is_empty());
        range.is_none_or(|range| range.matches(&version)).then_some((rank, published))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, published)| published)
}

fn consumer(package: &PackageId, features: Vec<&str>) -> ProjectFiles {
    let head = "[package]\nname = \"consumer-app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let (name, features) = (&package.name, toml::Value::from(features));
    let version = package.version.as_ref().map_or("", |version| version.as_str());
    let manifest =
        format!("{head}[dependencies]\n\"{name}\" = {{ version = \"={version}\", features = {features} }}\n");
    vec![("Cargo.toml", manifest), ("src/lib.rs", String::new())]
}
