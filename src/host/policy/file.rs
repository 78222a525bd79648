//! The policy file: versioned TOML, with unknown keys refused.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::sources::Variables;
use super::{
    Advisories, Cells, Credential, GivenSizes, Kubernetes, Levels, PackageRules, Policy, Prefix, Registry, Role,
    Source, Waivers, cells, model, packages, scanners, waivers,
};
use crate::common::domain::{
    Backend, Ecosystem, Error, FailOn, Host, Level, Limits, PackageName, Step, decode_text, sha256_hex,
};
use crate::common::ecosystem::FurtherRegistries;
use crate::host::policy::{SettingError, Sources};

const FORMAT: i64 = 1;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    /// The version of this format.
    #[serde(rename = "version")]
    #[cfg_attr(test, schemars(extend("const" = FORMAT)))]
    _version: i64,
    /// The lowest level that fails a review.
    #[serde(default)]
    fail_on: FailOn,
    /// Further steps whose gaps make a review incomplete.
    #[serde(default)]
    require: Vec<Step>,
    /// Contact only registries and the addresses that are named.
    #[serde(default)]
    registries_only: bool,
    /// Whether to probe after the tests.
    probes: Option<bool>,
    #[serde(default)]
    model: model::Settings,
    /// The weakest kind of cell.
    min_boundary: Option<Backend>,
    #[serde(default)]
    cells: cells::Table,
    #[serde(default)]
    kubernetes: Kubernetes,
    /// Further certificate authorities, in PEM form, relative to this file.
    ca_file: Option<PathBuf>,
    /// Private addresses that a registry may send its downloads to.
    #[serde(default)]
    download_hosts: Vec<String>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    registries: Vec<RegistryEntry>,
    #[serde(default)]
    git: Git,
    /// What hooks, builds and imports may download.
    #[serde(default)]
    downloads: Vec<DownloadEntry>,
    #[serde(default)]
    waivers: Vec<waivers::Entry>,
    /// The level of a rule, by its id.
    #[serde(default)]
    levels: BTreeMap<String, Level>,
    /// Packages that no target may have.
    #[serde(default)]
    denied: Vec<packages::Entry>,
    /// The least age of every release that a target uses.
    min_release_age_days: Option<std::num::NonZeroU16>,
    /// Other tools that write SARIF. Each runs in a cell of its own.
    #[serde(default)]
    scanners: Vec<scanners::Entry>,
    /// The most units that run at once.
    jobs: Option<std::num::NonZeroUsize>,
    /// A server with OSV's API, a folder in its offline layout, or `off`.
    advisories: Option<String>,
    /// Names that are no look-alikes, and whose look-alikes are reported.
    #[serde(default)]
    well_known: BTreeMap<Ecosystem, Vec<PackageName>>,
}

