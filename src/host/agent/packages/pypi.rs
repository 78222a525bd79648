//! Distributions as pip, uv and pipx name them.

use futures_util::future::BoxFuture;
use pep440_rs::{Version, VersionSpecifiers};

use super::{Dialect, Operand, Plan, local_path, release};
use crate::common::domain::{Ecosystem, PackageName, is_plain_name};
use crate::common::ecosystem::python;
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{ProjectFiles, Specimen, Wanted};
use crate::host::gateway::{Gateway, Published};

const ARCHIVES: [&str; 5] = [".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip"];

pub struct Distributions;

impl Dialect for Distributions {
    fn read(&self, operand: &str) -> Result<Operand, Problem> {
        let operand = operand.trim();
        let without_extras = operand.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map_or(operand, |it| it.0);
        let after_name =
            without_extras.split_once('@').map(|(_, place)| place.trim()).filter(|it| it.starts_with("file:"));
        if let Some(path) = local_path(after_name.unwrap_or(without_extras), &ARCHIVES) {
            return Ok(Operand::Path(path.into()));
        } else if operand.contains("://") {
            let is_one_requirement = !operand.contains(char::is_control) && !operand.starts_with('-');
            return if is_one_requirement {
                Ok(Operand::Elsewhere(consumer(operand)))
            } else {
                Err(Problem::Malformed)
            };
        } else if operand.contains('/') {
            return Ok(Operand::Path(without_extras.into()));
        }
        // A marker can only keep it from being installed.
        let requirement = operand.split(';').next().unwrap_or_default();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (name, rest) = requirement.split_at(requirement.find(|c| !is_in_name(c)).unwrap_or(requirement.len()));
        let (extras, version) = rest.trim().strip_prefix('[').and_then(|it| it.split_once(']')).unwrap_or(("", rest));
        let extras: Vec<String> =
            extras.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect();
        if !extras.iter().all(|extra| is_plain_name(extra)) {
            return Err(Problem::Malformed);
        }
        // uv writes a tool's version after an `@`.
        let wanted = Wanted::new(Ecosystem::Pypi, name, version.trim_matches([' ', '(', ')', '@']))?;
        Ok(Operand::Package(Wanted { extras, ..wanted }))
    }

    fn plan<'a>(&self, wanted: &'a Wanted, gateway: &'a Gateway) -> BoxFuture<'a, Result<Plan, Problem>> {
        Box::pin(async move {
            let range = match wanted.version.as_str() {
                "latest" => String::new(),
                exact if exact.starts_with(|c: char| c.is_ascii_digit()) => format!("=={exact}"),
                range => range.to_owned(),
            };
            let specifiers: VersionSpecifiers = range.parse().map_err(|_| Problem::Malformed)?;
            let name = PackageName::parse(&python::normalize(wanted.name.as_str())).ok_or(Problem::Malformed)?;
            let wanted = &Wanted { name, ..wanted.clone() };
            if !wanted.extras.is_empty() {
                let requirement = format!("{}[{}]{range}", wanted.name, wanted.extras.join(","));
                return Ok(Plan::of(Specimen::Consumer(consumer(&requirement))));
            }
            // The newest release may be for another Python, or be in a further index. pip then finds the one to take.
            let as_written = Specimen::Consumer(consumer(&format!("{}{range}", wanted.name)));
            let releases = match gateway.releases(&wanted.package()).await {
                Err(error)
                    if error.is_absence()
                        && gateway.mirrors(Ecosystem::Pypi).is_some_and(|it| !it.extra.is_empty()) =>
                {
                    return Ok(Plan::of(as_written));
                }
                releases => releases?,
            };
            let chosen = choose(&specifiers, &releases.versions).ok_or(Problem::NoSuchVersion)?;
            let is_pinned = range.starts_with("==") && !range.contains('*');
            let otherwise = if is_pinned { None } else { Some(as_written) };
            Ok(Plan { otherwise, ..Plan::of(Specimen::Release(release(wanted, &chosen.version))) })
        })
    }
}

/// A yanked release is the last choice, and so is a pre-release unless the range names one.
fn choose<'a>(specifiers: &VersionSpecifiers, versions: &'a [Published]) -> Option<&'a Published> {
    let takes_prereleases = specifiers.iter().any(|specifier| specifier.any_prerelease());
    let ranked = versions.iter().filter_map(|published| {
        let version: Version = published.version.as_str().parse().ok()?;
        let rank = (!published.is_yanked, takes_prereleases || !version.any_prerelease());
        specifiers.contains(&version).then_some((rank, published))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, published)| published)
}

fn consumer(requirement: &str) -> ProjectFiles {
    vec![("requirements.txt", format!("{requirement}\n"))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yanked_releases_and_prereleases_are_taken_only_when_asked_for() {
        let versions = ["1.0", "1.1", "1.2", "2.0rc1"].map(|version| Published {
            version: crate::common::domain::Version::parse(version).unwrap(),
            is_yanked: version == "1.2",
            is_deprecated: false,
            engine: None,
        });
        for (range, version) in
            [("", "1.1"), ("<1.1", "1.0"), ("==1.2.0", "1.2"), (">=1.0a1", "2.0rc1"), (">3", "none")]
        {
            let chosen = choose(&range.parse().unwrap(), &versions);
            assert_eq!(chosen.map_or("none", |it| it.version.as_str()), version, "{range}");
        }
    }
}
