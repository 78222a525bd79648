//! Packages as `go get`, `go install` and `go run` name them. Each lies in a module, whose path is a prefix of its own.

use std::io::Read;

use futures_util::future::BoxFuture;
use serde::Deserialize;

use super::{Dialect, Operand, Plan};
use crate::common::domain::{Algorithm, Ecosystem, MIB, Version};
use crate::common::ecosystem::go::escaped;
use crate::common::store;
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{ProjectFiles, Specimen, Wanted};
use crate::host::gateway::Gateway;

/// A program cannot be imported. This module builds and starts it when it is initialised, which counts as a hook.
const STARTER: &str = include_str!("starter.go");

pub struct Modules;

impl Dialect for Modules {
    fn read(&self, operand: &str) -> Result<Operand, Problem> {
        let (path, query) = operand.split_once('@').unwrap_or((operand, ""));
        let has_host = path.split('/').next().is_some_and(|first| first.contains('.') && !first.starts_with('.'));
        match query {
            _ if !has_host || path.ends_with(".go") && query.is_empty() && !path.contains('/') => Ok(Operand::Nothing),
            "none" => Ok(Operand::Nothing),
            "patch" => Err(Problem::OtherResolution),
            _ => Wanted::new(Ecosystem::Go, path.trim_end_matches("/..."), query).map(Operand::Package),
        }
    }

    fn plan<'a>(&self, wanted: &'a Wanted, gateway: &'a Gateway) -> BoxFuture<'a, Result<Plan, Problem>> {
        Box::pin(async move {
            let path = wanted.name.as_str();
            let shorter = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
            for module in Vec::from_iter([path].into_iter().chain(shorter)) {
                let version = match choose(gateway, &escaped(module), &wanted.version).await {
                    Err(Problem::NoSuchPackage) => continue,
                    // Some proxies forbid a path that is too short to be a module's.
                    Err(_) if module.matches('/').count() < 2 && module != path => break,
                    version => version?,
                };
                // A proxy has no index that states checksums, so the project is told apart by the archive's own.
                let file = escaped(&format!("{module}/@v/{version}.zip"));
                let mut archive = gateway.unindexed_file(Ecosystem::Go, &file).await?;
                let checksum =
                    store::checksum(&mut archive, Algorithm::Sha256).map_err(|_| Problem::Machine)?.labelled();
                let files = consumer(path, &format!("{module} {version} // {checksum}"));
                return Ok(Plan { if_incomplete: Some(Problem::NoGoPackage), ..Plan::of(Specimen::Consumer(files)) });
            }
            Err(Problem::NoSuchPackage)
        })
    }
}

fn consumer(path: &str, requirement: &str) -> ProjectFiles {
    let starter = "consumer.test/starter";
    let requirements = format!("require {requirement}\nrequire {starter} v0.0.0\nreplace {starter} => ./_starter\n");
    vec![
        ("go.mod", format!("module consumer.test/app\ngo 1.19\n{requirements}")),
        ("app.go", format!("package app\nimport _ \"{path}\"\nimport _ \"{starter}\"\n")),
        ("_starter/go.mod", format!("module {starter}\ngo 1.19\n")),
        ("_starter/starter.go", STARTER.into()),
        ("_starter/subject.go", format!("package starter\nconst subject = \"{path}\"\n")),
    ]
}

/// The version that a query such as `latest`, `v1.2` or a branch's name stands for.
async fn choose(gateway: &Gateway, module: &str, query: &str) -> Result<Version, Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Info {
        version: Version,
    }
    let page = async |path: String| {
        let (file, mut text) = (gateway.unindexed_file(Ecosystem::Go, &path).await?, String::new());
        file.take(4 * MIB).read_to_string(&mut text).map(|_| text).map_err(|_| Problem::Registry)
    };
    let is_latest = matches!(query, "" | "latest" | "upgrade");
    let is_prefix = query.strip_prefix('v').is_some_and(|numbers| {
        numbers.split('.').count() < 3 && numbers.split('.').all(|number| number.parse::<u32>().is_ok())
    });
    if is_latest || is_prefix {
        let list = page(format!("{module}/@v/list")).await?;
        let listed = list.lines().filter_map(|line| line.split_whitespace().next());
        let fitting = listed.filter(|version| is_latest || version.starts_with(&format!("{query}.")));
        let ranked = fitting.filter_map(|version| {
            let rank = Ecosystem::Go.spec().rank(version)?;
            Some((!rank.is_prerelease, !version.ends_with("+incompatible"), rank, Version::parse(version)?))
        });
        if let Some((.., version)) = ranked.max() {
            return Ok(version);
        }
    }
    let path = if is_latest { format!("{module}/@latest") } else { format!("{module}/@v/{}.info", escaped(query)) };
    serde_json::from_str::<Info>(&page(path).await?).map(|info| info.version).map_err(|_| Problem::Registry)
}
