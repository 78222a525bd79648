//! Packages as npm, pnpm, Yarn and Bun name them.

use futures_util::future::BoxFuture;
use nodejs_semver::{Range, Version};

use super::{Dialect, Operand, Plan, local_path, release};
use crate::common::domain::Ecosystem;
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{ProjectFiles, Specimen, Wanted};
use crate::host::cell::toolchain::Search;
use crate::host::gateway::{Gateway, Published, Releases};

const ARCHIVES: [&str; 3] = [".tgz", ".tar.gz", ".tar"];

pub struct Packages;

impl Dialect for Packages {
    fn read(&self, operand: &str) -> Result<Operand, Problem> {
        let operand = operand.strip_prefix("npm:").unwrap_or(operand);
        if let Some(path) = operand.strip_prefix("link:").or_else(|| local_path(operand, &ARCHIVES)) {
            return Ok(Operand::Path(path.into()));
        }
        // The first character may be a scope's own `@`.
        let at = operand.char_indices().skip(1).find(|(_, c)| *c == '@').map(|(at, _)| at);
        let (name, version) = at.map_or((operand, ""), |at| (&operand[..at], &operand[at + 1..]));
        let is_named = Ecosystem::Npm.spec().is_valid_name(name) && !(name == "git" && version.contains(':'));
        if !is_named && operand.contains([':', '/']) && !operand.starts_with('@') {
            Ok(Operand::Elsewhere(consumer("subject", operand)))
        } else if version.starts_with("workspace:") {
            Ok(Operand::Nothing)
        } else if is_named && (version.contains([':', '/']) || local_path(version, &ARCHIVES).is_some()) {
            // The name is only an alias.
            match version.split_once(':') {
                Some(("npm", real)) if real.contains(':') => Err(Problem::Malformed),
                Some(("npm" | "file" | "link", _)) | None => self.read(version),
                _ => Ok(Operand::Elsewhere(consumer(name, version))),
            }
        } else {
            Wanted::new(Ecosystem::Npm, name, version).map(Operand::Package)
        }
    }

    fn plan<'a>(&self, wanted: &'a Wanted, gateway: &'a Gateway) -> BoxFuture<'a, Result<Plan, Problem>> {
        Box::pin(async move {
            let releases = gateway.releases(&wanted.package()).await?;
            let (chosen, has_rivals) = choose(&wanted.version, &releases).ok_or(Problem::NoSuchVersion)?;
            let mut plan = Plan::of(Specimen::Release(release(wanted, &chosen.version)));
            // npm then prefers another release, while the other installers still take this one.
            if has_rivals && (chosen.is_deprecated || !suits_node(chosen).await) {
                let range = if wanted.version.is_empty() { "*" } else { &wanted.version };
                plan.specimens.push(Specimen::Consumer(consumer(wanted.name.as_str(), range)));
            }
            Ok(plan)
        })
    }
}

/// The release for a version, a range or a tag, and whether others fit too.
fn choose<'a>(asked: &str, releases: &'a Releases) -> Option<(&'a Published, bool)> {
    let tagged = |tag: &str| {
        releases.versions.iter().find(|it| releases.tags.get(tag).is_some_and(|v| v == it.version.as_str()))
    };
    let is_any = matches!(asked, "" | "*");
    let Ok(range) = Range::parse(if is_any { "*" } else { asked }) else { return Some((tagged(asked)?, false)) };
    let fits = |it: &&Published| Version::parse(it.version.as_str()).is_ok_and(|version| range.satisfies(&version));
    let fitting: Vec<&Published> = releases.versions.iter().filter(fits).collect();
    let chosen = tagged("latest").filter(|latest| is_any || fits(latest)).or(fitting.last().copied())?;
    Some((chosen, fitting.iter().any(|other| other.version != chosen.version)))
}

/// Whether this machine's Node is known to be one that the release asks for.
async fn suits_node(release: &Published) -> bool {
    let Some(engine) = &release.engine else { return true };
    let Ok(range) = Range::parse(engine) else { return false };
    // A project's own `node` must not run on the host.
    let search = Search::new(std::env::current_dir().ok().as_deref());
    let Some(node) = search.which("node") else { return false };
    let version = search.ask(&node, &["--version"]).await.and_then(|text| Version::parse(text.trim()).ok());
    version.is_some_and(|version| range.satisfies(&version))
}

fn consumer(name: &str, version: &str) -> ProjectFiles {
    let manifest = serde_json::json!({ "name": "consumer-app", "private": true, "dependencies": { name: version } });
    vec![("package.json", format!("{manifest:#}\n"))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_tag_wins_where_it_fits_and_else_the_highest_release() {
        let published = |version| Published {
            version: crate::common::domain::Version::parse(version).unwrap(),
            is_yanked: false,
            is_deprecated: false,
            engine: None,
        };
        let releases = Releases {
            versions: ["1.0.0", "1.2.0", "2.0.0", "2.1.0", "3.0.0-rc.1"].map(published).into(),
            tags: [("latest", "2.0.0"), ("next", "3.0.0-rc.1"), ("v1-lts", "1.0.0")]
                .map(|(a, b)| (a.into(), b.into()))
                .into(),
        };
        let expected = [
            ("", "2.0.0"),
            ("latest", "2.0.0"),
            ("^2", "2.0.0"),
            (">=2.1", "2.1.0"),
            ("1.x", "1.2.0"),
            ("v1.0.0", "1.0.0"),
            ("next", "3.0.0-rc.1"),
            ("v1-lts", "1.0.0"),
            ("beta", "none"),
            ("4", "none"),
        ];
        for (asked, version) in expected {
            assert_eq!(choose(asked, &releases).map_or("none", |(it, _)| it.version.as_str()), version, "{asked}");
        }
    }
}
