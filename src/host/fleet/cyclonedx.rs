//! A bill of materials as a list of targets. A vendor may have written it, so it can name packages and nothing else.

use serde::Deserialize;

use super::list::{Entry, ListError, shown};

/// With one of these, a package URL means other bytes than the registry's package of that name.
const OTHER_SOURCES: [&str; 3] = ["repository_url", "download_url", "vcs_url"];
/// These kinds of component are no packages, so they need no package URL.
const NO_PACKAGES: [&str; 6] = ["file", "operating-system", "device", "data", "cryptographic-asset", "platform"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bill {
    bom_format: Option<String>,
    metadata: Option<Metadata>,
    components: Option<Vec<Component>>,
}

#[derive(Deserialize)]
struct Metadata {
    /// What the bill is of. Only its parts are targets.
    component: Option<Component>,
}

#[derive(Deserialize)]
struct Component {
    #[serde(rename = "type")]
    kind: Option<String>,
    group: Option<String>,
    name: Option<String>,
    version: Option<String>,
    purl: Option<String>,
    components: Option<Vec<Component>>,
}

pub fn entries(text: &str) -> Result<Vec<Entry>, ListError> {
    let bill: Bill = serde_json::from_str(text)?;
    if bill.bom_format.as_deref() != Some("CycloneDX") {
        return Err(ListError::OtherJson);
    }
    let mut entries = Vec::new();
    collect(bill.metadata.and_then(|it| it.component?.components), &mut entries);
    collect(bill.components, &mut entries);
    Ok(entries)
}

/// The parser's own limit on nesting bounds the depth.
fn collect(components: Option<Vec<Component>>, entries: &mut Vec<Entry>) {
    for component in components.into_iter().flatten() {
        entries.extend(component.entry());
        collect(component.components, entries);
    }
}

impl Component {
    /// A package that cannot be reviewed keeps its place, so that the overview shows it.
    fn entry(&self) -> Option<Entry> {
        let Some(purl) = self.purl.as_deref().map(str::trim).filter(|purl| purl.starts_with("pkg:")) else {
            let is_package = !self.kind.as_deref().is_some_and(|kind| NO_PACKAGES.contains(&kind));
            let words =
                Vec::from_iter([&self.group, &self.name, &self.version].into_iter().filter_map(Option::as_deref));
            let name = shown(&words.join(" "));
            let why = "the bill of materials gives no package URL for it";
            return is_package.then(|| Entry { target: Err(why.into()), name, revision: None });
        };
        let purl = purl.split('#').next().unwrap_or(purl);
        let (package, qualifiers) = purl.split_once('?').unwrap_or((purl, ""));
        let has_version = package.rsplit('/').next().is_some_and(|last| last.contains('@'));
        let entry = match &self.version {
            Some(version) if !has_version && !version.is_empty() => Entry::new(&format!("{package}@{version}")),
            _ => Entry::new(package),
        };
        let mut keys = qualifiers.split('&').filter_map(|pair| Some(pair.split_once('=')?.0.to_ascii_lowercase()));
        Some(match keys.find(|key| OTHER_SOURCES.contains(&key.as_str())) {
            Some(key) => {
                entry.refused(&format!("its package URL has a `{key}`, so the registry's package may be another"))
            }
            None => entry,
        })
    }
}