/// The same file, read for what [`Limits`] cannot tell: whether a size was given, or is the default.
#[derive(Deserialize)]
struct Sizes {
    #[serde(default)]
    limits: GivenSizes,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct RegistryEntry {
    ecosystem: Ecosystem,
    url: String,
    /// For npm, the scope that it serves.
    scope: Option<String>,
    /// For Cargo, the name that projects know it by.
    name: Option<String>,
    /// For PyPI and Maven, whether it is a further registry.
    #[serde(default)]
    extra: bool,
    /// The variable that holds its token.
    token_env: Option<String>,
    /// Sends the token as this user's password.
    username: Option<String>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Git {
    /// Where git dependencies may be fetched from anonymously.
    hosts: Option<Vec<String>>,
    #[serde(default)]
    remotes: Vec<RemoteEntry>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct RemoteEntry {
    prefix: String,
    /// Where they are fetched from instead.
    mirror: Option<String>,
    /// The variable that holds the token.
    token_env: Option<String>,
    username: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct DownloadEntry {
    /// The start of the addresses.
    prefix: String,
    /// Where they are fetched from instead.
    mirror: Option<String>,
}

impl Policy {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::read(path, &|name| std::env::var(name).ok())
    }

    /// Needs none of the policy's tokens, and leaves out every source that has one.
    pub fn load_public(path: &Path) -> Result<Self, Error> {
        let mut policy = Self::read(path, &|_| Some("unused".into()))?;
        policy.sources.public_only = true;
        policy.sources.registries.retain(|registry| registry.source.credential.is_none());
        policy.sources.git_remotes.retain(|remote| remote.source.credential.is_none());
        policy.sources.downloads.retain(|download| download.source.credential.is_none());
        Ok(policy)
    }

    fn read(path: &Path, variables: Variables) -> Result<Self, Error> {
        let failed = |why: SettingError| why.within(format!("the policy {}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| failed(SettingError::Unreadable(error)))?;
        let mut policy = parse(&decode_text(&bytes), &path.with_file_name(""), variables).map_err(failed)?;
        policy.sha256 = Some(sha256_hex(&bytes));
        Ok(policy)
    }
}

/// Paths are taken from `folder`.
fn parse(text: &str, folder: &Path, variables: Variables) -> Result<Policy, SettingError> {
    let file: File = versioned(text, FORMAT)?;
    check_limits(&file.limits)?;
    file.model.check()?;
    file.kubernetes.check()?;
    let advisories = file.advisories.map(|text| Advisories::parse(&text, folder)).transpose();
    let levels = Levels::new(file.levels)?;
    let mut policy = Policy {
        fail_on: file.fail_on,
        probes: file.probes.unwrap_or(true),
        model_settings: file.model,
        limits: file.limits,
        given_sizes: versioned::<Sizes>(text, FORMAT)?.limits,
        jobs: file.jobs.map(usize::from),
        waivers: Waivers::new(file.waivers, &levels, folder)?,
        levels,
        packages: PackageRules::new(file.denied, file.min_release_age_days)?,
        cells: Cells::new(file.min_boundary, file.cells)?,
        kubernetes: file.kubernetes,
        scanners: scanners::checked(file.scanners, folder)?,

        listed_advisories: advisories.map_err(|why| why.within("advisories"))?,
        well_known: file
            .well_known
            .iter()
            .flat_map(|(of, names)| names.iter().map(|name| (*of, name.to_string())))
            .collect(),
        sources: Sources {
            registries_only: file.registries_only,
            ca_file: file.ca_file.map(|file| folder.join(file)),
            listed_git_hosts: file
                .git
                .hosts
                .map(|hosts| hosts.iter().map(|host| git_host(host)).collect())
                .transpose()?,
            ..Sources::default()
        },
        ..Policy::default()
    };
    policy.require(&file.require);
    policy.cells.scanner_images = policy.scanners.iter().filter_map(|scanner| scanner.image.clone()).collect();
    for host in &file.download_hosts {
        policy.sources.download_hosts.push(Source::parse(host).map_err(|why| why.within("download-hosts"))?.url);
    }
    for (number, entry) in (1..).zip(file.registries) {
        let registry = registry(entry, variables).map_err(|why| why.within(format!("registry {number}")))?;
        let same = |other: &Registry| (other.ecosystem, &other.role) == (registry.ecosystem, &registry.role);
        if registry.role != Role::Extra && policy.sources.registries.iter().any(same) {
            return Err(SettingError::Invalid(format!("registry {number}: an earlier entry serves the same packages")));
        }
        policy.sources.registries.push(registry);
    }
    for (number, entry) in (1..).zip(file.git.remotes) {
        policy
            .sources
            .git_remotes
            .push(remote(entry, variables).map_err(|why| why.within(format!("git remote {number}")))?);
    }
    for (number, entry) in (1..).zip(file.downloads) {
        policy.sources.downloads.push(download(&entry).map_err(|why| why.within(format!("download {number}")))?);
    }
    Ok(policy)
}

/// Reads TOML that must say `version = format`.
pub(super) fn versioned<T: DeserializeOwned>(text: &str, format: i64) -> Result<T, SettingError> {
    // The parser's own report would quote the line, which may hold a password.
    let located = |error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        SettingError::Syntax { line: before.matches('\n').count() + 1, reason: error.message().to_owned() }
    };
    match text.parse::<toml::Table>().map_err(located)?.get("version").and_then(toml::Value::as_integer) {
        Some(version) if version == format => toml::from_str(text).map_err(located),
        Some(newer) if newer > format => Err(SettingError::Invalid(format!("version {newer} needs a newer fumehood"))),
        _ => Err(SettingError::Invalid(format!("it must start with `version = {format}`"))),
    }
}

fn download(DownloadEntry { prefix, mirror }: &DownloadEntry) -> Result<Prefix, SettingError> {
    if prefix.contains(['*', '?', '#']) {
        return Err(SettingError::invalid("`prefix` takes the start of an address, without a query or a wildcard"));
    }
    Ok(Prefix { prefix: Source::parse(prefix)?.url, source: Source::parse(mirror.as_ref().unwrap_or(prefix))? })
}

fn check_limits(limits: &Limits) -> Result<(), SettingError> {
    let table = toml::Table::try_from(limits).map_err(|error| SettingError::invalid(error.to_string()))?;
    match table.iter().find(|(_, value)| value.as_integer() == Some(0)) {
        Some((name, _)) => Err(SettingError::Invalid(format!("limits.{name} must be at least 1"))),
        None => Ok(()),
    }
}

fn git_host(text: &str) -> Result<String, SettingError> {
    let text = text.to_ascii_lowercase();
    let name = text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(&*text, |(name, _)| name);
    match Host::parse(name) {
        Some(_) => Ok(text),
        None => Err(SettingError::invalid(
            "git.hosts takes host names such as \"git.example.test\", without scheme or path",
        )),
    }
}

fn registry(entry: RegistryEntry, variables: Variables) -> Result<Registry, SettingError> {
    let valid = |name: &str| PackageName::parse(name).is_some();
    let Some(facts) = &entry.ecosystem.facts().registry else {
        let name = entry.ecosystem.as_str().to_uppercase();
        return Err(SettingError::Invalid(format!(
            "{name} projects have no registry; list their addresses under `downloads`"
        )));
    };
    let role = match (facts.further, entry.scope, entry.name, entry.extra) {
        (_, None, None, false) => Role::Main,
        (FurtherRegistries::Scoped, Some(scope), None, false) if valid(scope.trim_start_matches('@')) => {
            Role::Scope(format!("@{}", scope.trim_start_matches('@')))
        }
        (FurtherRegistries::Named, None, Some(name), false) if valid(&name) => Role::Named(name),
        (FurtherRegistries::Extra | FurtherRegistries::Merged, None, None, true) => Role::Extra,
        _ => {
            return Err(SettingError::invalid(
                "give a valid `scope` only for npm, `name` only for cargo, and `extra` only for pypi and maven",
            ));
        }
    };
    let by_token = |token: &str| Credential::registry_token(facts.token_scheme, token);
    let source = source(&entry.url, entry.token_env, entry.username, by_token, variables)?;
    Ok(Registry { ecosystem: entry.ecosystem, role, source })
}

fn remote(entry: RemoteEntry, variables: Variables) -> Result<Prefix, SettingError> {
    let url = entry.mirror.as_ref().unwrap_or(&entry.prefix);
    let source = source(url, entry.token_env, entry.username, Credential::git_token, variables)?;
    Ok(Prefix { prefix: Source::parse(&entry.prefix)?.url, source })
}

fn source(
    url: &str,
    token_env: Option<String>,
    username: Option<String>,
    by_token: impl Fn(&str) -> Credential,
    variables: Variables,
) -> Result<Source, SettingError> {
    let mut source = Source::parse(url)?;
    if let Some(name) = token_env {
        // The name is not echoed unless it looks like one, in case the token itself was pasted there.
        let plain = name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
        let unset =
            || SettingError::Invalid(format!("the variable {} is not set", if plain { &name } else { "in token-env" }));
        let token = variables(&name).filter(|token| !token.trim().is_empty()).ok_or_else(unset)?;
        let token = token.trim();
        source.credential = Some(username.map_or_else(|| by_token(token), |user| Credential::basic(&user, token)));
    } else if username.is_some() {
        return Err(SettingError::invalid("`username` needs `token-env`"));
    }
    Ok(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        parse(text, "".as_ref(), &|_| None).unwrap_err().to_string()
    }

    #[test]
    fn the_documented_policy_loads() {
        let example = include_str!("../../../examples/policy.toml");
        assert!(parse(example, "".as_ref(), &|_| None).is_ok(), "it must work as it stands");
        let example = &regex::Regex::new(r"(?m)^#([a-z\[])").unwrap().replace_all(example, "$1");
        let policy = parse(example, "".as_ref(), &|_| Some("t0ken\n".into())).unwrap();
        let scoped =
            policy.sources.registries.iter().find(|registry| registry.role == Role::Scope("@corp".into())).unwrap();
        assert_eq!(scoped.source.credential.as_ref().unwrap().header_value(), "Bearer t0ken");
        assert!(policy.required.contains(&Step::Tests) && policy.required.contains(&Step::Scan));
    }

    /// `UPDATE_SCHEMAS=1 cargo test schemas` writes them.
    #[test]
    fn the_schemas_are_those_of_the_types() {
        for (name, mut schema) in
            [("policy", schemars::schema_for!(File)), ("report", schemars::schema_for!(crate::Report))]
        {
            schema.insert("title".into(), format!("fumehood {name}").into());
            let (path, text) = (
                format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR")),
                serde_json::to_string_pretty(&schema).unwrap() + "\n",
            );
            if std::env::var_os("UPDATE_SCHEMAS").is_some() {
                std::fs::write(&path, &text).unwrap();
            }
            assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date");
        }
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(refusal("fail-on = \"note\""), "it must start with `version = 1`");
        assert_eq!(refusal("version = 2\nnew = 1"), "version 2 needs a newer fumehood");
        assert!(refusal("version = 1\n\nfail_on = \"note\"").starts_with("line 3: unknown field `fail_on`"));
        assert!(refusal("version = 1\n[limits]\nmemory = 1").starts_with("line 3: unknown field `memory`"));
        assert_eq!(refusal("version = 1\nlimits.disk-mib = 0"), "limits.disk-mib must be at least 1");
        let entry = "[[registries]]\necosystem = \"npm\"\nurl = \"https://r.test\"\n";
        assert_eq!(refusal(&format!("version = 1\n{entry}token-env = \"T\"")), "registry 1: the variable T is not set");
        assert!(refusal(&format!("version = 1\n{entry}extra = true")).contains("`extra` only for pypi and maven"));
        assert!(refusal(&format!("version = 1\n{entry}{entry}")).starts_with("registry 2: an earlier entry"));
        assert!(refusal("version = 1\ngit.hosts = [\"https://g.test\"]").contains("without scheme"));
    }
}
